"""Objectives for models of your own: from logits and labels to predictions, loss, derivatives and metrics.

See docs/reference/tensor-heads.md.
"""

from __future__ import annotations

import ctypes as c
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from . import _named
from . import _structs as structs
from ._library import Guarded, array_of, call, create, encode, get
from ._tensor import borrow, integers, optional, take, view
from .errors import InputError, NotFoundError
from .metrics import MetricSet
from .stats import Stats, compute_stats

ByName: TypeAlias = ArrayLike | Mapping[str, ArrayLike | None] | None


class HeadResult(NamedTuple):
    """What the mode does not give is None or empty. Classes are int64, and all other arrays float32."""

    predictions: dict[str, np.ndarray]  # Every mode, but a multi-head has none in train.
    loss: float | None  # Train and eval: of this batch.
    gradients: np.ndarray | None  # Train: of the loss by the logits, [n, d].
    hessians: np.ndarray | None  # Train: [n, d, d], or [n, d] with diagonal_hessians.
    input_gradients: np.ndarray | None  # Train with logits_input: of the loss by that input.
    variable_gradients: dict[str, np.ndarray]  # Likewise, by each variable of the layer.
    metrics: dict[str, float]  # Eval: over all the scope's calls so far.

    def sum_by_key(self, partition_ids: ArrayLike = 0, feature_ids: ArrayLike = 0, dimensions: ArrayLike = 0) -> Stats:
        """The gradients and hessians of a call with `summed`, added up by key, for an accumulator.

        Each argument is a scalar or [n]. Where a row counts under m keys, such as its bucket of each feature, it may
        also be [n, m] or [1, m].
        """
        result = structs.HeadResult()
        if self.gradients is not None and self.hessians is not None:
            result.gradients, result.hessians = view(self.gradients), view(self.hessians)
        keys = structs.RowKeys(*(optional(integers(ids, "keys")) for ids in (partition_ids, feature_ids, dimensions)))
        return compute_stats("sg_head_sum_by_key", result, keys)


class _Member(NamedTuple):
    type: str
    size: int
    name: str
    label_name: str | None
    weight_column: str | None
    query_column: str | None
    parameters: str
    thresholds: list[float]
    metric_class_ids: list[int]

    @property
    def weights_key(self) -> str:
        """The library takes weights only as a feature, so a head that names none gets one."""
        return self.weight_column or f"the weights of {self.name}"

    def to_c(self) -> structs.HeadSettings:
        texts = self.name, self.label_name, self.weights_key, self.query_column, self.parameters
        thresholds, ids = array_of(c.c_double, self.thresholds), array_of(c.c_int64, self.metric_class_ids)
        encoded = (encode(text) if text else None for text in texts)
        return structs.HeadSettings(encode(self.type), self.size, *encoded, thresholds, len(thresholds), ids, len(ids))


class Head(Guarded):
    """Such as Head("multi_class", 3) or Head("quantile", quantile=0.9). `size` is the classes, or the labels in a row.

    The type is as for `objective`, or binary_logistic, binary_svm, multi_class or multi_label. A pickled head keeps
    its variables and metrics.
    """

    def __init__(
        self,
        type: str,
        size: int = 1,
        *,
        name: str = "",
        label_name: str | None = None,
        weight_column: str | None = None,
        query_column: str | None = None,
        thresholds: Sequence[float] = (),
        metric_class_ids: Sequence[int] = (),
        **parameters: Any,
    ) -> None:
        if not 0 <= operator.index(size) < 2**63:
            raise InputError(f"a head cannot have the size {size}")
        names = name, label_name, weight_column, query_column
        lists = list(map(float, thresholds)), list(map(operator.index, metric_class_ids))
        self._members = [_Member(type, size, *names, _named.words(parameters), *lists)]
        self._open()

    def _make(self) -> c.c_void_p:
        return create("sg_head_new", self._members[0].to_c())

    def _open(self) -> None:
        self._own(self._make(), "sg_head_free")
        self._scopes: set[str] = set()

    @property
    def logits_dimension(self) -> int:
        return get("sg_head_logits_dimension", c.c_size_t, self)

    def _features(self, features: Any, weights: ByName) -> dict[str, Any]:
        """Only those that the members read, so that a frame's other columns cost nothing."""
        by_name = weights if isinstance(weights, Mapping) else {member.name: weights for member in self._members}
        if unknown := by_name.keys() - {member.name for member in self._members}:
            raise InputError(f"there are weights for {unknown.pop()!r}, but no head of that name")
        found = {}
        for member in self._members:
            own = by_name.get(member.name)
            if member.weight_column and own is not None:
                raise InputError(
                    f"the head reads its weights from the feature {member.weight_column!r}: give no others"
                )
            if not member.weight_column:
                found[member.weights_key] = 1.0 if own is None else own
            for column in member.weight_column, member.query_column:
                if column and features is not None and column in features:
                    found[column] = features[column]
        return found

    def run(
        self,
        mode: str,
        logits: ByName = None,
        labels: ByName = None,
        weights: ByName = None,
        *,
        features: Any = None,
        logits_input: ArrayLike | None = None,
        scope: str = "",
        summed: bool = False,
        diagonal_hessians: bool = False,
        train: Callable[[HeadResult, dict[str, np.ndarray]], object] | None = None,
    ) -> HeadResult:
        """The mode is "train", "eval" or "infer". Logits, labels and weights may be dicts, by a member's name.

        The loss is the mean of its terms, or with `summed` their sum. Then a row's derivatives do not depend on its
        batch, and have the shapes that an accumulator takes: with one logit, both are [n].

        `features` is a dict or a frame with the weight and query columns. `logits_input`, [n, m], stands in for the
        logits, which the scope's linear layer then makes. In train mode, `train(result, variables)` takes a step.
        """
        given = structs.HeadCall(_named.mode_code(mode), _named.inputs(self._features(features, weights)))
        for name, value in ("logits", logits), ("labels", labels):
            if isinstance(value, Mapping):
                setattr(given, f"{name}_by_name", _named.inputs(value))
            elif value is not None:
                setattr(given, name, optional(value))
        given.logits_input, given.scope = optional(logits_input), encode(scope)
        given.diagonal_hessians = bool(diagonal_hessians)
        out = structs.HeadResult()
        with self._lock:
            call("sg_head_run_summed" if summed else "sg_head_run", self, given, out)
            self._scopes.add(scope)
            try:
                tensors = out.gradients, out.hessians, out.input_gradients
                gradients, hessians, by_input = (take(tensor) if tensor.data else None for tensor in tensors)
                loss, by_variable = None if mode == "infer" else out.loss, _named.arrays(out.variable_gradients)
                predictions, metrics = _named.arrays(out.predictions), _named.numbers(out.metrics)
            finally:
                get("sg_head_result_release", None, out)
            result = HeadResult(predictions, loss, gradients, hessians, by_input, by_variable, metrics)
            if train and mode == "train":
                train(result, self.variables(scope))
        return result

    def variables(self, scope: str = "") -> dict[str, np.ndarray]:
        """Those of the scope's linear layer, once a call has made it. Change the arrays in place."""
        with self._lock:
            found = get("sg_head_variables", c.POINTER(structs.NamedTensors), self, scope)
            return _named.arrays(found[0], lambda tensor: borrow(tensor, self)) if found else {}

    def metrics(self, scope: str = "") -> MetricSet:
        """The scope's own, to be reset, merged or sent to a server."""
        with self._lock:
            if not (address := get("sg_head_metrics", c.c_void_p, self, scope)):
                raise NotFoundError(f"no call has used the scope {scope!r} yet, so it has no metrics")
            return MetricSet._part_of(self, address)

    def __getstate__(self) -> tuple[dict[str, Any], dict[str, Any]]:
        with self._lock:
            return self._attributes(), {scope: (self.variables(scope), self.metrics(scope)) for scope in self._scopes}

    def __setstate__(self, state: tuple[dict[str, Any], dict[str, Any]]) -> None:
        vars(self).update(state[0])
        self._open()
        for scope, (variables, metrics) in state[1].items():
            # A call on no rows makes the scope, and a layer of the right size.
            if variables:
                self.run("infer", logits_input=np.empty((0, len(next(iter(variables.values()))))), scope=scope)
            else:
                self.run("infer", np.empty((0, self.logits_dimension)), scope=scope)
            for name, variable in self.variables(scope).items():
                variable[...] = variables[name]
            self.metrics(scope).merge(metrics)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {', '.join(f'{member.type} of {member.size}' for member in self._members)}>"


class MultiHead(Head):
    """Its members need distinct names, and take the logits' columns in order. It copies only their settings.

    The loss is the sum of theirs, times the weights.
    """

    def __init__(self, heads: Sequence[Head], loss_weights: Sequence[float] | None = None) -> None:
        if any(not isinstance(head, Head) or isinstance(head, MultiHead) for head in heads):
            raise InputError("each member of a multi-head must be a single Head")
        self._members = [head._members[0] for head in heads]
        self._loss_weights = [] if loss_weights is None else list(map(float, loss_weights))
        self._open()

    def _make(self) -> c.c_void_p:
        members = array_of(structs.HeadSettings, (member.to_c() for member in self._members))
        weights = array_of(c.c_double, self._loss_weights)
        return create("sg_multi_head_new", members, len(members), weights, len(weights))
