"""How much the time of a posterior varies between real sequences of one size.

Run as ``python -m benchmarks.etaspy.posterior_times``. Each sequence is fitted a week after its
mainshock, with its history. The median time for a size is a line fitted by least absolute error.
"""

import time
from typing import Any

import numpy as np
import pandas as pd
import statsmodels.api as sm

from benchmarks.case import SHARED
from tests.etaspy.sequences import Sequence, read_sequences

DAYS = 7
MODELS: dict[str, dict[str, Any]] = {
    "default": {},
    "R's": {"link_functions": {}, "completeness": None},
}


def spread(sequences: list[Sequence], options: dict[str, Any]) -> pd.Series:
    """Return the median CPU seconds, and multiples of the median for the size."""
    sequences[0].fit(DAYS, history=True, **options)  # compiles
    sizes = []
    seconds = []
    for sequence in sequences:
        started = time.process_time()
        fit = sequence.fit(DAYS, history=True, seed=1, **options)
        seconds.append(time.process_time() - started)
        sizes.append(len(fit.data.ts))
    usual = sm.QuantReg(np.array(seconds), sm.add_constant(sizes)).fit().fittedvalues
    multiples = pd.Series(seconds / usual)
    slowest = multiples.nlargest(len(multiples) // 10)
    return pd.Series(
        {
            "median seconds": np.median(seconds),
            "slowest tenth, least": slowest.min(),
            "mean": slowest.mean(),
            "most": slowest.max(),
        }
    )


if __name__ == "__main__":
    found = list(read_sequences(SHARED / "data" / "aftershock_sequences"))
    table = pd.DataFrame({name: spread(found, options) for name, options in MODELS.items()})
    print(table.T.round(2).to_string())
