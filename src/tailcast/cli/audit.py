"""tailcast audit"""

from pathlib import Path
from typing import Annotated

from typer import Exit

from tailcast.cli.options import argument, option, switch
from tailcast.cli.terminal import split_name
from tailcast.errors import InputError


def audit(
    folder: Annotated[Path, argument("DIR", "A results folder.")],
    deep: Annotated[
        bool, switch("--deep", "Also recompute a sample of cases from the raw inputs.")
    ] = False,
    cases: Annotated[
        int | None, option("N", "How many to sample: cells of each variable, or storms.")
    ] = None,
    data: Annotated[Path | None, option("DIR", "The folder that the inputs were moved to.")] = None,
    inputs: Annotated[
        list[str] | None, option("NAME=PATH", "Where a forecast, or the truth, now is.", "--input")
    ] = None,
) -> None:
    """Check results against their receipt and ledger.

    Exits with 1 on any mismatch.
    """
    import tailcast
    from tailcast.sources.storage.addresses import shown

    moved: dict[str, str] = {}
    for name, path in map(split_name, inputs or []):
        if moved.setdefault(name, path) != path and name:
            raise InputError(f"--input gives {name} two different paths. Keep one.")
    if "" in moved:
        path = shown(moved[""])
        raise InputError(f"Say which input {path} is, as in --input truth={path}.")
    found = tailcast.audit(folder, deep=deep, cases=cases, data=data, inputs=moved)
    print(found)
    raise Exit(0 if found.passed else 1)
