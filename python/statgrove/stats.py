"""What accumulators sum: rows of gradients and hessians, and quantile sketches."""

from __future__ import annotations

import ctypes as c
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from . import _structs as structs
from ._library import Guarded, call, create, get
from ._tensor import Tensor, compute, copy, integers, optional, take, view
from .metrics import Metric as Metric

SKETCH_ENTRY = np.dtype([(name, "f8") for name in ("value", "weight", "min_rank", "max_rank")])


class Stats(NamedTuple):
    """Rows keyed by (partition, dimension, feature id). Gradients are [n], or [n, k] for a tensor accumulator."""

    partition_ids: ArrayLike | None  # None is 0 for every row.
    feature_ids: ArrayLike
    gradients: ArrayLike
    hessians: ArrayLike | None = None
    dimensions: ArrayLike | None = None

    @property
    def kind(self) -> str:
        return "tensor" if np.ndim(self.gradients) > 1 else "scalar"


def stats_to_c(stats: Stats) -> structs.Stats:
    def typed(name: str, value: ArrayLike) -> Tensor:
        if name not in ("gradients", "hessians"):
            return view(integers(value, name))
        array = np.asarray(value)
        return view(array.astype(np.float64) if array.dtype.kind in "iub" else array)

    return structs.Stats(**{name: typed(name, value) for name, value in stats._asdict().items() if value is not None})


def stats_from_c(stats: structs.Stats, read: Callable[[Tensor], np.ndarray] = copy) -> Stats:
    columns: list[Any] = [getattr(stats, name) for name in Stats._fields]
    return Stats._make(read(column) if column.shape.rank else None for column in columns)


def compute_stats(name: str, *arguments: Any) -> Stats:
    """Calls a function that gives rows."""
    out = structs.Stats()
    call(name, *arguments, out)
    try:
        return stats_from_c(out, take)
    finally:
        get("sg_stats_release", None, out)


def make_summary(rows: Stats) -> Stats:
    """Sums the rows that share a key, and sorts them."""
    return compute_stats("sg_make_summary", structs.KINDS.index(rows.kind), stats_to_c(rows))


def bucketize(boundaries: ArrayLike, values: ArrayLike) -> np.ndarray:
    """For each value, the index of the first boundary that is not below it, or else of the last."""
    return compute("sg_bucketize", view(boundaries), view(values))


class Sketch(Guarded):
    """A weighted quantile sketch, which knows every rank to within epsilon of the total weight. It can be pickled."""

    def __init__(self, epsilon: float) -> None:
        self._own(create("sg_sketch_new", float(epsilon)), "sg_sketch_free")

    def add(self, values: ArrayLike, weights: ArrayLike | None = None) -> Sketch:
        self._call("sg_sketch_add", view(values), optional(weights))
        return self

    def merge(self, other: Sketch) -> Sketch:
        self._merge("sg_sketch_merge", other, Sketch)
        return self

    @property
    def total_weight(self) -> float:
        with self._lock:
            return get("sg_sketch_total_weight", c.c_double, self)

    def entries(self) -> np.ndarray:
        """Records of value, weight, min_rank and max_rank, in order of value."""
        count = c.c_size_t()
        with self._lock:
            first = get("sg_sketch_entries", c.c_void_p, self, c.byref(count))
            return np.frombuffer(c.string_at(first, count.value * SKETCH_ENTRY.itemsize), SKETCH_ENTRY)

    def boundaries(self, num_quantiles: int, generate_quantiles: bool = False) -> np.ndarray:
        with self._lock:
            return compute("sg_sketch_boundaries", self, int(num_quantiles), bool(generate_quantiles))

    def __getstate__(self) -> tuple[bytes, dict[str, Any]]:
        with self._lock:
            return compute("sg_sketch_to_bytes", self).tobytes(), self._attributes()

    def __setstate__(self, state: tuple[bytes, dict[str, Any]]) -> None:
        saved, attributes = state
        vars(self).update(attributes)
        self._own(create("sg_sketch_from_bytes", saved, len(saved)), "sg_sketch_free")
