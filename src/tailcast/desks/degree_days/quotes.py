"""A real market's quotes for degree-day contracts, from the user's table."""

import re
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

import numpy as np
import pandas as pd

from tailcast.desks.degree_days.contracts import Instrument, Listing
from tailcast.desks.input_tables import (
    describe_unused_columns,
    find_column,
    list_cell_values,
    open_input_table,
    read_market_times,
    read_prices,
    resolve_currency,
)
from tailcast.desks.settings import DegreeDayDesk
from tailcast.sources.tables import Table, describe_column, read_declared_units
from tailcast.sources.tables.headers import KEYS
from tailcast.weather.space import match_station_ids
from tailcast.wording import listing

# By site, month and "hdd", "cdd" or "".
Quotes = dict[tuple[int, np.datetime64, str], list[Listing]]


def read_quotes(
    desk: DegreeDayDesk, sites: list[str], degrees: str, notes: list[str]
) -> tuple[Quotes, int]:
    """Return the quotes, and the count of rows without a price. `degrees` is degC or degF."""
    table = open_input_table(desk.quotes)
    contract = table.find("contract", "contract_month", "delivery_month", "month")
    sides = [find_column(table, f"{name}(?!_(size|vol|qty))", name) for name in ("bid", "ask")]
    if not all(sides):
        sides = [find_column(table, "price|settle|settlement|mid|close|last", "price")] * 2
    if not contract or not sides[0] or not sides[1]:
        raise table.request.build_error(
            "quotes need a time, a contract such as 2024-01, and a price or a bid and an ask. "
            f"It has {listing(table.columns)}."
        )
    others = {name: cells for name, cells in table.columns.items() if name != contract}
    timing = read_market_times(replace(table, columns=others, cache={}), desk.timezone)
    notes += [*table.notes, *timing.notes]
    strike, cap = (find_column(table, name, name) for name in ("strike", "cap"))
    _require_index_points(table, [sides[0], sides[1], strike, cap], degrees)
    rows = pd.DataFrame(
        {
            "site": _find_site_indices(table, sites),
            "month": _parse_months(table, contract),
            "index": _read_indices(table, sides[0]),
            "kind": _parse_categories(table, ("instrument", "type"), ("future", "call", "put")),
            "strike": _read_optional(table, strike, np.nan),
            "cap": _read_optional(table, cap, desk.cap or np.inf),
            "time": timing.valid,
            "bid": read_prices(table, sides[0], notes),
            "ask": read_prices(table, sides[1], notes),
        }
    )
    resolve_currency(table, list_cell_values(table, "currency"), desk.currency)
    notes += describe_unused_columns(table, [contract, *sides, strike, cap])
    keys = list(rows.columns[:6])
    errors = {
        "has no time": rows.time.isna(),
        "is an option without a strike": (rows.kind != "future") & rows.strike.isna(),
        "has a strike, but no 'type' of call or put": (rows.kind == "future") & (rows.strike > 0),
        "has a cap that is not above zero": rows.cap <= 0,
        "has a bid above its ask": rows.bid > rows.ask,
        "repeats an earlier quote's time": rows.duplicated([*keys, "time"]) & (rows.site >= 0),
    }
    for cause, is_invalid in errors.items():
        if is_invalid.any():
            raise table.request.build_error(
                f"{table.where(is_invalid.argmax())} {cause}. Correct that row."
            )
    if elsewhere := int((rows.site < 0).sum()):
        notes.append(f"{elsewhere:,} quotes are for other stations, and were not used.")
    rows = rows[rows.site >= 0]
    priced = rows.dropna(subset=["bid", "ask"]).sort_values("time")
    quotes: Quotes = {}
    for (site, month, index, *terms), group in priced.groupby(keys, dropna=False):
        times = group.time.to_numpy("datetime64[s]")
        found = Listing(Instrument(*terms), times, group.bid.to_numpy(), group.ask.to_numpy())
        quotes.setdefault((site, np.datetime64(month, "M"), index), []).append(found)
    return quotes, len(rows) - len(priced)


def _find_site_indices(table: Table, sites: list[str]) -> np.ndarray:
    """Each row's site, or -1."""
    column = table.find(*(name for name in KEYS["station"] if name not in ("id", "name")))
    if not column and len(sites) > 1:
        raise table.request.build_error(
            f"it names no station, and the data have {listing(sites, 4)}. Add a 'station' column, "
            "or choose one with --site."
        )
    if not column or (sites == [""] and table.get_names(column)[1].size == 1):
        return np.zeros(len(table), int)
    codes, names = table.get_names(column, match_case=True)
    found = match_station_ids(names, sites)
    if (found < 0).all():
        raise table.request.build_error(
            f"its stations ({listing(names, 4)}) are not {listing(sites, 4)}."
        )
    return found[codes]


def _read_indices(table: Table, price: str) -> np.ndarray:
    """Return each row's "hdd", "cdd" or "", from a column of those words or the header `price`."""
    names = [
        column
        for column in table.columns
        if not table.is_numeric(column)
        and {label.lower() for label in table.get_labels(column)[1]} & {"hdd", "cdd"}
    ]
    match = re.search("[hc]dd", f"{price} {table.units.get(price, '')}".lower())
    allowed = (match[0] if match else "", "hdd", "cdd")
    return _parse_categories(table, ("index", *names), allowed)


def _parse_months(table: Table, column: str) -> np.ndarray:
    codes, labels = table.get_labels(column)
    months = np.array([_parse_month(label) for label in labels])[codes]
    if (is_invalid := months == "").any():
        raise table.build_cell_error(column, is_invalid, "is not a month. Write it like 2024-01.")
    return months


def _parse_month(label: str) -> str:
    """As 2024-01, which a spreadsheet saves as Jan-24; "" if it is no month."""
    if match := re.fullmatch(r"(\d{4})[-/]?(0[1-9]|1[0-2])(-01.*)?", label):
        return f"{match[1]}-{match[2]}"
    for form in ("%b %y", "%b %Y", "%B %Y"):
        with suppress(ValueError):
            return f"{datetime.strptime(label.replace('-', ' '), form):%Y-%m}"
    return ""


def _parse_categories(table: Table, names: tuple[str, ...], allowed: tuple[str, ...]) -> np.ndarray:
    """A column of set words. The first stands for a blank."""
    if not (column := table.find(*names)):
        return np.full(len(table), allowed[0])
    words = np.array(
        [text.lower().removesuffix("s") or allowed[0] for text in table.get_texts(column)]
    )
    if (is_invalid := ~np.isin(words, allowed)).any():
        raise table.build_cell_error(
            column, is_invalid, f"is not one of {listing(filter(None, allowed))}."
        )
    return words


def _require_index_points(table: Table, columns: list[str | None], degrees: str) -> None:
    """Raise InputError if a header declares money, a scale or the other temperature scale."""
    override = table.request.overrides.get("units")
    if override not in (None, "points"):
        raise table.request.build_error(f"units={override} cannot apply: quotes are index points.")
    for column in filter(None, columns) if override is None else ():
        units = read_declared_units(table, column, describe_column(table, column).units) or "points"
        if not re.fullmatch(rf"(?i)(index.)?(points?|pts)|[hc]dd|degree.?days?|{degrees}", units):
            raise table.request.build_error(
                f"'{column}' is in {units}, but quotes are read as index points in {degrees}. "
                "Divide money by --tick, and choose the scale with --degrees. If the values are "
                f"points, write {table.request.format_override(units='points')}"
            )


def _read_optional(table: Table, column: str | None, blank: float) -> np.ndarray:
    values = table.numbers(column) if column else np.full(len(table), np.nan)
    return np.where(np.isnan(values), blank, values)
