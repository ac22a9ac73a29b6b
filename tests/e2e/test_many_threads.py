"""16 threads give the results of one. Under ThreadSanitizer these look for races in the parallel loops, which the tests
in C cannot do: each of those is a forked child, and gets one thread."""

import random
from pathlib import Path

import pytest
from harness import run, train
from tables import SAMPLING, make_rows, split, write_csv, write_parts


def tall(task):
    return write_parts("data", split(make_rows(4000, task) * 10, 4))


def wide():
    draw, columns = random.Random(1), ("y", *(f"x{i}" for i in range(200)))
    rows = [dict(zip(columns, draw.randbytes(len(columns)), strict=True)) for _ in range(2000)]
    return [write_csv("wide.csv", rows, columns)]


def sparse_queries():
    draw, path = random.Random(2), Path("queries.libsvm")
    cells = [" ".join(f"{i}:{draw.randrange(1, 50)}" for i in sorted(draw.sample(range(300), 6))) for _ in range(2000)]
    path.write_text("".join(f"{draw.randrange(3)} qid:{row // 20} {draw.choice(cells)}\n" for row in range(20000)))
    return [path]


def sparse_numbers():
    """So many bins that the entries are sorted by band."""
    draw, path = random.Random(3), Path("numbers.libsvm")
    features = (sorted({draw.randrange(8), *draw.sample(range(300), 6)}) for _ in range(12000))
    cells = (" ".join(f"{i}:{draw.randrange(1, 250)}" for i in row) for row in features)
    path.write_text("".join(f"{draw.randrange(2)} {row}\n" for row in cells))
    return [path]


CASES = {
    "binary": (lambda: tall("binary"), "--label", "y", "--weight", "w", "--valid-fraction", 0.2, *SAMPLING),
    "classes": (lambda: tall("multiclass"), "--label", "y", "--max-leaves", 12),
    "vector leaves": (lambda: tall("multiclass"), "--label", "y", "--leaves", "diagonal"),
    "medians": (lambda: tall("regression"), "--label", "y", "--head", "absolute"),
    "wide": (wide, "--label", "y"),
    "sparse ranking": (sparse_queries, "--head", "ranking"),
    "sparse numbers": (sparse_numbers,),
}


@pytest.mark.parametrize("case", CASES)
def test_training(case):
    write, *options = CASES[case]
    job = (*write(), *options, "--rounds", 2, "--max-depth", 5)
    assert train(*job, "--threads", 16) == train(*job, "--threads", 1)


def test_workers_and_the_commands_that_use_a_model():
    files = tall("multiclass")
    job = (*files, "--label", "y", "--rounds", 2, "--max-depth", 4)
    Path("model.json").write_bytes(model := train(*job, "--threads", 1))
    assert train(*job, "--workers", 2, "--threads", 32) == model
    for command in ("predict", "eval", "explain"):
        many, one = (run(command, "model.json", files[0], "--threads", n).stdout for n in (16, 1))
        assert many == one, command
