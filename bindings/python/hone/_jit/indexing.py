"""Subscripts of arrays, for reading and for assigning."""

from dataclasses import replace
from typing import Any

import numpy as np

from .boxes import UNCHANGEABLE, is_boxed, viewed
from .elementwise import Masked, broadcast_shape, cast, fitted, identity_of, masked, text_of, truncated
from .integers import ONE, ZERO, Int, atom_of, equal, holds, least, most, not_negative, size_of, steps_in
from .memory import bases, read, subscripted, subscripts, update, write
from .translation import Raises, Refusal, tr
from .values import (
    BOOL,
    I64,
    U64,
    Array,
    Axis,
    Maybe,
    Scalar,
    array,
    as_integer,
    described,
    dtype_of,
    form_of,
    is_integer,
    is_number,
    is_python,
    present,
    scalar,
    shape_of,
)


def wrapped(index: Int, size: Int) -> Int:
    """Counts a negative index from the end. In a kernel only a constant does, so that a stray index is an error."""
    if index.terms and tr.within("kernel") or holds(index):
        return index
    if holds(-index - 1):
        return index + size
    return atom_of(f"select({index.operand} < 0, {index + size}, {index})", reach=size.reach, parts=(index,))


def is_full(view: Array, axis: Axis) -> bool:
    """Whether Hone's own check of an index is the view's."""
    return (
        axis.base is not None
        and view.starts[axis.base] == ZERO
        and axis == Axis(axis.base, view.buffer.shape[axis.base])
    )


def checked_index(index: Int, size: Int, is_checked: bool = False) -> Int:
    place = wrapped(index, size)
    if not size.terms and not index.terms and not 0 <= place.constant < size.constant:
        raise Raises(IndexError, f"index {index} is out of bounds for size {size}")
    # Hone drops its own check with an element that is not used. One that the arguments settle costs nothing to keep.
    is_checked = is_checked and not (place.hint and size.hint) and not tr.is_catching
    if not is_checked and not (holds(place) and holds(size - place - 1)):
        condition = f"0 <= {place.operand} && {place.operand} < {size.operand}"
        tr.require(condition, IndexError, "index {} is out of bounds for size {}", index, size)
    return place


def common_size(bound: Int, size: Int) -> Int:
    """Arrays that are cut at the same computed place mostly have one size, and then so have the pieces."""
    if not size.hint:
        return size
    for other in tr.known.setdefault(("cut", bound), []):
        if equal(other, size):
            return Int(other.constant, other.terms)
    tr.known["cut", bound].append(size)
    return size


def clipped(bound: Int, size: Int, low: Int) -> Int:
    """A slice's bound, within `low` (0, or -1 going down) and `size + low`."""
    if holds(bound):
        if holds(size + low - bound):
            if bound.atom and bound.hint and size.hint and bound.hint.value == size.hint.value:
                equal(bound, size)
            return bound
        return size + low if holds(bound - size - low) else least(bound, common_size(bound, size) + low)
    if holds(-bound - 1):
        return bound + size if holds(bound + size - low) else most(bound + size, low)
    size = common_size(bound, size)
    text = f"clamp(select({bound.operand} < 0, {bound + size}, {bound}), {low}, {size + low})"
    return atom_of(text, lows=[low], highs=[size + low], reach=size.reach, parts=(bound,))


def direction_of(step: Int, what: str) -> bool:
    """Whether the step is negative."""
    if step == ZERO:
        raise Raises(ValueError, f"{what} step must not be zero")
    if holds(step - 1, insists=True) or holds(-step - 1, insists=True):
        return not holds(step - 1, insists=True)
    tr.require(f"{step.operand} != 0", ValueError, f"{what} step must not be zero")
    if holds(-step, insists=True):
        tr.facts += (-step - 1,)
        return True
    message = f"the {what} step {{}} is negative, which must be known when compiling"
    tr.require(f"{step.operand} > 0", NotImplementedError, message, step)
    tr.facts += (step - 1,)
    return False


def form_or(part: Any, usual: Int) -> Int:
    """Of a part of a slice, which may turn out to be None."""
    if not isinstance(part, Maybe):
        return form_of(part)
    return form_of(scalar(f"select({part.flag}, i64({form_of(part.value)}), i64({usual}))", I64))


def slice_of(part: slice, size: Int) -> tuple[Int, Axis]:
    """The first index, and the rest as an axis."""
    if isinstance(part.step, Maybe):
        raise Refusal("whether a slice has a step must be known when compiling")
    step = ONE if part.step is None else form_of(part.step)
    if direction_of(step, "slice"):
        start = size - 1 if part.start is None else clipped(form_or(part.start, size), size, Int(-1))
        stop = Int(-1) if part.stop is None else clipped(form_or(part.stop, -size - 1), size, Int(-1))
        return start, Axis(None, steps_in(start - stop, -step), -step, True)
    start = ZERO if part.start is None else clipped(form_or(part.start, ZERO), size, ZERO)
    stop = size if part.stop is None else clipped(form_or(part.stop, size), size, ZERO)
    return start, Axis(None, not_negative(stop - start) if step == ONE else steps_in(stop - start, step), step)


def basic(view: Array, parts: list[Any]) -> Array:
    """The view for integers, slices and None. It may have no axes."""
    starts, axes, old = list(view.starts), [], iter(view.axes)
    for part in parts:
        if part is None:
            axes.append(Axis(None, ONE))
            continue
        axis = next(old)
        if isinstance(part, slice):
            first, own = slice_of(part, axis.size)
            is_downward = own.is_downward != axis.is_downward
            axes.append(Axis(axis.base, own.size, axis.step * own.step, is_downward))
        else:
            first = checked_index(part, axis.size, is_full(view, axis))
        if axis.base is not None:
            starts[axis.base] += first * (-axis.step if axis.is_downward else axis.step)
            if isinstance(part, slice) and axis.is_downward and not is_downward and not holds(own.size - 1):
                starts[axis.base] = most(least(starts[axis.base], view.buffer.shape[axis.base]), ZERO)
    return Array(view.buffer, tuple(starts), (*axes, *old))


def element(view: Array) -> Any:
    return view if view.ndim else scalar(read(view), view.dtype)


def item(view: Array, index: Int) -> Any:
    return element(basic(view, [index]))


def nonzero(mask: Array) -> tuple[Array, ...]:
    flat = read(mask) if mask.ndim == 1 else f"reshape({read(mask)}, {mask.size})"
    places = tr.let(f"iota({mask.size})[{flat}]")
    shape, found, stride = (size_of(f"len({places})"),), [], ONE
    for k in reversed(range(mask.ndim)):
        text = places if stride == ONE else f"{places} / {stride.operand}"
        found.append(array(f"{text} % {mask.shape[k].operand}" if k else text, I64, shape))
        tr.known["in range", found[-1].buffer] = True
        stride = stride * mask.shape[k]
    return tuple(found[::-1])


def require_mask_shape(mask: Array, shape: tuple[Int, ...], may_be_empty: bool = False) -> None:
    for own, size in zip(mask.shape, shape, strict=False):
        if not equal(own, size):
            message = "boolean index did not match indexed array: its size is {} against {}"
            excuse = f" || i64({own}) == 0" * may_be_empty
            tr.require(f"i64({own}) == {size.operand}{excuse}", IndexError, message, own, size)


def parts_of(view: Array, key: Any) -> list[Any]:
    """A slice, None, an Int or an array of integers for each axis. An Ellipsis stays if it stands for none."""
    from .containers import as_array

    given = []
    for part in key if isinstance(key, tuple) else (key,):
        part = as_integer(present(part), IndexError, "is not a valid index")
        if is_number(part) and dtype_of(part) == BOOL:
            raise Refusal("a single bool as an index is not supported")
        if is_integer(part):
            part = form_of(part)
        elif not (part is None or part is ... or isinstance(part, slice)):
            if not is_number(part):
                part = as_array(part, is_index=True)
            if not isinstance(part, Array) or part.dtype.kind not in "biu":
                raise Raises(IndexError, f"{described(part)} is not a valid index")
        given.append(part)
    widths = [0 if x is None or x is ... else x.ndim if isinstance(x, Array) and x.dtype == BOOL else 1 for x in given]
    if sum(widths) > view.ndim:
        raise Raises(IndexError, f"too many indices for array: it has {view.ndim} axes, but {sum(widths)} were indexed")
    if sum(part is ... for part in given) > 1:
        raise Raises(IndexError, "an index can only have a single ellipsis ('...')")
    parts: list[Any] = []
    used = 0
    for part, width in zip(given, widths, strict=True):
        if part is ...:
            width = view.ndim - sum(widths)
            parts += [slice(None)] * width or [...]
        elif isinstance(part, Array) and part.dtype == BOOL:
            require_mask_shape(part, view.shape[used:], may_be_empty=True)
            parts += nonzero(part)
        else:
            parts.append(part)
        used += width
    return parts + [slice(None)] * (view.ndim - used)


def picks_text(indices: Array, shape: tuple[Int, ...], size: Int) -> str:
    is_plain = indices.dtype.kind == "u" or ("in range", indices.buffer) in tr.known or tr.within("kernel")
    text = text_of(fitted(indices, shape), U64 if indices.dtype == U64 else I64)
    if is_plain:
        return text
    name = tr.let(text)
    return f"select({name} < 0, {name} + {size.operand}, {name})"


def advanced(view: Array, parts: list[Any]) -> tuple[Array, list[str], tuple[Int, ...]]:
    """The view that the slices leave, Hone's subscripts for it, and the shape that they give."""
    group = [k for k, part in enumerate(parts) if isinstance(part, Int | Array)]
    is_split = group[-1] - group[0] >= len(group)
    if is_split and all(isinstance(part, Int | Array) or part is ... for part in parts[group[0] : group[-1]]):
        raise Refusal("an ellipsis that stands for no axes between arrays of indices is not supported")
    parts = [part for part in parts if part is not ...]
    view = basic(view, [slice(None) if isinstance(part, Int | Array) else part for part in parts])
    picked = broadcast_shape(*(part.shape for part in parts if isinstance(part, Array)))
    texts, first = [], None
    kept: list[Int] = []
    for part, size in zip(parts, view.shape, strict=True):
        if isinstance(part, Int | Array):
            first = len(kept) if first is None else first
            texts.append(picks_text(part, picked, size) if isinstance(part, Array) else str(wrapped(part, size)))
        else:
            kept.append(size)
            texts.append("..")
    first = 0 if is_split else first
    return view, texts, (*kept[:first], *picked, *kept[first:])


def lone_mask(view: Array, key: Any) -> Array | None:
    key = key[0] if isinstance(key, tuple) and len(key) == 1 else key
    if not isinstance(key, Array) or key.dtype != BOOL or key.ndim != view.ndim:
        return None
    require_mask_shape(key, view.shape)
    return key


def compacted(view: Array, mask: Array) -> Any:
    identity = identity_of(read(mask))
    name = tr.let(f"{tr.let(read(view))}[{read(mask)}]")
    if ("count", identity) not in tr.known:
        tr.known["count", identity] = size_of(f"i64(sum({read(mask)}))")
    result = array(name, view.dtype, (tr.known["count", identity],))
    # The derivative of an element that is left out might be NaN, which `select` would let through.
    if not tr.inputs.may_be_differentiated and not any(outer.site == "derivative" for outer in tr.constructs):
        tr.known["masked", result.buffer] = Masked(mask, identity, view)
    return result


def get(view: Array, key: Any) -> Any:
    if mask := lone_mask(view, key):
        return compacted(view, mask)
    parts = parts_of(view, key)
    if not any(isinstance(part, Array) for part in parts):
        result = element(basic(view, [part for part in parts if part is not ...]))
        if isinstance(result, Scalar) and any(part is ... for part in parts):
            return viewed(result, view)
        return result
    view, texts, shape = advanced(view, parts)
    source = tr.let(read(view)) if len(bases(view)) < view.ndim or not view.is_whole else read(view)
    is_in_order = len(shape) == 1 or (view.ndim == 1 and all(x.ndim == 1 for x in parts if isinstance(x, Array)))
    return array(subscripted(source, texts), view.dtype, shape, frozenset() if is_in_order else None)


def stored(value: Any, view: Array, shape: tuple[Int, ...]) -> tuple[str, int]:
    """The text and rank of a value that is assigned to a place of this shape."""
    from .containers import as_array

    value = as_array(value, view.dtype)
    if dtype_of(value).kind == "c" and view.dtype.kind != "c" and is_number(value):
        raise Raises(TypeError, f"a complex number cannot be assigned to an array of {view.dtype}")
    if not shape and isinstance(value, Array):
        raise Raises(ValueError, "setting an array element with a sequence")
    while len(shape_of(value)) > len(shape):
        if not equal(value.shape[0], ONE):
            message = "could not broadcast an array with an extra axis of size {}"
            tr.require(f"i64({value.shape[0]}) == 1", ValueError, message, value.shape[0])
        value = item(value, ZERO)
    if is_number(value) and view.dtype.kind == "i" and dtype_of(value).kind in "iuf":
        # NumPy takes a scalar of another type for a Python number, which must fit.
        if not isinstance(value, Scalar):
            value = np.asarray(value).item() if isinstance(value, np.generic) else value
        elif not value.is_boxed and not np.can_cast(value.dtype, view.dtype):
            value = truncated(value) if value.dtype.kind == "f" else replace(cast(value, I64), is_python=True)
    return text_of(fitted(value, shape, is_checked=False), view.dtype), len(shape_of(value))


def assign(view: Array, value: Any) -> None:
    if is_boxed(view):
        raise Refusal(UNCHANGEABLE)
    write(view, *stored(value, view, view.shape))


def put(view: Array, key: Any, value: Any) -> None:
    value = present(value)
    # Through a mask or an array of indices, NumPy casts its own scalars without a check.
    picked = cast(value, view.dtype) if is_number(value) and not is_python(value) else value
    if mask := lone_mask(view, key):
        part = masked(value)
        if is_number(value) or (part and part.identity == identity_of(read(mask))):
            text = text_of(part.dense, view.dtype) if part else stored(picked, view, ())[0]
            write(view, f"select({read(mask)}, {text}, {read(view)})", view.ndim)
            return
    parts = parts_of(view, key)
    if not any(isinstance(part, Array) for part in parts):
        place = basic(view, [part for part in parts if part is not ...])
        is_same = isinstance(value, Array) and (value.buffer, value.starts, value.axes) == (
            place.buffer,
            place.starts,
            place.axes,
        )
        if not is_same:
            assign(place, value)
        return
    view, texts, shape = advanced(view, parts)
    text = stored(picked, view, shape)[0]
    own = subscripts(view)
    if ".." not in texts and set(own) == {".."} and len(bases(view)) == view.ndim == len(own):
        update(view.buffer, f"[{', '.join(at for _, at in sorted(zip(bases(view), texts, strict=True)))}] = {text};")
        return
    if bases(view) == list(range(len(own))) == list(range(view.ndim)) and all(
        ".." in (a, b) for a, b in zip(own, texts, strict=True)
    ):
        update(
            view.buffer,
            f"{subscripted('', [a if b == '..' else b for a, b in zip(own, texts, strict=True)])} = {text};",
        )
        return
    copy = tr.define(read(view), is_var=True).name
    tr.emit(f"{subscripted(str(copy), texts)} = {text};")
    write(view, str(copy), view.ndim)
