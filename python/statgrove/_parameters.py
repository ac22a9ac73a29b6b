"""An estimator's parameters: those of its signature, those of a subclass, and any other option as a keyword."""

from __future__ import annotations

import copy
import functools
import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from . import _messages, _settings
from ._sklearn import BaseEstimator
from .options import own_names
from .progress import Callback

Self = TypeVar("Self", bound="Parameters")


class Parameters(BaseEstimator):
    """A parameter that is None has the library's default. `statgrove.parameters()` lists the further options."""

    n_jobs: int | None
    objective: str | Callable[..., Any] | None
    callbacks: Sequence[Callback] | None
    importance_type: str
    verbose: bool | int
    # The further options, each also an attribute. Copies of the estimator share the dict, so it is never changed.
    _options: Mapping[str, Any] = {}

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
        verbose: bool | int = False,
        **options: Any,
    ) -> None:
        given = locals()
        self.__dict__.update({name: given[name] for name in KEYWORDS})
        self._add_options(options)

    def _add_options(self, options: Mapping[str, Any]) -> None:
        self.__dict__.update(options, _options={**self._options, **options})

    def _is_option(self, name: str) -> bool:
        """A name that is only the nearest thing counts, so that `fit` refuses it, unless a subclass has it."""
        if name in self._signature()[0]:
            return name not in KEYWORDS and bool(own_names().get(name) or name in _settings.RENAMED)
        return name not in KEYWORDS and (name in own_names() or name in _settings.SWITCHES)

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if name in self._options or self._is_option(name):
            self._add_options({name: value})

    def __delattr__(self, name: str) -> None:
        super().__delattr__(name)
        self._options = {other: value for other, value in self._options.items() if other != name}

    def _given(self) -> dict[str, Any]:
        """A subclass's parameters are not among them, unless they are options."""
        return {**{name: getattr(self, name) for name in KEYWORDS}, **self._options}

    def _arguments(self) -> dict[str, Any]:
        """What a fit goes by: those that are set, each under a name of an option. `_fit` has warned of the rest."""
        with _messages.wording(_messages.argument_names.get(), is_silent=True):
            return _settings.from_other_libraries(self._given())

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        names, takes_options = self._signature()
        params = {name: getattr(self, name) for name in names} | dict(self._options if takes_options else {})
        for name, value in list(params.items()):
            if deep and hasattr(value, "get_params") and not isinstance(value, type):
                params |= {f"{name}__{inner}": item for inner, item in value.get_params().items()}
        return params

    def set_params(self: Self, **params: Any) -> Self:
        known = {*KEYWORDS, *self._signature()[0]}
        for key in sorted(params, key=lambda key: "__" in key):  # A new member comes before its parameters.
            name, _, inner = key.partition("__")
            if key in known:
                setattr(self, key, params[key])
            elif name in known:
                getattr(self, name).set_params(**{inner: params[key]})
            else:
                self._add_options({key: params[key]})
        return self

    def _fitted_attributes(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name.endswith("_") and name not in self._options}

    def _unfitted(self: Self) -> Self:
        """Not by the constructor, since a subclass's may fix some parameters and leave out others."""
        fresh = copy.copy(self)
        for name in self._fitted_attributes():
            delattr(fresh, name)
        return fresh

    def __sklearn_clone__(self: Self) -> Self:
        from sklearn.base import clone

        params = self._given() | self.get_params(deep=False)
        return self._unfitted().set_params(**{name: clone(value, safe=False) for name, value in params.items()})

    @classmethod
    @functools.cache
    def _signature(cls) -> tuple[tuple[str, ...], bool]:
        """The names that the constructor takes, and whether it passes further keywords on to ours."""
        names: list[str] = []
        for base in cls.__mro__:
            if "__init__" in vars(base):
                _, *taken = inspect.signature(vars(base)["__init__"]).parameters.values()
                names += [item.name for item in taken if item.kind in (item.POSITIONAL_OR_KEYWORD, item.KEYWORD_ONLY)]
                is_open = any(item.kind is item.VAR_KEYWORD for item in taken)
                if base is Parameters or not is_open:
                    break
        return tuple(dict.fromkeys(names)), is_open


KEYWORDS: tuple[str, ...] = Parameters._signature()[0]
