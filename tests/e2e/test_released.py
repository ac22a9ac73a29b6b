"""All that release 0.1.0 stored opens whole, and the jobs that it left unfinished go on from their rounds."""

import gzip
import json
import os
import shutil
import statistics
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import run, run_json
from released import (
    CLUSTER_JOBS,
    CONTAINER,
    DATA,
    FIXTURE,
    JOBS,
    QUESTIONS,
    STATISTICS,
    cluster_on,
    in_folder,
    place_data,
    predictions,
)

EARLIER = "an earlier release of statgrove began this job"


def unpack(name):
    return gzip.decompress((FIXTURE / f"{name}.gz").read_bytes())


KNOWN = json.loads(unpack("known.json"))


@pytest.fixture(autouse=True, scope="module")
def _data():
    place_data()


def test_runs_of_any_user_can_place_the_data_at_once():
    folder, umask = Path("shared").resolve(), os.umask(0o077)
    try:
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(place_data, [folder] * 8))
    finally:
        os.umask(umask)
    assert folder.stat().st_mode & 0o777 == 0o777
    for path in (FIXTURE / "data").iterdir():
        assert (folder / path.name).read_bytes() == path.read_bytes()
        assert (folder / path.name).stat().st_mode & 0o777 == 0o644


def store(name, folder="state"):
    Path(folder).mkdir()
    shutil.copy(FIXTURE / name / "marker", folder)
    Path(folder, "data.mdb").write_bytes(unpack(f"{name}/data.mdb"))
    return folder


def command(name):
    """With the files in another place than they were."""
    return in_folder(FIXTURE / "data", JOBS[name])


def assert_went_on(model, name):
    """The stored trees are kept. Later ones may differ from the release's, but not by much."""
    known, words = KNOWN[name], (JOBS | CLUSTER_JOBS)[name]
    stored = json.loads(known["model"]) if known["round"] else {"trees": []}
    written = json.loads(model)
    assert written["trees"][: len(stored["trees"])] == stored["trees"]
    assert len(written["trees"]) > len(stored["trees"]) or known["state"] == "succeeded"
    for setting in ("huber-delta", "max-depth", "learning-rate") if known["round"] else ():
        assert written["settings"][setting] == stored["settings"][setting]
    Path("went-on.json").write_bytes(model)
    expected = known["final_predictions"]
    errors = [abs(a - b) for a, b in zip(predictions("went-on.json", words), expected, strict=True)]
    assert statistics.mean(errors) < 0.05 * statistics.stdev(expected)


@pytest.mark.parametrize("name", JOBS)
def test_a_model_keeps_its_predictions(name):
    Path("m.json").write_text(KNOWN[name]["model"])
    assert predictions("m.json", JOBS[name]) == KNOWN[name]["predictions"]


@pytest.mark.parametrize("name", JOBS)
def test_a_job_goes_on_under_the_same_command_and_under_a_coordinator(name):
    store(name, "m.json.state")
    done = run("train", *command(name), "--model", "m.json", "--json")
    status, model = json.loads(done.stdout), Path("m.json").read_bytes()
    assert (status["id"], status["resumed_round"]) == (KNOWN[name]["id"], KNOWN[name]["round"])
    assert done.stderr.count(EARLIER) == 1
    assert not list(Path().glob("m.json.state*"))
    assert_went_on(model, name)

    cluster = cluster_on(store(name))
    cluster.run("job", "model", status["id"], "--unfinished", "--output", "so-far.json")
    assert predictions("so-far.json", JOBS[name]) == KNOWN[name]["predictions"]
    cluster.add_worker()
    assert cluster.model(status["id"]) == model
    assert cluster.job(status["id"])["resumed_round"] == KNOWN[name]["round"]
    assert EARLIER in cluster.coordinator.log


def test_a_job_that_has_gone_on_is_found_again():
    words = ("train", *command("huber"), "--state", store("huber"))
    first = run_json(*words, "--model", "first.json", "--workers", 2)
    assert first["resumed_round"] == KNOWN["huber"]["round"]
    assert run_json(*words, "--model", "again.json")["id"] == first["id"] == KNOWN["huber"]["id"]
    assert Path("again.json").read_bytes() == Path("first.json").read_bytes()


@pytest.mark.parametrize(
    ("name", "more", "difference"),
    [
        ("huber", ("--huber-delta", 2), "--huber-delta was 1.0 and is now 2.0"),
        ("regression", ("--max-depth", 0), "--max-depth was 6 and is now 0"),
        ("regression", ("--ignore", "w"), '--ignore was [] and is now ["w"]'),
        ("regression", (FIXTURE / "data" / "valid.csv",), "the train data has changed"),
    ],
)
def test_another_command_does_not_take_the_job_over(name, more, difference):
    done = run("train", *command(name), *more, "--model", "m.json", "--state", store(name), code=1)
    assert f"(it was begun by an earlier release of statgrove; {difference}" in done.stderr


@pytest.mark.parametrize("source", ["store", "backup"])
def test_a_cluster_opens_whole_and_finishes_its_jobs(source):
    if source == "store":
        store("cluster")
    else:
        Path("backup").write_bytes(unpack("cluster.backup"))
        assert run_json("store", "drill", "backup")["drill"] == {"jobs": 5, "unfinished": 3, "models": 4, "outdated": 0}
        run("store", "restore", "state", "backup")
    assert run_json("store", "verify", "state")["records"] == KNOWN["n_records"]
    cluster = cluster_on("state")
    for question, answer in zip(QUESTIONS, KNOWN["answers"], strict=True):
        assert_includes(cluster.ask(*question, *CONTAINER), answer)
    for name, (program, _, add, rows) in STATISTICS.items():
        cluster.run(program, add, name, "--stamp", 1, "--shard", 2, *CONTAINER, input=rows)  # It has counted already.
    assert_includes(cluster.ask(*QUESTIONS[0], *CONTAINER), KNOWN["answers"][0])

    for job, name in zip(cluster.ask("job", "list"), CLUSTER_JOBS, strict=True):
        assert (job["id"], job["round"]) == (KNOWN[name]["id"], KNOWN[name]["round"])
    for name, words in CLUSTER_JOBS.items():
        if source == "store" or name == "cancelled":
            assert cluster.submit(*in_folder(DATA, words)) == KNOWN[name]["id"]
    cluster.add_worker("--data", DATA / "binary.csv")
    for name in CLUSTER_JOBS:
        assert_went_on(cluster.model(KNOWN[name]["id"]), name)
    assert EARLIER in cluster.job(KNOWN["running"]["id"])["warning"]
    assert len(cluster.ask("job", "list")) == len(CLUSTER_JOBS)


def assert_includes(value, known):
    """Objects may have gained members, and an entry's size in memory depends on the build."""
    if isinstance(known, dict):
        for key in known.keys() - {"bytes"}:
            assert_includes(value[key], known[key])
    elif isinstance(known, list):
        for pair in zip(value, known, strict=True):
            assert_includes(*pair)
    else:
        assert value == known
