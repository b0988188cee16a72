"""The items of tuples, lists, dicts and ranges, and the arrays that NumPy makes of them."""

import itertools
from collections import Counter, defaultdict
from collections.abc import MappingView
from dataclasses import replace
from typing import Any

import numpy as np

from .cells import entries
from .elementwise import cast, folded, text_of
from .holding import with_types
from .indexing import basic, direction_of, item
from .integers import ZERO, Int, atom_of, equal, fixed, pinned, size_of, steps_in
from .kinds import by_width
from .memory import contents, may_overlap, read
from .ragged import row_at, witness_of
from .translation import Raises, Refusal, tr
from .typecodes import dtype_for, integer_text, is_among, wide_among
from .values import (
    BOOL,
    I64,
    UNDECIDED,
    Array,
    Buffer,
    Dict,
    DType,
    Either,
    Entries,
    Instance,
    List,
    Native,
    Object,
    Scalar,
    Sequence,
    Stream,
    Vector,
    array,
    described,
    dtype_of,
    form_of,
    integer,
    is_constant,
    is_number,
    is_python,
    literal,
    present,
    scalar,
    shape_of,
    sizes_text,
    stood_for,
    types_of,
    watched,
    windowed,
    zeros_text,
)

MOST_UNROLLED = 256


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
        form = form_of(value)
        if form.atom and not value.form:
            form.atom.is_element = True
        return integer(form)
    wide = cast(value, np.dtype({"b": "?", "f": "f8", "c": "c16"}[value.dtype.kind]))
    return replace(wide, is_python=True, is_boxed=False, box=None)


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


def members_in(vector: Vector) -> list[tuple[Array, Array | None]]:
    """The column of each member, and any codes of its types."""
    views, kinds = columns_of(vector), vector.form.kinds
    codes = iter(views[len(kinds) :])
    return [(view, next(codes, None) if kind.types else None) for view, kind in zip(views, kinds, strict=False)]


def columns_of(vector: Vector) -> list[Array]:
    if vector.within:
        contents(witness_of(vector))
    views = [column_of(column) for column in vector.slots]
    if vector.window:
        start, stop = (atom_of(scalar(name, I64).text, lows=[ZERO], reach=fixed(1 << 40)) for name in vector.window)
        tr.facts += (stop - start,)
        views = [windowed(view, start, stop) for view in views]
    return [basic(view, list(vector.prefix)) for view in views]


def converted_as(value: Array, dtype: DType) -> Array:
    """A list's array, which is held in a wider type."""
    if value.dtype == dtype:
        return value
    result: Array = array(text_of(value, dtype), dtype, value.shape)
    result.buffer.refusal = value.buffer.refusal
    may_overlap(result.buffer, value.buffer)
    return result


def member_at(view: Array, codes: Array | None, kind: Any, index: Int) -> Any:
    found = item(view, index)
    code = scalar(f"i64({item(codes, index).text})", I64).text if codes else ""
    if not isinstance(found, Array):
        return with_types(as_python(found, kind.is_python), kind, code)
    if not kind.types:
        return found
    types = sorted(kind.types, key=lambda own: by_width(dtype_for(own)))
    place = " + ".join(f"{k} * i64({is_among(code, [own])})" for k, own in enumerate(types) if k)
    return Either(tr.let(place, "i64"), tuple(converted_as(found, dtype_for(own)) for own in types))


def vector_item(vector: Vector, index: Int) -> Any:
    form = vector.form
    if form.row:
        return row_at(vector, form_of(item(columns_of(vector)[0], index)))
    if len(vector.prefix) < form.depth:
        inner = replace(vector, prefix=(*vector.prefix, index))
        is_tuple = form.width and len(inner.prefix) == form.depth
        return tuple(vector_item(inner, Int(k)) for k in range(form.width)) if is_tuple else inner
    items = [member_at(*pair, kind, index) for pair, kind in zip(members_in(vector), form.kinds, strict=True)]
    return tuple(items) if form.holds_tuples else items[0]


def iteration(value: Any) -> list[Any] | Sequence:
    """Its items; a list of them if their number is fixed."""
    value = present(value)
    if isinstance(value, Stream):
        if value.is_used or any(x.kind in ("loop", "lambda") and x.mark >= value.born for x in tr.constructs):
            raise Refusal("an iterator can be used only once; make a list of it")
        columns = [x for own in getattr(value.source, "sources", ()) if isinstance(own, Vector) for x in own.columns]
        value.require_unchanged(*columns, *(own for own, *_ in watched(value)))
        value.is_used = True
        return iteration(value.source)
    if isinstance(value, Sequence):
        return value
    if isinstance(value, Entries):
        return [value.at(key) for key in static_items(value.owner)]
    if isinstance(value, Array):
        return Sequence(value.shape[0], lambda k: item(value, k), sources=(value,))
    if isinstance(value, Vector):
        return Sequence(columns_of(value)[0].shape[0], lambda k: vector_item(value, k), sources=(value,))
    if isinstance(value, range):
        return range_of(Int(value.start), Int(value.stop), Int(value.step))
    if isinstance(value, Object) and isinstance(value.actual, list | dict):
        numbers = tr.inputs.numbers_of(value) if isinstance(value.actual, list) else None
        if numbers is None:
            from .packing import packed_items

            return (isinstance(value.actual, list) and packed_items(value)) or tr.inputs.items_of(value)
        return Sequence(numbers.shape[0], lambda k: as_python(item(numbers, k), is_python(value.actual[0])))
    if isinstance(value, List):
        tr.reads.append((value, None))
    if isinstance(value, tuple | str | bytes | List) or type(value) is Dict:
        return list(
            value
            if isinstance(value, tuple | str | bytes)
            else value.items
            if isinstance(value, List)
            else entries(value)
        )
    if isinstance(value, Native) and value.name == "flat" and (at := value.get):
        return Sequence(value.sources[0].size, lambda k: at(integer(k)), sources=value.sources)
    if isinstance(value, Instance) and stood_for(value.kind) in (set, dict, defaultdict, Counter, MappingView):
        from .instances import method_of

        return iteration(method_of(value, "__iter__").call())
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
    if is_number(value) or isinstance(value, Stream):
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
    items = [as_array(part, dtype, is_index=dtype is None and plain(part) is None) for part in items]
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
    # Hone takes the one argument of `stack` for a list of the parts, if it is written in brackets.
    text = f"[{texts}]" if not shape else f"stack({texts})" if len(items) > 1 else f"fill(1, {texts})"
    return array(text, dtype, (Int(len(items)), *shape))


def leaves_in(value: Any) -> list[tuple[tuple[Any, ...], Any]] | None:
    """For each number or column of a nest of lists: its types, and what tests that it has only some. Else None."""
    if isinstance(value, Vector) and not value.form.row:
        return [
            (kind.all_types, lambda own, k=k: f"all({is_among(codes_text(value, k), own)})")
            for k, kind in enumerate(value.form.kinds)
        ]
    if isinstance(value, tuple | List):
        parts = [leaves_in(part) for part in (value if isinstance(value, tuple) else value.items)]
        return None if None in parts else [leaf for part in parts for leaf in part or []]
    if is_number(value):
        return [(types_of(value), lambda own: is_among(value.mixed.code, own))]
    return None


def codes_text(vector: Vector, member: int) -> str:
    codes = members_in(vector)[member][1]
    return read(codes) if codes else ""


def dtypes_of(value: Any) -> list[DType]:
    """Those that NumPy may give an array of this list, from the narrowest, if that depends on the data."""
    leaves = leaves_in(value) if isinstance(value, tuple | List | Vector) else None
    if not leaves or all(len(types) == 1 for types, _ in leaves):
        return []
    found = {BOOL}
    for own in {frozenset(map(dtype_for, types)) for types, _ in leaves}:
        choices = [x for k in range(len(own)) for x in itertools.combinations(own, k + 1)]
        found = {np.result_type(old, *more) for old in found for more in choices}
    return sorted(found, key=by_width)


def has_dtype(value: Any, dtype: DType) -> str:
    """Whether an array of the list has at most this one."""
    tests = ["true"]
    for types, test in leaves_in(value) or []:
        fits = [own for own in types if np.can_cast(dtype_for(own), dtype)]
        tests += [] if len(fits) == len(types) else [test(fits) if fits else "false"]
    return " & ".join(tests)


def typed_array(value: Any, is_data: bool = True) -> Any:
    """The array of a list, if its dtype depends on the data. Unless it `is_data`, integers are taken for sizes."""
    from .expressions import choose

    dtypes = dtypes_of(value)
    if len(dtypes) < 2 or not (is_data or dtypes[-1].kind in "fc"):
        return value

    def from_on(k: int) -> Any:
        if k == len(dtypes) - 1:
            return as_array(value, dtypes[k])
        test = scalar(has_dtype(value, dtypes[k]), BOOL, True)
        return choose(test, lambda: as_array(value, dtypes[k]), lambda: from_on(k + 1))

    return from_on(0)


def column_array(view: Array, codes: Array | None, kind: Any, dtype: DType | None) -> Any:
    if dtype is None or dtype.kind not in "iu" or not wide_among(kind.types):
        return view
    return array(integer_text(read(view), read(codes) if codes else "", kind.types), I64, view.shape)


def as_array(value: Any, dtype: DType | None = None, *, is_index: bool = False) -> Any:
    """An array or a number stays as it is. Anything else becomes an array, of `dtype` if that is given.

    That of an index only has to hold the items, which spares asking for their types.
    """
    value = present(value)
    if isinstance(value, Array) or is_number(value):
        return value
    if dtype is None and not is_index and (dtypes := dtypes_of(value)):
        dtype = dtypes[-1]
        for other in dtypes[:-1]:
            tr.require(f"!({has_dtype(value, other)})", NotImplementedError, UNDECIDED.format(f"a list of {dtype}"))
    if isinstance(value, Vector) and value.form.row:
        from .maps import tabulated

        return tabulated(
            columns_of(value)[0].shape, lambda k: as_array(vector_item(value, k), dtype, is_index=is_index)
        )[0]
    if isinstance(value, Vector):
        columns = [
            column_array(*pair, kind, dtype) for pair, kind in zip(members_in(value), value.form.kinds, strict=True)
        ]
        result = stacked(columns, dtype) if value.form.holds_tuples else columns[0]
        if value.form.holds_tuples:
            result = replace(result, axes=(result.axes[1], result.axes[0], *result.axes[2:]))
        return array(text_of(result, dtype), result.dtype if dtype is None else dtype, result.shape)
    if isinstance(value, Object) and is_list(value) and (numbers := tr.inputs.numbers_of(value)):
        return array(text_of(numbers, dtype), numbers.dtype if dtype is None else dtype, numbers.shape)
    if isinstance(value, Object) and is_list(value) and isinstance(iteration(value), Sequence):
        from .lists import copied_list

        return as_array(copied_list(value), dtype)
    if isinstance(value, range) or (isinstance(value, Sequence) and value.bounds):
        span = iteration(value)
        assert isinstance(span, Sequence) and span.bounds
        start, _, step = span.bounds
        result = array(f"iota({span.size}) * {step.operand} + {start.operand}", I64, (span.size,))
        return result if dtype is None else cast(result, dtype)
    if not (isinstance(value, tuple) or is_list(value)):
        raise Refusal(f"{described(value)} cannot be used as an array")
    if (numbers := plain(value)) is not None:
        return constant_array(folded(np.array, numbers, I64 if is_index and dtype is None and not numbers else dtype))
    return stacked(static_items(value), dtype)
