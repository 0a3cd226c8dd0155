"""The header of a NetCDF 3 file, read to find truncation, which the library does not notice."""

import math
from collections.abc import Iterator
from typing import BinaryIO

_TYPE_SIZES = (0, 1, 1, 2, 4, 4, 8, 1, 2, 4, 8, 8)  # By NetCDF 3 type code.


def classic_size(file: BinaryIO) -> float:
    """How long a NetCDF 3 file must be, from its header; infinite if that too is cut."""
    version = file.read(1)
    count_size, offset_size = 8 if version == b"\5" else 4, 4 if version == b"\1" else 8

    def number(size: int = count_size) -> int:
        if len(data := file.read(size)) < size:
            raise EOFError
        return int.from_bytes(data)

    def skip(item_size: int = 1) -> None:
        file.seek(-(-number() * item_size // 4) * 4, 1)

    def named_items() -> Iterator[None]:
        number(4)
        for _ in range(number()):
            skip()
            yield

    def skip_attributes() -> None:
        for _ in named_items():
            skip(_TYPE_SIZES[number(4)])

    try:
        records, lengths = number(), [number() for _ in named_items()]
        skip_attributes()
        fixed: list[tuple[int, int]] = []  # Each variable's start and size.
        repeated: list[tuple[int, int]] = []
        for _ in named_items():
            shape = [lengths[number()] for _ in range(number())]
            skip_attributes()
            size = _TYPE_SIZES[number(4)] * math.prod(filter(None, shape))
            number()
            (repeated if 0 in shape else fixed).append((number(offset_size), size))
    except (EOFError, IndexError, OverflowError, OSError, ValueError):
        return math.inf
    stride = sum(size + (-size % 4 if len(repeated) > 1 else 0) for _, size in repeated)
    last = [(start + (records - 1) * stride, size) for start, size in repeated if records]
    return max(map(sum, fixed + last), default=0)
