"""Joins the values that reach one point along several paths, in variables that each path assigns."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .cells import cells_in, has_cell, resume
from .code import Line, Place, born
from .elementwise import text_of
from .inputs import is_same_number
from .integers import LIMIT, ONE, ZERO, Hint, Int, atom_of, combined, equal, fixed, proves, size_of
from .memory import is_between_threads, partners, tag_of
from .translation import Refusal, Sharing, tr
from .values import (
    I64,
    PYTHON_TYPES,
    UNBOUND,
    Array,
    Buffer,
    Closure,
    Dict,
    DType,
    Instance,
    List,
    Maybe,
    Native,
    Scalar,
    Sequence,
    Snapshot,
    Text,
    Unusable,
    Value,
    Vector,
    array_type,
    described,
    dtype_of,
    form_of,
    integer,
    is_number,
    is_python,
    type_name,
    whole,
    zeros_text,
)


@dataclass
class Edge:
    """A path's end. Its assignments go in `block`."""

    values: dict[str, Any]
    block: list[Line]
    sharing: Sharing
    facts: tuple[Int, ...]
    place: Place


def edge_here(values: dict[str, Any]) -> Edge:
    block: list[Line] = []
    tr.emit("", body=block)
    return Edge(values | tr.cells, block, tr.sharing, tr.facts, tr.place)


def identical(a: Any, b: Any) -> bool:
    if a is b or type(a) is not type(b):
        return a is b
    if isinstance(a, Scalar):
        return (a.text, a.dtype, a.is_python) == (b.text, b.dtype, b.is_python)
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
    return [value.value] if isinstance(value, Maybe) else []


def is_older(value: Any, mark: int) -> bool:
    """Whether it was there before the construct that began at this mark, and so still is after it."""
    if isinstance(value, Scalar | Maybe):
        return born(value.text if isinstance(value, Scalar) else value.flag) <= mark
    if isinstance(value, Array):
        forms = [*value.starts, *value.shape, *(axis.step for axis in value.axes)]
        return value.buffer.born <= mark and all(form.born <= mark for form in forms)
    if isinstance(value, List | Dict | Sequence | Native | Buffer):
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
        if dtype_of(value) != I64 or (type(value) is int and abs(value) >= LIMIT):
            return Number(dtype_of(value), is_python(value))
        return Number(
            I64, is_python(value), proves(form_of(value)), form_of(value).reach, (value,) * (type(value) is int)
        )
    if isinstance(value, Array):
        shape = tuple(size if size.born <= mark else None for size in value.shape)
        if value.buffer.born <= mark and all(axis.step.born <= mark for axis in value.axes):
            return View(value, tuple(start if start.born <= mark else None for start in value.starts), shape)
        return Elements(value.dtype, shape, value.buffer.layout if value.is_whole else None)
    if isinstance(value, tuple | List | Dict | slice):
        if isinstance(value, Dict) and any(has_cell(value, key) for key in value.items):
            return Conflict("it is changed in a branch or a loop, and also chosen by one")
        form = (
            tuple if isinstance(value, Snapshot) else type(value),
            getattr(value, "kind", None),
            *(value.items if isinstance(value, Dict) else ()),
        )
        return Members(
            form, [kind_of(part, mark) for part in parts_of(value)], [value] if isinstance(value, List) else []
        )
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
    if a.is_python and not b.is_python:
        a, b = b, a
    dtype = np.result_type(a.dtype, PYTHON_TYPES[b.dtype.kind](0) if b.is_python and not a.is_python else b.dtype)
    constants = a.constants + b.constants
    if dtype.kind in "iu" and not all(np.iinfo(dtype).min <= x <= np.iinfo(dtype).max for x in constants):
        dtype = I64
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


def joined(a: Any, b: Any, mark: int) -> Any:
    if a is None or a == b:
        return b if a is None else a
    for x, y in ((a, b), (b, a)):
        if isinstance(x, Same) and (x.value is None or x.value is UNBOUND):
            if isinstance(y, Same) and isinstance(y.value, Maybe):
                y = widened(y.value, mark)
            return y if isinstance(y, Optional) and y.absent is x.value else Optional(x.value, y)
    a, b = (widened(x.value, mark) if isinstance(x, Same) and isinstance(x.value, Maybe) else x for x in (a, b))
    if isinstance(a, Optional) or isinstance(b, Optional):
        absent = UNBOUND if any(isinstance(x, Optional) and x.absent is UNBOUND for x in (a, b)) else None
        a, b = (x.kind if isinstance(x, Optional) and x.absent is absent else x for x in (a, b))
        return Optional(absent, joined(a, b, mark))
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
            from .containers import unify_lists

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


class Variable:
    """Holds a value of one kind. `buffers` keeps each path's buffer, from one attempt at a loop to the next."""

    def __init__(self, kind: Any, path: tuple[Any, ...], buffers: dict[Any, Buffer]) -> None:
        self.kind, self.label = kind, path[0] if path[0].isidentifier() else "result"
        self.name = ""
        self.lines: list[Line] = []
        inner = kind.kinds if isinstance(kind, Members) else [kind.kind] if isinstance(kind, Optional) else []
        if isinstance(kind, View):
            inner = [Same(None) if form is not None else Number(I64, True) for form in (*kind.starts, *kind.shape)]
        self.members = [Variable(member, (*path, k), buffers) for k, member in enumerate(inner)]
        if isinstance(kind, Number):
            self.name = self.declare(zeros_text((), kind.dtype), type_name(kind.dtype))
        elif isinstance(kind, Optional | OneOf):
            self.name = self.declare(*(("false", "bool") if isinstance(kind, Optional) else ("i64(0)", "i64")))
        elif isinstance(kind, Elements):
            shape = tuple(ZERO if size is None else size for size in kind.shape)
            name = self.declare(zeros_text(shape, kind.dtype), array_type(kind.dtype, len(shape)))
            self.buffer = buffers.setdefault(path, Buffer(name, kind.dtype, shape, tr.serial))
            self.buffer.name, self.buffer.dtype, self.buffer.layout = name, kind.dtype, kind.layout
            self.buffer.tag = self.declare("i64(0)", "i64") if "tags" in tr.lessons else None

    def declare(self, text: str, type_text: str) -> str:
        name = tr.name(self.label)
        tr.types[name] = type_text
        self.lines.append(Line(text, tr.place, name, is_var=True))
        return name

    def declarations(self) -> list[Line]:
        return self.lines + [line for member in self.members for line in member.declarations()]

    def value(self) -> Any:
        kind, members = self.kind, [member.value() for member in self.members]
        if isinstance(kind, Same | Conflict):
            return kind.value if isinstance(kind, Same) else Unusable(kind.reason)
        if isinstance(kind, Number):
            if kind.dtype != I64:
                return Scalar(self.name, kind.dtype, kind.is_python)
            return integer(atom_of(self.name, lows=[ZERO] * kind.is_natural, reach=kind.reach), kind.is_python)
        if isinstance(kind, Optional):
            return Maybe(self.name, members[0], kind.absent)
        if isinstance(kind, Elements):
            name = self.buffer.name
            self.buffer.shape = tuple(n or size_of(f"len({name}, axis={k})") for k, n in enumerate(kind.shape))
            return whole(self.buffer)
        if isinstance(kind, View):
            forms = [form or form_of(own) for form, own in zip((*kind.starts, *kind.shape), members, strict=True)]
            sizes = forms[len(kind.starts) :]
            tr.facts += tuple(sizes)
            axes = tuple(replace(axis, size=size) for axis, size in zip(kind.like.axes, sizes, strict=True))
            return Array(kind.like.buffer, tuple(forms[: len(kind.starts)]), axes)
        if isinstance(kind, OneOf):
            return Text(kind.options.__getitem__, (Scalar(self.name, I64, True),), kind.options)
        maker, detail, *keys = kind.form
        refusal = "a list, dict or object that was chosen by a branch or a loop cannot be changed"
        if maker is Vector:
            for column in members:
                column.buffer.shape, column.buffer.is_column = (ONE,) * column.ndim, True
            return Vector([x.buffer for x in members], list(keys[1:]), detail, kind.lists[0].site, keys[0])
        if maker is List:
            return List(members, tuple(x.site for x in kind.lists), refusal=refusal)
        if maker in (Dict, Instance):
            return maker(dict(zip(keys, members, strict=True)), refusal=refusal, **({"kind": detail} if detail else {}))
        return tuple(members) if maker is tuple else maker(*members)

    def moves(self, value: Any) -> Iterator[tuple["Variable", Any]]:
        """The plain variables that a path assigns, with their values."""
        kind = self.kind
        if isinstance(kind, Optional):
            is_maybe = isinstance(value, Maybe) and value.absent is kind.absent
            yield self, Scalar(value.flag, np.dtype("?")) if is_maybe else value is not kind.absent
            if value is not kind.absent:
                yield from self.members[0].moves(value.value if is_maybe else value)
        elif isinstance(kind, OneOf):
            table = [kind.options.index(option) for option in getattr(value, "options", [value])]
            yield (
                self,
                table[0] if isinstance(value, str) else Scalar(f"i64({table}[{value.parts[0].text}])", I64, True),
            )
        elif isinstance(value, Vector) and isinstance(kind, Members):
            yield from zip(self.members, map(whole, value.columns), strict=True)
        elif isinstance(kind, Members | View):
            parts = parts_of(value) if isinstance(kind, Members) else [*map(integer, (*value.starts, *value.shape))]
            for member, part in zip(self.members, parts, strict=True):
                yield from member.moves(part)
        elif isinstance(kind, Number | Elements):
            yield self, value


def is_move(variable: Variable, source: Array) -> bool:
    """Whether the variable becomes that very array, and not a copy of a view."""
    return (
        source.is_whole and not (source.buffer.lens or source.buffer.is_column) and source.dtype == variable.kind.dtype
    )


class Junction:
    """The variables at a point where paths meet."""

    def __init__(self, kinds: dict[str, Any], mark: int, buffers: dict[Any, Buffer], keeps_all: bool = False) -> None:
        self.mark = mark
        self.variables = {name: Variable(kind, (name,), buffers) for name, kind in kinds.items()}
        frame = tr.frames[-1]
        self.older = mark if keeps_all else min(frame.mark, mark)
        self.reachable = buffers_in((*frame.held, *tr.escaped, *self.kept_values(list(kinds.values()))), set(), set())

    def kept_values(self, kinds: list[Any]) -> Iterator[Any]:
        for kind in kinds:
            if isinstance(kind, Same | View):
                yield kind.value if isinstance(kind, Same) else kind.like
            elif isinstance(kind, Members | Optional):
                yield from self.kept_values(kind.kinds if isinstance(kind, Members) else [kind.kind])

    def declarations(self) -> list[Line]:
        return [line for variable in self.variables.values() for line in variable.declarations()]

    def values(self) -> dict[str, Any]:
        return {name: variable.value() for name, variable in self.variables.items()}

    def moves(self, edge: Edge) -> list[tuple[Variable, Any]]:
        names = [name for name in self.variables if name in edge.values]
        return [move for name in names for move in self.variables[name].moves(edge.values[name])]

    def keeps(self, buffer: Buffer) -> bool:
        return buffer.born <= self.older or (buffer.born <= self.mark and buffer in self.reachable)

    def sharing(self, edges: list[Edge]) -> Sharing:
        same: set[frozenset[Buffer]] = set()
        overlapping: set[frozenset[Buffer]] = set()
        for edge in edges:
            old = edge.sharing
            same |= {pair for pair in old.same if all(map(self.keeps, pair))}
            overlapping |= {pair for pair in old.overlapping if all(map(self.keeps, pair))}
            moves = [(x.buffer, y.buffer.root, is_move(x, y)) for x, y in self.moves(edge) if isinstance(y, Array)]
            for buffer, root, is_exact in moves:
                alike, near = [root, *partners(old.same, root)], partners(old.overlapping, root)
                kept = [(other, other, True) for other in (*alike, *near) if self.keeps(other)]
                for other, source, is_other_exact in moves + kept:
                    if other is not buffer and source in alike:
                        (same if is_exact and is_other_exact else overlapping).add(frozenset((buffer, other)))
                    if other is not buffer and source in near:
                        overlapping.add(frozenset((buffer, other)))
        spoilt = frozenset(buffer for edge in edges for buffer in edge.sharing.spoilt if self.keeps(buffer))
        return Sharing(frozenset(same), frozenset(overlapping), spoilt)

    def assignments(self, edge: Edge) -> list[tuple[str, str]]:
        """Emits what they need into the edge's block."""
        pairs = []
        sharing, place = tr.sharing, tr.place
        tr.sharing, tr.place = edge.sharing, edge.place
        with tr.inside(edge.block):
            tr.facts = edge.facts
            for variable, value in self.moves(edge):
                if isinstance(value, Array):
                    if is_between_threads(value.buffer):
                        raise Refusal("in a kernel, which array a name stands for cannot depend on a branch or a loop")
                    buffer = variable.buffer
                    buffer.refusal = buffer.refusal or value.buffer.refusal
                    pairs.append((buffer.name, text_of(value, buffer.dtype)))
                    if buffer.tag:
                        pairs.append((buffer.tag, tag_of(value.buffer) if is_move(variable, value) else "0"))
                else:
                    pairs.append((variable.name, text_of(value, getattr(variable.kind, "dtype", None))))
        tr.sharing, tr.place = sharing, place
        return [(name, text) for name, text in pairs if name != text]

    def assign(self, edge: Edge) -> None:
        if pairs := self.assignments(edge):
            names, texts = (", ".join(side) for side in zip(*pairs, strict=True))
            edge.block.append(Line(f"{names} = {texts};" if len(pairs) == 1 else f"({names}) = ({texts});", edge.place))


def merge(edges: list[Edge], names: set[str], mark: int, declarations: list[Line], keeps_all: bool) -> dict[str, Any]:
    """The values of the names after the edges have met, in the current block."""
    kinds: dict[str, Any] = {}
    facts, firsts = tr.facts, cells_in([edge.values for edge in edges], mark)
    for edge in edges:
        tr.facts = edge.facts
        for name in sorted({name for name in names if not name.startswith("@")} | firsts.keys()):
            kinds[name] = joined(
                kinds.get(name), kind_of(edge.values.setdefault(name, firsts.get(name, UNBOUND)), mark), mark
            )
    tr.facts = facts
    junction = Junction(kinds, mark, {}, keeps_all)
    declarations += junction.declarations()
    for edge in edges:
        junction.assign(edge)
    tr.sharing = junction.sharing(edges)
    tr.forget()
    return resume(junction.values())
