"""The same rows and settings give the same model file, however and wherever they are trained on."""

import json
import random

import pytest
from harness import Cluster, run, run_json, train
from tables import COLUMNS, SAMPLING, TASKS, make_rows, split, write_csv, write_parts

SETTINGS = ("--label", "y", "--weight", "w", "--rounds", 12, "--max-depth", 5)
NO_FMA = {"GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX2,-FMA,-FMA4"}


@pytest.fixture(params=TASKS)
def rows(request):
    return make_rows(6000, request.param)


def test_any_workers_threads_and_cpu_level(rows):
    command = (*write_parts("data", split(rows, 7)), *SETTINGS, *SAMPLING)
    expected = train(*command, "--threads", 1)
    assert train(*command, "--threads", 2) == expected
    assert train(*command, "--no-checkpoint") == expected
    for n_workers in (1, 2, 5):
        assert train(*command, "--workers", n_workers) == expected, f"{n_workers} workers"
    assert train(*command, "--workers", 2, "--threads", 4) == expected
    for env in ({"SG_CPU": "portable"}, {"SG_CPU": "avx2"}, {"SG_CPU": "avx512"}, NO_FMA):
        assert train(*command, env=env) == expected, env
        assert train(*command, "--workers", 2, env=env) == expected, env


def test_wide_surveys_that_come_in_pieces_and_are_searched_on_threads():
    """The tests in C cannot reach the coordinator's threads: each is a forked child, which gets only one."""
    draw = random.Random(1)
    columns = ("y", *(f"x{i}" for i in range(300)))
    parts = [[dict(zip(columns, draw.randbytes(len(columns)), strict=True)) for _ in range(700)] for _ in range(3)]
    files = [write_csv(f"part{i}.csv", part, columns) for i, part in enumerate(parts)]
    command = (*files, "--label", "y", "--rounds", 4, "--max-depth", 12, "--l2", 30)
    assert train(*command, "--workers", 3, "--threads", 6) == train(*command, "--threads", 1)


def test_a_cluster_of_unlike_machines(rows):
    command = (*write_parts("data", split(rows, 7)), *SETTINGS, *SAMPLING)
    cluster = Cluster()
    for env in ({"SG_CPU": "portable", **NO_FMA}, {"SG_CPU": "avx2"}, {}):
        cluster.add_worker(env=env)
    cluster.wait_for_workers(3)
    assert train(*command, *cluster.address) == train(*command)


def test_any_row_order_and_file_split(rows):
    expected = train(write_csv("one.csv", rows), *SETTINGS)
    assert train(*write_parts("seven", split(rows, 7)), *SETTINGS) == expected
    random.Random(1).shuffle(rows)
    assert train(write_csv("shuffled.csv", rows), *SETTINGS) == expected
    assert train(*write_parts("both", split(rows, 7)), *SETTINGS, "--workers", 3) == expected


def test_sampling_follows_the_row_not_the_file(rows):
    expected = train(write_csv("one.csv", rows), *SETTINGS, *SAMPLING)
    assert train(*write_parts("seven", split(rows, 7)), *SETTINGS, *SAMPLING, "--workers", 2) == expected
    assert train("one.csv", *SETTINGS, *SAMPLING, "--seed", 8) != expected


def test_the_model_that_all_agree_on_has_learned(rows):
    data = write_csv("train.csv", rows[:5000]), "--valid", write_csv("valid.csv", rows[5000:])

    def loss(n_rounds):
        metrics = run_json("train", *data, *SETTINGS, "--model", "m.json", "--rounds", n_rounds)["metrics"]["valid"]
        return metrics.get("logloss") or metrics["rmse"]

    assert loss(40) < 0.7 * loss(1)


def test_metrics_are_global():
    rows = make_rows(6000)
    valid = sorted(rows[4000:], key=lambda row: float(row["main"]))
    write_parts("valid", [valid[:700], [], valid[700:]])
    command = ("train", *write_parts("data", split(rows[:4000], 3)), *SETTINGS, "--model", "m.json")
    expected = run_json(*command, "--valid", write_csv("valid.csv", rows[4000:]))["metrics"]
    assert expected["valid"]["auc"] > 0.8
    assert run_json(*command, "--valid", "valid", "--workers", 3)["metrics"] == expected
    assert run_json(*command, "--valid", "valid", "--threads", 7)["metrics"] == expected


def an_empty_and_a_tiny_part(rows):
    return [[], rows[:5], rows[5:]]


def one_class_each(rows):
    return [[row for row in rows if row["y"] == label] for label in (0, 1)]


def main_feature_constant_at_first(rows):
    return [[{**row, "main": 0} for row in rows[:1000]], rows[1000:]]


def overlapping_categories(rows):
    first, second = split(rows, 2)
    return [[row for row in first if row["colour"] != "d"], [row for row in second if row["colour"] != "a"]]


def missing_values_in_one_part(rows):
    return [[row for row in rows if all(cell != "" for cell in row.values()) == whole] for whole in (True, False)]


@pytest.mark.parametrize(
    "partition",
    [
        an_empty_and_a_tiny_part,
        one_class_each,
        main_feature_constant_at_first,
        overlapping_categories,
        missing_values_in_one_part,
    ],
)
def test_an_unfair_partition(partition):
    parts = partition(make_rows(3000))
    paths = write_parts("data", parts)
    expected = train(write_csv("all.csv", [row for part in parts for row in part]), *SETTINGS)
    assert train(*paths, *SETTINGS, "--workers", len(parts)) == expected
    # Held data leaves placement no choice: each worker has just its part.
    cluster = Cluster()
    for path in paths:
        cluster.add_worker("--data", path)
    assert train(*SETTINGS, *cluster.address, "--holders", len(parts)) == expected


@pytest.mark.parametrize("form", [(), ("--workers", 2)])
def test_each_file_has_its_own_header(form):
    rows = make_rows(2000)
    write_csv("data/a.csv", rows[:900])
    write_csv("data/b.csv", rows[900:], COLUMNS[::-1])
    assert train("data/*.csv", *SETTINGS, *form) == train(write_csv("all.csv", rows), *SETTINGS)


@pytest.mark.parametrize("form", [(), ("--workers", 2), ("--state", "kept"), ("--no-checkpoint",)])
def test_data_on_the_standard_input(form):
    path = write_csv("data.csv", make_rows(4000))
    assert train("-", *SETTINGS, *form, input=path.read_text()) == train(path, *SETTINGS)


def test_the_model_on_the_standard_output():
    path = write_csv("data.csv", make_rows(500))
    printed = run("train", path, *SETTINGS, "--model", "-").stdout
    assert json.loads(printed)
    assert printed.encode() == train(path, *SETTINGS)
