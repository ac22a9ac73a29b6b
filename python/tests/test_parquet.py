import io
import json
import shutil
import subprocess
import sys

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import statgrove
from statgrove import _parquet
from support import SETTINGS, command

TRAIN = ["--label=bought", "--rounds=30", "--max-depth=4", "--ignore=notes"]


@pytest.fixture
def lake(sales, tmp_path):
    """Hive partitions of several row groups each, with markers and a column that cannot be a feature."""
    table = pa.Table.from_pandas(sales.assign(notes=[[1, 2]] * len(sales)), preserve_index=True)
    pq.write_to_dataset(table, tmp_path / "lake", ["region"], row_group_size=300, basename_template="part-{i}.parquet")
    (tmp_path / "lake" / "_SUCCESS").touch()
    (tmp_path / "lake" / "region=west" / ".part-0.parquet.crc").write_text("junk")
    (tmp_path / "lake" / "region=west" / "part-1.parquet").touch()
    return tmp_path / "lake"


def test_a_folder_on_three_workers_gives_the_csv_model_and_predictions(lake, sales, reference, tmp_path):
    command("train", lake, *TRAIN, "--workers=3", "--model", tmp_path / "model.json")
    assert (tmp_path / "model.json").read_bytes() == reference[0].read_bytes()
    out = pd.read_csv(
        io.StringIO(command("predict", tmp_path / "model.json", lake, "--carry=region").stdout),
        float_precision="round_trip",
    )
    order = np.argsort(sales.region.to_numpy(), kind="stable")
    assert list(out.region) == list(sales.region[order])
    assert np.array_equal(out[["p_no", "p_yes"]], reference[1][order])


@pytest.mark.parametrize("n_workers", [None, 2])
def test_an_estimator_reads_a_folder(n_workers, lake, reference):
    fitted = statgrove.Classifier(**SETTINGS, ignore=["notes"], n_workers=n_workers).fit(lake, "bought")
    assert fitted.model_.to_json() == reference[0].read_text()


def test_a_cluster_reads_it_and_so_do_holders(lake, coordinator, start, reference, tmp_path):
    worker = start("worker", "--coordinator", coordinator, "--once", native=False)
    command("train", lake, *TRAIN, "--coordinator", coordinator, "--model", tmp_path / "model.json")
    assert (tmp_path / "model.json").read_bytes() == reference[0].read_bytes()
    assert worker.wait(60) == 0
    for paths in (lake / "region=north", lake / "region=[sw]*"):
        start("worker", "--coordinator", coordinator, "--data", paths, native=False)
    command(
        "train", *TRAIN, "--holders=2", "--coordinator", coordinator, "--model", tmp_path / "held.json", native=True
    )
    assert (tmp_path / "held.json").read_bytes() == reference[0].read_bytes()


def test_row_groups_are_sent_to_workers_that_cannot_read_the_file(sales, reference, tmp_path):
    """No worker can open the parent's standard input."""

    sales.assign(notes=1).to_parquet(tmp_path / "sales.parquet", row_group_size=500)
    words = [sys.executable, "-m", "statgrove", "train", "-", *TRAIN, "--workers=2", "--model", tmp_path / "model.json"]
    subprocess.run(words, input=(tmp_path / "sales.parquet").read_bytes(), check=True, timeout=120)
    assert (tmp_path / "model.json").read_bytes() == reference[0].read_bytes()


def test_each_row_group_is_decoded_once_and_without_unneeded_columns(lake, monkeypatch):
    reads, original = [], pq.ParquetFile.read_row_groups

    def spy(self, groups, columns, **options):
        reads.extend((self.metadata.row_group(group).num_rows, columns) for group in groups)
        return original(self, groups, columns, **options)

    monkeypatch.setattr(pq.ParquetFile, "read_row_groups", spy)
    statgrove.Classifier(n_estimators=1, ignore=["notes", "when", "member"]).fit(lake, "bought")
    assert sum(n_rows for n_rows, _ in reads) == 6000
    assert {tuple(columns) for _, columns in reads} == {("price", "count", "city", "size", "bought")}


def test_partitions_may_be_numbers_or_null_and_count_in_the_fingerprint(tmp_path):
    for folder, y in (("year=2023", 1.0), ("year=2024", 5.0), (f"year={_parquet.HIVE_NULL}", 9.0)):
        (tmp_path / "data" / folder).mkdir(parents=True)
        pq.write_table(pa.table({"y": [y] * 50}), tmp_path / "data" / folder / "0.parquet")
    estimator = statgrove.Regressor(learning_rate=1, n_estimators=10, state_dir=tmp_path / "state")
    years = pd.DataFrame({"year": [2000, 2024, np.nan]})
    assert estimator.fit(tmp_path / "data", "y").predict(years) == pytest.approx([1, 5, 9])
    shutil.move(tmp_path / "data" / "year=2023", tmp_path / "data" / "year=2023.9e1")
    assert estimator.fit(tmp_path / "data", "y").predict(years) == pytest.approx([5, 5, 9])


def features_of(*paths):
    return {
        c["name"]: c["kind"] for c in json.loads(command("inspect", *paths, "--label=y", "--json").stdout)["columns"]
    }


def test_an_index_is_no_feature_but_can_be_named(tmp_path):
    frame = pd.DataFrame({"x": np.arange(200) % 7, "y": np.arange(200) % 5 + 0.5}, np.arange(200)[::-1] * 3)
    dd.from_pandas(frame, npartitions=2, sort=False).to_parquet(tmp_path / "dask")
    assert "__null_dask_index__" in pq.read_schema(tmp_path / "dask" / "part.0.parquet").names
    named = frame.rename_axis("id").assign(day=1).set_index("day", append=True)
    named.to_parquet(tmp_path / "named.parquet")
    expected = statgrove.Regressor(n_estimators=3).fit(frame, "y").model_.to_json()
    for data in (
        tmp_path / "dask",
        tmp_path / "named.parquet",
        pa.Table.from_pandas(named),
        pa.Table.from_pandas(frame),
    ):
        assert statgrove.Regressor(n_estimators=3).fit(data, "y").model_.to_json() == expected
    command(
        "train", tmp_path / "named.parquet", "--label=y", "--rounds=3", "--workers=2", "--model", tmp_path / "m.json"
    )
    assert (tmp_path / "m.json").read_text() == expected
    out = command("predict", tmp_path / "m.json", tmp_path / "named.parquet", "--carry=id").stdout
    assert list(pd.read_csv(io.StringIO(out)).id) == list(frame.index)


def test_categoricals_of_numbers_and_periods_keep_their_meaning(tmp_path):
    zips, months = np.arange(300) % 3 * 1000, pd.period_range("2024-01", periods=12, freq="M").repeat(25)
    frame = pd.DataFrame({"zip": pd.Categorical(zips), "month": months, "y": (zips == 1000) + months.month / 8})
    frame.to_parquet(tmp_path / "a.parquet")
    assert features_of(tmp_path / "a.parquet") == {"zip": "category", "month": "date"}
    models = [statgrove.Regressor(n_estimators=3).fit(data, "y") for data in (frame, tmp_path / "a.parquet")]
    assert models[0].model_.to_json() == models[1].model_.to_json()


def test_folders_above_the_given_paths_serve_only_a_model_that_has_them(tmp_path):
    lake = tmp_path / "run=7" / "year=2024"
    for month in (1, 2):
        (lake / f"month={month}").mkdir(parents=True)
        pq.write_table(pa.table({"x": range(50), "y": [month * 4.5] * 50}), lake / f"month={month}" / "0.parquet")
    files = sorted(lake.glob("*/*.parquet"))
    assert list(features_of(lake)) == ["x", "year", "month"]
    assert list(features_of(*files)) == list(features_of(lake / "*" / "0.parquet")) == ["x", "month"]
    assert list(features_of(files[0])) == ["x"]
    fitted = statgrove.Regressor(learning_rate=1, n_estimators=10).fit(files, "y")
    assert fitted.predict(files[1]) == pytest.approx([9] * 50)


def test_files_joined_end_to_end_are_refused(tmp_path):
    for i in (0, 1):
        pq.write_table(pa.table({"x": [i + 0.5, 2], "y": [3.5, 4]}), tmp_path / str(i), compression="none")
    (tmp_path / "both.parquet").write_bytes((tmp_path / "0").read_bytes() + (tmp_path / "1").read_bytes())
    with pytest.raises(ValueError, match="joined end to end"):
        statgrove.Regressor().fit(tmp_path / "both.parquet", "y")


def test_statistics_read_parquet_exactly(tmp_path):
    gradients = [float(np.float32(0.1)), 1 / 3]
    rows = {"partition": [0, 1], "feature": [2**63 - 1, 2**53 + 1], "gradient": gradients, "hessian": [1e-300, 2.0]}
    pd.DataFrame(rows, pd.Index([7, 3], name="id")).to_parquet(tmp_path / "rows.parquet", row_group_size=1)
    out = command("stats", "make-summary", "--input", tmp_path / "rows.parquet").stdout
    assert pd.read_csv(io.StringIO(out), float_precision="round_trip")[list(rows)].to_dict("list") == rows


def test_a_query_may_lie_in_two_row_groups(arrays, tmp_path):
    frame = pd.DataFrame(arrays[0], columns=[*"abcdef"]).assign(
        y=np.digitize(arrays[1], [0, 1]), q=np.arange(2000) // 30
    )
    frame.to_parquet(tmp_path / "ranked.parquet", row_group_size=100)
    models = [statgrove.Ranker(n_estimators=3).fit(data, "y", qid="q") for data in (frame, tmp_path / "ranked.parquet")]
    assert np.array_equal(models[0].predict(frame), models[1].predict(tmp_path / "ranked.parquet"))


def test_scattered_queries_are_refused_in_frames_and_files(tmp_path):
    frame = pd.DataFrame({"x": np.arange(2000) % 13, "y": np.arange(2000) % 4, "q": np.arange(2000) // 20})
    scattered = frame.sample(frac=1, random_state=0)
    scattered.to_parquet(tmp_path / "a.parquet", row_group_size=100)
    for data in (scattered, tmp_path / "a.parquet"):
        with pytest.raises(ValueError, match="query comes back"):
            statgrove.Ranker(n_estimators=2).fit(frame, "y", qid="q", eval_set=[(data, "y")], eval_qid=["q"])


def test_damage_and_bad_values_are_reported(sales, tmp_path):
    path = tmp_path / "sales.parquet"
    sales.assign(w=np.where(np.arange(len(sales)) == 1234, -1, 1)).to_parquet(path, row_group_size=500)
    whole = path.read_bytes()
    with pytest.raises(ValueError, match=r"sales\.parquet, row 1235"):
        statgrove.Classifier().fit(path, "bought", "w")
    for damaged, message in (
        (whole[:-100], "cut short"),
        (whole[:5] + bytes(2000) + whole[2005:], "cannot read .* as Parquet"),
    ):
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match=message):
            statgrove.Classifier().fit(path, "bought")


def test_the_plain_executable_says_how_to_get_parquet(lake, tmp_path):
    assert "pip install" in command("train", lake, *TRAIN, "--model", tmp_path / "m.json", native=True, code=1).stderr


def test_a_boolean_label_has_the_same_classes_from_every_source(tmp_path):
    frame = pd.DataFrame({"x": np.arange(200) % 17, "y": np.arange(200) % 17 > 8})
    parquet, by_pandas, lower = (tmp_path / name for name in ("a.parquet", "a.csv", "lower.csv"))
    frame.to_parquet(parquet)
    frame.to_csv(by_pandas, index=False)
    lower.write_text(by_pandas.read_text().lower())
    fitted = [statgrove.Classifier(n_estimators=2).fit(data, "y") for data in (frame, parquet, by_pandas, lower)]
    assert len({estimator.model_.to_json() for estimator in fitted[:3]}) == 1
    for first in fitted:
        for data in frame, parquet:
            continued = statgrove.Classifier(n_estimators=20).fit(data, "y", init_model=first)
            assert continued.predict(frame).tolist() == frame.y.tolist()
