"""Save files of each kind with release 0.1.0, and beside each what that release says of it."""

import sys
import warnings
from pathlib import Path

import numpy as np

ROWS = 96
STEPS = 3  # what is kept matters here, and not how well it was estimated
SCENARIO = {"magnitude": 6.2, "distance": 25, "vs30": 400, "seed": 1}
THETA = {"mu": 0.5, "K": 0.8, "alpha": 1.5, "c": 0.05, "p": 1.2}


def ngmepy_answers(fit, **conditional):
    predicted = fit.predict(seed=1, **conditional)
    answers = {"names": fit.params.index, "params": fit.params, "bse": fit.bse}
    return answers | {"mean": predicted.mean, "sd": predicted.sd, "llf": fit.llf}


def etaspy_answers(fit):
    import etaspy

    return {
        "params": fit.params,
        "bse": fit.bse,
        "limits": fit.conf_int(),
        "beta": fit.beta,
        "branching ratio": fit.branching_ratio,
        "draws": fit.parameter_sets(50, seed=1),
        "transformed times": etaspy.residuals(fit).tau,
    }


def gansynth_answers(model):
    import gansynth

    draws = [gansynth.generate(model=model, baseline=each, **SCENARIO)[0] for each in (False, True)]
    network, baseline = (getattr(draw, "acc", draw) for draw in draws)
    return {"network": network, "baseline": baseline, "history": model.history}


def ngmepy_files():
    import ngmepy as ng
    from tests.ngmepy import zoo

    for name, case in zoo.CASES.items():
        data, truth = zoo.simulated(name, ROWS, seed=1)
        if name in zoo.GAUSSIAN:
            truth = zoo.call(case, data, truth=True, control_opt=ng.control_opt(iterations=STEPS))
        yield name, truth, ngmepy_answers(truth)
    fit = zoo.fitted("nig", ROWS, seed=1)[1]
    yield "estimated nig", fit, ngmepy_answers(fit)


def etaspy_files():
    import etaspy

    events = etaspy.generate_temporal_ETAS_synthetic(THETA, 2.3, 2.5, 0, 300, format="df", seed=1)
    window = events, 2.5, 0, 300
    links = {"alpha": lambda z: etaspy.unif_t(z, 0, 3)}
    steps = {"ts": [0, 100], "mc": [3.0, 2.5]}
    fits = {
        "exact": etaspy.Temporal_ETAS(*window, ess=200, seed=1),
        "links": etaspy.Temporal_ETAS(*window, links, ess=200, seed=1),
        "inlabru": etaspy.Temporal_ETAS(*window, method="inlabru", seed=1),
        "helmstetter": etaspy.Temporal_ETAS(*window, completeness="helmstetter", ess=200, seed=1),
        "steps": etaspy.Temporal_ETAS(*window, completeness=steps, ess=200, seed=1),
        "mle": etaspy.fit_mle(*window),
        "mle with p fixed": etaspy.fit_mle(*window, fixed={"p": 1.2}),
    }
    for name, fit in fits.items():
        yield name, fit, etaspy_answers(fit)


def gansynth_files():
    import gansynth
    from tests.gansynth.conftest import simulate

    records = simulate(12, 3, seed=0)
    kinds = {
        "spectral": {},
        "waveform": {"representation": "waveform", "depth": 3},
        "fourier": {"representation": "waveform", "depth": 3, "fourier": True},
        "voxel": {"representation": "voxel", "size": 8},
    }
    for name, options in kinds.items():
        model = gansynth.train(records, steps=STEPS, batch_size=4, seed=1, **options)
        yield name, model, gansynth_answers(model)
    shipped = gansynth.load_model()
    yield "shipped", shipped, gansynth_answers(shipped)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    files = {"ngmepy": ngmepy_files, "etaspy": etaspy_files, "gansynth": gansynth_files}
    for name, result, answers in files[sys.argv[1]]():
        result.save(Path(f"{name}.saved"))
        np.savez(
            name, **{key: np.array(np.asarray(value).tolist()) for key, value in answers.items()}
        )
