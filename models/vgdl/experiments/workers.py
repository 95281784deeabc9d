"""Where trials run: in long-lived local processes, or on a Dask cluster."""

import contextlib
import functools
import multiprocessing
import signal
import threading
import time
import traceback
from concurrent.futures import CancelledError
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any, NamedTuple, Protocol

import cloudpickle

from ppl.errors import InputError

from ..native.compiling import configure_jax
from .provenance import made_by
from .trial import Outcome, Trial, run_trial

made_by()  # now, while the files on disk are still those that were imported
_ONE_AT_A_TIME = threading.Lock()  # a Dask worker may have threads, but a run's CPU time is its process's
_configure_once = functools.cache(lambda: configure_jax(one_core=True))


class Failure(NamedTuple):
    reason: str


class WorkersLost(Exception):
    """No more runs can be played."""


class Workers(Protocol):
    def submit(self, number: int, trial: Trial) -> None:
        """Lower numbers start first."""

    def collect(self) -> tuple[int, Outcome | Failure]:
        """Wait for any trial that was submitted."""

    def close(self) -> None: ...


def attempt(trial: Trial) -> Outcome | Failure:
    with _ONE_AT_A_TIME:
        _configure_once()
        try:
            return run_trial(trial)
        except Exception as error:
            return _failure(error)


def _failure(error: BaseException) -> Failure:
    if isinstance(error, InputError):
        return Failure(str(error))
    origin = traceback.extract_tb(error.__traceback__)[-1]
    return Failure(f"{type(error).__name__}: {error} (at {origin.filename}:{origin.lineno})")


def _serve(pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which then ends its workers
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            pipe.send(attempt(cloudpickle.loads(pipe.recv_bytes())))


class LocalWorkers:
    """A process that dies fails its own run and is replaced, where a standard pool would fail every run."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._waiting: dict[int, Trial] = {}
        self._busy: dict[Connection, int] = {}
        self._processes: dict[Connection, BaseProcess] = {}

    def submit(self, number: int, trial: Trial) -> None:
        self._waiting[number] = trial

    def collect(self) -> tuple[int, Outcome | Failure]:
        while self._waiting and len(self._busy) < self._count:
            pipe = next((pipe for pipe in self._processes if pipe not in self._busy), None) or self._start()
            self._busy[pipe] = number = min(self._waiting)
            with contextlib.suppress(ConnectionError):  # a dead process is noticed below
                pipe.send_bytes(
                    cloudpickle.dumps(self._waiting.pop(number))
                )  # it may hold a user's functions
        ready = wait(list(self._busy))
        pipe = next(pipe for pipe in self._busy if pipe in ready)
        try:
            return self._busy[pipe], pipe.recv()
        except (EOFError, ConnectionError):
            process = self._processes.pop(pipe)
            process.join()
            pipe.close()
            return self._busy[pipe], Failure(f"its process died, with status {process.exitcode}")
        finally:
            del self._busy[pipe]

    def _start(self) -> Connection:
        context = multiprocessing.get_context("spawn")  # JAX does not survive a fork
        ours, theirs = context.Pipe()
        process = context.Process(target=_serve, args=(theirs,), daemon=True)
        process.start()
        theirs.close()
        self._processes[ours] = process
        return ours

    def close(self) -> None:
        for pipe, process in self._processes.items():
            pipe.close()
            process.join(0 if pipe in self._busy else 5)
            process.kill()
            process.join()


class DaskWorkers:
    """The scheduler gives a dead worker's trials to another."""

    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ImportError:
            raise InputError(
                "--scheduler needs the `cluster` extra: pip install 'hearsay-ppl[cluster]'"
            ) from None
        try:
            self._client = distributed.Client(address, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"no Dask scheduler answers at {address}: {error}") from None
        self._lost = f"the connection to the Dask scheduler at {address} was lost"
        self._finished = distributed.as_completed(loop=self._client.loop)
        self._numbers: dict[Any, int] = {}

    def submit(self, number: int, trial: Trial) -> None:
        # Inside a partial, the trial is not searched for Dask's own objects and rebuilt.
        try:
            future = self._client.submit(functools.partial(attempt, trial), pure=False, priority=-number)
        except Exception:
            self._check_scheduler()
            raise
        self._numbers[future] = number
        self._finished.add(future)

    def collect(self) -> tuple[int, Outcome | Failure]:
        # Waiting on a scheduler that is gone may never end, so look up now and then.
        while not self._finished.has_ready():
            self._check_scheduler()
            time.sleep(0.02)
        future = next(self._finished)
        number = self._numbers.pop(future)
        try:
            return number, future.result()
        except CancelledError:  # which is how the client ends every future when it loses its scheduler
            raise WorkersLost(self._lost) from None
        except Exception as error:
            self._check_scheduler()
            return number, _failure(error)

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._client.close(timeout=5)

    def _check_scheduler(self) -> None:
        if self._client.status != "running":
            raise WorkersLost(self._lost)
