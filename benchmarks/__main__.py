"""Time tailcast's features beside the fastest peer or a floor, on simulated data."""

import argparse
import sys
import time
from pathlib import Path

from benchmarks.cases import CASES
from benchmarks.harness import table
from benchmarks.harness.bench import ROOT, SCRATCH, Case, absent
from benchmarks.harness.running import compile_sources, run_case, setup

PAGE = ROOT / "docs" / "performance.md"
WAYS = {"python": table.PYTHON, "command": table.COMMAND}


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="a case, a group, or 'untuned'; by default, all")
    add("--list", action="store_true", help="only list the cases")
    add("--quick", action="store_true", help="tiny inputs, run once: shows that the cases work")
    add("--heavy", action="store_true", help="include the cases that take minutes or tens of GB")
    add("--alone", action="store_true", help="without peers and floors, as for profiling")
    add("--way", choices=WAYS, help="only this way in")
    add("--write", action="store_true", help="put the rows into docs/performance.md")
    add("--scratch", type=Path, default=SCRATCH, help="where inputs are kept")
    options = parser.parse_args()
    known = {label for name, case in CASES.items() for label in labels(name, case)}
    if unknown := set(options.names) - known:
        parser.error(f"there is no case or group {', '.join(sorted(unknown))}: see --list")
    if options.write and (options.quick or options.alone or options.way):
        parser.error("--write takes whole runs: leave out --quick, --alone and --way")
    return options


def labels(name: str, case: Case) -> set[str]:
    return {name, name.partition(".")[0], *["untuned"] * case.untuned}


def chosen(names: list[str], *, heavy: bool) -> dict[str, Case]:
    """A heavy case also runs if it is named itself."""
    return {
        name: case
        for name, case in CASES.items()
        if (not names or labels(name, case) & set(names))
        and (heavy or not case.heavy or name in names)
    }


def main() -> int:
    options = parse()
    cases = chosen(options.names, heavy=options.heavy or options.list)
    if options.list:
        for name, case in cases.items():
            print(f"{name:28}{'heavy' * case.heavy + 'untuned' * case.untuned:9}{case.about}")
        return 0

    compile_sources()
    ways = [WAYS[options.way]] if options.way else list(WAYS.values())
    settings = {"quick": options.quick, "alone": options.alone, "ways": ways}
    rows, notes, failed, here = {}, [], False, setup()
    for name, case in cases.items():
        if missing := absent(case.needs):
            notes.append(f"Skipped {name}: {', '.join(missing)} is not installed.")
            continue
        print(f"{name:28}", end="", file=sys.stderr, flush=True)
        began = time.perf_counter()
        try:
            rows[name] = run_case(name, options.scratch.resolve(), **settings)
        except RuntimeError as error:
            print(f"\n{error}", file=sys.stderr)
            notes.append(f"FAILED {name}: see above.")
            failed = True
            continue
        print(f"{time.perf_counter() - began:4.0f} s", file=sys.stderr)
        if options.write:  # After each case, so that an interrupted run keeps what it has.
            new = [table.cells(name, row, here[0]) for row in rows[name]]
            PAGE.write_text(table.merged(PAGE.read_text("utf-8"), new, here, list(CASES)), "utf-8")

    if peers := sorted({peer for some in rows.values() for row in some for peer in row.missing}):
        notes.append(f"Peers that are not installed, and might be faster: {', '.join(peers)}.")
    if options.quick:
        notes.append("With --quick the times include compiling, and mean nothing.")
    cells = [table.cells(name, row, here[0]) for name in rows for row in rows[name]]
    parts = table.tables(cells, [here], padded=True), "\n".join(notes), table.worst(rows)
    print(*filter(None, parts), sep="\n\n")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
