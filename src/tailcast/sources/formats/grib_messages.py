"""GRIB 1 and 2 messages: finding them in a file, and asking ecCodes what they hold."""

import io
import mmap
import threading
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np

from tailcast.errors import InputError, missing_extra
from tailcast.sources.formats.grib_packing import Packing, packing_1, packing_2
from tailcast.sources.gridded.cell_areas import curvilinear, scattered
from tailcast.sources.gridded.projections import unproject_grid
from tailcast.weather.space import Cells, Grid

try:
    import eccodes
except (ImportError, RuntimeError):
    raise missing_extra("grib", "Reading GRIB") from None

LARGEST_MAP = 2**27  # Points. A few bytes of GRIB can claim billions.
_THREAD_SAFE = "THREADS" in eccodes.codes_get_features(eccodes.CODES_FEATURES_ENABLED)
_LOCK: AbstractContextManager = nullcontext() if _THREAD_SAFE else threading.Lock()
_TEXT_KEYS = ("shortName", "units", "centre", "typeOfLevel", "stepType", "dataType", "stream")
_NUMBER_KEYS = (
    *("level", "topLevel", "bottomLevel", "number"),
    *("discipline", "parameterCategory", "parameterNumber", "indicatorOfParameter"),
    *("derivedForecast", "probabilityType", "percentileValue", "numberOfTimeRange"),
    *("scaledValueOfLowerLimit", "scaleFactorOfLowerLimit"),
    *("scaledValueOfUpperLimit", "scaleFactorOfUpperLimit"),
    *("uvRelativeToGrid", "alternativeRowScanning", "jPointsAreConsecutive", "iScansNegatively"),
)


@dataclass(frozen=True)
class Message:
    """One map: where its bytes are, and the little that differs from one map to the next."""

    path: str
    origin: str
    spans: tuple[slice, ...]  # More than one where maps share the sections of a message.
    time: datetime
    member: int | None
    product: bytes  # The rest of the header, which many messages have in common.
    grid: bytes
    packing: Packing | None

    def _bytes(self, spans: Iterable[slice]) -> list[bytes]:
        pieces = []
        try:
            with io.FileIO(self.path) as file:
                for span in spans:
                    file.seek(span.start)
                    pieces.append(file.read(span.stop - span.start))
                    if len(pieces[-1]) < span.stop - span.start:
                        raise OSError("it has become shorter")
        except OSError as error:
            raise _damaged(self.origin, self.spans[0].start, str(error)) from None
        return pieces

    def data(self) -> bytes:
        pieces = self._bytes(self.spans)
        if len(pieces) == 1:
            return pieces[0]
        length = sum(map(len, pieces)) + 12
        return b"".join([pieces[0], length.to_bytes(8), *pieces[1:], b"7777"])

    @contextmanager
    def handle(self) -> Iterator[int]:
        try:
            with _LOCK:
                handle = eccodes.codes_new_from_message(self.data())
                try:
                    yield handle
                finally:
                    eccodes.codes_release(handle)
        except (eccodes.FunctionNotImplementedError, eccodes.FunctionalityNotEnabledError) as error:
            raise InputError(
                f"{self.origin} uses a GRIB feature that this build of ecCodes lacks ({error}). "
                "Convert it to simple packing or NetCDF, as wgrib2 does."
            ) from None
        except (eccodes.CodesInternalError, OSError, UnicodeError) as error:
            raise _damaged(self.origin, self.spans[0].start, str(error)) from None

    def values(self, size: int) -> np.ndarray:
        if self.packing and self.packing.size == size:
            return self.packing.unpack(*self._bytes([self.packing.span]))
        with self.handle() as handle:
            bits = _get(handle, "bitsPerValue", int) or 0
            if eccodes.codes_get_size(handle, "values") != size or bits > 64:
                raise OSError("its values do not fill its grid")
            eccodes.codes_set_double(handle, "missingValue", np.nan)
            return eccodes.codes_get_values(handle)

    def keys(self) -> dict[str, Any]:
        """What the header says, with `start` and `end` of the step in seconds."""
        with self.handle() as handle:
            keys = {key: _get(handle, key, str) or "unknown" for key in _TEXT_KEYS}
            keys |= {key: _get(handle, key, float) for key in _NUMBER_KEYS}
            if not eccodes.codes_is_defined(handle, "endStep"):  # A satellite or radar image.
                return keys | {"start": 0, "end": 0}
            eccodes.codes_set_string(handle, "stepUnits", "s")
            return keys | {k: eccodes.codes_get_long(handle, f"{k}Step") for k in ("start", "end")}

    def space(self) -> Grid | Cells | str:
        """Where the values lie, or why that is not known."""
        with self.handle() as handle:
            kind = eccodes.codes_get_string(handle, "gridType")
            if kind in ("sh", "unstructured_grid"):
                what = "spherical harmonics" if kind == "sh" else "cells without positions"
                return f"it holds {what}. Ask for it on a latitude-longitude grid"
            if kind == "space_view":
                return "it is a satellite's view of the globe. Regrid it"
            if kind == "reduced_gg" and (eccodes.codes_get_array(handle, "pl") == 1).any():
                raise OSError("a row of its grid has one point")  # ecCodes would end the process.
            if eccodes.codes_get_long(handle, "numberOfPoints") > LARGEST_MAP:
                return f"its maps are over the limit of {LARGEST_MAP:,} points. Cut out a region"
            shape = [_get(handle, key, int) or 0 for key in ("Nj", "Ni")]
            _check_counts(handle, shape)
            scanning = [_get(handle, key, int) for key in ("iScansNegatively", "jScansPositively")]
            if kind.startswith(("lambert", "polar", "mercator", "albers")) and scanning != [0, 1]:
                return "ecCodes misplaces projections that start in the north or east. Regrid it"
            try:
                lat, lon = _read_positions(handle, kind)
            except eccodes.CodesInternalError:
                return f"ecCodes cannot place the points of its {kind} grid. Regrid it"
            shape = shape[::-1] if _get(handle, "jPointsAreConsecutive", int) else shape
        coincide = lat.size != 1 and (lat == lat[:1]).all() and (lon == lon[:1]).all()
        if coincide or not (np.isfinite(lon).all() and (np.abs(lat) < 90.001).all()):
            return "its grid has impossible positions. Download it again"
        if kind == "healpix":
            return Cells(lat, lon, np.full(lat.size, 4 * np.pi / lat.size), kind="HEALPix")
        if shape[0] * shape[1] != lat.size:
            return scattered(lat, lon)
        name = kind.replace("_ll", "").replace("_", " ").replace("lambert", "Lambert")
        return curvilinear(lat.reshape(shape), lon.reshape(shape), name)


def _read_positions(handle: int, kind: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the latitude and longitude of each point, in stored order."""
    if kind != "transverse_mercator":
        lat, lon = (eccodes.codes_get_array(handle, key) for key in ("latitudes", "longitudes"))
        return lat, lon

    # ecCodes does not place this grid. Template 3.12 has centimetres and microdegrees.
    def get_number(key: str) -> float:
        return eccodes.codes_get_double(handle, key)

    is_oblate = get_number("earthIsOblate")
    grid_mapping = {
        "grid_mapping_name": "transverse_mercator",
        "latitude_of_projection_origin": get_number("latitudeOfReferencePoint") / 1e6,
        "longitude_of_central_meridian": get_number("longitudeOfReferencePoint") / 1e6,
        "scale_factor_at_central_meridian": get_number("scaleFactorAtReferencePoint"),
        "false_easting": get_number("XR") / 100,
        "false_northing": get_number("YR") / 100,
        "semi_major_axis": get_number("earthMajorAxisInMetres" if is_oblate else "radius"),
        "semi_minor_axis": get_number("earthMinorAxisInMetres" if is_oblate else "radius"),
    }
    # The scanning flags give the order: some files do not swap the corners to match.
    x, y = (
        np.sort(np.linspace(get_number(f"{axis}1"), get_number(f"{axis}2"), int(get_number(count))))
        / 100
        for axis, count in (("X", "Ni"), ("Y", "Nj"))
    )
    x = x[::-1] if get_number("iScansNegatively") else x
    y = y if get_number("jScansPositively") else y[::-1]
    lat, lon = unproject_grid(x, y, grid_mapping)
    order: Any = "F" if get_number("jPointsAreConsecutive") else "C"
    return lat.ravel(order), lon.ravel(order)


def _check_counts(handle: int, shape: list[int]) -> None:
    """ecCodes ends the process, or hangs, on a grid whose counts contradict each other."""
    size = eccodes.codes_get_size(handle, "values")
    west, east = (
        _get(handle, f"longitudeOf{end}GridPointInDegrees", float) or 0 for end in ("First", "Last")
    )
    if max(abs(west), abs(east)) > 720 and west > -1e99 and east > -1e99:  # -1e100 is "missing".
        raise OSError("its longitudes are impossible")
    if _get(handle, "PLPresent", int):
        counted = eccodes.codes_get_array(handle, "pl").sum()
        consistent = counted == size if east - west > 355 else counted >= size
        consistent &= (_get(handle, "N", int) or 0) <= 8000
    else:
        consistent = shape[0] * shape[1] in (0, size)
    if not consistent or size != eccodes.codes_get_long(handle, "numberOfPoints"):
        raise OSError("its values do not fill its grid")


def _get(handle: int, key: str, kind: type) -> Any:
    return eccodes.codes_get(handle, key, kind) if eccodes.codes_is_defined(handle, key) else None


def _damaged(origin: str, offset: int, cause: str) -> InputError:
    return InputError(
        f"{origin} is truncated or damaged at byte {offset:,} ({cause}). Download it again."
    )


def scan(path: str, origin: str) -> list[Message]:
    """Every map in a file.

    ecCodes takes 0.2 ms to open a header, and skips all but the first map of NOAA's shared
    messages. So the sections are found here, and it sees each kind of header once.
    """
    messages = []
    with io.FileIO(path) as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        end = 0
        while (start := data.find(b"GRIB", end)) >= 0:
            if data.find(b"7777", end, start) >= 0:
                raise _damaged(origin, end, "a message has lost its start")
            try:
                read = _edition_1 if data[start + 7] == 1 else _edition_2
                end, maps = read(data, start)
                messages += [Message(path, origin, *found) for found in maps]
            except _InvalidDateError as error:
                raise InputError(
                    f"{origin}: the message at byte {start:,} is dated {error}, which is no "
                    "calendar date. Give it one, as grib_set -s dataDate= does."
                ) from None
            except (ValueError, LookupError, OverflowError, TypeError):
                raise _damaged(origin, start, "a message is incomplete") from None
        rest = data[end : end + 4096].strip(b"\0\r\n\3 ")
        if rest and (b"GRIB".startswith(rest) or data.find(b"7777", end) >= 0):
            raise _damaged(origin, end, "a message is incomplete")
    return messages


class _InvalidDateError(Exception):
    """A complete message has an impossible reference time, as some climatologies do."""


def _make_time(*fields: int) -> datetime:
    try:
        return datetime(*fields)  # type: ignore[arg-type]
    except ValueError:
        raise _InvalidDateError("-".join(map(str, fields))) from None


def _number(data: mmap.mmap, start: int, size: int) -> int:
    return int.from_bytes(data[start : start + size])


def _check_end(data: mmap.mmap, end: int) -> None:
    if data[end - 4 : end] != b"7777":
        raise ValueError


def _edition_1(data: mmap.mmap, start: int) -> tuple[int, list[tuple]]:
    length, at = _number(data, start + 4, 3), start + 8
    product = bytearray(data[at : (at := at + _number(data, at, 3))])
    grid = data[at : (at := at + _number(data, at, 3))] if product[7] & 128 else bytes(product[4:7])
    if product[7] & 128 and 32 + 4 * (grid[3] % 255) > len(grid):  # Its vertical coordinates.
        raise ValueError
    at += _number(data, at, 3) if product[7] & 64 else 0
    if length >> 23 and (excess := _number(data, at, 3)) < 120:  # ECMWF's way past 8 MB.
        length, packing = (length & 0x7FFFFF) * 120 - excess + 4, None
    elif 11 <= _number(data, at, 3) <= start + length - at:  # The last section must fit.
        packing = packing_1(bytes(product), data[at : at + 11], at)
    else:
        raise ValueError
    _check_end(data, start + max(length, 12))
    time = _make_time(100 * (product[24] - 1) + product[12], *product[13:17])
    product[12:17], product[24], member = bytes(5), 0, None
    if product[4] == 98 and len(product) > 50 and product[40] in (1, 30, 36):  # ECMWF's labels.
        member, product[49] = product[49], 0
    spans = (slice(start, start + length),)
    return start + length, [(spans, time, member, bytes(product), grid, packing)]


def _edition_2(data: mmap.mmap, start: int) -> tuple[int, list[tuple]]:
    end, at = start + max(_number(data, start + 8, 8), 20), start + 16
    _check_end(data, end)
    sections: dict[int, slice] = {}
    maps: list[tuple] = []
    bitmap = None
    while at < end - 4:
        size, number = _number(data, at, 4), data[at + 4]
        if size < 5 or at + size > end - 4 or not 1 <= number <= 7:
            raise ValueError
        sections[number] = slice(at, at + size)
        if number == 5:
            _check_packing(data[sections[5]])
        if number == 6:  # 254 means the bitmap before.
            bitmap = sections[6] if data[at + 5] == 0 else bitmap
            sections[6] = bitmap if bitmap and data[at + 5] == 254 else sections[6]
        at += size
        if number == 7:
            spans = slice(start, start + 8), *(sections[n] for n in sorted(sections))
            spans = (slice(start, end),) if not maps and at == end - 4 else spans
            packing = packing_2(data[sections[5]], data[sections[6].start + 5] != 255, sections[7])
            maps.append((spans, *_header_2(data, start, sections), data[sections[3]], packing))
    return end, maps


def _check_packing(section: bytes) -> None:
    """ecCodes ends the process on complex packing with too many groups, or too many bits."""
    if int.from_bytes(section[9:11]) in (2, 3):
        values, groups = int.from_bytes(section[5:9]), int.from_bytes(section[31:35])
        if groups > max(values, 1) or max(section[35], section[36], section[46]) > 64:
            raise ValueError


def _header_2(
    data: mmap.mmap, start: int, sections: dict[int, slice]
) -> tuple[datetime, int | None, bytes]:
    identity, product = data[sections[1]], bytearray(data[sections[4]])
    time = _make_time(int.from_bytes(identity[12:14]), *identity[14:19])
    template, member = int.from_bytes(product[7:9]), None
    if template in (1, 11):
        member, product[35] = product[35], 0
    if end_date := {8: slice(34, 41), 11: slice(37, 44)}.get(template):
        product[end_date] = bytes(7)
    local = data[sections[2]] if 2 in sections else b""
    return (
        time,
        member,
        data[start + 6 : start + 8] + identity[:12] + identity[19:] + local + product,
    )
