"""tailcast forecast"""

from functools import partial
from typing import Annotated

from tailcast.cli.options import (
    MACHINE,
    SAMPLE,
    Device,
    End,
    Product,
    Start,
    Statistics,
    Variables,
    argument,
    option,
    switch,
)
from tailcast.cli.terminal import given, progress_bar, tell

_ENSEMBLE = "Ensemble"
_ensemble = partial(option, section=_ENSEMBLE)


def forecast(
    model: Annotated[
        str,
        argument(
            "MODEL", "A folder from tailcast train, a GenCast .npz, persistence or climatology."
        ),
    ],
    initial: Annotated[list[str], option("PATH...", "Analyses or observations to start from.")],
    lead: Annotated[str, option("DURATION", "The longest lead, such as 5d.")],
    output: Product,
    step: Annotated[
        str | None, option("DURATION", "Time between leads.", default="the model's, or the data's")
    ] = None,
    history: Annotated[
        list[str] | None,
        option("PATH...", "climatology: the past years.", default="the earlier years of --initial"),
    ] = None,
    statistics: Statistics = None,
    variables: Variables = None,
    start: Start = None,
    end: End = None,
    every: Annotated[
        str | None,
        option(
            "DURATION",
            "Time between starts: 12h gives 00 and 12 UTC.",
            default="every time in the data",
            section=SAMPLE,
        ),
    ] = None,
    members: Annotated[
        int | None,
        _ensemble("N", "Members to write. Climatology uses N years.", default="the model's own"),
    ] = None,
    ensemble: Annotated[
        bool,
        switch(
            "--ensemble",
            "Run a deterministic model from 10 perturbed states, or --members.",
            section=_ENSEMBLE,
        ),
    ] = False,
    seed: Annotated[int | None, _ensemble("N", "Fixes the random draws.", default="0")] = None,
    sampler_steps: Annotated[
        int | None,
        _ensemble(
            "N",
            "gencast: noise levels for each step. Fewer are faster and less accurate.",
            default="the model's own",
        ),
    ] = None,
    device: Device = None,
    precision: Annotated[
        str | None,
        option("TYPE", "float32, bfloat16, or on a GPU tf32.", default="float32", section=MACHINE),
    ] = None,
) -> None:
    """Run a trained model, or write a baseline to compare with.

    Persistence repeats the value at each start. Climatology is an ensemble of the latest years
    at the same date and hour. If a trained model is stopped, the same command resumes it.
    """
    settings = given(locals())
    import xarray as xr

    import tailcast

    with progress_bar() as progress:
        path = tailcast.forecast(**settings, on_note=tell, progress=progress)
    engine = "zarr" if path.is_dir() else "netcdf4"
    with xr.open_dataset(path, engine=engine, decode_cf=False) as written:
        print(f"{written.attrs['title']} written to {path}\n{written.attrs['summary']}")
