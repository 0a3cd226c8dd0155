"""`tailcast.train`: check the request, and only then load torch."""

import os
import time
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from tailcast.arguments import several
from tailcast.models.devices import require_torch
from tailcast.models.schedule import Duration, Moment, positive_duration
from tailcast.models.training.request import DEFAULT_MINUTES, Request
from tailcast.weather.times import parse_moment


def train(
    kind: str,
    *,
    data: Any,
    output: str | os.PathLike[str],
    minutes: float | None = None,
    steps: int | None = None,
    seed: int = 0,
    variables: Sequence[str] = (),
    start: Moment | None = None,
    end: Moment | None = None,
    validate_from: Moment | None = None,
    from_model: str | os.PathLike[str] | None = None,
    statistics: str | os.PathLike[str] | None = None,
    device: str | None = None,
    precision: str | None = None,
    loss: str | None = None,
    width: int | None = None,
    layers: int | None = None,
    patch: int | None = None,
    mesh_size: int | None = None,
    rollout_steps: int | None = None,
    step: Duration | None = None,
    leads: Sequence[Duration] = (),
    batch: int | None = None,
    on_note: Callable[[str], None] = warnings.warn,
    progress: Callable[[str, float], None] | None = None,
    began: float | None = None,
) -> Path:
    """Train a forecast model on gridded data. The same call resumes a run that was stopped.

    The options from `loss` to `batch` are chosen to suit the data and the time unless given.

    Args:
        kind: "ept" or "gencast".
        data: A gridded source, or a list of them with other periods or variables.
        output: A new or empty folder, or an unfinished run's.
        minutes: The time for the whole call, 10 by default.
        steps: Train for so many steps instead, in a way that `seed` reproduces.
        seed: For the first weights and the batches.
        variables: Those to use. By default all.
        start: The first time to use.
        end: The last time to use.
        validate_from: Where validation begins. By default the latest 8% of the data.
        from_model: A model to fine-tune, as for `load`.
        statistics: As for `load`.
        device: "cpu", "cuda" or "cuda:N". By default CUDA when it is present.
        precision: "float32", "bfloat16" (mixed), or on a GPU "tf32". By default the faster of the
            first two.
        loss: For ept: "mae", the default, "mse" or "crps".
        width: Features in each layer.
        layers: Transformer blocks.
        patch: For ept: cells along each side of a token.
        mesh_size: For gencast: refinements of the icosahedron.
        rollout_steps: For ept: the furthest step of multi-step fine-tuning.
        step: The step that is fed back.
        leads: For ept: the leads to train on, up to `step`.
        batch: Examples in each step, for each process.
        on_note: Is told whatever was inferred or left out.
        progress: Is told how things stand, and the share that is done.
        began: A reading of `time.monotonic` from which to count `minutes`.

    Returns:
        The model's folder, for `forecast` and `load`.

    Examples:
        >>> import numpy as np, pandas as pd, xarray as xr
        >>> import tailcast
        >>> axes = {"time": pd.date_range("2024", periods=80), "lat": [50, 51], "lon": [0, 1]}
        >>> noise = np.random.default_rng(0).normal(280, 3, (80, 2, 2))  # Simulated.
        >>> data = xr.Dataset({"t2m": (list(axes), noise, {"units": "K"})}, axes)
        >>> folder = tailcast.train("ept", data=data, output="model", steps=2)
        >>> tailcast.models.load(folder).title
        'EPT-2 style'
    """
    began = time.monotonic() if began is None else began
    options = {
        "loss": loss,
        "width": width,
        "layers": layers,
        "patch": patch,
        "mesh_size": mesh_size,
        "rollout_steps": rollout_steps,
        "step": None if step is None else positive_duration(step, "--step"),
        "leads": tuple(sorted({positive_duration(one, "--lead") for one in several(leads)}))
        or None,
        "batch": batch,
    }
    request = Request(
        kind=kind,
        minutes=DEFAULT_MINUTES if minutes is None and steps is None else minutes,
        steps=steps,
        seed=seed,
        variables=tuple(sorted(several(variables))),
        start=None if start is None else parse_moment(start),
        end=None if end is None else parse_moment(end, closing=True),
        validate_from=None if validate_from is None else parse_moment(validate_from),
        from_model=None if from_model is None else os.fspath(from_model),
        statistics=None if statistics is None else os.fspath(statistics),
        device=device,
        precision=precision,
        options={name: value for name, value in options.items() if value is not None},
    )
    require_torch("Training")
    from tailcast.models.training.session import run_session

    folder = Path(output).expanduser()
    run_session(request, data, folder, began, on_note, progress or (lambda doing, share: None))
    return folder
