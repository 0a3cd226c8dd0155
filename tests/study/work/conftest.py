import pytest

from tailcast.study.plan import blocks, planning


@pytest.fixture(autouse=True)
def small_studies_are_kept(monkeypatch):
    """In blocks of ten starts, for the models that `growing` simulates."""
    monkeypatch.setattr(blocks, "_BLOCK_VALUES", 2500)
    monkeypatch.setattr(blocks, "_FEWEST_MEMBERS", 8)
    monkeypatch.setattr(planning, "QUICK_WORK", 0)
