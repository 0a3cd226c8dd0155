"""The wind-power desk: commit a volume a day ahead, and pay for the difference."""

from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr

from tailcast.desks.applicability import check_wind_settings
from tailcast.desks.book import Book
from tailcast.desks.clock import DATE
from tailcast.desks.findings import close_books
from tailcast.desks.settings import WindDesk
from tailcast.desks.wind.power import Plant, open_plant
from tailcast.desks.wind.quantities import TRUTH
from tailcast.desks.wind.settlement import Market, open_market
from tailcast.desks.wind.trading import STRATEGIES, Trading, trade
from tailcast.errors import InputError
from tailcast.pairing import Entry
from tailcast.pairing.coverage import make_inference
from tailcast.study.results import Results
from tailcast.study.storing.receipt import labelled
from tailcast.weather.times import HOUR, duration_text, period_text, time_text

_STORM_REACH = 48 * HOUR


def run(desk: WindDesk) -> Results:
    market, plant = open_market(desk), open_plant(desk)
    check_wind_settings(desk, plant, market.rule)
    trading = trade(desk, plant, market)
    entries = [*plant.entries, *(make_inference(note) for note in market.notes)]
    sample = _common_sample(desk, plant, trading, entries)
    rows = sample.any(axis=1)
    actual = np.where(sample, trading.actual, np.nan)
    cost = market.cost(actual - trading.bids, trading.prices)
    income = trading.prices["spot"] * actual if trading.prices else None
    sites = ["portfolio"] if desk.portfolio else plant.sites.ids.tolist()
    book = Book(
        desk="wind-power",
        variable="wind_power",
        currency=market.currency,
        lead_hours=desk.lead_hours,
        models=list(desk.forecasts),
        strategies=STRATEGIES,
        sites=sites,
        times=trading.timetable.times[rows],
        loss=cost[:, :, rows],
        severity=(actual if trading.wind is None else np.where(sample, trading.wind, np.nan))[rows],
        income=None if income is None else income[rows],
        volume=actual[rows],
    )
    if income is None:
        entries.append(Entry("not available", "profit needs prices: give --prices."))
    return close_books(
        desk,
        [book],
        labelled({m: plant.fields[m] for m in desk.forecasts}, truth=plant.fields[TRUTH]),
        entries=entries,
        tables={"trades": _trades(book, trading, sample, cost, income)},
        terms={"settlement": market.rule, "volume_units": plant.units, "end": str(book.times[-1])},
        remarks=_remarks(desk, plant, market, trading, sample),
        series=_storm(book, trading, sample, plant.units),
    )


def _common_sample(
    desk: WindDesk, plant: Plant, trading: Trading, entries: list[Entry]
) -> np.ndarray:
    """Where every model has a bid, and the output and prices are known."""
    times = trading.timetable.times
    when = "at that lead" if desk.lead is not None else "that was published before the gate closed"
    gaps = [
        (
            Entry(
                "left out", f"{model} has no forecast {when}.", model=model, code="forecast_missing"
            ),
            np.isnan(bids[0]),
        )
        for model, bids in zip(desk.forecasts, trading.bids, strict=True)
    ]
    no_truth = Entry("left out", "The truth is missing.", code="truth_missing")
    no_price = Entry("left out", "A price is missing.", code="price_missing")
    gaps.append((no_truth, np.isnan(trading.actual)))
    gaps += [(no_price, np.isnan(price)) for price in trading.prices.values()]
    sample = np.broadcast_to(desk.covers(times)[:, None], trading.actual.shape)
    if not sample.any():
        raise InputError(
            f"No period lies between --start and --end. They run {period_text(times)}."
        )
    lost: dict[Entry, np.ndarray] = {}
    for cause, gap in gaps:
        lost[cause] = lost.get(cause, False) | (sample & gap)
        sample = sample & ~gap
        if not sample.any():
            raise _nothing_settled(desk, plant, cause, times)

    def add_counts(entry: Entry, mask: np.ndarray) -> Entry:
        return replace(entry, starts=int(mask.any(axis=1).sum()), pairs=int(mask.sum()))

    settled = Entry("scored", "Every strategy of every model was settled.", code="scored")
    entries.append(add_counts(settled, sample))
    entries += [add_counts(cause, gap) for cause, gap in lost.items() if gap.any()]
    for model, warming in zip(desk.forecasts, trading.warming, strict=True):
        for strategy, stand_in in (("calibrated", model), ("climatology", desk.reference)):
            if (early := warming[STRATEGIES.index(strategy)] & sample).any():
                reason = f"Warm-up: the {strategy} bid was the raw mean of '{stand_in}'."
                entries.append(add_counts(Entry("note", reason, model=stand_in), early))
    return sample


def _nothing_settled(desk: WindDesk, plant: Plant, cause: Entry, times: np.ndarray) -> InputError:
    truth = plant.fields[TRUTH]
    if cause.model:
        remedy = "Check that the models overlap in time"
        if desk.lead is None:
            remedy = "A day-ahead bid needs leads from about 24 to 48 h. Choose one with --lead, "
            remedy += "or change --gate-closure or --publication-delay"
    elif cause.code == "truth_missing":
        remedy = f"{truth.origin} covers {period_text(truth.times)}. Check the time zones"
    else:
        remedy = "Give prices for that time, and check their time zone"
    return InputError(
        f"No period from {period_text(times)} can be settled. {cause.reason} {remedy}."
    )


def _trades(
    book: Book, trading: Trading, sample: np.ndarray, cost: np.ndarray, income: np.ndarray | None
) -> pd.DataFrame:
    """By model, strategy, time and site."""

    def column(values: np.ndarray) -> np.ndarray:
        return np.broadcast_to(values, cost.shape)[:, :, sample].ravel()

    def labels(names: list[str], axis: int) -> pd.api.extensions.ExtensionArray:
        codes = np.arange(len(names)).reshape(-1, *[1] * (3 - axis))
        return pd.Series(names).array.take(column(codes))

    numbers = {
        "time": trading.timetable.times[:, None],
        "decided": trading.timetable.decided[:, None],
        "forecast_start": trading.starts[:, None],
        "warm_up": trading.warming,
        "bid": trading.bids,
        "actual": trading.actual,
        "cost": cost,
        "revenue": None if income is None else income - cost,
        **{f"{name}_price": price for name, price in trading.prices.items()},
        "wind": trading.wind,
        "cut_out": trading.stopped,
    }
    texts = {"model": (book.models, 0), "strategy": (STRATEGIES, 1), "site": (book.sites, 3)}
    return pd.DataFrame(
        {name: labels(*own) for name, own in texts.items()}
        | {name: column(values) for name, values in numbers.items() if values is not None},
        copy=False,
    )


def _windiest(wind: np.ndarray, sample: np.ndarray) -> tuple[int, int]:
    return divmod(int(np.where(sample, wind, -np.inf).argmax()), sample.shape[1])


def _storm(book: Book, trading: Trading, sample: np.ndarray, units: str) -> xr.Dataset | None:
    """The days around the strongest wind, where a cut-out would show."""
    if trading.wind is None:
        return None
    times, (peak, site) = trading.timetable.times, _windiest(trading.wind, sample)
    near = sample[:, site] & (np.abs(times - times[peak]) <= _STORM_REACH)
    about = {"site": book.sites[site], "units": units}
    return xr.Dataset(
        {
            "storm_wind": ("storm_time", trading.wind[near, site], about | {"units": "m/s"}),
            "storm_output": ("storm_time", trading.actual[near, site], about),
            "storm_bid": (
                ("model", "strategy", "storm_time"),
                trading.bids[:, :, near, site],
                about,
            ),
        },
        {"storm_time": times[near]},
    )


def _conversion(plant: Plant) -> str:
    """How wind became power."""
    curves = ", ".join(dict.fromkeys(curve.name for curve in plant.curves))
    hubs = np.unique(plant.hub_heights)
    given = np.unique([plant.height(n) for n, kind in plant.kinds.items() if kind == "wind"])
    text = f"Wind at {_metres(hubs)} went through a power curve ({curves})."
    if plant.kinds[TRUTH] == "wind":
        text += " So did the truth: output is not metered."
    if (moved := np.setdiff1d(given, hubs)).size:
        text += (
            f" It was brought there from {_metres(moved)} by a power law, with an exponent of "
            f"{plant.desk.shear:.2g}."
        )
    return text


def _metres(heights: np.ndarray) -> str:
    return f"{', '.join(f'{height:g}' for height in heights)} m"


def _remarks(
    desk: WindDesk, plant: Plant, market: Market, trading: Trading, sample: np.ndarray
) -> list[str]:
    """The terms that the figures rest on."""
    times = trading.timetable.times[sample.any(axis=1)]
    how = "bid as one" if desk.portfolio else "bid apart and pooled (scores.csv has each site)"
    where = f" at {plant.sites.size:,} sites, {how}" if plant.sites.size > 1 else ""
    undated = [model for model in desk.forecasts if plant.fields[model].leads is None]
    timing = f"Bids closed at {desk.gate_closure:%H:%M} {market.zone or 'UTC'} the day before"
    if desk.lead is not None:
        timing = f"Each bid used the {duration_text(desk.lead)} forecast"
    elif len(undated) < len(desk.forecasts):
        timing += f", on runs at least {duration_text(desk.publication_delay)} old"
    days = np.unique(times.astype(DATE)).size
    remarks = [f"Settled {times.size:,} periods on {days:,} days{where}, at {market}. {timing}."]
    metered = trading.timetable.times[~np.isnan(trading.actual).all(axis=1)]
    hours, every = (np.unique((t - t.astype(DATE)) // HOUR).size for t in (times, metered))
    if 2 * hours < every:
        remarks.append(
            f"Only {hours} of the truth's {every} hours of the day were ever bid for. To cover a "
            "day ahead, give forecasts with a lead for each hour, out to about 60 h."
        )
    if early := int((trading.warming[:, 2] & sample).any(axis=(0, 2)).sum()):
        remarks.append(
            f"In {early:,} of those periods, calibration was warming up, and the raw mean was bid. "
            "They count, so that every strategy has the same periods."
        )
    if undated:
        remarks.append(
            f"{', '.join(undated)}: no start times are given, so we could not check that each "
            "forecast was published in time."
        )
    if not plant.kinds[TRUTH]:
        remarks.append("The values were taken as power. If they are wind speeds, add --curve.")
    if "wind" in plant.kinds.values():
        remarks.append(_conversion(plant))
    if trading.wind is not None and trading.stopped is not None:
        peak, site = _windiest(trading.wind, sample)
        if stops := int((trading.stopped & sample).any(axis=1).sum()):
            remarks.append(
                f"The wind passed cut-out in {stops:,} periods, and peaked at "
                f"{trading.wind[peak, site]:.1f} m/s on {time_text(trading.timetable.times[peak])}."
            )
    return remarks
