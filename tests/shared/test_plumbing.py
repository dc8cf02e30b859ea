import numpy as np
import pytest

from _fieldquake.archive import load_archive, save_archive
from _fieldquake.files import atomic_path
from _fieldquake.names import checked_keywords


def test_an_interrupted_write_keeps_the_old_file_and_leaves_no_scrap(tmp_path):
    target = tmp_path / "fit.txt"
    target.write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_path(target) as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("fit.txt", "old")]


def test_an_archive_checks_its_kind_version_and_length(tmp_path):
    path = tmp_path / "fit"
    save_archive(path, "fit", 2, {"a": 1}, {"x": np.arange(3)})
    content, arrays = load_archive(path, "fit", 2)
    assert content == {"a": 1} and arrays["x"].tolist() == [0, 1, 2]
    with pytest.raises(ValueError, match="upgrade"):
        load_archive(path, "fit", 1)
    with pytest.raises(ValueError, match="holds a saved fit"):
        load_archive(path, "mesh", 2)
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(ValueError, match="damaged"):
        load_archive(path, "fit", 2)


def test_an_archive_refuses_objects(tmp_path):
    with pytest.raises(ValueError, match="pickle"):
        save_archive(tmp_path / "fit", "fit", 1, {}, {"x": np.array([{}])})


def test_an_unknown_keyword_suggests_the_nearest():
    with pytest.raises(TypeError, match="did you mean 'max_edge'"):
        checked_keywords(lambda max_edge=1: None)(maxedge=2)
