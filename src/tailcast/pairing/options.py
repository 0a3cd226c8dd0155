"""What a study may say about pairing."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Options:
    leads: Sequence[np.timedelta64] = ()  # None at all means every one.
    period: tuple[np.datetime64 | None, np.datetime64 | None] = (None, None)  # Of the starts.
    regrid: str = "conservative"
    to_stations: str = "bilinear"
    height_correction: bool = False
    window: np.timedelta64 | None = None  # None means the shortest that the sources share.
