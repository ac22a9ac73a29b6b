"""The units: systemd accepts them, and their sandbox allows what the programs really do."""

import os
import re
import shutil
import signal
import subprocess
import urllib.request
from pathlib import Path

import pytest
from groups import Etcd, Member
from harness import EXECUTABLE, ROOT, Process, free_endpoint, run, train, wait_until
from tables import make_rows, write_csv

UNITS = ROOT / "systemd"
pytestmark = pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")


def analyze(*args):
    return subprocess.run(["systemd-analyze", *args], capture_output=True, text=True, check=False)


def settings(unit, name):
    files = (UNITS / f"statgrove-{unit}.service", *UNITS.glob("statgrove-.service.d/*.conf"))
    return [value for file in files for value in re.findall(rf"^{name}=(.*)", file.read_text(), re.M)]


def test_systemd_accepts_the_units():
    shutil.copytree(UNITS, "units")
    units = sorted(Path("units").resolve().glob("statgrove-[a-z]*"))
    assert len(units) == 4
    for unit in units:
        unit.write_text(unit.read_text().replace("ExecStart=statgrove", f'ExecStart="{EXECUTABLE}"'))
    done = analyze("verify", *units)
    # A setting that it cannot read is only a warning.
    assert (done.returncode, [line for line in done.stderr.splitlines() if "statgrove" in line]) == (0, [])


def calls_in(name):
    if not name.startswith("@"):
        return {name}
    members = re.findall(r"^ +([@\w-]+)$", analyze("syscall-filter", name).stdout, re.M)
    return set().union(*map(calls_in, members))


def allowed_calls(unit):
    allowed = set()
    for value in settings(unit, "SystemCallFilter"):
        calls = set().union(*map(calls_in, value.lstrip("~").split()))
        allowed = allowed - calls if value.startswith("~") else allowed | calls
    return allowed


def traced(unit):
    return ("strace", "--daemonize", "-f", "-qq", "-e", "signal=none", "-s", "0", "-o", f"{unit}.trace")


def check_trace(unit, writable, name=None):
    trace = Path(f"{name or unit}.trace").read_text()
    calls = set(re.findall(r"^\d+ +(\w+)\(", trace, re.M))
    assert "openat" in calls
    assert calls - allowed_calls(unit) == set()
    assert set(re.findall(r"socket(?:pair)?\((AF_\w+)", trace)) <= set(
        settings(unit, "RestrictAddressFamilies")[0].split()
    )
    assert not re.search(r"PROT_WRITE\|PROT_EXEC|mprotect\(.*PROT_EXEC|CLONE_NEW", trace)
    written = re.findall(r'openat\(AT_FDCWD, "([^"]*)", [^)]*O_(?:WRONLY|RDWR)', trace)
    assert bool(written) == bool(writable)
    assert [path for path in written if not path.startswith(tuple(map(str, writable)))] == []


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_the_sandbox_allows_what_the_programs_do(monkeypatch):
    if subprocess.run(["strace", "true"], capture_output=True, check=False).returncode:
        pytest.skip("may not trace here")
    if re.search(rb"__[at]san_init", Path(EXECUTABLE).read_bytes()):
        pytest.skip("a sanitizer makes calls of its own")
    home, shelf = Path("lib").resolve(), Path("backups").resolve()
    home.mkdir()  # As StateDirectory= does.
    monkeypatch.setenv("SG_KEY_FILE", str(home / "cluster.key"))
    endpoint, http = free_endpoint().replace("127.0.0.1", "localhost"), free_endpoint().removeprefix("tcp://")
    etcd = Etcd()
    options = ("--state", home / "store", "--listen", endpoint, "--http", http, "--etcd", etcd.url)
    coordinator = Process("coordinator", *options, prefix=traced("coordinator"))
    wait_until(lambda: coordinator.output, lambda: coordinator.log)
    worker = Process("worker", "--coordinator", endpoint, "--threads", 2, prefix=traced("worker"))
    worker.wait_for_log("joined")
    standby = Member("--etcd", etcd.url, state=home / "standby", prefix=traced("standby"))
    standby.start().wait_for(lambda group: group["up_to_date"], "the standby")
    train(write_csv("rows.csv", make_rows(20000)), "--label", "y", "--rounds", 3, "--coordinator", endpoint)
    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://{http}/metrics").read()
    run("store", "backup", home / "store", shelf, "--keep", 1, prefix=traced("backup"))
    for process in worker, standby.process, coordinator:
        process.signal(signal.SIGTERM)
        process.finish()

    check_trace("coordinator", [home])
    check_trace("coordinator", [home], "standby")
    check_trace("worker", [])
    check_trace("backup", [home, shelf, os.environ["TMPDIR"]])
