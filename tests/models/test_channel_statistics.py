"""A trained model keeps each channel's time support. All data is simulated."""

import numpy as np
import pandas as pd
import pytest
from simulated import truth_grid

import tailcast
from tailcast import InputError
from tailcast.models import forecast
from tailcast.sources import Source, open_fields


@pytest.mark.parametrize("kind", ["ept", "gencast"])
def test_a_forecast_has_the_statistic_of_the_training_data(kind, tmp_path):
    values = np.random.default_rng(0).normal(280, size=(400, 5, 6))
    data = truth_grid(values, lat=50 + np.arange(5.0), lon=np.arange(6.0), name="t2m", units="K")
    data = data.assign_coords(time=pd.date_range("2001-01-01", periods=400, freq="6h"))
    maxima, means = (Source(data, (), {"statistic": s, "window": "6h"}) for s in ("max", "mean"))
    model, output = tmp_path / "model", tmp_path / "forecast.nc"
    tailcast.train(kind, data=maxima, output=model, steps=1, width=8, layers=2, batch=8)
    options = {"start": "2001-02-01", "lead": "12h", "output": output, "on_note": print}
    with pytest.raises(InputError, match="#statistic=max"):
        forecast(model, initial=means, **options)
    forecast(model, initial=maxima, **options)
    field = open_fields(output)["2m_temperature"]
    assert (field.statistic, set(field.windows)) == ("max", {np.timedelta64(6, "h")})
