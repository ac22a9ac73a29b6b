"""The chart on a real API server. There is no kubelet, so the tests stand in for one: they run each container's
command in a mount namespace that has its volumes. The image is neither built nor run."""

import base64
import json
import os
import shlex
import signal
import subprocess
import urllib.error
import urllib.request
from pathlib import Path

import pytest
from harness import EXECUTABLE, ROOT, Process, run, run_json, train, wait_until
from manual import examples
from tables import make_rows, write_csv

WHERE = ("--coordinator", "127.0.0.1:7447", "--key-file", "cluster.key")
JOB = ("/srv/data/rows.csv", "--label", "y", "--rounds", "4000")


def tool(*words, code=0):
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, check=False)
    assert code is None or done.returncode == code, done.stderr
    return done


def stored(kind, name):
    return json.loads(tool("kubectl", "get", kind, name, "-o", "json").stdout)


@pytest.fixture
def installed(monkeypatch):
    """The manual's release, in a namespace that holds pods to the strictest standard."""
    tool("openssl", "genrsa", "-out", "accounts.key", 2048)
    Path("tokens").write_text("token-of-the-tests,admin,1,system:masters\n")
    Process("--data-dir", "etcd", program="etcd")
    flags = {
        "etcd-servers": "http://127.0.0.1:2379",
        "bind-address": "127.0.0.1",
        "advertise-address": "127.0.0.1",
        "endpoint-reconciler-type": "none",
        "cert-dir": "certificates",
        "token-auth-file": "tokens",
        "service-account-key-file": "accounts.key",
        "service-account-signing-key-file": "accounts.key",
        "service-account-issuer": "https://127.0.0.1",
        "service-cluster-ip-range": "10.0.0.0/24",
    }
    server = Process(*(f"--{name}={value}" for name, value in flags.items()), program="kube-apiserver")
    monkeypatch.setenv("HOME", str(Path.cwd()))
    monkeypatch.setenv("KUBECONFIG", str(Path("kubeconfig").resolve()))
    monkeypatch.setenv("PATH", f"{Path(EXECUTABLE).parent}:{os.environ['PATH']}")
    for setting in (
        "set-cluster c --server https://127.0.0.1:6443 --insecure-skip-tls-verify",
        "set-credentials u --token token-of-the-tests",
        "set-context c --cluster c --user u",
        "use-context c",
    ):
        tool("kubectl", "config", *setting.split())
    wait_until(lambda: tool("kubectl", "get", "namespace", "default", code=None).returncode == 0, lambda: server.log)
    tool("kubectl", "label", "namespace", "default", "pod-security.kubernetes.io/warn=restricted")
    Path("kubernetes").symlink_to(ROOT / "kubernetes")
    assert "PodSecurity" not in tool("bash", "-ec", examples("kubernetes.md", "sh", "Kubernetes")).stderr


def start_pod(owner, name, has_secret=True, command=None):
    """As the kubelet would: a secret is a read-only tmpfs with links in it, and a service's name resolves."""
    pod = owner["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    volumes = {volume["name"]: volume for volume in pod["volumes"]}
    service = stored("service", "trees-coordinator")
    Path("hosts").write_text(f"127.0.0.1 localhost {service['metadata']['name']}\n")
    script = ["mount --bind hosts /etc/hosts", *(f"mount -t tmpfs none {top}" for top in ("/run", "/srv", "/var/lib"))]
    for mount in container["volumeMounts"]:
        path, secret = mount["mountPath"], volumes.get(mount["name"], {}).get("secret")
        script.append(f"mkdir -p {path}")
        if not secret:
            folder = Path(name if "emptyDir" in volumes.get(mount["name"], {}) else mount["name"])
            folder.mkdir(exist_ok=True)
            script.append(f"mount --bind {'-o ro' if mount.get('readOnly') else ''} {folder} {path}")
        elif has_secret:
            script += [f"mount -t tmpfs none {path}", f"mkdir {path}/..data"]
            for key, value in stored("secret", secret["secretName"])["data"].items():
                Path(f"secret-{name}").write_bytes(base64.b64decode(value))
                script += [
                    f"install -m {secret['defaultMode']:o} secret-{name} {path}/..data/{key}",
                    f"ln -s ..data/{key} {path}",
                ]
            script.append(f"mount -o remount,bind,ro {path}")
    env = {item["name"]: item.get("value", name) for item in container["env"]}
    words = command or [word.replace("$(POD_NAME)", name) for word in (*container["command"], *container["args"])]
    script += ["cd /srv/data", f"exec {shlex.join(words)}"]
    return Process("--mount", "sh", "-ec", "\n".join(script), program="unshare", env=env)


def passes(owner, probe):
    (container,) = owner["spec"]["template"]["spec"]["containers"]
    request = container[probe]["httpGet"]
    (port,) = (item["containerPort"] for item in container["ports"] if item["name"] == request["port"])
    try:
        with urllib.request.urlopen(f"http://127.0.0.1:{port}{request['path']}") as reply:
            return reply.status == 200
    except (urllib.error.URLError, ConnectionError):
        return False


def test_a_job_outlives_its_pods(installed):
    tool("helm", "lint", "--strict", ROOT / "kubernetes" / "chart", "--set", "image=i,keySecret=k")
    assert "keySecret" in tool("helm", "template", ROOT / "kubernetes" / "chart", "--set", "image=i", code=1).stderr
    head, workers = stored("statefulset", "trees-coordinator"), stored("deployment", "trees-workers")
    assert workers["spec"]["replicas"] == 8
    assert stored("service", "trees-coordinator")["spec"]["selector"] == head["spec"]["template"]["metadata"]["labels"]
    assert "no cluster key" in start_pod(head, "keyless", has_secret=False).finish(1).log

    write_csv("data/rows.csv", make_rows(3000))
    coordinator = start_pod(head, "trees-coordinator-0")
    wait_until(lambda: passes(head, "readinessProbe"), lambda: coordinator.log)
    client = start_pod(head, "client", command=["statgrove", "train", *JOB, "--detach", "--json", *WHERE[:2]])
    job = json.loads(client.finish().output)["id"]
    wait_until(lambda: run("status", *WHERE, code=None).returncode, "the job to be seen waiting")
    assert passes(head, "livenessProbe")
    assert passes(head, "readinessProbe")  # Or the workers that it waits for could not reach it.

    first = start_pod(workers, "trees-workers-a")
    wait_until(lambda: run_json("job", "show", job, *WHERE)["round"], "a round")
    for pod in first, coordinator:
        pod.signal(signal.SIGTERM)
        pod.finish()
    assert not passes(head, "livenessProbe")
    start_pod(head, "trees-coordinator-0")
    assert run_json("job", "show", job, *WHERE)["state"] != "succeeded"
    start_pod(workers, "trees-workers-b")
    run("job", "wait", job, *WHERE)
    assert run("job", "model", job, *WHERE).stdout.encode() == train("data/rows.csv", *JOB[1:])
