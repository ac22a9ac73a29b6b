"""What goes into an embedding or a dense parameter, and what comes out. See docs/reference/embeddings.md."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike


class Rows(NamedTuple):
    """An embedding's gradients or values, a row for each key. A dense parameter's have None for keys."""

    keys: ArrayLike | None
    values: ArrayLike
    hessians: ArrayLike | None = None  # For the rule newton.


class Table(NamedTuple):
    """An embedding or a dense parameter in a summary. Only `serialize` gives the arrays."""

    shape: tuple[int, ...]  # An embedding's is (width,).
    settings: dict[str, Any]  # As `create` takes them, with the defaults.
    n_flushes: int | None
    keys: np.ndarray | None  # uint64, rising.
    values: np.ndarray | None
    state: np.ndarray | None  # The rule's arrays like the values, along a first axis.
