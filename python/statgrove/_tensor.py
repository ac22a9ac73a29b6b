"""NumPy arrays as the library's tensors, and back."""

from __future__ import annotations

import ctypes as c
import math
import operator
import weakref
from collections.abc import Set
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ._library import call, get
from .errors import InputError, InputTypeError

MAX_RANK = 8
CHEAP_BYTES = 1 << 16  # Copying so few takes less time than handing their memory to NumPy.
# In the order of sg_dtype. Strings are arrays of bytes objects.
DTYPES = [np.dtype(code) for code in ("f8", "f4", "f2", "i8", "i4", "i2", "i1", "u8", "u4", "u2", "u1", "?")]
REAL_CODES = {dtype: code for code, dtype in enumerate(DTYPES)}
DTYPES += [np.dtype("c8"), np.dtype("c16"), np.dtype(object)]
STRING = len(DTYPES) - 1
CODES = {dtype.newbyteorder(order): code for code, dtype in enumerate(DTYPES) for order in "<>"}


class Shape(c.Structure):
    """sg_shape"""

    _fields_ = (("rank", c.c_size_t), ("dims", c.c_int64 * MAX_RANK))


class String(c.Structure):
    """sg_string"""

    _fields_ = (("data", c.c_void_p), ("size", c.c_size_t))


class Tensor(c.Structure):
    """sg_tensor"""

    _fields_ = (("dtype", c.c_int), ("shape", Shape), ("data", c.POINTER(c.c_char)), ("memory", c.c_void_p))


def dtype_code(dtype: DTypeLike) -> int:
    found = np.dtype(dtype)
    if found.kind in "OSUT":
        return STRING
    if found not in CODES:
        raise InputTypeError(f"arrays of {found} are not supported")
    return CODES[found]


def shape_of(dims: tuple[int, ...]) -> Shape:
    if len(dims) > MAX_RANK:
        raise InputError(f"an array has at most {MAX_RANK} axes")
    return Shape(len(dims), tuple(dims))


def dims_of(shape: Shape) -> tuple[int, ...]:
    return tuple(shape.dims[: shape.rank])


def _string_views(items: np.ndarray) -> tuple[np.ndarray, bytes]:
    encoded = [item.encode() if isinstance(item, str) else item for item in items.flat]
    joined = b"".join(encoded)
    sizes = np.fromiter(map(len, encoded), np.intp, len(encoded))
    start = np.frombuffer(joined, np.uint8).ctypes.data
    return np.column_stack([start + sizes.cumsum() - sizes, sizes]), joined


def view(value: ArrayLike) -> Tensor:
    """Copies only what is not contiguous, aligned and in this machine's byte order."""
    array = np.asarray(value)
    code, shape, joined = dtype_code(array.dtype), shape_of(array.shape), b""
    if code == STRING:  # From the value again, since NumPy's own strings drop NULs at the end.
        array, joined = _string_views(np.asarray(value, object))
    elif not (array.flags.c_contiguous and array.flags.aligned and array.dtype.isnative):
        array = np.array(array, DTYPES[code], order="C")
    # ctypes keeps alive whatever a pointer was made from, through every copy of the structure.
    first: Any = c.c_char.from_address(array.ctypes.data)
    first.owners = array, joined
    return Tensor(code, shape, c.pointer(first))


def integers(values: Any, what: str) -> np.ndarray:
    """Keys or ids, as 32 or 64 bits. NumPy alone makes floats of none at all, and of those on both sides of 2**63."""
    values = list(values) if isinstance(values, Set) else values
    array = np.asarray(values)
    if array.dtype.kind in "iu":
        return array if array.itemsize == 8 or array.dtype == np.int32 else array.astype(np.int64)
    items = np.asarray(values, object)
    try:
        numbers = [operator.index(item) for item in items.flat if array.dtype.kind != "b"]
    except TypeError:
        numbers = []
    if len(numbers) != items.size:
        raise InputTypeError(f"{what} must be integers, not {array.dtype}; hash text or other values to 64 bits first")
    if any(not -(2**63) <= number < 2**64 for number in numbers):
        raise InputError(f"one of the {what} has more than 64 bits")
    unsigned = np.array([number % 2**64 for number in numbers], np.uint64).reshape(items.shape)
    return unsigned if any(number >= 2**63 for number in numbers) else unsigned.view(np.int64)


def optional(value: ArrayLike | None) -> Any:
    return None if value is None else c.pointer(view(value))


def copy(tensor: Tensor) -> np.ndarray:
    out = np.empty(dims_of(tensor.shape), DTYPES[tensor.dtype])
    if not tensor.data:
        return out if out.ndim else np.empty(0, out.dtype)  # {0} stands for no tensor.
    if tensor.dtype == STRING:
        strings = c.cast(tensor.data, c.POINTER(String))[: out.size]
        out.reshape(-1)[:] = [c.string_at(item.data, item.size) for item in strings]
    else:
        c.memmove(out.ctypes.data, tensor.data, out.nbytes)
    return out


def _n_bytes(tensor: Tensor) -> int:
    return math.prod(dims_of(tensor.shape)) * DTYPES[tensor.dtype].itemsize


def borrow(tensor: Tensor, owner: object) -> np.ndarray:
    """A tensor's numbers in place. The array keeps their owner alive."""
    memory: Any = (c.c_char * _n_bytes(tensor)).from_address(c.addressof(tensor.data.contents))
    memory.owner = owner
    return np.frombuffer(memory, DTYPES[tensor.dtype]).reshape(dims_of(tensor.shape))


def take(tensor: Tensor) -> np.ndarray:
    """Leaves the tensor {0}."""
    if tensor.memory and tensor.dtype != STRING and _n_bytes(tensor) > CHEAP_BYTES:
        moved = Tensor.from_buffer_copy(tensor)
        c.memset(c.byref(tensor), 0, c.sizeof(tensor))
        finalizer: Any = weakref.finalize(moved, get, "sg_tensor_release", None, Tensor.from_buffer_copy(moved))
        finalizer.atexit = False
        return borrow(moved, moved)
    try:
        return copy(tensor)
    finally:
        get("sg_tensor_release", None, tensor)


def compute(name: str, *arguments: Any) -> np.ndarray:
    """Calls a function that gives a tensor."""
    out = Tensor()
    call(name, *arguments, out)
    return take(out)
