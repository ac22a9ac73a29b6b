"""The peer of embeddings.py: a table behind TensorFlow 1.14's gRPC parameter server, updated by AdaGrad.

Its clients do not wait for one another. The server listens on every interface, so run this in a network namespace.
"""

from __future__ import annotations  # TensorFlow 1.14 needs Python 3.7.

import json
import multiprocessing
import sys
import time
from typing import Any

import numpy as np
import tensorflow as tf

ADDRESS = "127.0.0.1:29412"
ROWS, WIDTH = 1_000_000, 16


def run_server() -> None:
    tf.train.Server(tf.train.ClusterSpec({"ps": [ADDRESS]}), job_name="ps").join()


def run_client(number: int, rows: int, steps: int, barrier: Any) -> None:
    keys, gradients = tf.placeholder(tf.int64, [None]), tf.placeholder(tf.float32, [None, WIDTH])
    table = tf.Variable(tf.zeros([ROWS, WIDTH]))
    read = tf.gather(table, keys)
    update = tf.train.AdagradOptimizer(0.1).apply_gradients([(tf.IndexedSlices(gradients, keys), table)])
    random = np.random.RandomState(number)
    batches, values = random.randint(ROWS, size=(steps, rows)), random.randn(rows, WIDTH).astype("f4")
    with tf.Session(f"grpc://{ADDRESS}") as session:
        session.run(tf.global_variables_initializer())
        for fetch in (read, update):  # A first run builds its graph.
            session.run(fetch, {keys: batches[0], gradients: values})
        barrier.wait()
        for batch in batches:
            session.run(read, {keys: batch})
            session.run(update, {keys: batch, gradients: values})
        barrier.wait()


if __name__ == "__main__":
    n_clients, rows, steps = map(int, sys.argv[1:])
    spawn = multiprocessing.get_context("spawn")
    barrier = spawn.Barrier(n_clients + 1, timeout=300)
    spawn.Process(target=run_server, daemon=True).start()
    for number in range(n_clients):
        spawn.Process(target=run_client, args=(number, rows, steps, barrier), daemon=True).start()
    barrier.wait()
    started = time.perf_counter()
    barrier.wait()
    print(json.dumps(n_clients * rows * steps / (time.perf_counter() - started)))
