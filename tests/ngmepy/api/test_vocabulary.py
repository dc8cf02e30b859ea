"""A formula is not a program. Every file here is in the test's own temporary folder."""

import json
import re
import types

import numpy as np
import pandas as pd
import pytest
import scipy.special
import scipy.stats
from numpy.testing import assert_allclose

import ngmepy as ng
from ngmepy.api.vocabulary import CONSTRUCTORS
from ngmepy.formula import Scope, evaluate
from tests.ngmepy.dense import GIVEN

DATA = pd.DataFrame({"y": [1.0, 2, 4, 3], "x": [0.5, 0.1, 0.9, 0.3], "t": [1, 2, 3, 4]})


@pytest.mark.parametrize(
    "terms",
    [
        "I(save(ngme('y ~ 1', list(y = y)), '{path}'))",
        "I(ngme2::save(1, '{path}'))",
        "I(load('{path}'))",
        "I(y.tofile('{path}'))",
        "I(y$tofile)",
        "I(fm_mesh_1d(t)$plot)",
        "I(fm_mesh_1d(t)[['loc']][['tofile']])",
        "I(ar1$mro)",
        "I(rnig(4, 0, 1, 1, 1))",
        "I(f('touch(t)', model = 'iid')$h)",
        "I(ngme2::f('touch(t)', model = 'iid')$h)",
        "f(t, model = 'ar1', mesh = ngme_make_mesh_repls(NULL, 'touch(t)', t))",
        "f('touch(t)', model = 'iid')",
        "f('~ touch(t)', model = 're')",
        "fe('~ touch(t)')",
    ],
)
def test_an_empty_env_reaches_neither_files_nor_the_caller(terms, tmp_path):
    path = tmp_path / "file"

    def touch(x):
        path.touch()
        return x

    with pytest.raises(ng.FormulaError, match=r"there is no function|is code"):
        ng.ngme("y ~ " + terms.format(path=path.as_posix()), DATA, env={})
    assert not path.exists()


def test_the_constructors_are_all_the_parts_of_a_model_and_nothing_else():
    parts = {name for name in ng.__all__ if re.match("noise_(?!.*moments)|prior|fm_|Mesh", name)}
    parts |= {name for name in ng.ngme_model_types() if name in ng.__all__}
    helpers = {"ngme_noise", "ngme_prior", "ngme_ts_make_A", "compute_index_corr_from_map"}
    assert set(CONSTRUCTORS) == parts | helpers | {"control_f"}
    assert all(constructor is getattr(ng, name) for name, constructor in CONSTRUCTORS.items())


@pytest.mark.parametrize(
    "terms",
    [
        "f(t, model = ar1(1:1e9))",
        "f(t, model = matern(fm_mesh_1d(1:101)))",
        "f(t, model = ar1(), A = ngme_ts_make_A(c(1, 1e12)))",
        "f(~ x + y, model = matern(fm_mesh_2d(cbind(x, y), max.edge = 1e-6)))",
        "I(contr.sum(1e6))",
    ],
)
def test_constructors_keep_to_the_limits(terms, monkeypatch):
    monkeypatch.setattr("ngmepy.mesh.meshes.MAX_NODES_ON_A_LINE", 100)
    with pytest.raises(ValueError, match="limit"):
        ng.ngme(f"y ~ {terms}", DATA, env={})


def numbers():
    yield 1


@pytest.mark.parametrize(
    "text",
    [
        "pd.io.common.os.mkdir('{path}')",
        "pd.io.common.os.environ",
        "pd.io.common.Path('{path}')",
        "pd.core.frame.np.save('{path}', 1)",
        "inside.pd.io.common.os.mkdir('{path}')",
        "inside.module.folder.mkdir()",
        "pd$io$common$os",
        "pd[['io']]",
        "pd$read_csv",
        "generator.gi_frame.f_builtins.open('{path}', 'w')",
        "mesh.loc.tofile('{path}')",
    ],
)
def test_a_dotted_name_stays_in_its_package(text, tmp_path):
    module = types.ModuleType("mine")
    module.folder = tmp_path / "new"
    env = {"pd": pd, "generator": numbers(), "mesh": ng.fm_mesh_1d([1, 2])}
    env["inside"] = types.SimpleNamespace(pd=pd, module=module)
    with pytest.raises(ng.FormulaError, match=r"stays in its own|is code"):
        evaluate(text.format(path=module.folder.as_posix()), Scope(None, env))
    assert not list(tmp_path.iterdir())


def test_dotted_names_within_a_package_work():
    mine = types.SimpleNamespace(twice=lambda x: 2 * x, mesh=ng.fm_mesh_1d([1, 2]))
    scope = Scope(None, {"np": np, "scipy": scipy, "ng": ng, "mine": mine, "d": DATA})
    for text, expected in [
        ("np.linalg.norm(c(3, 4))", 5),
        ("np.pi + np$e", np.pi + np.e),
        ("scipy.special.expit(0)", 0.5),
        ("scipy.stats.norm.cdf(0)", 0.5),
        ("ng.ar1(rho = 0.5)$rho", 0.5),
        ("mine.twice(mine.mesh.n)", 4),
        ("d.y.mean()", 2.5),
    ]:
        assert evaluate(text, scope) == pytest.approx(expected), text


def test_the_callers_variables_bring_f_and_the_distributions():
    fit = ng.ngme("y ~ 0 + I(dig(x, 1, 1) * f(t, model = 'iid')$h)", DATA)
    column = ng.dig(DATA.x, 1, 1)
    assert_allclose(fit.feff, column @ DATA.y / (column @ column), rtol=1e-6)


@pytest.mark.parametrize("marker", ["log1p(x)", "log1p(t)", "log1p(y)", "offset(log1p(x + 1))"])
@pytest.mark.parametrize("call", ["np.save", "save", "ngme2::save"])
def test_no_text_in_a_saved_fit_runs(marker, call, tmp_path):
    formula = "y ~ log1p(x) + offset(log1p(x + 1)) + f(log1p(t), model='ou')"
    formula += " + f(~ log1p(y), model='re')"
    ng.ngme(formula, DATA, control_opt=GIVEN).save(tmp_path / "fit.npz")
    with np.load(tmp_path / "fit.npz") as file:
        members = dict(file)
    header = members["__header__"].tobytes().decode()
    target = tmp_path / "written.npy"
    edited = header.replace(json.dumps(marker), json.dumps(f"{call}('{target.as_posix()}', x)"))
    assert edited != header
    members["__header__"] = np.frombuffer(edited.encode(), np.uint8)
    np.savez(tmp_path / "fit.npz", **members)

    with pytest.raises(ValueError, match="does not hold or run"):
        ng.load(tmp_path / "fit.npz").predict(data=DATA)
    assert not target.exists()
