"""Estimators that follow scikit-learn, with XGBoost's parameter names."""

from __future__ import annotations

import math
import numbers
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ._estimator import Estimator, Rows, label_array, validation_sets
from ._library import call, get_text, texts
from ._sklearn import ClassifierMixin, RegressorMixin
from ._table import as_paths
from ._training import Training
from .errors import InputError
from .model import Model
from .options import spell


class Regressor(RegressorMixin, Estimator):
    """Predicts a number, or several if y has several columns. The objective is squared error unless named."""

    _n_labels = 1

    def _learn_labels(self, rows: Rows) -> None:
        self._n_labels = math.prod(getattr(rows.label, "shape", ())[1:])

    def _head(self) -> str:
        return "regression"

    def _settings(self, rows: Rows) -> dict[str, Any]:
        settings = super()._settings(rows)
        if settings.get("head") in CLASS_OBJECTIVES:
            raise InputError(f"the objective {settings['head']} predicts classes, not numbers: use a Classifier")
        return settings

    def _n_outputs(self) -> int:
        return self._n_labels

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class Classifier(ClassifierMixin, Estimator):
    """Predicts a class. A y with several columns of 0 and 1 gives a yes or no for each."""

    classes_: np.ndarray
    _n_labels = 1

    def _learn_labels(self, rows: Rows) -> None:
        if as_paths(rows.data):
            if callable(self.objective):
                raise InputError("a custom objective needs its classes in memory, not in files")
            return
        labels = label_array(rows.label)
        self._n_labels = math.prod(labels.shape[1:])
        self.classes_ = distinct_classes(labels) if labels.ndim == 1 else np.arange(self._n_labels)

    def _encode(self, labels: np.ndarray) -> np.ndarray:
        """The library is given each class's index, and the names afterwards."""
        if self._n_labels > 1:
            return labels
        if labels.dtype.kind in "iuf" and self.classes_.dtype.kind in "iuf":
            if np.array_equal(self.classes_, np.arange(len(self.classes_))):
                return labels
            codes = np.searchsorted(self.classes_[:-1], labels)
            if np.array_equal(self.classes_[codes], labels):
                return codes
        index = {value: code for code, value in enumerate(self.classes_.tolist())}
        try:
            return np.fromiter(map(index.__getitem__, labels.tolist()), np.int32, len(labels))
        except KeyError as unknown:
            raise InputError(f"the class {unknown} is not in the training data") from None

    def _head(self) -> str:
        return "classification" if self._n_labels == 1 else "multilabel"

    def _n_outputs(self) -> int:
        return len(self.classes_) if len(self.classes_) > 2 or self._n_labels > 1 else 1

    def _class_names(self) -> list[str]:
        return [_spell_class(value) for value in self.classes_.tolist()]

    def _class_type(self) -> str | None:
        """Only where the spelling misleads, so that the file is otherwise the one that the command writes."""
        misleads = len(self.classes_) and _is_text(self.classes_) and not _is_text(_spelled(self._class_names()))
        return "text" if misleads else None

    def _settings(self, rows: Rows) -> dict[str, Any]:
        settings = super()._settings(rows)
        weights, given = settings.get("class_weight"), self._given()
        n_classes = len(self.classes_) if hasattr(self, "classes_") else None
        for name in "num_class", "num_classes", "classes_count":  # LightGBM writes 1 for two classes.
            if n_classes and given.get(name) not in (None, n_classes, 1 if n_classes == 2 else None):
                raise InputError(f"{name} is {given[name]}, but y has {n_classes} classes")
        if isinstance(weights, list) and given.get("class_weights") is not None:
            if len(weights) != n_classes:
                raise InputError("class_weights must be a dict, or have a weight for each class of a y in memory")
            return settings | {"class_weight": dict(enumerate(weights))}
        if weights is None or not hasattr(self, "classes_"):
            return settings
        if isinstance(weights, Mapping):
            codes = self._encode(np.array(list(weights), object))
            return settings | {"class_weight": dict(zip(codes, weights.values(), strict=True))}
        return settings | {"class_weight": [self._encode_weight(item) for item in spell("class_weight", weights)]}

    def _encode_weight(self, item: str) -> str:
        """In the command's form, CLASS=X."""
        name, equals, weight = item.rpartition("=")
        known = self._class_names()
        if equals and name not in known:
            raise InputError(f"the class {name!r} is not in the training data")
        return f"{known.index(name)}={weight}" if equals else item

    def _training(self, rows: Rows, base: Model | None, verbosity: int) -> Training:
        training = super()._training(rows, base, verbosity)
        head = training.head()
        if head and head not in CLASS_HEADS and not (head == "proportion" and self._n_outputs() == self._n_labels):
            raise InputError(f"the head {head} predicts numbers, not classes: use a Regressor, or another objective")
        return training

    def _starting_model(self, given: Any, rows: Rows) -> Model:
        model = super()._starting_model(given, rows)
        if not model.classes or not hasattr(self, "classes_"):
            return model
        if model.classes != self._class_names() and _classes_of(model).tolist() != self.classes_.tolist():
            raise InputError(f"init_model has the classes {model.classes}, but y has {self._class_names()}")
        model = Model.from_json(model.to_json())
        call("sg_model_name_label", model, None, texts(map(str, range(len(self.classes_)))), len(self.classes_))
        return model

    def _adopt(self, model: Model) -> None:
        if not hasattr(self, "classes_"):
            if not model.classes and len(model.heads) == 1:
                raise InputError(f"the model has the head {model.heads[0]}, which does not predict classes")
            self.classes_ = _classes_of(model) if model.classes else np.arange(model.n_outputs)
        super()._adopt(model)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def predict(
        self,
        X: Any,
        *,
        output_margin: bool = False,
        base_margin: Any = None,
        iteration_range: tuple[int, int] | None = None,
    ) -> np.ndarray:
        values = self._predict(X, output_margin, base_margin, iteration_range)
        if output_margin:
            return values
        heads = self.model_.heads
        if values.ndim == 2 and len(heads) == 1:
            return self.classes_[values.argmax(axis=1)]
        positive = (values > (0 if heads[0] in SCORING_HEADS else 0.5)).astype(np.intp)
        return self.classes_[positive] if len(heads) == 1 else positive

    def predict_proba(
        self, X: Any, *, base_margin: Any = None, iteration_range: tuple[int, int] | None = None
    ) -> np.ndarray:
        """A column for each of `classes_`. A custom objective's margins are taken for logits."""
        values = self._predict(X, False, base_margin, iteration_range)
        heads = self.model_.heads
        if heads[0] == "svm":
            raise InputError("the head svm gives no probabilities: call decision_function")
        if heads[0] == "custom":
            values = _from_logits(values, exclusive=values.ndim == 2 and len(heads) == 1)
        if values.ndim == 2:
            return values
        both = np.empty((len(values), 2))
        both[:, 0], both[:, 1] = 1 - values, values
        return both

    def decision_function(self, X: Any, *, base_margin: Any = None) -> np.ndarray:
        return self._predict(X, True, base_margin, None)


class Ranker(Estimator):
    """Scores rows so that, within a query, the more relevant come first. A query's rows must lie together."""

    def _head(self) -> str:
        return "ranking"

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        qid: Any = None,
        group: Any = None,
        base_margin: Any = None,
        eval_set: Sequence[tuple[Any, Any]] | None = None,
        eval_qid: Sequence[Any] | None = None,
        eval_group: Sequence[Any] | None = None,
        sample_weight_eval_set: Sequence[Any] | None = None,
        base_margin_eval_set: Sequence[Any] | None = None,
        init_model: Estimator | Model | str | os.PathLike[str] | None = None,
        verbose: bool | int | None = None,
        **params: Any,
    ) -> Ranker:
        """Give `qid`, each row's query, or `group`, the number of rows in each query."""
        if (qid is not None and group is not None) or (eval_qid is not None and eval_group is not None):
            raise InputError("give a set's queries as ids (qid, eval_qid) or as sizes (group, eval_group), not as both")
        if group is not None:
            qid = _ids_of_groups(group)
        if eval_group is not None:
            eval_qid = [_ids_of_groups(sizes) for sizes in eval_group]
        if qid is None and not as_paths(X):
            raise InputError("a Ranker needs qid or group, to know each row's query")
        others = validation_sets(eval_set, sample_weight_eval_set, base_margin_eval_set, eval_qid)
        return self._fit_with(params, [Rows(X, y, sample_weight, base_margin, qid), *others], init_model, verbose)


CLASS_HEADS = ("binary", "multiclass", "svm", "custom")
# With these XGBoost predicts the class itself, where their heads give probabilities or a score.
CLASS_OBJECTIVES = ("multi:softmax", "binary:hinge")
SCORING_HEADS = ("svm", "custom")


def _ids_of_groups(sizes: Any) -> np.ndarray:
    counts = np.asarray(sizes)
    if counts.ndim != 1 or counts.dtype.kind not in "iufO" or (counts % 1 != 0).any() or (counts < 0).any():
        raise InputError("group must list the number of rows in each query; give ids or their column as qid")
    return np.repeat(np.arange(len(counts)), counts.astype(np.intp))


def distinct_classes(labels: np.ndarray) -> np.ndarray:
    """Sorted."""
    if labels.dtype.kind == "c":
        raise InputError("Complex data not supported")
    found = set(labels.tolist()) if labels.dtype == object else np.unique(labels).tolist()
    for value in found:
        if not isinstance(value, str | numbers.Real) or value != value or value in (math.inf, -math.inf):
            raise InputError(f"y holds {value!r}, which is no class: mend or remove that row")
        if not isinstance(value, str) and value % 1:
            raise InputError(f"Unknown label type: continuous. y holds {value}; to predict amounts use a Regressor")
    if len({isinstance(value, str) for value in found}) > 1:
        raise InputError("Unknown label type: y mixes text and numbers")
    return np.array(sorted(found), labels.dtype)


def _spell_class(value: Any) -> str:
    return str(int(value)) if isinstance(value, float) else str(value) or '""'


def _is_text(classes: np.ndarray) -> bool:
    return isinstance(classes[0], str)


def _classes_of(model: Model) -> np.ndarray:
    """A model's file has classes as text. They are what they spell, unless it notes that they were text."""
    return _spelled(model.classes, get_text("sg_model_class_type", model) == "text")


def _spelled(spellings: list[str], are_text: bool = False) -> np.ndarray:
    names = ["" if name == '""' else name for name in spellings]
    if are_text:
        return np.array(names, object)
    if [name.lower() for name in names] == ["false", "true"]:
        return np.array([False, True])
    try:
        numbers = [int(name) for name in names]
    except ValueError:
        return np.array(names, object)
    return np.array(numbers) if list(map(str, numbers)) == names else np.array(names, object)


def _from_logits(margins: np.ndarray, exclusive: bool) -> np.ndarray:
    return np.exp(
        margins - (np.logaddexp.reduce(margins, axis=1, keepdims=True) if exclusive else np.logaddexp(0, margins))
    )
