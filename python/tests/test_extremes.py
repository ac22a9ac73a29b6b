"""One extreme label, offset or weight costs the other rows nothing."""

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import statgrove
from sklearn import metrics
from support import CHECKOUT

N = 1000
RANDOM = np.random.default_rng(0)
GROUP = RANDOM.random(N) < 0.45
FINE = RANDOM.random(N)
ONE = np.arange(N) == 7
X = np.c_[FINE, GROUP, ONE]
UNITS_HEADS = ["regression", "absolute", "quantile", "huber", "pseudo-huber"]
# 255 bins leave an error of 0.001, and of 0.002 where two groups share a tree.
BIN_ERROR = 0.004


def regressor(head="regression", **options):
    return statgrove.Regressor(objective=head, n_jobs=1, **options)


def stored(fitted):
    return json.loads(fitted.model_.to_json())


def error(fitted, y, rows=slice(None), **arguments):
    return abs(fitted.predict(X, **arguments) - y)[rows].mean()


@pytest.fixture(scope="module")
def ames():
    path = Path(os.environ.get("SG_SHARED_DIR", CHECKOUT.parent / "shared")) / "data" / "ames.csv"
    if not path.exists():
        pytest.skip(f"{path} is absent")
    frame = pd.read_csv(path)
    return frame.astype({name: "category" for name in frame if not pd.api.types.is_numeric_dtype(frame[name])})


@pytest.mark.parametrize("head", UNITS_HEADS[1:])
@pytest.mark.parametrize("wild", [1e6, 999999999999, -1e30])
def test_a_robust_head_ignores_one_wild_label(head, wild):
    y = np.where(ONE, wild, FINE)
    assert error(regressor(head).fit(X, y), y, ~ONE) < BIN_ERROR


@pytest.mark.parametrize(("base", "wild"), [(0, 999999999999), (0, 1e30), (1.7e9, 0)])
def test_squared_error_learns_the_rest_while_one_label_is_still_far_off(base, wild):
    y = np.where(ONE, wild, base + FINE)
    fitted = regressor(n_estimators=150, learning_rate=0.5).fit(X, y)
    assert error(fitted, y, ~ONE) < BIN_ERROR


@pytest.mark.parametrize("head", UNITS_HEADS)
def test_two_far_groups_both_keep_their_detail(head):
    y = FINE + 1e8 * GROUP
    fitted = regressor(head, n_estimators=150, learning_rate=0.3).fit(X, y)
    assert error(fitted, y, GROUP) < BIN_ERROR
    assert error(fitted, y, ~GROUP) < BIN_ERROR


@pytest.mark.parametrize("head", ["poisson", "gamma", "tweedie"])
def test_a_log_link_learns_the_rest_beside_one_wild_label(head):
    y = np.where(ONE, 1e12, 1 + FINE)
    assert error(regressor(head, n_estimators=200, learning_rate=0.5).fit(X, y), y, ~ONE) < BIN_ERROR


def test_a_few_small_values_beside_large_and_varied_ones():
    y = np.where(GROUP, 1e8 * (1 + FINE.round(1)), FINE.round())
    assert error(regressor(n_estimators=100, learning_rate=0.5).fit(X, y), y, ~GROUP) < 0.01


@pytest.mark.parametrize("head", UNITS_HEADS)
def test_labels_and_offsets_far_from_zero(head):
    assert error(regressor(head).fit(X, 1.7e9 + FINE), 1.7e9 + FINE) < BIN_ERROR
    offsets = 1.7e9 + 1e4 * np.sin(np.arange(N))
    fitted = regressor(head).fit(X, offsets + FINE, base_margin=offsets)
    assert error(fitted, offsets + FINE, base_margin=offsets) < BIN_ERROR


@pytest.mark.parametrize("leaves", ["scalar", "diagonal"])
def test_each_of_several_labels_has_its_own_precision_and_delta(leaves):
    y = np.c_[FINE + 1e8 * GROUP, FINE / 1000]
    fitted = regressor("huber", n_estimators=150, learning_rate=0.3, leaves=leaves).fit(X, y)
    assert (abs(fitted.predict(X) - y).mean(axis=0) < [BIN_ERROR, BIN_ERROR / 1000]).all()
    assert stored(fitted)["float64_sums"] == [True, False]
    wanted = 1.2 * np.quantile(abs(y - np.median(y, axis=0)), 0.75, axis=0, method="averaged_inverted_cdf")
    assert stored(fitted)["huber_deltas"] == pytest.approx(wanted, rel=1e-12)


@pytest.mark.parametrize("head", ["regression", "huber", "tweedie"])
def test_a_model_in_stages_is_the_model_at_once(head, tmp_path):
    y = np.where(FINE < 0.2, 0, FINE + 1e8 * GROUP)
    regressor(head, n_estimators=4).fit(X, y).save_model(tmp_path / "first.json")
    second = regressor(head, n_estimators=4).fit(X, y, init_model=tmp_path / "first.json")
    assert stored(second) == stored(regressor(head, n_estimators=8).fit(X, y))


@pytest.mark.parametrize(
    "y",
    [FINE, FINE.round(1) + 0.1 - FINE[::-1].round(1), np.exp(5 * FINE).round(), 1.7e9 + FINE, GROUP * 1.0],
    ids=["plain", "computed", "counts", "shifted", "two values"],
)
def test_ordinary_labels_keep_the_fast_sums(y):
    assert "float64_sums" not in stored(regressor(n_estimators=1).fit(X, y))


DEFINITIONS = {
    "absolute": ("mae", metrics.mean_absolute_error),
    "regression": ("rmse", metrics.root_mean_squared_error),
    "quantile": ("pinball", metrics.mean_pinball_loss),
    "poisson": ("deviance", metrics.mean_poisson_deviance),
    "gamma": ("deviance", metrics.mean_gamma_deviance),
    "tweedie": ("deviance", lambda y, p: metrics.mean_tweedie_deviance(y, p, power=1.5)),
}


@pytest.mark.parametrize("head", DEFINITIONS)
@pytest.mark.parametrize("y", [np.where(ONE, 999999999999, FINE), FINE + 1e8 * GROUP, FINE])
def test_metrics_are_those_of_the_predictions(head, y):
    name, function = DEFINITIONS[head]
    fitted = regressor(head, n_estimators=5).fit(X, y, eval_set=[(X[~ONE], y[~ONE]), (X, y)])
    for set_name, rows in ("validation_0", ~ONE), ("validation_1", slice(None)):
        wanted = function(y[rows], fitted.predict(X[rows]))
        assert fitted.evals_result()[set_name][name][-1] == pytest.approx(wanted, rel=1e-11)


@pytest.mark.parametrize("head", [*UNITS_HEADS, "poisson", "tweedie", "proportion"])
@pytest.mark.parametrize("heavy", [1e10, 1e15])
def test_light_rows_count_beside_one_heavy_row(head, heavy):
    y = np.where(ONE, 0, FINE)
    fitted = regressor(head, learning_rate=0.2).fit(X, y, np.where(ONE, heavy, 0.7))
    assert error(fitted, y, ~ONE) < 0.01
    assert error(fitted, y, ONE) < 0.01


@pytest.mark.parametrize(("n_classes", "leaves"), [(2, "scalar"), (3, "scalar"), (3, "diagonal"), (3, "full")])
@pytest.mark.parametrize("heavy", [1e6, 1e15])
def test_light_rows_are_classified_beside_one_heavy_row(n_classes, leaves, heavy):
    y = (FINE * n_classes).astype(int)
    fitted = statgrove.Classifier(n_estimators=10, leaves=leaves, n_jobs=1).fit(X, y, np.where(ONE, heavy, 1))
    assert fitted.score(X, y) > 0.99


def test_light_rows_count_beside_many_heavy_ones():
    y = np.where(GROUP, 5, FINE)
    assert error(regressor().fit(X, y, np.where(GROUP, 1e15, 1)), y, ~GROUP) < BIN_ERROR


def test_light_categories_are_told_apart_beside_a_heavy_row():
    codes = (FINE * 20).astype(int)
    frame, y = pd.DataFrame({"kind": [f"k{code}" for code in codes]}), codes % 3 * 1.0
    assert regressor().fit(frame, y, np.where(ONE, 1e15, 1)).predict(frame) == pytest.approx(y, abs=0.01)


@pytest.mark.parametrize("options", [{}, {"reg_alpha": 2, "max_delta_step": 0.3, "monotone_constraints": [1, -1, 0]}])
def test_finer_sums_find_the_same_splits(options):
    """Rows that are as heavy as the others but for one, whose weight of 1e-9 matters without a penalty."""
    settings = {"n_estimators": 3, "max_depth": 3, "reg_lambda": 0, "min_child_weight": 0} | options
    y = np.sin(6 * FINE) + GROUP
    finer = regressor(**settings).fit(X[:, [0, 1, 1]], y, np.where(ONE, 1e-9, 1))
    plain = regressor(**settings).fit(X[:, [0, 1, 1]], y, np.where(ONE, 1e-4, 1))
    assert finer.predict(X[:, [0, 1, 1]]) == pytest.approx(plain.predict(X[:, [0, 1, 1]]), abs=1e-5)
    assert finer.feature_importances_ == pytest.approx(plain.feature_importances_, abs=1e-5)


@pytest.mark.parametrize("layout", [np.array, scipy.sparse.csr_matrix])
@pytest.mark.parametrize("head", ["regression", "huber", "quantile"])
def test_rows_of_weight_zero_are_as_if_absent(layout, head):
    kept = np.arange(N) < 600
    x = np.where(kept[:, None], X, np.where(GROUP, np.nan, 100 * FINE)[:, None])
    y = np.where(kept, FINE + GROUP, 1e12)
    weighted = regressor(head, n_estimators=10, max_bin=16).fit(layout(x), y, kept * 1.0)
    assert (
        stored(weighted)["trees"]
        == stored(regressor(head, n_estimators=10, max_bin=16).fit(layout(x[kept]), y[kept]))["trees"]
    )


@pytest.mark.parametrize("quantile", [0.1, 0.5, 0.999])
def test_a_model_starts_from_the_weighted_quantile(quantile):
    y, weights = (FINE - 0.3) * 10.0 ** (20 * FINE[::-1]), np.arange(N) % 4
    fitted = regressor("quantile", quantile=quantile, n_estimators=1).fit(X, y, weights)
    assert stored(fitted)["label_offsets"] == [np.quantile(y.repeat(weights), quantile, method="averaged_inverted_cdf")]


@pytest.mark.parametrize("head", ["huber", "pseudo-huber"])
def test_delta_follows_the_labels_unless_it_is_set(head):
    small, large = (regressor(head).fit(X, FINE * scale) for scale in (1, 2**20))
    assert stored(large)["settings"]["huber-delta"] == 2**20 * stored(small)["settings"]["huber-delta"]
    assert (large.predict(X) == 2**20 * small.predict(X)).all()
    assert stored(regressor(head, huber_delta=0.05, n_estimators=1).fit(X, FINE))["settings"]["huber-delta"] == 0.05


@pytest.mark.parametrize("head", ["huber", "pseudo-huber"])
def test_huber_learns_house_prices(ames, head):
    x, y, held = ames.drop(columns="Sale_Price"), ames.Sale_Price, ames.index % 4 == 0
    robust, squared = (
        metrics.mean_absolute_error(y[held], regressor(name).fit(x[~held], y[~held]).predict(x[held]))
        for name in (head, "regression")
    )
    assert robust < 1.05 * squared


def test_tweedie_does_not_sink_for_ever_on_zeros():
    y = np.where(GROUP, 0, 100 + FINE)
    predictions = regressor("tweedie", n_estimators=300, reg_lambda=0, min_child_weight=0).fit(X, y).predict(X)
    assert predictions[GROUP] == pytest.approx(64 / 2 / N, rel=1e-3)
    assert predictions[~GROUP] == pytest.approx(y[~GROUP], rel=1e-3)


@pytest.mark.parametrize(("head", "power"), [("tweedie", 1.5), ("poisson", 1)])
def test_areas_that_are_mostly_zero_score_as_with_lightgbm(ames, head, power):
    import lightgbm

    x, y = ames.drop(columns="Mas_Vnr_Area"), ames.Mas_Vnr_Area
    held = np.random.default_rng(0).random(len(y)) < 0.25
    ours, theirs = (
        metrics.mean_tweedie_deviance(y[held], model.fit(x[~held], y[~held]).predict(x[held]), power=power)
        for model in (regressor(head), lightgbm.LGBMRegressor(objective=head, n_jobs=1, verbose=-1))
    )
    assert ours < 1.05 * theirs
    assert ours < metrics.mean_tweedie_deviance(y[held], np.full(held.sum(), y[~held].mean()), power=power)
