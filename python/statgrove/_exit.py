"""Closes the clients that a process leaves open, and makes it fail if their pushes did.

A child of multiprocessing skips `atexit`, but every process runs that module's finalizers.
"""

from __future__ import annotations

import ctypes as c
import multiprocessing
import multiprocessing.util
import os
import sys
import threading
import weakref
from typing import Protocol

from .errors import StatgroveError

LAST = -1000  # A finalizer's priority. Those of multiprocessing itself are all higher.


class Closable(Protocol):
    def close(self) -> None: ...


open_clients = weakref.WeakSet[Closable]()
_has_failed = False


def report(error: StatgroveError) -> None:
    """For a failure that has no caller to be raised in."""
    global _has_failed
    _has_failed = True
    print(f"statgrove: a client was not closed, and not all its pushes counted: {error}", file=sys.stderr)


def _other_threads() -> list[threading.Thread]:
    own = (threading.current_thread(), threading.main_thread())
    return [thread for thread in threading.enumerate() if not thread.daemon and thread not in own]


def _close_all() -> None:
    while threads := _other_threads():
        threads[0].join()
    for client in list(open_clients):
        try:
            client.close()
        except StatgroveError as error:
            report(error)
    if not _has_failed:
        return
    if multiprocessing.parent_process():  # Such a child has nothing more to do.
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(1)
    # Python has chosen its exit status by now. This replaces it, once Python has shut down in full.
    libc = c.CDLL(None)
    libc["__cxa_atexit"](libc.exit, c.c_void_p(1), None)


def _at_exit() -> None:
    # A child runs its finalizers before it waits for its threads, which may still be pushing.
    if _other_threads() and multiprocessing.parent_process():
        threading.Thread(target=_close_all).start()
    else:
        _close_all()


def _watch(*_: object) -> None:
    global _finalizer
    _finalizer.cancel()
    _finalizer = multiprocessing.util.Finalize(None, _at_exit, exitpriority=LAST)


def _start_child() -> None:
    global _has_failed
    _has_failed = False
    open_clients.clear()
    _watch()


_finalizer = multiprocessing.util.Finalize(None, _at_exit, exitpriority=LAST)
os.register_at_fork(after_in_child=_start_child)
multiprocessing.util.register_after_fork(open_clients, _watch)  # A new child drops all finalizers first.
