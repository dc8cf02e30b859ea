import doctest
import importlib
import pkgutil
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from matplotlib.image import imread
from PIL import Image

import gansynth as gs
from gansynth.cli import main

SCENARIO = ["--magnitude", "6.5", "--distance", "20", "--seed", "1"]
needs_torch = pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs torch")


def run(*words):
    return main([str(word) for word in words])


@pytest.fixture(scope="module")
def folder(simulated, tmp_path_factory):
    gs.write_records(simulated, path := tmp_path_factory.mktemp("records"))
    return path


def test_without_torch_records_are_measured_and_the_rest_says_how_to_install(folder, tmp_path):
    script = f"""
import sys
class NoTorch:
    def find_spec(self, name, *_):
        if name == "torch":
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, NoTorch())
import gansynth.cli
assert "numpy" not in sys.modules
from gansynth import *
assert rotd(*read_folder({str(folder)!r})[0].acc[:2], 0.01, 1.0) > 0
sys.exit(gansynth.cli.main(["generate", *{SCENARIO}, "-o", {str(tmp_path)!r}]))
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.returncode == 1
    assert re.fullmatch(r"gansynth: error: .*pip install 'fieldquake\[gan\]'\n", result.stderr)


@needs_torch
def test_generate_writes_what_python_returns_and_keeps_existing_output(tmp_path, capsys):
    assert run("generate", "-n", 2, *SCENARIO, "-o", tmp_path) == 0
    assert run("generate", "-n", 2, *SCENARIO[:4], "-o", tmp_path) == 1
    assert "--overwrite" in capsys.readouterr().err
    np.testing.assert_allclose(gs.read_folder(tmp_path)[1].acc, gs.generate(2, seed=1)[1].acc, 1e-6)
    assert run("generate", "-n", 2, *SCENARIO, "--vs30", 3000, "-o", tmp_path, "--overwrite") == 0
    assert capsys.readouterr().err.startswith("gansynth: warning: beyond")


@needs_torch
def test_generate_a_suite(tmp_path):
    (tmp_path / "t.csv").write_text("period (s),Sa (g)\n0.2,0.6\n0.5,0.45\n1,0.25\n2,0.1\n9,5\n")
    suite = ["--target", tmp_path / "t.csv", "--period-range", 0.1, 2, "--candidates", 60]
    assert (
        run("generate", "-n", 5, *SCENARIO, *suite, "--format", "opensees", "-o", tmp_path / "s")
        == 0
    )
    spectra = [gs.rotd(*r.acc[:2], r.dt, [0.2, 0.5, 1, 2]) for r in gs.read_folder(tmp_path / "s")]
    np.testing.assert_allclose(np.exp(np.log(spectra).mean(0)) / gs.G, [0.6, 0.45, 0.25, 0.1], 0.1)


@needs_torch
@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["generate", "--magnitude", 11, "--distance", 5], "impossible"),
        (["generate", *SCENARIO, "--floor", 0.9], "needs --target"),
        (["generate", *SCENARIO, "--model", "absent"], "no model file absent"),
        (["generate", *SCENARIO, "--units", "cm/s2"], "always in g"),
        (["train", "absent"], "no folder absent"),
        (["evaluate", "absent", "--steps", 5], "needs --folds"),
        (["plot", "trace", "absent.AT2"], "absent.AT2"),
    ],
)
def test_errors_take_one_line_and_leave_nothing(tmp_path, capsys, words, message):
    assert run(*words, "-o", tmp_path / "out") == 1
    assert re.fullmatch(f"gansynth: error: .*{message}.*\n", capsys.readouterr().err)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


@needs_torch
@pytest.mark.parametrize("options", [[], ["--representation", "voxel", "--size", 8]])
def test_train_evaluate_generate_and_plot(folder, tmp_path, capsys, options):
    model = tmp_path / "m.safetensors"
    assert (
        run("train", folder, "--steps", 10, "--no-rotate", *options, "--seed", 1, "-o", model) == 0
    )
    assert gs.load_model(model).settings["rotate"] is False
    assert run("evaluate", folder, "--model", model, "--draws", 2, "--seed", 1, "-o", tmp_path) == 0
    report = (tmp_path / "evaluation.md").read_text()
    assert "36 are of events named" in report
    assert report in capsys.readouterr().out
    assert run("generate", *SCENARIO, "--model", model, "-o", tmp_path / "new") == 0
    made = tmp_path / ("new/voxels.npy" if options else "new")
    assert run("plot", "gallery", made, "-o", tmp_path / "gallery.png") == 0
    assert run("plot", "history", model, "-o", tmp_path / "history.png") == 0


@needs_torch
@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGINT")
def test_ctrl_c_leaves_a_checkpoint_and_nothing_else(folder, tmp_path):
    handler = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    program = f"{handler}; import gansynth.__main__"  # a background job inherits an ignored SIGINT
    words = ["train", folder, "--steps", "1000000", "--checkpoint-every", "1", "-o", tmp_path / "m"]
    with subprocess.Popen(
        [sys.executable, "-c", program, *words], stderr=subprocess.PIPE
    ) as process:
        try:
            while not (tmp_path / "m.checkpoint").exists() and process.poll() is None:
                time.sleep(0.05)
            process.send_signal(signal.SIGINT)
            assert b"--resume" in process.communicate(timeout=60)[1]
        finally:
            process.kill()
    assert process.returncode == 130
    assert [path.name for path in tmp_path.iterdir()] == ["m.checkpoint"]
    with pytest.warns(UserWarning, match="unfinished"):
        gs.load_model(tmp_path / "m.checkpoint")


@pytest.mark.parametrize(
    "kind", ["components", "trace", "spectra", "fourier", "approximations", "voxels"]
)
def test_the_command_draws_what_the_function_does(folder, tmp_path, kind):
    files = sorted(folder.glob("e00s0*"))
    assert run("plot", kind, *files, "-o", tmp_path / "command.png") == 0
    record = gs.read_record(files)
    figure = getattr(gs, f"plot_{kind}")(gs.voxelize(record) if kind == "voxels" else record)
    drawn = imread(tmp_path / "command.png")
    figure.savefig(tmp_path / "function.png", dpi=round(len(drawn) / figure.get_figheight()))
    np.testing.assert_array_equal(drawn, imread(tmp_path / "function.png"))


def test_an_animation_moves_and_a_name_is_not_mathtext(record, tmp_path):
    record.meta["name"] = r"$\nonsense$"
    gs.animate_trace(record, frames=3).save(tmp_path / "a.gif", "pillow", dpi=30)
    with Image.open(tmp_path / "a.gif") as image:
        assert image.n_frames == 3


@needs_torch
def test_docstring_examples():
    names = {"np": np} | {name: getattr(gs, name) for name in gs.__all__}
    modules = [
        m.name for m in pkgutil.walk_packages(gs.__path__, "gansynth.") if "__" not in m.name
    ]
    results = [doctest.testmod(importlib.import_module(m), extraglobs=names) for m in modules]
    failed, attempted = np.sum(results, axis=0)
    assert (failed, attempted > 10) == (0, True)


@needs_torch
@pytest.mark.parametrize(("name", "n"), [("index", 7), ("design", 11)])
def test_the_manuals_first_examples(tmp_path, monkeypatch, name, n):
    page = (Path(__file__).parents[3] / f"docs/gansynth/{name}.md").read_text("utf-8")
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[0], names)
    assert (len(gs.read_folder("suite")), names["suite"].failures) == (n, [])
