"""`train` and `forecast` must run from source on Python 3.12, which many GPU hosts have."""

import importlib.metadata
import subprocess
import sys

import pytest
from pages import ROOT

from tailcast.errors import missing_extra
from tailcast.versions import VERSION

RUFF = ("ruff", "check", "--no-cache", "--output-format=concise")


def run_tool(*arguments, source=None):
    command = [sys.executable, "-m", *map(str, arguments)]
    return subprocess.run(command, input=source, cwd=ROOT, capture_output=True, text=True)


def test_source_has_no_syntax_or_annotation_that_requires_a_later_python():
    # F821 covers forward references; TC004 and TC010, other annotations that fail if evaluated.
    result = run_tool(*RUFF, "--select=F821,TC004,TC010", "src")
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize(
    ("source", "expected_rule"),
    [
        ("try:\n    pass\nexcept KeyError, OSError:\n    pass\n", "invalid-syntax"),
        ("class Box[T = int]:\n    pass\n", "invalid-syntax"),
        ("class Node:\n    def copy(self) -> Node:\n        return self\n", "F821"),
        ("def build() -> Node:\n    return Node()\nclass Node:\n    pass\n", "F821"),
        ("from pathlib import Path\npath: 'Path' | None = None\n", "TC010"),
        (
            "from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    from pathlib import Path\n"
            "def read(path: Path) -> None:\n    pass\n",
            "TC004",
        ),
    ],
)
def test_ruff_configuration_rejects_code_that_fails_on_python_3_12(source, expected_rule):
    result = run_tool(*RUFF, "--stdin-filename=src/tailcast/models/sample.py", source=source)
    assert expected_rule in result.stdout


@pytest.mark.slow
def test_mypy_configuration_rejects_standard_library_apis_added_after_python_3_12(tmp_path):
    sample = tmp_path / "sample.py"
    sample.write_text("import copy, os\ncopy.replace\nos.process_cpu_count()\n")
    result = run_tool("mypy", "--cache-dir", tmp_path / "cache", sample)
    assert result.stdout.count("[attr-defined]") == 2, result.stdout + result.stderr


@pytest.fixture
def uninstalled(monkeypatch):
    """Hide tailcast's distribution metadata, as in a run with PYTHONPATH=src."""
    from_name = importlib.metadata.Distribution.from_name

    def find_distribution(name):
        if name == "tailcast":
            raise importlib.metadata.PackageNotFoundError(name)
        return from_name(name)

    monkeypatch.setattr(importlib.metadata.Distribution, "from_name", find_distribution)


def test_version_is_known_without_installed_metadata(uninstalled, command):
    assert command("--version")[:2] == (0, f"tailcast {VERSION}\n")


def test_missing_extra_is_named_without_installed_metadata(uninstalled):
    assert "pip install '.[models]'" in str(missing_extra("models", "Training"))


def test_only_two_modules_read_installed_metadata():
    paths = ROOT.glob("src/tailcast/**/*.py")
    readers = {path.name for path in paths if "importlib.metadata" in path.read_text("utf-8")}
    assert readers == {"errors.py", "versions.py"}
