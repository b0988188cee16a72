"""What a variable must be able to hold, if several values may reach it."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .cells import has_cell
from .code import born
from .inputs import is_same_number
from .integers import LIMIT, ZERO, Hint, Int, combined, equal, fixed, proves
from .translation import Restart, tr
from .values import (
    I64,
    PYTHON_TYPES,
    U64,
    UNBOUND,
    Array,
    Buffer,
    Closure,
    Dict,
    DType,
    List,
    Maybe,
    Native,
    Scalar,
    Sequence,
    Snapshot,
    Stream,
    Text,
    Unusable,
    Value,
    Vector,
    described,
    dtype_of,
    form_of,
    is_number,
    is_python,
)


def identical(a: Any, b: Any) -> bool:
    if a is b or type(a) is not type(b):
        return a is b
    if isinstance(a, Scalar):
        return all(getattr(a, x) == getattr(b, x) for x in ("text", "dtype", "is_python", "is_boxed", "mixed"))
    if isinstance(a, Array):
        return (a.buffer, a.starts, a.axes) == (b.buffer, b.starts, b.axes)
    if isinstance(a, tuple):
        return len(a) == len(b) and all(map(identical, a, b))
    return is_same_number(a, b) if is_number(a) else isinstance(a, str | np.dtype) and a == b


def parts_of(value: Any) -> list[Any]:
    if isinstance(value, tuple | List | Dict):
        return list(
            value if isinstance(value, tuple) else value.items.values() if isinstance(value, Dict) else value.items
        )
    if isinstance(value, slice):
        return [value.start, value.stop, value.step]
    if isinstance(value, Sequence | Native | Text):
        return list(value.parts if isinstance(value, Text) else value.sources)
    return [value.value] if isinstance(value, Maybe) else [value.source] if isinstance(value, Stream) else []


def is_older(value: Any, mark: int) -> bool:
    """Whether it was there before the construct that began at this mark, and so still is after it."""
    if isinstance(value, Scalar | Maybe):
        return born(value.text if isinstance(value, Scalar) else value.flag) <= mark
    if isinstance(value, Array):
        forms = [*value.starts, *value.shape, *(axis.step for axis in value.axes)]
        return value.buffer.born <= mark and all(form.born <= mark for form in forms)
    if isinstance(value, List | Dict | Sequence | Stream | Native | Buffer):
        return value.born <= mark
    if isinstance(value, Vector):
        return value.columns[0].born <= mark and all(index.born <= mark for index in value.prefix)
    if isinstance(value, Closure):
        return value.frame.mark <= mark and is_older(tuple(value.defaults.values()), mark)
    return all(is_older(part, mark) for part in parts_of(value))


def buffers_in(value: Any, found: set[Buffer], seen: set[int]) -> set[Buffer]:
    if id(value) in seen or not isinstance(value, Value | tuple):
        return found
    seen.add(id(value))
    if isinstance(value, Scalar) and value.box:
        found.add(value.box)
    if isinstance(value, Array | Vector):
        found.update([value.buffer.root] if isinstance(value, Array) else value.columns)
    inner = [*value.frame.values.values(), *value.defaults.values()] if isinstance(value, Closure) else parts_of(value)
    for part in inner:
        buffers_in(part, found, seen)
    return found


@dataclass(eq=False)
class Same:
    value: Any

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Same) and identical(self.value, other.value)


@dataclass
class Number:
    dtype: DType
    is_python: bool
    is_natural: bool = False
    reach: Hint | None = None
    constants: tuple[int, ...] = field(default=(), compare=False)
    """Python's integers that it must hold."""
    narrow: DType | None = None
    """Its type on the paths where it is not Python's integer, if there are both kinds."""
    is_untold: bool = False
    """No flag can say which."""
    is_boxed: bool = False


def number_kind(value: Any) -> Number:
    kind = Number(dtype_of(value), is_python(value))
    if isinstance(value, Scalar):
        kind.narrow, kind.is_boxed = value.mixed.dtype if value.mixed else None, value.is_boxed
        kind.is_untold = value.mixed is not None and value.mixed.flag is None
    if kind.dtype == I64 and not (type(value) is int and abs(value) >= LIMIT):
        kind.is_natural, kind.reach = proves(form_of(value)), form_of(value).reach
        kind.constants = (value,) * (type(value) is int)
    return kind


@dataclass
class Elements:
    """An array of its own. A size is None where the paths differ."""

    dtype: DType
    shape: tuple[Int | None, ...]
    layout: frozenset[str] | None


@dataclass
class View:
    """Views of one buffer, which differ at most in where they start and end."""

    like: Array = field(compare=False)
    starts: tuple[Int | None, ...]
    shape: tuple[Int | None, ...]


@dataclass
class Members:
    form: tuple[Any, ...]
    """The type, and what else it takes to make one."""
    kinds: list[Any]
    lists: list[Any] = field(default_factory=list, compare=False)
    """The lists that it is the kind of."""


@dataclass
class OneOf:
    options: tuple[str, ...]


@dataclass
class Optional:
    absent: Any
    kind: Any


@dataclass
class Conflict:
    reason: str = field(compare=False)


def kind_of(value: Any, mark: int) -> Any:
    return Same(value) if is_older(value, mark) else widened(value, mark)


def widened(value: Any, mark: int) -> Any:
    if is_number(value):
        if isinstance(value, Scalar) and value.box:
            return Conflict("it is a view without axes; take a `.copy()` of it")
        return number_kind(value)
    if isinstance(value, Array):
        shape = tuple(size if size.born <= mark else None for size in value.shape)
        if value.buffer.born <= mark and all(axis.step.born <= mark for axis in value.axes):
            return View(value, tuple(start if start.born <= mark else None for start in value.starts), shape)
        return Elements(value.dtype, shape, value.buffer.layout if value.is_whole else None)
    if isinstance(value, tuple | List | Dict | slice):
        if isinstance(value, Dict) and any(has_cell(value, key) for key in value.items):
            return Conflict("it is changed in a branch or a loop, and also chosen by one")
        if isinstance(value, List) and value.cells:
            raise Restart(("no cells", value.site))
        form = (
            tuple if isinstance(value, Snapshot) else type(value),
            getattr(value, "kind", None),
            *(value.items if isinstance(value, Dict) else ()),
        )
        return Members(
            form, [kind_of(part, mark) for part in parts_of(value)], [value] if isinstance(value, List) else []
        )
    if isinstance(value, Vector) and value.copy_of:
        raise Restart(("unpacked", id(value.copy_of.actual)))
    if isinstance(value, Vector) and not value.prefix:
        columns = [Elements(x.dtype, (None,) * len(x.shape), None) for x in value.columns]
        return Members((Vector, value.holds_tuples, value.depth, *value.are_python), columns, [value])
    if isinstance(value, str) or (isinstance(value, Text) and value.options):
        return OneOf((value,) if isinstance(value, str) else value.options)
    if isinstance(value, Maybe):
        return Optional(value.absent, kind_of(value.value, mark))
    return Conflict(
        value.reason if isinstance(value, Unusable) else f"which {described(value)[18:]} it is depends on the data"
    )


def joined_numbers(a: Number, b: Number) -> Number:
    kind = replace(common_number(a, b), is_boxed=a.is_boxed or b.is_boxed)
    own = [x.narrow or x.dtype for x in (a, b) if not x.is_python]
    if own and kind.dtype.kind in "iu" and any(x.narrow or (x.is_python and x.dtype == I64) for x in (a, b)):
        narrow = np.result_type(*own)
        if narrow.kind in "iu" and narrow != I64 and (narrow != U64 or kind.dtype == U64):
            kind.narrow, kind.is_untold = narrow, a.is_untold or b.is_untold
    return kind


def common_number(a: Number, b: Number) -> Number:
    if a.is_python and not b.is_python:
        a, b = b, a
    dtype = np.result_type(a.dtype, PYTHON_TYPES[b.dtype.kind](0) if b.is_python and not a.is_python else b.dtype)
    constants = a.constants + b.constants
    if dtype.kind in "iu" and not all(np.iinfo(dtype).min <= x <= np.iinfo(dtype).max for x in constants):
        dtype = I64
    # Nor need one fit that is computed from the arguments.
    if dtype.kind in "iu" and dtype != U64 and b.is_python and b.reach and not b.constants:
        dtype = I64
    tr.has_widened |= dtype.kind == "f" and not a.dtype.kind == b.dtype.kind == "f"
    if dtype != I64:
        return Number(dtype, a.is_python)
    reaches = [fixed(1) if x.dtype.kind == "b" else x.reach for x in (a, b)]
    is_natural = all(x.is_natural or x.dtype.kind in "bu" for x in (a, b))
    reach = reaches[0] if reaches[0] == reaches[1] else combined("max({}, {})", max, *reaches)
    return Number(dtype, a.is_python, is_natural, reach, tuple(set(constants)))


def common(a: tuple[Int | None, ...], b: tuple[Int | None, ...]) -> tuple[Int | None, ...]:
    return tuple(x if x is not None and y is not None and equal(x, y) else None for x, y in zip(a, b, strict=True))


def summary(kind: Any) -> str:
    if isinstance(kind, Elements):
        return f"an array with {len(kind.shape)} ax{'i' if len(kind.shape) == 1 else 'e'}s"
    if isinstance(kind, Number | OneOf):
        return "a number" if isinstance(kind, Number) else "a string"
    return "a list" if kind.form[0] is Vector else f"a {kind.form[0].__name__.lower()} of {len(kind.kinds)}"


def without(absent: Any, kind: Any) -> Any:
    """The kind of the other values, or None if there are none."""
    if isinstance(kind, Optional) and kind.absent is absent:
        return kind.kind
    return None if isinstance(kind, Same) and kind.value is absent else kind


def joined(a: Any, b: Any, mark: int) -> Any:
    if a is None or b is None or a == b:
        return b if a is None else a
    a, b = (widened(x.value, mark) if isinstance(x, Same) and isinstance(x.value, Maybe) else x for x in (a, b))
    for absent in (UNBOUND, None):
        rest = [without(absent, x) for x in (a, b)]
        if rest[0] is not a or rest[1] is not b:
            return Optional(absent, joined(rest[0], rest[1], mark))
    a, b = (widened(x.value, mark) if isinstance(x, Same) else x for x in (a, b))
    if isinstance(a, View) and isinstance(b, View) and a.like.buffer is b.like.buffer:
        forms = [[replace(axis, size=ZERO) for axis in x.like.axes] for x in (a, b)]
        if forms[0] == forms[1]:
            return View(a.like, common(a.starts, b.starts), common(a.shape, b.shape))
    a, b = (
        Elements(x.like.dtype, x.shape, x.like.buffer.layout if x.like.is_whole else None) if isinstance(x, View) else x
        for x in (a, b)
    )
    if isinstance(a, Conflict) or isinstance(b, Conflict):
        return a if isinstance(a, Conflict) else b
    if isinstance(a, Number) and isinstance(b, Number):
        return joined_numbers(a, b)
    if isinstance(a, Elements) and isinstance(b, Elements) and len(a.shape) == len(b.shape):
        layout = None if a.layout is None or b.layout is None else a.layout | b.layout
        return Elements(np.result_type(a.dtype, b.dtype), common(a.shape, b.shape), layout)
    if isinstance(a, OneOf) and isinstance(b, OneOf):
        return OneOf(tuple(dict.fromkeys(a.options + b.options)))
    if isinstance(a, Members) and isinstance(b, Members):
        is_alike = (a.form, len(a.kinds)) == (b.form, len(b.kinds))
        if a.lists and b.lists and (not is_alike or (a.form[0] is Vector and a.kinds != b.kinds)):
            from .lists import unify_lists

            unify_lists(a.lists + b.lists)
        elif is_alike:
            return Members(
                a.form, [joined(x, y, mark) for x, y in zip(a.kinds, b.kinds, strict=True)], a.lists + b.lists
            )
    return Conflict(f"it is {summary(a)} on one path and {summary(b)} on another")


def without_reach(kind: Any) -> Any:
    """A loop's numbers may grow without bound."""
    if isinstance(kind, Optional):
        return replace(kind, kind=without_reach(kind.kind))
    if isinstance(kind, Members):
        return replace(kind, kinds=[*map(without_reach, kind.kinds)])
    return replace(kind, reach=None) if isinstance(kind, Number) else kind


def has_conflict(kind: Any) -> bool:
    inner = kind.kinds if isinstance(kind, Members) else [kind.kind] if isinstance(kind, Optional) else []
    return isinstance(kind, Conflict) or any(map(has_conflict, inner))
