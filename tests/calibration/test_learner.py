"""The array-level correction, on simulated forecasts whose true distribution is known."""

import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.special import ndtri

from tailcast import scores
from tailcast.calibration import WARM_UP, numerics, walk_forward
from tailcast.calibration.learner import Learner, Method
from tailcast.errors import InputError

DAY = np.timedelta64(86_400, "s")
POINTS = 30
NORMAL = ndtri((np.arange(20)[:, None] + 0.5) / 20)


def days(count):
    return np.datetime64("2020-01-01", "s") + DAY * np.arange(count)


def perfect(seed, cases=600, members=20):
    """Members and truth drawn from one normal distribution, whose mean and width vary."""
    rng = np.random.default_rng(seed)
    mean, width = rng.normal(size=(2, cases, 1, POINTS))
    draws = 2 * mean + np.exp(0.4 * width) * rng.normal(size=(cases, members + 1, POINTS))
    return draws[:, 1:], draws[:, 0]


def rain(values):
    return np.maximum(values - 0.5, 0) ** 2


def power(values):
    return np.clip(0.4 + values / 6, 0, 1)


def run(members, truth, **options):
    issued = days(len(members))
    return walk_forward(members, truth, issued=issued, known=issued + DAY, **options)


def crps(members, truth, first=WARM_UP):
    return scores.crps(members[first:], truth[first:], member_axis=1, fair=False).mean()


@pytest.mark.parametrize("bounds", [(None, None), (0, None), (0, 1), None])
@pytest.mark.parametrize("seed", range(8))
def test_nothing_unknown_at_a_start_changes_its_forecast(seed, bounds):
    rng = np.random.default_rng(seed)
    members, truth = map(power, perfect(seed, 90, 6))
    truth[rng.random(truth.shape) < 0.1] = np.nan
    members[rng.random(members.shape) < 0.1] = np.nan
    # Starts are irregular and may coincide, and observations arrive out of order.
    issued = days(1) + DAY // 2 * np.cumsum(rng.integers(0, 4, 90))
    known = issued + DAY // 2 * rng.integers(0, 8, 90)
    options = {"issued": issued, "known": known, "bounds": bounds}
    before = walk_forward(members, truth, **options)
    case = rng.integers(50, 80)
    hidden = (known > issued[case]) | (np.arange(90) >= case)
    truth[hidden] = rng.choice([-50, 0, 1, 70, np.nan], truth[hidden].shape)
    members[case + 1 :] = rng.normal(0, 99, members[case + 1 :].shape)
    after = walk_forward(members, truth, **options)
    assert np.isfinite(before[case]).any()
    np.testing.assert_array_equal(after[: case + 1], before[: case + 1])


def test_an_observation_is_used_from_the_moment_it_is_known():
    members, truth = perfect(0, 60)
    issued = days(60)
    before = walk_forward(members, truth, issued=issued, known=issued + 3 * DAY)
    truth[40] += 5
    after = walk_forward(members, truth, issued=issued, known=issued + 3 * DAY)
    assert np.flatnonzero((after != before)[30:].any(axis=(1, 2)))[0] + 30 == 43
    assert np.isnan(before[: WARM_UP + 2]).all() and np.isfinite(before[WARM_UP + 2 :]).all()


def test_pieces_of_time_and_space_give_the_same_result():
    members, truth = perfect(1, 80)
    issued = days(80)
    known = issued + 5 * DAY
    learner = Learner.new(Method(20, (None, None), WARM_UP), 4)
    pieces = [
        learner.advance(members[cases, :, 3:7], truth[cases, 3:7], issued[cases], known[cases])
        for cases in (slice(0, 2), slice(2, 41), slice(41, 42), slice(42, 80))
    ]
    whole = walk_forward(members, truth, issued=issued, known=known)
    np.testing.assert_array_equal(np.concatenate(pieces), whole[..., 3:7])


@pytest.mark.parametrize("members", [1, 20])
def test_a_biased_forecast_approaches_the_true_distribution(members):
    rng = np.random.default_rng(2)
    signal = 280 + 4 * rng.normal(size=(1200, 1, POINTS))
    season = 2 * np.sin(np.arange(1200) * 2 * np.pi / 365)[:, None, None]
    truth = signal[:, 0] + rng.normal(size=(1200, POINTS))
    noise = 0.3 * rng.normal(size=(1200, members, POINTS))
    raw = 60 + 0.8 * signal + season + noise - noise.mean(axis=1, keepdims=True)
    result = run(raw, truth)
    assert result.shape[1] == (50 if members == 1 else 20)
    assert crps(result, truth, 470) == pytest.approx(1 / np.sqrt(np.pi), rel=0.025)
    threshold = np.quantile(truth, 0.95)
    assert (result[470:] > threshold).mean() == pytest.approx(0.05, rel=0.1)
    below = (truth[470:, None] < np.sort(result[470:], axis=1)).mean(axis=(0, 2))
    np.testing.assert_allclose(below, (np.arange(below.size) + 0.5) / below.size, atol=0.015)


@pytest.mark.parametrize(
    ("shape", "bounds"), [(np.positive, (None, None)), (rain, (0, None)), (power, (0, 1))]
)
@pytest.mark.parametrize("stated", [True, False])
def test_a_calibrated_forecast_takes_no_harm(shape, bounds, stated):
    rng = np.random.default_rng(3)
    mean, width = rng.normal(size=(2, 400, 1, POINTS))
    members = shape(2 * mean + np.exp(0.4 * width) * NORMAL)  # No forecast can do better.
    truth = shape(2 * mean + np.exp(0.4 * width) * rng.normal(size=mean.shape))[:, 0]
    result = run(members, truth, bounds=bounds if stated else None)
    assert crps(result, truth) < 1.01 * crps(members, truth)


def test_nor_does_one_for_a_desert():
    mean, width, noise = np.random.default_rng(12).normal(size=(3, 365, 1, 300))
    members, truth = (rain(2 * mean + np.exp(0.4 * width) * z - 3.5) for z in (NORMAL, noise))
    assert (truth > 0).mean() == pytest.approx(1 / 25, abs=0.005)
    result = run(members, truth[:, 0], bounds=(0, None))
    assert crps(result, truth[:, 0]) < 1.007 * crps(members, truth[:, 0])


def test_a_fortnight_of_hourly_starts_does_not_pass_for_a_year():
    draws = np.random.default_rng(13).normal(size=(2, 436, 1, 100))
    signal, error = lfilter([(1 - 0.95**2) ** 0.5], [1, -0.95], draws, axis=1)[:, 100:]
    members, truth = 2 * signal + NORMAL, (2 * signal + error)[:, 0]
    issued = days(1) + DAY // 24 * np.arange(336)
    result = walk_forward(members, truth, issued=issued, known=issued + 2 * DAY)
    assert crps(result, truth, 72) < 1.02 * crps(members, truth, 72)


def test_hourly_starts_lose_a_plain_bias_from_the_first():
    draws = np.random.default_rng(1).normal(size=(3, 200, 1, 30))
    members, truth = 4 * draws[0] + 3 + 0.3 * NORMAL, (4 * draws[0] + draws[1])[:, 0]
    issued = days(1) + DAY // 24 * np.arange(200)
    errors = walk_forward(members, truth, issued=issued, known=issued + DAY).mean(axis=1) - truth
    written = errors[np.isfinite(errors[:, 0])]
    assert abs(written[:24].mean()) < 3 / 4 and abs(written[24:72].mean()) < 3 / 8


def test_a_masked_observation_teaches_nothing():
    members, truth = perfect(14, 60)
    truth[25] = -9999
    masked = np.ma.masked_equal(truth, -9999)
    np.testing.assert_array_equal(run(members, masked), run(members, masked.filled(np.nan)))


@pytest.mark.parametrize(("shape", "bounds"), [(rain, (0, None)), (power, (0, 1))])
@pytest.mark.parametrize("stated", [True, False])
def test_bounds_hold_and_are_reached_as_often_as_observed(shape, bounds, stated):
    members, truth = perfect(4)
    raw, truth = 0.02 + 0.7 * shape(members), shape(truth)  # It never calls a zero.
    result = run(raw, truth, bounds=bounds if stated else None)
    assert np.nanmin(result) == 0 and np.nanmax(result) <= (bounds[1] or np.inf)
    assert (result[100:] == 0).mean() == pytest.approx((truth == 0).mean(), rel=0.1)
    assert crps(result, truth) < 0.98 * crps(raw, truth)


def test_a_guessed_bound_gives_way_to_the_first_frost():
    members, truth = (15 + values for values in perfect(5, 100))
    members[-1] -= 40
    assert (run(members, truth, bounds=None)[-1] < 0).all()


@pytest.mark.parametrize("bounds", [(None, None), (0, None), None])
def test_it_reaches_past_all_that_it_has_seen(bounds):
    members, truth = (20 + values for values in perfect(6, 200))
    members[-1] += 25
    assert (run(0.8 * members, truth, bounds=bounds)[-1].mean(axis=0) > truth.max()).all()


@pytest.mark.parametrize("bounds", [(0, None), None])
def test_a_dry_season_does_not_wipe_out_the_first_downpour(bounds):
    members = np.random.default_rng(7).exponential(0.02, (150, 10, POINTS))
    members[-1] = np.linspace(20, 80, 10)[:, None]
    downpour = run(members, np.zeros((150, POINTS)), bounds=bounds)[-1].mean(axis=0)
    assert ((downpour > 35) & (downpour < 65)).all()


@pytest.mark.parametrize("size", [20, 45])
def test_members_keep_their_rank_order(size):
    members, truth = perfect(8, 100)
    members = members.round(1)
    result = run(members / 2, truth, size=size)[WARM_UP:]
    template = members[WARM_UP:, np.arange(size) % 20]
    np.testing.assert_array_equal(*(a.argsort(axis=1, kind="stable") for a in (result, template)))


def test_units_do_not_matter():
    members, truth = perfect(9, 200)
    pascals = run(1e5 + 100 * (members / 2 + 1), 1e5 + 100 * truth)
    np.testing.assert_allclose((pascals - 1e5) / 100, run(members / 2 + 1, truth), atol=0.02)


def test_gaps_are_never_filled_and_never_spread():
    members, truth = perfect(10, 80)
    members[:, :, 1] = truth[:, 1] = 3.3
    members[50] = members[60, :5, 2:] = truth[70:] = truth[:, 0] = np.nan
    result = run(members.astype(np.float32), truth.astype(np.float32))
    assert result.dtype == np.float32
    assert np.isnan(result[50]).all() and np.isnan(result[..., 0]).all()
    assert np.isfinite(result[51:, :, 1:]).all() and (result[51:, :, 1] == np.float32(3.3)).all()


@pytest.mark.slow
def test_the_regression_is_ridge_regression():
    rng = np.random.default_rng(11)
    x, y = np.c_[np.ones(50), rng.normal(2, 3, (50, 6))], rng.normal(size=50)
    sums, prior, found = np.zeros(35), np.arange(7.0), np.zeros(7)
    for row, value in zip(x, y, strict=True):
        numerics.add_case(sums, row, value, 1.0, 1.0)
    numerics.solve(sums, prior, found, np.zeros((8, 7)))
    penalty = np.diag(prior * np.r_[np.full(5, 0.5), x.var(axis=0)[5:]])
    np.testing.assert_allclose(found, np.linalg.solve(x.T @ x + penalty, x.T @ y), rtol=1e-6)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"issued": days(30)[::-1]}, "time order"),
        ({"known": days(29)}, "one time per case"),
        ({"bounds": (1, 0)}, "lower bound"),
        ({"size": 10}, "rank order"),
        ({"size": 10**9}, "1,000 members"),
        ({"warm_up": 0}, "at least 10"),
    ],
)
def test_bad_arguments_are_refused(change, message):
    with pytest.raises(InputError, match=message):
        walk_forward(*perfect(0, 30), **{"issued": days(30), "known": days(30)} | change)
