import os
from pathlib import Path

import pytest

# Tests run side by side, and torch's threads crawl when they have to share cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")

SLOW_FIXTURES = {"browser", "shared_data"}


def pytest_addoption(parser):
    parser.addoption(
        "--fast",
        action="store_true",
        help="run only the first case of each test, and none that is marked slow, "
        "reads real data or starts a browser",
    )


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--fast"):
        return
    first_cases = {}
    for item in items:
        if not item.get_closest_marker("slow") and SLOW_FIXTURES.isdisjoint(item.fixturenames):
            first_cases.setdefault(item.nodeid.partition("[")[0], item)
    selected = set(first_cases.values())
    config.hook.pytest_deselected(items=[item for item in items if item not in selected])
    items[:] = first_cases.values()


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real data that sits beside the checkout."""
    if os.environ.get("TAILCAST_SKIP_DATA_TESTS") == "1":
        pytest.skip("TAILCAST_SKIP_DATA_TESTS is 1")
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        reason = f"the real data is not at {folder}"
        if os.environ.get("CI") == "true":
            pytest.fail(f"{reason}; set TAILCAST_SKIP_DATA_TESTS=1 to skip its tests")
        pytest.skip(reason)
    return folder


@pytest.fixture
def command(capsys, monkeypatch):
    """Runs the command line in this process; returns its exit status, output and messages."""
    from tailcast.cli import main

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["tailcast", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run
