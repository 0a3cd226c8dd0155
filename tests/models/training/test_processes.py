"""Real processes: killed, interrupted, and started in pairs by torchrun."""

import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import tailcast
from tailcast.models.folder import read_model
from tailcast.models.training.corpus import open_corpus

LINE = ["train", "ept", "--data", "data.nc", "-o", "model"]


def python(*arguments, **environment):
    return subprocess.run(
        [sys.executable, *arguments],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )


@pytest.mark.slow
def test_a_killed_and_then_interrupted_run_ends_with_the_same_weights(tiny):
    line = tiny.__file__, *LINE, "--steps", "20"
    assert python(*line, TINY_STOP="0.3 SIGKILL").returncode == -signal.SIGKILL
    stopped = python(*line, TINY_STOP="0.6 SIGINT")
    assert stopped.returncode == 130
    assert "Resuming from step 6" in stopped.stderr
    assert "The same command resumes" in stopped.stderr
    assert "Traceback" not in stopped.stderr
    with pytest.warns(UserWarning, match="Resuming from step 12"):
        resumed = tailcast.train("ept", data="data.nc", output="model", steps=20)
    unbroken = tailcast.train("ept", data="data.nc", output="unbroken", steps=20)
    assert read_model(resumed).sha256 == read_model(unbroken).sha256
    assert len(list(resumed.iterdir())) == 4


@pytest.mark.slow
def test_two_processes_average_their_gradients_resume_and_stop_together(tiny):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    done = python(
        *["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"],
        *[f"--master-port={port}", Path(__file__).with_name("two_processes.py")],
        GLOO_SOCKET_IFNAME="lo0" if sys.platform == "darwin" else "lo",
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("Trained ept") == 2
    assert done.stderr.count("Resuming from step 5") == 1
    assert json.loads(Path("timed/model.json").read_text())["settings"]["budget"]["processes"] == 2

    torch.manual_seed(0)
    recipe = tiny.Recipe(open_corpus("data.nc"), {})
    optimiser = recipe.optimiser()
    for step in range(10):
        optimiser.zero_grad()
        for rank in range(2):
            batch = recipe.draw_batch(np.random.default_rng([0, rank, step]), 0)
            (recipe.compute_loss(*batch) / 2).backward()
        torch.nn.utils.clip_grad_norm_(recipe.network.parameters(), 1)
        for group in optimiser.param_groups:
            group["lr"] = 0.05 * min(0.05 + 10 * step, 1, (10 - step) / 7)
        optimiser.step()
    state = read_model("model").forecaster.state
    torch.testing.assert_close(state, dict(recipe.network.state_dict()), atol=1e-4, rtol=0)


def test_help_does_not_import_torch():
    done = python("-X", "importtime", "-m", "tailcast", "train", "--help")
    assert "--minutes" in done.stdout
    assert "torch" not in done.stderr
