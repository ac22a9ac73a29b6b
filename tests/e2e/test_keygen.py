"""The cluster key file, through statgrove keygen."""

import stat
from pathlib import Path

from harness import Process, in_namespaces, run, run_json

KEY = Path("cluster.key")


def test_the_key_is_private_and_never_replaced():
    first = run_json("keygen")
    assert first["changed"] and first["next"] is None
    assert stat.S_IMODE(KEY.stat().st_mode) == 0o600
    assert run_json("keygen") == {**first, "changed": False}


def test_the_default_place_is_the_config_folder(tmp_path):
    run("keygen", env={"SG_KEY_FILE": "", "XDG_CONFIG_HOME": "", "HOME": str(tmp_path)})
    assert Path(".config/statgrove/cluster.key").is_file()
    run("keygen", env={"SG_KEY_FILE": "", "XDG_CONFIG_HOME": str(tmp_path / "xdg")})
    assert Path("xdg/statgrove/cluster.key").is_file()


def test_first_starts_that_race_agree_on_one_key():
    racers = [Process("keygen") for _ in range(8)]
    assert len({racer.finish().output.split()[-1] for racer in racers}) == 1
    assert not list(Path().glob("cluster.key.*"))


def test_rotation_takes_two_steps_in_order():
    assert "no cluster key" in run("keygen", "--rotate", code=1).stderr
    old = run_json("keygen")["current"]
    assert "--rotate" in run("keygen", "--retire", code=1).stderr
    both = run_json("keygen", "--rotate")
    assert both["current"] == old != both["next"]
    assert "--retire" in run("keygen", "--rotate", code=1).stderr
    after = run_json("keygen", "--retire")
    assert (after["current"], after["next"]) == (both["next"], None)
    run("keygen", "--rotate", "--retire", code=2)


def test_a_public_or_miscopied_key_is_refused():
    run("keygen")
    text = KEY.read_text()
    KEY.write_bytes(text.replace("\n", "\r\n").encode())
    run("keygen")
    KEY.chmod(0o644)
    assert "chmod 600" in run("keygen", code=1).stderr
    KEY.chmod(0o600)
    for damaged in ("", text[:-20], text[:45] + ("a" if text[45] != "a" else "b") + text[46:]):
        KEY.write_text(damaged)
        assert "copy it again" in run("keygen", code=1).stderr
        assert KEY.read_text() == damaged


def test_a_coordinator_can_be_told_to_make_no_key():
    assert "there is no cluster key" in run("coordinator", "--state", "store", "--no-keygen", code=1).stderr
    assert list(Path().iterdir()) == []


def test_all_may_read_a_key_only_on_a_read_only_tmpfs():
    run("keygen")
    mount = "mkdir -p secret; mount -t tmpfs none secret; install -m 644 cluster.key secret"
    command = ("keygen", "--key-file", "secret/cluster.key")
    assert "open to every user" in run(*command, prefix=in_namespaces("--mount", script=mount), code=1).stderr
    run(*command, prefix=in_namespaces("--mount", script=f"{mount}; mount -o remount,bind,ro secret"))
