"""A path that cannot mean what its user meant is refused, and nothing is written in its place."""

import os
from pathlib import Path

import pytest
from harness import ROOT, Cluster, run

DATA = ROOT / "examples" / "penguins.csv"
TRAIN = ("train", DATA, "--label", "species", "--rounds", 1)
URL = "gs://bucket/b"


def files():
    return sorted(Path().rglob("*"))


@pytest.fixture
def store():
    run(*TRAIN, "--model", "model.json", "--state", "store")
    run("store", "backup", "store", "backup")


def test_a_url_is_never_a_local_path(store):
    Path("gs:/bucket").mkdir(parents=True)  # So that the system would take it.
    cluster = Cluster()
    cluster.run("param", "put", "p", input="value")
    cluster.run("stats", "create", "sums")
    before = files()
    for words in [
        ("store", "backup", "store", URL),
        ("store", "backup", "store", URL, "--keep", 2),
        ("store", "backup", "store", "s3:/bucket/b"),  # What pathlib makes of it.
        ("store", "backup", "store", "simplecache::gs://bucket/b"),
        ("store", "backup", "store", "operator@vault:backup"),
        ("store", "restore", URL, "backup"),
        ("store", "restore", "new", URL),
        ("store", "verify", URL),
        ("store", "drill", URL),
        ("coordinator", "--state", URL),
        ("coordinator", "--state", "new", "--data-root", "gs://bucket"),
        ("keygen", "--key-file", URL),
        ("status", "--key-file", URL, *cluster.address),
        ("cluster", "up", "--dir", URL),
        ("train", URL, "--label", "species", "--model", "new"),
        (*TRAIN, "--model", URL),
        *((*TRAIN, "--model", "new", option, URL) for option in ("--state", "--valid", "--continue", "--config")),
        (*TRAIN, "--model", "new", "--no-checkpoint", "--workers", 1, "--executable", URL),
        ("predict", URL, DATA),
        ("predict", "model.json", DATA, "--output", URL),
        ("export", "model.json", "--format", "xgboost", "--output", URL),
        ("inspect", URL),
        ("param", "get", "p", "--output", URL, *cluster.address),
        ("stats", "add", "sums", "--input", URL, *cluster.address),
        ("stats", "flush", "sums", "--publish", f"p={URL}", *cluster.address),
    ]:
        assert "is a URL" in run(*words, code=1).stderr, words
        assert files() == before, words
    run("store", "backup", "store", "./gs:/bucket/b")
    run("store", "backup", "store", "at-12:00")


def test_missing_parents_are_not_made(store):
    before = files()
    for words in [
        ("store", "backup", "store", "volume/backups", "--keep", 2),
        ("store", "restore", "volume/store", "backup"),
        ("coordinator", "--state", "volume/store"),
        (*TRAIN, "--model", "new", "--state", "volume/store"),
        ("keygen", "--key-file", "volume/keys/cluster.key"),
        ("cluster", "up", "--dir", "volume/cluster"),
    ]:
        assert "volume does not exist" in run(*words, code=1).stderr, words
        assert files() == before, words


def test_the_default_key_gets_its_folders_in_a_home_that_exists():
    env = {"SG_KEY_FILE": "", "XDG_CONFIG_HOME": "", "HOME": os.path.abspath("home")}
    assert "home does not exist" in run("keygen", env=env, code=1).stderr
    Path("home").mkdir()
    run("keygen", env=env)
    assert Path("home/.config/statgrove/cluster.key").exists()
