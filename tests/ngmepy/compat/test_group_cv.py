"""Scores by fold, against the conditional normal law."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import ngmepy as ng

N = 30
RHO = 0.7
NOISE = 0.5
T = np.arange(N)
Y = np.random.default_rng(1).normal(size=N)
COVARIANCE = RHO ** np.abs(T[:, None] - T) / (1 - RHO**2) + NOISE**2 * np.eye(N)
TEST = [np.array([3, 4, 5]), np.array([20])]
TRAIN = [np.setdiff1d(T, np.arange(2, 7)), np.setdiff1d(T, [20])]


def given(rho=RHO):
    return ng.ngme(
        f"y ~ 0 + f(t, model = ar1(rho = {rho}), noise = noise_normal(sigma = 1))",
        {"y": Y, "t": T},
        ng.noise_normal(sigma=NOISE),
        ng.control_opt(estimation=False),
    )


def test_each_fold_has_the_scores_of_its_conditional_law():
    table = ng.group_cv(given(), test_idx=TEST, train_idx=TRAIN, refit=False, n_q=10)
    assert table[["group", "size", "n_held_out"]].to_numpy().tolist() == [[1, 3, 5], [2, 1, 1]]
    for (_, row), test, train in zip(table.iterrows(), TEST, TRAIN, strict=True):
        cross = COVARIANCE[np.ix_(train, test)]
        weights = np.linalg.solve(COVARIANCE[np.ix_(train, train)], cross)
        mean = Y[train] @ weights
        sd = np.sqrt(COVARIANCE[test, test] - (cross * weights).sum(axis=0))
        expected = {
            "mean": mean.mean(),
            "sd": sd.mean(),
            "MSE": np.mean((Y[test] - mean) ** 2),
            "log_score": stats.norm(mean, sd).logpdf(Y[test]).sum(),
        }
        assert row[list(expected)].to_dict() == pytest.approx(expected)
    assert_allclose(table.mean_scores["MSE"], table["MSE"].mean())


def test_models_and_transforms_share_their_folds():
    fits = {"a": given(), "b": given(0.2)}
    transforms = {"plain": lambda y: y, "double": lambda y: 2 * y}
    tables = ng.group_cv(fits, k=3, transform=transforms, refit=False)
    assert {name: list(each) for name, each in tables.items()} == {
        "plain": ["a", "b"],
        "double": ["a", "b"],
    }
    assert_allclose(tables["double"]["b"]["MSE"], 4 * tables["plain"]["b"]["MSE"], rtol=0.1)
    assert not np.allclose(tables["plain"]["a"]["MSE"], tables["plain"]["b"]["MSE"])


def test_an_argument_of_cross_validation_alone_is_an_error():
    with pytest.raises(ValueError, match="group_cv has no metric"):
        ng.group_cv(given(), metric=sum)
