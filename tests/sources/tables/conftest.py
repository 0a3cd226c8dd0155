import itertools

import pytest

from tailcast.sources.source import Source
from tailcast.sources.tables import find_models, read_tables


@pytest.fixture
def save(tmp_path):
    """Write text or bytes to a file in a new folder."""
    numbers = itertools.count()

    def save(content, name="t.csv"):
        path = tmp_path / str(next(numbers)) / name
        path.parent.mkdir()
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture
def inputs(save):
    def inputs(data):
        if hasattr(data, "columns"):
            return data
        items = data if isinstance(data, list) else [data]
        return [save(item) if isinstance(item, str | bytes) else item for item in items]

    return inputs


@pytest.fixture
def fields(inputs):
    """Every field of a table given as text, paths or a DataFrame."""

    def fields(data, *selector, role="forecast", **overrides):
        return read_tables(inputs(data), Source(data, selector, overrides), role, "t.csv")

    return fields


@pytest.fixture
def read(fields):
    """A table's only field."""

    def read(*args, **options):
        (field,) = fields(*args, **options).values()
        return field

    return read


@pytest.fixture
def models(inputs):
    return lambda data: find_models(inputs(data), Source(data), "t.csv")
