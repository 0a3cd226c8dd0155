import numpy as np
import pandas as pd
import pytest
import scores as peer
import scoringrules
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from simulated import plain_crps

from tailcast import InputError, scores


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("size", [*range(1, 70), 127, 128, 129, 200, 300])
def test_crps_of_any_ensemble_size_in_any_layout(size, dtype):
    rng = np.random.default_rng(size)
    members, truth = rng.standard_normal((size, 53), dtype), rng.standard_normal(53, dtype)
    expected, tolerance = plain_crps(members, truth), 2e-5 if dtype == np.float32 else 1e-12
    last = np.ascontiguousarray(members.T)
    np.testing.assert_allclose(scores.crps(members, truth), expected, atol=tolerance)
    np.testing.assert_allclose(scores.crps(last, truth, member_axis=-1), expected, atol=tolerance)
    np.testing.assert_allclose(
        scores.crps(members[::-1, ::-2], truth[::-2]), expected[::-2], atol=tolerance
    )


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 2**32 - 1),
    shape=st.lists(st.integers(1, 19), min_size=1, max_size=3),
    axis=st.integers(0, 2),
    missing=st.sampled_from([0, 0.1, 0.9]),
    tail=st.sampled_from(["upper", "lower"]),
    fair=st.booleans(),
)
def test_kernels_match_the_plain_formulas_with_ties_and_gaps(
    seed, shape, axis, missing, tail, fair
):
    rng, axis = np.random.default_rng(seed), axis % len(shape)
    stored = np.where(rng.random(shape) < missing, np.nan, rng.integers(-3, 4, shape))
    members = np.moveaxis(stored, axis, 0)
    truth = np.where(
        rng.random(members.shape[1:]) < missing / 2, np.nan, rng.integers(-3, 4, members.shape[1:])
    )
    limit = rng.integers(-4, 5, truth.shape).astype(float)
    clip, sign = (np.maximum, 1) if tail == "upper" else (np.minimum, -1)
    options = {"member_axis": axis, "fair": fair}

    np.testing.assert_allclose(
        scores.crps(stored, truth, **options), plain_crps(members, truth, fair), atol=1e-12
    )
    np.testing.assert_allclose(
        scores.twcrps(stored, truth, limit, tail=tail, **options),
        plain_crps(clip(members, limit), clip(truth, limit), fair),
        atol=1e-12,
    )

    def passed(values):  # The Brier score is the CRPS of the outcome.
        return (sign * values > sign * limit) + 0 * values

    np.testing.assert_allclose(
        scores.brier(stored, truth, limit, tail=tail, **options),
        plain_crps(passed(members), passed(truth), fair),
        atol=1e-12,
    )
    masked = np.ma.masked_invalid(members)
    np.testing.assert_allclose(
        scores.error(stored, truth, member_axis=axis),
        np.ma.filled(masked.mean(0), np.nan) - truth,
        atol=1e-12,
    )


@pytest.mark.parametrize("size", [1, 2, 3, 5, 9])
@pytest.mark.parametrize("cases", [1, 15, 16, 17, 32, 33])
def test_a_neighbouring_case_never_leaks_in(size, cases):
    wide = np.random.default_rng(cases).standard_normal((cases, size + 1))
    wide[:, -1] = np.nan
    truth = np.linspace(-1, 1, cases)
    for members in (wide[:, :-1], wide[:, :-1].copy(), wide[::-1, :-1]):
        found = scores.crps(members, truth, member_axis=1)
        np.testing.assert_allclose(found, plain_crps(members.T, truth), atol=1e-12)
        found = scores.probability(members, truth, member_axis=1)
        np.testing.assert_allclose(found, (truth < members.T).mean(axis=0))


def test_a_missing_threshold_gives_nan():
    for score in (scores.twcrps, scores.brier):
        assert np.isnan(score([[1, 1], [3, 3]], [2, 2], [np.nan, 0])).tolist() == [True, False]


def test_crps_matches_both_peers():
    rng = np.random.default_rng(1)
    members, truth = rng.gamma(2, size=(200, 11)), rng.gamma(2, size=200)
    expected = scoringrules.crps_ensemble(truth, members, estimator="fair")
    np.testing.assert_allclose(scores.crps(members, truth, member_axis=1), expected, atol=1e-12)
    members, truth = xr.DataArray(members, dims=("case", "m")), xr.DataArray(truth, dims="case")
    expected = peer.probability.tail_tw_crps_for_ensemble(
        members, truth, "m", 3, preserve_dims="all"
    )
    xr.testing.assert_allclose(
        scores.twcrps(members, truth, 3, member_dim="m", fair=False), expected
    )


def test_float32_keeps_its_digits_on_large_values():
    rng = np.random.default_rng(2)
    members = (101_325 + 3 * rng.standard_normal((50, 500))).astype("f4")
    truth = (101_325 + 3 * rng.standard_normal(500)).astype("f4")
    np.testing.assert_allclose(scores.crps(members, truth), plain_crps(members, truth), rtol=1e-5)
    np.testing.assert_allclose(
        scores.variance(members), members.astype(float).var(0, ddof=1), rtol=1e-4
    )


def test_a_missing_member_shrinks_the_ensemble():
    assert scores.crps([281, 282, 283, 284, np.nan], 282.5) == pytest.approx(1 / 6)
    assert scores.crps(
        np.ma.masked_equal([281, 282, 283, 284, -9999], -9999), 282.5
    ) == pytest.approx(1 / 6)


@pytest.mark.parametrize("gap", [None, pd.NA])
def test_gaps_of_python_and_pandas_are_missing(gap):
    assert scores.crps([281, 282, 283, 284, gap], 282.5) == pytest.approx(1 / 6)
    outcomes = pd.Series([False, True, gap, False], dtype="boolean")
    assert scores.roc_curve([0.1, 0.5, 0.0, 0.7], outcomes).area == 0.5


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: scores.roc_curve([0.1, 0.9], ["no", "yes"]), "the outcomes"),
        (lambda: scores.roc_curve(pd.Series(["low", "high"]), [0, 1]), "the probabilities"),
        (lambda: scores.roc_curve(pd.Series([0.1, 0.9]), pd.Series([0, 1])[::-1]), "index"),
        (lambda: scores.crps([[1, 2], [3]], [1, 2]), "the members"),
        (lambda: scores.crps([1, 2], np.datetime64("2020")), "the truth"),
        (lambda: scores.brier([1, 2], 1, "p99"), "the threshold"),
        (lambda: scores.rank_histogram([[1, 2]], [1, 2], weights=[1, -1]), "negative"),
    ],
)
def test_what_cannot_be_scored_is_named(call, cause):
    with pytest.raises(InputError, match=cause):
        call()


def test_small_integers_do_not_overflow():
    assert scores.error(np.array([[100]], "i2"), np.array([-100], "i2")) ** 2 == 40_000


def test_calibrated_rain_with_many_zeros_has_flat_ranks():
    draws = np.maximum(np.random.default_rng(3).standard_normal((11, 100_000)) - 0.5, 0)
    assert (draws == 0).mean() == pytest.approx(0.69, abs=0.01)
    np.testing.assert_allclose(scores.rank_histogram(draws[1:], draws[0]), 1 / 11, atol=0.003)


def test_missing_values_leave_ranks_flat():
    rng = np.random.default_rng(4)
    draws = np.where(rng.random((11, 100_000)) < 0.2, np.nan, rng.standard_normal((11, 100_000)))
    np.testing.assert_allclose(scores.rank_histogram(draws[1:], draws[0]), 1 / 11, atol=0.003)


def test_xarray_axes_are_matched_by_name():
    rng = np.random.default_rng(5)
    members = xr.DataArray(rng.random((3, 9, 20)), {"lon": np.arange(20)}, ("lat", "number", "lon"))
    truth = xr.DataArray(rng.random((20, 3)), {"lon": np.arange(20)}, ("lon", "lat"))
    found = scores.crps(members, truth)
    assert found.dims == ("lat", "lon")
    np.testing.assert_allclose(found, plain_crps(members.values.swapaxes(0, 1), truth.values.T))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda t: t.rename(time="valid_time"), "valid_time"),
        (lambda t: t.assign_coords(time=t.time + 1), "coordinates differ"),
        (lambda t: t.assign_attrs(units="degC"), "degC"),
        (lambda t: t.values, "both as xarray"),
    ],
)
def test_xarray_that_does_not_line_up_is_refused(change, cause):
    truth = xr.DataArray(np.arange(4.0), {"time": np.arange(4)}, "time", attrs={"units": "K"})
    with pytest.raises(InputError, match=cause):
        scores.crps(truth.expand_dims(member=3), change(truth))


def test_a_wrong_member_axis_is_named():
    with pytest.raises(InputError, match="member_axis=0"):
        scores.crps(np.zeros((100, 5)), np.zeros(100))


def test_labels_are_checked_in_datasets_thresholds_and_tables():
    truth = xr.DataArray(np.arange(4.0), dims="time", name="t", attrs={"units": "K"})
    members, celsius = truth.expand_dims(member=3), truth.assign_attrs(units="degC")
    with pytest.raises(InputError, match="degC"):
        scores.crps(members.to_dataset(), celsius.to_dataset())
    with pytest.raises(InputError, match="degC"):
        scores.twcrps(members, truth, celsius)
    with pytest.raises(InputError, match="degC"):
        scores.probability(members, celsius)
    with pytest.raises(InputError, match="index"):
        scores.crps(members.to_pandas(), truth.to_pandas()[::-1])
