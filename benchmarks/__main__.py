"""Time the registered cases, each in a fresh process, and print a Markdown table."""

import argparse
import multiprocessing
import re
from concurrent.futures import ProcessPoolExecutor

from benchmarks.case import CASES, Case
from benchmarks.measure import load_cases, measure


def remarks(case: Case, size: int, timed: dict[tuple[str, int], float]) -> str:
    cpu, notes = timed[case.name, size], []
    if position := case.sizes.index(size):
        before = case.sizes[position - 1]
        notes.append(f"{cpu / timed[case.name, before]:.1f}x the time for {size / before:.3g}x")
    if size == case.sizes[-1] and case.target:
        notes.append(f"target {case.target:g} s {'met' if cpu <= case.target else 'MISSED'}")
    if size == case.sizes[-1] and case.r_seconds:
        notes.append(f"R (recorded) {case.r_seconds:g} s, {case.r_seconds / cpu:,.0f}x ours")
    if case.peer_of and (case.peer_of, size) in timed:
        notes.append(f"{cpu / timed[case.peer_of, size]:.1f}x ours")
    return "; ".join(notes)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="regular expression for case names")
    parser.add_argument("--small", action="store_true", help="only the first size of each case")
    options = parser.parse_args()
    load_cases()
    print("| case | size | CPU s | wall s | peak MB | remarks |\n|---|--:|--:|--:|--:|---|")
    timed: dict[tuple[str, int], float] = {}
    for case in (case for name, case in CASES.items() if re.search(options.pattern, name)):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            for size in case.sizes[:1] if options.small else case.sizes:
                try:
                    cpu, wall, peak = pool.submit(measure, case.name, size).result()
                except (ImportError, FileNotFoundError) as error:
                    print(f"| {case.name} | | | | | skipped: {error} |", flush=True)
                    break
                timed[case.name, size] = cpu
                row = f"{case.name} | {size:,} | {cpu:.3g} | {wall:.3g} | {peak:.0f}"
                print(f"| {row} | {remarks(case, size, timed)} |", flush=True)


if __name__ == "__main__":
    main()
