"""DeepMind's checkpoints: plain .npz archives, whose keys are paths joined by colons."""

import os
import zipfile
import zlib
from collections.abc import Mapping
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import ValidationError

from tailcast.errors import InputError
from tailcast.models.gencast.design import Architecture, Design, NoiseRange, Sampler
from tailcast.models.gencast.model import GenCast
from tailcast.models.gencast.network import Network
from tailcast.models.gencast.variables import CLOCK, Statistics, Variables
from tailcast.models.gencast.weights import network_state, stored_shapes
from tailcast.models.settings import first_fault

_DENOISER = "denoiser_architecture_config"
_TRANSFORMER = f"{_DENOISER}:sparse_transformer_config"
_FIRST_LAYER = "params:grid2mesh_gnn/~_networks_builder/encoder_nodes_grid_nodes_mlp/~/linear_0:w"
_STATIC_FORCINGS = ("geopotential_at_surface", "land_sea_mask")

# Our names for their settings. Those in the first table have no default.
_REQUIRED = {
    "mesh_size": f"{_DENOISER}:mesh_size",
    "width": f"{_DENOISER}:latent_size",
    "hidden_layers": f"{_DENOISER}:hidden_layers",
    "radius": f"{_DENOISER}:radius_query_fraction_edge_length",
    "hops": f"{_TRANSFORMER}:attention_k_hop",
    "layers": f"{_TRANSFORMER}:num_layers",
    "heads": f"{_TRANSFORMER}:num_heads",
    "feed_forward": f"{_TRANSFORMER}:ffw_hidden",
}
_NOISE_CODE = {
    "logarithm": "apply_log_first",
    "period": "base_period",
    "frequencies": "num_frequencies",
}
_SAMPLER = {
    "highest": "max_noise_level",
    "lowest": "min_noise_level",
    "levels": "num_noise_levels",
    "rho": "rho",
    "churn": "stochastic_churn_rate",
    "churn_from": "churn_min_noise_level",
    "churn_to": "churn_max_noise_level",
    "inflation": "noise_level_inflation_factor",
}
_TRAINING_NOISE = {
    "highest": "training_max_noise_level",
    "lowest": "training_min_noise_level",
    "rho": "training_noise_level_rho",
}


def load_checkpoint(
    path: str | os.PathLike[str], statistics: str | os.PathLike[str] | None = None
) -> GenCast:
    """A published model. `statistics` is the folder of its four NetCDF files: by default `stats`
    beside the checkpoint or beside its folder, or else its own folder."""
    stored = Checkpoint(Path(path).expanduser())
    names = stored.variable_names()
    folder = (
        Statistics(Path(statistics).expanduser()) if statistics else Statistics.beside(stored.path)
    )
    variables = Variables(*names, stored.levels(), folder)
    design = stored.design(variables)
    columns = variables.columns(design.frames)
    transformer = str(stored.value(f"{_TRANSFORMER}:name", "transformer"))
    parameters = stored.parameters(stored_shapes(design, len(columns), transformer))
    state = network_state(parameters, design, columns, transformer)
    return GenCast(design, Network.holding(design, state))


class Checkpoint:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                self._arrays = {key: np.asarray(archive[key]) for key in archive}
        except OSError as error:
            raise InputError(f"{path} cannot be read: {error.strerror or error}.") from None
        except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, MemoryError, RuntimeError):
            raise self.fault("it is not a whole .npz archive of plain arrays") from None

    def fault(self, cause: str) -> InputError:
        return InputError(f"{self.path} is not a usable GenCast checkpoint: {cause}.")

    def value(self, key: str, default: Any = None) -> Any:
        if key not in self._arrays:
            if default is None:
                raise self.fault(f"it has no {key}")
            return default
        if self._arrays[key].ndim:
            raise self.fault(f"{key} is not a single value")
        return self._arrays[key].item()

    def sequence(self, key: str) -> list[Any]:
        keys = list(takewhile(self._arrays.__contains__, (f"{key}:{i}" for i in count())))
        if len(keys) < sum(other.startswith(f"{key}:") for other in self._arrays):
            raise self.fault(f"it has no {key}:{len(keys)}")
        return [self.value(each) for each in keys]

    def _section(self, prefix: str, names: Mapping[str, str]) -> dict[str, Any]:
        keys = {ours: f"{prefix}:{theirs}" for ours, theirs in names.items()}
        return {ours: self.value(key) for ours, key in keys.items() if key in self._arrays}

    def variable_names(self) -> tuple[list[str], list[str], list[str]]:
        self.value(f"{_TRANSFORMER}:d_model")  # GraphCast's checkpoints are alike but for this.
        inputs, targets, forcings = (
            [str(name) for name in self.sequence(f"task_config:{role}_variables")]
            for role in ("input", "target", "forcing")
        )
        if both := set(targets) & {*forcings, *CLOCK}:
            raise self.fault(f"{min(both)} is both given and forecast")
        if unknown := set(forcings) - {*CLOCK, *_STATIC_FORCINGS}:
            raise self.fault(f"tailcast cannot compute its forcing {min(unknown)}")
        return inputs, targets, forcings

    def levels(self) -> list[float]:
        levels = self.sequence("task_config:pressure_levels")
        positive = all(isinstance(level, int | float) and level > 0 for level in levels)
        if not positive or len(set(levels)) < len(levels):
            raise self.fault("its pressure levels are not distinct positive numbers")
        return levels

    def design(self, variables: Variables) -> Design:
        if not all(variables.slots([name]) for name in (*variables.inputs, *variables.targets)):
            raise self.fault("it has no pressure levels")
        sampler = self._section("sampler_config", _SAMPLER)
        if sampler.get("churn_to") == np.inf:
            del sampler["churn_to"]
        frames = self._frames(variables)
        try:
            return Design(
                architecture=self._architecture(),
                frames=frames,
                step_seconds=self._duration() // frames,
                sampler=Sampler(**sampler),
                training_noise=NoiseRange(**self._section("noise_config", _TRAINING_NOISE)),
                **variables.channels(),
            )
        except ValidationError as error:
            raise self.fault(first_fault(error)) from None

    def _architecture(self) -> Architecture:
        settings = {ours: self.value(key) for ours, key in _REQUIRED.items()}
        if settings["width"] != self.value(f"{_TRANSFORMER}:d_model"):
            raise self.fault("its latent_size and d_model differ")
        if self.sequence(f"{_DENOISER}:norm_conditioning_features") != ["noise_level_encodings"]:
            raise self.fault("its norms are conditioned on something other than the noise level")
        code = self._section("noise_encoder_config", _NOISE_CODE)
        if sizes := self.sequence("noise_encoder_config:output_sizes"):
            code["sizes"] = sizes
        # Zero, like None, leaves the sum as it is.
        norm = self.value(f"{_DENOISER}:grid2mesh_aggregate_normalization", 1) or 1
        return Architecture.model_validate(settings | {"noise_code": code, "aggregate_norm": norm})

    def _frames(self, variables: Variables) -> int:
        """The file states the frames' total duration; only its first layer shows their number."""
        if _FIRST_LAYER not in self._arrays:
            raise self.fault(f"it has no {_FIRST_LAYER}")
        rows = len(np.atleast_1d(self._arrays[_FIRST_LAYER])) - 3
        one, two = len(variables.columns(1)), len(variables.columns(2))
        more, left = divmod(rows - one, max(two - one, 1))
        if more < 0 or left:
            raise self.fault(
                f"its variables and levels do not make its first layer's {rows} inputs"
            )
        return 1 + more

    def _duration(self) -> int:
        text = self.value("task_config:input_duration")
        duration = pd.to_timedelta(str(text), errors="coerce")
        if not duration >= pd.Timedelta(minutes=1):
            raise self.fault(f"its input_duration, '{text}', is not a duration such as 24h")
        return int(duration.total_seconds())

    def parameters(self, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, np.ndarray]:
        for key, shape in shapes.items():
            if (array := self._arrays.get(key)) is None:
                raise self.fault(f"it has no {key}")
            if array.shape != shape:
                raise self.fault(f"{key} has shape {array.shape}, not {shape}")
            if array.dtype.kind != "f" or not np.isfinite(array).all():
                raise self.fault(f"{key} is not all finite numbers")
        if spare := [
            key for key in self._arrays if key.startswith("params:") and key not in shapes
        ]:
            raise self.fault(f"its settings have no place for {spare[0]}")
        return {key: self._arrays[key].astype(np.float32, copy=False) for key in shapes}
