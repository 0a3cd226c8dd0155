"""Rebuild the package's coastlines from Natural Earth's 1:50m land, as npm's world-atlas has it.

npm pack world-atlas@2.0.2 && tar xzf world-atlas-2.0.2.tgz
python scripts/build_coastlines.py package/land-50m.json
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from tailcast.weather.land import DATA_FILE, PER_DEGREE

DATE_LINE = 180 * PER_DEGREE


def arcs(topology: dict) -> Iterator[np.ndarray]:
    """Each TopoJSON arc as (point, lon/lat) integers. In a land file, each is used once."""
    scale, shift = topology["transform"]["scale"], topology["transform"]["translate"]
    for steps in topology["arcs"]:
        degrees = np.cumsum(steps, axis=0) * scale + shift
        yield np.rint(degrees * PER_DEGREE).astype(np.int32)


def shores(arc: np.ndarray) -> Iterator[np.ndarray]:
    """Break an arc at the date line, and drop the edges there and at the pole that close rings."""
    line: list[tuple[int, int]] = []
    for (x0, y0), (x1, y1) in zip(arc[:-1].tolist(), arc[1:].tolist(), strict=True):
        if abs(x1 - x0) > DATE_LINE:  # One end is on the date line, written for its other side.
            x0, x1 = (-x0, x1) if abs(x0) == DATE_LINE else (x0, -x1)
        if abs(x0) == abs(x1) == DATE_LINE or y0 == y1 == -90 * PER_DEGREE:
            continue
        if line and line[-1] != (x0, y0):
            yield np.array(line)
            line = []
        line += [(x1, y1)] if line else [(x0, y0), (x1, y1)]
    if line:
        yield np.array(line)


def main(source: Path) -> None:
    lines = [line for arc in arcs(json.loads(source.read_text())) for line in shores(arc)]
    steps = np.diff(np.concatenate(lines).T, prepend=0)  # Steps compress better than positions.
    lengths = np.array([len(line) for line in lines], np.int32)
    np.savez_compressed(DATA_FILE, steps=np.ascontiguousarray(steps, np.int32), lengths=lengths)
    print(f"{DATA_FILE}: {len(lines):,} lines, {DATA_FILE.stat().st_size:,} bytes")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
