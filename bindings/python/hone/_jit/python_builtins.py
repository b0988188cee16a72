"""Python's built-in functions, and those of `math`, `operator` and `itertools` that are primitives."""

import ast
import functools
import itertools
from collections.abc import Iterator, MappingView
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np

from . import containers, lists, lookup
from .attributes import call, get_attribute
from .cells import entries, get_cell, has_cell, settled
from .containers import as_python, is_dict, is_list, iteration, range_of, static_items
from .elementwise import apply, cast, folded, text_of, truncated, universal
from .expressions import choose, entries_of, text_from
from .holding import held, held_code, with_types
from .instances import method_of
from .integers import (
    LONGEST,
    ONE,
    ZERO,
    Int,
    atom_of,
    combined,
    equal,
    holds,
    least,
    most,
    product,
    quotient,
    remainder,
    size_of,
)
from .known import handles, primitive
from .mixed import by_type, is_undecided, mixed_unary
from .operators import BINARY, UNARY, binary, truth, unary
from .outputs import emit_print
from .translation import Raises, Refusal, Restart, tr
from .typecodes import class_of, has_codes
from .values import (
    C128,
    F64,
    I64,
    UNBOUND,
    Array,
    Closure,
    Dict,
    Either,
    Instance,
    List,
    Native,
    Object,
    Scalar,
    Sequence,
    Snapshot,
    Stream,
    Text,
    Value,
    Vector,
    code_text,
    constant,
    described,
    dtype_of,
    example_of,
    form_of,
    integer,
    is_constant,
    is_mixed,
    is_number,
    is_python,
    present,
    scalar,
    stood_for,
    streamed,
    types_of,
    watched,
    with_effects,
)

handles("builtins.print")(emit_print)
handles("builtins.len")(lambda x: call(own) if (own := method_of(x, "__len__")) else containers.length(x))
handles("builtins.list")(lambda items=(): lists.copied_list(items))
handles("builtins.tuple")(lambda items=(): tuple(static_items(items, "the length of a tuple")))
handles("builtins.str")(lambda value: text_from(str, value))
handles("builtins.repr")(lambda value: text_from(repr, value))
handles("builtins.format")(lambda value, spec="": text_from(format, value, spec))
handles("builtins.divmod")(lambda a, b: (binary(ast.FloorDiv, a, b), binary(ast.Mod, a, b)))
handles("operator.index")(lambda value: integer(form_of(value)))
handles("operator.itemgetter")(lambda key: Native("itemgetter", lambda items: lookup.get_item(items, key)))
for kind, (function, _) in BINARY.items():
    handles(f"operator.{function.__name__}")(lambda a, b, kind=kind: binary(kind, a, b))
for kind, (function, _) in UNARY.items():
    handles(f"operator.{function.__name__}")(lambda a, kind=kind: unary(kind, a))


@handles("collections.deque")
def new_deque(iterable: Any = ()) -> Any:
    """Inside the function, a list does all that it is asked to."""
    tr.lessons["deque", tr.site] = True
    return lists.copied_list(iterable)


@handles("builtins.dict")
def new_dict(items: Any = (), /, **named: Any) -> Any:
    if isinstance(items, Instance) and issubclass(type_of(items), dict) and not named:
        tr.lessons["table", tr.site], items = True, call(get_attribute(items, "items"))
    if isinstance(items, Instance) and type_of(items) is MappingView:
        tr.lessons["table", tr.site] = True
    if ("table", tr.site) in tr.lessons and not named and not is_dict(items):
        return lookup.new_dict(items)
    pairs: Any = entries_of(items).items() if is_dict(items) else [tuple(static_items(x)) for x in static_items(items)]
    return lookup.new_dict([*pairs, *named.items()])


@primitive
def refuse(reason: str) -> NoReturn:
    raise Refusal(reason)


@primitive
def integer_list(*items: Any) -> Any:
    """One that can change at run time, which spares the translation a new start to learn that."""
    lists.learn_form(tr.site, lists.form_of_item(0))
    return lists.new_list(list(items))


@primitive
def key_array(items: Any) -> Any:
    """In one type, whichever they have, since only their order matters."""
    return containers.as_array(items, is_index=True)


@primitive
def number_key(key: Any) -> Any:
    if not is_number(key) or dtype_of(key).kind == "c":
        raise Refusal(
            f"keys that change at run time must be real numbers or tuples of them, but one is {described(key)}"
        )
    return key


def one_number(value: Any) -> Any:
    if not is_number(value):
        raise Raises(TypeError, f"{described(value)} cannot be converted to a Python scalar")
    return value


def real_number(value: Any) -> Any:
    if dtype_of(one_number(value)).kind == "c" and is_python(value):
        raise Raises(TypeError, "must be real number, not complex")
    return cast(value, F64)


@handles("builtins.bool")
def to_bool(value: Any = False) -> Any:
    return as_python(truth(value))


@handles("builtins.int")
def to_int(value: Any = 0) -> Any:
    if is_constant(value):
        return folded(int, value)
    if one_number(value).dtype.kind in "fc":
        return truncated(value if value.dtype == F64 else real_number(value))
    return integer(form_of(as_python(value)))


@handles("builtins.float")
def to_float(value: Any = 0.0) -> Any:
    return folded(float, value) if is_constant(value) else as_python(real_number(value))


@handles("builtins.complex")
def to_complex(real: Any = 0, imag: Any = 0) -> Any:
    if is_constant((real, imag)):
        return folded(complex, real, imag)
    if "c" in (dtype_of(one_number(real)).kind, dtype_of(one_number(imag)).kind):
        return as_python(binary(ast.Add, cast(real, C128), binary(ast.Mult, 1j, imag)))
    return as_python(apply("complex({0}, {1})", [real, imag], [F64, F64], C128))


@handles("builtins.abs", "operator.abs")
def magnitude(value: Any) -> Any:
    if is_constant(value):
        return folded(abs, value)
    if is_undecided(value):
        return mixed_unary(magnitude, value, is_magnitude=True)
    if is_python(value) and value.dtype.kind in "bi":
        form = form_of(value)
        if holds(form):
            return integer(form)
        return integer(
            atom_of(
                f"abs({form})", hint=combined("abs({})", abs, form.hint), lows=[ZERO, form, -form], reach=form.reach
            )
        )
    return as_python(
        universal(np.absolute, [value if isinstance(value, Array) else one_number(value)]), is_python(value)
    )


@primitive
def extreme(a: Any, b: Any, is_least: bool) -> Any:
    """Python's `min` or `max` of two, which keeps the first unless the second beats it."""
    from .kinds import joined_numbers, number_kind

    if is_constant((a, b)):
        return folded(min if is_least else max, a, b)
    if not (is_number(a) and is_number(b)):
        return choose(truth(binary(ast.Lt if is_least else ast.Gt, b, a)), lambda: b, lambda: a)
    for x, y in ((a, b), (b, a)):
        limits = np.iinfo(dtype_of(x)) if dtype_of(x).kind in "iu" and type(y) is int else None
        if limits and (y > limits.max if is_least else y < limits.min):
            return x
    kind = joined_numbers(number_kind(a), number_kind(b))
    if kind.dtype.kind == "c":
        raise Raises(TypeError, "complex numbers have no order")

    def beats() -> str:
        return text_of(truth(binary(ast.Lt if is_least else ast.Gt, b, a)))

    x, y, code = held(a, kind), held(b, kind), ""
    if kind.dtype == I64:
        found = integer((least if is_least else most)(form_of(a), form_of(b)), kind.is_python)
    elif kind.dtype.kind == "f":
        found = scalar(f"select({beats()}, {y}, {x})", kind.dtype, kind.is_python)
    else:
        forms = ("{} & {}", "{} | {}") if kind.dtype.kind == "b" else ("min({}, {})", "max({}, {})")
        found = scalar(forms[not is_least].format(x, y), kind.dtype, kind.is_python)
    if kind.types and has_codes():
        first, second = (held_code(z, code_text(z), kind) for z in (a, b))
        code = tr.let(f"select({beats()}, {second}, {first})", "i64")
    return with_types(found, kind, code)


@handles("builtins.range")
def new_range(start: Any, stop: Any = None, step: Any = 1) -> Any:
    start, stop = (0, start) if stop is None else (start, stop)
    first, end, gap = form_of(start), form_of(stop), form_of(step)
    if holds(gap, insists=True) or holds(-gap, insists=True):
        return range_of(first, end, gap)
    tr.require(f"{gap.operand} != 0", ValueError, "range step must not be zero")
    count = size_of(f"cdiv(max(({end - first}) * sign(i64({gap})), 0), abs(i64({gap})))")
    return Sequence(count, lambda k: integer(first + k * gap))


def snapshot(items: Any, *sources: Any, is_reversed: bool = False) -> Stream:
    made = Snapshot(items)
    made.lists = [entry for source in sources for entry in watched(source, is_reversed)]
    return iterator(made, *sources)


def iterator(items: Any, *sources: Any) -> Stream:
    if isinstance(items, Sequence):
        items = replace(items, sources=(*sources, *items.sources))
    inner = [x for x in sources if isinstance(x, Stream)]
    reads = frozenset().union(*(x.reads for x in inner))
    return Stream(items, reads, has_effects=any(x.has_effects for x in inner), is_lazy=any(x.is_lazy for x in inner))


@primitive
def stream(make: Any) -> Any:
    """An iterator over the list that the function makes."""
    return streamed(lambda: call(make))


@handles("builtins.map")
def lazy_map(function: Any, /, *iterables: Any) -> Any:
    pairs = zipped(*iterables)
    items = iteration(pairs)
    if isinstance(items, list):
        made = streamed(lambda: snapshot([call(function, *item) for item in items], pairs).source)
        return replace(made, reads=made.reads | pairs.reads, has_effects=made.has_effects or pairs.has_effects)
    lesson = "has effects", tr.site

    def at(k: Int) -> Any:
        value, has_effects = with_effects(lambda: call(function, *items.at(k)))
        if has_effects and lesson not in tr.lessons:
            raise Restart(lesson)
        return value

    made = iterator(Sequence(items.size, at, sources=items.sources), pairs, function)
    return replace(made, is_lazy=made.is_lazy or lesson in tr.lessons)


@handles("builtins.enumerate")
def enumerated(iterable: Any, start: Any = 0) -> Any:
    items, first = iteration(iterable), form_of(start)
    if isinstance(items, list):
        return snapshot([(integer(first + k), item) for k, item in enumerate(items)], iterable)
    return iterator(Sequence(items.size, lambda k: (integer(first + k), items.at(k)), sources=items.sources), iterable)


def require_used_up(iterables: tuple[Any, ...], sizes: list[Int], count: Int) -> None:
    """Python's `zip` takes one more item from each that comes before the first to end, and then no more."""
    active = [k for k, x in enumerate(iterables) if isinstance(x, Stream) and (x.has_effects or x.is_lazy)]
    if len(active) > 1 and any(iterables[k].has_effects for k in active):
        raise Refusal("making the items of several of these iterators changes something; make lists of them")
    reason = "making this iterator's items changes something, and it is longer than another; give them one length"
    for k in active:
        ended = sizes[: k + 1] if iterables[k].is_lazy and not iterables[k].has_effects else [sizes[k]]
        if k < len(sizes) - 1 or iterables[k].has_effects:
            tr.require(" || ".join(f"i64({size}) == {count.operand}" for size in ended), NotImplementedError, reason)


@handles("builtins.zip")
def zipped(*iterables: Any, strict: Any = False) -> Any:
    parts = [iteration(iterable) for iterable in iterables]
    sizes = [Int(len(part)) if isinstance(part, list) else part.size for part in parts]
    count = sizes[0] if sizes else ZERO
    for size in sizes[1:]:
        if not equal(count, size):
            if strict:
                tr.require(
                    f"i64({count}) == {size.operand}", ValueError, "the arguments of zip() have different lengths"
                )
            count = (size if count.terms else count) if strict else least(count, size)
    require_used_up(iterables, sizes, count)
    if any(isinstance(part, list) for part in parts) or not parts:
        turns = range(constant(integer(count), "the length of a `zip` with a tuple or list"))
        if any(isinstance(x, Sequence) and x.sources for x in parts):
            fixed = [
                x if isinstance(x, Sequence) else Sequence(count, functools.partial(lookup.chosen_item, x))
                for x in parts
            ]
            return iterator(Sequence(Int(len(turns)), lambda k: tuple(x.at(k) for x in fixed)), *iterables)
        return snapshot(
            [tuple(x[k] if isinstance(x, list) else x.at(Int(k)) for x in parts) for k in turns], *iterables
        )
    sequences = [part for part in parts if isinstance(part, Sequence)]
    sources = tuple(source for part in sequences for source in part.sources)
    return iterator(
        Sequence(count, lambda k: tuple(part.at(k) for part in sequences), sources=sources),
        *(x for x in iterables if isinstance(x, Stream)),
    )


@handles("builtins.reversed")
def backwards(sequence: Any) -> Any:
    if isinstance(sequence, Stream):
        raise Raises(TypeError, "an iterator is not reversible")
    items = iteration(sequence)
    if isinstance(items, list):
        return snapshot(items[::-1], sequence, is_reversed=True)
    if items.bounds and items.bounds[2] in (ONE, -ONE):
        start, stop, step = items.bounds
        return iterator(range_of(stop - step, start - step, -step))
    return iterator(Sequence(items.size, lambda k: items.at(items.size - 1 - k), sources=items.sources))


@handles("itertools.repeat")
def repeated(item: Any, times: Any) -> Any:
    return iterator(Sequence(most(form_of(times), ZERO), lambda _: item), (item,))


@handles("itertools.count")
def counter(start: Any = 0, step: Any = 1) -> Any:
    return iterator(Sequence(Int(LONGEST), lambda k: binary(ast.Add, start, binary(ast.Mult, integer(k), step))))


@handles("itertools.product")
def all_choices(*iterables: Any, repeat: Any = 1) -> Any:
    stored = [lists.copied_list(x) if isinstance(x, Stream) else x for x in iterables]
    parts = [iteration(iterable) for iterable in stored] * constant(repeat, "`repeat`")
    if any(isinstance(part, list) for part in parts) or not parts:
        return iterator(tuple(itertools.product(*map(static_items, parts))))
    sequences = [part for part in parts if isinstance(part, Sequence)]

    def at(k: Int) -> tuple[Any, ...]:
        items = []
        for part in sequences[:0:-1]:
            tr.facts += (part.size - 1,)
            items.append(part.at(remainder(k, part.size)))
            k = quotient(k, part.size)
        return (sequences[0].at(k), *items[::-1])

    return iterator(Sequence(product([part.size for part in sequences]), at))


@primitive
def choices(count: Any, r: Any, make: Any) -> Any:
    """The places of each combination that this function of `itertools` makes, for a loop that is unrolled."""
    every = folded(make, range(constant(count, "the number of items")), constant(r, "`r`"))
    found = tuple(itertools.islice(every, containers.MOST_UNROLLED + 1))
    if len(found) > containers.MOST_UNROLLED:
        raise Refusal(f"there may be at most {containers.MOST_UNROLLED} such combinations")
    return found


@handles("ndindex")
def all_indices(*shape: Any) -> Any:
    sizes = shape[0] if len(shape) == 1 and not is_number(shape[0]) else shape
    return all_choices(*map(new_range, static_items(sizes)))


@handles("ndenumerate")
def all_elements(arr: Any) -> Any:
    places = iteration(all_indices(get_attribute(arr, "shape")))
    assert isinstance(places, Sequence)
    return iterator(Sequence(places.size, lambda k: (at := places.at(k), lookup.get_item(arr, at))), arr)


def type_of(value: Any) -> type:
    value = present(value) if isinstance(value, Either) else value
    if isinstance(value, Array) or getattr(value, "is_boxed", False):
        return np.ndarray
    if isinstance(value, Instance | Stream):
        return stood_for(value.kind) if isinstance(value, Instance) else Iterator
    if isinstance(value, Scalar | Object):
        return type(example_of(value) if isinstance(value, Scalar) else value.actual)
    kinds: dict[type, type] = {List: list, Vector: list, Dict: dict, Text: str, Closure: type(type_of), Sequence: range}
    if isinstance(value, Value) and type(value) not in kinds:
        raise Refusal(f"the type of {described(value)} is not known")
    return kinds.get(type(value), type(value))


@handles("builtins.isinstance")
def is_instance(value: Any, kinds: Any) -> Any:
    if isinstance(value, Either):
        return by_type(lambda x: is_instance(x, kinds), value)
    types = map(class_of, types_of(value)) if is_mixed(value) and not value.is_boxed else [type_of(value)]
    answers = {folded(issubclass, own, kinds) for own in types}
    return answers.pop() if len(answers) == 1 else by_type(lambda x: is_instance(x, kinds), value)


@handles("builtins.type")
def one_type(value: Any) -> type:
    if is_mixed(value):
        raise Refusal("the type of this number depends on the data; use `isinstance`")
    return type_of(value)


handles("builtins.callable")(lambda value: isinstance(value, Closure | Native) or "__call__" in dir(type_of(value)))


handles("iterable")(lambda y: not is_number(y) and any(hasattr(type_of(y), x) for x in ("__iter__", "__getitem__")))


@handles("builtins.hasattr")
def has_attribute(value: Any, name: Any) -> bool:
    if isinstance(value, Instance):
        return name in entries(value) or hasattr(stood_for(value.kind), name)
    if has_cell(value, name):
        return get_cell(value, name) is not UNBOUND and settled(get_cell(value, name), name) is not UNBOUND
    if isinstance(value, Object):
        tr.inputs.test(f"hasattr({value.path}, {name!r}) == {hasattr(value.actual, name)}")
    return hasattr(value.actual if isinstance(value, Object) else value if is_constant(value) else type_of(value), name)


@handles("builtins.getattr")
def attribute_or(value: Any, name: Any, *default: Any) -> Any:
    if not str(constant(name, "the name")).isidentifier():
        raise Refusal("the name of an attribute must be an identifier")
    return default[0] if default and not has_attribute(value, name) else get_attribute(value, name)


@handles("copy.copy", "copy.deepcopy")
def copied(value: Any) -> Any:
    if isinstance(value, Array) or is_number(value):
        return call(np.copy, value) if isinstance(value, Array) else value
    if isinstance(value, Vector) or (is_list(value) and all(map(is_number, static_items(value)))):
        return lists.copied_list(value)
    raise Refusal(f"a copy of {described(value)} is not supported")


@handles("functools.partial")
def partial(function: Any, /, *first: Any, **given: Any) -> Any:
    sources = (function, *first, *given.values())
    return Native("partial", lambda *rest, **named: call(function, *first, *rest, **given | named), sources=sources)


# For each function of `math`: its template, and what makes Python raise a ValueError. An overflow is an error too.
DOMAINS = {
    "sqrt": "{0} < 0",
    "log2": "{0} <= 0",
    "log10": "{0} <= 0",
    "log1p": "{0} <= -1",
    "asin": "abs({0}) > 1",
    "acos": "abs({0}) > 1",
    "acosh": "{0} < 1",
    "atanh": "abs({0}) >= 1",
    "lgamma": "({0} <= 0) & ({0} == floor({0})) & isfinite({0})",
    "fmod": "!isnan({0}) & !isnan({1}) & (({1} == 0) | isinf({0}))",
    "pow": "isfinite({0}) & isfinite({1}) & ((({0} == 0) & ({1} < 0)) | (({0} < 0) & ({1} != floor({1}))))",
    **dict.fromkeys(["sin", "cos", "tan"], "isinf({0})"),
}
TOTAL = ["atan", "tanh", "asinh", "cbrt", "erf", "erfc", "isnan", "isinf", "isfinite", "atan2", "copysign"]
MAY_OVERFLOW = {"exp", "exp2", "expm1", "sinh", "cosh", "pow"}
OTHER_TEMPLATES = {
    "fabs": "abs({0})",
    "fmod": "{0} % {1}",
    "degrees": "{0} * (180 / pi)",
    "radians": "{0} * (pi / 180)",
}


def math_function(name: str, count: int, domain: str | None) -> Any:
    def run(*arguments: Any) -> Any:
        if len(arguments) != count:
            raise Raises(TypeError, f"math.{name} takes {count} arguments")
        values = [real_number(x) for x in arguments]
        texts = [text_of(x) for x in values]
        if domain:
            tr.require(f"!({domain.format(*texts)})", ValueError, "math domain error")
        template = OTHER_TEMPLATES.get(name, f"{name}({', '.join(f'{{{k}}}' for k in range(count))})")
        result = apply(template, values, [F64] * count, np.dtype("?") if name.startswith("is") else F64)
        if name in MAY_OVERFLOW:
            tr.require(
                " | ".join([f"!isinf({result.text})", *(f"isinf({x})" for x in texts)]),
                OverflowError,
                "math range error",
            )
        return as_python(result)

    return run


for name in [*DOMAINS, *MAY_OVERFLOW, *OTHER_TEMPLATES, *TOTAL]:
    handles(f"math.{name}")(
        math_function(name, 2 if name in ("atan2", "copysign", "fmod", "pow") else 1, DOMAINS.get(name))
    )
natural_log = primitive(math_function("log", 1, "{0} <= 0"))


def whole_function(function: np.ufunc) -> Any:
    return lambda x: to_int(x if dtype_of(one_number(x)).kind in "biu" else universal(function, [real_number(x)]))


for ufunc in (np.floor, np.ceil, np.trunc):
    handles(f"math.{ufunc.__name__}")(whole_function(ufunc))
for name, other in {"phase": "angle", **{f"a{x}": f"arc{x}" for x in ["sin", "cos", "tan"]}}.items():
    handles(f"cmath.{name}")(lambda z, other=other: as_python(call(getattr(np, other), cast(one_number(z), C128))))
for name in ["exp", "sqrt", "log", "sin", "cos", "tan", "sinh", "cosh", "tanh", "isnan", "isinf", "isfinite"]:
    handles(f"cmath.{name}")(lambda z, name=name: as_python(call(getattr(np, name), cast(one_number(z), C128))))
