"""tailcast cyclones"""

from pathlib import Path
from typing import Annotated

from tailcast.cli.options import COMPARISON, SAMPLE, Folder, Reference, argument, option
from tailcast.cli.terminal import given, named_paths, show


def cyclones(
    forecasts: Annotated[
        list[str],
        argument(
            "NAME=PATH...",
            "Each forecast: an ATCF a-deck with its aid, as in 'nhc=aep182023.dat#OFCL' or "
            "'gefs=a*.dat#GEFS', a Weather Lab CSV or a table.",
        ),
    ],
    best_track: Annotated[
        list[str], option("PATH...", "IBTrACS, an extract of it, HURDAT2 or b-decks.")
    ],
    output: Folder = Path("tailcast-cyclones"),
    cone_radii: Annotated[
        str | None, option("PATH", "Also test this cone: a table of lead_hours and radius_km.")
    ] = None,
    protocol: Annotated[
        str,
        option(
            "matched-daily|nhc",
            "One issue a day with storms weighing the same, or every issue as NHC does.",
            section=SAMPLE,
        ),
    ] = "matched-daily",
    cohort: Annotated[
        str | None,
        option("PATH", "The planned issues: a table of storm_id and init_time.", section=SAMPLE),
    ] = None,
    reference: Reference = None,
    baseline: Annotated[
        str | None,
        option(
            "NAME", "Measure skill against this model or aid, such as OCD5.", section=COMPARISON
        ),
    ] = None,
) -> None:
    """Score tropical cyclone forecasts against a best track."""
    settings = given(locals())
    from tailcast.cyclones import verify

    settings["forecasts"] = named_paths(forecasts)
    results = verify(**settings)
    show(results, output)
    print(f"        {output / 'by_lead.csv'}, {output / 'by_storm.csv'}")
