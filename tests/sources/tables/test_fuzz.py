"""Seeded fuzzing: any spelling gives the right values, and any damage at worst an InputError."""

import csv
import io
import itertools
import random
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest

from tailcast.errors import InputError

from .test_fields import LONG
from .test_layouts import TEXTS
from .test_providers import GHCNH, ISD, LITE, OPEN_METEO
from .test_spellings import SAVED
from .test_times import INTERVALS, format_csv

FORMATS = ("%Y-%m-%d %H:%M", "%Y%m%d%H", "%d.%m.%Y %H:%M", "%m/%d/%Y %I:%M %p", "%d %b %Y %H:%M")
SCRAPS = (
    *(
        b",",
        b";",
        b'"',
        b"\n",
        b"\r",
        b" ",
        b"\t",
        b"-",
        b".",
        b":",
        b"#",
        b"\0",
        b"\xff",
        b"(",
        b"*",
    ),
    *(b"0", b"9" * 25, b"1e999", b"-9999", b"nan", b"obs", b"lead", b"member", b"p50", b"time"),
    *(text.encode() for text in "²٣°"),
)


def random_table(rng):
    """The text of a table with gaps and shuffled rows and columns, and its values by cell."""
    separator, is_long, spelling = rng.choice(",;\t|"), rng.random() < 0.5, rng.choice(FORMATS)
    mark = rng.choice(".,")
    starts = [datetime(2024, 3, 13) + timedelta(hours=12 * i) for i in range(rng.randint(1, 4))]
    rows, values = [], {}
    for start, lead, station in itertools.product(starts, (0, 6, 30), ("007", "Den Helder", "a,b")):
        if values and rng.random() < 0.3:
            continue
        cell = {
            (start, lead, member, station): rng.randint(-9000, 9000) / 100 for member in range(3)
        }
        values |= cell
        texts = [f"{value:.2f}".replace(".", mark) for value in cell.values()]
        keys = {"Init Time": start.strftime(spelling), "lead (h)": lead, "STATION": station}
        wide = [keys | {f"m{member}": text for member, text in enumerate(texts)}]
        rows += [keys | {"member": m, "fc": t} for m, t in enumerate(texts)] if is_long else wide
    text = io.StringIO(rng.choice(["", "A title\n", "# one, two\n\n"]), newline="")
    text.seek(0, io.SEEK_END)
    writer = csv.DictWriter(
        text,
        rng.sample(list(rows[0]), len(rows[0])),
        delimiter=separator,
        quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    )
    writer.writeheader()
    writer.writerows(rng.sample(rows, len(rows)))
    return text.getvalue(), values


@pytest.mark.parametrize("seed", range(60))
def test_any_spelling_and_any_block_give_the_values_written(read, seed):
    rng = random.Random(seed)
    text, values = random_table(rng)
    field = read(text)
    hours = field.leads.astype(int) // 3600
    cells = itertools.product(field.times.tolist(), hours, range(3), field.space.ids)
    whole = field.load()
    found = {cell: v for cell, v in zip(cells, whole.ravel(), strict=True) if not np.isnan(v)}
    assert found == values
    times, leads = (
        np.array(sorted(rng.sample(range(n), rng.randint(1, n)))) for n in whole.shape[:2]
    )
    points = slice(rng.randrange(field.space.size), field.space.size)
    np.testing.assert_equal(field.read(times, leads, points), whole[times][:, leads][..., points])


def damaged(data, rng):
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(data) + 1)
        stop = rng.choice([at, at + 1, at + rng.randint(2, 12), at + 1, len(data)])
        data = data[:at] + rng.choice([b"", rng.choice(SCRAPS)]) + data[stop:]
    return data


@pytest.mark.filterwarnings("error", "ignore::ResourceWarning")
@pytest.mark.parametrize("seed", range(8))
@pytest.mark.slow
def test_damage_gives_a_sound_field_or_an_input_error(fields, save, seed):
    rng = random.Random(seed)
    parquet = pd.read_csv(io.StringIO(LONG)).to_parquet()
    intervals = [format_csv(columns, "power_kw") for columns in INTERVALS.values()]
    for _ in range(120):
        saved = rng.choice([*SAVED.values(), *TEXTS.values(), *intervals])
        data = rng.choice(
            [ISD, LITE, GHCNH, OPEN_METEO, LONG, saved, random_table(rng)[0], parquet]
        )
        data = damaged(data if isinstance(data, bytes) else data.encode(), rng)
        try:
            found = fields(save(data, "037720-99999-2024"), role=rng.choice(["forecast", "truth"]))
        except InputError as error:
            assert str(error).startswith("t.csv"), data
            continue
        for field in found.values():
            values = field.load()
            assert values.shape == (
                field.times.size,
                np.size(field.leads),
                field.members,
                field.space.size,
            )
            assert np.isfinite(values).any() and not np.isinf(values).any(), data
            assert not np.isnat(field.times).any() and (np.diff(field.times).astype(int) > 0).all()
