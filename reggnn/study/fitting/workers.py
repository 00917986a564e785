"""Running jobs on threads, processes or a Dask cluster, and storing each result as it comes."""

import atexit
import ctypes
import gc
import platform
import sys
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any, Protocol

from joblib import Parallel, delayed, parallel_config
from tqdm import tqdm

from reggnn.errors import InputError

Numbered = list[tuple[int, Any]]  # jobs, each with its place among the stage's
Finished = Generator[tuple[int, Any]]  # places and results, as they come
TRIM_THRESHOLD, MMAP_THRESHOLD = -1, -3  # settings of glibc's allocator


class Store(Protocol):
    """Where finished jobs are kept, such as a results folder."""

    def recall(self, key: str) -> Any:
        """A job's result, or None."""

    def keep(self, key: str, result: Any) -> None:
        """Store a job's result."""


@dataclass(frozen=True)
class Stage:
    """Jobs of one kind, each of which is ``function(work, inputs, job)``."""

    label: str
    function: Callable
    work: Any
    make_inputs: Callable[[], Any]  # called only if a job is left to do
    threads: bool  # or else processes


def _call(numbered: tuple[int, Any], function: Callable, shared: tuple) -> tuple[int, Any]:
    index, job = numbered
    return index, function(*shared, job)


def _hold(shared: tuple) -> tuple:
    return shared


def _start_process() -> None:
    """Pause a new worker's garbage collector until its first job, and make it keep freed memory.

    glibc would hand a training step's memory back and fetch it again for the next, which takes up
    to a fifth of a large step.
    """
    gc.disable()
    if platform.libc_ver()[0] == "glibc":
        set_option = ctypes.CDLL(None).mallopt
        set_option(TRIM_THRESHOLD, 2**30)
        set_option(MMAP_THRESHOLD, 2**25)  # the most that it allows


def _call_in_process(numbered: tuple[int, Any], function: Callable, shared: tuple) -> Any:
    """A worker starts with its garbage collector off, and never searches what it has imported."""
    if not gc.isenabled():
        gc.freeze()
        atexit.register(gc.unfreeze)  # or extensions report their objects as leaks
        gc.enable()
    return _call(numbered, function, shared)


def _on_this_machine(stage: Stage, jobs: Numbered, count: int) -> Finished:
    shared = stage.work, stage.make_inputs()
    if stage.threads or count == 1:
        call, backend = _call, parallel_config("threading")
    else:
        call = _call_in_process
        backend = parallel_config("loky", inner_max_num_threads=1, initializer=_start_process)
    with backend:
        pool = Parallel(count, return_as="generator_unordered", batch_size=1, pre_dispatch="all")
        yield from pool(delayed(call)(job, stage.function, shared) for job in jobs)


def _on_cluster(stage: Stage, jobs: Numbered, client: Any) -> Finished:
    """Queue the jobs with Dask itself: joblib would size its pool by the workers of the moment."""
    from distributed import KilledWorker, as_completed
    from distributed.client import FutureCancelledError
    from distributed.comm import CommClosedError

    inputs = stage.work, stage.make_inputs()
    try:
        if not client.nthreads():
            tqdm.write("The cluster has no workers yet. Waiting for the first.", sys.stderr)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            # As a task, not scattered: the scheduler can then restore it when a worker dies.
            shared = client.submit(_hold, inputs, pure=False)
            queue = as_completed(
                client.map(_call, jobs, function=stage.function, shared=shared, pure=False),
                loop=client.loop,
            )
        for future in queue:
            yield future.result()
    except KilledWorker as error:
        raise InputError(
            "Several of the cluster's workers died on the same job. Give each more memory or "
            "more time, and run again. A results folder keeps the finished work."
        ) from error
    except (FutureCancelledError, CommClosedError) as error:
        raise InputError(
            "The Dask scheduler stopped or restarted. Run again once it is up. A results folder "
            "keeps the finished work."
        ) from error


@contextmanager
def connect(scheduler: str | None) -> Iterator[Any]:
    """A client of the Dask scheduler at this address, or None where there is no address."""
    if not scheduler:
        yield None
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError(
            'A cluster needs the extra "dask". In a copy of the project: pip install ".[dask]"'
        ) from error
    try:
        client = Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {scheduler}. Check the address, such as "
            "tcp://host:8786, and that the scheduler is running."
        ) from error
    with client:
        yield client


@dataclass(frozen=True)
class Workers:
    """Where jobs run, and where their results are kept."""

    count: int
    client: Any
    store: Store | None

    def _start(self, stage: Stage, jobs: Numbered) -> Finished:
        if self.client:
            return _on_cluster(stage, jobs, self.client)
        return _on_this_machine(stage, jobs, min(self.count, len(jobs)))

    def run(
        self,
        stage: Stage,
        jobs: Sequence[Any],
        costs: Sequence[float] | None = None,
        passenger: bool = False,
    ) -> list[Any]:
        """Each job's result. Those that are not stored yet are done, the costliest first.

        With `passenger`, the last job is never stored. It is done only if workers start for the
        others anyway, and its result is otherwise None.
        """
        keys = [repr((stage.label, job)) for job in jobs]
        results = [self.store.recall(key) if self.store else None for key in keys]
        cost = costs or [1] * len(jobs)
        todo = sorted((i for i, r in enumerate(results) if r is None), key=lambda i: -cost[i])
        extra = len(jobs) - 1 if passenger else None
        if extra is not None and (len(todo) < 3 or (self.count == 1 and not self.client)):
            todo.remove(extra)
        if not todo:
            return results
        progress = tqdm(
            desc=stage.label,
            total=sum(cost),
            initial=sum(cost) - sum(cost[i] for i in todo),
            delay=3,
            leave=False,
            smoothing=0,
            bar_format="{l_bar}{bar}| {elapsed}<{remaining}",
        )
        with progress, closing(self._start(stage, [(i, jobs[i]) for i in todo])) as finished:
            for i, result in finished:
                results[i] = result
                if self.store and i != extra:
                    self.store.keep(keys[i], result)
                progress.update(cost[i])
        return results
