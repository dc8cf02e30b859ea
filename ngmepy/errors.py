"""The errors and warnings of a fit."""


class SizeError(ValueError):
    """Something given for each node or replicate does not match their number."""


class NgmeWarning(UserWarning):
    """The root of ngmepy's warnings."""


class ConvergenceWarning(NgmeWarning):
    """The fit stopped before it had converged."""


class IdentifiabilityWarning(NgmeWarning):
    """A parameter lies at a boundary, or the data say little about it."""
