"""Seeded tables with numbers, categories, missing values and weights, and a label for each head."""

import csv
import random
from pathlib import Path

TASKS = ("regression", "binary", "multiclass")
SAMPLING = ("--subsample", 0.6, "--colsample-tree", 0.8, "--colsample-node", 0.8, "--seed", 7)
COLUMNS = ("main", "other", "patchy", "count", "colour", "town", "w", "y")


def make_rows(n_rows, task="binary", seed=0):
    draw = random.Random(seed)
    rows = []
    for _ in range(n_rows):
        main, other, patchy = draw.gauss(0, 1), draw.uniform(-3, 3), draw.expovariate(1)
        colour, town = draw.choice("abcd"), int(40 * draw.random() ** 2)
        missing = draw.random() < 0.15
        signal = main + 0.3 * main * other + (colour in "ac") + 0.5 * (town % 3) + (1 if missing else -patchy)
        signal += draw.gauss(0, 0.5)
        labels = {
            "regression": f"{signal:.4f}",
            "binary": int(signal > 0.3),
            "multiclass": ("low", "mid", "high")[(signal > -0.5) + (signal > 1)],
        }
        rows.append(
            {
                "main": f"{main:.5f}",
                "other": f"{other:.3f}",
                "patchy": "" if missing else f"{patchy:.4f}",
                "count": draw.randrange(12),
                "colour": colour,
                "town": "" if draw.random() < 0.05 else f"town {town}",
                "w": f"{draw.uniform(0.1, 3):.2f}",
                "y": labels[task],
            }
        )
    return rows


def write_csv(path, rows, columns=COLUMNS):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, columns, extrasaction="ignore", lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
    return path


def write_parts(folder, parts):
    """Writes each list of rows as a file of its own, and returns the paths in order."""
    return [write_csv(Path(folder) / f"part-{i:02}.csv", rows) for i, rows in enumerate(parts)]


def split(rows, n_parts):
    return [rows[len(rows) * i // n_parts : len(rows) * (i + 1) // n_parts] for i in range(n_parts)]
