"""The options that shape trees do what they say."""

import math
from itertools import pairwise
from statistics import fmean

import pytest
from learning import FEATURES, all_paths, fit, labelled_rows, load, paths, predict, write_task

ROWS = labelled_rows(1500)
STUMP = ("--rounds", 1, "--max-depth", 1, "--learning-rate", 1)


def grow(*options):
    fit(write_task(ROWS, "y"), "--label", "y", "--rounds", 8, *options)
    return load()["trees"]


def features_of(tree):
    return {split[2] for splits, _ in paths(tree) for split in splits}


def test_max_leaves_takes_the_best_splits_first():
    def second_gains(tree):
        return {splits[1][5] for splits, _ in paths(tree) if len(splits) > 1}

    assert [len(paths(tree)) for tree in grow("--max-leaves", 11, "--max-depth", 0)] == [11] * 8
    worse, better = sorted(second_gains(grow("--max-depth", 2)[0]))
    assert second_gains(grow("--max-leaves", 3)[0]) == {better} != {worse}
    assert max(len(splits) for tree in grow("--max-leaves", 50, "--max-depth", 3) for splits, _ in paths(tree)) == 3


def test_leaf_values_follow_the_penalties():
    def leaves(*options):
        grow(*STUMP, "--ignore", ",".join(FEATURES[1:]), "--max-bins", 2, *options)
        return [(cover, value) for _, (cover, (value,)) in all_paths()]

    sums = [(cover, cover * value) for cover, value in leaves("--l2", 0)]
    assert len(sums) == 2
    expected = [math.copysign(abs(total) - 100, total) / (cover + 50) for cover, total in sums]
    assert [value for _, value in leaves("--l2", 50, "--l1", 100)] == pytest.approx(expected, rel=1e-5)
    assert [value for _, value in leaves("--max-step", 0.2, "--learning-rate", 0.5)] == pytest.approx([-0.1, 0.1])


@pytest.mark.parametrize(
    ("option", "least", "measure"),
    [
        ("--min-gain", 20, lambda splits, _: min(split[5] for split in splits)),
        ("--min-child-weight", 60, lambda _, leaf: leaf[0]),
    ],
)
def test_floors(option, least, measure):
    grow()
    assert min(measure(*path) for path in all_paths()) < least / 2
    grow(option, least)
    assert least <= min(measure(*path) for path in all_paths()) < least * 1.5


def test_monotone_holds_against_the_data():
    def steps(*options):
        grow("--rounds", 30, *options)
        grid = [{**row, "other": step / 4} for row in ROWS[:30] for step in range(-12, 13)]
        values = predict(write_task(grid, path="grid.csv"))
        return [b - a for first in range(0, len(values), 25) for a, b in pairwise(values[first : first + 25])]

    free, rising, falling = steps(), steps("--monotone", "other=+1"), steps("--monotone", "other=-1")
    assert min(free) < 0 < max(free)
    assert min(rising) == 0 < max(rising)
    assert min(falling) < 0 == max(falling)


def test_interaction_keeps_each_path_in_one_group():
    def on_paths(*options):
        grow(*options)
        return {frozenset(FEATURES[split[2]] for split in splits) for splits, _ in all_paths()}

    groups = ({"main", "other"}, {"patchy", "colour", "town"})
    assert any({"main", "patchy"} <= names for names in on_paths())
    found = on_paths("--interaction", "main,other", "--interaction", "patchy,colour,town")
    assert all(len(names) == 1 or any(names <= group for group in groups) for names in found)
    assert all(any(len(names) > 1 and names <= group for names in found) for group in groups)


def test_each_round_samples_its_own_rows():
    covers = [tree["nodes"][0][0] for tree in grow("--subsample", 0.3, "--rounds", 20)]
    assert fmean(covers) == pytest.approx(0.3 * len(ROWS), rel=0.04)
    assert len(set(covers)) > 10


def test_column_sampling():
    by_tree = [frozenset(features_of(tree)) for tree in grow("--colsample-tree", 0.5, "--rounds", 20)]
    assert max(map(len, by_tree)) == 3
    assert len(set(by_tree)) > 5
    by_node = grow("--colsample-node", 0.2, "--rounds", 30, "--learning-rate", 0.001)
    assert len({tree["nodes"][0][2] for tree in by_node}) >= 5
    assert max(len(features_of(tree)) for tree in by_node) >= 5
    assert len({tree["nodes"][0][2] for tree in grow("--rounds", 30, "--learning-rate", 0.001)}) == 1


def test_max_category_set():
    def largest(*options):
        grow("--min-category-rows", 2, *options)
        return max(len(split[3]) for splits, _ in all_paths() for split in splits if isinstance(split[3], list))

    assert largest() > 3 >= largest("--max-category-set", 3)
