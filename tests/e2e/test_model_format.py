"""The model file is what docs/reference/model-format.md says, old files still load, and damaged ones are refused."""

import json
import re
from pathlib import Path

import pytest
import reference
from harness import ROOT, run
from models import CASES, assert_close, edited, outputs_of, predictions, read_table, train_case, write_wild_rows

FIXTURES = ROOT / "tests" / "model" / "fixtures"
TOLERANCE = 1e-13  # Margins agree exactly; exp may differ in its last digits.


@pytest.mark.parametrize("case", CASES)
def test_a_predictor_written_from_the_docs_agrees(case):
    model, rows = train_case(case), write_wild_rows()
    assert_close(predictions(model), list(map(reference.Model(model.read_text()).predict, rows)), TOLERANCE)


def test_the_example_in_the_docs_is_a_model():
    example = re.search(r"```json(.*?)```", (ROOT / "docs/reference/model-format.md").read_text(), re.DOTALL)[1]
    Path("example.json").write_text(example)
    Path("rows.csv").write_text("distance,airport\n,SFO\n751,ORD\n1,JFK\n")
    lines = read_table(run("predict", "example.json", "rows.csv").stdout)
    wanted = reference.link("binary", [-1.14, -1.23, -1.29])
    assert_close([float(line["p_yes"]) for line in lines], wanted, 1e-6)


def test_the_checksum_is_as_documented():
    data = train_case("regression").read_bytes()
    assert json.loads(data)["checksum"] == reference.checksum(data)


@pytest.mark.parametrize(
    "name", sorted(str(path.relative_to(FIXTURES)) for path in FIXTURES.glob("*/*.json")) or ["none"]
)
def test_files_of_each_version_predict_what_they_did(name):
    model = FIXTURES / name
    wanted = model.with_suffix(".csv").read_text()
    assert run("predict", model, model.with_name("rows.csv")).stdout == wanted
    rows = read_table(model.with_name("rows.csv").read_text())
    by_the_docs = list(map(reference.Model(model.read_text()).predict, rows))
    assert_close(list(map(outputs_of, read_table(wanted))), by_the_docs, TOLERANCE)


def test_any_spelling_of_the_json_is_read():
    model = FIXTURES / "format-2" / "binary.json"
    backwards = json.loads(model.read_text(), object_pairs_hook=lambda members: dict(members[::-1]))
    text = json.dumps(backwards | {"checksum": None, "unknown": {"trees": [1]}}, indent="\t")
    text = re.sub(r"(\t-?\d+)\.(\d+)(?=,?\n)", lambda m: f"{m[1]}.{m[2]}0000000000000000E+0", text)
    Path("respelled.json").write_text(text.replace('"nodes"', '"n\\u006fdes"').replace("\n", " \r\n"))
    assert run("predict", "respelled.json", model.with_name("rows.csv")).stdout == model.with_suffix(".csv").read_text()


def refusal(path):
    """Every command that loads a model says the same, on one line that names the file."""
    commands = (["predict", path, "rows.csv"], ["explain", path, "rows.csv"], ["export", path, "--format", "xgboost"])
    said = [run(*command, code=1) for command in (*commands, ["inspect", path, "--tree", 0])]
    (message,) = {done.stderr.partition(": ")[2] for done in said}
    assert not any(done.stdout for done in said) and str(path) in message and message.count("\n") == 1
    return message


def flip_a_digit(data):
    at = re.compile(rb"\.\d").search(data, data.index(b'"trees"')).end() - 1
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda data: data[: len(data) // 2], "cut short"),
        (lambda data: data[:-3], "cut short"),
        (lambda data: b"", "cut short"),
        (lambda data: data + data, "line"),
        (lambda data: b"x,y\n1,2\n", "not a model"),
        (lambda data: bytes(range(256)), "not a model"),
        (lambda data: b"[" * 100_000, "not a model"),
        (lambda data: b'{"learner": {}}', "not a statgrove model"),
        (lambda data: data.replace(b"true,", b"true,,", 1), r"line \d+, column \d+: unexpected token"),
        (lambda data: data.replace(b'{"output":0,', b'{"output":0,"output":0,'), "duplicate object key"),
        (flip_a_digit, "checksum does not match"),
        (lambda data: data.replace(b"Oslo", b"Olso"), "checksum does not match"),
        (lambda data: data.replace(b'"version":2', b'"version":3'), "version 3.*upgrade"),
    ],
)
def test_damaged_bytes_are_refused(damage, words):
    Path("damaged.json").write_bytes(damage((FIXTURES / "format-2" / "binary.json").read_bytes()))
    assert re.search(words, refusal("damaged.json"))


LEAF = [1, [0.5]]


@pytest.mark.parametrize(
    ("path", "value", "words"),
    [
        (["trees"], "many", '"trees" is missing'),
        (["base_scores"], [0, 0], "wrong length"),
        (["label_offsets", 0], "0", "label_offsets"),
        (["settings", "head"], "oracle", "oracle"),
        (["settings", "rounds"], "many", "rounds"),
        (["schema", "n_features"], "ten", "schema"),
        (["schema", "names"], ["x"], "name each feature"),
        (["schema", "features", 0, "categories"], ["a", "a"], "listed twice"),
        (["trees", 1, "output"], 1, "tree 1: .*output"),
        (["trees", 1, "nodes"], [], "tree 1: .*end with a leaf"),
        (["trees", 1, "nodes"], [[1, ["0.5"]]], "tree 1: node 0 is neither"),
        (["trees", 1, "nodes"], [[1, [1e300]]], "tree 1: node 0 is neither"),
        (["trees", 1, "nodes"], [[2, 1, 0, 0, True, 1], [2, 1, 0, 0, True, 1], LEAF], "node 1: .*out of place"),
        (["trees", 1, "nodes"], [[2, 1, 0, 0, True, 1], [2, 2, 0, 0, True, 1], LEAF, LEAF], "node 1: .*shared"),
        (["trees", 1, "nodes"], [[2, 5, 0, 0, True, 1], LEAF, LEAF], "node 0: .*out of place"),
        (["trees", 1, "nodes"], [[2, 1, 99, 0, True, 1], LEAF, LEAF], "feature does not exist"),
        (["trees", 1, "nodes"], [[2, 1, 0, [1], True, 1], LEAF, LEAF], "does not suit its feature"),
        (["trees", 1, "nodes"], [[2, 1, 3, [99], True, 1], LEAF, LEAF], "categories are unknown"),
        (["trees", 1, "nodes"], [[2, 1, 3, [0.5], True, 1], LEAF, LEAF], "node 0: .*not a valid code"),
        (["trees", 1, "nodes"], [[2, 1, 0, 0, True, 1], [1, [1, 2]], LEAF], "node 1 is neither"),
    ],
)
def test_a_wrong_structure_is_refused_without_the_checksums_help(path, value, words):
    def change(part):
        for key in path[:-1]:
            part = part[key]
        part[path[-1]] = value

    assert re.search(words, refusal(edited(FIXTURES / "format-1" / "binary.json", change)))
