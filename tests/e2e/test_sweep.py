"""`statgrove sweep`, and the data that workers keep from one job to the next."""

import json
import os
import re
import signal
from pathlib import Path

import pytest
from harness import Cluster, PacedRun, run, run_json, train, wait_until
from tables import make_rows, write_csv

DATA = ("train.csv", "--label", "y", "--valid", "valid.csv")
FIXED = (*DATA, "--rounds", 60)
SWEEP = (*FIXED, "--try", "max-depth=1,2,6", "--try", "learning_rate=0.1,0.9", "--model", "best.json")
# A shell's counts include those of the commands that it has run.
COUNTED = ("sh", "-c", '"$@" && cat /proc/$$/io >&2', "sh")


@pytest.fixture(autouse=True)
def data():
    write_csv("train.csv", make_rows(1500))
    write_csv("valid.csv", make_rows(400, seed=1))


def sweep(*args, **options):
    return run_json("sweep", *args, **options), Path("best.json").read_bytes()


def as_options(settings):
    return [f"--{name}={value}" for name, value in settings.items()]


def bytes_read(text):
    return int(re.search(r"rchar: (\d+)", text)[1])


def read_by(cluster):
    return sum(bytes_read(Path(f"/proc/{worker.pid}/io").read_text()) for worker in cluster.workers)


def test_the_outcome_is_the_same_everywhere_and_each_trial_is_its_own_job():
    results, model = expected = sweep(*SWEEP)
    assert not Path("best.json.sweep").exists()
    assert results["metric"] == {"set": "valid", "name": "logloss", "higher_is_better": False}
    assert model == train(*FIXED, *as_options(results["best"]["settings"]))
    assert {row["outcome"] for row in results["trials"]} == {"finished", "dropped"}
    assert sweep(*SWEEP, "--workers", 2) == expected
    cluster = Cluster(n_workers=3)
    assert sweep(*SWEEP, *cluster.address) == expected

    whole, same_model = sweep(*SWEEP, "--no-drop")
    assert same_model == model
    assert [row["score"] for row in whole["trials"]] == sorted(row["score"] for row in whole["trials"])
    for row in whole["trials"][-2:]:
        alone = run_json("train", *FIXED, *as_options(row["settings"]), "--model", "alone.json")
        assert (row["job"], row["metrics"]) == (alone["id"], alone["metrics"])


def test_the_table_has_the_best_first():
    done = run("sweep", *SWEEP, "--metric", "f1,auc", "--early-stopping", 5)
    heading, *rows, last = (line.split() for line in done.stdout.splitlines())
    assert heading == ["trial", "max-depth", "learning-rate", "round", "valid", "auc", "outcome"]
    assert len(rows) == 6 and float(rows[0][4]) == max(float(row[4]) for row in rows)
    assert last == ["best:", "--max-depth", rows[0][1], "--learning-rate", rows[0][2]]
    assert len(json.loads(Path("best.json").read_text())["trees"]) == int(rows[0][3])
    assert re.findall(r"^trial (\d)/6", done.stderr, re.M) == list("123456")


def test_samples_follow_from_their_seed():
    def settings(*more):
        tries = ("l2=log:0.1..100", "max-leaves=2..9", "subsample=0.5..1", 'monotone=[[],["main=+1","count=-1"]]')
        options = (*DATA, "--rounds", 1, "--model", "best.json", *(f"--try={text}" for text in tries))
        rows = sweep(*options, *more)[0]["trials"]
        return [row["settings"] for row in sorted(rows, key=lambda row: row["trial"])]

    drawn = settings("--samples", 30)
    assert drawn[:4] == settings("--samples", 4) != settings("--samples", 4, "--sweep-seed", 1)
    assert {row["max-leaves"] for row in drawn} <= set(range(2, 10))
    assert all(0.5 <= row["subsample"] <= 1 and 0.1 <= row["l2"] <= 100 for row in drawn)
    assert 5 < sum(row["l2"] < 3.2 for row in drawn) < 25
    assert {len(row["monotone"]) for row in drawn} == {0, 2}


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_killed_sweep_resumes(number):
    rates = ",".join(str(step / 200) for step in range(1, 121))
    options = (*DATA, "--rounds", 2, "--max-depth", 2, "--try", f"learning-rate={rates}", "--model", "best.json")
    process = PacedRun(*options, command="sweep")
    wait_until(lambda: process.read_more() and "trial 5/" in process.log, "five trials")
    process.signal(number)
    process.finish(-number if number == signal.SIGKILL else 1)
    assert number == signal.SIGKILL or "resumes from best.json.sweep" in process.log
    curves = Path("best.json.sweep/curves")
    lines = curves.read_text().splitlines()
    assert 5 <= len(lines) < 120
    curves.write_text("\n".join(lines).replace("0.6", "0.0", 1)[:-9])  # Two lines are damaged.
    os.link(curves, "all-curves")
    resumed = sweep(*options)
    assert len(Path("all-curves").read_text().splitlines()) == 120 + 2
    assert not Path("best.json.sweep").exists()
    assert resumed == sweep(*options, "--no-checkpoint")


def test_a_named_state_serves_another_grid():
    def grid(values, *more):
        return sweep(*FIXED, "--try", f"max-depth={values}", "--model", "best.json", *more)

    grid("2,7,9", "--state", "state")
    assert grid("7,9", "--state", "state") == grid("7,9")


def test_a_setting_that_fails_is_a_row():
    rows = sweep(*FIXED, "--try", "leaves=scalar,diagonal,sparse", "--model", "best.json")[0]["trials"]
    assert [row["outcome"] for row in rows] == ["finished", "finished", "failed"]
    assert "--leaves is scalar, diagonal or full" in rows[-1]["error"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (DATA, "nothing to try"),
        ((*DATA, "--try", "max-dept=2"), "did you mean max-depth"),
        ((*DATA, "--try", "l2=1,x"), "--try l2=1,x: --l2 needs a number, not 'x'"),
        ((*DATA, "--try", "l2=1..2"), "needs --samples"),
        ((*DATA, "--try", "l2=log:0..2", "--samples", 2), "starts above 0"),
        ((*DATA, "--try", "l2=1", "--try", "reg_lambda=2"), "l2 is tried twice"),
        ((*DATA, "--try", "head=binary,svm"), "name a --metric"),
        ((*DATA, "--try", "rank-depth=1,2"), "needs --head"),
        ((*DATA[:3], "--try", "l2=1,2"), "judges by validation data"),
        ((*DATA[:3], "--valid-fraction", 0.2, "--try", "seed=1,2"), "judged on other rows"),
        ((*DATA, *(f"--try={name}=1,2,3,4,5,6,7,8,9" for name in ("l1", "l2", "seed", "rounds"))), "6561 trials"),
        ((*DATA, "--try", "l2=1,2", "--metric", "rmse"), "no metric 'rmse'"),
    ],
)
def test_what_is_refused(options, words):
    assert words in run("sweep", *options, "--model", "best.json", code=None).stderr
    assert not list(Path().glob("best.json*"))


def test_a_sweep_reads_no_more_than_one_job():
    # Its ids need exact cuts, so a job reads the file several times over.
    Path("ids.csv").write_text(
        "id,word,y\n" + "".join(f"{10**9 + i % 50},w{i % 7},{i % 50 // 25}\n" for i in range(40000))
    )
    job = ("ids.csv", "--label", "y", "--valid-fraction", 0.2, "--rounds", 1, "--no-checkpoint", "--model", "best.json")
    alone = bytes_read(run("train", *job, "--max-depth", 1, prefix=COUNTED).stderr)
    tries = ("--try", "max-depth=1,2,3", "--try", "subsample=0.5,1")
    assert bytes_read(run("sweep", *job, *tries, prefix=COUNTED).stderr) < alone + os.path.getsize("ids.csv") / 4


@pytest.mark.parametrize("is_held", [False, True])
def test_workers_keep_data_until_it_changes(is_held):
    rows = make_rows(6000)
    size = write_csv("rows.csv", rows).stat().st_size
    cluster = Cluster()
    cluster.add_worker(*(("--data", "rows.csv") if is_held else ()))
    cluster.wait_for_workers(1)

    def passes(*settings):
        """How often the worker reads the file, but for a holder's checksum."""
        job, before = ("--label", "y", "--rounds", 3, *settings), read_by(cluster)
        model = train(*(("--holders", 1) if is_held else ("rows.csv",)), *job, *cluster.address)
        assert model == train("rows.csv", *job)
        return (read_by(cluster) - before) / size - (passes.checksum if is_held else 0)

    passes.checksum = 0
    first = passes()
    passes.checksum = first - 1
    assert passes("--max-bins", 8) > 0.9
    assert passes("--max-depth", 2, "--seed", 5, "--subsample", 0.5) < 0.2
    assert passes("--max-bins", 8, "--l2", 5) < 0.2
    assert passes("--ignore", "town") > 0.9

    times = os.stat("rows.csv")
    write_csv("rows.csv", [row | {"y": 1 - row["y"]} if i == 3000 else row for i, row in enumerate(rows)])
    os.utime("rows.csv", ns=(times.st_atime_ns, times.st_mtime_ns))
    assert passes("--max-depth", 3) > 0.9


def test_a_worker_can_keep_nothing():
    cluster = Cluster()
    cluster.add_worker("--keep", 0)
    train(*DATA, "--rounds", 1, *cluster.address)
    before = read_by(cluster)
    train(*DATA, "--rounds", 2, *cluster.address)
    assert read_by(cluster) - before > os.path.getsize("train.csv")
