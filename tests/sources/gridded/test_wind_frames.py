"""Grid-relative winds on a simulated Lambert grid, against the cone's closed-form rotation."""

import numpy as np
import pytest
import xarray as xr
from sources.samples import START

from tailcast.errors import InputError
from tailcast.sources import Source, open_fields

U, V, SPEED = "10m_u_component_of_wind", "10m_v_component_of_wind", "10m_wind_speed"
RADIUS, PARALLEL, MERIDIAN = 6_371_229.0, 38.5, -97.5
X, Y = -2e6 + 3000 * np.arange(6), 3000.0 * np.arange(5)
EASTWARD, NORTHWARD = 8, 6


def compute_geometry():
    """Return latitude, longitude and the angle from east to x, from Snyder's conic formulas."""
    cone, tangent = np.sin(np.radians(PARALLEL)), np.tan(np.radians(45 + PARALLEL / 2))
    origin_radius = RADIUS / np.tan(np.radians(PARALLEL))
    x, y = np.meshgrid(X, Y)
    theta, radius = np.arctan2(x, origin_radius - y), np.hypot(x, origin_radius - y)
    lat = 2 * np.degrees(np.arctan(tangent * (origin_radius / radius) ** (1 / cone))) - 90
    return lat, MERIDIAN + np.degrees(theta) / cone, -theta


def make_wind(names=("u10", "v10"), attrs=({}, {})):
    lat, lon, angle = compute_geometry()
    along = (EASTWARD + 1j * NORTHWARD) * np.exp(-1j * angle)
    arrays = {
        name: (("time", "y", "x"), values[None], {"units": "m s-1", **extra})
        for name, values, extra in zip(names, (along.real, along.imag), attrs, strict=True)
    }
    positions = {"lat": (("y", "x"), lat), "lon": (("y", "x"), lon)}
    return xr.Dataset(arrays, {"time": [START], "x": X, "y": Y, **positions})


def make_declared_wind():
    return make_wind(attrs=({"standard_name": "x_wind"}, {"standard_name": "y_wind"}))


def make_projected_wind():
    data = make_declared_wind().drop_vars(["lat", "lon"])
    data.coords["crs"] = (
        (),
        0,
        {
            "grid_mapping_name": "lambert_conformal_conic",
            "standard_parallel": PARALLEL,
            "latitude_of_projection_origin": PARALLEL,
            "longitude_of_central_meridian": MERIDIAN,
            "earth_radius": RADIUS,
        },
    )
    for array in data.values():
        array.attrs["grid_mapping"] = "crs"
    return data.assign_coords(
        x=("x", X / 1000, {"units": "km"}), y=("y", Y / 1000, {"units": "km"})
    )


SOURCES = {
    "CF": make_declared_wind,
    "MEPS": lambda: make_wind(("x_wind_10m", "y_wind_10m")),
    "WRF": lambda: make_wind(("U10", "V10"), [{"stagger": ""}] * 2),
    "cfgrib": lambda: make_wind(
        attrs=[{"GRIB_uvRelativeToGrid": 1, "GRIB_gridType": "lambert"}] * 2
    ),
    "override": lambda: Source(make_wind(), (), {"winds": "grid"}),
    "separate files": lambda: [make_declared_wind()[[name]] for name in ("u10", "v10")],
    "transposed": lambda: make_declared_wind().transpose("x", "time", "y"),
    "reversed": lambda: make_declared_wind().isel(x=slice(None, None, -1), y=slice(None, None, -1)),
    "grid mapping": make_projected_wind,
}


@pytest.mark.parametrize("kind", SOURCES)
def test_components_are_rotated_to_east_and_north(kind):
    fields = open_fields(SOURCES[kind]())
    for name, expected in ((U, EASTWARD), (V, NORTHWARD), (SPEED, 10)):
        np.testing.assert_allclose(fields[name].load(), expected, atol=1e-4)


@pytest.mark.slow
def test_a_grid_mapping_gives_the_positions():
    space, (lat, lon, _) = open_fields(make_projected_wind())[U].space, compute_geometry()
    np.testing.assert_allclose([space.lat, space.lon], [lat.ravel(), lon.ravel()], atol=1e-7)


def test_a_rotated_pole_is_not_taken_for_latitude_and_longitude():
    pole = {"grid_north_pole_latitude": 40.0, "grid_north_pole_longitude": -170.0}
    data = xr.Dataset(
        {"t2m": (("time", "lat", "lon"), np.ones((1, 2, 2)), {"grid_mapping": "pole"})},
        {"time": [START], "lat": [0.0, 1], "lon": [0.0, 1]},
    )
    data.coords["pole"] = (), 0, {"grid_mapping_name": "rotated_latitude_longitude", **pole}
    space = open_fields(data)["2m_temperature"].space
    np.testing.assert_allclose([space.lat[::2], space.lon[::2]], [[50, 51], [10, 10]])


def test_one_selected_component_is_rotated_with_the_other():
    fields = open_fields(Source(make_declared_wind(), ("v10",)))
    assert list(fields) == [V]
    np.testing.assert_allclose(fields[V].load(), NORTHWARD, atol=1e-4)


def test_an_undeclared_frame_refuses_the_components_but_not_the_speed():
    fields = open_fields(make_wind())
    assert list(fields) == [SPEED]
    assert "#winds=grid or #winds=earth" in fields.refused[U]
    earth = open_fields(Source(make_wind(), (), {"winds": "earth"}))
    np.testing.assert_array_equal(earth[U].load().ravel(), make_wind().u10.values.ravel())


def test_a_lone_or_unlocated_grid_relative_component_is_refused():
    with pytest.raises(InputError, match="other component"):
        open_fields(make_declared_wind()[["u10"]])
    assert list(open_fields(make_declared_wind().isel(x=0, y=0))) == [SPEED]


def test_a_direction_is_rotated():
    data = make_wind()
    data["wind_direction_10m"] = np.degrees(np.arctan2(-data.u10, -data.v10)) % 360
    field = open_fields(Source(data, ("wind_direction_10m",), {"winds": "grid"}))
    expected = np.degrees(np.arctan2(-EASTWARD, -NORTHWARD)) % 360
    np.testing.assert_allclose(field["10m_wind_direction"].load(), expected, atol=1e-3)


def test_the_speed_of_daily_mean_components_is_refused():
    data = make_wind(("uas", "vas"), [{"cell_methods": "time: mean"}] * 2)
    fields = open_fields(Source(data, (), {"winds": "earth"}))
    assert "#statistic=point" in fields.refused[SPEED]
