"""Small random models of two and three terms, with data simulated from known parameters."""

import re
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd

import ngmepy as ng
from ngmepy.inference.estimators import refit
from ngmepy.model.system import System

GIVEN = ng.control_opt(estimation=False)
MESH = ng.fm_mesh_2d(loc_domain=[[0, 0], [1, 0], [1, 1], [0, 1]], max_edge=0.25, offset=0.15)

# How often each kind of term is drawn. Those that can be mistaken for each other come most often.
KINDS = {"ar1": 5, "ar2": 2, "arma": 1, "ou": 2, "matern": 2, "rw1": 1.5, "rw2": 1}
KINDS |= {"season": 1, "iid": 1, "plane": 1, "slopes": 0.5}
REPEATABLE = {"ar1", "ar2", "ou", "matern"}


class RandomModel(NamedTuple):
    """A model whose true values stand between < and >, and its data."""

    terms: list[str]
    family: str
    data: pd.DataFrame

    def fit(self, truth=False, terms=None, **options):
        """Run `ngme`, with the true values as the start or with none."""

        def text(template):
            filled = re.sub(r"<(.*?)>", r"\1" if truth else "", template)
            return re.sub(r",\s*\)", ")", filled)

        formula = " + ".join(["y ~ 1", *map(text, self.terms if terms is None else terms)])
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ng.NgmeWarning)
            return ng.ngme(formula, self.data, text(self.family), env={"mesh": MESH}, **options)

    def climbed(self):
        """Return the fit that one climb from the true parameters ends in."""
        truth = self.fit(truth=True, control_opt=GIVEN, seed=1)
        rng = np.random.default_rng(2)
        found = refit(System(truth.model), truth.theta, errors=False, rng=rng)
        return type(truth)(**{**truth.__getstate__(), "estimate": found.estimate})

    def shortfall(self, fit):
        """Return how far `fit` lies below one climb from the true parameters."""
        return self.climbed().llf - fit.llf


def _log_uniform(rng, low, high):
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _operator(kind, rng):
    """Return the map and the model of a term."""
    if kind == "ar1":
        rho = rng.choice([rng.uniform(-0.9, 0.9), 1 - _log_uniform(rng, 0.01, 0.2)])
        return f"t, model=ar1(<rho={rho:.3f}>)"
    if kind == "ar2":
        radius = rng.uniform(0.7, 0.97)
        first = 2 * radius * np.cos(2 * np.pi / _log_uniform(rng, 2.5, 30))
        return f"t, model=ar(<rho=c({first:.4f}, {-(radius**2):.4f}),> order=2)"
    if kind == "arma":
        return f"t, model=arma(<ar={rng.uniform(-0.8, 0.95):.3f}, ma={rng.uniform(0.2, 0.7):.3f}>)"
    if kind == "ou":
        return f"s, model=ou(<theta={_log_uniform(rng, 0.02, 1):.4f}>)"
    if kind == "matern":
        return f"t, model=matern(<kappa={_log_uniform(rng, 0.04, 1):.4f}>)"
    if kind == "plane":
        return f"~ east + north, model=matern(mesh<, kappa={_log_uniform(rng, 3, 8):.3f}>)"
    return {
        "rw1": "s, model=rw1()",
        "rw2": "t, model=rw2()",
        "season": "t %% 12, model=rw1(cyclic=TRUE)",
        "iid": "label, model=iid()",
        "slopes": "~ 1 + x, model=re(<theta_K=c(0, 0.3, 0.4)>), replicate=label",
    }[kind]


def _noise(family, sd, h, rng):
    """Return a noise whose standard deviation at a typical node is about sd sqrt(h)."""
    if family == "normal":
        return f"noise_normal(<sigma={sd:.5g}>)"
    if family == "t":
        return f"noise_t(<sigma={0.7 * sd:.5g}, nu={rng.uniform(2.5, 6):.2f}>)"
    shape = _log_uniform(rng, 0.3, 1.5)
    skew = rng.uniform(-0.8, 0.8)
    mu = sd * skew * np.sqrt(shape / h)
    sigma = sd * np.sqrt(1 - skew**2)
    return f"noise_{family}(<mu={mu:.5g}, sigma={sigma:.5g}, nu={shape / h:.4g}>)"


def _simulate(model, rng):
    settings = ng.control_ngme(feff=[0])
    truth = model.fit(truth=True, control_opt=GIVEN, control_ngme=settings)
    return truth.simulate(seed=rng, posterior=False)[0].to_numpy(), truth


def _term(kind, family, data, rng):
    """Return a term whose standard deviation is between 0.5 and 2."""
    operator = _operator(kind, rng)
    if kind == "slopes":
        return f"f({operator})"
    alone, truth = _simulate(RandomModel([f"f({operator})"], "noise_normal(1e-9)", data), rng)
    sd = _log_uniform(rng, 0.5, 2) / alone.std()
    h = np.median(truth.model.latents[0].structure.h)
    return f"f({operator}, noise={_noise(family, sd, h, rng)})"


def random_model(seed, gaussian):
    """Return the model with this seed; a third of them have three terms."""
    rng = np.random.default_rng([seed, gaussian])
    n = int(rng.integers(150, 400) if gaussian else rng.integers(200, 300))
    columns = {"t": np.arange(n), "s": np.cumsum(rng.uniform(0.2, 1.8, n))}
    columns |= {"east": rng.random(n), "north": rng.random(n), "x": rng.normal(size=n)}
    data = pd.DataFrame(columns).assign(label=rng.integers(25, size=n), y=rng.normal(size=n))
    kinds = []
    n_terms = rng.choice([2, 2, 3])
    while len(kinds) < n_terms:
        kind = rng.choice(list(KINDS), p=np.array([*KINDS.values()]) / sum(KINDS.values()))
        if kind in REPEATABLE or kind not in kinds:
            kinds.append(kind)
    families = ["normal"] * (n_terms + 1)
    if not gaussian:  # one or two of the noises, among those with a node for each row
        long = [k for k, kind in enumerate(kinds) if kind in REPEATABLE | {"arma", "rw1"}]
        for k in rng.permutation([*long, n_terms])[: rng.integers(1, 3)]:
            families[k] = rng.choice(["nig", "nig", "gal", "t"])
    terms = [_term(kind, family, data, rng) for kind, family in zip(kinds, families, strict=False)]
    model = RandomModel(terms, _noise(families[-1], _log_uniform(rng, 0.25, 1), 1, rng), data)
    return model._replace(data=data.assign(y=_simulate(model, rng)[0]))
