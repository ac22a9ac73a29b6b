"""Exports, read by a small walker of XGBoost's format and by XGBoost itself."""

import json
import os
import random
import shutil
import subprocess
from pathlib import Path

import pytest
import reference
from harness import ROOT, run, run_json
from models import (
    EXPORTABLE,
    assert_close,
    edited,
    explanations,
    make_rows,
    predictions,
    train_case,
    with_odd_trees,
    write_wild_rows,
)
from tables import write_csv

TOLERANCE = 1e-5  # XGBoost works in float32.


@pytest.fixture(scope="module")
def xgboost():
    python = os.environ.get("SG_PEER_PYTHON", ROOT / ".venv-test" / "bin" / "python")
    if not shutil.which(python):
        pytest.skip("needs XGBoost: run scripts/test-python.sh once, or set SG_PEER_PYTHON")
    command = [python, "-B", Path(__file__).with_name("xgboost_peer.py")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as peer:

        def ask(export_path, data="rows.csv"):
            print(json.dumps([os.path.abspath(export_path), os.path.abspath(data)]), file=peer.stdin, flush=True)
            return json.loads(peer.stdout.readline())

        yield ask


def export(model, name="xgboost-converted"):
    run("export", model, "--format", name, "--output", "export.json")
    return Path("export.json")


def check_with_xgboost(xgboost, model, data="rows.csv", name="xgboost-converted"):
    theirs = xgboost(export(model, name), data)
    assert "error" not in theirs, theirs["error"]
    ours, report = predictions(model, data), run_json("inspect", model)
    if "quantiles" in report["settings"]:
        sorted_rows = [sorted(row[:3]) + sorted(row[3:]) for row in theirs["predictions"]]
        assert sorted_rows != theirs["predictions"]
        theirs["predictions"] = sorted_rows
    if report["head"] == "svm":
        assert theirs["predictions"] == [[float(score > 0)] for (score,) in ours]
    assert_close(theirs["margins" if report["head"] == "svm" else "predictions"], ours, TOLERANCE)
    shap = explanations(model, data)
    for columns in (slice(None), slice(-1)):  # Also without the base, which may dwarf the rest.
        assert_close(
            *([[output[columns] for output in row] for row in rows] for rows in (theirs["shap"], shap)), TOLERANCE
        )
    assert_close(theirs["total_gain"], [f["total_gain"] for f in report["features"] if f["splits"]], TOLERANCE)
    assert theirs["rounds"] == report["settings"]["rounds"]


def walk(tree, values):
    """As XGBoost does: a listed category goes right, and the right child follows the left."""
    node = 0
    while (left := tree["left_children"][node]) >= 0:
        value = values[tree["split_indices"][node]]
        if value is None:
            right = not tree["default_left"][node]
        elif tree["split_type"][node]:
            at = tree["categories_nodes"].index(node)
            right = value in tree["categories"][tree["categories_segments"][at] :][: tree["categories_sizes"][at]]
        else:
            right = value >= reference.float32(max(tree["split_conditions"][node], -reference.LARGEST))
        assert tree["right_children"][node] == left + 1 and tree["parents"][left + right] == node
        node = left + right
    return tree["split_conditions"][node]


def as_in_a_schema(feature):
    """The attribute has integer categories as numbers, and cuts as texts."""
    if "cuts" in feature:
        return feature | {"cuts": list(map(reference.seconds if feature["kind"] == "date" else float, feature["cuts"]))}
    return feature | {"categories": list(map(str, feature["categories"]))} if "categories" in feature else feature


def walked_margins(learner, row):
    about = json.loads(learner["attributes"]["statgrove"])
    plain = [{"column": name, "kind": "number", "offset": 0} for name in learner["feature_names"]]
    values = []
    for feature in (dict(enumerate(plain)) | {f["index"]: f for f in about["features"]}).values():
        values.append(reference.feature_value(row[feature["column"]], as_in_a_schema(feature)))
    base = json.loads(learner["learner_model_param"]["base_score"])
    if about["base_margin"]:
        base = float(row[about["base_margin"]])
    elif about["head"] in ("binary", "proportion", "poisson", "gamma", "tweedie"):
        assert reference.link(about["head"], [0]) == [base]
        base = 0
    margins = base if isinstance(base, list) else [base] * about["n_outputs"]
    forest = learner["gradient_booster"]["model"]
    for output, tree in zip(forest["tree_info"], forest["trees"], strict=True):
        margins[output] += walk(tree, values)
    return margins


def check_with_walker(model, rows):
    learner, ours = json.loads(export(model).read_text())["learner"], reference.Model(model.read_text())
    assert_close([walked_margins(learner, row) for row in rows], [ours.margins(row) for row in rows], TOLERANCE)


@pytest.mark.parametrize("case", EXPORTABLE)
def test_a_walker_of_the_format_gets_our_margins(case):
    check_with_walker(train_case(case), write_wild_rows(60))


@pytest.mark.parametrize("case", EXPORTABLE)
def test_xgboost_gets_our_predictions_and_shap_values(xgboost, case):
    write_wild_rows()
    check_with_xgboost(xgboost, train_case(case))


def test_xgboost_refuses_a_column_that_was_not_ranked(xgboost):
    write_csv("plain.csv", make_rows(300), ("x", "serial", "real"))
    run("train", "plain.csv", "--label", "real", "--rounds", 9, "--model", "m.json")
    assert "serial (rank)" in xgboost(export("m.json", "xgboost"), "plain.csv")["error"]


def test_a_walker_follows_odd_trees():
    check_with_walker(edited(train_case("multiclass"), with_odd_trees), write_wild_rows())


def test_xgboost_follows_odd_trees_and_custom_heads(xgboost):
    write_wild_rows()
    check_with_xgboost(xgboost, edited(train_case("multiclass"), with_odd_trees))
    check_with_xgboost(xgboost, edited(train_case("ranking"), lambda model: model["settings"].update(head="custom")))


def test_xgboost_recodes_a_frames_categories(xgboost):
    rows = [row for row in make_rows(900) if row["town"] != "None"]
    write_csv("train.csv", rows, ("x", "town", "zip", "real"))
    write_csv("plain.csv", [row for row in rows if row["town"] != "Zug" and row["zip"] != "7"], ("x", "town", "zip"))
    run("train", "train.csv", "--label", "real", "--categorical", "zip", "--rounds", 9, "--model", "m.json")
    check_with_xgboost(xgboost, "m.json", "plain.csv")


def train_on_libsvm(*options):
    draw, lines = random.Random(0), []
    for _ in range(500):
        row = {f: round(draw.gauss(0, 1), 3) for f in range(12) if draw.random() < 0.4}
        label = row.get(0, 0) + (row.get(5, 0) > -0.2) + (11 in row)
        lines.append(" ".join([str(label), *(f"{f}:{value}" for f, value in row.items())]))
    Path("rows.libsvm").write_text("\n".join(lines) + "\n")
    run("train", "rows.libsvm", "--rounds", 10, "--model", "m.json", *options)


@pytest.mark.parametrize("absent", ["zero", "missing"])
def test_xgboost_scores_sparse_rows(xgboost, absent):
    train_on_libsvm("--absent", absent)
    check_with_xgboost(xgboost, "m.json", "rows.libsvm", "xgboost")


def test_the_sparse_export_sends_missing_values_the_way_of_zero():
    train_on_libsvm()
    said = run("export", "m.json", "--format", "xgboost")
    assert "takes missing values as 0" in said.stderr
    assert (
        said.stdout == export("m.json", "xgboost-sparse").read_text() != export("m.json", "xgboost-dense").read_text()
    )
    for tree in json.loads(said.stdout)["learner"]["gradient_booster"]["model"]["trees"]:
        assert walk(tree, [None] * 12) == walk(tree, [0] * 12)


def test_ranks_show_in_names_and_in_a_note():
    said = run("export", train_case("poisson-offset"), "--format", "xgboost-converted")
    assert {"size (m)", "day", "serial (rank)"} < set(json.loads(said.stdout)["learner"]["feature_names"])
    assert "not the raw column" in said.stderr


def test_a_feature_of_format_1_keeps_its_offset(xgboost):
    def with_offset(model):
        model["schema"]["features"] = [{"index": 0, "kind": "number", "offset": 2**30}]

    write_csv("small.csv", make_rows(300), ("x", "real"))
    write_csv("plain.csv", [{"x": 2**30 + float(row["x"] or 0)} for row in make_rows(50)], ("x",))
    run("train", "small.csv", "--label", "real", "--rounds", 3, "--model", "m.json")
    model = edited("m.json", with_offset)
    assert f"x - {2**30}" in xgboost(export(model, "xgboost"), "plain.csv")["error"]
    check_with_xgboost(xgboost, model, shutil.copy("plain.csv", "rows.csv"), "xgboost")


def test_what_xgboost_cannot_hold_is_refused_by_name():
    def refusal(model, name="xgboost-converted"):
        said = run("export", model, "--format", name, "--output", "export.json", code=1)
        assert not list(Path().glob("export*"))
        return said.stderr

    assert "categories of 'zip' for its own codes" in refusal(train_case("regression"), "xgboost")
    assert "different heads (regression,binary,multiclass:3)" in refusal(train_case("mixed"))
    two_softmaxes = train_case("two-flags", "--head", "multiclass:3")
    assert "2 labels have the head multiclass" in refusal(two_softmaxes)
    clash = edited(train_case("binary"), lambda model: model["schema"]["names"].__setitem__(0, "size (m)"))
    assert "both be called 'size (m)'" in refusal(clash)


def test_wrong_usage_says_what_to_give():
    model = train_case("binary")
    assert "give a --format: xgboost" in run("export", model, code=2).stderr
    assert "unknown format 'pmml'" in run("export", model, "--format", "pmml", code=2).stderr
    assert "name one model" in run("export", "--format", "xgboost", code=2).stderr
    assert "would replace" in run("export", model, "--format", "xgboost", "--output", model, code=2).stderr
