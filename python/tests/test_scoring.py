"""Typed data keeps its type, a model remembers how it was read, and scored data is held to training's standard."""

import decimal
import json
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statgrove
from support import command

SETTINGS = {"n_estimators": 20, "learning_rate": 0.5}
TWO = np.array([0.5, 30.5] * 50)
DAYS = pd.to_datetime(["2024-01-02", "2024-04-01"] * 50)


def fit(columns, y=TWO, **settings):
    return statgrove.Regressor(**SETTINGS, **settings).fit(pd.DataFrame(columns), y)


def features_of(estimator):
    return json.loads(estimator.model_.to_json())["schema"]["features"]


def assert_scores(estimator, columns, expected=TWO):
    with warnings.catch_warnings(action="error"):
        np.testing.assert_allclose(estimator.predict(pd.DataFrame(columns)), expected, atol=0.01)


@pytest.fixture
def files(tmp_path, monkeypatch):
    """Trains on one text and predicts another, with the plain executable."""
    monkeypatch.chdir(tmp_path)

    def run(training, scored, *options):
        (tmp_path / "t.csv").write_text(training)
        (tmp_path / "s.csv").write_text(scored)
        command(
            "train",
            "t.csv",
            "--model=m.json",
            "--head=regression",
            "--rounds=20",
            "--learning-rate=0.5",
            *options,
            native=True,
        )
        return [round(float(x), 1) for x in command("predict", "m.json", "s.csv", native=True).stdout.split()[1:]]

    return run


def test_a_marker_of_missing_values_holds_wherever_the_model_scores(files):
    assert files("v,y\n" + "1,0.5\n2,10.5\n-999,30.5\n" * 50, "v\n-999\n1\n", "--label=y", "--na=-999") == [30.5, 0.5]
    model = statgrove.Model.load("m.json")
    for dtype in (np.float32, np.float64, np.int32):
        assert model.predict(np.array([[-999]], dtype)) == pytest.approx(30.5, abs=0.01)
        assert model.predict(np.full((600, 1), -999, dtype)) == pytest.approx(30.5, abs=0.01)
    assert model.shap_values(np.array([[-999.0]])).sum() == pytest.approx(30.5, abs=0.01)


@pytest.mark.parametrize(
    ("training", "scored", "options"),
    [
        ("v,y\n" + "03/02/2024,0.5\n13/02/2024,30.5\n" * 50, "v\n02/03/2024\n", []),
        ("v,y\n" + "03/02/2024,0.5\n04/02/2024,30.5\n" * 50, "v\n02/03/2024\n", ["--date-format=dmy"]),
        (
            "v,y\n" + "2024|02|04,30.5\n" * 50 + "2024|01|01,0.5\n" * 50,
            "v,w\n2024|03|02,1\n",
            ["--date-format=%Y|%m|%d"],
        ),
        ("v;y\n" + "1,5;0,5\n2,5;30,5\n" * 50, "v;w\n2,250;1\n", []),
    ],
    ids=["order shown", "order given", "format given", "decimal comma"],
)
def test_dates_and_decimals_are_scored_as_they_were_read(files, training, scored, options):
    assert files(training, scored, "--label=y", *options) == [30.5]


def test_columns_ignored_by_position_are_ignored_again(files):
    rows = "7,1,0.5\n8,2,30.5\n"
    assert files(rows * 50, rows, "--label=2", "--ignore=0") == [0.5, 30.5]


@pytest.mark.parametrize("trained", ["dates", "integers"])
def test_dates_and_numbers_do_not_pass_for_each_other(trained):
    stamps = DAYS.strftime("%Y%m%d").astype(int)
    training, scored = (DAYS, stamps) if trained == "dates" else (stamps, DAYS)
    model = fit({"d": training})
    with pytest.raises(statgrove.StatgroveError, match=r"column 'd'.*(dates|not a number)"):
        model.predict(pd.DataFrame({"d": scored}))


def test_an_array_may_give_dates_as_seconds_but_not_as_days():
    model = fit({"d": DAYS}).model_
    np.testing.assert_allclose(model.predict(DAYS.as_unit("s").asi8[:, None]), TWO, atol=0.01)
    with pytest.raises(statgrove.StatgroveError, match="20240102"):
        model.predict(np.array([[20240102.0]]))


@pytest.mark.parametrize(
    ("training", "scored"),
    [
        (["yes", "no"], ["Yes", "NO"]),
        (["02134", "10001"], [2134, 10001]),
        ([7, 12], ["007", "12.0"]),
        ([7, 12], [7.0, 12.0]),
        ([0.1, 0.7], np.float32([0.1, 0.7])),
        (["false", "true"], [0, 1]),
        ([0, 1], [False, True]),
        (["2024-01-02", "2024-04-01"], DAYS[:2]),
        (DAYS[:2], ["2 Jan 2024", "2024-04-01T00:00:00Z"]),
    ],
)
def test_equal_categories_match_whatever_type_carries_them(training, scored):
    assert_scores(fit({"c": pd.Categorical(list(training) * 50)}), {"c": scored}, TWO[:2])


@pytest.mark.parametrize(("training", "scored"), [(["ab", "AB"], "Ab"), (["a1", "b2"], "A1"), (["01", "02"], "001")])
def test_codes_that_only_look_alike_do_not_match(training, scored):
    model = fit({"c": [*training, None] * 50}, [0.5, 30.5, 60.5] * 50)
    assert_scores(model, {"c": [scored]}, [60.5])


def test_codes_in_place_of_words_are_refused():
    with pytest.raises(statgrove.StatgroveError, match=r"column 'c'.*knows it by words"):
        fit({"c": ["red", "blue"] * 50}).predict(pd.DataFrame({"c": [0, 1]}))


def test_an_unusual_share_of_unseen_categories_is_reported():
    model = fit({"c": ["red", "blue"] * 50})
    with pytest.warns(statgrove.StatgroveWarning, match="50% of column 'c'"):
        model.predict(pd.DataFrame({"c": ["red", "bleu"] * 50}))
    with warnings.catch_warnings(action="error"):
        model.predict(pd.DataFrame({"c": ["red"] * 95 + ["pink"] * 5}))
        model.predict(pd.DataFrame({"c": ["pink"]}))
    training, other = pd.DataFrame({"c": ["red", "blue"] * 50}), pd.DataFrame({"c": ["rot", "blue"] * 50})
    with pytest.warns(statgrove.StatgroveWarning, match=r"'validation_0'.*50% of column 'c'"):
        statgrove.Regressor().fit(training, TWO, eval_set=[(other, TWO)])


def test_categories_that_training_had_too_rarely_are_no_surprise():
    names = [name for i in range(500) for name in ("red", "blue", f"rare{i}", f"odd{i}")]
    model = fit({"c": names}, [0.5, 30.5, 9.5, 9.5] * 500)
    assert_scores(model, {"c": ["red", "new"] * 50}, [0.5, 9.5] * 50)


def test_a_column_that_no_tree_uses_never_stops_a_prediction(files, tmp_path):
    model = fit({"x": [1, 2] * 50, "same": 1.5, "day": DAYS[0], "c": "red"})
    for odd in ({}, {"same": "n/k", "day": 5, "c": 7}, {"same": DAYS[0], "day": [[1], [2]]}):
        assert_scores(model, {"x": [1, 2], **odd}, TWO[:2])
    assert model.shap_values(pd.DataFrame({"x": [2]})).sum() == pytest.approx(30.5, abs=0.01)
    assert files("x,same,y\n" + "1,4,0.5\n2,4,30.5\n" * 50, "x,same\n2,#DIV/0!\n", "--label=y") == [30.5]
    with pytest.raises(statgrove.StatgroveError, match=r"lacks columns.*'x'"):
        model.predict(pd.DataFrame({"same": [1.5]}))
    pd.DataFrame({"x": [1, 2, 3]}).to_parquet(tmp_path / "t.parquet")
    assert len(fit({"x": [1, 2] * 50}, [1, 1, 2.5, 2.5] * 25).predict(tmp_path / "t.parquet")) == 3


def test_continuing_learns_new_categories_and_names_new_columns():
    old_frame = pd.DataFrame({"airport": ["ORD", "ATL", None] * 100})
    old = statgrove.Regressor(**SETTINGS).fit(old_frame, [10.5, 20.5, 49.5] * 100)
    frame = pd.DataFrame({"airport": ["ORD", "ATL", None, "SFO"] * 100, "gate": 1})
    labels = [10.5, 20.5, 49.5, 70.2] * 100
    with pytest.warns(statgrove.StatgroveWarning, match="no feature 'gate'"):
        new = statgrove.Regressor(**SETTINGS).fit(frame, labels, init_model=old)
    assert_scores(new, frame, labels)
    with warnings.catch_warnings(action="ignore"):
        assert np.array_equal(new.predict(frame, iteration_range=(0, 20)), old.predict(frame))


def test_booleans_are_0_and_1_in_every_form(tmp_path):
    flags = [False, True] * 50
    frame = pd.DataFrame({"flag": flags, "other": "a", "y": TWO})
    expected = statgrove.Regressor(**SETTINGS).fit(frame.astype({"flag": int}), "y").model_.to_json()
    frame.to_csv(tmp_path / "t.csv", index=False)
    (tmp_path / "upper.csv").write_text((tmp_path / "t.csv").read_text().replace("True", "TRUE"))
    for data in (
        frame,
        pl.from_pandas(frame),
        frame.astype({"flag": object}),
        tmp_path / "t.csv",
        tmp_path / "upper.csv",
    ):
        assert statgrove.Regressor(**SETTINGS).fit(data, "y").model_.to_json() == expected
    falling = fit({"flag": flags, "other": "a"}, monotone_constraints={"flag": -1})
    assert len(set(falling.predict(frame))) == 1


def test_truth_values_among_other_words_are_categories():
    model = fit({"c": ["true", "false", "unsure"] * 50}, [0.5, 30.5, 9.5] * 50)
    assert_scores(model, {"c": [True, False]}, TWO[:2])


def test_ordered_categories_take_a_monotone_constraint(files):
    rows = "size,y\n" + 'S,0.5\n"M, wide",20.5\nL,10.5\nXXL,30.5\n' * 50
    options = ("--label=y", '--ordered=size=S,"M, wide",L,XL,XXL', "--monotone=size=+1")
    small, medium, large, unseen, largest = files(rows, 'size\nS\n"M, wide"\nL\nXL\nXXL\n', *options)
    assert (small, medium, large, largest) == (0.5, 15.5, 15.5, 30.5)
    assert large <= unseen <= largest
    assert "size in {S" in command("inspect", "m.json", "--tree=0", native=True).stdout
    refusal = command(
        "train",
        "t.csv",
        "--label=y",
        "--ordered=size=S,L,XXL",
        "--head=regression",
        "--model=n.json",
        native=True,
        code=1,
    )
    assert "line 3, column 'size': 'M, wide' has no place" in refusal.stderr


@pytest.mark.parametrize("make", [pd.Categorical, lambda values: pd.array(values, "string")])
def test_typed_text_that_spells_missing_is_a_value(make, tmp_path):
    labels = [0.5, 10.5, 30.5, 20.5] * 50
    columns = {"region": make(["NA", "EU", None, "null"] * 50)}
    model = fit(columns, labels)
    assert_scores(model, columns, labels)
    pd.DataFrame({**columns, "w": 1}).to_csv(tmp_path / "t.csv", index=False)
    np.testing.assert_allclose(model.predict(tmp_path / "t.csv"), labels, atol=0.01)


@pytest.mark.parametrize("n_workers", [None, 2])
def test_typed_text_with_a_leading_zero_holds_codes(n_workers):
    codes = [str(10001 + i) for i in range(99)] * 40 + ["02134"] * 40
    model = fit({"zip": codes, "amount": "1.5"}, [0.5] * 3960 + [30.5] * 40, n_workers=n_workers)
    (feature,) = features_of(model)
    assert (feature["index"], len(feature["categories"]), "02134" in feature["categories"]) == (0, 100, True)


@pytest.mark.parametrize("dates", [["01/13/2024", "02/03/2024"], ["13/01/2024", "03/02/2024"]])
def test_text_dates_take_their_order_from_the_column(dates, tmp_path):
    real = pd.to_datetime(["2024-01-13", "2024-02-03"] * 50)
    frame = pd.DataFrame({"d": sorted(dates * 50, key=dates.index), "y": np.sort(TWO)})
    frame.to_parquet(tmp_path / "t.parquet", row_group_size=10)
    frame[:50].to_csv(tmp_path / "clear.csv", index=False)
    frame[50:].to_csv(tmp_path / "unclear.csv", index=False)
    models = [
        statgrove.Regressor(**SETTINGS).fit(data, "y") for data in (frame, tmp_path / "t.parquet", tmp_path / "*.csv")
    ]
    assert len({model.model_.to_json() for model in models}) == 1
    assert_scores(models[0], {"d": real})
    assert_scores(models[0], {"d": dates[1:]}, [30.5])
    assert_scores(fit({"d": real}), {"d": dates * 50})


@pytest.mark.parametrize(
    "kind", [pa.decimal32(9, 4), pa.decimal64(18, 9), pa.decimal128(38, 25), pa.decimal256(70, 50)]
)
def test_decimals_of_every_width_are_the_numbers_that_they_spell(kind):
    texts = ["-1234.5678", "-0.0001", "0", "0.1", "0.3", "99999.9999"] * 20
    labels = np.arange(len(texts)) % 6 * 1.5
    table = pa.table({"x": pa.array([decimal.Decimal(text) for text in texts], kind)})
    expected = fit({"x": [float(text) for text in texts]}, labels).model_.to_json()
    assert statgrove.Regressor(**SETTINGS).fit(table, labels).model_.to_json() == expected


def test_an_array_of_offsets_or_weights_is_never_looked_up_as_a_column():
    frame = pd.DataFrame({"x": [1, 2] * 50})
    model = statgrove.Regressor(**SETTINGS).fit(frame, TWO, sample_weight=np.ones(100), base_margin=np.zeros(100))
    unrelated = frame.assign(offset=18.0, weight="heavy")
    np.testing.assert_allclose(model.predict(unrelated, base_margin=np.zeros(100)), TWO, atol=0.01)
    with pytest.raises(statgrove.StatgroveError, match="trained with an array of offsets"):
        model.predict(unrelated)


def test_columns_of_an_array_keep_their_own_categories():
    codes = np.repeat(np.arange(300.0), 30)
    x = np.column_stack([codes + 100 * i for i in range(6)])
    model = statgrove.Regressor(n_estimators=1, categorical_features=list(range(6))).fit(x, codes)
    for column, feature in zip(x.T, features_of(model), strict=True):
        assert set(map(float, feature["categories"])) == set(column)


def test_declared_codes_that_are_one_number_stay_apart():
    columns = {"diagnosis": pd.Categorical(["250.0", "250.00"] * 50)}
    assert_scores(fit(columns), columns)
