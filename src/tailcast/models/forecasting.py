"""`tailcast forecast`: check the request, and hand it to a baseline or a trained model."""

import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any

from tailcast.arguments import several
from tailcast.errors import InputError
from tailcast.models.devices import check_precision, choose_device
from tailcast.models.loading import load, provenance
from tailcast.models.running import replays, rollouts
from tailcast.models.running.initial import Initial
from tailcast.models.schedule import Duration, Moment, Timing
from tailcast.models.task import DEFAULT_MEMBERS, Forecaster, RunOptions
from tailcast.sources.opening import require_outside_inputs
from tailcast.sources.writing.writer import Layout, check_output

_BASELINES = ("persistence", "climatology")


def forecast(
    model: str | os.PathLike[str] | Forecaster,
    *,
    initial: Any,
    lead: Duration,
    output: str | os.PathLike[str],
    step: Duration | None = None,
    members: int | None = None,
    ensemble: bool = False,
    start: Moment | None = None,
    end: Moment | None = None,
    every: Duration | None = None,
    history: Any = (),
    variables: Sequence[str] = (),
    seed: int | None = None,
    statistics: str | os.PathLike[str] | None = None,
    device: str | None = None,
    precision: str | None = None,
    sampler_steps: int | None = None,
    on_note: Callable[[str], None] = warnings.warn,
    progress: Callable[[str, float], None] | None = None,
) -> Path:
    """Run a trained model or a baseline from every start in some data, and write the forecast.

    A trained model that was stopped resumes when it is called in the same way.

    Args:
        model: "persistence", "climatology", the path of a trained model, or what `load` gave.
        initial: Analyses or observations: anything that serves as a truth, or a list of them.
        lead: The longest lead, such as "5d". Leads run from one `step` to it.
        output: A `.zarr` or `.nc` that does not exist yet; for stations, `.csv` or `.parquet` too.
        step: The time between leads. By default the model's, or the data's.
        members: The ensemble's size. Climatology takes that many of the latest years.
        ensemble: Run a deterministic model from perturbed states.
        start: The first start.
        end: The last start. A date includes its whole day.
        every: The time between starts.
        history: Climatology's past. By default the earlier years of `initial`.
        variables: Those to write. By default all.
        seed: A member's random draws depend only on this (0 by default), its start and its number.
        statistics: As for `load`.
        device: "cpu", "cuda" or "cuda:N". By default CUDA when it is present.
        precision: "float32", the default, "bfloat16", or on a GPU "tf32".
        sampler_steps: GenCast's noise levels for each step.
        on_note: Is told whatever was inferred or left out.
        progress: Is told what is being done, and the share that is done.

    Returns:
        The path of the forecast, which has WeatherBench 2's layout.

    Examples:
        >>> import pandas as pd
        >>> import tailcast
        >>> days = pd.date_range("2024-01-01", periods=4)
        >>> seen = pd.DataFrame({"time": days, "obs": [3.0, 5.0, 4.0, 6.0]})
        >>> path = tailcast.forecast(
        ...     "persistence", initial=seen, lead="2d", output="same.nc", on_note=lambda note: None
        ... )
        >>> dict(tailcast.open(path).sizes)
        {'init': 4, 'lead': 2, 'point': 1}
    """
    path, timing = Path(output).expanduser(), Timing(lead, step, start, end, every)
    history, variables = list(several(history)), list(several(variables))
    on_progress = partial(progress or (lambda doing, share: None), "Forecasting")
    _check_numbers(members, sampler_steps, seed)
    check_precision(precision)
    if isinstance(model, str) and model in _BASELINES:
        foreign = {"statistics": statistics, "device": device, "precision": precision}
        _refuse(model.capitalize(), foreign | {"sampler-steps": sampler_steps})
        if model == "persistence":
            several_members = members not in (None, 1)
            _refuse(
                "Persistence repeats each start's value and",
                {"history": history, "members": several_members, "ensemble": ensemble},
            )
        check_output(path)
        require_outside_inputs(path, [initial, history])
        replays.write(
            model,
            initial,
            path,
            timing,
            members=members,
            history=history,
            variables=variables,
            on_note=on_note,
            on_progress=on_progress,
        )
        return path

    check_output(path, stations=False)
    require_outside_inputs(path, [initial])
    forecaster = _loaded(model, statistics)
    _refuse("A trained model", {"history": history})
    leads = timing.model_leads(forecaster.step, any_lead=forecaster.any_lead)
    outputs = rollouts.choose_outputs(forecaster.task.outputs, variables)
    is_random = bool(members or ensemble or forecaster.members)
    device = choose_device(device)
    check_precision(precision, device)
    options = RunOptions(device, precision or "float32", is_random, sampler_steps)
    grid = forecaster.task.grid or provenance(forecaster).grid
    data = Initial(initial, replace(forecaster.task, grid=grid))
    size = members or forecaster.members or (DEFAULT_MEMBERS if ensemble else None)
    layout = Layout(timing.starts(data.times, data.origin), leads, _members(size, data), data.grid)
    job = rollouts.Job(forecaster, data, layout, outputs, options, int(seed or 0))
    rollouts.write(job, path, on_note, on_progress)
    return path


def _check_numbers(members: int | None, sampler_steps: int | None, seed: int | None) -> None:
    for option, count in (("--members", members), ("--sampler-steps", sampler_steps)):
        if count is not None and not (isinstance(count, Integral) and count >= 1):
            raise InputError(f"{option} must be 1 or more, and a whole number.")
    if seed is not None and not isinstance(seed, Integral):
        raise InputError("--seed must be a whole number.")


def _refuse(subject: str, options: Mapping[str, Any]) -> None:
    if given := [option for option, value in options.items() if value]:
        raise InputError(f"{subject} takes no --{given[0]}. Drop it.")


def _loaded(
    model: str | os.PathLike[str] | Forecaster, statistics: str | os.PathLike[str] | None
) -> Forecaster:
    if isinstance(model, str | os.PathLike):
        return load(model, statistics)
    if not hasattr(model, "stepper"):
        raise InputError(f"A {type(model).__name__} is not a model. Give a model's path or name.")
    _refuse("A loaded model", {"statistics": statistics})
    return model


def _members(size: int | None, data: Initial) -> int | None:
    """The length of the member axis. A deterministic model runs once from each initial state."""
    if data.states == 1:
        return size
    data.notes.append(
        f"{data.origin} has {data.states} initial states. Member i starts from state i"
        + (f" modulo {data.states}." if size and size > data.states else ".")
    )
    return size or data.states
