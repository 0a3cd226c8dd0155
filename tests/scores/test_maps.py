"""FSS, energy and variogram scores and spectra, in `verify` and on arrays."""

import numpy as np
import pandas as pd
import pytest
import scoringrules
import xarray as xr
from ensembles import area, curves, ensemble, labelled, rows, verified, with_gaps
from scipy import ndimage, signal
from scores.spatial import fss_2d

import tailcast
from tailcast import scores
from tailcast.errors import InputError
from tailcast.scores.families import spectra
from tailcast.scores.families.multivariate import LAGS
from tailcast.scores.families.neighbourhoods import SIZES

LAT, GLOBE = np.linspace(-60, 60, 7), np.arange(20) * 18.0
ACROSS_GREENWICH = np.r_[0:10, 350:360].astype(float)
WEIGHTS = np.broadcast_to(area(LAT), (7, 20))


def fss_by_definition(members, truth, size, periodic):
    shares = (members > 1).sum(0) / np.isfinite(members).sum(0), truth > 1
    overlap = most = 0
    for day, row, column in np.argwhere(np.isfinite(truth)):
        across = np.abs(np.arange(20) - column)
        across = np.minimum(across, 20 - across) if periodic else across
        square = (np.abs(np.arange(7) - row)[:, None] <= size // 2) & (across <= size // 2)
        f, o = (share[day][square & np.isfinite(truth[day])].mean() for share in shares)
        overlap += WEIGHTS[row, 0] * 2 * f * o
        most += WEIGHTS[row, 0] * (f * f + o * o)
    return overlap / most


@pytest.mark.parametrize("size", [1, 5])
def test_fss_matches_scores_away_from_the_edges(size):
    members, truth = ensemble(1, 0.8, (3, 20, 30))
    fields = [np.pad(a, [(0, 0), (5, 5), (5, 5)]) for a in (members[0], truth)]
    named = [xr.DataArray(a, dims=["t", "y", "x"]) for a in fields]
    expected = fss_2d(*named, event_threshold=1, window_size=(size, size), spatial_dims=("y", "x"))
    assert scores.fss(*fields, 1, size, member_axis=None) == pytest.approx(float(expected))
    lower = scores.fss(
        -named[0].T, -named[1], -1, size, tail="lower", member_axis=None, dims=["y", "x"]
    )
    assert lower == pytest.approx(float(expected))


@pytest.mark.parametrize("periodic", [True, False])
def test_fss_with_gaps_and_edges(periodic):
    members, truth = ensemble(6, 0.7, (2, 7, 20))
    members, truth = with_gaps(members, 0.1), with_gaps(truth, 0.1)
    stored = [np.roll(a, 10, axis=-1) for a in (members, truth)]
    results = verified(*stored, ["fss"], ">1", lat=LAT, lon=GLOBE if periodic else ACROSS_GREENWICH)
    for size, found in zip(SIZES, rows(results).itertuples(), strict=True):
        expected = fss_by_definition(members, truth, size, periodic)
        assert (found.event, found.value) == (f">1 in {size}x{size}", pytest.approx(expected))
        direct = scores.fss(members, truth, 1, size, periodic=periodic, weights=WEIGHTS)
        assert direct == pytest.approx(expected)


def test_fss_is_undefined_in_a_region_without_events():
    members, truth = ensemble(3, 0.5, (2, 7, 20))
    members[..., 5:], truth[..., 5:] = 0, 0
    results = verified(
        members, truth, ["fss"], ">1", lat=LAT, lon=GLOBE, regions=["calm=-60,60,180,260"]
    )
    assert rows(results, "calm").value[:4].isna().all()


@pytest.mark.parametrize(("fair", "estimator"), [(True, "fair"), (False, "nrg")])
@pytest.mark.slow
def test_energy_and_variogram_match_scoringrules(fair, estimator):
    members, truth = (280 + a.astype(float) for a in ensemble(6, 0.7, (5, 13)))
    options = {"m_axis": 0, "estimator": estimator}
    for ours, theirs in (
        (scores.energy_score, scoringrules.es_ensemble),
        (scores.variogram_score, scoringrules.vs_ensemble),
    ):
        with scoringrules.config_context(numba=False):
            expected = theirs(truth, members, **options)
        np.testing.assert_allclose(ours(members, truth, fair=fair), expected, rtol=1e-7)
        padded = np.pad(members, [(0, 1), (0, 0), (0, 1)], constant_values=np.nan)
        found = ours(padded, np.pad(truth, [(0, 0), (0, 1)], constant_values=np.nan), fair=fair)
        np.testing.assert_allclose(found, expected, rtol=1e-7)
        named = (
            xr.DataArray(members, dims=["member", "t", "x"]),
            xr.DataArray(truth, dims=["t", "x"]),
        )
        found = ours(named[0].T, named[1].T, fair=fair, dims=["x"])
        xr.testing.assert_allclose(found, xr.DataArray(expected, dims="t"))


def test_energy_in_verify_is_per_region_and_one_point_gives_the_crps():
    members, truth = ensemble(5, 0.7, (3, 7, 20))
    regions = ["tropics", "spot=-1,1,17,19"]
    results = verified(
        members, truth, ["energy_score", "crps"], lat=LAT, lon=GLOBE, regions=regions
    )
    scale = np.sqrt(WEIGHTS[2:5] / WEIGHTS[2:5].sum())
    vectors = [(a[..., 2:5, :] * scale).reshape(*a.shape[:-2], -1) for a in (truth, members)]
    with scoringrules.config_context(numba=False):
        expected = scoringrules.es_ensemble(*vectors, m_axis=0, estimator="fair")
    assert rows(results, "tropics").value["energy_score"] == pytest.approx(expected.mean())
    spot = rows(results, "spot").value
    assert spot["energy_score"] == pytest.approx(spot["crps"], rel=1e-5)


def test_energy_measures_each_distance_where_both_sides_are_present():
    members = np.array([[3, 3, np.nan], [1, 1, 1.0]])
    assert scores.energy_score(members, np.zeros(3), weights=1 / 3) == pytest.approx(2 - 2 / 2)


def fair_terms(members, truth, other_members, other_truth):
    roots, observed = np.sqrt(abs(members - other_members)), np.sqrt(abs(truth - other_truth))
    noise = np.nanvar(roots, axis=0, ddof=1) / np.isfinite(roots).sum(axis=0)
    return (np.nanmean(roots, axis=0) - observed) ** 2 - noise


@pytest.mark.slow
def test_variogram_in_verify_pairs_cells_along_rows_and_columns():
    members, truth = ensemble(9, 0.7, (2, 7, 20))
    members, truth = with_gaps(members, 0.05), with_gaps(truth, 0.1)
    total = weight = 0
    for lag in LAGS:
        for axis in (-1, -2):
            terms = fair_terms(members, truth, *(np.roll(a, -lag, axis) for a in (members, truth)))
            if axis == -2:
                terms[:, -lag:] = np.nan
            total += np.nansum(terms * WEIGHTS)
            weight += np.sum(np.isfinite(terms) * WEIGHTS)
    found = rows(verified(members, truth, ["variogram_score"], lat=LAT, lon=GLOBE))
    assert found.value.item() == pytest.approx(total / weight, rel=1e-5)


def test_stations_pair_with_their_neighbours_and_have_no_fss():
    members, truth = ensemble(4, 0.7, (5, 2))
    day, station = np.indices(truth.shape).reshape(2, -1)
    table = pd.DataFrame(
        {"init_time": pd.Timestamp("2020") + pd.to_timedelta(day, "D"), "lead_h": 24}
        | {"station": station + 1, "lat": 50.0 + station, "lon": 5.0, "obs": truth.ravel()}
        | {f"m{number + 1}": member.ravel() for number, member in enumerate(members)}
    )
    found = tailcast.verify(
        table, metrics=["variogram_score", "fss", "spectrum"], events=">1"
    ).scores
    assert set(found.metric) == {"variogram_score"}
    expected = fair_terms(members, truth, members[..., ::-1], truth[..., ::-1]).mean()
    assert found.value.iloc[0] == pytest.approx(expected, rel=1e-5)


def smooth_fields(count):
    noise = np.random.default_rng(0).normal(size=(count, 300, 7, 20))
    return 4 * ndimage.gaussian_filter(noise, 1.2, mode="wrap", axes=(2, 3))


@pytest.mark.slow
def test_fair_scores_ignore_ensemble_size_and_catch_scrambled_fields():
    fields = smooth_fields(13)
    scrambled = np.random.default_rng(1).permuted(fields[1:], axis=0)
    models = {"model": fields[1:], "small": fields[1:4], "scrambled": scrambled}
    results = verified(models, fields[0], ["energy_score", "variogram_score"], lat=LAT, lon=GLOBE)
    large, small, wrong = (rows(results, model=model).value for model in models)
    np.testing.assert_allclose(small, large, rtol=0.02)
    assert wrong["variogram_score"] > 1.1 * large["variogram_score"]


@pytest.mark.parametrize("columns", [20, 21])
@pytest.mark.parametrize("periodic", [True, False])
def test_spectrum_matches_scipy(periodic, columns):
    values = 280 + np.random.default_rng(0).normal(size=(3, columns)).cumsum(axis=1)
    options = {} if periodic else {"window": "hann", "detrend": "linear"}
    expected = signal.periodogram(values, fs=columns, **options)[1][:, 1:]
    np.testing.assert_allclose(scores.zonal_spectrum(values, periodic=periodic), expected)
    named = scores.zonal_spectrum(
        xr.DataArray(values.T, dims=["x", "y"]), periodic=periodic, dim="x"
    )
    np.testing.assert_allclose(named.sel(wavenumber=2), expected[:, 1])


@pytest.mark.parametrize("lon", [GLOBE, ACROSS_GREENWICH], ids=["global", "regional"])
def test_spectra_in_verify_show_that_only_the_mean_is_blurred(lon):
    fields = smooth_fields(9)
    fields[0, :, 3, 4] = fields[1, 0] = np.nan
    stored = np.roll(fields, 10, axis=-1)
    found = curves(verified(stored[1:], stored[0], spectra.METRICS, lat=LAT, lon=lon))
    whole = np.arange(7) != 3
    each = scores.zonal_spectrum(fields[0][:, whole], periodic=lon is GLOBE).mean(axis=0)
    expected = np.average(each, axis=0, weights=WEIGHTS[whole, 0])
    np.testing.assert_allclose(found.spectrum_of_truth, expected, rtol=1e-6)
    np.testing.assert_allclose(found.spectrum, expected, rtol=0.15)
    np.testing.assert_allclose(found.spectrum_of_mean, expected / 8, rtol=0.2)


def test_a_grid_stored_longitude_first_scores_the_same():
    members, truth = ensemble(4, 0.7, (2, 7, 20))
    options = {"metrics": ["fss", "variogram_score", "energy_score", "spectrum"], "events": ">1"}
    arrays = [labelled(a, LAT, GLOBE) for a in (members, truth)]
    usual = tailcast.verify({"a": arrays[0]}, arrays[1], **options)
    turned = [a.transpose(..., "lon", "lat") for a in arrays]
    other = tailcast.verify({"a": turned[0]}, turned[1], **options)
    np.testing.assert_allclose(other.scores.value, usual.scores.value, rtol=1e-5)
    xr.testing.assert_allclose(other.arrays, usual.arrays)


def test_bad_input_is_named():
    with pytest.raises(InputError, match="odd"):
        scores.fss(np.zeros((2, 4, 4)), np.zeros((4, 4)), 1, 2)
    with pytest.raises(InputError, match="do not fit"):
        scores.energy_score(np.zeros((2, 4)), np.zeros(3))
    with pytest.raises(InputError, match="field's axes"):
        scores.zonal_spectrum(xr.DataArray(np.zeros(8)))
