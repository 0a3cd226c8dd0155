"""From PATH#SELECTOR to the files of one source of tracks."""

from pathlib import Path
from typing import Literal

import pandas as pd

from tailcast.cyclones.reading.atcf import is_deck
from tailcast.cyclones.reading.hurdat2 import is_hurdat2
from tailcast.cyclones.reading.records import read_bytes
from tailcast.errors import InputError
from tailcast.sources import Source
from tailcast.sources.selector import origin_of
from tailcast.sources.storage.files import find_files

Layout = Literal["deck", "HURDAT2", "table", "NetCDF"]


def locate(source: Source) -> tuple[Layout, list[Path]]:
    """The source's layout and its files. A DataFrame is a table without files."""
    if isinstance(source.data, pd.DataFrame):
        return "table", []
    files = find_files(source.data if isinstance(source.data, list) else [source.data])
    layouts: set[Layout] = set()
    for file in files:
        if file.format == "table":
            layouts.add(_detect_text_layout(file.path))
        elif file.format == "NetCDF":
            layouts.add("NetCDF")
        else:
            raise InputError(
                f"{file.origin} is not a local file of tracks. To find the storms in a gridded "
                "forecast, run tailcast track first."
            )
    if len(layouts) > 1:
        raise InputError(
            f"{origin_of(source)} mixes files of different kinds ({', '.join(sorted(layouts))}). "
            "Narrow the pattern to one kind."
        )
    return layouts.pop(), [file.path for file in files]


def _detect_text_layout(path: Path) -> Layout:
    try:
        head = read_bytes(path, 2**14)
    except InputError:
        return "table"  # The table reader says what is wrong with it.
    return "deck" if is_deck(head) else "HURDAT2" if is_hurdat2(head) else "table"
