"""Who may join a cluster, which files a job may read, and workers that cannot read them."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import Cluster, Process, run, train, wait_until
from tables import make_rows, split, write_csv, write_parts

SETTINGS = ("--label", "y", "--rounds", 10)


@pytest.fixture(autouse=True)
def data():
    write_parts("data", split(make_rows(3000), 4))


def test_a_job_reads_only_under_the_data_root():
    cluster = Cluster("--data-root", "data", n_workers=1)
    assert train("data", *SETTINGS, *cluster.address) == train("data", *SETTINGS)
    outside = write_csv("data-private/rows.csv", make_rows(100))
    Path("data/link.csv").symlink_to(outside.resolve())
    inside = "data/part-00.csv"
    for words in ([outside], ["data/link.csv"], [f"data/../{outside}"], [inside, "--valid", outside]):
        assert "--data-root" in cluster.run("train", *words, *SETTINGS, "--model", "m.json", code=1).stderr
    assert not Path("m.json").exists()


def test_the_default_data_root_is_where_the_coordinator_started(monkeypatch):
    with monkeypatch.context() as patch:
        os.mkdir("elsewhere")
        patch.chdir("elsewhere")
        cluster = Cluster()
    assert "--data-root" in cluster.run("train", "data", *SETTINGS, "--detach", code=1).stderr


def test_a_wrong_key_is_refused_at_both_ends():
    cluster = Cluster()
    stranger = {"SG_KEY_FILE": "other.key"}
    run("keygen", env=stranger)
    assert "key" in cluster.add_worker(env=stranger).finish(code=1).log
    assert "key" in cluster.run("train", "data", *SETTINGS, "--detach", env=stranger, code=1).stderr
    cluster.coordinator.wait_for_log("refused")
    assert cluster.ask("status")["workers"] == []
    assert cluster.ask("job", "list") == []


def test_a_missing_key_is_named():
    assert "absent.key" in Cluster().run("job", "list", env={"SG_KEY_FILE": "absent.key"}, code=1).stderr


def test_the_key_is_rotated_during_a_job():
    job = ("data", *SETTINGS, "--rounds", 250, "--max-depth", 3)
    cluster = Cluster(n_workers=2)
    shutil.copy("cluster.key", "old.key")
    follower = Process("train", *job, "--model", "m.json", *cluster.address)
    with cluster.paused(cluster.submit(*job), lambda status: status["round"] >= 5):
        follower.wait_for_log("round ")
        run("keygen", "--rotate")
        run("keygen", "--retire")
        wait_until(lambda: is_refused(cluster, "old.key"), "the old key's end")
    follower.finish()
    assert Path("m.json").read_bytes() == train(*job)
    assert all(worker.running for worker in cluster.workers)


def is_refused(cluster, key_file):
    probe = Process("job", "list", *cluster.address, env={"SG_KEY_FILE": key_file})
    return probe.popen.wait() == 1 and "key" in probe.log


def seeing(folder):
    """A prefix for a process that finds `folder` in the place of the data, as another machine might."""
    prefix = ("unshare", "--map-root-user", "--mount", "sh", "-ec", f'mount --bind {folder} data; exec "$@"', "sh")
    if subprocess.run([*prefix, "true"], capture_output=True, check=False).returncode:
        pytest.skip("needs the right to make mount namespaces")
    return prefix


@pytest.mark.parametrize("its_parts", [[], split(make_rows(3000, seed=9), 4)], ids=["no files", "other contents"])
def test_a_worker_without_the_files_gets_them_from_the_coordinator(its_parts):
    os.mkdir("its-data")
    write_parts("its-data", its_parts)
    cluster = Cluster()
    cluster.add_worker(prefix=seeing("its-data"))
    assert train("data", *SETTINGS, *cluster.address) == train("data", *SETTINGS)


def test_data_that_changes_under_a_job_fails_it():
    cluster = Cluster()
    job = cluster.submit("data", *SETTINGS)
    write_csv("data/part-01.csv", make_rows(750, seed=4))
    cluster.add_worker()
    assert "part-01.csv" in cluster.run("job", "wait", job, code=1).stderr


def test_a_job_waits_for_a_holder_and_fails_at_the_deadline():
    cluster = Cluster("--holder-wait", 0.5)
    cluster.add_worker("--data", "data/part-00.csv")
    message = cluster.run("train", *SETTINGS, "--holders", 2, "--model", "m.json", code=1).stderr
    assert "hold" in message.splitlines()[-1]
    assert not Path("m.json").exists()
