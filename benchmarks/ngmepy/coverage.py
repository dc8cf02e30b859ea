"""How often the default 95% intervals cover a known truth, as rows of the manual's table.

Usage: python -m benchmarks.ngmepy.coverage REPEATS SEED [DESIGN ...]
"""

import sys
import warnings

import pandas as pd

import ngmepy as ng
from tests.ngmepy import coverage, response_coverage

DESIGNS = coverage.DESIGNS | response_coverage.DESIGNS


def table_row(design: str, hits: pd.DataFrame) -> str:
    """Return the coverage in percent, each with its standard error."""
    percent = 100 * hits
    cells = (f"{name} {percent[name].mean():.0f} ({percent[name].sem():.1f})" for name in hits)
    return f"| {design} | {len(hits)} | {', '.join(cells)} |"


def main(repeats: int, seed: int, designs: list[str]) -> None:
    """Print a row for each design."""
    warnings.simplefilter("ignore", ng.NgmeWarning)
    for design in designs or DESIGNS:
        print(table_row(design, coverage.study(DESIGNS[design], repeats, seed)), flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3:])
