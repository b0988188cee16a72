"""Joins the values that reach one point along several paths, in variables that each path assigns."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .cells import cells_in, resume
from .code import Line, Place
from .elementwise import text_of
from .holding import held, held_code, with_types
from .integers import ONE, ZERO, Int, atom_of, not_negative, size_of
from .kinds import (
    Choice,
    Conflict,
    Elements,
    Members,
    Number,
    OneOf,
    Optional,
    Row,
    Same,
    View,
    buffers_in,
    joined,
    kind_of,
    option_key,
    parts_of,
)
from .memory import is_between_threads, partners, tag_of
from .ragged import row_at
from .translation import Refusal, Sharing, tr
from .typecodes import has_codes
from .values import (
    I64,
    UNBOUND,
    Array,
    Buffer,
    Dict,
    Either,
    Instance,
    List,
    Maybe,
    Scalar,
    Text,
    Unusable,
    Vector,
    array_type,
    code_text,
    form_of,
    integer,
    type_name,
    whole,
    windowed,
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


class Variable:
    """Holds a value of one kind. `buffers` keeps each path's buffer, from one attempt at a loop to the next."""

    def __init__(self, kind: Any, path: tuple[Any, ...], buffers: dict[Any, Buffer]) -> None:
        self.kind, self.label = kind, path[0] if path[0].isidentifier() else "result"
        self.name = ""
        self.lines: list[Line] = []
        inner = kind.kinds if isinstance(kind, Members | Choice) else [kind.kind] if isinstance(kind, Optional) else []
        if isinstance(kind, View):
            inner = [Same(None) if form is not None else Number(I64, True) for form in (*kind.starts, *kind.shape)]
        if isinstance(kind, Number) and kind.types and has_codes():
            inner = [Number(I64, True)]
        keys = [option_key(x) for x in inner] if isinstance(kind, Choice) else range(len(inner))
        self.members = [Variable(member, (*path, k), buffers) for k, member in zip(keys, inner, strict=True)]
        if isinstance(kind, Number):
            self.name = self.declare(zeros_text((), kind.dtype), type_name(kind.dtype))
        elif isinstance(kind, Optional | OneOf | Choice):
            self.name = self.declare(*(("false", "bool") if isinstance(kind, Optional) else ("i64(0)", "i64")))
        elif isinstance(kind, Elements):
            shape = tuple(ZERO if size is None else size for size in kind.shape)
            # A size may be negative on the paths that do not make the array.
            name = self.declare(
                zeros_text(tuple(map(not_negative, shape)), kind.dtype), array_type(kind.dtype, len(shape))
            )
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
            number = Scalar(self.name, kind.dtype, kind.is_python)
            if kind.dtype == I64:
                number = integer(atom_of(self.name, lows=[ZERO] * kind.is_natural, reach=kind.reach), kind.is_python)
            return with_types(number, kind, members[0].text if members else "")
        if isinstance(kind, Choice):
            return Either(self.name, tuple(members))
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
        if maker is Row:
            return row_at(detail, form_of(members[0]))
        if maker is Vector:
            for column in members:
                column.buffer.shape, column.buffer.is_column = (ONE,) * column.ndim, True
            return Vector([x.buffer for x in members], detail, kind.lists[0].site)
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
        elif isinstance(kind, Choice):
            options = value.options if isinstance(value, Either) else (value,)
            table = [[*map(option_key, kind.kinds)].index(option_key(option)) for option in options]
            yield self, Scalar(f"i64({table}[{value.index}])", I64, True) if isinstance(value, Either) else table[0]
            for k, option in zip(table, options, strict=True):
                yield from self.members[k].moves(option)
        elif isinstance(value, Vector) and isinstance(kind, Members) and value.within:
            yield self.members[0], integer(value.within[1])
        elif isinstance(value, Vector) and isinstance(kind, Members):
            for member, column in zip(self.members, map(whole, value.columns), strict=True):
                is_cut = value.window and column.buffer in value.slots
                yield member, windowed(column, *map(atom_of, value.window or ())) if is_cut else column
        elif isinstance(kind, Members | View):
            parts = parts_of(value) if isinstance(kind, Members) else [*map(integer, (*value.starts, *value.shape))]
            for member, part in zip(self.members, parts, strict=True):
                yield from member.moves(part)
        elif isinstance(kind, Elements):
            yield self, value
        elif isinstance(kind, Number):
            yield self, value
            for code in self.members:
                yield code, Scalar(held_code(value, code_text(value), kind), I64, True)


def is_move(variable: Variable, source: Array) -> bool:
    """Whether the variable becomes that very array, and not a copy of a view."""
    return source.is_whole and not (source.buffer.lens or source.buffer.is_column)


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
                    pairs.append((buffer.name, text_of(value)))
                    if buffer.tag:
                        pairs.append((buffer.tag, tag_of(value.buffer) if is_move(variable, value) else "0"))
                else:
                    is_number = isinstance(variable.kind, Number)
                    pairs.append((variable.name, held(value, variable.kind) if is_number else text_of(value)))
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
