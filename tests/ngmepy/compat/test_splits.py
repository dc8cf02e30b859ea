"""ngme2's makers of splits, against their definitions on shuffled rows."""

import numpy as np
import pandas as pd
import pytest

import ngmepy as ng


@pytest.mark.parametrize("seed", range(6))
def test_time_splits_hold_the_periods_that_they_should(seed):
    rng = np.random.default_rng(seed)
    years = np.cumsum(rng.integers(1, 4, 9)) + 1990
    time = rng.permutation(np.repeat(years, rng.integers(1, 4, 9)))
    length = [None, 3][seed % 2]
    gap, ahead = rng.integers([0, 1], 3)
    found = ng.make_time_series_cv_index(time, length, ahead, gap=gap)
    assert len(found["test"]) == 9 - (length or 1) - gap - ahead + 1
    for j, (train, test) in enumerate(zip(found["train"], found["test"], strict=True)):
        end = j + (length or 1)
        assert set(train) == set(np.flatnonzero(np.isin(time, years[j if length else 0 : end])))
        assert set(test) == set(np.flatnonzero(np.isin(time, years[end + gap :][:ahead])))


def test_replicates_stay_together_in_the_order_of_their_times():
    found = ng.make_time_series_cv_index([5, 1, 6, 2, 3], replicate=["a", "z", "a", "z", "m"])
    assert [rows.tolist() for rows in found["train"]] == [[1, 3], [1, 3, 4]]
    assert [rows.tolist() for rows in found["test"]] == [[4], [0, 2]]


def test_too_few_periods_are_an_error():
    with pytest.raises(ValueError, match="needs 6 periods, and there are 5"):
        ng.make_time_series_cv_index(range(5), 2, 2, gap=2)


@pytest.fixture
def sites():
    grid = pd.MultiIndex.from_product([[1, 11, 2], [1, 11.5], ["u", "v"]], names=["x", "y", "part"])
    return grid.to_frame(index=False).sample(frac=1, random_state=1)


def test_paired_folds_share_no_site_and_test_each_row_once(sites):
    found = ng.create_paired_cv_splits(sites, ["x", "y"], "part", k=3, seed=1)
    assert sorted(np.concatenate(found["test_idx"])) == list(range(12))
    for test, train in zip(found["test_idx"], found["train_idx"], strict=True):
        assert (len(test), len(train)) == (4, 8)
        assert sites.iloc[test].merge(sites.iloc[train], on=["x", "y"]).empty


def test_a_site_that_lacks_a_field_is_an_error(sites):
    with pytest.raises(ValueError, match="each site needs all of u, v"):
        ng.create_paired_cv_splits(sites.iloc[1:], ["x", "y"], "part", k=2)
