"""What commands share as they run: NAME=PATH arguments, progress and the closing summary."""

import os
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tailcast.errors import InputError

if TYPE_CHECKING:
    from tailcast.study.results import Results

_LINE_EVERY, _LINE_SHARE = 300, 0.1  # In a log: after so many seconds, or so much progress.


def given(parameters: dict[str, Any]) -> dict[str, Any]:
    """The options that were set. The Python twin supplies the other defaults."""
    return {name: value for name, value in parameters.items() if value not in (None, [])}


def tell(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def split_name(argument: str) -> tuple[str, str]:
    """NAME=PATH as its two parts. An = inside a path, a URL or a selector names nothing."""
    match = re.fullmatch(r"([^=#?/\\]+)=(.+)", argument, re.DOTALL)
    if not match or os.path.lexists(argument.partition("#")[0]):
        return "", argument
    return match[1].strip(), match[2]


def lone_or_named(arguments: list[str]) -> Any:
    """One path without a name is left for the Python twin, as it may hold several models."""
    is_lone = len(arguments) == 1 and not split_name(arguments[0])[0]
    return arguments[0] if is_lone else named_paths(arguments)


def named_paths(arguments: list[str]) -> dict[str, Any]:
    """Forecasts by name. One without a name takes its file's."""
    from tailcast.sources import as_source
    from tailcast.sources.storage.addresses import shown
    from tailcast.study.plan.inputs import default_name

    named: dict[str, Any] = {}
    for name, path in map(split_name, arguments):
        name = name or default_name(as_source(path))
        if name in named:
            raise InputError(
                f"Two forecasts are named '{name}'. Give each its own, as in "
                f"a={shown(named[name])} b={shown(path)}. "
                "To read several files as one forecast, quote a pattern: 'a=runs/*.nc'."
            )
        named[name] = path
    return named


@contextmanager
def progress_bar(*, silent_for: float = 30) -> Iterator[Callable[[str, float], None]]:
    """Yields a function of what is being done and the share done.

    Off a terminal it writes plain lines, though none in a job's first `silent_for` seconds.
    """
    if not sys.stderr.isatty():
        yield _plain_lines(silent_for)
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeRemainingColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Starting", total=1)
        yield lambda doing, share: bar.update(task, description=doing, completed=share)


def _plain_lines(silent_for: float) -> Callable[[str, float], None]:
    began = last_time = time.monotonic()
    last_part = 0

    def write(doing: str, share: float) -> None:
        nonlocal last_time, last_part
        now, part = time.monotonic(), int(share / _LINE_SHARE)
        due = part != last_part or now - last_time > _LINE_EVERY
        if due and share < 1 and now - began >= silent_for:
            last_time, last_part = now, part
            tell(f"{share:4.0%}  {doing}")

    return write


def show(results: "Results", folder: Path) -> None:
    from tailcast.report.summary import print_summary
    from tailcast.study.results import PAGE

    print_summary(results)
    print(f"\nReport: {folder / PAGE}\nTables: {folder / 'scores.csv'}")
