"""The caller's long lists, dicts and sets, which the guard packs into arrays, so that no item needs its own code."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from .._arrays import are_apart
from .containers import as_python
from .indexing import item
from .integers import ZERO, Int, atom_of, fixed
from .kinds import Number
from .lists import learn_form, list_by_loop, vector_of
from .ragged import BLANK, ragged, row_form
from .translation import Restart, tr
from .values import F64, Array, Form, List, Object, Sequence, Vector, array, dtype_of, form_of, windowed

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


def pack_items(items: list[Any]) -> Packed:
    """Numbers, or tuples of them, as columns."""
    are_tuples = set(map(type, items)) == {tuple} and len(set(map(len, items))) == 1 and bool(items[0])
    found = columns(*zip(*items, strict=True)) if are_tuples else columns(items)
    return found and ((are_tuples, found[0]), found[1])


def pack_list(items: list[Any]) -> Packed:
    """Tuples of numbers as columns; arrays, or lists of those or of numbers, end to end with their ends."""
    kinds = set(map(type, items))
    if kinds == {tuple}:
        found = pack_items(items)
    elif kinds == {list}:
        flat = [item for inner in items for item in inner]
        found = pack_items(flat) if flat else ((False, []), [])
    elif kinds == {np.ndarray} and len({(x.dtype, x.ndim, x.shape[1:]) for x in items}) == 1 and items[0].ndim:
        found = (False, [items[0].dtype]), [np.concatenate(items)]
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


def packed_items(owner: Object, is_needed: bool = False) -> Sequence | None:
    """A short list is packed only where its items could not be written out."""
    if id(owner.actual) in tr.inputs.tails:
        tr.inputs.borrow(owner, is_read=True)
    if (len(owner.actual) < FEWEST and not is_needed) or not (found := packed(owner, pack_list)):
        return None
    (kinds, (are_tuples, types)), arrays = found
    are_python = [own in (bool, int, float, complex) for own in types] if kinds != {np.ndarray} else []
    if kinds == {tuple}:
        return Sequence(
            arrays[0].shape[0],
            lambda k: tuple(as_python(item(x, k), y) for x, y in zip(arrays, are_python, strict=True)),
        )
    *joined, ends = arrays
    tr.inputs.copies[arrays[0].buffer] = owner

    def at(k: Int) -> Any:
        if not joined:
            return Vector([array("fill(0, f64(0))", F64, (ZERO,)).buffer], row_form(ragged(BLANK)), copy_of=owner)
        bounds: Any = {"lows": [ZERO], "highs": [joined[0].shape[0]], "reach": fixed(1 << 40)}
        start, stop = (atom_of(str(form_of(item(ends, place))), **bounds) for place in (k, k + 1))
        tr.facts += (stop - start,)
        rows = [windowed(own, start, stop) for own in joined]
        if kinds != {list}:
            return rows[0]
        members = [(Number(x.dtype, y), 0) for x, y in zip(rows, are_python, strict=True)]
        return replace(vector_of(rows, Form(are_tuples, 0, members), None), copy_of=owner)

    return Sequence(ends.shape[0] - 1, at, sources=(joined[0],) if kinds != {list} else ())


def borrowed_rows(owner: Object) -> Vector:
    """A ragged list for the caller's list of lists, whose rows have the same numbers."""
    items, site = packed_items(owner, is_needed=True), tr.site
    tr.inputs.test(f"len(set(map(id, {owner.path}))) == len({owner.path})")
    assert items
    first = items.at(ZERO).form if any(owner.actual) else BLANK
    learn_form(site, ragged(first))
    rows = Sequence(items.size, lambda k: replace(items.at(k), copy_of=None) if first.members else List([]))
    return list_by_loop(rows, site)  # type: ignore[return-value]


def restore_rows(target: list[Any], found: tuple[list[list[Any]], list[int]]) -> None:
    rows, numbers = found
    for old, new in zip(target, rows, strict=False):
        old[:] = new
    rows = [*target, *rows[len(target) :]]
    target[:] = [rows[k] for k in numbers]


def check_rows() -> None:
    """A row that is changed must not also be reached in another way."""
    inputs = tr.inputs
    for owner in (owner for owner, _, change in inputs.changes if change is restore_rows):
        for other in inputs.seen.values():
            if isinstance(other, Object) and type(other.actual) is list and other.actual is not owner.actual:
                if not are_unrelated(owner.actual, other.actual):
                    del tr.lessons["borrowed"][id(owner.actual)]
                    raise Restart(("unpacked", id(owner.actual)))
                inputs.test(f"{inputs.held(are_unrelated)}({owner.path}, {other.path})")


def are_unrelated(rows: list[Any], other: list[Any]) -> bool:
    is_nested = bool(other) and type(other[0]) is list
    return set(map(id, rows)).isdisjoint(map(id, [other, *other] if is_nested else [other]))


def check_copies() -> None:
    """A packed array is a copy, so it must not be changed, by its own name or by another."""
    inputs = tr.inputs
    written = [buffer.name for buffer in inputs.buffers if buffer.is_written]
    check_rows()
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
