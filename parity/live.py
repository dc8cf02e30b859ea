"""Put cases to R."""

import importlib.util
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from parity.case import Case
from parity.recordings import ROOT, SHARED
from parity.sources import Source


class RStopped(RuntimeError):
    """R could not be started through rpy2, or its process died."""


def ask(source: Source, cases: Sequence[Case]) -> dict[str, dict[str, Any]]:
    """Return R's answers by the name of the case; none if rpy2, R or a package is not installed.

    Each source has a process of its own, because two builds of one package cannot share a session,
    and because R's packages must load R's own shared libraries rather than Python's.
    """
    if not (cases and importlib.util.find_spec("rpy2") and shutil.which("R")):
        return {}
    home = Path(subprocess.check_output(["R", "RHOME"], text=True).splitlines()[-1])
    libraries = [str(home / "lib"), str(home.parent), os.environ.get("LD_LIBRARY_PATH")]
    environment = os.environ | {
        "R_HOME": str(home),
        "LD_LIBRARY_PATH": os.pathsep.join(filter(None, libraries)),
        "RPY2_CFFI_MODE": "ABI",  # Loads this R, whichever one rpy2 was compiled against.
        "PYTHONPATH": str(ROOT),
        "LANGUAGE": "en",
        "TZ": "UTC",
    }
    request = {
        **vars(source),
        "shared": str(SHARED),
        "cases": [(case.given, case.r) for case in cases],
    }
    with tempfile.TemporaryDirectory() as folder:
        asked, answered = Path(folder, "request.json"), Path(folder, "answers.jsonl")
        asked.write_text(json.dumps(request))
        command = [sys.executable, "-m", "parity.worker", str(asked), str(answered)]
        run = subprocess.run(
            command, env=environment, cwd=folder, capture_output=True, text=True, errors="replace"
        )
        lines = answered.read_text().splitlines() if answered.exists() else []
    if run.returncode:
        place = f"in {cases[min(len(lines), len(cases)) - 1].name}" if lines else "on starting"
        raise RStopped(f"R stopped {place} for {source.name}:\n{run.stderr[-2000:]}")
    version, *answers = map(json.loads, lines)
    return {
        case.name: answer | {"version": version}
        for case, answer in zip(cases if version else (), answers, strict=True)
    }
