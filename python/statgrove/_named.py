"""Modes, and arrays by name, as heads, metrics and estimator functions take and give them."""

from __future__ import annotations

import ctypes as c
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _structs as structs
from ._library import array_of, call, encode, get
from ._tensor import Tensor, optional, take
from .errors import InputError
from .options import spell


def mode_code(mode: str) -> int:
    code = c.c_int()
    call("sg_mode_parse", str(mode), c.byref(code))
    return code.value


def words(settings: Mapping[str, Any]) -> str:
    """Such as "curve=PR thresholds=0.1,0.5". A setting that is None is left out."""
    listed = [f"{name}={text}" for name, value in settings.items() for text in spell(name, value)]
    if spaced := [word for word in listed if " " in word]:
        raise InputError(f"a setting has no spaces, so {spaced[0]!r} is none")
    return " ".join(listed)


def inputs(arrays: Mapping[str, ArrayLike | None]) -> structs.NamedInputs:
    """One that is None is left out."""
    given = (structs.NamedInput(encode(name), optional(array)) for name, array in arrays.items() if array is not None)
    items = array_of(structs.NamedInput, given)
    return structs.NamedInputs(items, len(items))


def arrays(named: structs.NamedTensors, read: Callable[[Tensor], np.ndarray] = take) -> dict[str, np.ndarray]:
    return {named.names[i].decode(): read(named.tensors[i]) for i in range(named.count)}


def numbers(named: structs.NamedTensors) -> dict[str, float]:
    """Of float64 scalars."""
    return {
        named.names[i].decode(): c.cast(named.tensors[i].data, c.POINTER(c.c_double))[0] for i in range(named.count)
    }


def compute_arrays(name: str, *arguments: Any) -> dict[str, np.ndarray]:
    """Calls a function that gives named tensors."""
    found = structs.NamedTensors()
    call(name, *arguments, found)
    try:
        return arrays(found)
    finally:
        get("sg_named_tensors_release", None, found)
