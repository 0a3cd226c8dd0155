"""The sentences, on forecasts whose faults are known."""

import re
from dataclasses import replace

import numpy as np
import pytest
from report.studies import study, world

import tailcast
from tailcast.report.arranging import subjects_of
from tailcast.report.findings import faults, ranking
from tailcast.report.findings.evidence import _widening
from tailcast.report.findings.verdict import verdict
from tailcast.report.words import event_text, named, number, split_names

JUDGED = ["crps", "rmse", "twcrps", "occurrence_ratio", "base_rate", "spread_skill", "bias_gap"]


def overall(results, event=None):
    view = subjects_of(results)[0].overall()
    return replace(view, event=event) if event else view


def plain(text):
    return "".join(split_names(text))


@pytest.fixture(scope="module")
def faulty():
    models = {"good": {}, "narrow": {"spread": 0.4}, "wide": {"spread": 1.8}}
    models |= {"timid": {"scale": 0.6, "size": 1}, "bold": {"scale": 1.5, "size": 1}}
    return study(models, starts=700, stations=12, events=[">p95", "<p5"])


@pytest.mark.parametrize("event", [">p95", "<p5"])
@pytest.mark.slow
def test_each_fault_is_named_with_its_sign_in_either_tail(faulty, event):
    view, side = overall(faulty, event), "high" if event == ">p95" else "low"
    under, over = plain(faults.extremes(view).heading).split("; ")
    assert under == f"narrow and timid under-predict {side} extremes"
    assert over == f"wide and bold over-predict {side} extremes"
    often, rarely = plain(faults.occurrence(view).heading).split("; ")
    assert "bold" in often and "too often" in often
    assert "narrow" in rarely and "too rarely" in rarely
    spread = plain(faults.dispersion(view).heading)
    assert spread == "narrow spreads too little; wide spreads too much"
    assert "good" not in verdict(view).faulted
    assert plain(verdict(view).heading) == "good is best, on average and in the tail"


@pytest.mark.slow
def test_perfect_twins_are_seldom_ranked_and_never_blamed():
    winners, blamed, low_when_observed = 0, [], 0
    for seed in range(20):
        results = study(
            {"a": {}, "b": {}}, seed=seed, metrics=[*JUDGED, "bias_by_observed", "reach"]
        )
        view = overall(results)
        winners += bool(ranking.average_ranking(view).winner)
        for event in view.subject.events:
            blamed += verdict(replace(view, event=event)).faulted
        low_when_observed += view.scores("bias_by_observed", "P98-99")[0].high < 0
    assert low_when_observed == 20  # The trap is there to fall into.
    assert blamed == []
    assert winners <= 3


def test_bias_by_observed_alone_supports_no_claim():
    view = overall(study({"timid": {"scale": 0.5}}, metrics=["bias_by_observed"]))
    assert view.scores("bias_by_observed", "P98-99")[0].high < -3
    assert faults.extremes(view).faulted == ()
    assert "too little evidence" in faults.extremes(view).heading


def test_identical_forecasts_tie():
    truth, forecast = world()
    same = forecast()
    found = verdict(overall(tailcast.verify({"a": same, "b": same}, truth, metrics=JUDGED)))
    assert found.heading == "No model is clearly best on average or in the tail"
    assert "a and b tie" in plain(found.sentences[0])


def test_a_few_starts_are_too_few_however_large_the_gap():
    found = verdict(overall(study({"a": {}, "b": {"error": 9}}, starts=5, events=[">10"])))
    assert found.heading == "The sample is too small to tell which model is best"
    assert found.faulted == ()


def test_the_margin_is_the_paired_difference_whichever_model_is_the_reference():
    models = {"worst": {"error": 4}, "second": {"error": 2}, "first": {}}
    results = study(models, metrics=["crps"])
    rows = results.tables["head_to_head"]
    gap = rows[rows.lead_hours.isna()].iloc[0]
    low, high = sorted([abs(gap.low), abs(gap.high)])
    sentence = plain(ranking.on_average(overall(results)).sentences[0])
    assert sentence.startswith("On average, first is best")
    assert (
        f"than second (by {abs(gap.value):.2f}\xa0°C; 95% interval {low:.2f} to {high:.2f})"
        in sentence
    )


def test_an_unbounded_ratio_is_said_in_words():
    results = study({"never": {"scale": 0.1}}, events=[">16"], metrics=JUDGED)
    found = faults.occurrence(overall(results))
    assert "unbounded" in found.sentences[0] and "inf" not in found.sentences[0]
    assert found.faulted == ("never",)


def test_an_event_that_never_came_has_no_winner():
    models = {"a": {}, "b": {"scale": 4}}
    found = verdict(overall(study(models, events=[">45"], metrics=JUDGED)))
    assert "tail" not in found.heading
    assert found.sentences[1].startswith("No values above 45 °C were observed")


def test_groups_are_judged_apart():
    models = {"a": {}, "b": {"error": 3}, "c": {"error": 6}}
    results = study(models, groups={"one": ["a"], "two": ["b", "c"]}, metrics=["crps"])
    one, two = (verdict(subject.overall()) for subject in subjects_of(results))
    assert "best" not in one.heading
    assert two.heading == f"{named('b')} is best on average"
    assert named("a") not in "".join(two.sentences)


def test_a_lone_small_p_value_among_many_is_not_marked():
    results = study({"a": {}, "b": {}}, leads=20, starts=60, metrics=["crps"])
    p_values = np.linspace(0.02, 1, len(results.differences))
    rigged = results.differences.assign(p_value=p_values, low=0.01, value=0.02, high=0.03)
    for table, marked in ((rigged, 0), (rigged.assign(p_value=0.02), len(rigged))):
        subject = subjects_of(replace(results, differences=table))[0]
        assert np.nansum(subject.differences["crps", "a"].numbers[-1]) == marked


@pytest.mark.parametrize(("starts", "degrees"), [(30, 8), (730, 13), (4400, 32)])
def test_the_widening_is_bonferronis(starts, degrees):
    from scipy.stats import t

    exact = t.isf(0.025 / 100, degrees) / t.isf(0.025, degrees)
    assert _widening(100, starts) == pytest.approx(exact, rel=0.01)


def test_a_lead_that_another_model_wins_is_named():
    truth, forecast = world()
    fading = forecast()
    fading[:, 1] = forecast(error=8)[:, 1]
    models = {"fading": fading, "steady": forecast(error=2)}
    found = ranking.on_average(overall(tailcast.verify(models, truth, metrics=["crps"])))
    assert plain(found.heading) == "steady is best on average"
    assert plain(found.sentences[0]).endswith("At 24 h, fading is best instead.")


@pytest.mark.slow
def test_a_forecast_of_three_quantiles_is_ranked_and_its_coverage_told():
    truth, forecast = world()
    stated = forecast(size=200).quantile([0.1, 0.5, 0.9], "member")
    results = tailcast.verify({"stated": stated, "noisy": forecast(error=4)}, truth, resamples=200)
    found = verdict(overall(results))
    assert plain(found.heading) == "stated is best on average"
    assert "MAE" in found.sentences[0]
    assert plain(found.sentences[1]).endswith("stated has no such score here.")
    shares = re.fullmatch(
        r"For stated, (.*)%, (.*)% and (.*)% of observations fell below its P10, P50 and P90.",
        plain(found.sentences[-1]),
    )
    assert list(map(float, shares.groups())) == pytest.approx([10, 50, 90], abs=2)
    assert "quantiles" in results.figures


def test_wording():
    numbers = [number(value) for value in (0.99999, -0.012345, 101325.4, 0, np.inf)]
    assert numbers == ["1.00", "−0.0123", "101,325", "0", "unbounded"]
    endings = [event_text(f">p{p}", None).split()[3] for p in (1, 11, 22, 93, 99.1)]
    assert endings == ["1st", "11th", "22nd", "93rd", "99.1th"]
