"""The tables of a results folder, as CSV that reads back with the same types and text."""

import re
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import csv

from tailcast.outputs import FORMULA

_GUARDED = re.compile(f"^'(?='*{FORMULA})")
_TO_GUARD = re.compile(f"^(?='*{FORMULA})")


def kinds_of(table: pd.DataFrame) -> dict[str, str]:
    return {name: str(t) if t.kind in "fiubM" else "text" for name, t in table.dtypes.items()}


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    table.head(0).to_csv(path, index=False, lineterminator="\n")
    columns, needs_quotes = {}, False
    for name, kind in kinds_of(table).items():
        column = table[name]
        if kind == "text":
            column = _substitute(column, _TO_GUARD, "'")
            needs_quotes |= any(re.search('[,"\r\n]', str(text)) for text in column.unique())
        columns[name] = column.dt.as_unit("s") if kind.startswith("datetime") else column
    # Arrow writes ten times as fast as pandas, but quotes either all text or none.
    options = csv.WriteOptions(
        include_header=False, quoting_style="needed" if needs_quotes else "none"
    )
    with path.open("ab") as file:
        csv.write_csv(
            pa.Table.from_pandas(pd.DataFrame(columns), preserve_index=False), file, options
        )


def read_table(path: Path, kinds: dict[str, str]) -> pd.DataFrame:
    texts = [name for name, kind in kinds.items() if kind == "text"]
    table = pd.read_csv(
        path,
        dtype=dict.fromkeys(texts, str),
        keep_default_na=False,
        na_values={name: [""] for name in kinds if name not in texts},
    )
    table = table.assign(**{name: _substitute(table[name], _GUARDED, "") for name in texts})
    return table.astype({name: kind for name, kind in kinds.items() if name not in texts})


def _substitute(column: pd.Series, pattern: re.Pattern, replacement: str) -> pd.Series:
    texts = (text for text in column.unique() if isinstance(text, str) and pattern.match(text))
    edits = {text: pattern.sub(replacement, text) for text in texts}
    return column.replace(edits) if edits else column
