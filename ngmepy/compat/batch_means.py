"""The error of the average of an optimiser's path, from batches of growing length."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from _fieldquake.checks import flag, number, numbers, whole
from _fieldquake.names import checked_keywords
from ngmepy.compat.intervals import Intervals, normal_intervals


@dataclass(frozen=True)
class BatchMeans:
    """The `mean` of `n_eff` iterates, whose covariance is `covariance` / `n_eff`."""

    mean: pd.Series
    covariance: pd.DataFrame
    n_eff: int
    batch_sizes: np.ndarray


@checked_keywords
def batch_means_estimator(
    trajectory: ArrayLike,
    alpha: float = 0.501,
    M: int | None = None,
    N: float | None = None,
    drop_burnin: bool = True,
    burnin_iter: int = 0,
) -> BatchMeans:
    """Estimate the long-run covariance of iterates whose steps shrink as t^-alpha.

    Batch k = 0, ..., M ends at iterate ((k + 1) N)^(1 / (1 - alpha)). With sizes n_k and means
    m_k, the estimate is the average over the batches of n_k (m_k - m) (m_k - m)'.

    Parameters
    ----------
    trajectory : array_like or DataFrame
        A row for each of n iterates, and a column for each parameter.
    alpha : float
        Between 1/2 and 1.
    M, N : optional
        By default n^((1 - alpha) / 2) rounded down, and n^(1 - alpha) / (M + 1).
    drop_burnin : bool
        Leave out batch 0.
    burnin_iter : int
        Iterates to drop before the batches are cut.

    Returns
    -------
    BatchMeans

    References
    ----------
    Chen, Lee, Tong and Zhang (2020). Statistical inference for model parameters in stochastic
    gradient descent. Annals of Statistics 48, 251-273.
    """
    path = pd.DataFrame(trajectory).iloc[whole(burnin_iter, "burnin_iter", 0) :]
    numbers(path.to_numpy().ravel(), "trajectory")
    n = len(path)
    power = 1 - number(alpha, "alpha", 0.5, 1)
    M = int(n ** (power / 2)) if M is None else whole(M, "M")
    N = n**power / (M + 1) if N is None else number(N, "N", 0)
    ends = np.floor((N * np.arange(1, M + 1)) ** (1 / power)).clip(min=1)
    batch = np.searchsorted(ends, np.arange(n), side="right")
    kept = batch >= flag(drop_burnin, "drop_burnin")
    batches = path[kept].groupby(batch[kept])
    if len(batches) < 2:
        raise ValueError(f"{n} iterates make fewer than two batches; give more, or a larger M")
    sizes = batches.size()
    mean = path[kept].mean()
    centred = batches.mean() - mean
    covariance = centred.T @ centred.mul(sizes, axis=0) / len(batches)
    return BatchMeans(mean, covariance, int(sizes.sum()), sizes.to_numpy())


@checked_keywords
def batch_means_ci(
    chain_trajectories: ArrayLike | Sequence[ArrayLike],
    level: float = 0.95,
    alpha: float = 0.501,
    M: int | None = None,
    N: float | None = None,
    drop_burnin: bool = True,
    burnin_iter: int = 0,
) -> Intervals:
    """Return normal intervals for the limit of the average of several paths.

    Parameters
    ----------
    chain_trajectories : list of array_like
        Independent paths, or just one.
    level : float
    alpha, M, N, drop_burnin, burnin_iter
        As for `batch_means_estimator`.

    Returns
    -------
    Intervals
        Their `covariance` is that of the estimates: ngme2's over the number of iterates.
    """
    is_list = isinstance(chain_trajectories, list | tuple)
    paths: Any = chain_trajectories if is_list else [chain_trajectories]
    chains = [batch_means_estimator(path, alpha, M, N, drop_burnin, burnin_iter) for path in paths]
    if not chains or any(not each.mean.index.equals(chains[0].mean.index) for each in chains):
        raise ValueError("chain_trajectories must hold paths of the same parameters")
    mean = sum(each.mean for each in chains) / len(chains)
    covariance = sum(each.covariance / each.n_eff for each in chains) / len(chains) ** 2
    return normal_intervals(mean, covariance, level)
