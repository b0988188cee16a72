"""Lists: how they change, and how a fixed one becomes one that changes at run time."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np

from .code import Failure, Line
from .containers import (
    MOST_UNROLLED,
    as_array,
    columns_of,
    is_list,
    iteration,
    members_in,
    stacked,
    static_items,
    vector_item,
)
from .elementwise import folded, text_of
from .holding import held, held_code
from .indexing import checked_index
from .integers import ONE, ZERO, Int, equal, is_below, pinned
from .kinds import Number, is_older, joined_numbers, number_kind
from .memory import contents, may_overlap, note_write, partners, read
from .ragged import BLANK, SPANS, make_room_in, new_row, note_spans, ragged, row_form, witness_of
from .translation import Raises, Refusal, Restart, tr
from .typecodes import EXACT, code_of, has_codes
from .values import (
    I64,
    Array,
    Buffer,
    DType,
    Either,
    Form,
    List,
    Maybe,
    Object,
    Scalar,
    Sequence,
    Vector,
    array,
    array_type,
    code_text,
    constant,
    dtype_of,
    form_of,
    integer,
    is_constant,
    is_number,
    not_none,
    scalar,
    shape_of,
    sizes_text,
    zeros_text,
)

FEW_TURNS, MANY_TURNS = 12, 32


HOLDS = "a list that changes at run time can hold only numbers, arrays, tuples of those, or such lists"
UNEVEN = "in a list of lists that changes at run time, the items of an inner list must have one shape"
RAGGED = "the arrays in a list that grows at run time must have one shape, but an axis has the sizes {} and {}"


CODE = np.dtype("u1")


def item_array(item: Any, dtype: DType | None) -> Any:
    """Where an inner list's items make no array, that is Hone's limit and not the user's error."""
    start = len(tr.block)
    try:
        found = as_array(item, dtype)
    except Raises:
        raise Refusal(UNEVEN) from None
    for line in tr.block[start:]:
        if line.failure and line.failure.kind is ValueError:
            line.failure = Failure(NotImplementedError, lambda _: (UNEVEN,))
    return found


def stored_kind(kind: Number) -> Number:
    """A list keeps nothing that is known of its numbers but their types."""
    wide = tuple(x for x in kind.constants if type(x) is int and abs(x) > EXACT)
    return Number(kind.dtype, kind.is_python, constants=wide, types=kind.types, is_boxed=kind.is_boxed)


def inner_form(value: Any) -> Form:
    """Of an item that is a list, or of something in one."""
    value = not_none(value)
    if isinstance(value, Vector):
        own = give_up_rows() if value.form.row else value.form
        kind, rank = functools.reduce(joined_numbers, own.kinds), own.members[0][1] - len(value.prefix)
        if own.holds_tuples and any(rank for _, rank in own.members):
            raise Refusal(HOLDS)
        if own.holds_tuples:
            return Form(False, 2, [(stored_kind(kind), 2)], len(own.members))
        return Form(False, own.depth - len(value.prefix) + 1, [(kind, rank + 1)], own.width)
    if is_list(value) or isinstance(value, tuple):
        items = iteration(value)
        forms = list(map(inner_form, [items.at(ZERO)] if isinstance(items, Sequence) else items or [0.0]))
        if len({x.members[0][1] for x in forms}) > 1:
            raise Refusal(UNEVEN)
        own = common_form(forms)
        if isinstance(value, tuple) and (own.members[0][1] or not value):
            raise Refusal(HOLDS)
        width = len(value) if isinstance(value, tuple) else own.width
        return Form(False, own.depth + 1, [(own.kinds[0], own.members[0][1] + 1)], width)
    if isinstance(value, Array | Either):
        options = value.options if isinstance(value, Either) else [value]
        return common_form(
            [Form(False, 0, [(Number(x.dtype, False), x.ndim)]) if shape_of(x) else inner_form(x) for x in options]
        )
    if not is_number(value):
        raise Refusal(HOLDS)
    if isinstance(value, Scalar) and value.box:
        raise Refusal("a list that changes at run time cannot hold a view without axes; take a `.copy()` of it")
    return Form(False, 0, [(stored_kind(number_kind(value)), 0)])


def is_uneven(value: Any) -> bool:
    """Whether it is a list of numbers, or of tuples of them, that the next such item may well differ from in length."""
    if "rectangular" in tr.lessons or not isinstance(value, Vector):
        return "rectangular" not in tr.lessons and isinstance(value, List) and not value.items
    is_flat = not value.form.row and not any(rank for _, rank in value.form.members)
    return is_flat and (value.within is not None or value.columns[0].has_items)


def as_ragged(form: Form) -> Form | None:
    """For a list of lists of one length."""
    if form.row:
        return form
    kind, rank = form.members[0]
    if rank == form.depth == 1 + bool(form.width) and "rectangular" not in tr.lessons:
        return ragged(Form(bool(form.width), 0, [(kind, 0)] * (form.width or 1)))
    return None


def give_up_rows() -> NoReturn:
    """Only a list's own items can be rows of several lengths."""
    for topic in [x for x in tr.lessons if isinstance(x, tuple) and x[0] == "vector"]:
        del tr.lessons[topic]
    raise Restart("rectangular")


def form_of_item(value: Any) -> Form:
    if is_uneven(value):
        return ragged(value.form if isinstance(value, Vector) else BLANK)
    if not isinstance(value, tuple):
        return inner_form(value)
    if any(is_list(x) or isinstance(x, tuple) for x in value):
        raise Refusal(HOLDS)
    return Form(True, 0, [inner_form(x).members[0] for x in value])


def layout_for(form: Form) -> list[tuple[DType, int]]:
    """The type and rank of an item's part in each column."""
    if form.row:
        return [(I64, 0)] * (SPANS + 2) + layout_for(row_form(form))
    codes = [(CODE, form.depth) for kind in form.kinds if kind.types and has_codes()]
    return [(kind.dtype, rank) for kind, rank in form.members] + codes


def in_kind(value: Any, codes: Any, kind: Number, shape: tuple[Int, ...]) -> tuple[Any, Any]:
    """Numbers and the text of their codes, which have that shape, as a column of that kind has them."""
    own = value if dtype_of(value) == kind.dtype else array(held(value, kind), kind.dtype, shape_of(value))
    if not (kind.types and has_codes()):
        return own, None
    code = held_code(value, codes(), kind) if len(shape) == len(shape_of(value)) else codes()
    return own, array(f"u8({code})", CODE, shape)


def column_in(view: Array, codes: Array | None, own: Number, kind: Number, depth: int) -> tuple[Any, Any]:
    shape = view.shape[:depth]
    return in_kind(
        view,
        lambda: f"i64({read(codes)})" if codes else f"fill({sizes_text(shape)}, i64({code_of(own.all_types[0])}))",
        kind,
        shape,
    )


def stored(value: Any, kind: Number) -> tuple[Any, Any]:
    """An item's member in a column of that kind, and any codes. An inner list is stored as an array."""
    from .mixed import by_type
    from .numpy.shapes import transpose

    value = not_none(value)
    if isinstance(value, Either):
        return by_type(lambda x: stored(x, kind), value)  # type: ignore[no-any-return]
    if isinstance(value, Array) or is_number(value):
        return in_kind(value, lambda: code_text(value), kind, ())
    if isinstance(value, Vector):
        depth = value.form.depth - len(value.prefix) + 1
        parts = [column_in(*x, own, kind, depth) for x, own in zip(members_in(value), value.form.kinds, strict=True)]
        if not value.form.holds_tuples:
            return parts[0]
        rows, row_codes = (None if x[0] is None else stacked(list(x), None) for x in zip(*parts, strict=True))
        return transpose(rows), row_codes and transpose(row_codes)
    if isinstance(value, Object) or not kind.types:
        form = inner_form(value)
        return column_in(item_array(value, None if kind.types else kind.dtype), None, form.kinds[0], kind, form.depth)
    parts = [stored(x, kind) for x in static_items(value)]
    if not parts:
        return column_in(as_array((), kind.dtype), None, kind, kind, 1)
    values, codes = zip(*parts, strict=True)
    return item_array(values, kind.dtype), None if codes[0] is None else item_array(codes, CODE)


def parts_for(value: Any, form: Form) -> list[Any]:
    """What an item puts in each column."""
    pairs = [stored(x, kind) for x, kind in zip(value if form.holds_tuples else [value], form.kinds, strict=True)]
    return [own for own, _ in pairs] + [codes for _, codes in pairs if codes is not None]


def common_form(forms: list[Form]) -> Form:
    if any(x.row for x in forms):
        rows = [as_ragged(x) or (give_up_rows() if x.depth else x) for x in forms]
        if all(x.row for x in rows):
            return ragged(common_form([x.row for x in rows if x.row and x.row.members] or [BLANK]))
    if len({(x.holds_tuples, x.depth, x.width, not x.row, *(rank for _, rank in x.members)) for x in forms}) > 1:
        raise Refusal("the items of a list that changes at run time must all have one form")
    types = [
        functools.reduce(joined_numbers, [x for x, _ in column])
        for column in zip(*(x.members for x in forms), strict=True)
    ]
    return replace(
        forms[0],
        members=[(stored_kind(x), rank) for x, (_, rank) in zip(types, forms[0].members, strict=True)],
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
    forms = [*map(form_of_item, items), *(x.form for x in lists if isinstance(x, Vector))]
    if forms and learn_form(tuple(x.site for x in lists if x.site), common_form(forms)):
        raise Restart("lists")


def vector_in(buffers: list[Buffer], form: Form, site: object) -> Vector:
    vector = Vector(buffers, form, site)
    if ("window", site) in tr.lessons:
        start, stop = (str(tr.define(x, "i64", is_var=True).name) for x in ("i64(0)", f"len({buffers[0].name})"))
        vector.window = start, stop
    return vector


def vector_of(columns: list[Array], given: Form, site: object) -> Vector:
    """It takes over the arrays. A buffer's first size is 0 if its others are known, else 1."""
    form, codes = common_form([given, tr.lessons.get(("vector", site), given)]), iter(columns[len(given.members) :])
    if form.row:
        return list_by_loop(vector_of(columns, given, None), site)  # type: ignore[return-value]
    pairs = [
        column_in(view, next(codes, None) if own.types else None, own, kind, form.depth + 1)
        for view, own, kind in zip(columns, given.kinds, form.kinds, strict=False)
    ]
    views = [view for view, _ in pairs] + [view for _, view in pairs if view is not None]
    buffers = [array(read(x), x.dtype, x.shape).buffer for x in views]
    for buffer in buffers:
        buffer.shape, buffer.is_column = (ZERO, *buffer.shape[1:]), True
    return vector_in(buffers, form, site)


def list_by_loop(items: Any, site: object) -> List | Vector:
    result = new_list([], site)
    extend(result, items)
    return result


def new_list(items: list[Any], site: object = None) -> List | Vector:
    site = site or tr.site
    if not (form := tr.lessons.get(("vector", site))):
        return List(items, site)
    buffers = []
    for k, (dtype, rank) in enumerate(layout_for(form)):
        size = ONE if form.row and k == SPANS + 1 else ZERO
        line = tr.define(zeros_text((size,) * (rank + 1), dtype), array_type(dtype, rank + 1))
        buffers.append(Buffer(str(line.name), dtype, (ONE,) * (rank + 1), tr.serial, line, is_column=True))
    vector = vector_in(buffers, form, site)
    for value in items:
        append(vector, value)
    return vector


def is_static_here(container: List) -> bool:
    """Whether it can be changed while compiling: it was made in this very branch or turn."""
    return not container.refusal and not container.cells and tr.is_certain(container.born)


def unroll_around(container: List, is_needed: bool) -> None:
    """Restarts if unrolling a few turns would let the container be changed while compiling.

    If nothing else would, their number may depend on the arguments.
    """
    inner = [outer for outer in tr.constructs if outer.kind != "scope" and outer.mark >= container.born]
    turns = [x.turns if x.turns and (is_needed or not x.turns.terms) else None for x in inner]
    if inner and all(count and is_below(count.hint, (MANY_TURNS if is_needed else FEW_TURNS) + 1) for count in turns):
        raise Restart(("unroll", inner[0].site))


def is_storable(item: Any) -> bool:
    """In a list that changes at run time."""
    parts = item if isinstance(item, tuple) else [item]
    return all(isinstance(x, Array | Either | Maybe) or is_number(x) or (is_list(x) and x is item) for x in parts)


def borrow_rows(owner: Object) -> NoReturn:
    """Starts again, to change a row of the caller's list of lists."""
    rows = owner.actual
    if len(set(map(id, rows))) < len(rows) or "rectangular" in tr.lessons or ("rows", id(rows)) in tr.lessons:
        raise Restart(("unpacked", id(rows)))
    tr.lessons["rows", id(rows)] = True
    tr.inputs.borrow(owner, is_read=True)


def learn_rows(vector: Vector) -> None:
    """Restarts if the list can have rows of several lengths instead."""
    if (wider := as_ragged(vector.form)) and learn_form(vector.site, wider):
        raise Restart("lists")


def changeable_row(row: Vector, outer: Vector, more: list[Any]) -> Vector:
    if not row.is_new and (reason := witness_of(outer).refusal):
        raise Refusal(reason)
    forms = list(map(form_of_item, more))
    if any(x.row or any(rank for _, rank in x.members) for x in forms):
        give_up_rows()
    if (wider := common_form([outer.form, *map(ragged, forms)])) != outer.form:
        if not learn_form(outer.site, wider):
            raise Refusal("the type of this list's items does not settle")
        raise Restart("lists")
    if not row.is_new:
        note_change(witness_of(outer))
    return row


def changeable(target: Any, more: list[Any], is_needed: bool = False, is_resized: bool = True) -> List | Vector:
    """The list, in a form in which it can be changed here."""
    if isinstance(target, Object):
        tr.inputs.borrow(target, is_read=True)
    if isinstance(target, List):
        if is_static_here(target) and not is_needed:
            tr.escaped += more
            tr.note_write(target, target.born)
            return target
        if not is_static_here(target) and not all(map(is_number, target.items + more)):
            unroll_around(target, not all(map(is_storable, target.items + more)))
        if not target.items + more:
            raise Raises(IndexError, "the list is empty")
        if not learn_form(target.site, common_form(list(map(form_of_item, target.items + more)))):
            raise Refusal(target.refusal or "this list cannot be changed here")
        raise Restart("lists")
    if target.copy_of:
        borrow_rows(target.copy_of)
    own = target.form
    if target.within:
        return changeable_row(target, target.within[0], more)
    if target.prefix and target.columns[0].refusal:
        raise Refusal(target.columns[0].refusal)
    if target.prefix and is_resized:
        learn_rows(target)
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
    loop = tr.within("loop")
    own = witness_of(member) if isinstance(member, Vector) else getattr(member, "witness", None)
    is_there = frozenset((column, own)) in tr.sharing.overlapping
    is_callers = isinstance(member, Object) or getattr(member, "copy_of", None)
    if is_list(member) and (is_there or is_callers or (loop and is_older(member, loop.mark))):
        column.refusal = "this inner list may also be another item or have another name; append a copy of it"
    if isinstance(member, Array | Either):
        # No list changes its arrays, so two that share some need not mind each other.
        for option in getattr(member, "options", [member]):
            may_overlap(column, option.buffer, spares_lists=True)
    elif own:
        may_overlap(column, own)
    if isinstance(member, List):
        member.refusal = "a list that is in another cannot be changed by its own name"


def note_resize(vector: Vector) -> None:
    for construct in tr.constructs:
        construct.resized.update(vector.slots)
    if vector.prefix:
        raise Refusal("the inner lists of a list that changes at run time must keep their length")


def members_of(vector: Vector, value: Any) -> list[tuple[Buffer, Any, Any]]:
    """Each column, what the item puts in it, and the item's own member."""
    if vector.form.row:
        if isinstance(value, Vector) and value.within and value.within[0] is vector:
            return [(vector.columns[0], integer(value.within[1]), None)]
        row = new_row(vector)
        extend(row, value)
        if not isinstance(value, Vector) or value.site or value.copy_of:
            note_member(witness_of(vector), value)
        return [(vector.columns[0], integer(row.within[1]), None)]  # type: ignore[index]
    given = [*(value if vector.form.holds_tuples else [value]), *[None] * len(vector.columns)]
    return list(zip(vector.columns, parts_for(value, vector.form), map(not_none, given), strict=False))


def make_room(column: Buffer, used: str, shape: tuple[Int, ...]) -> None:
    """A column with a window doubles whenever it is full."""
    name, (k, *rest) = column.name, [tr.name("i") for _ in column.shape]
    old = f"{name}[{', '.join([f'min({k}, len({name}) - 1)', *rest])}]"
    sizes = ", ".join([f"2 * len({name}) + 1", *map(str, shape)])
    element = f"len({name}) == 0 ? {zeros_text((), column.dtype)} : {old}"
    grow = f"{name} = tabulate({sizes}, ({', '.join([k, *rest])}) => {element});"
    tr.emit(f"if {used} == len({name}) {{", body=[Line(grow, tr.place)])


def append(target: Any, value: Any) -> None:
    if isinstance(target, Object):
        target = tr.inputs.tails.get(id(target.actual)) or tr.inputs.borrow(target, is_read=False)
    target = changeable(target, [value])
    if isinstance(target, List):
        target.items.append(value)
        return
    note_resize(target)
    members = members_of(target, value)
    if target.within:
        members = [(column, scalar(text_of(x, column.dtype), column.dtype), given) for column, x, given in members]
        make_room_in(*target.within)
    for column, member, given in members:
        name, text, shape = contents(column), tr.let(text_of(member, column.dtype)), shape_of(member)
        if column.shape[0] == ONE and column.line and not column.has_items and all(n.born < column.born for n in shape):
            column.shape = (ZERO, *shape)
            column.line.text = zeros_text(column.shape, column.dtype)
        is_known, column.has_items = column.shape[0] == ZERO, True
        for k, size in enumerate(shape, 1):
            if not (is_known and equal(size, column.shape[k])):
                old = f"len({name}, axis={k})"
                excuse = "" if is_known else f"len({name}) == 0 || "
                tr.require(f"{excuse}{old} == {size.operand}", NotImplementedError, RAGGED, old, size)
        if target.window:
            if not target.within:
                make_room(column, target.window[1], shape)
            tr.emit(f"{name}[{target.window[1]}] = {text};")
        else:
            row = f"{text}[new]" if shape else f"[{text}]"
            tr.emit(f"{name} = {'' if is_known else f'len({name}) == 0 ? {row} : '}concat({name}, {row});")
        note_change(column, given)
    if target.window:
        tr.emit(f"{target.window[1]} += 1;")
        tr.forget()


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
    if not target.window and ("window", target.site) not in tr.lessons:
        raise Restart(("window", target.site))
    size = columns_of(target)[0].shape[0]
    place = checked_index(form_of(index), size)
    tr.facts += (place, size - place - 1)
    value = vector_item(target, place)
    value = copied_list(value) if isinstance(value, Vector) and not value.within else value
    for name in (column.name for column in target.slots):
        if not target.window:
            tr.emit(f"{name} = concat({name}[..{place}], {name}[{place + 1}..]);")
        elif place not in (ZERO, size - 1):
            start, stop = target.window
            tr.emit(f"{name}[{start} + {place.operand}..{stop} - 1] = {name}[{start} + {(place + 1).operand}..{stop}];")
    if target.window:
        tr.emit(f"{target.window[0]} += 1;" if place == ZERO else f"{target.window[1]} -= 1;")
    for column in target.slots:
        note_change(column)
    if target.within:
        note_spans(target.within[0])
    return value


def mapped(size: Int, at: Callable[[Int], Any], site: object) -> List | Vector:
    """The list of `at(k)`, whose items do not depend on each other."""
    from .maps import tabulated

    if ("loop", site) in tr.lessons:
        return list_by_loop(Sequence(size, at), site)
    forms, mark = [], tr.serial

    def checked(k: Int) -> Any:
        value = not_none(at(k))
        parts = value if isinstance(value, tuple) else [value]
        # The list would share what it holds with the rest of the function.
        shared = [x for x in parts if not is_number(x) and is_older(x.buffer.root if isinstance(x, Array) else x, mark)]
        is_plain = all(isinstance(x, Array) or is_number(x) or (is_list(x) and x is value) for x in parts)
        if not is_plain or any(map(is_list, shared)) or is_uneven(value):
            raise Restart(("loop", site))
        may_be_ragged = any(n.born > mark for x in parts for n in shape_of(x))
        if may_be_ragged and ("unroll", site) not in tr.lessons and is_below(size.hint, FEW_TURNS + 1):
            raise Restart(("unroll", site))
        forms.append((form_of_item(value), shared))
        return tuple(parts_for(value, forms[-1][0]))

    vector = vector_of(list(tabulated((size,), checked, site)[0]), forms[-1][0], site)
    for column in vector.columns:
        for member in forms[-1][1]:
            note_member(column, member)
    return vector


def copied_list(value: Any) -> List | Vector:
    if isinstance(value, Vector) and not value.form.row and len(value.columns[0].shape) == len(value.prefix) + 1:
        members = [(own, rank - len(value.prefix)) for own, rank in value.form.members]
        return vector_of(columns_of(value), Form(value.form.holds_tuples, 0, members), tr.site)
    items = iteration(value)
    if isinstance(items, list) or (not items.size.terms and items.size.constant <= MOST_UNROLLED):
        return new_list(static_items(items))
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


def nesting(thing: Any, most: int = 8) -> int:
    if not isinstance(thing, list | tuple) or not most:
        return 0
    return 1 + max((nesting(item, most - 1) for item in thing), default=0)


def borrow_lists() -> None:
    """Copies the caller's lists that the function changes, or starts lists for what it only appends to them."""
    from .packing import borrowed_rows, restore_rows

    inputs = tr.inputs
    # Inner lists go first, so that an outer one holds what stands for them.
    borrowed = sorted(tr.lessons.get("borrowed", {}).items(), key=lambda entry: nesting(entry[1][0]))
    for key, (actual, path, namespace, is_read) in borrowed:
        inputs.namespace |= namespace
        owner, tr.site = inputs.take(actual, path, "items"), f"the list {path}"
        has_rows = (
            ("rows", key) in tr.lessons and ("unpacked", key) not in tr.lessons and "rectangular" not in tr.lessons
        )
        if is_read and not has_rows and actual and type(actual[0]) is not tuple:
            tr.lessons["unpacked", key] = True
        own = borrowed_rows(owner) if has_rows else copied_list(owner) if is_read else new_list([])
        (inputs.borrowed if is_read else inputs.tails)[key] = own
        inputs.changes.append((owner, own, restore_rows if has_rows else replace_items if is_read else list.extend))
        if is_read:
            inputs.seen[f"owner of {path}"], inputs.seen[path] = owner, own
    tr.first_writes.clear()


def replace_items(target: list[Any], items: list[Any]) -> None:
    target[:] = items
