"""tailcast extremes"""

from pathlib import Path
from typing import Annotated

from tailcast.cli.options import Folder, Variables, argument, option, switch
from tailcast.cli.terminal import given, progress_bar, show


def extremes(
    data: Annotated[
        str, argument("PATH", "A grid, stations, or a column of values with no times.")
    ],
    output: Folder = Path("tailcast-extremes"),
    variables: Variables = None,
    tail: Annotated[
        str | None, option("upper|lower", "The tail to fit.", default="the variable's usual")
    ] = None,
    quantile: Annotated[
        float | None,
        option(
            "Q",
            "Peaks lie beyond this quantile of each point, mirrored for a lower tail.",
            default="0.95",
        ),
    ] = None,
    threshold: Annotated[
        float | None, option("X", "Or beyond this value, in the data's units.")
    ] = None,
    records: Annotated[bool, switch("--records", "Also list the records set.")] = False,
    per_year: Annotated[
        float | None, option("N", "Values in a year.", default="as the times show")
    ] = None,
    decluster: Annotated[
        bool,
        switch("--decluster/--no-decluster", "Count every peak, even those within two days."),
    ] = True,
) -> None:
    """Fit the tails of one data set, and estimate return levels."""
    settings = given(locals())
    import tailcast

    with progress_bar() as progress:
        results = tailcast.extremes(**settings, progress=progress)
    show(results, output)
