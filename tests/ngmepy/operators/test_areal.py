"""Fields on graphs, and precisions with constraints, against pseudo-inverses."""

import re

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from scipy import linalg, sparse, stats
from scipy.sparse.csgraph import connected_components

import ngmepy as ng
from tests.ngmepy import dense

pytestmark = pytest.mark.filterwarnings("ignore::ngmepy.IdentifiabilityWarning")

# A block of 3 by 3 squares, an island, and a pair; corners count as touching.
CORNERS = np.array([*np.ndindex(3, 3), (5, 5), (8, 0), (8, 1)])
POLYGONS = shapely.box(*CORNERS.T, *CORNERS.T + 1)
ADJACENCY = 1.0 * (abs(CORNERS[:, None] - CORNERS).max(axis=2) == 1)
EDGES = np.argwhere(np.triu(ADJACENCY))
NAMES = np.array(list("kbjcidhegfal"))
ORDER = np.random.default_rng(0).permutation(12)
DATA = pd.DataFrame({"id": ORDER + 1, "name": NAMES[ORDER], "y": np.sin(ORDER)})


def scaled_covariance(adjacency):
    covariance = np.eye(len(adjacency))
    count, component = connected_components(adjacency)
    for k in range(count):
        at = np.ix_(component == k, component == k)
        if adjacency[at].any():
            inverse = np.linalg.pinv(np.diag(adjacency[at].sum(axis=1)) - adjacency[at], rtol=1e-10)
            covariance[at] = inverse / stats.gmean(inverse.diagonal())
    return covariance


def given(term, data=DATA, **env):
    return ng.ngme(f"y ~ 0 + {term}", data, control_opt=dense.GIVEN, env=env)


def normal_loglik(y, covariance):
    return stats.multivariate_normal(cov=covariance + np.eye(len(y))).logpdf(y)


EXPECTED = normal_loglik(DATA.y, scaled_covariance(ADJACENCY)[np.ix_(ORDER, ORDER)])


@pytest.mark.parametrize("seed", range(8))
def test_random_graphs_have_the_scaled_pseudo_inverse(seed):
    rng = np.random.default_rng(seed)
    n = rng.integers(8, 60)
    upper = np.triu(rng.random((n, n)) < rng.uniform(1, 4) / n, 1) * rng.uniform(0.2, 3, (n, n))
    graph = upper + upper.T
    data = pd.DataFrame({"id": np.arange(2 * n) % n, "y": rng.normal(size=2 * n)})
    covariance = 4 * (0.7 * scaled_covariance(graph) + 0.3 * np.eye(n))
    fit = given("f(id, model=bym2(graph, sigma=2, mixing=0.7))", data, graph=graph)
    assert fit.llf == pytest.approx(normal_loglik(data.y, np.tile(covariance, (2, 2))), abs=1e-8)


def test_draws_sum_to_zero_and_have_that_covariance():
    draws = ng.simulate(ng.f(range(12), ng.besag(ADJACENCY)), 4000, seed=1).to_numpy()
    np.testing.assert_allclose([draws[:9].sum(axis=0), draws[10:].sum(axis=0)], 0, atol=1e-12)
    np.testing.assert_allclose(np.cov(draws), scaled_covariance(ADJACENCY), atol=0.12)


def test_an_unscaled_field_has_the_plain_pseudo_inverse():
    block = ADJACENCY[:9, :9]
    found = dense.covariance(ng.f(range(9), ng.besag(block, scale_model=False)))
    np.testing.assert_allclose(found, np.linalg.pinv(np.diag(block.sum(0)) - block), atol=1e-12)


@pytest.mark.parametrize(
    ("term", "graph"),
    [
        ("id, besag(graph)", ADJACENCY),
        ("id - 1, besag(graph)", sparse.coo_matrix(ADJACENCY + np.eye(12))),
        ("id, besag(graph)", pd.DataFrame(ADJACENCY).rename(columns=lambda k: f"V{k + 1}")),
        ("name, besag(graph)", pd.DataFrame(ADJACENCY, NAMES, NAMES)),
        ("name, model='besag', graph=graph", pd.DataFrame(ADJACENCY > 0, NAMES, NAMES)),
        ("name, besag(graph, regions=names)", ADJACENCY.tolist()),
        ("id, besag(graph)", EDGES + 1),
        ("id, besag(graph)", pd.DataFrame(np.argwhere(ADJACENCY) + 1.0)),
        ("name, besag(graph, regions=names)", pd.DataFrame(NAMES[EDGES])),
        ("name, besag(graph)", [*NAMES[EDGES].tolist(), ["f", None]]),
        (
            "name, besag(graph)",
            {name: NAMES[row > 0] for name, row in zip(NAMES, ADJACENCY, strict=True)},
        ),
        ("id, besag(graph)", list(POLYGONS)),
        ("name, besag(graph)", gpd.GeoSeries(POLYGONS, NAMES)),
        ("name, besag(graph)", gpd.GeoDataFrame({"name": NAMES}, geometry=POLYGONS)),
        ("name, besag(graph, regions='key')", gpd.GeoDataFrame({"key": NAMES}, geometry=POLYGONS)),
    ],
)
def test_every_form_of_a_graph_gives_one_model_that_can_be_saved(term, graph, tmp_path):
    fit = given(f"f({term})", graph=graph, names=NAMES)
    assert fit.llf == pytest.approx(EXPECTED)
    fit.save(tmp_path / "fit")
    new = ng.load(tmp_path / "fit").predict(data=DATA[:3], estimator="mean")
    np.testing.assert_allclose(new.mean, fit.predict(estimator="mean").mean[:3])


def test_polygons_in_the_data_belong_to_their_rows_and_may_repeat():
    data = gpd.GeoDataFrame(DATA.assign(id=13 - DATA.id), geometry=POLYGONS[ORDER])
    panel = pd.concat([data, data.assign(y=np.nan)], ignore_index=True)
    assert given("f(id, besag(geometry))", panel).llf == pytest.approx(EXPECTED)


def test_the_last_numbered_region_may_be_an_island():
    assert "islands: 10" in repr(ng.f(range(1, 11), ng.besag(EDGES[:-1] + 1)))


@pytest.mark.parametrize(
    ("term", "graph", "message"),
    [
        (
            "ifelse(id == 3, 99, id), besag(graph)",
            EDGES + 1,
            f"lacks '99', which the data have in row {ORDER.argsort()[2]}",
        ),
        ("id, besag(graph)", EDGES, f"lacks '12', which the data have in row {ORDER.argmax()}"),
        ("id, besag(graph)", ADJACENCY[:10, :10], "which the data have in rows"),
        ("name, besag(graph)", NAMES[EDGES], "lacks 'f'"),
        ("name, besag(graph)", ADJACENCY, "whose nodes are 1, 2, 3"),
        ("pmin(id, 11), besag(graph)", ADJACENCY, "write regions=1:12 or regions=0:11"),
        (
            "id, besag(graph, regions=2:12)",
            EDGES + 1,
            "lacks 1, which the edges have in rows 0, 1, 2",
        ),
        ("pmin(id, 9), besag(graph)", EDGES + 1, "first 9 of the 12 regions"),
        ("pmin(id, 9) - 1, besag(graph)", ADJACENCY, "if the numbers do agree, write regions=0:11"),
        ("id, besag(graph, regions=rep(1:6, 2))", ADJACENCY, "repeats 1, 2"),
        ("id, besag(graph)", np.triu(ADJACENCY), "symmetric, but has 1 in row 0 and column 1"),
        ("id, besag(graph)", -ADJACENCY, "negative"),
        ("id, besag(graph)", 0 * ADJACENCY, "no two regions"),
        ("id, besag(graph)", ADJACENCY[:, :3], "its shape is (12, 3)"),
        ("name, besag(graph)", pd.DataFrame(ADJACENCY, NAMES, NAMES[::-1]), "the same order"),
        ("id, besag(graph)", shapely.centroid(POLYGONS), "no polygon in its rows 0, 1"),
        ("id, besag(graph)", "map.adj", "read the file first"),
        ("id, besag(graph), noise_nig()", ADJACENCY, "takes no noise="),
        ("id, model='besag', graph=graph, constr=FALSE", ADJACENCY, "constr = FALSE is not"),
        ("id, bym2(graph, mixing=1)", ADJACENCY, "strictly between 0 and 1"),
        ("id, precision(graph)", np.diag(ADJACENCY.sum(0)) - ADJACENCY, "not positive definite"),
        ("id, precision(graph)", np.eye(12) + ADJACENCY, "not positive definite"),
        ("id, precision(graph, c(1, 1))", np.eye(12), "2 columns for 12 nodes"),
    ],
)
def test_a_graph_that_does_not_suit_the_data_is_named(term, graph, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        given(f"f({term})", graph=graph)


def constrained_covariance(Q, constraints):
    N = linalg.null_space(constraints)
    return N @ np.linalg.solve(N.T @ Q @ N, N.T)


@pytest.mark.parametrize("seed", range(6))
def test_any_precision_with_any_constraints_has_its_dense_law(seed):
    rng = np.random.default_rng(seed)
    n = 25
    differences = np.diff(np.eye(n), seed % 2 + 1, axis=0)  # only the first is diagonally dominant
    Q = differences.T * rng.uniform(0.5, 2, len(differences)) @ differences
    sparse_row = (rng.random(n) < 0.4) * 10 ** rng.uniform(-6, 0, n)
    constraints = np.array([np.ones(n), np.arange(n), sparse_row, 3 * np.ones(n)])
    data = {"id": np.arange(n), "y": rng.normal(size=n)}
    fit = given("f(id, precision(Q, C, sigma=0.5))", data, Q=Q, C=constraints)
    covariance = constrained_covariance(Q, constraints) / 4
    assert fit.llf == pytest.approx(normal_loglik(data["y"], covariance), abs=1e-7)


def test_a_product_with_uneven_weights_and_one_of_two_graphs():
    times = np.array([0.0, 0.5, 3.0])
    data = pd.DataFrame({"t": np.repeat(times, 12), "id": np.tile(range(12), 3)})
    data["y"] = np.random.default_rng(1).normal(size=36)
    path = np.eye(3, k=1) + np.eye(3, k=-1)
    for first, covariance in [
        ("ou(theta=0.4)", dense.covariance(ng.f(times, ng.ou(theta=0.4)))),
        ("besag(path, regions=times)", scaled_covariance(path)),
    ]:
        term = f"f(list(t, id), tp({first}, besag(graph)))"
        fit = given(term, data, graph=ADJACENCY, path=path, times=times)
        expected = normal_loglik(data.y, np.kron(covariance, scaled_covariance(ADJACENCY)))
        assert fit.llf == pytest.approx(expected) and fit.n_params == 2 + first.startswith("ou")


@pytest.mark.parametrize(("pattern", "end"), [("trend", 1), ("checks", 0)])
def test_mixing_at_either_end_has_an_interval_from_that_end(pattern, end):
    x, y = np.mgrid[:7, :7].reshape(2, -1)
    graph = abs(x - x[:, None]) + abs(y - y[:, None]) == 1
    field = np.sin(x / 2) + y / 3 if pattern == "trend" else (x + y) % 2
    response = np.tile(field, 3) + np.random.default_rng(1).normal(0, 0.5, 147)
    data = {"y": response, "id": np.arange(147) % 49}
    fit = ng.ngme("y ~ f(id, bym2(graph), name='w')", data, env={"graph": graph})
    limits = fit.conf_int()
    assert fit.converged and fit.params["w.mixing"] == pytest.approx(end, abs=1e-4)
    assert limits.loc["w.mixing", end] == pytest.approx(end, abs=1e-6)
    assert 0.02 < abs(limits.loc["w.mixing", 1 - end] - end) < 0.5
    assert 0 < limits.loc["w.sigma", 0] < fit.params["w.sigma"] < limits.loc["w.sigma", 1] < 2


def test_regions_without_data_are_listed():
    fit = given(
        "f(name, besag(graph, regions=names))", DATA[DATA.name > "b"], graph=ADJACENCY, names=NAMES
    )
    assert "without data: b, a" in str(fit)
    assert "without data" not in str(given("f(id, besag(graph))", graph=ADJACENCY))
