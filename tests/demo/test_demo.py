import pytest
from simulated import row

import tailcast

WIND = "10m_wind_speed"


@pytest.mark.slow
def test_the_demo_tells_its_three_models_apart(command, tmp_path):
    status, output, _ = command("demo", "-o", tmp_path)
    assert status == 0
    assert "Simulated" in output
    results = tailcast.load_results(tmp_path)
    assert results.receipt["simulated"]
    assert set(results.parts) == {"wind-power", "degree-days"}
    assert all(part.receipt["simulated"] for part in results.parts.values())

    def three(metric, **keys):
        scores = results.scores[results.scores.variable == WIND]
        models = ("calibrated", "overconfident", "blurred")[: keys.pop("models", 3)]
        return [row(scores, metric, model=model, **keys) for model in models]

    calibrated, overconfident, blurred = three("rmse")
    assert blurred.value < calibrated.value  # The trap that the other scores must see through.
    calibrated, overconfident, blurred = three("crps")
    assert calibrated.value < overconfident.value < blurred.value
    calibrated, overconfident = three("spread_skill", models=2)
    assert calibrated.low < 1 < calibrated.high
    assert overconfident.value == pytest.approx(0.6, abs=0.03)
    for metric, keys, ideal, sign in (
        ("occurrence_ratio", {"event": ">p95"}, 1, 1),
        ("reach", {"event": "P98-99", "lead": 24}, 0, -1),
    ):
        calibrated, *others = three(metric, **keys)
        assert calibrated.low < ideal < calibrated.high
        assert all(min(sign * (o.low - ideal), sign * (o.high - ideal)) > 0 for o in others)
    calibrated, overconfident = three("xi_gap", lead=24, models=2)
    assert overconfident.high < calibrated.low < 0 < calibrated.high
    calibrated, overconfident = three("severity_distance", event=">p95", models=2)
    assert calibrated.value < overconfident.value / 3
    calibrated, overconfident, blurred = three("value_at_0.05", event=">p95")
    assert calibrated.value > overconfident.value > blurred.value
    calibrated, *others = three("record_skill", event=">record")
    assert all(calibrated.value > other.value for other in others)
