"""label_means: what it learns from many categories, and that no row learns from its own label."""

import json

import numpy as np
import pandas as pd
import pytest
import statgrove

PLAIN = {"n_estimators": 40, "learning_rate": 0.1, "max_depth": 3, "n_jobs": 1}
MEANS = PLAIN | {"label_means": 100}
EFFECTS = np.random.default_rng(0).normal(size=600)


def table(seed, strength=1, n_rows=5000):
    """Each shop has about eight rows, too few for a split by set."""
    rng = np.random.default_rng(seed)
    shop, x = rng.integers(len(EFFECTS), size=n_rows), rng.normal(size=n_rows)
    frame = pd.DataFrame({"shop": [f"s{i}" for i in shop], "x": x})
    return frame, x + strength * EFFECTS[shop] + rng.normal(size=n_rows)


def error(fitted, frame, y):
    return np.sqrt(np.mean((fitted.predict(frame) - y) ** 2))


def shop_of(fitted):
    return json.loads(fitted.model_.to_json())["schema"]["features"][0]


def test_it_learns_from_rare_categories():
    fitted, by_sets = (statgrove.Regressor(**settings).fit(*table(1)) for settings in (MEANS, PLAIN))
    assert error(fitted, *table(2)) < 0.85 * error(by_sets, *table(2))
    effects = [EFFECTS[int(name[1:])] for name in shop_of(fitted)["categories"]]
    assert abs(np.corrcoef(effects, np.arange(len(effects)))[0, 1]) > 0.85
    unseen = pd.DataFrame({"shop": ["new", None], "x": 0.0})
    assert len(set(fitted.predict(unseen))) == 1


def test_classes_share_one_order():
    frame, y = table(1)
    fitted = statgrove.Classifier(**MEANS | {"n_estimators": 1}).fit(
        frame, np.array([1, 0, 2])[np.digitize(y, [-1, 1])]
    )
    effects = [EFFECTS[int(name[1:])] for name in shop_of(fitted)["categories"]]
    assert abs(np.corrcoef(effects, np.arange(len(effects)))[0, 1]) > 0.8


@pytest.mark.parametrize("n_copies", [1, 3])
def test_a_column_of_noise_does_no_harm_even_if_rows_repeat(n_copies):
    frame, y = table(1, strength=0)
    frame, y = pd.concat([frame] * n_copies), np.tile(y, n_copies)
    new_frame, new_y = table(2, strength=0)
    fitted, without = statgrove.Regressor(**MEANS).fit(frame, y), statgrove.Regressor(**PLAIN).fit(frame[["x"]], y)
    assert shop_of(fitted)["by_label"]
    assert error(fitted, new_frame, new_y) < 1.01 * error(without, new_frame[["x"]], new_y)


def test_held_out_labels_are_in_no_mean():
    fitted = statgrove.Regressor(**MEANS, valid_fraction=0.5).fit(*table(1))
    (metrics,) = fitted.evals_result().values()
    assert metrics["rmse"][-1] == pytest.approx(error(fitted, *table(2)), rel=0.04)


def test_a_table_of_few_distinct_rows_keeps_its_sets():
    frame, y = table(1, n_rows=30000)
    fitted = statgrove.Regressor(**MEANS).fit(frame[["shop"]], y)
    assert "by_label" not in shop_of(fitted)
    assert error(fitted, frame[["shop"]], y) < 0.9 * y.std()


def test_continued_trees_leave_the_ordered_feature_alone():
    frame, y = table(1)
    first = statgrove.Regressor(**MEANS).fit(frame, y)
    frame.loc[:99, "shop"] = "new"
    with pytest.warns(UserWarning, match="new trees do not use .* 'shop'"):
        second = statgrove.Regressor(n_estimators=5).fit(frame, y, init_model=first)
    assert shop_of(second) == shop_of(first)
    assert np.array_equal(second.predict(frame, iteration_range=(0, 40)), first.predict(frame))
    splits = [fitted.model_.importances("splits") for fitted in (first, second)]
    assert splits[1][0] == splits[0][0]
    assert splits[1][1] > splits[0][1]
