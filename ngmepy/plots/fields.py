"""A fitted term at its nodes: a band on a line, and maps in the plane."""

import datetime
from typing import TYPE_CHECKING, NamedTuple, TypeAlias, cast

import numpy as np
import pandas as pd
import plotnine as p9
from scipy import sparse

from _fieldquake.checks import one_of
from ngmepy.fit.results import FittedModel
from ngmepy.formula.r.values import label
from ngmepy.mesh import Mesh, Mesh2D, SplineMesh
from ngmepy.model.dates import as_dates, as_days, time_kind
from ngmepy.model.latent import Latent
from ngmepy.operators.domain import Domain
from ngmepy.plots.style import ALPHA, BLUE, in_given_order
from ngmepy.prediction.effects import (
    at_nodes,
    effect_table,
    first_factor,
    has_levels,
    node_labels,
    shape_table,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Time: TypeAlias = float | str | datetime.date | np.datetime64 | pd.Period | None
"""A node of a product's first factor: a date if its map held dates, and otherwise a number."""

_MOST_LABELS = 60  # more levels are shown without their names
_NARROWER = 2.0  # a field is shown without its level if that divides its sd by as much
_MARGIN = 0.05  # around the sites, as a share of their extent
_MAP_WIDTH = 3.8  # inches, as are the next two
_MAP_HEIGHTS = 1.5, 5.0
_TITLE_HEIGHT = 0.7


class _View(NamedTuple):
    """The `nodes` of a term to show, their coordinates `loc`, and those of the nodes with data.

    `has_data` is a mask of the `nodes`. For a product, `when` names the time that is shown.
    """

    nodes: np.ndarray
    loc: np.ndarray
    sites: np.ndarray
    has_data: np.ndarray
    when: str = ""


def field_plot(
    fit: FittedModel,
    latent: Latent,
    replicate: int | str,
    time: Time,
    conditional: bool,
    rng: np.random.Generator,
) -> "p9.ggplot | Figure":
    """Return the plot that `plot_field` describes."""
    view = _view(fit, latent, replicate, time)
    position = fit.replicates.position(replicate)
    linear = at_nodes(fit, latent, view.nodes)
    if _last_factor(latent).has_splines:
        linear = linear._replace(A=_values_of_splines(_mesh(latent, position), linear.A))
    found = effect_table(fit, linear, ALPHA, conditional, rng)
    fields = [f"{latent.name}.{name}" for name in latent.structure.field_names] or [
        str(latent.name)
    ]
    fields = [f"{field}{view.when}" for field in fields]
    if has_levels(latent):
        return _levels(node_labels(fit, latent)[view.nodes], fields[0], found)
    if not conditional:
        shape = _without_level(fit, linear.A, view.has_data.reshape(len(fields), -1), found, rng)
        if shape is not None:
            found = shape
            fields = [f"{field}, less its average" for field in fields]
    if view.loc.ndim == 1:
        return _band(view.loc, fields, found)
    mesh = _mesh(latent, position)
    assert isinstance(mesh, Mesh2D)
    return _maps(mesh, view.sites, fields, found)


def _without_level(
    fit: FittedModel,
    A: sparse.csr_array,
    has_data: np.ndarray,
    found: pd.DataFrame,
    rng: np.random.Generator,
) -> pd.DataFrame | None:
    """Return each field less its average at the data, if the doubt about that hides its shape.

    A field with a long range can trade any level with the intercept. `has_data` has a row for each.
    """
    if not has_data.any(axis=1).all():
        return None
    means = found["mean"].to_numpy().reshape(has_data.shape)
    sds = found["sd"].to_numpy().reshape(has_data.shape)
    is_hidden = sds.min(axis=1) > means.std(axis=1, where=has_data)
    if not is_hidden.any():
        return None
    averages = sparse.block_diag([own[None] / own.sum() for own in has_data])
    shape = shape_table(fit, A, sparse.csr_array(averages), ALPHA, rng)
    return shape if (found.sd > _NARROWER * shape.sd)[has_data.ravel()].mean() > 1 / 2 else None


def _values_of_splines(mesh: Mesh, coefficients: sparse.csr_array) -> sparse.csr_array:
    """Return the rows that give each field at ``mesh.loc``, from those of its coefficients."""
    assert isinstance(mesh, SplineMesh)
    fields = sparse.eye_array(coefficients.shape[0] // mesh.n)
    return sparse.kron(fields, mesh.basis(mesh.loc), "csr") @ coefficients


def _view(fit: FittedModel, latent: Latent, replicate: int | str, time: Time) -> _View:
    term = fit.replicates[replicate].models[str(latent.name)]
    domain = latent.structure.domain
    nodes = np.arange(domain.n)[term.nodes]
    with_data = nodes[np.unique(term.A.indices)]
    if not domain.factors:
        if time is not None:
            raise ValueError("time is for a product model")
        return _View(
            nodes, _coordinates(latent, nodes, 0), domain.loc[with_data], np.isin(nodes, with_data)
        )
    times = _coordinates(latent, nodes, 0)
    counts = domain.loc[nodes, 0]
    is_count = isinstance(time, int | float) and time in counts and time not in times.tolist()
    chosen = counts == time if is_count else _at_time(times, time)
    nodes = nodes[chosen]
    shown = times[chosen][0]
    when = np.datetime_as_string(shown, "auto") if time_kind(times) else label(shown)
    sites = domain.loc[with_data, 1:].squeeze()
    return _View(
        nodes, _coordinates(latent, nodes, 1), sites, np.isin(nodes, with_data), f" at {when}"
    )


def _coordinates(latent: Latent, nodes: np.ndarray, part: int) -> np.ndarray:
    """Return where the `nodes` lie in one `part` of the map, with dates as dates."""
    domain = latent.structure.domain
    own = domain
    loc = domain.loc
    if domain.factors:
        own = domain.factors[part]
        loc = first_factor(latent) if part == 0 else loc[:, 1:].squeeze()
    found = loc[nodes]
    if own.time_step:
        # An autoregression counts in steps, and the replicate's rows tell the day of each.
        A = latent.A[:, np.isin(domain.replicate, domain.replicate[nodes])]
        rows = np.flatnonzero(np.diff(A.indptr))
        steps, first = np.unique(np.round(latent.A[rows] @ loc), return_index=True)
        found = np.interp(found, steps, latent.term.maps[part][rows[first]])
    return as_dates(found) if latent.term.dated[part : part + 1] == ("dates",) else found


def _at_time(times: np.ndarray, time: Time) -> np.ndarray:
    """Return a mask of the `times` that equal `time`, or else of the last ones."""
    if time is None:
        return times == np.sort(times)[-1]
    if times.dtype.kind == "U":
        return times == one_of(str(time), "time", np.unique(times).tolist())
    if not time_kind(times):
        return times == one_of(float(cast(float, time)), "time", np.unique(times).tolist())
    given = np.array([pd.Timestamp(time) if isinstance(time, str) else time])
    if time_kind(given) != "dates":
        raise ValueError(f"time must be a date, as the term was fitted to dates; got {time!r}")
    labels = np.datetime_as_string(times, "auto")
    wanted = np.datetime_as_string(as_dates(as_days(given)), "auto")[0]
    return labels == one_of(str(wanted), "time", np.unique(labels).tolist())


def _last_factor(latent: Latent) -> Domain:
    domain = latent.structure.domain
    return domain.factors[1] if domain.factors else domain


def _mesh(latent: Latent, replicate: int) -> Mesh:
    has_one_mesh = latent.structure.domain.factors or latent.term.replicate is not None
    return _last_factor(latent).meshes[0 if has_one_mesh else replicate]


def _levels(index: pd.Index, title: str, frame: pd.DataFrame) -> p9.ggplot:
    """Return the effect of each level with its interval, in the order of the first effect."""
    labels = index.to_frame(index=False)
    frame["effect"] = labels.get("effect", title)
    order = labels.level[frame[frame.effect == frame.effect[0]].sort_values("mean").index]
    frame["level"] = pd.Categorical(labels.level, order)
    height = 1.5 + 0.12 * min(len(order), _MOST_LABELS)
    plot = (
        p9.ggplot(in_given_order(frame, "effect"), p9.aes("mean", "level"))
        + p9.geom_vline(xintercept=0, color="gray", linetype="dashed")
        + p9.geom_segment(p9.aes(x="lower", xend="upper", yend="level"), color=BLUE, alpha=0.5)
        + p9.geom_point(color=BLUE, size=1)
        + p9.facet_wrap("effect", scales="free_x", nrow=1)
        + p9.labs(x="mean and 95% interval", y="")
        + p9.theme_bw()
        + p9.theme(figure_size=(7, height))
    )
    return plot if len(order) <= _MOST_LABELS else plot + p9.scale_y_discrete(breaks=[])


def _band(x: np.ndarray, fields: list[str], found: pd.DataFrame) -> p9.ggplot:
    frame = found.rename(columns={"lower": "low", "upper": "high"}).assign(x=x)
    frame["field"] = np.repeat(fields, len(x) // len(fields))
    return (
        p9.ggplot(frame, p9.aes("x", "mean"))
        + p9.geom_ribbon(p9.aes(ymin="low", ymax="high"), fill=BLUE, alpha=0.25)
        + p9.geom_line(color=BLUE, size=0.4)
        + p9.facet_wrap("field", scales="free_y", ncol=1)
        + p9.labs(x="", y="mean and 95% interval")
        + p9.theme_bw()
        + p9.theme(figure_size=(7, 1 + 2 * len(fields)))
    )


def _maps(mesh: Mesh2D, sites: np.ndarray, fields: list[str], found: pd.DataFrame) -> "Figure":
    import matplotlib.pyplot as plt

    margin = _MARGIN * np.ptp(sites, axis=0).max()
    low = sites.min(axis=0) - margin
    high = sites.max(axis=0) + margin
    in_view = ((mesh.loc >= low) & (mesh.loc <= high)).all(axis=1)
    width, height = high - low
    row_height = np.clip(_MAP_WIDTH * height / width, *_MAP_HEIGHTS) + _TITLE_HEIGHT
    figure, axes = plt.subplots(
        len(fields), 2, figsize=(10, row_height * len(fields)), layout="compressed", squeeze=False
    )
    means = found["mean"].to_numpy().reshape(len(fields), -1)
    sds = found["sd"].to_numpy().reshape(len(fields), -1)
    for (left, right), field, mean, sd in zip(axes, fields, means, sds, strict=True):
        reach = np.abs(mean[in_view]).max()
        panels = [
            (left, "mean", mean, "RdBu_r", (-reach, reach)),
            (right, "sd", sd, "viridis", (sd[in_view].min(), sd[in_view].max())),
        ]
        for ax, title, values, colours, limits in panels:
            image = ax.tripcolor(
                *mesh.loc.T, mesh.tv, values, shading="gouraud", cmap=colours, rasterized=True
            )
            image.set_clim(*limits)
            ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect="equal")
            ax.set_title(f"{field}: {title}")
            figure.colorbar(image, ax=ax)
    return figure
