"""tailcast demo"""

from pathlib import Path

from tailcast.cli.options import Folder
from tailcast.cli.terminal import progress_bar, show


def demo(output: Folder = Path("tailcast-demo")) -> None:
    """Write a report on a small simulated world. Needs no data."""
    from tailcast.demo import run

    with progress_bar() as progress:
        results = run(output, progress=progress)
    show(results, output)
