"""A loaded GenCast model, and its roll-outs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from tailcast.errors import InputError
from tailcast.models.devices import check_precision
from tailcast.models.gencast.design import Design
from tailcast.models.gencast.frames import read_frames
from tailcast.models.gencast.graph import Graph, build_graph
from tailcast.models.gencast.markov import MarkovStep
from tailcast.models.gencast.network import Network
from tailcast.models.maps import grid_text, is_global, locate
from tailcast.models.precision import get_dtype, set_matmul_precision
from tailcast.models.task import RunOptions, Runs, Task
from tailcast.weather.space import Grid
from tailcast.weather.times import duration_text

if TYPE_CHECKING:
    import xarray as xr

_BATCH_BYTES, _LARGEST_BATCH = 2**28, 64  # Of the grid's activations, on a CPU.
_DEFAULTS = RunOptions()


@dataclass(eq=False)
class GenCast:
    design: Design
    network: Network
    _latest: dict[tuple, tuple[Network, Graph]] = field(default_factory=dict, init=False)

    title = "GenCast"
    any_lead = False

    @property
    def task(self) -> Task:
        return self.design.task

    @property
    def step(self) -> np.timedelta64:
        return self.design.step

    @property
    def members(self) -> int:
        return self.design.members

    def stepper(
        self,
        grid: Grid,
        statics: np.ndarray,
        options: RunOptions,
        *,
        faces: np.ndarray | None = None,
    ) -> "Stepper":
        check_precision(options.precision)
        self._check(grid)
        design = self.design
        if (levels := options.sampler_steps) is not None:
            if not 2 <= levels <= 1000:
                raise InputError(f"GenCast takes from 2 to 1,000 sampler steps, not {levels}.")
            design = design.but(sampler=design.sampler.but(levels=levels))
        network, graph = self._ready(grid, options, faces)
        size = grid.size * design.architecture.width * get_dtype(options.precision).itemsize
        scale = 1 if network.maps.is_cpu else 8
        batch = min(max(scale * _BATCH_BYTES // size, 1), scale * _LARGEST_BATCH)
        return Stepper(MarkovStep(design, network, graph, grid, statics), batch, options.precision)

    @torch.no_grad()
    def denoise(
        self,
        noisy: np.ndarray,
        sigma: np.ndarray | float,
        frames: "xr.Dataset",
        faces: np.ndarray | None = None,
        *,
        options: RunOptions = _DEFAULTS,
    ) -> np.ndarray:
        """One call of the denoiser, on (batch, channel, lat, lon) in normalised units.

        `sigma` is each example's noise level. `frames` holds the input frames as DeepMind's example
        files do. `faces` gives the mesh face of each grid point, to settle ties in another way.
        """
        grid, values, statics, starts = read_frames(frames, self.design)
        shape = (len(values), len(self.design.outputs), *values.shape[-2:])
        if np.shape(noisy) != shape:
            raise InputError(f"The noisy target has shape {np.shape(noisy)}. It must be {shape}.")
        if not np.isfinite(noisy).all():
            raise InputError("The noisy target has missing values. Give a number at every point.")
        levels = np.ravel(sigma)
        if levels.size not in (1, len(values)) or not (np.isfinite(levels) & (levels > 0)).all():
            raise InputError("Give sigma as one positive number, or one for each example.")
        levels = levels[:1] if (levels == levels[0]).all() else levels
        step = self.stepper(grid, statics, options, faces=faces).step
        with set_matmul_precision(options.precision):
            context = step.context(step.tensor(values), step.compute_clock(starts), len(levels))
            return step.denoise(step.tensor(noisy), step.tensor(levels), context).cpu().numpy()

    def _check(self, grid: Grid) -> None:
        own = self.design.grid
        if own is None and not is_global(grid):
            raise InputError(f"This model is global, and {grid_text(grid)} is not.")
        if own is None:
            return
        places = locate(own, grid)
        if places is None or not np.array_equal(places.ravel(), np.arange(grid.size)):
            raise InputError(f"This model runs only on {grid_text(own)}, on which it was trained.")

    def _ready(
        self, grid: Grid, options: RunOptions, faces: np.ndarray | None
    ) -> tuple[Network, Graph]:
        """Kept for the next call, which is usually on the same grid."""
        arrays = grid.latitudes, grid.longitudes, () if faces is None else faces
        key = (options.device, options.precision, *(np.asarray(x).tobytes() for x in arrays))
        if key not in self._latest:
            self._latest.clear()
            network = self.network.placed(options.device, get_dtype(options.precision))
            graph = build_graph(grid, self.design.architecture, faces=faces, device=options.device)
            with set_matmul_precision("float32"):
                self._latest[key] = network, network.prepared(graph)
        return self._latest[key]


def restore(settings: Mapping[str, Any], state: Mapping[str, torch.Tensor]) -> GenCast:
    design = Design.model_validate(settings["design"])
    return GenCast(design, Network.holding(design, state))


@dataclass(frozen=True)
class Stepper:
    step: MarkovStep
    batch: int
    precision: str

    @torch.no_grad()
    def roll_out(self, runs: Runs, leads: np.ndarray) -> Iterator[np.ndarray]:
        step, design = self.step, self.step.design
        counts = _step_counts(design, leads)
        frames = step.tensor(runs.frames)
        randoms = [np.random.default_rng(seed) for seed in runs.seeds]
        for done in range(counts.max(initial=0)):
            starts = runs.starts + done * design.step
            with set_matmul_precision(self.precision):
                outputs = step.sample(frames, starts, lambda: step.draw(randoms))
            frames = step.shifted(frames, outputs)
            if done + 1 in counts:
                yield outputs.cpu().numpy()


def _step_counts(design: Design, leads: np.ndarray) -> np.ndarray:
    counts, remainders = np.divmod(leads, design.step)
    step = duration_text(design.step)
    if remainders.any() or (counts < 1).any():
        raise InputError(f"This model's leads must be positive multiples of {step}.")
    forecast = {(each.name, each.window) for each in design.outputs}
    unknown = [each.name for each in design.inputs if (each.name, each.window) not in forecast]
    if unknown and (counts > 1).any():
        raise InputError(
            f"This model reads {min(unknown)} but does not forecast it, so its only lead is {step}."
        )
    return counts
