import numpy as np
import pytest
from pairing.cases import (
    by_lead,
    field,
    forecast,
    grid,
    observed,
    pairs,
    said,
    score,
    stating,
    verify,
)

from tailcast import InputError
from tailcast.pairing import pair
from tailcast.pairing.fields import in_units
from tailcast.weather.space import Grid

PLACE = grid(np.arange(-75, 76, 30.0), np.arange(0, 360, 45.0))


def relabelled(data, rng):
    """The same data as another producer might store them."""
    data = data.roll(lon=rng.integers(8), roll_coords=True)
    data = data.isel({dim: slice(None, None, rng.choice([1, -1])) for dim in data.dims})
    if rng.random() < 0.5:
        data = data.assign_coords(lon=((data.lon + 180) % 360 - 180).astype("float32"))
    if rng.random() < 0.5:
        data["t2m"] = (data.t2m - 273.15).assign_attrs(units="degC")
    return data.transpose(*rng.permutation(list(data.dims)))


@pytest.mark.parametrize("seed", range(8))
def test_scores_do_not_depend_on_layout_or_units(seed):
    rng = np.random.default_rng(seed)
    members, values = rng.normal(280, 5, (3, 2, 4, 6, 8)), rng.normal(280, 5, (4, 6, 8))
    model = forecast(members, PLACE, starts=[0, 24, 48], leads=[24, 48], members=4)
    truth = observed(values, PLACE, at=[24, 48, 72, 96])
    error = members.mean(axis=2) - np.stack([values[:3], values[1:]], axis=1)
    weights = np.cos(np.radians(PLACE["lat"]))
    expected = np.sqrt(np.average((error**2).mean(axis=(0, 3)), axis=1, weights=weights))
    results = verify(relabelled(model, rng), relabelled(truth, rng))
    assert by_lead(results, "rmse") == pytest.approx({24: expected[0], 48: expected[1]})


def test_the_same_points_are_read_without_a_copy():
    values = np.zeros((3, 2, 4, 6), np.float32)
    spaces = [Grid(np.array([0.0, 1]), np.array([0.0, 1, 2]) + turn) for turn in (0, 360)]
    windows = np.array([86_400] * 2, "m8[s]")
    model = field(values, spaces[0], leads=[24, 48], windows=windows)
    truth = field(values[:, :1, :1], spaces[1], windows=windows[:1])
    pairing = pair(truth, {"model": model})
    first = np.zeros(1, int)
    assert np.shares_memory(pairing.read("model", first, np.arange(2), slice(0, 6)), values)
    assert np.shares_memory(pairing.read_truth(first, first, slice(0, 6)), values)


def test_a_truth_that_covers_part_of_the_grid_across_greenwich():
    values = np.random.default_rng(0).normal(280, 5, (6, 8))
    truth = observed(values, PLACE).sel(lat=[15, 45], lon=[315, 0, 45])
    results = verify(forecast(values + 1, PLACE), truth)
    assert (score(results), pairs(results)) == (pytest.approx(1), 6)
    assert "42 of the 48 points" in said(results, "left out")


def test_a_repeated_meridian_counts_once():
    closed = grid(PLACE["lat"], np.arange(0, 361, 45.0))
    error = closed["lon"] % 360 == 0
    results = verify(forecast(280.0 + error, closed), observed(280.0, closed))
    assert score(results, "bias") == pytest.approx(1 / 8)


def test_a_deviation_is_scaled_but_not_shifted():
    stored = field(
        np.array([50.0, 9]).reshape(1, 1, 2, 1),
        Grid(np.zeros(1), np.zeros(1)),
        units="degF",
        gaussian=True,
    )
    assert in_units(stored, "K").load().ravel() == pytest.approx([283.15, 5])


def test_lead_0_serves_as_the_truth_and_rain_is_left_out():
    kind = {"starts": [0, 12, 24], "leads": [0, 12]}
    model = forecast(280.0 + np.arange(6).reshape(3, 2, 1, 1) ** 2, PLACE, **kind)
    model["tp"] = forecast(np.array([0.0, 2])[:, None, None], PLACE, units="mm", **kind).t2m
    source = stating(model, accumulation="running")
    results = verify(source, source)
    assert by_lead(results, "bias") == pytest.approx({0: 0, 12: (1 - 4 + 9 - 16) / 2})
    assert "no amount at lead 0" in said(results, "left out")


def sample(name, mean, deviation, seed):
    values = np.abs(np.random.default_rng(seed).normal(mean, deviation, (4, 6, 8)))
    return values, {"name": name, "units": None}


def verify_values(predicted, values, kind, **truth_kind):
    return verify(
        forecast(predicted[:, None], PLACE, starts=[0, 24, 48, 72], **kind),
        observed(values, PLACE, at=[24, 48, 72, 96], **kind | truth_kind),
    )


@pytest.mark.parametrize(
    ("name", "mean", "deviation", "change"),
    [
        ("t2m", 12, 6, lambda c: c * 1.8 + 32),
        ("msl", 1010, 10, lambda hpa: hpa * 100),
        ("si10", 6, 3, lambda speed: speed * 3.6),
        ("si10", 6, 3, lambda speed: speed * 1.944),
        ("z500", 5500, 100, lambda height: height * 9.80665),
        ("total_precipitation_24hr", 0, 5, lambda mm: mm / 1000),
        ("mystery", 12, 6, lambda c: c + 273.15),
    ],
)
def test_unstated_units_that_differ_are_refused(name, mean, deviation, change):
    values, kind = sample(name, mean, deviation, 0)
    with pytest.raises(InputError, match="#units="):
        verify_values(change(sample(name, mean, deviation, 1)[0]), values, kind)


@pytest.mark.parametrize(
    ("name", "mean", "units", "change"),
    [
        ("t2m", 280, "K", lambda k: k - 273.15),
        ("msl", 101_000, "Pa", lambda pa: pa / 100),
        ("total_precipitation_24hr", 0, "mm", lambda mm: mm / 1000),
        ("t2m", 280, "K", lambda k: np.where(k > 285, -9999, k)),
    ],
)
def test_wrongly_stated_units_and_missing_codes_are_refused(name, mean, units, change):
    values, kind = sample(name, mean, 5, 0)
    with pytest.raises(InputError, match="implausible"):
        verify_values(change(values), values, kind | {"units": units})


@pytest.mark.parametrize(
    ("name", "mean", "deviation"),
    [("t2m", 280, 6), ("t2m", 12, 6), ("si10", 6, 3), ("total_precipitation_24hr", 0, 5)],
)
@pytest.mark.slow
def test_merely_bad_forecasts_raise_no_alarm(name, mean, deviation):
    values, kind = sample(name, mean, deviation, 0)
    unrelated = sample(name, mean, deviation, 1)[0]
    middle = values.mean()
    for bad in (unrelated + deviation, 0 * values + middle, middle + (values - middle) * 1.8):
        error = (bad - values).mean(axis=(0, 2))
        expected = np.average(error, weights=np.cos(np.radians(PLACE["lat"])))
        assert score(verify_values(bad, values, kind), "bias") == pytest.approx(expected)


def test_a_dry_forecast_or_a_doubled_wind_in_stated_units_raises_no_alarm():
    values, kind = sample("total_precipitation_24hr", 0, 5, 0)
    one_shower = np.zeros_like(values)
    one_shower[0, 0, 0] = values.sum() / 1000
    for dry in (0 * values, one_shower):
        assert score(verify_values(dry, values, kind | {"units": "mm"}), "bias") < -3
    values, kind = sample("si10", 6, 3, 0)
    assert score(verify_values(2 * values, values, kind | {"units": "m/s"}), "bias") > 5


@pytest.mark.parametrize(
    ("truth", "settings", "message"),
    [
        (observed(280.0, PLACE, at=[2400]), {}, "share no times.*Give a truth that covers"),
        (observed(1e5, PLACE, name="msl", units="Pa"), {}, "share no variable.*#temp,variable="),
        (observed(280.0, PLACE, units="m/s"), {}, "cannot be converted.*#units="),
        (observed(280.0, PLACE), {"leads": "6h"}, "Choose --lead from 24 h"),
        (observed(280.0, PLACE), {"start": "2023"}, "They run from 2022-01-01"),
        (forecast(280.0, PLACE, members=3), {}, "has 3 members"),
        (forecast(280.0, PLACE, starts=[0, 24], leads=[24, 48]), {}, "no lead 0"),
    ],
)
def test_refusals_name_the_cause_and_the_remedy(truth, settings, message):
    with pytest.raises(InputError, match=message):
        verify(forecast(280.0, PLACE), truth, **settings)
