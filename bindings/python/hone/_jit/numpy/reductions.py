"""Reductions, scans, sorts and scatters, and the methods of universal functions."""

from typing import Any

import numpy as np

from ..attributes import call
from ..containers import as_array
from ..elementwise import (
    apply,
    broadcast_text,
    cast,
    converted,
    folded,
    loop_types,
    masked,
    template_of,
    text_of,
    universal,
)
from ..indexing import assign, parts_of, picks_text
from ..integers import Int, holds, product
from ..known import handles, primitive
from ..lookup import get_item
from ..memory import layout_of, read, update
from ..operators import store_result
from ..translation import Raises, Refusal, tr
from ..values import (
    BOOL,
    F64,
    I64,
    Array,
    DType,
    array,
    constant,
    dtype_of,
    form_of,
    integer,
    integers,
    is_constant,
    literal,
    present,
    shape_of,
    type_name,
)
from . import shapes
from .arguments import axes_from, axis_from, dtype_from, numpy_value, require_axes

BUILT_IN = {"add": "sum", "multiply": "prod", "maximum": "maximum", "minimum": "minimum"}
OF_BOOLS = {
    "add": "any",
    "multiply": "all",
    "maximum": "any",
    "minimum": "all",
    "logical_or": "any",
    "logical_and": "all",
}
ASSOCIATIVE = {
    *OF_BOOLS,
    "logical_xor",
    "bitwise_and",
    "bitwise_or",
    "bitwise_xor",
    "fmax",
    "fmin",
    "logaddexp",
    "hypot",
}


def call_ufunc(function: np.ufunc, handler: Any, arguments: list[Any], named: dict[str, Any]) -> Any:
    out = named.pop("out", arguments[function.nin] if len(arguments) > function.nin else None)
    out = present(out[0] if isinstance(out, tuple) else out)
    mask, dtype, is_unsafe = named.pop("where", True), named.pop("dtype", None), named.pop("casting", "") == "unsafe"
    if named or len(arguments) < function.nin or (function.nout > 1 and out is not None):
        raise Refusal(f"this form of `{function.__name__}` is not supported")
    operands = [as_array(x) for x in arguments[: function.nin]]
    dtype = None if dtype is None else dtype_from(dtype)
    if handler:
        result = handler(*(x if dtype is None else cast(x, dtype) for x in operands))
    else:
        result = universal(function, operands, dtype)
    if out is None:
        return result
    result = cast(result, out.dtype) if is_unsafe else result
    store_result(out, result if mask is True else shapes.where(mask, result, out), function.__name__)
    return out


def over(name: str, view: Array, axes: tuple[int, ...], keeps: Any, *more: str, dtype: DType | None = None) -> Any:
    """Hone's function of that name, along the axes."""
    keeps, dtype = constant(keeps, "`keepdims`"), view.dtype if dtype is None else dtype
    options = [read(view), *more]
    if len(axes) < view.ndim:
        options.append(f"axis={axes[0] if len(axes) == 1 else axes}")
    text = f"{name}({', '.join(options)})"
    kept = tuple(size for k, size in enumerate(view.shape) if k not in axes)
    # An integer total wraps only when it is converted.
    result = array(f"{type_name(dtype)}({text})" if dtype.kind in "iu" else text, dtype, kept, layout_of(view))
    return shapes.expand_dims(result, axes) if keeps else result


def with_axes(a: Any, axis: Any) -> tuple[Array, tuple[int, ...]]:
    """The array and the axes to reduce, of which there is at least one."""
    view = numpy_value(a)
    axes = axes_from(axis, len(shape_of(view)))
    return (view, axes) if axes else (get_item(view, (..., None)), (len(shape_of(view)),))


def neutral_of(function: np.ufunc, dtype: DType) -> Any:
    name = function.__name__
    if function.identity is not None:
        return np.array(function.identity).astype(dtype)[()]
    if dtype.kind in "fb":
        return (
            dtype.type({"maximum": -np.inf, "minimum": np.inf}.get(name, np.nan))
            if dtype != BOOL
            else np.bool_("min" in name)
        )
    return dtype.type(np.iinfo(dtype).max if "min" in name else np.iinfo(dtype).min)


def require_combinable(function: np.ufunc, dtype: DType) -> None:
    template_of(function.__name__, dtype)
    if dtype.kind == "c" and function in (np.maximum, np.minimum):
        raise Refusal(f"the {function.__name__} of many complex numbers is not supported")


def operator_text(function: np.ufunc, dtype: DType) -> str:
    require_combinable(function, dtype)
    a, b = tr.name("a"), tr.name("b")
    return f"({a}, {b}) => {template_of(function.__name__, dtype).format(a, b, T=type_name(dtype))}"


def require_elements(count: Int, name: str) -> None:
    if not holds(count - 1):
        tr.require(
            f"i64({count}) > 0", ValueError, f"zero-size array to reduction operation {name} which has no identity"
        )


def ufunc_reduce(
    function: np.ufunc,
    a: Any,
    axis: Any = 0,
    dtype: Any = None,
    out: Any = None,
    keepdims: Any = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    name = function.__name__
    if name not in ASSOCIATIVE or out is not None:
        raise Refusal(f"this form of `{name}.reduce` is not supported")
    keepdims = keepdims if shape_of(as_array(a)) and axis != () else False
    view, axes = with_axes(a, axis)
    dtype = folded(function.reduce, np.ones(1, view.dtype), dtype=None if dtype is None else dtype_from(dtype)).dtype
    require_combinable(function, dtype)
    if function.identity is None and initial is None:
        if where is not True:
            raise Raises(
                ValueError, f"reduction operation {name!r} does not have an identity, so `where` needs `initial`"
            )
        require_elements(product([view.shape[k] for k in axes]), name)
    if (part := masked(view)) and where is True and not constant(keepdims, "`keepdims`"):
        view, where, axes = part.dense, part.mask, tuple(range(part.dense.ndim))
    neutral = neutral_of(function, dtype) if dtype.kind != "c" or function.identity is not None else None
    widens = name == "add" and view.dtype.kind in "biu" and dtype.itemsize == 8 and dtype.kind in "iu"
    view = view if widens and where is True else cast(view, dtype)
    if where is not True:
        view = apply("select({0}, {1}, {2})", [as_array(where), view, neutral], [BOOL, dtype, dtype], dtype)
    built_in = (OF_BOOLS if dtype == BOOL else BUILT_IN).get(name)
    # Hone's `prod` of integers does not wrap.
    built_in = None if built_in == "prod" and dtype.kind in "iu" else built_in
    if built_in and (function.identity is not None or initial is None):
        result = over(built_in, view, axes, keepdims, dtype=dtype)
    else:
        result = over("reduce", view, axes, keepdims, literal(neutral, dtype), operator_text(function, dtype))
    return result if initial is None else universal(function, [result, cast(initial, dtype)])


def ufunc_accumulate(function: np.ufunc, a: Any, axis: Any = 0, dtype: Any = None) -> Any:
    if function.__name__ not in ASSOCIATIVE:
        raise Refusal(f"`{function.__name__}.accumulate` is not supported")
    view = shapes.flattened(a) if axis is None else require_axes(as_array(a), 1, "accumulate")
    dtype = folded(
        function.accumulate, np.ones(1, view.dtype), dtype=None if dtype is None else dtype_from(dtype)
    ).dtype
    text, k = text_of(view, dtype), axis_from(0 if axis is None else axis, view.ndim)
    if function is np.add and dtype != BOOL:
        text = f"cumsum({text}, axis={k})"
    else:
        operator = operator_text(function, dtype)
        text = f"scan({text}, {literal(neutral_of(function, dtype), dtype)}, {operator}, axis={k})"
    return array(f"{type_name(dtype)}({text})" if dtype.kind in "iu" else text, dtype, view.shape, layout_of(view))


def ufunc_outer(function: np.ufunc, a: Any, b: Any) -> Any:
    return call(function, get_item(numpy_value(a), (..., *[None] * shapes.ndim(b))), numpy_value(b))


def ufunc_reduceat(function: np.ufunc, a: Any, indices: Any, axis: Any = 0) -> Any:
    from .library import reduce_at

    return shapes.moveaxis(call(reduce_at, function, shapes.moveaxis(a, axis, 0), indices), 0, axis)


def ufunc_at(function: np.ufunc, a: Any, indices: Any, b: Any) -> None:
    view, operand = require_axes(a, 1, "at"), as_array(b)
    own = loop_types(function, [view, operand])[-1]
    # Only for these may a value be narrowed before it is combined.
    may_narrow = own.kind in "fc" or function in (np.add, np.subtract, np.multiply) or "bitwise" in function.__name__
    if own.kind != view.dtype.kind or not (own == view.dtype or may_narrow):
        raise Refusal(f"`{function.__name__}.at` needs values of the array's own type")
    parts = parts_of(view, indices)
    if all(isinstance(part, Array) for part in parts) and view.ndim == 1:
        shape = parts[0].shape
        places = array(f"i64({picks_text(parts[0], shape, view.shape[0])})", I64, shape)
    else:
        key = tuple(integer(part) if isinstance(part, Int) else part for part in parts)
        places = get_item(shapes.reshape(array(f"iota({view.size})", I64, (view.size,)), integers(view.shape)), key)
        places = places if isinstance(places, Array) else get_item(places, None)
    values = array(broadcast_text(operand, places.shape, view.dtype), view.dtype, places.shape)
    texts = [read(shapes.flattened(x)) for x in (view, places, values)]
    result = array(f"scatter({', '.join(texts)}, {operator_text(function, view.dtype)})", view.dtype, (view.size,))
    result = shapes.reshape(result, integers(view.shape))
    if view.is_whole:
        update(view.buffer, f" = {read(result)};")
    else:
        assign(view, result)


def reduction(function: np.ufunc) -> Any:
    def with_dtype(
        a: Any, axis: Any = None, dtype: Any = None, *, keepdims: Any = False, initial: Any = None, where: Any = True
    ) -> Any:
        return ufunc_reduce(function, a, axis, dtype, None, keepdims, initial, where)

    return with_dtype


for names, ufunc in [("sum", np.add), ("prod", np.multiply), ("max amax", np.maximum), ("min amin", np.minimum)]:
    handles(*names.split())(reduction(ufunc))
handles("any")(reduction(np.logical_or))
handles("all")(reduction(np.logical_and))
handles("cumsum")(lambda a, axis=None, dtype=None: ufunc_accumulate(np.add, a, axis, dtype))
handles("cumprod")(lambda a, axis=None, dtype=None: ufunc_accumulate(np.multiply, a, axis, dtype))


def inexact(view: Array, dtype: Any) -> Any:
    dtype = dtype_from(dtype, view.dtype if view.dtype.kind in "fc" else F64)
    if dtype.kind not in "fc":
        raise Refusal("a mean or a variance of an integer type is not supported")
    return cast(view, dtype)


@handles("mean")
def mean(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: Any = False, where: Any = True) -> Any:
    view, axes = with_axes(a, axis)
    view = inexact(view, dtype)
    if where is True and not masked(view):
        return over("mean", view, axes, keepdims if shapes.ndim(a) else False)
    total = ufunc_reduce(np.add, view, axes, keepdims=keepdims, where=where)
    count = (
        integer(view.size)
        if where is True
        else call(np.sum, shapes.broadcast_to(where, integers(view.shape)), axes, keepdims=keepdims)
    )
    return universal(np.divide, [total, cast(count, view.dtype)])


@handles("var")
def variance(a: Any, axis: Any = None, dtype: Any = None, out: Any = None, ddof: Any = 0, keepdims: Any = False) -> Any:
    from .statistics_library import spread

    if out is not None:
        raise Refusal("`out` must be given by name")
    view, axes = with_axes(a, axis)
    view = inexact(view, dtype)
    if masked(view) or not (is_constant(ddof) and ddof == 0):
        return call(spread, view, axes, integer(product([view.shape[k] for k in axes])), ddof, keepdims)
    return over("variance", view, axes, keepdims if shapes.ndim(a) else False, dtype=np.finfo(view.dtype).dtype)


@handles("std")
def deviation(
    a: Any, axis: Any = None, dtype: Any = None, out: Any = None, ddof: Any = 0, keepdims: Any = False
) -> Any:
    return universal(np.sqrt, [variance(a, axis, dtype, out, ddof, keepdims)])


def ordered(view: Array, name: str) -> Any:
    if view.dtype.kind == "c":
        raise Refusal(f"`{name}` of complex numbers is not supported")
    return cast(view, np.dtype("u1")) if view.dtype == BOOL else view


def extreme_place(name: str) -> Any:
    def find(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
        view, axes = with_axes(a, axis)
        require_elements(product([view.shape[k] for k in axes]), name)
        return over(name, ordered(view, name), axes, keepdims, dtype=I64)

    return find


handles("argmin")(extreme_place("argmin"))
handles("argmax")(extreme_place("argmax"))


def sorting(name: str) -> Any:
    def run(a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> Any:
        view = shapes.flattened(a) if axis is None else require_axes(as_array(a), 1, name)
        keys = view if view.dtype.kind == "c" else ordered(view, name)
        text = f"{name}({read(keys)}, axis={axis_from(0 if axis is None else axis, view.ndim)})"
        if name == "argsort":
            return array(text, I64, view.shape)
        return array(converted(text, keys.dtype, view.dtype), view.dtype, view.shape, layout_of(view))

    return run


handles("sort")(sorting("sort"))
handles("argsort")(sorting("argsort"))


@handles("searchsorted")
def searchsorted(a: Any, v: Any, side: Any = "left", sorter: Any = None) -> Any:
    keys, values = require_axes(as_array(a), 1, "searchsorted"), numpy_value(v)
    if keys.ndim != 1 or constant(side, "the side") not in ("left", "right"):
        raise Raises(ValueError, "searchsorted needs an array of one dimension, and the side 'left' or 'right'")
    keys = ordered(keys if sorter is None else get_item(keys, sorter), "searchsorted")
    dtype = np.result_type(keys.dtype, dtype_of(values))
    return array(
        f'searchsorted({text_of(keys, dtype)}, {text_of(values, dtype)}, side="{side}")', I64, shape_of(values)
    )


@primitive
def counts_of(keys: Any, bins: Any) -> Any:
    """How many of the keys equal each integer below `bins`."""
    return array(f"histogram({text_of(shapes.flattened(keys), I64)}, {form_of(bins)})", I64, (form_of(bins),))
