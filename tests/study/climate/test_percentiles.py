import numpy as np
import pytest
from simulated import truth_grid

from tailcast.sources import open_fields
from tailcast.study.climate import percentiles, series

PERCENTS = np.array([0.01, 0.5, 10, 50, 90, 99.5, 99.99])


@pytest.mark.parametrize("kind", ["smooth", "rounded", "mostly zero", "trending"])
def test_percentiles_are_numpys_when_spilled_and_cut_into_slabs(kind, monkeypatch):
    monkeypatch.setattr(series, "_SLAB_BYTES", 1)
    monkeypatch.setattr(series, "_READ_BYTES", 2**16)
    monkeypatch.setattr(series, "MEMORY_BYTES", 1000)
    monkeypatch.setattr(percentiles, "_SKETCH_VALUES", 500)
    rng = np.random.default_rng(0)
    values = rng.standard_normal((90, 30, 40))
    values = {
        "smooth": values,
        "rounded": values.round(),
        "mostly zero": np.maximum(values - 1.5, 0),
        "trending": values + np.arange(30)[:, None],
    }[kind]
    values[rng.random(values.shape) < 0.2] = np.nan
    field = open_fields(truth_grid(values), "truth")["x"]
    flat, masks = (
        values.reshape(90, -1),
        [np.ones(1200, bool), rng.random(1200) < 0.3, np.arange(1200) == 7],
    )

    with series.Series([(field, field.times)]) as whole:
        assert len(whole.slabs) > 3
        local = percentiles.local_percentiles(whole, PERCENTS)
        pooled = percentiles.pooled_percentiles(whole, PERCENTS, masks)
    np.testing.assert_allclose(local.value, np.nanpercentile(flat, PERCENTS, axis=0), atol=1e-12)
    expected = [np.nanpercentile(flat[:, mask], PERCENTS) for mask in masks]
    np.testing.assert_allclose(pooled.value.T, expected, atol=1e-12)
