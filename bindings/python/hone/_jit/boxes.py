"""Arrays without axes. They are translated as numbers, so a change that another name would see must be refused."""

from dataclasses import replace
from typing import Any

from .elementwise import text_of
from .memory import may_overlap
from .translation import tr
from .values import I64, Array, Buffer, Scalar, dtype_of, form_of, is_number

UNCHANGEABLE = "an array without axes cannot be changed in place; assign the new value to its name"
COPYING = {"array", "copy"}
VIEWING = {"asarray", "asanyarray", "ascontiguousarray", "reshape", "squeeze", "ravel", "expand_dims", "broadcast_to"}
VIEWING |= {"atleast_1d", "atleast_2d", "atleast_3d"}


def is_boxed(value: Any) -> bool:
    return isinstance(value, Scalar) and value.is_boxed


def viewed(result: Any, source: Any) -> Any:
    """A result that NumPy would give as a view of the source."""
    if isinstance(result, Array) and is_boxed(source):
        result.buffer.root.refusal = "this is a view of an array without axes, which cannot be changed; take a copy"
    if not is_number(result) or is_boxed(result):
        return result
    if not isinstance(result, Scalar):
        result = Scalar(text_of(result), dtype_of(result), form=form_of(result) if dtype_of(result) == I64 else None)
    box = Buffer(tr.name(), result.dtype, (), tr.serial) if isinstance(source, Array) else None
    if box:
        may_overlap(box, source.buffer)
    return replace(result, is_boxed=True, box=box)


def result_of(name: str, result: Any, source: Any) -> Any:
    """Of NumPy's function of this name, with its first argument."""
    return viewed(result, source if name in VIEWING else None) if name in VIEWING | COPYING else result
