"""statgrove.sweep, against the fits that it stands for."""

import numpy as np
import pytest
import statgrove
from statgrove import Classifier, Regressor


def test_the_best_trial_is_the_best_of_the_single_fits(sales):
    rows, held_out = sales[:1500], [(sales[-500:], "bought")]
    estimator = Classifier(n_estimators=20, max_depth=9)
    grid = {"max_depth": np.array([1, 3]), "eta": [0.01, 0.3]}
    found = statgrove.sweep(estimator, grid, rows, "bought", eval_set=held_out, drop=False)
    assert not hasattr(estimator, "model_")
    assert len(found.trials) == 4
    for trial in found.trials:
        alone = Classifier(n_estimators=20, **trial["params"]).fit(rows, "bought", eval_set=held_out)
        assert trial["score"] == alone.evals_result_["validation_0"][found.metric][-1] >= found.best_score
        assert (alone.model_.to_json() == found.best_estimator.model_.to_json()) == (trial is found.trials[0])
    assert found.best_estimator.best_score == found.best_score
    assert found.best_params.items() <= found.best_estimator.get_params().items()
    assert set(found.best_estimator.predict(rows)) == {"no", "yes"}


def test_ranges_are_sampled_and_constraints_come_back_as_given(arrays):
    x, y = arrays
    constraints = [{0: 1}, {0: -1, 1: 1}]
    params = {"learning_rate": "log:0.05..0.5", "monotone_constraints": constraints}
    found = statgrove.sweep(Regressor(n_estimators=5, validation_fraction=0.2), params, x, y, n_samples=6)
    assert len({trial["params"]["learning_rate"] for trial in found.trials}) > 3
    assert all(trial["params"]["monotone_constraints"] in constraints for trial in found.trials)
    again = Regressor(**found.best_estimator.get_params()).fit(x, y)
    assert again.model_.to_json() == found.best_estimator.model_.to_json()


@pytest.mark.parametrize(
    ("params", "words"),
    [
        ({"max_depth": 3}, "a list of values"),
        ({"max_dept": [3]}, "did you mean"),
        ({"max_depth": [3, 4]}, "judges by validation data"),
    ],
)
def test_what_is_refused(arrays, params, words):
    with pytest.raises(ValueError, match=words):
        statgrove.sweep(Regressor(n_estimators=2), params, *arrays)


@pytest.mark.parametrize("classes", [(1, 2), ("bad", "good")])
def test_tried_class_weights_go_to_the_classes_that_they_name(classes):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(400, 2)), rng.choice(classes, 400)
    settings, weights = {"n_estimators": 3, "validation_fraction": 0.3}, {classes[0]: 5}
    found = statgrove.sweep(Classifier(**settings), {"class_weight": [weights]}, x, y)
    assert found.best_params == {"class_weight": weights}
    assert (
        found.best_estimator.model_.to_json() == Classifier(**settings, class_weight=weights).fit(x, y).model_.to_json()
    )
