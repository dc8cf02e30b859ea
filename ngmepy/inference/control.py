"""The settings of a fit."""

from collections.abc import Mapping

from numpy.typing import ArrayLike

from _fieldquake.checks import Seed, number, whole
from ngmepy.inference.optimizers import Optimizer
from ngmepy.inference.r_tuning import LaterTuning
from ngmepy.spec import either, specification

Unused = object
"""One of R's settings that has no meaning here, and may have any value."""


@specification
class control_opt(LaterTuning):
    """Settings of the optimisation. None is needed: a fit starts and stops by itself.

    Parameters
    ----------
    seed : int or Generator, optional
    burnin : int
        Sweeps before the first step, of all the chains together.
    iterations : int
        The most steps of a stochastic fit; one that takes many sweeps counts for several. A
        Gaussian fit always goes on to its maximum.
    estimation : bool
        False builds the model and keeps the given parameters.
    optimizer : optimiser, optional
        Takes the first steps of a stochastic fit, such as ``adam()``. Newton steps take the rest,
        and by default all.
    max_absolute_step : float
        The largest step of a stochastic fit in any standardised parameter.
    tolerance : float
        A stochastic fit stops when the Monte Carlo error of each estimate is below this many
        standard errors, its last step below twice as many, and the relative error of each
        standard error below 1.5 times this. Half the tolerance takes up to four times as long.
    n_jobs : int, optional
        Threads for the chains, which can use two; by default both once a fit proves long. The
        result does not depend on it.
    verbose, print_check_info : bool
        Print a line at each check of convergence.
    start : Fit, optional
        The same as `ngme`'s.

    Notes
    -----
    R's other arguments are accepted and have no meaning here. The fixed effects are always
    standardised, scores always Rao-Blackwellised with exact traces, the chains always 16 whatever
    `n_parallel_chain` says, and the stopping rule is `tolerance`.
    """

    seed: Seed = None
    burnin: int = 20
    iterations: int = 1000
    estimation: bool = True
    standardize_fixed: bool = True
    stop_points: Unused = None
    iters_per_check: Unused = None
    optimizer: Optimizer | None = None
    n_parallel_chain: int = 4
    max_num_threads: Unused = None
    exchange_VW: Unused = None
    n_slope_check: Unused = None
    std_lim: Unused = None
    trend_lim: Unused = None
    print_check_info: bool = False
    max_relative_step: Unused = None
    max_absolute_step: float = 1.0
    converge_eps: Unused = None
    rao_blackwellization: Unused = None
    n_trace_iter: Unused = None
    sampling_strategy: Unused = None
    solver_type: Unused = None
    verbose: bool = False
    tolerance: float = 0.1
    n_jobs: int | None = None
    preconditioner: Unused = None
    precond_eps: Unused = None
    precond_by_diff_chain: Unused = None
    compute_precond_each_iter: Unused = None
    n_batch: Unused = None
    n_min_batch: Unused = None
    start_sd: Unused = None
    solver_backend: Unused = None
    store_traj: Unused = None
    robust: Unused = None
    stepsize_control: Unused = None
    trend_std_conv_check: Unused = None
    R_hat_conv_check: Unused = None
    max_R_hat: Unused = None
    pflug_conv_check: Unused = None
    pflug_alpha: Unused = None
    start: object = None

    def __post_init__(self) -> None:
        for name, least in {"burnin": 0, "iterations": 1, "n_parallel_chain": 1}.items():
            object.__setattr__(self, name, whole(getattr(self, name), name, least))
        number(self.tolerance, "tolerance", 0)
        number(self.max_absolute_step, "max_absolute_step", 0)
        if self.optimizer is not None and not isinstance(self.optimizer, Optimizer):
            raise TypeError(f"optimizer must be a call such as adam(); got {self.optimizer!r}")


@specification
class control_ngme:
    """Settings of the sampler and the fixed effects.

    Parameters
    ----------
    n_gibbs_samples : int
        Sweeps for each step of a named optimiser, of all the chains together.
    feff, beta_init, beta : array_like, optional
        The start of the fixed effects, under each of R's names.
    fix_feff, fix_beta : bool
        Hold the fixed effects at their start.
    n_post_samples : int
        The number of draws that `ngme_post_samples` returns.
    init_sample_W, debug, iterative_solver, use_iterative_solver
        Have no meaning here.
    """

    init_sample_W: bool = True
    n_gibbs_samples: int = 2
    fix_feff: bool = False
    n_post_samples: int = 100
    feff: ArrayLike | Mapping[str, float] | None = None
    debug: bool = False
    iterative_solver: bool = False
    fix_beta: bool = False
    beta_init: ArrayLike | Mapping[str, float] | None = None
    beta: ArrayLike | Mapping[str, float] | None = None
    use_iterative_solver: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "beta_init", either(beta_init=self.beta_init, beta=self.beta))
        object.__setattr__(self, "beta", None)
        for name in "n_gibbs_samples", "n_post_samples":
            object.__setattr__(self, name, whole(getattr(self, name), name))


@specification
class control_f:
    """R's settings of numerical derivatives. They have no meaning here: derivatives are exact."""

    numer_grad: bool = True
    improve_hessian: bool = True
    eps: float = 1e-4
    iterative_solver: bool = False
    use_num_hess: bool = True
