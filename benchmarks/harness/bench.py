"""What a case works with: its inputs, and races between tailcast and its rivals."""

import hashlib
import inspect
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness.table import COMMAND, PYTHON, Row
from benchmarks.harness.timing import Run, best, called, fresh, launched

ROOT = Path(__file__).resolve().parents[2]
SCRATCH = ROOT / "benchmarks" / "data"
OUT = "out"  # Where a run writes, within its own empty folder.
_HOPELESS = 2  # A peer so many seconds behind another will not catch up, and is not run again.
_REPEAT_SECONDS = {PYTHON: 0.5, COMMAND: 1.0}


@dataclass(frozen=True)
class Case:
    run: Callable[["Bench"], None]
    about: str
    needs: Sequence[str] = ()  # Modules, besides peers, without which it is skipped.
    untuned: bool = False
    heavy: bool = False
    environment: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Rival:
    """A peer or a floor. To race a command, `work` must be a `partial` of plain values."""

    name: str
    work: Any
    needs: Sequence[str] = ()
    scale: float = 1  # If it is too slow to run on all of the input, and so has only a share.


def absent(modules: Sequence[str]) -> list[str]:
    return [name for name in modules if not find_spec(name)]


def saved_results() -> Any:
    import tailcast

    return tailcast.load_results(OUT)


@dataclass
class Bench:
    scratch: Path
    quick: bool = False
    alone: bool = False
    ways: Sequence[str] = (PYTHON, COMMAND)
    rows: list[Row] = field(default_factory=list)

    def size[T](self, full: T, quick: T) -> T:
        return quick if self.quick else full

    def keep(self, build: Callable[..., None], *arguments: Any) -> Path:
        """The folder that `build(folder, *arguments)` fills, made again if its module changes."""
        digest = hashlib.sha256(repr(arguments).encode()).hexdigest()[:12]
        folder = self.scratch / f"{build.__name__}-{digest}"
        recipe, source = folder / ".recipe", inspect.getsource(inspect.getmodule(build))
        if not recipe.exists() or recipe.read_text() != source:
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            build(folder, *arguments)
            recipe.write_text(source)
        return folder

    def race(
        self,
        job: str,
        data: str,
        *,
        python: Callable[[], Any] | None = None,
        command: Sequence[Any] | None = None,
        peers: Sequence[Rival] = (),
        floor: Rival | None = None,
        answer: Callable[[Any], Any] | None = None,
        reread: Callable[[], Any] = saved_results,
        rtol: float = 1e-4,
        atol: float = 0,
        before: Callable[[], Any] = lambda: None,
    ) -> None:
        """Add a row for each way in, if all the answers agree.

        `answer` is given what `python` returned, or what `reread` makes of the command's output.
        It gives what the peers do, or else makes its own check. `before` precedes every run.
        """

        def ours(way: str) -> Run:
            run = called(python) if way == PYTHON else launched(["-m", "tailcast", *command])
            return run._replace(answer=answer and answer(run.answer if way == PYTHON else reread()))

        peers, floor = ((), None) if self.alone else (peers, floor)
        missing = sorted({name for peer in peers for name in absent(peer.needs)})
        peers, answers = [peer for peer in peers if not absent(peer.needs)], {}
        for name in {name for peer in peers for name in peer.needs}:
            import_module(name)
        for way, given, enter in (PYTHON, python, called), (COMMAND, command, fresh):
            if given is None or way not in self.ways:
                continue
            # A first run compiles, and fills the page cache. The first way in does so for both.
            runs, seconds = (1, 0) if self.quick else (1 if answers else 2, _REPEAT_SECONDS[way])
            timed = partial(best, runs=runs, seconds=seconds, before=before)
            own, times = timed(partial(ours, way)), {}
            answers[f"tailcast, {way}"] = own.answer
            for peer in peers:
                hopeless = min(times.values(), default=np.inf) + _HOPELESS
                run = timed(partial(enter, peer.work), give_up=hopeless)
                times[peer.name] = run.seconds * peer.scale
                answers[f"{peer.name}, {way}"] = run.answer
            _require_equal(answers, rtol, atol)
            fastest = min(times.items(), key=lambda item: item[1], default=None)
            least = floor and (floor.name, timed(partial(enter, floor.work)).seconds)
            self.rows.append(Row(job, data, way, *own[:2], fastest, least, missing))
            # Scaling a fresh process would multiply its start-up too.
            peers = [p for p in peers if p.scale == 1 and times[p.name] < fastest[1] + _HOPELESS]


def _require_equal(answers: Mapping[str, Any], rtol: float, atol: float) -> None:
    given = {name: np.ravel(answer) for name, answer in answers.items() if answer is not None}
    for name, answer in given.items():
        np.testing.assert_allclose(answer, next(iter(given.values())), rtol, atol, err_msg=name)
