"""An estimator's parameters as the library's options. The library knows XGBoost's names; only shapes change here."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from .options import is_data_option

RENAMED = {"n_workers": "workers", "state_dir": "state", "categorical_features": "categorical", "missing": "na"}
# The estimator itself deals with these.
NOT_OPTIONS = {"callbacks", "verbose", "importance_type", "n_jobs"}
# XGBoost's switches for what is always so here.
ALWAYS = {"enable_categorical": True, "tree_method": "hist", "booster": "gbtree"}


def thread_count(n_jobs: int | None) -> int:
    """As in joblib, -1 is every processor and -2 all but one. The library takes 0 for every one."""
    if n_jobs is None or n_jobs == -1:
        return 0
    return int(n_jobs) if n_jobs >= 0 else max(len(os.sched_getaffinity(0)) + 1 + int(n_jobs), 1)


def _feature(key: Any, names: list[str] | None) -> str:
    return key if isinstance(key, str) else names[key] if names else f"f{key}"


def _monotone(value: Any, names: list[str] | None) -> list[str]:
    if isinstance(value, str):
        value = [int(item) for item in value.strip("()[] ").split(",") if item.strip()]
    signs = value.items() if isinstance(value, Mapping) else enumerate(value)
    return [f"{_feature(key, names)}={int(sign):+d}" for key, sign in signs if sign]


def _option(name: str, value: Any, names: list[str] | None) -> tuple[str, Any]:
    if name == "monotone_constraints":
        return "monotone", _monotone(value, names)
    if name == "interaction_constraints":
        return "interaction", [[_feature(key, names) for key in group] for group in value]
    if name == "eval_metric" and not isinstance(value, str):
        return name, value[-1:]  # All are reported in any case; as in XGBoost, early stopping watches the last.
    if name == "random_state" and isinstance(value, np.random.Generator | np.random.RandomState):
        return name, int.from_bytes(value.bytes(4), "little")
    return RENAMED.get(name, name), value


def translate(params: Mapping[str, Any], names: list[str] | None) -> dict[str, Any]:
    """The options that are set, for data with these column names."""
    return dict(
        _option(name, value, names)
        for name, value in params.items()
        if value is not None
        and not callable(value)
        and name not in NOT_OPTIONS
        and not (name in ALWAYS and value == ALWAYS[name])
        and not (name == "missing" and isinstance(value, float) and math.isnan(value))
    )


def data_options(params: Mapping[str, Any]) -> dict[str, Any]:
    """Those that say how to read a table."""
    return translate({name: value for name, value in params.items() if is_data_option(RENAMED.get(name, name))}, None)
