"""The options that commands share. A parameter has the name of its keyword in the Python twin."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

SAMPLE, COMPARISON, MACHINE = "Sample", "Comparison", "Machine"


def option(metavar: str, text: str, *flags: str, default: str = "", section: str = "") -> Any:
    """`default` describes what the Python twin does without the option."""
    shown = default or True
    return Option(*flags, metavar=metavar, help=text, show_default=shown, rich_help_panel=section)


def switch(flag: str, text: str, *, section: str = "") -> Any:
    return Option(flag, help=text, rich_help_panel=section)


def output(metavar: str, text: str, *, default: str = "") -> Any:
    return option(metavar, text, "--output", "-o", default=default)


def argument(metavar: str, text: str) -> Any:
    return Argument(metavar=metavar, help=text)


SOURCE = "a file, store, quoted glob or URL, with an optional #SELECTOR"
FORECASTS = (
    f"Each forecast: {SOURCE}, as in 'ens=table.csv#m*'. "
    "Or one table that holds the observations too."
)

Folder = Annotated[Path, output("DIR", "The results folder.")]
Product = Annotated[Path, output("OUT", "A new .zarr or .nc; for stations, .csv or .parquet too.")]
Truth = Annotated[list[str] | None, option("PATH...", "What happened.")]
History = Annotated[
    list[str] | None, option("PATH...", "Earlier years of the truth, for its climate.")
]
Variables = Annotated[
    list[str] | None,
    option("NAME", "Keep to this variable.", "--variable", default="all", section=SAMPLE),
]
Leads = Annotated[
    list[str] | None,
    option(
        "DURATION",
        "Keep to this lead, such as 24h. It is also the lead of a forecast that states none.",
        "--lead",
        default="all",
        section=SAMPLE,
    ),
]
Start = Annotated[str | None, option("DATE", "The first start, in UTC.", section=SAMPLE)]
End = Annotated[
    str | None, option("DATE", "The last start. A date includes its whole day.", section=SAMPLE)
]
Reference = Annotated[
    str | None,
    option("NAME", "The model to compare others with.", default="the first", section=COMPARISON),
]
Resamples = Annotated[
    int | None, option("N", "Bootstrap resamples.", default="1000", section=COMPARISON)
]
Statistics = Annotated[
    Path | None,
    option("DIR", "The statistics files of a GenCast .npz.", default="those beside it"),
]
Device = Annotated[
    str | None, option("cpu|cuda[:N]", "Where to run.", default="cuda if present", section=MACHINE)
]
