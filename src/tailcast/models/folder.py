"""A trained model on disk: a folder of safetensors and JSON, so that loading it runs no code."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tailcast.errors import InputError
from tailcast.models.devices import require_torch
from tailcast.models.task import Forecaster
from tailcast.outputs import file_sha256, staged

if TYPE_CHECKING:
    import torch

    from tailcast.models.training.recipe import Kind

FORMAT, VERSION = "tailcast model", 1
DESCRIPTION, WEIGHTS, CHECKPOINT = "model.json", "weights.safetensors", "checkpoint.safetensors"
PLOT, HISTORY = "loss.svg", "history.csv"
KINDS = {"ept": "tailcast.models.ept", "gencast": "tailcast.models.gencast"}

_COPY_AGAIN = "Copy the folder again, or train a new model."


@dataclass(frozen=True, eq=False)
class Stored:
    forecaster: Forecaster
    sha256: str  # Of the weights file.
    # The first and last time of each stretch of data that trained or validated it.
    training_periods: tuple[tuple[np.datetime64, np.datetime64], ...]
    simulated: bool


def check_kind(name: str) -> None:
    if name not in KINDS:
        raise InputError(f"'{name}' is not a kind of model. Use {' or '.join(KINDS)}.")


def find_kind(name: str) -> "Kind":
    check_kind(name)
    return import_module(KINDS[name])


def read_model(path: str | os.PathLike[str]) -> Stored:
    require_torch("A trained model")
    from safetensors import SafetensorError
    from safetensors.torch import load_file

    folder = Path(path).expanduser()
    described = read_description(folder)
    try:
        digest = file_sha256(folder / WEIGHTS)
        if digest != described["weights_sha256"]:
            raise InputError(
                f"{folder / WEIGHTS} is damaged, or is not the one that {DESCRIPTION} describes. "
                f"{_COPY_AGAIN}"
            )
        kind = find_kind(described["kind"])
        forecaster = kind.restore(described["settings"], load_file(folder / WEIGHTS))
        periods = tuple(
            (np.datetime64(first, "s"), np.datetime64(last, "s"))
            for first, last in described["training_periods"]
        )
        return Stored(forecaster, digest, periods, described["simulated"])
    except InputError:
        raise
    except OSError as error:
        raise _unreadable(folder / WEIGHTS, error) from None
    except (LookupError, TypeError, ValueError, RuntimeError, SafetensorError) as error:
        cause = f"{type(error).__name__}: {str(error).splitlines()[0][:100] if str(error) else ''}"
        raise InputError(f"{folder / DESCRIPTION} is damaged ({cause}). {_COPY_AGAIN}") from None


def read_description(folder: Path) -> dict[str, Any]:
    path = folder / DESCRIPTION
    if not path.exists() and (folder / CHECKPOINT).exists():
        raise InputError(
            f"{folder} has not finished training. Run the same tailcast train command to resume."
        )
    if not path.exists():
        cause = f"it has no {DESCRIPTION}" if folder.exists() else "it does not exist"
        raise InputError(f"{folder} is not a model: {cause}. Name a folder from tailcast train.")
    try:
        described = json.loads(path.read_bytes())
    except OSError as error:
        raise _unreadable(path, error) from None
    except ValueError:
        raise InputError(f"{path} is damaged: it is not JSON. {_COPY_AGAIN}") from None
    if not isinstance(described, dict) or described.get("format") != FORMAT:
        raise InputError(f"{path} is not a tailcast model's. Name a folder from tailcast train.")
    if described.get("version") != VERSION:
        raise InputError(
            f"{folder} has format version {described.get('version')}, and this tailcast reads "
            f"version {VERSION}. Upgrade tailcast."
        )
    return described


def write_model(
    folder: Path, state: Mapping[str, "torch.Tensor"], details: Mapping[str, Any]
) -> None:
    """The description goes last: a folder that has one is finished."""
    write_tensors(folder / WEIGHTS, state)
    described = {
        "format": FORMAT,
        "version": VERSION,
        "weights_sha256": file_sha256(folder / WEIGHTS),
    }
    with staged(folder / DESCRIPTION) as draft:
        draft.write_text(json.dumps(described | dict(details), indent=1) + "\n", encoding="utf-8")


def write_tensors(
    path: Path, tensors: Mapping[str, "torch.Tensor"], metadata: dict[str, str] | None = None
) -> None:
    """Whole or not at all, even if the power fails."""
    from safetensors.torch import save

    with staged(path) as draft, draft.open("wb") as file:
        file.write(save(detached(tensors), metadata))
        file.flush()
        os.fsync(file.fileno())


def detached(tensors: Mapping[str, "torch.Tensor"]) -> dict[str, "torch.Tensor"]:
    """Copies on the CPU, because safetensors refuses tensors that share memory."""
    return {
        name: tensor.detach().to("cpu", copy=True).contiguous() for name, tensor in tensors.items()
    }


def _unreadable(path: Path, error: OSError) -> InputError:
    return InputError(f"{path} cannot be read: {error.strerror}. {_COPY_AGAIN}")
