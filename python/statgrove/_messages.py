"""The library's messages name options as the command does. Here they get the names of Python's arguments."""

from __future__ import annotations

import collections
import contextlib
import contextvars
import re
import sys
import warnings
from collections.abc import Iterator, Mapping
from types import FrameType, MappingProxyType

from .errors import StatgroveWarning

# By option, its name in the call under way, where that is not just the option's with underscores.
argument_names = contextvars.ContextVar[Mapping[str, str]]("argument_names", default=MappingProxyType({}))
silent = contextvars.ContextVar("silent", default=False)
# Messages quote cells and names, but not paths. These are the latest of the caller's texts that seem to hold an option.
lookalikes = collections.deque[str](maxlen=64)

QUOTED = r"""(?<![^\s(])(?:'.*?'|`.*?`)(?![^\s,;:.?)])"""
WORD_END = r"(?=[,;:.?)]*(?:\s|$))"
# The word after an option is its value in advice, as in "give --header yes", and if it has dashes itself.
ADVICE = r"(?P<verb>\b(?:give|try|needs|as in|here is|or) )?"
PROSE = r"(?:or|and|if|to|for|with|the|as|when|unless)\b"
VALUE = rf"(?: (?(verb)(?!{PROSE})|(?=--))(?P<value>'.*?'|\S+?){WORD_END})?"
OPTION = rf"{ADVICE}(?P<unknown>unknown option )?(?<![^\s(])--(?P<name>\w[\w-]*){WORD_END}{VALUE}"


@contextlib.contextmanager
def wording(names: Mapping[str, str], is_silent: bool) -> Iterator[None]:
    outer_names, outer_silent = argument_names.set(names), silent.set(is_silent)
    try:
        yield
    finally:
        argument_names.reset(outer_names)
        silent.reset(outer_silent)


def _argument(found: re.Match[str]) -> str:
    from .options import parameters

    option, names, value = (found["name"] or "").replace("-", "_"), argument_names.get(), found["value"]
    if not (found["unknown"] or option in names or option in parameters()):
        return found[0]  # The user's text, or an option of another program.
    argument = f"{found['verb'] or ''}{found['unknown'] or ''}{names.get(option, option)}"
    if value is None:
        return argument
    is_text = re.search("[a-z]", value) and not value.startswith("'")  # Not a number, nor a placeholder such as N.
    return f"{argument}={value!r}" if is_text else f"{argument}={value}"


def reword(message: str) -> str:
    if "--" not in message:
        return message
    return re.sub("|".join([*map(re.escape, tuple(lookalikes)), QUOTED, OPTION]), _argument, message)


def warn(message: str, category: type[Warning] = StatgroveWarning) -> None:
    """Points at the line that called the package."""
    if silent.get():
        return
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
