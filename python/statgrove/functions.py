"""Estimator functions: a model bound to a mode, which leaves a function of the inputs alone.

See docs/reference/estimator.md.
"""

from __future__ import annotations

import ctypes as c
import os
from collections.abc import Mapping, Sequence
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _named
from . import _structs as structs
from ._library import Error, Owner, array_of, call, create, encode, fail, function, get, get_text, texts
from ._table import Table, as_paths
from ._tensor import DTYPES, dims_of, dtype_code, optional, shape_of, take, view
from .errors import InputError, InputTypeError
from .model import Model
from .options import is_data_option, spell

ANY_ROWS = -1
_libc = c.CDLL(None, use_errno=True)
_libc.fdopen.restype = c.c_void_p


class InputSpec(NamedTuple):
    """A column is (rows,), and k columns are (rows, k). With None, any number of rows fits."""

    dtype: DTypeLike
    shape: tuple[int | None, ...] = (None,)


class Signature(NamedTuple):
    """Serialized examples are one feature of strings, called "examples"."""

    features: Mapping[str, InputSpec]
    labels: Mapping[str, InputSpec] | None = None


class FunctionResult(NamedTuple):
    """What the mode does not give is None or empty."""

    n_rows: int  # Infer: in this call. Eval: in all that the metrics cover.
    predictions: np.ndarray | None  # Infer: [n, outputs].
    classes: np.ndarray | None  # Infer, for a label with classes: the text of each row's.
    metrics: dict[str, float]  # Train: on this call's rows, after the new round.


def _specs_to_c(specs: Mapping[str, InputSpec] | None) -> tuple[Any, int]:
    def native(name: str, spec: InputSpec) -> structs.InputSpec:
        dims = tuple(ANY_ROWS if size is None else size for size in spec.shape)
        return structs.InputSpec(encode(name), dtype_code(spec.dtype), shape_of(dims))

    array = array_of(structs.InputSpec, (native(name, InputSpec(*spec)) for name, spec in (specs or {}).items()))
    return array, len(array)


def _signature_to_c(signature: Signature) -> structs.Signature:
    return structs.Signature(*_specs_to_c(signature.features), *_specs_to_c(signature.labels))


def _specs_from_c(specs: Sequence[structs.InputSpec]) -> dict[str, InputSpec]:
    return {
        spec.name.decode(): InputSpec(
            DTYPES[spec.dtype], tuple(None if n == ANY_ROWS else n for n in dims_of(spec.shape))
        )
        for spec in specs
    }


def _settings_to_c(settings: Mapping[str, Any] | None) -> structs.Settings:
    pairs = ((name, text) for name, value in (settings or {}).items() for text in spell(name, value))
    items = array_of(structs.Setting, (structs.Setting(encode(name), encode(text)) for name, text in pairs))
    return structs.Settings(items, len(items))


def _settings_from_c(settings: structs.Settings) -> dict[str, Any]:
    """An option that was set several times has a list."""
    found: dict[str, list[str]] = {}
    for item in settings.items[: settings.count]:
        found.setdefault(item.name.decode().replace("-", "_"), []).append(os.fsdecode(item.value))
    return {name: values[0] if len(values) == 1 else values for name, values in found.items()}


def _result(name: str, *arguments: Any) -> FunctionResult:
    out = structs.FunctionResult()
    call(name, *arguments, out)
    try:
        predictions = take(out.predictions) if out.predictions.data else None
        classes = np.array([text.decode() for text in take(out.classes)], object) if out.classes.data else None
        return FunctionResult(out.n_rows, predictions, classes, _named.numbers(out.metrics))
    finally:
        get("sg_function_result_release", None, out)


class ModelFunction(Owner):
    """One model, which may be none at first, and at most one function for each mode. Threads may share them all.

    `params` are options of `statgrove train`, over the model's own. `config` may set "threads".
    """

    def __init__(
        self,
        model: Model | None = None,
        *,
        config: Mapping[str, Any] | None = None,
        params: Mapping[str, Any] | None = None,
    ) -> None:
        if model is not None and not isinstance(model, Model):
            raise TypeError(f"expected a Model, such as an estimator's model_, not {type(model).__name__}")
        self._first = model  # The library borrows it.
        pointer, error = c.c_void_p(), Error()
        by_value = _settings_to_c(config), _settings_to_c(params)
        if function("sg_estimator_new")(model, *by_value, c.byref(pointer), c.byref(error)):
            fail(error)
        self._own(pointer, "sg_estimator_free")

    def add_mode(self, mode: str, signature: Signature | None = None) -> EstimatorFunction:
        """The mode is "train", "eval" or "infer". With no signature, calls may give whatever the model can read."""
        native = None if signature is None else _signature_to_c(signature)
        return EstimatorFunction(self, create("sg_estimator_add_mode", self, _named.mode_code(mode), native))

    def function(self, mode: str) -> EstimatorFunction:
        """The one that was added."""
        return EstimatorFunction(self, create("sg_estimator_get_function", self, _named.mode_code(mode)))

    @property
    def model(self) -> Model:
        """A copy of the present one."""
        return Model(create("sg_estimator_get_model", self))

    def reinitialize(self) -> None:
        """Goes back to the model that it was made with, or to none, and empties the metrics."""
        get("sg_estimator_reinitialize", None, self)


class EstimatorFunction:
    """Calling it adds a round in train mode, adds the rows to its metrics in eval mode, and predicts in infer mode."""

    def __init__(self, owner: ModelFunction, pointer: c.c_void_p) -> None:
        """Use `ModelFunction.add_mode`."""
        self._owner, self._as_parameter_ = owner, pointer
        found = get("sg_function_signature", c.POINTER(structs.Signature), self)[0]
        self._signature = Signature(
            _specs_from_c(found.features[: found.n_features]), _specs_from_c(found.labels[: found.n_labels])
        )

    @property
    def mode(self) -> str:
        return get_text("sg_mode_name", get("sg_function_mode", c.c_int, self))

    @property
    def config(self) -> dict[str, Any]:
        return _settings_from_c(get("sg_function_config", structs.Settings, self))

    @property
    def params(self) -> dict[str, Any]:
        """As text, by the options' own names."""
        return _settings_from_c(get("sg_function_params", structs.Settings, self))

    @property
    def signature(self) -> Signature:
        """The one that was given; else a column for each that the first model reads; else an empty one."""
        return self._signature

    @property
    def expects_labels(self) -> bool:
        return get("sg_function_expects_labels", c.c_bool, self)

    def _input(self, features: Any, labels: Any, examples: ArrayLike | None) -> structs.FunctionInput:
        given = structs.FunctionInput(examples=None if examples is None else optional(np.asarray(examples, object)))
        if isinstance(features, Mapping | np.ndarray):
            given.features = _named.inputs(_by_name(features, self._signature.features, "features"))
        elif features is not None:
            given.kept = table = self._table(features, labels if self.expects_labels else None)
            given.table = table._as_parameter_
            return given
        if labels is not None:
            given.labels = _named.inputs(_by_name(labels, self._signature.labels, "label"))
        return given

    def _table(self, data: Any, labels: Any) -> Table:
        options = {name: value for name, value in self.params.items() if is_data_option(name)}
        if not self.expects_labels:
            options = {name: value for name, value in options.items() if name not in ("label", "weight", "query")}
        if labels is None:
            return Table(data, options)
        if not as_paths(labels) or not (as_paths(data) or isinstance(labels, str)):
            raise InputTypeError("a frame or a file holds its own labels: give the name of their column")
        return Table(data, options | {"label": labels})

    def __call__(
        self, features: Any = None, labels: Any = None, *, examples: ArrayLike | None = None
    ) -> FunctionResult:
        """`features` is a dict of columns, or an array whose columns are matched by position; `labels` likewise.

        Or it is a frame or paths, and `labels` names a column there. Or else give serialized tf.Examples.
        """
        return _result("sg_function_call", self, self._input(features, labels, examples))

    def write_csv(
        self, file: IO[Any], features: Any = None, *, examples: ArrayLike | None = None, carry: Sequence[str] = ()
    ) -> None:
        """A call in infer mode that writes to an open file what `statgrove predict` does, in constant memory."""
        given, carried = self._input(features, None, examples), texts([carry] if isinstance(carry, str) else carry)
        file.flush()
        descriptor = os.dup(file.fileno())
        stream = c.c_void_p(_libc.fdopen(descriptor, b"w"))
        if not stream:
            os.close(descriptor)
            raise OSError(c.get_errno(), "the file is not open for writing")
        try:
            call("sg_function_write_csv", self, given, carried, len(carried), stream)
        finally:
            has_failed = _libc.fclose(stream)
        if has_failed:
            raise OSError(c.get_errno(), os.strerror(c.get_errno()))

    def reset_metrics(self) -> None:
        get("sg_function_reset_metrics", None, self)

    def bind(self, signature: Signature | None = None) -> ConcreteFunction:
        """Checks a signature, by default its own, against the model once, so that calls need give only arrays."""
        return ConcreteFunction(self, signature or self._signature)


def _by_name(given: Any, specs: Mapping[str, InputSpec] | None, usual_name: str) -> Mapping[str, Any]:
    """An array on its own takes the name of the signature's only input."""
    if isinstance(given, Mapping):
        return given
    return {next(iter(specs)) if specs and len(specs) == 1 else usual_name: given}


class ConcreteFunction(Owner):
    """Takes an array for each of its signature's features, then for each label, with just those types and shapes."""

    def __init__(self, unbound: EstimatorFunction, signature: Signature) -> None:
        """Use `EstimatorFunction.bind`."""
        native = _signature_to_c(signature)
        self._unbound = unbound
        self._own(create("sg_function_bind", unbound, native), "sg_concrete_free")
        specs = *native.features[: native.n_features], *native.labels[: native.n_labels]
        self._inputs = [(spec.name.decode(), spec.dtype, dims_of(spec.shape)[1:]) for spec in specs]

    def __call__(self, *arrays: ArrayLike) -> FunctionResult:
        """The library gets bare pointers, so it is here that the arrays are checked."""
        if len(arrays) != len(self._inputs):
            raise InputError(f"the signature has {len(self._inputs)} inputs, but {len(arrays)} were given")
        tensors = list(map(view, arrays))
        n_rows = tensors[0].shape.dims[0]
        for tensor, (name, dtype, columns) in zip(tensors, self._inputs, strict=True):
            if tensor.dtype != dtype:
                raise InputTypeError(f"{name!r} is {DTYPES[tensor.dtype]}, but the signature says {DTYPES[dtype]}")
            if dims_of(tensor.shape) != (n_rows, *columns):
                raise InputError(f"{name!r} has the shape {dims_of(tensor.shape)}, not {(n_rows, *columns)}")
        return _result("sg_concrete_call", self, n_rows, array_of(c.POINTER(c.c_char), (item.data for item in tensors)))
