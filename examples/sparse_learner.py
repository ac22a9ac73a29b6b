#!/usr/bin/env python3
"""Logistic regression on hashed features, with its weights in a coordinator's embedding.

    statgrove coordinator --state state &
    for i in 0 1; do
        python3 examples/sparse_learner.py examples/penguins.csv --label sex=male --worker $i --workers 2 &
    done

Each cell of the CSV file is a feature. Each step takes a batch from every shard of the rows, and the coordinator
applies FTRL once all are in, so there is no chief. A worker keeps nothing: the embedding's stamp is the step, and a
shard counts once in it. Kill a worker or the coordinator at any moment and start it again, or start another number of
workers. The weights end the same, bit for bit.
"""

import argparse
import csv
import functools
import hashlib

import numpy as np
import statgrove

N_SHARDS = 8


@functools.cache
def key_of(column: str, cell: str) -> int:
    return int.from_bytes(hashlib.blake2b(f"{column}\0{cell}".encode(), digest_size=8).digest(), "little")


def read_rows(path: str, label: str, positive: str) -> tuple[np.ndarray, np.ndarray]:
    """A key for each cell, and the labels. The label's column has the same key in every row: the intercept."""
    with open(path, newline="", encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    if not any(row.get(label) == positive for row in rows):
        raise SystemExit(f"{path}: no row has {positive!r} in a column {label!r}")
    keys = [[key_of(column, "" if column == label else cell) for column, cell in row.items()] for row in rows]
    return np.array(keys, np.uint64), np.array([row[label] == positive for row in rows])


def margins(weights: np.ndarray) -> np.ndarray:
    return weights.sum(axis=(1, 2), dtype=np.float64)


def train(
    client: statgrove.Client, table: statgrove.Handle, keys: np.ndarray, labels: np.ndarray, args: argparse.Namespace
) -> None:
    step = 0
    while (step := client.wait(table, step).stamp) < args.steps:
        for shard in range(args.worker, N_SHARDS, args.workers):
            batch = np.random.default_rng([step, shard]).choice(np.arange(shard, len(keys), N_SHARDS), args.batch)
            _, weights = client.get(table, keys=keys[batch])
            errors = (1 + np.tanh(margins(weights) / 2)) / 2 - labels[batch]
            gradients = np.broadcast_to(errors[:, None, None], weights.shape)
            # If this shard counted before a restart, or the step is over, the coordinator drops it.
            client.add(step, {table: statgrove.Rows(keys[batch], gradients)}, shards=[shard])
        step += 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", help="a CSV file with a header, and at least a row for each shard")
    parser.add_argument("--label", required=True, metavar="COLUMN=VALUE", help="what makes a row positive")
    parser.add_argument("--coordinator")
    parser.add_argument("--container", default="sparse-learner")
    parser.add_argument("--worker", type=int, default=0, help="this one's number, from 0")
    parser.add_argument("--workers", type=int, default=1, choices=range(1, N_SHARDS + 1))
    parser.add_argument("--steps", type=int, default=50)
    parser.add_argument("--batch", type=int, default=32, help="rows of each shard in a step")
    args = parser.parse_args()
    if not 0 <= args.worker < args.workers:
        parser.error("--worker must be below --workers")
    label, _, positive = args.label.partition("=")
    keys, labels = read_rows(args.data, label, positive)

    with statgrove.Client(args.coordinator) as client:
        table = client.create(
            "embedding", "weights", container=args.container, width=1, rule="ftrl", l1=0.1, l2=1, flush_shards=N_SHARDS
        )
        train(client, table, keys, labels, args)
        step, weights = client.get(table, keys=keys)
    loss = np.logaddexp(0, np.where(labels, -1, 1) * margins(weights)).mean()
    print(f"step {step}: log loss {loss:.4f} on the training rows, weights {hashlib.sha256(weights).hexdigest()[:16]}")


if __name__ == "__main__":
    main()
