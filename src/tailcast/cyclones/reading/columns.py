"""What the columns of a table of tracks mean, for forecasts and best tracks alike."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatch
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from tailcast.cyclones.geometry import wrapped
from tailcast.errors import InputError
from tailcast.sources.tables import Table, describe_column, read_declared_units
from tailcast.sources.tables.datetimes.dates import parse_timestamps
from tailcast.sources.tables.schema.stations import orient_degrees
from tailcast.sources.tables.table import normalize_name
from tailcast.weather.times import parse_duration
from tailcast.weather.units import conversion, join_unit_words
from tailcast.wording import listing

THRESHOLDS = (34, 50, 64)
QUADRANTS = ("ne", "se", "sw", "nw")
RADII = tuple(f"r{threshold}_{quadrant}" for threshold in THRESHOLDS for quadrant in QUADRANTS)
QUANTITIES = ("pressure", "wind", "rmw", *RADII)

_IDS = ("sid", "storm_id", "track_id", "atcf_id", "usa_atcf_id", "storm", "cyclone_id", "id")
NAMES = ("name", "storm_name")
_SOUTHERN = ("SH", "SI", "SP")  # Their seasons start in July and take the next year's number.
_SEASON_GAP = np.timedelta64(60, "D")  # After such a pause, the same number is another storm.
_MISSING = (-9999, -999, -99, 9999)
_ALSO_MISSING = {"pressure": (0,), "wind": (999,)}

# Patterns for the stems of headers, without case or punctuation.
_STEMS = {
    "pressure": "(min|minimum|central)?(sealevel)?(pressure|pres|m?slp)(min)?|pmin|usapres",
    "wind": "(usa|tokyo)wind|vmax(10m)?|msw|intensity|"
    "(max|maximum)?(sustained)?(10m)?wind(speed)?(10m)?(max)?",
    "rmw": "(usa)?rmw|rmax|radiusofmaximumwinds?",
} | {name: f"(usa)?{normalize_name(name)}|radius{name[1:3]}knotwinds{name[4:]}" for name in RADII}
# Text formats of any kind of table, and the keys that tables of tracks read.
_OVERRIDES = {"dayfirst", "date_format", "timezone", "separator", "decimal", "encoding"}
_OVERRIDES |= {"missing", "sheet"}
POSITION_OVERRIDES = ("time", "lat", "lon", "units", "window")
FORECAST_OVERRIDES = (*POSITION_OVERRIDES, "init", "lead", "lead_units", "member", "model")
# To UDUNITS, nm is a nanometre.
_MILES = re.compile(r"(?P<nautical>nm|nauticalmiles?)|mi|miles?")
_PERIOD = r"(\d+)min(?:ute)?"
_PERIOD_COLUMN = r"((wind)?(averaging|avg)(period|time)?|windperiod)(min|mins|minutes)?"


@dataclass
class Quantities:
    """In hPa, knots and km."""

    values: dict[str, np.ndarray] = field(default_factory=dict)
    columns: dict[str, str] = field(default_factory=dict)  # The header that each came from.
    knots_assumed: bool = False


def reject_unused_overrides(table: Table, used_keys: Sequence[str]) -> None:
    """Raise InputError for an override that is neither in `used_keys` nor about text parsing."""
    if unused_keys := set(table.request.overrides) - _OVERRIDES - set(used_keys):
        raise table.request.build_error(
            f"'{min(unused_keys)}=' does not apply to this table. Remove it from the path."
        )


def read_quantities(table: Table, headers: Sequence[str]) -> Quantities:
    """Read pressure, wind and radii from those of `headers` that name one."""
    found, request = Quantities(), table.request
    for name in QUANTITIES:
        units_by_header = find_columns(table, headers, _STEMS[name])
        picked = [h for h in units_by_header if any(fnmatch(h, s) for s in request.selector)]
        if len(candidates := picked or list(units_by_header)) > 1:
            raise request.build_error(
                f"{listing(candidates)} could each be the {name}. Pick one, as in "
                f"{request.format_selector((candidates[0],))}"
            )
        for header in candidates:
            units = units_by_header[header]
            if name == "wind" and "units" not in request.overrides:
                is_ibtracs = normalize_name(header).startswith(("usa", "tokyo"))
                is_declared = read_declared_units(table, header, units, "knot")
                found.knots_assumed = not is_declared and not is_ibtracs
            found.values[name], found.columns[name] = measure(table, header, name, units), header
    has_wind = "wind" in found.columns or table.find("tokyo_wind")
    if not has_wind and (keys := {"units", "window"} & set(request.overrides)):
        raise request.build_error(f"'{min(keys)}=' describes a wind, and it has none. Remove it.")
    return found


def find_columns(table: Table, headers: Sequence[str], stem_pattern: str) -> dict[str, str | None]:
    """Return the declared units of each of `headers` whose stem matches `stem_pattern`."""
    units_by_header = {}
    for header in headers:
        descriptor = describe_column(table, header, strict=False)
        is_other_level = descriptor.height not in (None, 10) or descriptor.pressure_level
        is_aggregate = descriptor.window and not descriptor.window.endswith("min")
        if is_other_level or is_aggregate or descriptor.kind == "quantile":
            continue
        words = [
            word for word in descriptor.stem.split("_") if word not in descriptor.unknown_tokens
        ]
        stem = re.sub(_PERIOD, "", normalize_name("".join(words)))
        if re.fullmatch(stem_pattern, stem):
            units_by_header[header] = descriptor.units
            continue
        # The parser leaves units that follow without a separator, or that need context.
        for length in range(min(len(stem), 13), 0, -1):
            units = _parse_unit_suffix(stem[-length:])
            if units and re.fullmatch(stem_pattern, stem[:-length]):
                units_by_header[header] = descriptor.units or units
                break
    return units_by_header


@cache
def _parse_unit_suffix(suffix: str) -> str | None:
    return suffix if _MILES.fullmatch(suffix) else join_unit_words([suffix])


def measure(table: Table, header: str, quantity: str, units: str | None) -> np.ndarray:
    """A column in hPa, knots or km, with the usual codes for a missing value as NaN."""
    request, unknown_tokens = (
        table.request,
        describe_column(table, header, strict=False).unknown_tokens,
    )
    unknown_tokens = tuple(token for token in unknown_tokens if not re.search(r"\d\W?min", token))
    if unknown_tokens and not (quantity == "wind" and "units" in request.overrides):
        raise request.build_error(
            f"'{unknown_tokens[0]}' in the header of '{header}' may give its units or their scale, "
            "and is not understood. Write the units in brackets, as in 'wind (0.1 m/s)'."
        )
    values = table.numbers(header)
    values[np.isin(values, _MISSING + _ALSO_MISSING.get(quantity, ()))] = np.nan
    if quantity == "pressure":
        target, usual = "hPa", "Pa" if 2 * (values > 1e4).sum() > (values > 0).sum() else "hPa"
    elif quantity == "wind":
        target, usual = "knot", "knot"
    else:
        target, usual = "km", "nmile" if normalize_name(header).startswith("usa") else ""
    if override := quantity == "wind" and request.overrides.get("units"):
        units = override
    elif not (units := read_declared_units(table, header, units, target) or usual):
        raise request.build_error(f"'{header}' has no unit. Rename it {header}_km or {header}_nmi.")
    if miles := _MILES.fullmatch(normalize_name(units)):
        if not miles["nautical"]:
            raise request.build_error(
                f"'{header}' may be in nautical or statute miles. End it in _nmi, or convert to km."
            )
        units = "nmile"
    try:
        return conversion(units, target)(values)
    except InputError as error:
        raise request.build_error(f"column '{header}': {error}. Correct its unit.") from None


def stated_minutes(window: str | None) -> float | None:
    """The averaging period that a `window=` override gives."""
    return float(parse_duration(window) / np.timedelta64(1, "m")) if window else None


def wind_minutes(table: Table, header: str, rows: Any = slice(None)) -> float | None:
    """The averaging period of a column of winds in those rows, if anything states it."""
    periods = {stated_minutes(table.request.overrides.get("window"))}
    annotated_header = f"{header} {table.units.get(header, '')}"
    periods |= set(map(float, re.findall(_PERIOD, normalize_name(annotated_header))))
    periods.add({"usa": 1.0, "tokyo": 10.0}.get(normalize_name(header).partition("wind")[0]))
    for column in (c for c in table.columns if re.fullmatch(_PERIOD_COLUMN, normalize_name(c))):
        codes, minutes = table.get_numeric_labels(column)
        periods |= set(minutes[pd.unique(codes[rows])].tolist())
    known = sorted(period for period in periods if period is not None and not np.isnan(period))
    if len(known) > 1:
        raise table.request.build_error(
            f"its winds are said to be averaged over both {known[0]:g} and {known[1]:g} minutes. "
            "Give each averaging period a table of its own."
        )
    return known[0] if known else None


def read_times(table: Table, columns: tuple[str, ...], notes: list[str]) -> np.ndarray:
    """Return the UTC times in a date and any clock columns. Raise InputError for a blank."""
    times = parse_timestamps(table, columns, notes).times
    if (blank := np.isnat(times)).any():
        complaint = "is not a time. Fill it in, or remove the row."
        raise table.build_cell_error(columns[0], blank, complaint)
    return times


def read_positions(table: Table) -> dict[str, np.ndarray]:
    """lat and lon, or nothing if the table has neither."""
    stated = table.request.overrides
    lat = table.find(*([stated["lat"]] if "lat" in stated else ["lat", "latitude", "usa_lat"]))
    lon = table.find(
        *([stated["lon"]] if "lon" in stated else ["lon", "longitude", "long", "usa_lon"])
    )
    if not (lat or lon or {"lat", "lon"} & set(stated)):
        return {}
    if not (lat and lon):
        raise table.request.build_error(
            f"a position needs two columns. Name them: "
            f"{table.request.format_override(lat='COLUMN', lon='COLUMN')}"
        )
    north, east = table.numbers(lat), table.numbers(lon)
    missing = np.isin(east, (-9999, -999)) | np.isin(north, _MISSING) | np.isnan(north + east)
    missing |= (north == 0) & (east == 0)  # A filler, as in decks: no cyclone lives there.
    for header, values, limit in ((lat, north, 90), (lon, east, 540)):
        values[:] = orient_degrees(table, header, np.where(missing, np.nan, values))
        if (beyond := np.abs(values) > limit).any():
            raise table.build_cell_error(
                header, beyond, "is not a position in degrees. Correct it."
            )
    return {"lat": north, "lon": wrapped(east)}


def read_storms(table: Table, times: np.ndarray) -> pd.Categorical:
    """Each row's storm: its id, else its basin and number, else its name."""
    if numbering := basin_and_number(table):
        return atcf_ids(labels(table, numbering[0]), labels(table, numbering[1]), times)
    if not (column := table.find(*_IDS, *NAMES)):
        raise table.request.build_error(
            f"no column of storm ids was found among {listing(table.columns)}. Name one storm_id."
        )
    storms = labels(table, column)
    if (blank := storms == "").any():
        raise table.build_cell_error(column, blank, "is not a storm id. Fill it in.")
    return storms


def basin_and_number(table: Table) -> tuple[str, str] | None:
    """Those two columns, if the table has them in place of an id."""
    basin, number = table.find("basin"), table.find("number")
    return (basin, number) if basin and number and not table.find(*_IDS) else None


def labels(table: Table, column: str) -> pd.Categorical:
    return pd.Categorical.from_codes(*table.get_names(column))


def is_simulated(table: Table) -> bool:
    column = table.find("simulated")
    return bool(column and {"true", "1", "yes"} & set(map(str.lower, table.get_labels(column)[1])))


def atcf_ids(basins: pd.Categorical, numbers: pd.Categorical, times: np.ndarray) -> pd.Categorical:
    """Ids such as AL142023. A storm keeps the year in which it began."""
    rows = pd.DataFrame({"basin": basins, "number": numbers, "time": times})
    groups = rows.groupby(list(rows), observed=True, dropna=False)
    ids: list[str] = []
    last = None
    for basin, number, time in groups.size().index:
        if last is None or last[:2] != (basin, number) or time - last[2] > _SEASON_GAP:
            year = time.year + (basin.upper() in _SOUTHERN and time.month >= 7)
        ids.append(f"{basin.upper()}{number:0>2}{year}")
        last = basin, number, time
    return pd.Categorical(ids)[groups.ngroup().to_numpy()]
