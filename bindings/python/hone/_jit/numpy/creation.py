"""Functions that make arrays."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..attributes import call
from ..containers import as_array, range_of
from ..elementwise import broadcast_text, cast, text_of
from ..integers import holds, is_below, product
from ..known import handles, primitive
from ..lookup import get_item
from ..maps import tabulated
from ..memory import is_reshaped_in_place, layout_of
from ..mixed import by_type
from ..translation import Raises, Refusal, tr
from ..typecodes import Mixed, dtype_for
from ..values import (
    I64,
    Array,
    Scalar,
    array,
    code_text,
    constant,
    dtype_of,
    form_of,
    integer,
    is_integer,
    is_mixed,
    not_none,
    scalar,
    shape_of,
    types_of,
)
from .arguments import dtype_from, numpy_value, shape_from

LONG = 1 << 14


def layout_for(order: Any, like: Any = None) -> frozenset[str] | None:
    return {"C": frozenset[str](), "F": None}.get(constant(order, "the order"), layout_of(like))


def boxed(value: Any) -> Any:
    return replace(value, is_boxed=True) if isinstance(value, Scalar) else value


@handles("full")
def full(shape: Any, fill_value: Any, dtype: Any = None, order: Any = "C") -> Any:
    value, sizes = as_array(fill_value), shape_from(shape)
    dtype = dtype_from(dtype, dtype_of(value))
    if len(shape_of(value)) > len(sizes):
        raise Raises(ValueError, "could not broadcast the value to the shape")
    return boxed(array(broadcast_text(value, sizes, dtype), dtype, sizes, layout_for(order)))


@handles("zeros", "empty", "ndarray")
def zeros(shape: Any, dtype: Any = float, order: Any = "C") -> Any:
    return full(shape, False, dtype_from(dtype, float), order)


@handles("ones")
def ones(shape: Any, dtype: Any = float, order: Any = "C") -> Any:
    return full(shape, True, dtype_from(dtype, float), order)


@handles("full_like")
def full_like(
    a: Any, fill_value: Any, dtype: Any = None, order: Any = "K", subok: Any = True, shape: Any = None
) -> Any:
    like = as_array(a)
    sizes = tuple(map(integer, shape_of(like))) if shape is None else shape
    result = full(sizes, fill_value, dtype_from(dtype, dtype_of(like)))
    if isinstance(result, Array):
        result.buffer.layout = layout_for(order, like)
    return result


@handles("zeros_like", "empty_like")
def zeros_like(a: Any, dtype: Any = None, order: Any = "K", subok: Any = True, shape: Any = None) -> Any:
    return full_like(a, False, dtype, order, subok, shape)


@handles("ones_like")
def ones_like(a: Any, dtype: Any = None, order: Any = "K", subok: Any = True, shape: Any = None) -> Any:
    return full_like(a, True, dtype, order, subok, shape)


@handles("array")
def new_array(object: Any, dtype: Any = None, *, copy: Any = True, order: Any = "K", ndmin: Any = 0) -> Any:
    wanted = None if dtype is None else dtype_from(dtype)
    value = as_array(object, wanted)
    wanted = dtype_of(value) if wanted is None else wanted
    if not isinstance(value, Array):
        value = cast(replace(value, box=None) if isinstance(value, Scalar) and copy else value, wanted)
    elif wanted != value.dtype or (constant(copy, "`copy`") and value is object):
        value = array(text_of(value, wanted), wanted, value.shape, layout_for(order, value))
    missing = constant(ndmin, "`ndmin`") - len(shape_of(value))
    return call(np.expand_dims, value, tuple(range(missing))) if missing > 0 else value


@handles("asarray", "asanyarray")
def asarray(a: Any, dtype: Any = None, order: Any = None) -> Any:
    value, order = new_array(a, dtype, copy=False), constant(order, "the order")
    if order not in ("C", "F") or not isinstance(value, Array):
        return value
    return ascontiguousarray(value) if order == "C" else call(np.asfortranarray, value)


@handles("copy")
def copy(a: Any, order: Any = "K") -> Any:
    return new_array(a, order=order)


@handles("ascontiguousarray")
def ascontiguousarray(a: Any, dtype: Any = None) -> Any:
    from .shapes import maybe_copied

    value = new_array(a, dtype, copy=False, ndmin=1)
    if is_view := is_reshaped_in_place(value, None):
        return value
    return maybe_copied(text_of(value), value.shape, value) if is_view is None else copy(value, "C")


@handles("arange")
def arange(start: Any = 0, stop: Any = None, step: Any = 1, dtype: Any = None) -> Any:
    from .library import float_range

    start, stop = (0, start) if stop is None else (start, stop)
    step = 1 if step is None else step
    if not all(map(is_integer, (start, stop, step))):
        return call(float_range, start, stop, step, dtype_from(dtype, float))
    return cast(as_array(range_of(form_of(start), form_of(stop), form_of(step))), dtype_from(dtype, I64))


@primitive
def tabulate(shape: Any, function: Any) -> Any:
    """The array of `function(i, j…)`."""
    return tabulated(shape_from(shape), lambda *indices: numpy_value(call(function, *map(integer, indices))))[0]


@primitive
def tabulate_as_first(shape: Any, function: Any) -> Any:
    """Likewise, in the type of the first result, as NumPy does where it calls a function."""
    sizes, found = shape_from(shape), []

    def at(*indices: Any) -> Any:
        found.append(not_none(call(function, *map(integer, indices))))
        is_plain = not is_mixed(found[0]) or len(set(map(dtype_for, types_of(found[0])))) == 1
        return numpy_value(found[0]) if is_plain else (numpy_value(found[0]), scalar(code_text(found[0]), I64))

    result = tabulated(sizes, at)[0]
    if not isinstance(result, tuple):
        return result
    if not holds(product(sizes) - 1):
        tr.require(f"i64({product(sizes)}) > 0", ValueError, "cannot call a function for its type on no elements")
    first, code = (get_item(x, (0,) * len(sizes)) for x in result)
    first = replace(first, mixed=Mixed(types_of(found[0]), code.text))
    return by_type(lambda x: cast(result[0], dtype_of(x)), first)


@primitive
def static(value: Any) -> Any:
    return constant(value, "this argument")


@primitive
def is_long(a: Any) -> bool:
    """Whether the arguments tell that it has enough elements to be worth a second way."""
    return isinstance(a, Array) and a.size.hint is not None and holds(a.size - LONG)


@primitive
def is_few(count: Any) -> bool:
    """Whether the arguments tell that a loop of so many turns is too short for SIMD lanes, unless it is written out."""
    return is_below(form_of(count).hint, 17) and holds(form_of(count) - 1)


@primitive
def may_be_differentiated() -> bool:
    return tr.inputs.may_be_differentiated or any(outer.site == "derivative" for outer in tr.constructs)


@primitive
def one_of(value: Any, *choices: Any) -> Any:
    if static(value) not in choices:
        raise Refusal(f"{static(value)!r} is not supported here, only {' or '.join(map(repr, choices))}")
    return static(value)


def steps_of(part: slice) -> Any:
    start, step = 0 if part.start is None else part.start, 1 if part.step is None else part.step
    if dtype_of(step).kind == "c":
        return call(np.linspace, start, part.stop, call(int, call(abs, step)))
    return arange(start, part.stop, step)


def index_trick(trick: Any, key: Any) -> Any:
    if trick is np.s_:
        return key
    given = key if isinstance(key, tuple) else (key,)
    if any(isinstance(part, str) for part in given):
        raise Refusal("a string in `np.r_` or `np.c_` is not supported")
    parts = tuple(steps_of(part) if isinstance(part, slice) else part for part in given)
    if trick is np.r_ or trick is np.c_:
        dtype = call(np.result_type, *(as_array(part) for part in parts))
        parts = tuple(call(np.atleast_1d, asarray(part, dtype)) for part in parts)
        return call(np.concatenate if trick is np.r_ else np.column_stack, parts)
    if not isinstance(key, tuple):
        return parts[0]
    dtype = np.result_type(*map(dtype_of, parts))
    grids = call(np.meshgrid, *(cast(part, dtype) for part in parts), indexing="ij", sparse=trick is np.ogrid)
    return grids if trick is np.ogrid else call(np.stack, grids)
