"""Release 0.1.0, taken from this repository's history."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
RELEASE = "b931043"


def run_python(product, *arguments, cwd):
    """Run Python on the copy of the packages in the folder `product`; return what it prints."""
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=cwd,
        env=os.environ | {"PYTHONPATH": str(product), "PYTHONUTF8": "1"},
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    """The folder of the released source and manual."""
    folder = tmp_path_factory.mktemp("release")
    archive = folder / "release.tar"
    done = subprocess.run(["git", "archive", "-o", archive, RELEASE], cwd=ROOT, capture_output=True)
    if done.returncode:
        pytest.skip(f"needs commit {RELEASE}, which this copy of the repository lacks")
    subprocess.run(["tar", "-xf", archive], cwd=folder, check=True)
    return folder
