"""The peer: TensorFlow 1.14's scalar stats accumulator in a gRPC parameter server, with one client.

The server listens on every interface, so run.py belongs in a network namespace of its own.
"""

from __future__ import annotations  # TensorFlow 1.14 needs Python 3.7.

import json
import multiprocessing
import time
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.contrib.boosted_trees.python.ops.stats_accumulator_ops import StatsAccumulator

ADDRESS = "127.0.0.1:29412"


def run_server() -> None:
    tf.train.Server(tf.train.ClusterSpec({"ps": [ADDRESS]}), job_name="ps").join()


def measure(rows: int, n_batches: int) -> dict[str, Any]:
    tf.reset_default_graph()
    random = np.random.RandomState(rows)
    inputs = [tf.placeholder(dtype) for dtype in (tf.int32, tf.int64, tf.float32, tf.float32)]
    sums = StatsAccumulator(0, tf.TensorShape([]), tf.TensorShape([]), name=f"rows_{rows}")
    add, flush = sums.add(0, *inputs), sums.flush(0, 1)
    feeds = []
    for _ in range(n_batches):
        features = np.zeros((rows, 2), np.int64)
        features[:, 0] = random.randint(4096, size=rows)
        partitions = random.randint(64, size=rows, dtype=np.int32)
        columns = [partitions, features, *random.rand(2, rows).astype(np.float32)]
        feeds.append({each: columns[i] for i, each in enumerate(inputs)})
    with tf.Session(f"grpc://{ADDRESS}") as session:
        session.run(sums.initializer)
        started = time.perf_counter()
        for feed in feeds:
            session.run(add, feed)
        add_s = time.perf_counter() - started
        n_slots = len(session.run(flush)[1])
        flush_s = time.perf_counter() - started - add_s
    return {"batch_rows": rows, "updates_per_s": rows * n_batches / add_s, "slots": n_slots, "flush_s": flush_s}


if __name__ == "__main__":
    multiprocessing.get_context("spawn").Process(target=run_server, daemon=True).start()
    print(json.dumps(measure(100, 5000)))
    print(json.dumps(measure(100_000, 50)))
