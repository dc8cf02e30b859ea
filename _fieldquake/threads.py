"""Keeping BLAS threads from fighting with workers, and with each other on small matrices."""

import functools
import sys
from contextlib import AbstractContextManager
from typing import Any

from threadpoolctl import ThreadpoolController


@functools.lru_cache(maxsize=1)
def _controller(n_modules: int) -> ThreadpoolController:
    """Scanning for libraries takes milliseconds, so repeat it only after new imports."""
    return ThreadpoolController()


def single_threaded_blas() -> AbstractContextManager[Any]:
    """Return a context in which every loaded BLAS uses one thread."""
    return _controller(len(sys.modules)).limit(limits=1, user_api="blas")
