"""Scores of several groups together, and rows that are named by their labels."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import ngmepy as ng

GIVEN = {"control_opt": ng.control_opt(estimation=False)}


@pytest.fixture(scope="module")
def shared_effect():
    """Two groups that share a standard normal effect at each time, under errors with sd 0.5."""
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"t": np.tile(np.arange(40), 2), "g": np.repeat(["a", "b"], 40)})
    data["y"] = rng.normal(size=40)[data.t] + rng.normal(0, 0.5, 80)
    fit = ng.ngme("y ~ 0 + f(t, model='iid')", data, ng.noise_normal(0.5), group="g", **GIVEN)
    return data.y.to_numpy().reshape(2, 40), fit


@pytest.mark.parametrize("kind", ["k-fold", "loo"])
def test_a_metric_is_scored_by_joint_draws(shared_effect, kind):
    (a, b), fit = shared_effect
    metrics = [lambda d: d["y"]["a"] - d["y"]["b"], lambda d: {"y": d["y"]["a"] + d["y"]["b"]}]
    options = {"seed": 1, "n_gibbs_samples": 60}
    found = ng.cross_validation([fit, fit], kind, metric=metrics, **options).mean_scores
    for crps, y, sd in zip(found.CRPS, (a - b, a + b), np.sqrt([0.5, 4.5]), strict=True):
        exact = stats.foldnorm(abs(y) / sd, scale=sd).mean() - sd / np.sqrt(np.pi)
        assert crps == pytest.approx(exact.mean(), rel=0.04)


def test_merged_groups_get_the_energy_score(shared_effect):
    y, fit = shared_effect
    options = {"merge_groups": True, "merged_group_name": "wind", "seed": 1}
    found = ng.cross_validation(fit, **options).mean_scores.loc["model_1_wind"]
    draws = np.random.default_rng(2).multivariate_normal([0, 0], 1 + np.eye(2) / 4, 20_000)
    E1 = np.linalg.norm(draws - y.T[:, None], axis=2).mean()
    E2 = np.sqrt(2) * np.linalg.norm(draws, axis=1).mean()
    assert pytest.approx(E1 - E2 / 2, rel=0.03) == found.CRPS
    assert pytest.approx((y**2).sum(axis=0).mean(), rel=0.03) == found.MSE


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"merge_groups": True, "type": "custom", "test_idx": [0, 1, 40]}, "{'a': 2, 'b': 1}"),
        ({"merge_groups": True, "metric": sum}, "not both"),
        ({"merged_group_name": "wind"}, "needs merge_groups"),
        ({"metric": [sum, sum]}, "one for each of the 1 fits"),
        ({"metric": lambda d: d["y"]}, "must return one number"),
    ],
)
def test_groups_that_cannot_be_scored_together_are_refused(shared_effect, options, message):
    with pytest.raises(ValueError, match=message):
        ng.cross_validation(shared_effect[1], **options)


def test_series_are_matched_on_their_index():
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"day": np.arange(30), "y": rng.normal(size=30)}, 100 + np.arange(30))
    fit = ng.ngme("y ~ 1", data)
    shuffled = data.sample(frac=1, random_state=1)

    def tested(kind, **options):
        return list(ng.cross_validation(fit, kind, keep_pred=True, **options).predictions.row)

    assert tested("forward", k=2, time=shuffled.day) == list(range(10, 30))
    for rows in shuffled.day < 4, [shuffled.day < 4], shuffled.index[shuffled.day < 4]:
        assert tested("custom", test_idx=rows) == [0, 1, 2, 3]
    with pytest.raises(ValueError, match="index of time does not match"):
        tested("forward", time=data.day.reset_index(drop=True))


def test_other_data_are_scored_with_the_parameters_of_the_fit():
    rng = np.random.default_rng(1)
    fit = ng.ngme("y ~ x", pd.DataFrame(rng.normal(size=(30, 2)), columns=["x", "y"]))
    other = pd.DataFrame(rng.normal(3, 1, (10, 2)), columns=["x", "y"])
    errors = other.y - fit.feff.iloc[0] - fit.feff.x * other.x
    found = ng.cross_validation(fit, data=other, seed=1).mean_scores
    assert found.MSE.item() == pytest.approx((errors**2).mean())


def test_only_sampled_scores_are_printed_with_their_errors(shared_effect):
    fit = shared_effect[1]
    assert "Monte Carlo" not in repr(ng.cross_validation(fit, seed=1))
    assert "Monte Carlo" in repr(ng.cross_validation(fit, seed=1, transform=np.exp))
