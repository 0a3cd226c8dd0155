"""NHC's HURDAT2 best tracks: for each storm, a header line and then its records."""

import re
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from tailcast.cyclones.geometry import KM_PER_NMI, wrapped
from tailcast.cyclones.reading import records
from tailcast.cyclones.reading.columns import RADII
from tailcast.cyclones.reading.records import FieldSpec, make_parser, parse_amount
from tailcast.errors import InputError
from tailcast.weather.times import TIME

_HEADER = r"^[A-Za-z]{2}\d{6} *,"
_HEADER_AND_RECORD = re.compile(rb"^ *[A-Za-z]{2}\d{6} *,[^,\n]*, *\d+[\s,]+\d{8} *,", re.MULTILINE)


def _parse_degrees(text: str, limit: int) -> float:
    # Some editions write an eastern longitude as -0.5W or 359.5W.
    if abs(degrees := float(text[:-1])) > limit:
        raise ValueError(text)
    return -degrees if text[-1].upper() in "SW" else degrees


_HEADER_FIELDS = {
    "storm": FieldSpec(0, make_parser(r"[A-Z]{2}\d{6}"), "a storm id, such as AL092021"),
    "name": FieldSpec(1, records.parse_name, ""),
    "record_count": FieldSpec(2, make_parser(r"\d{1,4}", int), "a number of records"),
}
_RECORD_FIELDS = {
    "date": FieldSpec(
        0,
        make_parser(r"\d{8}", lambda text: np.datetime64(datetime.strptime(text, "%Y%m%d"), "s")),
        "a date, such as 20210829",
    ),
    "clock": FieldSpec(
        1,
        make_parser(r"([01]?\d|2[0-3])?[0-5]?\d", int),
        "a time of day, such as 1655",
    ),
    "status": FieldSpec(3, make_parser("[A-Z]{0,2}"), "a storm type, such as HU"),
    "lat": FieldSpec(
        4,
        make_parser(r"[\d.]+[NS]", lambda text: _parse_degrees(text, 90)),
        "a latitude, such as 29.1N",
    ),
    "lon": FieldSpec(
        5,
        make_parser(r"-?[\d.]+[EW]", lambda text: _parse_degrees(text, 360)),
        "a longitude, such as 90.2W",
    ),
    "wind": FieldSpec(6, parse_amount, "a wind in knots"),
    "pressure": FieldSpec(7, parse_amount, "a pressure in hPa"),
    **{
        name: FieldSpec(8 + index, parse_amount, "a radius in n mi")
        for index, name in enumerate((*RADII, "rmw"))
    },
}


def is_hurdat2(head: bytes) -> bool:
    """Return whether `head`, the start of a file, has a storm's header followed by a record."""
    return _HEADER_AND_RECORD.search(head) is not None


def read_hurdat2(path: Path) -> pd.DataFrame:
    """Return one row for each record, with winds in knots, pressures in hPa and radii in km."""
    lines = records.read_lines(path)
    lines = lines.select(~lines.match("^<"))  # The tags of a saved web page.
    is_header = lines.match(_HEADER)
    after_title = np.cumsum(is_header) > 0
    if (orphans := ~after_title & lines.match(r"^\d{8} *,")).any():
        raise InputError(
            f"{path}: line {lines.numbers[orphans][0]} precedes the first storm's header. "
            "Restore that header, or remove the line."
        )
    headers, data = lines.select(is_header), lines.select(after_title & ~is_header)
    storms = records.parse_fields(
        headers, _HEADER_FIELDS, min_field_count=3, line_kind="a HURDAT2 header"
    )
    storm_index = np.searchsorted(headers.numbers, data.numbers) - 1
    counts = np.bincount(storm_index, minlength=headers.numbers.size)
    for index in np.flatnonzero(counts != storms["record_count"])[:1]:
        raise InputError(
            f"{path}: line {headers.numbers[index]} announces {storms['record_count'][index]} "
            f"records of {storms['storm'][index]}, but {counts[index]} follow. Download the file "
            "again, or correct the count."
        )
    # Some editions lack the comma after one latitude.
    data = data._replace(texts=pc.replace_substring_regex(data.texts, r"(\d[NS]) +(\d)", r"\1,\2"))
    rows = pd.DataFrame(
        records.parse_fields(data, _RECORD_FIELDS, min_field_count=8, line_kind="a HURDAT2 record")
    )
    hours, minutes = np.divmod(rows.pop("clock").to_numpy(), 100)
    offsets = (60 * hours + minutes).astype("timedelta64[m]")
    rows["time"] = rows.pop("date").to_numpy(TIME) + offsets
    rows["lon"] = wrapped(rows.lon.to_numpy())
    rows[[*RADII, "rmw"]] *= KM_PER_NMI
    rows = rows.assign(storm=storms["storm"][storm_index], name=storms["name"][storm_index])
    return rows.assign(basin=rows.storm.str[:2])
