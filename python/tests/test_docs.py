"""Runs the manual's examples. docs/internals/development.md says how to write one."""

import contextlib
import os
import re
import shutil
import signal
import socket
import subprocess
import sys

import pytest
from statgrove._library import EXECUTABLE
from support import CHECKOUT, command

GENERATED = ("c-api.md", "python-api.md")  # Their blocks are declarations.
PAGES = [CHECKOUT / "README.md", *sorted(page for page in CHECKOUT.glob("docs/**/*.md") if page.name not in GENERATED)]
PLATFORMS = {"Spark", "Kubernetes", "an object store", "shap", "Optuna", "MLflow"}  # tests/platforms runs these.
NEEDS = {"ssh", "root", "Slurm", "MPI", "a Dask cluster", "etcd", "certificates", "a group", "the checkout"} | PLATFORMS

# Keeps the examples off the default port, where a real coordinator may be.
WRAPPER = """#!/bin/bash
case "$*" in
*--coordinator* | *--listen* | "metric compute"*) ;;
coordinator*) set -- "$@" --listen {endpoint} ;;
worker* | status* | job* | stats* | metric* | param* | embedding*) set -- "$@" --coordinator {endpoint} ;;
esac
exec {executable} "$@"
"""


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.M | re.S)


def needs(code):
    found = re.match(r"# Needs (.*?)\.", code)
    return set(re.split(r", | and ", found[1])) if found else set()


def runnable(page, language):
    return [code for kind, code in blocks(page) if kind == language and not needs(code)]


def free_ports(count):
    with contextlib.ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def run(words, log):
    """Appends the output to the log, and ends whatever the example leaves running."""
    with open(log, "a") as file:
        process = subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=file, stderr=file, start_new_session=True)
    try:
        assert process.wait(120) == 0, log.read_text()
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if any(runnable(page, language) for language in ("sh", "python", "c"))],
    ids=lambda page: str(page.relative_to(CHECKOUT)),
)
def test_the_examples_run_and_print_what_the_page_shows(page, tmp_path, monkeypatch):
    port, http_port = free_ports(2)
    endpoint = f"127.0.0.1:{port}"
    build, log = tmp_path / "build", tmp_path / "log"
    build.mkdir()
    (build / "statgrove").write_text(WRAPPER.format(endpoint=endpoint, executable=EXECUTABLE))
    (build / "statgrove").chmod(0o755)
    shutil.copytree(CHECKOUT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{build}:{os.path.dirname(sys.executable)}:{os.environ['PATH']}")
    monkeypatch.setenv("SG_KEY_FILE", str(tmp_path / "cluster.key"))
    monkeypatch.setenv("SG_CLUSTER_DIR", str(tmp_path / "cluster"))

    def local(codes):
        return re.sub(r"[\w.]+:7447", endpoint, "".join(codes)).replace("--http 7448", f"--http {http_port}")

    run(["bash", "-e", "-o", "pipefail", "-c", local(runnable(page, "sh"))], log)
    if codes := runnable(page, "python"):
        run([sys.executable, "-u", "-c", local(codes)], log)
    library = os.path.dirname(EXECUTABLE)
    for code in runnable(page, "c"):
        (tmp_path / "example.c").write_text(local([code]))
        linking = [f"-L{library}", f"-Wl,-rpath,{library}", "-lstatgrove", "-lm"]
        run(["cc", "-Wall", "-Werror", f"-I{CHECKOUT}/include", "example.c", "-o", "example", *linking], log)
        run(["./example"], log)

    printed = log.read_text()
    for kind, shown in blocks(page):
        if kind == "output":
            assert re.search(".*?".join(map(re.escape, shown.split("...\n"))), printed, re.S), f"{shown}\n{printed}"


def test_the_marked_examples_parse_and_use_real_options():
    marked = [(kind, code) for page in PAGES for kind, code in blocks(page) if needs(code)]
    assert marked
    for kind, code in marked:
        assert needs(code) <= NEEDS
        if kind == "python":
            compile(code, "example", "exec")
            continue
        subprocess.run(["bash", "-n", "-c", code], check=True)
        for name, rest in re.findall(r"\b(?:statgrove[ -]|admin )(train|cluster|store|worker|job)\b([^|#\n]*)", code):
            known = re.findall(r"--[\w-]+", command(name, "--help", native=True).stdout)
            assert set(re.findall(r"--[\w-]+", rest)) <= set(known), code


def test_every_block_names_its_language():
    """One without would escape the tests above."""
    known = ("sh", "python", "c", "output", "text", "json", "cmake")
    assert [(page.name, code) for page in PAGES for kind, code in blocks(page) if kind not in known] == []
