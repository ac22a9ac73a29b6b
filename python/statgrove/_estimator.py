"""What the three estimators share: parameters, the course of a fit, and the fitted model."""

from __future__ import annotations

import inspect
import os
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from . import _frames, _parquet, _settings
from ._library import call, texts
from ._sklearn import BaseEstimator, DataConversionWarning, NotFittedError
from ._table import Table, as_paths
from ._training import History, Training
from .errors import InputError
from .model import Model
from .progress import Callback

Self = TypeVar("Self", bound="Estimator")


class Rows(NamedTuple):
    """A training or validation set, as it was given."""

    data: Any
    label: Any = None
    weight: Any = None
    offset: Any = None
    query: Any = None


def validation_sets(eval_set: Sequence[tuple[Any, Any]] | None, *sides: Sequence[Any] | None) -> list[Rows]:
    """`sides` are lists of weights, offsets and queries, each with an item for every set."""
    pairs = eval_set or ()
    if any(not isinstance(pair, tuple | list) or len(pair) != 2 for pair in pairs):
        raise InputError("eval_set must be a list of (X, y) pairs")
    if any(side is not None and len(side) != len(pairs) for side in sides):
        raise InputError(f"there are {len(pairs)} validation sets, so their weights, offsets and queries need as many")
    return [Rows(*pair, *(None if side is None else side[i] for side in sides)) for i, pair in enumerate(pairs)]


def take_named_columns(rows: Rows) -> Rows:
    """In a frame, a label or a weight may be given as the name of its column."""
    named = {side: name for side, name in zip(Rows._fields[1:], rows[1:], strict=True) if isinstance(name, str)}
    if not named or as_paths(rows.data):
        return rows
    data, columns = _frames.split_off(rows.data, list(named.values()))
    return rows._replace(data=data, **dict(zip(named, columns, strict=True)))


class Estimator(BaseEstimator):
    """A parameter that is None has the library's default. `statgrove.parameters()` lists the further options."""

    n_jobs: int | None
    objective: str | Callable[..., Any] | None
    eval_metric: str | Sequence[str] | Callable[..., Any] | None
    callbacks: Sequence[Callback] | None
    importance_type: str
    verbose: bool
    model_: Model
    evals_result_: History

    def __init__(
        self,
        *,
        n_estimators: int | None = None,
        max_depth: int | None = None,
        max_leaves: int | None = None,
        max_bin: int | None = None,
        learning_rate: float | None = None,
        objective: str | Callable[..., Any] | None = None,
        gamma: float | None = None,
        min_child_weight: float | None = None,
        max_delta_step: float | None = None,
        subsample: float | None = None,
        colsample_bytree: float | None = None,
        colsample_bynode: float | None = None,
        reg_alpha: float | None = None,
        reg_lambda: float | None = None,
        monotone_constraints: Any = None,
        interaction_constraints: Sequence[Sequence[int | str]] | None = None,
        categorical_features: Sequence[int | str] | None = None,
        eval_metric: str | Sequence[str] | Callable[..., Any] | None = None,
        early_stopping_rounds: int | None = None,
        callbacks: Sequence[Callback] | None = None,
        importance_type: str = "gain",
        random_state: int | np.random.RandomState | np.random.Generator | None = None,
        n_jobs: int | None = None,
        n_workers: int | None = None,
        state_dir: str | os.PathLike[str] | None = None,
        verbose: bool = False,
        **options: Any,
    ) -> None:
        given = locals()
        self.__dict__.update({name: given[name] for name in KEYWORDS})
        self._options = options

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in KEYWORDS} | self._options

    def set_params(self: Self, **params: Any) -> Self:
        self.__dict__.update({name: value for name, value in params.items() if name in KEYWORDS})
        self._options = self._options | {name: value for name, value in params.items() if name not in KEYWORDS}
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.target_tags.required = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "model_" in vars(self)

    def fit(
        self: Self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        base_margin: Any = None,
        eval_set: Sequence[tuple[Any, Any]] | None = None,
        sample_weight_eval_set: Sequence[Any] | None = None,
        base_margin_eval_set: Sequence[Any] | None = None,
        init_model: Estimator | Model | str | os.PathLike[str] | None = None,
        verbose: bool | None = None,
    ) -> Self:
        """X is an array, a sparse matrix, a frame, or paths. With the last two, y and weights may name columns."""
        others = validation_sets(eval_set, sample_weight_eval_set, base_margin_eval_set)
        return self._fit([Rows(X, y, sample_weight, base_margin), *others], init_model, verbose)

    def _fit(self: Self, sets: list[Rows], init_model: Any, verbose: bool | None) -> Self:
        if any(rows.label is None for rows in sets):
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        label_name = _frames.series_name(sets[0].label)
        sets = [take_named_columns(rows) for rows in sets]
        fresh = type(self)(**self.get_params())  # A fit that fails leaves this one as it was.
        fresh._learn_labels(sets[0])
        training = fresh._training(sets[0], self.verbose if verbose is None else verbose)
        if init_model is not None:
            training.continue_from(fresh._starting_model(init_model, sets[0]))
        model = fresh._train(training, sets)
        if not as_paths(sets[0].data) and len(model.heads) == 1:
            name_label(model, label_name, fresh._class_names(model))
        fresh._adopt(model)
        fresh.evals_result_ = training.history
        return self._become(fresh)

    def _become(self: Self, fitted: Estimator) -> Self:
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        self.__dict__.update({name: value for name, value in vars(fitted).items() if name.endswith("_")})
        return self

    def _learn_labels(self, rows: Rows) -> None:
        """Sets what `_encode` and `_head` need."""

    def _encode(self, labels: np.ndarray) -> np.ndarray:
        return labels

    def _head(self) -> str | None:
        raise NotImplementedError

    def _n_outputs(self) -> int:
        return 1

    def _class_names(self, model: Model) -> list[str] | None:
        return None

    def _starting_model(self, given: Any, rows: Rows) -> Model:
        if isinstance(given, Estimator):
            return given._fitted()
        return given if isinstance(given, Model) else Model.load(given)

    def _settings(self, rows: Rows) -> dict[str, Any]:
        params = self.get_params()
        settings = _settings.translate(params, _frames.column_names(rows.data))
        for name in _settings.data_options(params):
            del settings[name]
        return settings

    def _training(self, rows: Rows, verbose: bool) -> Training:
        settings = {"threads": _settings.thread_count(self.n_jobs)} | self._settings(rows)
        if as_paths(rows.data) and settings.get("workers"):
            settings.setdefault("executable", _parquet.worker_program())
        training = Training(settings, self.callbacks or (), verbose)
        if callable(self.objective):
            training.set_objective(self.objective, self._n_outputs())
        elif not {"objective", "head"} & settings.keys() and (head := self._head()):
            training.set("head", head)
        if callable(self.eval_metric):
            training.set_metric(self.eval_metric)
        return training

    def _table(self, rows: Rows) -> Table:
        if not as_paths(rows.data):
            rows = rows._replace(label=self._encode(label_array(rows.label)))
        sides = rows._asdict()
        return Table(sides.pop("data"), _settings.data_options(self.get_params()), **sides)

    def _train(self, training: Training, sets: list[Rows]) -> Model:
        table, *others = map(self._table, sets)
        _check_size(table)
        for i, other in enumerate(others):
            training.add_validation(f"validation_{i}", other)
        return training.run(table)

    def _adopt(self, model: Model) -> None:
        self.model_ = model
        self.n_features_in_ = model.n_features
        if model.has_names:
            self.feature_names_in_ = np.array(model.feature_names, object)

    def _fitted(self) -> Model:
        try:
            return self.model_
        except AttributeError:
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet: call fit or load_model") from None

    def _apply(self, method: Callable[..., np.ndarray], X: Any, **arguments: Any) -> np.ndarray:
        if self._options:
            arguments |= _settings.data_options(self._options)
        try:
            return method(X, threads=_settings.thread_count(self.n_jobs), **arguments)
        except InputError as error:
            shape: Any = getattr(X, "shape", ())
            if error.status != "shape" or len(shape) != 2 or shape[1] == self.n_features_in_:
                raise
            wanted = f"{type(self).__name__} is expecting {self.n_features_in_} features as input"
            raise InputError(f"X has {shape[1]} features, but {wanted}") from None

    def _predict(self, X: Any, margins: bool, offset: Any, iteration_range: tuple[int, int] | None) -> np.ndarray:
        model = self._fitted()
        if iteration_range and iteration_range[0]:
            raise InputError("iteration_range must start at 0")
        if iteration_range and iteration_range[1]:
            model = model.first_rounds(iteration_range[1])
        return self._apply(model.predict, X, margins=margins, offset=offset)

    def predict(
        self,
        X: Any,
        *,
        output_margin: bool = False,
        base_margin: Any = None,
        iteration_range: tuple[int, int] | None = None,
    ) -> np.ndarray:
        return self._predict(X, output_margin, base_margin, iteration_range)

    def shap_values(self, X: Any, *, base_margin: Any = None) -> np.ndarray:
        """[rows, features + 1], or [rows, outputs, features + 1]. With the last, the base, they sum to the margin."""
        return self._apply(self._fitted().shap_values, X, offset=base_margin)

    @property
    def feature_importances_(self) -> np.ndarray:
        """Of the kind `importance_type`, scaled to sum to 1."""
        values = self._fitted().importances({"weight": "splits"}.get(self.importance_type, self.importance_type))
        return values / (values.sum() or 1)

    @property
    def best_iteration(self) -> int:
        """The last round that the model has, from 0. Early stopping keeps no round after the best."""
        return self._fitted().n_rounds - 1

    def evals_result(self) -> History:
        """By validation set, then by metric: the value after each round."""
        self._fitted()
        return self.evals_result_

    def save_model(self, path: str | os.PathLike[str]) -> None:
        self._fitted().save(path)

    def load_model(self: Self, path: str | os.PathLike[str]) -> Self:
        fresh = type(self)()
        fresh._adopt(Model.load(path))
        fresh.evals_result_ = {}
        return self._become(fresh)


KEYWORDS = [name for name, found in inspect.signature(Estimator).parameters.items() if found.kind is found.KEYWORD_ONLY]


def name_label(model: Model, name: str | None, classes: list[str] | None) -> None:
    call("sg_model_name_label", model, name or None, texts(classes) if classes else None, len(classes or ()))


def label_array(labels: Any) -> np.ndarray:
    array = np.asarray(labels)
    if array.ndim == 2 and array.shape[1] == 1:
        message = "A column-vector y was passed when a 1d array was expected. It is taken as one."
        warnings.warn(message, DataConversionWarning, stacklevel=2)
        return array[:, 0]
    return array


def _check_size(table: Table) -> None:
    """In the words that scikit-learn's users know."""
    shape = table.n_rows, table.n_columns
    if table.n_columns == 0:
        raise InputError(f"Found array with 0 feature(s) (shape={shape}) while a minimum of 1 is required.")
    if table.n_rows is not None and table.n_rows < 2:
        raise InputError(f"Found array with {table.n_rows} sample(s) (shape={shape}) while a minimum of 2 is required.")
