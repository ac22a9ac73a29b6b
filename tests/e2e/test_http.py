"""The server behind --http: where it listens, whom it answers, and that it leaves training alone."""

import contextlib
import json
import os
import signal
import socket
import subprocess
from pathlib import Path

import pytest
from harness import EXECUTABLE, PATIENCE_S, Cluster, PacedRun, Process, run, train, wait_until
from monitoring import ENDLESS, Site, rounds_done, write_data


def listening_addresses(pid):
    """As the kernel lists them: hexadecimal ADDRESS:PORT."""
    own = set()
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            own.add(os.readlink(descriptor))
    rows = [line.split() for table in Path(f"/proc/{pid}/net").glob("tcp*") for line in table.read_text().splitlines()]
    return {row[1] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in own}


def test_it_is_off_by_default_and_on_loopback_unless_told():
    assert len(listening_addresses(Cluster().coordinator.pid)) == 1
    for address in ("0", ":0", "localhost:0"):
        coordinator = Cluster("--http", address).coordinator
        assert f"0100007F:{Site(coordinator).port:04X}" in listening_addresses(coordinator.pid)
        assert "no password" not in coordinator.log


def test_the_library_does_not_load_it():
    def needs(path):
        return "microhttpd" in subprocess.run(["ldd", path], capture_output=True, text=True, check=True).stdout

    assert needs(EXECUTABLE)
    assert not needs(Path(EXECUTABLE).with_name("libstatgrove.so"))


def test_bad_options_are_refused_before_anything_is_written():
    write_data()
    for address in ("", "host", "65536", "a:b", "::1:80", "[::1", "1.2.3.4:", "x" * 300 + ":1"):
        assert "--http takes" in run("coordinator", "--state", "s", "--http", address, code=2).stderr
    assert "needs --http" in run("coordinator", "--state", "s", "--http-host", "a", code=2).stderr
    cluster = Cluster("--http", 0)
    job = (*ENDLESS, "--model", "m.json", "--http", Site(cluster.coordinator).port)
    assert "give it to the coordinator" in cluster.run("train", *job, code=2).stderr
    assert "Address already in use" in run("train", *job, code=1).stderr
    assert not Path("s").exists()
    assert not Path("m.json.state").exists()


def test_it_answers_only_to_its_own_names_and_only_reads():
    site = Site(Cluster("--http", 0, "--http-host", "Head.example").coordinator)
    for host in ("localhost", "LOCALHOST:8080", "127.0.0.1:1", "[::1]:80", "head.example:7448"):
        assert site.get("/healthz", Host=host).text == "ok\n"
    strangers = ("other.example", "localhost.example", "127.0.0.1.example", "localhost:80@a", "[a]", "", "a" * 999)
    for host in strangers:
        for path in ("/", "/status.json", "/metrics", "/healthz"):
            assert site.get(path, Host=host).status == 421, host
    for method in ("POST", "PUT", "DELETE", "OPTIONS"):
        assert site.get("/status.json", method).status == 405
    for path in ("/jobs", "/../CMakeLists.txt", "/%2e%2e/state", "//"):
        assert site.get(path).status == 404
    page = site.get("/?any=query")
    assert "<title>statgrove" in page.text
    assert page.headers["Content-Security-Policy"].startswith("default-src 'none'")
    assert "unsafe" not in page.headers["Content-Security-Policy"]
    assert "Access-Control-Allow-Origin" not in page.headers
    assert site.get("/", "HEAD").headers["Content-Length"] == str(len(page.text.encode()))


def test_lookups():
    cluster = Cluster("--http", 0)
    site = Site(cluster.coordinator)
    cluster.run("stats", "create", "sums")
    assert [entry["name"] for entry in json.loads(site.get("/entries.json?search=SUM").text)["entries"]] == ["sums"]
    assert json.loads(site.get("/jobs.json?search=%ff").text) == {"jobs": [], "count": 0}
    assert [site.get(f"/job.json{query}").status for query in ("", "?id=zz", "?id=" + "a" * 1024)] == [404, 404, 414]

    # Clients that leave before their answers keep no place, and those that wait do not keep the coordinator up.
    def ask():
        connection = socket.create_connection((site.host, site.port), PATIENCE_S)
        connection.sendall(b"GET /jobs.json HTTP/1.0\r\n\r\n")
        return connection

    for _ in range(40):
        ask().close()
    wait_until(lambda: site.get("/jobs.json").status == 200, "room for a lookup")
    with ask():
        cluster.coordinator.signal(signal.SIGTERM)
        cluster.coordinator.finish()


def test_bad_clients_cost_only_their_own_connections():
    cluster = Cluster("--http", 0)
    site = Site(cluster.coordinator)

    def connect(request=b""):
        connection = socket.create_connection((site.host, site.port), PATIENCE_S)
        with contextlib.suppress(ConnectionError):
            connection.sendall(request)
        return connection

    def reply(connection):
        with connection, contextlib.suppress(ConnectionError):
            return connection.recv(64)
        return b""

    start = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n"
    assert b" 200 " in reply(connect(start + b"\r\n"))
    assert b" 200 " in reply(connect(b"GET /healthz HTTP/1.0\r\n\r\n"))  # As load balancers ask, with no Host.
    for request in (
        b"\xff\x00 nonsense\r\n\r\n",
        start + b"Cookie: " + b"a" * 100_000 + b"\r\n\r\n",
        start + b"Content-Length: 99999999999\r\n\r\nand so on",
    ):
        assert b" 200 " not in reply(connect(request))

    idle = [connect(start) for _ in range(100)]
    assert reply(connect(start + b"\r\n")) == b""
    assert cluster.ask("status")["healthy"]
    for connection in idle:
        connection.close()
    wait_until(lambda: b" 200 " in reply(connect(start + b"\r\n")), "room for a connection")
    with connect(start):
        cluster.coordinator.signal(signal.SIGTERM)
        cluster.coordinator.finish()


def test_health_follows_the_job():
    write_data()
    cluster = Cluster("--http", 0)
    site = Site(cluster.coordinator)
    assert site.get("/healthz").status == 200
    cluster.submit(*ENDLESS)
    site.wait_for(lambda status: not status["healthy"])
    response = site.get("/healthz")
    assert (response.status, response.text) == (503, "the running job is waiting for a worker\n")
    assert [site.get(path).status for path in ("/livez", "/readyz")] == [200, 200]  # A restart would not help.
    cluster.add_worker()
    site.wait_for(rounds_done)
    assert site.get("/healthz").status == 200


@pytest.mark.parametrize("form", [(), ("--workers", 2)], ids=["embedded", "workers"])
def test_a_single_run_answers_while_it_is_held_up_and_gives_the_same_model(form):
    write_data()
    job = (*ENDLESS[:5], "--max-depth", 2, "--rounds", 400)
    paced = PacedRun(*job, *form, "--model", "m.json", "--http", 0)
    paced.wait_for_round(1)
    site = Site(paced)
    status = site.wait_for(lambda status: status["report_age_s"] >= 1)
    assert status["single_run"]
    assert site.get("/healthz").status == 200
    assert not any(map(listening_addresses, paced.children()))
    paced.finish()
    assert Path("m.json").read_bytes() == train(*job)


def test_an_embedded_run_times_its_rounds():
    write_data()
    site = Site(Process("train", *ENDLESS, "--model", "m.json", "--http", 0, "--threads", 1))
    status = site.wait_for(lambda status: status["time"]["round_s"])
    assert status["time"]["round_s"]["compute"] > 0
    assert [(worker["silent_s"], worker["slowest"]) for worker in status["workers"]] == [(0, False)]
