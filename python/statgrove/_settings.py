"""An estimator's parameters as the library's options, whose table has other libraries' names for them."""

from __future__ import annotations

import contextlib
import functools
import json
import numbers
import os
from collections.abc import Mapping, Sized
from typing import Any

import numpy as np

from . import _structs as structs
from ._library import array_of, call, callback, encode
from .errors import InputError
from .options import is_data_option, own_names, spell

# Names that the library's table refuses or lacks. Their values change shape here, where they must.
RENAMED = {
    "n_workers": "workers",
    "state_dir": "state",
    "categorical_features": "categorical",
    "categorical_feature": "categorical",
    "cat_features": "categorical",
    "ignored_features": "ignore",
    "class_weights": "class_weight",
    "missing": "na",
    "monotone_constraints": "monotone",
    "interaction_constraints": "interaction",
}
# The options that `fit` has an argument for.
FIT_ARGUMENTS = {"label": "y", "weight": "sample_weight", "offset": "base_margin", "query": "qid", "valid": "eval_set"}
FILE_OPTIONS = ("format", "delimiter", "header", "skip_lines", "encoding", "index_base", "dtype", "columns")
# The estimator itself deals with these.
NOT_OPTIONS = {"callbacks", "verbose", "importance_type"}
# The other libraries' estimators have these as attributes, and only the library's rules know them.
SWITCHES = {"enable_categorical", "tree_method", "booster", "boosting_type"}
TAKE_FUNCTIONS = {"head", "metric"}


def thread_count(n_jobs: int | None) -> int:
    """As in joblib, -1 is every processor and -2 all but one. The library takes 0 for every one."""
    if n_jobs is None or n_jobs == -1:
        return 0
    return int(n_jobs) if n_jobs >= 0 else max(len(os.sched_getaffinity(0)) + 1 + int(n_jobs), 1)


@functools.lru_cache
def option_of(name: str) -> str:
    """The option that a parameter sets. An unknown name stays, for the library to refuse."""
    spelled = name.replace("-", "_")
    return RENAMED.get(spelled) or own_names().get(spelled) or spelled


def _is_unset(name: str, value: Any) -> bool:
    if value is None or name in NOT_OPTIONS:
        return True
    if name == "missing":
        return isinstance(value, numbers.Real) and value != value
    return name == "categorical_feature" and isinstance(value, str) and value == "auto"


def names_in_use(params: Mapping[str, Any]) -> dict[str, str]:
    """By option, the parameter that sets it."""
    names: dict[str, str] = {}
    for name, value in params.items():
        if not _is_unset(name, value) and (first := names.setdefault(option_of(name), name)) != name:
            raise InputError(f"{first} and {name} are two names of one option: give only one")
    return names


def _spelled(name: str, value: Any) -> bytes | None:
    """None for a value that changes shape here before the library gets it."""
    if (
        callable(value)
        or option_of(name) == "threads"
        or isinstance(value, np.random.Generator | np.random.RandomState)
    ):
        return None
    return encode(",".join(spell(name, value))) if isinstance(value, Sized) or not np.iterable(value) else None


def from_other_libraries(params: Mapping[str, Any]) -> dict[str, Any]:
    """Replaces each parameter that is more than another name of an option with the options that it stands for.

    It raises one error for all that stand for none, and warns of those that have no effect.
    """
    names = [name for name, value in params.items() if not _is_unset(name, value)]
    given = (
        structs.Setting(encode(option_of(name)), None)
        if name in RENAMED
        else structs.Setting(encode(name), _spelled(name, params[name]))
        for name in names
    )
    found = {name: value for name, value in params.items() if name in NOT_OPTIONS}

    def keep(index: int, option: Any) -> None:
        name, own, value = names[index], option[0].name.decode().replace("-", "_"), option[0].value
        found[name if option_of(name) == own else own] = params[name] if value is None else value.decode()

    call(
        "sg_translate_settings", array_of(structs.Setting, given), len(names), callback(structs.OptionSink, keep), None
    )
    return found


def _feature(key: Any, names: list[str] | None) -> str:
    if isinstance(key, str):
        return key
    if not isinstance(key, numbers.Real) or key % 1 or (names and not -len(names) <= int(float(key)) < len(names)):
        raise InputError(f"a constraint is on the feature {key}, which is neither the name nor the position of one")
    position = int(float(key))
    return names[position] if names else f"f{position}"


def _from_text(name: str, text: str) -> Any:
    """XGBoost also takes its constraints as text, such as "(1,0,-1)" or "[[0,1],[2]]"."""
    inner = text.strip()[1:-1] if text.strip().startswith(("(", "[")) else text
    try:
        return json.loads(f"[{inner.replace('+', '').strip(', ')}]")
    except ValueError:
        raise InputError(f"{name} must be a list, not {text!r}") from None


def _monotone(value: Any, names: list[str] | None) -> list[str]:
    signs = list(value.items() if isinstance(value, Mapping) else enumerate(value))
    if wrong := [sign for _, sign in signs if sign not in (-1, 0, 1, None)]:
        raise InputError(f"monotone_constraints takes 1, 0 or -1 for a feature, not {wrong[0]!r}")
    return [f"{_feature(key, names)}={int(sign):+d}" for key, sign in signs if sign]


def _interaction(groups: Any, names: list[str] | None) -> list[list[str]]:
    if any(isinstance(group, str) or not np.iterable(group) for group in groups):
        raise InputError("interaction_constraints must be a list of lists of features")
    ordered = (sorted(group, key=str) if isinstance(group, set | frozenset) else group for group in groups)
    return [[_feature(key, names) for key in group] for group in ordered]


def is_list(value: Any) -> bool:
    return np.iterable(value) and not isinstance(value, str | Mapping)


def _value(name: str, value: Any, names: list[str] | None) -> Any:
    option = option_of(name)
    if option in ("class_weight", "monotone") and hasattr(value, "items"):  # A pandas Series is no Mapping.
        value = dict(value.items())
    if name in ("monotone_constraints", "interaction_constraints"):
        value = _from_text(name, value) if isinstance(value, str) else value
        return _monotone(value, names) if option == "monotone" else _interaction(value, names)
    if option == "threads" and isinstance(value, numbers.Integral):
        return thread_count(int(value))
    if option == "seed" and isinstance(value, np.random.Generator | np.random.RandomState):
        return int.from_bytes(value.bytes(4), "little")
    if not is_list(value):
        return value
    items = sorted(value, key=str) if isinstance(value, set | frozenset) else list(value)
    if any(map(callable, items)):
        raise InputError(f"{name} takes no function in a list")
    if option == "class_weight" and name != "class_weights" and sum(not isinstance(item, str) for item in items) > 1:
        raise InputError(f"{name} must be a dict, to say which class has which weight")
    if option == "categorical" and items and all(isinstance(item, bool | np.bool_) for item in items):
        return np.flatnonzero(items)
    return items


def translate(params: Mapping[str, Any], names: list[str] | None) -> dict[str, Any]:
    """The options that are set, by their own names, for data with these column names."""
    settings = {option: _value(name, params[name], names) for option, name in names_in_use(params).items()}
    for name, value in params.items():
        if callable(value) and name not in NOT_OPTIONS and option_of(name) not in TAKE_FUNCTIONS:
            raise InputError(f"{name} takes a value, not a function")
    return settings


def missing_of(markers: list[str]) -> Any:
    """The value of `missing` that has these spellings."""
    values = [_as_number(text) for text in markers]
    return values[0] if len(values) == 1 else values


def _as_number(text: str) -> Any:
    for kind in int, float:
        with contextlib.suppress(ValueError):
            if str(kind(text)) == text:
                return kind(text)
    return text


@functools.lru_cache
def bears_on_scoring(name: str) -> bool:
    return is_data_option(option_of(name)) or option_of(name) == "threads"


def data_options(params: Mapping[str, Any]) -> dict[str, Any]:
    """Those that say how to read a table."""
    given = {name: value for name, value in params.items() if value is not None}
    return translate({name: value for name, value in given.items() if is_data_option(option_of(name))}, None)
