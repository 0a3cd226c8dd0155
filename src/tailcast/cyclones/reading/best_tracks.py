"""Best tracks: IBTrACS as CSV or NetCDF, extracts of it, HURDAT2 and ATCF b-decks."""

from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tailcast.cyclones.geometry import great_circle_km
from tailcast.cyclones.reading import columns
from tailcast.cyclones.reading.atcf import get_declared_wind_minutes, one_row_each, read_deck
from tailcast.cyclones.reading.files import locate
from tailcast.cyclones.reading.hurdat2 import read_hurdat2
from tailcast.errors import InputError
from tailcast.sources import Source, as_source
from tailcast.sources.selector import origin_of
from tailcast.sources.tables import Table, describe_column, find_keys, load_table, open_table
from tailcast.sources.tables.table import normalize_name
from tailcast.weather.times import HOUR, TIME
from tailcast.wording import counted, listing

_USA = {"pressure": "USA_PRES"} | {name: f"USA_{name.upper()}" for name in columns.QUANTITIES[1:]}
VALUES = ("lat", "lon", "TOKYO_PRES", "TOKYO_WIND", *_USA.values())
_TEXTS = {
    "name": columns.NAMES,
    "atcf_id": ("usa_atcf_id", "atcf_id"),
    "basin": ("basin",),
    "status": ("usa_status", "status"),
    "track_type": ("track_type",),
}
_WINDS = {None: "USA_WIND", 1.0: "USA_WIND", 10.0: "TOKYO_WIND"}  # By minutes of averaging.
_IFLAG_AGENCIES = ("USA", "TOKYO")  # The order of the first letters.
_SAME_STORM_KM = 100
_FASTEST_KM_PER_HOUR = 40


def read_best_tracks(path: Any) -> pd.DataFrame:
    """Read best tracks: IBTrACS as CSV or NetCDF, an extract of it, HURDAT2 or b-decks.

    Args:
        path: A "PATH#SELECTOR", a list of paths or a DataFrame.

    Returns:
        One row for each storm and time, sorted by both. `storm` is the SID, or failing that the
        file's own id; `time` is in UTC; `lon` runs from -180 to 180. `name`, `atcf_id`, `basin`,
        `status` and `track_type` are "" where unknown. `USA_PRES` and `TOKYO_PRES` (hPa),
        `USA_WIND` (1-minute, kt), `TOKYO_WIND` (10-minute, kt), `USA_RMW` and `USA_R34_NE` to
        `USA_R64_NW` (km) are NaN where missing or interpolated by IBTrACS.
        `attrs` holds `edition`, `notes` and `simulated`.

    Examples:
        >>> import pandas as pd
        >>> from tailcast.cyclones import read_best_tracks
        >>> row = {"sid": ["A"], "iso_time": "2024-09-01", "lat": 15, "lon": 200, "usa_wind": 90}
        >>> read_best_tracks(pd.DataFrame(row))[["storm", "lon", "USA_WIND"]].values.tolist()
        [['A', -160.0, 90.0]]
    """
    source = as_source(path)
    layout, files = locate(source)
    about: dict[str, Any] = {"edition": "table", "notes": [], "simulated": False}
    if layout == "deck":
        tracks = _from_decks(files, source, about["notes"])
        about["edition"] = "ATCF b-deck"
    elif layout == "HURDAT2":
        tracks, about["edition"] = _from_hurdat2(files, source), "HURDAT2"
    else:
        frames = [_from_netcdf(file, about) for file in files if layout == "NetCDF"]
        table = _joined(frames, source) if frames else open_table(source)
        tracks = _from_table(_below_units(table), about["notes"])
        about["simulated"] = columns.is_simulated(table)
    tracks = tracks.reindex(columns=["storm", "time", *_TEXTS, *VALUES])
    tracks = tracks.assign(
        **{n: tracks[n].astype(object).fillna("").astype(str) for n in ("storm", *_TEXTS)}
    )
    tracks = tracks.drop_duplicates(["storm", "time", *VALUES]).astype({"time": TIME})
    tracks = tracks.sort_values(["storm", "time"], kind="stable", ignore_index=True)
    tracks.attrs = about
    return tracks


def is_spur(tracks: pd.DataFrame) -> pd.Series:
    """IBTrACS's second opinions on where a storm went."""
    return tracks.track_type.str.contains("spur", case=False)


def _joined(frames: list[pd.DataFrame], source: Source) -> Table:
    frame = pd.concat(frames, ignore_index=True)
    return load_table(
        frame, origin=origin_of(source), selector=source.selector, overrides=source.overrides
    )


def _below_units(table: Table) -> Table:
    """Without IBTrACS's second row, whose units of "1" make it look like data."""
    lat = table.find("lat", "usa_lat")
    if not lat or table.columns[lat][0].as_py() != "degrees_north":
        return table
    return table.filter_rows(np.arange(len(table)) > 0)


def _from_table(table: Table, notes: list[str]) -> pd.DataFrame:
    columns.reject_unused_overrides(table, columns.POSITION_OVERRIDES)
    for pattern in table.request.selector:
        if not any(fnmatch(header.lower(), pattern.lower()) for header in table.columns):
            raise table.request.build_error(f"'{pattern}' names no column. Check its spelling.")
    time_columns = find_keys(table).time_columns
    if "time" not in table.request.overrides and (iso_time := table.find("iso_time")):
        time_columns = {"valid": (iso_time,)}  # An extract may add columns derived from it.
    if not (names := time_columns.get("valid") or time_columns.get("time")):
        raise table.request.build_error(
            f"no column of times was found among {listing(table.columns)}. A best track is an "
            f"IBTrACS file, HURDAT2, a b-deck or a table, as in "
            f"{table.request.format_override(time='COLUMN')}"
        )
    times = columns.read_times(table, names, notes)
    found: dict[str, Any] = {"storm": columns.read_storms(table, times), "time": times}
    found |= {n: table.get_texts(c) for n, usual in _TEXTS.items() if (c := table.find(*usual))}
    if nature := table.find("nature"):  # Every agency's view, where the USA gives no status.
        status = found.get("status", np.array(""))
        found["status"] = np.where(status == "", table.get_texts(nature), status)
    intensities = _intensities(table, notes)
    _mask_interpolated(table, intensities, notes)
    return pd.DataFrame(found | columns.read_positions(table) | intensities)


def _mask_interpolated(table: Table, intensities: dict[str, np.ndarray], notes: list[str]) -> None:
    """Set to NaN the values that IBTrACS interpolated between an agency's reports.

    IFLAG has a letter for each agency. P and I mark interpolated intensities; V marks original
    winds and pressures beside other values that may be interpolated.
    """
    if not (column := table.find("iflag")):
        return
    codes, flags = table.get_names(column)
    is_masked = np.zeros(len(table), bool)
    for name, values in intensities.items():
        agency, _, quantity = name.partition("_")
        index = _IFLAG_AGENCIES.index(agency)
        letters = ("P", "I") if quantity in ("WIND", "PRES") else ("P", "I", "V")
        is_flagged = np.array([flag[index : index + 1].upper() in letters for flag in flags])[codes]
        is_masked |= is_flagged & ~np.isnan(values)
        intensities[name] = np.where(is_flagged, np.nan, values)
    if is_masked.any():
        notes.append(
            "Winds, pressures and radii that IBTrACS interpolated (IFLAG) count as missing, in "
            f"{counted(int(is_masked.sum()), 'row')} of the best track."
        )


def _intensities(table: Table, notes: list[str]) -> dict[str, np.ndarray]:
    tokyo = {"TOKYO_PRES": "pressure", "TOKYO_WIND": "wind"}
    values = {
        name: columns.measure(table, header, quantity, describe_column(table, header).units)
        for name, quantity in tokyo.items()
        if (header := table.find(name))
    }
    found = columns.read_quantities(
        table, [h for h in table.columns if not normalize_name(h).startswith("tokyo")]
    )
    for quantity, header in found.columns.items():
        is_wind = quantity == "wind"
        name = _WINDS.get(columns.wind_minutes(table, header)) if is_wind else _USA[quantity]
        if not name:
            notes.append(
                f"The best track's '{header}' is not a 1- or 10-minute wind: it is not used."
            )
            continue
        if name not in values and normalize_name(header) != normalize_name(name):
            unit = ", in knots" if is_wind and found.knots_assumed else ""
            notes.append(f"The best track's '{header}' was read as {name}{unit}.")
        values.setdefault(name, found.values[quantity])
    return values


def _from_netcdf(path: Path, about: dict[str, Any]) -> pd.DataFrame:
    """The columns of the CSV edition."""
    import netCDF4

    requested = [
        "sid",
        "iso_time",
        "nature",
        "iflag",
        *(usual[0] for usual in _TEXTS.values()),
        "lat",
        "lon",
    ]
    requested += ["tokyo_pres", "tokyo_wind", "usa_pres", "usa_wind", "usa_rmw"]
    requested += [f"usa_r{threshold}" for threshold in columns.THRESHOLDS]
    try:
        with netCDF4.Dataset(path) as file:
            if not {"sid", "iso_time"} <= set(file.variables):
                raise InputError(
                    f"{path} is not an IBTrACS file: it lacks sid or iso_time. Give IBTrACS, a "
                    "b-deck or a table."
                )
            file.set_auto_mask(False)  # Radii declare valid_min = 1, which would hide every zero.
            file.set_auto_chartostring(False)
            used = _cells(file["iso_time"], None) != ""
            found = {name: _cells(file[name], used) for name in requested if name in file.variables}
            version, made = (getattr(file, key, "") for key in ("product_version", "date_created"))
    except (OSError, RuntimeError, IndexError) as error:
        raise InputError(f"{path} cannot be read ({error}). Download it again.") from None
    about["edition"] = f"IBTrACS {version} {made}".strip()
    for name in [name for name, values in found.items() if values.ndim == 2]:
        found |= {
            f"{name}_{q}": v for q, v in zip(columns.QUADRANTS, found.pop(name).T, strict=True)
        }
    return pd.DataFrame(found)


def _cells(variable: Any, used: np.ndarray | None) -> np.ndarray:
    """A variable at the (storm, time) slots that are not padding."""
    values = np.asarray(variable[:])
    if values.dtype == "S1":
        values = np.ascontiguousarray(values).view(f"S{values.shape[-1]}")[..., 0]
    if used is not None:
        values = np.repeat(values, used.sum(axis=1)) if values.ndim == 1 else values[used]
    if values.dtype.kind in "SO":
        return values.astype(str)
    # Rounded, so that a float32 position is the decimal that the CSV edition has.
    return np.where(values == -9999, np.nan, values.astype(float).round(4))


def _from_hurdat2(files: list[Path], source: Source) -> pd.DataFrame:
    if source.selector or get_declared_wind_minutes(source) not in (None, 1):
        raise InputError(
            f"{origin_of(source)} is HURDAT2, which has one track for each storm and 1-minute "
            "winds. Remove the text after '#'."
        )
    tracks = pd.concat(map(read_hurdat2, files), ignore_index=True)
    tracks["name"] = tracks.name.astype(str).replace("UNNAMED", "")
    return _join_basins(tracks.rename(columns=_USA))


def _from_decks(files: list[Path], source: Source, notes: list[str]) -> pd.DataFrame:
    deck, minutes = read_deck(files), get_declared_wind_minutes(source)
    technique = _choose_technique(deck, source)
    tracks = one_row_each(deck[(deck.aid == technique) & (deck.lead_hours == 0)])
    if technique != "BEST":
        notes.append(
            f"The best track is the deck's {technique} lines; any pressure and radii are scored "
            "under the USA's names."
        )
    # Only the US agencies' techniques imply a period: others use 2, 3 or 10 minutes.
    minutes = minutes or (1 if technique in ("BEST", "CARQ") else None)
    if minutes and (wind := _WINDS.get(minutes)):
        return _join_basins(tracks.rename(columns=_USA | {"wind": wind}))
    if minutes:
        notes.append("The best track's wind is not a 1- or 10-minute wind: it is not used.")
    elif tracks.wind.notna().any():
        notes.append(
            f"{technique}'s wind is not used, since its averaging period is unknown. If it is 1 or "
            "10 minutes, add #window=1min or #window=10min to the best track."
        )
    return _join_basins(tracks.drop(columns="wind").rename(columns=_USA))


def _choose_technique(deck: pd.DataFrame, source: Source) -> str:
    """Return the selected technique, else BEST, else the only one of a deck without forecasts."""
    origin, techniques = origin_of(source), sorted(deck.aid[deck.lead_hours == 0].unique())
    selected = [name.upper() for name in source.selector]
    if len(selected) == 1 and selected[0] in techniques:
        return selected[0]
    if not selected and "BEST" in techniques:
        return "BEST"
    if not techniques or (not selected and (deck.lead_hours > 0).any()):
        raise InputError(
            f"{origin} has no BEST lines: it holds forecasts. Give a b-deck, HURDAT2 or IBTrACS."
        )
    if selected or len(techniques) > 1:
        raise InputError(
            f"{origin} has the techniques {listing(techniques)}. Pick one, as in "
            f"'{origin}#{techniques[0]}'."
        )
    return techniques[0]


def _join_basins(tracks: pd.DataFrame) -> pd.DataFrame:
    """Give a storm that continues in another basin its first id and its last name."""
    tracks = tracks.astype({"storm": str, "name": str})
    tracks = tracks.sort_values("time", kind="stable").assign(atcf_id=lambda rows: rows.storm)
    first_ids = {storm: storm for storm in tracks.storm.unique()} | _continuations(tracks)
    tracks["storm"] = tracks.storm.map(first_ids)
    named = tracks.name.where(~tracks.name.isin(["", "INVEST"]))
    tracks["name"] = named.groupby(tracks.storm).transform("last")
    ids = tracks[["storm", "atcf_id"]].drop_duplicates().groupby("storm").atcf_id.agg(" ".join)
    tracks["atcf_id"] = tracks.storm.map(ids)
    # Where two basins' decks overlap, the storm's first id speaks for it.
    is_later_id = tracks.basin.astype(str) != tracks.storm.str[:2]
    tracks = tracks.iloc[np.argsort(is_later_id, kind="stable")]
    # Differing rows of one basin, as from two editions, are kept for the caller to refuse.
    first_basin = tracks.groupby(["storm", "time"]).basin.transform("first")
    return tracks[tracks.basin == first_basin]


def _continuations(tracks: pd.DataFrame) -> dict[str, str]:
    """For each id under which a storm went on in another basin, its first id."""
    rows_by_storm = tracks.groupby("storm", sort=False).indices
    times, lat, lon = (tracks[name].to_numpy() for name in ("time", "lat", "lon"))
    storms = list(tracks.storm.unique())  # In order of their first time.
    first_times = times[[rows_by_storm[storm][0] for storm in storms]]
    first_ids: dict[str, str] = {}
    for index, old in enumerate(storms):
        rows = rows_by_storm[old]
        stop = np.searchsorted(first_times, times[rows[-1]] + 6 * HOUR, "right")
        for new in (new for new in storms[index + 1 : stop] if new[:2] != old[:2]):
            start = rows_by_storm[new][0]
            last = rows[np.searchsorted(times[rows], times[start], "right") - 1]
            reach = _SAME_STORM_KM + _FASTEST_KM_PER_HOUR * ((times[start] - times[last]) / HOUR)
            if great_circle_km(lat[last], lon[last], lat[start], lon[start]) <= reach:
                first_ids[new] = first_ids.get(old, old)
    return first_ids
