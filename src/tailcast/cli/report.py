"""tailcast report"""

from pathlib import Path
from typing import Annotated

from tailcast.cli.options import argument, output


def report(
    folders: Annotated[list[Path], argument("DIR...", "Results folders. Several make one page.")],
    page: Annotated[
        Path | None,
        output("PAGE", "The page.", default="report.html in the folder, or here for several"),
    ] = None,
) -> None:
    """Rebuild the report from results, without the raw data."""
    from tailcast.report import write_report

    print(f"Report: {write_report(folders, page)}")
