"""ngmepy: fits, simulation, prediction, scores, plots and files."""

import io
import re
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import ngmepy as ng
from benchmarks.case import SHARED, Call, case, python
from tests.ngmepy.coverage import WARM_UP, autoregression, nig
from tests.ngmepy.known_truth import MODELS, problem
from tests.ngmepy.recorded import fitter, weather_fitter

# name: (rows, CPU seconds allowed, R's recorded CPU seconds)
RECORDED = {
    "ex1": (2000, 2, 338),
    "ex3": (1000, 2, 161),
    "ex3_strong": (1000, 2, 69),
    "random_intercept_slope": (900, None, 6),
    "ex2": (1000, 0.7, 25),
    "ar1_nig_n1000": (1000, 3, 14),
    "ar1_gal": (1000, 3, 15),
    "ar1_nig_replicates": (1000, 3, 12),
    "ar1_nig_measurement": (1000, 0.7, 14),
    "ar1_nig_n10000": (10000, 14, 721),
    "matern2d_nig": (1000, 0.8, 29),
    "argo_float": (274, 0.8, 10),
    "cienaga": (218, 0.9, 25),
}


def recorded(name: str, size: int) -> Call:
    fit = fitter(SHARED / "reference/ngme", name)
    return lambda: fit(seed=1)


for _name, (_rows, _target, _r) in RECORDED.items():
    case(f"ngmepy/recorded {_name}", _rows, target=_target, r_seconds=_r)(partial(recorded, _name))


def fit_call(name: str, n: int) -> Call:
    return problem(name, n)[2]


for _name, (_, _sizes, _settings) in MODELS.items():
    case(f"ngmepy/fit {_name}", *_sizes, target=_settings.get("target"))(partial(fit_call, _name))


case("ngmepy/fit large matern nig", 50_000, target=600, once=True)(partial(fit_call, "matern nig"))


@case("ngmepy/fit weather", 314, target=12, r_seconds=159)
def weather(_: int) -> Call:
    return weather_fitter(SHARED / "data/weather")


@case("ngmepy/llf weather", 314, target=4)
def weather_likelihood(_: int) -> Call:
    return weather_fitter(SHARED / "data/weather")().loglike


@case("ngmepy/fit poisson ar1 nig", 500, 5000, once=True)
def counts_on_nig(n: int) -> Call:
    rng = np.random.default_rng(n)
    W = autoregression(0.7, nig(rng, WARM_UP + n, 0.3, 0.5, 0.5))
    data = {"t": np.arange(n), "y": rng.poisson(np.exp(2 + W))}
    return lambda: ng.ngme("y ~ f(t, model='ar1', noise=noise_nig())", data, "poisson", seed=1)


@case("statsmodels/SARIMAX ar1", 100_000, peer_of="ngmepy/fit ar1")
def sarimax(n: int) -> Call:
    import statsmodels.api as sm

    data = problem("ar1", n)[0]
    return lambda: sm.tsa.SARIMAX(
        data.y, sm.add_constant(data.x), (1, 0, 0), measurement_error=True
    ).fit(disp=False)


@case("statsmodels/MixedLM", 10_000, 100_000, peer_of="ngmepy/fit re")
def mixed_lm(n: int) -> Call:
    import statsmodels.api as sm

    data = problem("re", n)[0]
    return lambda: sm.MixedLM.from_formula("y ~ x", data, re_formula="~x", groups="subject").fit(
        reml=False
    )


def _draw(plot: Any) -> None:
    (plot.draw() if hasattr(plot, "labels") else plot).savefig(io.BytesIO())


def _round_trip(fit: ng.Fit) -> None:
    with tempfile.TemporaryDirectory() as folder:
        fit.save(Path(folder) / "fit")
        ng.load(Path(folder) / "fit")


# name: (model, the two sizes, the work on its data and fit, CPU seconds allowed)
USES: dict[str, tuple[str, tuple[int, int], Any, float | None]] = {
    "simulate ar1": (
        "ar1 nig",
        (100_000, 1_000_000),
        lambda d, fit: fit.simulate(posterior=False),
        None,
    ),
    "simulate matern": (
        "matern",
        (10_000, 100_000),
        lambda d, fit: fit.simulate(posterior=False),
        None,
    ),
    "predict matern": (
        "matern",
        (10_000, 100_000),
        lambda d, fit: fit.predict(data=d.assign(east=d.north, north=d.east)),
        5,
    ),
    "predict ar1 nig": (
        "ar1 nig",
        (1000, 10_000),
        lambda d, fit: fit.predict(data=d[-20:].assign(t=d.t + 20)),
        None,
    ),
    "intervals ar1": ("ar1", (100, 100_000), lambda d, fit: fit.conf_int(), None),
    "intervals ar1 nig": ("ar1 nig", (300, 3000), lambda d, fit: fit.conf_int(), None),
    "posterior draws": ("matern nig", (500, 5000), lambda d, fit: ng.ngme_post_samples(fit), None),
    "covariance": ("matern", (300, 3000), lambda d, fit: ng.ngme_cov_matrix(fit), None),
    "llf ar1 nig": ("ar1 nig", (1000, 10_000), lambda d, fit: fit.loglike(), None),
    "5-fold matern": ("matern", (1000, 10_000), lambda d, fit: ng.cross_validation(fit), None),
    "loo ar1": ("ar1", (100_000, 1_000_000), lambda d, fit: ng.cross_validation(fit, "loo"), None),
    "loo ar1 nig": ("ar1 nig", (50, 500), lambda d, fit: ng.cross_validation(fit, "loo"), 1),
    "loo long ar1 nig": (
        "ar1 nig",
        (2000, 20_000),
        lambda d, fit: ng.cross_validation(fit, "loo"),
        None,
    ),
    "5-fold ar1 nig": ("ar1 nig", (1000, 10_000), lambda d, fit: ng.cross_validation(fit), None),
    "traceplot": ("ar1", (1000, 10_000), lambda d, fit: _draw(ng.traceplot(fit, "all")), None),
    "residual plot": ("ar1", (10_000, 100_000), lambda d, fit: _draw(ng.plot_residuals(fit)), None),
    "qq plot": ("ar1 nig", (1000, 10_000), lambda d, fit: _draw(ng.plot_qq(fit)), None),
    "noise plot": ("ar1 nig", (1000, 10_000), lambda d, fit: _draw(ng.plot_noise(fit)), None),
    "field map": ("matern", (10_000, 100_000), lambda d, fit: _draw(ng.plot_field(fit)), None),
    "save and load": ("matern", (10_000, 100_000), lambda d, fit: _round_trip(fit), None),
}

# These integrate over the parameters or refit them, which a model with given ones does not.
NEED_ESTIMATES = "predict", "intervals", "posterior", "5-fold", "loo", "field"


def use_call(name: str, n: int) -> Call:
    """Time the work on a fresh copy of the fit, so that what it caches on first use counts."""
    model, _, work, _ = USES[name]
    data, truth, estimate = problem(model, n)
    fit = estimate() if name.startswith(NEED_ESTIMATES) else truth
    return lambda: work(data, replace(fit))


for _name, (_, _sizes, _, _limit) in USES.items():
    case(f"ngmepy/{_name}", *_sizes, target=_limit)(partial(use_call, _name))


def readme_example(fresh: bool, _: int) -> Call:
    """Run the README's example as a whole process, if `fresh` with nothing compiled yet."""
    text = (Path(__file__).parents[2] / "README.md").read_text("utf-8")
    example = re.findall(r"```python\n(.*?)```", text, re.DOTALL)[0]
    empty = "import os, tempfile; d = tempfile.TemporaryDirectory()\n"
    empty += "os.environ['NUMBA_CACHE_DIR'] = d.name\n"
    return python("-c", empty * fresh + example)


case("ngmepy/import", 1, target=1)(lambda _: python("-c", "import ngmepy"))
case("ngmepy/import ngme", 1, target=1)(lambda _: python("-c", "from ngmepy import ngme"))
case("ngmepy/README example, with compilation", 1, target=20, once=True)(
    partial(readme_example, True)
)
case("ngmepy/README example", 1, target=4)(partial(readme_example, False))
