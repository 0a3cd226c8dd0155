"""Timings as Markdown tables, and their place in a page."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

PYTHON, COMMAND = "Python", "command"
GOAL = 2  # Times as fast as the fastest peer.
BEGIN, END = "<!-- benchmarks: begin -->", "<!-- benchmarks: end -->"
_COLUMNS = (
    *("Case", "Job", "Input", "Way in", "tailcast", "Peak memory"),
    *("Fastest peer", "Speed-up", "Floor", "Times the floor", "Python"),
)
_SETUP_COLUMNS = "Python", "Machine", "Libraries"

Cells = list[str]


class Row(NamedTuple):
    job: str
    data: str
    way: str
    seconds: float
    megabytes: float | None = None
    peer: tuple[str, float] | None = None  # A name and its seconds.
    floor: tuple[str, float] | None = None
    missing: Sequence[str] = ()  # Peers that are not installed.

    @property
    def speed_up(self) -> float | None:
        return self.peer[1] / self.seconds if self.peer else None

    @property
    def over_floor(self) -> float | None:
        return self.seconds / self.floor[1] if self.floor else None


def cells(case: str, row: Row, python: str) -> Cells:
    peer = [_named(row.peer)] if row.peer else []
    peer += [f"**not installed: {', '.join(row.missing)}**"] if row.missing else []
    return [
        *(f"`{case}`", row.job, row.data, row.way, _duration(row.seconds)),
        f"{row.megabytes:,.0f} MB" if row.megabytes else "",
        *("; ".join(peer), _speed_up(row.speed_up)),
        *((_named(row.floor), _ratio(row.over_floor)) if row.floor else ("", "")),
        python,
    ]


def tables(rows: Iterable[Cells], setups: Iterable[Cells], *, padded: bool = False) -> str:
    """A table for each group of cases, then one of the interpreters that they ran on."""
    groups: dict[str, list[Cells]] = {}
    for row in rows:
        groups.setdefault(_case(row).partition(".")[0], []).append(row)
    parts = [(name.capitalize(), _COLUMNS, some) for name, some in groups.items()]
    parts.append(("Measured on", _SETUP_COLUMNS, list(setups)))
    return "\n\n".join(
        f"### {title}\n\n{_table(head, body, padded)}" for title, head, body in parts
    )


def worst(rows: Mapping[str, Sequence[Row]], *, floors: int = 8) -> str:
    """Rows with no peer that are furthest from a floor, then all under the goal, worst last."""
    named = [(f"{case}: {r.job}, {r.data}, {r.way}", r) for case in rows for r in rows[case]]
    far = sorted((r.over_floor, name) for name, r in named if r.floor and not r.peer)[-floors:]
    slow = sorted(((r.speed_up, name) for name, r in named if r.peer), reverse=True)
    sections = {
        "Furthest from a floor, with no peer:": far,
        f"Under {GOAL}x the fastest peer:": [pair for pair in slow if pair[0] < GOAL],
    }
    return "\n\n".join(
        "\n".join([title, *([f"{_ratio(x):>8}  {name}" for x, name in found] or ["    none"])])
        for title, found in sections.items()
    )


def merged(page: str, rows: Sequence[Cells], setup: Cells, order: Sequence[str]) -> str:
    """The page with these cases' rows replaced. Rows of cases not in `order` are removed."""
    head, begin, rest = page.partition(BEGIN)
    old, end, tail = rest.partition(END)
    if not (begin and end):
        raise ValueError(f"The page needs the lines {BEGIN} and {END}.")
    lines = [line[1:-1] for line in old.splitlines() if line.startswith("| ")]
    earlier = [[cell.strip() for cell in line.split("|")] for line in lines]
    kept = set(order) - set(map(_case, rows))
    rows = [*rows, *(row for row in earlier if _case(row) in kept)]
    rows.sort(key=lambda row: order.index(_case(row)))
    setups = {row[0]: row for row in (*earlier, setup)}
    used = [setups[python] for python in sorted({row[-1] for row in rows})]
    return f"{head}{BEGIN}\n\n{tables(rows, used)}\n\n{END}{tail}"


def _case(row: Cells) -> str:
    return row[0].strip("`")


def _table(head: Sequence[str], body: Sequence[Cells], padded: bool) -> str:
    widths = [max(map(len, column)) * padded for column in zip(head, *body, strict=True)]
    lines = ["| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in (head, *body)]
    lines.insert(1, "|" + "|".join("-" * max(width + 2, 3) for width in widths) + "|")
    return "\n".join(lines)


def _duration(seconds: float) -> str:
    value, unit = (seconds * 1000, "ms") if seconds < 0.1 else (seconds, "s")
    return f"{value:.{2 if value < 1 else 1 if value < 10 else 0}f} {unit}"


def _named(rival: tuple[str, float]) -> str:
    return f"{rival[0]}: {_duration(rival[1])}"


def _ratio(ratio: float) -> str:
    """Rounded down, so that 1.99 does not read as the goal."""
    digits = 2 if ratio < 1 else 1 if ratio < 10 else 0
    return f"{math.floor(ratio * 10**digits + 1e-9) / 10**digits:,.{digits}f}x"


def _speed_up(ratio: float | None) -> str:
    if ratio is None:
        return ""
    return f"**{_ratio(ratio)}** (!)" if ratio < GOAL else _ratio(ratio)
