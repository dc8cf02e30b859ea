"""ngmepy: fits, simulation, prediction, scores, plots and files."""

import io
import re
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import ngmepy as ng
from benchmarks.case import SHARED, Call, case, python
from benchmarks.ngmepy_reference import fitter

# name: (rows, CPU seconds allowed, R's recorded CPU seconds)
RECORDED = {
    "ex1": (2000, 2, 338),
    "ex3": (1000, 2, 161),
    "ex3_strong": (1000, 2, 69),
    "random_intercept_slope": (900, None, 6),
    "ex2": (1000, 5, 25),
    "ar1_nig_n1000": (1000, 3, 14),
    "ar1_gal": (1000, 3, 15),
    "ar1_nig_replicates": (1000, 3, 12),
    "ar1_nig_measurement": (1000, None, 14),
    "ar1_nig_n10000": (10000, 14, 721),
    "matern2d_nig": (1000, 10, 29),
    "argo_float": (274, None, 10),
    "cienaga": (218, None, 25),
}


def recorded(name: str, size: int) -> Call:
    fit = fitter(SHARED / "reference/ngme", name)
    return lambda: fit(seed=1)


for _name, (_rows, _target, _r) in RECORDED.items():
    case(f"ngmepy/recorded {_name}", _rows, target=_target, r_seconds=_r)(partial(recorded, _name))

BV = "model='bv', sub_models=list(a=ar1(<rho=0.7>), b=ar1(<rho=-0.3>)), <rho=1,>"
SKEWED = "<mu=-1, sigma=1.3, nu=0.8,>"
PLANE = "~ east + north"
# name: (terms with their true values between < and >, the two sizes, options of ngme)
MODELS: dict[str, tuple[str, tuple[int, int], dict[str, Any]]] = {
    "ar1": ("f(t, model=ar1(<rho=0.8>))", (100_000, 1_000_000), {"target": 20}),
    "ar(3)": ("f(t, model=ar(<rho=c(0.9, -0.5, 0.2),> order=3))", (10_000, 100_000), {}),
    "arma": ("f(t, model=arma(<ar=c(1.2, -0.5), ma=0.4,> ar_order=2))", (10_000, 100_000), {}),
    "iid": ("f(subject, model='iid')", (10_000, 100_000), {}),
    "rw1": ("f(s, model='rw1')", (10_000, 100_000), {"replicate": "subject"}),
    "rw2": ("f(t, model='rw2', <noise=noise_normal(0.01)>)", (10_000, 100_000), {}),
    "cyclic rw2": ("f(t %% 52, model=rw2(cyclic=TRUE))", (10_000, 100_000), {}),
    "ou": ("f(s, model=ou(<theta=0.2>))", (10_000, 100_000), {}),
    "re": ("f(~ 1 + x, model='re')", (10_000, 100_000), {"replicate": "subject", "target": 5}),
    "matern line": ("f(s, model=matern(<kappa=0.3>))", (10_000, 100_000), {"replicate": "subject"}),
    "matern": (f"f({PLANE}, model=matern(mesh<, kappa=0.3>))", (10_000, 100_000), {"target": 120}),
    "matern alpha 4": (f"f({PLANE}, model=matern(mesh, 4<, kappa=0.5>))", (1000, 10_000), {}),
    "matern fractional": (f"f({PLANE}, model=matern(mesh, 2.6<, kappa=0.4>))", (300, 3000), {}),
    "tp": (
        f"f(list(day, {PLANE}), model=tp(ar1(<rho=0.6>), matern(coarse<, kappa=0.3>)))",
        (500, 5000),
        {},
    ),
    "spacetime": (
        f"f(list(day, {PLANE}), model=spacetime(list(1:5, coarse)<, cc=0.5, kappa=0.3>))",
        (500, 5000),
        {},
    ),
    "bv_normal": (
        f"f(t %/% 2, {BV.replace('bv', 'bv_normal')})",
        (10_000, 100_000),
        {"group": "g"},
    ),
    "bv_matern_normal": (
        f"f({PLANE}, model='bv_matern_normal', mesh=mesh,"
        " sub_models=list(a=matern(<kappa=0.3>), b=matern(<kappa=0.5>)))",
        (1000, 10_000),
        {"group": "g"},
    ),
    "var1": ("f(t %/% 2, model=var1(<p1=0.3, p2=0.5>))", (10_000, 100_000), {"group": "g"}),
    "ar1 nig": (f"f(t, model=ar1(<rho=0.8>), noise=noise_nig({SKEWED}))", (2000, 20_000), {}),
    "ar1 gal": (f"f(t, model=ar1(<rho=0.8>), noise=noise_gal({SKEWED}))", (2000, 20_000), {}),
    "ar1 skew t": ("f(t, model=ar1(<rho=0.8>), noise=noise_skew_t(<mu=0.5>))", (2000, 20_000), {}),
    "ar1 normal_nig": (
        "f(t, model=ar1(<rho=0.8>), noise=noise_normal_nig(<mu=2, nu=0.1>))",
        (1000, 10_000),
        {},
    ),
    "ar1, nig errors": ("f(t, model=ar1(<rho=0.9>))", (2000, 20_000), {"family": "nig"}),
    "bv G3": (
        f"f(t %/% 2, {BV} noise=noise_nig({SKEWED} share_V=TRUE))",
        (2000, 20_000),
        {"group": "g"},
    ),
    "bv G4": (f"f(t %/% 2, {BV} noise=noise_nig({SKEWED}))", (2000, 20_000), {"group": "g"}),
    "bv G2": (
        f"f(t %/% 2, {BV} noise=noise_nig({SKEWED} single_V=TRUE))",
        (1000, 10_000),
        {"group": "g", "replicate": "subject"},
    ),
    "matern nig": (
        f"f({PLANE}, model=matern(mesh<, kappa=0.4>), noise=noise_nig(<mu=-1, nu=0.2>))",
        (500, 5000),
        {},
    ),
}


def _square(side: float, nodes: int) -> ng.Mesh2D:
    corners = [[0, 0], [side, 0], [side, side], [0, side]]
    return ng.fm_mesh_2d(
        boundary=ng.fm_segm(corners, is_bnd=True), max_edge=1.55 * side / nodes**0.5
    )


def problem(name: str, n: int) -> tuple[pd.DataFrame, ng.Fit, Call]:
    """Return simulated data with `n` rows (and at least `n` nodes), its true model, and its fit."""
    terms, _, settings = MODELS[name]
    rng, t, side = np.random.default_rng(n), np.arange(n), n**0.5
    columns = {
        "t": t,
        "s": np.cumsum(rng.uniform(0.2, 1.8, n)),
        "subject": t // 10,
        "day": t % 5 + 1,
    }
    columns |= {
        "x": rng.normal(size=n),
        "east": rng.uniform(0, side, n),
        "north": rng.uniform(0, side, n),
    }
    data = pd.DataFrame(columns).assign(g=np.where(t % 2, "b", "a"), y=0.0)
    options = {key: value for key, value in settings.items() if key != "target"}
    options["env"] = {
        key: _square(side, size) for key, size in (("mesh", n), ("coarse", n // 5)) if key in terms
    }
    given: dict[str, Any] = {
        "control_opt": ng.control_opt(estimation=False),
        "control_ngme": ng.control_ngme(feff=[1, 2]),
    }

    def formula(truth: bool) -> str:
        return re.sub(r",\s*\)", ")", re.sub("<(.*?)>", r"\1" * truth, f"y ~ x + {terms}"))

    data["y"] = ng.ngme(formula(True), data, **given, **options).simulate(seed=1, posterior=False)[
        0
    ]
    return (
        data,
        ng.ngme(formula(True), data, **given, **options),
        lambda: ng.ngme(formula(False), data, seed=1, **options),
    )


def fit_call(name: str, n: int) -> Call:
    return problem(name, n)[2]


for _name, (_, _sizes, _settings) in MODELS.items():
    case(f"ngmepy/fit {_name}", *_sizes, target=_settings.get("target"))(partial(fit_call, _name))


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


# name: (model, the two sizes, the work on its data and true model, CPU seconds allowed)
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
    "posterior draws": ("matern nig", (500, 5000), lambda d, fit: ng.ngme_post_samples(fit), None),
    "covariance": ("matern", (300, 3000), lambda d, fit: ng.ngme_cov_matrix(fit), None),
    "llf ar1 nig": ("ar1 nig", (1000, 10_000), lambda d, fit: fit.loglike(), None),
    "5-fold matern": ("matern", (1000, 10_000), lambda d, fit: ng.cross_validation(fit), None),
    "loo ar1": ("ar1", (100_000, 1_000_000), lambda d, fit: ng.cross_validation(fit, "loo"), None),
    "loo ar1 nig": ("ar1 nig", (50, 500), lambda d, fit: ng.cross_validation(fit, "loo"), None),
    "5-fold ar1 nig": ("ar1 nig", (1000, 10_000), lambda d, fit: ng.cross_validation(fit), None),
    "traceplot": ("ar1", (1000, 10_000), lambda d, fit: _draw(ng.traceplot(fit, "all")), None),
    "residual plot": ("ar1", (10_000, 100_000), lambda d, fit: _draw(ng.plot_residuals(fit)), None),
    "qq plot": ("ar1 nig", (1000, 10_000), lambda d, fit: _draw(ng.plot_qq(fit)), None),
    "noise plot": ("ar1 nig", (1000, 10_000), lambda d, fit: _draw(ng.plot_noise(fit)), None),
    "field map": ("matern", (10_000, 100_000), lambda d, fit: _draw(ng.plot_field(fit)), None),
    "save and load": ("matern", (10_000, 100_000), lambda d, fit: _round_trip(fit), None),
}


def use_call(name: str, n: int) -> Call:
    model, _, work, _ = USES[name]
    return partial(work, *problem(model, n)[:2])


for _name, (_, _sizes, _, _limit) in USES.items():
    case(f"ngmepy/{_name}", *_sizes, target=_limit)(partial(use_call, _name))


def readme_example(fresh: bool, _: int) -> Call:
    """Run the README's example as a whole process, if `fresh` with nothing compiled yet."""
    text = (Path(__file__).parents[1] / "README.md").read_text("utf-8")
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
