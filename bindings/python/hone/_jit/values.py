"""What a Python expression stands for while it is translated. A constant, or a tuple of values, stands for itself."""

import ast
import math
from collections.abc import Callable, MappingView
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .code import Line, enclosed
from .integers import LIMIT, ONE, ZERO, Hint, Int, atom_of, fixed, note_integer, pinned, product
from .translation import Raises, Refusal, Restart, tr
from .typecodes import Mixed, class_of, code_of, dtype_for, integer_text, is_among, require_codes

DType = np.dtype[Any]
BOOL, I64, U64, F32, F64, C128 = (np.dtype(code) for code in ["?", "i8", "u8", "f4", "f8", "c16"])
PYTHON_TYPES: dict[str, type] = {"b": bool, "i": int, "f": float, "c": complex}
NUMBERS = (bool, int, float, complex, np.number, np.bool_)
MOST_AXES = 8


def type_name(dtype: DType) -> str:
    if dtype.kind not in "biufc" or dtype.itemsize > (16 if dtype.kind == "c" else 8):
        raise Refusal(f"Hone has no type for {dtype}")
    return "bool" if dtype.kind == "b" else f"{dtype.kind}{8 * dtype.itemsize}"


def array_type(dtype: DType, rank: int) -> str:
    return f"{type_name(dtype)}[{', '.join('_' * rank)}]"


class Value:
    """Not known until the program runs, or not Python's own object."""


@dataclass(eq=False)
class Scalar(Value):
    text: str
    dtype: DType
    is_python: bool = False
    """A `bool`, `int`, `float` or `complex`, which takes the type of a NumPy operand."""
    form: Int | None = None
    if_true: tuple[Int, ...] = ()
    if_false: tuple[Int, ...] = ()
    hint: Hint | None = None
    """Of a bool that depends on sizes and integer arguments alone."""
    is_boxed: bool = False
    """An array without axes, which NumPy could change in place."""
    box: "Buffer | None" = None
    """If it is a view: what a write to its array spoils."""
    mixed: Mixed | None = None


def is_mixed(value: Any) -> bool:
    return isinstance(value, Scalar) and value.mixed is not None


def types_of(value: Any) -> tuple[Any, ...]:
    """Those that a number, or an array's elements, may have."""
    if is_mixed(value):
        return tuple(value.mixed.types)
    dtype = dtype_of(value)
    return (PYTHON_TYPES[dtype.kind] if is_python(value) else np.dtype(dtype.str).type,)


def code_text(value: Any) -> str:
    require_codes()
    return value.mixed.code if is_mixed(value) else f"i64({code_of(types_of(value)[0])})"


@dataclass(frozen=True)
class Lens:
    """A buffer that is another array, seen in some way other than by subscripts."""

    parent: "Array"
    get: Callable[[str], str]
    put: Callable[[str, str], str] | None
    """The parent's new value, from its old one and the buffer's."""
    show: Callable[[Any, tuple[int, ...]], Any] | None
    """The same view of a real array, given its shape. Without it, a result is a copy."""


@dataclass(eq=False)
class Buffer:
    """The memory of an array and its views: a variable of the Hone function."""

    name: str
    dtype: DType
    shape: tuple[Int, ...]
    born: int
    line: Line | None = None
    lens: Lens | None = None
    layout: frozenset[str] | None = frozenset()
    """NumPy would have it in row-major order if these arguments are. None if that is not known."""
    is_input: bool = False
    is_column: bool = False
    has_items: bool = False
    """Of a column: something has been appended."""
    is_written: bool = False
    tag: str | None = None
    refusal: str | None = None
    """Why it cannot be written."""

    @property
    def root(self) -> "Buffer":
        return self.lens.parent.buffer.root if self.lens else self


@dataclass(frozen=True)
class Axis:
    base: int | None
    """The buffer's axis; None for a new one."""
    size: Int
    step: Int = ONE
    is_downward: bool = False
    """The step counts down."""


@dataclass(eq=False)
class Array(Value):
    buffer: Buffer
    starts: tuple[Int, ...]
    axes: tuple[Axis, ...]

    @property
    def dtype(self) -> DType:
        return self.buffer.dtype

    @property
    def shape(self) -> tuple[Int, ...]:
        return tuple(axis.size for axis in self.axes)

    @property
    def ndim(self) -> int:
        return len(self.axes)

    @property
    def size(self) -> Int:
        return product(self.shape)

    @property
    def is_whole(self) -> bool:
        other = whole(self.buffer)
        return self.starts == other.starts and self.axes == other.axes


def whole(buffer: Buffer) -> Array:
    return Array(buffer, (ZERO,) * len(buffer.shape), tuple(Axis(k, size) for k, size in enumerate(buffer.shape)))


def windowed(view: Array, start: Int, stop: Int) -> Array:
    """Some rows of a whole array."""
    return Array(view.buffer, (start, *view.starts[1:]), (Axis(0, stop - start), *view.axes[1:]))


@dataclass(eq=False)
class List(Value):
    """A list whose length is known when compiling."""

    first: list[Any]
    site: object = None
    born: int = field(default_factory=lambda: tr.serial)
    refusal: str | None = None
    cells: dict[int, Any] = field(default_factory=dict)
    """Of the items that a branch or a loop replaces."""
    witness: Buffer = field(default_factory=lambda: Buffer("", BOOL, (), tr.serial))
    """It overlaps the columns that have a copy of the list."""

    @property
    def items(self) -> list[Any]:
        if not self.cells:
            return self.first
        return [tr.cells.get(self.cells[k].name, x) if k in self.cells else x for k, x in enumerate(self.first)]


class Snapshot(tuple[Any, ...]):
    """The items of an iterator over fixed lists, which Python would read one at a time."""

    lists: list[tuple[List, list[Any], bool]]
    """Each with its items as they were, and whether it is read backwards."""


class Entries(Snapshot):
    """A view of a dict whose keys are known when compiling. `at` gives the item for a key, as it is now."""

    owner: Any
    at: Callable[[Any], Any]


@dataclass(eq=False)
class Stream(Value):
    """An iterator over the items of `source`."""

    source: Any
    reads: frozenset[object] = frozenset()
    """What they have been made from beforehand, which Python would read only as each is asked for."""
    writes: int = field(default_factory=lambda: len(tr.writes))
    born: int = field(default_factory=lambda: tr.serial)
    is_used: bool = False
    has_effects: bool = False
    """Making its items, which has been done beforehand, has changed something."""
    is_lazy: bool = False
    """Making an item, which is done when it is asked for, changes something."""

    def require_unchanged(self, *more: object) -> None:
        if self.reads.union(more).intersection(changed for changed, _ in tr.writes[self.writes :]):
            raise Refusal("what this iterator reads is changed before it has ended; make a list of it, or use a loop")


def with_effects(make: Callable[[], Any]) -> tuple[Any, bool]:
    """The value, and whether making it has changed something that was there before."""
    writes, prints, mark = len(tr.writes), len(tr.prints), tr.serial
    tr.serial += 1
    value = make()
    return value, len(tr.prints) > prints or any(born <= mark for _, born in tr.writes[writes:])


def streamed(make: Callable[[], Any]) -> Stream:
    reads = len(tr.reads)
    source, has_effects = with_effects(make)
    return Stream(source, frozenset(x for x, _ in tr.reads[reads:]), has_effects=has_effects)


def watched(source: Any, is_reversed: bool = False) -> list[tuple[List, list[Any], bool]]:
    source = source.source if isinstance(source, Stream) else source
    found = [(source, list(source.items), False)] if isinstance(source, List) else getattr(source, "lists", [])
    return [(own, items, is_reversed != was_reversed) for own, items, was_reversed in found]


@dataclass
class Form:
    """Of the items of a list that changes at run time."""

    holds_tuples: bool
    depth: int
    """How many further axes of its column are lists, and not arrays."""
    members: list[tuple[Any, int]]
    """The kind of number and the rank of each."""
    width: int = 0
    """If the innermost of those lists are tuples: their length."""
    row: "Form | None" = None
    """If the items are lists of several lengths: the form of theirs, without members until one has any."""

    @property
    def kinds(self) -> list[Any]:
        return [kind for kind, _ in self.members]


@dataclass(eq=False)
class Vector(Value):
    """A list whose length is not: a buffer for each member of its items, which are all of one form."""

    columns: list[Buffer]
    """After those come the codes of each member of several types, if there are codes."""
    form: Form
    site: object = None
    prefix: tuple[Int, ...] = ()
    """Of an inner list: its place in the outermost."""
    window: tuple[str, str] | None = None
    """If items are taken out of it: the variables that say where its items start and stop in the columns."""
    copy_of: "Object | None" = None
    """The caller's packed list, if this is one of its inner lists."""
    within: "tuple[Vector, Int] | None" = None
    """If it is a row of a ragged list: that, and the row's number."""
    is_new: bool = False
    """Of a row that is being given its first items."""

    @property
    def slots(self) -> list[Buffer]:
        """The columns that have an element for each item."""
        return self.columns[:1] if self.form.row else self.columns


@dataclass(eq=False)
class Dict(Value):
    items: dict[Any, Any]
    born: int = field(default_factory=lambda: tr.serial)
    refusal: str | None = None
    site: object = None
    """Of a display or a call that could make a hash table instead."""


@dataclass(eq=False)
class Instance(Dict):
    kind: type = object


def class_member(kind: type, name: str) -> Any:
    """As it is in the class; None if there is none."""
    return next((vars(base)[name] for base in kind.__mro__[:-1] if name in vars(base)), None)


def stood_for(kind: type) -> type:
    """A class of the translator's library stands for one of Python's or NumPy's."""
    return getattr(kind, "STANDS_FOR", kind)


def is_stand_in(kind: type) -> bool:
    return stood_for(kind) is not kind


@dataclass(eq=False)
class Sequence(Value):
    """What a loop can run over without its items being stored. A range has its `bounds`: start, stop and step."""

    size: Int
    at: Callable[[Int], Any]
    bounds: tuple[Int, Int, Int] | None = None
    sources: tuple[Any, ...] = ()
    is_downward: bool = False
    born: int = field(default_factory=lambda: tr.serial)


@dataclass(eq=False)
class Object(Value):
    """An object of the caller's, whose parts become arguments as they are used. `path` reaches it in the guard."""

    actual: Any
    path: str


@dataclass(eq=False)
class Closure(Value):
    """A function that the translated code defines."""

    node: ast.FunctionDef | ast.Lambda
    frame: Any
    defaults: dict[str, Any]


@dataclass(eq=False)
class Native(Value):
    """A function or subscriptable thing that the translator itself provides, such as a bound method."""

    name: str
    call: Callable[..., Any] | None = None
    get: Callable[[Any], Any] | None = None
    put: Callable[[Any, Any], None] | None = None
    sources: tuple[Any, ...] = ()
    born: int = field(default_factory=lambda: tr.serial)


@dataclass(eq=False)
class Text(Value):
    """A string that is made from values when it is printed or raised."""

    make: Callable[..., str]
    parts: tuple[Any, ...]
    options: tuple[str, ...] = ()
    """If it is one of some constants: its one part is the index."""


@dataclass(eq=False)
class Maybe(Value):
    """A value if `flag` holds, and else `absent`, which is None or UNBOUND."""

    flag: str
    value: Any
    absent: Any


@dataclass(eq=False)
class Either(Value):
    """The option at `index`. They are arrays of several types or ranks, from the narrowest, and perhaps a number."""

    index: str
    options: tuple[Any, ...]


@dataclass(eq=False)
class Unusable(Value):
    reason: str


UNBOUND = Unusable("it has no value")


UNDECIDED = "the type of this value depends on the data, and here it must be {}; give it a name first"


def not_none(value: Any) -> Any:
    """The value, where None would be an error."""
    if isinstance(value, Maybe):
        tr.require(value.flag, TypeError, "the value is None")
        return value.value
    return value


def present(value: Any) -> Any:
    """Likewise, for an operation that needs one type. If it can, its statement is then translated for each."""
    value = not_none(value)
    if not isinstance(value, Either):
        return value
    for frame in reversed(tr.frames):
        known = tr.lessons.get(("by type", frame.statement), [])
        for name in sorted(frame.liveness.read(frame.statement) - frame.liveness.shared if frame.statement else ()):
            if frame.values.get(name) is value and name not in known:
                raise Restart(("by type", frame.statement), [*known, name])
    k = max((k for k, x in enumerate(value.options) if dtype_of(x).kind != "c"), default=0)
    tr.require(f"{value.index} == {k}", NotImplementedError, UNDECIDED.format(described(value.options[k])))
    return value.options[k]


def is_number(value: Any) -> bool:
    return isinstance(value, (Scalar, *NUMBERS))


def is_python(value: Any) -> bool:
    return value.is_python if isinstance(value, Scalar) else type(value) in (bool, int, float, complex)


def is_constant(value: Any) -> bool:
    if isinstance(value, slice):
        return is_constant((value.start, value.stop, value.step))
    return all(map(is_constant, value)) if isinstance(value, tuple) else not isinstance(value, Value)


def dtype_of(value: Any) -> DType:
    if isinstance(value, Scalar | Array | np.generic):
        return value.dtype
    return I64 if type(value) is int else np.dtype(type(value))


def shape_of(value: Any) -> tuple[Int, ...]:
    return value.shape if isinstance(value, Array) else ()


def example_of(value: Any) -> Any:
    """What NumPy's promotion treats like the value."""
    return PYTHON_TYPES[dtype_of(value).kind](1) if is_python(value) else dtype_of(value).type(1)


def described(value: Any) -> str:
    if isinstance(value, Array):
        return f"an array of {value.dtype} with {value.ndim} ax{'i' if value.ndim == 1 else 'e'}s"
    if isinstance(value, Scalar):
        return f"a number of type {type(example_of(value)).__name__}"
    names = {
        List: "list",
        Vector: "list",
        Either: "ndarray",
        Dict: "dict",
        Closure: "function",
        Text: "str",
        Sequence: "range",
        Stream: "iterator",
        MappingView: "dict view",
    }
    kind = (
        stood_for(value.kind)
        if isinstance(value, Instance)
        else type(value.actual if isinstance(value, Object) else value)
    )
    return "None" if value is None else f"an object of type {names.get(kind, kind.__name__)}"


def literal(number: Any, dtype: DType, is_typed: bool = True) -> str:
    """A number that is of this type already."""
    if dtype.kind == "b":
        return "true" if number else "false"
    if dtype.kind == "c":
        real = np.finfo(dtype).dtype
        return f"complex({literal(number.real, real)}, {literal(number.imag, real)})"
    text = repr(float(number)) if dtype.kind == "f" else str(int(number))
    if dtype.kind == "f" and math.isfinite(number) and float(dtype.type(str(number))) == float(number):
        text = str(number)
    return f"{type_name(dtype)}({text})" if is_typed else enclosed(text)


def scalar(text: str, dtype: DType, is_python: bool = False) -> Scalar:
    """Computes it here, since what it reads may change."""
    if text not in tr.known:
        tr.known[text] = tr.let(text, type_name(dtype))
    return Scalar(tr.known[text], dtype, is_python)


def integer(form: Int, is_python: bool = True) -> Any:
    if not form.terms:
        return form.constant if is_python else np.int64(form.constant)
    return Scalar(form.operand, I64, is_python, form)


def integers(forms: tuple[Int, ...]) -> tuple[Any, ...]:
    return tuple(integer(form) for form in forms)


def is_integer(value: Any) -> bool:
    return is_number(value) and dtype_of(value).kind in "iu"


def as_integer(value: Any, kind: type[Exception], message: str) -> Any:
    """A number that is an integer on some paths, and a float on others, must be one here."""
    types = [own for own in types_of(value) if dtype_for(own).kind in "iu"] if is_mixed(value) else []
    if not types or value.dtype.kind != "f":
        return value
    tr.require(is_among(value.mixed.code, types), kind, f"a float {message}")
    return scalar(integer_text(value.text, value.mixed.code, types), I64, all(class_of(own) is int for own in types))


def form_of(value: Any) -> Int:
    """An index, a size or a count."""
    value = as_integer(present(value), TypeError, "cannot be interpreted as an integer")
    if not is_number(value) or dtype_of(value).kind not in "biu":
        raise Raises(TypeError, f"{described(value)} cannot be interpreted as an integer")
    if not isinstance(value, Scalar):
        if not -LIMIT <= int(value) < LIMIT:
            raise Refusal(f"the integer {value} does not fit in 64 bits")
        note_integer(int(value))
        return Int(int(value))
    if value.form:
        return value.form
    bits = 1 if value.dtype == BOOL else 8 * value.dtype.itemsize
    if value.dtype == I64:
        return atom_of(value.text)
    text = f"i64(min({value.text}, {LIMIT - 1}))" if value.dtype == U64 else f"i64({value.text})"
    if bits == 64:
        return atom_of(text, lows=[ZERO])
    low, high = (-(1 << bits - 1), (1 << bits - 1) - 1) if value.dtype.kind == "i" else (0, (1 << bits) - 1)
    return atom_of(text, lows=[Int(low)], highs=[Int(high)], reach=fixed(1 << bits))


def constant(value: Any, what: str) -> Any:
    """Python's own object for a value that must be known when compiling."""
    if isinstance(value, tuple | List):
        items = [constant(item, what) for item in (value if isinstance(value, tuple) else value.items)]
        return tuple(items) if isinstance(value, tuple) else items
    if isinstance(value, Object) and isinstance(value.actual, list):
        return [constant(item, what) for item in tr.inputs.items_of(value)]
    if isinstance(value, Text) and not value.options:
        return value.make(*constant(value.parts, what))
    if isinstance(value, Dict) and not value.items:
        return {}
    if isinstance(value, Scalar) and value.dtype == BOOL and value.hint:
        tr.inputs.assume(f"{value.hint.python} == {value.hint.value}", is_about_sizes=False)
        return bool(value.hint.value)
    if isinstance(value, Scalar) and value.dtype.kind in "iu":
        return pinned(form_of(value), what)
    if isinstance(value, Scalar) and value.text in tr.inputs.numbers:
        return tr.inputs.pinned_number(value.text)
    if isinstance(value, Value):
        raise Refusal(f"{what} must be known when compiling, but is {described(value)} that is computed at run time")
    return value


def array(text: str, dtype: DType, shape: tuple[Int, ...], layout: frozenset[str] | None = frozenset()) -> Any:
    """A new array, or without axes a scalar."""
    if not shape:
        return scalar(text, dtype)
    if len(shape) > MOST_AXES:
        raise Refusal(f"this array would have {len(shape)} axes; the most is {MOST_AXES}")
    line = tr.define(text, array_type(dtype, len(shape)))
    return whole(Buffer(str(line.name), dtype, tuple(shape), tr.serial, line, layout=layout))


def sizes_text(shape: tuple[Int, ...]) -> str:
    return ", ".join(map(str, shape))


def zeros_text(shape: tuple[Int, ...], dtype: DType) -> str:
    zero = literal(dtype.type(0), dtype)
    return f"fill({sizes_text(shape)}, {zero})" if shape else zero
