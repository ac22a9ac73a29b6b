"""cluster.sh over a real sshd, on hosts in namespaces. scripts/test-ssh.sh installs what it needs."""

import os
import shlex
import signal
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import sshd
from groups import Etcd
from harness import Cluster, run, train, wait_until
from operating import Operator
from tables import SAMPLING, make_rows, split, write_csv, write_parts

N_ROUNDS = 1000
SETTINGS = ("--label", "y", "--rounds", N_ROUNDS, "--max-depth", 3, *SAMPLING)
DIR = "~/.local/state/statgrove/cluster"


@pytest.fixture
def site(monkeypatch):
    if not sshd.is_possible():
        pytest.skip("needs sshd, and root to make namespaces")
    monkeypatch.setenv("HOME", str(Path.cwd()))
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.chmod(folder, 0o755)
        site = sshd.Site(Path(folder))
        try:
            site.start("head", "north", "south")
            yield site
        finally:
            site.close()


@pytest.fixture
def operator(site):
    return Operator(DIR, site.prefix)


def up(operator, site, hosts, *options, **checks):
    Path("hosts").write_text(hosts)
    return operator.report(
        *("up", "hosts", "--ssh-config", site.ssh_config, "--executable", sshd.REMOTE_EXECUTABLE),
        *("--data-root", site.folder, "--coordinator-option", "lease=600", "--worker-option", "threads=1", *options),
        **checks,
    )


class RemoteCluster(Cluster):
    """The harness's view, from the desk, of a cluster that cluster.sh runs."""

    def __init__(self, site, host):
        self.address, self.prefix = ("--coordinator", f"{site.hosts[host].address}:7447"), site.prefix
        self.coordinator = self
        self.log_path = site.hosts[host].home / DIR[2:] / "run" / host / "coordinator.log"
        self.workers = []

    @property
    def log(self):
        return self.log_path.read_text()


def past_round(number):
    return lambda status: status["round"] >= number


def hold_parts(site):
    """A part for each worker host, and one for the desk, whose worker sets the pace. Returns the hosts' lines
    and the model of all three."""
    parts = split(make_rows(3000), 3)
    for name, rows in zip(("north", "south"), parts[1:], strict=True):
        write_csv(site.hosts[name].home / "my rows.csv", rows).chmod(0o644)
    lines = "".join(f'{name} data="{site.home}/my rows.csv" part={name}\n' for name in ("north", "south"))
    return lines, train(*write_parts("parts", parts), *SETTINGS)


def start_paced_job(cluster):
    cluster.add_worker("--data", "parts/part-00.csv", "--part", "desk", prefix=cluster.prefix).wait_for_log("joined")
    cluster.workers[0].freeze()
    return cluster.submit("--holders", 3, *SETTINGS)


def test_up_scale_and_down(site, operator):
    report = up(operator, site, "head workers=0\nnorth\n")
    assert report["coordinator"] == "head:7447"
    assert operator.states("up") == {"head/coordinator": "running", "north/worker-1": "running"}

    Path("hosts").write_text("head workers=0\nnorth\nann@south\n")
    assert operator.states("scale", 3) == {
        "head/coordinator": "running",
        "north/worker-1": "running",
        "north/worker-2": "started",
        "ann@south/worker-1": "started",
    }
    assert [len(host.processes()) for host in site.hosts.values()] == [1, 2, 1]
    assert "ann@south/worker-1 joined" in operator("logs", "head").stdout

    secrets = Path("cluster.key").read_text().splitlines()[1].split()[:2]
    for host in site.hosts.values():
        (key,) = host.home.rglob("*.key")
        assert (key.stat().st_mode & 0o777, key.read_bytes()) == (0o600, Path("cluster.key").read_bytes())
        exposed = (host.home / "commands").read_text() + host.run("ps -eww e")
        assert "cluster agent" in exposed
        assert not any(secret in exposed for secret in secrets)

    rows = write_csv(site.folder / "rows.csv", make_rows(1000))
    rows.chmod(0o644)
    job, cluster = (rows, "--label", "y", "--rounds", 10), RemoteCluster(site, "head")
    assert cluster.model(cluster.submit(*job)) == train(*job)

    Path("hosts").write_text("head workers=0\nann@south\n")
    states = operator.states("scale", "auto")
    assert (states["north/worker-1"], states["north/worker-2"]) == ("stopped", "stopped")
    assert [len(host.processes()) for host in site.hosts.values()] == [1, 0, 1]

    Path("hosts").unlink()  # What was started is remembered.
    assert operator.states("down") == {"head/coordinator": "stopped", "ann@south/worker-1": "stopped"}
    wait_until(lambda: not any(host.processes() for host in site.hosts.values()), "their end")
    assert not list(site.folder.glob("*/.local/**/*.key"))


def test_a_job_runs_through_rolling_restarts_and_a_new_key(site, operator):
    lines, expected = hold_parts(site)
    up(operator, site, "head\n" + lines)
    cluster, before = RemoteCluster(site, "head"), operator.pids()
    job = start_paced_job(cluster)

    status = {"round": 0}
    for action in ("restart", "north"), ("rotate-key",), ("restart", "head"):
        with cluster.paused(job, past_round(status["round"] + 5)) as status:
            operator(*action)
    assert [name for name, pid in operator.pids().items() if pid == before[name]] == ["south/worker-1"]

    # And all of them at one go, with rounds going on between.
    with cluster.paused(job, past_round(status["round"] + 5)) as status, ThreadPoolExecutor() as pool:
        restart = pool.submit(operator.states, "restart")
        while not restart.done() and cluster.job(job)["round"] < N_ROUNDS // 2:
            cluster.workers[0].signal(signal.SIGCONT)
            time.sleep(0.005)
            cluster.workers[0].freeze()
            time.sleep(0.03)
        assert restart.result() == dict.fromkeys(before, "restarted")
        assert cluster.job(job)["state"] == "running"
    assert cluster.model(job) == expected


def test_the_coordinator_moves_to_another_host_in_mid_job(site, operator):
    lines, expected = hold_parts(site)
    up(operator, site, "head workers=0\n" + lines)
    cluster = RemoteCluster(site, "head")
    job = start_paced_job(cluster)
    with cluster.paused(job, past_round(10)) as before:
        operator("down")
        cluster.workers.pop().kill()
    Path("hosts").write_text(lines)
    assert "there is no store" in operator("up", code=1).stderr

    def remote(host, action):
        program = "~/" + shlex.quote(sshd.REMOTE_EXECUTABLE[2:])
        return shlex.join(["ssh", "-F", str(site.ssh_config), host, f"{program} store {action} {DIR}/store -"])

    (site.hosts["head"].home / ".bashrc").unlink()  # Its greeting would spoil the pipe.
    site.at_desk(f"{remote('head', 'backup')} | {remote('north', 'restore')}")
    site.at_desk(shlex.join(["ssh", "-F", str(site.ssh_config), "head", f"mv {DIR}/store {DIR}/store.moved"]))
    assert operator.report("up")["coordinator"] == "north:7447"
    cluster = RemoteCluster(site, "north")
    assert cluster.job(job)["round"] >= before["round"]
    cluster.add_worker("--data", "parts/part-00.csv", "--part", "desk", prefix=site.prefix)
    assert cluster.model(job) == expected


def test_a_pid_that_was_given_to_another_process_is_left_alone(site, operator):
    up(operator, site, "head\n")
    head, pid = site.hosts["head"], operator.pids()["head/worker-1"]
    head.run(f"kill -9 {pid}")
    wait_until(lambda: not head.run(f"ps -o pid= -p {pid} || true"), "its end")
    heir = head.run(
        f"echo {pid - 1} >/proc/sys/kernel/ns_last_pid; setpriv --reuid {sshd.UID} sleep 999 >&- 2>&- & echo $!"
    )
    assert int(heir) == pid
    assert operator.states("status", code=1)["head/worker-1"] == "dead"
    operator("down")
    assert head.run(f"ps -o comm= -p {pid}") == "sleep\n"


def test_a_host_that_is_down_holds_no_other_up(site, operator):
    site.hosts["north"].run("kill $(pgrep -x sshd)")
    report = up(operator, site, "head\nnorth\nsouth\n", code=1)
    assert [row["host"] for row in report["processes"]] == ["head", "head", "south"]
    assert [(row["host"], row["error"][:15]) for row in report["errors"]] == [("north", "cannot reach it")]

    before = operator.pids()["south/worker-1"]
    assert "the hosts after it were left as they are" in operator("restart", code=1).stderr
    assert "the old key stays in use" in operator("rotate-key", code=1).stderr
    assert operator.pids()["south/worker-1"] == before
    assert run("keygen").stdout.count("key ") == 2

    Path("hosts").write_text("head\nsouth\n")
    assert "no longer the cluster's" in operator("rotate-key").stderr
    operator("status")


def test_what_keeps_a_host_from_answering_is_named(site, operator):
    def failure(*options):
        return up(operator, site, "head\n", *options, code=1)["errors"][0]["error"]

    assert "install statgrove there" in failure("--executable", "/absent/statgrove")
    (site.hosts["head"].home / ".bashrc").write_text("sleep 999\n")
    assert failure("--timeout", 1).startswith(("no answer within 1 s", "cannot reach it"))
    (site.folder / "known_hosts").write_text("")
    assert "Host key verification failed" in failure()
    site.at_desk("ip link set head down")
    assert failure("--timeout", 1).startswith(("cannot reach it", "no answer within 1 s"))


def test_a_cluster_becomes_a_group_and_outlives_its_first_host(site, operator):
    def roles():
        return {row["host"]: row["role"] for row in operator.report("status")["processes"] if "role" in row}

    def note(*action, **options):
        return run("param", *action, "note", "--coordinator", group, prefix=site.prefix, **options).stdout

    etcd = Etcd(address=f"{sshd.SUBNET}.1", port=2379, prefix=site.prefix)
    group = f"{site.hosts['head'].address}:7447"
    hosts = {
        name: f"{name} address={host.address} workers={int(name == 'south')}\n" for name, host in site.hosts.items()
    }
    up(operator, site, "".join(hosts.values()))
    note("put", input="old")
    assert "needs --etcd" in operator("up", "--coordinators", 2, code=2).stderr
    assert "as many hosts" in operator("up", "--etcd", etcd.url, "--coordinators", 4, code=2).stderr

    group += f",{site.hosts['north'].address}:7447"
    assert operator.report("up", "--etcd", etcd.url)["coordinator"] == group
    assert roles() == {"head": "leader", "north": "standby"}
    assert set(operator.states("restart").values()) == {"restarted"}
    operator("rotate-key")

    # Both die while up to date. The restored store must still win over the other.
    program, store = (
        shlex.quote(str(site.home / sshd.REMOTE_EXECUTABLE[2:])),
        shlex.quote(f"{site.home}/{DIR[2:]}/store"),
    )
    as_user = f"setpriv --reuid {sshd.UID} {program} store"
    site.hosts["head"].run(f"{as_user} backup {store} {store}.backup")
    note("put", input="a mistake")
    pids = operator.pids()
    etcd.process.kill()
    for name in "head", "north":
        site.hosts[name].run(f"kill -9 {pids[f'{name}/coordinator']}")
    etcd.start()
    operator("down")
    site.hosts["head"].run(f"{as_user} restore {store} {store}.backup --replace")
    assert set(operator.states("up").values()) == {"started"}
    assert roles() == {"head": "leader", "north": "standby"}

    site.hosts["head"].holder.communicate()  # All that ran there ends.
    site.at_desk(f"ip route add unreachable {site.hosts.pop('head').address}")  # So that ssh fails at once.
    assert note("get") == "old"
    assert [error["host"] for error in operator.report("up", code=1)["errors"]] == ["head"]
    group = up(operator, site, hosts["north"] + hosts["south"])["coordinator"]
    assert roles() == {"north": "leader", "south": "standby"}
    assert note("get") == "old"
