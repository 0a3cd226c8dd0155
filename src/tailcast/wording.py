"""Phrasing that messages in every layer share."""

import math
from collections.abc import Iterable


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listing(items: Iterable[object], most: int = 12) -> str:
    names = [str(item)[:500] for item in items]
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def bytes_text(size: float, *, upwards: bool = False) -> str:
    """To two or three digits, as in "1.4 GB" or "250 MB"."""
    power = min(4, int(math.log10(max(size, 1))) // 3)
    scale = 10 if power and size < 10 * 1000**power else 1
    figure = (math.ceil if upwards else round)(scale * size / 1000**power) / scale
    return f"{figure:,g} {('B', 'kB', 'MB', 'GB', 'TB')[power]}"
