"""tailcast train"""

import os
import time
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Annotated

from tailcast.cli import options
from tailcast.cli.options import MACHINE, SAMPLE, Device, Statistics, Variables, argument, option
from tailcast.cli.terminal import given, progress_bar, tell

_sample = partial(option, section=SAMPLE)
_design = partial(option, section="Design (sized to the data and the time, unless given)")


def train(
    kind: Annotated[
        str,
        argument(
            "ept|gencast",
            "ept is an EPT-2 style transformer for any lead; gencast is a diffusion ensemble.",
        ),
    ],
    data: Annotated[
        list[str], option("PATH...", "Gridded data. Paths may differ in period or variables.")
    ],
    output: Annotated[Path, options.output("MODEL", "A new folder, or an unfinished run's.")],
    minutes: Annotated[
        float | None, option("N", "Time for the whole command.", default="10")
    ] = None,
    steps: Annotated[int | None, option("N", "Or train for N steps, reproducibly.")] = None,
    seed: Annotated[int | None, option("N", "Fixes the random draws.", default="0")] = None,
    from_model: Annotated[
        str | None, option("MODEL", "Fine-tune this folder, or GenCast .npz.", "--from")
    ] = None,
    statistics: Statistics = None,
    variables: Variables = None,
    start: Annotated[str | None, _sample("DATE", "The first time to use, in UTC.")] = None,
    end: Annotated[str | None, _sample("DATE", "The last time to use.")] = None,
    validate_from: Annotated[
        str | None, _sample("DATE", "Validate from here on.", default="the latest 8%")
    ] = None,
    step: Annotated[str | None, _design("DURATION", "The step that is fed back.")] = None,
    width: Annotated[int | None, _design("N", "Features in each layer.")] = None,
    layers: Annotated[int | None, _design("N", "Transformer blocks.")] = None,
    batch: Annotated[int | None, _design("N", "Samples in each step, per process.")] = None,
    loss: Annotated[str | None, _design("mae|mse|crps", "ept: the loss.", default="mae")] = None,
    patch: Annotated[int | None, _design("N", "ept: cells along each side of a token.")] = None,
    leads: Annotated[
        list[str] | None, _design("DURATION", "ept: a lead to train on.", "--lead")
    ] = None,
    rollout_steps: Annotated[
        int | None, _design("N", "ept: the most steps unrolled near the end of training.")
    ] = None,
    mesh_size: Annotated[int | None, _design("N", "gencast: refinements of the mesh.")] = None,
    device: Device = None,
    precision: Annotated[
        str | None,
        option(
            "TYPE",
            "float32, bfloat16 (mixed), or on a GPU tf32.",
            default="the faster",
            section=MACHINE,
        ),
    ] = None,
) -> None:
    """Train a forecast model on your own data.

    If it is stopped, the same command resumes it.
    """
    settings = given(locals())
    began = time.monotonic()
    from tailcast.models.folder import CHECKPOINT
    from tailcast.models.training import run

    speaks = os.environ.get("RANK", "0") == "0"  # Under torchrun, only the first process prints.
    try:
        with progress_bar(silent_for=0) if speaks else nullcontext() as progress:
            folder = run.train(**settings, began=began, on_note=tell, progress=progress)
    except KeyboardInterrupt:
        if speaks and (output.expanduser() / CHECKPOINT).exists():
            tell("Stopped. The same command resumes from the last checkpoint.")
        raise
    if speaks:
        from tailcast.models.training.summary import print_summary

        print_summary(folder)
