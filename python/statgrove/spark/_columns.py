"""Between a Spark frame's columns and the arrays that the estimators take."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import Column, DataFrame, functions, types

from ..errors import InputError

VECTOR_PARTS = ("type", "size", "indices", "values")  # The type is 0 for a sparse one.
MOST_DENSE_WIDTH = 1000  # Wider vectors become a sparse matrix. Every executor must choose alike.


def column(name: str) -> Column:
    """A dot in the name is no path."""
    return functions.col("`" + name.replace("`", "``") + "`")


def _with_indices(vectors: Column) -> Column:
    """A dense vector has null for its indices. Spark takes six times as long to hand that to Arrow as an empty list."""
    parts = functions.unwrap_udt(vectors)
    indices = functions.coalesce(parts["indices"], functions.array().cast("array<int>")).alias("indices")
    filled = functions.struct(*(indices if name == "indices" else parts[name].alias(name) for name in VECTOR_PARTS))
    return functions.when(vectors.isNotNull(), filled)


def _without_indices(vectors: pa.StructArray) -> pa.StructArray:
    parts = dict(zip(VECTOR_PARTS, vectors.flatten(), strict=True))
    parts["type"] = parts["type"].fill_null(0)
    parts["indices"] = pc.if_else(pc.equal(parts["type"], 0), parts["indices"], None)
    return pa.StructArray.from_arrays(parts.values(), VECTOR_PARTS, mask=vectors.is_null())


def map_batches(
    frame: DataFrame, action: Callable[[Iterator[pa.RecordBatch]], Iterator[pa.RecordBatch]], schema: Any
) -> DataFrame:
    """As `mapInArrow`, which fails on a name with a dot, and is slow on dense vectors."""
    names, vectors = frame.columns, [isinstance(field.dataType, VectorUDT) for field in frame.schema]
    numbered = frame.toDF(*(f"c{i}" for i in range(len(names))))
    numbered = numbered.withColumns({f"c{i}": _with_indices(column(f"c{i}")) for i in np.flatnonzero(vectors)})

    def restore(batch: pa.RecordBatch) -> pa.RecordBatch:
        pairs = zip(batch.columns, vectors, strict=True)
        return pa.record_batch([_without_indices(own) if is_vector else own for own, is_vector in pairs], names)

    return numbered.mapInArrow(lambda found: action(map(restore, found)), schema)


def require(frame: DataFrame, names: Iterable[str]) -> None:
    for name in names:
        if name not in frame.columns:
            raise InputError(f"the frame has no column {name!r}; it has {', '.join(frame.columns[:20])}")


def is_vector(frame: DataFrame, name: str) -> bool:
    return isinstance(frame.schema[name].dataType, VectorUDT | types.ArrayType)


class Features(NamedTuple):
    """Ordinary columns; or, if it has a width, one column of vectors or arrays."""

    names: list[str]
    width: int | None

    @classmethod
    def find(cls, frame: DataFrame, given: str | Sequence[str] | None, others: Iterable[str]) -> Features:
        if given is None and "features" in frame.columns and is_vector(frame, "features"):
            given = "features"
        taken = set(others)
        names = [given] if isinstance(given, str) else list(given or (n for n in frame.columns if n not in taken))
        require(frame, names)
        vectors = [name for name in names if is_vector(frame, name)]
        if not vectors:
            return cls(names, None)
        if len(names) > 1:
            raise InputError(f"{vectors[0]!r} holds vectors: name it alone as features_col, or leave it out")
        first = frame.select(column(names[0])).where(column(names[0]).isNotNull()).first()
        if first is None:
            raise InputError(f"{names[0]!r} holds no vector")
        return cls(names, len(first[0]))

    def of(self, table: pa.Table) -> Any:
        if self.width is None:
            return table.select(self.names)
        pieces = [self._matrix(chunk) for chunk in table[self.names[0]].chunks if len(chunk)]
        if self.width <= MOST_DENSE_WIDTH:
            return np.concatenate(pieces) if pieces else np.empty((0, self.width))
        import scipy.sparse

        return scipy.sparse.vstack(
            [scipy.sparse.csr_array((0, self.width)), *map(scipy.sparse.csr_array, pieces)], "csr"
        )

    def _matrix(self, vectors: pa.Array) -> Any:
        """Spark's vector is a struct. A dense one has only values; a sparse one has a size and indices too."""
        assert self.width is not None
        if vectors.null_count:
            raise InputError(f"a row of {self.names[0]!r} is null: remove it, or give it a vector of NaN")
        is_struct = pa.types.is_struct(vectors.type)
        lists = vectors.field("values") if is_struct else vectors
        counts = pc.list_value_length(lists).to_numpy()
        values = pc.list_flatten(lists).cast(pa.float64()).to_numpy(zero_copy_only=False)
        is_sparse = vectors.field("type").to_numpy() == 0 if is_struct else np.zeros(len(vectors), bool)
        sizes = np.where(is_sparse, vectors.field("size").fill_null(0).to_numpy(), counts) if is_struct else counts
        if (wrong := sizes[sizes != self.width]).size:
            raise InputError(f"{self.names[0]!r} has a vector of {wrong[0]} values, where {self.width} are expected")
        if not is_sparse.any():
            return values.reshape(-1, self.width)
        starts = np.concatenate([[0], np.cumsum(counts)])
        rows = np.repeat(np.arange(len(vectors)), counts)
        indices = np.arange(len(values)) - starts[rows]
        indices[is_sparse[rows]] = pc.list_flatten(vectors.field("indices").filter(is_sparse)).to_numpy()
        if self.width > MOST_DENSE_WIDTH:
            import scipy.sparse

            return scipy.sparse.csr_array((values, indices, starts), (len(vectors), self.width))
        matrix = np.zeros((len(vectors), self.width))
        matrix[rows, indices] = values
        return matrix


def as_lists(values: np.ndarray) -> pa.Array:
    """A list for each row of a matrix."""
    return pa.ListArray.from_arrays(np.arange(0, values.size + 1, values.shape[1], np.int32), values.ravel())
