"""Persistence and climatology. Neither computes anything: each says which past time to repeat."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from tailcast.errors import InputError
from tailcast.models.schedule import all_times
from tailcast.sources.field import Field
from tailcast.sources.time_support import get_availability_delay, get_time_step
from tailcast.sources.writing.writer import Block, Layout
from tailcast.weather.times import duration_text, period_text, positions, time_text

# From starts and leads to the (start, lead, member) times to repeat; NaT for none.
LookUp = Callable[[np.ndarray, np.ndarray], np.ndarray]

_DAY = np.timedelta64(1, "D")
_FEWEST_YEARS = 2
_BATCH_VALUES = 8_000_000


@dataclass(frozen=True, eq=False)
class Baseline:
    starts: np.ndarray
    members: int | None
    look_up: Mapping[str, LookUp]  # For each variable.
    notes: tuple[str, ...] = ()


def persistence(starts: np.ndarray, fields: Mapping[str, Field]) -> Baseline:
    """Repeat each variable's latest value whose interval has ended at the init time."""
    look_up, notes = {}, []
    for name, field in fields.items():
        lag = get_availability_delay(field)
        if lag and (step := get_time_step(field)):
            lag = -(-lag // step) * step
            notes.append(
                f"{name} repeats the value dated {duration_text(lag)} before each start, the "
                "latest whose interval has certainly ended."
            )
        look_up[name] = partial(_get_lagged_init_times, lag=lag)
    return Baseline(starts, None, look_up, tuple(notes))


def _get_lagged_init_times(
    starts: np.ndarray, leads: np.ndarray, lag: np.timedelta64
) -> np.ndarray:
    return np.tile(starts[:, None, None] - lag, (leads.size, 1))


def climatology(
    starts: np.ndarray,
    leads: np.ndarray,
    past: Mapping[str, Sequence[Field]],
    *,
    members: int | None,
) -> Baseline:
    """An ensemble of the latest `members` years before each start, or of all of them."""
    fewest = min(members or _FEWEST_YEARS, _FEWEST_YEARS)
    years = {name: _years(pieces) for name, pieces in past.items()}
    surveys = [_survey(starts, leads, pieces, members, fewest) for pieces in past.values()]
    usable = np.any([usable for usable, _ in surveys], axis=0)
    size = max(size for _, size in surveys)
    notes: tuple[str, ...] = ()
    if not usable.all():
        notes = (
            f"Left out {np.sum(~usable):,} of {starts.size:,} starts "
            f"({period_text(starts[~usable])}), which have fewer than {fewest} earlier years. "
            "To keep them, give earlier years with --history PATH.",
        )
    look_up = {name: partial(_past_years, years=years[name], members=size) for name in past}
    return Baseline(starts[usable], size, look_up, notes)


def _years(pieces: Sequence[Field]) -> np.ndarray:
    return np.unique(all_times(pieces).astype("datetime64[Y]"))[::-1]


def _survey(
    starts: np.ndarray, leads: np.ndarray, past: Sequence[Field], members: int | None, fewest: int
) -> tuple[np.ndarray, int]:
    """Which starts have the `fewest` years of one variable, and how many members it fills."""
    times, years = all_times(past), _years(past)
    most = min(members or years.size, years.size)
    by_start, by_lead, filled = np.zeros(starts.size, int), [], []
    for lead in leads:
        wanted = _past_years(starts, lead[None], years=years, members=most)
        found = positions(wanted[:, 0], times) >= 0
        by_start = np.maximum(by_start, found.sum(axis=1))
        by_lead.append(bool(found.any()))
        filled.append(found.any(axis=0))
    usable = by_start >= fewest
    size = int(np.flatnonzero(np.any(filled, axis=0)).max(initial=-1)) + 1
    held = f"{', '.join(dict.fromkeys(f.origin for f in past))} ({period_text(times)})"
    if not usable.any():
        raise InputError(
            f"Climatology needs at least {fewest} earlier years at a forecast's date and hour, "
            f"and {held} has at most {by_start.max()}. Give earlier years with --history PATH."
        )
    if members and size < members:
        raise InputError(
            f"{members} members need {members} earlier years, and {held} has {size}. "
            "Lower --members, or give more years with --history PATH."
        )
    if not all(by_lead):
        raise InputError(
            f"{held} has no past value at the hour that a lead of "
            f"{duration_text(leads[by_lead.index(False)])} reaches. Change --step to match it."
        )
    return usable, size


def _past_years(
    starts: np.ndarray, leads: np.ndarray, *, years: np.ndarray, members: int
) -> np.ndarray:
    """Each valid time's date and hour in `years` (latest first), from the first not after the
    start. 29 February becomes 28 February in years without one."""
    valid = starts[:, None] + leads
    month, day = valid.astype("datetime64[M]"), valid.astype("datetime64[D]")
    firsts = (years + np.arange(13).astype("timedelta64[M]")[:, None]).astype("datetime64[D]")
    row = month.astype(int) % 12
    date = np.minimum(firsts[row] + (day - month)[..., None], firsts[row + 1] - _DAY)
    same = date + (valid - day)[..., None]
    year = (same > starts[:, None, None]).sum(axis=-1, keepdims=True) + np.arange(members)
    chosen = np.take_along_axis(same, np.minimum(year, years.size - 1), axis=-1)
    return np.where(year < years.size, chosen, np.datetime64("NaT", "s"))


def replay(
    look_up: LookUp, layout: Layout, past: Sequence[Field], dtype: np.dtype, scratch: Path
) -> Iterator[tuple[Block, np.ndarray]]:
    """The (start, lead, member, point) values of each block of one variable.

    A past map is repeated many times and in no useful order, so those needed are first decoded,
    once each, into the file `scratch`.
    """
    blocks, times = layout.blocks(), all_times(past)

    def rows(block: Block, among: np.ndarray) -> np.ndarray:
        wanted = look_up(layout.starts[block.starts], layout.leads[block.leads])
        return positions(wanted, among)

    needed = np.zeros(times.size + 1, bool)  # The spare last entry takes the -1 of absent times.
    for block in blocks:
        needed[rows(block, times)] = True
    times, points = times[needed[:-1]], layout.space.size
    batch = max(1, _BATCH_VALUES // points)
    with scratch.open("wb") as file:
        for first in range(0, times.size, batch):
            file.write(_read(past, times[first : first + batch], dtype).data)
        file.write(np.full(points, np.nan, dtype).data)  # Likewise.
    for block in blocks:
        # Mapped afresh each time, so that the pages touched do not add up in this process.
        maps = np.memmap(scratch, dtype, "r", shape=(times.size + 1, points))
        yield block, np.asarray(maps[rows(block, times), block.points])


def _read(past: Sequence[Field], times: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """(time, point) values from whichever field has them. Overlapping fields must agree."""
    points = past[0].space.size
    merged = np.full((times.size, points), np.nan, dtype)
    for field in past:
        index = positions(times, field.times)
        if not (held := index >= 0).any():
            continue
        new, old = (
            field.read(index[held], np.zeros(1, int), slice(0, points))[:, 0, 0],
            merged[held],
        )
        clash = np.abs(new - old) > 1e-5 * (1 + np.abs(old))  # Beyond a change of units' rounding.
        if clash.any():
            raise InputError(
                f"{field.origin} and another --history give different values for "
                f"{time_text(times[held][clash.any(axis=1)][0])}. Give each period once."
            )
        merged[held] = np.where(np.isnan(old), new, old)
    return merged
