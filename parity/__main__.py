"""The command line."""

import argparse
import re
import sys
from collections import Counter
from collections.abc import Sequence

from parity import live, page
from parity.case import Case
from parity.cases import CASES
from parity.judge import Result, Verdict, judge
from parity.mistakes import MISTAKES
from parity.recordings import SHARED, as_answer, record
from parity.sources import SOURCES


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "python -m parity", description="Compare our numbers with R's."
    )
    add, names = parser.add_argument, {"nargs": "+", "choices": SOURCES, "metavar": "SOURCE"}
    add("-k", default="", metavar="PATTERN", help="only the cases whose names match")
    add("--source", help=f"only the cases answered by some of: {', '.join(SOURCES)}", **names)  # type: ignore[arg-type]
    mode = parser.add_mutually_exclusive_group().add_argument
    mode("--recorded", action="store_true", help="use the recordings even if R is installed")
    mode("--live", action="store_true", help="fail any case that does not run live")
    mode("--record", action="store_true", help="as --live, and record R's answers afresh")
    add("--long", action="store_true", help="run the long fits on ../shared live too")
    add("--page", action="store_true", help="write docs/compatibility.md")
    return parser


def _line(result: Result) -> str:
    gap, tolerance = result.to_exact or result.to_r, result.case.tolerance
    parts = [f"{gap.size:.2g} (limit {tolerance.limit:g} {tolerance.unit})"] if gap else []
    if result.mode == "live" and result.answer and result.answer.cpu_s >= 1:
        parts.append(f"[R: {result.answer.cpu_s:.0f} s of CPU]")
    detail = " ".join([*parts, result.note]).strip()
    return f"{result.verdict:<18} {result.mode:<8} {result.case.name:<46} {detail}"


def _run(cases: Sequence[Case], options: argparse.Namespace) -> list[Result]:
    results = []
    for source in SOURCES.values():
        own = [case for case in cases if case.source == source]
        wanted = [case for case in own if not case.reference or (options.long and SHARED.exists())]
        answers = {} if options.recorded else live.ask(source, wanted)
        if options.record and answers:
            record(source, answers, CASES)
        for case in own:
            if case.name in answers:
                result = judge(case, as_answer(answers[case.name]))
            elif (options.live or options.record) and case in wanted:
                note = f"not live: needs rpy2, R on the PATH and {', '.join(source.packages)}"
                result = Result(case, "none", Verdict.FAILED, note=note)
            else:
                result = judge(case)
            print(_line(result), flush=True)
            results.append(result)
    return results


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the suite, and return 1 if a case failed or a planted mistake went unnoticed."""
    parser = _parser()
    options = parser.parse_args(arguments)
    cases = [
        case
        for case in CASES
        if re.search(options.k, case.name) and case.source.name in (options.source or SOURCES)
    ]
    if not cases:
        parser.error("no case matches")
    if options.page and len(cases) < len(CASES):
        parser.error("--page needs every case")
    try:
        results = _run(cases, options)
    except live.RStopped as error:
        parser.exit(1, f"{error}\nWith R 4.2, install rpy2 3.5. --recorded runs without R.\n")
    passed = {r.case.name: r for r in results if r.verdict in (Verdict.AGREES, Verdict.DIFFERS)}
    tried = [mistake for mistake in MISTAKES if mistake.case in passed]
    missed = [mistake for mistake in tried if not mistake.caught(passed[mistake.case])]

    print()
    for version in sorted({f"{r.mode}: {r.answer.version}" for r in results if r.answer}):
        print(version)
    for (verdict, mode), count in sorted(Counter((r.verdict, r.mode) for r in results).items()):
        print(f"{count:>4} {verdict}" + f", {mode}" * (mode != "none"))
    print(f"{len(tried) - len(missed):>4} of {len(tried)} planted mistakes caught")
    for mistake in missed:
        print(f"MISSED in {mistake.case}: {mistake}")
    if options.page:
        if missed or any(result.answer is None for result in results):
            parser.exit(1, "no page: every case must run, and every mistake be caught\n")
        page.PATH.write_text(page.text(results))
    return int(bool(missed) or any(result.verdict == Verdict.FAILED for result in results))


if __name__ == "__main__":
    sys.exit(main())
