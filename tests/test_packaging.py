"""What the package declares, against what it does. scripts/check_install.py installs it."""

import re
import sys
import tomllib
from pathlib import Path

from tailcast.versions import VERSION

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
DATA_ONLY = {"plotly", "tzdata"}  # Their files are read, but they are never imported by name.


def texts(*patterns):
    paths = (path for pattern in patterns for path in ROOT.glob(pattern))
    return {path.relative_to(ROOT): path.read_text(encoding="utf-8") for path in paths}


def test_what_is_imported_is_declared_and_nothing_else():
    extras = PROJECT["optional-dependencies"]
    named = re.search(r"\[(.+)\]", extras["all"][0])[1].split(",")
    lines = PROJECT["dependencies"] + [line for extra in named for line in extras[extra]]
    assert [line for line in lines if ">=" not in line] == []
    declared = {line.partition(">=")[0].replace("-", "_") for line in lines}

    statement = r"^ *(?:import (\w+)[\w.]*(?: as \w+)?(?: +#.*)?$|from (\w+)[\w.]* import )"
    source = "\n".join(texts("src/**/*.py").values())
    imported = {"".join(names) for names in re.findall(statement, source, re.MULTILINE)}
    assert imported - sys.stdlib_module_names - {"tailcast"} == declared - DATA_ONLY


def test_nobody_is_told_to_install_tailcast_by_name_which_could_be_a_strangers_package():
    by_name = re.compile(
        r"""(?:install|uvx|uv add|pipx run)(?: +-\S+)* +['"]?tailcast(?:\[|['"`]|$)"""
    )
    pages = texts("*.md", "docs/**/*.md", "src/**/*.py", "examples/**/*.py", "benchmarks/**/*.py")
    lines = ((path, line) for path, text in pages.items() for line in text.splitlines())
    assert [(path, line) for path, line in lines if by_name.search(line) and "@" not in line] == []


def test_the_changelog_and_citation_name_this_version():
    assert f"\n## {VERSION}\n" in (ROOT / "CHANGELOG.md").read_text(encoding="utf-8")
    assert f"\nversion: {VERSION}\n" in (ROOT / "CITATION.cff").read_text(encoding="utf-8")
