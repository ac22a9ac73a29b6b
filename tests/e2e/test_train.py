"""What `statgrove train` shows, and what it refuses."""

import json
import os
import pty
import re
from pathlib import Path

import pytest
from harness import Process, run, run_json, train
from tables import make_rows, split, write_csv, write_parts

FORMS = pytest.mark.parametrize("form", [(), ("--workers", 2)], ids=["embedded", "workers"])
COMMAND = ("train", "data.csv", "--label", "y", "--model", "m.json", "--rounds", 5)


@pytest.fixture(autouse=True)
def data():
    write_csv("data.csv", make_rows(800))
    write_csv("valid.csv", make_rows(300, seed=1))


def assert_nothing_was_left():
    assert not list(Path().glob("m.json*"))
    assert not os.listdir(os.environ["TMPDIR"])


@FORMS
def test_progress_goes_to_stderr_and_metrics_to_stdout(form):
    done = run(*COMMAND, "--valid", "valid.csv", "--progress-every", 0, *form)
    assert done.stderr.index("colour") < done.stderr.index("round ")
    assert re.search(r"^round 5/5 .*valid .*logloss 0\.\d+", done.stderr, re.M)
    assert "\r" not in done.stderr
    assert re.search(r"^valid .*auc 0\.\d+", done.stdout, re.M)
    assert [path.name for path in Path().glob("m.json*")] == ["m.json"]
    assert not os.listdir(os.environ["TMPDIR"])


def test_a_terminal_gets_a_bar():
    ours, theirs = pty.openpty()
    Process(*COMMAND, "--valid", "valid.csv", stderr=theirs, env={"TERM": "xterm"}).finish()
    os.write(theirs, b"END")
    shown = b""
    while b"END" not in shown:
        shown += os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert re.search(rb"\r\[#{20}\] 5/5 .*logloss", shown)


def test_quiet_shows_nothing():
    assert run(*COMMAND, "--quiet").stderr == ""


def test_json_metrics_agree_with_eval():
    result = run_json(*COMMAND, "--valid", "valid.csv")
    assert (result["state"], result["round"]) == ("succeeded", 5)
    evaluated = run_json("eval", "m.json", "valid.csv")["metrics"]
    assert result["metrics"]["valid"]["logloss"] == pytest.approx(evaluated["logloss"], rel=1e-5)


def test_validation_sets_have_names():
    first, second = write_parts("year=2024", split(make_rows(300, seed=1), 2))
    options = ("--valid", "valid.csv", "--valid", first, "--valid", f"both={first}", "--valid", f"both={second}")
    metrics = run_json(*COMMAND, *options)["metrics"]
    assert metrics["both"] == metrics["valid"] != metrics["valid2"]


def test_the_command_line_overrides_a_config_file():
    config = {"label": "y", "rounds": 9, "max_depth": 2, "ignore": ["w"], "quiet": True}
    Path("config.json").write_text(json.dumps(config))
    expected = train("data.csv", "--label", "y", "--rounds", 3, "--max-depth", 2, "--ignore", "w")
    assert train("--rounds", 3, "data.csv", "--config", "config.json") == expected


@pytest.mark.parametrize(
    ("text", "words"), [('{"roundz": 3}', "did you mean --rounds"), ('{\n"rounds" 3}', "config.json, line 2")]
)
def test_a_bad_config_file(text, words):
    Path("config.json").write_text(text)
    assert words in run(*COMMAND, "--config", "config.json", code=2).stderr


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("--workers", 2, "--coordinator", "ipc://none"), "give only one"),
        (("--state", "s", "--coordinator", "ipc://none"), "--state does not go"),
        (("--detach",), "--detach needs"),
        (("--holders", 2), "--holders needs"),
        (("--valid", "valid.csv", "stray.csv"), "quote a pattern"),
        (("--valid", "train=valid.csv"), "two sets are named"),
        (("--model", "data.csv"), "would overwrite"),
    ],
)
def test_wrong_usage(options, words):
    assert words in run(*COMMAND, *options, code=2).stderr
    assert_nothing_was_left()


@pytest.mark.parametrize("path", ["absent/m.json", "."])
def test_an_unwritable_model_is_found_before_training(path):
    message = run(*COMMAND, "--model", path, code=1).stderr
    assert message.startswith(f"statgrove train: cannot write {path}")


@FORMS
@pytest.mark.parametrize(("column", "cell"), [("y", "NaN"), ("y", ""), ("w", "NaN"), ("w", "-1")])
def test_a_bad_label_or_weight_is_refused_with_its_place(form, column, cell):
    parts = split(make_rows(900, "regression"), 3)
    parts[2][40][column] = cell
    paths = write_parts("parts", parts)
    message = run("train", *paths, *COMMAND[2:], "--weight", "w", *form, code=1).stderr
    assert re.search(r"part-02\.csv\W+line 42\b", message)
    assert_nothing_was_left()


@FORMS
@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a,y\n", "no rows"),
        ("y\n0\n1\n", "no .*(column|feature)"),
        ("a,b,y\n" + "1,,0\n1,,1\n" * 20, "no .*(column|feature)"),
        ("a,y\n1,yes\n2,yes\n", "(one|single) class"),
    ],
    ids=["no rows", "no column", "no usable column", "one class"],
)
def test_nothing_can_be_learned(form, text, words):
    Path("data.csv").write_text(text)
    assert re.search(words, run(*COMMAND, *form, code=1).stderr)
    assert_nothing_was_left()


@pytest.mark.parametrize(("program", "words"), [("absent", "cannot run absent"), ("false", "keep dying")])
def test_workers_that_cannot_start(program, words):
    assert words in run(*COMMAND, "--workers", 2, "--executable", program, code=1).stderr
    assert_nothing_was_left()
