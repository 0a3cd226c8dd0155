import sys

import pytest

from tailcast import load_results
from tailcast.cli import main


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Runs `tailcast backtest`, and opens the folder that it wrote."""

    def run(*arguments):
        words = ["tailcast", "backtest", *map(str, arguments), "-o", str(tmp_path / "run")]
        monkeypatch.setattr(sys, "argv", words)
        with pytest.raises(SystemExit) as ended:
            main()
        return load_results(tmp_path / "run") if ended.value.code == 0 else ended.value.code

    return run
