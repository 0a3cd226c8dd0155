"""The sums of errors, and a single member's summary, against NumPy."""

import numpy as np
import pytest

from tailcast.scores.ensemble import Scratch
from tailcast.scores.families.average import errors
from tailcast.scores.pair import Pair, Sample


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("points", [5, 64, 101])
@pytest.mark.parametrize("gaps", [False, True])
def test_one_member_is_summed_by_cell_whatever_lies_outside_the_sample(dtype, points, gaps):
    rng = np.random.default_rng(points)
    values, truth = rng.normal(size=(2, points)).astype(dtype)
    values[[1, -1] if gaps else []] = np.nan
    truth[2] = np.nan
    error, weights = values - truth, rng.random(points)
    cells, known = np.arange(points) * 2 // points, ~np.isnan(error)
    pair = Pair(values.reshape(1, 1, 1, -1), truth, Scratch())
    pair.sample = Sample(cells, weights, 2).within(known)

    assert pair.complete is not gaps
    np.testing.assert_array_equal(pair.count, ~np.isnan(values))
    np.testing.assert_array_equal(pair.members, [values])
    np.testing.assert_array_equal(pair.crps(), [np.abs(error)] * 2)
    terms = {"error": error, "absolute": np.abs(error), "squared": error.astype(float) ** 2}
    for name, sums in errors(pair).items():
        expected = np.bincount(cells[known], (weights * terms[name])[known])
        np.testing.assert_allclose(sums, expected, rtol=1e-12)
