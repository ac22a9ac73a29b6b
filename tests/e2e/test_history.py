"""The checker of histories accepts what concurrency allows, and nothing more."""

import pytest
from history import Call, violations


def add(key, start, end, stamp=0, outcome="ok", now=0):
    return Call("add", stamp, key, start, end, outcome, (now,))


def flush(keys, start, end, stamp=0, outcome="ok"):
    return Call("flush", stamp, 0, start, end, outcome, keys)


def put(value, start, end):
    return Call("put", 0, value, start, end, "ok")


def get(value, start, end):
    return Call("get", 0, 0, start, end, "ok", (value,))


GOOD = {
    "an add that overlaps a flush comes before it": [add(1, 0, 3), flush((1,), 1, 2)],
    "or after it": [add(1, 0, 3, outcome="stale", now=1), flush((), 1, 2)],
    "one of two flushes wins": [flush((), 0, 3), flush((0,), 1, 2, outcome="stale")],
    "a call that never ended may count": [Call("add", 0, 1, 0), flush((1,), 1, 2)],
    "or not": [Call("add", 0, 1, 0), flush((), 1, 2)],
    "puts that overlap take either order": [put(1, 0, 3), put(2, 1, 4), get(1, 5, 6)],
}
# The last call is the one that shows it.
BAD = {
    "a lost add": [add(1, 0, 1), flush((), 2, 3)],
    "a doubled add": [add(1, 0, 1), flush((1, 1), 2, 3)],
    "a dropped add that counted": [flush((), 0, 1), add(1, 2, 3, outcome="stale", now=1), flush((1,), 4, 5, stamp=1)],
    "a lost flush": [flush((), 0, 1), add(1, 2, 3)],
    "two flushes of one stamp": [flush((), 0, 2), flush((), 1, 3)],
    "a stale read": [put(1, 0, 1), put(2, 2, 3), get(1, 4, 5)],
    "a read that goes back": [put(1, 0, 9), get(1, 1, 2), get(0, 3, 4)],
}


@pytest.mark.parametrize("story", GOOD)
def test_it_accepts(story):
    assert violations(GOOD[story]) == []


@pytest.mark.parametrize("story", BAD)
def test_it_finds(story):
    assert violations(BAD[story]) == BAD[story][-1:]
