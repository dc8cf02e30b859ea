"""How the results of checks print."""

from dataclasses import fields
from typing import Any


def rounded_repr(result: Any) -> str:
    """Return the usual text of a dataclass, with no more digits than anyone reads."""
    values = {field.name: getattr(result, field.name) for field in fields(result) if field.repr}
    words = [
        f"{name}={value:.5g}" if isinstance(value, float) else f"{name}={value}"
        for name, value in values.items()
        if value is not None
    ]
    return f"{type(result).__name__}({', '.join(words)})"
