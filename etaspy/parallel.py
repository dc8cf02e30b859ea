"""Spreading independent tasks over joblib's workers."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, TypeVar

import joblib

from _fieldquake.threads import single_threaded_blas

R = TypeVar("R")


def map_tasks(
    function: Callable[..., R],
    tasks: Iterable[tuple[Any, ...]],
    n_jobs: int | None,
    prefer: str = "threads",
) -> Iterator[R]:
    """Yield ``function(*task)`` in order, holding only a few results per worker at a time.

    Threads are the default because the compiled loops release the GIL and a thread costs
    nothing to start; `joblib.parallel_config` overrides the choice.
    """
    tasks = iter(tasks)
    with single_threaded_blas():
        if joblib.effective_n_jobs(n_jobs) == 1:
            yield from itertools.starmap(function, tasks)
            return
        with joblib.Parallel(n_jobs, prefer=prefer) as pool:
            while wave := list(itertools.islice(tasks, 8 * joblib.effective_n_jobs(n_jobs))):
                # joblib scatters large arguments over Dask's workers, and they die with the
                # worker. Bound into the function, they stay on the scheduler for the retry.
                yield from pool(joblib.delayed(partial(function, *task))() for task in wave)
