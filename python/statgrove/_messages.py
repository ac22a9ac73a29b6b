"""The library's messages name options as the command does. Here they get the names of Python's arguments."""

from __future__ import annotations

import collections
import contextvars
import re
import sys
import warnings
from collections.abc import Mapping
from types import FrameType, MappingProxyType

from .errors import StatgroveWarning

# By option, its name in the call under way, where that is not just the option's with underscores.
argument_names = contextvars.ContextVar[Mapping[str, str]]("argument_names", default=MappingProxyType({}))
# Messages quote cells and names, but not paths. These are the latest of the caller's texts that seem to hold an option.
lookalikes = collections.deque[str](maxlen=64)

QUOTED = r"""(?<![^\s(])(?:'.*?'|`.*?`)(?![^\s,;:.?)])"""
WORD_END = r"(?=[,;:.?)]*(?:\s|$))"
# The word after an option is its value in advice, as in "give --header yes", and if it has dashes itself.
ADVICE = r"(?P<verb>\b(?:give|try|needs|as in|here is|or) )?"
PROSE = r"(?:or|and|if|to|for|with|the|as|when|unless)\b"
VALUE = rf"(?: (?(verb)(?!{PROSE})|(?=--))(?P<value>[^\s']\S*?){WORD_END})?"
OPTION = rf"{ADVICE}(?P<unknown>unknown option )?(?<![^\s(])--(?P<name>\w[\w-]*){WORD_END}{VALUE}"
# A column's name may go on past a space, so it is left as it is.
COLUMN_OPTIONS = {"label", "weight", "query", "offset", "categorical", "ignore"}


def _argument(found: re.Match[str]) -> str:
    from .options import parameters

    option, names, value = (found["name"] or "").replace("-", "_"), argument_names.get(), found["value"]
    if not (found["unknown"] or option in names or option in parameters()):
        return found[0]  # The user's text, or an option of another program.
    argument = f"{found['verb'] or ''}{found['unknown'] or ''}{names.get(option, option)}"
    if value is None:
        return argument
    return f"{argument}={value if option in COLUMN_OPTIONS or not re.search('[a-z]', value) else repr(value)}"


def reword(message: str) -> str:
    if "--" not in message:
        return message
    return re.sub("|".join([*map(re.escape, tuple(lookalikes)), QUOTED, OPTION]), _argument, message)


def warn(message: str, category: type[Warning] = StatgroveWarning) -> None:
    """Points at the line that called the package."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
