import numpy as np
import pytest
from pairing.cases import field, forecast, grid, observed, pairs, said, score, stations, verify

from tailcast import InputError
from tailcast.pairing import Options, pair
from tailcast.weather.space import Grid, Stations

BOX = grid([52.0, 50], [358.0, 0, 2])
SLOPE = 280.0 + np.array([[4, 6, 8], [0, 2, 4]])  # 282 + 2 (lat - 50) + lon


@pytest.mark.parametrize(("method", "middle"), [("bilinear", 281.4), ("nearest", 280)])
def test_each_member_is_interpolated(method, middle):
    model = forecast(SLOPE + np.array([-1, 1])[:, None, None], BOX, members=2)
    truth = observed(280.0, stations([50.4], [-1.4]))
    results = verify(model, truth, to_stations=method, metrics=["bias", "spread"])
    assert score(results, "bias") == pytest.approx(middle - 280)
    assert score(results, "spread") == pytest.approx(np.sqrt(2))


@pytest.mark.parametrize("method", ["bilinear", "nearest"])
def test_stations_outside_or_without_a_position_are_counted(method):
    place = stations([50, 52.1, 51, np.nan], [0, 0, 180, np.nan])
    results = verify(forecast(SLOPE, BOX), observed(280.0, place), to_stations=method)
    assert (score(results), pairs(results)) == (2, 1)
    assert "2 of 4 stations (S1, S2): outside" in said(results, "left out")
    assert "1 of 4 stations (S3): no position" in said(results, "left out")


def test_stations_without_any_position_say_what_to_add():
    with pytest.raises(InputError, match="does not say where its stations are"):
        verify(forecast(SLOPE, BOX), observed(280.0, {"station": ["a", "b"]}))


def test_station_forecasts_against_a_gridded_truth():
    results = verify(forecast([286.0, 284], stations([51, 50], [1, 1])), observed(SLOPE, BOX))
    assert score(results, "bias") == pytest.approx(1)


def test_grids_and_station_forecasts_share_one_sample():
    models = {
        "grid": forecast(SLOPE, BOX),
        "points": forecast([290.0, 283, 281], {"station": ["S2", "s1", "S0"]}),
    }
    results = verify(models, observed(280.0, stations([50, 51, 60, 50], [0, 0, 0, 1])))
    assert (score(results, "bias", "grid"), score(results, "bias", "points")) == (3, 2)
    assert pairs(results) == 2


def test_one_grid_point_stands_for_a_station_nearby_only():
    model = forecast(281.0, grid([50.0], [10.0]))
    assert score(verify(model, observed(280.0, stations([50.1], [10.1])))) == 1
    with pytest.raises(InputError, match="disagree on where"):
        verify(model, observed(280.0, stations([10], [50])))


def test_an_id_in_two_distant_places_is_left_out():
    model = forecast([281.0, 281, 299], stations([50, 51.2, 10], [0, 0, 0], ["02014", "7", "9"]))
    results = verify(model, observed(280.0, stations([50, 51, 52], [0, 0, 0], ["2014", "7", "9"])))
    assert (score(results), pairs(results)) == (1, 2)
    assert "1 of 3 stations (9)" in said(results, "left out")


def test_mixed_up_ids_are_refused_and_mere_numbering_gives_way_to_position():
    lat, values = np.array([50, 50.1, 50.2]), np.array([280.0, 285, 290])
    model = forecast(values[::-1], stations(lat[::-1], [0, 0, 0]))
    truth = observed(values, stations(lat, [0, 0, 0]))
    with pytest.raises(InputError, match="disagree on where most stations are"):
        verify(model, truth)
    assert score(verify(model.drop_vars("station"), truth.drop_vars("station"))) == 0


def corrected(elevation, ground, units="K", **kind):
    space = Grid(np.array([0.0, 1]), np.array([0.0, 1]))
    place = Stations(np.array(["a", "b"]), np.full(2, 0.5), np.array([0.25, 1]), elevation)
    named = {"variable": "2m_temperature"}
    model = field(np.full((1, 1, 2, 4), 10.0), space, leads=[0], units="degC", **named | kind)
    truth = field(
        np.full((1, 1, 1, 2), 283.0 if units == "K" else 50.0), place, units=units, **named
    )
    options = Options(height_correction=True, to_stations="nearest" if kind else "bilinear")
    return pair(
        truth, {"model": model}, options, orography=lambda _: ground and (space, np.array(ground))
    )


def test_height_correction_follows_the_standard_lapse_rate():
    ground, heights = [0, 400, 0, 400], np.array([1100, np.nan])
    pairing = corrected(heights, ground)
    np.testing.assert_allclose(pairing.forecasts["model"].load()[0, 0, 0], [283.15 - 6.5, np.nan])
    reasons = " ".join(entry.reason for entry in pairing.entries)
    assert "6.5 K per km" in reasons
    assert "1 of 2 stations (b): no elevation" in reasons
    fahrenheit = corrected(heights, ground, "degF").forecasts["model"].load()
    assert fahrenheit[0, 0, 0, 0] == pytest.approx(50 - 6.5 * 1.8)
    gaussian = corrected(heights, ground, gaussian=True).forecasts["model"].load()
    assert gaussian[0, 0, :, 0] == pytest.approx([283.15 - 1.1 * 6.5, 10])


def test_height_correction_says_what_it_lacks():
    with pytest.raises(InputError, match="named elevation"):
        corrected(None, [0, 0, 0, 0])
    with pytest.raises(InputError, match="height of the ground"):
        corrected(np.zeros(2), None)


@pytest.mark.parametrize(("name", "value"), [("orog", 200), ("geopotential_at_surface", 1961.33)])
def test_orography_comes_from_the_forecast(name, value):
    model = forecast(280.0, BOX).assign({name: (("lat", "lon"), np.full((2, 3), value))})
    truth = observed(280.0, stations([51], [0], elevation=[1200]))
    assert score(verify(model, truth, height_correction=True), "bias") == pytest.approx(-6.5)
