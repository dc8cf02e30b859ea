"""Time glmmTMB and sdmTMB beside us: ``python -m benchmarks.ngmepy.response_peers [PATTERN]``.

Each side is timed around its call to fit, with standard errors, once it has made a first fit. A
peer that ``Rscript`` cannot load is skipped.
"""

import json
import re
import subprocess
import sys
import time
import warnings

from parity.cases.responses import REFERENCES, Reference
from parity.recordings import SHARED

RUNS = 5  # at most, of which the quickest counts
ENOUGH = 3.0  # CPU seconds, after which no further run is made
NO_NEWTON = ", control = sdmTMBcontrol(newton_loops = 0))"  # it only polishes the estimate


def peer_seconds(reference: Reference) -> float | None:
    """Return the least CPU time of the peer's fit, or None if it cannot run."""
    call = reference.r_fit()
    if reference.mesh:
        call = call.removesuffix(")") + NO_NEWTON
    code = f"""library({call.partition("(")[0]}); shared <- {json.dumps(str(SHARED))}
    {reference.r_inputs()}
    {reference.r_setup()}
    times <- c()
    while (length(times) < {RUNS} && sum(times) < {ENOUGH})
      times <- c(times, sum(system.time({call})[1:2]))
    cat(min(times))"""
    run = subprocess.run(["Rscript", "-"], input=code, capture_output=True, text=True, check=False)
    return None if run.returncode else float(run.stdout.split()[-1])


def our_seconds(reference: Reference) -> float:
    """Return the least CPU time of our fit."""
    given = reference.inputs()
    times: list[float] = []
    while len(times) < 2 or (len(times) < RUNS and sum(times) < ENOUGH):
        start = time.process_time()
        reference.fit(given).bse  # noqa: B018
        times.append(time.process_time() - start)
    return min(times)


def main(pattern: str = "") -> None:
    warnings.simplefilter("ignore")
    print("| case | peer, CPU s | ours | times faster |\n|---|--:|--:|--:|")
    for reference in REFERENCES:
        peer = peer_seconds(reference) if re.search(pattern, reference.name) else None
        if peer is not None:
            ours = our_seconds(reference)
            print(f"| {reference.name} | {peer:.3g} | {ours:.3g} | {peer / ours:.1f} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
