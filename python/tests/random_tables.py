"""Seeded tables with columns of every type, and extreme values among their features, labels and weights."""

import os

import numpy as np
import pandas as pd
import statgrove

N_ROWS, N_LEVELS = 400, 8
WORDS = np.array(["Oslo", "Köln", "a,b", 'say "hi"', "東京", "A320", "737", "None"], object)
EXTREMES = (0.0, -999.0, 999999999999.0, 1e300, -1e300, 1e-50, 3.4e38, np.inf, -np.inf, np.nan)
START = pd.Timestamp("2024-03-01 12:00")

# Each makes a column from the rows' levels, 0 to N_LEVELS - 1, and noise from 0 to 1.
COLUMNS = {
    "real": lambda level, noise: level + noise - 3,
    "single": lambda level, noise: (level + noise).astype(np.float32),
    "rounded": lambda level, noise: (level + noise).round(1),
    "tiny": lambda level, noise: (level + noise) * 1e-50,
    "huge": lambda level, noise: (level + noise - 3) * 1e300,
    "close": lambda level, noise: 1 + level * 2.0**-40,
    "epoch": lambda level, noise: 1.7e9 + level * 7,
    "byte": lambda level, noise: (level - 3).astype(np.int8),
    "yyyymmdd": lambda level, noise: 20240301 + level,
    "long": lambda level, noise: 2**60 + level,
    "unsigned": lambda level, noise: np.uint64(2**64 - 1) - level.astype(np.uint64),
    "flag": lambda level, noise: level % 3 == 0,
    "text": lambda level, noise: WORDS[level],
    "zip": lambda level, noise: np.array([f"{k * 1300:05}" for k in level], object),
    "category": lambda level, noise: pd.Categorical(WORDS[level], WORDS[::-1]),
    "ordered": lambda level, noise: pd.Categorical(WORDS[level], WORDS, ordered=True),
    "day": lambda level, noise: START.normalize() + pd.to_timedelta(level * 40, "D"),
    "second": lambda level, noise: START + pd.to_timedelta(level * 7, "s"),
    "nanosecond": lambda level, noise: START + pd.to_timedelta(level * 7, "ns"),
    "zoned": lambda level, noise: START.tz_localize("Asia/Tokyo") + pd.to_timedelta(level, "h"),
    "duration": lambda level, noise: pd.to_timedelta(level * 250, "ms"),
}

# Each makes labels that suit the head from a signal of about -3 to 3.
NUMBERS = ("regression", "absolute", "quantile", "huber", "pseudo-huber")
HEADS = dict.fromkeys(NUMBERS, lambda signal: signal) | {
    "poisson": lambda signal: np.floor(np.exp(signal / 2)),
    "gamma": lambda signal: np.exp(signal / 2),
    "tweedie": lambda signal: np.exp(signal / 2) * (signal > 0),
    "proportion": lambda signal: 1 / (1 + np.exp(-signal)),
    "binary": lambda signal: np.where(signal > 0, "yes", "no"),
    "svm": lambda signal: np.where(signal > 0, "yes", "no"),
    "multiclass": lambda signal: np.array(["low", "mid", "high"])[np.digitize(signal, [-0.7, 0.7])],
}
CLASSIFYING = ("binary", "svm", "multiclass")
OPTIONS = {"quantile": {"quantile": 0.8}, "huber": {"huber_delta": 0.5}, "pseudo-huber": {"huber_delta": 0.5}}
SEEDS = range(int(os.environ.get("SG_TEST_SEEDS", len(HEADS))))


def estimator_for(head, package=statgrove, **options):
    kind = package.Classifier if head in CLASSIFYING else package.Regressor
    settings = {"n_estimators": 6, "max_depth": 4, "learning_rate": 0.4, "n_jobs": 1}
    return kind(objective=head, **settings | OPTIONS.get(head, {}) | options)


def pick(rng, items):
    return list(items)[rng.integers(len(items))]


def _spoiled(rng, column):
    """Perhaps with a few extreme values, and perhaps with gaps."""
    kind = column.dtype.kind
    for _ in range(rng.integers(3)):
        rows = rng.choice(N_ROWS, pick(rng, (1, 30)), replace=False)
        if column.dtype == np.float64:
            column[rows] = pick(rng, EXTREMES)
        elif column.dtype == np.int64:
            column[rows] = pick(rng, (0, -1, 2**63 - 1, -(2**63)))
    if rng.random() < 0.5:
        return column
    return (column.convert_dtypes() if kind in "iub" else column).mask(rng.random(N_ROWS) < 0.1)


def _labels(rng, head, signal):
    labels, one_row = HEADS[head](signal), np.arange(N_ROWS) == 7
    if head in NUMBERS:
        changes = (labels + 1.7e9, labels + 1e8 * (signal > 0), np.where(one_row, 999999999999, labels), labels * 1e-9)
        return pick(rng, (labels, *changes))
    if head in ("poisson", "gamma", "tweedie"):
        return pick(rng, (labels, labels * 1e6, np.where(one_row, 1e6, labels)))
    return labels


def _weights(rng):
    weights, one_row = rng.lognormal(size=N_ROWS), np.arange(N_ROWS) == 9
    extreme = (np.where(one_row, heavy, weights) for heavy in (1e10, 1e-30))
    return pick(rng, (np.ones(N_ROWS), weights, weights * (rng.random(N_ROWS) < 0.7), weights * 1e9, *extreme))


def random_table(seed, kinds=COLUMNS, n_features=5):
    """A head, and a frame of features, `y` and `w`. Consecutive seeds go through every head and kind of column."""
    rng, head, names = np.random.default_rng(seed), list(HEADS)[seed % len(HEADS)], list(kinds)
    chosen = [names[seed * 2 % len(names)], names[(seed * 2 + 1) % len(names)], *rng.choice(names, n_features - 2)]
    frame, signal = pd.DataFrame(), rng.normal(size=N_ROWS) / 4
    for name in dict.fromkeys(map(str, chosen)):
        level = rng.integers(N_LEVELS, size=N_ROWS)
        signal += rng.normal(size=N_LEVELS)[level]
        frame[name] = _spoiled(rng, pd.Series(COLUMNS[name](level, rng.random(N_ROWS))))
    signal = 1.5 * (signal - signal.mean()) / signal.std()
    return head, frame.assign(y=_labels(rng, head, signal), w=_weights(rng))
