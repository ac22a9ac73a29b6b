"""An embedding's settings, keys and rows as the library takes and gives them."""

from __future__ import annotations

import ctypes as c
import operator
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

from numpy.typing import ArrayLike

from . import _messages
from . import _structs as structs
from ._library import call, encode, get
from ._tensor import Tensor, copy, dims_of, integers, shape_of, view
from .embeddings import Rows, Table
from .errors import InputError

KINDS = ("embedding", "dense")


def keys_to_c(keys: ArrayLike) -> Tensor:
    return view(integers(keys, "keys"))


def kind_of(contents: Rows | ArrayLike) -> str:
    return "embedding" if isinstance(contents, Rows) and contents.keys is not None else "dense"


def gradients_to_c(contents: Rows | ArrayLike) -> structs.Stats:
    rows = contents if isinstance(contents, Rows) else Rows(None, contents)
    stats = structs.Stats(gradients=view(rows.values))
    if rows.keys is not None:
        stats.feature_ids = keys_to_c(rows.keys)
    if rows.hessians is not None:
        stats.hessians = view(rows.hessians)
    return stats


def values_to_c(contents: Rows | ArrayLike) -> tuple[Any, Any]:
    """Pointers to the keys, if there are any, and to the values."""
    rows = contents if isinstance(contents, Rows) else Rows(None, contents)
    if rows.hessians is not None:
        raise InputError("only gradients have hessians")
    return None if rows.keys is None else c.pointer(keys_to_c(rows.keys)), c.pointer(view(rows.values))


def settings_to_c(
    kind: str,
    *,
    width: int | None = None,
    shape: int | Sequence[int] | None = None,
    value: Rows | ArrayLike | None = None,
    **options: Any,
) -> structs.EmbeddingSettings:
    keys, values = (None, None) if value is None else values_to_c(value)
    own, size, other = ("width", width, shape) if kind == "embedding" else ("shape", shape, width)
    if size is None and values:
        size = dims_of(values.contents.shape)[keys.contents.shape.rank if keys else 0 :] or (1 if keys else ())
    if size is None or other is not None:
        raise InputError(f"the kind {kind!r} takes its size from {own} or value")
    dims = tuple(map(operator.index, size if isinstance(size, Sequence) else [size]))
    if not all(0 < dim < 2**63 for dim in dims):
        raise InputError(f"{own}={size} is out of range")
    words = [f"{name}={given}" for name, given in options.items() if given is not None]
    for word in words:
        if " " in word:
            raise InputError(f"a setting is one number or name, unlike {word!r}")
    return structs.EmbeddingSettings(shape=shape_of(dims), options=encode(" ".join(words)), keys=keys, values=values)


def wording() -> AbstractContextManager[None]:
    """Makes messages name the options as keywords."""
    names = ("rule", "initial_accumulator", "beta1", "beta2", "epsilon", "beta", "initial", "initial_range")
    return _messages.wording(
        {name: name for name in (*names, "learning_rate", "flush_shards", "l1", "l2", "seed")}, False
    )


def _setting(name: str, text: str) -> Any:
    return text if name == "rule" else int(text) if name in ("seed", "flush_shards") else float(text)


def unpack(summary: structs.Summary) -> Table:
    found = structs.EmbeddingContents()
    call("sg_embedding_unpack", summary, found)
    try:
        pairs = (word.split("=") for word in found.options.decode().split())
        settings = {name: _setting(name, text) for name, text in pairs}
        if not found.state.shape.rank:
            return Table(dims_of(found.shape), settings, None, None, None, None)
        keys = copy(found.keys) if found.keys.shape.rank else None
        return Table(dims_of(found.shape), settings, found.n_flushes, keys, copy(found.values), copy(found.state))
    finally:
        get("sg_embedding_contents_release", None, found)
