"""`tailcast calibrate`: check the request, correct each variable, and write the result."""

import math
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tailcast.arguments import several
from tailcast.calibration.jobs import UNKNOWN_LEAD, Job, Request, plan
from tailcast.calibration.learner import WARM_UP, Bounds, Learner
from tailcast.calibration.saved import Fit, fit_writer
from tailcast.calibration.streaming import correct, lay_out
from tailcast.calibration.tally import Calibration, Tally
from tailcast.errors import InputError
from tailcast.outputs import staged
from tailcast.sources import open_fields
from tailcast.sources.opening import require_outside_inputs
from tailcast.sources.redaction import make_source_redactor
from tailcast.sources.time_support import get_availability_delay
from tailcast.sources.writing.writer import check_output, forecast_writer
from tailcast.weather.times import parse_duration

Duration = str | timedelta | np.timedelta64
PathLike = str | os.PathLike[str]


def calibrate(
    forecast: Any,
    *,
    truth: Any = None,
    output: PathLike,
    fit: PathLike | None = None,
    save_fit: PathLike | None = None,
    variables: str | Sequence[str] = (),
    leads: Duration | Sequence[Duration] = (),
    members: int | None = None,
    bounds: Bounds | None = None,
    warm_up: int | None = None,
    observation_delay: Duration | None = None,
    on_note: Callable[[str], None] = warnings.warn,
    progress: Callable[[str, float], None] | None = None,
) -> Calibration:
    """Turn a forecast into a calibrated ensemble, by learning from its past errors.

    Each forecast is corrected only with the observations that were known at its start.

    Args:
        forecast: Anything that `verify` takes.
        truth: The observations to learn from.
        output: A new .zarr or .nc, or for stations a .csv or .parquet.
        fit: A saved correction, applied in place of `truth`.
        save_fit: A new file in which to keep the correction.
        variables: What to correct; by default all.
        leads: Likewise. One also states the lead of a forecast that does not.
        members: How many to write; by default as many as there are, or 50 for under four.
        bounds: The possible range, such as (0, None); by default the variable's.
        warm_up: The observations that a point and lead need first, by default 20. Earlier forecasts
            are left missing.
        observation_delay: How long after the end of its interval an observation arrives.
        on_note: Is told whatever was inferred or left out.
        progress: Is told what is being done, and the share that is finished.

    Returns:
        The `path`, a `summary` and the `counts` of what was calibrated. It serves as a path.

    Examples:
        >>> import pandas as pd, tailcast
        >>> days = pd.date_range("2024-01-01", periods=60)
        >>> truth = pd.DataFrame({"time": days, "t2m": 280.0 + days.day % 7})  # Simulated.
        >>> forecast = truth.assign(t2m=truth.t2m + 3)
        >>> result = tailcast.calibrate(forecast, truth=truth, leads="24h", output="better.nc")
        >>> int(result.counts["calibrated"].sum())
        40
    """
    path = Path(output).expanduser()
    kept = None if save_fit is None else Path(save_fit).expanduser()
    _check_request(fit, {"truth": truth, "save-fit": kept})
    _check_outputs(path, kept)
    for new_file in filter(None, (path, kept)):
        require_outside_inputs(new_file, [forecast, truth])
    names, steps = several(variables), [parse_duration(lead) for lead in several(leads)]
    saved = None if fit is None else Fit(Path(fit).expanduser())
    if saved:
        jobs = saved.plan(open_fields(forecast), names, steps)
        for job in jobs.values():
            _require_same_settings(job, members, bounds, warm_up, observation_delay)
    else:
        needed = WARM_UP if warm_up is None else warm_up
        delay = parse_duration(observation_delay or "0h")
        request = Request(names, steps, members, bounds, needed, delay)
        jobs = plan(open_fields(forecast), open_fields(truth, "truth"), request)
    notes = list(dict.fromkeys(note for job in jobs.values() for note in job.notes))
    for note in notes:
        on_note(note)

    stored_notes = list(map(make_source_redactor(forecast, truth, fit), notes))
    tallies = _write(jobs, path, saved, kept, stored_notes, progress)
    summary = "\n".join(line for tally in tallies for line in tally.sentences())
    counts = pd.concat([tally.counts() for tally in tallies], ignore_index=True)
    return Calibration(path, f"{_title(jobs)} written to {path}\n{summary}", counts)


def _check_request(fit: PathLike | None, learning: Mapping[str, Any]) -> None:
    given = [name for name, value in learning.items() if value is not None]
    if fit is not None and given:
        raise InputError(f"A saved fit is applied as it is. Drop --{given[0]}, or drop --fit.")
    if fit is None and "truth" not in given:
        raise InputError("Give the observations with --truth, or a saved correction with --fit.")


def _require_same_settings(
    job: Job,
    members: int | None,
    bounds: Bounds | None,
    warm_up: int | None,
    delay: Duration | None,
) -> None:
    """Accept a setting beside a saved fit only if the fit was made with the same value."""
    method = job.method
    implied_delay = get_availability_delay(job.forecast) + UNKNOWN_LEAD * (not job.lead_known)
    differs = {
        "members": members not in (None, method.size),
        "bounds": bounds is not None and replace(method, bounds=bounds).limits != method.limits,
        "warm-up": warm_up not in (None, method.warm_up),
        "observation-delay": delay is not None
        and parse_duration(delay) + implied_delay != job.delay,
    }
    if flag := next(filter(differs.get, differs), None):
        raise InputError(f"A saved fit is applied as it is. Drop --{flag}, or drop --fit.")


def _check_outputs(path: Path, kept: Path | None) -> None:
    check_output(path)
    if kept and os.path.lexists(kept):
        raise InputError(f"{kept} already exists. Choose another --save-fit, or remove it.")
    if kept and kept.resolve().is_relative_to(path.resolve()):
        raise InputError(f"The fit cannot be saved in {path}. Choose another --save-fit.")


def _title(jobs: Mapping[str, Job]) -> str:
    simulated = any(job.simulated for job in jobs.values())
    return "Calibrated simulated forecast" if simulated else "Calibrated forecast"


def _write(
    jobs: Mapping[str, Job],
    path: Path,
    saved: Fit | None,
    kept: Path | None,
    notes: list[str],
    progress: Callable[[str, float], None] | None,
) -> list[Tally]:
    layout, tallies = lay_out(jobs), {name: Tally(job) for name, job in jobs.items()}
    like = {name: replace(job.forecast, simulated=job.simulated) for name, job in jobs.items()}
    warm_up = next(iter(jobs.values())).method.warm_up
    attributes = {
        "title": _title(jobs),
        "source": "tailcast calibrate",
        "summary": f"Missing until {warm_up} observations were known at a point and lead.",
    } | ({"notes": " ".join(notes)} if notes else {})
    done, total = 0, len(jobs) * math.prod(layout.shape)
    with ExitStack() as stack:
        draft = stack.enter_context(staged(kept)) if kept else None
        writer = stack.enter_context(forecast_writer(path, layout, like, attributes))
        keep = stack.enter_context(fit_writer(draft, jobs)) if draft else None
        for name, job in jobs.items():
            begin = partial(saved.learner, name) if saved else partial(_new_learner, job)
            finish = partial(keep, name) if keep else None
            for block, values in correct(job, layout, tallies[name], begin, finish):
                writer.put(name, block, values)
                done += values.size
                if progress:
                    progress("Calibrating", done / total)
            tallies[name].require_some()
    return list(tallies.values())


def _new_learner(job: Job, lead: np.timedelta64) -> Learner:
    return Learner.new(job.method, job.forecast.space.size)
