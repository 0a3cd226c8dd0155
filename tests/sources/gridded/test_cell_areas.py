import numpy as np

from tailcast.sources.gridded.cell_areas import (
    compute_grid_rotation,
    curvilinear,
    scattered,
    side_by_side,
)
from tailcast.weather.space import Grid


def test_polar_stereographic_cells_follow_the_map_factor():
    x, y = np.meshgrid(np.linspace(-0.4, 0.4, 81), np.linspace(-0.5, 0.3, 81))
    lat, lon = 90 - 2 * np.degrees(np.arctan(np.hypot(x, y) / 2)), np.degrees(np.arctan2(x, -y))
    cells = curvilinear(lat, lon)
    expected = (0.01 * (1 + np.sin(np.radians(cells.lat))) / 2) ** 2
    np.testing.assert_allclose(cells.weights, expected, rtol=4e-3)
    cos, sin = compute_grid_rotation(cells)
    away = cells.lat < 89
    np.testing.assert_allclose(
        np.degrees(np.arctan2(-sin, cos))[away & (abs(cells.lon) < 179)],
        cells.lon[away & (abs(cells.lon) < 179)],
        atol=0.1,
    )


def test_reduced_gaussian_cells_match_quadrature_weights():
    nodes, quadrature = np.polynomial.legendre.leggauss(64)
    counts = 20 + 4 * np.minimum(np.arange(64), np.arange(64)[::-1])
    lon = np.concatenate([np.arange(n) * 360 / n for n in counts])
    cells = scattered(np.repeat(np.degrees(np.arcsin(nodes)), counts), lon)
    assert cells.kind == "reduced Gaussian"
    np.testing.assert_allclose(cells.weights.sum(), 4 * np.pi)
    expected = np.repeat(2 * np.pi * quadrature / counts, counts)
    np.testing.assert_allclose(cells.weights[20:-20], expected[20:-20], rtol=0.005)


def test_unstructured_cells_undo_uneven_density():
    rng = np.random.default_rng(0)
    lat, lon = rng.uniform(-90, 90, 4000), rng.uniform(0, 360, 4000)
    weights = scattered(lat, lon).weights
    np.testing.assert_allclose(weights.sum(), 4 * np.pi, rtol=0.03)
    np.testing.assert_allclose(weights[abs(lat) < 30].sum() / weights.sum(), 0.5, atol=0.02)


def test_a_regions_edge_does_not_claim_the_globe():
    lon, lat = (a.ravel() for a in np.meshgrid(np.arange(20.0), np.arange(40.0, 60)))
    order = np.random.default_rng(0).permutation(lat.size)
    weights = scattered(lat[order], lon[order]).weights
    np.testing.assert_allclose(
        weights, np.radians(1) ** 2 * np.cos(np.radians(lat[order])), rtol=0.04
    )


def test_areas_of_different_spacing():
    fine, coarse = (
        Grid(np.arange(3.0) - 1, np.arange(3.0)),
        Grid(np.arange(-2.0, 3, 2), np.arange(50.0, 55, 2)),
    )
    weights = side_by_side([fine, coarse]).weights
    np.testing.assert_allclose(weights[9:].sum() / weights[:9].sum(), 4, rtol=1e-3)
