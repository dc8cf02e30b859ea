"""Programs that follow the manual of 0.1.0 keep working."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import etaspy
import gansynth
from tests.gansynth.conftest import simulate
from tests.release.conftest import ROOT, run_python

PAGES = [
    "README.md",
    "docs/architecture.md",
    *(f"docs/ngmepy/{name}.md" for name in ("index", "models", "prediction", "distributions")),
    *(f"docs/ngmepy/{name}.md" for name in ("meshes", "formulas")),
    *(f"docs/etaspy/{name}.md" for name in ("index", "file-formats", "forecasting")),
    "docs/gansynth/index.md",
]
VIGNETTES = [
    "aftershock_records",
    "bivariate",
    "etas_real_sequence",
    "etas_synthetic",
    "ground_motions",
    "spatial_model",
]

# What the fragments of some pages take for granted, before and after them.
SETTINGS = {
    "docs/etaspy/file-formats.md": ("from etaspy import read_catalogue", ""),
    "docs/etaspy/forecasting.md": (
        "import etaspy, distributed\n"
        "events = etaspy.select_events(etaspy.read_catalogue('horus.csv.gz'), M0=2.5)\n"
        "fit = etaspy.Temporal_ETAS(events, 2.5, 0, events.attrs['T2'], seed=1)\n"
        "cluster = distributed.LocalCluster(1, processes=False, dashboard_address=None)",
        "assert len(table)",
    ),
    "docs/ngmepy/formulas.md": (
        "import numpy as np, ngmepy as ng\n"
        "long, lat, x1, y = np.random.default_rng(1).uniform(size=(4, 80))\n"
        "year, group = np.arange(80) // 8, ['temp', 'precip'] * 40\n"
        "mesh = ng.fm_mesh_2d(np.column_stack([long, lat]), max_edge=0.5, cutoff=0.2)",
        "ng.ngme(formula, group=group, control_opt=ng.control_opt(estimation=False))",
    ),
}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


@pytest.fixture
def desk(tmp_path):
    """A folder with simulated files under the names that the manual uses."""
    truth = {"mu": 1.0, "K": 1.0, "alpha": 1.5, "c": 0.03, "p": 1.2}
    events = etaspy.generate_temporal_ETAS_synthetic(truth, 2.3, 2.5, 0, 110, format="df", seed=1)
    time = pd.Timestamp("2009-01-01") + pd.to_timedelta(events["ts"], "D")
    catalogue = pd.DataFrame({"time": time, "mag": events["magnitudes"].round(2)})
    rng = np.random.default_rng(2)
    catalogue["lon"] = rng.uniform(13, 14, len(events))
    catalogue["lat"] = rng.uniform(42, 43, len(events))
    for name in "horus.csv.gz", "events.csv":
        catalogue.to_csv(tmp_path / name, index=False)
    return tmp_path


@pytest.mark.parametrize("package", ["ngmepy", "etaspy", "gansynth"])
def test_every_public_call_keeps_its_arguments(release, package, tmp_path):
    if package == "gansynth":
        pytest.importorskip("torch")
    script = Path(__file__).with_name("interface.py")
    then = json.loads(run_python(release, script, package, cwd=tmp_path))
    now = json.loads(run_python(ROOT, script, package, cwd=tmp_path))
    assert set(then) <= set(now)
    broken = [
        name
        for name, old in then.items()
        if old["positional"] != now[name]["positional"][: len(old["positional"])]
        or not (now[name]["open"] or set(old["named"]) <= set(now[name]["named"]))
        or not set(now[name]["required"]) <= set(old["required"])
    ]
    assert not broken


def test_the_release_runs_its_own_code(release, tmp_path):
    found = run_python(release, "-c", "import etaspy; print(etaspy.__file__)", cwd=tmp_path)
    assert Path(found.strip()).is_relative_to(release)


def test_no_page_with_a_program_is_left_out(release):
    pages = [release / "README.md", *release.glob("docs/**/*.md")]
    found = {page.relative_to(release).as_posix() for page in pages if blocks(page, "python")}
    assert found == {*PAGES, *(f"docs/vignettes/{name}.md" for name in VIGNETTES)}


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES)
def test_the_programs_of_a_page_run(release, page, desk):
    if "gansynth" in page:
        pytest.importorskip("torch")
    if "forecasting" in page:
        pytest.importorskip("distributed")
    if "file-formats" in page:
        (desk / "events.csv").write_text("Jour,TU,Md\n2009-04-06,01:32:40,6.1\n")
    before, after = SETTINGS.get(page, ("", ""))
    program = "\n".join([before, *blocks(release / page, "python"), after])
    program = program.replace('"tcp://scheduler:8786"', "cluster")
    (desk / "program.py").write_text(program, "utf-8")
    run_python(ROOT, "program.py", cwd=desk)


@pytest.mark.slow
@pytest.mark.parametrize("name", VIGNETTES)
def test_a_vignette_runs(release, name, tmp_path):
    for extra in "torch", "csep", "obspy", "arviz":
        pytest.importorskip(extra)
    run_python(ROOT, release / "vignettes" / f"{name}.py", cwd=tmp_path)


def run_commands(page, folder):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    assert lines
    for line in lines:
        package, *words = shlex.split(line, comments=True)
        matches = [sorted(folder.glob(word)) if "*" in word else [word] for word in words]
        words = [word for each in matches for word in each]
        if words[0] in ("train", "evaluate"):
            words += ["--steps", "10"]
        run_python(ROOT, "-m", package, *words, cwd=folder)


@pytest.mark.slow
@pytest.mark.parametrize("page", ["index", "command-line"])
def test_the_commands_of_etaspy_run(release, page, desk):
    run_commands(release / "docs" / "etaspy" / f"{page}.md", desk)


@pytest.mark.slow
def test_the_commands_of_gansynth_run(release, tmp_path):
    pytest.importorskip("torch")
    records = simulate(12, 3, seed=0)
    gansynth.write_records(records, tmp_path / "my_records")
    gansynth.write_record(records[-1], tmp_path / "RSN1633", format="at2")
    (tmp_path / "design.csv").write_text("period,Sa (g)\n0.2,0.8\n0.5,0.8\n1,0.45\n3,0.15\n")
    run_commands(release / "docs" / "gansynth" / "index.md", tmp_path)
