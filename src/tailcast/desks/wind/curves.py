"""Power curves: wind at the hub to a share of capacity."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tailcast.desks.input_tables import (
    find_column,
    open_input_table,
    read_quantity,
    require_units_apply,
)
from tailcast.errors import InputError
from tailcast.sources.selector import as_source, origin_of
from tailcast.sources.tables import Table, describe_column
from tailcast.sources.tables.parsing.columnar import is_parquet
from tailcast.sources.tables.parsing.delimited import parse_delimited
from tailcast.sources.tables.parsing.text import read_text
from tailcast.sources.tables.table import Request, normalize_name
from tailcast.weather.units import conversion, is_convertible
from tailcast.wording import counted, listing

# Cut-in, rated and cut-out speed in m/s. Output grows with the cube of the speed up to rated.
GENERIC = {"generic": (3, 12, 25), "low-wind": (3, 10, 22), "high-wind": (4, 14, 28)}
_POWER = "((electrical|active)_)?power(?!_coef)|output|value|p|[km]w"
_SPEED_WORDS = r"wind|speed|velocity|windspeed|ws|v|hub|height|at|mean|avg|average|bin|cent(er|re)"
# The Open Energy Database's header: turbine_type, then wind speeds.
_TYPES_HEADER = re.compile(rb'(?i)"? ?turbine.?type[ "]*(?P<separator>[,;\t])[ "]*\d[^\r\n]*')
_SPEED_PREFIX = b"v"
_MIN_CUT_OUT = 20  # A table that ends sooner, at full power, has just been cut short.
_MAX_CUT_OUT = 40  # One that runs further is in other units.


@dataclass(frozen=True, eq=False)
class Curve:
    name: str
    speeds: np.ndarray
    shares: np.ndarray
    cut_out: float  # Above it the turbine stops.
    height: float | None = None  # Of its wind speeds, in metres, if the table declares one.
    notes: tuple[str, ...] = ()

    def __call__(self, wind: np.ndarray) -> np.ndarray:
        return np.interp(wind, self.speeds, self.shares, left=0) * ~(wind > self.cut_out)


def load_curve(curve: Any, cut_out: float | None = None) -> Curve:
    """A generic curve by name, a table of speed and power, or TABLE#TYPE with a row per type."""
    if isinstance(curve, str) and curve.lower() in GENERIC:
        cut_in, rated, default_cut_out = GENERIC[curve := curve.lower()]
        speeds = np.linspace(cut_in, rated, 10 * (rated - cut_in) + 1)
        shares = (speeds**3 - cut_in**3) / (rated**3 - cut_in**3)
        return Curve(curve, speeds, shares, cut_out or default_cut_out)
    if isinstance(curve, str) and not set(curve) & set("./\\"):
        raise InputError(f"There is no curve '{curve}'. Use {', '.join(GENERIC)}, or a CSV file.")
    source = as_source(curve)
    request = Request(origin_of(source), source.selector, source.overrides)
    types = _load_turbine_types(source.data, request)
    height, notes = None, list[str]()
    if types is None:
        speeds, power, height = _read_curve_table(open_input_table(curve), notes)
    else:
        speeds, power = _read_turbine_type(types)
    is_complete = ~np.isnan(speeds + power)
    order = np.lexsort((-power[is_complete], speeds[is_complete]))
    speeds, power = speeds[is_complete][order], power[is_complete][order]
    # A curve that drops straight to zero does so at its last speed with power, not on a ramp.
    last = np.flatnonzero(power > 0).max(initial=-1)
    if speeds.size < 2 or last < 0 or speeds[0] < 0 or (np.diff(speeds[: last + 1]) == 0).any():
        raise request.build_error("a power curve needs distinct speeds, and power above zero.")
    if cut_out is None and round(speeds[last], 1) > _MAX_CUT_OUT:
        raise request.build_error(
            f"the turbine still runs at {speeds[last]:g} m/s. Give --cut-out, or state other units "
            "in the heading, as in 'wind_speed (km/h)'."
        )
    if cut_out is None and last == speeds.size - 1 and round(speeds[last], 1) < _MIN_CUT_OUT:
        raise request.build_error(
            f"the curve ends at {speeds[last]:g} m/s with the turbine running. Give --cut-out."
        )
    name = " ".join(request.selector) or request.origin
    shares = power[: last + 1].clip(min=0) / power.max()
    return Curve(
        name, speeds[: last + 1], shares, cut_out or float(speeds[last]), height, (*notes,)
    )


def _load_turbine_types(data: Any, request: Request) -> Table | None:
    """Return the table if it has a row for each turbine type and a column for each speed.

    The reader takes no number for a header, so each speed gets the prefix `_SPEED_PREFIX`.
    """
    if isinstance(data, pd.DataFrame):
        data = data.to_csv(index=False).encode()
    elif isinstance(data, str | Path) and Path(data).is_file() and not is_parquet(Path(data)):
        data = bytes(read_text(Path(data), request))
    if not isinstance(data, bytes) or not (header := _TYPES_HEADER.search(data)):
        return None
    speeds = re.sub(rb"(%b[ \"]*)(?=\d)" % header["separator"], rb"\1" + _SPEED_PREFIX, header[0])
    first_line = 1 + data.count(b"\n", 0, header.start())
    return parse_delimited(speeds + data[header.end() :], request, first_line=first_line)


def _read_turbine_type(table: Table) -> tuple[np.ndarray, np.ndarray]:
    """Return the speeds and the power of the turbine type that the selector names."""
    type_column, *columns = (name for name in table.columns if not name.startswith("unnamed "))
    types, requested = table.get_texts(type_column), normalize_name("".join(table.request.selector))
    rows = [row for row, name in enumerate(types) if requested in ("", normalize_name(name))]
    if len(rows) != 1:
        similar = [name for name in types if normalize_name(name)[:3] == requested[:3]]
        raise table.request.build_error(
            f"choose one turbine, as in #TYPE. It has {listing(similar or types)}."
        )
    labels = [name.removeprefix(_SPEED_PREFIX.decode()).replace(",", ".") for name in columns]
    speeds = pd.to_numeric(pd.Series(labels), errors="coerce").to_numpy(float)
    if not (is_speed := np.isfinite(speeds)).all():
        raise table.request.build_error(
            f"the header '{labels[is_speed.argmin()]}' is not a wind speed in m/s. Correct it."
        )
    require_units_apply(table, ["m/s", "MW"])
    if is_convertible(units := table.request.overrides.get("units", "m/s"), "m/s"):
        speeds = conversion(units, "m/s")(speeds)
    return speeds, np.array([table.numbers(name)[rows[0]] for name in columns])


def _read_curve_table(
    table: Table, notes: list[str]
) -> tuple[np.ndarray, np.ndarray, float | None]:
    """Return the speeds in m/s, the power in any units, and the height of the speeds."""
    speed = find_column(table, "wind_?speed|speed|velocity|wind|ws|v", "wind speed")
    selector = table.request.selector
    power = table.find(*selector) if selector else find_column(table, _POWER, "power")
    if not speed or not power:
        raise table.request.build_error(
            f"a curve needs the columns wind_speed and power. It has {listing(table.columns)}."
        )
    require_units_apply(table, ["m/s", "MW"])
    speeds, values = read_quantity(table, speed, "m/s", _SPEED_WORDS, notes), table.numbers(power)
    if (is_code := values < -0.1 * np.fmax.reduce(values)).any():
        raise table.build_cell_error(power, is_code, "is far below zero. Correct or blank it.")
    if row_count := int((np.isnan(speeds) != np.isnan(values)).sum()):
        notes.append(f"Left out {counted(row_count, 'incomplete row')} of {table.request.origin}.")
    return speeds, values, describe_column(table, speed).height
