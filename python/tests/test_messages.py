"""The library's warnings and errors, as Python gets them."""

import warnings
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
import statgrove


@pytest.mark.parametrize("where", [{}, {"n_workers": 1}])
def test_a_warning_of_fit_points_at_its_caller(where, arrays, capfd):
    with pytest.warns(statgrove.StatgroveWarning, match="no tree has a split.* lower min_child_weight, ") as caught:
        statgrove.Regressor(n_estimators=2, min_child_weight=1e9, **where).fit(*arrays)
    assert [warning.filename for warning in caught] == [__file__]
    assert not capfd.readouterr().err


def test_a_filter_makes_a_warning_an_error_of_its_own_thread(arrays):
    def fit(weight):
        return statgrove.Regressor(n_estimators=2, min_child_weight=weight, n_jobs=1).fit(*arrays)

    with warnings.catch_warnings(), ThreadPoolExecutor(2) as pool:
        warnings.simplefilter("error", statgrove.StatgroveWarning)
        outcomes = [type(fit.exception()) for fit in [pool.submit(fit, weight) for weight in (1e9, 1) * 3]]
    assert outcomes == [statgrove.StatgroveWarning, type(None)] * 3


def message(action, *arguments, **keywords):
    with pytest.raises(statgrove.StatgroveError) as caught:
        action(*arguments, **keywords)
    return str(caught.value)


@pytest.mark.parametrize(
    ("params", "words"),
    [
        ({"n_estimators": 0}, "n_estimators must be from 1"),
        ({"num_boost_round": 0}, "num_boost_round must be from 1"),
        ({"n_estimator": 9}, "unknown option n_estimator; did you mean n_estimators?"),
        ({"early_stopping_rounds": 5}, "early_stopping_rounds needs validation data: give eval_set=DATA, or"),
        ({"eval_metric": "auc", "n_workers": 1}, "eval_metric: the head regression has no metric 'auc'"),
        ({"objective": "ranking"}, "name the column with qid"),
        ({"monotone_constraints": {"--na": 1}}, "monotone_constraints: there is no feature '--na'"),
        ({"date_format": "--ignore x"}, "date_format takes dmy"),
        ({"absent": "it's --na or so"}, "absent takes zero|missing, not 'it's --na or so'"),
    ],
)
def test_errors_name_the_callers_arguments(params, words, arrays):
    assert words in message(statgrove.Regressor(**params).fit, arrays[0], abs(arrays[1]).round())


def test_the_users_text_stays_as_it_is(tmp_path):
    path = tmp_path / "--na" / "a --label b.csv"
    assert f"cannot open {path}:" in message(statgrove.Regressor().fit, path, "y")
    path.parent.mkdir()
    path.write_text("--weight,y\n" + "".join(f"{i}.5,{i}\n" for i in range(500)) + "--na,1\n")
    said = message(statgrove.Regressor().fit, path, "y")
    assert str(path) in said
    assert "'--weight'" in said
    assert "'--na'" in said
    assert "give it to missing if" in said
    assert "categorical_features='--weight' or ignore='--weight'" in said


def test_an_estimator_and_a_model_each_use_their_own_names(arrays, tmp_path):
    frame = pd.DataFrame({"x": arrays[0][:, 0], "y": arrays[1], "start": 1.0})
    frame.to_csv(tmp_path / "train.csv", index=False)
    fitted = statgrove.Regressor(n_estimators=2).fit(tmp_path / "train.csv", "y", base_margin="start")
    assert message(fitted.predict, frame[["x"]]).endswith(" base_margin")
    assert message(fitted.model_.predict, frame[["x"]]).endswith(" offset")
    assert "unknown option delimeter; did you mean delimiter?" in message(fitted.model_.predict, frame, delimeter=";")
