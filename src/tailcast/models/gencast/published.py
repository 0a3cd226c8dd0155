"""What a DeepMind checkpoint says only in its name or description."""

import re

import numpy as np

from tailcast.weather.space import Grid
from tailcast.weather.times import Periods, parse_moment

_FIRST_YEAR = 1979  # Of the ERA5 on which every published GenCast was trained.
_GRIDS = (((4, 5), "1([p.]0)?", 180), ((6,), "0[p.]25", 720))  # Meshes, resolution, rows - 1.


def stated_period(text: str) -> Periods:
    """The training years that a checkpoint's description or name states, as in "<2019"."""
    spans = re.findall(r"from (\d{4}) ?(?:-|to) ?(\d{4})", text)
    years = [int(year) for span in spans for year in span]
    # Browsers and Windows respell the "<" of a published name.
    if before := re.search(r"(?:<|%3C|(?:deg|Mini|Operational)[ _]+)(20\d\d)(?!\d)", text):
        years += [min(years, default=_FIRST_YEAR), int(before[1]) - 1]
    if not years:
        return ()
    return ((parse_moment(min(years)), parse_moment(max(years), closing=True)),)


def stated_grid(text: str, mesh_size: int) -> Grid | None:
    """The grid of a published model. Its weights run on any other, but give nonsense there."""
    for meshes, said, rows in _GRIDS:
        if mesh_size in meshes and re.search(rf"(?<![\d.p]){said} ?deg", text):
            return Grid(np.linspace(-90, 90, rows + 1), np.arange(2 * rows) * (180 / rows))
    return None
