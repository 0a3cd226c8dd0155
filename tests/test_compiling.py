import errno
import os
import sys
from importlib import import_module
from pathlib import Path

import numba
import numpy as np
import pytest
from numba.core.caching import IndexDataCacheFile

from tailcast import compiling

SOURCE = """
from scaling_factor import FACTOR
from tailcast.compiling import Values, ValuesOut, cached, kernel

@cached
def scaled(value):
    return value * FACTOR

@kernel
def scale_first(values: Values, out: ValuesOut) -> None:
    out[0] = values[0] * FACTOR
"""


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Imports two small kernels as a new process would, with the factor that they inline."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "scaling.py").write_text(SOURCE)

    def imported(factor):
        (tmp_path / "scaling_factor.py").write_text(f"FACTOR = {factor}")
        os.utime(tmp_path / "scaling_factor.py", (0, 0))
        compiling._digest.cache_clear()
        for name in ("scaling", "scaling_factor"):
            sys.modules.pop(name, None)
        return import_module("scaling")

    return imported


def test_each_signature_is_compiled_once(start):
    first = start(2).scaled
    assert (first(3), first(0.25)) == (6, 0.5)
    second = start(2).scaled
    assert (second(0.25), second(3)) == (0.5, 6)
    assert second.stats.cache_hits.total() == 2


def test_an_upgrade_is_noticed_though_the_files_keep_their_time(start):
    assert start(2).scaled(1) == 2
    assert start(3).scaled(1) == 3


def test_a_full_disk_neither_fails_nor_revives_old_code(start, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    assert start(2).scaled(1) == 2
    monkeypatch.setattr(IndexDataCacheFile, "_save_data", full)
    assert [start(3).scaled(1) for _ in range(2)] == [3, 3]


def test_kernels_run_where_no_cache_can_be_written(start, tmp_path, monkeypatch):
    (blocked := tmp_path / "__pycache__").touch()  # A file stops root too, unlike a folder's mode.
    monkeypatch.setenv("HOME", str(blocked))
    monkeypatch.setenv("XDG_CACHE_HOME", str(blocked))
    module, out = start(2), np.zeros(1)
    module.scale_first(np.ones(1), out)
    assert (module.scaled(3), out[0]) == (6, 2)
    assert module.scaled.stats.cache_path is None


def test_nothing_uses_numbas_own_cache_which_raises_where_it_cannot_write():
    files = Path(compiling.__file__).parent.rglob("*.py")
    sources = {path.name: path.read_text(encoding="utf-8") for path in files}
    kernels = {name: text for name, text in sources.items() if "numba" in text}
    assert [name for name, text in kernels.items() if "cache=True" in text] == []
