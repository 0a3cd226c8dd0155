"""Hold a stored table against one that was worked out again."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from tailcast.study.estimation.tabulate import KEYS
from tailcast.wording import counted

ROW = [*KEYS, "reference", "group"]
_ROUNDING = 1e-8  # Another CPU or BLAS adds in another order.
_NEGLIGIBLE = 1e-12


def joined(stored: pd.DataFrame, derived: pd.DataFrame, keys: Sequence[str]) -> pd.DataFrame:
    """Rows side by side, the derived columns ending in "_derived". `side` says who has each."""
    keys = [key for key in keys if key in stored and key in derived]

    def keyed(table: pd.DataFrame) -> pd.DataFrame:
        table = table.assign(**{key: _text(table[key]) for key in keys})
        return table.assign(repeat=table.groupby(keys).cumcount())

    return keyed(stored).merge(
        keyed(derived), "outer", [*keys, "repeat"], suffixes=("", "_derived"), indicator="side"
    )


def disagreements(
    name: str,
    rows: pd.DataFrame,
    keys: Sequence[str] = ROW,
    *,
    source: str = "the ledger",
    slack: float | pd.Series = _NEGLIGIBLE,
) -> Iterator[str]:
    """A sentence for each way in which `joined` rows differ, naming the first such row."""

    def first(wrong: pd.Series) -> str:
        row = rows[wrong].iloc[0]
        labels = ", ".join(f"{key} {row[key]}" for key in keys if row.get(key))
        others = f" and {counted(wrong.sum() - 1, 'other row')}" * bool(wrong.sum() > 1)
        return f"the row ({labels}){others}"

    if (extra := rows.side == "left_only").any():
        yield f"{name} has {first(extra)}, which {source} does not give."
    if (lost := rows.side == "right_only").any():
        yield f"{name} lacks {first(lost)}, which {source} gives."
    for column in (c.removesuffix("_derived") for c in rows if c.endswith("_derived")):
        ours, theirs = rows[column], rows[f"{column}_derived"]
        if ours.dtype.kind in "fiu":
            same = np.isclose(ours, theirs.astype(float), _ROUNDING, slack, equal_nan=True)
        else:
            same = _text(ours) == _text(theirs)
        if (wrong := (rows.side == "both") & ~same).any():
            found = f"{ours[wrong].iloc[0]}, but {source} gives {theirs[wrong].iloc[0]}"
            yield f"{name}: {column} differs in {first(wrong)}. It is {found}."


def _text(column: pd.Series) -> pd.Series:
    """The same however the column was typed, with "" where it is empty."""
    codes, values = pd.factorize(column)
    texts = [f"{value:.9g}" if isinstance(value, int | float) else str(value) for value in values]
    return pd.Series(np.array([*texts, ""], object)[codes], column.index, object)
