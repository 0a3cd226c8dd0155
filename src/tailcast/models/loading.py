"""Open a trained model, whatever its kind, and note where it came from."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tailcast.errors import InputError
from tailcast.models.devices import require_torch
from tailcast.models.task import Forecaster
from tailcast.outputs import file_sha256
from tailcast.weather.space import Grid
from tailcast.weather.times import Periods

_PICKLES = (".pt", ".pth", ".ckpt", ".pkl", ".pickle")


@dataclass(frozen=True)
class Provenance:
    sha256: str = ""
    settings_sha256: str = ""  # Of the rest of what defines it, such as its statistics.
    trained_on: Periods = ()
    simulated: bool = False
    grid: Grid | None = None  # The one trained on, where the weights themselves do not say.


def load(
    path: str | os.PathLike[str], statistics: str | os.PathLike[str] | None = None
) -> Forecaster:
    """Open a trained model, to give to `forecast` more than once. Nothing is unpickled.

    Args:
        path: A folder from `train`, or one of DeepMind's GenCast `.npz` checkpoints.
        statistics: The folder of a checkpoint's four statistics files. By default `stats`, beside
            the checkpoint or its folder.

    Returns:
        The model. Its `task` lists what it reads and writes. A GenCast also has `denoise`.

    Raises:
        InputError: If the path is not a whole model, or the `models` extra is missing.
    """
    place = Path(path).expanduser()
    _check_model(place, statistics)
    require_torch("Running a trained model")
    forecaster, origin = _folder(place) if place.is_dir() else _published(place, statistics)
    vars(forecaster)["provenance"] = origin  # Not setattr, which a frozen dataclass refuses.
    return forecaster


def provenance(forecaster: Forecaster) -> Provenance:
    """What `load` noted; nothing for a model that was built in memory."""
    return getattr(forecaster, "provenance", Provenance())


def _check_model(path: Path, statistics: object) -> None:
    if path.suffix.lower() in _PICKLES and not path.is_dir():
        raise InputError(
            f"{path} is a pickle, which can run any code when it is opened. Give a folder from "
            "tailcast train, or a GenCast .npz."
        )
    if not path.is_dir() and not (path.is_file() and path.suffix.lower() == ".npz"):
        raise InputError(
            f"'{path}' is not a model{'' if path.exists() else ', and no such path exists'}. Use "
            "persistence or climatology, a folder from tailcast train, or a GenCast .npz."
        )
    if path.is_dir() and statistics is not None:
        raise InputError(f"{path} holds its own statistics. Drop --statistics.")


def _folder(path: Path) -> tuple[Forecaster, Provenance]:
    from tailcast.models.folder import DESCRIPTION, read_model

    stored = read_model(path)
    settings = file_sha256(path / DESCRIPTION)
    return stored.forecaster, Provenance(
        stored.sha256, settings, stored.training_periods, stored.simulated
    )


def _published(
    path: Path, statistics: str | os.PathLike[str] | None
) -> tuple[Forecaster, Provenance]:
    from tailcast.models.gencast import load_checkpoint
    from tailcast.models.gencast.published import stated_grid, stated_period

    model = load_checkpoint(path, statistics)
    with np.load(path) as file:
        text = f"{path.name}: {file.get('description', '')}"
    settings = hashlib.sha256(model.design.model_dump_json().encode()).hexdigest()
    grid = stated_grid(text, model.design.architecture.mesh_size)
    origin = Provenance(file_sha256(path), settings, stated_period(text), grid=grid)
    return model, origin
