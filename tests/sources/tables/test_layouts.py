"""Header rows, footers and file formats as other programs write them."""

import gzip

import numpy as np
import pandas as pd
import pytest

import tailcast
from tailcast.errors import InputError
from tailcast.sources.tables import load_table

TIMES = pd.date_range("2024-01-13 22:00", periods=4, freq="h")
VALUES = [1.5, 2.0, -3.25, 4.0]
FRAME = pd.DataFrame({"time": TIMES, "t2m (degC)": VALUES})
CSV = FRAME.to_csv(index=False)
ROWS = CSV.partition("\n")[2]

TEXTS = {
    "named Series": pd.Series(VALUES, TIMES, name="t2m").to_csv(),
    "unnamed Series": pd.Series(VALUES, TIMES).to_csv(),
    "summary rows": CSV + "Total,4.25\nMean,1.06\n",
    "legend": CSV + "\nt2m: temperature at 2 m, in degC\n(c) Example Ltd, 2001-2024\n",
    "comments": "# Mast 3, 52.1 N\n#\n# exported 2024-02-01\n" + CSV + "# 4 rows, end\n",
    "units row": "#time,t2m\n#UTC,degC\n" + ROWS,
    "logger": '"TOA5","mast","CR1000"\n"TIMESTAMP","t2m"\n"TS","Deg C"\n' + ROWS,
    "aligned": FRAME.to_string(index=False),
    "commented aligned": "# time t2m\n" + ROWS.replace(",", "  "),
    "row numbers from R": '"time" "t2m"\n'
    + "".join(f'"{i + 1}" "{TIMES[i]}" {VALUES[i]}\n' for i in range(4)),
    "caption in the header": "time,t2m,Currency,BZN|FI\n" + ROWS.replace("\n", ",EUR\n"),
}


def assert_series(field):
    np.testing.assert_array_equal(field.times, TIMES.to_numpy("datetime64[s]"))
    assert field.load().ravel().tolist() == VALUES


@pytest.mark.parametrize("text", TEXTS.values(), ids=TEXTS)
def test_each_layout_gives_the_same_series(read, text):
    assert_series(read(text, role="truth"))


def test_a_footer_is_reported_and_a_faulty_last_row_is_not_one(read):
    assert any("footer of 2 lines" in note for note in read(TEXTS["summary rows"]).notes)
    with pytest.raises(InputError, match="line 6: 'noon'"):
        read(CSV + "noon,5.5\n")
    with pytest.raises(InputError, match="line 6 has 1 cell"):
        read(CSV + "2024-01-14 02:0")


@pytest.mark.parametrize("index_name", [None, "time"])
@pytest.mark.parametrize("level_names", [None, ["model", "variable"]])
def test_pandas_column_levels_are_joined(models, read, index_name, level_names):
    columns = pd.MultiIndex.from_product([["obs", "ifs"], ["t2m", "msl"]], names=level_names)
    frame = pd.DataFrame(np.add.outer(VALUES, [9, 8, 0, 7]), TIMES.rename(index_name), columns)
    assert models(frame.to_csv()) == {"ifs": ("ifs_t2m", "ifs_msl")}
    assert_series(read(frame.to_csv(), "ifs_t2m"))


def test_a_row_of_heights_names_the_variables(fields):
    header = "variable_name,wind_speed,wind_speed\nheight,10,80\n"
    by_name = fields(header + ROWS.replace("\n", ",9.5\n"))
    assert list(by_name) == ["10m_wind_speed", "80m_wind_speed"]
    assert_series(by_name["10m_wind_speed"])


def test_merged_cells_above_the_names_apply_to_each_column(save):
    table = load_table(save(",ifs,,gfs,\ntime,t2m,msl,t2m,msl\n2024-01-01,1,2,3,4\n"))
    assert list(table.columns) == ["time", "ifs_t2m", "ifs_msl", "gfs_t2m", "gfs_msl"]


def test_compression_is_detected_from_the_content(read, save):
    assert_series(read(save(gzip.compress(CSV.encode()), "t.csv")))
    assert_series(read(save(CSV, "t.csv.gz")))


def test_a_workbook_is_read_like_text(read, tmp_path):
    with pd.ExcelWriter(path := tmp_path / "t.xlsx") as writer:
        FRAME.to_excel(writer, sheet_name="Mast", index=False, startrow=2, startcol=1)
        pd.DataFrame().to_excel(writer, sheet_name="Empty")
    assert_series(read(path))
    assert tailcast.open(path)["2m_temperature"].to_numpy().ravel().tolist() == VALUES
    with pd.ExcelWriter(path, mode="a") as writer:
        FRAME[:1].to_excel(writer, sheet_name="Other")
    with pytest.raises(InputError, match=r"t\.csv#sheet=Mast, t\.csv#sheet=Other"):
        read(path)
    assert_series(read(path, sheet="mast"))
