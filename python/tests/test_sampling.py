"""Random thresholds, ways to sample rows, and the least rows in a leaf."""

import json

import numpy as np
import pandas as pd
import pytest
import statgrove
from scipy import sparse

SHORT = {"n_estimators": 8, "learning_rate": 0.3, "max_depth": 4, "n_jobs": 1}


def trees_of(x, y, kind=statgrove.Regressor, **settings):
    return [tree["nodes"] for tree in json.loads(kind(**SHORT | settings).fit(x, y).model_.to_json())["trees"]]


@pytest.mark.parametrize("sampling", ["position", "contents", "gradient"])
def test_only_sampling_by_position_depends_on_the_order_of_rows(sampling, arrays):
    x, y = arrays
    frame = pd.DataFrame(x).add_prefix("x").assign(level=(x[:, 0] * 20).astype(int).astype(str))
    order = np.random.default_rng(0).permutation(len(y))
    settings = {"subsample": 0.5, "sampling": sampling, "random_thresholds": 4, "min_leaf_rows": 9, "label_means": 20}
    is_same = trees_of(frame, y, **settings) == trees_of(frame.iloc[order], y[order], **settings)
    assert is_same == (sampling != "position")


def test_sampling_by_contents_draws_its_share_anew_each_round_from_dense_or_sparse_rows(arrays):
    x, y = np.where(abs(arrays[0]) < 0.3, 0, arrays[0]), arrays[1]
    trees = trees_of(x, y, subsample=0.3, sampling="contents")
    counts = [nodes[0][0] for nodes in trees]
    assert counts == pytest.approx([0.3 * len(y)] * len(counts), rel=0.12)
    assert len(set(counts)) > 4
    assert trees_of(sparse.csr_matrix(x), y, subsample=0.3, sampling="contents") == trees


def test_sampling_by_gradient_keeps_the_sums_and_the_rare_class(arrays):
    x, y = arrays
    covers = [nodes[0][0] for nodes in trees_of(x, y, subsample=0.3, sampling="gradient", n_estimators=30)]
    assert np.mean(covers) == pytest.approx(len(y), rel=0.03)
    assert np.std(covers) > 0.01 * len(y)
    # Each rare row is drawn, so a leaf of them alone has the value that all rows give it.
    flags = x[:, :1] > 2
    for sampling, is_kept in (("gradient", True), ("position", False)):
        (nodes,) = trees_of(np.c_[flags, x[:, 1]], flags[:, 0] * 1.0, n_estimators=1, subsample=0.2, sampling=sampling)
        assert (nodes[2][0] == flags.sum()) == is_kept


def test_an_unknown_way_to_sample_is_refused(arrays):
    with pytest.raises(statgrove.StatgroveError, match="position, contents or gradient, not 'goss'"):
        trees_of(*arrays, subsample=0.5, sampling="goss")


def test_random_thresholds_are_evenly_spaced():
    x = np.arange(101.0)[:, None]
    settings = {"n_estimators": 60, "learning_rate": 1e-6, "max_depth": 1}
    for n_thresholds, reach in ((10, 10), (4, 25)):
        thresholds = {nodes[0][3] for nodes in trees_of(x, x[:, 0] > 50, random_thresholds=n_thresholds, **settings)}
        assert len(thresholds) > 0.7 * reach
        assert max(thresholds) - min(thresholds) < reach
        assert min(thresholds) <= 50.5 <= max(thresholds)


def test_a_leaf_has_its_least_rows(arrays):
    x, y = arrays
    leaves = [node for nodes in trees_of(x, y, min_child_samples=70, max_depth=7) for node in nodes if len(node) == 2]
    assert min(cover for cover, _ in leaves) == 70
    # In the first round all rows of a class label have the same hessian, however small.
    rare = y > 3
    (nodes,) = trees_of(x, rare, statgrove.Classifier, n_estimators=1, min_leaf_rows=30, min_child_weight=0)
    assert 30 <= round(min(node[0] for node in nodes) / nodes[0][0] * len(y)) < 40
