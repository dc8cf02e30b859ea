"""What minibatch standard deviation and progressive growing do to mode collapse.

Run ``python -m benchmarks.gansynth_ablation``. Samples are compared by shape alone: spectra over
PGA and durations for `waveform`, and the cells themselves for `voxel`.

variety   the distance between two draws for one scenario, over that between two real records
coverage  the share of real records with a draw nearer than their fifth real neighbour
"""

import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

import gansynth
from benchmarks.gansynth_quality import corpus
from gansynth.conditions import Conditions
from gansynth.evaluation.scores import SPECTRA, log_measures

SETTINGS: dict[str, dict[str, Any]] = {
    "waveform": {"steps": 1000},
    "voxel": {"steps": 1000, "size": 16},
}
SEEDS = range(3)


def shapes(samples: Iterable[Any], representation: str) -> np.ndarray:
    if representation == "voxel":
        grids = (x if isinstance(x, np.ndarray) else gansynth.voxelize(x, 16) for x in samples)
        return np.array([grid.ravel() for grid in grids])
    measures = np.array([log_measures(record) for record in samples])
    measures[:, SPECTRA] -= measures[:, :1].copy()
    return measures


def collapse(
    model: gansynth.Model, real: np.ndarray, conditions: Conditions, baseline: bool = False
) -> tuple[float, float]:
    """Return variety and coverage."""
    name = model.representation.name
    metric: Any = "jaccard" if name == "voxel" else "euclidean"
    first, second = (shapes(model.draw(conditions, seed, baseline), name) for seed in (1, 2))
    among_real = cdist(real, real, metric)
    variety = cdist(first, second, metric).diagonal().mean() / among_real.mean()
    covered = cdist(real, first, metric).min(axis=1) < np.sort(among_real)[:, 5]
    return variety, covered.mean()


def main() -> None:
    records = corpus()
    scored = records[::2]
    conditions = Conditions.of(scored)
    print("| generator | minibatch std | growing | variety | coverage |\n|---|---|---|---|---|")
    for name, options in SETTINGS.items():
        real = shapes(scored, name)
        for std, growing in itertools.product((False, True), repeat=2):
            models = [
                gansynth.train(
                    records, name, minibatch_std=std, progressive=growing, seed=seed, **options
                )
                for seed in SEEDS
            ]
            results = np.array([collapse(model, real, conditions) for model in models])
            cells = [f"{x.mean():.2f} ({x.min():.2f}-{x.max():.2f})" for x in results.T]
            switches = ["on" if on else "off" for on in (std, growing)]
            print("|", " | ".join([name, *switches, *cells]), "|", flush=True)
        variety, coverage = collapse(models[0], real, conditions, baseline=True)
        print(f"| Gaussian baseline, as {name} | | | {variety:.2f} | {coverage:.2f} |", flush=True)


if __name__ == "__main__":
    main()
