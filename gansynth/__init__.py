"""Read, measure and generate three-component earthquake ground motions.

Training, generating and evaluating need torch: ``pip install 'fieldquake[gan]'``.
"""

from typing import Any

import lazy_loader

_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    """Let every name be imported without torch; those that need it fail when they are called."""
    try:
        return _load(name)
    except ImportError as error:
        if error.name != "torch":
            raise
        missing = error

    def unavailable(*args: Any, **kwargs: Any) -> None:
        raise missing

    unavailable.__doc__ = str(missing)
    return unavailable
