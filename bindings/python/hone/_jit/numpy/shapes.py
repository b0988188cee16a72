"""Functions that give views of arrays, join them, or ask about them."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ..containers import as_array, static_items
from ..elementwise import apply, broadcast_shape, broadcast_text, cast, converted, folded, text_of
from ..indexing import assign, basic, element, nonzero
from ..integers import ONE, ZERO, Int, equal, holds, least, not_negative, product, quotient
from ..known import handles, primitive
from ..lookup import get_item
from ..memory import bases, is_reshaped_in_place, is_row_major, layout_of, may_overlap, read
from ..packing import end_to_end
from ..translation import Raises, Refusal, tr
from ..values import (
    BOOL,
    I64,
    Array,
    Axis,
    Buffer,
    DType,
    Lens,
    Native,
    Scalar,
    array,
    constant,
    dtype_of,
    example_of,
    form_of,
    integer,
    integers,
    is_number,
    is_python,
    shape_of,
    sizes_text,
    whole,
)
from .arguments import (
    axes_from,
    axis_from,
    dtype_from,
    numpy_value,
    require_axes,
    require_row_major,
    require_same,
    shape_from,
    sizes_from,
)


def through(lens: Lens, dtype: DType, shape: tuple[Int, ...], layout: frozenset[str] | None = None) -> Array:
    return whole(Buffer(tr.name(), dtype, shape, tr.serial, lens=lens, layout=layout))


def maybe_copied(text: str, shape: tuple[Int, ...], source: Array) -> Any:
    """NumPy gives a view or a copy, as the strides allow."""
    result = array(text, source.dtype, shape)
    may_overlap(result.buffer, source.buffer)
    return result


def inferred(shape: tuple[Int, ...], size: Int, sizes: tuple[Int, ...]) -> tuple[Int, ...]:
    unknown = [k for k, n in enumerate(shape) if holds(-n - 1, insists=True)]
    if len(unknown) > 1:
        raise Raises(ValueError, "can only specify one unknown dimension")
    given = [n for k, n in enumerate(shape) if k not in unknown]
    shape_from(integers(tuple(given)))
    left, rest = list(sizes), []
    for n in given:
        left.remove(n) if n in left else rest.append(n)
    if unknown:
        if not all(holds(n - 1) for n in given):
            tr.require(
                f"i64({product(given)}) > 0",
                ValueError,
                "cannot reshape an array with an unknown axis and an empty one",
            )
        shape = (*given[: unknown[0]], quotient(product(left), product(rest)), *given[unknown[0] :])
    if not (unknown and product(rest) == ONE) and not equal(product(shape), size):
        message = "cannot reshape array of size {} into a shape of {} elements"
        tr.require(f"i64({product(shape)}) == {size.operand}", ValueError, message, size, product(shape))
    return shape


@handles("reshape")
def reshape(a: Any, /, shape: Any = None, order: Any = "C", *, newshape: Any = None) -> Any:
    view, sizes = numpy_value(a), sizes_from(newshape if shape is None else shape)
    if constant(order, "the order") == "F":
        return transpose(reshape(transpose(view), integers(sizes[::-1])))
    require_row_major(order)
    view = view if isinstance(view, Array) else get_item(view, None)
    sizes = inferred(sizes, view.size, view.shape)
    kept = [axis for axis in view.axes if axis.size != ONE]
    if [n for n in sizes if n != ONE] == [axis.size for axis in kept]:
        axes = iter(kept)
        return element(replace(view, axes=tuple(Axis(None, ONE) if n == ONE else next(axes) for n in sizes)))

    return reshaped(view, sizes, is_reshaped_in_place(view, sizes)) if sizes else get_item(view, (0,) * view.ndim)


def reshaped(view: Array, sizes: tuple[Int, ...], is_view: bool | None) -> Any:
    def get(text: str) -> str:
        return text if sizes == view.shape else f"reshape({text}, {sizes_text(sizes)})"

    if not is_view:
        return (
            maybe_copied(get(read(view)), sizes, view) if is_view is None else array(get(read(view)), view.dtype, sizes)
        )
    if sizes == view.shape:
        return replace(view)
    lens = Lens(view, get, lambda _, new: f"reshape({new}, {sizes_text(view.shape)})", lambda x, to: x.reshape(to))
    return through(lens, view.dtype, sizes, frozenset() if is_row_major(view) else None)


@handles("ravel")
def ravel(a: Any, order: Any = "C") -> Any:
    view = numpy_value(a)
    if not isinstance(view, Array):
        return get_item(view, None)
    if constant(order, "the order") == "F":
        return ravel(transpose(view))
    require_row_major(order)
    return reshaped(view, (view.size,), is_reshaped_in_place(view, None))


@primitive
def flattened(a: Any, order: Any = "C") -> Any:
    view = numpy_value(transpose(a) if constant(order, "the order") == "F" else a)
    require_row_major("C" if order == "F" else order)
    return reshaped(view, (view.size,), False) if isinstance(view, Array) else get_item(view, None)


@handles("transpose", "permute_dims")
def transpose(a: Any, axes: Any = None) -> Any:
    view = numpy_value(a)
    if not isinstance(view, Array):
        return view
    order = range(view.ndim)[::-1] if axes is None else axes_from(axes, view.ndim)
    if len(order) != view.ndim:
        raise Raises(ValueError, "axes don't match array")
    return replace(view, axes=tuple(view.axes[k] for k in order))


@handles("swapaxes")
def swapaxes(a: Any, axis1: Any, axis2: Any) -> Any:
    rank = ndim(a)
    i, j = axis_from(axis1, rank), axis_from(axis2, rank)
    return transpose(a, tuple(j if k == i else i if k == j else k for k in range(rank)))


@handles("moveaxis")
def moveaxis(a: Any, source: Any, destination: Any) -> Any:
    rank = ndim(a)
    sources, places = axes_from(source, rank), axes_from(destination, rank)
    order = [k for k in range(rank) if k not in sources]
    for place, k in folded(sorted, zip(places, sources, strict=True)):
        order.insert(place, k)
    return transpose(a, tuple(order))


@handles("expand_dims")
def expand_dims(a: Any, axis: Any) -> Any:
    rank = ndim(a) + (1 if is_number(axis) else len(static_items(axis)))
    axes = axes_from(axis, rank)
    return get_item(numpy_value(a), tuple(None if k in axes else slice(None) for k in range(rank)))


@handles("squeeze")
def squeeze(a: Any, axis: Any = None) -> Any:
    view = numpy_value(a)
    if not isinstance(view, Array):
        return view
    axes = axes_from(axis, view.ndim)
    if axis is None:
        for size in (n for n in view.shape if n.terms and not n.hint and not holds(n - 2, insists=True)):
            reason = "`squeeze` cannot remove an axis whose size is computed from the data; give it `axis`"
            tr.require(f"i64({size}) != 1", NotImplementedError, reason)
        axes = tuple(k for k in axes if equal(view.shape[k], ONE, insists=True))
    for k in axes:
        require_same(view.shape[k], ONE, "an axis that is squeezed must have size 1")
    return element(basic(view, [ZERO if k in axes else slice(None) for k in range(view.ndim)]))


@handles("flip")
def flip(m: Any, axis: Any = None) -> Any:
    axes = axes_from(axis, ndim(m))
    return get_item(numpy_value(m), tuple(slice(None, None, -1 if k in axes else 1) for k in range(ndim(m))))


@handles("broadcast_to")
def broadcast_to(array: Any, shape: Any) -> Any:
    view, sizes = numpy_value(array), shape_from(shape)
    if ndim(view) > len(sizes):
        raise Raises(ValueError, "input operand has more dimensions than allowed by the axis remapping")
    if not sizes:
        return view
    source = view if isinstance(view, Array) else get_item(view, None)
    broadcast_text(source, sizes)
    return through(Lens(source, lambda _: broadcast_text(source, sizes), None, np.broadcast_to), source.dtype, sizes)


@handles("broadcast_shapes")
def broadcast_shapes(*shapes: Any) -> Any:
    return integers(broadcast_shape(*map(shape_from, shapes)))


def part_of(value: Any, part: str) -> Any:
    dtype = np.finfo(dtype_of(value)).dtype
    if not isinstance(value, Array):
        return (
            Scalar(f"{value.text}.{part}", dtype, value.is_python)
            if isinstance(value, Scalar)
            else getattr(value, {"re": "real", "im": "imag"}[part])
        )

    def put(old: str, new: str) -> str:
        return f"complex({new}, {old}.im)" if part == "re" else f"complex({old}.re, {new})"

    lens = Lens(value, lambda text: f"{text}.{part}", put, lambda x, _: x.real if part == "re" else x.imag)
    return through(lens, dtype, value.shape)


@handles("real")
def real(val: Any) -> Any:
    value = as_array(val)
    return part_of(value, "re") if dtype_of(value).kind == "c" else value


@handles("imag")
def imag(val: Any) -> Any:
    value = as_array(val)
    if dtype_of(value).kind == "c":
        return part_of(value, "im")
    return (
        broadcast_to(dtype_of(value).type(0), integers(value.shape))
        if isinstance(value, Array)
        else example_of(value) * 0
    )


def gathered(source: Array, shape: tuple[Int, ...], at: Callable[[list[str]], list[str]], show: Any) -> Array:
    """A view that cannot be written."""

    def get(text: str) -> str:
        names = [tr.name("i") for _ in shape]
        return f"tabulate({sizes_text(shape)}, ({', '.join(names)}) => {tr.let(text)}[{', '.join(at(names))}])"

    return through(Lens(source, get, None, show), source.dtype, shape)


@handles("diagonal")
def diagonal(a: Any, offset: Any = 0, axis1: Any = 0, axis2: Any = 1) -> Any:
    view = moveaxis(require_axes(as_array(a), 2, "diagonal"), (axis1, axis2), (-2, -1))
    k = form_of(offset)
    view = get_item(view, (..., slice(integer(not_negative(-k)), None), slice(integer(not_negative(k)), None)))
    rows, columns = view.shape[-2:]
    size = rows if holds(columns - rows) else least(rows, columns)
    return gathered(
        view, (*view.shape[:-2], size), lambda names: [*names, names[-1]], lambda x, _: x.diagonal(0, -2, -1)
    )


@handles("numpy.lib.stride_tricks.sliding_window_view")
def sliding_window_view(x: Any, window_shape: Any, axis: Any = None) -> Any:
    view, window = require_axes(as_array(x), 1, "sliding_window_view"), shape_from(window_shape)
    axes, shape, rank = axes_from(axis, view.ndim), list(view.shape), view.ndim
    if len(axes) != len(window):
        raise Raises(ValueError, "the window needs a size for each axis")
    for k, size in zip(axes, window, strict=True):
        if not holds(shape[k] - size):
            tr.require(
                f"i64({shape[k]}) >= {size.operand}", ValueError, "window shape cannot be larger than input array shape"
            )
        shape[k] = shape[k] - size + 1

    def at(names: list[str]) -> list[str]:
        return [f"{names[k]} + {names[rank + axes.index(k)]}" if k in axes else names[k] for k in range(rank)]

    return gathered(
        view, (*shape, *window), at, lambda x, to: np.lib.stride_tricks.sliding_window_view(x, to[rank:], axes)
    )


@primitive
def require_in_order(value: Any) -> None:
    if not (isinstance(value, Array) and is_row_major(value)):
        raise Refusal("this is supported only for one array that is known to be contiguous; use `np.ndindex`")


def strides(value: Any) -> tuple[Any, ...]:
    if isinstance(value, Array) and not (is_row_major(value) and len(bases(value)) == value.ndim):
        raise Refusal("`strides` is supported only for an array that is known to be contiguous")
    sizes = shape_of(value)
    return tuple(integer(product(sizes[k + 1 :]) * value.dtype.itemsize) for k in range(len(sizes)))


@handles("numpy.lib.stride_tricks.as_strided")
def as_strided(x: Any, shape: Any, strides: Any, subok: Any = False, writeable: Any = True) -> Any:
    view, sizes, steps = require_axes(as_array(x), 1, "as_strided"), shape_from(shape), sizes_from(strides)
    parts = [factor for step in steps for factor in (step.constant, *(factor for _, factor in step.terms))]
    if not is_row_major(view) or len(steps) != len(sizes) or any(part % view.dtype.itemsize for part in parts):
        raise Refusal("`as_strided` needs a contiguous array, and for each axis a multiple of its own strides")
    counts = [quotient(step, Int(view.dtype.itemsize)).operand for step in steps]

    def at(names: list[str]) -> list[str]:
        return [" + ".join(f"{name} * {count}" for name, count in zip(names, counts, strict=True))]

    result = gathered(reshape(view, -1), sizes, at, None)
    result.buffer.refusal = "an array from `as_strided` cannot be changed"
    return result


@handles("astype")
def astype(x: Any, dtype: Any, *, copy: Any = True) -> Any:
    value, dtype = numpy_value(x), dtype_from(dtype)
    if not isinstance(value, Array) or (dtype == value.dtype and not constant(copy, "`copy`")):
        return cast(value, dtype)
    return array(text_of(value, dtype), dtype, value.shape, layout_of(value))


def bits_text(text: str, source: DType, target: DType) -> str:
    bits = np.dtype(f"u{source.itemsize}")
    text = f"to_bits({text})" if source.kind == "f" else converted(text, source, bits)
    return f"from_bits({text})" if target.kind == "f" else converted(text, bits, target)


def view_as(value: Any, dtype: Any = None) -> Any:
    old = dtype_of(value)
    new = dtype_from(dtype, old)
    if new == old:
        return replace(value) if isinstance(value, Array) else value
    if new.itemsize != old.itemsize or "c" in (old.kind, new.kind) or new in (BOOL, np.float16):
        raise Refusal(f"a view of {old} as {new} is not supported")
    if not isinstance(value, Array):
        return array(bits_text(text_of(value), old, new), new, ())
    lens = Lens(
        value,
        lambda text: bits_text(text, old, new),
        lambda _, text: bits_text(text, new, old),
        lambda x, _: x.view(new),
    )
    return through(lens, new, value.shape)


@primitive
def bit_length(value: Any) -> Any:
    return apply("64 - clz(abs({0}))", [value], [I64], I64)


@handles("concatenate", "concat")
def concatenate(arrays: Any, axis: Any = 0, *, dtype: Any = None) -> Any:
    from ..attributes import call
    from ..values import Vector
    from .library import joined_rows

    if isinstance(arrays, Vector | Array):
        return call(joined_rows, as_array(arrays), axis)
    if type(axis) is int and axis == 0 and (joined := end_to_end(arrays)):
        return astype(joined, dtype_from(dtype, joined.dtype))
    parts = [
        flattened(x) if axis is None else require_axes(as_array(x), 1, "concatenate") for x in static_items(arrays)
    ]
    if len({part.ndim for part in parts}) != 1:
        raise Raises(ValueError, "concatenate needs at least one array, and all with the same number of dimensions")
    k = axis_from(0 if axis is None else axis, parts[0].ndim)
    dtype, shape = dtype_from(dtype, np.result_type(*map(dtype_of, parts))), list(parts[0].shape)
    for part in parts[1:]:
        for other in range(len(shape)):
            if other != k:
                require_same(shape[other], part.shape[other], "concatenate")
        shape[k] += part.shape[k]
    texts = ", ".join(text_of(part, dtype) for part in parts)
    text = f"concat({texts}, axis={k})" if len(parts) > 1 else texts
    return array(text, dtype, tuple(shape), layout_of(*parts))


@handles("stack")
def stack(arrays: Any, axis: Any = 0, *, dtype: Any = None) -> Any:
    from ..containers import is_list, stacked
    from ..values import Vector

    if isinstance(arrays, Vector | Array) or end_to_end(arrays) or not (isinstance(arrays, tuple) or is_list(arrays)):
        whole_stack = astype(arrays, dtype_from(dtype, as_array(arrays).dtype))
        return moveaxis(whole_stack, 0, axis)
    parts = [numpy_value(part) for part in static_items(arrays)]
    if not parts or len({ndim(part) for part in parts}) != 1:
        raise Raises(ValueError, "stack needs at least one array, and all with the same shape")
    dtype, shape = dtype_from(dtype, np.result_type(*map(dtype_of, parts))), list(shape_of(parts[0]))
    k = axis_from(axis, len(shape) + 1)
    if not k or len(parts) == 1:
        return moveaxis(stacked(parts, dtype), 0, k) if k else stacked(parts, dtype)
    for part in parts[1:]:
        for a, b in zip(shape, part.shape, strict=True):
            require_same(a, b, "stack")
    shape.insert(k, Int(len(parts)))
    return array(
        f"stack({', '.join(text_of(x, dtype) for x in parts)}, axis={k})", dtype, tuple(shape), layout_of(*parts)
    )


@handles("roll")
def roll(a: Any, shift: Any, axis: Any = None) -> Any:
    view = require_axes(as_array(a), 1, "roll")
    if axis is None and view.ndim > 1:
        return reshape(roll(flattened(view), shift, 0), integers(view.shape))
    shifts, axes = sizes_from(shift), [0] if axis is None else [axis] if is_number(axis) else static_items(axis)
    text = read(view)
    for k in folded(range, folded(np.broadcast_shapes, len(shifts), len(axes))[0]):
        text = f"roll({text}, {shifts[k % len(shifts)]}, axis={axis_from(axes[k % len(axes)], view.ndim)})"
    return array(text, view.dtype, view.shape, layout_of(view))


def pairs_from(given: Any, rank: int) -> list[list[Any]]:
    items = [given] if is_number(given) else static_items(given)
    pairs = [items] if is_number(items[0]) else [static_items(pair) for pair in items]
    if len(pairs) not in (1, rank) or any(len(pair) not in (1, 2) for pair in pairs):
        raise Raises(ValueError, "`pad` needs a number, a pair, or a pair for each axis")
    return [pair * (2 // len(pair)) for pair in pairs * (rank // len(pairs))]


@handles("pad")
def pad(array: Any, pad_width: Any, mode: Any = "constant", *, constant_values: Any = 0) -> Any:
    from ..values import array as new_array

    view, mode = require_axes(as_array(array), 1, "pad"), constant(mode, "the mode")
    if mode not in ("constant", "edge", "wrap", "reflect", "symmetric"):
        raise Refusal(f"`pad` with mode={mode!r} is not supported")
    widths = [shape_from(tuple(pair)) for pair in pairs_from(pad_width, view.ndim)]
    shape = tuple(size + a + b for size, (a, b) in zip(view.shape, widths, strict=True))
    pairs = ", ".join(f"({a}, {b})" for a, b in widths)
    is_uniform = is_number(constant_values)
    option = (
        f"constant_values={text_of(constant_values if is_uniform else False, view.dtype)}"
        if mode == "constant"
        else f'mode="{mode}"'
    )
    result = new_array(f"pad({read(view)}, ({pairs}), {option})", view.dtype, shape, layout_of(view))
    for k, values in enumerate([] if is_uniform else pairs_from(constant_values, view.ndim)):
        sides = slice(None, integer(widths[k][0])), slice(integer(shape[k] - widths[k][1]), None)
        for side, value in zip(sides, values, strict=True):
            assign(get_item(result, (*[slice(None)] * k, side)), value)
    return result


@handles("nonzero")
def places_of(a: Any) -> Any:
    return nonzero(cast(require_axes(as_array(a), 1, "nonzero"), BOOL))


@handles("where")
def where(condition: Any, *choices: Any) -> Any:
    if not choices:
        return places_of(condition)
    if len(choices) != 2:
        raise Raises(ValueError, "either both or neither of x and y should be given")
    a, b = map(as_array, choices)
    dtype = result_type(a, b)
    # NumPy converts a Python integer here as it would an int64.
    a, b = (cast(x, I64) if is_python(x) and dtype_of(x) == I64 and dtype.kind in "iu" else x for x in (a, b))
    return apply("select({0}, {1}, {2})", [as_array(condition), a, b], [BOOL, dtype, dtype], dtype)


@handles("result_type")
def result_type(*values: Any) -> Any:
    return folded(np.result_type, *(example_of(x) if isinstance(x, Array) or is_number(x) else x for x in values))


@handles("ndim")
def ndim(a: Any) -> int:
    return len(shape_of(as_array(a)))


@handles("shape")
def shape(a: Any) -> Any:
    return integers(shape_of(as_array(a)))


@handles("size")
def size(a: Any, axis: Any = None) -> Any:
    sizes = shape_of(as_array(a))
    return integer(product(sizes) if axis is None else sizes[axis_from(axis, len(sizes))])


@handles("isscalar")
def isscalar(element: Any) -> bool:
    return isinstance(element, str) or (is_number(element) and not getattr(element, "is_boxed", False))


@handles("errstate")
def errstate(**settings: Any) -> Any:
    if not set(settings.values()) <= {"ignore", "warn"}:
        raise Refusal("`np.errstate` can only ignore errors or warn of them")
    return Native("errstate")
