"""Whatever is written is read again with the same rows under the same names."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gansynth as gs

FORMATS = ("at2", "csv", "opensees")
ACC = np.random.default_rng(1).normal(size=(3, 200))
# In most of these, the alphabet would put the second horizontal first.
COMPONENTS = [
    ("90", "360", "UP"),
    ("180", "140"),
    ("N", "E", "Z"),
    ("HNN", "HNE", "HNZ"),
    ("NS", "EW", "UD"),
    ("S62W", "N28W", "VERT"),
    ("T", "L", "V"),
    ("FN", "FP", "V"),
    ("2", "1", "V"),
    ("roof", "base", "V"),
    ("X_rot", "X_raw"),
    ("230", "V"),
    ("V",),
    ("230",),
]


def record(components, name="site", **meta):
    return gs.Record(ACC[: len(components)], 0.01, {"name": name, "components": components} | meta)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("components", COMPONENTS, ids=" ".join)
def test_a_folder_keeps_rows_and_names(components, format, tmp_path):
    # These names end as the files of one record's components would.
    written = [record(components, "site_E"), record(components, "site_N").scaled(2)]
    gs.write_records(written, tmp_path, format)
    for again, first in zip(gs.read_folder(tmp_path), written, strict=True):
        assert again.components == components
        assert again.name.startswith(first.name)
        assert_allclose(again.acc, first.acc, rtol=1e-6)


@pytest.mark.parametrize("suffix", [".AT2", ".csv"])
@pytest.mark.parametrize("components", COMPONENTS, ids=" ".join)
def test_files_need_no_index(components, suffix, tmp_path):
    paths = gs.write_record(record(components), tmp_path / f"site{suffix}")
    for again in *gs.read_folder(tmp_path), gs.read_record(paths):
        assert (again.name, again.components) == ("site", components)
        assert_allclose(again.acc, ACC[: len(components)], rtol=1e-6)


@pytest.mark.filterwarnings("ignore::gansynth.DriftWarning")
@pytest.mark.parametrize("format", FORMATS)
def test_all_quantities_give_one_record(format, tmp_path):
    gs.write_records([record(("90", "360", "UP"))], tmp_path, format, quantity="all")
    (again,) = gs.read_folder(tmp_path)
    assert (again.name, again.components) == ("site", ("90", "360", "UP"))
    assert_allclose(again.acc, ACC, rtol=1e-6)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(("third", "read_as"), [("DOWN", "UP"), ("3", "V")])
def test_the_third_row_stays_the_upward_vertical(third, read_as, format, tmp_path):
    gs.write_records([record(("2", "1", third))], tmp_path, format)
    (again,) = gs.read_folder(tmp_path)
    assert again.components == ("2", "1", read_as)
    assert_allclose(again.acc, ACC, rtol=1e-6)


def test_an_order_given_prevails_and_voids_what_was_said_of_the_first_row(tmp_path):
    turned = record(("H1", "H2", "V"), orientation="fault-normal", pulse_angle=10.0)
    first, second, vertical = gs.write_record(turned, tmp_path / "site.AT2")
    assert gs.read_record([vertical, first, second]).meta["pulse_angle"] == 10
    swapped = gs.read_record([second, first, vertical])
    assert_allclose(swapped.acc, ACC[[1, 0, 2]], rtol=1e-6)
    assert not swapped.meta.keys() & {"orientation", "pulse_angle"}


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.filterwarnings("ignore::gansynth.SkippedWarning")
@pytest.mark.parametrize("source", ["csmip_v2", "esm", "peer_ngawest2", "peer_old"])
def test_real_records(source, format, shared, tmp_path):
    written = gs.read_folder(shared(f"data/record_formats/{source}"))
    gs.write_records(written, tmp_path, format)
    for again, first in zip(gs.read_folder(tmp_path), written, strict=True):
        assert again.components == first.components
        assert_allclose(again.acc, first.acc, rtol=1e-6, atol=1e-12)
