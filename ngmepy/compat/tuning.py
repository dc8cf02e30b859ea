"""ngme2's schedules of step sizes, and its samplers. A fit here chooses its own steps."""

from typing import Any

from _fieldquake.checks import number
from _fieldquake.names import checked_keywords
from ngmepy.inference.control import control_opt
from ngmepy.inference.optimizers import precond_sgd
from ngmepy.spec import specification


@specification
class stepsize_schedule:
    """Steps that shrink as (t + t0)^-alpha. It is accepted, and has no meaning here."""

    method: str = "constant"
    alpha: float = 0.501
    t0: float = 1
    burnin_iter: int = 0


@specification
class stepsize_decay:
    """Steps that shrink when the gradient stalls. It is accepted, and has no meaning here."""

    method: str = "none"
    patience: int = 3
    gamma: float = 0.5
    min_delta: float = 0
    warmup: int = 0
    min_stepsize: float = 0


@specification
class stepsize_control:
    """A schedule and a decay, for `control_opt`. It is accepted, and has no meaning here."""

    schedule: stepsize_schedule | str = "constant"
    decay: stepsize_decay | str = "none"


def poly_decay(*args: Any, **options: Any) -> stepsize_control:
    """Take the arguments of `stepsize_schedule` after its method. They have no meaning here.

    Returns
    -------
    stepsize_control
    """
    return stepsize_control(schedule=stepsize_schedule("poly", *args, **options))


def batch_decay(*args: Any, **options: Any) -> stepsize_control:
    """Take the arguments of `stepsize_decay` after its method. They have no meaning here.

    Returns
    -------
    stepsize_control
    """
    return stepsize_control(decay=stepsize_decay("grad_norm_plateau", *args, **options))


@checked_keywords
def sgld(stepsize: float = 0.001, temperature: float = 1) -> precond_sgd:
    """Stand in for ngme2's Langevin sampler: `ngme_sgld_samples` draws from any fit.

    Parameters
    ----------
    stepsize : float
        Has no meaning here.
    temperature : {1}
        Any other would change the law of the draws.

    Returns
    -------
    precond_sgd
        The default optimiser.
    """
    number(stepsize, "stepsize", 0)
    if temperature != 1:
        raise ValueError(
            f"draws come from the posterior, whose temperature is 1; got {temperature}"
        )
    return precond_sgd()


def control_opt_batch_ci(
    *,
    alpha: float = 0.501,
    t0: float = 1,
    schedule_burnin_iter: int = 0,
    **options: Any,
) -> control_opt:
    """Return ``control_opt(**options)``. Intervals here need no special run.

    Parameters
    ----------
    alpha, t0, schedule_burnin_iter
        Have no meaning here.
    **options
        Those of `control_opt`.

    Returns
    -------
    control_opt
    """
    options.setdefault("stepsize_control", poly_decay(alpha, t0, schedule_burnin_iter))
    return control_opt(**options)
