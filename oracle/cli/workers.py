"""Where jobs run: processes on this machine, or a Dask cluster."""

from __future__ import annotations

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Future, ProcessPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from importlib.metadata import version
from multiprocessing import connection
from types import SimpleNamespace
from typing import Any, NamedTuple

from cachetools.func import ttl_cache

from oracle.errors import SolverError
from sim.errors import InputError
from sim.extras import needs_extra
from sim.schema import GRADING_VERSION

CONNECT_SECONDS = 10
WORKER_SECONDS = 60

_worker = SimpleNamespace(busy=False, dismissed=False)


class Pool(NamedTuple):
    submit: Callable[..., Future[Any]]
    size: Callable[[], int]
    """How many jobs can run at once. A cluster's may change."""


def started(workers: int | str) -> AbstractContextManager[Pool]:
    return _cluster(workers) if isinstance(workers, str) else _processes(workers)


@contextmanager
def _processes(count: int) -> Iterator[Pool]:
    # A fork of a process that has run HiGHS could inherit its locks.
    context = multiprocessing.get_context("spawn")
    try:
        dismissed, dismiss = context.Pipe(duplex=False)
        executor = ProcessPoolExecutor(count, context, _follow_parent, (dismissed,))
    except OSError as error:
        raise SolverError(f"--jobs: workers cannot be started: {error}") from None

    def submit(work: Callable[[Any], Any], job: Any) -> Future[Any]:
        with _deaf_to_ctrl_c():
            return executor.submit(_at_work, work, job)

    try:
        yield Pool(submit, lambda: count)
    except BrokenExecutor:
        raise SolverError("a worker process died, perhaps for lack of memory; try fewer --jobs") from None
    finally:
        dismiss.close()
        executor.shutdown(cancel_futures=True)


@contextmanager
def _deaf_to_ctrl_c() -> Iterator[None]:
    """A worker that starts in the block inherits this, for the second that it takes to load."""
    if sys.platform == "win32":
        yield
    else:
        before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            yield
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _at_work(work: Callable[[Any], Any], job: Any) -> Any:
    _worker.busy = True
    try:
        _drop_unwanted_job()
        return work(job)
    finally:
        _worker.busy = False


def _drop_unwanted_job(*_: object) -> None:
    """The worker itself stays, as an executor that loses one may hang or leak."""
    if _worker.busy and _worker.dismissed:
        _worker.busy = False
        raise KeyboardInterrupt


def _follow_parent(dismissed: Any) -> None:
    """Leave Ctrl-C to the parent, drop the jobs that it no longer waits for, and do not outlive it."""
    signal.signal(signal.SIGINT, _drop_unwanted_job)
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
    main = threading.get_ident()

    def watch() -> None:
        connection.wait([dismissed])
        _worker.dismissed = True
        if sys.platform != "win32":
            signal.pthread_kill(main, signal.SIGINT)
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _cluster(address: str) -> Iterator[Pool]:
    """Dask runs a lost worker's jobs again elsewhere. Jobs write nothing, so none is done twice over."""
    with needs_extra("cluster"):
        from distributed import Client, KilledWorker
        from distributed.client import FutureCancelledError

    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"--scheduler {address}: cannot connect: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, WORKER_SECONDS)
        except TimeoutError:
            raise InputError(f"--scheduler {address}: no worker came in {WORKER_SECONDS} s") from None
        executor, ours = client.get_executor(pure=False), _release()

        def submit(work: Callable[[Any], Any], job: Any) -> Future[Any]:
            future: Future[Any] = executor.submit(_Sealed(work, job, ours))
            return future

        try:
            yield Pool(submit, ttl_cache(ttl=5)(lambda: max(1, sum(client.nthreads().values()))))
        except (KilledWorker, FutureCancelledError, CancelledError) as error:
            raise SolverError(f"--scheduler {address}: the cluster lost a job: {error!r}") from None
        finally:
            executor.shutdown(wait=False)


class _Sealed:
    """A job that Dask passes on as it is, where it would search tuples and lists for keys of its own."""

    def __init__(self, work: Callable[[Any], Any], job: Any, release: str) -> None:
        self.work, self.job, self.release = work, job, release

    def __call__(self) -> Any:
        if _release() != self.release:
            raise InputError(f"a worker runs {_release()}, and this machine {self.release}")
        return self.work(self.job)


@cache
def _release() -> str:
    return f"FloodGate {version('floodgate-bench')} (grading version {GRADING_VERSION})"
