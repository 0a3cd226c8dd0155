"""Score blocks on dask.distributed.

Readers cannot travel, so each worker opens the sources itself, once. What it needs for that is the
result of a task: the scheduler makes it again if a worker dies, and forgets it when the run ends.
"""

import logging
import os
import ssl
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import astuple, replace
from pathlib import Path
from typing import Any

from tailcast.errors import InputError, missing_extra
from tailcast.pairing import Pairing
from tailcast.sources import Source, as_source
from tailcast.sources.formats.netcdf import kept_open
from tailcast.sources.tracing import digest
from tailcast.study.plan.inputs import Comparison, compare
from tailcast.study.settings import Study, from_folder
from tailcast.study.work.comparing import make_scorer, with_truth_at_hand
from tailcast.study.work.journal import code_version
from tailcast.study.work.parts import Job, Parts
from tailcast.study.work.scoring import Scorer
from tailcast.study.work.workers import (
    Share,
    Workers,
    in_flight,
    in_order,
    reuse_freed_memory,
    thread_pool,
)

_LOG = logging.getLogger("tailcast")
_MOST_THREADS = 512  # A thread here waits for each block in flight.
_CONNECT_SECONDS = 10
_TLS_REMEDY = (
    "Set DASK_DISTRIBUTED__COMM__TLS__CA_FILE, DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT and "
    "DASK_DISTRIBUTED__COMM__TLS__CLIENT__KEY to the cluster's PEM files."
)
_COUNT_SECONDS = 1  # Workers come and go, so they are counted again this often.


@contextmanager
def connect(scheduler: Any) -> Iterator[Any]:
    """A client for an address. One that the user gives is left open."""
    try:
        from distributed import Client
        from distributed.utils import silence_logging_cmgr
    except ImportError:
        raise missing_extra("cluster", "Running on a cluster") from None
    if isinstance(scheduler, Client):
        if scheduler.status != "running":
            raise InputError("The dask Client is closed. Give an open one, or an address.")
        yield scheduler
        return
    remedy = "Give the address that `dask scheduler` printed, such as tcp://127.0.0.1:8786."
    if not isinstance(scheduler, str) or not scheduler.strip():
        raise InputError(f"The scheduler is neither an address nor a dask Client. {remedy}")
    security = _load_security(scheduler)
    try:
        client = Client(
            scheduler, timeout=_CONNECT_SECONDS, set_as_default=False, security=security
        )
    except (OSError, ValueError) as error:
        if isinstance(error.__cause__, ssl.SSLError):
            cause = error.__cause__.reason
            raise InputError(f"TLS with {scheduler} failed ({cause}). {_TLS_REMEDY}") from None
        raise InputError(f"No dask scheduler answers at {scheduler}. {remedy}") from None
    try:
        yield client
    finally:
        with silence_logging_cmgr(logging.CRITICAL):  # A lost scheduler would log a traceback.
            client.close()


def _load_security(address: str) -> Any:
    """Return dask's TLS settings, checked against the scheme of `address`."""
    from distributed import Security

    is_encrypted = address.lower().startswith(("tls://", "wss://"))
    try:
        security = Security()
        has_certificate = security.get_connection_args("client")["ssl_context"] is not None
    except (OSError, ValueError) as error:
        raise InputError(f"dask's TLS files cannot be loaded ({error}). {_TLS_REMEDY}") from None
    if is_encrypted and not has_certificate:
        raise InputError(f"{address} needs TLS certificates. {_TLS_REMEDY}")
    if security.require_encryption and "://" in address and not is_encrypted:
        raise InputError(f"dask's configuration requires encryption. Use tls://, not {address}.")
    return security


@contextmanager
def on_cluster(client: Any, study: Study) -> Iterator[Workers]:
    with ExitStack() as stack:
        cluster = _Cluster(client, study, stack.enter_context(thread_pool(_MOST_THREADS)))
        stack.callback(cluster.cancel)  # First, or the pool would wait for its blocks.
        yield cluster


class _Cluster(Workers):
    local = False

    def __init__(self, client: Any, study: Study, waiting: ThreadPoolExecutor) -> None:
        super().__init__()
        self._client, self._waiting = client, waiting
        self._sources = self._share(_Once(_open, _portable(study), code_version()))
        self._scorer: Any = None
        self._greetings: dict[str, Any] = {}
        self._counted, self._remote_threads = -float("inf"), 0
        self._counting, self._said_idle = threading.Lock(), False

    def each_block(self, work: Callable, blocks: Iterable, share: Share) -> Iterator:
        return in_order(self._waiting, lambda: min(self._ahead(), share.arriving), work, blocks)

    def scoring(self, scorer: Scorer) -> Callable[[Job], Parts]:
        context = scorer.context
        found = context.areas, context.scopes, context.steps, context.known
        label = context.ledger.group, context.ledger.variable
        self._scorer = shared = self._share(_Once(_scorer, label, _outline(scorer.pairing), found))
        self._greetings, self._counted = {}, -float("inf")

        def score(job: Job) -> Parts:
            with _failures_explained():
                task = self._client.submit(_score, self._sources, shared, _Opaque(job), pure=False)
                while not task.done():
                    with suppress(TimeoutError):
                        task.exception(_COUNT_SECONDS)
                    self._count_workers()
                parts = task.result()
                task.release()  # A timeout's traceback would hold it until the next collection.
                return parts

        return score

    def cancel(self) -> None:
        with suppress(Exception):  # The scheduler may be gone.
            self._client.cancel(
                [held for held in (self._sources, self._scorer) if held is not None]
            )

    def _share(self, thing: "_Once") -> Any:
        with _failures_explained(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.submit(_held, thing, pure=False)

    def _ahead(self) -> int:
        with _failures_explained():
            self._count_workers()
        return min(in_flight(max(1, self._remote_threads)), _MOST_THREADS)

    def _count_workers(self) -> None:
        with self._counting:
            if time.monotonic() - self._counted < _COUNT_SECONDS:
                return
            threads = self._client.nthreads()
            # The scheduler sends a task only where its inputs are, so give them to everyone.
            for worker in threads.keys() - self._greetings.keys():
                there = {"workers": [worker], "allow_other_workers": True, "pure": False}
                self._greetings[worker] = self._client.submit(
                    _greet, self._sources, self._scorer, **there
                )
            if not threads and not self._said_idle:
                _LOG.warning(
                    "The dask scheduler has no workers, so the run waits for one. Start it with: "
                    "dask worker %s",
                    self._client.scheduler.address,
                )
            self._said_idle = not threads
            self._counted, self._remote_threads = time.monotonic(), sum(threads.values())


@contextmanager
def _failures_explained() -> Iterator[None]:
    from distributed import KilledWorker
    from distributed.client import ClosedClientError
    from distributed.comm import CommClosedError

    again = "run the same command again; with an output folder, finished blocks are kept."
    try:
        yield
    except KilledWorker:
        raise InputError(
            f"Several workers died on one block. Give them more memory, and {again}"
        ) from None
    except (CancelledError, CommClosedError, ClosedClientError):
        raise InputError(f"The dask scheduler was lost. Start it, and {again}") from None


class _Once:
    """A call that is made once in each process that it is sent to."""

    def __init__(self, function: Callable, *arguments: Any) -> None:
        self._call, self._lock, self._result = (function, *arguments), threading.Lock(), None

    def __reduce__(self) -> tuple:
        return _Once, self._call

    def result(self, *first: Any) -> Any:
        with self._lock:
            if self._result is None:
                self._result = self._call[0](*first, *self._call[1:])
            return self._result


class _Opaque:
    """Dask would search a dataclass for tasks, and take it apart."""

    def __init__(self, job: Job) -> None:
        self.job = job


def _held(thing: _Once) -> _Once:
    return thing


def _greet(*_: _Once) -> None:
    """Running on a worker is enough to bring the arguments there."""


@kept_open()
def _score(sources: _Once, scorer: _Once, task: _Opaque) -> Parts:
    return scorer.result(*sources.result())(task.job)


def _open(study: Study, version: str) -> tuple[Study, list[Comparison]]:
    if version != code_version():
        raise InputError(
            "A worker has another version of tailcast, NumPy or numba. Install the same on all."
        )
    reuse_freed_memory()
    try:
        return study, compare(study)[0]
    except InputError as error:
        raise InputError(f"On a worker: {error} Every worker must reach the same paths.") from None


def _scorer(
    study: Study, comparisons: list[Comparison], label: tuple[str, str], outline: str, found: tuple
) -> Scorer:
    for comparison in comparisons:
        pairing = comparison.pairing
        if (comparison.group, pairing.truth.variable) == label and _outline(pairing) == outline:
            return make_scorer(study, with_truth_at_hand(comparison), *found)
    raise InputError(
        f"A worker finds other times or points of {label[1]} than this machine did. Give all the "
        "same files, and use --end while a store is growing."
    )


def _outline(pairing: Pairing) -> str:
    schedule = pairing.schedule
    members = [field.members for field in pairing.forecasts.values()]
    return digest(
        [schedule.starts, schedule.leads, schedule.sample, astuple(pairing.space), members]
    )


def _portable(study: Study) -> Study:
    """Without what only this machine needs, and with paths that hold from any folder."""
    sources = {
        role: {name: _absolute(source) for name, source in getattr(study, role).items()}
        for role in ("forecasts", "truth")
    }
    return study.model_copy(update=sources | {"history": (), "scheduler": None})


def _absolute(thing: Any) -> Source:
    def located(data: Any) -> Any:
        if isinstance(data, list | tuple):
            return [located(item) for item in data]
        if not isinstance(data, str | os.PathLike):
            return data
        return from_folder(os.path.expanduser(data), Path.cwd())  # noqa: PTH111 (it may be a URL)

    source = as_source(thing)
    return replace(source, data=located(source.data))
