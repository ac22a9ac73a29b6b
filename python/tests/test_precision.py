"""Values that differ in the input are separable, whatever float32 makes of them, and are reported as they are."""

import json

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import statgrove
from support import command

STEPS = np.arange(600) % 60
SETTINGS = {"n_estimators": 20, "learning_rate": 0.5, "n_jobs": 2}


def with_sentinel(values, sentinel):
    return np.r_[values[:-1], sentinel].astype(values.dtype)


COLUMNS = {
    "seconds beside a 0": with_sentinel(1_700_000_000 + STEPS, 0),
    "days beside a 0": with_sentinel(20180101 + STEPS, 0),
    "int64": 2**60 + STEPS,
    "negative int64": with_sentinel(-(2**62) + STEPS, 2**62),
    "uint64": np.uint64(2**64 - 100) + STEPS.astype(np.uint64),
    "tiny": STEPS * 1e-50,
    "tiny, of both signs": (STEPS - 20) * 1e-300,
    "huge": (STEPS + 1) * 1e300,
    "huge, of both signs": with_sentinel((STEPS - 40) * 1e300, np.inf),
    "neighbouring doubles": 1 + STEPS * 2.0**-52,
    "nanoseconds": np.datetime64("2024-03-01T12:00:00", "ns") + STEPS,
    "a minute beside 1970": with_sentinel(np.datetime64("2024-03-01T12:00:00", "s") + STEPS, np.datetime64(0, "s")),
}
LABELS = np.where(STEPS % 20 < 7, 10.0, 0.0)


@pytest.mark.parametrize("name", COLUMNS)
def test_every_value_is_told_apart_by_each_way_in(name, tmp_path):
    frame = pd.DataFrame({"x": COLUMNS[name], "y": LABELS})
    estimator = statgrove.Regressor(**SETTINGS).fit(frame, "y")
    predictions = estimator.predict(frame)
    np.testing.assert_allclose(predictions[:-1], LABELS[:-1], atol=0.01)

    text = estimator.model_.to_json()
    assert np.array_equal(statgrove.Model.from_json(text).predict(frame), predictions)
    frame.to_parquet(tmp_path / "t.parquet", row_group_size=70)
    for part in range(3):
        frame[::-1][part::3].to_csv(tmp_path / f"{part}.csv", index=False)
    for data in (tmp_path / "t.parquet", tmp_path / "*.csv"):
        assert statgrove.Regressor(**SETTINGS).fit(data, "y").model_.to_json() == text
    assert np.array_equal(estimator.predict(tmp_path / "0.csv"), predictions[::-1][0::3])


@pytest.mark.parametrize("name", ["int64", "tiny", "nanoseconds"])
def test_workers_that_are_sent_the_rows_find_the_same_cuts(name):
    frame = pd.DataFrame({"x": COLUMNS[name], "c": "a", "y": LABELS})
    alone = statgrove.Regressor(**SETTINGS).fit(frame, "y").model_.to_json()
    assert statgrove.Regressor(**SETTINGS, n_workers=2).fit(frame, "y").model_.to_json() == alone


@pytest.mark.parametrize("name", ["seconds beside a 0", "int64", "tiny", "huge"])
def test_arrays_single_rows_and_sparse_matrices_agree(name, tmp_path):
    x = np.c_[COLUMNS[name], np.zeros(len(STEPS), COLUMNS[name].dtype)]
    dense = statgrove.Regressor(**SETTINGS).fit(x, LABELS)
    expected = dense.predict(x)
    np.testing.assert_allclose(expected[:-1], LABELS[:-1], atol=0.01)
    assert [dense.predict(x[i : i + 1])[0] for i in range(20)] == list(expected[:20])
    sparse = statgrove.Regressor(**SETTINGS).fit(scipy.sparse.csr_matrix(x), LABELS)
    assert np.array_equal(sparse.predict(scipy.sparse.csr_matrix(x)), expected)
    path = tmp_path / "t.libsvm"
    path.write_text("".join(f"{y} 0:{value}\n" for y, value in zip(LABELS, x[:, 0].tolist(), strict=True)))
    assert np.array_equal(dense.predict(path), expected)


@pytest.mark.parametrize("scale", [1e-50, 1e300])
def test_scaling_a_column_of_many_values_costs_nothing(scale):
    x = np.random.default_rng(0).normal(size=(20_000, 1))
    y = np.sin(3 * x[:, 0])

    def error(x):
        return np.abs(statgrove.Regressor(**SETTINGS).fit(x, y).predict(x) - y).mean()

    assert error(x * scale) < 1.2 * error(x)


def test_two_heavy_values_are_told_apart_among_many_light_ones():
    rng = np.random.default_rng(0)
    x = np.r_[rng.uniform(0, 3e7, 20_000), np.repeat([20180103, 20180104], 2000)][:, None]
    y = (x[:, 0] == 20180104) * 10.0
    low, high = statgrove.Regressor(**SETTINGS).fit(x, y).predict(np.array([[20180103.0], [20180104.0]]))
    assert high - low > 9


def test_a_feature_that_float32_serves_has_no_cuts():
    rng = np.random.default_rng(0)
    x = np.c_[rng.normal(size=5000), rng.integers(0, 9, 5000) / 7, rng.integers(1.6e9, 1.7e9, 5000)]
    model = statgrove.Regressor(**SETTINGS).fit(x, x[:, 0]).model_
    assert json.loads(model.to_json())["schema"]["features"] == []


@pytest.mark.parametrize("name", ["int64", "uint64", "tiny, of both signs", "huge", "neighbouring doubles"])
def test_the_report_gives_the_range_as_it_is(name, tmp_path):
    values = COLUMNS[name]
    pd.DataFrame({"x": values}).to_csv(tmp_path / "t.csv", index=False)
    (column,) = json.loads(command("inspect", tmp_path / "t.csv", "--json", native=True).stdout)["columns"]
    number = type(values.min().item())
    assert (number(column["min"]), number(column["max"])) == (values.min().item(), values.max().item())
    shown = command("inspect", tmp_path / "t.csv", native=True).stdout.split()
    assert number(shown[-3]) < number(shown[-1])


def test_a_tree_shows_its_thresholds_in_the_terms_of_the_input(tmp_path):
    x = COLUMNS["int64"][:, None]
    statgrove.Regressor(n_estimators=1, max_depth=1).fit(x, (STEPS >= 25) * 1.5).save_model(tmp_path / "m.json")
    assert f"f0 < {2**60 + 25} " in command("inspect", tmp_path / "m.json", "--tree=0", native=True).stdout


@pytest.mark.parametrize("first", ["seconds beside a 0", "plain"])
def test_continuing_learns_later_values_and_keeps_the_old_trees(first):
    old_x = COLUMNS.get(first, STEPS * 3e7)[:, None].astype(float)
    new_x = with_sentinel(1_700_001_000.0 + STEPS, 0)[:, None]
    old = statgrove.Regressor(**SETTINGS).fit(old_x, LABELS)
    new = statgrove.Regressor(**SETTINGS).fit(new_x, 10 - LABELS, init_model=old)
    np.testing.assert_allclose(new.predict(new_x)[:-1], 10 - LABELS[:-1], atol=0.01)
    both = np.r_[old_x, old_x + 0.25, new_x]
    assert np.array_equal(new.predict(both, iteration_range=(0, 20)), old.predict(both))


def test_training_in_stages_gives_the_file_of_one_run():
    x = COLUMNS["days beside a 0"][:, None]
    half = statgrove.Regressor(n_estimators=3).fit(x, LABELS)
    staged = statgrove.Regressor(n_estimators=3).fit(x, LABELS, init_model=half)
    assert staged.model_.to_json() == statgrove.Regressor(n_estimators=6).fit(x, LABELS).model_.to_json()


def test_long_integers_stay_apart_as_classes_and_as_categories(tmp_path):
    ids = np.uint64(2**63) + (STEPS % 2).astype(np.uint64)
    frame = pd.DataFrame({"c": ids, "y": ids})
    frame.to_csv(tmp_path / "t.csv", index=False)
    frame.to_parquet(tmp_path / "t.parquet")
    for name in ("t.csv", "t.parquet"):
        command("train", tmp_path / name, "--label=y", "--categorical=c", "--model", tmp_path / "m.json")
        lines = command("predict", tmp_path / "m.json", tmp_path / name).stdout.split()[1:]
        assert [int(line.split(",")[0]) for line in lines] == ids.tolist()
