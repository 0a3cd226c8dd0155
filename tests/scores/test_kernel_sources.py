"""A kernel's cache is renewed when its own folder changes, or scores/compiled, and only then."""

import ast
from pathlib import Path

import pytest

import tailcast

ROOT = Path(tailcast.__file__).parent
COMPILERS = {"kernel", "cached", "inline", "step", "intrinsic"}


def names_in(*nodes):
    return {part.id for node in nodes for part in ast.walk(node) if isinstance(part, ast.Name)}


@pytest.mark.parametrize("package", ["scores", "calibration"])
def test_compiled_code_takes_nothing_from_a_file_that_the_cache_ignores(package):
    found = 0
    for path in (ROOT / package).rglob("*.py"):
        body = ast.parse(path.read_text(encoding="utf-8")).body
        compiled = [n for n in body if names_in(*getattr(n, "decorator_list", ())) & COMPILERS]
        used, found = names_in(*compiled), found + len(compiled)
        for node in reversed(body):  # Constants are frozen into a kernel too.
            if isinstance(node, ast.Assign) and names_in(*node.targets) & used:
                used |= names_in(node.value)
        own = ".".join(path.parent.relative_to(ROOT.parent).parts)
        watched = {own, "tailcast.scores.compiled"}
        for node in body:
            if isinstance(node, ast.ImportFrom) and node.module.startswith("tailcast"):
                near = watched & {node.module, node.module.rpartition(".")[0]}
                taken = used & {alias.asname or alias.name for alias in node.names}
                assert near or node.module == "tailcast.compiling" or not taken, (path, taken)
    assert found > 10
