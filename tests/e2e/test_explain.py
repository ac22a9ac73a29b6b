"""The commands explain and inspect MODEL. tests/explain checks the values against Shapley's definition."""

import json
from pathlib import Path

import pytest
import reference
from harness import run, run_json
from models import CASES, FEATURES, assert_close, edited, explanations, read_table, train_case, write_wild_rows


@pytest.mark.parametrize("case", CASES)
def test_values_add_up_to_the_margin(case):
    model, rows = train_case(case), write_wild_rows(40)
    margins = list(map(reference.Model(model.read_text()).margins, rows))
    assert_close([list(map(sum, row)) for row in explanations(model)], margins, 1e-6)  # Margins are float32.


def test_columns_are_named_and_carried():
    rows = write_wild_rows()
    lines = read_table(run("explain", train_case("binary"), "rows.csv", "--carry", "town").stdout)
    assert list(lines[0]) == ["town", *(f"shap_{name}" for name in FEATURES), "base"]
    assert [line["town"] for line in lines] == [row["town"] for row in rows]
    assert {line["shap_constant"] for line in lines} == {"0"}
    header = list(read_table(run("explain", train_case("multiclass"), "rows.csv", "--features", "used").stdout)[0])
    assert header[0] == "shap_high_x" and header[-1] == "base_mid" and "shap_high_constant" not in header
    header = read_table(run("explain", train_case("mixed"), "rows.csv").stdout)[0]
    assert {"shap_real_x", "base_flag", "shap_level_2_town"} < set(header)


def test_text_is_the_same_for_any_threads_cpu_and_source():
    write_wild_rows(9000)
    model = train_case("multiclass")
    wanted = run("explain", model, "rows.csv", "--threads", 1, env={"SG_CPU": "portable"}).stdout.splitlines()
    assert len(wanted) == 9001
    run("explain", model, "rows.csv", "--threads", 3, "--output", "shap.csv")
    assert Path("shap.csv").read_text().splitlines() == wanted
    assert run("explain", model, "-", input=Path("rows.csv").read_text()).stdout.splitlines() == wanted


def test_a_million_columns_give_just_the_used_ones():
    Path("wide.libsvm").write_text("".join(f"{i % 2 + i % 3 / 4} 5:{i % 2} 999999:{i % 3}\n" for i in range(60)))
    run("train", "wide.libsvm", "--index-base", 0, "--rounds", 3, "--model", "m.json")
    said = run("explain", "m.json", "wide.libsvm")
    assert said.stdout.startswith("shap_f5,shap_f999999,base\n") and "2 of 1000000 features" in said.stderr
    assert [feature["name"] for feature in run_json("inspect", "m.json")["features"]] == ["f5", "f999999"]


def test_failures_name_their_cause_and_leave_no_file():
    write_wild_rows()
    model = train_case("binary")
    Path("bad.csv").write_text(Path("rows.csv").read_text() + "twelve,1,1,Oslo,7,,,,,1,0\n")
    assert "line 152" in run("explain", model, "bad.csv", "--output", "out.csv", code=1).stderr
    assert not list(Path().glob("out*"))
    assert "all or used" in run("explain", model, "rows.csv", "--features", "some", code=2).stderr
    assert "would replace" in run("explain", model, "rows.csv", "--output", "rows.csv", code=2).stderr
    assert "name a model, then the data" in run("explain", model, code=2).stderr


def test_inspect_tells_the_signature_and_importances():
    model = train_case("multiclass")
    report, trees = run_json("inspect", model), json.loads(model.read_text())["trees"]
    assert (report["head"], report["labels"], report["classes"]) == ("multiclass", ["grade"], ["high", "low", "mid"])
    assert (report["n_trees"], report["settings"]["rounds"]) == (24, 8)
    assert [feature["name"] for feature in report["features"]] == list(FEATURES)
    for feature in report["features"]:
        gains = [node[5] for tree in trees for node in tree["nodes"] if node[2:3] == [feature["index"]]]
        assert (feature["splits"], feature["total_gain"]) == (len(gains), pytest.approx(sum(gains)))
    text = run("inspect", model).stdout
    ranked = sorted(report["features"], key=lambda feature: -feature["total_gain"])
    for line, feature in zip(text.splitlines()[-len(FEATURES) :], ranked, strict=True):
        assert line.split(None, 6)[4:] == [str(feature["splits"]), feature["kind"], feature["name"]]
    assert "high, low, mid" in text and "learning-rate" in text


def test_inspect_shows_a_tree_in_the_users_terms():
    def plant(model):
        model["schema"]["names"][3] = "town\x1b[2J"
        model["schema"]["features"][0]["categories"][:2] = ["Bern", "Basel"]
        splits = [[9, 1, 3, [0, 1], False, 7], [5, 3, 5, 1577836800, True, 6], [4, 5, 7, 30.5, False, 5]]
        leaves = [[3, 7, 0, reference.LARGEST, False, 4], [2, [0.1]], [1, [-2]], [3, [3]], [1, [4]], [2, [5]]]
        model["trees"][1]["nodes"] = splits + leaves

    model = edited(train_case("binary"), plant)
    assert run("inspect", model, "--tree", 1).stdout.splitlines() == [
        "tree 1 adds to flag",
        "town\\x1b[2J in {Bern, Basel}  (gain 7, cover 9)",
        "  yes: day < 2020-01-01T00:00:00Z  (gain 6, cover 5)",
        "    yes or missing: x has a value  (gain 4, cover 3)",
        "      yes: 4  (cover 1)",
        "      no or missing: 5  (cover 2)",
        "    no: 0.1  (cover 2)",
        f"  no or missing: serial < {2**30 + 30.5}  (gain 5, cover 4)",
        "    yes: -2  (cover 1)",
        "    no or missing: 3  (cover 3)",
    ]
    root = run_json("inspect", model, "--tree", 1)["nodes"][0]
    assert (root["in"], root["yes"], root["no"], root["missing"]) == (["Bern", "Basel"], 1, 2, 2)
    assert "the model has 8" in run("inspect", model, "--tree", 8, code=2).stderr
