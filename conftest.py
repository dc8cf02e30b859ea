import importlib.util
import os
from pathlib import Path

import pytest
from hypothesis import settings

os.environ.setdefault("MPLBACKEND", "Agg")
os.environ.setdefault("OMP_NUM_THREADS", "1")  # the workers of xdist use the cores
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")

SHARED = Path(__file__).resolve().parents[1] / "shared"

# The examples in gansynth's docstrings need its extra.
collect_ignore_glob = [] if importlib.util.find_spec("torch") else ["gansynth/*"]


@pytest.fixture(scope="session")
def shared():
    """Path of a file in the ``shared`` folder beside the checkout; skips when it is absent."""

    def locate(name):
        path = SHARED / name
        if not path.exists():
            pytest.skip(f"needs ../shared/{name}, which is not part of the repository")
        return path

    return locate
