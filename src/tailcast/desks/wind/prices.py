"""Read a table of electricity prices: its columns, units, currency and delivery intervals."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tailcast.desks.clock import usual_step
from tailcast.desks.input_tables import (
    describe_unused_columns,
    find_unused_columns,
    list_cell_values,
    match_columns,
    open_input_table,
    read_market_times,
    read_prices,
    resolve_currency,
)
from tailcast.desks.settings import WindDesk
from tailcast.errors import InputError
from tailcast.sources.tables import Table, describe_column, list_declared_units
from tailcast.weather.times import DURATION, HOUR, parse_duration, time_text
from tailcast.weather.units import conversion, get_currency, is_convertible, split_scale, tidy
from tailcast.wording import listing

ROLES_BY_RULE = {
    "two-price": ("spot", "up", "down"),
    "single-price": ("spot", "imbalance"),
    "fixed": ("spot",),
}
_NAMES_BY_ROLE = {
    "spot": "spot|day_?ahead|da|dap|total_lmp_da|rrp",
    "up": "up|up_?reg[a-z]*",
    "down": "down|down_?reg[a-z]*",
    "imbalance": "imbalance|ssp|ss_price|system_sell",
}
_BARE_NAME = re.compile(rf"({'|'.join(_NAMES_BY_ROLE.values())}|price)(_?price)?")
# Beside its prices, a market publishes volumes under similar names.
_NOT_A_PRICE = r"(?!_[kmg]wh?$|.*_(vol|quantity|direction|forecast))"
_PRICE_WORD = re.compile(r"(?i)price|preis|pris|prijs|prix|precio|lmp")
# Forecasts of a price, and the components of a nodal price.
_NOT_SETTLED = re.compile(r"(?i)forecast|system_energy_|congestion|loss")


@dataclass(frozen=True, eq=False)
class Prices:
    """Prices per MWh over sorted, disjoint intervals."""

    rule: str
    currency: str
    zone: str | None  # The market's, if the table's override names one.
    starts: np.ndarray
    lengths: np.ndarray
    values: dict[str, np.ndarray]  # By role.
    notes: tuple[str, ...]


def read_price_table(desk: WindDesk) -> Prices:
    """Read `desk.prices`. Its columns choose the settlement rule, unless the desk sets one."""
    table = open_input_table(desk.prices)
    rule, columns = _select_columns(table, desk.settlement)
    if rule != "fixed" and desk.model_fields_set & {"short_cost", "surplus_cost"}:
        raise InputError(
            f"Under {rule} settlement the prices set the costs. Add --settlement fixed, or leave "
            "out --short-cost and --surplus-cost."
        )
    notes = [f"Prices: {', '.join(f'{role} is {name!r}' for role, name in columns.items())}."]
    if rule == "fixed" and desk.settlement is None and not table.request.selector:
        _require_no_other_price(table, columns["spot"])
    notes += describe_unused_columns(table, columns.values())
    units = {column: _get_units(table, column) for column in columns.values()}
    labels = [*map(get_currency, units.values()), *list_cell_values(table, "currency")]
    currency = resolve_currency(table, labels, desk.currency)
    values = np.array([_read_per_mwh(table, column, units, notes) for column in columns.values()])
    if rule == "two-price" and (values[1] < values[2]).sum() > (values[1] > values[2]).sum():
        raise table.request.build_error(
            f"its up price, '{columns['up']}', is mostly below its down price, "
            f"'{columns['down']}'. Check that they are not swapped."
        )
    rows, starts, lengths = _read_intervals(table, desk.timezone, values, notes)
    zone = table.request.overrides.get("timezone", "")
    by_role = dict(zip(columns, values[:, rows], strict=True))
    return Prices(
        rule, currency, zone if "/" in zone else None, starts, lengths, by_role, (*notes,)
    )


def _select_columns(table: Table, requested_rule: str | None) -> tuple[str, dict[str, str]]:
    """Return the rule and its columns: those of the selector, in order, or else by name."""
    request = table.request
    if selector := request.selector:
        roles = next((roles for roles in ROLES_BY_RULE.values() if len(roles) == len(selector)), ())
        found = {
            role: list(filter(None, [table.find(name, re.split(r" ?[(\[]", name)[0])]))
            for role, name in zip(roles, selector, strict=False)
        }
    else:
        found = {
            role: [
                column
                for column in match_columns(table, f"({names}){_NOT_A_PRICE}")
                if _PRICE_WORD.search(column) or not _is_volume(table, column)
            ]
            for role, names in _NAMES_BY_ROLE.items()
        }
        prices = [
            c for c in table.columns if describe_column(table, c, strict=False).stem == "price"
        ]
        others = [c for c in _find_price_columns(table) if not any(c in f for f in found.values())]
        found["spot"] = found["spot"] or prices or others
    # One regulation price without the other is an error, not a request for fixed costs.
    inferred_rule = "two-price" if found.get("up") or found.get("down") else "single-price"
    has_others = len(selector) > 1 or any(found[role] for role in found if role != "spot")
    rule = requested_rule or (inferred_rule if has_others else "fixed")
    for role in ROLES_BY_RULE[rule]:
        if len(candidates := found.get(role, [])) != 1:
            cause = (
                f"{listing(candidates)} could each be the {role} price"
                if candidates
                else f"no {role} price was found among {listing(table.columns)}"
            )
            example = request.format_selector(tuple(map(str.upper, ROLES_BY_RULE[rule])))
            raise request.build_error(f"{cause}. Name the columns in this order: {example}")
    return rule, {role: found[role][0] for role in ROLES_BY_RULE[rule]}


def _is_volume(table: Table, column: str) -> bool:
    units = table.units.get(column, "1")
    return is_convertible(units, "MWh") or is_convertible(units, "MW")


def _find_price_columns(table: Table) -> list[str]:
    """Return the numeric columns whose header has a currency or a word for "price"."""
    return [
        column
        for column in find_unused_columns(table, ())
        if describe_column(table, column, strict=False).currency or _PRICE_WORD.search(column)
        if not _NOT_SETTLED.search(column)
    ]


def _require_no_other_price(table: Table, spot: str) -> None:
    """Raise InputError if fixed costs would replace what may be an imbalance price."""
    for column in _find_price_columns(table):
        if column != spot:
            format_selector = table.request.format_selector
            raise table.request.build_error(
                f"the price '{column}' has no role that is recognised. If it is the imbalance "
                f"price, write {format_selector((spot, column))}, and for fixed costs, "
                f"{format_selector((spot,))}"
            )


def _get_units(table: Table, column: str) -> str | None:
    """Return the units from the override `units=`, or else from all that the table declares."""
    declared = list_declared_units(table, column, describe_column(table, column).units)
    if override := table.request.overrides.get("units"):
        return tidy(override)
    cells = [cell for cell in list_cell_values(table, "currency") if get_currency(cell)]
    if any(map(get_currency, declared)):  # A plain EUR is then no conflict with ct/kWh.
        cells = [cell for cell in cells if tidy(cell) != get_currency(cell)]
    if not any("wh" in units.lower() for units in declared):
        cells += filter(get_currency, [table.remarks.units or ""])
    # One source may give the money and another the energy, as `price_eur` beside a unit of kWh.
    money, energy = set[str](), set[str]()
    for text in (*declared, *cells):
        units = tidy(re.sub(r"(?i)^(per |/)|(?<=wh)r$", "", text)) or ""
        numerator, _, denominator = units.partition("/") if get_currency(units) else ("", "", units)
        money.update(filter(None, [numerator]))
        energy.update(filter(None, [denominator]))
    resolve_currency(table, money, None)
    if len(energy) > 1 or len({split_scale(units)[0] for units in money}) > 1:
        raise table.request.build_error(
            f"'{column}' mixes units: {listing([*declared, *cells])}. Convert its prices to one, "
            f"or write {table.request.format_override(units='EUR/MWh')}"
        )
    return tidy("/".join([*sorted(money, key=len)[-1:], *energy]))


def _read_per_mwh(
    table: Table, column: str, units_by_column: dict[str, str | None], notes: list[str]
) -> np.ndarray:
    values, units = read_prices(table, column, notes), units_by_column[column]
    factors = {name: _get_factor(u) for name, u in units_by_column.items() if u}
    remedy = f"Correct the header, or write {table.request.format_override(units='EUR/MWh')}"
    if units is None:
        # A bare name shares the others' currency, but not their scale; any other word may be one.
        is_bare = _BARE_NAME.fullmatch(describe_column(table, column).stem)
        for name in (name for name, factor in factors.items() if factor != 1 or not is_bare):
            raise table.request.build_error(
                f"'{name}' is in {units_by_column[name]}, but '{column}' states no units. {remedy}"
            )
        return values
    if (factor := factors[column]) is None:
        raise table.request.build_error(
            f"the units of '{column}', {units}, are not a currency per unit of energy. {remedy}"
        )
    if factor != 1:
        notes.append(f"Multiplied '{column}' by {factor:g}, from {units} to a price per MWh.")
    return (values * factor).round(9) if factor != 1 else values


def _get_factor(units: str) -> float | None:
    """Return the factor to whole currency units per MWh; None if `units` do not determine it."""
    scale, base = split_scale(units)
    currency = get_currency(units)
    if not currency or currency == base:  # A price per kWh may be in cents, and cents per kWh.
        return 1 if scale == 1 and base in (currency, "MWh") else None
    target = f"{currency}/MWh"
    return conversion(units, target).scale if is_convertible(units, target) else None


def _read_intervals(
    table: Table, zone: str | None, values: np.ndarray, notes: list[str]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the rows in order of time, and the start and length of each one's interval."""
    timing = read_market_times(table, zone)
    notes += [*table.notes, *timing.notes]
    starts = timing.valid if timing.start is None else timing.start
    rows = _sort_rows(table, starts, values)
    if timing.start is not None:
        lengths = (timing.valid - starts)[rows]
    elif window := table.request.overrides.get("window"):
        lengths = np.full(rows.size, parse_duration(window))
    else:
        lengths = _infer_lengths(starts[rows])
    if (overlaps := np.flatnonzero(np.diff(starts[rows]) < lengths[:-1])).size:
        first, second = map(table.where, rows[overlaps[0] : overlaps[0] + 2])
        raise table.request.build_error(
            f"the intervals of {first} and {second} overlap. Keep the prices of one product."
        )
    return rows, starts[rows], lengths


def _infer_lengths(starts: np.ndarray) -> np.ndarray:
    """Return how long each price holds. Markets change their step, as from hours to quarters."""
    step = usual_step(starts)
    gaps = pd.Series(np.diff(starts, append=starts[-1] + step).astype(int))
    # The step around a row distinguishes a longer period from a missing price.
    local_steps = gaps[:-1].rolling(25, center=True, min_periods=1).quantile(0.5, "lower")
    lengths = np.minimum(gaps, local_steps.reindex(gaps.index).ffill().fillna(gaps))
    return np.minimum(lengths.to_numpy(DURATION), max(step, HOUR))


def _sort_rows(table: Table, times: np.ndarray, values: np.ndarray) -> np.ndarray:
    request = table.request
    if (is_undated := np.isnat(times) & ~np.isnan(values).all(axis=0)).any():
        location = table.where(int(is_undated.argmax()))
        raise request.build_error(f"{location} has prices but no time. Correct or remove that row.")
    rows = np.flatnonzero(~np.isnat(times))
    rows = rows[np.argsort(times[rows], kind="stable")]
    if not rows.size:
        raise request.build_error("it holds no prices.")
    if (repeated := np.flatnonzero(times[rows[1:]] == times[rows[:-1]])).size:
        first, second = rows[repeated[0] : repeated[0] + 2]
        raise request.build_error(
            f"{table.where(first)} and {table.where(second)} both price "
            f"{time_text(times[first])}. Keep one row for each period, of one zone or node; or if "
            f"the clocks went back then, write {request.format_override(timezone='Europe/Berlin')}"
        )
    return rows
