"""The library's failures, as exceptions that are also the built-in ones a caller would expect."""

from __future__ import annotations


class StatgroveError(Exception):
    """`status` is the stable label of the failure, such as "stale_stamp"."""

    status = ""


class InputError(StatgroveError, ValueError):
    """A setting, a table or a stored file makes no sense."""


class InputTypeError(InputError, TypeError):
    """A value has the wrong type."""


class NotFoundError(StatgroveError, LookupError):
    """There is no such name."""


class StampError(StatgroveError):
    """The stamp is not the current one, or a flush does not move it."""


class DeadlineError(StatgroveError, TimeoutError):
    """The deadline passed."""


class AccessError(StatgroveError, PermissionError):
    """The cluster key is missing or wrong, or a path is not allowed."""


class ResourceError(StatgroveError, OSError):
    """The system refused a file or a socket, or another process holds it."""


class OutOfMemoryError(StatgroveError, MemoryError):
    """An allocation failed."""


class DataLossError(StatgroveError):
    """The coordinator's store was restored or replaced, and lost what it had acknowledged."""


class SupersededError(StatgroveError):
    """The coordinator's store is not the latest copy, so it serves nothing."""


class CancelledError(StatgroveError):
    """The job was stopped."""


class StatgroveWarning(UserWarning):
    """A call succeeded, but there is something to know about its result."""
