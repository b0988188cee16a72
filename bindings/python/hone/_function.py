"""The functions of a program, as Python sees them."""

import functools
import importlib
import inspect
import keyword
import time
from collections.abc import Iterator, Sequence
from itertools import combinations, islice, zip_longest
from sys import modules
from typing import Any

from . import _arrays, _direct, _native, _numbers
from ._call import Call, object_at
from ._context import Context, Recipe, revive_shared
from ._errors import RefusedError
from ._interrupts import interruptibly
from ._library import SCALAR, ExplainOptions, Type, c_string, failure, library
from ._operators import key_for
from ._plan import Plan
from ._profile import Profile
from ._records import Spread

MOST_READINGS = 64
QUICK_SECONDS = 0.002
# What the extension module is told of a parameter that is no scalar of a declared type.
OTHER, GENERIC = 254, 255


def leaves_of(value: Any) -> list[Any]:
    if not isinstance(value, tuple | dict):
        return [value]
    return [leaf for member in (value.values() if isinstance(value, dict) else value) for leaf in leaves_of(member)]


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
    """A function of a program. A call never changes its arguments; `out=` names arrays for its results."""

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
        self._operators: dict[object, Any] = {}
        self._spreads: dict[str, Function] = {}
        self._key = key_for(self)
        self._is_quick, self._may_print = False, context.may_print or "print" in source
        self._connect()

    def _connect(self) -> None:
        codes = [GENERIC if x is None else x.dtype if x.kind == SCALAR else OTHER for x in self._types]
        context = self._context
        convert = functools.partial(object_at, context)
        self._caller = _native.Caller(
            context.pointer(), self._source, bytes([*codes, *[GENERIC] * 128]), context.lock, context.state, convert
        )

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
        if "torch._dynamo" in modules and modules["torch"].compiler.is_dynamo_compiling():
            from ._dynamo import traced

            return traced(self._key, *arguments, **named)
        if self._is_quick and not named:
            try:
                if (result := self._caller.hurry(arguments)) is not NotImplemented:
                    return result
            except RefusedError:
                pass  # its integers may need another type
        return self._call(arguments, named)

    def _call(self, arguments: tuple[Any, ...], named: dict[str, Any]) -> Any:
        if not named:
            return self._deliver(arguments, {}, {})
        out = named.pop("out", None) if "out" not in self._names else None
        if named:
            rest = self._names[len(arguments) :]
            if set(named) != set(rest):
                raise TypeError(f"{self._source.decode()} still needs {rest}, but got {list(named)}")
            arguments += tuple(named[name] for name in rest)
        outs = {} if out is None else dict(enumerate(leaves_of(out)))
        for array in outs.values():
            _arrays.require_writable(array)
        result = self._deliver(arguments, outs, {})
        if out is not None and len(leaves_of(result)) != len(outs):
            raise ValueError(f"`out` has {len(outs)} arrays, but the result has {len(leaves_of(result))}")
        return result if out is None else out

    def _deliver(self, arguments: tuple[Any, ...], outs: dict[int, Any], changes: dict[int, int]) -> Any:
        """Writes the leaves of those numbers to `outs`. `changes` has the places of those that are arguments."""
        try:
            if (result := _direct.call(self, arguments, outs, changes)) is not NotImplemented:
                return result
            result = self._run_natively(arguments, None, None, 0)
            if (
                result is NotImplemented
                and not changes
                and (result := self._call_spread(arguments, outs)) is not NotImplemented
            ):
                return result
        except RefusedError:
            if not any(type(x) is int and wanted is None for x, wanted in zip_longest(arguments, self._types)):
                raise
            result = NotImplemented
        if result is NotImplemented and (framework := _direct.framework_of(arguments)):
            # The derivative needs an argument as it was.
            given = [x.clone() if k in changes.values() else x for k, x in enumerate(arguments)]
            result = importlib.import_module(f"{__package__}._{framework}").call(self, given)
        elif result is NotImplemented:
            with self._context.lock:
                result = interruptibly(self._context.pointer(), lambda: self._run(arguments))
        for k, leaf in enumerate(leaves_of(result) if outs else ()):
            if k in outs:
                _arrays.overwrite(outs[k], leaf)
        return result

    def _call_spread(self, arguments: tuple[Any, ...], outs: dict[int, Any]) -> Any:
        if self._context.gpu < 0 or self.__name__ == "<lambda>":
            return NotImplemented
        spread = Spread(self.__name__, arguments, self._types)
        try:
            if len(spread.leaves) > len(arguments) and spread.source not in self._spreads:
                self._spreads[spread.source] = Function(self._context, spread.source)
            function = self._spreads.get(spread.source)
            return _direct.call(function, tuple(spread.leaves), outs, {}) if function else NotImplemented
        except RefusedError:
            # The general way says what is wrong in the user's terms, or converts a member.
            return NotImplemented

    def _run_natively(self, arguments: tuple[Any, ...], targets: Any, stream: int | None, adopted: int) -> Any:
        if self._is_quick and targets and not adopted:
            result = self._caller.hurry(arguments, targets, stream)
            if result is not NotImplemented:
                return result
        attempts: list[float] = []

        def run() -> Any:
            if attempts and adopted:
                raise InterruptedError("the call was interrupted while it changed its arguments")
            attempts.append(time.perf_counter())
            return self._caller.run(arguments, targets, stream, adopted)

        with self._context.lock:
            result = interruptibly(self._context.pointer(), run)
        if result is not NotImplemented:
            # A call that is cut short starts again, and must not have printed.
            self._is_quick = time.perf_counter() - attempts[0] < QUICK_SECONDS and not self._may_print
        return result

    def prepare(self, state: object, /, *inputs: object) -> Plan:
        """A real-time plan for a function `(state, inputs…) -> (state, outputs…)` and the shapes of these values."""
        return Plan(self._context, self._source, (state, *inputs), self._types + [None] * (len(inputs) + 1))

    @property
    def profile(self) -> Profile:
        """That of its program."""
        return Profile(self._context)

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
            call = Call(self._context)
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
        derived._connect()
        return derived

    def _run(self, arguments: Sequence[object]) -> Any:
        """An integer without a declared type is an i64, unless the function takes it only in the type of its arrays."""
        types = self._types + [None] * len(arguments)
        places = [
            i
            for i, given in enumerate(arguments)
            if types[i] is None and type(given) in (int, list) and _numbers.natural_kind(given) == "i"
        ]
        if not places:
            return Call(self._context).run(self._source, arguments, types, frozenset())
        known = self._readings.get(type_key(tuple(arguments))) if self._readings else None
        refusals = []
        for adapted in [known] if known else readings(places):
            try:
                result = Call(self._context).run(self._source, arguments, types, adapted)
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
