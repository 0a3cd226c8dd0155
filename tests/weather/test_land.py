import numpy as np
import pytest

from tailcast.weather.land import coastlines, is_land

LAND = {
    "Paris": (48.86, 2.35),
    "Birmingham": (52.48, -1.9),
    "Denver": (39.74, -104.99),
    "Alice Springs": (-23.7, 133.88),
    "Mauna Kea": (19.82, -155.47),
    "Chukotka, on the date line": (67, 180),
    "Chukotka, east of it": (67, -178),
    "Wrangel Island": (71.2, -179.5),
    "Vanua Levu": (-16.6, 179.3),
    "Vostok Station": (-78.46, 106.84),
    "Antarctica, on the date line": (-87, -180),
    "South Pole": (-90, 0),
}
SEA = {
    "North Sea": (56, 3),
    "Irish Sea": (53.7, -5),
    "Mediterranean": (35, 18),
    "Caspian Sea": (42, 50.5),
    "Hudson Bay": (60, -85),
    "Bering Sea": (58, 180),
    "Ross Sea": (-74, 180),
    "Indian Ocean, at Fiji's latitude": (-16.5, 80),
    "Norwegian Sea, at Wrangel's": (71.2, 5),
    "North Pole": (90, 0),
}


@pytest.mark.parametrize("place", LAND | SEA)
def test_known_places_in_any_longitude_convention(place):
    lat, lon = (LAND | SEA)[place]
    assert is_land(lat, [lon - 360, lon, lon + 360]).tolist() == [place in LAND] * 3


def test_land_covers_29_percent_of_the_globe():
    rng = np.random.default_rng(0)
    lat = np.degrees(np.arcsin(rng.uniform(-1, 1, 400_000)))
    assert is_land(lat, rng.uniform(0, 360, lat.size)).mean() == pytest.approx(0.29, abs=0.005)


def test_no_meridian_leaks():
    lon = np.arange(36_000) / 100
    assert is_land(-89, lon).all()
    assert not is_land([[-60], [89]], lon).any()


def test_unknown_positions_are_not_land():
    assert not is_land([np.nan, 48, -95, 48], [2, np.nan, 0, np.inf]).any()


def test_iceland_has_its_published_area():
    lon, lat = coastlines(63, 67, -25, -13)
    x, y = 6371 * np.radians(lon), 6371 * np.sin(np.radians(lat))
    assert abs(np.nansum(np.diff(x) * (y[1:] + y[:-1]) / 2)) == pytest.approx(103_000, rel=0.03)


@pytest.mark.parametrize(
    ("west", "east", "span"),
    [(-180, 180, (-180, 180)), (0, 360, (0, 360)), (170, -170, (170, 190)), (350, 20, (350, 380))],
)
def test_lines_stay_in_the_box_and_never_jump(west, east, span):
    lon, lat = coastlines(-90, 90, west, east, max_points=100_000)
    assert (np.nanmin(lon), np.nanmax(lon)) == pytest.approx(span, abs=3)
    assert np.nanmax(np.abs(np.diff(lon))) < 10
    assert np.nanmin(lat) > -86  # No edge is drawn round the pole.
    assert not ((lon[1:] % 360 == 180) & (lon[:-1] % 360 == 180)).any()


@pytest.mark.parametrize("limit", [300, 2000, 20_000])
def test_thinning_uses_most_of_the_points_allowed(limit):
    lon, lat = coastlines(-90, 90, -180, 180, max_points=limit)
    assert 0.7 * limit < lon.size <= limit
    assert np.array_equal(np.isnan(lon), np.isnan(lat))


def test_open_ocean_has_no_coast():
    assert coastlines(40, 45, -45, -40)[0].size == 0
