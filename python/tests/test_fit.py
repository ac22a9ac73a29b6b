import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statgrove
from support import SETTINGS, command


def test_parameters_reach_the_library(arrays):
    given = {"max_depth": 3, "max_bin": 32, "learning_rate": 0.3, "reg_lambda": 2, "reg_alpha": 0.5, "gamma": 0.25}
    given |= {"min_child_weight": 4, "subsample": 0.5, "colsample_bytree": 0.75, "random_state": 7, "n_estimators": 2}
    fitted = statgrove.Regressor(**given, tree_method="hist", n_jobs=-1).fit(*arrays)
    stored = json.loads(fitted.model_.to_json())["settings"]
    names = "max-depth max-bins learning-rate l2 l1 min-gain min-child-weight subsample colsample-tree seed rounds"
    assert [stored[name] for name in names.split()] == list(given.values())
    assert statgrove.parameters()["max_depth"][:2] == ("int", "6")
    with pytest.raises(ValueError, match="did you mean"):
        statgrove.Regressor(max_deptth=3).fit(*arrays)


def test_constraints_in_xgboosts_shapes(arrays):
    x, y = arrays
    fitted = statgrove.Regressor(**SETTINGS, monotone_constraints=(0, -1), interaction_constraints=[[0], [1, 2]]).fit(
        x, y
    )
    raised, moved = x + np.eye(6)[1], x.copy()
    assert (fitted.predict(raised) <= fitted.predict(x)).all()
    moved[:, 0] = 0
    assert np.allclose(fitted.shap_values(moved)[:, 1:3], fitted.shap_values(x)[:, 1:3], atol=1e-5)


def test_validation_history_is_the_loss_of_each_round(arrays):
    x, y = arrays
    weights = np.linspace(0, 2, 500)
    fitted = statgrove.Regressor(**SETTINGS).fit(
        x[500:], y[500:], eval_set=[(x[:500], y[:500])], sample_weight_eval_set=[weights]
    )
    curve = fitted.evals_result()["validation_0"]["rmse"]
    assert len(curve) == 30
    errors = fitted.predict(x[:500], iteration_range=(0, 10)) - y[:500]
    assert curve[9] == pytest.approx(np.sqrt(np.average(errors**2, weights=weights)), rel=1e-5)


@pytest.mark.parametrize("held_out", [{}, {"validation_fraction": 0.25}])
def test_early_stopping_keeps_the_best_round(held_out, arrays):
    x, y = arrays[0], arrays[1] > 0
    estimator = statgrove.Classifier(
        n_estimators=2000, early_stopping_rounds=5, eval_metric=["logloss", "auc"], **held_out
    )
    estimator.fit(x[500:], y[500:], eval_set=None if held_out else [(x[:500], y[:500])])
    (metrics,) = estimator.evals_result().values()
    assert estimator.best_iteration == np.argmax(metrics["auc"]) == len(metrics["auc"]) - 6


def test_continuing_from_an_estimator_or_a_file(arrays, tmp_path):
    x, y = arrays[0], np.where(arrays[1] > 0, "up", "down")
    settings = {"class_weight": {"up": 2}, "max_depth": 3}
    first = statgrove.Classifier(n_estimators=4, **settings).fit(x, y)
    first.save_model(tmp_path / "first.json")
    whole = statgrove.Classifier(n_estimators=10, **settings).fit(x, y)
    for start in first, tmp_path / "first.json":
        longer = statgrove.Classifier(n_estimators=6).fit(x, y, init_model=start)
        assert np.array_equal(longer.predict_proba(x), whole.predict_proba(x))
    with pytest.raises(ValueError, match="has the classes"):
        statgrove.Classifier().fit(x, y == "up", init_model=first)


def test_class_weights_are_row_weights(arrays):
    x, y = arrays[0], np.where(arrays[1] > 1, 0, -1)  # The class 0 has the index 1.
    expected = statgrove.Classifier(**SETTINGS).fit(x, y, np.where(y == 0, 4, 1)).predict_proba(x)
    for weights in {"class_weight": {0: 4}}, {"scale_pos_weight": 4}:
        fitted = pickle.loads(pickle.dumps(statgrove.Classifier(**SETTINGS, **weights).fit(x, y)))
        assert np.array_equal(fitted.predict_proba(x), expected)


def test_a_base_margin_counts_in_fit_and_predict(arrays):
    x, y = arrays
    offset = np.arange(len(y)) % 7 * 10.0
    fitted = statgrove.Regressor(**SETTINGS).fit(x, y + offset, base_margin=offset)
    for output_margin in False, True:
        assert np.std(fitted.predict(x, base_margin=offset, output_margin=output_margin) - offset - y) < 1
    with pytest.raises(ValueError, match="offset"):
        fitted.predict(x[:1])


@pytest.mark.parametrize("where", [{}, {"n_workers": 2}])
def test_a_callback_ends_the_fit_and_keeps_its_rounds(where, arrays):
    x, y = arrays
    seen = []
    callbacks = [lambda progress: progress.round == 7, lambda progress: seen.append(progress.round)]
    fitted = statgrove.Regressor(n_estimators=10_000, callbacks=callbacks, **where).fit(x, y)
    assert seen == [1, 2, 3, 4, 5, 6, 7]
    assert np.array_equal(fitted.predict(x), statgrove.Regressor(n_estimators=7).fit(x, y).predict(x))


def test_an_exception_in_a_callback_is_raised_and_the_checkpoint_resumes(arrays, tmp_path):
    x, y = arrays
    failing = statgrove.Regressor(
        **SETTINGS, state_dir=tmp_path, callbacks=[lambda progress: 1 / (progress.round - 20) > 1]
    )
    with pytest.raises(ZeroDivisionError):
        failing.fit(x, y)
    with pytest.raises(statgrove.StatgroveError, match="max_depth was 4"):
        statgrove.Regressor(n_estimators=30, max_depth=2, state_dir=tmp_path).fit(x, y)
    resumed = failing.set_params(callbacks=None).fit(x, y)
    assert resumed.model_.to_json() == statgrove.Regressor(**SETTINGS).fit(x, y).model_.to_json()


def test_a_custom_objective_and_metric(arrays):
    def logistic(labels, margins):
        p = 1 / (1 + np.exp(-margins))
        return p - labels, p * (1 - p)

    def wrong(labels, margins):
        return (margins > 0) != labels

    x, y = arrays[0], np.where(arrays[1] > 0, "up", "down")
    fitted = statgrove.Classifier(**SETTINGS, objective=logistic, eval_metric=wrong).fit(x, y, eval_set=[(x, y)])
    built_in = statgrove.Classifier(**SETTINGS).fit(x, y)
    assert np.abs(fitted.predict_proba(x) - built_in.predict_proba(x)).mean() < 0.02
    assert fitted.evals_result()["validation_0"]["wrong"][-1] == pytest.approx(np.mean(fitted.predict(x) != y))
    with pytest.raises(ValueError, match="must have the shape"):
        statgrove.Regressor(objective=lambda labels, margins: (margins - labels, 1)).fit(*arrays)


def test_a_custom_objective_with_several_classes(arrays):
    def softmax(labels, margins):
        p = np.exp(margins) / np.exp(margins).sum(axis=1, keepdims=True)
        return p - np.eye(3)[labels.astype(int)], p * (1 - p)

    x, y = arrays[0], np.digitize(arrays[0][:, 0], [-0.5, 0.5]) * 10
    fitted = statgrove.Classifier(**SETTINGS, objective=softmax).fit(x, y)
    assert fitted.score(x, y) > 0.99
    assert np.allclose(fitted.predict_proba(x).sum(axis=1), 1)


@pytest.mark.parametrize("classes", [["b", "a", "c"], [30, -1, 4], [True, False, True]])
def test_classes_survive_pickle_the_file_and_the_command(classes, arrays, tmp_path):
    x = arrays[0]
    y = np.array(classes)[np.digitize(arrays[1], [-0.5, 0.5])]
    fitted = statgrove.Classifier(**SETTINGS).fit(x, y)
    fitted.save_model(tmp_path / "model.json")
    for copy in (pickle.loads(pickle.dumps(fitted)), statgrove.Classifier().load_model(tmp_path / "model.json")):
        assert np.array_equal(copy.predict(x), fitted.predict(x))
        assert np.array_equal(copy.predict_proba(x), fitted.predict_proba(x))
    np.save(tmp_path / "x.npy", x)
    lines = command("predict", tmp_path / "model.json", tmp_path / "x.npy", native=True).stdout.splitlines()[1:]
    assert [line.split(",")[0] for line in lines] == list(map(str, fitted.predict(x)))


def test_shap_values_sum_to_the_margin(arrays):
    x, y = arrays
    for fitted in (
        statgrove.Regressor(**SETTINGS).fit(x, y + 1000),
        statgrove.Classifier(**SETTINGS).fit(x, y.clip(-1, 1).round()),
    ):
        assert np.allclose(
            fitted.shap_values(x[:50]).sum(axis=-1), fitted.predict(x[:50], output_margin=True), rtol=0, atol=1e-4
        )
        assert set(np.argsort(fitted.feature_importances_)[3:]) == {0, 1, 2}


def test_a_ranker_takes_ids_names_or_group_sizes(arrays):
    x, relevance, ids = arrays[0], np.digitize(arrays[1], [0, 1, 2]), np.arange(2000) // 20
    held = {"eval_set": [(x[:400], relevance[:400])], "eval_group": [[20] * 20]}
    fitted = statgrove.Ranker(**SETTINGS).fit(x[400:], relevance[400:], qid=ids[400:], **held)
    assert fitted.evals_result()["validation_0"]["ndcg@10"][-1] > 0.8
    for queries in {"group": [20] * 80}, {"qid": np.char.mod("q%d", ids[400:])}:
        assert np.array_equal(
            statgrove.Ranker(**SETTINGS).fit(x[400:], relevance[400:], **queries).predict(x), fitted.predict(x)
        )


def test_the_progress_bar_and_the_plots(arrays, capsys):
    frame = pd.DataFrame(arrays[0], columns=["$\\oops{$", *"bcdef"])
    fitted = statgrove.Regressor(**SETTINGS).fit(frame, arrays[1], eval_set=[(frame, arrays[1])], verbose=True)
    assert "[####################] 30/30  validation_0 rmse" in capsys.readouterr().err
    (line,) = statgrove.plot_learning_curves(fitted).lines
    assert list(line.get_ydata()) == fitted.evals_result()["validation_0"]["rmse"]
    axes = statgrove.plot_importances(fitted, "total_gain", max_features=3)
    axes.figure.canvas.draw()
    assert [label.get_text() for label in axes.get_yticklabels()][-1] == "$\\oops{$"


def test_a_budget_changes_only_where_the_rows_lie(tmp_path):
    x = np.random.default_rng(0).integers(0, 200, (600_000, 24), dtype=np.uint8)
    y, settings = x[:, 0] * 1.0 + x[:, 1], {"n_estimators": 2, "max_depth": 2}

    def look(_):
        assert str(tmp_path) in Path("/proc/self/maps").read_text()

    fitted = statgrove.Regressor(**settings, memory_mb=45, scratch=tmp_path, callbacks=[look]).fit(x, y)
    assert fitted.model_.to_json() == statgrove.Regressor(**settings).fit(x, y).model_.to_json()
