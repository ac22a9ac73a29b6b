"""statgrove.spark on executors that are processes of their own."""

import os
import re
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statgrove
from harness import is_alive, run_json, train, wait_until
from manual import examples
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.evaluation import BinaryClassificationEvaluator, MulticlassClassificationEvaluator
from pyspark.ml.feature import VectorAssembler
from pyspark.ml.linalg import Vectors
from pyspark.ml.tuning import CrossValidator, ParamGridBuilder
from pyspark.sql import functions
from spark_cluster import two_executors
from statgrove.spark import Classifier, Ranker, Regressor


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    with two_executors(tmp_path_factory.mktemp("spark")) as session:
        yield session


@pytest.fixture(scope="module")
def sales():
    rng, n = np.random.default_rng(0), 6000
    frame = pd.DataFrame(
        {
            "unit.price": rng.normal(size=n).round(3),
            "town": rng.choice(["Oslo", "Zürich", "Lima", None], n),
            "visits": pd.array(rng.choice([1, 2, 3, None], n), "Int64"),
            "day": (pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 300, n), "D")).date,
        }
    )
    signal = frame["unit.price"] + (frame.town == "Oslo") + frame.visits.isna() + rng.normal(size=n) / 2
    return frame.assign(bought=np.where(signal > 0.5, "yes", "no"))


@pytest.fixture(scope="module")
def frame(spark, sales, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sales")
    for i in range(5):
        sales[i::5].to_parquet(folder / f"{i}.parquet", index=False)
    return spark.read.parquet(str(folder))


def descendants(pid):
    children = [int(c) for path in Path(f"/proc/{pid}/task").glob("*/children") for c in path.read_text().split()]
    return [found for child in children for found in (child, *descendants(child))]


def started_by_this_test(words):
    return [pid for pid in descendants(os.getpid()) if words in Path(f"/proc/{pid}/cmdline").read_bytes()]


def executor_of(part):
    (coordinator,) = started_by_this_test(b"--listen=")
    endpoint = re.search(r"--listen=([^\0]+)", Path(f"/proc/{coordinator}/cmdline").read_text())[1]
    workers = run_json("status", "--coordinator", endpoint)["workers"]
    (task,) = (worker["pid"] for worker in workers if worker["name"].startswith(part))
    return next(pid for pid in started_by_this_test(b"CoarseGrainedExecutorBackend") if task in descendants(pid))


def local_model(sales, *options):
    sales.to_csv("sales.csv", index=False)
    return train("sales.csv", "--label", "bought", *options)


@pytest.mark.parametrize("settings", [{"n_estimators": 20}, {}])
def test_the_model_is_that_of_the_command(settings, frame, sales):
    fitted = Classifier(label_col="bought", **settings).fit(frame)
    fitted.save_model("spark.json")
    assert Path("spark.json").read_bytes() == local_model(sales, *(("--rounds", 20) if settings else ()))
    scored = fitted.transform(frame).toPandas()
    local = statgrove.Classifier().load_model("spark.json")
    rows = scored[list(sales)[:-1]]
    assert np.array_equal(np.stack(scored.probability.map(np.array)), local.predict_proba(rows))
    assert scored.prediction.tolist() == local.predict(rows).tolist()


def test_an_executor_is_killed_in_mid_run(frame, sales):
    killed = []

    def kill(progress):
        if not killed:
            assert progress.round < 1500
            killed.append(executor_of("part-0001"))  # Spark retries part 0 first, which still runs.
            held = descendants(killed[0])
            os.kill(killed[0], signal.SIGKILL)
            wait_until(lambda: not any(map(is_alive, held)), "the end of its tasks")

    Classifier(label_col="bought", n_estimators=3000, callbacks=[kill]).fit(frame.repartition(3)).save_model(
        "spark.json"
    )
    assert killed
    assert Path("spark.json").read_bytes() == local_model(sales, "--rounds", 3000)


def test_a_pipeline_in_a_cross_validator_persists(spark):
    rng = np.random.default_rng(1)
    table = pd.DataFrame(rng.normal(size=(900, 6)) * (rng.random((900, 6)) < 0.5), columns=list("abcdef"))
    y = ((table.a > 0) ^ (table.b > 0)).astype(float)
    rows = spark.createDataFrame(table.assign(label=y))
    booster = Classifier(n_estimators=15, eta=0.3)
    pipeline = Pipeline(stages=[VectorAssembler(inputCols=list(table), outputCol="features"), booster])
    grid = ParamGridBuilder().addGrid(booster.max_depth, [1, 4]).build()
    search = CrossValidator(
        estimator=pipeline,
        estimatorParamMaps=grid,
        evaluator=BinaryClassificationEvaluator(),
        numFolds=2,
        parallelism=2,
    ).fit(rows)
    assert search.avgMetrics[0] < 0.95 < search.avgMetrics[1]
    search.bestModel.save(os.path.abspath("best"))
    pipeline.save(os.path.abspath("pipeline"))
    assert Pipeline.load(os.path.abspath("pipeline")).getStages()[1].extractParamMap() == booster.extractParamMap()
    loaded = PipelineModel.load(os.path.abspath("best"))
    local = statgrove.Classifier(n_estimators=15, eta=0.3, max_depth=4).fit(table.to_numpy(), y.rename("label"))
    assert loaded.stages[1].model.to_json() == local.model_.to_json()
    assert MulticlassClassificationEvaluator().evaluate(loaded.transform(rows)) > 0.98


def test_wide_sparse_vectors_weights_offsets_and_validation(spark):
    rows = [
        (Vectors.sparse(5000, {i % 9: 1.0, 4999: i % 4}), i % 9 + i % 4 + 3.0, 1.0 + i % 2, 3.0, i < 99)
        for i in range(700)
    ]
    frame = spark.createDataFrame(rows, ["features", "label", "w", "base", "held"])
    sides = {"weight_col": "w", "offset_col": "base", "validation_indicator_col": "held"}
    fitted = Regressor(n_estimators=5000, learning_rate=0.5, early_stopping_rounds=2, **sides).fit(frame)
    assert fitted.model.n_rounds < 5000
    assert fitted.transform(frame).select(functions.max(functions.expr("abs(prediction - label)"))).first()[0] < 0.05


def test_a_ranker_gathers_scattered_queries(spark):
    frame = spark.range(1200).selectExpr("concat('q', id % 40) as query", "id % 7 as x", "int(id % 7 / 2) as label")
    scored = Ranker(query_col="query", n_estimators=10).fit(frame).transform(frame).toPandas()
    assert scored.groupby("label").prediction.mean().is_monotonic_increasing


def test_an_empty_partition(spark):
    frame = spark.range(0, 400, 1, 2).where("id < 200").selectExpr("id", "id * 2.0d as label")
    assert Regressor(n_estimators=3).fit(frame).model.n_rounds == 3


def test_failures_name_their_cause_and_leave_nothing_running(frame, spark):
    for estimator, rows, words in [
        (Classifier(), frame, "no column 'label'"),
        (Classifier(label_col="bought", n_workers=3), frame, "only 2 tasks"),
        (Classifier(label_col="bought", max_dept=3), frame, "max_depth"),
        (Regressor(label_col="visits", n_estimators=3), frame, "label is missing"),
    ]:
        with pytest.raises(Exception, match=words):
            estimator.fit(rows)
    wait_until(lambda: not spark.sparkContext.statusTracker().getActiveJobsIds(), "the end of Spark's jobs")
    assert not started_by_this_test(b"coordinator")


def test_the_manual(spark):
    exec(
        examples("spark.md", "python", "Spark")
        .replace('"examples/', f'"{Path.cwd()}/examples/')
        .replace('"spark-model"', f'"{Path.cwd()}/m"'),
        {"spark": spark},
    )
    assert statgrove.Model.load("model.json").classes == ["Adelie", "Chinstrap", "Gentoo"]


def test_other_vectors_pass_through_a_model_unchanged(spark):
    kinds = [Vectors.dense([1, 2]), Vectors.sparse(2, {1: 3.0}), Vectors.sparse(2, {}), None]
    frame = spark.createDataFrame([(kinds[i % 4], float(i), float(i)) for i in range(40)], ["other", "x", "label"])
    scored = Regressor(features_col=["x"], n_estimators=2).fit(frame).transform(frame)
    assert scored.schema["other"] == frame.schema["other"]
    as_stored = functions.to_json(functions.unwrap_udt("other")), "x"
    assert scored.select(*as_stored).collect() == frame.select(*as_stored).collect()
