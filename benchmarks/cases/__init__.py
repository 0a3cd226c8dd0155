"""Every case, as GROUP.NAME. A group is a module, which lists its own in `CASES`."""

from importlib import import_module

from benchmarks.harness.bench import Case

_GROUPS = (
    *("arrays", "grids", "tables", "remote", "scaling", "extremes", "calibrate", "desks"),
    *("cyclones", "models", "results", "start"),
)

CASES: dict[str, Case] = {
    f"{group}.{name}": case
    for group in _GROUPS
    for name, case in import_module(f"{__name__}.{group}").CASES.items()
}
