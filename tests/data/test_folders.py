"""Which files a folder or a glob stands for, and the files that go with them."""

import gzip
import json
import subprocess
from pathlib import Path

import pytest
from commands import EXECUTABLE, as_csv, as_libsvm, metrics, run, train, write

ROWS = [[i % 7 + 0.5 * (i % 2), i % 5 + 1, i % 3 + 1] for i in range(600)]
WEIGHTS = [(i % 4) * 0.7 + 0.1 for i in range(600)]
OFFSETS = [i % 6 / 4 for i in range(600)]


def n_rows(*paths):
    return json.loads(run("inspect", *paths, "--json"))["rows"]


def lines(values):
    return "".join(f"{value}\n" for value in values)


def model_text(*args):
    return Path(train(*args)).read_text()


def predicted(model, data):
    return run("predict", model, data)


def test_globs_pass_over_what_folders_do():
    for name in ("out/a/1.csv", "out/b/c/2.csv", "out/3.csv", "out/_k=1/4.csv", "out/_temporary/5.csv", "out/.x/6.csv"):
        write(name, "x,y\n1,2\n")
    assert n_rows("out") == n_rows("out/*") == n_rows("out/**/*.csv") == n_rows("out/**/*") == n_rows("out/**") == 4
    assert n_rows("out/*/*.csv") == 2
    assert n_rows("out/_temporary") == n_rows("out/_temporary/*.csv") == n_rows("*/_temporary/5.csv") == 1
    assert n_rows("out/{3,?}.csv") == 1
    write("out/_SUCCESS", '{"committer": "magic"}')
    as_a_shell_expands_it = [path for path in Path("out").iterdir() if not path.name.startswith(".")]
    assert n_rows(*as_a_shell_expands_it) == 4


@pytest.mark.parametrize(
    ("marker", "name"),
    [
        ("_delta_log/00000000000000000000.json", "Delta Lake"),
        ("metadata/00001-5f2.metadata.json", "Iceberg"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("snapshot/snapshot-1", "Paimon"),
        ("_spark_metadata/0", "Spark stream"),
    ],
)
def test_table_formats_are_refused_however_they_are_reached(marker, name):
    write(f"lake/t/{marker}", "{}")
    part = write("lake/t/data/k=1/part.snappy.parquet", "PAR1")
    Path("link").symlink_to("lake/t/data")
    for path in ("lake", "lake/t", "lake/t/data/k=1", "lake/*/*/*/*.parquet", part, "link"):
        assert name in run("inspect", path, code=1), path
    assert n_rows(write("lake/t/export.csv", "x,y\n1,2\n")) == 1


@pytest.mark.parametrize("offsets", ["init", "base_margin"])
def test_weights_and_offsets_beside_a_file_act_as_columns_do(offsets):
    table = [["y", "f0", "f1", "w", "o"], *([*row, w, o] for row, w, o in zip(ROWS, WEIGHTS, OFFSETS, strict=True))]
    columns = train(write("all.csv", as_csv(table)), "--label=y", "--weight=w", "--offset=o", model="columns.json")
    write("svm/a.libsvm", "# A comment.\n\n" + as_libsvm(ROWS, 0))
    write("csv/a.csv", as_csv([["y", "f0", "f1"], *ROWS[:9], [], [None] * 3, *ROWS[9:]]))
    write("gz/a.libsvm.gz", gzip.compress(as_libsvm(ROWS, 0).encode()))
    for kind, values in ("weight", WEIGHTS), (offsets, OFFSETS):
        write(f"svm/a.libsvm.{kind}", lines(values))
        write(f"csv/a.csv.{kind}", lines(values).replace("\n", "\r\n"))
        write(f"gz/a.libsvm.{kind}.gz", gzip.compress(lines(values).encode()))
    for data, *options in ["svm"], ["svm/*", "--workers=2"], ["csv", "--label=y"], ["gz", "--workers=2"]:
        model = train(data, *options)
        assert predicted(model, data) == predicted(columns, "all.csv"), data
        assert metrics(model, data) == metrics(columns, "all.csv"), data
    Path("svm/a.libsvm.weight").unlink()
    assert predicted(train("svm"), "svm") != predicted(columns, "all.csv")


def test_a_named_column_goes_before_a_sidecar():
    write("a.csv", as_csv([["y", "x", "w"], *ROWS]))
    expected = model_text("a.csv", "--label=y", "--weight=w")
    write("a.csv.weight", lines(WEIGHTS))
    assert model_text("a.csv", "--label=y", "--weight=w") == expected


def test_groups_may_be_named_as_xgboost_does_and_have_a_weight_each():
    text = as_libsvm([[i % 3, *row[1:]] for i, row in enumerate(ROWS)], 1)
    for folder in "ab":
        write(f"{folder}/r.txt", text)
    write("a/r.query", lines([20] * 30))
    write("a/r.txt.weight", lines(i // 20 + 1 for i in range(600)))
    write("b/r.txt.group", lines(["2.0e+01"] * 30))
    write("b/r.txt.weight", lines(range(1, 31)))
    assert model_text("a", "--head=ranking") == model_text("b", "--head=ranking")


@pytest.mark.parametrize(
    ("name", "values", "message"),
    [
        ("weight", WEIGHTS[1:], "more rows than the 599 in its .weight file"),
        ("init", [*OFFSETS, 1], "fewer rows than the 601 in its .init"),
        ("weight", [1, -2], "a.libsvm.weight, line 2: '-2' is not one weight"),
        ("init", ["0.1\t0.2\t0.7"], "a.libsvm.init, line 1"),
        ("group", [300, 2.5], "line 2: '2.5' is not the size of a group"),
    ],
)
def test_a_sidecar_that_does_not_fit_is_refused(name, values, message):
    model = train(write("a.libsvm", as_libsvm(ROWS, 1)))
    write(f"a.libsvm.{name}", lines(values))
    assert message in run("train", "a.libsvm", "--model=m.json", code=1)
    assert message in run("eval", model, "a.libsvm", code=1)


def test_training_names_a_partition_that_csv_files_lack():
    def log_of(*data):
        command = [EXECUTABLE, "train", *data, "--label", "y", "--model", "m.json", "--rounds", "1", "--quiet"]
        return subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stderr

    for year in 2023, 2024:
        write(f"run=1/lake/year={year}/a.csv", as_csv([["y", "a", "b"], *ROWS]))
        write(f"kept/a={year}/a.csv", as_csv([["y", "a", "b"], *ROWS]))
    assert "'year' in run=1/lake/year=2023/a.csv is no feature" in log_of("run=1/lake")
    assert log_of("run=1/lake/year=2023/a.csv") == log_of("kept") == ""
