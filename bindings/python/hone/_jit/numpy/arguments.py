"""Reads the arguments that many of NumPy's functions have: shapes, axes and types."""

from typing import Any

import numpy as np

from ..containers import as_array, static_items
from ..elementwise import cast, folded
from ..integers import Int, equal, holds
from ..translation import Raises, Refusal, tr
from ..values import Array, DType, constant, dtype_of, form_of, is_number, type_name


def numpy_value(value: Any) -> Any:
    """An array, or a scalar of NumPy's."""
    value = as_array(value)
    return cast(value, dtype_of(value))


def dtype_from(given: Any, usual: Any = None) -> DType:
    dtype: DType = folded(np.dtype, usual if given is None else constant(given, "a dtype"))
    type_name(dtype)
    return dtype.newbyteorder("=")


def sizes_from(given: Any) -> tuple[Int, ...]:
    return tuple(map(form_of, [given] if is_number(given) else static_items(given, "the number of axes")))


def shape_from(given: Any) -> tuple[Int, ...]:
    shape = sizes_from(given)
    for size in shape:
        if not holds(size):
            tr.require(f"i64({size}) >= 0", ValueError, "negative dimensions are not allowed")
            tr.facts += (size,)
    return shape


def axis_from(given: Any, rank: int) -> int:
    axis = constant(given, "an axis")
    if not isinstance(axis, int | np.integer):
        raise Raises(TypeError, f"an axis must be an integer, not {axis!r}")
    if not -rank <= axis < rank:
        raise Raises(np.exceptions.AxisError, f"axis {axis} is out of bounds for array of dimension {rank}")
    return int(axis % rank)


def axes_from(given: Any, rank: int) -> tuple[int, ...]:
    """None stands for all."""
    if given is None:
        return tuple(range(rank))
    axes = tuple(axis_from(axis, rank) for axis in ([given] if is_number(given) else static_items(given)))
    if len(set(axes)) < len(axes):
        raise Raises(ValueError, "repeated axis")
    return axes


def require_same(a: Int, b: Int, what: str) -> None:
    if not equal(a, b):
        tr.require(f"i64({a}) == {b.operand}", ValueError, f"{what}: the sizes {{}} and {{}} differ", a, b)


def require_axes(value: Any, least: int, name: str) -> Array:
    if not isinstance(value, Array) or value.ndim < least:
        raise Raises(ValueError, f"`{name}` needs an array of at least {least} dimensions")
    return value


def require_row_major(order: Any) -> None:
    if constant(order, "the order") != "C":
        raise Refusal(f"order={order!r} is not supported")
