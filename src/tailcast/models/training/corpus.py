"""Training data: whole frames, split by time, with statistics of the training part."""

import hashlib
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tailcast.arguments import several
from tailcast.errors import InputError
from tailcast.models.channels import check_range, evident_units
from tailcast.models.schedule import Moment, all_times, commonest_gap, within
from tailcast.models.task import Channel
from tailcast.models.task_json import channels_to_json, grid_to_json
from tailcast.models.training import moments
from tailcast.models.training.frames import Frames, read_frames
from tailcast.models.training.inputs import Inputs, open_inputs
from tailcast.models.training.recipe import Moments, Part
from tailcast.sources import Field
from tailcast.weather.times import (
    DURATION,
    HOUR,
    TIME,
    duration_text,
    parse_moment,
    period_text,
    positions,
    time_text,
)
from tailcast.weather.variables import describe
from tailcast.wording import counted

MEMORY = 2**29  # Bytes. Larger data is decoded into a scratch file.

_VALIDATION_SHARE, _LONGEST_VALIDATION, _FEWEST_VALIDATION_FRAMES = 0.08, 548 * 24 * HOUR, 16


def open_corpus(
    data: Any,
    *,
    variables: Sequence[str] = (),
    start: Moment | None = None,
    end: Moment | None = None,
    validate_from: Moment | None = None,
    like: Sequence[Channel] = (),
    memory: int = MEMORY,
    scratch: Path | None = None,
    go_on: Callable[[float, int], bool] = lambda share, size: True,
) -> "FrameCorpus":
    """Read gridded `data`, one source or several, once.

    Channels that `like` names take its units and windows. Data of over `memory` bytes is kept in a
    nameless file in `scratch`. Reading runs back from the latest time. `go_on` is told the share
    done and the bytes that it fills, and can end it early.
    """
    split = None if validate_from is None else parse_moment(validate_from)
    inputs = open_inputs(data, several(variables), like)
    times = _shared_times(inputs, start, end)
    if split is not None and not times[0] < split <= times[-1]:
        raise InputError(
            f"{inputs.origin} covers {period_text(times)}. Choose a --validate-from within that."
        )
    size = 4 * times.size * len(inputs.fields) * inputs.grid.size
    frames = read_frames(
        inputs.fields,
        inputs.grid,
        times,
        memory=memory,
        scratch=scratch,
        go_on=lambda share: go_on(share, 0 if size <= memory else int(share * size)),
    )
    if frames.times.size == times.size:
        return FrameCorpus(inputs, frames, split)
    inputs.notes.append(
        shortened := f"Only the latest {frames.times.size:,} of {counted(times.size, 'frame')} "
        f"were read, from {time_text(frames.times[0])} on. To use all {size / 1e9:,.1f} GB, allow "
        "more --minutes, or more disk space beside the output."
    )
    try:
        return FrameCorpus(inputs, frames, split, cut_at=frames.times[0])
    except InputError as error:
        raise InputError(f"{error} {shortened}") from None


class FrameCorpus:
    """A `recipe.Corpus`."""

    def __init__(
        self,
        inputs: Inputs,
        frames: Frames,
        split: np.datetime64 | None,
        cut_at: np.datetime64 | None = None,
    ) -> None:
        self.origin, self.grid, self.notes = inputs.origin, inputs.grid, inputs.notes
        self.simulated = any(field.simulated for field in inputs.fields)
        self.cut_at = cut_at  # The first time read, if earlier ones had to be left out.
        self._shape = len(inputs.fields), self.grid.latitudes.size, self.grid.longitudes.size
        self.statics = tuple(inputs.statics)
        maps = np.array(list(inputs.statics.values()), np.float32)
        self.static_maps = maps.reshape(-1, *self._shape[1:])
        self._frames = frames.take(_whole(inputs, frames))
        self.channels = tuple(map(self._channel, inputs.fields, self._frames.survey.T))
        times = self._frames.times
        self.step = commonest_gap(frames.times) if frames.times.size > 1 else HOUR
        cut = _default_cut(times) if split is None else np.searchsorted(times, split)
        self._parts = {"training": slice(cut), "validation": slice(cut, None)}
        self._check_parts()
        if breaks := np.flatnonzero(np.diff(times) > self.step).tolist():
            self.notes.append(
                f"The data has {counted(len(breaks), 'gap')} in time, the first after "
                f"{time_text(times[breaks[0]])}. No sample spans one."
            )
        self._moments: Moments | None = None
        self._changes: dict[np.timedelta64, np.ndarray] = {}

    def times(self, part: Part) -> np.ndarray:
        return self._frames.times[self._parts[part]]

    def starts(self, part: Part, offsets: np.ndarray) -> np.ndarray:
        offsets = np.asarray(offsets).astype(DURATION).ravel()
        if (odd := offsets[(offsets % self.step).astype(bool)]).size:
            raise InputError(
                f"{self.origin} has a frame every {duration_text(self.step)}, so a model cannot "
                f"learn a step or lead of {duration_text(abs(odd[0]))}. Choose a multiple."
            )
        steps = offsets // self.step
        back, ahead = -steps.min(initial=0), steps.max(initial=0)
        times = self.times(part)
        # Sorted by their place within a step, frames that follow one another are neighbours.
        times = times[np.argsort(times.astype(int) % self.step.astype(int), kind="stable")]
        run = np.cumsum(np.diff(times, prepend=times[:1]) != self.step)
        first = np.arange(times.size - back - ahead)
        return np.sort(times[first[run[first] == run[first + back + ahead]] + back])

    def read(self, times: np.ndarray) -> np.ndarray:
        times = np.asarray(times, TIME)
        index = positions(times.ravel(), self._frames.times)
        if (index < 0).any():
            raise KeyError(f"There is no whole frame at {time_text(times.flat[index.argmin()])}.")
        return self._frames.shelf.get(self._frames.rows[index]).reshape(*times.shape, *self._shape)

    def moments(self) -> Moments:
        if not self._moments:
            survey = self._frames.survey[self._parts["training"]]
            self._moments = moments.measure(self.read, self.times("training"), survey)
        return self._moments

    def change_spread(self, lead: np.timedelta64) -> np.ndarray:
        if lead not in self._changes:
            starts = self.starts("training", np.array([lead]))
            if not starts.size:
                raise InputError(
                    f"The training part of {self.origin} has no unbroken {duration_text(lead)}. "
                    "Give more data, or choose a shorter step or leads."
                )
            self._changes[lead] = moments.change_spread(self.read, starts, lead)
        return self._changes[lead].copy()

    def periods(self) -> list[tuple[np.datetime64, np.datetime64]]:
        """The first and last time of each stretch of either part. Short gaps are bridged."""
        times = self._frames.times
        breaks = np.flatnonzero(np.diff(times) > max(self.step, 30 * 24 * HOUR)) + 1
        return [(stretch[0], stretch[-1]) for stretch in np.split(times, breaks)]

    def fingerprint(self) -> str:
        """Changes with any value, time, point or channel."""
        described = json.dumps([channels_to_json(self.channels), grid_to_json(self.grid)])
        arrays = self._frames.times, self._frames.survey["checksum"], self.static_maps
        return hashlib.sha256(
            described.encode() + b"".join(a.tobytes() for a in arrays)
        ).hexdigest()

    def _channel(self, field: Field, survey: np.ndarray) -> Channel:
        extremes = survey["least"].min(), survey["most"].max()
        check_range(field, *extremes)
        units = field.units or evident_units(field, *extremes)
        if units and not field.units:
            self.notes.append(f"{field.variable} states no units. Its values are those of {units}.")
        window = None if field.windows is None else field.windows[0]
        statistic = None if describe(field.variable).has_window else field.statistic
        return Channel(field.variable, units, window, bool(survey["missing"][0]), statistic)

    def _check_parts(self) -> None:
        parts: tuple[Part, ...] = ("training", "validation")
        for part in parts:
            if not self.starts(part, np.array([-1, 1]) * self.step).size:
                raise InputError(
                    f"{self.origin} has {counted(self._frames.times.size, 'whole frame')} "
                    f"({period_text(self._frames.times)}), and the {part} part has no three in a "
                    f"row, {duration_text(self.step)} apart. Give more evenly spaced times, or "
                    "move --validate-from."
                )


def _shared_times(inputs: Inputs, start: Moment | None, end: Moment | None) -> np.ndarray:
    """The times from `start` to `end` that every variable has."""
    wanted = within(all_times(inputs.fields), start, end, inputs.origin)
    held = [positions(wanted, field.times) >= 0 for field in inputs.fields]
    times = wanted[np.all(held, axis=0)]
    rarest = inputs.fields[np.sum(held, axis=1).argmin()].variable
    if not times.size:
        raise InputError(
            f"{inputs.origin} has no time with all of its variables; {rarest} has the fewest. "
            "Choose those that go together with --variable."
        )
    if times.size < wanted.size:
        inputs.notes.append(
            f"{wanted.size - times.size:,} of {counted(wanted.size, 'time')} lack a variable, most "
            f"often {rarest}, and are left out."
        )
    return times


def _whole(inputs: Inputs, frames: Frames) -> np.ndarray:
    """Which frames lack no values beyond each channel's fixed mask, which is its commonest."""
    whole = np.ones(frames.times.size, bool)
    for field, survey in zip(inputs.fields, frames.survey.T, strict=True):
        usual = survey["missing"] < inputs.grid.size
        if usual.any():
            patterns, counts = np.unique(survey["pattern"][usual], return_counts=True)
            usual &= survey["pattern"] == patterns[counts.argmax()]
        if usual.all():
            continue
        first = time_text(frames.times[usual.argmin()])
        found = (
            f"{field.variable} has missing values, beyond any fixed mask, in {(~usual).sum():,} of "
            f"{counted(usual.size, 'frame')}, the first at {first}."
        )
        whole &= usual
        if whole.mean() < 0.5:
            raise InputError(
                f"{inputs.origin}: {found} That leaves under half of the data. Choose other "
                "variables with --variable, or a complete period with --start and --end."
            )
        inputs.notes.append(f"{found} These count as gaps in time.")
    return whole


def _default_cut(times: np.ndarray) -> int:
    share = round(_VALIDATION_SHARE * times.size)
    recent = int(np.sum(times > times[-1] - _LONGEST_VALIDATION))
    return times.size - max(min(share, recent), min(_FEWEST_VALIDATION_FRAMES, times.size // 4))
