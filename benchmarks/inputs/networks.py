"""Networks of the published sizes, with random weights, each ready to take one step."""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

Step = tuple[int, Callable[[], np.ndarray]]  # The number of weights, and the step.
GENCAST_WEIGHTS = 57_492_612
LEVELS = [50, 100, 150, 200, 250, 300, 400, 500, 600, 700, 850, 925, 1000]
CLOCK = [f"{period}_progress_{wave}" for period in ("day", "year") for wave in ("cos", "sin")]
WEATHER = [
    *("geopotential", "specific_humidity", "temperature", "vertical_velocity"),
    *(f"{height}{part}_component_of_wind" for height in ("", "10m_") for part in "uv"),
    *("2m_temperature", "mean_sea_level_pressure", "sea_surface_temperature"),
]


def checkpoint(folder: Path, mesh_size: int, hops: int) -> None:
    """GenCast's 57 million weights, in DeepMind's format."""
    import xarray as xr

    from tailcast.models.gencast.design import Architecture, Design, Output
    from tailcast.models.gencast.weights import stored_shapes

    task = {
        "input_variables": [*WEATHER, *CLOCK, "geopotential_at_surface", "land_sea_mask"],
        "target_variables": [*WEATHER, "total_precipitation_12hr"],
        "forcing_variables": CLOCK,
        "pressure_levels": LEVELS,
    }
    transformer = {"attention_k_hop": hops, "d_model": 512, "num_layers": 16}
    transformer |= {"num_heads": 4, "ffw_hidden": 2048}
    denoiser = {"mesh_size": mesh_size, "latent_size": 512, "hidden_layers": 1}
    denoiser |= {"radius_query_fraction_edge_length": 0.6}
    denoiser |= {"norm_conditioning_features:0": "noise_level_encodings"}
    denoiser |= {f"sparse_transformer_config:{key}": value for key, value in transformer.items()}
    stored = {f"denoiser_architecture_config:{key}": value for key, value in denoiser.items()}
    stored |= {f"task_config:{key}:{i}": x for key in task for i, x in enumerate(task[key])}
    stored["task_config:input_duration"] = "24h"

    outputs = [Output(name=str(index)) for index in range(84)]
    shapes = stored_shapes(
        Design(architecture=Architecture(), inputs=[], outputs=outputs), 264, "transformer"
    )
    assert (len(shapes), sum(map(np.prod, shapes.values()))) == (278, GENCAST_WEIGHTS)
    random = np.random.default_rng(0)
    for key, shape in shapes.items():
        deviation = 0.1 if key.endswith(":b") else shape[0] ** -0.5
        stored[key] = random.standard_normal(shape, np.float32) * deviation
    np.savez(folder / "random.npz", **stored)
    for kind in ("mean", "stddev", "diffs_stddev", "min"):
        xr.Dataset({"sea_surface_temperature": 1.0}).to_netcdf(folder / f"{kind}_by_level.nc")


def simulate_initial_state(rows: int) -> Any:
    """Return two simulated frames of all that `checkpoint` reads, as an xarray Dataset."""
    import xarray as xr

    random = np.random.default_rng(0)
    axes = {
        "time": np.array(["2020-01-01T00", "2020-01-01T12"], "M8[s]"),
        "level": LEVELS,
        "latitude": np.linspace(-90, 90, rows),
        "longitude": np.linspace(0, 360, 2 * rows - 2, endpoint=False),
    }

    def simulate(mean: float, *absent_axes: str) -> tuple[list[str], np.ndarray]:
        names = [name for name in axes if name not in absent_axes]
        return names, mean + 0.01 * random.random([len(axes[name]) for name in names], np.float32)

    variables = {}
    for name in WEATHER:
        mean = (
            280
            if "temperature" in name
            else 1e5
            if "pressure" in name
            else 1.5e5 * (name == "geopotential")
        )
        is_surface = name[0].isdigit() or "sea_" in name
        variables[name] = simulate(mean, *["level"] * is_surface)
    for name in ("geopotential_at_surface", "land_sea_mask"):
        variables[name] = simulate(0, "time", "level")
    return xr.Dataset(variables, axes, {"simulated": "true"})


def gencast(device: str, folder: str, rows: int, precision: str) -> Step:
    """One call of the denoiser, with the frames' share, which a sampler needs once in 39 calls."""
    import torch

    import tailcast
    from tailcast.models.task import RunOptions
    from tailcast.weather.space import Grid

    shape = rows, 2 * rows - 2
    grid = Grid(np.linspace(-90, 90, rows), np.arange(shape[1]) * 360 / shape[1])
    model = tailcast.models.load(Path(folder, "random.npz"), statistics=folder)
    step = model.stepper(grid, np.zeros((2, *shape)), RunOptions(device, precision)).step
    frames, starts = torch.randn(1, 2, 83, *shape).to(device), np.array(["2020"], "datetime64[s]")
    noisy, clock = step.draw([np.random.default_rng(0)]), step.compute_clock(starts)

    def call() -> np.ndarray:
        return step.denoise(noisy, noisy.new_ones(1), step.context(frames, clock)).cpu().numpy()

    return GENCAST_WEIGHTS, call


def ept(
    device: str,
    rows: int,
    columns: int,
    names: list[str],
    precision: str = "float32",
    **architecture: int,
) -> Step:
    import torch

    from tailcast.models.ept import Ept
    from tailcast.models.ept.design import Architecture, Design, Quantity
    from tailcast.models.ept.network import Network
    from tailcast.models.task import RunOptions, Runs

    scales = {"units": None, "spread": 1, "changes": [1], "least": -99, "most": 99}
    design = Design(
        architecture=Architecture(patch=4, **architecture),
        quantities=[
            Quantity(name=name, form="sunshine" if name == "sun" else "change", **scales)
            for name in names
        ],
        latitudes=np.linspace(-90, 90, rows).tolist(),
        longitudes=np.linspace(0, 360, columns, endpoint=False).tolist(),
        statics=3,
        gap_seconds=21_600,
        step_seconds=21_600,
        scaled_seconds=[21_600],
    )
    network = Network(design).eval().requires_grad_(False)
    for weight in network.parameters():
        torch.nn.init.normal_(weight, std=0.02)
    stepper = Ept(network).stepper(design.grid, np.empty(0), RunOptions(device, precision))
    frames = np.random.default_rng(0).standard_normal((1, 2, len(names), rows, columns), "f4")
    runs = Runs(frames, np.array(["2020-06-01"], "datetime64[s]"), [0])
    return _count(network), lambda: next(stepper.roll_out(runs, np.array([design.step])))


def aurora(device: str, rows: int, columns: int, precision: str = "float32") -> Step:
    import torch

    try:
        import torchvision  # noqa: F401
    except RuntimeError:
        # Beside a CPU-only torch, it imports once the operators that it lacks are declared.
        for name in ("nms", "qnms"):
            with suppress(RuntimeError):
                signature = "(Tensor boxes, Tensor scores, float overlap) -> Tensor"
                torch.library.define(f"torchvision::{name}", signature)
    from aurora import AuroraSmallPretrained, Batch, Metadata

    from tailcast.models.precision import use_mixed_precision

    model, grid = AuroraSmallPretrained().eval().requires_grad_(False).to(device), (rows, columns)
    batch = Batch(
        surf_vars={name: torch.randn(1, 2, *grid) for name in ("2t", "10u", "10v", "msl")},
        static_vars={name: torch.randn(grid) for name in ("lsm", "z", "slt")},
        atmos_vars={name: torch.randn(1, 2, len(LEVELS), *grid) for name in "zuvtq"},
        metadata=Metadata(
            lat=torch.linspace(89.5, -89.5, rows),
            lon=torch.arange(columns) * 360 / columns,
            time=(datetime(2020, 6, 1),),
            atmos_levels=tuple(LEVELS),
        ),
    )

    def step() -> np.ndarray:
        with use_mixed_precision(torch.device(device), precision):
            return model(batch).to("cpu").surf_vars["2t"].float().numpy()

    return _count(model), step


def _count(network: Any) -> int:
    return sum(weight.numel() for weight in network.parameters())
