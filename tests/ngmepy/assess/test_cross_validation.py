import joblib
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import integrate, stats

import ngmepy as ng
from ngmepy.assess.rules import COLUMNS, mixture_scores
from tests.ngmepy import dense, zoo

pytestmark = pytest.mark.filterwarnings("ignore::ngmepy.IdentifiabilityWarning")
AR = "y ~ x + f(t, model='ar1')"


def junk(rng):
    data = pd.DataFrame(rng.normal(size=(100, 10))).add_prefix("x")
    formula = "y ~ " + " + ".join(data)
    data["y"] = rng.normal(size=100)
    return {"null": ng.ngme("y ~ 1", data), "junk": ng.ngme(formula, data)}


@pytest.mark.parametrize("kind", ["k-fold", "loo"])
def test_covariates_of_pure_noise_lose_unless_the_parameters_are_kept(kind):
    wins = {True: 0, False: 0}
    for fits in map(junk, np.random.default_rng(1).spawn(10)):
        for refit in wins:
            scores = ng.cross_validation(fits, kind, seed=1, refit=refit).mean_scores.CRPS
            wins[refit] += scores.junk < scores.null
    assert wins[True] <= 2 and wins[False] == 10


def test_a_fold_predicts_as_a_fit_to_its_training_rows_does():
    data = zoo.simulated("ar1", 80, seed=1)[0]
    test = np.arange(0, 80, 4)
    found = ng.cross_validation(ng.ngme(AR, data), "custom", test_idx=test, keep_pred=True)
    expected = ng.ngme(AR, data.assign(y=data.y.mask(data.index.isin(test)))).predict()
    assert abs((found.predictions["mean"] - expected.mean[test]) / expected.sd[test]).max() < 0.02


@pytest.mark.parametrize(("family", "tolerance"), [("normal", 1e-4), ("nig", 0.15)])
def test_held_out_responses_do_not_move_their_predictions(family, tolerance):
    data = zoo.simulated("nig regression", 120, seed=1)[0]

    def predicted(shift, refit):
        fit = ng.ngme("y ~ x", data.assign(y=data.y + shift * (data.index < 40)), family, seed=1)
        options = {"test_idx": range(40), "keep_pred": True, "refit": refit}
        return ng.cross_validation(fit, "custom", seed=1, **options).predictions["mean"].mean()

    assert abs(predicted(3, True) - predicted(0, True)) < tolerance
    assert predicted(3, False) - predicted(0, False) > 0.7


def test_leaving_one_out_of_a_regression_gives_the_press_residuals():
    data = zoo.inputs(40)[0]
    exact = smf.ols("y ~ x + s", data).fit().get_influence()
    found = ng.cross_validation(ng.ngme("y ~ x + s", data), "loo", keep_pred=True).predictions
    np.testing.assert_allclose(found.y - found["mean"], exact.resid_press)


def test_leaving_one_out_approximates_a_refit_for_every_row():
    fit = ng.ngme(AR, zoo.simulated("ar1", 40, seed=1)[0])
    exact = ng.cross_validation(fit, k=40).mean_scores.to_numpy()
    found, kept = (ng.cross_validation(fit, "loo", refit=x).mean_scores for x in (True, False))
    assert (abs(found - exact) < 0.3 * abs(kept - exact)).all(axis=None)


@pytest.mark.parametrize("kind", ["k-fold", "loo"])
def test_a_level_that_only_a_test_row_has_does_not_give_that_row_away(kind):
    data = zoo.inputs(40)[0].copy()
    data.loc[7, ["g", "y"]] = "lone", 50.0
    with pytest.warns(ng.NgmeWarning, match="effect of g, as"):
        found = ng.cross_validation(ng.ngme("y ~ g", data), kind, seed=1, keep_pred=True)
    assert sorted(found.predictions.row) == list(range(40))
    assert abs(found.predictions.set_index("row")["mean"][7]) < 1


@pytest.mark.parametrize("kind", ["k-fold", "loo"])
@pytest.mark.parametrize("walk", ["", " + f(t, model='rw1')"])
def test_a_lost_level_gets_the_average_effect_whatever_the_contrasts(kind, walk):
    rng = np.random.default_rng(1)
    g = np.append(np.arange(59) % 15, 15)
    data = pd.DataFrame({"g": g, "t": np.arange(60), "x": rng.normal(size=60)})
    data["y"] = 100 + rng.normal(size=16)[g] + 5 * data.x + rng.normal(size=60).cumsum() / 3
    predictions = []
    for coding in "factor(g)", "0 + factor(g)", "relevel(factor(g), '15')", "C(g, sum)":
        fit = ng.ngme(f"y ~ {coding} + x{walk}", data)
        with pytest.warns(ng.NgmeWarning, match="its average"):
            found = ng.cross_validation(fit, kind, k=3, seed=1, keep_pred=True).predictions
        predictions.append(found.set_index("row")["mean"][59])
    np.testing.assert_allclose(predictions, predictions[0], atol=0.01)
    if kind == "loo" and not walk:
        others = data[:59]
        exact = smf.ols("y ~ C(g) + x", others).fit().predict(others.assign(x=data.x[59])).mean()
        assert predictions[0] == pytest.approx(exact)


def test_too_few_training_rows_are_refused():
    fit = ng.ngme(AR, zoo.inputs(40)[0])
    with pytest.raises(ValueError, match="2 training rows, too few to refit 2 fixed effects"):
        ng.cross_validation(fit, "custom", test_idx=[5], train_idx=[0, 1])


def test_the_score_of_a_mixture_is_the_integral_that_defines_it():
    means, sds, weights = np.array([[-1, 0.5, 2], [0.5, 1, 3], [0.2, 0.5, 0.3]])

    def squared_gap(x):
        return (weights @ stats.norm.cdf(x, means, sds) - (x >= 0.3)) ** 2

    crps = integrate.quad(squared_gap, -40, 40, points=[0.3])[0]
    found = mixture_scores(
        np.array([0.3]), 0.3 - means[:, None], sds[:, None] ** 2, weights[:, None]
    )
    assert found[0, COLUMNS.index("CRPS")] == pytest.approx(crps)


def test_the_multiprocessing_backend_gives_the_serial_scores():
    data = zoo.simulated("nig regression", 60, seed=1)[0]
    fits = [ng.ngme(AR, data), ng.ngme("y ~ x", data, "nig", seed=1)]
    options = {"seed": 1, "k": 2, "n_gibbs_samples": 10}
    serial = ng.cross_validation(fits, **options).mean_scores
    with joblib.parallel_config("multiprocessing", n_jobs=2):
        found = ng.cross_validation(fits, **options).mean_scores
    np.testing.assert_allclose(found, serial, rtol=1e-6)


@pytest.mark.parametrize("name", ["ar1", "bv_normal", "known V"])
def test_gaussian_cross_validation_is_the_dense_one(name):
    data, fit = zoo.simulated(name, 24, seed=6)
    kept = ng.cross_validation(fit, "loo", keep_pred=True)
    mean, variance = np.hstack(
        [dense.conditional(fit, np.delete(range(24), k), [k], True) for k in range(24)]
    )
    sd = np.sqrt(variance)
    crps = stats.foldnorm(abs(data.y - mean) / sd, scale=sd).mean() - sd / np.sqrt(np.pi)
    np.testing.assert_allclose(kept.predictions[["mean", "CRPS"]].T, [mean, crps], atol=1e-8)
    assert kept.mean_scores.CRPS.mean() == pytest.approx(crps.mean()) and not kept.sd_scores.any(
        axis=None
    )


def test_splits_are_what_they_say_and_serve_all_models():
    data, fit = zoo.simulated("ar1", 60, seed=7)
    fits = {"ar": fit, "flat": ng.ngme("y ~ x", data)}

    def rows(kind, **options):
        found = ng.cross_validation(fits, kind, seed=1, keep_pred=True, **options)
        first, second = (
            part.groupby("split").row.agg(list).tolist()
            for _, part in found.predictions.groupby("model")
        )
        assert first == second and list(found.mean_scores.index) == ["ar", "flat"]
        return first, found

    folds, found = rows("k-fold", k=4)
    assert (
        sorted(np.ravel(folds)) == list(range(60)) and (found.mean_scores.diff().iloc[1] > 0).all()
    )
    assert np.shape(rows("lpo", percent=0.1, times=3)[0]) == (3, 6)
    periods, found = rows("forward", k=2)
    assert periods == [list(range(20, 40)), list(range(40, 60))]
    np.testing.assert_allclose(
        found.predictions["mean"][:20], dense.conditional(fit, range(20), periods[0])[0]
    )
