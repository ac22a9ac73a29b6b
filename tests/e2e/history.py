"""Records what clients saw, and checks that it is linearizable: that each call can be given a moment between its
start and its end, such that the calls in that order are those of one server that never fails."""

import math
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

from harness import EXECUTABLE, Process, wait_until

TEST_PROGRAMS = Path(EXECUTABLE).parent / "tests"


class Call(NamedTuple):
    """The times are seconds of time.monotonic. A call that never ended has no outcome, and may have taken effect."""

    name: str
    stamp: int
    key: int
    start: float
    end: float = math.inf
    outcome: str | None = None
    values: tuple[int, ...] = ()


class Recorder(Process):
    """A client that makes random calls until it is stopped. See history_client.c."""

    def __init__(self, endpoints, number, pause_ms=30, calls="all", prefix=()):
        program = TEST_PROGRAMS / "history_client"
        super().__init__(endpoints, number, pause_ms, calls, program=program, prefix=prefix, stdin=subprocess.PIPE)

    def stop(self):
        self.popen.stdin.close()
        return self.finish()

    def calls(self):
        calls = []
        for line in self.output.split("\n")[:-1]:
            time_us, event, word, *numbers = line.split()
            if event == "start":
                calls.append(Call(word, *map(int, numbers), int(time_us) / 1e6))
            else:
                calls[-1] = calls[-1]._replace(end=int(time_us) / 1e6, outcome=word, values=tuple(map(int, numbers)))
        return calls

    def has_served_since(self, moment):
        """Whether a call that started after then has ended."""
        assert self.running, self.log
        with self.output_path.open("rb") as file:
            file.seek(max(self.output_path.stat().st_size - 4096, 0))
            starts = [line.split()[0] for line in file.read().split(b"\n")[1:-1] if b" start " in line]
        return len(starts) > 1 and int(starts[-2]) / 1e6 > moment


def await_calls(clients, describe=lambda: "calls"):
    """Until each has made a whole call from now on."""
    now = time.monotonic()
    wait_until(lambda: all(client.has_served_since(now) for client in clients), describe)


def accumulator(state, call):
    """The state after the call, or None if it could not have had its outcome."""
    stamp, keys = state
    if call.stamp != stamp:
        is_right = call.outcome == "stale" and (call.name == "flush" or call.values == (stamp,))
        return state if is_right or not call.outcome else None
    if call.name == "add":
        return (stamp, keys | {call.key}) if call.outcome != "stale" else None
    is_right = call.outcome == "ok" and sorted(call.values) == sorted(keys)
    return (stamp + 1, frozenset()) if is_right or not call.outcome else None


def parameter(value, call):
    if call.name == "put":
        return call.key
    return value if not call.outcome or call.values == (value,) else None


def first_violation(calls, model, initial):
    """Goes through the starts and ends in order of time, with every possibility so far: a state, and those of the
    calls under way that have taken effect. At a call's end it must be among them. This is the search of Wing and
    Gong, with each call placed as late as it can be."""
    events = sorted(
        (moment, is_end, i) for i, call in enumerate(calls) for is_end, moment in enumerate((call.start, call.end))
    )
    under_way, possible = set(), {(initial, frozenset())}
    for moment, is_end, i in events:
        if not is_end:
            under_way.add(i)
        elif moment < math.inf:
            seen, unexplored, possible = set(possible), list(possible), set()
            while unexplored:
                state, done = unexplored.pop()
                if i in done:
                    possible.add((state, done - {i}))
                    continue
                for other in under_way - done:
                    after = model(state, calls[other]), done | {other}
                    if after[0] is not None and after not in seen:
                        seen.add(after)
                        unexplored.append(after)
            if not possible:
                return calls[i]
            under_way.remove(i)
    return None


def violations(calls):
    """For each object, the first call that no order explains. A history is linearizable if each object's is."""
    found = (
        first_violation([call for call in calls if call.name in ("add", "flush")], accumulator, (0, frozenset())),
        first_violation([call for call in calls if call.name in ("put", "get")], parameter, 0),
    )
    return [call for call in found if call]
