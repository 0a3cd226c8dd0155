"""Time a call in this process, or a call or a command in a fresh one."""

import json
import math
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import chdir, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

_MOST_RUNS = 10


class Run(NamedTuple):
    seconds: float
    megabytes: float | None = None
    answer: Any = None


@contextmanager
def empty_folder() -> Iterator[None]:
    """Work in a new folder, so that no run can resume an earlier one."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        yield


def called(work: Callable[[], Any]) -> Run:
    began = time.perf_counter()
    answer = work()
    return Run(time.perf_counter() - began, None, answer)


def launched(arguments: Sequence[Any]) -> Run:
    """Start Python with these arguments. The answer is what it printed."""
    launcher = [sys.executable, "-S", Path(__file__).with_name("launch.py")]
    command = [str(part) for part in (*launcher, sys.executable, *arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"python {' '.join(command[4:])} failed:\n{done.stderr}")
    return Run(*json.loads(done.stdout))


def fresh(work: partial) -> Run:
    """Make the call in a new process, whose start and imports are timed too."""
    run = launched(_calling(work))
    return run._replace(answer=json.loads(run.answer.splitlines()[-1]))


@contextmanager
def serving(work: partial) -> Iterator[str]:
    """The address of a server in a new process, which prints it and runs until its input ends."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, *_calling(work)], **pipes) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.communicate()


def _calling(work: partial) -> list[str]:
    module = sys.modules[work.func.__module__].__spec__.name  # Its real name, even as __main__.
    call = json.dumps([module, work.func.__name__, work.args, work.keywords], default=str)
    return ["-m", "benchmarks.harness.call", call]


def best(
    attempt: Callable[[], Run],
    *,
    runs: int,
    seconds: float,
    give_up: float = math.inf,
    before: Callable[[], Any] = lambda: None,
) -> Run:
    """The fastest of `runs` attempts, and of more until they have taken `seconds` in all.

    One that takes over `give_up` seconds is the last.
    """
    done: list[Run] = []
    while len(done) < runs or (len(done) < _MOST_RUNS and sum(r.seconds for r in done) < seconds):
        before()
        with empty_folder():
            done.append(attempt())
        if done[-1].seconds > give_up:
            break
    return min(done, key=lambda run: run.seconds)
