"""Streaming metrics, built in or your own, and sets of them. See docs/reference/streaming-metrics.md."""

from __future__ import annotations

import ctypes as c
import functools
import itertools
import operator
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from . import _named
from . import _structs as structs
from ._library import Guarded, array_of, call, callback, create, encode, get, get_text
from ._tensor import compute, copy, dims_of, optional, shape_of, view
from .errors import InputError, NotFoundError


def safe_div(numerator: ArrayLike, denominator: ArrayLike) -> np.ndarray:
    """Element by element, in float64: 0 unless the denominator is positive."""
    pair = np.broadcast_arrays(np.asarray(numerator, np.float64), np.asarray(denominator, np.float64))
    above, below = (np.require(array, requirements="CA") for array in pair)
    out = np.empty(pair[0].shape)
    get("sg_safe_div_each", None, above.ctypes.data, below.ctypes.data, out.size, out.ctypes.data)
    return out


def safe_scalar_div(numerator: float, denominator: float) -> float:
    """0 if the denominator is 0."""
    return get("sg_safe_scalar_div", c.c_double, float(numerator), float(denominator))


def match_axes(
    predictions: ArrayLike,
    labels: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    expected_rank_diff: int = 0,
) -> tuple[np.ndarray, np.ndarray | None, np.ndarray | None]:
    """Drops or adds a last axis of size 1, so that the predictions' rank is the labels' plus `expected_rank_diff`,
    and the weights, unless scalar, have the predictions' rank."""
    given = [None if value is None else np.asarray(value) for value in (predictions, labels, weights)]
    shapes: list[Any] = [None if array is None else shape_of(array.shape) for array in given]
    call("sg_match_axes", *shapes, operator.index(expected_rank_diff))
    matched: Any = (
        None if array is None else array.reshape(dims_of(shape)) for array, shape in zip(given, shapes, strict=True)
    )
    return tuple(matched)


def expand_targets(predictions: ArrayLike, labels: ArrayLike) -> np.ndarray:
    """The labels, with a last axis of size 1 if they are one axis short of the predictions."""
    array = np.asarray(labels)
    shape = shape_of(array.shape)
    call("sg_expand_targets", shape_of(np.shape(predictions)), shape)
    return array.reshape(dims_of(shape))


class Variable(NamedTuple):
    """One of a metric of your own."""

    shape: tuple[int, ...] = ()
    initial: ArrayLike | None = None  # It counts once, however many partials merge.
    collections: str | Sequence[str] = ()


class _Definition(NamedTuple):
    type: str
    variables: dict[str, Variable]
    update: Callable[..., object] | None
    value: Callable[..., ArrayLike] | None


def _listed(collections: str | Sequence[str]) -> bytes:
    names = [collections] if isinstance(collections, str) else list(collections)
    if spaced := [name for name in names if " " in name]:
        raise InputError(f"a collection's name has no spaces, so {spaced[0]!r} is none")
    return encode(" ".join(names))


def _batch(predictions: ArrayLike, labels: ArrayLike | None, weights: ArrayLike | None) -> structs.MetricBatch:
    return structs.MetricBatch(optional(predictions), optional(labels), optional(weights))


def _callbacks(metric: weakref.ref[Metric], definition: _Definition) -> tuple[Any, Any]:
    """The functions get copies of the library's arrays, so they may keep or change them."""
    update, value = definition.update, definition.value

    def on_update(_metric: int, batch: Any) -> None:
        tensors = batch[0].predictions, batch[0].labels, batch[0].weights
        assert update
        update(metric(), *(copy(tensor[0]) if tensor else None for tensor in tensors))

    def on_value(variables: Any, out: Any) -> None:
        assert value
        if (result := value(**_named.arrays(variables[0], copy))) is None:
            raise InputError(f"the value function of {definition.type} returned nothing")
        call("sg_tensor_copy", view(np.asarray(result, np.float64)), out)

    return (
        callback(structs.MetricUpdate, on_update) if update else structs.MetricUpdate(),
        callback(structs.MetricResult, on_value) if value else structs.MetricResult(),
    )


class Metric(Guarded):
    """A streaming metric, such as Metric("auc", curve="PR"). No split into batches or merges changes a bit of it.

    It can be pickled; one of your own, if its functions can.
    """

    _definition: _Definition | None = None

    def __init__(self, type: str, **settings: Any) -> None:
        self._own(create("sg_metric_new", type, _named.words(settings)), "sg_metric_free")

    @classmethod
    def define(
        cls,
        type: str,
        variables: Mapping[str, Variable | tuple[int, ...]],
        update: Callable[[Metric, np.ndarray, np.ndarray | None, np.ndarray | None], object] | None = None,
        value: Callable[..., ArrayLike] | None = None,
    ) -> Metric:
        """A metric of your own. A shape stands for a variable that starts at 0.

        `update(metric, predictions, labels, weights)` calls `metric.accumulate`; if it raises, none of those calls
        count. `value` gets each variable as a keyword.
        """
        own = {name: item if isinstance(item, Variable) else Variable(item) for name, item in variables.items()}
        metric = cls.__new__(cls)
        metric._define(_Definition(type, own, update, value))
        return metric

    def _define(self, definition: _Definition) -> None:
        variables = array_of(
            structs.MetricVariable,
            (
                structs.MetricVariable(encode(name), shape_of(shape), optional(initial), _listed(collections))
                for name, (shape, initial, collections) in definition.variables.items()
            ),
        )
        self._definition, self._callbacks = definition, _callbacks(weakref.ref(self), definition)
        native = structs.MetricDefinition(encode(definition.type), variables, len(variables), *self._callbacks)
        self._own(create("sg_metric_define", native), "sg_metric_free")

    @property
    def type(self) -> str:
        return get_text("sg_metric_type", self)

    @property
    def settings(self) -> dict[str, str]:
        """All of them, defaults too."""
        return dict(word.split("=", 1) for word in get_text("sg_metric_settings", self).split())

    def update(
        self, predictions: ArrayLike, labels: ArrayLike | None = None, weights: ArrayLike | None = None
    ) -> Metric:
        self._call("sg_metric_update", _batch(predictions, labels, weights), None)
        return self

    @functools.cached_property
    def _shapes(self) -> dict[str, tuple[int, ...]]:
        return {name: array.shape for name, array in self.variables().items()}

    def accumulate(self, variable: str, terms: ArrayLike, at: Any = None) -> Metric:
        """Adds to a variable of a metric of your own. Give each row's term, not their sum, which would be rounded.

        The terms' last axes are the variable's. Or else `at` has each term's index, as for `numpy.add.at`.
        """
        if variable not in self._shapes:
            raise NotFoundError(f"{self.type} has no variable {variable!r}, only {', '.join(self._shapes)}")
        elements = None
        if at is not None:
            shape, indices = self._shapes[variable], at if isinstance(at, tuple) else (at,)
            try:
                elements, terms = np.broadcast_arrays(np.ravel_multi_index(indices, shape), terms)
            except (TypeError, ValueError) as error:
                raise InputError(f"`at` must fit the terms and {variable!r}, of shape {shape}: {error}") from None
        self._call("sg_metric_accumulate_tensor", list(self._shapes).index(variable), optional(elements), view(terms))
        return self

    def merge(self, other: Metric) -> Metric:
        self._merge("sg_metric_merge", other, Metric)
        return self

    def reset(self) -> None:
        with self._lock:
            get("sg_metric_reset", None, self)

    def value(self) -> np.ndarray:
        with self._lock:
            return compute("sg_metric_get_value", self)

    def variables(self) -> dict[str, np.ndarray]:
        with self._lock:
            return _named.compute_arrays("sg_metric_get_variables", self)

    def __getstate__(self) -> tuple[bytes, dict[str, Any]]:
        with self._lock:
            return compute("sg_metric_to_bytes", self).tobytes(), self._attributes()

    def __setstate__(self, state: tuple[bytes, dict[str, Any]]) -> None:
        saved, attributes = state
        vars(self).update(attributes)
        # The bytes have no functions, so a metric that has some takes their sums by a merge.
        read = Metric.__new__(Metric) if self._definition else self
        read._own(create("sg_metric_from_bytes", saved, len(saved)), "sg_metric_free")
        if self._definition:
            self._define(self._definition)
            self.merge(read)

    def __repr__(self) -> str:
        return f"<Metric {self.type} {get_text('sg_metric_settings', self)}>"


class MetricSet(Guarded):
    """Named metrics, to be updated, read or reset a collection at a time. With no collection, a call is for all.

    `metrics[name]` is a member, and iterating gives the names. It can be pickled.
    """

    def __init__(self, metrics: Mapping[str, Metric] | None = None) -> None:
        self._own(create("sg_metric_set_new"), "sg_metric_set_free")
        self._members: dict[str, Metric] = {}
        self._collections: dict[str, str | Sequence[str]] = {}
        for name, metric in (metrics or {}).items():
            self.add(name, metric)

    @classmethod
    def _part_of(cls, whole: Guarded, address: int) -> MetricSet:
        part = super()._part_of(whole, address)
        part._members, part._collections, name = {}, {}, c.c_char_p()
        for index in itertools.count():
            if not (member := get("sg_metric_set_at", c.c_void_p, part, index, c.byref(name))):
                break
            part._members[(name.value or b"").decode()] = Metric._part_of(whole, member)
        return part

    def add(self, name: str, metric: Metric, collections: str | Sequence[str] = ()) -> Metric:
        """Makes the metric a member, and returns it. A metric is in one set at most."""
        if not isinstance(metric, Metric):
            raise TypeError(f"expected a Metric, not {type(metric).__name__}")
        texts = encode(name), _listed(collections)
        with self._lock, metric._lock:
            # The library frees a metric that it refuses, which this one must outlive.
            if name in self._members:
                raise InputError(f"the set has a metric named {name!r} already")
            if "_whole" in vars(self):
                raise InputError("the set is a head's, and takes no other metrics")
            if not (hasattr(metric, "_finalizer") and metric._finalizer.detach()):
                raise InputError("the metric belongs to a set or a summary already: add a copy.copy of it")
            vars(metric).update(_whole=self, _lock=self._lock)
            call("sg_metric_set_add", self, texts[0], metric, texts[1])
            self._members[name], self._collections[name] = metric, collections
        return metric

    def update(
        self,
        predictions: ArrayLike,
        labels: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        *,
        collection: str | None = None,
    ) -> MetricSet:
        """If one member refuses the batch, none changes."""
        self._call("sg_metric_set_update", collection, _batch(predictions, labels, weights))
        return self

    def merge(self, other: MetricSet) -> MetricSet:
        """Merges the members of the same name. If one pair does not match, nothing changes."""
        if _kinds(self) != _kinds(other):
            raise InputError("only sets with the same names, types, settings and variables merge")
        for name, metric in self.items():
            metric.merge(other[name])
        return self

    def values(self, collection: str | None = None) -> dict[str, np.ndarray]:
        with self._lock:
            return _named.compute_arrays("sg_metric_set_values", self, collection)

    def variables(self, collection: str | None = None) -> dict[str, np.ndarray]:
        """Those of the collection's metrics and those that name it themselves, each as "metric/variable"."""
        with self._lock:
            return _named.compute_arrays("sg_metric_set_variables", self, collection)

    def reset(self, collection: str | None = None) -> None:
        with self._lock:
            get("sg_metric_set_reset", None, self, collection)

    def items(self) -> list[tuple[str, Metric]]:
        return list(self._members.items())

    def __getitem__(self, name: str) -> Metric:
        return self._members[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._members)

    def __len__(self) -> int:
        return len(self._members)

    def __getstate__(self) -> tuple[list[Any]]:
        with self._lock:
            return ([(name, item.__getstate__(), self._collections.get(name, ())) for name, item in self.items()],)

    def __setstate__(self, state: tuple[list[Any]]) -> None:
        MetricSet.__init__(self)
        for name, saved, collections in state[0]:
            metric = Metric.__new__(Metric)
            metric.__setstate__(saved)
            self.add(name, metric, collections)

    def __repr__(self) -> str:
        return f"<MetricSet of {', '.join(self) or 'nothing'}>"


def _kinds(metrics: MetricSet) -> dict[str, Any]:
    return {name: (metric.type, metric.settings, list(metric._shapes.items())) for name, metric in metrics.items()}
