"""The warnings that a fit can give."""


class NgmeWarning(UserWarning):
    """The root of ngmepy's warnings."""


class ConvergenceWarning(NgmeWarning):
    """The fit stopped before it had converged."""


class IdentifiabilityWarning(NgmeWarning):
    """A parameter lies at a boundary, or the data say little about it."""
