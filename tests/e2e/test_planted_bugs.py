"""The check of histories fails for each bug of planted_bugs.c, and passes for the real program in the same story.

A new client comes after each takeover. The old one would tell the new leader what it has seen, and so stop it."""

import time

import pytest
from groups import Etcd, Group, Member, leads, up_to_date
from harness import EXECUTABLE
from history import TEST_PROGRAMS, Recorder, await_calls, violations


def restart_impatient(member):
    member.options += ("--failover", 0.3)
    member.start()


def start_writer(group):
    writer = Recorder(group.endpoint, 1, pause_ms=5, calls="writes")
    await_calls([writer])
    return writer


def early_acknowledgement(etcd, group, is_planted):
    """The leader is lost while its standby is frozen. etcd is away until then, so the standby stays up to date."""
    group.run("param", "list")  # A new group's first call needs etcd.
    etcd.process.kill()
    writer = start_writer(group)
    group.standby.process.freeze()
    if is_planted:
        for _ in range(10):
            await_calls([writer])
    else:
        time.sleep(0.2)
    writer.kill()
    group.leader.destroy()
    group.standby.process.kill()  # With what it has not read yet.
    etcd.start()
    restart_impatient(group.standby)
    return writer


def stale_leader(_, group, is_planted):
    """The leader goes on alone and is then killed. The standby comes back first."""
    writer = start_writer(group)
    group.standby.process.kill()
    group.leader.wait_for(lambda status: not up_to_date(status), "the standby to be dropped")
    for _ in range(10):
        await_calls([writer])
    writer.kill()
    group.leader.process.kill()
    restart_impatient(group.standby)
    if not is_planted:
        group.standby.wait_for(lambda status: status["epoch"] and not status["up_to_date"], "it to learn the news")
        time.sleep(0.6)
        assert not leads(group.standby.status()["group"])
        group.leader.start()
    return writer


@pytest.mark.parametrize("is_planted", [False, True])
@pytest.mark.parametrize("story", [early_acknowledgement, stale_leader])
def test_the_check_finds_a_planted_bug(monkeypatch, story, is_planted):
    monkeypatch.setenv("SG_PLANTED_BUG", story.__name__)  # The real program knows no such variable.
    program = TEST_PROGRAMS / "statgrove_with_bugs" if is_planted else EXECUTABLE
    etcd = Etcd()
    group = Group([Member("--etcd", etcd.url, "--failover", 600, program=program) for _ in range(2)])
    calls = story(etcd, group, is_planted).calls() + Recorder(group.endpoint, 2).stop().calls()
    assert bool(violations(calls)) == is_planted
