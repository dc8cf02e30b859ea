"""The Python examples of the README and of the manual's self-contained pages run."""

import re
from pathlib import Path

import pytest

from ngmepy.spec import SPECIFICATIONS

ROOT = Path(__file__).resolve().parents[1]


@pytest.mark.parametrize(
    ("page", "shown"),
    [
        ("README.md", r"ar\.rho +0\.(6[7-9]|7[0-3])"),
        ("docs/ngmepy/index.md", r"Converged: True"),
        ("docs/ngmepy/models.md", r"^$"),
        ("docs/ngmepy/prediction.md", r"97\.5quantile"),
        ("docs/ngmepy/meshes.md", r"^$"),
        ("docs/ngmepy/uncertainty.md", r"97\.5quantile"),
        ("docs/ngmepy/mixed-models.md", r"Converged: True"),
        ("docs/ngmepy/assessment.md", r"LogS"),
        ("docs/ngmepy/responses.md", r"Converged: True"),
        ("docs/etaspy/space-time.md", r"rupture"),
        ("docs/architecture.md", r"field1\.rho +0\.9"),
    ],
)
@pytest.mark.filterwarnings("ignore::ngmepy.IdentifiabilityWarning")
def test_a_pages_examples_run(page, shown, capsys):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)
    try:
        exec("\n".join(blocks), {"__name__": __name__})
    finally:
        SPECIFICATIONS.pop("seasonal", None)
    assert blocks and re.search(shown, capsys.readouterr().out)
