"""Local runs that are killed, stopped or changed, and what they leave on disk."""

import json
import os
import re
import signal
from pathlib import Path

import pytest
from harness import PacedRun, is_alive, run, run_json, train, wait_until
from tables import SAMPLING, make_rows, split, write_csv, write_parts

JOB = ("data", "--label", "y", "--rounds", 600, "--max-depth", 2, *SAMPLING, "--valid", "valid.csv")
COMMAND = (*JOB, "--model", "m.json")
EMBEDDED, WORKERS = ("--threads", 1), ("--workers", 2)


@pytest.fixture(autouse=True)
def data():
    write_parts("data", split(make_rows(1200), 4))
    write_csv("valid.csv", make_rows(200, seed=1))


def killed_run(*options):
    """Returns the rounds that were durable at the kill."""
    process = PacedRun(*COMMAND, *options)
    n_saved = process.wait_for_saved(20)
    process.kill()
    assert not Path("m.json").exists()
    return n_saved


@pytest.mark.parametrize(
    ("before", "after"), [(EMBEDDED, EMBEDDED), (WORKERS, WORKERS), (EMBEDDED, WORKERS), (WORKERS, EMBEDDED)]
)
def test_a_killed_run_resumes_without_redoing_saved_rounds(before, after):
    n_saved = killed_run(*before)
    done = run("train", *COMMAND, *after, "--json", "--progress-every", 0)
    result = json.loads(done.stdout)
    assert n_saved <= result["resumed_round"] < 600
    assert f"resuming after round {result['resumed_round']}" in done.stderr
    assert min(map(int, re.findall(r"^round (\d+)/", done.stderr, re.M))) >= n_saved
    assert not Path("m.json.state").exists()
    expected = run_json("train", *JOB, "--model", "expected.json")
    assert Path("m.json").read_bytes() == Path("expected.json").read_bytes()
    assert result["metrics"] == expected["metrics"]


def test_data_that_has_moved_is_the_same_data():
    n_saved = killed_run()
    os.rename("data", "moved")
    assert run_json("train", "moved", *COMMAND[1:])["resumed_round"] >= n_saved


@pytest.mark.parametrize("form", [EMBEDDED, WORKERS])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_every_round(form, number):
    # A suite that runs in the background of a script inherits SIGINT as ignored.
    process = PacedRun(*COMMAND, *form, prefix=("env", "--default-signal"))
    process.wait_for_saved(1)
    process.signal(number)
    n_done = int(re.search(r"stopped after (\d+) of 600 rounds.*resumes", process.finish(code=1).log)[1])
    assert run_json("train", *COMMAND)["resumed_round"] == n_done


def change_one_digit():
    path = Path("data/part-02.csv")
    before = path.stat()
    path.write_text(path.read_text().replace(",0\n", ",1\n", 1))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    return (), r"the train data has changed, first in \S*part-02\.csv"


def change_the_validation_data():
    write_csv("valid.csv", make_rows(200, seed=2))
    return (), "the valid data has changed"


def change_a_setting():
    return ("--learning-rate", 0.2), r"--learning-rate was 0\.1 and is now 0\.2"


def change_a_data_option():
    return ("--weight", "w"), '--weight was unset and is now "w"'


@pytest.mark.parametrize(
    "change", [change_one_digit, change_the_validation_data, change_a_setting, change_a_data_option]
)
def test_another_job_sets_the_default_state_aside(change):
    killed_run()
    options, words = change()
    done = run("train", *COMMAND, *options, "--json")
    assert re.search(words, done.stderr)
    assert json.loads(done.stdout)["resumed_round"] == 0
    assert Path("m.json").read_bytes() == train(*JOB, *options)
    assert Path("m.json.state.old-1").is_dir()


def test_a_named_state_refuses_another_job_until_its_own_is_done():
    n_saved = killed_run("--state", "kept")
    message = run("train", *COMMAND, "--state", "kept", "--rounds", 7, code=1).stderr
    assert "--rounds was 600 and is now 7" in message
    assert run_json("train", *COMMAND, "--state", "kept")["resumed_round"] >= n_saved
    finished = Path("m.json").read_bytes()
    assert train(*JOB, "--state", "kept", "--rounds", 7) == train(*JOB, "--rounds", 7)
    assert train(*JOB, "--state", "kept") == finished


def test_a_second_run_on_the_same_state_is_refused():
    first = PacedRun(*COMMAND)
    first.wait_for_saved(1)
    assert "m.json.state" in run("train", *COMMAND, code=1).stderr
    first.finish()
    assert Path("m.json").read_bytes() == train(*JOB)


def test_other_files_in_the_state_folder_survive():
    notes = write_csv("m.json.state/notes.csv", [])
    run("train", *COMMAND, "--rounds", 5)
    assert list(notes.parent.iterdir()) == [notes]


def test_a_damaged_state_is_reported_and_kept():
    killed_run()
    largest = max(Path("m.json.state").iterdir(), key=lambda path: path.stat().st_size)
    os.truncate(largest, 5000)
    assert "m.json.state" in run("train", *COMMAND, code=1).stderr
    assert largest.stat().st_size == 5000


def test_the_state_stays_if_the_model_cannot_be_written():
    process = PacedRun(*COMMAND)
    process.wait_for_saved(1)
    os.mkdir("m.json")
    assert "cannot write m.json" in process.finish(code=1).log
    os.rmdir("m.json")
    assert "round 1/" not in run("train", *COMMAND, "--progress-every", 0).stderr
    assert Path("m.json").read_bytes() == train(*JOB)


def test_a_dead_worker_is_replaced():
    process = PacedRun(*COMMAND, *WORKERS)
    process.wait_for_saved(1)
    first = process.children()
    assert len(first) == 2
    for pid in first:
        os.kill(pid, signal.SIGKILL)
    log = process.finish().log
    assert all(f"worker process {pid} died of signal 9" in log for pid in first)
    assert Path("m.json").read_bytes() == train(*JOB)


def test_a_killed_run_leaves_no_orphans_and_no_litter():
    process = PacedRun(*COMMAND, "--workers", 3)
    process.wait_for_saved(1)
    workers = process.children()
    assert len(workers) == 3
    os.kill(workers[0], signal.SIGSTOP)
    process.kill()
    wait_until(lambda: not any(map(is_alive, workers)), "the workers' end")
    assert not os.listdir(os.environ["TMPDIR"])
