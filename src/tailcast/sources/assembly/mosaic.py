"""Which part holds each (time, lead, member) of a field, and reading across the parts."""

import math
from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from tailcast.sources.assembly.parts import JoinError, Part
from tailcast.sources.field import Chunks, as_slice
from tailcast.sources.scratch import Scratch
from tailcast.sources.tracing import tracer
from tailcast.weather.times import duration_text, time_text

_LARGEST_BLOCK = 2**27  # Values kept so that reading a map piece by piece decodes it once.
_LARGEST_TABLE = 2**27
_FIRST = np.zeros(1, int)


class Mosaic:
    """`owner`, `row` and `column` give each map's part, and its time and lead within that part.

    They are (time, lead, member). Where every part has every member, one entry stands for all.
    """

    def __init__(
        self, parts: list[Part], times: np.ndarray, leads: np.ndarray, labels: list
    ) -> None:
        self.parts, self.members, self.scratch = parts, len(labels), Scratch()
        self.dtype = np.result_type(*{part.dtype for part in parts})
        position = {label: i for i, label in enumerate(labels)}
        self.member_places = [np.array([position[m] for m in p.members or ()]) for p in parts]
        whole = all(places.size == self.members for places in self.member_places)
        shape = times.size, leads.size, 1 if whole else self.members
        if math.prod(shape) > _LARGEST_TABLE:
            raise JoinError(
                f"{parts[0].origin}: {times.size:,} starts by {leads.size:,} leads by "
                f"{self.members:,} members is over the limit of {_LARGEST_TABLE:,} maps. "
                "Name fewer files."
            )
        self.owner = np.full(shape, -1, np.int32)
        self.row, self.column = np.zeros((2, *shape), np.int32)
        time_places = _places(times, [part.times for part in parts])
        lead_places = _places(leads, [part.lead_axis for part in parts])
        every = list(zip(time_places, lead_places, self.member_places, strict=True))
        for number, (t, lead, members) in enumerate(every):
            _check_unique(parts[number], t, lead, members)
            self._enter(number, t, lead, _FIRST if whole else members)
        self.plain = len(parts) == 1 and all((np.diff(index) > 0).all() for index in every[0])

    def _enter(self, number: int, t: np.ndarray, lead: np.ndarray, members: np.ndarray) -> None:
        cells = t[:, None, None], lead[:, None], members
        if (earlier := (taken := self.owner[cells]).max()) >= 0:
            at = np.argwhere(taken == earlier)[0]
            raise _overlap(self.parts[earlier], self.parts[number], at)
        self.owner[cells] = number
        if t.size > 1 or lead.size > 1:
            self.row[cells] = np.arange(t.size)[:, None, None]
            self.column[cells] = np.arange(lead.size)[:, None]

    def read(self, times: np.ndarray, leads: np.ndarray, points: slice) -> np.ndarray:
        shape = times.size, leads.size, self.members, points.stop - points.start
        if 0 in shape:
            return np.empty(shape, self.dtype)
        if self.plain:
            return self.parts[0].read(times, leads, points, self.scratch)
        size, request = self.parts[0].space.size, (times.tobytes(), leads.tobytes())
        if self.parts[0].chunks != Chunks() or math.prod(shape[:3]) * size > _LARGEST_BLOCK:
            return self._gather(times, leads, points)
        held, block = self.scratch.holds.pop("joined", (None, None))
        if held != request:
            block = self._gather(times, leads, slice(0, size))
        self.scratch.holds["joined"] = request, block
        return block[..., points]

    def trace(self, times: np.ndarray, leads: np.ndarray, points: slice) -> Iterator[Any]:
        for part, rows, columns, place in self._shares(times, leads):
            yield from tracer(part.read, place)(rows, columns, points)

    def _shares(self, times: np.ndarray, leads: np.ndarray) -> Iterator[tuple]:
        """Each part that is asked for, its own times and leads, and where its values go."""
        if self.plain:
            place = np.arange(times.size), np.arange(leads.size), self.member_places[0]
            yield self.parts[0], times, leads, place
            return
        cells = times[:, None], leads
        owner = self.owner[cells]
        order = np.argsort(owner, axis=None, kind="stable")
        numbers, starts = np.unique(owner.flat[order], return_index=True)
        own = [table[cells].flat[order] for table in (self.row, self.column)]
        indices = np.stack([*own, *np.unravel_index(order, owner.shape)[:2]])
        spans = pairwise([*starts.tolist(), order.size])
        for number, (start, stop) in zip(numbers.tolist(), spans, strict=True):
            if number >= 0:
                rows, columns, t, lead = (indices[i, start:stop] for i in range(4))
                if rows.size > 1:
                    rows, t_at = np.unique(rows, return_index=True)
                    columns, lead_at = np.unique(columns, return_index=True)
                    t, lead = t[t_at], lead[lead_at]
                yield self.parts[number], rows, columns, (t, lead, self.member_places[number])

    def _gather(self, times: np.ndarray, leads: np.ndarray, points: slice) -> np.ndarray:
        shape = times.size, leads.size, self.members, points.stop - points.start
        out = self.scratch.empty("joined", shape, self.dtype)
        if (absent := self.owner[times[:, None], leads] < 0).any():
            out[np.broadcast_to(absent, shape[:3])] = np.nan
        for part, rows, columns, place in self._shares(times, leads):
            values = part.read(rows, columns, points, self.scratch)
            spans = tuple(map(as_slice, place))
            if not all(isinstance(span, slice) for span in spans):
                out[np.ix_(*place)] = values
            elif values.shape == shape and values.dtype == self.dtype:
                return values
            else:
                out[spans] = values
        return out


def _places(axis: np.ndarray, labels: list[np.ndarray]) -> list[np.ndarray]:
    """Where each part's labels lie on the joined axis."""
    index = np.searchsorted(axis, np.concatenate(labels))
    return [index[a:b] for a, b in pairwise(accumulate((own.size for own in labels), initial=0))]


def _check_unique(part: Part, t: np.ndarray, lead: np.ndarray, members: np.ndarray) -> None:
    if (at := _repeated(t)) is not None:
        raise _twice(part, f"the time {time_text(part.times[at])}")
    if (at := _repeated(lead)) is not None:
        raise _twice(part, f"the lead {duration_text(part.lead_axis[at])}")
    if (at := _repeated(members)) is not None:
        raise _twice(part, f"member {(part.members or ())[at]}")


def _repeated(index: np.ndarray) -> int | None:
    if index.size < 2 or (counts := np.bincount(index - index.min())).max() < 2:
        return None
    return int(np.argmax(index == index.min() + counts.argmax()))


def _twice(part: Part, what: str) -> JoinError:
    return JoinError(f"{part.origin} has duplicates: {what} is there twice. Keep each once.")


def _overlap(earlier: Part, part: Part, at: np.ndarray) -> JoinError:
    what = f"{part.variable} at {part.case_text(part.times[at[0]], part.lead_axis[at[1]])}"
    if earlier.origin == part.origin:
        return _twice(part, what)
    return JoinError(
        f"{earlier.origin} and {part.origin} overlap: both hold {what}. Leave one out, or add "
        "#member=file if each file is another member."
    )
