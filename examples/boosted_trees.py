"""A boosted-tree classifier made of a head, quantile accumulators and one accumulator of histograms.

    python boosted_trees.py penguins.csv species                                    # All in this process.
    python boosted_trees.py penguins.csv species --coordinator HOST:PORT            # The chief.
    python boosted_trees.py penguins.csv species --coordinator HOST:PORT --shard 0  # A worker for each of --shards.

Kill any of them, or the coordinator, and start it again: the model will be the same. Only the server keeps state.

The stamp is the step. In step 0 the workers sketch each feature, and the flush gives the buckets. Each later step grows
one level of one tree: the workers add gradients under (node, feature, bucket), and the chief flushes and splits.
"""

from __future__ import annotations

import argparse
import contextlib
import csv
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from statgrove import Client, Handle, Head, Metric, Sketch
from statgrove.errors import StampError
from statgrove.stats import bucketize

N_BUCKETS, EPSILON, LEARNING_RATE, L2 = 32, 0.002, 0.3, 1.0
# A tree has a row for each node, whose further columns are its values. Node n sends a row to 2n + 2 if its feature is
# above the threshold, and otherwise, also if it is missing, to 2n + 1.
FEATURE, THRESHOLD, VALUES = 0, 1, slice(2, None)


def read_table(path: str, label: str) -> tuple[np.ndarray, np.ndarray]:
    """The columns of numbers, and each row's class as a number from 0."""
    with open(path, newline="") as file:
        columns = {name: cells for name, *cells in zip(*csv.reader(file), strict=True)}
    labels, features = np.unique(columns.pop(label), return_inverse=True)[1], []
    for cells in columns.values():
        with contextlib.suppress(ValueError):
            features.append([np.nan if cell in ("", "NA") else float(cell) for cell in cells])
    return np.array(features).T, labels


def descend(tree: np.ndarray, features: np.ndarray, depth: int) -> np.ndarray:
    """Each row's node at that depth."""
    rows, nodes = np.arange(len(features)), np.zeros(len(features), np.int32)
    for _ in range(depth):
        nodes = 2 * nodes + 1 + (features[rows, tree[nodes, FEATURE].astype(int)] > tree[nodes, THRESHOLD])
    return nodes


def split_level(tree: np.ndarray, level: int, sums: Any, boundaries: list[np.ndarray]) -> None:
    """Gives each node of the level its best split, and its children their values."""
    first, n_logits = 2**level - 1, tree[:, VALUES].shape[1]
    histograms = np.zeros((2, 2**level, len(boundaries), N_BUCKETS + 1, n_logits))
    for histogram, column in zip(histograms, (sums.gradients, sums.hessians), strict=True):
        histogram[sums.partition_ids - first, sums.dimensions, sums.feature_ids] = column.reshape(-1, n_logits)
    left = histograms.cumsum(axis=3)
    right = left[:, :, :, -1:] - left
    gains = sum((gradients**2 / (hessians + L2)).sum(axis=-1) for gradients, hessians in (left, right))
    for i in range(2**level):
        feature, bucket = divmod(int(gains[i].argmax()), N_BUCKETS + 1)
        node, cuts = first + i, boundaries[feature]
        tree[node, [FEATURE, THRESHOLD]] = feature, cuts[bucket] if bucket < len(cuts) - 1 else np.inf
        for child, (gradients, hessians) in enumerate((left, right), 2 * node + 1):
            tree[child, VALUES] = -LEARNING_RATE * gradients[i, feature, bucket] / (hessians[i, feature, bucket] + L2)


class Learner:
    """What the chief and the workers share. Creating an accumulator that exists changes nothing."""

    def __init__(self, client: Client, settings: argparse.Namespace, n_features: int, n_classes: int) -> None:
        self.client, self.settings, container = client, settings, settings.container
        self.last_step = 1 + settings.rounds * settings.depth  # It only measures the finished model.
        self.head = Head("binary_logistic") if n_classes == 2 else Head("multi_class", n_classes)
        shape = () if n_classes == 2 else (n_classes,)
        self.model = Handle("param", "model", container)
        self.sketches = [
            client.create("quantile", f"x{i}", container=container, epsilon=EPSILON, num_quantiles=N_BUCKETS)
            for i in range(n_features)
        ]
        self.loss = client.create("metric", "loss", container=container, stamp=1, metric=Metric("log_loss"))
        # In fixed point, the order in which the shards arrive changes no bit.
        self.histograms = client.create(
            "tensor" if shape else "scalar",
            "histograms",
            container=container,
            stamp=1,
            gradient_shape=shape,
            hessian_shape=shape,
            fraction_bits=48,
        )

    def boundaries(self) -> list[np.ndarray]:
        """A feature with no values has no boundaries, and gets a single bucket."""
        found = (self.client.get_buckets(sketch, stamp=1) for sketch in self.sketches)
        return [cuts if cuts is not None and len(cuts) else np.zeros(1) for cuts in found]

    def work(self, shard: int, features: np.ndarray, labels: np.ndarray) -> None:
        """A shard counts once under a stamp, so a worker that starts again may send what it has sent before."""
        client, depth = self.client, self.settings.depth
        sketches = (Sketch(EPSILON / 2).add(column[~np.isnan(column)]) for column in features.T)
        client.add(0, dict(zip(self.sketches, sketches, strict=True)), shards=[shard])
        client.wait(self.model, 1)
        filled = np.where(np.isnan(features), -np.inf, features)
        buckets = np.column_stack([bucketize(*pair) for pair in zip(self.boundaries(), filled.T, strict=True)])
        logits, n_applied, step = np.zeros((len(labels), self.head.logits_dimension)), 0, 0
        while step < self.last_step:
            published = client.wait(self.model, step + 1)
            step, trees = published.stamp, np.asarray(published.value)
            n_finished, level = divmod(step - 1, depth)
            for tree in trees[n_applied:n_finished]:
                logits += tree[descend(tree, features, depth), VALUES]
            n_applied = n_finished
            result = self.head.run("train", logits, labels, summed=True, diagonal_hessians=True)
            nodes = descend(trees[-1], features, level)
            sums = result.sum_by_key(nodes, buckets, dimensions=[range(features.shape[1])])
            loss = Metric("log_loss").update(result.predictions["probabilities"], labels)
            client.add(step, {self.histograms: sums, self.loss: loss}, shards=[shard])

    def flush(self, handles: list[Handle], step: int) -> list[Any]:
        """A chief that died between a flush and its put gets the same sums again."""
        with contextlib.suppress(StampError):
            self.client.wait(handles[0], step, shards=self.settings.shards)
        return self.client.flush(handles, step, step + 1, may_repeat=True)

    def lead(self) -> np.ndarray:
        """Returns the trees. The parameter has the finished ones, and then the one that is growing."""
        client, depth = self.client, self.settings.depth
        sapling = np.zeros((1, 2 ** (depth + 1) - 1, 2 + self.head.logits_dimension))
        if not client.is_initialized(self.model):
            self.flush(self.sketches, 0)
            client.put(self.model, 1, sapling)
        boundaries, (first_step, trees) = self.boundaries(), client.get(self.model)
        for step in range(first_step, self.last_step + 1):
            histograms, loss = self.flush([self.histograms, self.loss], step)
            n_finished, level = divmod(step - 1, depth)
            if level == 0:
                print(f"{n_finished} trees: log loss {loss.value:.4f}", flush=True)
            if step < self.last_step:
                split_level(trees[-1], level, histograms.stats, boundaries)
                trees = np.concatenate([trees, sapling]) if level == depth - 1 else trees
                client.put(self.model, step + 1, trees)
        return trees[:-1]


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", help="a CSV file with a header")
    parser.add_argument("label", help="the column of classes")
    parser.add_argument("--coordinator")
    parser.add_argument("--container", default="boosted_trees", help="names the run; a new one starts afresh")
    parser.add_argument("--shard", type=int, help="be the worker of this shard")
    parser.add_argument("--shards", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--depth", type=int, default=3)
    parser.add_argument("--output", help="a .npy file for the trees")
    settings = parser.parse_args(arguments)
    if settings.shard is not None and not (settings.coordinator and 0 <= settings.shard < settings.shards):
        parser.error("--shard needs --coordinator, and must be below --shards")
    features, labels = read_table(settings.data, settings.label)

    def play(client: Client, shard: int | None) -> None:
        with client:
            learner = Learner(client, settings, features.shape[1], int(labels.max()) + 1)
            if shard is not None:
                learner.work(shard, features[shard :: settings.shards], labels[shard :: settings.shards])
                return
            trees = learner.lead()
            if settings.output:
                np.save(settings.output, trees)

    if settings.coordinator:
        play(Client(settings.coordinator), settings.shard)
        return
    with Client.local() as server, ThreadPoolExecutor(settings.shards + 1) as threads:
        for role in [threads.submit(play, server.share(), shard) for shard in (*range(settings.shards), None)]:
            role.result()


if __name__ == "__main__":
    main()
