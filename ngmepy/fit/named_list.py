"""R's named list, which scripts read by name, by position and with ``$``."""

from numbers import Integral
from typing import TypeVar

from _fieldquake.names import suggest

T = TypeVar("T")


class NamedList(dict[str, T]):
    """A dict whose entries are also attributes, and also have positions counted from 0."""

    def __missing__(self, key: str | int) -> T:
        if not isinstance(key, Integral):
            raise KeyError(f"there is no entry {key!r}; {suggest(str(key), self)}")
        position = int(key)
        if not -len(self) <= position < len(self):
            raise IndexError(f"there is no entry {key}: they count from 0 to {len(self) - 1}")
        return list(self.values())[position]

    def __getattr__(self, name: str) -> T:
        if name not in self:
            raise AttributeError(f"there is no entry {name!r}; {suggest(name, self)}")
        return self[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self]

    def __setattr__(self, name: str, value: T) -> None:
        self[name] = value
