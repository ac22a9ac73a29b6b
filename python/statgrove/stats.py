"""What accumulators sum: rows of gradients and hessians, quantile sketches and streaming metrics."""

from __future__ import annotations

import ctypes as c
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from . import _structs as structs
from ._library import Owner, call, create, get, get_text
from ._tensor import compute, copy, optional, view

SKETCH_ENTRY = np.dtype([(name, "f8") for name in ("value", "weight", "min_rank", "max_rank")])


class Stats(NamedTuple):
    """Rows keyed by (partition, dimension, feature id). Gradients are [n], or [n, k] for a tensor accumulator."""

    partition_ids: ArrayLike
    feature_ids: ArrayLike
    gradients: ArrayLike
    hessians: ArrayLike
    dimensions: ArrayLike | None = None

    @property
    def kind(self) -> str:
        return "tensor" if np.ndim(self.gradients) > 1 else "scalar"


def stats_to_c(stats: Stats) -> structs.Stats:
    def typed(name: str, value: ArrayLike) -> Any:
        array = np.asarray(value)
        if name in ("gradients", "hessians"):
            return view(array.astype(np.float64) if array.dtype.kind in "iub" else array)
        return view(array if array.size else array.astype(np.int64))  # An empty list is float64 to NumPy.

    return structs.Stats(**{name: typed(name, value) for name, value in stats._asdict().items() if value is not None})


def stats_from_c(stats: structs.Stats) -> Stats:
    return Stats(*(copy(getattr(stats, name)) for name in Stats._fields))


def make_summary(rows: Stats) -> Stats:
    """Sums the rows that share a key, and sorts them."""
    out = structs.Stats()
    call("sg_make_summary", structs.KINDS.index(rows.kind), stats_to_c(rows), out)
    try:
        return stats_from_c(out)
    finally:
        get("sg_stats_release", None, out)


def bucketize(boundaries: ArrayLike, values: ArrayLike) -> np.ndarray:
    """For each value, the index of the first boundary that is not below it, or else of the last."""
    return compute("sg_bucketize", view(boundaries), view(values))


class Sketch(Owner):
    """A weighted quantile sketch, which knows every rank to within epsilon of the total weight."""

    def __init__(self, epsilon: float) -> None:
        self._own(create("sg_sketch_new", float(epsilon)), "sg_sketch_free")

    def add(self, values: ArrayLike, weights: ArrayLike | None = None) -> Sketch:
        call("sg_sketch_add", self, view(values), optional(weights))
        return self

    def merge(self, other: Sketch) -> Sketch:
        call("sg_sketch_merge", self, _checked(other, Sketch))
        return self

    @property
    def total_weight(self) -> float:
        return get("sg_sketch_total_weight", c.c_double, self)

    def entries(self) -> np.ndarray:
        """Records of value, weight, min_rank and max_rank, in order of value."""
        count = c.c_size_t()
        first = get("sg_sketch_entries", c.c_void_p, self, c.byref(count))
        return np.frombuffer(c.string_at(first, count.value * SKETCH_ENTRY.itemsize), SKETCH_ENTRY)

    def boundaries(self, num_quantiles: int, generate_quantiles: bool = False) -> np.ndarray:
        return compute("sg_sketch_boundaries", self, int(num_quantiles), bool(generate_quantiles))


class Metric(Owner):
    """A streaming metric, such as Metric("auc", curve="PR"). No split into batches or merges changes a bit of it."""

    def __init__(self, type: str, **settings: Any) -> None:
        words = (f"{name}={','.join(map(str, np.ravel(value)))}" for name, value in settings.items())
        self._own(create("sg_metric_new", type, " ".join(words)), "sg_metric_free")

    def update(
        self, predictions: ArrayLike, labels: ArrayLike | None = None, weights: ArrayLike | None = None
    ) -> Metric:
        batch = structs.MetricBatch(optional(predictions), optional(labels), optional(weights))
        call("sg_metric_update", self, batch, None)
        return self

    def merge(self, other: Metric) -> Metric:
        call("sg_metric_merge", self, _checked(other, Metric))
        return self

    def reset(self) -> None:
        get("sg_metric_reset", None, self)

    def value(self) -> np.ndarray:
        return compute("sg_metric_get_value", self)

    def variables(self) -> dict[str, np.ndarray]:
        found = structs.NamedTensors()
        call("sg_metric_get_variables", self, found)
        try:
            return {found.names[i].decode(): copy(found.tensors[i]) for i in range(found.count)}
        finally:
            get("sg_named_tensors_release", None, found)

    def __repr__(self) -> str:
        return f"<Metric {get_text('sg_metric_type', self)} {get_text('sg_metric_settings', self)}>"


def _checked(value: Owner, kind: type) -> Owner:
    if not isinstance(value, kind):
        raise TypeError(f"expected a {kind.__name__}, not {type(value).__name__}")
    return value
