"""Take a forecast through its learners in time order, holding only a few blocks at once."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from tailcast.calibration.jobs import Job
from tailcast.calibration.learner import Learner
from tailcast.calibration.tally import Tally
from tailcast.errors import InputError
from tailcast.pairing import read_at
from tailcast.pairing.plausibility import require_plausible
from tailcast.sources import Field
from tailcast.sources.assembly.matching import same_space
from tailcast.sources.writing.writer import Block, Layout, spans
from tailcast.weather.times import positions

_BLOCK_VALUES = 2**23
_SERIES = 2**18  # Points times leads that are learning at once, at about 1.5 kB each.


def lay_out(jobs: Mapping[str, Job]) -> Layout:
    first, *_ = every = list(jobs.values())
    for job in every:
        alike = (job.method.size, job.lead_known) == (first.method.size, first.lead_known)
        if not (alike and same_space(job.forecast.space, first.forecast.space)):
            raise InputError(
                f"{first.forecast.variable} and {job.forecast.variable} differ in their points, "
                "leads or members. Calibrate them one at a time, with --variable."
            )
    starts = np.unique(np.concatenate([job.starts for job in every]))
    leads = np.unique(np.concatenate([job.leads for job in every]))
    # Data stored as time series is read in narrow bands, or each would be decoded many times.
    chunks, size = first.forecast.chunks, first.method.size
    band = max(chunks.points or _SERIES, _BLOCK_VALUES // (chunks.times * size))
    space = first.forecast.space
    return Layout(starts, leads, size, space, True, first.lead_known, min(band, _SERIES))


def correct(
    job: Job,
    layout: Layout,
    tally: Tally,
    begin: Callable[[np.timedelta64], Learner],
    finish: Callable[[np.timedelta64, Learner], None] | None,
) -> Iterator[tuple[Block, np.ndarray]]:
    """Every block of the layout. Each lead's learner comes from `begin` and goes to `finish`."""
    times, leads, points = layout.block_shape
    room = _BLOCK_VALUES // (times * leads * points * job.method.size)
    together = max(
        1, min(room, job.forecast.chunks.leads // leads, _SERIES // (leads * layout.space.size))
    )
    times, leads = times * max(1, room // together), leads * together
    for some in spans(layout.leads.size, leads):
        wholes = {lead: begin(lead) for lead in np.intersect1d(layout.leads[some], job.leads)}
        bands = []
        for band in spans(layout.space.size, points):
            bands.append({lead: whole.at(band) for lead, whole in wholes.items()})
            for starts in spans(layout.starts.size, times):
                block = Block(starts, some, band)
                yield block, _correct_block(job, layout, block, bands[-1], tally)
        if finish:
            for lead in wholes:
                finish(lead, Learner.join([band[lead] for band in bands]))


def _correct_block(
    job: Job, layout: Layout, block: Block, learners: Mapping[np.timedelta64, Learner], tally: Tally
) -> np.ndarray:
    field, points = job.forecast, block.points
    starts, leads = layout.starts[block.starts], layout.leads[block.leads]
    shape = starts.size, leads.size, job.method.size, points.stop - points.start
    own, wanted = np.isin(starts, job.starts), np.array(list(learners), leads.dtype)
    out = np.full(shape, np.nan, field.dtype)
    if not (own.any() and learners):
        return out
    assert field.leads is not None
    issued = starts[own]
    raw = field.read(positions(issued, field.times), positions(wanted, field.leads), points)
    for at, (lead, learner) in enumerate(learners.items()):
        members, truth = raw[:, at], np.full((issued.size, shape[-1]), np.nan)
        if job.truth is not None:
            truth = read_at(job.truth, issued + lead, points)[:, 0]
            _require_plausible(job.truth, truth)
            tally.add_truth(truth)
        highest = np.fmax.reduce(members, axis=1)
        _require_plausible(field, np.append(highest, np.fmin.reduce(members, axis=1)))
        result = learner.advance(members, truth, issued, job.known(issued, lead))
        out[own, np.searchsorted(leads, lead)] = result
        where = positions(issued, job.starts), int(np.searchsorted(job.leads, lead)), points
        tally.add(*where, ~np.isnan(highest), ~np.isnan(result[:, 0]))
    return out


def _require_plausible(field: Field, values: np.ndarray) -> None:
    """One code for "missing" would spoil a point's correction for years."""
    require_plausible(field, np.fmin.reduce(values, axis=None), np.fmax.reduce(values, axis=None))
