"""The degree-day desk: trade each month's futures and options until the index is known."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import cast

import numpy as np
import pandas as pd

from tailcast.desks.applicability import check_degree_day_settings
from tailcast.desks.book import Book
from tailcast.desks.clock import DATE, at_local, local_days
from tailcast.desks.degree_days import contracts, daily
from tailcast.desks.degree_days.contracts import (
    FEWEST_FOR_TREND,
    FEWEST_YEARS,
    MONTH,
    Index,
    Listing,
)
from tailcast.desks.degree_days.daily import Observed, Outlook
from tailcast.desks.degree_days.quotes import Quotes, read_quotes
from tailcast.desks.degree_days.temperatures import Weather, open_weather
from tailcast.desks.degree_days.trading import STRATEGIES, Account, Month, Prospects, trade
from tailcast.desks.findings import close_books
from tailcast.desks.settings import DegreeDayDesk
from tailcast.errors import InputError
from tailcast.pairing import Entry
from tailcast.pairing.coverage import make_inference
from tailcast.study.results import Results
from tailcast.study.storing.receipt import labelled
from tailcast.weather.space import Stations
from tailcast.weather.times import TIME

_BOOKS = {"degree_day_futures": ("future",), "degree_day_options": ("call", "put")}
_NO_HISTORY = Entry(
    "left out",
    f"Fewer than {FEWEST_YEARS} earlier years have the whole month, to price it from.",
    code="sample_too_small",
)
_NO_TRUTH = Entry(
    "left out",
    "A day of the month is missing from the truth, so it cannot be settled.",
    code="truth_missing",
)
_NO_FORECAST = Entry(
    "left out",
    "Not every model has a forecast for a day of the month that is still open.",
    code="forecast_missing",
)
_NO_PRICE = Entry("left out", "The quote has no price.", code="price_missing")


@dataclass(frozen=True, eq=False)
class Site:
    number: int
    name: str
    latitude: float
    observed: Observed
    outlooks: list[Outlook]  # One for each model.


@dataclass(frozen=True, eq=False)
class Traded:
    site: Site
    month: Month
    account: Account
    warming: np.ndarray  # (model, time)


def run(desk: DegreeDayDesk) -> Results:
    settings, weather = desk, open_weather(desk)
    if weather.overrun:
        delay = weather.overrun + (desk.observation_delay or np.timedelta64(0, "s"))
        desk = desk.model_copy(update={"observation_delay": delay})
    base = contracts.base_in(str(weather.truth.units), desk.base)
    sites, notes = _sites(weather, desk), list[str]()
    gaps: Counter[Entry] = Counter()
    quotes = None
    if desk.quotes is not None:
        names = [site.name for site in sites]
        quotes, gaps[_NO_PRICE] = read_quotes(desk, names, str(weather.truth.units), notes)
    traded = [one for site in sites for one in _trade_site(site, base, quotes, desk, gaps)]
    if not traded:
        raise _nothing_traded(weather, gaps)
    check_degree_day_settings(desk, quotes, (one.account.instrument for one in traded))

    books = [
        _book(variable, own, [site.name for site in sites], desk)
        for variable, kinds in _BOOKS.items()
        if (own := [one for one in traded if one.account.instrument.kind in kinds])
    ]
    entries = [*weather.entries, *(make_inference(note) for note in notes)]
    for book in books:
        counts = {"starts": book.times.size, "pairs": int(np.isfinite(book.severity).sum())}
        reason = "Every strategy of every model was settled."
        entries.append(Entry("scored", reason, book.variable, code="scored", **counts))  # type: ignore[arg-type]
    entries += [replace(cause, pairs=count) for cause, count in gaps.items() if count]
    early = sum(one.warming.sum(axis=1) for one in traded)
    entries += [
        Entry("note", "Warm-up: calibrated used the raw members.", model=model, pairs=int(count))
        for model, count in zip(desk.forecasts, np.atleast_1d(early), strict=True)
        if count
    ]
    indices = [contracts.monthly_indices(s.observed, base).assign(site=s.name) for s in sites]
    return close_books(
        settings,
        books,
        labelled(weather.forecasts, weather.history, truth=weather.truth),
        entries=entries,
        tables={"trades": _trades(traded, desk), "indices": pd.concat(indices, ignore_index=True)},
        terms={
            "base": base,
            "degrees": weather.truth.units,
            "basis": weather.basis,
            "counterparty": "past years" if quotes is None else "quotes",
            "end": str(max(one.account.times[-1] for one in traded).astype(TIME)),
        },
        remarks=_remarks(traded, weather, base, desk),
    )


def _sites(weather: Weather, desk: DegreeDayDesk) -> list[Site]:
    stations = cast(Stations, weather.truth.space)
    observed = daily.observe(weather, desk)
    outlooks = [daily.foresee(f, observed, desk) for f in weather.forecasts.values()]
    for field, own in zip(weather.forecasts.values(), outlooks, strict=True):
        if not any(outlook.days.size for outlook in own):
            raise InputError(
                f"{field.origin} covers no whole day in {desk.timezone or 'UTC'}. Give longer "
                "leads, or another --lead or --timezone."
            )
        daily.require_alike(weather, field, [o.means for o in own], observed)
    return [
        Site(at, str(stations.ids[at]), stations.lat[at], observed[at], [o[at] for o in outlooks])
        for at in range(stations.size)
    ]


def _trade_site(
    site: Site, base: float, quotes: Quotes | None, desk: DegreeDayDesk, gaps: Counter[Entry]
) -> Iterator[Traded]:
    """`gaps` counts the decisions, each on one instrument, that had to be left out."""
    for start, kind, listings in _offers(site, quotes, desk):
        index = Index(
            start, kind or desk.index or contracts.seasonal_kind(start, site.latitude), base
        )
        first = min(listing.times[0] for listing in listings)
        delay = desk.observation_delay or np.timedelta64(0, "s")
        today = local_days(np.array([first - delay]), desk.timezone)[0]
        years = contracts.past_years(index, site.observed, today)
        month = Month(index, site.observed.on(index.days), daily.known_at(index.days, desk), years)
        unsettled = _NO_TRUTH if np.isnan(month.temperatures).any() else None
        if quotes is None:
            usual = (
                []
                if len(years) < FEWEST_YEARS
                else contracts.usual_instruments(index, years, desk.cap)
            )
            listings = [replace(listings[0], instrument=one) for one in usual] or listings * 3
        prospects = None
        for listing in listings:
            wanted = desk.covers(listing.times)
            if cause := _NO_HISTORY if len(years) < FEWEST_YEARS else unsettled:
                gaps[cause] += int(wanted.sum())
                continue
            reach = np.array([month.in_reach(listing.times, o) for o in site.outlooks])
            kept = wanted & reach[:, 0].all(axis=0)
            gaps[_NO_FORECAST] += int((wanted & ~kept).sum())
            if kept.any():
                sides = (None if s is None else s[kept] for s in (listing.bid, listing.ask))
                offered = Listing(listing.instrument, listing.times[kept], *sides)
                if not prospects or not np.array_equal(prospects.times, offered.times):
                    prospects = Prospects(month, offered.times, site.outlooks)
                yield Traded(site, month, trade(prospects, offered, desk), reach[:, 1, kept])


def _offers(
    site: Site, quotes: Quotes | None, desk: DegreeDayDesk
) -> Iterator[tuple[np.datetime64, str, list[Listing]]]:
    """Each month on offer. Without quotes, that is daily from when a forecast first reaches it."""
    if quotes is not None:
        yield from ((m, kind, own) for (at, m, kind), own in quotes.items() if at == site.number)
        return
    months = np.concatenate([outlook.days for outlook in site.outlooks]).astype(MONTH)
    published = np.concatenate([outlook.published for outlook in site.outlooks])
    order = np.argsort(months, kind="stable")
    distinct, firsts = np.unique(months[order], return_index=True)
    for month, own in zip(distinct, np.split(published[order], firsts[1:]), strict=False):
        times = np.unique(own)
        if desk.lead is None:
            end = (month + contracts.ONE_MONTH).astype(DATE)
            days = np.arange(local_days(times[:1], desk.timezone)[0], end)
            gates = at_local(days, desk.timezone, desk.gate_closure)
            times = gates[gates >= times[0]]
        if times.size:
            yield month, "", [Listing(contracts.Instrument(), times)]


def _nothing_traded(weather: Weather, gaps: Counter[Entry]) -> InputError:
    cause = max(gaps, key=lambda entry: gaps[entry]) if gaps.total() else None
    reason = cause.reason if cause else ""
    remedies: dict[Entry | None, str] = {
        _NO_HISTORY: f"Give earlier years with --history, or in {weather.truth.origin}.",
        _NO_TRUTH: f"Check that {weather.truth.origin} covers the forecasts' months.",
    }
    remedy = remedies.get(cause, "Check that the forecasts, any quotes, --start and --end overlap.")
    return InputError(f"No contract can be traded. {reason} {remedy}".replace("  ", " "))


def _book(variable: str, traded: list[Traded], sites: list[str], desk: DegreeDayDesk) -> Book:
    """By day. The weather is as extreme as the day's temperature is far from past years' mean."""
    dated = [local_days(one.account.times, desk.timezone) for one in traded]
    days = np.unique(np.concatenate(dated))
    severity = np.full((days.size, len(sites)), np.nan)
    loss = np.zeros((len(desk.forecasts), len(STRATEGIES), *severity.shape))
    for one, own in zip(traded, dated, strict=True):
        rows, month = np.searchsorted(days, own), one.month
        np.subtract.at(loss[..., one.site.number].T, rows, desk.tick * one.account.marked.T)
        day = (own - month.index.days[0]).astype(int)
        anomaly = np.abs(month.temperatures - month.years.mean())[day.clip(0, month.known.size - 1)]
        np.fmax.at(severity[:, one.site.number], rows, np.where(day < 0, 0, anomaly))
    return Book(
        desk="degree-days",
        variable=variable,
        currency=desk.currency or "",
        lead_hours=desk.lead_hours,
        models=list(desk.forecasts),
        strategies=STRATEGIES,
        sites=sites,
        times=days.astype(TIME),
        loss=np.where(np.isnan(severity), np.nan, loss),
        severity=severity,
        income=severity * 0,
    )


def _trades(traded: list[Traded], desk: DegreeDayDesk) -> pd.DataFrame:
    """Each change of position, with its profit if held to settlement."""
    columns = defaultdict(list)
    for one in traded:
        account, instrument, index = one.account, one.account.instrument, one.month.index
        at = model, strategy, time = np.nonzero(account.lots)
        lots, price = account.lots[at], account.price[at]
        cost = np.abs(lots) * desk.cost * desk.tick
        rows = {
            "model": np.array(list(desk.forecasts))[model],
            "strategy": np.array(STRATEGIES)[strategy],
            "site": one.site.name,
            "time": account.times[time],
            "contract": str(index.month),
            "index": index.kind,
            "instrument": instrument.kind,
            "strike": float(instrument.strike),
            "cap": np.nan if np.isinf(instrument.cap) else float(instrument.cap),
            "warm_up": one.warming[model, time] & (strategy == STRATEGIES.index("calibrated")),
            "value": account.value[at],
            "price": price,
            "lots": lots,
            "position": account.position[at],
            "payoff": account.payoff,
            "cost": cost,
            "profit": lots * (account.payoff - price) * desk.tick - cost,
        }
        for name, values in rows.items():
            columns[name].append(np.broadcast_to(values, lots.shape))
    table = pd.DataFrame({name: np.concatenate(parts) for name, parts in columns.items()})
    return table.sort_values(["model", "strategy", "time"], kind="stable", ignore_index=True)


def _remarks(traded: list[Traded], weather: Weather, base: float, desk: DegreeDayDesk) -> list[str]:
    """The terms that the figures rest on."""
    months = len({(one.site.number, one.month.index) for one in traded})
    sites = len({one.site.number for one in traded})
    years = sorted({len(one.month.years) for one in traded})
    span = f"{years[0]} to {years[-1]}" if years[1:] else years[0]
    degrees = str(weather.truth.units).replace("deg", "°")
    remarks = [
        f"Traded {months:,} months{f' across {sites:,} sites' * (sites > 1)}, at {desk.tick:g} a "
        f"point and up to {desk.position_limit:,} lots, for {desk.cost:g} points a lot.",
        f"Degree days count from {base:g} {degrees}, on {weather.basis}.",
    ]
    if weather.assumed:
        remarks.append(f"{weather.assumed} If that is wrong, add #units=degF or #units=degC to it.")
    if desk.quotes is None:
        remarks.append(
            f"The counterparty is simulated. It prices from the days observed and {span} past "
            f"years (detrended once there are {FEWEST_FOR_TREND}), and sees no forecast. A real "
            "market does, so compare models by these profits, but do not expect them."
        )
    if any(one.warming.any() for one in traded):
        remarks.append("While calibration warmed up, the raw members stood in. Those days count.")
    return remarks
