"""Fits by sdmTMB and glmmTMB. Their data and answers are in ``../shared/reference/responses``."""

import contextlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

import ngmepy as ng
from ngmepy.fit.ranges import field_summaries
from ngmepy.parameters import differentiate
from parity.case import Answer, Case, Given
from parity.recordings import SHARED
from parity.sources import GLMMTMB, SDMTMB
from parity.tolerances import Gap, Tolerance

FOLDER = SHARED / "reference" / "responses"

LOGLIK = 0.001
ESTIMATES = 0.02  # of a standard error
ERRORS = 0.02  # of their size
BIASED = "pcod_tweedie_st_iid", "pcod_tweedie_st_ar1"  # by 0.4 and 0.5 standard errors


@dataclass(frozen=True)
class SameFit(Tolerance):
    """The gap as a share of what is allowed for its kind of number.

    An answer has a "loglik", and tables whose first column holds estimates and whose others hold
    standard errors of them.
    """

    unit: ClassVar[str] = "of the allowance"

    def gap(self, ours: Any, theirs: Any) -> Gap:
        gaps = [_scaled("loglik", ours["loglik"], theirs["loglik"], LOGLIK)]
        for name in theirs.keys() - {"loglik"}:
            wanted = np.array(theirs[name], float, ndmin=2)
            found = np.array(ours[name], float, ndmin=2)[:, : wanted.shape[1]]
            errors = wanted[:, 1:]
            gaps.append(_scaled(name, found[:, 0], wanted[:, 0], ESTIMATES * errors[:, 0]))
            gaps.append(_scaled(f"the error of {name}", found[:, 1:], errors, ERRORS * errors))
        return max(gaps, key=lambda gap: gap.size)


def _scaled(where: str, ours: Any, theirs: Any, allowed: Any) -> Gap:
    sizes = np.nan_to_num(np.ravel(np.abs(ours - theirs) / allowed), nan=np.inf)
    at = sizes.argmax()
    return Gap(sizes[at], f"{np.ravel(ours)[at]:.8g}", f"{np.ravel(theirs)[at]:.8g}", where)


SAME_FIT = SameFit(
    1, "0.001 in the log-likelihood, 0.02 standard errors in estimates and 2% in standard errors"
)


def read(name: str) -> pd.DataFrame:
    """Return one of the tables of data."""
    return pd.read_csv(FOLDER / "data" / f"{name}.csv")


def recording(name: str) -> dict[str, Any]:
    """Return all that was recorded of a peer's fit."""
    return json.loads((FOLDER / "fits" / f"{name}.json").read_text())


Table = Mapping[str, Any]


def _tau(p: Table, field: str) -> Any:
    return p[f"{field}.range"] / (np.sqrt(32 * np.pi) * p[f"{field}.marginal_sd"])


def _h22(p: Table) -> Any:
    return (1 + p["space.H12"] ** 2) / p["space.H11"]


def _major(p: Table) -> Any:
    """Return the larger eigenvalue of H, whose determinant is 1."""
    half_trace = (p["space.H11"] + _h22(p)) / 2
    return half_trace + np.sqrt(half_trace**2 - 1)


def _one_of(*labels: str) -> Callable[[Table], Any]:
    return lambda p: p[next((label for label in labels if label in p), labels[0])]


PEERS_NAMES: dict[str, Callable[[Table], Any]] = {
    "range": _one_of("space.range", "yearly.second.range"),
    "kappa": _one_of("space.kappa", "yearly.second.kappa"),
    "sigma_O": _one_of("space.marginal_sd"),
    "sigma_E": _one_of("yearly.second.marginal_sd"),
    "tau_O": lambda p: _tau(p, "space"),
    "tau_E": lambda p: _tau(p, "yearly.second"),
    "rho": _one_of("yearly.first.rho", "ar.rho"),
    "phi": _one_of("family.phi", "noise.sigma"),
    "tweedie_p": _one_of("family.p"),
    "H11": _one_of("space.H11"),
    "H12": _one_of("space.H12"),
    "H22": _h22,
    "range_major": lambda p: p["space.range"] * np.sqrt(_major(p)),
    "range_minor": lambda p: p["space.range"] / np.sqrt(_major(p)),
    "angle_major_degrees": lambda p: (
        np.arctan(p["space.H12"] / (_major(p) - _h22(p))) * 180 / np.pi
    ),
    "sd_innovation": _one_of("ar.sigma"),
    "sd_marginal": lambda p: p["ar.sigma"] / np.sqrt(1 - p["ar.rho"] ** 2),
    "sigma": _one_of("area.sigma"),
    "mixing": _one_of("area.mixing"),
    "sd_structured": lambda p: p["area.sigma"] * np.sqrt(p["area.mixing"]),
    "sd_region": lambda p: p["area.sigma"] * np.sqrt(1 - p["area.mixing"]),
    **{
        f"sd_{group}": _one_of(f"{group}.sigma") for group in ("herd", "Nest", "id", "item", "year")
    },
}
"""The peers' parameters, from a table of our `params` and `field_params`."""


def _parameters(fit: ng.Fit) -> dict[str, Any]:
    """Return the estimates with their errors, under all the peers' names that apply."""
    model = fit.model
    summaries = field_summaries(model)

    def table(theta: np.ndarray) -> Table:
        natural = dict(zip(model.labels, model.natural(theta), strict=True))
        return natural | {label: function(theta) for label, function in summaries.items()}

    found: dict[str, Any] = {"fixed": np.column_stack([fit.feff, fit.bse[fit.feff.index]])}
    for name, function in PEERS_NAMES.items():
        with contextlib.suppress(KeyError):
            value, slope = differentiate(lambda theta, f=function: f(table(theta)), fit.theta)  # type: ignore[misc]
            found[name] = [value, np.sqrt(slope @ fit.estimate.covariance @ slope)]
    return found


def _predictions(fit: ng.Fit | ng.HurdleFit, new: pd.DataFrame) -> np.ndarray:
    """Return eta, its error, and its error given the parameters."""
    plug_in = fit.predict(data=new, conditional=True)
    return np.column_stack([plug_in.mean, fit.predict(data=new, wald=True).sd, plug_in.sd])


def _index(fit: ng.Fit, g: Given) -> dict[str, Any]:
    by = {"year": np.unique(g.data.year)}
    totals = {
        name: fit.total(g.grid, "area", by, wald=True, bias_correct=name == "bias_corrected")
        for name in ("plug_in", "bias_corrected")
    }
    return {name: total[["mean", "se"]].to_numpy() for name, total in totals.items()}


READ = """
.read <- function(x) read.csv(file.path(shared, "reference/responses/data", paste0(x, ".csv")))
data <- .read("{table}"){rows}
new <- data[round(seq(1, nrow(data), length.out = 20)), ]
"""
MESH = """.triangles <- .read("{mesh}_triangles"); land <- .triangles$barrier
mesh <- fmesher::fm_rcdt_2d(loc = as.matrix(.read("{mesh}_vertices")),
  tv = as.matrix(.triangles[1:3]) + 1L, delaunay = FALSE)
"""
# Z Z' is the scaled pseudo-inverse of the graph's Laplacian, and an island has variance 1.
AREAS = """.n <- nrow(data); .Q <- matrix(0, .n, .n); .Q[as.matrix(graph)] <- -1
.Q <- .Q + t(.Q); diag(.Q) <- -rowSums(.Q); .e <- eigen(.Q); .kept <- .e$values > 1e-8
Z <- .e$vectors[, .kept] %*% diag(.e$values[.kept]^-0.5); .alone <- diag(.Q) == 0
Z <- cbind(Z / exp(mean(log(rowSums(Z^2)[!.alone])) / 2), diag(.n)[, .alone])[data$region, ]
"""
# The matrices of the barrier model, whose usual maker needs INLA.
BARRIER = """.part <- function(kept) {
  .sub <- mesh; .sub$graph$tv <- mesh$graph$tv[kept, ]; fmesher::fm_fem(.sub)
}
.water <- .part(land == 0); .land <- .part(land == 1)
spde$spde_barrier <- list(I = fmesher::fm_fem(mesh)$c1, D = list(.water$g1, .land$g1),
  C = list(Matrix::diag(.water$c0), Matrix::diag(.land$c0)))
spde$barrier_scaling <- c(1, 0.1)
"""
GLMMTMB_ANSWER = """p <- predict(m, se.fit = TRUE); at <- match(rownames(new), rownames(data))
list(loglik = c(logLik(m)), fixed = unname(coef(summary(m))$cond[, 1:2, drop = FALSE]),
  eta = unname(cbind(p$fit[at], p$se.fit[at])))
"""
SDMTMB_ANSWER = """s <- summary(m$sd_report); new$fyear <- factor(new$year, levels(data$fyear))
eta <- function(part) with(predict(m, new, se_fit = TRUE, model = part,
  offset = if (!is.null(new$hook_count)) log(new$hook_count)), cbind(est, est_se))
shown <- c("range", "phi", "tweedie_p", if (m$spatial[1] == "on") "sigma_O",
  if (m$spatiotemporal[1] != "off") "sigma_E", if (m$spatiotemporal[1] == "ar1") "rho")
reported <- lapply(setNames(nm = intersect(shown, rownames(s))), function(x) unname(s[x, ]))
c(list(loglik = c(logLik(m))),
  if (isTRUE(m$family$delta)) list(presence.eta = eta(1), positive.eta = eta(2))
  else c(list(eta = eta(NA), fixed = unname(s[rownames(s) == "b_j", ])), reported))
"""


@dataclass(frozen=True)
class Reference:
    """A model, as we and the peer write it.

    Attributes
    ----------
    table, mesh, graph : str
        The names of the files of data.
    peer : str
        The peer's formula and arguments. The peer is sdmTMB if there is a mesh, or else glmmTMB.
    rows : str, optional
        The condition on the rows that are used.
    """

    name: str
    table: str
    formula: str
    family: str
    peer: str
    mesh: str | None = None
    graph: str | None = None
    rows: str | None = None
    slow: bool = False

    def inputs(self) -> dict[str, Any]:
        """Return the data, and the variables that the formula names."""
        data = read(self.table)
        given: dict[str, Any] = {"data": data.query(self.rows) if self.rows else data}
        if self.mesh:
            triangles = read(f"{self.mesh}_triangles")
            nodes = read(f"{self.mesh}_vertices").to_numpy()
            given["mesh"] = ng.Mesh2D(nodes, triangles[["v0", "v1", "v2"]].to_numpy())
            given["land"] = np.asarray(triangles.get("barrier", 0))
        if self.graph:
            given["graph"] = read(self.graph)
        return given

    def fit(self, given: Mapping[str, Any], as_peer: bool = False) -> Any:
        """Return our fit with every default or, `as_peer`, without correcting Laplace's bias."""
        approximation = "laplace" if as_peer and self.name in BIASED else "auto"
        return ng.ngme(
            self.formula, given["data"], self.family, approximation=approximation, env=given
        )

    def r_inputs(self) -> str:
        """Return the R code that makes the `inputs`."""
        rows = f"; data <- subset(data, {self.rows})" if self.rows else ""
        code = READ.format(table=self.table, rows=rows)
        if self.mesh:
            code += MESH.format(mesh=self.mesh)
        return code + (f'graph <- .read("{self.graph}")' if self.graph else "")

    def r_setup(self) -> str:
        """Return the R code that prepares the peer's call."""
        if not self.mesh:
            return "data$one <- factor(1)\n" + (AREAS if self.graph else "")
        code = """if (is.null(data$year)) data$year <- new$year <- 1
        data$fyear <- factor(data$year); spde <- make_mesh(data, c("X", "Y"), mesh = mesh)
        """
        return code + (BARRIER if "barrier" in self.formula else "")

    def r_fit(self) -> str:
        """Return the peer's call."""
        if self.mesh:
            return f"sdmTMB({self.peer}, data = data, mesh = spde)"
        return f"glmmTMB({self.peer}, data = data)"

    def ours(self, g: Given) -> dict[str, Any]:
        """Return our answer."""
        fit = self.fit(vars(g), as_peer=True)
        found = {"loglik": fit.llf, "eta": _predictions(fit, g.new)}
        if isinstance(fit, ng.Fit):
            return found | _parameters(fit) | (_index(fit, g) if hasattr(g, "grid") else {})
        for prefix, part in ("presence.", fit.presence), ("positive.", fit.positive):
            own = _parameters(part) | {"eta": _predictions(part, g.new)}
            found |= {prefix + name: value for name, value in own.items()}
        return found

    def recorded(self) -> Answer:
        """Return the peer's recorded answer."""
        given = self.inputs()
        if self.name.startswith("scaling_gaussian"):
            run = recording("scaling_gaussian")
            value = {"loglik": run["meshes"][f"data/{self.mesh}"]["loglik"]}
            return Answer(given | {"new": given["data"][:1]}, value, run["peer"])
        run = recording(self.name)
        new = pd.DataFrame(run["predictions"])
        value = {"loglik": run["loglik"], **_recorded_parameters(run), **_recorded_eta(new)}
        if "index" in run:
            given["grid"] = read("pcod_grid")
            for name in "plug_in", "bias_corrected":
                total = np.array(run["index"][name])
                value[name] = np.column_stack([total, total * run["index"]["log_se"]])
        given["new"] = given["data"].iloc[new.row] if "row" in new else new
        return Answer(given, value, run["peer"])

    def case(self) -> Case:
        """Return the comparison."""
        source, answer = (SDMTMB, SDMTMB_ANSWER) if self.mesh else (GLMMTMB, GLMMTMB_ANSWER)
        return Case(
            f"responses/{self.name}",
            source.name,
            source,
            f"{self.r_setup()}m <- {self.r_fit()}\n{answer}",
            self.ours,
            SAME_FIT,
            self.r_inputs(),
            reference=self.recorded,
            slow=self.slow,
        )


def _recorded_parameters(run: Table) -> dict[str, Any]:
    """Return the estimates that have errors, with the fixed effects in one table."""
    tables: dict[str, list[list[float]]] = {}
    for label, found in run["parameters"].items():
        prefix = next((part for part in ("presence.", "positive.") if label.startswith(part)), "")
        name = label if label.removeprefix(prefix) in PEERS_NAMES else f"{prefix}fixed"
        if found["se"] is not None:
            tables.setdefault(name, []).append([found["estimate"], found["se"]])
    return tables


def _recorded_eta(predictions: pd.DataFrame) -> dict[str, Any]:
    tables = {}
    for prefix in "", "presence.", "positive.":
        columns = [prefix + name for name in ("eta", "se", "se_given_parameters")]
        if columns[0] in predictions:
            tables[columns[0]] = predictions.filter(columns).to_numpy()
    if "log_mean" in predictions:
        tables["eta"] = predictions[["log_mean", "log_mean_se"]].to_numpy()
    return tables


def field(options: str = "") -> str:
    """Return the spatial term."""
    return f"f(~ X + Y, model = matern(mesh{options}), name = 'space')"


def mixed(name: str, table: str, formula: str, family: str) -> Reference:
    """Return a model whose formula is the peer's own."""
    return Reference(name, table, formula, family, f"{formula}, family = {family}")


def areal(name: str, fixed: str, model: str) -> Reference:
    """Return a Poisson model on a graph."""
    ours = f"{fixed} + f(region, model = {model}(graph), name = 'area')"
    peer = f"{fixed} + homdiag(0 + Z | one){' + (1 | region)' if model == 'bym2' else ''}"
    peer += ", family = poisson"
    return Reference(f"{name}_{model}", name, ours, "poisson", peer, graph=f"{name}_edges")


def spatial(name: str, fixed: str, family: str, mesh: str, **more: Any) -> Reference:
    """Return a model with one Matern field; the name starts with that of the data."""
    table = name.partition("_")[0]
    peer = f"{fixed}, family = {family}()"
    return Reference(name, table, f"{fixed} + {field()}", family, peer, mesh, **more)


def yelloweye(name: str, options: str) -> Reference:
    """Return a model of the catch on some hooks."""
    fixed = "catch_count ~ depth_scaled + I(depth_scaled^2)"
    ours = f"{fixed} + offset(log(hook_count)) + (1 | year) + {field(options)}"
    peer = f"{fixed} + (1 | fyear), offset = log(data$hook_count), family = nbinom2()"
    return Reference(name, "yelloweye", ours, "nbinom2", peer, "yelloweye_mesh")


OWLS = "SiblingNegotiation ~ FoodTreatment * SexParent + offset(log(BroodSize)) + (1 | Nest)"
POLIO = "Cases ~ Trend + CosAnnual + SinAnnual + CosSemiAnnual + SinSemiAnnual"
DEPTH = "depth_scaled + depth_scaled2"
BY_YEAR = f"density ~ 0 + factor(year) + {DEPTH}"
YEARLY = "f(list(year, ~ X + Y), model = tp({}), name = 'yearly')"

REFERENCES = [
    mixed(
        "cbpp_binomial",
        "cbpp",
        "cbind(incidence, size - incidence) ~ factor(period) + (1 | herd)",
        "binomial",
    ),
    mixed("owls_poisson", "owls", OWLS, "poisson"),
    mixed("owls_nb2", "owls", OWLS, "nbinom2"),
    mixed(
        "verbagg_crossed",
        "verbagg",
        "y ~ Anger + Gender + btype + situ + (1 | id) + (1 | item)",
        "binomial",
    ),
    Reference(
        "polio_ar1",
        "polio",
        f"{POLIO} + f(t, model = ar1(), name = 'ar')",
        "poisson",
        f"{POLIO} + ar1(factor(t) + 0 | one), family = poisson",
    ),
    areal("scotland", "cases ~ AFF + offset(log(expected))", "besag"),
    areal("ncsids", "SID74 ~ 1 + offset(log(BIR74))", "bym2"),
    areal("pennlc", "cases ~ 1 + offset(log(expected))", "bym2"),
    spatial("meuse_beta", "om_share ~ sqrt(dist)", "Beta", "meuse_mesh"),
    spatial("pcod_binomial", f"present ~ {DEPTH}", "binomial", "pcod_mesh"),
    spatial(
        "pcod_gaussian", f"log(density) ~ {DEPTH}", "gaussian", "pcod_mesh", rows="density > 0"
    ),
    spatial("pcod_tweedie", f"density ~ {DEPTH}", "tweedie", "pcod_mesh"),
    spatial("pcod_delta_gamma", f"density ~ {DEPTH}", "delta_gamma", "pcod_fine_mesh"),
    Reference(
        "pcod_tweedie_aniso",
        "pcod",
        f"density ~ {DEPTH} + {field(', anisotropy = TRUE')}",
        "tweedie",
        f"density ~ {DEPTH}, family = tweedie(), anisotropy = TRUE",
        "pcod_fine_mesh",
    ),
    Reference(
        "pcod_tweedie_st_iid",
        "pcod",
        f"{BY_YEAR} + {field()} + " + YEARLY.format("iid(), matern(like = 'space')"),
        "tweedie",
        f"{BY_YEAR}, family = tweedie(), time = 'year', spatiotemporal = 'iid'",
        "pcod_mesh",
    ),
    Reference(
        "pcod_tweedie_st_ar1",
        "pcod",
        f"{BY_YEAR} + " + YEARLY.format("ar1(), matern(mesh)"),
        "tweedie",
        f"""{BY_YEAR}, family = tweedie(), time = 'year', spatial = 'off', spatiotemporal = 'ar1',
        extra_time = seq(2006, 2016, 2)""",
        "pcod_mesh",
        slow=True,
    ),
    yelloweye("yelloweye_nb2", ""),
    yelloweye("yelloweye_nb2_barrier", ", barrier = land"),
    spatial("scaling_poisson_2k", "count ~ x", "poisson", "scaling_mesh2k"),
    spatial("scaling_poisson_10k", "count ~ x", "poisson", "scaling_mesh10k", slow=True),
    spatial("scaling_gaussian_2k", "log(count + 1) ~ x", "gaussian", "scaling_mesh2k"),
    spatial("scaling_gaussian_10k", "log(count + 1) ~ x", "gaussian", "scaling_mesh10k", slow=True),
]
CASES = [reference.case() for reference in REFERENCES]
