"""How far R's stochastic fits scatter over seeds: ``python -m parity.spread [PATTERN]``.

It needs R with ngme2. Each case runs with three more seeds than its recorded one. The table gives
the root mean square of R's distance from our estimate, in standard errors, for the worst parameter.
"""

import re
import sys
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd

from parity.case import Case, Given
from parity.cases.fits import CASES
from parity.live import ask
from parity.recordings import as_answer, recorded
from parity.tolerances import StandardErrors

SEEDS = 2, 3, 4


def row(case: Case) -> str | None:
    """Return the line of the table, unless the case's build of ngme2 is not installed."""
    runs = [replace(case, name=str(k), r=case.r.replace("seed = 1", f"seed = {k}")) for k in SEEDS]
    answers = [as_answer(raw) for raw in ask(case.source, runs).values()]
    if not answers:
        return None
    ours = case.python(Given(**answers[0].given))
    free = {name: own for name, own in ours.items() if own.error}
    gaps = pd.DataFrame(
        {name: (each.value[name] - own.value) / own.error for name, own in free.items()}
        for each in [recorded(case), *answers]
    )
    cells = np.sqrt((gaps**2).mean()).max(), gaps.std().max(), gaps.abs().max(axis=None)
    return f"| {case.name} | {' | '.join(f'{cell:.2f}' for cell in cells)} |"


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print("| case | root mean square | sd | largest |", "|---|--:|--:|--:|", sep="\n")
    for fit_case in CASES:
        is_stochastic = isinstance(fit_case.tolerance, StandardErrors) and not fit_case.difference
        is_chosen = re.search(sys.argv[1] if sys.argv[1:] else "", fit_case.name)
        if is_stochastic and is_chosen and (line := row(fit_case)):
            print(line, flush=True)
