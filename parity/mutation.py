"""Run a module of the product with a piece of its source rewritten, in this process only."""

import importlib
import inspect
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from types import CodeType, FunctionType, ModuleType


@contextmanager
def rewritten(module_name: str, right: str, wrong: str) -> Iterator[None]:
    """Make the one function whose source holds `right` say `wrong` instead.

    Its code object is swapped, so that every module which has imported the function runs it.
    """
    module = importlib.import_module(module_name)
    source = inspect.getsource(module)
    if source.count(right) != 1:
        raise LookupError(f"{module_name} must hold {right!r} exactly once; update the mistake")
    sound = _code_objects(compile(source, module_name, "exec"))
    spoilt = _code_objects(compile(source.replace(right, wrong), module_name, "exec"))
    changed = [
        function
        for function in _functions(module)
        if sound[function.__code__.co_qualname] != spoilt[function.__code__.co_qualname]
    ]
    if not changed:
        raise LookupError(f"{right!r} is in no plain Python function of {module_name}")
    with ExitStack() as stack:
        for function in changed:
            stack.callback(setattr, function, "__code__", function.__code__)
            function.__code__ = spoilt[function.__code__.co_qualname]
        yield


def _code_objects(code: CodeType) -> dict[str, CodeType]:
    """Return all the code that is defined inside `code`, by qualified name."""
    found: dict[str, CodeType] = {}
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            found |= {inner.co_qualname: inner, **_code_objects(inner)}
    return found


def _functions(module: ModuleType) -> set[FunctionType]:
    """Return the functions, methods and properties that are written in `module`."""
    members = list(vars(module).values())
    members += [
        each for owner in members if inspect.isclass(owner) for each in vars(owner).values()
    ]
    return {
        function
        for function in map(_undecorated, members)
        if isinstance(function, FunctionType) and function.__code__.co_filename == module.__file__
    }


def _undecorated(member: object) -> object:
    if isinstance(member, property):
        return member.fget
    if isinstance(member, cached_property):
        return member.func
    if isinstance(member, FunctionType | classmethod | staticmethod):
        return inspect.unwrap(member)  # type: ignore[arg-type]
    return member
