import json
import math
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import torch

import tailcast
from tailcast.errors import InputError
from tailcast.models.folder import read_model
from tailcast.models.training import loop, machine, pace, run, session, workspace
from tailcast.models.training.team import Team

FILES = ["history.csv", "loss.svg", "model.json", "weights.safetensors"]


def train(output="model", data="data.nc", **options):
    options = {"steps": 30, "on_note": lambda note: None} | options
    return tailcast.train("ept", data=data, output=output, **options)


def described(output="model"):
    return json.loads(Path(output, "model.json").read_text())


def wrap_loss(tiny, monkeypatch, change):
    """`change` is given each loss and its progress."""
    compute_loss = tiny.Recipe.compute_loss
    monkeypatch.setattr(
        tiny.Recipe, "compute_loss", lambda *batch: change(compute_loss(*batch), batch[-1])
    )


@pytest.fixture
def interrupted(tiny, monkeypatch):
    """Runs until half way, saving after every step."""

    def stop(loss, progress):
        if progress >= 0.5:
            raise KeyboardInterrupt
        return loss

    def run(**options):
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(pace.Pace, "save_due", lambda self: True)
            wrap_loss(tiny, patch, stop)
            train(**options)

    return run


def test_the_command_learns_the_known_answer_and_reports_it(tiny, command):
    tiny.weather(100, "2003-01-01").to_netcdf("b.nc")
    tiny.weather(100, "2004-01-01").to_netcdf("c.nc")
    status, out, err = command(
        *["train", "ept", "--data", "data.nc", "b.nc", "--data", "c.nc", "-o", "model"],
        *["--steps", 150, "--lead", "1d", "--lead", "6h", "--rollout-steps", 3, "--loss", "mse"],
    )
    assert status == 0
    assert sorted(path.name for path in Path("model").iterdir()) == FILES
    stored = read_model("model")
    np.testing.assert_allclose(
        stored.forecaster.state["weight"], tiny.MEMORY * np.eye(2), atol=0.04
    )
    assert stored.forecaster.settings["finished"]
    assert stored.forecaster.settings["options"].keys() == {"leads", "rollout_steps", "loss"}
    assert stored.simulated
    assert [str(last) for _, last in stored.training_periods] == [
        "2001-04-10T18:00:00",
        "2003-01-25T18:00:00",
        "2004-01-25T18:00:00",
    ]
    assert "on simulated data" in out
    assert "Persistence" in out
    assert "2 gaps in time" in err
    assert "over persistence" in err
    history = pd.read_csv("model/history.csv")
    last = history[history.variable == "2m_temperature"].iloc[-1]
    # For this process, the best forecast's error over persistence's is known.
    assert last.value / last.persistence == pytest.approx(((1 + tiny.MEMORY) / 2) ** 0.5, abs=0.02)
    assert last.step == 150
    lines = ElementTree.parse("model/loss.svg").findall("{*}polyline")
    assert len(lines) == 3


@pytest.mark.slow
def test_a_seed_fixes_the_weights_even_across_a_resume(interrupted):
    state = torch.get_rng_state()
    first, other = read_model(train("a", seed=3)), read_model(train("b", seed=4))
    assert torch.equal(state, torch.get_rng_state())
    interrupted(seed=3)
    with pytest.raises(InputError, match="has not finished training"):
        read_model("model")
    notes = []
    assert read_model(train(seed=3, on_note=notes.append)).sha256 == first.sha256 != other.sha256
    assert notes == ["Resuming from step 15, with 50% done."]
    losses = [pd.read_csv(f"{m}/history.csv").query("metric == 'loss'") for m in ("a", "model")]
    assert list(losses[0].value) == list(losses[1].value)


def test_a_changed_command_or_changed_data_does_not_resume(tiny, interrupted):
    interrupted()
    saved = Path("model/checkpoint.safetensors").read_bytes()
    with pytest.raises(InputError, match="unfinished run with --steps 30"):
        train(steps=31)
    with pytest.raises(InputError, match="unfinished run with no --width"):
        train(width=8)
    data = tiny.weather()
    data.t2m[7, 1, 1] += 0.01
    with pytest.raises(InputError, match="unfinished run on other data"):
        train(data=data)
    assert [path.read_bytes() for path in Path("model").iterdir()] == [saved]
    Path("model/checkpoint.safetensors").write_bytes(saved[:-9])
    with pytest.raises(InputError, match="is damaged"):
        train()


def test_nothing_is_overwritten(tiny):
    digest = read_model(train()).sha256
    with pytest.raises(InputError, match="already holds a finished model"):
        train(seed=1)
    assert read_model("model").sha256 == digest
    Path("mine").mkdir()
    Path("mine/weights.safetensors").write_text("mine")
    for output in ("mine", "data.nc"):
        with pytest.raises(InputError, match="already exists"):
            train(output)
    assert [path.read_text() for path in Path("mine").iterdir()] == ["mine"]


def test_a_second_run_is_refused_while_the_first_holds_the_folder(tiny):
    with workspace.claimed(Path("model")):
        for _ in range(2):
            with pytest.raises(InputError, match="Another process is training"):
                train()


class Clock:
    """Stands in for the time module, and moves only when told."""

    now = 0.0

    def monotonic(self):
        return self.now

    def taking(self, seconds, function):
        def slow(*arguments, **options):
            self.now += seconds
            return function(*arguments, **options)

        return slow


@pytest.fixture
def clock(tiny, monkeypatch):
    clock = Clock()
    for module in (run, session, loop):
        monkeypatch.setattr(module, "time", clock)
    costs = {"compute_loss": 2, "validate": 3, "finish": 12}
    for name, seconds in costs.items():
        monkeypatch.setattr(tiny.Recipe, name, clock.taking(seconds, getattr(tiny.Recipe, name)))
    monkeypatch.setattr(session, "open_corpus", clock.taking(40, session.open_corpus))
    return clock


def test_ten_minutes_cover_start_up_validation_and_finishing(clock, monkeypatch):
    shares, saves = [], []
    monkeypatch.setattr(loop, "save_checkpoint", lambda *_: saves.append(clock.now))
    train(steps=None, progress=lambda doing, share: shares.append(share))
    assert 590 < clock.now <= 600
    assert shares == sorted(shares)
    assert shares[len(shares) // 2] == pytest.approx(0.5, abs=0.03)
    validations = pd.read_csv("model/history.csv").query("variable == '2m_temperature'")
    assert 0.02 < 3 * len(validations) / 600 <= 0.04
    assert 30 <= np.diff(saves).min() <= np.diff(saves).max() <= 36
    budget = described()["settings"]["budget"]
    assert budget["seconds"] == 560
    assert budget["flops"] > 0


def test_a_resumed_run_spends_only_the_minutes_that_were_left(clock, interrupted):
    interrupted(steps=None, minutes=4)
    spent, clock.now = clock.now, 1e6
    train(steps=None, minutes=4)
    assert spent + clock.now - 1e6 - 40 == pytest.approx(238, abs=6)


def test_slow_saving_is_done_less_often():
    slow = pace.Pace(3600, None, 0, 0, saving_took=4, saved_at=0, now=150)
    assert not slow.save_due()
    slow.now = 200
    assert slow.save_due()


def test_a_budget_that_start_up_exhausts_still_trains_and_says_so(clock):
    notes = []
    train(steps=None, minutes=0.5, on_note=notes.append)
    assert "will go over its --minutes" in notes[0]
    assert described()["training"]["steps"] == 2


def test_gradients_are_clipped_to_norm_one(tiny, monkeypatch):
    wrap_loss(tiny, monkeypatch, lambda loss, progress: loss * (1e4 if progress else 1e-4))
    recipe = tiny.Recipe(session.open_corpus("data.nc"), {})
    descent = loop.Descent(recipe, Team(), torch.device("cpu"), "float32")
    norms = []
    for progress in (0, 0.5):
        descent.compute_gradient(*recipe.draw_batch(np.random.default_rng(0), progress))
        descent.update_weights(progress)
        norms.append(math.hypot(*(weight.grad.norm() for weight in recipe.network.parameters())))
    assert norms[0] < 0.01
    assert norms[1] == pytest.approx(1)
    assert descent.optimiser.param_groups[0]["lr"] == pytest.approx(0.05 * 0.5 / 0.7)


def test_a_stray_nan_loss_is_skipped(tiny, monkeypatch):
    wrap_loss(tiny, monkeypatch, lambda loss, done: loss * math.nan if done == 0.5 else loss)
    notes = []
    assert read_model(train(on_note=notes.append)).forecaster.state["weight"].isfinite().all()
    assert notes == ["Skipped 1 step whose loss or gradient was not finite."]


@pytest.mark.parametrize(("steps", "since"), [(5, 0), (100, 0.5), (30, 0.9)])
def test_a_run_that_diverges_writes_no_model(tiny, monkeypatch, steps, since):
    wrap_loss(tiny, monkeypatch, lambda loss, done: loss * math.inf if done >= since else loss)
    with pytest.raises(InputError, match="Training broke down"):
        train(steps=steps)
    assert not Path("model/model.json").exists()


@pytest.mark.parametrize(
    ("speed_up", "asked", "used"),
    [(4, None, "bfloat16"), (1.1, None, "float32"), (4, "float32", "float32")],
)
def test_mixed_precision_is_used_where_it_is_faster(
    tiny, clock, monkeypatch, speed_up, asked, used
):
    rates = {"float32": 1e9, "bfloat16": speed_up * 1e9}
    monkeypatch.setattr(machine, "measure_flops", lambda device, precision: rates[precision])
    seen = set()

    def watch(loss, progress):
        seen.add((torch.ones(2, 2) @ torch.ones(2, 2)).dtype)
        return loss

    wrap_loss(tiny, monkeypatch, watch)
    stored = read_model(train(steps=None, minutes=1, precision=asked, device="cpu"))
    assert seen == {getattr(torch, used)}
    assert stored.forecaster.settings["budget"]["flops"] == rates[used]
    assert stored.forecaster.state["weight"].dtype == torch.float32


@pytest.mark.parametrize(("free_cores", "threads"), [(8, 8), (5, 4), (1, 1)])
def test_threads_give_way_to_other_programs(monkeypatch, free_cores, threads):
    def times(left, right, seconds):
        used = torch.get_num_threads()
        return [1 / used if used <= free_cores else 50]

    monkeypatch.setattr(machine, "_product_times", times)
    before = torch.get_num_threads()
    with machine.started_threads():
        machine.fit_threads(8)
        assert torch.get_num_threads() == threads
    assert torch.get_num_threads() == before


@pytest.mark.skipif(not torch.set_flush_denormal(False), reason="this CPU cannot flush denormals")
def test_denormals_are_flushed_only_while_training(tiny):
    seen = []
    train(progress=lambda doing, share: seen.append((torch.tensor(1e-30) * 1e-10).item()))
    assert 0 in seen
    assert seen[0] == (torch.tensor(1e-30) * 1e-10).item() > 0


@pytest.mark.slow
def test_fine_tuning_starts_from_the_weights_and_adds_to_the_periods(tiny):
    parent = read_model(train("parent", steps=100, variables=["t2m"]))
    later = tiny.weather(200, "2010-01-01").drop_attrs(deep=False)
    later["t2m"] = (later.t2m - 273.15).assign_attrs(units="degC")
    child = read_model(train(data=later, from_model="parent", steps=1))
    assert child.forecaster.task.inputs == parent.forecaster.task.inputs
    moved = child.forecaster.state["weight"] - parent.forecaster.state["weight"]
    assert 0 < moved.abs().max() < 0.051
    assert child.training_periods[0] == parent.training_periods[0]
    assert child.training_periods[1] == tuple(later.time.values[[0, -1]])
    assert child.simulated
    assert described()["training"]["fine_tuned_from"] == parent.sha256
    notes = []
    again = read_model(train("again", from_model="parent", steps=1, on_note=notes.append))
    assert again.training_periods == parent.training_periods
    assert "already seen some of the validation period" in notes[0]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("graphcast", "not a kind of model"),
        ("gencast --loss mse", "gencast takes no --loss"),
        ("ept --mesh-size 3", "ept takes no --mesh-size"),
        ("ept --loss huber", "mae, mse, crps"),
        ("ept --minutes 0", "more than zero"),
        ("ept --minutes nan", "more than zero"),
        ("ept --minutes 1 --steps 5", "Drop one"),
        ("ept --width 0", "--width must be a whole number, 1 or more"),
        ("ept --seed -1", "--seed must be"),
        ("ept --step 6", "not a duration"),
        ("ept --lead 0h", "longer than zero"),
        ("ept --precision half", "float32 or bfloat16"),
        ("ept --device tpu", "tpu"),
        ("ept --statistics stats", "--from"),
        ("ept --from absent", "absent"),
        ("ept --data absent.nc", "absent.nc does not exist"),
    ],
)
def test_bad_requests_leave_nothing_behind(tiny, command, line, message):
    status, _, err = command("train", *line.split(), "--data", "data.nc", "-o", "model")
    assert status == 2
    assert message in err
    assert not Path("model").exists()


def test_a_missing_extra_names_its_install_command(tiny, monkeypatch, command):
    monkeypatch.setattr("tailcast.models.devices.find_spec", lambda name: None)
    status, _, err = command("train", "ept", "--data", "data.nc", "-o", "model")
    assert status == 2
    assert "pip install '.[models]'" in err
