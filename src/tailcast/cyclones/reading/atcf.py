"""ATCF decks: ragged, headerless lines of forecasts (a-decks) or best tracks (b-decks)."""

import os
import re
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from tailcast.arguments import several
from tailcast.cyclones.geometry import KM_PER_NMI, wrapped
from tailcast.cyclones.reading import records
from tailcast.cyclones.reading.columns import QUADRANTS, THRESHOLDS, atcf_ids, stated_minutes
from tailcast.cyclones.reading.records import FieldSpec, make_parser, parse_amount
from tailcast.errors import InputError
from tailcast.sources import Source
from tailcast.sources.selector import origin_of
from tailcast.weather.times import TIME

_MIN_FIELD_COUNT = 8  # As far as the longitude.
# In genesis mode the GFDL tracker inserts a third field, as in 2024081518_F090_106N_1260W_FOF.
_GENESIS_ID = r"\d{10}_F\w+"
_DECK_START = re.compile(rb"(\s*#.*\n)*\s*[A-Za-z]{2} *, *\w{1,4} *, *\d+(_F\w+)? *,")
# Any whole line will also do, so that a malformed first line is reported as such.
_DECK_LINE = re.compile(rb"\n *[A-Z]{2},[ \w]+, *\d{10},(?:[^,\n]*,){3} *\d+[NS], *\d+[EW],")
_RADII = ["radius_1", "radius_2", "radius_3", "radius_4"]
_QUADRANT_CODES = [f"{quadrant.upper()}Q" for quadrant in QUADRANTS]


def _parse_degrees(text: str, limit: int) -> float:
    tenths = int(text.rstrip("NSEWnsew") or 0)
    if tenths > 10 * limit:
        raise ValueError(text)
    return -tenths / 10 if text[-1:].upper() in ("S", "W") else tenths / 10


def _parse_hour(text: str) -> np.datetime64:
    return np.datetime64(datetime.strptime(text, "%Y%m%d%H"), "s")


def _parse_storm_number(text: str) -> str:
    """Drop the basin letter of a number such as 05L."""
    return (text[:2] if text[-1].isalpha() else text).upper().zfill(2)


_FIELDS = {
    "basin": FieldSpec(0, make_parser("[A-Z]{2}"), "a basin, such as AL"),
    "number": FieldSpec(
        1,
        make_parser(r"\w?\d|\d\d[A-Z]|\d{3,4}", _parse_storm_number),
        "a storm number, such as 09",
    ),
    "time": FieldSpec(2, make_parser(r"[12]\d{9}", _parse_hour), "a time, such as 2023102400"),
    "minutes": FieldSpec(3, parse_amount, "a technique number or minutes"),
    "aid": FieldSpec(4, make_parser(r"[\w+-]{1,12}"), "an aid, such as OFCL"),
    "lead_hours": FieldSpec(5, make_parser(r"-?\d{1,4}", float), "a lead in hours"),
    "lat": FieldSpec(
        6,
        make_parser(r"\d{1,3}[NS]|0?", lambda text: _parse_degrees(text, 90)),
        "a latitude, such as 263N",
    ),
    "lon": FieldSpec(
        7,
        make_parser(r"\d{1,4}[EW]|0?", lambda text: _parse_degrees(text, 360)),
        "a longitude, such as 801W",
    ),
    "wind": FieldSpec(8, parse_amount, "a wind in knots"),
    "pressure": FieldSpec(9, parse_amount, "a pressure in hPa"),
    "status": FieldSpec(10, make_parser("[A-Z]{0,7}"), "a storm type, such as TS"),
    "threshold": FieldSpec(11, parse_amount, "a wind threshold, such as 34"),
    "code": FieldSpec(12, make_parser("[A-Z]{3}|0?"), "a radius code, such as NEQ"),
    **{name: FieldSpec(13 + n, parse_amount, "a radius in n mi") for n, name in enumerate(_RADII)},
    "rmw": FieldSpec(19, parse_amount, "a radius in n mi"),
    # Trackers put diagnostics in this field.
    "name": FieldSpec(27, lambda text: records.parse_name(text) * (not text[-1:].isdigit()), ""),
}


def is_deck(head: bytes) -> bool:
    """Return whether `head`, the start of a file, has ATCF lines."""
    return bool(_DECK_START.match(head) or _DECK_LINE.search(head))


def read_deck(paths: str | os.PathLike | Sequence[str | os.PathLike]) -> pd.DataFrame:
    """Read ATCF a-decks or b-decks, which may be gzipped.

    Args:
        paths: One file or several.

    Returns:
        One row for each line, with the format's missing values as NaN. Winds are in knots,
        pressures in hPa and radii in n mi, as in the file.

    Examples:
        >>> from pathlib import Path
        >>> from tailcast.cyclones import read_deck
        >>> _ = Path("deck.dat").write_text("AL, 09, 2024090100, 03, OFCL, 24, 263N, 801W, 95")
        >>> read_deck("deck.dat")[["storm", "lat", "lon", "wind"]].values.tolist()
        [['AL092024', 26.3, -80.1, 95.0]]
    """
    files = [Path(path).expanduser() for path in several(paths)]
    deck = pd.concat([_parse(path) for path in files], ignore_index=True)
    deck = deck.astype(
        dict.fromkeys(("file", "basin", "number", "aid", "status", "code"), "category")
    )
    deck["storm"] = _build_storm_ids(deck)
    deck["lon"] = wrapped(deck.lon.to_numpy())
    deck.loc[(deck.lat == 0) & (deck.lon == 0), ["lat", "lon"]] = np.nan
    for name in ("wind", "pressure", "rmw"):
        deck[name] = deck[name].where(deck[name] > 0)
    deck["wind"] = deck.wind.where(deck.wind != 999)
    return deck


def _build_storm_ids(deck: pd.DataFrame) -> pd.Categorical:
    """Return ATCF ids; for a storm that a tracker found itself, an id unique to its run."""
    ids = atcf_ids(deck.basin.array, deck.number.array, deck.time.to_numpy())
    # A tracker counts such storms from 0001 in every run of every member.
    serial_numbers = [number for number in deck.number.cat.categories if len(number) > 2]
    if not serial_numbers:
        return ids
    is_serial = deck.number.isin(serial_numbers).to_numpy()
    tracks = deck[is_serial].groupby(["basin", "number", "aid", "time"], observed=True)
    labels = [
        f"{basin}{number}_{aid}_{time:%Y%m%d%H}" for basin, number, aid, time in tracks.size().index
    ]
    codes = ids.codes.astype(int)
    codes[is_serial] = len(ids.categories) + tracks.ngroup().to_numpy()
    return pd.Categorical.from_codes(codes, [*ids.categories, *labels]).remove_unused_categories()


def get_declared_wind_minutes(source: Source) -> float | None:
    """Return the averaging period that `window=` declares, the only override of a deck."""
    if other := sorted(set(source.overrides) - {"window"}):
        raise InputError(
            f"{origin_of(source)} has fixed columns and units, as ATCF decks and HURDAT2 do. "
            f"Remove {other[0]}= from the path."
        )
    return stated_minutes(source.overrides.get("window"))


def one_row_each(deck: pd.DataFrame) -> pd.DataFrame:
    """Join the lines that repeat a position for each wind threshold. Radii become km."""
    keys = ["storm", "time", "aid", "lead_hours"]
    values = deck[["lat", "lon", "wind", "pressure"]].assign(
        rmw=deck.rmw * KM_PER_NMI, **_radii(deck)
    )
    point = deck.groupby(keys, observed=True, sort=False).ngroup().to_numpy()
    merged = values.groupby(point).first()
    clash = values.notna().to_numpy() & (values.to_numpy() != merged.to_numpy()[point])
    if clash.any():
        row, column = np.argwhere(clash)[0]
        name, later = values.columns[column], deck.iloc[row]
        earlier = deck[(point == point[row]) & values[name].notna()].iloc[0]
        other = f" of {earlier.file}" if earlier.file != later.file else ""
        raise InputError(
            f"{later.file}: line {later.line} gives {later.aid} a different {name} from line "
            f"{earlier.line}{other}, for the same storm, time and lead. Remove one of them."
        )
    first = np.unique(point, return_index=True)[1]
    return deck.iloc[first][[*keys, "basin", "status", "name"]].reset_index(drop=True).join(merged)


def _radii(deck: pd.DataFrame) -> dict[str, np.ndarray]:
    written = deck[_RADII].to_numpy() * KM_PER_NMI
    radii = np.where((deck.code == "AAA").to_numpy()[:, None], written[:, [0] * 4], np.nan)
    for turn, code in enumerate(_QUADRANT_CODES):
        rows = (deck.code == code).to_numpy()
        radii[rows] = np.roll(written[rows], turn, axis=1)
    # Four zeros beside a stronger wind only fill the line: that wind must blow somewhere.
    radii[(radii == 0).all(axis=1) & ~(deck.wind <= deck.threshold).to_numpy()] = np.nan
    return {
        f"r{threshold}_{quadrant}": np.where(deck.threshold == threshold, radii[:, n], np.nan)
        for threshold in THRESHOLDS
        for n, quadrant in enumerate(QUADRANTS)
    }


def _parse(path: Path) -> pd.DataFrame:
    lines = records.read_lines(path)
    if lines.contains("_"):
        pattern = rf"^([^,]*,[^,]*), *{_GENESIS_ID} *,"
        lines = lines._replace(texts=pc.replace_substring_regex(lines.texts, pattern, r"\1,"))
    columns = records.parse_fields(
        lines, _FIELDS, min_field_count=_MIN_FIELD_COUNT, line_kind="an ATCF line"
    )
    # The fourth field is minutes in a best track, and otherwise one number for each aid.
    minutes, is_best_track = np.nan_to_num(columns.pop("minutes")), columns["aid"] == "BEST"
    if not columns["lead_hours"].any():
        varies = pd.Series(minutes).groupby(columns["aid"], observed=True).transform("nunique") > 1
        is_best_track |= varies.to_numpy()
    offsets = (minutes * is_best_track).astype("timedelta64[m]")
    columns["time"] = columns["time"].astype(TIME) + offsets
    file = pd.Categorical.from_codes(np.zeros(lines.numbers.size, np.int8), [str(path)])
    return pd.DataFrame({"file": file, "line": lines.numbers, **columns}, copy=False)
