"""Many settings on data that is loaded once. docs/guides/sweeps.md has an example."""

from __future__ import annotations

import copy
import json
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from . import _settings
from ._estimator import Estimator, Rows
from ._training import Training
from .errors import InputError
from .options import spell

Spelling = Callable[[str, Any], list[str]]


class Sweep(NamedTuple):
    best_estimator: Estimator  # Fitted, with the best parameters.
    best_params: dict[str, Any]
    best_score: float
    metric: str  # What the scores are of, on the last validation set.
    trials: list[dict[str, Any]]  # As `statgrove sweep --json` has them, the best first, each also with its "params".


def sweep(
    estimator: Estimator,
    params: Mapping[str, Any],
    X: Any,
    y: Any = None,
    *,
    n_samples: int | None = None,
    seed: int = 0,
    drop: bool = True,
    **fit_arguments: Any,
) -> Sweep:
    """Trains each combination of `params`, or `n_samples` of them, and leaves the estimator as it is.

    A parameter has a list of values, or a range such as "0.5..1" or "log:0.01..0.3". With `drop`, poor trials stop.
    """
    if not isinstance(estimator, Estimator) or not isinstance(params, Mapping):
        raise InputError("sweep takes a statgrove estimator, a dict of the parameters to try, and then the data")
    if estimator.callbacks:
        raise InputError("a sweep calls no callbacks")
    if (n_samples is not None and n_samples < 1) or seed < 0:
        raise InputError("n_samples must be None or at least 1, and seed at least 0")
    names = {_settings.option_of(name): name for name in params}
    # What is tried replaces what the estimator has, under any of its names.
    replaced = {name: None for name in estimator._arguments() if _settings.option_of(name) in names}

    def train(fresh: Estimator, training: Training, sets: list[Rows]) -> tuple[Estimator, dict[str, Any]]:
        def texts(name: str, value: Any) -> list[str]:
            """As a fit would give it to the library, which knows features and classes by other names."""
            option = _settings.option_of(name)
            return spell(option, copy.copy(fresh).set_params(**{name: value})._settings(sets[0]).get(option))

        tries = [_spell_try(name, values, texts) for name, values in params.items()]
        model, results = training.sweep(fresh._add_tables(training, sets), tries, n_samples or 0, seed, drop)
        for trial in results["trials"]:
            given = {names[_settings.option_of(option)]: value for option, value in trial["settings"].items()}
            trial["params"] = {name: _as_given(name, params[name], value, texts) for name, value in given.items()}
        fresh._adopt(model)
        fresh.evals_result_, fresh.best_score_ = {}, results["best"]["metrics"]
        fresh.watched_metric_ = results["metric"]["name"]
        return fresh, results

    best, results = estimator._instead_of_fit(train, replaced, X, y, **fit_arguments)
    first = results["trials"][0]
    best.set_params(**first["params"])
    return Sweep(best, first["params"], first["score"], results["metric"]["name"], results["trials"])


def _spell_try(name: str, values: Any, texts: Spelling) -> str:
    """As `--try` takes it."""
    option = _settings.option_of(name)
    if isinstance(values, str):
        return f"{option}={values}"
    if not _settings.is_list(values) or any(value is None for value in values):
        raise InputError(f'{name} needs a list of values, none of them None, or a range such as "0.5..1"')
    spelled = (texts(name, value) for value in values)
    return f"{option}={json.dumps([words[0] if len(words) == 1 else words for words in spelled])}"


def _as_given(name: str, values: Any, found: Any, texts: Spelling) -> Any:
    """The library reports an option that repeats, such as a constraint, in its own spelling."""
    if not isinstance(found, list) or isinstance(values, str):
        return found
    return next((value for value in values if texts(name, value) == found), found)
