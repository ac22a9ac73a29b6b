"""A worker joins the rows of small files. That must change no model."""

import random
from pathlib import Path

import pytest
from harness import Cluster, run, train

N_ROWS = 3000


def table_row(draw, row):
    x, code = draw.random(), draw.choice(["A320", "MD-80", "E190", "737"])
    big = 2**30 + draw.randrange(9)  # Float32 merges these, so the shards are read again for their values.
    return f"{int(3 * x + draw.random() + big % 2)},{x:.4f},{code},{big},{draw.randrange(3)},{row // 10}"


def sparse_row(draw, row):
    features = sorted(draw.sample(range(1, 200), row % 7))
    return " ".join([str(len(features) + draw.randrange(2)), *(f"{f}:{draw.random():.2f}" for f in features)])


def write(make_row):
    """The same rows as one file and as some two hundred, of which one is large."""
    draw, header = random.Random(1), ["y,x,code,big,w,q"] * (make_row is table_row)
    suffix = ".csv" if header else ".svm"
    rows = [make_row(draw, row) for row in range(N_ROWS + 12_000)]
    ends = [*range(0, 1500, 10), *range(13_500, len(rows) + 1, 20)]
    Path("parts").mkdir()
    for i in range(len(ends) - 1):
        Path(f"parts/{i:03}{suffix}").write_text("\n".join(header + rows[ends[i] : ends[i + 1]]) + "\n")
    Path(f"whole{suffix}").write_text("\n".join(header + rows) + "\n")
    return f"whole{suffix}"


@pytest.mark.parametrize(
    ("make_row", "options"),
    [
        (
            table_row,
            ("--label", "y", "--head", "multiclass", "--weight", "w", "--subsample", 0.5, "--valid-fraction", 0.2),
        ),
        (table_row, ("--label", "y", "--head", "rank", "--query", "q", "--valid-fraction", 0.2)),
        (table_row, ("--label", "y", "--label", "x", "--head", "squared")),
        (table_row, ("--label", "y", "--offset", "x", "--head", "poisson")),
        (sparse_row, ("--head", "squared", "--subsample", 0.7)),
    ],
)
def test_small_files_give_the_model_of_one(make_row, options):
    whole = train(write(make_row), *options, "--rounds", 3)
    assert train("parts", *options, "--rounds", 3) == whole
    assert train("parts", *options, "--rounds", 3, "--workers", 2) == whole


def test_joined_shards_move_between_workers():
    options = ("--label", "y", "--head", "squared", "--subsample", 0.5, "--rounds", 150, "--max-depth", 3)
    whole = train(write(table_row), "--valid", "whole.csv", *options)
    cluster = Cluster(n_workers=3)
    job_id = cluster.submit("parts", "--valid", "parts", *options)
    with cluster.paused(job_id, lambda job: job["round"] > 0):
        cluster.workers.pop().kill()
        cluster.add_worker()
    assert cluster.model(job_id) == whole


def test_a_bad_row_is_found_in_its_own_file():
    write(table_row)
    with open("parts/100.csv", "a") as file:
        file.write("-1,0.5,737,1,1,1\n")
    done = run("train", "parts", "--label", "y", "--head", "poisson", "--model", "m.json", code=1)
    assert "100.csv, line 12" in done.stderr
