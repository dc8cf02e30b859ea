"""`f`: a latent term, written in a formula or as a Python call."""

import inspect
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from _fieldquake.checks import flag, numbers
from _fieldquake.names import suggest
from ngmepy.api.vocabulary import CONSTRUCTORS
from ngmepy.compat.helpers import ngme_make_mesh_repls
from ngmepy.formula import Call, Expression, FormulaError, ModelMatrix, Scope
from ngmepy.formula.design.saved import Json
from ngmepy.formula.r.scope import Names
from ngmepy.formula.r.tables import Data
from ngmepy.formula.r.values import Value, is_textual, label, real
from ngmepy.mesh import Mesh
from ngmepy.model.columns import ColumnLike, as_column, as_labels, callers_variables
from ngmepy.model.latent import Latent
from ngmepy.model.maps import MapLike
from ngmepy.model.problem import Term
from ngmepy.model.sources import Sources
from ngmepy.model.terms import LatentModel
from ngmepy.noise import distributions
from ngmepy.noise.families import ngme_noise
from ngmepy.operators import Operator, as_operator, re
from ngmepy.operators.sites import FittedMap
from ngmepy.parameters.priors import Prior
from ngmepy.spec import either

ModelLike: TypeAlias = str | Operator | type[Operator] | Mapping[str, Any]
NoiseLike: TypeAlias = str | ngme_noise | Mapping[str, ngme_noise | str | bool]
PriorLike: TypeAlias = Prior | Mapping[str, Prior]

# These stay R text until `Sources` reads them, so that it can find them again on new data.
_BY_ROW = ("map", "group", "replicate", "subset", "by", "weights")

# These describe the nodes, so a table among them is not put in the order of the rows.
_BY_NODE = ("graph", "regions", "Q", "constraints", "nodes")

# What to write for the arguments of INLA's f() that have another form here.
_INLA_ADVICE = {
    "control_group": "for a field that is correlated over a group, write "
    "f(list(year, ~ X + Y), model = tp(ar1(), matern(mesh)))",
    "hyper": "give a prior as in noise = noise_normal(prior = prior_pc_sd(1, 0.01)), or in prior =",
    "extraconstr": "write model = precision(Q, constraints)",
    "Cmatrix": "write model = precision(Q)",
    "values": "give the nodes as mesh =",
}


def f(
    map: MapLike | None = None,
    model: ModelLike | None = None,
    noise: NoiseLike = "normal",
    *args: Any,
    **options: Any,
) -> LatentModel:
    """Specify a latent term A W, where K W is noise. It takes the same arguments in a formula.

    Parameters
    ----------
    map : array_like or str
        Each row's index, time or coordinates, which may be points of Shapely or GeoPandas; a pair
        of them for `tp` and `spacetime`; the covariates of `re`. Text such as ``"~ long + lat"``
        is read as R.
    model : str or operator
        ``"ar1"`` or ``ar1(rho=0.5)``; see `ngme_model_types`.
    noise : noise, or a dict of one for each field of a bivariate model and perhaps ``share_V``
    mesh : Mesh or array_like, optional
        Or one for each replicate: a dict by label, or a list in the sorted order of the labels.
    name : str, optional
        By default field1, field2, ..., or effect1, ... for random effects.
    data : DataFrame, optional
    group : array_like or str, optional
        Each row's label, for a bivariate model or `which_group`. In a formula, by default that of
        `ngme`.
    which_group : str or list of str, optional
        Apply the term to the rows of these groups only.
    subset : array_like of bool, optional
        Apply the term to these rows only.
    replicate : array_like or str, optional
        Give this term an independent copy for each label.
    by, weights : array_like or str, optional
        A covariate that multiplies the term, so that the field is its varying coefficient. The
        field has mean 0, so the formula usually has the covariate as a fixed effect too.
    A : matrix, optional
        Replaces the basis of the mesh at the map.
    W, fix_W
        The field at the nodes, and whether it is known. The sampler needs no start for it.
    fix_K, fix_theta_K : bool
        Hold the operator's parameters.
    prior, prior_theta_K : prior, optional
        For the operator's parameters.
    control, debug
        Have no meaning here.
    **options
        Arguments of the model, such as ``rho=0.5``.

    Returns
    -------
    LatentModel
        The term at the parameters given, for `simulate` or to read its matrices from.

    References
    ----------
    Bolin, D. (2014). Spatial Matérn fields driven by non-Gaussian noise. Scandinavian Journal of
    Statistics 41, 557-579.

    Examples
    --------
    >>> f([1, 2, 3], model="ar1", rho=0.5)  # doctest: +NORMALIZE_WHITESPACE
    Model type: AR(1)
        rho = 0.5
    Noise type: NORMAL
    Noise parameters:
        sigma = 1
    """
    term = _make_term(formula_scope(None, None), None, map, model, noise, *args, **options)
    latent = Latent(term, np.zeros(term.n, int), ["1"], term.n)
    return LatentModel(latent, latent.given())


def formula_scope(data: Data | None, env: Names | None) -> Scope:
    """Return the names that a formula can use; without `env`, those of the caller.

    `f` and `ngme_make_mesh_repls` read the caller's variables themselves, so a formula gets them
    only if it may do the same. That also brings the distribution functions.
    """
    if env is not None:
        return Scope(data, env, CONSTRUCTORS)
    trusted = {name: getattr(distributions, name) for name in distributions.__all__}
    trusted |= {"f": f, "ngme_make_mesh_repls": ngme_make_mesh_repls}
    return Scope(data, callers_variables(), CONSTRUCTORS | trusted)


def read_term(call: Call, scope: Scope, n_rows: int) -> Term:
    """Return the term that an ``f()`` in a formula stands for."""
    args: list[Any] = call.args[:1] + [argument.evaluate(scope) for argument in call.args[1:]]
    kwargs: dict[str, Any] = {
        name: _argument(name, argument, scope) for name, argument in call.kwargs.items()
    }
    try:
        return _make_term(scope, n_rows, *args, **kwargs)
    except (ValueError, TypeError) as error:
        if isinstance(error, FormulaError) and error.source is not None:
            raise
        raise call.error(str(error).replace("_make_term()", "f()")) from error


def _argument(name: str, argument: Expression, scope: Scope) -> Value:
    if name in _BY_ROW:
        return argument
    return argument.evaluate(scope.keeping_tables() if name in _BY_NODE else scope)


def _take_group(operator: Operator, group: Value) -> tuple[Operator, Value]:
    """Return the model without a group, and the group given to it or else to `f`."""
    models_group = getattr(operator, "group", None)
    if models_group is None:
        return operator, group
    group = either(group=group, **{"the model's group": models_group})
    return as_operator(operator, group=None), group


def _make_term(
    scope: Scope,
    n_rows: int | None,
    /,
    map: MapLike | None = None,
    model: ModelLike | None = None,
    noise: NoiseLike = "normal",
    mesh: Mesh | ArrayLike | None = None,
    control: object = None,
    name: str | None = None,
    data: Data | None = None,
    group: ColumnLike | None = None,
    which_group: ArrayLike | None = None,
    A: sparse.sparray | ArrayLike | None = None,
    W: ArrayLike | None = None,
    fix_W: bool = False,
    fix_theta_K: bool = False,
    prior_theta_K: PriorLike | None = None,
    subset: ColumnLike | None = None,
    debug: bool = False,
    *,
    replicate: ColumnLike | None = None,
    by: ColumnLike | None = None,
    weights: ColumnLike | None = None,
    fix_K: bool = False,
    prior: PriorLike | None = None,
    **options: Any,
) -> Term:
    """Read the arguments of `f`, in R's order, for data of `n_rows` rows if that is known."""
    operator = _operator(model, mesh, options)
    if fix_W and W is None:
        raise ValueError("fix_W needs W")
    if data is not None:
        scope = Scope(data, scope.env, scope.functions)

    encoding = None
    if isinstance(operator, re):
        map, encoding = _covariates(operator.map if map is None else map, scope, n_rows)
        operator = replace(operator, map=None)
    if map is None:
        raise TypeError("f() needs a map: the index or the coordinates of each row")
    sources = Sources(scope, n_rows)
    located = sources.map(map, operator.product)
    operator = operator.for_map(FittedMap(located.arrays, located.variables, scope.data))
    term = Term(
        located.arrays,
        operator,
        noise,
        name,
        A=_basis(A),
        dated=located.dated,
        map_columns=located.names,
    )
    if n_rows is not None and term.n != n_rows:
        culprit = "the map" if A is None else "A"
        raise ValueError(f"{culprit} has {term.n:,} rows but the data have {n_rows:,}")

    operator, group = _take_group(operator, sources.column("group", group))
    if group is not None and which_group is None and not operator.uses_group:
        raise ValueError(
            "group= says which field of a bivariate model a row observes, and this model has one "
            "field; for an independent copy in each group, write replicate="
        )
    return replace(
        term,
        model=operator,
        group=as_labels(group, "group", scope.data, term.n),
        which_group=_group_labels(which_group),
        subset=_mask(sources.column("subset", subset), scope, term.n),
        replicate=as_labels(
            sources.column("replicate", replicate), "replicate", scope.data, term.n
        ),
        by=_multiplier(sources.column("by", either(by=by, weights=weights)), scope, term.n),
        W=None if W is None else numbers(W, "W"),
        fix_W=fix_W,
        fix_K=flag(fix_K, "fix_K") or flag(fix_theta_K, "fix_theta_K"),
        prior=either(prior=prior, prior_theta_K=prior_theta_K),
        sources=sources.saved,
        encoding=encoding,
    )


_OWN_ARGUMENTS = [
    name
    for name, parameter in inspect.signature(_make_term).parameters.items()
    if parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
]


def _operator(
    model: ModelLike | None, mesh: Mesh | ArrayLike | None, options: Mapping[str, Any]
) -> Operator:
    """Return the model, with the arguments of `f` that are meant for it."""
    if model is None:
        raise TypeError('f() needs a model, such as model="ar1"')
    known = [*inspect.signature(type(as_operator(model))).parameters, *_OWN_ARGUMENTS]
    for name in options:
        if name not in known:
            advice = _INLA_ADVICE.get(name) or suggest(name, known)
            raise TypeError(f"f() has no argument {name!r}; {advice}")
    if mesh is not None:
        options = {**options, "mesh": mesh}
    return as_operator(model, **options)


def _covariates(map: MapLike | None, scope: Scope, n_rows: int | None) -> tuple[MapLike, Json]:
    """Return the map of a random effect, and its encoding if it is a formula to expand."""
    if isinstance(map, str):
        map = Expression(map)
    formula = map.evaluate(scope) if isinstance(map, Expression) else None
    if isinstance(formula, str):
        formula = Expression(formula)
    if not (isinstance(formula, Expression) and formula.is_formula):
        return map, None
    if scope.data is not None:
        n_rows = len(scope.data)
    if n_rows is None:
        n_rows = max((np.size(scope.value(name)) for name in formula.variables), default=1)
    encoding, covariates = ModelMatrix.fit(formula, scope, n_rows)
    return covariates.to_numpy(), encoding.to_dict()


def _basis(A: sparse.sparray | ArrayLike | None) -> sparse.csr_array | None:
    if A is None:
        return None
    matrix = sparse.csr_array(A, dtype=float, copy=True)
    numbers(matrix.data, "A")
    return matrix


def _group_labels(which_group: ArrayLike | None) -> list[str] | None:
    if which_group is None:
        return None
    return [label(group) for group in np.ravel(which_group).tolist()]


def _multiplier(by: ColumnLike | None, scope: Scope, n_rows: int) -> np.ndarray | None:
    if by is None:
        return None
    column = as_column(by, "by", scope.data, n_rows)
    if is_textual(column):
        raise ValueError("by must be numeric; for a copy in each level of a factor, use replicate=")
    if not real(column).any():
        raise ValueError("by is 0 in every row")
    return real(column).copy()


def _mask(subset: ColumnLike | None, scope: Scope, n_rows: int) -> np.ndarray | None:
    if subset is None:
        return None
    column = as_column(subset, "subset", scope.data, n_rows)
    if column.dtype != bool:
        raise ValueError("subset must be true or false in each row")
    return np.array(column)
