"""Jobs on a running cluster: `train --coordinator` and `statgrove job`."""

import json
import re
import signal
from pathlib import Path

import pytest
from harness import Cluster, Process, run, train, wait_until
from relay import relay
from tables import make_rows, split, write_csv, write_parts

JOB = ("data", "--label", "y", "--rounds", 10)


@pytest.fixture(autouse=True)
def data():
    write_parts("data", split(make_rows(1500), 3))


def test_two_jobs_submitted_at_once():
    cluster = Cluster(n_workers=2)
    depths = (2, 3)
    runs = [Process("train", *JOB, "--max-depth", d, "--model", f"{d}.json", *cluster.address) for d in depths]
    for depth, process in zip(depths, runs, strict=True):
        process.finish()
        assert Path(f"{depth}.json").read_bytes() == train(*JOB, "--max-depth", depth)
    assert [job["state"] for job in cluster.ask("job", "list")] == ["succeeded"] * 2


@pytest.mark.parametrize("n_workers", [1, 2])
def test_short_jobs_end_beside_an_endless_one(n_workers):
    cluster = Cluster(n_workers=n_workers)
    endless = cluster.submit("data", "--label", "y", "--rounds", 1_000_000, "--max-depth", 1)
    wait_until(lambda: cluster.ask("job", "show", endless)["round"], "the first round")
    for depth in (2, 3):
        assert train(*JOB, "--max-depth", depth, *cluster.address) == train(*JOB, "--max-depth", depth)
    wait_until(lambda: cluster.ask("job", "show", endless)["workers"] == n_workers, "the workers' return")
    assert [worker["job"] for worker in cluster.status()["workers"]] == [endless] * n_workers
    n_rounds = cluster.ask("job", "cancel", endless)["round"]
    trees = json.loads(cluster.run("job", "model", endless, "--unfinished").stdout)["trees"]
    assert trees == json.loads(train("data", "--label", "y", "--rounds", n_rounds, "--max-depth", 1))["trees"]


def test_changed_data_is_another_job():
    cluster = Cluster(n_workers=1)
    first = train(*JOB, *cluster.address)
    write_csv("data/part-01.csv", make_rows(500, seed=5))
    assert train(*JOB, *cluster.address) == train(*JOB) != first


def test_a_job_fails_alone_with_its_first_cause():
    cluster = Cluster()
    write_csv("bad.csv", [*make_rows(50, "regression"), {"main": 1, "y": "NaN"}])
    bad, good = cluster.submit("bad.csv", "--label", "y"), cluster.submit(*JOB)
    cluster.add_worker()
    assert cluster.model(good) == train(*JOB)
    assert "line 52" in cluster.run("job", "wait", bad, code=1).stderr
    assert "line 52" in cluster.ask("job", "wait", bad, code=1)["error"]["message"]
    assert "line 52" in cluster.run("job", "list").stdout
    cluster.run("job", "model", bad, "--output", "m.json", code=1)
    assert not Path("m.json").exists()


def test_detaching_leaves_the_job_and_the_same_command_attaches():
    cluster = Cluster()
    command = ("train", *JOB, "--model", "m.json", *cluster.address)
    first = Process(*command, prefix=("env", "--default-signal"))
    first.wait_for_log("waiting for")
    first.signal(signal.SIGINT)
    (job,) = cluster.ask("job", "list")
    assert f"job {job['id']} goes on" in first.finish(code=1).log
    assert run(*command, "--detach").stdout == job["id"] + "\n"
    cluster.add_worker()
    run(*command)
    assert Path("m.json").read_bytes() == train(*JOB)
    assert len(cluster.ask("job", "list")) == 1


def test_cancel_resubmit_and_remove():
    cluster = Cluster()
    job = cluster.submit(*JOB, "--model", "prices.json")
    cluster.run("job", "remove", job, code=1)
    assert cluster.ask("job", "cancel", job[:6])["state"] == "cancelled"
    assert "was cancelled" in cluster.run("job", "wait", "prices.json", code=1).stderr
    cluster.add_worker()
    assert cluster.submit(*JOB) == job
    assert cluster.model(job) == train(*JOB)
    assert "10 of 10" in cluster.run("job", "show", job).stdout
    assert "at least 4 digits" in cluster.run("job", "remove", job[:3], code=1).stderr
    assert cluster.ask("job", "remove", job[:4]) == {"removed": job}
    assert cluster.ask("job", "list") == []
    cluster.run("job", "show", job, code=1)


def test_identical_submissions_share_a_job_and_are_cancelled_one_by_one():
    cluster = Cluster()
    ann, bob, eve = ({"SG_USER": user} for user in ("ann", "bob", "eve"))
    runs = {}
    for user, name in ((ann, "first"), (bob, "second")):
        runs[name] = Process("train", *JOB, "--name", name, "--model", f"{name}.json", *cluster.address, env=user)
        runs[name].wait_for_log("waiting for")
    (job,) = cluster.ask("job", "list")
    assert [(each["name"], each["submitter"].split("@")[0]) for each in job["submissions"]] == [
        ("first", "ann"),
        ("second", "bob"),
    ]
    assert "--all" in cluster.run("job", "cancel", job["id"], env=eve, code=1).stderr
    assert "goes on for another" in cluster.run("job", "cancel", job["id"], env=ann).stderr
    assert "cancelled by ann@" in runs["first"].finish(code=1).log
    cluster.add_worker()
    runs["second"].finish()
    assert Path("second.json").read_bytes() == train(*JOB)
    cluster.run("job", "remove", "second", env=eve)
    assert re.search(r"ann@\S+ cancelled job .* 'first'", cluster.coordinator.log)
    assert re.search(r"eve@\S+ removed job .* which bob@\S+ submitted as 'second'", cluster.coordinator.log)


def test_pause_and_resume():
    cluster = Cluster()
    job = cluster.submit(*JOB, "--name", "prices", "--priority", 3)
    paused = cluster.ask("job", "pause", "prices")
    assert (paused["state"], paused["priority"]) == ("paused", 3)
    cluster.add_worker()
    assert train(*JOB, "--seed", 1, *cluster.address)
    assert cluster.job(job)["round"] == 0
    cluster.run("job", "resume", "prices")
    assert cluster.model(job) == train(*JOB)


@pytest.mark.parametrize("on_cluster", [False, True])
def test_a_time_limit_ends_a_job_with_the_rounds_so_far(on_cluster):
    where = Cluster(n_workers=1).address if on_cluster else ()
    done = run("train", *JOB[:3], "--rounds", 1000000, "--time-limit", 0.02, "--model", "m.json", "--json", *where)
    status = json.loads(done.stdout)
    assert (status["state"], status["timed_out"]) == ("succeeded", True)
    assert f"ended the job after {status['round']} of 1000000 rounds" in done.stderr
    wanted = json.loads(train(*JOB[:3], "--rounds", status["round"]))
    assert json.loads(Path("m.json").read_text())["trees"] == wanted["trees"]


def test_a_removal_whose_reply_is_lost_succeeds():
    cluster = Cluster(endpoint="ipc://coordinator.sock")
    job = cluster.submit(*JOB)
    cluster.run("job", "cancel", job)
    losses = []

    def loses_reply():
        if losses or cluster.ask("job", "list"):
            return False
        losses.append(job)
        return True

    with relay("relay.sock", "coordinator.sock", loses_reply):
        run("job", "remove", job, "--coordinator", "ipc://relay.sock")
    assert losses
    cluster.run("job", "remove", job, code=1)


def test_a_name_stays_text():
    cluster = Cluster()
    job = cluster.submit(*JOB, "--model", "a\033[2J\n.json")
    for command in (("list",), ("show", job)):
        assert r"a\x1b[2J\x0a.json" in cluster.run("job", *command).stdout


@pytest.mark.parametrize("words", [(), ("start",), ("show",), ("list", "x"), ("show", "x", "--output", "m")])
def test_wrong_usage(words):
    run("job", *words, "--coordinator", "ipc://none", code=2)


def test_no_coordinator_answers():
    message = run("job", "wait", "0" * 16, "--coordinator", "ipc://none", "--timeout", 0.2, code=1).stderr
    assert "cannot reach a coordinator at ipc://none" in message


def test_a_pipe_is_sent_to_the_cluster_unless_that_refuses_uploads():
    text, words = Path("data/part-00.csv").read_text(), ("train", "-", *JOB[1:])
    assert "accepts 0 MB" in Cluster("--upload-mb", 0).run(*words, "--detach", input=text, code=1).stderr
    Cluster(n_workers=1).run(*words, "--model", "piped.json", input=text)
    assert Path("piped.json").read_bytes() == train("data/part-00.csv", *JOB[1:])


def test_held_data_is_trained_on_afresh_once_its_job_is_over():
    cluster = Cluster()
    held = (*JOB[1:], "--holders", 2)
    job = cluster.submit(*held)
    assert cluster.submit(*held) == job
    holders = [cluster.add_worker("--data", f"data/part-0{i}.csv") for i in (0, 1)]
    assert cluster.model(job) == train("data/part-0[01].csv", *JOB[1:])
    holders[1].kill()
    cluster.wait_for_workers(1)
    cluster.add_worker("--data", "data/part-02.csv")
    assert train(*held, *cluster.address) == train("data/part-0[02].csv", *JOB[1:])


def test_held_validation_data():
    cluster = Cluster()
    cluster.add_worker("--data", "data/part-00.csv", "--valid", "data/part-01.csv")
    options = (*JOB[1:], "--model", "m.json", "--json")
    held = cluster.ask("train", *options, "--holders", 1, "--valid", "valid")
    local = run("train", "data/part-00.csv", "--valid", "data/part-01.csv", *options)
    assert held["metrics"] == json.loads(local.stdout)["metrics"]


def test_a_finished_job_that_continued_a_model_is_read_back_from_the_store():
    rows = write_csv("rows.csv", make_rows(300))
    run("train", rows, "--label", "y", "--rounds", 3, "--model", "first.json")
    words = (rows, "--continue", "first.json", "--rounds", 2)
    cluster = Cluster(n_workers=1)
    job = cluster.submit(*words)
    cluster.run("job", "wait", job)
    before = cluster.job(job)
    cluster.coordinator.kill()
    cluster.start_coordinator()
    assert cluster.job(job)["metrics"] == before["metrics"]
    assert cluster.model(job) == train(*words)
