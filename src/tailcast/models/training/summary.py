"""What `tailcast train` prints at the end, from the finished folder alone."""

import math
import shlex
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table

from tailcast.models.folder import PLOT, read_description
from tailcast.models.training.history import skill
from tailcast.wording import counted

_MOST_ROWS = 24


def print_summary(folder: Path) -> None:
    model = read_description(folder)
    run, data, rows = model["training"], model["data"], model["validation"]
    took = f"{run['seconds']:.0f} s" if run["seconds"] < 100 else f"{run['seconds'] / 60:.1f} min"
    print(
        f"\nTrained {model['kind']}{' on simulated data' * model['simulated']}: "
        f"{counted(run['parameters'], 'parameter')}, {counted(run['steps'], 'step')} in {took} "
        f"({run['device']}, {run['precision']})\n"
        f"Data: {counted(len(data['variables']), 'variable')} on the {data['grid']}, every "
        f"{data['step']}\nTraining: {data['training']}\nValidation: {data['validation']}\n"
    )
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, collapse_padding=True, header_style="dim")
    table.add_column("Variable", overflow="fold")
    for heading in ("Lead", "Error", "Model", "Persistence", "Units", "Skill"):
        table.add_column(heading, justify="left" if heading in ("Error", "Units") else "right")
    for row in sorted(rows, key=lambda row: (row["variable"], row["lead_hours"]))[:_MOST_ROWS]:
        table.add_row(
            row["variable"],
            f"{row['lead_hours']:g} h",
            row["metric"].upper(),
            f"{row['value']:.4g}",
            f"{row['persistence']:.4g}",
            data["variables"].get(row["variable"]) or "",
            "" if math.isnan(skill(row)) else f"{skill(row):+.0%}",
        )
    Console(highlight=False, markup=False, emoji=False).print(table)
    if len(rows) > _MOST_ROWS:
        print(f" {len(rows) - _MOST_ROWS:,} more are in model.json.")
    if any(row["metric"] == "crps" for row in rows):
        print(" Spread alone earns some of this skill. Verify against climatology as well.")
    print(
        f"\nLoss plot: {folder / PLOT}\n"
        f"Next: tailcast forecast {shlex.quote(str(folder))} --initial PATH --lead 5d -o OUT.zarr"
    )
