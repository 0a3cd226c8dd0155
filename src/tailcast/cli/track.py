"""tailcast track"""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from tailcast.cli import options
from tailcast.cli.options import argument, option
from tailcast.cli.terminal import given, progress_bar, tell

if TYPE_CHECKING:
    from pandas import DataFrame

_SHOWN = 12
_ENDS = {
    "data_ended": "lasted to the end of the data",
    "dissipated": "dissipated",
    "merged": "merged with another low",
    "left_grid": "reached the grid's edge",
    "missing_data": "ran into missing data",
    "not_found": "had no closed low at the start",
    "ambiguous": "could not be told from another low at the start",
}


def track(
    source: Annotated[
        str,
        argument(
            "PATH", "A gridded forecast or analysis of sea level pressure, and any 10 m wind."
        ),
    ],
    output: Annotated[Path, options.output("OUT", "A new .csv.")],
    best_track: Annotated[
        list[str] | None,
        option("PATH...", "Start from these storms: IBTrACS, HURDAT2, b-decks or a table."),
    ] = None,
    start: Annotated[
        list[str] | None,
        option("TIME,LAT,LON", "Or from here, as in 2019-10-09T00:00,19.8,140.4.", "--from"),
    ] = None,
) -> None:
    """Follow cyclones through gridded fields.

    Writes each storm's centre, pressure, maximum wind and wind radii, by start and member, for
    tailcast cyclones to score. For an ensemble of one storm and start, it also prints the cone.
    """
    settings = given(locals())
    import tailcast

    with progress_bar() as progress:
        table = tailcast.track(**settings, progress=progress)
    for note in table.attrs["notes"]:
        tell(note)
    print(f"{_storms(table)}\n\n{_cone(table)}{_endings(table)}\nTracks: {output}")


def _storms(table: "DataFrame") -> str:
    columns = {
        "tracks": ("end", lambda ends: (ends != "").sum()),
        "first start": ("init_time", lambda times: f"{times.min():%Y-%m-%d %H:%M}"),
        "longest (h)": ("lead_hours", "max"),
        "lowest (hPa)": ("pressure_hpa", "min"),
    } | ({"strongest (kt)": ("wind_kt", "max")} if "wind_kt" in table else {})
    storms = table.groupby("storm_id").agg(**columns).sort_values("lowest (hPa)")
    shown = storms.head(_SHOWN).rename_axis("storm").reset_index()
    text = shown.to_string(index=False, na_rep="-", float_format="{:.0f}".format)
    more = f"\nand {len(storms) - _SHOWN} weaker storms" if len(storms) > _SHOWN else ""
    return ("Simulated data\n" if "simulated" in table else "") + text + more


def _cone(table: "DataFrame") -> str:
    if "member" not in table or len(table.groupby(["storm_id", "init_time"])) > 1:
        return ""
    from tailcast.cyclones import ensemble_cone

    cone = ensemble_cone(table).dropna().drop(columns=["storm_id", "init_time"])
    if cone.empty:
        return ""
    shown = cone.iloc[:: -math.ceil(len(cone) / _SHOWN)].iloc[::-1]  # Always the last lead.
    shown.columns = ["lead (h)", "members", "lat", "lon", "radius (km)"]
    formats = ["{:g}", "{}", "{:.1f}", "{:.1f}", "{:.0f}"]
    text = shown.to_string(index=False, formatters=[each.format for each in formats])
    return f"The cone, which should hold the storm two times in three:\n{text}\n\n"


def _endings(table: "DataFrame") -> str:
    counts = table.end[table.end != ""].value_counts()
    if counts.sum() == 1:
        return f"The track {_ENDS[counts.index[0]]}."
    told = ", ".join(f"{count:,} {_ENDS[end]}" for end, count in counts.items())
    return f"Of {counts.sum():,} tracks, {told}."
