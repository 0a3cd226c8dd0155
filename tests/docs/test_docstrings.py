"""Every `>>>` example in the source gives what it shows."""

import doctest
from importlib import import_module

import pytest
from pages import ROOT

SOURCE = ROOT / "src"
MODULES = [
    ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted(SOURCE.rglob("*.py"))
    if ">>> " in path.read_text("utf-8")
]


@pytest.mark.filterwarnings("ignore:The forecast has no lead")  # calibrate's example has none.
@pytest.mark.parametrize("module", MODULES)
def test_examples(module, tmp_path, monkeypatch):
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    for docstring in doctest.DocTestFinder().find(import_module(module)):
        (tmp_path / docstring.name).mkdir()
        monkeypatch.chdir(tmp_path / docstring.name)
        runner.run(docstring)
    assert runner.tries
    assert not runner.failures
