"""An output holds what its name says, or is refused."""

import csv
import gzip
import io
from pathlib import Path

import pytest
from commands import as_csv, run, train, write


@pytest.fixture
def model():
    ids = ["plain", '"a,b"', '"say ""x"", y"', "tab\there", "bar|here", '"two\nlines"']
    write("a.csv", as_csv([["id", "x", "y"], *([ids[i % 6], i % 97, i * i % 89 + 0.5] for i in range(9000))]))
    return train("a.csv", "--label=y", "--ignore=id")


def cells(data, delimiter):
    return list(csv.reader(io.StringIO(data.decode(), newline=""), delimiter=delimiter))


@pytest.mark.parametrize("command", ["predict", "explain"])
def test_tables_are_compressed_and_delimited_as_named(command, model):
    def written(name):
        run(command, model, "a.csv", "--carry=id", "--output", name)
        return Path(name).read_bytes()

    plain = written("p.csv")
    assert written("p.out") == gzip.decompress(written("p.csv.gz")) == plain
    assert cells(gzip.decompress(written("p.TSV.gz")), "\t") == cells(written("p.psv"), "|") == cells(plain, ",")
    assert written("p.csv.zst").startswith(b"\x28\xb5\x2f\xfd")
    assert run("inspect", "p.csv.zst") == run("inspect", "p.csv")


def test_a_model_may_be_compressed(model):
    for name in "m.json.gz", "m.json.zst":
        train("a.csv", "--label=y", "--ignore=id", model=name)
        assert run("predict", name, "a.csv") == run("predict", model, "a.csv")
        assert run("inspect", name) == run("inspect", model)
    assert gzip.decompress(Path("m.json.gz").read_bytes()) == Path(model).read_bytes()
    run("export", model, "--format=xgboost", "--output=x.json.gz")
    assert gzip.decompress(Path("x.json.gz").read_bytes()).decode() == run("export", model, "--format=xgboost")


def test_a_name_that_promises_another_format_is_refused_before_any_work(model):
    for words, name, promise in [
        (["predict", model, "a.csv", "--output"], "p.parquet", "Parquet"),
        (["predict", model, "a.csv", "--output"], "p.csv.bz2", "bzip2"),
        (["predict", model, "a.csv", "--output"], "p.json.gz", "JSON"),
        (["explain", model, "a.csv", "--output"], "p.npy", "NumPy"),
        (["explain", model, "a.csv", "--output"], "p.xlsx", "Excel"),
        (["train", "a.csv", "--label=y", "--model"], "m.pkl", "pickle"),
        (["train", "a.csv", "--label=y", "--model"], "m.csv", "CSV"),
        (["export", model, "--format=xgboost", "--output"], "x.ubj", "UBJSON"),
        (["store", "backup", "state"], "b.gz", "compressed"),
    ]:
        assert promise in run(*words, name, code=2)
        assert not list(Path().glob(name + "*"))


def test_a_failure_leaves_no_compressed_file(model):
    run("predict", model, write("b.csv", "x\n" + "1\n" * 300000 + "2 kg\n"), "--output=p.csv.gz", code=1)
    assert not list(Path().glob("p.*"))
