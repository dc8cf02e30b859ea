"""Time the registered cases, each in a fresh process, and print a Markdown table."""

import argparse
import multiprocessing
import re
from concurrent.futures import ProcessPoolExecutor
from itertools import pairwise, repeat

from benchmarks.case import CASES, Case
from benchmarks.measure import Timing, load_cases, measure

HEADER = """| case | sizes | CPU s | wall s | peak MB | growth | remarks |
|---|--:|--:|--:|--:|--:|---|"""


def remarks(case: Case, timed: dict[str, dict[int, Timing]]) -> str:
    own, theirs, notes = timed[case.name], timed.get(case.peer_of or "", {}), []
    if last := own.get(case.sizes[-1]):
        if case.target:
            verdict = "met" if last.cpu <= case.target else "MISSED"
            notes.append(f"target {case.target:g} s {verdict}")
        if case.r_seconds:
            ratio = case.r_seconds / last.cpu
            notes.append(f"R (recorded) {case.r_seconds:g} s, {ratio:,.0f}x ours")
    if ratios := [f"{own[n].cpu / theirs[n].cpu:,.1f}x" for n in own if n in theirs]:
        notes.append(f"{' / '.join(ratios)} ours")
    return "; ".join(notes)


def row(case: Case, timed: dict[str, dict[int, Timing]]) -> str:
    """Return a line of the table; wall time and memory are those of the largest size."""
    own = timed[case.name]
    seconds, last = [each.cpu for each in own.values()], own[max(own)]
    cells = (
        case.name,
        " / ".join(f"{n:,}" for n in own),
        " / ".join(f"{each:.3g}" for each in seconds),
        f"{last.wall:.3g}",
        f"{last.megabytes:.0f}",
        " / ".join(f"{after / before:.1f}" for before, after in pairwise(seconds)),
        remarks(case, timed),
    )
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="regular expression for case names")
    parser.add_argument("--small", action="store_true", help="only the first size of each case")
    options = parser.parse_args()
    load_cases()
    print(HEADER)
    timed: dict[str, dict[int, Timing]] = {}
    for case in (case for name, case in CASES.items() if re.search(options.pattern, name)):
        sizes = case.sizes[:1] if options.small else case.sizes
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            try:
                timings = pool.map(measure, repeat(case.name), sizes)
                timed[case.name] = dict(zip(sizes, timings, strict=True))
            except (ImportError, FileNotFoundError) as error:
                print(f"| {case.name} | | | | | | skipped: {error} |", flush=True)
            else:
                print(row(case, timed), flush=True)


if __name__ == "__main__":
    main()
