"""The function that `hone.jit` gives: it finds or makes the translation that fits a call, and runs it."""

import functools
import hashlib
import inspect
import re
import types
from collections.abc import Callable
from dataclasses import dataclass
from sys import modules
from typing import Any

import numpy as np

from .. import _arrays
from .._context import shared_context
from .._direct import LEAST_ADOPTED_BYTES
from .._errors import Error
from .._function import Function
from .._operators import key_for
from .._profile import Profile
from .._program import Program, Stats, program_of
from .code import Place
from .errors import python_error, refusal_at
from .outputs import first_leaf
from .program import Translated, translate, translating
from .syntax import source_of
from .translation import Refusal, tr

ENTRY = "main"
PLAIN = (np.ndarray, np.generic, int, float)
MOST_SIZE_CLASSES = 4
MOST_VERSIONS = 64
NO_QUICK_WAY = -1, None, None, None, None


@dataclass
class Version:
    translated: Translated
    name: str
    """What its source is called in Hone's messages."""
    text: str
    count: int
    """Of the arguments, or -1 if some are named."""


def place_of(function: Any) -> Place:
    code = getattr(inspect.unwrap(function), "__code__", None)
    return Place(code.co_filename, code.co_firstlineno, code.co_name) if code else Place("<unknown>", 1, "function")


def quick_way(hurry: Callable[..., Any], version: Version) -> tuple[Any, ...]:
    """For the latest version, while its calls are short: its count, guard, call and build, and itself."""
    translated, build = version.translated, version.translated.build
    if translated.written and any(leaf.dtype.kind == "c" for leaf in translated.leaves):
        return NO_QUICK_WAY
    run = changing_way(hurry, translated) if translated.written else hurry
    if len(translated.leaves) == 1 and not translated.written:
        build = None if build is first_leaf else lambda leaf, kept: translated.build((leaf,), kept)  # type: ignore[assignment]
    return version.count, translated.guard.enter, run, build, version


def changing_way(hurry: Callable[..., Any], translated: Translated) -> Callable[[tuple[Any, ...]], Any]:
    places = [translated.written.get(k) for k in range(len(translated.leaves))]

    def changing(inputs: tuple[Any, ...]) -> Any:
        targets = tuple([None if k is None else inputs[k] for k in places])
        for x in targets:
            if x is not None and (x.nbytes >= LEAST_ADOPTED_BYTES or not x.flags.writeable):
                return NotImplemented
        if (rest := hurry(inputs, targets)) is NotImplemented:
            return rest
        others = iter(rest)
        return [next(others) if x is None else x for x in targets] if rest else targets

    return changing


class Jit:
    """A Python function that runs as a Hone program. `py_func` is the original."""

    def __init__(self, function: Callable[..., Any], device: str | None, exact: bool, like: Any = None) -> None:
        """It has the name and signature of `like`, if that is given."""
        functools.update_wrapper(self, like or function, updated=())
        self.py_func = function
        self._device, self._exact = device, exact
        self._versions: dict[tuple[object, ...], list[Version]] = {}
        self._history: dict[str, Any] = {}
        self._key, self._latest_device = key_for(self), device
        self._latest: Version | None = None
        self._quick: tuple[Any, ...] = NO_QUICK_WAY
        if isinstance(function, types.FunctionType):
            source_of(function)  # while the file is as it was loaded

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __repr__(self) -> str:
        return f"<hone.jit of {self.py_func!r}>"

    def __reduce__(self) -> Any:
        found: Any = modules.get(self.__module__)
        for part in getattr(self, "__qualname__", "").split("."):
            found = getattr(found, part, None)
        return getattr(self, "__qualname__", "") if found is self else (Jit, (self.py_func, self._device, self._exact))

    def _translate(self, arguments: tuple[Any, ...], keywords: tuple[str, ...], is_general: bool) -> Version:
        place = place_of(self)
        entry = re.sub(r"\W|^\d", "_", place.function.strip("<>"), flags=re.ASCII)
        try:
            translated = translate(self.py_func, ENTRY, place, arguments, keywords, self._history, is_general)
        except Refusal as refusal:
            raise refusal_at(refusal.place, str(refusal)) from None
        finally:
            vars(tr).clear()  # it holds the arguments
        # Equal programs share a name, and so are loaded once.
        entry += "_" + hashlib.sha256(translated.listing.text.encode()).hexdigest()[:16]
        return Version(
            translated,
            f"<{entry}>",
            translated.listing.text.replace(f"fn {ENTRY}(", f"fn {entry}("),
            -1 if keywords else len(arguments),
        )

    def _find(
        self, arguments: tuple[Any, ...], named: dict[str, Any]
    ) -> tuple[Version, tuple[Any, ...], tuple[Any, ...]]:
        """The version for the call, the arguments of its Hone function, and the objects that its result may hold."""
        arguments += tuple(named.values())
        versions = self._versions.setdefault((len(arguments), *named), [])
        size_classes = 0
        for version in versions:
            if found := version.translated.guard.enter(*arguments):
                return version, found[0], found[1]
            size_classes += found is False
        with translating:
            version = self._translate(arguments, tuple(named), size_classes >= MOST_SIZE_CLASSES)
            found = version.translated.guard.enter(*arguments)
            if not found:
                raise refusal_at(place_of(self), "something that it reads is different each time that it is read")
            self._versions[(len(arguments), *named)] = [*versions[1 - MOST_VERSIONS :], version]
        return version, found[0], found[1]

    def _function(self, version: Version, inputs: tuple[Any, ...]) -> Function:
        self._latest_device = self._device or _arrays.device_of(inputs)
        context = shared_context(self._latest_device, self._exact)
        if version.name not in context.functions:
            with context.lock:
                context.load(version.name, version.text)
                function = Function(context, version.name.strip("<>"))
                function._may_print = bool(version.translated.prints)
                context.functions.setdefault(version.name, function)
        return context.functions[version.name]  # type: ignore[no-any-return]

    def __call__(self, /, *arguments: Any, **named: Any) -> Any:
        if "torch._dynamo" in modules and modules["torch"].compiler.is_dynamo_compiling():
            from .._dynamo import traced

            return traced(self._key, *arguments, **named)
        count, enter, run, build, version = self._quick
        if len(arguments) == count and not named and (found := enter(*arguments)):
            try:
                leaves = run(found[0])
            except Error as error:
                raise python_error(error, version.translated.listing, version.name) from None
            if leaves is not NotImplemented:
                return build(leaves, found[1]) if build else leaves
        return self._call(arguments, named)

    def _call(self, arguments: tuple[Any, ...], named: dict[str, Any]) -> Any:
        version, inputs, kept = self._find(arguments, named)
        translated, self._latest, self._quick = version.translated, version, NO_QUICK_WAY
        try:
            function = self._function(version, inputs)
            if translated.written or translated.prints:
                outs = {leaf: inputs[place] for leaf, place in translated.written.items()}
                for array in outs.values():
                    _arrays.require_writable(array)
                context: Any = function._context
                with context.lock:
                    context.prints, context.raised = translated.prints, []
                    leaves = function._deliver(inputs, outs, translated.written)
                    if context.raised:
                        raise context.raised[0]
            else:
                leaves = function(*inputs)
            is_plain = function._is_quick and all(isinstance(x, PLAIN) for x in inputs)
            self._quick = quick_way(function._caller.hurry, version) if is_plain else NO_QUICK_WAY
        except Error as error:
            raise python_error(error, translated.listing, version.name) from None
        return translated.build(leaves if len(translated.leaves) > 1 else (leaves,), kept)

    def _version_for(self, arguments: tuple[Any, ...], named: dict[str, Any]) -> Version:
        return self._latest if self._latest and not arguments and not named else self._find(arguments, named)[0]

    def source(self, /, *arguments: Any, **named: Any) -> str:
        """The Hone source for such a call; without arguments, for the latest."""
        return self._version_for(arguments, named).translated.listing.text

    def explain(self, /, *arguments: Any, device: str | None = None, format: str = "text", **named: Any) -> str:
        """The kernels that such a call would run, and what keeps it slow; without arguments, for large arrays."""
        is_latest = self._latest and not arguments and not named
        version, inputs = (self._latest, ()) if self._latest and is_latest else self._find(arguments, named)[:2]
        try:
            return (
                self._function(version, inputs)
                .explain(*inputs, device=device, format=format)
                .replace(version.name.strip("<>"), place_of(self).function)
            )
        except Error as error:
            raise python_error(error, version.translated.listing, version.name) from None

    @property
    def _program(self) -> Program:
        return program_of(shared_context(self._latest_device, self._exact))

    @property
    def profile(self) -> Profile:
        """That of all compiled functions on the device of the latest call, as `stats` are."""
        return self._program.profile

    @property
    def stats(self) -> Stats:
        return self._program.stats
