"""A setting that cannot apply is an error, a redundant one is not, and inferences are reported."""

import numpy as np
import pandas as pd
import pytest
from pairing import cases

import tailcast
from tailcast import InputError
from tailcast.report import write_report
from tailcast.report.summary import print_summary

GRID, STATIONS = cases.grid([50, 51], [5, 6]), cases.stations([50.5], [5.5])


@pytest.mark.parametrize(
    ("space", "settings", "flag"),
    [
        (GRID, {"window": "72h"}, "--window"),
        (GRID, {"to_stations": "nearest"}, "--to-stations"),
        (GRID, {"height_correction": True}, "--height-correction"),
        (STATIONS, {"regrid": "nearest"}, "--regrid"),
        (STATIONS, {"tail_leads": "48h"}, "--tail-lead"),
        (STATIONS, {"record_rate": 0.1}, "--record-rate"),
    ],
)
def test_an_inapplicable_setting_is_refused(space, settings, flag):
    with pytest.raises(InputError, match=f"Remove {flag}, which cannot apply to 2m_temperature"):
        cases.verify(cases.forecast(281.0, GRID), cases.observed(280.0, space), **settings)


@pytest.mark.parametrize(
    "settings", [{"regrid": "nearest"}, {"to_stations": "bilinear"}, {"tail_leads": "24h"}]
)
def test_a_redundant_setting_is_accepted(settings):
    results = cases.verify(cases.forecast(281.0, GRID), cases.observed(280.0, GRID), **settings)
    assert cases.score(results) == pytest.approx(1)


def test_window_applies_to_rain_and_leaves_other_variables_alone():
    times = pd.date_range("2024-01-01 01:00", periods=48, freq="h")
    truth = pd.DataFrame({"time": times, "t2m (K)": 280.0, "precip_1h (mm)": 1.0})
    forecast = truth.assign(**{"t2m (K)": 281.0, "precip_1h (mm)": 2.0})
    bias = cases.rows(cases.verify(forecast, truth, window="24h"), "bias").set_index("variable")
    assert bias.value.to_dict() == pytest.approx({"2m_temperature": 1, "total_precipitation": 24})


@pytest.mark.parametrize("per_year", [None, 8640, 8760, 8766])
def test_peaks_are_one_event_up_to_exactly_two_days_apart(per_year):
    indices = np.cumsum(np.tile([48, 49, 100], 40))
    table = pd.DataFrame({"surge": np.zeros(indices[-1] + 100)})
    table.loc[indices, "surge"] = 1 + np.random.default_rng(0).exponential(size=indices.size)
    if per_year is None:
        table["time"] = pd.date_range("2000-01-01", periods=len(table), freq="h")
    scores = tailcast.extremes(table, threshold=1, per_year=per_year).scores
    assert scores.value[scores.metric == "peaks"].item() == 81


def test_the_summary_and_the_page_state_each_inference(capsys, tmp_path):
    results = cases.verify(cases.forecast(8.0, GRID, units="degC"), cases.observed(280.0, STATIONS))
    inferences = results.coverage.reason[results.coverage.code == "inference"].tolist()
    assert len(inferences) == 2
    print_summary(results)
    write_report(results, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text().partition("How the inputs were interpreted")[2]
    for text in (" ".join(capsys.readouterr().out.split()), page.partition("</ul>")[0]):
        assert "converted from degC to K" in text
        assert "interpolated" in text
