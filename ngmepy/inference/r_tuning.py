"""Settings of ngme2's later optimisers, which a pasted script may name."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class LaterTuning:
    """Keywords of `control_opt` that may have any value and have no meaning here.

    They steer R's way to the maximum, and none of them moves the maximum.
    """

    # The size of a step.
    nig_param_std: object = None
    precond_meas_sigma: object = None
    fisher_refresh_every: object = None
    step_clip: object = None
    step_clip_factor: object = None
    stepsize_decay: object = None
    stepsize_decay_precision_gamma: object = None
    max_stepsize_decays: object = None
    schedule_auto_start: object = None
    schedule_min_scale: object = None
    schedule_arm_z: object = None
    continue_chains: object = None

    # When to stop. A fit that has not converged always warns.
    conv_criterion: object = None
    n_conv_batch: object = None
    n_settle_checks: object = None
    trend_rel_lim: object = None
    trend_use_tstat: object = None
    use_std_check: object = None
    mc_se_conv_check: object = None
    mc_se_lim: object = None
    stationarity_window: object = None
    stationarity_eff: object = None
    stationarity_ratio_lim: object = None
    stationarity_dir_lim: object = None
    stationarity_min_checks: object = None
    warn_no_convergence: object = None

    # The average of the last steps.
    polish_iterations: object = None
    polish_stepsize_factor: object = None
    polish_decay_alpha: object = None
    polish_decay_t0: object = None
    polish_floor_frac: object = None

    # Random estimates of traces, which are exact here.
    n_fisher_probes: object = None
    n_trace_iter_k: object = None
    nonsym_solver: object = None
    solver: object = None
    selinv_max_fill: object = None
    selinv_max_fill_k: object = None
    selinv_cost_ratio: object = None
    trace_adapt: object = None
    trace_adapt_frac: object = None
    trace_adapt_every: object = None
    trace_adapt_min: object = None
    trace_adapt_max: object = None
    trace_adapt_rule: object = None
    trace_adapt_k: object = None
    trace_probing: object = None
    trace_probing_max_dist: object = None
    trace_probing_raise_budget: object = None
