"""Each R function's Python name, or the reason that it has no case."""

import etaspy
import ngmepy
from parity.cases import CASES

RENAMED = {
    "plot.ngme_noise": "plot_noise",
    "predict.ngme": "predict",
    "print.ngme": "print(fit)",
    "print.ngme_model": "print(term)",
    "print.ngme_noise": "print(noise)",
    "print.ngme_operator": "print(operator)",
    "print.ngme_replicate": "print(fit)",
    "simulate.ngme": "simulate",
    "simulate.ngme_model": "simulate",
    "simulate.ngme_noise": "simulate",
    "summary.ngme": "summary",
    "rSPDE.fem2d": "mesh.fem.directional_fem",
    "vanilla": "precond_sgd",
    "get_trajectories": "fit.trace",
    "eval": "ngme",
    "model.matrix": "fit.replicates[0].X",
    "lmer": "ngme",
    "glmmTMB": "ngme",
    "sdmTMB": "ngme",
    "ARMAacf": "arma",
    **{
        f"{kind}{law}": f"{prefix}{name}_t"
        for kind, prefix in (("q", ""), ("p", "inv_"))
        for law, name in (
            ("gamma", "gamma"),
            ("unif", "unif"),
            ("lnorm", "loggaus"),
            ("exp", "exp"),
        )
    },
}
NOT_COMPARED = {
    "mean_list": "R's plumbing; use `numpy.average`",
    "ngme_as_sparse": "R's plumbing; use `scipy.sparse`",
    "test_ngme": "R's own test driver",
    "summary.ngme": "R repeats the printout; ours is a table with standard errors",
    "vanilla": "the May build's name, which October replaced",
    "get_data_from_formula": "R's plumbing; a fit has `replicates[0].X`",
    "get_parameter_distance": "use `fit.trace`, a table",
    "merge_noise": "R's plumbing; use `noise_normal_nig`",
    "ngme_update": "R's installer; use pip",
    "openmp_test": "a test of R's build",
}
LATER = """ar arma arma11 batch_decay batch_means_ci batch_means_estimator bv_matern
    calibrate_inv_exp_lambda calibrate_inv_exp_lambda_driven_nig compare_noise_kld compute_log_like
    compute_ngme_CI compute_ngme_ci compute_ngme_sgld_samples control_opt_batch_ci
    create_paired_cv_splits generic generic_ns get_data_from_formula get_parameter_distance
    get_trace_trajectories get_trajectories group_cv make_time_series_cv_index merge_noise name2fun
    ngme_batch_ci ngme_optimizers ngme_sgld_ci ngme_sgld_samples ngme_update noise_gal_moments
    noise_moments noise_nig_moments noise_skew_t noise_t openmp_test poly_decay posterior_plot
    prior_half_cauchy prior_inv_exp prior_inv_exponential prior_none prior_normal prior_pc_nu
    prior_pc_sd priors sgd sgld stepsize_control stepsize_decay stepsize_schedule var1""".split()  # noqa: SIM905
"""What ngme2 1.0.0 exports besides the functions of the two builds that the suite runs."""

COVERED = {name for case in CASES for name in case.covers.split()}


def python_name(name: str) -> str | None:
    """Return our name for an R function, or None if we have no such function."""
    spelled = name.replace(".", "_")
    return RENAMED.get(name, spelled if spelled in dir(ngmepy) + dir(etaspy) else None)


def has_row(name: str) -> bool:
    """Return whether a function has a Python name and a case, or a reason to have none."""
    return name in NOT_COMPARED or (name in COVERED and python_name(name) is not None)
