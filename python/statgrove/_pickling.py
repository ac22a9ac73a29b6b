"""A structure's members as plain values, and back, so that an object that is made from one can be pickled."""

from __future__ import annotations

import ctypes as c
from collections.abc import Sequence
from typing import Any

from ._library import Owner
from ._tensor import Tensor, copy, view


def members_of(structure: c.Structure, objects: Sequence[Owner | None]) -> dict[str, Any]:
    """`objects` stand for all that it points to, other than texts and tensors."""
    by_address = {item._as_parameter_.value: item for item in objects if item is not None}
    members: dict[str, Any] = {}
    for name, kind, *_ in structure._fields_:
        value = getattr(structure, name)
        if kind is Tensor:
            members[name] = copy(value) if value.data else None
        elif kind is c.c_void_p:
            members[name] = by_address[value] if value else None
        elif isinstance(value, c.Structure):
            members[name] = members_of(value, objects)
        else:
            members[name] = tuple(value) if isinstance(value, c.Array) else value
    return members


def structure_of(kind: Any, members: dict[str, Any], owners: list[Owner]) -> Any:
    """Appends to `owners` the objects that must outlive it."""
    structure, kinds = kind(), dict(kind._fields_)
    for name, value in members.items():
        if isinstance(value, Owner):
            owners.append(value)
            setattr(structure, name, value._as_parameter_)
        elif isinstance(value, dict):
            setattr(structure, name, structure_of(kinds[name], value, owners))
        elif value is not None:
            setattr(structure, name, view(value) if kinds[name] is Tensor else value)
    return structure
