"""The warnings and the one exception that etaspy defines."""

import inspect
import warnings


class EtasWarning(UserWarning):
    """Parent of every warning of etaspy."""


class DataWarning(EtasWarning):
    """Events were left out or values were reinterpreted; the message counts them."""


class ConvergenceWarning(EtasWarning):
    """A fit stopped short of its goal."""


class IncompletenessWarning(EtasWarning):
    """Small events are missing after large ones, and the fit does not allow for that."""


class RunawayWarning(EtasWarning):
    """Some catalogues of a forecast were cut at the limit on events."""


class RunawayError(RuntimeError):
    """A simulated catalogue reached the limit on events."""


def warn(message: str, category: type[Warning]) -> None:
    """Warn at the first calling line that is not ours."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith(("etaspy.", "_fieldquake.")):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
