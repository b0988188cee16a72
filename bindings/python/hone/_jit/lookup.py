"""Subscripts and `in`, for everything but arrays."""

import ast
from dataclasses import replace
from typing import Any

import numpy as np

from .boxes import is_boxed, viewed
from .cells import entries, get_cell, has_cell, set_cell, set_entry, settled
from .containers import (
    as_python,
    columns_of,
    is_dict,
    is_list,
    iteration,
    range_of,
    stacked,
    static_items,
)
from .elementwise import folded, text_of
from .indexing import checked_index, get, item, slice_of
from .integers import ONE, Int, pinned, unroll_loops_of
from .kinds import parts_of
from .lists import (
    changeable,
    is_static_here,
    learn_rows,
    mapped,
    members_of,
    new_list,
    note_change,
)
from .memory import contents
from .translation import Raises, Refusal, Restart, tr
from .values import (
    Array,
    Dict,
    Instance,
    List,
    Object,
    Sequence,
    Stream,
    array,
    constant,
    described,
    dtype_of,
    form_of,
    is_constant,
    is_integer,
    is_number,
    is_python,
    sizes_text,
    stood_for,
    types_of,
)


def is_computed(key: Any) -> bool:
    """Whether it is a number or a tuple of them, and not known when compiling."""
    parts = key if isinstance(key, tuple) else (key,)
    return all(map(is_number, parts)) and not is_constant(parts)


def new_dict(pairs: Any) -> Any:
    """It is a hash table if some key has turned out to need one."""
    from .calls import call
    from .tables_library import new_table

    if ("table", tr.site) in tr.lessons:
        return call(new_table, [tuple(pairs) if isinstance(pairs, list) else pairs], {})
    made = Dict({}, site=tr.site)
    made.items = {key_for(made, key, value): value for key, value in pairs}
    return made


def key_for(mapping: Any, key: Any, value: Any = None) -> Any:
    """The constant. Numbers are better off in a hash table than in a translation for each key."""
    may_be_table = is_computed(key) and getattr(mapping, "site", None)
    if may_be_table and (
        is_number(value) or not all(is_integer(x) and form_of(x).hint for x in parts_of(key) or [key])
    ):
        for part in [] if is_number(value) else filter(is_integer, parts_of(key) or [key]):
            unroll_loops_of(form_of(part))
        raise Restart(("table", mapping.site))
    return constant(key, "a dict's key")


def has_default(mapping: Any) -> bool:
    return isinstance(mapping, Object) and hasattr(mapping.actual, "__missing__")


def packed_table(table: Any, key: Any) -> tuple[Any, ...] | None:
    """The sorted keys of the caller's dict or set, and any values with whether they are Python's."""
    from .packing import pack_table, packed

    if not (isinstance(table, Object) and type(table.actual) in (dict, set) and is_number(key)):
        return None
    if is_dict(table) and (is_constant(key) or any(has_cell(table, own) for own in table.actual)):
        return None
    found = packed(table, pack_table)
    return found and (*found[1], found[0][-1] in (bool, int, float, complex))


def is_table_of_numbers(mapping: Any, key: Any) -> bool:
    """Whether a computed key is best compared with all of this dict's, at run time."""
    return is_computed(key) and all(is_number(get_item(mapping, own)) for own in static_items(mapping))


def contains(container: Any, value: Any) -> Any:
    from .calls import call
    from .instances import method_of
    from .operators import binary, both, negated, truth
    from .python_library import contains as by_loop
    from .tables_library import has_key

    if isinstance(container, frozenset):
        container = tuple(container)
    if own := method_of(container, "__contains__"):
        return as_python(truth(own.call(value)))
    if table := packed_table(container, value):
        return as_python(call(has_key, [table[0], value], {}))
    if isinstance(container, Object) and type(container.actual) is set and not container.actual:
        tr.inputs.test(f"not {container.path}")
        return False
    if is_dict(container) and is_computed(value):
        container = tuple(static_items(container))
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
    if not items:
        raise Raises(IndexError, "index out of range")
    if all(is_number(x) and not is_boxed(x) for x in items) and len({own for x in items for own in types_of(x)}) == 1:
        return as_python(item(stacked(items, None), index), is_python(items[0]))
    unroll_loops_of(index)
    if index.hint:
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
    from .calls import call
    from .packing import packed_items
    from .tables_library import looked_up, value_at

    if is_dict(container) and (table := packed_table(container, key)):
        return as_python(call(value_at, [*table[:2], key], {}), table[2])
    if is_dict(container) and is_table_of_numbers(container, key) and not has_default(container):
        keys = tuple(static_items(container))
        return call(looked_up, [keys, tuple(get_item(container, own) for own in keys), key], {})
    if is_dict(container):
        key = key_for(container, key)
        if isinstance(container, Dict):
            return folded(entries(container).__getitem__, key)
        if has_cell(container, key):
            return settled(get_cell(container, key), key)
        if key not in container.actual:
            if has_default(container):
                raise Refusal(f"{described(container)} must have the key {key!r} before the call")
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
        if shape:
            return viewed(
                array(f"fill({sizes_text(shape)}, {text_of(container)})", dtype_of(container), shape), container
            )
        return replace(container, is_boxed=False, box=None) if is_boxed(container) and not key else container
    if isinstance(container, Instance) and hasattr(stood_for(container.kind), "__getitem__"):
        raise Refusal(f"a subscript of {described(container)} is not supported")
    if isinstance(container, Stream | Instance):
        raise Raises(TypeError, f"{described(container)} is not subscriptable")
    is_computed_place = isinstance(container, Object) and is_list(container) and is_integer(key) and form_of(key).terms
    are_rows = is_computed_place and container.actual and type(container.actual[0]) is list
    items = (are_rows and packed_items(container, is_needed=True)) or iteration(container)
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
        key = key_for(container, key, value)
        if isinstance(container, Dict):
            set_entry(container, key, value)
        elif any(tr.inputs.actual[name] is container.actual for name in tr.inputs.packs):
            raise Restart(("unpacked", id(container.actual)))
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
        if not (
            index.terms or is_static_here(container) or container.refusal or ("no cells", container.site) in tr.lessons
        ):
            k = folded(range(len(container.items)).__getitem__, index.constant)
            container.cells[k] = set_cell(container, k, value, container.first[k], container.born)
            return
    target = changeable(container, [value], bool(index.terms), is_resized=False)
    if isinstance(target, List):
        folded(target.items.__setitem__, index.constant, value)
        return
    if target.form.depth > len(target.prefix):
        if not target.prefix and not target.columns[0].refusal:
            learn_rows(target)
        raise Refusal("in a list of lists that changes at run time, only the numbers can be assigned")
    place = checked_index(index, columns_of(target)[0].shape[0], not target.window)
    first, *rest = map(str, (*target.prefix, place))
    at = ", ".join([f"{target.window[0]} + ({first})" if target.window else first, *rest])
    parts = [
        (column, tr.let(text_of(member, column.dtype)), given) for column, member, given in members_of(target, value)
    ]
    for column, text, given in parts:
        tr.emit(f"{contents(column)}[{at}] = {text};")
        note_change(column, given)
