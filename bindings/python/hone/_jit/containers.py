"""Tuples, lists, dicts and ranges: their items, their changes, and the arrays that NumPy makes of them."""

import ast
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from .elementwise import cast, folded, text_of
from .indexing import checked_index, direction_of, get, item, slice_of
from .integers import ONE, ZERO, Int, equal, pinned, size_of, steps_in, unroll_loops_of
from .memory import contents, may_overlap, note_write
from .merge import Number, joined_numbers
from .translation import Raises, Refusal, Restart, tr
from .values import (
    F64,
    I64,
    Array,
    Buffer,
    Dict,
    DType,
    List,
    Object,
    Scalar,
    Sequence,
    Vector,
    array,
    array_type,
    constant,
    described,
    dtype_of,
    form_of,
    integer,
    is_constant,
    is_number,
    is_python,
    literal,
    present,
    shape_of,
    sizes_text,
    zeros_text,
)

MOST_UNROLLED = 256
FEW_TURNS = 12
RAGGED = "the arrays in a list that grows at run time must have one shape, but an axis has the sizes {} and {}"


def is_list(value: Any) -> bool:
    return isinstance(value, List | Vector) or (isinstance(value, Object) and isinstance(value.actual, list))


def is_dict(value: Any) -> bool:
    return isinstance(value, Dict) or (isinstance(value, Object) and isinstance(value.actual, dict))


def as_python(value: Any, is_python: bool = True) -> Any:
    """A NumPy scalar's `item()`."""
    if not is_python:
        return value
    if not isinstance(value, Scalar):
        return value.item() if isinstance(value, np.generic) else value
    if value.dtype.kind in "iu":
        if value.dtype == np.uint64:
            tr.require(f"i64({value.text}) >= 0", OverflowError, "this Python integer needs more than 63 bits")
        return integer(form_of(value))
    wide = cast(value, np.dtype({"b": "?", "f": "f8", "c": "c16"}[value.dtype.kind]))
    return replace(wide, is_python=True, is_boxed=False)


def range_of(start: Int, stop: Int, step: Int) -> Sequence:
    is_downward = direction_of(step, "range")
    size = steps_in(start - stop, -step) if is_downward else steps_in(stop - start, step)
    return Sequence(size, lambda k: integer(start + k * step), (start, stop, step), is_downward=is_downward)


def column_of(buffer: Buffer) -> Array:
    """A run-time list's column as it is now."""
    if ("column", buffer) not in tr.known:
        name = contents(buffer)
        inner = buffer.shape[1:] if buffer.shape[0] == ZERO else [None] * (len(buffer.shape) - 1)
        shape = tuple(size or size_of(f"len({name}, axis={k})") for k, size in enumerate([None, *inner]))
        view = tr.known["column", buffer] = array(name, buffer.dtype, shape)
        view.buffer.refusal = "an array in a list that grows at run time cannot be changed"
        if len(shape) > 1:
            may_overlap(view.buffer, buffer)
    return tr.known["column", buffer]  # type: ignore[no-any-return]


def vector_item(vector: Vector, index: Int) -> Any:
    items = [as_python(item(column_of(x), index), y) for x, y in zip(vector.columns, vector.are_python, strict=True)]
    return tuple(items) if vector.holds_tuples else items[0]


def iteration(value: Any) -> list[Any] | Sequence:
    """Its items; a list of them if their number is fixed."""
    value = present(value)
    if isinstance(value, Sequence):
        if value.is_iterator:
            if value.sources[:1] == ("used",) or any(x.kind == "loop" and x.mark >= value.born for x in tr.constructs):
                raise Refusal("an iterator can be used only once")
            fresh, value.sources = replace(value, is_iterator=False), ("used", *value.sources)
            return fresh
        return value
    if isinstance(value, Array):
        return Sequence(value.shape[0], lambda k: item(value, k), sources=(value,))
    if isinstance(value, Vector):
        return Sequence(column_of(value.columns[0]).shape[0], lambda k: vector_item(value, k), sources=(value,))
    if isinstance(value, range):
        return range_of(Int(value.start), Int(value.stop), Int(value.step))
    if isinstance(value, Object) and isinstance(value.actual, list | dict):
        numbers = tr.inputs.numbers_of(value) if isinstance(value.actual, list) else None
        if numbers is None:
            return tr.inputs.items_of(value)
        return Sequence(numbers.shape[0], lambda k: as_python(item(numbers, k), is_python(value.actual[0])))
    if isinstance(value, tuple | str | List | Dict):
        return list(value if isinstance(value, tuple | str) else value.items)
    if is_number(value) or value is None:
        raise Raises(TypeError, f"{described(value)} is not iterable")
    raise Refusal(f"a loop over {described(value)} is not supported")


def static_items(value: Any, what: str = "the number of items") -> list[Any]:
    items = value if isinstance(value, list) else iteration(value)
    if isinstance(items, list):
        return items
    count = pinned(items.size, what)
    if count > MOST_UNROLLED:
        raise Refusal(f"{what} must be at most {MOST_UNROLLED} here, but is {count}")
    return [items.at(Int(k)) for k in range(count)]


def unpacked(value: Any, count: int) -> list[Any]:
    items = iteration(value)
    if isinstance(items, list):
        if len(items) != count:
            raise Raises(ValueError, f"{len(items)} values to unpack (expected {count})")
        return items
    if not equal(items.size, Int(count)):
        tr.require(f"i64({items.size}) == {count}", ValueError, f"{{}} values to unpack (expected {count})", items.size)
    return [items.at(Int(k)) for k in range(count)]


def length(value: Any) -> Any:
    if is_number(value) or (isinstance(value, Sequence) and value.is_iterator):
        raise Raises(TypeError, f"{described(value)} has no len()")
    items = iteration(value)
    return len(items) if isinstance(items, list) else integer(items.size)


def constant_array(numbers: np.ndarray[Any, Any]) -> Any:
    shape = tuple(map(Int, numbers.shape))
    if not numbers.size:
        return array(zeros_text(shape, numbers.dtype), numbers.dtype, shape)
    text = f"[{', '.join(literal(x, numbers.dtype, k == 0) for k, x in enumerate(numbers.flat))}]"
    return array(text if numbers.ndim == 1 else f"reshape({text}, {sizes_text(shape)})", numbers.dtype, shape)


def plain(value: Any) -> Any:
    """Nested lists of constants as Python's own; else None."""
    if not isinstance(value, tuple | List):
        return value if is_number(value) and is_constant(value) else None
    items = [plain(part) for part in static_items(value)]
    return None if any(part is None for part in items) else items


def stacked(items: list[Any], dtype: DType | None) -> Any:
    items = [as_array(part, dtype) for part in items]
    dtype = np.result_type(*map(dtype_of, items)) if dtype is None else dtype
    shape = shape_of(items[0])
    for part in items[1:]:
        if len(shape_of(part)) != len(shape):
            raise Raises(ValueError, "the parts of the array have different numbers of axes")
        for a, b in zip(shape, shape_of(part), strict=True):
            if not equal(a, b):
                tr.require(
                    f"i64({a}) == {b.operand}", ValueError, "the parts of the array have the sizes {} and {}", a, b
                )
    texts = ", ".join(text_of(part, dtype) for part in items)
    return array(f"stack({texts})" if shape else f"[{texts}]", dtype, (Int(len(items)), *shape))


def as_array(value: Any, dtype: DType | None = None, *, if_empty: DType = F64, keeps_type: bool = False) -> Any:
    """An array or a number stays as it is. Anything else becomes an array, of `dtype` if that is given."""
    value = present(value)
    if isinstance(value, Array) or is_number(value):
        return value
    if isinstance(value, Vector):
        columns = [column_of(column) for column in value.columns]
        result = stacked(columns, dtype) if value.holds_tuples else columns[0]
        if value.holds_tuples:
            result = replace(result, axes=(result.axes[1], result.axes[0], *result.axes[2:]))
        return array(text_of(result, dtype), result.dtype if dtype is None else dtype, result.shape)
    if isinstance(value, Object) and is_list(value) and (numbers := tr.inputs.numbers_of(value)):
        return array(text_of(numbers, dtype), numbers.dtype if dtype is None else dtype, numbers.shape)
    if isinstance(value, range) or (isinstance(value, Sequence) and value.bounds):
        span = iteration(value)
        assert isinstance(span, Sequence) and span.bounds
        start, _, step = span.bounds
        result = array(f"iota({span.size}) * {step.operand} + {start.operand}", I64, (span.size,))
        return result if dtype is None else cast(result, dtype)
    if not (isinstance(value, tuple) or is_list(value)):
        raise Refusal(f"{described(value)} cannot be used as an array")
    if (numbers := plain(value)) is not None:
        return constant_array(folded(np.array, numbers, if_empty if dtype is None and not numbers else dtype))
    return stacked(static_items(value), dtype)


def item_form(items: list[Any], known: Any = None) -> tuple[bool, list[tuple[Number, int]]]:
    """Whether the items are tuples, and the type and rank of each member."""
    for value in items:
        members = [present(x) for x in (value if isinstance(value, tuple) else [value])]
        members = [as_array(x) if is_list(x) else x for x in members]
        if not all(isinstance(x, Array) or is_number(x) for x in members):
            raise Refusal("a list that changes at run time can hold only numbers, arrays, or tuples of those")
        columns = [(Number(dtype_of(x), is_python(x)), len(shape_of(x))) for x in members]
        if known:
            if (known[0], [rank for _, rank in known[1]]) != (isinstance(value, tuple), [rank for _, rank in columns]):
                raise Refusal("the items of a list that changes at run time must all have one form")
            columns = [(joined_numbers(a, b), rank) for (a, rank), (b, _) in zip(known[1], columns, strict=True)]
        known = isinstance(value, tuple), [(Number(x.dtype, x.is_python), rank) for x, rank in columns]
    return known  # type: ignore[no-any-return]


def vector_of(columns: list[Array], are_python: list[bool], holds_tuples: bool, site: object) -> Vector:
    """It takes over the arrays. A buffer's first size is 0 if its others are known, else 1."""
    forms = [(Number(x.dtype, y), x.ndim) for x, y in zip(columns, are_python, strict=True)]
    lesson = tr.lessons.get(("vector", site))
    forms = lesson[1] if lesson and len(lesson[1]) == len(forms) else forms
    buffers = [
        array(text_of(x, form.dtype), form.dtype, x.shape).buffer for x, (form, _) in zip(columns, forms, strict=True)
    ]
    for buffer in buffers:
        buffer.shape = (ZERO, *buffer.shape[1:])
    return Vector(buffers, [form.is_python for form, _ in forms], holds_tuples, site)


def new_list(items: list[Any], site: object = None) -> List | Vector:
    site = site or tr.site
    if ("vector", site) not in tr.lessons:
        return List(items, site)
    holds_tuples, forms = tr.lessons["vector", site]
    buffers = []
    for form, rank in forms:
        line = tr.define(zeros_text((ZERO,) * (rank + 1), form.dtype), array_type(form.dtype, rank + 1))
        buffers.append(Buffer(str(line.name), form.dtype, (ONE,) * (rank + 1), tr.serial, line))
    vector = Vector(buffers, [form.is_python for form, _ in forms], holds_tuples, site)
    for value in items:
        append(vector, value)
    return vector


def is_static_here(container: List | Dict) -> bool:
    """Whether it can be changed while compiling: it was made in this very branch or turn."""
    if container.refusal:
        raise Refusal(container.refusal)
    return all(outer.mark < container.born for outer in tr.constructs if outer.kind != "scope")


def unroll_around(container: List | Dict) -> None:
    """Restarts if unrolling a few turns would let the container be changed while compiling."""
    inner = [outer for outer in tr.constructs if outer.kind != "scope" and outer.mark >= container.born]
    turns = [outer.turns for outer in inner]
    if all(count is not None and not count.terms and count.constant <= FEW_TURNS for count in turns):
        raise Restart(("unroll", inner[0].site))


def changeable(target: Any, more: list[Any], is_needed: bool = False) -> List | Vector:
    """The list, in a form in which it can be changed here."""
    if isinstance(target, Object):
        raise Refusal("a list of the caller's cannot be changed; use an array")
    if isinstance(target, List):
        if is_static_here(target) and not is_needed:
            tr.escaped += more
            return target
        if not is_static_here(target) and not all(map(is_number, target.items + more)):
            unroll_around(target)
        if not target.items + more:
            raise Raises(IndexError, "the list is empty")
        if any(map(is_list, target.items)):
            raise Refusal("a list of lists cannot be changed at run time; use an array")
        raise Restart(("vector", target.site), item_form(target.items + more))
    forms = [(Number(x.dtype, y), len(x.shape) - 1) for x, y in zip(target.columns, target.are_python, strict=True)]
    if (wider := item_form(more, (target.holds_tuples, forms))) != (target.holds_tuples, forms):
        raise Restart(("vector", target.site), wider)
    return target  # type: ignore[no-any-return]


def members_of(vector: Vector, value: Any) -> list[tuple[Buffer, Any]]:
    return list(zip(vector.columns, map(as_array, value if vector.holds_tuples else [value]), strict=True))


def append(target: Any, value: Any) -> None:
    target = changeable(target, [value])
    if isinstance(target, List):
        target.items.append(value)
        return
    for column, member in members_of(target, value):
        name, text, shape = contents(column), text_of(member, column.dtype), shape_of(member)
        if (
            column.shape[0] == ONE
            and column.line
            and not column.is_written
            and all(n.born < column.born for n in shape)
        ):
            column.shape = (ZERO, *shape)
            column.line.text = zeros_text(column.shape, column.dtype)
        is_known = column.shape[0] == ZERO
        for k, size in enumerate(shape, 1):
            if not (is_known and equal(size, column.shape[k])):
                old = f"len({name}, axis={k})"
                excuse = "" if is_known else f"len({name}) == 0 || "
                tr.require(f"{excuse}{old} == {size.operand}", NotImplementedError, RAGGED, old, size)
        row = f"{tr.let(text)}[new]" if shape else f"[{text}]"
        tr.emit(f"{name} = {'' if is_known else f'len({name}) == 0 ? {row} : '}concat({name}, {row});")
        note_write(column)
        if isinstance(member, Array):
            may_overlap(column, member.buffer)


def extend(target: Any, more: Any) -> None:
    from .calls import call
    from .python_library import extend as by_loop

    if more is target:
        more = copied_list(more)
    call(by_loop, [target, more], {})


def pop(target: Any, index: Any = -1) -> Any:
    target = changeable(target, [], not is_constant(index))
    if isinstance(target, List):
        return folded(target.items.pop, index)
    size = column_of(target.columns[0]).shape[0]
    place = checked_index(form_of(index), size)
    value = vector_item(target, place)
    for column in target.columns:
        rest = f"{column.name}[..{place}]"
        tr.emit(f"{column.name} = {rest if place == size - 1 else f'concat({rest}, {column.name}[{place + 1}..])'};")
        note_write(column)
    return value


def mapped(size: Int, at: Callable[[Int], Any], site: object) -> List | Vector:
    """The list of `at(k)`, whose items do not depend on each other."""
    from .maps import tabulated

    value, found = tabulated((size,), at, site)
    columns, members = (value, found) if isinstance(value, tuple) else ((value,), (found,))
    return vector_of(list(columns), [is_python(x) for x in members], isinstance(value, tuple), site)


def copied_list(value: Any) -> List | Vector:
    if isinstance(value, Vector):
        return vector_of([column_of(column) for column in value.columns], value.are_python, value.holds_tuples, tr.site)
    items = iteration(value)
    if isinstance(items, list) or (not items.size.terms and items.size.constant <= MOST_UNROLLED):
        return new_list(static_items(items))
    if ("loop", tr.site) in tr.lessons:
        return new_list(static_items(items))
    return mapped(items.size, items.at, tr.site)


def joined_lists(a: Any, b: Any) -> Any:
    if not isinstance(a, Vector) and not isinstance(b, Vector):
        return new_list(static_items(a) + static_items(b))
    result = copied_list(a)
    extend(result, b)
    return result


def repeated(items: Any, count: Any) -> Any:
    from .integers import not_negative

    if isinstance(items, str):
        return items * constant(count, "the count")
    members, form = static_items(items), form_of(count)
    if is_list(items) and len(members) == 1 and is_number(members[0]) and (form.terms or form.constant > FEW_TURNS):
        return mapped(not_negative(form), lambda _: members[0], tr.site)
    members *= pinned(form, "how often a tuple is repeated")
    return tuple(members) if isinstance(items, tuple) else new_list(members)


def contains(container: Any, value: Any) -> Any:
    from .calls import call
    from .operators import binary, both, negated, truth
    from .python_library import contains as by_loop

    if isinstance(container, str) or is_dict(container):
        return folded(
            lambda: constant(value, "the key") in (container if isinstance(container, str) else static_items(container))
        )
    if isinstance(container, Array):
        return as_python(call(np.any, [binary(ast.Eq, container, value)], {}))
    if not isinstance(container, tuple | List):
        return call(by_loop, [container, value], {})
    absent = True
    for other in static_items(container):
        absent = both(absent, negated(truth(binary(ast.Eq, value, other))))
    return negated(absent)


def chosen_item(items: list[Any], index: Int) -> Any:
    """An item of a fixed list, at a place that is computed."""
    from .expressions import choose
    from .operators import compared

    if items and all(
        is_number(x) and (dtype_of(x), is_python(x)) == (dtype_of(items[0]), is_python(items[0])) for x in items
    ):
        return as_python(item(stacked(items, None), index), is_python(items[0]))
    unroll_loops_of(index)
    if index.hint or not items:
        return folded(items.__getitem__, pinned(index, "the index"))
    place = checked_index(index, Int(len(items)))

    def from_on(k: int) -> Any:
        if k == len(items) - 1:
            return items[k]
        return choose(compared(ast.Eq, place, Int(k)), lambda: items[k], lambda: from_on(k + 1))

    return from_on(0)


def get_item(container: Any, key: Any) -> Any:
    if isinstance(container, Array):
        return get(container, key)
    if is_dict(container):
        key = constant(key, "a dict's key")
        if isinstance(container, Dict):
            return folded(container.items.__getitem__, key)
        if key not in container.actual:
            tr.inputs.items_of(container)
            raise Raises(KeyError, str(key))
        return tr.inputs.item(container, key)
    if is_number(container):
        if is_python(container):
            raise Raises(TypeError, f"{described(container)} is not subscriptable")
        key = key if isinstance(key, tuple) else (key,)
        if not all(part is None or part is ... for part in key):
            raise Raises(IndexError, "invalid index to scalar variable")
        shape = (ONE,) * key.count(None)
        return (
            array(f"fill({sizes_text(shape)}, {text_of(container)})", dtype_of(container), shape)
            if shape
            else container
        )
    items = iteration(container)
    if isinstance(key, slice):
        if isinstance(items, list):
            part = items[slice(*constant((key.start, key.stop, key.step), "a slice of a tuple or list"))]
            return (
                new_list(part) if is_list(container) else tuple(part) if isinstance(container, tuple) else "".join(part)
            )
        first, axis = slice_of(key, items.size)
        step = -axis.step if axis.is_downward else axis.step
        if items.bounds:
            start, step = form_of(items.at(first)), step * items.bounds[2]
            return range_of(start, start + axis.size * step, step)
        return mapped(axis.size, lambda k: items.at(first + k * step), tr.site)
    index = form_of(key)
    if isinstance(items, Sequence):
        return items.at(checked_index(index, items.size))
    return chosen_item(items, index) if index.terms else folded(items.__getitem__, index.constant)


def set_item(container: Any, key: Any, value: Any) -> None:
    if isinstance(container, Dict):
        if not is_static_here(container):
            unroll_around(container)
            raise Refusal("a dict cannot be changed inside a branch or a loop that it was not made in")
        container.items[constant(key, "a dict's key")] = value
        tr.escaped.append(value)
        return
    if not is_list(container) or isinstance(key, slice):
        if isinstance(container, tuple) or (is_number(container) and not getattr(container, "is_boxed", False)):
            raise Raises(TypeError, f"{described(container)} does not support item assignment")
        raise Refusal(f"this assignment to {described(container)} is not supported")
    index = form_of(key)
    if isinstance(container, List) and not all(map(is_number, container.items)):
        unroll_loops_of(index)
    target = changeable(container, [value], bool(index.terms))
    if isinstance(target, List):
        folded(target.items.__setitem__, index.constant, value)
        return
    place = checked_index(index, column_of(target.columns[0]).shape[0], True)
    for column, member in members_of(target, value):
        tr.emit(f"{contents(column)}[{place}] = {text_of(member, column.dtype)};")
        note_write(column)
        if isinstance(member, Array):
            may_overlap(column, member.buffer)
