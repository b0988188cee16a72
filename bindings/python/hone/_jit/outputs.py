"""Values on their way out of the program: as results, printed, or in an exception."""

import functools
import json
import re
import struct
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .cells import Cell, entries, get_cell, settled
from .containers import column_of, columns_of, members_in
from .elementwise import text_of
from .inputs import MOST_ITEMS
from .instances import revived
from .memory import bases, contents, partners, read, tag_of
from .packing import restore_rows
from .ragged import pool_of, row_form, spans_of, witness_of
from .translation import Refusal, Restart, tr
from .typecodes import class_of, code_of, require_codes
from .values import (
    BOOL,
    I64,
    UNBOUND,
    Array,
    Buffer,
    Dict,
    DType,
    Either,
    Entries,
    Instance,
    List,
    Maybe,
    Object,
    Scalar,
    Sequence,
    Text,
    Unusable,
    Value,
    Vector,
    code_text,
    described,
    integer,
    is_mixed,
    is_stand_in,
    present,
    whole,
)

Build = Callable[[Any, Any], Any]
"""Makes Python's object from the leaves' values and the caller's objects."""


def first_leaf(leaves: Any, _: Any) -> Any:
    return leaves[0]


def leaf_at(place: int) -> Build:
    return (lambda leaves, _: leaves[place]) if place else first_leaf


def tells_types() -> bool:
    """A traced result, and one that the checker compares, has one type."""
    return not tr.is_for_checker and not tr.inputs.may_be_differentiated


def restorer(types: tuple[Any, ...]) -> dict[int, Callable[[Any], Any]]:
    """By its code, what gives a number or an array its type back."""

    def restore(own: Any, held: Any) -> Any:
        if isinstance(own, int):
            return own
        held = held if class_of(own) is complex or np.dtype(own).kind == "c" else held.real
        return held.astype(own, copy=False) if isinstance(held, np.ndarray) else own(held)

    return {code_of(own): functools.partial(restore, own) for own in types}


def restored(values: Any, codes: Any, restore: dict[int, Callable[[Any], Any]]) -> list[Any]:
    return [restore[code](value) for value, code in zip(values, codes.tolist(), strict=True)]


@dataclass(frozen=True)
class Leaf:
    text: str
    dtype: DType
    rank: int


class Outline:
    """Takes values apart into scalars and arrays. With `keeps_identity`, a view of an argument comes back as one."""

    def __init__(self, keeps_identity: bool = False) -> None:
        self.keeps_identity = keeps_identity
        self.leaves: list[Leaf] = []
        self.places: dict[object, int] = {}
        self.kept: list[str] = []

    def leaf(self, text: str, dtype: DType, rank: int = 0, key: object = None) -> int:
        if key is None or key not in self.places:
            self.places[key] = len(self.leaves)
            self.leaves.append(Leaf(text, dtype, rank))
        return self.places[key]

    def keep(self, name: str) -> Build:
        if name not in self.kept:
            self.kept.append(name)
        place = self.kept.index(name)
        return lambda _, kept: kept[place]

    def of_buffer(self, buffer: Buffer) -> Build:
        if buffer.is_input and buffer.name in tr.inputs.actual:
            return self.keep(buffer.name)
        place = self.leaf(read(whole(buffer)), buffer.dtype, len(buffer.shape), buffer)
        arguments = [other for other in partners(tr.sharing.same, buffer) if other.is_input]
        if not arguments:
            return leaf_at(place)
        if "tags" not in tr.lessons:
            raise Restart("tags")
        tag = self.leaf(f"i64({tag_of(buffer)})", I64)
        by_tag = {int(tag_of(other)): self.keep(other.name) for other in arguments}
        return lambda leaves, kept: (
            by_tag[int(leaves[tag])](leaves, kept) if int(leaves[tag]) in by_tag else leaves[place]
        )

    def of_view(self, view: Array) -> Build:
        """The same view of the caller's array."""
        buffer = view.buffer
        if buffer.lens and not buffer.lens.show:
            place = self.leaf(read(view), view.dtype, view.ndim)
            return leaf_at(place)
        if buffer.lens and (show := buffer.lens.show):
            parent, shape = self.of_view(buffer.lens.parent), self.of(tuple(map(integer, buffer.shape)))
            base: Build = lambda leaves, kept: show(parent(leaves, kept), shape(leaves, kept))  # noqa: E731
        else:
            base = self.of_buffer(buffer)
        if view.is_whole:
            return base
        starts = self.of(tuple(map(integer, view.starts)))
        axes = self.of(tuple((integer(x.size), integer(-x.step if x.is_downward else x.step)) for x in view.axes))
        own, order = [axis.base for axis in view.axes], bases(view)

        def build(leaves: Any, kept: Any) -> Any:
            key, spans = list(starts(leaves, kept)), axes(leaves, kept)
            for k, (size, step) in zip(own, spans, strict=True):
                if k is not None:
                    stop = key[k] + size * step
                    key[k] = slice(key[k], stop if stop >= 0 else None, step) if size else slice(0, 0)
            result = base(leaves, kept)[(*key, ...)]
            if order != sorted(order):
                result = getattr(result, "permute", result.transpose)([sorted(order).index(k) for k in order])
            result = result[tuple(None if k is None else slice(None) for k in own)]
            return result[tuple(slice(size) for size, _ in spans)]

        return build

    def of_array(self, view: Array) -> Build:
        root = view.buffer.root
        if self.keeps_identity and root in tr.inputs.copies and len(tr.inputs.copies[root].actual) <= MOST_ITEMS:
            raise Restart(("unpacked", id(tr.inputs.copies[root].actual)))
        if self.keeps_identity and (root.is_input or (view.is_whole and not view.buffer.lens)):
            return self.of_view(view)
        place = self.leaf(read(view), view.dtype, view.ndim)
        return leaf_at(place)

    def of_column(self, view: Array, codes: Array | None, kind: Any, levels: int, width: int) -> Build:
        place = self.leaf(read(view), view.dtype, view.ndim)
        if kind.types and tells_types():
            require_codes()
        own = self.leaf(read(codes), codes.dtype, codes.ndim) if codes and tells_types() else None
        restore = restorer(kind.types)

        def listed(values: Any, codes: Any, levels: int) -> list[Any]:
            if codes is None and kind.is_python and not width:
                return list(values.tolist())
            if levels:
                rows = [listed(row, None if codes is None else codes[k], levels - 1) for k, row in enumerate(values)]
                return list(map(tuple, rows)) if width and levels == 1 else rows
            return (
                list(values.tolist() if kind.is_python else values)
                if codes is None
                else restored(values, codes, restore)
            )

        return lambda leaves, _: listed(leaves[place], None if own is None else leaves[own], levels)

    def of_rows(self, vector: Vector) -> Build:
        """All rows that a ragged list has had, and the numbers of those that it has."""
        contents(witness_of(vector))
        pool = self.of_vector(Vector(pool_of(vector), row_form(vector.form)))
        views = [*columns_of(vector), *map(column_of, spans_of(vector)[:2])]
        places = [self.leaf(read(view), I64, 1) for view in views]

        def build(leaves: Any, kept: Any) -> Any:
            items, (numbers, starts, stops) = pool(leaves, kept), (leaves[k].tolist() for k in places)
            return [items[start:stop] for start, stop in zip(starts, stops, strict=True)], numbers

        return build

    def of_ragged(self, vector: Vector) -> Build:
        both = self.of_rows(vector)

        def build(leaves: Any, kept: Any) -> Any:
            rows, numbers = both(leaves, kept)
            return [rows[k] for k in numbers]

        return build

    def of_vector(self, vector: Vector) -> Build:
        form = vector.form
        if form.row:
            return self.of_ragged(vector)
        columns = [
            self.of_column(*pair, kind, form.depth - len(vector.prefix), form.width)
            for pair, kind in zip(members_in(vector), form.kinds, strict=True)
        ]
        if form.holds_tuples:
            return lambda leaves, kept: list(zip(*[column(leaves, kept) for column in columns], strict=True))
        return columns[0]

    def of_mixed(self, value: Any) -> Build:
        code, place = self.leaf(code_text(value), I64), self.leaf(text_of(value), value.dtype)
        restore = restorer(value.mixed.types)
        return lambda leaves, _: (
            restore[int(leaves[code])](leaves[place]) if isinstance(leaves[place], np.generic) else leaves[place]
        )

    def of_either(self, value: Either) -> Build:
        if not tells_types():
            return self.of(present(value))
        index, options = self.leaf(value.index, I64), [self.of(option) for option in value.options]
        return lambda leaves, kept: options[int(leaves[index])](leaves, kept)

    def of_stand_in(self, value: Instance) -> Build:
        if not hasattr(value.kind, "revive"):
            raise Refusal(f"{described(value)} cannot leave the compiled function")
        parts = self.of(tuple(entries(value)[name] for name in value.kind.KEPT))  # type: ignore[attr-defined]
        return lambda leaves, kept: value.kind.revive(*parts(leaves, kept))  # type: ignore[attr-defined]

    def changes(self, changed: list[tuple[Object, Any, Any]]) -> Build:
        """What brings the caller's lists and generators up to date."""
        parts = [
            (self.of(owner), (self.of_rows if change is restore_rows else self.contents_of)(own), change)
            for owner, own, change in changed
        ]
        return lambda leaves, kept: [change(owner(leaves, kept), own(leaves, kept)) for owner, own, change in parts]

    def assignment(self, cell: Cell) -> Build:
        """An attribute may be new, and set on only some paths."""
        value, owner, key = get_cell(cell.owner, cell.key), self.of(cell.owner), cell.key
        is_maybe = isinstance(value, Maybe) and value.absent is UNBOUND
        flag = self.leaf(value.flag, BOOL) if is_maybe else None
        build = self.of(None if value is UNBOUND else settled(value.value if is_maybe else value, key))

        def assign(leaves: Any, kept: Any) -> None:
            if value is not UNBOUND and (flag is None or leaves[flag]):
                own = owner(leaves, kept)
                (own.__setitem__ if isinstance(own, dict) else functools.partial(setattr, own))(
                    key, build(leaves, kept)
                )

        return assign

    def with_assignments(self, build: Build) -> Build:
        """It also makes the assignments to the caller's objects."""
        if tr.inputs.changes and not self.keeps_identity:
            raise Refusal("a function that is checked cannot draw random numbers")
        cells = [x for x in tr.all_cells.values() if isinstance(x.owner, Object) and x.name in tr.cells]
        steps = [*map(self.assignment, cells), self.changes(tr.inputs.changes)]
        for owner in [*(cell.owner for cell in cells), *(owner for owner, *_ in tr.inputs.changes)]:
            tr.inputs.tell_apart(owner)

        def finish(leaves: Any, kept: Any) -> Any:
            for step in steps:
                step(leaves, kept)
            return build(leaves, kept)

        return finish if cells or tr.inputs.changes else build

    def of(self, value: Any) -> Build:
        owner = next(
            (owner for owner, own, _ in tr.inputs.changes if own is value and isinstance(own, List | Vector)), None
        )
        return self.keep(owner.path) if owner and self.keeps_identity else self.contents_of(value)

    def contents_of(self, value: Any) -> Build:
        if is_mixed(value) and tells_types():
            return self.of_mixed(value)
        if isinstance(value, Either):
            return self.of_either(value)
        if isinstance(value, Scalar):
            place = self.leaf(text_of(value), value.dtype)
            return (lambda leaves, _: python_number(leaves[place])) if value.is_python else leaf_at(place)
        if isinstance(value, List | Vector) and ("deque", value.site) in tr.lessons:
            raise Refusal("a deque cannot leave the compiled function; make a list of it")
        if isinstance(value, Array | Vector):
            return self.of_array(value) if isinstance(value, Array) else self.of_vector(value)
        if isinstance(value, Maybe):
            flag, inner = self.leaf(value.flag, BOOL), self.of(value.value)
            return lambda leaves, kept: inner(leaves, kept) if leaves[flag] else None
        if isinstance(value, Object) and self.keeps_identity:
            return self.keep(value.path)
        if isinstance(value, Instance) and is_stand_in(value.kind):
            return self.of_stand_in(value)
        if isinstance(value, Unusable):
            raise Refusal(f"the result has no one type: {value.reason}")
        make, parts = maker_of(value)
        if make is None:
            return lambda *_: value
        builds = [self.of(part) for part in parts]
        return lambda leaves, kept: make(*[build(leaves, kept) for build in builds])


def python_number(leaf: Any) -> Any:
    """A traced one stays an array."""
    return leaf.item() if isinstance(leaf, np.generic) else leaf


def maker_of(value: Any) -> tuple[Any, Any]:
    """A function that makes such an object from its parts, and those."""
    if isinstance(value, Entries):
        raise Refusal("a view of a dict cannot leave the compiled function; make a list of it")
    if isinstance(value, tuple):
        return type(value) if hasattr(value, "_fields") else lambda *parts: parts, value
    if isinstance(value, List):
        return lambda *parts: list(parts), value.items
    if isinstance(value, Dict):
        found = entries(value)
        keys, make = list(found), functools.partial(revived, value.kind) if isinstance(value, Instance) else dict
        return lambda *parts: make(dict(zip(keys, parts, strict=True))), found.values()
    if isinstance(value, Text):
        return value.make, value.parts
    if isinstance(value, slice):
        return slice, (value.start, value.stop, value.step)
    if isinstance(value, Sequence) and value.bounds:
        return range, [integer(bound) for bound in value.bounds]
    if isinstance(value, Value):
        raise Refusal(f"{described(value)} cannot leave the compiled function")
    return None, ()


def raise_exception(condition: str, kind: type[BaseException], arguments: tuple[Any, ...]) -> None:
    outline = Outline()
    build = outline.of(arguments)
    leaves = outline.leaves
    if len(leaves) > 5 or any(leaf.rank or leaf.dtype.kind == "c" for leaf in leaves):
        source = tr.place.source
        tr.check(condition, kind, lambda _: (source,), ())
        return

    def decode(values: list[int]) -> tuple[Any, ...]:
        numbers = [
            struct.unpack("d", struct.pack("q", x))[0] if leaf.dtype.kind == "f" else x
            for x, leaf in zip(values, leaves, strict=False)
        ]
        return tuple(build([np.array(x).astype(leaf.dtype)[()] for x, leaf in zip(numbers, leaves, strict=True)], ()))

    tr.check(
        condition, kind, decode, tuple(f"to_bits(f64({x.text}))" if x.dtype.kind == "f" else x.text for x in leaves)
    )


def emit_print(*values: Any, sep: Any = " ", end: Any = "\n", flush: Any = False) -> None:
    emit_effect(lambda given, between, last: print(*given, sep=between, end=last), values, sep, end)


def emit_effect(effect: Callable[..., object], *values: Any) -> None:
    """The program prints a number for the statement and then the values, with which Python calls `effect`."""
    outline = Outline()
    build, leaves = outline.of(values), outline.leaves

    def show(words: list[str]) -> None:
        parsed = iter(json.loads(re.sub(r"-0(?=[,\]]|$)", "-0.0", word)) for word in words)
        found = []
        for leaf in leaves:
            number = np.array(next(parsed), np.finfo(leaf.dtype).dtype if leaf.dtype.kind == "c" else leaf.dtype)
            found.append((number + 1j * np.array(next(parsed), number.dtype) if leaf.dtype.kind == "c" else number)[()])
        effect(*build(found, ()))

    texts = [f"({x.text}).re, ({x.text}).im" if x.dtype.kind == "c" else x.text for x in leaves]
    tr.emit(f"print({', '.join([str(len(tr.prints)), *texts])});")
    tr.prints.append(show)
