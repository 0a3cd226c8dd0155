"""Providers' station lists, which give positions to data files that have only station ids."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tailcast.sources.tables.headers import KEYS
from tailcast.sources.tables.schema.stations import read_degrees
from tailcast.sources.tables.table import Request, Table, build_text_column
from tailcast.weather.space import match_station_ids
from tailcast.wording import counted


@dataclass(frozen=True)
class _FileNames:
    """Regular expressions for the names of one provider's files."""

    data: str
    station_list: str
    metadata: str = ""  # Other files that the provider's archives hold.


_FILE_NAMES = (
    _FileNames(r"\w{6}-\d{5}.*", r"isd-history\.csv"),
    _FileNames(r"[A-Z]{2}\w{9}\.(dly|csv).*|\d{4}\.csv.*", r"ghcnd-stations\.txt"),
    _FileNames(
        r"[A-Z]{2}_S(TA|OU)ID\d+.*",
        r"stations\.txt",
        r"(sources|elements|metadata|date_timestamp)\.txt",
    ),
    _FileNames(
        r"produkt_.*",
        r"(Metadaten_Geographie|Stationsmetadaten)_.*\.txt",
        r"(Metadaten|Beschreibung|Protokoll)_.*",
    ),
)
_COLUMNS = {
    "station": ("STAID", "Stations_id", "station_id", "station", "id"),
    "lat": ("LAT", "latitude", "Geogr.Breite"),
    "lon": ("LON", "longitude", "Geogr.Laenge"),
    "elevation": ("ELEV", "elevation", "HGHT", "Stationshoehe"),
    "name": ("STATION NAME", "STANAME", "Stationsname", "name"),
}
_GHCND_FIELDS = {
    "station": (0, 11),
    "lat": (12, 20),
    "lon": (21, 30),
    "elevation": (31, 37),
    "name": (41, 71),
}
_SEARCH_DEPTH = 3  # The data file's directory and two above it.


def split_station_lists(paths: list[Path], request: Request) -> tuple[list[Path], list[Path]]:
    """Return the data files among `paths`, and the station lists among, beside or above them."""
    lists: list[Path] = []
    for names in _FILE_NAMES:
        if data_path := next((path for path in paths if re.fullmatch(names.data, path.name)), None):
            lists = [path for path in paths if re.fullmatch(names.station_list, path.name)]
            excluded = {
                *lists,
                *(path for path in paths if re.fullmatch(names.metadata, path.name)),
            }
            paths = [path for path in paths if path not in excluded]
            lists = lists or _find_nearby_lists(data_path, names.station_list)
            break
    if declared := request.overrides.get("positions"):
        lists = [Path(declared).expanduser()]
    return [path for path in paths if path not in lists] or paths, lists


def _find_nearby_lists(data_path: Path, pattern: str) -> list[Path]:
    directories = data_path.absolute().parents[:_SEARCH_DEPTH]
    if "*" in pattern:  # A list for each station, beside its data.
        return sorted(p for p in directories[0].iterdir() if re.fullmatch(pattern, p.name))
    candidates = (directory / pattern.replace("\\", "") for directory in directories)
    return [path for path in candidates if path.is_file()][:1]


def needs_positions(table: Table) -> bool:
    """Return whether `table` has station ids and no positions, and a list may supply them."""
    is_requested = "positions" in table.request.overrides
    has_ids = table.find(*KEYS["station"])
    if is_requested and not has_ids:
        raise table.request.build_error("positions= needs a column of station ids. Remove it.")
    return bool((is_requested or table.declared) and has_ids and not table.find(*KEYS["lat"]))


def parse_ghcnd_station_list(data: memoryview, path: Path, request: Request) -> Table:
    """Parse ghcnd-stations.txt, which has fixed-width fields and no header."""
    lines = pa.array([line for line in str(data, "utf-8-sig").splitlines() if line.strip()])
    columns = {
        name: pa.chunked_array([pc.utf8_slice_codeunits(lines, start, stop)])
        for name, (start, stop) in _GHCND_FIELDS.items()
    }
    return Table(request, columns, np.arange(1, len(lines) + 1))


def add_positions(table: Table, station_lists: list[Table]) -> Table:
    """Return `table` with each station's last position in `station_lists`."""
    if not station_lists:
        note = (
            "The stations have no positions, so they match by id only. positions=PATH names a "
            "table of station, lat and lon, or a provider's list such as isd-history.csv."
        )
        return replace(table, notes=(*table.notes, note))
    codes, ids = table.get_labels(table.find(*KEYS["station"]) or "")
    stations = pd.concat([_read_stations(station_list) for station_list in station_lists])
    stations = stations[~stations.index.duplicated(keep="last")]
    indices = match_station_ids(ids, stations.index)
    absent_count = int((indices < 0).sum())
    stations = stations.reset_index(drop=True).reindex(indices)
    columns = {"name": build_text_column(stations.pop("name").fillna("").tolist(), codes)}
    columns |= {key: pa.chunked_array([stations[key].to_numpy()[codes]]) for key in stations}
    notes = (f"The station list lacks {counted(absent_count, 'station')}.",) if absent_count else ()
    return replace(table, columns={**columns, **table.columns}, notes=table.notes + notes, cache={})


def _read_stations(table: Table) -> pd.DataFrame:
    columns = {key: table.find(*names) for key, names in _COLUMNS.items()}
    usaf, wban = table.find("USAF"), table.find("WBAN")
    if not (columns["lat"] and columns["lon"] and (columns["station"] or (usaf and wban))):
        raise table.request.build_error(
            "a station list needs columns of ids and positions, such as station, lat and lon."
        )
    if usaf and wban:
        ids = table.get_texts(usaf) + [text.zfill(5) for text in table.get_texts(wban)]
    else:
        ids = table.get_texts(columns["station"] or "")
    elevation, name = columns["elevation"], columns["name"]
    values = {
        "lat": _parse_degrees(table, columns["lat"]),
        "lon": _parse_degrees(table, columns["lon"]),
        "elevation": table.numbers(elevation) if elevation else np.nan,
        "name": table.get_texts(name) if name else "",
    }
    return pd.DataFrame(values, index=ids)


def _parse_degrees(table: Table, column: str) -> np.ndarray:
    """Parse decimal degrees, or ECA&D's degrees:minutes:seconds."""
    if ":" not in table.get_labels(column)[1][0]:
        return read_degrees(table, column)
    parts = pd.Series(table.get_texts(column)).str.extract(r"^([-+]?)(\d+):(\d\d):(\d\d)$")
    degrees = parts[[1, 2, 3]].to_numpy(float) @ [1, 1 / 60, 1 / 3600]
    return np.where(parts[0] == "-", -degrees, degrees)
