"""The exceptions and warnings of gansynth."""

import inspect
import itertools
import traceback
import warnings


class RecordError(ValueError):
    """A file is truncated, mislabelled or ambiguous; the message names it and the cause."""


class TrainingDiverged(RuntimeError):
    """A loss or a weight ran away. The checkpoint still holds the last good step."""


class ExtrapolationWarning(UserWarning):
    """Conditions lie outside those that the model was trained on."""


class SkippedWarning(UserWarning):
    """Some files or records could not be used; the message says which and why."""


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the user's own line, however deep in the package the cause was found."""
    stack = traceback.walk_stack(inspect.currentframe())
    callers = (frame.f_globals.get("__package__") or "" for frame, _ in stack)
    inside = itertools.takewhile(lambda name: name.startswith(("gansynth", "_fieldquake")), callers)
    warnings.warn(message, category, stacklevel=sum(1 for _ in inside) + 1)
