"""A call as an operator of another framework: from a flat list of arrays to a flat list, with its derivatives."""

import uuid
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _numbers
from ._call import CODES, DTYPES, member_names
from ._direct import NAMES, Memory, layout_at, library_of
from ._errors import RefusedError
from ._library import SCALAR, STRUCT, TUPLE, Type

if TYPE_CHECKING:
    from ._function import Function

Form = tuple[int, tuple[int, ...]]
"""A hone_dtype and a shape."""
FIRST_FLOAT = NAMES.index("float32")
by_key: "weakref.WeakValueDictionary[str, Any]" = weakref.WeakValueDictionary()


def key_for(thing: Any) -> str:
    """A name for a function or an operator in a traced graph, which no other process can mistake."""
    key = uuid.uuid4().hex
    by_key[key] = thing
    return key


def joined(texts: Sequence[str]) -> str:
    return texts[0] if len(texts) == 1 else f"({', '.join(texts)})"


def names_for(word: str, places: Sequence[int]) -> list[str]:
    return [f"{word}_{k}" for k in places]


class Operator:
    """The Hone lambda `(array…, number…) => leaves`. `numbers` has the codes of those, which come as bits."""

    def __init__(self, parent: "Function", source: str, arrays: int, numbers: tuple[int, ...], results: int) -> None:
        self.function, self.source = type(parent)(parent._context, source), source
        self.arrays, self.numbers, self.results = arrays, numbers, results
        self.key = key_for(self)
        self.derived: dict[str, Operator] = {}
        self.linear: tuple[Operator, tuple[int, ...], tuple[int, ...]] | None = None
        """For a tangent: the arguments of `tangent`."""

    def __repr__(self) -> str:
        return f"hone.{self.key[:8]}"

    def scalars(self, bits: Sequence[int]) -> list[Any]:
        return [np.array([word], "i8").view(DTYPES[code])[0] for code, word in zip(self.numbers, bits, strict=True)]

    def forms(self, arrays: Sequence[Form], bits: Sequence[int]) -> list[Form]:
        forms = result_forms(self.function, [*map(placeholder, arrays), *self.scalars(bits)])[1]
        if any(-1 in shape for _, shape in forms):
            raise RefusedError("the shape of a result depends on the data, but PyTorch and JAX must know it beforehand")
        return forms

    def derive(self, more: list[str], body: str, results: int) -> "Operator":
        """Its arrays are these and then `more`. In the body, CALL is the call of this one."""
        arrays, numbers = names_for("array", range(self.arrays)), names_for("number", range(len(self.numbers)))
        body = body.replace("CALL", f"({self.source})({', '.join(arrays + numbers)})")
        source = f"({', '.join(arrays + more + numbers)}) => {body}"
        if source not in self.derived:
            self.derived[source] = Operator(self.function, source, self.arrays + len(more), self.numbers, results)
        return self.derived[source]

    def partial(self, inputs: Sequence[int], outputs: Sequence[int]) -> str:
        """The arguments of `jvp` and `vjp` but the last."""
        chosen = joined(names_for("array", inputs))
        results = joined([f"result.{k}" if self.results > 1 else "result" for k in outputs])
        return f"chosen => {{ let {chosen} = chosen; let result = CALL; return {results}; }}, {chosen}"

    def tangent(self, inputs: tuple[int, ...], outputs: tuple[int, ...]) -> "Operator":
        """It also takes a tangent for each of `inputs`, and gives those of `outputs`."""
        more = names_for("tangent", inputs)
        derived = self.derive(more, f"jvp({self.partial(inputs, outputs)}, {joined(more)}).1", len(outputs))
        derived.linear = self, inputs, outputs
        return derived

    def cotangent(self, inputs: Sequence[int], outputs: Sequence[int]) -> "Operator":
        """It also takes a cotangent for each of `outputs`, and gives those of `inputs`."""
        more = names_for("cotangent", outputs)
        return self.derive(more, f"vjp({self.partial(inputs, outputs)}, {joined(more)}).1", len(inputs))

    def batched(self, mapped: Sequence[int]) -> "Operator":
        """Over the first axis of those arrays, and of all results."""
        rows = "".join(f"let array_{k} = array_{k}[row]; " for k in mapped)
        leaves = [f"rows.{k}" for k in range(self.results)] if self.results > 1 else ["rows"]
        each = f"tabulate(len(array_{mapped[0]}), row => {{ {rows}return CALL; }})"
        return self.derive([], f"{{ let rows = {each}; return {joined(leaves)}; }}", self.results)


def placeholder(form: Form) -> Any:
    """No element of it is read, but for the check that bools are 0 or 1, and a scalar's."""
    code, shape = form
    return (
        np.zeros(shape, DTYPES[code])
        if code == 0 or not shape and code < len(DTYPES) - 1
        else Memory(ZEROS.ctypes.data, code, shape, False)
    )


ZEROS = np.zeros(1)


def result_forms(function: "Function", arguments: Sequence[Any]) -> tuple[int, list[Form]]:
    with function._context.lock:
        function._context.pointer()
        forms = function._caller.forms(tuple(arguments))
    if forms is NotImplemented:
        raise TypeError("an operator of PyTorch or JAX takes at most 128 arrays, of at most 8 axes")
    return forms


def code_of(array: Any) -> int:
    name = str(array.dtype).rpartition(".")[2]
    if name not in NAMES:
        raise TypeError(f"an operator of PyTorch or JAX cannot take an array of {name}")
    return NAMES.index(name)


def form_of(array: Any) -> Form:
    return code_of(array), tuple(map(int, array.shape))


class Flattening:
    """Takes a call's arguments apart into arrays and numbers, and spells them in terms of those."""

    def __init__(self) -> None:
        self.arrays: list[Any] = []
        self.numbers: list[tuple[Any, Type | None]] = []

    def spelt(self, given: Any, wanted: Type | None) -> str:
        if isinstance(given, tuple | Mapping):
            if (wanted and wanted.kind not in (TUPLE, STRUCT)) or (not wanted and isinstance(given, Mapping)):
                raise TypeError("an operator of PyTorch or JAX takes a tuple or dict only for a tuple or a struct")
            members = [given[name] for name in member_names(wanted)] if wanted and isinstance(given, Mapping) else given
            texts = [
                self.spelt(x, wanted.members[k][0] if wanted and k < wanted.count else None)
                for k, x in enumerate(members)
            ]
            return f"{wanted.name.decode() if wanted and wanted.kind == STRUCT else ''}({', '.join(texts)})"
        if isinstance(given, int | float | np.generic):
            self.numbers.append((given, wanted))
            return f"number_{len(self.numbers) - 1}"
        if not hasattr(given, "shape") or not library_of(type(given)):
            given = given if hasattr(given, "shape") else np.asarray(given, DTYPES[wanted.dtype] if wanted else None)
        self.arrays.append(given)
        name = f"array_{len(self.arrays) - 1}"
        # JAX has made an array of a Python number.
        is_weak = wanted and wanted.kind == SCALAR and getattr(getattr(given, "aval", None), "weak_type", False)
        return f"{wanted.name.decode()}({name})" if wanted and is_weak else name

    def scalars(self, adapts: bool) -> list[Any]:
        codes = [code for code in map(code_of, self.arrays) if code >= FIRST_FLOAT]
        real, found = DTYPES[codes[0]] if codes else np.dtype("f8"), []
        for number, wanted in self.numbers:
            usual = np.dtype(type(number)) if type(number) is bool or (type(number) is int and not adapts) else real
            dtype = DTYPES[wanted.dtype] if wanted else usual
            found.append(number if isinstance(number, np.generic) else _numbers.as_array(number, dtype)[()])
        return found


def bits_of(scalar: Any) -> int:
    return int.from_bytes(scalar.tobytes().ljust(8, b"\0"), "little", signed=True)


def operator_for(
    function: "Function", arguments: Sequence[Any]
) -> tuple[Operator, list[Any], list[int], Callable[[Iterator[Any]], Any]]:
    """Also its arrays, the bits of its numbers, and what makes the function's result from its own."""
    flat = Flattening()
    texts = [
        flat.spelt(given, wanted)
        for given, wanted in zip(arguments, [*function._types, *[None] * len(arguments)], strict=False)
    ]
    head = (
        f"({', '.join(names_for('array', range(len(flat.arrays))) + names_for('number', range(len(flat.numbers))))}) =>"
    )
    call = f"({function._source.decode()})({', '.join(texts)})"
    scalars = flat.scalars(adapts=False)
    key = call, tuple((code_of(x), x.ndim) for x in flat.arrays), tuple(x.dtype for x in scalars)
    if key not in function._operators:
        whole, blanks = (
            type(function)(function._context, f"{head} {call}"),
            [placeholder(form_of(x)) for x in flat.arrays],
        )
        adapts = False
        try:
            address = result_forms(whole, blanks + scalars)[0]
        except RefusedError:
            adapts, scalars = True, flat.scalars(adapts=True)
            address = result_forms(whole, blanks + scalars)[0]
        if not (layout := layout_at(address, function._context.number)) or not layout[1]:
            raise TypeError("an operator of PyTorch or JAX must give real arrays or numbers")
        source = f"{head} {{ let result = {call}; return {joined(['result' + path for path in layout[1]])}; }}"
        codes = tuple(CODES[x.dtype] for x in scalars)
        function._operators[key] = (
            Operator(function, source, len(flat.arrays), codes, len(layout[1])),
            adapts,
            layout[0],
        )
    operator, adapts, build = function._operators[key]
    return operator, flat.arrays, list(map(bits_of, flat.scalars(True) if adapts else scalars)), build
