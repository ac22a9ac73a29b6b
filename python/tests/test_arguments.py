"""An argument does what it says, or is refused."""

import json
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import statgrove
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import StandardScaler
from statgrove import Classifier, Ranker, Regressor
from statgrove.options import own_names


def stored(estimator):
    return json.loads(estimator.model_.to_json())


def same_model(first, second):
    return first.model_.to_json() == second.model_.to_json()


def test_every_other_name_of_an_option_excludes_its_own(arrays):
    pairs = [(name, own) for name, own in own_names().items() if own not in (None, name)]
    pairs += [
        ("n_workers", "workers"),
        ("missing", "na"),
        ("monotone_constraints", "monotone"),
        ("max-depth", "max_depth"),
    ]
    assert {("eta", "learning_rate"), ("scale_pos_weight", "class_weight"), ("n_jobs", "threads")} < set(pairs)
    for name, own in pairs:
        with pytest.raises(ValueError, match=f"({name} and {own}|{own} and {name}) are two names of one option"):
            Regressor(**{name: 1, own: 1}).fit(*arrays)


def test_a_search_over_another_name_fails_and_none_gives_way(arrays):
    with pytest.raises(ValueError, match="learning_rate and eta are two names"):
        GridSearchCV(Regressor(eta=0.1), {"learning_rate": [0.01, 0.5]}, error_score="raise").fit(*arrays)
    fitted = Regressor(n_estimators=1, eta=0.1).set_params(eta=None, learning_rate=0.5).fit(*arrays)
    assert stored(fitted)["settings"]["learning-rate"] == 0.5


@pytest.mark.parametrize(
    ("estimator", "words"),
    [
        (Regressor(quantile=0.9), "quantile has no effect on the head regression; it needs objective='quantile'"),
        (Regressor(quantile_alpha=0.5), "quantile_alpha has no effect"),
        (Regressor(objective="poisson", tweedie_variance_power=1.2), "no effect on the head poisson"),
        (Classifier(huber_delta=2), "huber_delta needs objective='huber' or objective='pseudo-huber'"),
        (Regressor(objective=lambda y, margins: (margins - y, y * 0 + 1), head="huber"), "two names"),
        (Regressor(learning_rate=lambda round: 0.1), "learning_rate takes a value, not a function"),
        (Regressor(eval_metric=[np.subtract, "rmse"]), "eval_metric takes no function in a list"),
        (Regressor(callbacks=iter([print])), "callbacks must be a list of functions"),
        (Regressor(skip_lines=5), "skip_lines is for reading files"),
        (Regressor(timeout=60), "timeout is for reaching a cluster"),
        (Regressor(label="f0"), "label and fit's y say the same thing"),
        (Regressor(monotone_constraints=[0.5]), "takes 1, 0 or -1"),
        (Regressor(interaction_constraints=["f0", "f1"]), "a list of lists"),
        (Classifier(class_weight=[5, 1]), "must be a dict"),
        (Classifier(class_weight="7=2"), "the class '7' is not in"),
        (Classifier(objective="poisson"), "predicts numbers, not classes"),
        (Classifier(objective="reg:logistic"), "predicts numbers, not classes"),
    ],
)
def test_what_would_be_ignored_or_misread_is_refused(estimator, words, arrays):
    with pytest.raises(ValueError, match=words):
        estimator.fit(arrays[0], np.digitize(arrays[1], [-1, 1]))


def test_every_metric_of_a_list_must_exist(arrays):
    x, y = arrays[0], arrays[1] > 0
    fitted = Classifier(n_estimators=1, eval_metric=["error", "auc"]).fit(x, y, eval_set=[(x, y)])
    assert stored(fitted)["settings"]["metric"] == "error,auc"
    with pytest.raises(ValueError, match="no metric 'rmse'; choose among logloss, auc"):
        fitted.set_params(eval_metric=["rmse", "auc"]).fit(x, y, eval_set=[(x, y)])


def test_a_set_has_its_weights_and_queries_once(arrays):
    x, y = arrays[0], arrays[1] > 0
    with pytest.raises(ValueError, match="weight and fit's sample_weight"):
        Regressor(weight="0").fit(x, y, np.ones(len(y)))
    with pytest.raises(ValueError, match="base_margin_eval_set"):
        Regressor().fit(x, y, base_margin=np.ones(len(y)), eval_set=[(x, y)])
    with pytest.raises(ValueError, match="not as both"):
        Ranker().fit(x, y, qid=np.arange(2000) // 10, group=[1000, 1000])
    with pytest.raises(ValueError, match="group must list"):
        Ranker().fit(x, y, group=[1000.5, 1000.5])


@pytest.mark.parametrize(
    ("given", "plain"),
    [
        ({"max_depth": 3.0, "max_bin": np.float32(16)}, {"max_depth": 3, "max_bin": 16}),
        ({"max_depth": np.int8(3), "subsample": np.array(0.5)}, {"max_depth": 3, "subsample": 0.5}),
        ({"missing": np.float32("nan"), "nthread": -1, "enable_categorical": np.True_}, {}),
        ({"num_leaves": 9, "max_depth": -1}, {"max_leaves": 9}),
        ({"num_leaves": -1}, {}),
        ({"monotone_constraints": "(+1, 0,-1)"}, {"monotone_constraints": {"a": 1, "c": -1}}),
        ({"monotone_constraints": pd.Series({"c": -1.0})}, {"monotone_constraints": np.array([0, 0, -1])}),
        ({"interaction_constraints": "[[0, 1], [2]]"}, {"interaction_constraints": [{"b", "a"}, ["c"]]}),
        ({"categorical_features": np.arange(6) == 2}, {"categorical_features": ["c"]}),
        ({"class_weight": pd.Series({1: 5, 2: 1})}, {"class_weight": {1: 5, 2: 1}}),
        ({"class_weight": "1=5"}, {"class_weight": {1: 5}}),
    ],
)
def test_other_shapes_of_a_value(given, plain, arrays):
    x, y = pd.DataFrame(arrays[0].round(), columns=list("abcdef")), 1 + (arrays[1] > 0)
    assert same_model(*(Classifier(n_estimators=2, **params).fit(x, y) for params in (given, plain)))


def test_a_constraint_counts_the_ignored_columns_of_an_array(arrays):
    x, y = arrays[0][:, ::-1], arrays[1]
    fitted = Regressor(n_estimators=5, ignore=[0, 2], monotone_constraints={5: -1}).fit(x, y)
    assert (fitted.predict(x + np.eye(6)[5]) <= fitted.predict(x)).all()
    assert stored(fitted)["settings"]["monotone"] == ["f3=-1"]


def test_the_arguments_of_predict(arrays):
    x, y = arrays
    fitted = Regressor(n_estimators=3).fit(x, y)
    assert np.array_equal(fitted.model_.predict(x, na=None, delimiter=None), fitted.predict(x, iteration_range=(0, 0)))
    assert fitted.predict(x[:1], iteration_range=np.arange(2)) == Regressor(n_estimators=1).fit(x, y).predict(x)[0]
    for wrong in (1, 2), (0, -1), (0, 1.5), (0, 2, 2):
        with pytest.raises(ValueError, match="iteration_range must be"):
            fitted.predict(x, iteration_range=wrong)


def test_naming_leaves_alone_lifts_the_depth(arrays):
    def n_leaves(**params):
        (tree,) = stored(Regressor(n_estimators=1, **params).fit(*arrays))["trees"]
        return (len(tree["nodes"]) + 1) // 2

    assert n_leaves(num_leaves=255) == n_leaves(max_leaves=255) == 255
    assert n_leaves(num_leaves=255, max_depth=6) == n_leaves() <= 64


def test_an_option_is_an_attribute(arrays):
    x, y = arrays
    estimator = Regressor(objective="quantile", quantile=0.1, max_depth=3)
    other = clone(estimator)
    estimator.quantile, estimator.eta, estimator.note = 0.9, 0.2, "no option"
    assert (other.quantile, other.set_params(l2=3).l2) == (0.1, 3)
    for copy in clone(estimator), pickle.loads(pickle.dumps(estimator)):
        assert np.mean(y < copy.fit(x, y).predict(x)) == pytest.approx(0.9, abs=0.03)
        assert stored(copy)["settings"]["learning-rate"] == 0.2
    del estimator.eta
    assert not {"eta", "note"} & estimator.get_params().keys()
    estimator.colsample_bylevel = 0.5
    with pytest.raises(ValueError, match=r"colsample_bylevel.* nearest thing is colsample_bynode"):
        estimator.fit(x, y)


class Upper(Regressor):
    """It fixes one parameter, has an option in its signature, and two parameters of its own."""

    def __init__(self, scaler, alpha=0, quantile=0.9, **params):
        super().__init__(objective="quantile", **params)
        self.scaler, self.alpha, self.quantile = scaler, alpha, quantile


class Stumps(Regressor):
    def __init__(self, n_estimators=3, floor=0):
        super().__init__(n_estimators=n_estimators, max_depth=1)
        self.floor = floor


def test_a_subclass_keeps_its_parameters(arrays, tmp_path):
    first = Upper(StandardScaler(), alpha=7, n_estimators=2, eta=0.5).fit(*arrays)
    second = clone(first).set_params(scaler__with_mean=False, quantile=0.8)
    assert not hasattr(second, "model_")
    assert (second.alpha, second.get_params()["scaler__with_mean"], first.scaler.with_mean) == (7, False, True)
    assert same_model(
        second.fit(*arrays), Regressor(objective="quantile", quantile=0.8, n_estimators=2, eta=0.5).fit(*arrays)
    )
    second.save_model(tmp_path / "model.json")
    assert same_model(first.load_model(tmp_path / "model.json"), second)

    stumps = clone(Stumps(floor=2))
    assert stumps.get_params() == {"n_estimators": 3, "floor": 2}
    assert same_model(stumps.fit(*arrays), Regressor(n_estimators=3, max_depth=1).fit(*arrays))


@pytest.mark.parametrize(
    ("kind", "head"),
    [
        (Regressor, {"objective": "quantile", "quantile": 0.9}),
        (Regressor, {"objective": "tweedie", "tweedie_power": 1.2}),
        (Classifier, {"objective": "svm"}),
    ],
)
def test_init_model_passes_on_its_head(kind, head, arrays):
    x, y = arrays[0], np.exp(arrays[1] / 4) if kind is Regressor else arrays[1] > 0
    first = kind(n_estimators=2, **head).fit(x, y)
    assert same_model(kind(n_estimators=3).fit(x, y, init_model=first), kind(n_estimators=5, **head).fit(x, y))
    with pytest.raises(ValueError, match=r"has the head .*; leave objective out"):
        kind(objective="l2" if kind is Regressor else "binary").fit(x, y, init_model=first)


def test_a_classifier_does_not_continue_a_regression(arrays):
    x, y = arrays[0], arrays[1] > 0
    with pytest.raises(ValueError, match="the head regression predicts numbers"):
        Classifier().fit(x, y, init_model=Regressor(n_estimators=1).fit(x, y))


def test_a_negative_verbose_is_silent(arrays, capfd):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        Regressor(n_estimators=2, verbose=-1, min_child_weight=1e9).fit(*arrays)
        Regressor(n_estimators=2, verbose=1).fit(*arrays, verbose=-1)
    assert capfd.readouterr() == ("", "")
    with pytest.warns(statgrove.StatgroveWarning):
        Regressor(n_estimators=2, verbose=0, min_child_weight=1e9).fit(*arrays)


def test_lightgbms_name_for_counting_splits(arrays):
    fitted = Regressor(n_estimators=2, importance_type="split").fit(*arrays)
    counts = fitted.model_.importances("splits")
    assert fitted.feature_importances_ == pytest.approx(counts / counts.sum())


@pytest.mark.parametrize("objective", ["multi:softmax", "binary:hinge"])
def test_a_regressor_refuses_objectives_that_give_classes_in_xgboost(objective):
    with pytest.raises(ValueError, match=f"{objective} predicts classes"):
        Regressor(objective=objective).fit(np.arange(20.0)[:, None], np.arange(20) // 10)
