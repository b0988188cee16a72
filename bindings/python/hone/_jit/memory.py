"""Reads and writes arrays through their views, and keeps buffers that stand for the same memory in step."""

import functools
from dataclasses import replace
from typing import NoReturn

from .. import _arrays
from .code import Line, enclosed
from .integers import ONE, ZERO, Hint, Int, combined, holds, least, most, product
from .translation import Pairs, Raises, Refusal, Restart, tr
from .values import Array, Axis, Buffer, array_type, whole

SPOILT = (
    "this array may share its memory with one that has been changed, in a way that is not known when compiling; "
    "take a `.copy()` where it is made"
)


def step_text(step: Int) -> str:
    """Hone takes the direction from a leading minus sign."""
    return f"i64({step})" if str(step).startswith("-") else str(step)


def range_text(start: Int, axis: Axis, size: Int) -> str:
    stop = start + axis.size
    if axis.step != ONE or axis.is_downward:
        reach = (axis.size - 1) * axis.step + 1
        if not holds(axis.size - 1):
            reach = most(reach, ZERO)
            start = most(least(start, size - 1), Int(-1)) if axis.is_downward else most(least(start, size), ZERO)
        if axis.is_downward:
            return f"{start}..{start - reach} by -{enclosed(step_text(axis.step))}"
        return f"{start}..{start + reach} by {step_text(axis.step)}"
    return f"{'' if start == ZERO else start}..{'' if stop == size else stop}"


def subscripts(view: Array) -> list[str]:
    """One for each axis of the buffer."""
    by_base = {axis.base: axis for axis in view.axes}
    return [
        range_text(start, by_base[k], size) if k in by_base else str(start)
        for k, (start, size) in enumerate(zip(view.starts, view.buffer.shape, strict=True))
    ]


def subscripted(name: str, parts: list[str]) -> str:
    while parts and parts[-1] == "..":
        parts = parts[:-1]
    return f"{name}[{', '.join(parts)}]" if parts else name


def bases(view: Array) -> list[int]:
    return [axis.base for axis in view.axes if axis.base is not None]


def touch(buffer: Buffer) -> None:
    tr.reads.append((buffer, None))
    for construct in tr.constructs:
        construct.touched.add(buffer)


def contents(buffer: Buffer) -> str:
    if buffer.lens:
        return enclosed(buffer.lens.get(read(buffer.lens.parent)))
    if buffer in tr.sharing.spoilt:
        refuse_overlap(SPOILT)
    touch(buffer)
    return buffer.name


def transposed(text: str, order: list[int]) -> str:
    if order == sorted(order):
        return text
    return f"transpose({text}{''.join(f', {k}' for k in order) if len(order) > 2 else ''})"


def read(view: Array) -> str:
    """An expression for its elements, which holds until the next write."""
    order = bases(view)
    text = transposed(subscripted(contents(view.buffer), subscripts(view)), [sorted(order).index(k) for k in order])
    if len(order) == view.ndim:
        return text
    if not order:
        return f"fill({''.join(f'{size}, ' for size in view.shape)}{text})"
    text = subscripted(text, ["new" if axis.base is None else ".." for axis in view.axes])
    return subscripted(
        text, [f"..{axis.size}" if axis.base is None and axis.size != ONE else ".." for axis in view.axes]
    )


def write(view: Array, value: str, rank: int) -> None:
    """Assigns a scalar, or an array of `rank` axes whose sizes are the view's or are known to be 1."""
    order, block = bases(view), tr.block
    if rank and (len(order) < view.ndim or order != sorted(order)):
        value = subscripted(enclosed(value), ["new"] * (view.ndim - rank))
        value = subscripted(value, ["0" if axis.base is None else ".." for axis in view.axes])
        value = transposed(value, [order.index(k) for k in sorted(order)])
    # A slice of a new axis may be empty.
    if sizes := [f"i64({axis.size}) == 1" for axis in view.axes if axis.base is None and axis.size != ONE]:
        tr.emit(f"if {' && '.join(sizes)} {{", body=(block := []))
    with tr.inside(block):
        update(view.buffer, f"{subscripted('', subscripts(view)) or '[..]'} = {value};")


def is_between_threads(buffer: Buffer) -> bool:
    kernel = tr.within("kernel")
    return kernel is not None and buffer.root.born <= kernel.mark + 1


def update(buffer: Buffer, assignment: str) -> None:
    """Emits the statement that starts with the buffer's name and goes on so."""
    if buffer.refusal:
        raise Refusal(buffer.refusal)
    name = contents(buffer)
    if buffer.lens:
        if not buffer.lens.put:
            raise Raises(ValueError, "assignment destination is read-only")
        if is_between_threads(buffer):
            raise Refusal("a kernel can assign to an array and its slices, but not through `reshape`, `view` or `real`")
        name = str(tr.define(name, array_type(buffer.dtype, len(buffer.shape)), is_var=True).name)
    tr.emit(name + assignment)
    if not buffer.lens:
        note_write(buffer)
        share_write(buffer)
    elif buffer.lens.put:
        parent = buffer.lens.parent
        value = buffer.lens.put(read(parent), name)
        if parent.is_whole:
            update(parent.buffer, f" = {value};")
        else:
            write(parent, value, parent.ndim)


def partners(pairs: Pairs, buffer: Buffer) -> list[Buffer]:
    found = [other for pair in pairs if buffer in pair for other in pair if other is not buffer]
    return sorted(found, key=lambda other: (other.born, other.name))


def note_write(buffer: Buffer) -> None:
    tr.forget()
    tr.note_write(buffer, buffer.born)
    buffer.is_written = True
    if buffer.line:
        buffer.line.is_var = True
    for construct in tr.constructs:
        if construct.kind == "lambda" and buffer.born <= construct.mark:
            if construct.site and ("loop", construct.site) not in tr.lessons:
                raise Restart(("loop", construct.site))
            raise Refusal("a function that is mapped or differentiated cannot change an array from outside it")
        construct.written.add(buffer)


def tag_of(buffer: Buffer) -> str:
    """An integer that is the same for two buffers just when they are the same array of NumPy's. 0 equals nothing."""
    if buffer.tag is None:
        if buffer.line is None:
            buffer.tag = f"-{buffer.name[1:]}"
        else:
            buffer.tag, counter, place = tr.name("tag"), tr.counter_for(buffer.born), buffer.line.place
            buffer.line.after += [Line(f"{counter} += 1;", place), Line(counter, place, name=buffer.tag)]
    return buffer.tag


def same_tags(a: Buffer, b: Buffer) -> str:
    if "tags" not in tr.lessons:
        raise Restart("tags")
    return f"{tag_of(a)} == {tag_of(b)} && {tag_of(b)} != 0"


def copy_if_same(target: Buffer, source: Buffer) -> None:
    touch(target)
    assignment = Line(f"{target.name} = {source.name};", tr.place)
    tr.emit(f"if {same_tags(target, source)} {{", body=[assignment])
    note_write(target)


def is_deferred(other: Buffer, buffer: Buffer) -> bool:
    """A loop that only swaps its arrays brings the others up to date once, at its end."""
    loop = tr.within("loop")
    if not loop or not loop.may_defer or other.born > loop.mark or buffer not in loop.carried:
        return False
    loop.deferred.add(other)
    return True


def share_write(buffer: Buffer) -> None:
    for other in partners(tr.sharing.same, buffer):
        if not is_deferred(other, buffer):
            copy_if_same(other, buffer)
    spoilt = partners(tr.sharing.overlapping, buffer)
    if any(other.is_input for other in spoilt):
        refuse_overlap(
            "this changes an array that may be a view of an argument, in a way that is not known when compiling; "
            "take a `.copy()` where it is made, or assign to the argument itself"
        )
    tr.sharing = replace(tr.sharing, spoilt=tr.sharing.spoilt | frozenset(spoilt))


def may_overlap(buffer: Buffer, source: Buffer, spares_lists: bool = False) -> None:
    """Notes that a buffer is a copy of what NumPy might share."""
    root, known = source.root, tr.sharing
    others = [root, *partners(known.same, root), *partners(known.overlapping, root)]
    pairs = {
        frozenset((buffer, other)) for other in others if other is not buffer and not (spares_lists and other.is_column)
    }
    tr.sharing = replace(known, overlapping=known.overlapping | pairs)


def layout_of(*operands: object) -> frozenset[str] | None:
    """Of a result that NumPy lays out like its operands."""
    layout: frozenset[str] = frozenset()
    for view in operands:
        if isinstance(view, Array) and len(order := bases(view)) > 1:
            if view.buffer.layout is None or order != sorted(order):
                return None
            layout |= view.buffer.layout
    return layout


def is_row_major(view: Array) -> bool:
    """Whether NumPy's array is sure to have its elements in order, without gaps."""
    order, full = bases(view), whole(view.buffer).axes
    kept = [axis for axis in view.axes if axis.base is not None]
    if not order:
        return True
    if order[0] + len(order) != len(full) or tuple(kept[1:]) != full[order[0] + 1 :]:
        return False
    if kept[0].step != ONE or kept[0].is_downward or view.buffer.layout is None:
        return False
    return all(tr.inputs.is_row_major(name) for name in sorted(view.buffer.layout))


def strides_of(buffer: Buffer) -> list[Hint | None] | None:
    if buffer.is_input:
        strides = _arrays.strides_of(tr.inputs.actual[buffer.name])
        return [Hint(stride, f"strides({buffer.name})[{k}]") for k, stride in enumerate(strides)]
    if is_row_major(whole(buffer)):
        return [product(buffer.shape[k + 1 :]).hint for k in range(len(buffer.shape))]
    return None


def is_reshaped_in_place(view: Array, shape: tuple[Int, ...] | None) -> bool | None:
    """Whether NumPy's `reshape`, or without a shape its `ravel`, gives a view. None if the arguments do not tell."""
    if is_row_major(view) or (shape and len(bases(view)) == 1):
        return True
    if "strides" not in tr.lessons or (own := strides_of(view.buffer)) is None:
        return None
    steps = [(-axis.step if axis.is_downward else axis.step).hint for axis in view.axes]
    strides = [
        combined("{} * {}", int.__mul__, own[x.base or 0], step) for x, step in zip(view.axes, steps, strict=True)
    ]
    hints = [*(size.hint for size in view.shape), *strides, *(size.hint for size in shape or ())]
    form = f"reshapes({view.ndim}, {', '.join('{}' for _ in hints)})"
    answer = combined(form, functools.partial(_arrays.reshapes_in_place, view.ndim), *hints)
    if answer:
        tr.inputs.assume(f"{answer.python} == {answer.value}", is_about_sizes=False)
    return bool(answer.value) if answer else None


def refuse_overlap(reason: str) -> NoReturn:
    if "strides" not in tr.lessons:
        raise Restart("strides")
    raise Refusal(reason)
