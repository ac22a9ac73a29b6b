"""Boosted trees that give the same model on any cluster and through any crash, and their statistics server."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from ._library import get_text
from .errors import StatgroveError, StatgroveWarning

if TYPE_CHECKING:
    from .client import Client, Handle
    from .coordinator import Coordinator
    from .cross_validation import CrossValidation, cv
    from .embeddings import Rows
    from .estimators import Classifier, Ranker, Regressor
    from .functions import ModelFunction
    from .heads import Head, MultiHead
    from .jobs import Cluster, Job
    from .metrics import Metric, MetricSet
    from .model import Model
    from .options import parameters
    from .plotting import plot_importances, plot_learning_curves
    from .progress import Progress
    from .stats import Sketch, Stats
    from .sweeps import Sweep, sweep
    from .worker import Worker

# This also loads the library, and so sets OpenMP's wait policy before scikit-learn can.
__version__ = get_text("sg_version")
__all__ = [
    "Classifier",
    "Client",
    "Cluster",
    "Coordinator",
    "CrossValidation",
    "Handle",
    "Head",
    "Job",
    "Metric",
    "MetricSet",
    "Model",
    "ModelFunction",
    "MultiHead",
    "Progress",
    "Ranker",
    "Regressor",
    "Rows",
    "Sketch",
    "StatgroveError",
    "StatgroveWarning",
    "Stats",
    "Sweep",
    "Worker",
    "cv",
    "parameters",
    "plot_importances",
    "plot_learning_curves",
    "sweep",
]

# Imported on first use, so that the command starts without NumPy, and a client without scikit-learn.
_MODULES = {
    "client": ("Client", "Handle"),
    "coordinator": ("Coordinator",),
    "cross_validation": ("CrossValidation", "cv"),
    "dask": (),
    "decode": (),
    "embeddings": ("Rows",),
    "estimators": ("Classifier", "Ranker", "Regressor"),
    "functions": ("ModelFunction",),
    "heads": ("Head", "MultiHead"),
    "jobs": ("Cluster", "Job"),
    "metrics": ("Metric", "MetricSet"),
    "model": ("Model",),
    "options": ("parameters",),
    "plotting": ("plot_importances", "plot_learning_curves"),
    "progress": ("Progress",),
    "spark": (),
    "stats": ("Sketch", "Stats"),
    "sweeps": ("Sweep", "sweep"),
    "worker": ("Worker",),
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name == module or name in names:
            found = importlib.import_module(f".{module}", __name__)
            globals()[name] = found if name == module else getattr(found, name)
            return globals()[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
