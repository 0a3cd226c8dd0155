import numpy as np
import pytest
from simulated import exchangeable

from tailcast import verify
from tailcast.report.summary import print_summary


def said(capsys, *arguments, **settings):
    print_summary(verify(*arguments, **settings))
    return " ".join(capsys.readouterr().out.split())


@pytest.mark.slow
def test_a_threshold_from_too_few_values_does_not_blame_a_perfect_ensemble(capsys):
    forecast, truth = exchangeable(np.random.default_rng(0), 200, 8, (30, 30), 0.9)
    text = said(capsys, {"perfect": forecast}, truth, events=">p99")
    assert "too often" not in text
    assert "too small to tell" in text


def test_a_short_sample_is_not_a_clean_bill(capsys):
    forecast, truth = exchangeable(np.random.default_rng(1), 12, 8, (2, 2))
    assert "too small to tell" in said(capsys, {"m": forecast}, truth)
    assert "too small to tell" not in said(capsys, {"m": forecast}, truth, metrics="crps")


@pytest.mark.slow
def test_a_thin_tail_reaches_the_summary(capsys):
    forecast, truth = exchangeable(np.random.default_rng(2), 1000, 8, (10, 10))
    text = said(capsys, {"perfect": forecast, "thin": 3 * np.tanh(forecast / 3)}, truth)
    assert "thin shows too thin an upper tail" in text
    assert "too small to tell" not in text
    assert "perfect shows" not in text
