"""The caller's long lists, dicts and sets, which the guard packs into arrays, so that no item needs its own code."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._arrays import are_apart
from .containers import as_python
from .indexing import item
from .integers import ZERO, Int, atom_of, fixed
from .kinds import Number
from .lists import vector_of
from .translation import Restart, tr
from .values import Array, Form, Object, Sequence, dtype_of, form_of, windowed

FEWEST = 17
Packed = tuple[object, list[Any]] | None
"""What two must share for one translation to fit both, and the arrays."""


def column(numbers: Any) -> Packed:
    kinds = set(map(type, numbers))
    kind = kinds.pop() if len(kinds) == 1 else object
    if kind not in (bool, int, float, complex) and not issubclass(kind, np.number | np.bool_):
        return None
    try:
        return kind, [np.array(numbers, dtype_of(kind(0)))]
    except OverflowError:
        return None


def columns(*lists: Any) -> Packed:
    found = [part for part in map(column, lists) if part]
    return ([kind for kind, _ in found], [own for _, (own,) in found]) if len(found) == len(lists) else None


def pack_list(items: list[Any]) -> Packed:
    """Tuples of numbers as columns; arrays, or lists of numbers, end to end with their ends."""
    kinds = set(map(type, items))
    if kinds == {tuple} and len(set(map(len, items))) == 1 and items[0]:
        found = columns(*zip(*items, strict=True))
    elif kinds == {list}:
        found = columns([number for inner in items for number in inner])
    elif kinds == {np.ndarray} and len({(x.dtype, x.ndim, x.shape[1:]) for x in items}) == 1 and items[0].ndim:
        found = [items[0].dtype], [np.concatenate(items)]
    else:
        return None
    ends = [] if kinds == {tuple} else [np.cumsum([0, *map(len, items)])]
    return found and ((kinds, found[0]), found[1] + ends)


def pack_table(table: Any) -> Packed:
    """The keys in order, and a dict's values."""
    found = columns(list(table), *([list(table.values())] if isinstance(table, dict) else []))
    if not found or found[1][0].dtype.kind not in "iuf":
        return None
    order = np.argsort(found[1][0])
    return found[0], [own[order] for own in found[1]]


def packed(owner: Object, pack: Callable[[Any], Packed]) -> tuple[Any, list[Array]] | None:
    inputs = tr.inputs
    if ("unpacked", id(owner.actual)) in tr.lessons or not (found := pack(owner.actual)):
        return None
    if owner.path not in inputs.packs:
        name = inputs.packs[owner.path] = inputs.name("packed")
        inputs.whole_paths[name] = name
        inputs.lines.append(f"{name} = {inputs.held(pack)}({owner.path})")
        inputs.test(f"{name} and {name}[0] == {inputs.held(found[0])}")
    return found[0], [inputs.take(x, f"{inputs.packs[owner.path]}[1][{k}]", "items") for k, x in enumerate(found[1])]


def packed_items(owner: Object) -> Sequence | None:
    if id(owner.actual) in tr.inputs.tails:
        tr.inputs.borrow(owner, is_read=True)
    if len(owner.actual) < FEWEST or not (found := packed(owner, pack_list)):
        return None
    (kinds, types), arrays = found
    are_python = [own in (bool, int, float, complex) for own in types] if kinds != {np.ndarray} else []
    if kinds == {tuple}:
        return Sequence(
            arrays[0].shape[0],
            lambda k: tuple(as_python(item(x, k), y) for x, y in zip(arrays, are_python, strict=True)),
        )
    joined, ends = arrays
    tr.inputs.copies[joined.buffer] = owner

    def at(k: Int) -> Any:
        bounds: Any = {"lows": [ZERO], "highs": [joined.shape[0]], "reach": fixed(1 << 40)}
        start, stop = (atom_of(str(form_of(item(ends, place))), **bounds) for place in (k, k + 1))
        tr.facts += (stop - start,)
        rows = windowed(joined, start, stop)
        if kinds != {list}:
            return rows
        inner = vector_of([rows], Form(False, 0, [(Number(rows.dtype, are_python[0]), 0)]), None)
        inner.copy_of = owner
        return inner

    return Sequence(ends.shape[0] - 1, at, sources=(joined,) if kinds != {list} else ())


def check_copies() -> None:
    """A packed array is a copy, so it must not be changed, by its own name or by another."""
    inputs = tr.inputs
    written = [buffer.name for buffer in inputs.buffers if buffer.is_written]
    for buffer, owner in inputs.copies.items():
        are_arrays = type(owner.actual[0]) is np.ndarray
        # Its inner lists may be reached by other ways too.
        if not are_arrays and any(type(other.actual) is list for other, *_ in inputs.changes):
            if any(other.actual is inner for other, *_ in inputs.changes for inner in owner.actual):
                raise Restart(("unpacked", id(owner.actual)))
            for other, *_ in inputs.changes:
                inputs.test(f"id({other.path}) not in map(id, {owner.path})")
        if not written:
            continue
        actual = tuple(inputs.actual[name] for name in written)
        if buffer.is_written or (are_arrays and not are_apart(actual, tuple(owner.actual))):
            raise Restart(("unpacked", id(owner.actual)))
        if are_arrays:
            inputs.test(f"{inputs.held(are_apart)}(({', '.join(written)},), tuple({owner.path}))")


def end_to_end(value: Any) -> Array | None:
    """The arrays of a packed list, joined along their first axis."""
    items = packed_items(value) if isinstance(value, Object) and isinstance(value.actual, list) else None
    return items.sources[0] if items and items.sources else None
