"""What a variable must be able to hold, if several values may reach it."""

import functools
import warnings
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .cells import has_cell
from .code import born
from .inputs import is_same_number
from .integers import LIMIT, ZERO, Hint, Int, combined, equal, fixed, proves
from .translation import Restart, tr
from .typecodes import EXACT, PYTHON, class_of, dtype_for, in_order
from .values import (
    BOOL,
    I64,
    PYTHON_TYPES,
    U64,
    UNBOUND,
    Array,
    Buffer,
    Closure,
    Dict,
    DType,
    Either,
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
    is_mixed,
    is_number,
    is_python,
)


class Row:
    """Stands for the rows of one ragged list, among the forms of values."""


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
    if isinstance(value, Either):
        return list(value.options)
    if isinstance(value, Sequence | Native | Text):
        return list(value.parts if isinstance(value, Text) else value.sources)
    return [value.value] if isinstance(value, Maybe) else [value.source] if isinstance(value, Stream) else []


def is_older(value: Any, mark: int) -> bool:
    """Whether it was there before the construct that began at this mark, and so still is after it."""
    if isinstance(value, Scalar):
        return born(f"{value.text} {value.mixed.code if value.mixed else ''}") <= mark
    if isinstance(value, Maybe | Either):
        return born(value.flag if isinstance(value, Maybe) else value.index) <= mark
    if isinstance(value, Array):
        forms = [*value.starts, *value.shape, *(axis.step for axis in value.axes)]
        return value.buffer.born <= mark and all(form.born <= mark for form in forms)
    if isinstance(value, List | Dict | Sequence | Stream | Native | Buffer):
        return value.born <= mark
    if isinstance(value, Vector):
        indices = [*value.prefix, *(value.within or ())[1:]]
        return value.columns[0].born <= mark and all(index.born <= mark for index in indices)
    if isinstance(value, Closure):
        return value.frame.mark <= mark and is_older(tuple(value.defaults.values()), mark)
    return all(is_older(part, mark) for part in parts_of(value))


def buffers_in(value: Any, found: set[Buffer], seen: set[int]) -> set[Buffer]:
    if id(value) in seen or not isinstance(value, Value | tuple):
        return found
    seen.add(id(value))
    if isinstance(value, Scalar) and value.box:
        found.add(value.box)
    if isinstance(value, List):
        found.add(value.witness)
    if isinstance(value, Array | Vector):
        owner = value.within[0] if isinstance(value, Vector) and value.within else value
        found.update([owner.buffer.root] if isinstance(owner, Array) else owner.columns)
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
    constants: tuple[Any, ...] = field(default=(), compare=False)
    """Python's numbers that it must hold."""
    is_open: bool = field(default=True, compare=False)
    """It may be a number of Python's that is none of those."""
    types: tuple[Any, ...] = ()
    """If it has several."""
    is_zero: bool = False
    """It has several types, and is 0 where it is Python's."""
    is_boxed: bool = False

    @property
    def all_types(self) -> tuple[Any, ...]:
        return self.types or (PYTHON_TYPES[self.dtype.kind] if self.is_python else np.dtype(self.dtype.str).type,)

    @property
    def starts_at_zero(self) -> bool:
        if self.types or not self.is_python:
            return self.is_zero or all(class_of(own) not in PYTHON for own in self.all_types)
        return not self.is_open and all(repr(x) in ("0", "0.0", "False") for x in self.constants)


def number_kind(value: Any) -> Number:
    kind = Number(dtype_of(value), is_python(value), is_boxed=getattr(value, "is_boxed", False))
    if is_mixed(value):
        kind.types, kind.is_zero = value.mixed.types, value.mixed.is_zero
        kind.is_open = not kind.is_zero
    elif not isinstance(value, Scalar) and kind.is_python:
        kind.constants, kind.is_open = (value,), False
    if kind.dtype == I64 and not (type(value) is int and abs(value) >= LIMIT):
        kind.is_natural, kind.reach = proves(form_of(value)), form_of(value).reach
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
class Choice:
    """Arrays of several types or ranks, and perhaps a number, each with a variable of its own."""

    kinds: list[Any]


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
    if isinstance(value, Vector) and value.within and is_older(value.within[0], mark):
        return Members((Row, value.within[0]), [Number(I64, True)])
    if isinstance(value, Vector) and not value.prefix and not value.within:
        columns = [Elements(x.dtype, (None,) * len(x.shape), None) for x in value.columns]
        return Members((Vector, value.form), columns, [value])
    if isinstance(value, str) or (isinstance(value, Text) and value.options):
        return OneOf((value,) if isinstance(value, str) else value.options)
    if isinstance(value, Either):
        return Choice([unviewed(widened(option, mark)) for option in value.options])
    if isinstance(value, Maybe):
        return Optional(value.absent, kind_of(value.value, mark))
    return Conflict(
        value.reason if isinstance(value, Unusable) else f"which {described(value)[18:]} it is depends on the data"
    )


def is_held(number: Any, dtype: DType) -> bool:
    """Exactly."""
    try:
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            return bool(dtype.type(number).item() == number or number != number)
    except OverflowError:
        return False


def common_dtype(a: Number, b: Number) -> DType:
    """One that holds the values of both. Only large integers may not fit it, for which each assignment tests."""
    if a.is_python == b.is_python:
        return np.result_type(a.dtype, b.dtype)
    a, b = (b, a) if a.is_python else (a, b)
    dtype = np.result_type(a.dtype, PYTHON_TYPES[b.dtype.kind](0))
    if b.dtype == BOOL or ((dtype == U64 or not b.is_open) and all(is_held(x, dtype) for x in b.constants)):
        return dtype
    return I64 if dtype.kind in "iu" else np.result_type(dtype, b.dtype)


def joined_numbers(a: Number, b: Number) -> Number:
    kind = Number(common_dtype(a, b), a.is_python and b.is_python, is_boxed=a.is_boxed or b.is_boxed)
    kind.constants = a.constants + tuple(x for x in b.constants if repr(x) not in map(repr, a.constants))
    kind.is_open = a.is_open or b.is_open
    wide = [x for x in kind.constants if type(x) is int and abs(x) > EXACT and kind.dtype.kind in "fc"]
    if len(types := in_order((*a.all_types, *b.all_types, *wide))) > 1:
        kind.types, kind.is_zero = types, a.starts_at_zero and b.starts_at_zero
    if kind.dtype == I64:
        reaches = [fixed(1) if x.dtype.kind == "b" else x.reach for x in (a, b)]
        kind.is_natural = all(x.is_natural or x.dtype.kind in "bu" for x in (a, b))
        kind.reach = reaches[0] if reaches[0] == reaches[1] else combined("max({}, {})", max, *reaches)
    return kind


def first_mixed(first: Any, kind: Number) -> Number:
    """A turn that took the start for any of Python's numbers may have asked for a wider type than later ones need."""
    own = [Number(dtype_for(x), False, is_boxed=kind.is_boxed) for x in kind.types if class_of(x) not in PYTHON]
    return without_reach(functools.reduce(joined_numbers, own, number_kind(first))) if own else kind  # type: ignore[no-any-return]


def common(a: tuple[Int | None, ...], b: tuple[Int | None, ...]) -> tuple[Int | None, ...]:
    return tuple(x if x is not None and y is not None and equal(x, y) else None for x, y in zip(a, b, strict=True))


def summary(kind: Any) -> str:
    kind = kind.kinds[0] if isinstance(kind, Choice) else kind
    if isinstance(kind, Elements):
        return f"an array with {len(kind.shape)} ax{'i' if len(kind.shape) == 1 else 'e'}s"
    if isinstance(kind, Number | OneOf):
        return "a number" if isinstance(kind, Number) else "a string"
    return "a list" if kind.form[0] is Vector else f"a {kind.form[0].__name__.lower()} of {len(kind.kinds)}"


def unviewed(kind: Any) -> Any:
    if not isinstance(kind, View):
        return kind
    return Elements(kind.like.dtype, kind.shape, kind.like.buffer.layout if kind.like.is_whole else None)


def by_width(dtype: DType) -> tuple[int, int]:
    return "buifc".index(dtype.kind), dtype.itemsize


def option_key(option: Any) -> tuple[int, ...]:
    """Of an array or a number, or of the kind of one."""
    return (len(option.shape), *by_width(option.dtype)) if isinstance(option, Array | Elements) else (0,)


def joined_options(kinds: list[Any]) -> Any:
    found: dict[tuple[int, ...], Any] = {}
    for b in kinds:
        a = found.setdefault(option_key(b), b)
        if isinstance(b, Number):
            found[option_key(b)] = joined_numbers(a, b)
        elif a is not b:
            layout = None if a.layout is None or b.layout is None else a.layout | b.layout
            found[option_key(b)] = Elements(b.dtype, common(a.shape, b.shape), layout)
    return Choice([found[key] for key in sorted(found)]) if len(found) > 1 else found.popitem()[1]


def without(absent: Any, kind: Any) -> Any:
    """The kind of the other values, or None if there are none."""
    if isinstance(kind, Optional) and kind.absent is absent:
        return kind.kind
    return None if isinstance(kind, Same) and kind.value is absent else kind


def joined(a: Any, b: Any, mark: int) -> Any:
    # What equal kinds of numbers leave out of their comparison must still be joined.
    if a is None or b is None or (a == b and not isinstance(a, Number | Members | Optional | Choice)):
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
    a, b = unviewed(a), unviewed(b)
    if isinstance(a, Conflict) or isinstance(b, Conflict):
        return a if isinstance(a, Conflict) else b
    if isinstance(a, Number) and isinstance(b, Number):
        return joined_numbers(a, b)
    arrays = [x for own in (a, b) for x in (own.kinds if isinstance(own, Choice) else [own])]
    if all(isinstance(x, Elements | Number) for x in arrays):
        # Other ranks mostly lie on paths that the arguments rule out, so that is tried first.
        if len({option_key(x)[0] for x in arrays}) == 1 or "ranks" in tr.lessons:
            return joined_options(arrays)
        tr.has_met_ranks = True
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
    if isinstance(kind, Members | Choice):
        return replace(kind, kinds=[*map(without_reach, kind.kinds)])
    return replace(kind, reach=None) if isinstance(kind, Number) else kind


def has_conflict(kind: Any) -> bool:
    inner = kind.kinds if isinstance(kind, Members) else [kind.kind] if isinstance(kind, Optional) else []
    return isinstance(kind, Conflict) or any(map(has_conflict, inner))
