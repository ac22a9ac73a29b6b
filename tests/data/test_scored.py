"""Rows that are evaluated, validated or predicted are held to the standard of training rows."""

import gzip
import struct
from pathlib import Path

import pytest
from commands import as_csv, metrics, predictions, run, train, write

RANKED = [[i // 10, i * 7 % 13, i * 5 % 4] for i in range(40000)]
RANK = ["--label=y", "--query=q", "--head=ranking"]
SHOPS = [["shop", "x", "y"], *(["abc"[i % 3], i % 5, i % 7 + 0.5] for i in range(90))]
TOTALS = ["Total", 180, 312]


def ranked(name, rows):
    return write(name, as_csv([["q", "x", "y"], *rows]))


@pytest.mark.parametrize("moved_to", [25, 39999])
def test_a_query_that_comes_back_is_refused(moved_to):
    model = train(ranked("train.csv", RANKED[:600]), *RANK)
    assert metrics(model, ranked("whole.csv", RANKED))["rows"] == len(RANKED)
    ranked("b.csv", [*RANKED[: moved_to // 10 * 10], RANKED[0], *RANKED[moved_to // 10 * 10 :]])
    message = f"b.csv, line {moved_to // 10 * 10 + 2}: this query comes back"
    assert message in run("eval", model, "b.csv", "--threads=2", code=1)
    for options in [], ["--workers=2"], ["--continue", model]:
        assert message in run("train", "train.csv", *RANK, "--valid=b.csv", "--model=m.json", *options, code=1)
    assert len(predictions(model, "b.csv")) == len(RANKED) + 1


def test_a_query_may_not_span_files_but_sets_may_share_ids():
    model = train(ranked("a.csv", RANKED[:600]), *RANK, "--valid=one=a.csv", "--valid=two=a.csv")
    ranked("parts/1.csv", RANKED[:305])
    ranked("parts/2.csv", RANKED[305:600])
    assert "2.csv, line 2: this query" in run("eval", model, "parts", code=1)
    assert "2.csv, line 2: this query" in run("train", "a.csv", *RANK, "--valid=parts", "--model=m.json", code=1)


def test_a_validation_set_needs_rows_that_count():
    write("a.csv", as_csv(SHOPS))
    for rows, message in ([], "has no rows"), ([["a", 0, 1.5]] * 50, "no rows with a weight above zero"):
        valid = write("v.csv", as_csv([SHOPS[0], *rows]))
        assert message in run("train", "a.csv", "--label=y", "--weight=x", "--valid", valid, "--model=m.json", code=1)


def test_weights_in_only_some_files_are_refused():
    model = train(write("parts/1.csv", as_csv(SHOPS)), "--label=y", "--weight=x")
    write("parts/2.csv", as_csv(row[::2] for row in SHOPS))
    assert "only one of parts/1.csv and parts/2.csv has weights" in run("eval", model, "parts", code=1)


@pytest.mark.parametrize("options", [[], ["--ignore=shop"]])
def test_a_last_row_of_totals_is_refused_by_every_command(options):
    model = train(write("a.csv", as_csv(SHOPS)), "--label=y", *options)
    text = as_csv([*SHOPS, TOTALS, [None] * 3])
    for path in write("t.csv", text), write("t.csv.gz", gzip.compress(text.encode())):
        for words in (
            ["eval", model, path],
            ["predict", model, path],
            ["explain", model, path],
            ["train", path, "--label=y", "--model=m.json", *options],
            ["train", "a.csv", "--label=y", "--model=m.json", "--valid", path, *options],
        ):
            assert "line 92: 'Total' marks a row of totals" in run(*words, code=1), words
    assert metrics(model, "t.csv", "--categorical=shop")["rows"] == 91


def test_totals_on_top_are_not_evaluated():
    model = train(write("a.csv", as_csv(SHOPS)), "--label=y")
    assert "line 2" in run("eval", model, write("t.csv", as_csv([SHOPS[0], TOTALS, *SHOPS[1:]])), code=1)


def test_a_shop_may_be_called_total():
    model = train(write("a.csv", as_csv([*SHOPS, *[TOTALS] * 30])), "--label=y")
    assert metrics(model, "a.csv")["rows"] == 120
    assert float(predictions(model, write("b.csv", "shop,x\nTotal,180\n"))[0]["prediction"]) > 300


CITIES = [["Köln", "Zoë", "Oslo"][i % 3] for i in range(90)]
TABLE = [[i % 3 * 4 + i % 7 + 0.5, city, i % 7] for i, city in enumerate(CITIES)]
NAMED = [["y", "city", "x"], *TABLE]


@pytest.mark.parametrize(
    ("options", "clean", "written"),
    [
        (["--encoding=windows-1252"], NAMED, lambda text: text.encode("windows-1252")),
        (["--encoding=utf-16"], NAMED, lambda text: text.encode("utf-16")),
        (["--delimiter=:"], NAMED, lambda text: text.replace(",", ":")),
        (["--delimiter=:", "--skip-lines=2"], NAMED, lambda text: 'a "title\n"b\n' + text.replace(",", ":")),
        (["--delimiter=:"], TABLE, lambda text: text.replace(",", ":")),
        (["--skip-lines=2"], TABLE, lambda text: "Sales,2024\n1,2\n" + text),
        (["--skip-lines=1", "--header=no"], TABLE, lambda text: "y,city,x\n" + text),
    ],
)
def test_a_file_like_the_training_file_needs_no_options_and_nor_does_a_clean_one(options, clean, written):
    label = "--label=y" if clean is NAMED else "--label=0"
    expected = run("predict", train(write("clean.csv", as_csv(clean)), label, model="clean.json"), "clean.csv")
    model = train(write("odd.txt", written(as_csv(clean))), label, *options)
    for path in "odd.txt", "clean.csv":
        assert run("predict", model, path) == run("predict", model, "-", stdin=Path(path).read_bytes()) == expected
    more = [
        run("predict", train(path, label, "--continue", model, model="more.json"), path)
        for path in ("odd.txt", "clean.csv")
    ]
    assert more[0] == more[1] != expected


def test_the_remembered_encoding_may_show_late():
    model = train(write("a.csv", as_csv(NAMED).encode("latin1")), "--label=y", "--encoding=latin1")
    text = "city,x\n" + "Oslo,1\n" * 100000 + "Zoë,1\n"
    expected = predictions(model, write("b.csv", "city,x\nZoë,1\n"))[0]
    for encoding in "latin1", "utf-8":
        assert predictions(model, write("b.csv", text.encode(encoding)))[-1] == expected


def test_a_raw_array_has_the_remembered_width_only_if_no_other_fits():
    def packed(rows):
        return b"".join(struct.pack(f"{len(row)}d", *row) for row in rows)

    rows = [[y, x, x % 2] for y, _, x in TABLE]
    model = train(write("a.bin", packed(rows)), "--format=raw", "--dtype=float64", "--columns=3", "--label=0")
    expected = predictions(model, write("a.csv", as_csv(rows)))
    assert predictions(model, write("b.bin", packed(rows[:7]))) == expected[:7]
    assert predictions(model, write("b.bin", packed(row[1:] for row in rows[:7]))) == expected[:7]
    assert "--columns" in run("predict", model, "a.bin", code=2)
