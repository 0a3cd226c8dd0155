"""Daily forecasts of temperature at stations, with the observations beside them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet


@dataclass(frozen=True)
class Table:
    stations: int
    starts: int
    leads: int
    members: int = 1  # 1 is a deterministic model.
    file: str = "table.csv"  # With a *, a file for each start.
    shuffled: bool = False
    missing: float = 0  # The share of forecasts and of observations that are blank.

    def __str__(self) -> str:
        sizes = self.starts, self.leads, self.members, self.stations
        rows = self.starts * self.leads * self.stations
        return f"{' x '.join(f'{size:,}' for size in sizes)}, {rows:,} rows"


def station_table(folder: Path, spec: Table) -> None:
    rng, days = np.random.default_rng(0), spec.starts + spec.leads
    day, lead, station = np.indices((spec.starts, spec.leads, spec.stations)).reshape(3, -1)
    season = 10 - 8 * np.cos(2 * np.pi * np.arange(days) / 365.25)
    signal = season[:, None] + rng.normal(0, 3, (days, spec.stations))

    def measured(values: np.ndarray) -> np.ndarray:
        values = (values + rng.standard_normal(values.shape)).round(2)
        return np.where(rng.random(values.shape) < spec.missing, np.nan, values)

    valid = day + lead + 1, station
    names = [f"m{n + 1:02}" for n in range(spec.members)] if spec.members > 1 else ["forecast"]
    columns = {
        "station": station + 10_000,
        "lat": rng.uniform(30, 70, spec.stations).round(3)[station],
        "lon": rng.uniform(-180, 180, spec.stations).round(3)[station],
        "init_time": np.datetime64("2025-01-01T00:00:00") + (day - days) * np.timedelta64(1, "D"),
        "lead_h": 24 * (lead + 1),
        "obs": measured(signal)[valid],
    } | {name: measured(signal[valid]) for name in names}
    table = pa.table({name: pa.array(values, from_pandas=True) for name, values in columns.items()})
    if spec.shuffled:
        table = table.take(rng.permutation(table.num_rows))
    write = csv.write_csv if spec.file.endswith(".csv") else parquet.write_table
    files = spec.starts if "*" in spec.file else 1
    rows = table.num_rows // files
    for number in range(files):
        write(table.slice(number * rows, rows), folder / spec.file.replace("*", f"{number:04}"))
