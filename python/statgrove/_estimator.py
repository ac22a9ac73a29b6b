"""What the three estimators share: the course of a fit, and the fitted model."""

from __future__ import annotations

import contextlib
import itertools
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from . import _frames, _messages, _neighbours, _parquet, _settings
from ._parameters import KEYWORDS, Parameters
from ._sklearn import DataConversionWarning, NotFittedError
from ._table import Table, as_paths
from ._training import History, Training
from .errors import InputError
from .model import Model
from .options import is_data_option, spell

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
    is_one_pair = isinstance(eval_set, tuple) and len(eval_set) == 2 and hasattr(eval_set[0], "shape")
    pairs: Any = [eval_set] if is_one_pair else eval_set or ()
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


T = TypeVar("T")
Action = Callable[["Estimator", Training, list[Rows]], T]


class Estimator(Parameters):
    model_: Model
    evals_result_: History
    best_score_: dict[str, dict[str, float]]  # By validation set, then by metric: the value at `best_iteration`.
    watched_metric_: str | None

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
        verbose: bool | int | None = None,
        **params: Any,
    ) -> Self:
        """X is an array, a sparse matrix, a frame, or paths. With the last two, y and weights may name columns.

        `params` are parameters for this fit alone, such as LightGBM's `eval_metric` or CatBoost's `cat_features`.
        """
        others = validation_sets(eval_set, sample_weight_eval_set, base_margin_eval_set)
        return self._fit_with(params, [Rows(X, y, sample_weight, base_margin), *others], init_model, verbose)

    def _fit_with(self: Self, params: Mapping[str, Any], *arguments: Any) -> Self:
        return self._become(self._unfitted().set_params(**params)._fit(*arguments)) if params else self._fit(*arguments)

    def _fit(self: Self, sets: list[Rows], init_model: Any, verbose: bool | int | None) -> Self:
        fresh = self._unfitted()  # A failure changes nothing.
        with fresh._prepared(sets, init_model, verbose) as (training, sets):
            fresh._adopt(fresh._train(training, sets))
        fresh.evals_result_ = training.history
        fresh.best_score_, fresh.watched_metric_ = training.scores_at(fresh.model_.n_rounds - training.n_base_rounds)
        return self._become(fresh)

    def _instead_of_fit(self, action: Action[T], options: Mapping[str, Any], /, *data: Any, **arguments: Any) -> T:
        """Prepares a copy with these options as `fit` would, and calls `action` in place of training.

        The copy's own `fit` takes the arguments, since each kind of estimator has others.
        """
        fresh = self._unfitted().set_params(**options)
        outcome: list[T] = []

        def act(params: Mapping[str, Any], *rest: Any) -> None:
            del fresh.__dict__["_fit_with"]
            with fresh.set_params(**params)._prepared(*rest) as (training, sets):
                outcome.append(action(fresh, training, sets))

        fresh.__dict__["_fit_with"] = act
        fresh.fit(*data, **arguments)
        return outcome[0]

    @contextlib.contextmanager
    def _prepared(
        self, sets: list[Rows], init_model: Any, verbose: bool | int | None
    ) -> Iterator[tuple[Training, list[Rows]]]:
        """Within it, messages have this estimator's names for the options."""
        verbosity = (self.verbose if verbose is None else verbose) or 0
        names = _settings.names_in_use(self._given())
        _refuse_unused(names, sets)
        with _messages.wording(USUAL_NAMES | names, is_silent=verbosity < 0):
            _settings.from_other_libraries(self._given())
            yield self._prepare(sets, init_model, verbosity)

    def _prepare(self, sets: list[Rows], init_model: Any, verbosity: int) -> tuple[Training, list[Rows]]:
        if any(rows.label is None for rows in sets):
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        label_name = _frames.series_name(sets[0].label)
        sets = [take_named_columns(rows) for rows in sets]
        self._learn_labels(sets[0])
        base = None if init_model is None else self._starting_model(init_model, sets[0])
        training = self._training(sets[0], base, verbosity)
        if not as_paths(sets[0].data):
            training.name_label(label_name, self._class_names(), self._class_type())
        return training, sets

    def _become(self: Self, fitted: Estimator) -> Self:
        for name in self._fitted_attributes():
            delattr(self, name)
        self.__dict__.update(fitted._fitted_attributes())
        return self

    def _learn_labels(self, rows: Rows) -> None:
        """Sets what `_encode` and `_head` need."""

    def _encode(self, labels: np.ndarray) -> np.ndarray:
        return labels

    def _head(self) -> str:
        raise NotImplementedError

    def _n_outputs(self) -> int:
        return 1

    def _class_names(self) -> list[str]:
        return []

    def _class_type(self) -> str | None:
        return None

    def _starting_model(self, given: Any, rows: Rows) -> Model:
        if isinstance(given, Estimator):
            return given._fitted()
        return given if isinstance(given, Model) else Model.load(given)

    def _feature_names(self, data: Any) -> list[str] | None:
        """By position in X. The library numbers the features of an array without its other columns."""
        names, options = _frames.column_names(data), _settings.data_options(self._arguments())
        texts = [text for name in ("ignore", "weight", "offset", "query") for text in spell(name, options.get(name))]
        if names or not texts or len(getattr(data, "shape", ())) != 2:
            return names
        others, numbers = {text.strip() for text in ",".join(texts).split(",")}, itertools.count()
        return [f"column {i}" if str(i) in others else f"f{next(numbers)}" for i in range(data.shape[1])]

    def _settings(self, rows: Rows) -> dict[str, Any]:
        settings = _settings.translate(self._arguments(), self._feature_names(rows.data))
        return {option: value for option, value in settings.items() if not is_data_option(option)}

    def _training(self, rows: Rows, base: Model | None, verbosity: int) -> Training:
        settings = self._settings(rows)
        if as_paths(rows.data) and settings.get("workers"):
            settings.setdefault("executable", _parquet.worker_program())
        if base is None:
            settings.setdefault("head", self._head())
        metrics = settings.get("metric")
        if isinstance(metrics, list):  # As in XGBoost, early stopping watches the last.
            settings["metric"] = ",".join(map(str, metrics)) or None
        values = {option: value for option, value in settings.items() if not callable(value)}
        training = Training(values, self.callbacks or (), verbosity)
        if base is not None:
            training.continue_from(base)
        if callable(settings.get("head")):
            training.set_objective(settings["head"], self._n_outputs())
        if callable(settings.get("metric")):
            training.set_metric(settings["metric"])
        return training

    def _table(self, rows: Rows) -> Table:
        if not as_paths(rows.data):
            rows = rows._replace(label=self._encode(label_array(rows.label)))
        sides, arguments = rows._asdict(), self._arguments()
        constraints = {name: value for name, value in arguments.items() if _settings.option_of(name) == "monotone"}
        monotone = _settings.translate(constraints, self._feature_names(rows.data)).get("monotone")
        return Table(sides.pop("data"), _settings.data_options(arguments), monotone, **sides)

    def _add_tables(self, training: Training, sets: list[Rows]) -> Table:
        """Adds the validation sets, and returns the one to train on."""
        table, *others = map(self._table, sets)
        _check_size(table)
        for i, other in enumerate(others):
            training.add_validation(f"validation_{i}", other)
        return table

    def _train(self, training: Training, sets: list[Rows]) -> Model:
        return training.run(self._add_tables(training, sets))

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
        arguments["threads"] = _settings.thread_count(self.n_jobs)
        if self._options:
            arguments = self._with_options(arguments)
        outer = _messages.argument_names.set(USUAL_NAMES)
        try:
            return method(X, **arguments)
        except InputError as error:
            shape: Any = getattr(X, "shape", ())
            if error.status != "shape" or len(shape) != 2 or shape[1] == self.n_features_in_:
                raise
            wanted = f"{type(self).__name__} is expecting {self.n_features_in_} features as input"
            raise InputError(f"X has {shape[1]} features, but {wanted}") from None
        finally:
            _messages.argument_names.reset(outer)

    def _with_options(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Adds the further options that bear on scoring. The call's own base_margin wins."""
        bearing = {name: value for name, value in self._options.items() if _settings.bears_on_scoring(name)}
        options = _settings.translate(bearing, None) if bearing else {}
        if arguments["offset"] is not None:
            options.pop("offset", None)
        if "na" in options and spell("na", options["na"]) == self.model_.missing:  # It applies those itself.
            del options["na"]
        return arguments | options

    def _predict(self, X: Any, margins: bool, offset: Any, iteration_range: tuple[int, int] | None) -> np.ndarray:
        model = self._fitted()
        if iteration_range is not None:
            model = _rounds_of(model, iteration_range)
        # One row takes less time to score than `_apply` takes to prepare.
        is_row = type(X) is np.ndarray and X.shape == (1, model.n_features)
        if is_row and offset is None and not (margins or any(map(_settings.bears_on_scoring, self._options))):
            return model.predict(X)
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

    def apply(self, X: Any, *, base_margin: Any = None, iteration_range: tuple[int, int] | None = None) -> np.ndarray:
        """[rows, trees]: the leaf that each row reaches, as its index among that tree's nodes."""
        model = self._fitted() if iteration_range is None else _rounds_of(self._fitted(), iteration_range)
        return self._apply(model.apply, X, offset=base_margin)

    def shap_values(self, X: Any, *, base_margin: Any = None) -> np.ndarray:
        """[rows, features + 1], or [rows, outputs, features + 1]. With the last, the base, they sum to the margin."""
        return self._apply(self._fitted().shap_values, X, offset=base_margin)

    def explain(self, X: Any, *, base_margin: Any = None) -> Any:
        """The SHAP values as a `shap.Explanation`, for that package's plots. They are in units of the raw score."""
        X = X if as_paths(X) else _frames.gathered(X)  # A stream of batches can be read only once.
        return _neighbours.explanation(self._fitted(), X, self.shap_values(X, base_margin=base_margin))

    def to_xgboost(self, format: str = "xgboost") -> Any:
        """An `xgboost.Booster` with the same trees. `format` is one of XGBoost's in `statgrove export`."""
        return _neighbours.booster(self._fitted(), format)

    def export(self, path: str | os.PathLike[str], format: str = "xgboost") -> None:
        """Writes the model in another program's format, such as "onnx"."""
        self._fitted().export(path, format)

    @property
    def feature_importances_(self) -> np.ndarray:
        """Of the kind `importance_type`, scaled to sum to 1."""
        values = self._fitted().importances(IMPORTANCE_TYPES.get(self.importance_type, self.importance_type or "gain"))
        return values / (values.sum() or 1)

    @property
    def best_iteration(self) -> int:
        """The last round that the model has, from 0. Early stopping keeps no round after the best."""
        return self._fitted().n_rounds - 1

    @property
    def best_score(self) -> float:
        """The metric that early stopping watches, on the last validation set, at `best_iteration`."""
        self._fitted()
        sets = [scores for name, scores in getattr(self, "best_score_", {}).items() if name != "train"]
        if not (sets and self.watched_metric_):
            raise AttributeError("best_score needs a fit with eval_set or validation_fraction")
        return sets[-1][self.watched_metric_]

    def evals_result(self) -> History:
        """By validation set, then by metric: the value after each round."""
        self._fitted()
        return self.evals_result_

    def save_model(self, path: str | os.PathLike[str]) -> None:
        self._fitted().save(path)

    def load_model(self: Self, path: Model | str | os.PathLike[str]) -> Self:
        """From a file, or from a `Model`, such as a job's."""
        fresh = self._unfitted()
        fresh._adopt(path if isinstance(path, Model) else Model.load(path))
        fresh.evals_result_, fresh.best_score_, fresh.watched_metric_ = {}, {}, None
        if fresh.model_.missing and "na" not in _settings.data_options(self._options):
            self.set_params(missing=_settings.missing_of(fresh.model_.missing))
        return self._become(fresh)


# By option, the name that messages give it unless the caller has used another.
USUAL_NAMES = {_settings.option_of(name): name for name in (*KEYWORDS, "missing")} | _settings.FIT_ARGUMENTS
IMPORTANCE_TYPES = {"weight": "splits", "split": "splits"}  # XGBoost's and LightGBM's.


def _rounds_of(model: Model, iteration_range: Sequence[int]) -> Model:
    """As in XGBoost, (0, 0) is every round."""
    if len(iteration_range) != 2 or iteration_range[0] or iteration_range[1] < 0 or iteration_range[1] % 1:
        raise InputError(f"iteration_range must be (0, n) for the first n rounds, not {iteration_range}")
    return model.first_rounds(iteration_range[1]) if iteration_range[1] else model


def _refuse_unused(names: Mapping[str, str], sets: list[Rows]) -> None:
    """`names` are the parameters that are set, by option."""
    for side, values in zip(Rows._fields[1:], sets[0][1:], strict=True):
        if side in names and values is not None:
            raise InputError(f"{names[side]} and fit's {USUAL_NAMES[side]} say the same thing: give only one")
    for option in _settings.FILE_OPTIONS:
        if option in names and not any(as_paths(rows.data) for rows in sets):
            raise InputError(f"{names[option]} is for reading files, and X is in memory")
    has_margins = sets[0].offset is not None and not isinstance(sets[0].offset, str)
    if has_margins and any(rows.offset is None for rows in sets):
        raise InputError("with base_margin, each of eval_set needs its own, in base_margin_eval_set")


def label_array(labels: Any) -> np.ndarray:
    if isinstance(labels, np.ma.MaskedArray) and np.ma.is_masked(labels):
        raise InputError(f"row {np.argwhere(labels.mask)[0, 0]}: the label is masked; mend or remove the row")
    array = np.asarray(labels)
    if array.ndim == 2 and array.shape[1] == 1:
        message = "A column-vector y was passed when a 1d array was expected. It is taken as one."
        _messages.warn(message, DataConversionWarning)
        return array[:, 0]
    return array


def _check_size(table: Table) -> None:
    """In the words that scikit-learn's users know."""
    shape = table.n_rows, table.n_columns
    if table.n_columns == 0:
        raise InputError(f"Found array with 0 feature(s) (shape={shape}) while a minimum of 1 is required.")
    if table.n_rows is not None and table.n_rows < 2:
        raise InputError(f"Found array with {table.n_rows} sample(s) (shape={shape}) while a minimum of 2 is required.")
