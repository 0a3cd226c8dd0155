"""An override that cannot apply is an error, and a redundant one is accepted."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from tailcast import InputError
from tailcast.sources import open_fields


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    """Simulated temperatures in three formats."""
    path, times = tmp_path_factory.mktemp("sources"), pd.date_range("2024", periods=5, freq="h")
    table = pd.DataFrame({"time": times, "t2m": 280.0})
    table.to_csv(path / "a.csv", index=False)
    table.to_parquet(path / "a.parquet")
    coordinates = {"time": times, "lat": [1.0, 2.0], "lon": [1.0, 2.0]}
    xr.DataArray(np.full((5, 2, 2), 280.0), coordinates, name="t2m").to_netcdf(path / "a.nc")
    return path


@pytest.mark.parametrize(
    ("name", "override"),
    [
        *(
            ("a.csv", text)
            for text in ("pick=soil:1", "area=2", "group=g", "winds=grid", "block=2")
        ),
        *(("a.csv", text) for text in ("absent_chunks=fill", "lead_units=h", "accumulation=step")),
        *(("a.parquet", text) for text in ("separator=;", "encoding=latin-1", "sheet=2")),
        *(("a.nc", text) for text in ("area=2", "absent_status=403", "station=id", "decimal=,")),
        *(("a.nc", text) for text in ("lead_units=h", "accumulation=step")),
    ],
)
def test_an_inapplicable_override_is_named(directory, name, override):
    with pytest.raises(InputError, match=f"'?{override.partition('=')[0]}['=]"):
        open_fields(f"{directory / name}#{override}")


@pytest.mark.parametrize(
    "source", ["a.csv#encoding=utf-8", "a.csv#statistic=point", "a.nc#time=time", "a.nc#shift=0h"]
)
def test_a_redundant_override_is_accepted(directory, source):
    assert (open_fields(f"{directory}/{source}")["2m_temperature"].load() == 280).all()
