"""Times the `dense` workload on Spark beside xgboost.spark, and its loading from MinIO beside a local disk.

python bench/platforms.py spark|objects FOLDER, in the environment of scripts/test-platforms.sh. Files stay in FOLDER.
"""

from __future__ import annotations

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from load import write_files
from sweep import PROGRAM
from workloads import WORKLOADS

TESTS = Path(__file__).resolve().parents[1] / "tests"
sys.path[:0] = [str(TESTS / "platforms"), str(TESTS / "e2e")]


def spark(folder: Path) -> None:
    import statgrove.spark
    import xgboost.spark
    from pyspark.ml.evaluation import MulticlassClassificationEvaluator
    from pyspark.ml.functions import array_to_vector
    from spark_cluster import two_executors

    made = WORKLOADS["dense"](31)
    parts = {"train/0": (made.x[::2], made.y[::2]), "train/1": (made.x[1::2], made.y[1::2])}
    for name, (x, y) in (parts | {"test/0": (made.x_test, made.y_test)}).items():
        (folder / name).parent.mkdir(exist_ok=True)
        rows = pa.FixedSizeListArray.from_arrays(x.ravel(), x.shape[1])
        pq.write_table(pa.table({"features": rows, "label": y.astype(np.float64)}), folder / f"{name}.parquet")
    settings = {"n_estimators": 100, "max_depth": 8, "learning_rate": 0.1, "reg_lambda": 1, "max_bin": 255}
    contenders = {
        "statgrove": statgrove.spark.Classifier(**settings),
        "xgboost": xgboost.spark.SparkXGBClassifier(**settings, num_workers=2),
    }
    with two_executors(folder, 3072) as session:
        train, test = (
            session.read.parquet(str(folder / name)).withColumn("features", array_to_vector("features")).cache()
            for name in ("train", "test")
        )
        print(f"{train.count()} rows in {train.rdd.getNumPartitions()} partitions")
        for name, estimator in 2 * list(contenders.items()):  # The first turn also warms the JVMs up.
            start = time.perf_counter()
            model = estimator.fit(train)
            seconds = time.perf_counter() - start
            loss = MulticlassClassificationEvaluator(metricName="logLoss").evaluate(model.transform(test))
            print(f"{name}: {seconds:.1f} s, test loss {loss:.4f}", flush=True)


def objects(folder: Path) -> None:
    from minio import Store

    local = folder / "dense.csv"
    if not local.exists():
        write_files(local, folder / "dense-tenth.csv")
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        os.chdir(scratch)
        store = Store()
        try:
            times: dict[str, list[float]] = {str(local): [], store.put("dense.csv", local.read_bytes()): []}
            for data, seconds in 5 * list(times.items()):
                words = ["train", data, "--label=y", "--rounds=1", "--model=model.json", "--no-checkpoint", "--quiet"]
                start = time.perf_counter()
                subprocess.run([PROGRAM, *words], check=True, env=os.environ | store.environment)
                seconds.append(time.perf_counter() - start)
            ticks = sum(map(int, Path(f"/proc/{store.server.pid}/stat").read_text().split()[13:15]))
        finally:
            store.server.kill()
    for data, seconds in times.items():
        print(f"{data}: {statistics.median(seconds):.2f} s")
    print(f"MinIO's CPU, with the upload: {ticks / os.sysconf('SC_CLK_TCK'):.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=("spark", "objects"))
    parser.add_argument("folder", type=Path)
    args = parser.parse_args()
    {"spark": spark, "objects": objects}[args.part](args.folder.resolve())


if __name__ == "__main__":
    main()
