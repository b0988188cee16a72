"""Turns the caller's objects into values, and writes the guard: a Python function that tests whether a call fits this
translation, and if so gives the Hone function's arguments."""

import enum
import functools
import random
import re
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import numpy as np

from .. import _arrays
from .._function import Function
from .._kernels import Ids
from .code import NAME, Line
from .integers import LIMIT, ZERO, Hint, Int, atom_of, note_integer
from .translation import Raises, Refusal, Restart, tr
from .values import MOST_AXES, Buffer, Object, Scalar, array_type, class_member, dtype_of, integer, type_name, whole

PLAIN = (frozenset, str, bytes, bool, np.bool_, np.dtype, range, type(None), type(...))
FIXED = (types.BuiltinFunctionType, types.ModuleType, type, np.ufunc, enum.Enum)
MOST_ITEMS = 256
PACKAGES = {
    "numpy",
    "scipy",
    "hone",
    "math",
    "cmath",
    "builtins",
    "itertools",
    "functools",
    "operator",
    "copy",
    "collections",
    "heapq",
    "_heapq",
    "bisect",
    "_bisect",
    "random",
}


class Guard:
    def __init__(self, source: str, namespace: dict[str, Any]) -> None:
        exec(compile(source, "<guard of hone.jit>", "exec"), namespace)
        self.enter: Callable[..., Any] = namespace["enter"]
        """The arguments and the arrays that they come from; or None; or False, if only the sizes do not fit."""


def is_same_number(a: Any, b: Any) -> bool:
    return type(a) is type(b) and (a == b and a != 0 or repr(a) == repr(b))


class Inputs:
    def __init__(self, count: int) -> None:
        self.count = count
        self.namespace: dict[str, Any] = {"asarray": _arrays.viewed, "same": is_same_number}
        self.namespace |= {"in_order": _arrays.is_row_major, "one_array": _arrays.are_one}
        self.namespace |= {"strides": _arrays.strides_of, "reshapes": _arrays.reshapes_in_place}
        self.lines: list[str] = []
        self.assumed: dict[str, bool] = {}
        self.seen: dict[str, Any] = {}
        self.called: set[str] = set()
        self.serial = 0
        self.may_be_differentiated = False
        self.buffers: list[Buffer] = []
        self.numbers: dict[str, Scalar] = {}
        self.actual: dict[str, Any] = {}
        self.parameters: list[str] = []
        self.equals: dict[str, tuple[str, int]] = {}
        self.abbreviations: dict[str, str] = {}
        self.shapes: dict[str, list[str]] = {}
        """The lines that name sizes, which the guard leaves out if it needs none of those."""
        self.packs: dict[str, str] = {}
        """By the name of a container of the caller's, that of what it is packed into."""
        self.copies: dict[Buffer, Object] = {}
        """The buffers that hold the arrays or lists in such a list."""
        self.arrays: dict[str, Any] = {}
        self.whole_paths: dict[str, str] = {}
        self.borrowed: dict[int, Any] = {}
        """By the identity of a list or a generator of the caller's, the value that stands for it."""
        self.tails: dict[int, Any] = {}
        """Likewise, what has been appended to a list that is never read."""
        self.changes: list[tuple[Object, Any, Callable[[Any, Any], object]]] = []
        """Each such object and value, and what brings the one up to date from the other after a call."""

    def name(self, label: str) -> str:
        self.serial += 1
        tr.labels[f"p{self.serial}"] = label
        return f"p{self.serial}"

    def held(self, thing: Any) -> str:
        """The guard's name for an object."""
        name = f"c{id(thing)}"
        self.namespace[name] = thing
        return name

    def abbreviated(self, expression: str) -> str:
        """The guard's name for it, which it computes before the first line that needs it."""
        return self.abbreviations.setdefault(expression, f"_h{len(self.abbreviations)}")

    def spelt_out(self, lines: list[str], unused: dict[str, str]) -> Iterator[str]:
        for line in lines:
            for name in re.findall(r"\b_h\d+", line):
                if name in unused:
                    yield from self.spelt_out([f"{name} = {unused.pop(name)}"], unused)
            yield line

    def test(self, condition: str) -> None:
        self.lines.append(f"if not ({condition}): return None")

    def assume(self, condition: str, is_about_sizes: bool = True) -> None:
        self.assumed[condition] = is_about_sizes and self.assumed.get(condition, True)

    def same_as(self, name: str) -> tuple[str, int]:
        """Another parameter, or "" for none, and what to add to it."""
        offset = 0
        while name in self.equals:
            name, offset = self.equals[name][0], offset + self.equals[name][1]
        return name, offset

    def unify(self, zero: Int) -> None:
        """Tells Hone of two parameters that the guard finds to differ by a constant, or of one that is 1."""
        if not all(atom.text in tr.labels and abs(factor) == 1 for atom, factor in zero.terms) or len(zero.terms) > 2:
            return
        zero = zero * zero.terms[0][1]
        if (zero.terms[1][1] if len(zero.terms) == 2 else zero.constant) != -1:
            return
        (a, p), (b, q) = [*(self.same_as(atom.text) for atom, _ in zero.terms), ("", 0)][:2]
        gap = q - p - zero.constant
        if a != b:
            keeps_b = (b != "", b in self.numbers, gap < 0, len(b), b) < (
                a != "",
                a in self.numbers,
                gap > 0,
                len(a),
                a,
            )
            self.equals[a if keeps_b else b] = (b, gap) if keeps_b else (a, -gap)

    def spelt(self, name: str) -> str:
        other, offset = self.same_as(name)
        return f"{other} + {offset}" if other and offset else other or str(offset)

    def take(self, thing: Any, path: str, label: str, is_argument: bool = False) -> Any:
        """The value of the object that the guard finds at `path`."""
        if path not in self.seen:
            name = self.name(label)
            self.lines.append(f"{name} = {path}")
            self.actual[name] = thing
            self.whole_paths[name] = re.sub(r"^p\d+", lambda first: self.whole_paths[first[0]], path)
            self.seen[path] = self.value_of(thing, name, is_argument, path)
        return self.seen[path]

    def value_of(self, thing: Any, name: str, varies: bool, path: str) -> Any:
        kind, label = self.held(type(thing)), tr.labels[name]
        if isinstance(thing, PLAIN) or (isinstance(thing, slice) and not varies):
            self.test(f"type({name}) is {kind} and {name} == {self.held(thing)}")
            return thing
        if isinstance(thing, FIXED) or is_provided(thing):
            self.test(f"{name} is {self.held(thing)}")
            return thing
        if isinstance(thing, int | float | complex | np.number):
            # A global is taken for a constant until it has been seen to change.
            if not varies and not is_same_number(tr.history.setdefault(path, thing), thing):
                varies, tr.history[path] = True, None
            if varies and (type(thing) is not int or -LIMIT <= thing < LIMIT):
                return self.number(thing, name)
            self.test(f"same({name}, {self.held(thing)})")
            return thing
        if not self.is_fixed_function(name):
            self.test(f"type({name}) is {kind}")
        if isinstance(thing, tuple):
            self.test(f"len({name}) == {len(thing)}")
            items = [self.take(item, f"{name}[{i}]", label, varies) for i, item in enumerate(thing)]
            return type(thing)(*items) if hasattr(thing, "_fields") else tuple(items)
        if isinstance(thing, slice):
            return slice(*(self.attribute(Object(thing, name), part) for part in ("start", "stop", "step")))
        if _arrays.is_array(thing):
            self.arrays[name] = self.array(thing, name)
            return self.arrays[name]
        if is_generator(thing) and hasattr(thing, "bit_generator"):
            if type(thing.bit_generator) is not np.random.PCG64:
                raise Refusal(f"`{label}` has other bits than those of `default_rng`, which alone are supported")
            return self.take(thing.bit_generator, f"{name}.bit_generator", label)
        if id(thing) in self.borrowed:
            owner = next(owner for owner, *_ in self.changes if owner.actual is thing)
            self.test(f"{name} is {owner.path}")
            return self.borrowed[id(thing)]
        if is_generator(thing):
            from .numpy.generators import borrowed_generator

            self.seen[f"owner of {path}"] = owner = Object(thing, name)
            return borrowed_generator(owner)
        return Object(thing, name)

    def is_fixed_function(self, name: str) -> bool:
        """Whether the guard holds it itself. It then keeps its type and its globals."""
        return isinstance(self.actual[name], types.FunctionType) and self.whole_paths[name] in self.namespace

    def borrow(self, owner: Object, is_read: bool) -> NoReturn:
        """Starts again, with a list of the function's own for this one of the caller's."""
        known = tr.lessons.get("borrowed", {})
        if type(owner.actual) is not list or (id(owner.actual) in known and id(owner.actual) not in self.tails):
            raise Refusal("this list of the caller's cannot be changed here; use an array")
        way = owner.actual, self.whole_paths[owner.path], dict(self.namespace), is_read
        raise Restart("borrowed", known | {id(owner.actual): way})

    def number(self, thing: Any, name: str) -> Scalar:
        if not isinstance(thing, np.number) and type(thing) not in (int, float, complex):
            raise Refusal(f"`{tr.labels[name]}` is of {type(thing).__name__}, a subclass of a number")
        self.test(f"type({name}) is {self.held(type(thing))}")
        value = Scalar(name, dtype_of(thing), not isinstance(thing, np.number))
        if value.dtype == np.int64:
            if value.is_python:
                note_integer(thing)
                limit = LIMIT if "extremes" in tr.lessons else LIMIT >> 1
                self.test(f"{-limit} <= {name} < {limit}")
            hint = Hint(int(thing), name if value.is_python else f"int({name})")
            value = integer(atom_of(name, hint=hint), value.is_python)
        tr.types[name] = type_name(value.dtype)
        self.numbers[name] = value
        self.parameters.append(name)
        return value

    def pinned_number(self, name: str) -> Any:
        self.test(f"same({name}, {self.held(self.actual[name])})")
        return self.actual[name]

    def array(self, thing: Any, name: str) -> Any:
        if has_own_operations(thing):
            raise Refusal(f"`{tr.labels[name]}` is a {type(thing).__name__}, whose operations are not an array's")
        if _arrays.viewed(thing) is not thing:
            thing = self.actual[name] = _arrays.viewed(thing)
            self.lines.append(f"{name} = asarray({name})")
        dtype = _arrays.dtype_of(thing)
        # PyTorch or JAX may differentiate the whole function.
        self.may_be_differentiated |= _arrays.is_traced(thing) or hasattr(thing, "requires_grad")
        if thing.ndim > MOST_AXES:
            raise Refusal(f"`{tr.labels[name]}` has {thing.ndim} axes; the most is {MOST_AXES}")
        own = self.held(thing.dtype)
        self.test(f"({name}.dtype is {own} or {name}.dtype == {own}) and {name}.ndim == {thing.ndim}")
        for other in self.buffers:
            if ("one array", other.name, name) in tr.lessons:
                self.test(f"one_array({other.name}, {name})")
                return whole(other)
        self.parameters.append(name)
        if not thing.ndim:
            tr.types[name] = type_name(dtype)
            self.numbers[name] = Scalar(name, dtype, is_boxed=not _arrays.is_immutable(thing))
            return self.numbers[name]
        tr.types[name] = array_type(dtype, thing.ndim)
        sizes = [self.name("n") for _ in thing.shape]
        tr.types |= dict.fromkeys(sizes, "i64")
        self.shapes[f"{', '.join(sizes)}, = {name}.shape"] = sizes
        self.lines.append(f"{', '.join(sizes)}, = {name}.shape")
        shape = tuple(
            atom_of(n, hint=Hint(int(size), n), lows=[ZERO]) for n, size in zip(sizes, thing.shape, strict=True)
        )
        self.buffers.append(Buffer(name, dtype, shape, 0, layout=frozenset([name]), is_input=True))
        return whole(self.buffers[-1])

    def attribute(self, owner: Object, name: str) -> Any:
        kind = type(owner.actual)
        found = class_member(kind, name)
        if isinstance(found, types.FunctionType | property) and name not in getattr(owner.actual, "__dict__", ()):
            if isinstance(found, types.FunctionType) and hasattr(owner.actual, "__dict__"):
                self.assume(f"{name!r} not in {owner.path}.__dict__", is_about_sizes=False)
            return self.take(found, f"{self.held(kind)}.{name}", name)
        if not hasattr(owner.actual, name):
            self.test(f"not hasattr({owner.path}, {name!r})")
            raise Raises(AttributeError, f"{kind.__name__!r} object has no attribute {name!r}")
        return self.take(getattr(owner.actual, name), f"{owner.path}.{name}", name, True)

    def items_of(self, owner: Object) -> list[Any]:
        """The items of a list, or the keys of a dict."""
        if isinstance(owner.actual, dict):
            self.test(f"list({owner.path}) == {self.held(list(owner.actual))}")
            return list(owner.actual)
        if id(owner.actual) in self.tails:
            self.borrow(owner, is_read=True)
        if len(owner.actual) > MOST_ITEMS:
            raise Refusal(f"a list of more than {MOST_ITEMS} items must hold items of one type, which it cannot change")
        self.test(f"len({owner.path}) == {len(owner.actual)}")
        return [self.item(owner, i) for i in range(len(owner.actual))]

    def item(self, owner: Object, key: Any) -> Any:
        label = key if isinstance(key, str) and key.isidentifier() else tr.labels[owner.path]
        spelt = repr(key) if type(key) in (int, str) else self.held(key)
        return self.take(owner.actual[key], f"{owner.path}[{spelt}]", label, True)

    def numbers_of(self, owner: Object) -> Any:
        """A list of numbers of one type, as an array; else None."""
        if id(owner.actual) in self.tails:
            self.borrow(owner, is_read=True)
        kinds = set(map(type, owner.actual))
        if len(kinds) != 1 or not issubclass(type(owner.actual[0]), int | float | complex | np.number):
            return None
        if kinds == {int} and not -LIMIT <= min(owner.actual) <= max(owner.actual) < LIMIT:
            return None
        self.test(f"set(map(type, {owner.path})) == {self.held(kinds)}")
        convert = functools.partial(np.array, dtype=dtype_of(owner.actual[0]))
        key = f"numbers of {owner.path}"
        if key not in self.seen:
            self.seen[key] = self.take(convert(owner.actual), f"{self.held(convert)}({owner.path})", "items")
        return self.seen[key]

    def tell_apart(self, changed: Object) -> None:
        """An object that is changed may be reached by several paths, but always by the same."""
        for other in self.seen.values():
            if isinstance(other, Object) and type(other.actual) is type(changed.actual) and other is not changed:
                self.test(f"({other.path} is {changed.path}) == {other.actual is changed.actual}")

    def is_row_major(self, name: str) -> bool:
        answer = _arrays.is_row_major(self.actual[name])
        self.assume(f"in_order({name}) == {answer}", is_about_sizes=False)
        return answer

    def separate_arrays(self) -> None:
        """An array that is written may be given twice, but may not overlap another."""
        for i, a in enumerate(self.buffers):
            for b in self.buffers[i + 1 :]:
                if not (a.is_written or b.is_written):
                    continue
                x, y = self.actual[a.name], self.actual[b.name]
                if _arrays.are_one(x, y):
                    raise Restart(("one array", a.name, b.name))
                if _arrays.overlap(x, y):
                    names = f"`{tr.labels[a.name]}` and `{tr.labels[b.name]}`"
                    raise Refusal(f"{names} overlap in memory, and one is changed; pass their array, and slice it here")
        written = [buffer.name for buffer in self.buffers if buffer.is_written]
        for name in (name for name in self.numbers if written and isinstance(self.actual[name], np.ndarray)):
            if not _arrays.are_apart(tuple(self.actual[x] for x in written), (self.actual[name],)):
                raise Refusal(f"`{tr.labels[name]}` is a view without axes of an array that is changed; pass a copy")
            self.test(f"{self.held(_arrays.are_apart)}(({', '.join(written)},), ({name},))")
        if written and len(self.buffers) > 1:
            others = "".join(f"{buffer.name}, " for buffer in self.buffers if not buffer.is_written)
            self.test(f"{self.held(_arrays.are_apart)}(({', '.join(written)},), ({others}))")

    def declarations(self) -> tuple[list[str], list[Line]]:
        """The Hone function's parameters, and the lines that give the other names their values."""
        declared, lines = [], [Line(f"i64({self.spelt(name)})", tr.place, name) for name in self.equals]
        buffers = {buffer.name: buffer for buffer in self.buffers}
        for name in self.parameters:
            if not (buffer := buffers.get(name)):
                declared.append(f"{name}: {tr.types[name]}")
                continue
            sizes = [self.spelt(str(size)) for size in buffer.shape]
            plain = [size if size.isalnum() and size not in self.numbers else "_" for size in sizes]
            if plain != sizes:
                lines.append(Line(f"reshape({name}, {', '.join(sizes)})", tr.place, name, buffer.is_written))
            is_var = buffer.is_written and plain == sizes
            declared.append(f"{'var ' * is_var}{name}: {type_name(buffer.dtype)}[{', '.join(plain)}]")
        return declared, lines

    def guard(self, kept: list[str]) -> Guard:
        """It also gives the objects that are named in `kept`."""
        assumed = sorted(self.assumed.items(), key=lambda entry: entry[1])
        tests = [f"if not ({condition}): return {False if is_size else None}" for condition, is_size in assumed]
        given = ["".join(f"{name}, " for name in names) for names in (self.parameters, kept)]
        lines = [*self.lines, *tests, f"return ({given[0]}), ({given[1]})"]
        body = list(self.spelt_out(lines, {name: text for text, name in self.abbreviations.items()}))
        used = {name for line in body if line not in self.shapes for name in NAME.findall(line)}
        body = [line for line in body if line not in self.shapes or used.intersection(self.shapes[line])]
        head = f"def enter({', '.join(f'a{i}' for i in range(self.count))}):\n  try:\n"
        tail = "  except (LookupError, AttributeError, ArithmeticError, ValueError):\n    return None\n"
        return Guard(head + "".join(f"    {line}\n" for line in body) + tail, self.namespace)


def has_own_operations(array: Any) -> bool:
    if type(array) is np.ndarray or not isinstance(array, np.ndarray):
        return hasattr(array, "columns")
    return any(getattr(type(array), name) is not getattr(np.ndarray, name) for name in ("__array_ufunc__", "__mul__"))


def is_generator(thing: Any) -> bool:
    """NumPy imports `random` only when it is first named."""
    kinds = [np.random.RandomState, np.random.Generator, np.random.PCG64] if "numpy.random" in sys.modules else []
    return type(thing) in (random.Random, *kinds)


def is_provided(thing: Any) -> bool:
    """Whether it is a function of a library, which the translator knows by name or not at all."""
    if isinstance(thing, Ids) or any(thing is trick for trick in (np.mgrid, np.ogrid, np.r_, np.c_, np.s_)):
        return True
    package = str(getattr(thing, "__module__", "")).partition(".")[0]
    if (
        not callable(thing)
        or isinstance(thing, np.vectorize | functools.partial | Function)
        or hasattr(thing, "py_func")
    ):
        return False
    return package in PACKAGES and "<locals>" not in getattr(thing, "__qualname__", "")
