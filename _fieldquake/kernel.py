"""The decorator of every compiled loop."""

from collections.abc import Callable
from typing import Any

import numba


def kernel(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """Compile with numba, cached and free of the GIL; `options` go to `numba.njit`.

    Division by zero gives inf or NaN as in NumPy, which also lets loops vectorise.
    """
    if function is None:
        return lambda function: kernel(function, **options)
    options = {"nogil": True, "error_model": "numpy", **options}
    try:
        return numba.njit(function, cache=True, **options)
    except RuntimeError:  # a read-only installation and no writable home: compile in each process
        return numba.njit(function, **options)
