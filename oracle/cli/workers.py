"""Where jobs run: processes on this machine, or a Dask cluster."""

from __future__ import annotations

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from concurrent.futures import BrokenExecutor, CancelledError, Future, ProcessPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import cache, partial
from importlib import import_module
from importlib.metadata import version
from multiprocessing import connection
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import click
from cachetools.func import ttl_cache

from oracle.errors import SolverError
from sim.errors import InputError
from sim.extras import needs_extra
from sim.schema import GRADING_VERSION

CONNECT_SECONDS = 10
WORKER_SECONDS = 60  # how long a cluster may be without any worker, at the start or later

_POLL_SECONDS = 1
_PACKAGES = "sim", "oracle", "scoring", "floodgate"

_worker = SimpleNamespace(busy=False, dismissed=False)


class Pool(NamedTuple):
    submit: Callable[..., Future[Any]]
    size: Callable[[], int]
    """How many jobs can run at once. A cluster's may change."""
    next_done: Callable[[Sequence[Future[Any]]], Future[Any]]
    """Wait for any one of these jobs."""


def started(workers: int | str) -> AbstractContextManager[Pool]:
    return _cluster(workers) if isinstance(workers, str) else _processes(workers)


@contextmanager
def _processes(count: int) -> Iterator[Pool]:
    # A fork of a process that has run HiGHS could inherit its locks.
    context = multiprocessing.get_context("spawn")
    try:
        dismissed, dismiss = context.Pipe(duplex=False)
        loaded = [name for name in _PACKAGES if name in sys.modules]
        executor = ProcessPoolExecutor(count, context, _start_worker, (dismissed, loaded, sys.path.copy()))
    except OSError as error:
        raise SolverError(f"--jobs: workers cannot be started: {error}") from None

    def submit(work: Callable[[Any], Any], job: Any) -> Future[Any]:
        with _ctrl_c_blocked(), _own_packages_first():
            return executor.submit(_run_job, work, job)

    try:
        yield Pool(submit, lambda: count, lambda jobs: next(futures.as_completed(jobs)))
    except BrokenExecutor:
        raise SolverError(
            "a worker process died. Any error of its own is above; with none, the system may have "
            "killed it for lack of memory, so try fewer --jobs"
        ) from None
    finally:
        dismiss.close()
        executor.shutdown(cancel_futures=True)


@contextmanager
def _own_packages_first() -> Iterator[None]:
    """A worker that starts in the block finds FloodGate's `sim`, even with a user's `sim.py` on the path.

    Loading a user's agent puts their folder first on the path, which workers inherit.
    """
    root = str(Path(__file__).parents[2])
    sys.path.insert(0, root)
    try:
        yield
    finally:
        sys.path.remove(root)


def _start_worker(dismissed: Any, packages: list[str], path: list[str]) -> None:
    """Import FloodGate's packages while they come first, and then take the parent's own path."""
    for name in packages:
        import_module(name)
    sys.path[:] = path
    _follow_parent(dismissed)


@contextmanager
def _ctrl_c_blocked() -> Iterator[None]:
    """Put Ctrl-C off. A worker that starts in the block inherits that until it has set its own handler."""
    if sys.platform == "win32":
        yield
        return
    # The mask holds for this thread only. Through another, Ctrl-C would still interrupt the main one.
    pressed: list[object] = []
    is_main = threading.current_thread() is threading.main_thread()
    handler = signal.signal(signal.SIGINT, lambda number, _: pressed.append(number)) if is_main else None
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        if is_main:
            signal.signal(signal.SIGINT, handler)
        if pressed:
            signal.raise_signal(signal.SIGINT)


def _run_job(work: Callable[[Any], Any], job: Any) -> Any:
    _worker.busy = True
    try:
        _drop_unwanted_job()
        return work(job)
    finally:
        _worker.busy = False


def _drop_unwanted_job(*_: object) -> None:
    """End the job if the parent no longer waits for it. The process stays, or the executor might hang."""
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
            future: Future[Any] = executor.submit(_OpaqueJob(work, job, ours))
            return future

        @ttl_cache(ttl=_POLL_SECONDS)
        def threads() -> int:
            try:
                return sum(client.nthreads().values())
            except (OSError, RuntimeError) as error:
                raise SolverError(f"--scheduler {address}: the scheduler is gone: {error}") from None

        try:
            yield Pool(submit, lambda: max(1, threads()), partial(_wait_on_cluster, address, threads))
        except (KilledWorker, FutureCancelledError, CancelledError) as error:
            raise SolverError(f"--scheduler {address}: the cluster lost a job: {error!r}") from None
        finally:
            executor.shutdown(wait=False)


def _wait_on_cluster(address: str, threads: Callable[[], int], jobs: Sequence[Future[Any]]) -> Future[Any]:
    """Wait for one of the jobs. Dask would wait for ever for a new worker, so give it a time limit."""
    deadline = None
    while not (done := futures.wait(jobs, _POLL_SECONDS, futures.FIRST_COMPLETED).done):
        if threads():
            deadline = None
        elif deadline is None:
            deadline = time.monotonic() + WORKER_SECONDS
            click.echo(f"note: the cluster has no worker left; waiting {WORKER_SECONDS} s for one", err=True)
        elif time.monotonic() > deadline:
            raise SolverError(
                f"--scheduler {address}: the last worker is gone, and no other came in {WORKER_SECONDS} s"
            )
    return done.pop()


class _OpaqueJob:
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
