"""Each site's power curve, hub height and capacity."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tailcast.desks.input_tables import (
    describe_unused_columns,
    find_column,
    find_unused_columns,
    match_columns,
    open_input_table,
    read_quantity,
    require_units_apply,
)
from tailcast.desks.settings import WindDesk
from tailcast.desks.wind.curves import Curve, load_curve
from tailcast.desks.wind.quantities import HUB_HEIGHT
from tailcast.errors import InputError
from tailcast.sources.redaction import make_source_redactor
from tailcast.sources.tables import Table, describe_column
from tailcast.weather.units import is_convertible

# By meaning: how the column's name starts, its units, and the other words that it may contain.
_COLUMNS = {
    "hub height": ("(turbine_)?hub(height)?", "m", "turbine|hub|height|hubheight|agl"),
    "capacity": (
        "((installed|nameplate|rated|nominal|total|net)_)?capacity(?!_factor)|[kmg]w"
        "|p_?nom(?!_(min|max|opt|mod|set|extendable))",
        "MW",
        "capacity|installed|nameplate|rated|nominal|total|net|ac|p|nom|pnom",
    ),
}
_POSSIBLE_HUB_HEIGHT = "((turbine|tower|nacelle)_?)?height|hh|t_hh|nabenh(ö|oe)he"
_POSSIBLE_CAPACITY = (
    "(?!.*factor)(.*_)?(power|cap|capacity|rated|rating|nameplate|size|p_?(max|nom))"
)


class Farms(NamedTuple):
    """One entry for each site."""

    curves: list[Curve]
    hub_heights: np.ndarray  # Metres.
    capacities: np.ndarray | None  # MW.
    notes: list[str]


def read_farms(desk: WindDesk, site_count: int) -> Farms:
    """Return the values of the site table, and the desk's own where it has none."""
    default_curve = load_curve("generic" if desk.curve is None else desk.curve, desk.cut_out)
    curves, notes = [default_curve] * site_count, list[str]()
    hub_heights = np.full(site_count, desk.hub_height or HUB_HEIGHT)
    capacities = np.full(site_count, desk.capacity or np.nan)
    if desk.site_table is not None:
        table, used = open_input_table(desk.site_table), []
        require_units_apply(table, ["m", "MW"])
        if column := table.find("curve", "power_curve", "turbine"):
            names = table.get_texts(column)
            by_name = {name: load_curve(name, desk.cut_out) for name in {*names} - {""}}
            # The receipt does not list these files, so saving the results would not redact them.
            redact = make_source_redactor(list(by_name))
            by_name = {
                name: replace(curve, name=redact(curve.name), notes=tuple(map(redact, curve.notes)))
                for name, curve in by_name.items()
            }
            curves = [by_name.get(name, default_curve) for name in names]
        for meaning, values in zip(_COLUMNS, (hub_heights, capacities), strict=True):
            pattern, units, vocabulary = _COLUMNS[meaning]
            if column := find_column(table, pattern, meaning):
                declared = read_quantity(table, column, units, vocabulary, notes)
                np.copyto(values, declared, where=~np.isnan(declared))
                if (is_invalid := ~(values > 0)).any():
                    raise table.build_cell_error(column, is_invalid, "is not a number above zero.")
                used.append(column)
            elif meaning == "hub height" and desk.hub_height is None:
                _require_no_height_column(table)
        if np.isnan(capacities).all():
            _require_no_capacity_column(table, used)
        notes += describe_unused_columns(table, used)
    for curve, hub_height in zip(curves, hub_heights, strict=True):
        if curve.height and abs(curve.height - hub_height) > 0.5:
            raise InputError(
                f"The curve {curve.name} is for wind at {curve.height:g} m, but the hub height is "
                f"{hub_height:g} m. Give --hub-height {curve.height:g}, or rename its column."
            )
    notes += dict.fromkeys(note for curve in curves for note in curve.notes)
    return Farms(curves, hub_heights, None if np.isnan(capacities).all() else capacities, notes)


def _require_no_height_column(table: Table) -> None:
    """Raise InputError if the default hub height would replace a column that may state it."""
    for column in match_columns(table, _POSSIBLE_HUB_HEIGHT):
        if table.is_numeric(column) and not table.is_empty(column):
            raise table.request.build_error(
                f"'{column}' may be the hub height or another height. Rename it hub_height or "
                "elevation, or give --hub-height."
            )


def _require_no_capacity_column(table: Table, used: list[str]) -> None:
    """Raise InputError if the default of 1 MW would replace a column that may be a power."""
    candidates = match_columns(table, _POSSIBLE_CAPACITY)
    for column in find_unused_columns(table, used):
        units = describe_column(table, column, strict=False).units
        if is_convertible(units, "MW") if units else column in candidates:
            raise table.request.build_error(
                f"'{column}' may be the capacity of each site or of one turbine. Give each site's "
                "total in a column such as capacity_mw, or give --capacity."
            )
