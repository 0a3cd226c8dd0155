"""The states that a model starts from: found, checked once through, and then read by batch."""

import hashlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from tailcast.errors import InputError
from tailcast.models import maps
from tailcast.models.channels import check_range, find_inputs
from tailcast.models.schedule import all_times
from tailcast.models.task import Channel, Task
from tailcast.pairing.fields import read_at
from tailcast.sources import Field, open_fields
from tailcast.sources.writing.writer import spans
from tailcast.weather.space import Grid
from tailcast.weather.times import duration_text, period_text, time_text
from tailcast.weather.units import conversion
from tailcast.wording import listing

_BATCH_VALUES = 2**23
_LARGE_MAP = 2**15  # Values, over all members.
_MOST_STRAY = 0.01  # The share of points at which a fixed mask may differ, as along a coast.
_SEA = "sea_surface_temperature"
_Result = TypeVar("_Result")


class Initial:
    def __init__(self, thing: Any, task: Task) -> None:
        found = open_fields(thing, "truth")
        fields = find_inputs(found, task.inputs)
        self.task, self.source, self.origin = task, thing, fields[0].origin
        self.grid = task.grid or _global_grid(fields)
        self.times = all_times(fields)
        self.states = _states(fields)
        self.simulated = any(field.simulated for field in fields)
        irrelevant = {f"Left out: {reason}" for reason in found.refused.values()}
        self.notes = [note for f in fields for note in f.notes if note not in irrelevant]
        self._large = [field.space.size * field.members > _LARGE_MAP for field in fields]
        self.fields = [maps.on_grid(field, self.grid) for field in fields]
        if (held := maps.canonical_grid(fields[0])).size > self.grid.size:
            self.notes.append(f"Of the {held}, only {maps.grid_text(self.grid)} is used.")

        seas = [i for i, channel in enumerate(task.inputs) if channel.gaps and channel.name == _SEA]
        fixed = maps.static_maps(thing, found, self.grid) if task.statics or seas else {}
        self.statics = self._statics(fixed)
        for sea in seas:
            self.fields[sea] = self._without_land(self.fields[sea], fixed.get(maps.LAND))
        self._digest = hashlib.sha256(self.statics.tobytes())
        self._held: tuple[bytes, np.ndarray] | None = None

    @property
    def digest(self) -> str:
        """Of every value that `usable` has read, however it was stored."""
        return self._digest.hexdigest()

    def _statics(self, fixed: dict[Channel, np.ndarray]) -> np.ndarray:
        by_name = {channel.name: channel for channel in fixed}
        statics = np.empty((len(self.task.statics), self.grid.size), np.float32)
        for row, wanted in zip(statics, self.task.statics, strict=True):
            if (held := by_name.get(wanted.name)) is None or not np.isfinite(fixed[held]).all():
                raise InputError(
                    f"{self.origin} has no complete {wanted.name} map, which the model reads. Add "
                    "it with another --initial. In ERA5's single levels, the land-sea mask is "
                    "'lsm' and the surface geopotential 'z'."
                )
            row[:] = conversion(held.units, wanted.units or held.units)(fixed[held]).ravel()
        return self.grid.unflatten(statics)

    def _without_land(self, field: Field, fraction: np.ndarray | None) -> Field:
        """Operational analyses fill the land with a number, where ERA5 leaves it missing."""
        land = np.zeros(self.grid.size, bool) if fraction is None else fraction.ravel() > 0.5
        note = f"{_SEA} has values over land, as operational analyses do. They are masked."

        def read(times: np.ndarray, leads: np.ndarray, points: slice) -> np.ndarray:
            values = field.read(times, leads, slice(0, land.size))
            filled = ~np.isnan(values[..., land] if land.any() else values).any(-1, keepdims=True)
            if filled.any() and land.any():
                values = np.where(filled & land, np.nan, values)
                self.notes += [note] * (note not in self.notes)
            elif filled.any() and fraction is None:
                _refuse_placeholder(field, values[filled[..., 0]][0])
            return values[..., points]

        return replace(field, read=read)

    def usable(self, starts: np.ndarray) -> np.ndarray:
        """The starts that have all frames of every input. Reads them all, to refuse bad values."""
        offsets = self.task.offsets
        times = np.unique(starts[:, None] + offsets).astype(starts.dtype)
        whole, patchy = np.ones(times.size, bool), ""
        for index, field in enumerate(self.fields):
            present = self._lightly(index, partial(self._survey, index, times))
            if index and (whole & ~present).any():
                patchy = f" of {field.variable}"
            whole &= present
        kept = np.isin(starts[:, None] + offsets, times[whole]).all(axis=1)
        before = " or ".join(duration_text(-offset) for offset in offsets[-2::-1])
        lack = f"a map{patchy} at the start" + (f" or {before} before it" if before else "")
        if not kept.any():
            raise InputError(
                f"The model reads times {duration_text(self.task.frame_gap)} apart. "
                f"In {self.origin} "
                f"({period_text(self.times)}), every start lacks {lack}. Give data with those "
                "times, or choose other starts."
            )
        if not kept.all():
            self.notes.append(
                f"Left out {np.sum(~kept):,} of {starts.size:,} starts for want of {lack}: "
                f"{listing(map(time_text, starts[~kept]), 6)}."
            )
        return starts[kept]

    def _survey(self, index: int, times: np.ndarray) -> np.ndarray:
        """Which times have a map of one input. A map that is all NaN counts as absent."""
        field, present = self.fields[index], np.zeros(times.size, bool)
        mask = None  # Where the first map is missing, if the model expects a fixed mask.
        for span in spans(times.size, max(1, _BATCH_VALUES // (field.members * self.grid.size))):
            values = read_at(field, times[span], slice(0, self.grid.size))
            missing = np.isnan(values)
            present[span] = here = ~missing.all(axis=2).any(axis=1)
            if not self.task.inputs[index].gaps and missing[here].any():
                raise self._hole(field, times[span][here], missing[here])
            if here.any():
                values, missing = values[here], missing[here]
                mask = missing[0, 0] if mask is None else mask
                strays = (missing != mask).mean(axis=2).max(axis=1)
                note = f"A few gaps in {field.variable} come and go. Its forecast has them too."
                self.notes += [note] * bool(strays.any() and note not in self.notes)
                if (moved := strays > _MOST_STRAY).any():
                    raise InputError(
                        f"{field.origin}: {field.variable} is missing at other points at "
                        f"{time_text(times[span][here][moved][0])} than at "
                        f"{time_text(times[present][0])}, and the model expects a fixed mask. "
                        "Fill the holes, or avoid them with --start and --end."
                    )
                check_range(field, float(np.nanmin(values)), float(np.nanmax(values)))
                self._digest.update(np.ascontiguousarray(values, np.float32).data)
        return present

    def _hole(self, field: Field, times: np.ndarray, missing: np.ndarray) -> InputError:
        time, member, point = np.unravel_index(missing.argmax(), missing.shape)
        return InputError(
            f"{field.origin}: {field.variable} is missing at {missing[time, member].sum():,} of "
            f"{self.grid.size:,} points at {time_text(times[time])}, the first at "
            f"{self.grid.lat[point]:g} N, {self.grid.lon[point]:g} E. The model needs whole maps. "
            "Fill them, or avoid that time with --start and --end."
        )

    def frames(self, starts: np.ndarray, members: np.ndarray) -> np.ndarray:
        """New (run, frame, input, lat, lon) maps for the runs with these starts and members."""
        wanted = (starts[:, None] + self.task.offsets).astype(starts.dtype)
        times, time_at = np.unique(wanted, return_inverse=True)
        cells = time_at.reshape(wanted.shape) * self.states + members[:, None] % self.states
        needed, at = np.unique(cells, return_inverse=True)
        request = times.tobytes() + needed.tobytes()
        if not self._held or self._held[0] != request:  # Else more members of the same start.
            self._held = None
            self._held = request, self._read(times, *np.divmod(needed, self.states))
        return self.grid.unflatten(self._held[1][at.reshape(wanted.shape)])

    def _read(self, times: np.ndarray, time_at: np.ndarray, states: np.ndarray) -> np.ndarray:
        out = np.empty((states.size, len(self.fields), self.grid.size), np.float32)
        for index, field in enumerate(self.fields):
            values = self._lightly(index, partial(read_at, field, times, slice(0, self.grid.size)))
            out[:, index] = values[time_at, states % field.members]
        return out

    def _lightly(self, index: int, read: Callable[[], _Result]) -> _Result:
        """A field keeps its last chunks for as long as the thread that read them lives. Where a
        chunk holds every level, that would come to gigabytes over a large model's inputs."""
        if not self._large[index]:
            return read()
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(read).result()


def _global_grid(fields: list[Field]) -> Grid:
    coarsest = min(fields, key=lambda field: field.space.size)
    if not maps.is_global(grid := maps.canonical_grid(coarsest)):
        raise InputError(
            f"The model is global, and {coarsest.origin} has {coarsest.variable} only on "
            f"{maps.grid_text(grid)}. Give data for the whole globe."
        )
    return grid


def _states(fields: list[Field]) -> int:
    """How many initial states there are. An input with only one is shared by all."""
    largest = max(fields, key=lambda field: field.members)
    if odd := next((f for f in fields if f.members not in (1, largest.members)), None):
        raise InputError(
            f"{odd.origin} has {largest.members} members of {largest.variable} but {odd.members} "
            f"of {odd.variable}. Give the same members of each."
        )
    return largest.members


def _refuse_placeholder(field: Field, values: np.ndarray) -> None:
    numbers, counts = np.unique(values, return_counts=True)
    if counts.max() > max(1, 0.1 * values.size):
        raise InputError(
            f"{field.origin}: {_SEA} seems to hold {numbers[counts.argmax()]:g} over land, where "
            "the model expects NaN. Add a land-sea mask with another --initial."
        )
