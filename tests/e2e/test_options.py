"""An option does what it says, or is refused."""

import json
import re
from pathlib import Path

import pytest
from harness import ROOT, run, train
from learning import labelled_rows, paths, write_task

TASK = ("train.csv", "--label", "amount", "--threads", 1)
FIXTURES = ROOT / "tests/model/fixtures/format-1"
HEADS_OF = {
    "quantile": ("0.5", {"quantile"}),
    "huber-delta": ("2", {"huber", "pseudo-huber"}),
    "tweedie-power": ("1.2", {"tweedie"}),
    "rank-at": ("3", {"ranking"}),
    "rank-depth": ("3", {"ranking"}),
}


@pytest.fixture(autouse=True)
def task():
    write_task(labelled_rows(1500), "amount")


def refusal(*words):
    return run("train", *TASK, "--model", "m.json", *words, code=2).stderr


def config(members):
    Path("job.json").write_text(members if isinstance(members, str) else json.dumps(members))
    return "--config", "job.json"


@pytest.mark.parametrize("option", HEADS_OF)
def test_an_option_of_another_head_is_refused(option):
    value, heads = HEADS_OF[option]
    for words in (f"--{option}", value), config({option: value}):
        assert set(re.findall(r"--head ([\w-]+)", refusal(*words))) == heads
        assert f"--{option} has no effect on the head gamma" in refusal(*words, "--head", "reg:gamma")
    assert not Path("m.json").exists()


def test_one_head_of_several_is_enough():
    write_task(labelled_rows(300), "amount", "y")
    model = train(*TASK, "--label", "y", "--head", "regression,quantile", "--quantile", 0.9, "--rounds", 1)
    assert json.loads(model)["settings"]["quantile"] == 0.9


def test_a_continued_model_passes_on_its_head_and_the_heads_options():
    head = ("--head", "quantile", "--quantile", 0.9)
    Path("first.json").write_bytes(train(*TASK, *head, "--rounds", 2))
    more = ("--continue", "first.json", "--rounds", 3)
    assert train(*TASK, *more) == train(*TASK, *more, "--quantile", 0.9) == train(*TASK, *head, "--rounds", 5)
    assert "no effect on the head quantile" in refusal(*more, "--huber-delta", 2)


@pytest.mark.parametrize("option", ["--ignore", "--categorical"])
def test_a_model_has_settled_its_features(option):
    same = ("--ignore", "other", "--categorical", "count,colour")
    Path("first.json").write_bytes(train(*TASK, *same, "--rounds", 2))
    assert train(*TASK, *same, "--continue", "first.json", "--rounds", 1) == train(*TASK, *same, "--rounds", 3)
    assert run("predict", "first.json", "train.csv", *same).stdout == run("predict", "first.json", "train.csv").stdout
    assert "train anew" in refusal("--continue", "first.json", option, "town,main")
    assert "'main'" in run("predict", "first.json", "train.csv", option, "main", code=2).stderr


def test_a_models_settings_serve_as_a_config():
    model = train(*TASK, "--head", "tweedie", "--tweedie-power", 1.2, "--rounds", 2, "--max-leaves", 5)
    assert train(*TASK, *config(json.loads(model)["settings"])) == model
    released = json.loads((FIXTURES / "tweedie.json").read_text())["settings"]
    assert json.loads(train(*TASK, *config(released)))["settings"]["head"] == "tweedie"


def test_naming_leaves_lifts_the_default_depth():
    def shape(*words):
        found = paths(json.loads(train(*TASK, "--rounds", 1, "--l2", 0, *words))["trees"][-1])
        return len(found), max(len(splits) for splits, _ in found)

    assert shape()[1] == 6
    assert shape("--max-leaves", 255)[0] == shape(*config({"max_leaves": 255, "max_depth": None}))[0] == 255
    assert (
        shape("--max-leaves", 255, "--max-depth", 6)[1] == shape(*config({"max_depth": 6}), "--max-leaves", 255)[1] == 6
    )
    assert shape("--max-leaves", -1) == shape()
    assert shape("--max-depth", -1)[0] > 255
    Path("first.json").write_bytes(train(*TASK, "--rounds", 1))
    assert shape("--continue", "first.json", "--max-leaves", 255)[0] == 255


def test_minus_one_is_stored_as_zero():
    short = (*TASK, "--rounds", 1)
    assert train(*short, "--max-depth", -1, "--max-leaves", -1, "--threads", -1) == train(*short, "--max-depth", 0)
    assert "from -1 to 255" in refusal("--max-depth", -2)


def test_a_config_as_scripts_write_it():
    members = {"rounds": 5.0, "max_depth": None, "max-bins": 1e2, "header": True, "head": None, "eta": None}
    members |= {"quantile": None, "snapshot": None, "valid": None, "quiet": None}
    assert train(*TASK, *config(members)) == train(*TASK, "--rounds", 5, "--max-bins", 100, "--header", "yes")


@pytest.mark.parametrize(
    ("members", "words"),
    [
        ({"rounds": 5.5}, "needs a whole number"),
        ({"max_depth": 3, "max-depth": 4}, "max_depth and max-depth are two names of one option"),
        ({"learning_rate": 0.1, "eta": 0.3}, "learning_rate and eta are two names of one option"),
        ({"max_deptth": None}, "did you mean --max-depth?"),
        ({"config": "other.json"}, "cannot name another"),
        ({"snapshot": 10}, "--snapshot needs --launcher"),
    ],
)
def test_a_mistaken_config(members, words):
    assert words in refusal(*config(members))


@pytest.mark.parametrize(
    "words",
    [
        "--snapshot 10",
        "--rank-wait 5 --launcher none",
        "--port 0",
        "--executable statgrove",
        "--timeout 60",
        "--insecure --workers 2",
        "--key-file my.key",
        "--holder-wait 5",
        "--lease 9 --coordinator ipc://absent",
        "--checkpoint 9 --coordinator ipc://absent",
        "--verbose --log-level error",
    ],
)
def test_an_option_of_train_that_would_have_no_effect(words):
    assert f": {words.split()[0]} " in refusal(*words.split())


@pytest.mark.parametrize(
    ("words", "option"),
    [
        ("status --coordinator ipc://absent", "--interval 5"),
        ("status --coordinator ipc://absent --watch", "--timeout 5"),
        ("job list --coordinator ipc://absent", "--progress-every 5"),
        ("inspect m.json", "--label y"),
        ("cluster status --dir absent", "--lines 5"),
        ("cluster status --dir absent", "--workers 8"),
        ("cluster down --dir absent", "--hosts others.txt"),
        ("cluster down --dir absent", "--fresh"),
        ("cluster scale 2 --dir absent", "--workers 8"),
    ],
)
def test_an_option_of_another_command_that_would_have_no_effect(words, option):
    Path("m.json").write_bytes((FIXTURES / "binary.json").read_bytes())
    assert f": {option.split()[0]} " in run(*words.split(), *option.split(), code=2).stderr
