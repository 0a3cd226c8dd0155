"""Every strategy's bid for every period, beside what the farms then made."""

from dataclasses import dataclass

import numpy as np

from tailcast.desks.members import mean_of, quantile_of
from tailcast.desks.settings import WindDesk
from tailcast.desks.wind import bidding
from tailcast.desks.wind.bidding import Timetable
from tailcast.desks.wind.power import Plant
from tailcast.desks.wind.quantities import TRUTH
from tailcast.desks.wind.settlement import Market
from tailcast.errors import InputError
from tailcast.pairing.plausibility import require_comparable
from tailcast.weather.times import positions

STRATEGIES = ["mean", "quantile", "calibrated", "climatology", "perfect"]
MOST_TRADES = 20_000_000


@dataclass(frozen=True, eq=False)
class Trading:
    """Every period of the timetable, settled or not. Arrays end in (period, site)."""

    timetable: Timetable
    bids: np.ndarray  # (model, strategy, period, site)
    warming: np.ndarray  # Like `bids`: where the raw mean stood in.
    starts: np.ndarray  # (model, period, site)
    actual: np.ndarray
    wind: np.ndarray | None  # The truth at the hubs; for a portfolio, at its windiest site.
    stopped: np.ndarray | None  # Where that was beyond cut-out.
    prices: dict[str, np.ndarray]


def trade(desk: WindDesk, plant: Plant, market: Market) -> Trading:
    truth, models = plant.fields[TRUTH], list(desk.forecasts)
    forecasts = [plant.fields[model] for model in models]
    timetable = bidding.make_timetable(forecasts, truth, desk, market.zone, plant.span)
    times, sites = timetable.times, 1 if desk.portfolio else plant.sites.size
    shape = (len(models), len(STRATEGIES), times.size, sites)
    if np.prod(shape) > MOST_TRADES:
        raise InputError(
            f"That makes {np.prod(shape):,} trades, and the limit is {MOST_TRADES:,}. Choose fewer "
            "sites with --site, or fewer models."
        )
    needed = (truth.times > times[0] - 2 * bidding.CLIMATE_MEMORY) & (truth.times <= times[-1])
    observed = truth.read(np.flatnonzero(needed), np.zeros(1, int), slice(0, plant.sites.size))
    observed = np.pad(observed[:, 0, 0].astype(float), ((0, 1), (0, 0)), constant_values=np.nan)
    at = positions(times, truth.times[needed])  # -1 finds the padding.
    output = plant.volume(TRUTH, observed)
    actual = output[at]
    levels = market.levels(timetable.decided, timetable.delay)

    bids, starts = np.full(shape, np.nan), np.full(shape[:1] + shape[2:], np.datetime64("NaT", "s"))
    for number, (model, field) in enumerate(zip(models, forecasts, strict=True)):
        periods, started, members = bidding.freshest(field, timetable, desk)
        if not periods.size:
            continue
        if plant.kinds[model] == plant.kinds[TRUTH] and not (field.units and truth.units):
            pairs = np.array([mean_of(members), observed[at[periods]]])
            require_comparable(field, truth, *pairs[:, ~np.isnan(pairs).any(axis=0)], stated=False)
        members, level = plant.volume(model, members), levels[periods]
        own = Timetable(times[periods], timetable.decided[periods], timetable.delay)
        bounds = [plant.bounds(site) for site in range(sites)]
        corrected = bidding.calibrated(members, actual[periods], own, bounds)
        bids[number][:3, periods] = (
            mean_of(members),
            quantile_of(members, level, even=field.quantiles is not None),
            mean_of(corrected) if market.wants_mean else quantile_of(corrected, level, even=True),
        )
        starts[number, periods] = started.max(axis=1, keepdims=True) if desk.portfolio else started
    bids[:, 3] = bidding.climatology(
        truth.times[needed], output[:-1], timetable, None if market.wants_mean else levels
    )
    bids[:, 4] = actual
    warming = np.isnan(bids)
    np.copyto(bids[:, 2], bids[:, 0], where=warming[:, 2])
    np.copyto(bids[:, 3], bids[models.index(desk.reference), 0], where=warming[:, 3])

    wind = stopped = None
    if plant.kinds[TRUTH] == "wind":
        wind = plant.at_hub(TRUTH, observed[at])
        stopped = wind > [curve.cut_out for curve in plant.curves]
        if desk.portfolio:
            wind, stopped = wind.max(axis=1, keepdims=True), stopped.max(axis=1, keepdims=True)
    prices = market.prices_at(times, plant.period)
    return Trading(timetable, bids, warming, starts, actual, wind, stopped, prices)
