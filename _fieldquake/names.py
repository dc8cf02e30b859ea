"""Errors for misspelt names, with the nearest right one."""

import difflib
import functools
import inspect
from collections.abc import Callable, Iterable
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")

_MOST_LISTED = 25  # about three lines of a terminal


def suggest(name: object, known: Iterable[object]) -> str:
    """Return the end of an error message: the nearest of `known`, or else a list of them."""
    options = {str(option).lower(): str(option) for option in known}
    nearest = difflib.get_close_matches(str(name).lower(), options, n=1)
    if nearest:
        return f"did you mean {options[nearest[0]]!r}?"
    listed = [repr(option) for option in options.values()]
    if not listed:
        return "there are none to choose from"
    if len(listed) > _MOST_LISTED:
        listed[_MOST_LISTED:] = ["..."]
    return "choose from " + ", ".join(listed)


def checked_keywords(function: Callable[P, R]) -> Callable[P, R]:
    """Make an unknown keyword argument a `TypeError` that suggests the nearest name."""
    known = [name for name in inspect.signature(function).parameters if name != "self"]

    @functools.wraps(function)
    def checked(*args: P.args, **kwargs: P.kwargs) -> R:
        for name in kwargs:
            if name not in known:
                raise TypeError(
                    f"{function.__name__}() has no argument {name!r}; {suggest(name, known)}"
                )
        return function(*args, **kwargs)

    return checked
