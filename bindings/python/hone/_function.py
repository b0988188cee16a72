"""The functions of a program, as Python sees them."""

import inspect
import keyword
from collections.abc import Iterator, Sequence
from itertools import combinations, islice
from typing import Any

from . import _numbers
from ._call import Call
from ._context import Context, Recipe, revive_shared
from ._errors import RefusedError
from ._interrupts import interruptibly
from ._library import ExplainOptions, Type, c_string, failure, library

MOST_READINGS = 64


def readings(places: Sequence[int]) -> Iterator[frozenset[int]]:
    """Which of these integers to adapt: none, then each, then each pair and so on, and at the latest all."""
    yield frozenset()
    subsets = (frozenset(subset) for size in range(1, len(places)) for subset in combinations(places, size))
    yield from islice(subsets, MOST_READINGS - 2)
    yield frozenset(places)


def type_key(given: Any) -> object:
    """Equal for arguments that have one type in Hone."""
    if isinstance(given, tuple):
        return tuple(type_key(member) for member in given)
    if isinstance(given, dict):
        return tuple((name, type_key(member)) for name, member in given.items())
    if isinstance(given, list):
        return _numbers.natural_kind(given), type_key(given[0]) if given else None
    return type(given), getattr(given, "dtype", None), getattr(given, "ndim", None)


def revive(recipe: Recipe, source: str) -> "Function":
    return Function(revive_shared(recipe), source)


class Function:
    """A function of a program. A call returns when the device has finished, and never changes its arguments."""

    def __init__(self, context: Context, source: str) -> None:
        self._context, self._source = context, c_string(source)
        with context.lock:
            found = library.hone_get_signature(context.pointer(), self._source)
            if not found:
                raise failure()
            signature = found[0]
            parameters = signature.parameters[: max(signature.count, 0)]
            self._types: list[Type | None] = [parameter.type[0] if parameter.type else None for parameter in parameters]
            self._names: list[str] = [(parameter.name or b"").decode() for parameter in parameters]
            self.__name__ = self.__qualname__ = source if source.isidentifier() else "<lambda>"
            texts = [signature.declaration or self._source, signature.comment]
            self.__doc__ = b"\n\n".join(filter(None, texts)).decode(errors="replace")
            self.__signature__ = self._describe(signature.count >= 0)
        self._readings: dict[object, frozenset[int]] = {}

    def _describe(self, has_count: bool) -> inspect.Signature:
        describe = inspect.Parameter
        if not has_count:
            return inspect.Signature([describe("arguments", describe.VAR_POSITIONAL)])
        usable = [bool(name) and name != "_" and not keyword.iskeyword(name) for name in self._names]
        return inspect.Signature(
            [
                describe(
                    name if usable[i] else f"{name}_{i}",
                    describe.POSITIONAL_OR_KEYWORD if all(usable[i:]) else describe.POSITIONAL_ONLY,
                    annotation=wanted.name.decode() if wanted else describe.empty,
                )
                for i, (name, wanted) in enumerate(zip(self._names, self._types, strict=True))
            ]
        )

    def __repr__(self) -> str:
        return f"<hone function {self._source.decode()}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return revive, (self._context.pickled(), self._source.decode())

    def __call__(self, /, *arguments: object, **named: object) -> Any:
        if named:
            rest = self._names[len(arguments) :]
            if set(named) != set(rest):
                raise TypeError(f"{self._source.decode()} still needs {rest}, but got {list(named)}")
            arguments += tuple(named[name] for name in rest)
        with self._context.lock:
            pointer = self._context.pointer()
            return interruptibly(pointer, lambda: self._run(pointer, arguments))

    def explain(self, /, *arguments: object, device: str | None = None, format: str = "text", **sizes: int) -> str:
        """The kernels that a call would run, and what keeps it slow, as `hone explain` says it.

        Sizes are those of the arguments, or given by name, or else large. `format` is "text" or "json".
        """
        formats = ["text", "json"]
        if format not in formats:
            raise ValueError(f"the format is one of {formats}, not {format!r}")
        named = " ".join(f"{name}={size}" for name, size in sizes.items())
        options = ExplainOptions(c_string(device) if device else None, c_string(named), formats.index(format))
        with self._context.lock:
            call = Call(self._context.pointer(), self._context.device.name)
            return call.explain(self._source, options, arguments, self._types + [None] * len(arguments))

    def _derivative(self, argnums: int | tuple[int, ...], with_value: bool) -> "Function":
        names = [f"argument_{k}" for k in range(len(self._types))]
        if not all(0 <= k < len(names) for k in ([argnums] if isinstance(argnums, int) else argnums)):
            raise ValueError(f"argnums={argnums}, but {self.__name__} has {len(names)} parameters")
        chosen = names[argnums] if isinstance(argnums, int) else f"({', '.join(names[k] for k in argnums)})"
        inner = f"chosen => {{ let {chosen} = chosen; return ({self._source.decode()})({', '.join(names)}); }}"
        derived = Function(
            self._context, f"({', '.join(names)}) => {'value_and_grad' if with_value else 'grad'}({inner})({chosen})"
        )
        derived._types, derived._names = self._types, self._names
        return derived

    def _run(self, pointer: int, arguments: Sequence[object]) -> Any:
        """An integer without a declared type is an i64, unless the function takes it only in the type of its arrays."""
        types = self._types + [None] * len(arguments)
        device = self._context.device.name
        places = [
            i
            for i, given in enumerate(arguments)
            if types[i] is None and type(given) in (int, list) and _numbers.natural_kind(given) == "i"
        ]
        if not places:
            return Call(pointer, device).run(self._source, arguments, types, frozenset())
        known = self._readings.get(type_key(tuple(arguments))) if self._readings else None
        refusals = []
        for adapted in [known] if known else readings(places):
            try:
                result = Call(pointer, device).run(self._source, arguments, types, adapted)
            except RefusedError as refusal:
                refusals.append(refusal)
            except OverflowError:
                if not refusals or len(adapted) == len(places):
                    raise
            else:
                if adapted and not known:
                    self._readings[type_key(tuple(arguments))] = adapted
                return result
        try:
            raise refusals[0]
        finally:
            refusals.clear()  # its traceback holds this frame, and so the arguments
