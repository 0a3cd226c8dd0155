from dataclasses import replace

import numpy as np
import pytest
from pairing.cases import field, forecast, grid, observed, pairs, said, score, verify
from scipy.interpolate import LinearNDInterpolator, RegularGridInterpolator
from scipy.sparse import csr_array
from scipy.spatial import KDTree, SphericalVoronoi

from tailcast import InputError
from tailcast.pairing import Options, align, pair
from tailcast.pairing.spatial import polygons, regridding, weights
from tailcast.pairing.spatial.regridding import regridded
from tailcast.pairing.spatial.weights import weights_between
from tailcast.sources.field import Chunks
from tailcast.sources.gridded.cell_areas import curvilinear, scattered
from tailcast.weather.space import Cells, Grid, Stations, unit_vectors


def conservative_matrix(source, target):
    found = weights_between(source, target, "conservative")
    links = found.factors, found.points, found.bounds
    return csr_array(links, shape=(target.size, source.size)).toarray()


def regular(step, offset=0):
    return Grid(np.arange(90 - offset, -90.01, -step), np.arange(offset, 360, step, dtype=float))


def gaussian(rows):
    return np.degrees(np.arcsin(np.polynomial.legendre.leggauss(rows)[0]))[::-1]


def octahedral(n):
    counts = 20 + 4 * np.minimum(np.arange(2 * n), np.arange(2 * n)[::-1])
    lon = np.concatenate([np.arange(count) * 360 / count for count in counts])
    return scattered(np.repeat(gaussian(2 * n), counts), lon)


def fibonacci(size):
    i = np.arange(size)
    lat, lon = np.degrees(np.arcsin(1 - (2 * i + 1) / size)), i * 137.50776405 % 360
    return Cells(lat, lon, SphericalVoronoi(unit_vectors(lat, lon)).calculate_areas())


def from_polar_plane(x, y):
    return 90 - 2 * np.degrees(np.arctan(np.hypot(x, y) / 2)), np.degrees(np.arctan2(y, x))


def polar(count):
    """Stereographic, with the pole and the date line inside."""
    axis = np.linspace(-0.5, 0.5, count)
    return curvilinear(*from_polar_plane(*np.meshgrid(axis, axis + 0.1)))


def smooth(space):
    x, y, z = unit_vectors(space.lat, space.lon).T
    return x + 2 * y * z + z


def moved(values, source, target, method="conservative"):
    return regridded(field(values.reshape(1, 1, 1, -1), source), target, method)[0].load().ravel()


def at(lat, lon):
    return Stations(np.arange(len(lat)).astype(str), np.array(lat, float), np.array(lon, float))


FINE = {
    "regular": lambda: regular(3),
    "Gaussian": lambda: Grid(gaussian(64), np.arange(-180, 180, 2.8125), lon_first=True),
    "reduced": lambda: octahedral(32),
    "unstructured": lambda: fibonacci(5000),
}
COARSE = {
    "regular": lambda: regular(7.5),
    "reduced": lambda: octahedral(12),
    "unstructured": lambda: fibonacci(900),
}


@pytest.mark.parametrize("coarse", COARSE)
@pytest.mark.parametrize("fine", FINE)
def test_conservative_regridding_keeps_the_mean_and_the_pattern(fine, coarse):
    source, target = FINE[fine](), COARSE[coarse]()
    noise = np.random.default_rng(0).normal(size=source.size)
    mean = np.average(moved(noise, source, target), weights=target.weights)
    assert mean == pytest.approx(np.average(noise, weights=source.weights), abs=5e-4)
    error = moved(smooth(source), source, target) - smooth(target)
    assert np.abs(error[np.abs(target.lat) < 90]).max() < 0.05  # A pole is at its cell's tip.


def test_whole_blocks_of_cells_give_their_area_mean():
    source, target = regular(10, offset=5), regular(30, offset=15)
    values = np.random.default_rng(0).normal(size=source.size)
    area = np.cos(np.radians(source.lat))
    blocks = [part.reshape(6, 3, 12, 3).sum(axis=(1, 3)).ravel() for part in (values * area, area)]
    np.testing.assert_allclose(moved(values, source, target), blocks[0] / blocks[1])


def test_polygons_agree_with_the_exact_overlaps_of_boxes():
    source = Grid(np.arange(40, 50, 0.3), np.arange(-5, 5, 0.3))
    target = Grid(np.arange(42.0, 48), np.arange(-3.0, 3))
    cell, part, share = polygons.shares(source, target)
    found = np.zeros((target.size, source.size))
    found[cell, part] = share
    exact = conservative_matrix(source, target)
    np.testing.assert_allclose(found, exact, atol=5e-4)


def test_a_projected_grid_gives_the_means_of_its_own_blocks():
    axis = np.arange(-11.5, 12) / 100
    source, target = (
        curvilinear(*from_polar_plane(*np.meshgrid(a, a + 0.05))) for a in (axis, axis[1::3])
    )
    values = np.random.default_rng(0).normal(size=(8, 3, 8, 3))
    area = source.weights.reshape(values.shape)
    expected = (values * area).sum(axis=(1, 3)) / area.sum(axis=(1, 3))
    np.testing.assert_allclose(moved(values, source, target), expected.ravel(), atol=3e-3)


@pytest.mark.parametrize("method", ["conservative", "bilinear", "nearest"])
@pytest.mark.parametrize("kind", ["projected", "unstructured"])
def test_a_regional_grid_is_not_extrapolated(kind, method):
    source, target = polar(50), regular(5)
    source = source if kind == "projected" else replace(source, shape=None, kind=kind)
    values = moved(smooth(source), source, target, method)
    radius = 2 * np.tan(np.radians(90 - target.lat) / 2)
    x, y = radius * np.cos(np.radians(target.lon)), radius * np.sin(np.radians(target.lon))
    out = np.maximum(np.abs(x), np.abs(y - 0.1))
    assert np.isnan(values[out > 0.501]).all()
    np.testing.assert_allclose(values[out < 0.44], smooth(target)[out < 0.44], atol=0.1)


def test_a_finer_regular_grid_goes_to_a_projected_one():
    source, target = regular(1.5), polar(12)
    pairing = pair(
        field(smooth(source).reshape(1, 1, 1, -1), source),
        {"model": field(smooth(target).reshape(1, 1, 1, -1), target, leads=[0])},
    )
    assert pairing.space is target
    np.testing.assert_allclose(pairing.truth.load().ravel(), smooth(target), atol=0.01)


@pytest.mark.parametrize(("method", "peer"), [("bilinear", "linear"), ("nearest", "nearest")])
def test_interpolation_on_a_regular_grid_agrees_with_scipy(method, peer):
    rng, source = np.random.default_rng(0), regular(10)
    values = rng.normal(size=(19, 36))
    lat, lon = np.append(rng.uniform(-90, 90, 300), [90, -90]), rng.uniform(-180, 360, 302)
    closed = RegularGridInterpolator(
        (source.latitudes, np.arange(0, 361, 10)), np.hstack([values, values[:, :1]]), method=peer
    )
    np.testing.assert_allclose(
        moved(values, source, at(lat, lon), method), closed((lat, lon % 360))
    )


def test_interpolation_on_a_projected_grid_is_bilinear_in_its_plane():
    rng, source, axis = np.random.default_rng(0), polar(60), np.linspace(-0.5, 0.5, 60)
    values, (x, y) = rng.normal(size=(60, 60)), rng.uniform(-0.55, 0.55, (2, 400))
    expected = RegularGridInterpolator((axis, axis), values, bounds_error=False)((y, x))
    found = moved(values, source, at(*from_polar_plane(x, y + 0.1)), "bilinear")
    np.testing.assert_allclose(found, expected, atol=0.01)


def test_interpolation_on_an_unstructured_grid_agrees_with_delaunay():
    rng = np.random.default_rng(0)
    lat, lon = (np.indices((15, 15)).reshape(2, -1) + rng.uniform(-0.3, 0.3, (2, 225))) / 100
    values, where = rng.normal(size=225), rng.uniform(0.02, 0.12, (2, 200))
    expected = LinearNDInterpolator(np.c_[lat, lon], values)(*where)
    found = moved(values, Cells(lat, lon, np.ones(225)), at(*where), "bilinear")
    np.testing.assert_allclose(found, expected, atol=0.01)


@pytest.mark.parametrize("source", [octahedral(32), fibonacci(5000)], ids=str)
def test_interpolation_on_global_cells(source):
    rng = np.random.default_rng(0)
    target = at(rng.uniform(-87, 87, 300), rng.uniform(-180, 180, 300))
    values = smooth(source)
    np.testing.assert_allclose(moved(values, source, target, "bilinear"), smooth(target), atol=4e-3)
    near = KDTree(unit_vectors(source.lat, source.lon)).query(unit_vectors(target.lat, target.lon))
    np.testing.assert_array_equal(moved(values, source, target, "nearest"), values[near[1]])


def test_a_missing_value_spoils_only_the_cells_that_draw_on_it():
    tenths = np.arange(30, dtype=np.float32) / np.float32(10) + np.float32(0.05)
    source, target = Grid(tenths + 50, tenths + 350), Grid(np.arange(50.5, 53), np.arange(-9.5, -7))
    values = np.ones((30, 30))
    values[10, 19] = np.nan
    assert list(np.flatnonzero(np.isnan(moved(values, source, target)))) == [4]


@pytest.mark.parametrize("seed", range(4))
def test_reading_in_parts_changes_nothing(seed, monkeypatch):
    rng, source, target = np.random.default_rng(seed), regular(10), regular(30)
    values = rng.normal(size=(source.size, 3, 3, 5)).T.astype(np.float32)
    chunks = Chunks(*rng.integers(1, 4, 2), 36 * int(rng.integers(1, 4)))
    whole = field(values, source, leads=[0, 6, 12], chunks=chunks)
    expected = values @ conservative_matrix(source, target).T
    monkeypatch.setattr(regridding, "READ_VALUES", 2000)
    view = regridded(whole, target, "conservative")[0]
    found = view.read(np.array([0, 1, 4]), np.array([0, 2]), slice(7, 70))
    np.testing.assert_allclose(found, expected[[0, 1, 4]][:, [0, 2], :, 7:70], atol=1e-6)


def test_weights_are_computed_once_for_variables_and_models(monkeypatch):
    calls, links = [], weights._links
    monkeypatch.setattr(weights, "_links", lambda *args: calls.append(args) or links(*args))
    fine, coarse = grid(np.arange(20.0), np.arange(20.0)), grid([4.0, 8], [4.0, 8])
    model, truth = forecast(281.0, fine), observed(280.0, coarse)
    models = {name: model.assign(d2m=model.t2m) for name in ("one", "two")}
    results = verify(models, truth.assign(d2m=truth.t2m))
    assert results.scores.variable.nunique() == 2
    assert len(calls) == 1


@pytest.mark.parametrize(("method", "bias"), [(None, 1), ("bilinear", 2), ("nearest", 2)])
def test_the_coarsest_grid_is_used_whoever_has_it(method, bias):
    fine, coarse = grid(np.arange(-4.0, 5), np.arange(12.0)), grid([-2.0, 0, 2], [2.0, 4, 6, 8])
    stripes = 280.0 + 2 * (fine["lon"] % 2 == 0)
    results = verify(forecast(stripes, fine), observed(280.0, coarse), regrid=method)
    swapped = verify(forecast(280.0, coarse), observed(stripes, fine), regrid=method)
    assert (score(results, "bias"), score(swapped, "bias")) == pytest.approx((bias, -bias))
    assert "coarsest grid, a 3 x 4 grid" in said(swapped, "note")
    assert (method or "conservative") in said(swapped, "note")
    assert "lies beyond" in said(swapped, "left out")


def test_offset_grids_of_one_spacing_are_regridded_and_the_rim_is_counted():
    place = grid([0.0, 1], np.arange(6.0))
    shifted = grid([0.0, 1], np.arange(6.0) + 0.5)
    results = verify(forecast(280 + shifted["lon"], shifted), observed(280 + place["lon"], place))
    assert (score(results), pairs(results)) == (pytest.approx(0), 10)
    assert "2 of the 12 points" in said(results, "left out")


def test_nearly_equal_spacings_are_not_matched_by_their_few_shared_points():
    ours, theirs = (grid([0.0, 1], np.arange(0, 50, step)) for step in (1, 1.01))
    assert pairs(verify(forecast(281.0, ours), observed(280.0, theirs))) >= 96


def test_a_projected_model_leaves_out_the_cells_it_does_not_cover():
    source, target = polar(50), regular(5)
    pairing = pair(
        field(np.ones((1, 1, 1, target.size)), target),
        {"model": field(np.ones((1, 1, 1, source.size)), source, leads=[0])},
    )
    absent = np.isnan(pairing.truth.load())
    assert isinstance(pairing.space, Grid)
    assert 0 < absent.mean() < 0.5
    np.testing.assert_array_equal(np.isnan(pairing.forecasts["model"].load()), absent)


def test_wind_speed_is_derived_before_regridding():
    fine, coarse = grid(np.arange(-4.0, 5), np.arange(12.0)), grid([-2.0, 2], [4.0, 8])
    east = forecast(3.0 * (-1) ** np.arange(12), fine, name="u10", units="m/s")
    model = east.assign(v10=east.u10.copy(data=east.u10 * 4 / 3))
    assert score(verify(model, observed(5.0, coarse, name="si10", units="m/s"))) == pytest.approx(0)


def test_grids_that_do_not_overlap_are_refused():
    with pytest.raises(InputError, match=r"share no place.*latitude 40 to 42"):
        verify(forecast(280.0, grid([0, 1], [0, 1])), observed(280.0, grid([40, 42], [0, 2])))


@pytest.mark.parametrize("kind", [{"quantiles": (0.1, 0.9)}, {"gaussian": True}])
def test_summaries_can_only_be_taken_at_the_nearest_point(kind):
    summary = field(np.ones((1, 1, 2, 684)), regular(10), leads=[0], **kind)
    truth = field(np.ones((1, 1, 1, 84)), regular(30))
    with pytest.raises(InputError, match="--regrid nearest"):
        pair(truth, {"model": summary})
    kept = pair(truth, {"model": summary}, Options(regrid="nearest")).forecasts["model"]
    assert (kept.quantiles, kept.gaussian) == (summary.quantiles, summary.gaussian)


def test_quantiles_in_rank_order_are_regridded_like_members():
    ranked = field(np.ones((1, 1, 2, 684)), regular(10), quantiles=(0.25, 0.75), ranked=True)
    view = regridded(ranked, regular(30), "conservative")[0]
    assert (view.quantiles, view.ranked) == ((0.25, 0.75), True)
    np.testing.assert_allclose(view.load(), 1)


def test_history_is_regridded_like_the_truth_unless_it_is_coarser():
    fine, coarse = (field(smooth(s).reshape(1, 1, 1, -1), s) for s in (regular(3), regular(9)))
    expected = moved(smooth(fine.space), fine.space, coarse.space)
    np.testing.assert_array_equal(align(fine, coarse).load().ravel(), expected)
    with pytest.raises(InputError, match="coarser grid"):
        align(coarse, fine)


@pytest.mark.parametrize("shape", [(10, 10), None])
def test_stations_that_are_all_far_away_get_no_weights(shape):
    source = replace(polar(10), shape=shape)
    assert np.isnan(moved(np.ones(100), source, at([-80, np.nan], [0, 0]), "nearest")).all()
