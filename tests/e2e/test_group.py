"""A group of coordinators on loopback, with a real etcd. test_group_faults.py has the partitions."""

import http.server
import json
import signal
import subprocess
import threading
from pathlib import Path

import pytest
from groups import Etcd, Group, Member, free_port, leads, up_to_date
from harness import Cluster, run, train, wait_until
from history import Recorder, await_calls, violations
from tables import make_rows, split, write_parts

STEADY = ("--failover", 4)  # So that a busy machine does not change the roles.


def start_group(urls, *options, size=2):
    return Group([Member("--etcd", urls, *STEADY, *options) for _ in range(size)])


def value_of(group, name):
    return group.run("param", "get", name).stdout


def problems_of(member):
    return " ".join(member.status()["problems"])


def test_workers_keep_their_shards_through_a_takeover():
    parts = write_parts("data", split(make_rows(2000), 4))
    settings = ("data", "--label", "y", "--rounds", 400, "--max-depth", 3)
    expected = train(*settings)
    group = start_group(Etcd().url, "--lease", 600, "--checkpoint", 0.01)
    group.add_worker()
    job = group.submit(*settings)
    with group.paused(job, lambda status: status["durable_round"] > 0):
        for part in parts:
            part.write_bytes(bytes(part.stat().st_size))  # So nothing can be loaded again.
        group.leader.destroy()
    assert group.model(job) == expected
    assert group.job(job)["resumed_round"] > 0


def test_a_hand_over_fails_no_call():
    group = start_group(Etcd().url, size=3)
    clients = [Recorder(group.endpoint, number, pause_ms=5) for number in (1, 2)]
    for member in group.members[2], group.members[0]:
        await_calls(clients)
        assert group.ask("hand-over", "--to", member.endpoint.removeprefix("tcp://"))["leader"] == member.endpoint
        group.settle()
        assert group.leader is member
    assert violations([call for client in clients for call in client.stop().calls()]) == []

    assert "127.0.0.1:1" in group.run("hand-over", "--to", "127.0.0.1:1", code=1).stderr
    assert "list all" in run("hand-over", "--coordinator", group.leader.endpoint, code=2).stderr
    for member in group.members[1:]:
        member.process.kill()
    group.leader.wait_for(lambda status: not up_to_date(status), "the standbys to be dropped")
    assert "standby" in group.run("hand-over", code=1).stderr


def test_the_status_shows_the_roles():
    group = start_group(Etcd().url, "--group", "blue")
    group.standby.wait_for(lambda status: status["up_to_date"], "it to know")
    rows = [line.split()[:5] for line in group.run("status").stdout.splitlines()]
    assert ["Group:", "blue"] in rows
    assert [group.leader.endpoint, "leader"] in rows
    standby_row = [group.standby.endpoint, "standby,", "up", "to", "date"]
    assert standby_row in rows
    own = run("status", "--coordinator", group.standby.endpoint).stdout
    assert [line.split() for line in own.splitlines()[-2:]] == [[group.leader.endpoint, "leader"], standby_row]
    refused = run("job", "list", "--coordinator", group.standby.endpoint, "--timeout", 0.5, code=1)
    assert group.standby.endpoint in refused.stderr

    group.standby.process.kill()
    group.leader.wait_for(lambda status: not up_to_date(status), "the standby to be dropped")
    assert "standby" in group.run("status", code=1).stderr
    group.run("param", "put", "p", input="alone")


def test_without_etcd_the_group_serves_on_but_cannot_change():
    etcd = Etcd()
    group = start_group(etcd.url)
    group.run("param", "put", "p", input="first")
    etcd.process.kill()
    group.leader.wait_for(lambda status: not status["etcd_reachable"], "etcd to be missed")
    assert "etcd" in problems_of(group.leader)
    group.run("param", "put", "p", input="kept")
    assert "etcd" in group.run("hand-over", code=1).stderr

    group.leader.destroy()
    assert "none of them leads" in group.run("param", "get", "p", "--timeout", 1.5, code=1).stderr
    etcd.start()
    assert value_of(group, "p") == "kept"


def test_a_store_in_use_becomes_a_groups_first():
    alone = Cluster()
    alone.run("param", "put", "p", input="old")
    alone.coordinator.signal(signal.SIGTERM)
    alone.coordinator.finish()
    options = ("--etcd", Etcd().url, *STEADY)
    group = Group([Member(*options, endpoint=alone.endpoint, state=alone.state), Member(*options)])
    group.leader.destroy()
    assert value_of(group, "p") == "old"


def make_certificate(name, *options):
    """Returns the files of the certificate and its key."""
    command = ("openssl", "req", "-x509", "-nodes", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256")
    files = ("-out", f"{name}.pem", "-keyout", f"{name}.key", "-subj", f"/CN={name}")
    subprocess.run([*command, *files, *options], check=True, capture_output=True)
    return f"{name}.pem", f"{name}.key"


def test_etcd_over_tls():
    authority, authority_key = make_certificate("authority")
    signed = ("-CA", authority, "-CAkey", authority_key)
    server, server_key = make_certificate("server", *signed, "-addext", "subjectAltName=IP:127.0.0.1")
    client, client_key = make_certificate("client", *signed)
    stranger, stranger_key = make_certificate("stranger")
    etcd = Etcd(
        *("--cert-file", server, "--key-file", server_key, "--trusted-ca-file", authority, "--client-cert-auth"),
        scheme="https",
    )
    trust, identity = ("--etcd-ca", authority), ("--etcd-cert", client, "--etcd-key", client_key)
    refused = [
        Member("--etcd", url, *options).start()
        for url, options in (
            (etcd.url, identity),
            (etcd.url, trust),
            (etcd.url, (*trust, "--etcd-cert", stranger, "--etcd-key", stranger_key)),
            (etcd.url.replace("127.0.0.1", "localhost"), (*trust, *identity)),
        )
    ]
    for member in refused:
        wait_until(lambda member=member: "certificate" in problems_of(member), lambda member=member: member.process.log)
        assert not leads(member.status()["group"])
        member.process.kill()
    group = start_group(etcd.url, *trust, *identity)
    group.run("param", "put", "p", input="secret")
    group.leader.destroy()
    assert value_of(group, "p") == "secret"


@pytest.fixture
def impostor():
    """An HTTP server that notes each path, and gives its `answer`: a status, headers and a body."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            server.paths.append(self.path)
            status, headers, body = server.answer
            self.send_response(status)
            for header in (*headers.items(), ("Content-Length", len(body))):
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.paths = f"http://127.0.0.1:{server.server_port}", []
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_only_etcd_at_the_given_urls_is_believed(impostor, monkeypatch):
    etcd, paths = Etcd(), impostor.paths
    for name in "http_proxy", "all_proxy":
        monkeypatch.setenv(name, impostor.url)
    for name in "no_proxy", "NO_PROXY":
        monkeypatch.delenv(name, raising=False)
    impostor.answer = 307, {"Location": f"{etcd.url}/v3/kv/txn"}, b""
    misled = Member("--etcd", impostor.url).start()
    wait_until(lambda: "HTTP status 307" in problems_of(misled), "the redirect")
    impostor.answer = 200, {}, json.dumps({"header": {}, "succeeded": True}).encode()
    wait_until(lambda: "HTTP status 200" in problems_of(misled), "the empty answer")
    assert not leads(misled.status()["group"])
    misled.process.kill()

    frozen = Etcd()
    frozen.process.freeze()
    Member("--etcd", f"{impostor.url},{frozen.url},{etcd.url}/").start().wait_for(leads, "the third URL")
    assert set(paths) == {"/v3/kv/txn"}  # A proxy would be given whole URLs.


@pytest.mark.parametrize(
    ("scheme", "options", "words"),
    [
        ("", (), "is not a URL such as"),
        ("ftp://", (), "is not a URL such as"),
        ("http://ann:secret@", (), "no user or password"),
        ("http://", ("--etcd-ca", "ca.pem"), "write https://"),
        ("http://", ("--advertise", "0.0.0.0:7447"), "this host's name or address"),
        ("https://", ("--etcd-key", "ca.pem"), "needs --etcd-cert"),
        ("https://", ("--etcd-cert", "gone.pem"), "cannot read gone.pem"),
    ],
)
def test_bad_settings_are_refused_at_once(scheme, options, words):
    Path("ca.pem").touch()
    url = f"{scheme}127.0.0.1:{free_port()}"
    done = run("coordinator", "--state", "state", "--listen", "127.0.0.1:*", "--etcd", url, *options, code=None)
    assert done.returncode
    assert words in done.stderr
    assert "secret" not in done.stderr
