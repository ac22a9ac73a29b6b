"""Loads libstatgrove and calls it. Every call releases the GIL. The command imports this, so NumPy stays out."""

from __future__ import annotations

import collections
import ctypes as c
import functools
import json
import os
import threading
import weakref
from collections.abc import Callable, Iterable
from typing import Any, NoReturn

from . import _messages, errors

PACKAGE = os.path.dirname(os.path.abspath(__file__))
NATIVE = os.path.join(PACKAGE, "_native")
if not os.path.isdir(NATIVE):  # A checkout, not a wheel.
    NATIVE = os.environ.get("SG_BUILD_DIR") or os.path.join(PACKAGE, "..", "..", "build")
EXECUTABLE = os.path.join(NATIVE, "statgrove")

# By sg_status. Any other is an InputError.
EXCEPTIONS: dict[int, type[errors.StatgroveError]] = {
    3: errors.OutOfMemoryError,
    4: errors.ResourceError,
    6: errors.NotFoundError,
    7: errors.StampError,
    8: errors.StampError,
    11: errors.InputTypeError,
    15: errors.DeadlineError,
    16: errors.AccessError,
    18: errors.ResourceError,
    19: errors.CancelledError,
    20: errors.DataLossError,
    21: errors.SupersededError,
}


class Error(c.Structure):
    """sg_error"""

    _fields_ = (("status", c.c_int), ("message", c.c_char * 1024))


def load(name: str) -> c.CDLL:
    """OpenMP reads its settings once, as it loads. Its idle threads would spin on cores that others need, and its
    binding would confine this thread, and every process that it starts, to one core."""
    binding = {"OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY"} & os.environ.keys()
    hidden = {variable: os.environ.pop(variable) for variable in binding}
    unset = not {"OMP_WAIT_POLICY", "GOMP_SPINCOUNT"} & os.environ.keys()
    if unset:
        os.environ["GOMP_SPINCOUNT"] = "3000"
    try:
        return c.CDLL(os.path.join(NATIVE, name))
    finally:
        os.environ.update(hidden)
        if unset:
            del os.environ["GOMP_SPINCOUNT"]


@functools.cache
def library() -> c.CDLL:
    return load("libstatgrove.so")


@functools.cache
def function(name: str, result: Any = c.c_int) -> Any:
    found = library()[name]
    found.restype = result
    return found


def encode(text: str) -> bytes:
    if "\0" in text:
        raise errors.InputError(f"{text!r} holds a NUL character")
    if " --" in text:
        _messages.lookalikes.append(text)
    return text.encode(errors="surrogateescape")


def texts(items: Iterable[str]) -> c.Array[c.c_char_p]:
    return array_of(c.c_char_p, [encode(item) for item in items])


def array_of(kind: Any, items: Iterable[Any]) -> Any:
    listed = list(items)
    return (kind * len(listed))(*listed)


def _argument(value: Any) -> Any:
    """On 64-bit Linux an integer of any width takes a whole register or stack slot, so one type serves for all."""
    if isinstance(value, int):
        return c.c_int64(value)
    if isinstance(value, str):
        return encode(value)
    if isinstance(value, float):
        return c.c_double(value)
    return c.byref(value) if isinstance(value, c.Structure) else value


def get(name: str, result: Any, *arguments: Any) -> Any:
    """Calls a function that cannot fail. Structures go by reference."""
    return function(name, result)(*map(_argument, arguments))


def get_text(name: str, *arguments: Any) -> str:
    return (get(name, c.c_char_p, *arguments) or b"").decode(errors="replace")


@c.CFUNCTYPE(None, c.c_void_p, c.c_char_p)
def _keep_warning(_context: int, message: bytes) -> None:
    """A filter may turn a warning into an exception, which cannot pass through C, so it waits for the call's end."""
    thread_warnings.pending.append(message.decode())


class ThreadWarnings(threading.local):
    """The library's warnings for the calls of this thread."""

    def __init__(self) -> None:
        self.pending = collections.deque[str]()
        self.is_relayed = False  # Another thread issues them.
        get("sg_set_warning_handler", None, _keep_warning, None)

    def issue(self) -> None:
        if self.is_relayed:
            return
        for message in [self.pending.popleft() for _ in range(len(self.pending))]:
            _messages.warn(_messages.reword(message))


thread_warnings = ThreadWarnings()


_interrupted = threading.local()


def callback(kind: Any, action: Callable[..., None]) -> Any:
    """For one that runs on the caller's thread, with a context first and an sg_error last. An exception cannot pass
    through C, so it fails the call, and is raised in place of that failure."""

    def guarded(_context: int, *arguments: Any) -> int:
        try:
            action(*arguments[:-1])
        except BaseException as error:
            _interrupted.by = error
            return 1
        return 0

    return kind(guarded)


def fail(error: Error) -> NoReturn:
    if vars(_interrupted):
        raise vars(_interrupted).pop("by")
    message = _messages.reword(error.message.decode(errors="replace"))
    exception = EXCEPTIONS.get(error.status, errors.InputError)(message)
    exception.status = get_text("sg_status_name", error.status)
    raise exception


def call(name: str, *arguments: Any) -> None:
    """Calls a function whose last parameter is an sg_error, and raises that."""
    error, pending = Error(), thread_warnings.pending
    status = function(name)(*map(_argument, arguments), c.byref(error))
    if pending:
        thread_warnings.issue()
    if status:
        fail(error)


def create(name: str, *arguments: Any) -> c.c_void_p:
    """Calls a function that gives a new object."""
    pointer = c.c_void_p()
    call(name, *arguments, c.byref(pointer))
    return pointer


class Owner:
    """Holds an object of the library, passes for it in calls, and frees it when the last reference goes."""

    def _own(self, pointer: c.c_void_p, destructor: str) -> None:
        self._as_parameter_ = pointer
        # At exit a daemon thread may still be inside the library.
        self._finalizer = weakref.finalize(self, function(destructor, None), pointer)
        self._finalizer.atexit = False  # type: ignore[misc]


class Guarded(Owner):
    """An object that the library lets only one thread use at a time. Threads that share it take turns."""

    _lock: threading.RLock

    def __new__(cls, *_arguments: Any, **_keywords: Any) -> Any:
        made = super().__new__(cls)
        made._lock = threading.RLock()
        return made

    def __reduce__(self: Any) -> tuple[Any, ...]:
        """Pickle's first protocols would go round `__new__`."""
        return Guarded.__new__, (type(self),), self.__getstate__()

    @classmethod
    def _part_of(cls, whole: Guarded, address: int) -> Any:
        """For an object that another holds and frees."""
        part = cls.__new__(cls)
        vars(part).update(_as_parameter_=c.c_void_p(address), _whole=whole, _lock=whole._lock)
        return part

    def _call(self, name: str, *arguments: Any) -> None:
        with self._lock:
            call(name, self, *arguments)

    def _merge(self, name: str, other: Guarded, kind: type) -> None:
        if not isinstance(other, kind):
            raise TypeError(f"expected a {kind.__name__}, not {type(other).__name__}")
        first, second = sorted((self._lock, other._lock), key=id)
        with first, second:
            call(name, self, other)

    def _attributes(self) -> dict[str, Any]:
        """Those that a copy or a pickle takes over."""
        native = ("_as_parameter_", "_finalizer", "_lock", "_whole", "_batch", "_callbacks")
        return {name: value for name, value in vars(self).items() if name not in native}


def take_json(text: c.c_void_p) -> Any:
    """Parses a text that the library has given away, and frees it."""
    try:
        return json.loads(c.string_at(text))
    finally:
        get("sg_text_free", None, text)
