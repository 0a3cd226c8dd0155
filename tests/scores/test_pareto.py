import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.optimize import minimize
from scipy.stats import genpareto

from tailcast.errors import InputError
from tailcast.scores import fit_gpd


def draws(xi, *shape):
    return genpareto.rvs(xi, size=shape, random_state=0)


@pytest.mark.parametrize("xi", [-0.4, -0.1, 0, 0.3, 1.5])
@pytest.mark.parametrize("times", [600, 3000])
def test_agrees_with_scipy_and_is_never_less_likely(xi, times):
    values = draws(xi, times, 12)
    fit = fit_gpd(values)
    np.testing.assert_allclose(fit.threshold, np.quantile(values, 0.95, axis=0))
    for at, series in enumerate(values.T):
        excess = series[series > fit.threshold[at]] - fit.threshold[at]
        peer = genpareto.fit(excess, floc=0)
        assert fit.peaks[at] == excess.size
        if fit.flag[at] == "no estimate":
            assert peer[0] < -1
        else:
            assert fit.xi[at] == pytest.approx(peer[0], abs=1e-3)
            ours = genpareto.nnlf((fit.xi[at], 0, fit.sigma[at]), excess)
            assert ours <= genpareto.nnlf(peer, excess) + 1e-9


def test_the_exponential_limit():
    # The estimate is exactly exponential where the mean square is twice the squared mean.
    rest = draws(-0.1, 99)
    last = max(np.roots([100 - 2, -4 * rest.sum(), 100 * (rest**2).sum() - 2 * rest.sum() ** 2]))
    values = np.append(rest, last)
    fit = fit_gpd(values, threshold=0)
    assert (fit.xi, fit.sigma) == pytest.approx((0, values.mean()), abs=1e-7)
    assert fit.return_level(10, per_year=5) == pytest.approx(values.mean() * np.log(50))


def test_coles_rain(shared_data):
    rain = pd.read_csv(shared_data / "stations/coles_rain_sw_england_1914_1961.csv.gz").rain_mm
    fit = fit_gpd(rain, threshold=30)
    assert (fit.peaks, round(fit.sigma, 3), round(fit.xi, 4)) == (152, 7.440, 0.1845)
    assert round(fit.return_level(100, per_year=365), 1) == 106.3

    # The ends of the interval lie where the profile likelihood has fallen by about 1.92.
    excess, xi = rain[rain > 30] - 30, np.linspace(0.001, 0.6, 300)[:, None]
    best = -genpareto.nnlf((fit.xi, 0, fit.sigma), excess)
    for level in fit.return_interval(100, per_year=365):
        sigma = (level - 30) * xi / ((36_500 * 152 / rain.size) ** xi - 1)
        fall = best - genpareto.logpdf(excess, xi, scale=sigma).sum(axis=1).max()
        assert fall == pytest.approx(1.92, abs=0.3)


@pytest.mark.parametrize("xi", [-0.1, 0.25])
def test_errors_and_intervals_match_the_scatter(xi):
    fit = fit_gpd(draws(xi, 146, 3000), threshold=0)
    assert fit.xi.mean() - xi == pytest.approx(-3.2 / 146, abs=0.01)
    assert np.nanmean(fit.xi_error) == pytest.approx(fit.xi.std(), rel=0.1)
    assert np.nanmean(fit.sigma_error) == pytest.approx(fit.sigma.std(), rel=0.1)
    low, high = fit.return_interval(100, per_year=3)
    level = genpareto.isf(1 / 300, xi)
    assert 0.91 < np.mean((low < level) & (level < high)) < 0.97


@pytest.mark.parametrize(("xi", "step"), [(-0.1, 1), (0.2, 1), (-0.3, 0.25), (0, 0.02)])
def test_rounding_does_not_move_the_shape(xi, step):
    values = (np.round((draws(xi, 20_000, 40) + 0.3) / step) * step + 273.15).astype("f4")
    assert fit_gpd(values, quantile=0.8).xi.mean() == pytest.approx(xi, abs=0.012)


def test_intervals_have_the_greatest_likelihood():
    values = np.round(draws(0.1, 400) * 2)
    fit = fit_gpd(values, threshold=1)
    assert (fit.threshold, fit.step) == (1.5, 1)
    excess = values[values > 1] - 1.5

    def misfit(p):
        ends = genpareto.sf([excess - 0.5, excess + 0.5], p[0], scale=p[1])
        return -np.log(ends[0] - ends[1]).sum()

    peer = minimize(misfit, [0.1, 2], method="Nelder-Mead", tol=1e-8)
    assert (fit.xi, fit.sigma) == pytest.approx(peer.x, abs=1e-4)
    assert fit_gpd(values, threshold=1, step=0).threshold == 1


def test_packed_values_count_as_exact():
    values = draws(-0.1, 2920, 50)
    packed = np.round(values / values.max() * 32767).astype(np.int16)
    fit = fit_gpd(packed)
    assert not fit.step.any()
    np.testing.assert_allclose(fit.xi, fit_gpd(values).xi, atol=0.02)


def test_a_dry_place_is_fitted_on_its_wet_values():
    wet = draws(0.2, 300)
    fit = fit_gpd(np.append(wet, np.zeros(9700)))
    assert (fit.threshold, fit.peaks) == (0, 300)
    assert fit.xi == pytest.approx(genpareto.fit(wet, floc=0)[0], abs=1e-3)


def test_bad_points_are_flagged_and_spare_the_rest():
    values = draws(0.1, 2000, 8)
    values[:, 1], values[:, 2], values[50:, 3], values[7, 4] = np.nan, 3.0, np.nan, np.inf
    values[:, 5], values[:, 6] = draws(-2, 2000), draws(-0.7, 2000)
    values[:, 7] = np.minimum(values[:, 7], 1)
    fit = fit_gpd(values)
    assert list(fit.flag) == [
        *("ok", "empty", "constant", "too short"),
        *("infinite", "no estimate", "irregular", "constant"),
    ]
    assert list(np.flatnonzero(np.isfinite(fit.xi))) == [0, 6]
    assert list(np.flatnonzero(np.isfinite(fit.xi_error))) == [0]
    assert fit.xi[0] == fit_gpd(values[:, 0]).xi
    assert (fit_gpd([]).flag, fit_gpd([1, 2], threshold=0).flag) == ("empty", "too short")


def test_missing_values_are_skipped():
    values = draws(0.1, 3000)
    gone = np.random.default_rng(0).random(3000) < 0.3
    expected = fit_gpd(values[~gone])
    for holed in np.where(gone, np.nan, values), np.ma.array(values, mask=gone):
        fit = fit_gpd(holed)
        assert (fit.xi, fit.values) == (pytest.approx(expected.xi), expected.values)


def test_the_lower_tail_mirrors_the_upper():
    values = draws(0.1, 3000, 3)
    upper, lower = fit_gpd(values), fit_gpd(-values, tail="lower")
    np.testing.assert_array_equal(lower.xi, upper.xi)
    ends = [fit.return_interval(10, per_year=365) for fit in (lower, upper)]
    np.testing.assert_allclose(ends[0], -np.array(ends[1][::-1]))


def test_declustering_keeps_each_event_once():
    events = draws(0.1, 200, 2)
    series = np.zeros((200, 8, 2))
    series[:, 0], series[:, 2], series[:, 3] = events / 2, events, events / 3
    series = series.reshape(-1, 2)
    fit = fit_gpd(series, threshold=0, decluster=2)
    np.testing.assert_allclose(fit.xi, fit_gpd(events, threshold=0).xi)
    assert list(fit_gpd(series, threshold=0, decluster=1).peaks) == [400, 400]


def test_a_float32_value_does_not_pass_its_own_threshold():
    values = np.append(np.full(50, 15.1), 15.2 + draws(0, 50)).astype("f4")
    assert fit_gpd(values, threshold=15.1).peaks == 50


def test_xarray_keeps_its_labels():
    values = xr.DataArray(draws(0.1, 2, 900, 3), {"lat": [5, 6]}, ["lat", "time", "lon"])
    fit = fit_gpd(values, threshold=xr.DataArray([1.0, 2.0], {"lat": [5, 6]}))
    plain = fit_gpd(values.values, axis=1, threshold=[[1.0], [2.0]])
    assert fit.xi.dims == fit.return_interval(10, per_year=365)[0].dims == ("lat", "lon")
    np.testing.assert_array_equal(fit.xi.sel(lat=6), plain.xi[1])
    with pytest.raises(InputError, match="coordinates differ"):
        fit_gpd(values, threshold=xr.DataArray([1.0, 2.0], {"lat": [6, 5]}))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"quantile": 95}, "between 0 and 1"),
        ({"quantile": 0.9, "threshold": 1}, "not both"),
        ({"quantile": 0.05, "tail": "lower"}, "give 0.95"),
        ({"tail": "left"}, "'upper' or 'lower'"),
        ({"threshold": [1, 2, 3]}, "one for each series"),
        ({"axis": 2}, "along axis 2"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(InputError, match=message):
        fit_gpd(np.ones((100, 2)), **options)
