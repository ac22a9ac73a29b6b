"""train, predict and inspect on the same table in every format."""

import gzip
import json
import random
import struct
from pathlib import Path

import pytest
from commands import as_csv, as_libsvm, as_npy, predictions, run, train, write


def with_checksum(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    crc ^= 0xFFFFFFFF
    return data + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def as_tfrecord(names, rows):
    def field(number, data):
        return bytes([number << 3 | 2, len(data)]) + data

    def feature(cell):
        if isinstance(cell, str):
            return field(1, field(1, cell.encode()))
        return field(2, field(1, struct.pack("<f", cell))) if isinstance(cell, float) else field(3, bytes([8, cell]))

    def record(row):
        cells = [(name, cell) for name, cell in zip(names, row, strict=True) if cell is not None]
        random.Random(str(row)).shuffle(cells)
        data = field(1, b"".join(field(1, field(1, name.encode()) + field(2, feature(cell))) for name, cell in cells))
        return with_checksum(struct.pack("<Q", len(data))) + with_checksum(data)

    return b"".join(map(record, rows))


def test_a_mixed_table_gives_one_model_in_every_format():
    rng = random.Random(1)
    names, rows = ["age", "colour", "size", "y"], []
    for _ in range(400):
        age, colour, size = rng.randrange(90), rng.choice(["red", "grün", "blue"]), round(rng.random(), 3)
        label = "yes" if age / 90 + size + (colour == "red") + rng.random() > 2 else "no"
        rows.append([age, colour, size if rng.random() < 0.9 else None, label])
    text = as_csv([names, *rows])
    write("parts/_SUCCESS", "done")
    write("parts/1.csv", as_csv([names, *rows[:100]]))
    write("parts/2.csv.gz", gzip.compress(as_csv(row[::-1] for row in [names, *rows[100:]]).encode()))
    forms = [
        [write("a.csv.gz", gzip.compress(text[:999].encode()) + gzip.compress(text[999:].encode()))],
        [write("a.tfrecord", as_tfrecord(names, rows))],
        [write("part-0", gzip.compress(as_tfrecord(names, rows)))],
        [write("wide.csv", text.encode("utf-16")), "--encoding", "utf-16"],
        ["parts"],
        ["parts/*"],
        ["-"],
    ]
    model = train(write("a.csv", text), "--label", "y", model="clean.json")
    expected = run("predict", model, "a.csv")
    assert expected.startswith("prediction,p_no,p_yes\n")
    assert len(set(expected.splitlines())) > 20
    for form in forms:
        got = Path(train(*form, "--label", "y", stdin=text.encode())).read_text()
        if "--encoding" in form:  # The model remembers it.
            assert json.loads(got)["trees"] == json.loads(Path(model).read_text())["trees"]
        else:
            assert got == Path(model).read_text(), form
        assert run("predict", model, *form, stdin=text.encode()) == expected, form


def test_a_row_scores_the_same_dense_and_sparse():
    rng = random.Random(2)
    features = [[rng.randrange(-8, 9) / 4 * (rng.random() < 0.6) for _ in range(4)] for _ in range(300)]
    rows = [[int(xs[0] - xs[3] + (xs[1] == 0) > rng.random()), *xs] for xs in features]
    raw = struct.pack(f"{len(rows) * 5}f", *(cell for row in rows for cell in row))
    forms = [
        [write("a.csv", as_csv(rows)), "--label", 0],
        [write("one.libsvm", as_libsvm(rows, 1)), "--index-base", 1],
        [write("zero.txt", as_libsvm(rows, 0)), "--index-base", 0],
        [write("c.npy", as_npy(rows, "<", False)), "--label", 0],
        [write("f.npy", as_npy(rows, ">", True)), "--label", 0],
        [write("a.raw", raw), "--columns", 5, "--label", 0],
    ]
    expected = run("predict", train(*forms[0]), "a.csv")
    for trained_on in forms:
        model = train(*trained_on)
        for form in [*forms, [write("features.csv", as_csv(features))]]:
            assert run("predict", model, *form) == expected, (trained_on, form)
    for name in ("one.libsvm", "zero.txt"):
        assert run("predict", train(name), name) == expected


def test_the_model_remembers_that_absent_means_missing():
    lines = ["1 1:0 2:1", "0 2:1", "1 1:1 2:2", "1 1:-1 2:2"] * 20
    model = train(write("a.libsvm", "\n".join(lines)), "--absent", "missing")
    assert [row["prediction"] for row in predictions(model, write("b.libsvm", "0 1:0 2:1\n0 2:1\n"))] == ["1", "0"]
    assert predictions(model, write("b.csv", "0,1\n,1\n")) == predictions(model, "b.libsvm")


def test_categories_match_by_value_and_new_ones_are_missing():
    model = train(write("a.csv", "c,y\n" + "a,10.5\nb,20\nb,20\n,30\n" * 30), "--label", "y")
    got = [row["prediction"] for row in predictions(model, write("b.csv", "id,c\n1,b\n2,new\n3,a\n4,\n"))]
    assert [round(float(value)) for value in got] == pytest.approx([20, 30, 10.5, 30], abs=0.5)
    assert got[1] == got[3]


@pytest.mark.parametrize(
    "spell",
    [lambda i: 1_700_000_000 + i * 9, lambda i: 2**24 + i, lambda i: f"2024-05-01T10:{i // 60:02}:{i % 60:02}Z"],
)
def test_small_steps_in_large_values_are_learned(spell):
    labels = ["early" if i <= 101 else "late" for i in range(200)] * 20
    write("a.csv", as_csv([["t", "y"], *([spell(i % 200), label] for i, label in enumerate(labels))]))
    assert [row["prediction"] for row in predictions(train("a.csv", "--label", "y"), "a.csv")] == labels


def test_predict_keeps_rows_in_order_and_text_as_text():
    model = train(write("a.csv", "x,y\n" + "1,=A1\n2,-1\n3,b\n4,c\n" * 20), "--label", "y", "--categorical", "y")
    ids = [f"=cmd|{i}" if i % 1000 == 0 else f"id,{i}" for i in range(60000)]
    text = "id,x\n" + "".join(f'"{name}",{i % 2 + 1}\n' for i, name in enumerate(ids))
    got = predictions(model, "-", "--carry", "id", "--threads", 3, stdin=text.encode())
    assert list(got[0]) == ["id", "prediction", "p_-1", "p_=A1", "p_b", "p_c"]
    assert [row["id"] for row in got] == ["'" * name.startswith("=") + name for name in ids]
    assert [row["prediction"] for row in got] == ["'=A1", "-1"] * 30000


def test_a_failed_predict_loses_nothing():
    model = train(write("a.csv", "x,y\n" + "1,a\n2,b\n" * 9), "--label", "y")
    write("out.csv", "earlier")
    assert "line 3, column 'x'" in run("predict", model, write("b.csv", "x\n1\n2 kg\n"), "--output", "out.csv", code=1)
    assert "would replace" in run("predict", model, "a.csv", "--output", "a.csv", code=2)
    assert Path("out.csv").read_text() == "earlier"


def test_damaged_files_are_refused():
    records = bytearray(as_tfrecord(["x", "y"], [[1, "a"], [2, "b"]]))
    records[-6] ^= 1
    assert "record 2: its data fails its checksum" in run("inspect", write("a.tfrecord", records), code=1)
    assert "cut short" in run("inspect", write("a.csv.gz", gzip.compress(b"x,y\n1,2\n")[:-3]), code=1)
    assert "not as long" in run("inspect", write("a.npy", as_npy([[1, 2], [3, 4]], "<", False)[:-16]), code=1)


def test_inspect_shows_what_was_read():
    write("a.csv", "when,kind,size,y\n2024-01-31,\x1b[31mred,1,no\n2024-02-01,blue,,yes\n")
    report = json.loads(run("inspect", "a.csv", "--label", "y", "--json"))
    assert report["rows"] == 2
    assert [(c["kind"], c["missing"]) for c in report["columns"]] == [("date", 0), ("category", 0), ("number", 0.5)]
    assert report["labels"][0]["classes"] == [{"value": "no", "rows": 1}, {"value": "yes", "rows": 1}]
    text = run("inspect", "a.csv")
    assert "2024-01-31 to 2024-02-01" in text
    assert "\x1b" not in text


def test_training_refuses_an_option_for_a_format_that_no_file_has():
    rows = [[i % 7 + 0.5, i % 5 + 1] for i in range(50)]
    write("a.csv", as_csv(rows)), write("a.libsvm", as_libsvm(rows, 1)), write("a.npy", as_npy(rows, "<", False))
    for *data, option, value in [
        ("a.csv", "--label", 0, "--dtype", "float64"),
        ("a.csv", "--label", 0, "--columns", 2),
        ("a.csv", "--label", 0, "--index-base", 1),
        ("a.npy", "--label", 0, "--skip-lines", 1),
        ("a.libsvm", "--header", "yes"),
    ]:
        assert f"{option} is for the format" in run("train", *data, option, value, "--model", "m.json", code=2)
    train("a.npy", "--label", 0, "--header", "no", "--valid", "a.csv")


def test_eval_refuses_rows_of_which_none_has_weight():
    model = train(write("a.csv", "x,w,y\n" + "1,1,0.5\n2,1,1.7\n3,1,2.5\n" * 9), "--label", "y", "--weight", "w")
    assert "no rows with a weight" in run("eval", model, write("b.csv", "x,w,y\n1,0,0.5\n2,0,1\n"), code=1)
