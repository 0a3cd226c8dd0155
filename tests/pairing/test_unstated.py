"""Amounts whose window or units are not stated."""

import numpy as np
import pandas as pd
import pytest
from pairing import cases
from pairing.cases import START, by_lead, forecast, hours, observed, said, score, stating, verify

from tailcast import InputError
from tailcast.sources import Source

PLACE = cases.stations(np.linspace(40, 50, 20), np.linspace(0, 10, 20))
RAIN = {"name": "tp", "units": "mm"}
TOTAL = np.random.default_rng(0).gamma(0.1, 2, (1000, 20)).cumsum(axis=0)
STARTS = np.arange(48, 800, 24)


def fallen(ends, window):
    return TOTAL[ends] - TOTAL[ends - window]


def model(window, leads, factor=1.1, shift=0):
    values = factor * fallen(STARTS[:, None] + np.array(leads) + shift, window)
    return forecast(values, PLACE, starts=STARTS, leads=leads, **RAIN)


def gauge(window, step=None, **named):
    at = np.arange(48, 960, step or window)
    return observed(fallen(at, window), PLACE, at=at, **RAIN | named)


@pytest.mark.parametrize(
    ("window", "leads", "truth"),
    [
        (24, [24, 48, 72], gauge(24)),
        (24, [72], gauge(24)),
        (6, [0, 6, 12], gauge(6)),
        (6, [6, 12, 18], gauge(1)),
        (6, [6, 12, 18], gauge(6, name="tp_6h")),
    ],
)
def test_one_step_is_taken_where_the_rain_bears_it_out(window, leads, truth):
    results = verify(model(window, leads), truth)
    expected = {lead: 0.1 * fallen(STARTS + lead, window).mean() for lead in leads if lead}
    assert by_lead(results, "bias") == pytest.approx(expected)
    assert f"Dataset of model states no window. Each value is taken for the {window} h" in said(
        results
    )


def test_a_history_like_the_truth_needs_no_window_either():
    past = gauge(24).assign_coords(time=lambda data: data.time - hours(2400))
    assert score(verify(model(24, [24], factor=1), gauge(24), history=[past])) == 0


@pytest.mark.parametrize(
    ("predicted", "truth", "cause"),
    [
        (model(12, [24, 48]), gauge(24), "averages"),
        (model(48, [48]), gauge(24), "averages"),
        (model(6, [6, 12]), gauge(1, step=6), "averages"),
        (model(24, [24, 48], shift=24), gauge(24), "one step later"),
        (model(24, [24, 48], shift=-24), gauge(24), "one step earlier"),
        (model(24, [24]).isel(time=[0]), gauge(24), "too little rain"),
        (model(24, [24]), gauge(24, units="mm/day"), "over. If"),
    ],
)
def test_any_other_reading_is_refused(predicted, truth, cause):
    with pytest.raises(InputError, match=f"not say what period.*{cause}"):
        verify(predicted, truth)


def test_sums_dated_by_their_start_are_shifted_on_request():
    early = gauge(24).assign_coords(time=lambda data: data.time - hours(24))
    with pytest.raises(InputError, match=r"of the truth dates a period by its start.*#shift=24h"):
        verify(model(24, [24, 48], factor=1), early)
    from_day_0 = stating(model(24, [0, 24], factor=1, shift=24), shift="24h")
    results = verify(from_day_0, stating(early, shift="24h"))
    assert by_lead(results, "rmse") == {24: 0, 48: 0}


@pytest.mark.parametrize(("shift", "side"), [(24, "later"), (-24, "earlier")])
def test_daily_rain_that_is_a_day_off_is_refused_until_vouched_for(shift, side):
    predicted, truth = stating(model(24, [24, 48], shift=shift), window="24h"), gauge(24)
    with pytest.raises(InputError, match=f"one step {side}.*#shift=24h.*#shift=0h"):
        verify(predicted, stating(truth, window="24h"))
    results = verify(predicted, stating(truth, window="24h", shift="0h"))
    assert f"one step {side}" in said(results, "note")


@pytest.mark.parametrize("stated", [{}, {"window": "24h"}])
def test_persistence_is_not_taken_for_misdated(stated):
    latest = forecast(fallen(STARTS, 24)[:, None], PLACE, starts=STARTS, leads=[24, 48], **RAIN)
    results = verify(stating(latest, **stated), stating(gauge(24), **stated))
    errors = fallen(STARTS, 24) - fallen(STARTS + 24, 24)
    assert by_lead(results, "bias")[24] == pytest.approx(errors.mean())
    assert "one step" not in said(results)


def test_windows_that_nobody_states_are_not_summed_on_request():
    with pytest.raises(InputError, match="not say what period"):
        verify(model(6, [6, 12]), gauge(6), window="12h")


def test_two_frames_are_not_one_table():
    table = pd.DataFrame({"time": START + hours([0, 24]), "rain_obs": [1, 2], "rain_fc": [2, 3]})
    assert score(verify(Source(table, ("rain_fc",)), table), "bias") == 1
    with pytest.raises(InputError, match="DataFrame of the truth and the DataFrame of model do"):
        verify(Source(table.copy(), ("rain_fc",)), table)


@pytest.mark.parametrize(("factor", "starts"), [(1 / 25.4, 30), (1 / 25.4, 1), (1000, 1)])
def test_amounts_in_other_unstated_units_are_refused(factor, starts):
    predicted = model(24, [24], factor).isel(time=slice(starts)).drop_attrs()
    with pytest.raises(InputError, match=r"times the other.*#units="):
        verify(stating(predicted, window="24h"), gauge(24, name="tp_24h"))


def test_inches_are_refused_on_a_few_wet_pairs():
    place = cases.stations([50, 51, 52], [0, 1, 2])
    truth = observed([0, 4.0, 12], place, name="tp_24h", units="mm")
    inches = forecast([0, 0.4, 0.9], place, name="tp_24h", units=None)  # Twice too wet, too.
    with pytest.raises(InputError, match=r"times the other.*#units="):
        verify(inches, truth)
    assert score(verify(stating(inches, units="inch"), truth), "bias") == pytest.approx(17.02 / 3)
    assert score(verify(3 * 25.4 * inches / 2, truth), "bias") == pytest.approx(33.53 / 3)


@pytest.mark.parametrize("name", ["slhf", "sshf", "str"])
def test_signed_fluxes_are_differenced_but_never_clipped(name):
    hourly = np.random.default_rng(1).normal(-1e5, 3e5, (24, 20))
    flux, leads = {"name": name, "units": "J m**-2"}, np.array([6, 12, 18, 24])
    totals = forecast(hourly.cumsum(axis=0)[leads - 1], PLACE, leads=leads, **flux)
    truth = observed(hourly, PLACE, at=range(1, 25), **flux)
    results = verify(stating(totals, accumulation="running"), stating(truth, window="1h"))
    assert by_lead(results, "rmse") == pytest.approx(dict.fromkeys(leads, 0), abs=1e-6)
    with pytest.raises(InputError, match="not say what period"):
        verify(totals, truth)


def test_a_total_that_only_falls_is_seen_to_run():
    leads = np.array([24, 48, 72])
    flux = {"name": "str", "units": "J/m2"}
    totals = forecast(-1e5 * leads[:, None], PLACE, leads=leads, **flux)
    truth = observed(-24e5, PLACE, at=leads, **flux)
    assert score(verify(totals, stating(truth, window="24h"))) == 0
