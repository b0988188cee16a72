"""Tuples, lists, dicts and ranges: their items, their changes, and the arrays that NumPy makes of them."""

import ast
import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .cells import entries, get_cell, has_cell, set_cell, set_entry, settled
from .elementwise import cast, folded, text_of
from .indexing import basic, checked_index, direction_of, get, item, slice_of
from .integers import ONE, ZERO, Int, equal, pinned, size_of, steps_in, unroll_loops_of
from .memory import contents, may_overlap, note_write, partners
from .merge import Number, is_older, joined_numbers
from .translation import Raises, Refusal, Restart, tr
from .values import (
    F64,
    I64,
    Array,
    Buffer,
    Dict,
    DType,
    List,
    Native,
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
    return type(value) is Dict or (isinstance(value, Object) and isinstance(value.actual, dict))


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


def columns_of(vector: Vector) -> list[Array]:
    return [basic(column_of(column), list(vector.prefix)) for column in vector.columns]


def vector_item(vector: Vector, index: Int) -> Any:
    if len(vector.prefix) < vector.depth:
        return replace(vector, prefix=(*vector.prefix, index))
    items = [as_python(item(x, index), y) for x, y in zip(columns_of(vector), vector.are_python, strict=True)]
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
        return Sequence(columns_of(value)[0].shape[0], lambda k: vector_item(value, k), sources=(value,))
    if isinstance(value, range):
        return range_of(Int(value.start), Int(value.stop), Int(value.step))
    if isinstance(value, Object) and isinstance(value.actual, list | dict):
        numbers = tr.inputs.numbers_of(value) if isinstance(value.actual, list) else None
        if numbers is None:
            return tr.inputs.items_of(value)
        return Sequence(numbers.shape[0], lambda k: as_python(item(numbers, k), is_python(value.actual[0])))
    if isinstance(value, tuple | str | List) or type(value) is Dict:
        return list(
            value if isinstance(value, tuple | str) else value.items if isinstance(value, List) else entries(value)
        )
    if isinstance(value, Native) and value.name == "flat" and (at := value.get):
        return Sequence(value.sources[0].size, lambda k: at(integer(k)), sources=value.sources)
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
        columns = columns_of(value)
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


@dataclass
class Form:
    """Of the items of a list that changes at run time."""

    holds_tuples: bool
    depth: int
    members: list[tuple[Number, int]]
    """The type and rank of each."""


def list_depth(value: Any) -> tuple[int, bool]:
    """How many levels are lists, and whether the numbers in them are Python's."""
    if isinstance(value, Vector):
        return value.depth - len(value.prefix) + 1, value.are_python[0]
    if not is_list(value):
        return 0, is_python(value)
    items = iteration(value)
    depth, are_python = list_depth(items.at(ZERO) if isinstance(items, Sequence) else items[0] if items else 0)
    return depth + 1, are_python


def form_of_item(value: Any) -> Form:
    members = [present(x) for x in (value if isinstance(value, tuple) else [value])]
    if not all(isinstance(x, Array) or is_number(x) or (is_list(x) and x is value) for x in members):
        raise Refusal("a list that changes at run time can hold only numbers, arrays, tuples of those, or such lists")
    types = [(Number(dtype_of(y), list_depth(x)[1]), len(shape_of(y))) for x in members for y in [as_array(x)]]
    return Form(isinstance(value, tuple), list_depth(value)[0], types)


def form_of_vector(vector: Vector) -> Form:
    types = [(Number(x.dtype, y), len(x.shape) - 1) for x, y in zip(vector.columns, vector.are_python, strict=True)]
    return Form(vector.holds_tuples, vector.depth, types)


def common_form(forms: list[Form]) -> Form:
    if len({(x.holds_tuples, x.depth, *(rank for _, rank in x.members)) for x in forms}) > 1:
        raise Refusal("the items of a list that changes at run time must all have one form")
    types = [
        functools.reduce(joined_numbers, [x for x, _ in column])
        for column in zip(*(x.members for x in forms), strict=True)
    ]
    return replace(
        forms[0],
        members=[(Number(x.dtype, x.is_python), rank) for x, (_, rank) in zip(types, forms[0].members, strict=True)],
    )


def learn_form(site: object, form: Form) -> bool:
    """Whether that is news. A list that a branch or loop has chosen has the sites of all that it may be."""
    if isinstance(site, tuple) and all(isinstance(part, tuple) for part in site):
        return any([learn_form(part, form) for part in site])
    old = tr.lessons.get(("vector", site))
    tr.lessons["vector", site] = common_form([old, form]) if old else form
    return bool(site and tr.lessons["vector", site] != old)


def unify_lists(lists: list[Any]) -> None:
    """Restarts with all as lists of one form that can change at run time, if that is possible."""
    items = [item for x in lists if isinstance(x, List) for item in x.items]
    forms = [*map(form_of_item, items), *(form_of_vector(x) for x in lists if isinstance(x, Vector))]
    if forms and learn_form(tuple(x.site for x in lists if x.site), common_form(forms)):
        raise Restart("lists")


def vector_of(columns: list[Array], form: Form, site: object) -> Vector:
    """It takes over the arrays. A buffer's first size is 0 if its others are known, else 1."""
    form = common_form([form, tr.lessons.get(("vector", site), form)])
    buffers = [
        array(text_of(x, own.dtype), own.dtype, x.shape).buffer
        for x, (own, _) in zip(columns, form.members, strict=True)
    ]
    for buffer in buffers:
        buffer.shape, buffer.is_column = (ZERO, *buffer.shape[1:]), True
    return Vector(buffers, [own.is_python for own, _ in form.members], form.holds_tuples, site, form.depth)


def new_list(items: list[Any]) -> List | Vector:
    site = tr.site
    if not (form := tr.lessons.get(("vector", site))):
        return List(items, site)
    buffers = []
    for own, rank in form.members:
        line = tr.define(zeros_text((ZERO,) * (rank + 1), own.dtype), array_type(own.dtype, rank + 1))
        buffers.append(Buffer(str(line.name), own.dtype, (ONE,) * (rank + 1), tr.serial, line, is_column=True))
    vector = Vector(buffers, [own.is_python for own, _ in form.members], form.holds_tuples, site, form.depth)
    for value in items:
        append(vector, value)
    return vector


def is_static_here(container: List) -> bool:
    """Whether it can be changed while compiling: it was made in this very branch or turn."""
    return not container.refusal and tr.is_certain(container.born)


def unroll_around(container: List) -> None:
    """Restarts if unrolling a few turns would let the container be changed while compiling."""
    inner = [outer for outer in tr.constructs if outer.kind != "scope" and outer.mark >= container.born]
    turns = [outer.turns for outer in inner]
    if inner and all(count is not None and not count.terms and count.constant <= FEW_TURNS for count in turns):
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
        if not learn_form(target.site, common_form(list(map(form_of_item, target.items + more)))):
            raise Refusal(target.refusal or "this list cannot be changed here")
        raise Restart("lists")
    own = form_of_vector(target)
    if target.prefix and more:
        number = form_of_item(more[0]).members[0][0]
        if not is_number(more[0]) or len(target.prefix) < len(target.columns[0].shape) - 1:
            raise Refusal("in a list of lists that changes at run time, only the numbers can be assigned")
        forms = [replace(own, members=[(number, own.members[0][1])])]
    else:
        forms = list(map(form_of_item, more))
    if (wider := common_form([own, *forms])) != own:
        if not learn_form(target.site, wider):
            raise Refusal("the type of this list's items does not settle")
        raise Restart("lists")
    return target  # type: ignore[no-any-return]


def note_change(column: Buffer, member: Any = None) -> None:
    """`member` has been put in the list, which holds a copy where Python would share it."""
    note_write(column)
    others = [other for other in partners(tr.sharing.overlapping, column) if other.is_column]
    tr.sharing = replace(tr.sharing, spoilt=tr.sharing.spoilt | frozenset(others))
    note_member(column, member)


def note_member(column: Buffer, member: Any) -> None:
    if isinstance(member, Array | Vector):
        may_overlap(column, member.buffer if isinstance(member, Array) else member.columns[0])
    elif isinstance(member, List):
        member.refusal = "a list that is in another cannot be changed by its own name"


def note_resize(vector: Vector) -> None:
    for construct in tr.constructs:
        construct.resized.update(vector.columns)
    if vector.prefix:
        raise Refusal("the inner lists of a list that changes at run time must keep their length")


def members_of(vector: Vector, value: Any) -> list[tuple[Buffer, Any]]:
    return list(zip(vector.columns, map(present, value if vector.holds_tuples else [value]), strict=True))


def append(target: Any, value: Any) -> None:
    target = changeable(target, [value])
    if isinstance(target, List):
        target.items.append(value)
        return
    note_resize(target)
    for column, given in members_of(target, value):
        member = as_array(given)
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
        note_change(column, given)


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
    note_resize(target)
    size = column_of(target.columns[0]).shape[0]
    place = checked_index(form_of(index), size)
    value = vector_item(target, place)
    value = copied_list(value) if isinstance(value, Vector) else value
    for column in target.columns:
        rest = f"{column.name}[..{place}]"
        tr.emit(f"{column.name} = {rest if place == size - 1 else f'concat({rest}, {column.name}[{place + 1}..])'};")
        note_change(column)
    return value


def mapped(size: Int, at: Callable[[Int], Any], site: object) -> List | Vector:
    """The list of `at(k)`, whose items do not depend on each other."""
    from .maps import tabulated

    forms, mark = [], tr.serial

    def checked(k: Int) -> Any:
        value = present(at(k))
        parts = value if isinstance(value, tuple) else [value]
        # The list would share what it holds with the rest of the function.
        shared = [x for x in parts if not is_number(x) and is_older(x.buffer.root if isinstance(x, Array) else x, mark)]
        if not all(isinstance(x, Array) or is_number(x) or (is_list(x) and x is value) for x in parts) or any(
            map(is_list, shared)
        ):
            raise Restart(("loop", site))
        forms.append((form_of_item(value), shared))
        return value

    value = tabulated((size,), checked, site)[0]
    vector = vector_of(list(value) if isinstance(value, tuple) else [value], forms[-1][0], site)
    for column in vector.columns:
        for member in forms[-1][1]:
            note_member(column, member)
    return vector


def copied_list(value: Any) -> List | Vector:
    if isinstance(value, Vector) and len(value.columns[0].shape) == len(value.prefix) + 1:
        members = [(own, rank - len(value.prefix)) for own, rank in form_of_vector(value).members]
        return vector_of(columns_of(value), Form(value.holds_tuples, 0, members), tr.site)
    items = iteration(value)
    if isinstance(items, list) or (not items.size.terms and items.size.constant <= MOST_UNROLLED):
        return new_list(static_items(items))
    if ("loop", tr.site) in tr.lessons:
        result = new_list([])
        extend(result, items)
        return result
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

    if isinstance(container, frozenset):
        container = tuple(container)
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

    if not index.terms:
        return folded(items.__getitem__, index.constant)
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
            return folded(entries(container).__getitem__, key)
        if has_cell(container, key):
            return settled(get_cell(container, key), key)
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
    return chosen_item(items, index)


def set_item(container: Any, key: Any, value: Any) -> None:
    if is_dict(container):
        key = constant(key, "a dict's key")
        if isinstance(container, Dict):
            set_entry(container, key, value)
        elif key in tr.inputs.items_of(container):
            set_cell(container, key, value, tr.inputs.item(container, key), 0)
        else:
            raise Refusal("a dict of the caller's cannot be given a new key")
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
    if target.depth > len(target.prefix):
        raise Refusal("in a list of lists that changes at run time, only the numbers can be assigned")
    place = checked_index(index, columns_of(target)[0].shape[0], True)
    for column, member in members_of(target, value):
        tr.emit(f"{contents(column)}[{sizes_text((*target.prefix, place))}] = {text_of(member, column.dtype)};")
        note_change(column, member)
