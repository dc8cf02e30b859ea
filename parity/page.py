"""Write the manual's compatibility page from the results of a run."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from string import Template

from parity.functions import COVERED, LATER, NOT_COMPARED, python_name
from parity.judge import Result, Verdict
from parity.mistakes import MISTAKES
from parity.recordings import ROOT
from parity.sources import ETAS, INLA, MAY, OCTOBER, SOURCES

PATH = ROOT / "docs" / "compatibility.md"


def _table(header: str, rows: Iterable[Iterable[object]]) -> str:
    titles = header.split(", ")
    lines = [titles, ["---"] * len(titles), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def _size(result: Result, size: float) -> str:
    unit = result.case.tolerance.unit
    return "identical" if size == 0 else f"{size:.{1 if size < 1e-3 else 2}g} {unit}"


def _agreement(name: str, results: Sequence[Result]) -> str:
    """Return the largest gap in each unit, and links to the function's deliberate differences."""
    own = [result for result in results if name in result.case.covers.split()]
    gaps = [(r.to_r.size, r) for r in own if r.to_r and r.verdict == Verdict.AGREES]
    largest = {
        r.case.tolerance.unit: _size(r, size) for size, r in sorted(gaps, key=lambda x: x[0])
    }
    parts = list(largest.values())
    if n := sum(result.verdict == Verdict.DIFFERS for result in own):
        parts.append(f"[{n} difference{'s' * (n > 1)}](#deliberate-differences)")
    parts += [f"**fails** `{r.case.name}`" for r in own if r.verdict == Verdict.FAILED]
    return "; ".join(parts) or f"not compared: {NOT_COMPARED.get(name, 'no build to run')}"


def _functions(names: Iterable[str], results: Sequence[Result]) -> str:
    rows = [
        (
            f"`{name}`",
            f"`{python}`" if (python := python_name(name)) else "none",
            sum(name in result.case.covers.split() for result in results),
            _agreement(name, results),
        )
        for name in sorted(names, key=lambda name: (name.lower(), name))
    ]
    return _table("R, Python, Cases, Largest gap to R", rows)


def _evidence(result: Result) -> str:
    answer, gap, exact = result.answer, result.to_r, result.to_exact
    assert answer and exact
    if gap is None:
        found = f'R stops with "{" ".join(str(answer.error).split())[:80]}"'
    else:
        found = f"{gap.where and f'`{gap.where}` in '}R: {gap.theirs}; ours: {gap.ours}"
    return f"{found}. To the exact answer: {_size(result, exact.size)}."


def _differences(results: Iterable[Result], fault: bool) -> str:
    rows = [
        (difference.what, _evidence(result), f"`{result.case.name}`")
        for result in results
        if result.verdict == Verdict.DIFFERS
        and (difference := result.case.difference)
        and difference.fault == fault
    ]
    return _table("Difference, Evidence, Case", rows)


def text(results: Sequence[Result]) -> str:
    """Return the page for a run in which every case ran."""
    answers = {result.case.name: result.answer for result in results if result.answer}
    exports = {s: set(answers[f"interface/exports_{s.name}"].value) for s in (MAY, OCTOBER, ETAS)}
    ngme2 = exports[MAY] | exports[OCTOBER]
    quakes = [result for result in results if result.case.source in (ETAS, INLA)]
    latent = [result for result in results if result.case.source not in (ETAS, INLA)]
    versions = Counter((r.case.source.name, r.answer.version, r.mode) for r in results if r.answer)
    tolerances = Counter(result.case.tolerance for result in results)
    verdicts = Counter(result.verdict for result in results)
    return Template(Path(__file__).with_name("compatibility.md.in").read_text()).substitute(
        total=len(results),
        agree=verdicts[Verdict.AGREES],
        differ=verdicts[Verdict.DIFFERS],
        failures=f" Failing: {n}." if (n := verdicts[Verdict.FAILED]) else "",
        ngme2=_functions(ngme2, results),
        later=_functions(LATER, results),
        etas=_functions(exports[ETAS], results),
        others=_functions(COVERED - ngme2 - exports[ETAS] - set(LATER), results),
        ngme2_faults=_differences(latent, fault=True),
        etas_faults=_differences(quakes, fault=True),
        choices=_differences(results, fault=False),
        versions=_table(
            "Source, Versions, Mode, Cases",
            (
                (f"`{name}`", version, mode, count)
                for source in SOURCES
                for (name, version, mode), count in versions.items()
                if name == source
            ),
        ),
        tolerances=_table(
            "Limit, Reason, Cases",
            (
                (f"{each.limit:g} {each.unit}", each.reason, tolerances[each])
                for each in sorted(tolerances, key=lambda each: (each.unit, each.limit))
            ),
        ),
        mistakes=_table("Case, Planted mistake", ((f"`{m.case}`", m) for m in MISTAKES)),
    )
