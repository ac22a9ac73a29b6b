"""Plots of a fitted estimator. They need matplotlib."""

from __future__ import annotations

from typing import Any

import numpy as np

from .errors import InputError


def _axes(ax: Any) -> Any:
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt

    return plt.subplots(layout="constrained")[1]


def plot_learning_curves(estimator: Any, metric: str | None = None, ax: Any = None) -> Any:
    """Draws a metric, by default the first, of each validation set by round. Returns the axes."""
    history = estimator.evals_result()
    if not history:
        raise InputError("there are no curves to draw: give fit an eval_set")
    known = list(next(iter(history.values())))
    metric = metric or known[0]
    if metric not in known:
        raise InputError(f"there is no metric {metric!r}, only {', '.join(known)}")
    ax = _axes(ax)
    for name, metrics in history.items():
        ax.plot(np.arange(len(metrics[metric])) + 1, metrics[metric], label=name)
    ax.set_xlabel("round")
    ax.set_ylabel(metric, parse_math=False)
    ax.legend()
    return ax


def plot_importances(estimator: Any, kind: str = "gain", max_features: int = 20, ax: Any = None) -> Any:
    """Draws the most important features of an estimator or a Model, as bars. Returns the axes."""
    model = getattr(estimator, "model_", estimator)
    values, names = model.importances(kind), model.feature_names
    shown = np.argsort(-values, kind="stable")[:max_features][::-1]
    ax = _axes(ax)
    ax.barh(range(len(shown)), values[shown])
    ax.set_yticks(range(len(shown)), [names[i] for i in shown], parse_math=False)
    ax.set_xlabel(kind)
    return ax
