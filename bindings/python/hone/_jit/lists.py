"""Lists: how they change, and how a fixed one becomes one that changes at run time."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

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
from .translation import Raises, Refusal, Restart, tr
from .typecodes import EXACT, code_of, has_codes
from .values import (
    Array,
    Buffer,
    DType,
    Either,
    Form,
    List,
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
    is_constant,
    is_number,
    not_none,
    shape_of,
    sizes_text,
    zeros_text,
)

FEW_TURNS = 12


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
        own = value.form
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
        return common_form([Form(False, 0, [(Number(x.dtype, False), x.ndim)]) for x in options])
    if not is_number(value):
        raise Refusal(HOLDS)
    if isinstance(value, Scalar) and value.box:
        raise Refusal("a list that changes at run time cannot hold a view without axes; take a `.copy()` of it")
    return Form(False, 0, [(stored_kind(number_kind(value)), 0)])


def form_of_item(value: Any) -> Form:
    if not isinstance(value, tuple):
        return inner_form(value)
    if any(is_list(x) or isinstance(x, tuple) for x in value):
        raise Refusal(HOLDS)
    return Form(True, 0, [inner_form(x).members[0] for x in value])


def layout_for(form: Form) -> list[tuple[DType, int]]:
    """The type and rank of an item's part in each column."""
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
    if len({(x.holds_tuples, x.depth, x.width, *(rank for _, rank in x.members)) for x in forms}) > 1:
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
    pairs = [
        column_in(view, next(codes, None) if own.types else None, own, kind, form.depth + 1)
        for view, own, kind in zip(columns, given.kinds, form.kinds, strict=False)
    ]
    views = [view for view, _ in pairs] + [view for _, view in pairs if view is not None]
    buffers = [array(read(x), x.dtype, x.shape).buffer for x in views]
    for buffer in buffers:
        buffer.shape, buffer.is_column = (ZERO, *buffer.shape[1:]), True
    return vector_in(buffers, form, site)


def new_list(items: list[Any]) -> List | Vector:
    site = tr.site
    if not (form := tr.lessons.get(("vector", site))):
        return List(items, site)
    buffers = []
    for dtype, rank in layout_for(form):
        line = tr.define(zeros_text((ZERO,) * (rank + 1), dtype), array_type(dtype, rank + 1))
        buffers.append(Buffer(str(line.name), dtype, (ONE,) * (rank + 1), tr.serial, line, is_column=True))
    vector = vector_in(buffers, form, site)
    for value in items:
        append(vector, value)
    return vector


def is_static_here(container: List) -> bool:
    """Whether it can be changed while compiling: it was made in this very branch or turn."""
    return not container.refusal and not container.cells and tr.is_certain(container.born)


def unroll_around(container: List) -> None:
    """Restarts if unrolling a few turns would let the container be changed while compiling."""
    inner = [outer for outer in tr.constructs if outer.kind != "scope" and outer.mark >= container.born]
    turns = [outer.turns for outer in inner]
    if inner and all(count is not None and not count.terms and count.constant <= FEW_TURNS for count in turns):
        raise Restart(("unroll", inner[0].site))


def changeable(target: Any, more: list[Any], is_needed: bool = False) -> List | Vector:
    """The list, in a form in which it can be changed here."""
    if isinstance(target, Object):
        tr.inputs.borrow(target, is_read=True)
    if isinstance(target, List):
        if is_static_here(target) and not is_needed:
            tr.escaped += more
            tr.note_write(target, target.born)
            return target
        if not is_static_here(target) and not all(map(is_number, target.items + more)):
            unroll_around(target)
        if not target.items + more:
            raise Raises(IndexError, "the list is empty")
        if not learn_form(target.site, common_form(list(map(form_of_item, target.items + more)))):
            raise Refusal(target.refusal or "this list cannot be changed here")
        raise Restart("lists")
    if target.copy_of:
        raise Restart(("unpacked", id(target.copy_of.actual)))
    own = target.form
    if target.prefix and target.columns[0].refusal:
        raise Refusal(target.columns[0].refusal)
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
    if is_list(member) and (
        isinstance(member, Object) or getattr(member, "copy_of", None) or loop and is_older(member, loop.mark)
    ):
        column.refusal = "this inner list may also be another item or have another name; append a copy of it"
    if isinstance(member, Array | Either):
        # No list changes its arrays, so two that share some need not mind each other.
        for option in getattr(member, "options", [member]):
            may_overlap(column, option.buffer, spares_lists=True)
    elif isinstance(member, Vector):
        may_overlap(column, member.columns[0])
    elif isinstance(member, List):
        member.refusal = "a list that is in another cannot be changed by its own name"


def note_resize(vector: Vector) -> None:
    for construct in tr.constructs:
        construct.resized.update(vector.columns)
    if vector.prefix:
        raise Refusal("the inner lists of a list that changes at run time must keep their length")


def members_of(vector: Vector, value: Any) -> list[tuple[Buffer, Any, Any]]:
    """Each column, what the item puts in it, and the item's own member."""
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
    for column, member, given in members_of(target, value):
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
            make_room(column, target.window[1], shape)
            tr.emit(f"{name}[{target.window[1]}] = {text};")
        else:
            row = f"{text}[new]" if shape else f"[{text}]"
            tr.emit(f"{name} = {'' if is_known else f'len({name}) == 0 ? {row} : '}concat({name}, {row});")
        note_change(column, given)
    if target.window:
        tr.emit(f"{target.window[1]} += 1;")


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
    value = copied_list(value) if isinstance(value, Vector) else value
    for name in (column.name for column in target.columns):
        if not target.window:
            tr.emit(f"{name} = concat({name}[..{place}], {name}[{place + 1}..]);")
        elif place not in (ZERO, size - 1):
            start, stop = target.window
            tr.emit(f"{name}[{start} + {place.operand}..{stop} - 1] = {name}[{start} + {(place + 1).operand}..{stop}];")
    if target.window:
        tr.emit(f"{target.window[0]} += 1;" if place == ZERO else f"{target.window[1]} -= 1;")
    for column in target.columns:
        note_change(column)
    return value


def mapped(size: Int, at: Callable[[Int], Any], site: object) -> List | Vector:
    """The list of `at(k)`, whose items do not depend on each other."""
    from .maps import tabulated

    forms, mark = [], tr.serial

    def checked(k: Int) -> Any:
        value = not_none(at(k))
        parts = value if isinstance(value, tuple) else [value]
        # The list would share what it holds with the rest of the function.
        shared = [x for x in parts if not is_number(x) and is_older(x.buffer.root if isinstance(x, Array) else x, mark)]
        if not all(isinstance(x, Array) or is_number(x) or (is_list(x) and x is value) for x in parts) or any(
            map(is_list, shared)
        ):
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
    if isinstance(value, Vector) and len(value.columns[0].shape) == len(value.prefix) + 1:
        members = [(own, rank - len(value.prefix)) for own, rank in value.form.members]
        return vector_of(columns_of(value), Form(value.form.holds_tuples, 0, members), tr.site)
    items = iteration(value)
    if isinstance(items, list) or (not items.size.terms and items.size.constant <= MOST_UNROLLED):
        return new_list(static_items(items))
    if ("loop", tr.site) in tr.lessons:
        result = new_list([])
        extend(result, items)
        return result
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
    inputs = tr.inputs
    # Inner lists go first, so that an outer one holds what stands for them.
    borrowed = sorted(tr.lessons.get("borrowed", {}).items(), key=lambda entry: nesting(entry[1][0]))
    for key, (actual, path, namespace, is_read) in borrowed:
        inputs.namespace |= namespace
        owner, tr.site = inputs.take(actual, path, "items"), f"the list {path}"
        if is_read and actual and type(actual[0]) is not tuple:
            tr.lessons["unpacked", key] = True
        own = copied_list(owner) if is_read else new_list([])
        (inputs.borrowed if is_read else inputs.tails)[key] = own
        inputs.changes.append((owner, own, replace_items if is_read else list.extend))
        if is_read:
            inputs.seen[f"owner of {path}"], inputs.seen[path] = owner, own
    tr.first_writes.clear()


def replace_items(target: list[Any], items: list[Any]) -> None:
    target[:] = items
