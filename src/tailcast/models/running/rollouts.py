"""Run a trained model from every start and member, writing each tile as it is made."""

import hashlib
import secrets
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from tailcast.errors import InputError
from tailcast.models.loading import provenance
from tailcast.models.running.draft import Draft, claimed
from tailcast.models.running.initial import Initial
from tailcast.models.running.tiles import Tiling
from tailcast.models.schedule import summary
from tailcast.models.task import Channel, Forecaster, RunOptions, Runs, Stepper
from tailcast.sources.assembly.wind import get_speed_name
from tailcast.sources.field import Statistic
from tailcast.sources.gridded.names import matches_selector, parse_variable_name
from tailcast.sources.redaction import make_source_redactor
from tailcast.sources.writing.writer import Block, Layout, Writer, spans
from tailcast.weather.times import DURATION, Periods, duration_text, time_text
from tailcast.weather.variables import canonical_name

_SEED_RULE = "run_seed is the first 63 bits of the SHA-256 of 'SEED YYYY-MM-DDThh:mm:ss MEMBER'"


def run_seed(seed: int, start: np.datetime64, member: int) -> int:
    """One run's seed, which no other start or member affects."""
    text = f"{seed} {start.astype('datetime64[s]')} {member}"
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8]) >> 1


def choose_outputs(outputs: Sequence[Channel], variables: Sequence[str]) -> list[int]:
    """The outputs asked for, or all. A name without a level means every level, and a wind speed
    means its components."""
    chosen: set[int] = set()
    names = [channel.name for channel in outputs]
    for pattern in variables:
        hits = {i for i, name in enumerate(names) if _is_meant(pattern, name)}
        if not hits:
            raise InputError(
                f"The model does not forecast '{pattern}'. Choose from: {', '.join(names)}."
            )
        chosen |= hits
    return sorted(chosen or range(len(outputs)))


def _is_meant(pattern: str, name: str) -> bool:
    level = name.rpartition("_")[2]
    meant = {parse_variable_name(pattern)[0]}
    meant |= {canonical_name(pattern, int(level))} if level.isdigit() else set()
    return bool(meant & {name, get_speed_name(name)}) or matches_selector(pattern, name, name)


@dataclass(frozen=True)
class _Stored:
    units: str | None
    windows: np.ndarray | None
    statistic: Statistic | None
    simulated: bool
    trained_on: Periods
    day_boundary: None = None
    dtype: np.dtype = np.dtype(np.float32)  # noqa: RUF009 (a dtype is immutable)


@dataclass(frozen=True, eq=False)
class Job:
    forecaster: Forecaster
    initial: Initial
    layout: Layout
    outputs: list[int]  # Those that are written.
    options: RunOptions
    seed: int

    @property
    def channels(self) -> list[Channel]:
        return [self.forecaster.task.outputs[index] for index in self.outputs]

    @property
    def simulated(self) -> bool:
        return self.initial.simulated or provenance(self.forecaster).simulated


def write(
    job: Job, output: Path, on_note: Callable[[str], None], on_progress: Callable[[float], None]
) -> None:
    with claimed(output) as draft:
        draft.require_room(job.layout, len(job.outputs))
        job = replace(job, layout=_checked(job))
        draft.require_same(_request(job))
        stepper = job.forecaster.stepper(job.initial.grid, job.initial.statics, job.options)
        notes = list(dict.fromkeys([*job.initial.notes, *_window_notes(job)]))
        for note in notes:
            on_note(note)
        if draft.done:
            on_note(f"Resuming {output}, of which {draft.share:.0%} is done.")
        try:
            with draft.writer(*_planned(job, draft, stepper), _attributes(job, notes)) as writer:
                _run_tiles(job, stepper, draft, writer, on_progress)
        except KeyboardInterrupt:
            if draft.done:
                on_note(f"Stopped at {draft.share:.0%}. Run the same command to resume.")
            raise


def _checked(job: Job) -> Layout:
    """The layout, with only the starts that the data allows, and their seeds."""
    layout = replace(job.layout, starts=job.initial.usable(job.layout.starts))
    members = range(layout.members or 1)
    seeds = [[run_seed(job.seed, start, member) for member in members] for start in layout.starts]
    return replace(layout, seeds=np.array(seeds, np.int64))


def _planned(job: Job, draft: Draft, stepper: Stepper) -> tuple[Layout, dict[str, _Stored]]:
    draft.tiling = draft.tiling or Tiling.plan(job.layout, stepper.batch, len(job.outputs))
    like = {
        channel.name: _Stored(
            channel.units,
            None if channel.window is None else np.array([channel.window], DURATION),
            channel.statistic,
            job.simulated,
            provenance(job.forecaster).trained_on,
        )
        for channel in job.channels
    }
    return job.layout, like


def _request(job: Job) -> dict[str, Any]:
    """All that decides the values, named as a message would name it."""
    origin, layout, options = provenance(job.forecaster), job.layout, job.options
    return {
        "model": origin.sha256 or secrets.token_hex(),  # One built in memory cannot be recognised.
        "model's statistics or settings": origin.settings_sha256,
        "leads": [duration_text(layout.leads[0]), layout.leads.size],
        "members": [layout.members, options.ensemble],
        "seed": job.seed,
        "variables": [channel.name for channel in job.channels],
        "device": options.device.partition(":")[0],
        "precision": options.precision,
        "sampler steps": options.sampler_steps,
        "starts": hashlib.sha256(layout.starts.tobytes()).hexdigest(),
        "initial data": job.initial.digest,
    }


def _window_notes(job: Job) -> Iterator[str]:
    step = job.layout.leads[0]
    for channel in job.channels:
        if channel.window is not None and channel.window < step:
            yield (
                f"{channel.name} covers only the last {duration_text(channel.window)} of each "
                f"{duration_text(step)} step."
            )


def _attributes(job: Job, notes: list[str]) -> dict[str, str]:
    origin, title = provenance(job.forecaster), job.forecaster.title
    attributes = {
        "title": f"{'Simulated ' * job.simulated}{title} forecast",
        "source": f"tailcast forecast, {title}",
        "summary": summary(job.layout, [channel.name for channel in job.channels]),
        "notes": make_source_redactor(job.initial.source)(" ".join(notes)),
        "checkpoint_sha256": origin.sha256,
        "settings_sha256": origin.settings_sha256,
        "initial_sha256": job.initial.digest,
        "seed": str(job.seed),
        "seeds": _SEED_RULE if job.layout.members else "",
        "precision": job.options.precision,
        "sampler_steps": str(job.options.sampler_steps or ""),
    }
    return {key: text for key, text in attributes.items() if text}


def _run_tiles(
    job: Job, stepper: Stepper, draft: Draft, writer: Writer, on_progress: Callable[[float], None]
) -> None:
    assert draft.tiling is not None
    tiles = draft.tiling.tiles(job.layout)
    for number, (starts, members) in list(enumerate(tiles))[draft.done :]:
        for share in _run_tile(job, stepper, writer, draft.tiling, starts, members):
            on_progress((number + share) / len(tiles))
        draft.record(number + 1, len(tiles))


def _run_tile(
    job: Job, stepper: Stepper, writer: Writer, tiling: Tiling, starts: slice, members: slice
) -> Iterator[float]:
    """Make and write one tile, yielding the fraction of it that is done."""
    layout, points = job.layout, job.layout.space.size
    assert layout.seeds is not None
    start, member = np.mgrid[starts, members].reshape(2, -1)
    batches, leads = spans(start.size, tiling.batch), layout.leads.size
    # A lone batch is written as its leads arrive. Several must wait for the last of them.
    depth = leads if batches[1:] else tiling.chunk_leads
    buffer = np.empty((len(job.outputs), depth, start.size, points), np.float32)

    def store_lead(batch: slice, lead: int, values: np.ndarray) -> None:
        _check_finite(job, values, start[batch], member[batch], layout.leads[lead])
        for row, index in zip(buffer, job.outputs, strict=True):
            row[lead % depth, batch] = values[:, index].reshape(-1, points)
        count = lead % depth + 1
        if batch is batches[-1] and (count == depth or lead == leads - 1):
            block = Block(starts, slice(lead + 1 - count, lead + 1), slice(0, points), members)
            for channel, row in zip(job.channels, buffer, strict=True):
                maps = row[:count].reshape(count, starts.stop - starts.start, -1, points)
                writer.put(channel.name, block, maps.swapaxes(0, 1))

    with ThreadPoolExecutor(1) as executor:
        pending = executor.submit(lambda: None)
        for number, batch in enumerate(batches):
            times, seeds = layout.starts[start[batch]], layout.seeds[start[batch], member[batch]]
            runs = Runs(job.initial.frames(times, member[batch]), times, seeds.tolist())
            states = stepper.roll_out(runs, layout.leads)
            for lead, values in zip(range(leads), states, strict=True):
                pending.result()
                pending = executor.submit(store_lead, batch, lead, values)
                if job.options.device == "cpu":  # Writing would take a core from the model.
                    pending.result()
                yield (number + (lead + 1) / leads) / len(batches)
        pending.result()


def _check_finite(
    job: Job, values: np.ndarray, start: np.ndarray, member: np.ndarray, lead: np.timedelta64
) -> None:
    """`values` are the maps at `lead` of the runs with these `start` and `member` indices."""
    layout, outputs = job.layout, job.forecaster.task.outputs
    gaps = [index for index, channel in enumerate(outputs) if channel.gaps]
    is_valid = np.isfinite(values)
    is_valid[:, gaps] |= np.isnan(values[:, gaps])
    if is_valid.all():
        return
    run, index = np.unravel_index(is_valid.argmin(), is_valid.shape)[:2]
    member_text = f" in member {member[run]}" if layout.members else ""
    remedy = "Use --precision float32, or a" if job.options.precision != "float32" else "Use a"
    raise InputError(
        f"The model gave {outputs[index].name} that is not finite{member_text}, "
        f"{duration_text(lead)} after {time_text(layout.starts[start[run]])}. {remedy} shorter "
        "--lead, and check that the initial data is of the kind that it was trained on."
    )
