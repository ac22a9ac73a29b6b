"""The library's table of options, and Python values spelled as it takes them."""

from __future__ import annotations

import ctypes as c
import functools
import os
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ._library import get, get_text


class OptionInfo(c.Structure):
    """sg_option_info"""

    _fields_ = (*((name, c.c_char_p) for name in ("name", "type", "initial", "help")), ("is_data", c.c_bool))


class Parameter(NamedTuple):
    type: str  # flag, int, real, text or list.
    default: str | None
    help: str
    is_data: bool  # It says how to read the data.


@functools.cache
def parameters() -> Mapping[str, Parameter]:
    """Every option of `statgrove train`, by the keyword that the estimators take it as."""
    found: dict[str, Parameter] = {}
    row = OptionInfo()
    while get("sg_training_option", c.c_bool, len(found), row):
        default = row.initial.decode() if row.initial else None
        found[row.name.decode().replace("-", "_")] = Parameter(
            row.type.decode(), default, row.help.decode(), row.is_data
        )
    return found


@functools.cache
def own_names() -> Mapping[str, str | None]:
    """By every name in the table, the option's own. None for a name that is only the nearest thing."""
    found: dict[str, str | None] = {}
    for index, own in enumerate(parameters()):
        for other in get_text("sg_training_option_others", index).split():
            found[other.removeprefix("~")] = None if other.startswith("~") else own
    return found | {own: own for own in parameters()}


def is_data_option(name: str) -> bool:
    return name in parameters() and parameters()[name].is_data


def _text(value: Any) -> str:
    if isinstance(value, np.ndarray) and not value.ndim:
        value = value[()]
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, str | bytes | os.PathLike):
        return os.fsdecode(value)
    return ",".join(map(_text, value)) if np.iterable(value) else str(value)


def spell(name: str, value: Any) -> list[str]:
    """The texts to set an option to, one after another. None leaves it as it is."""
    if value is None:
        return []
    if isinstance(value, Mapping):
        value = [f"{_text(key)}={_text(item)}" for key, item in value.items()]
    repeats = name in parameters() and parameters()[name].type == "list"
    return (
        [_text(item) for item in value]
        if repeats and np.iterable(value) and not isinstance(value, str | bytes)
        else [_text(value)]
    )
