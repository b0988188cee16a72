"""The function that `hone.jit` gives: it finds or makes the translation that fits a call, and runs it."""

import functools
import inspect
import os
import re
import threading
import types
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .. import _arrays
from .._context import Context, Recipe
from .._errors import Error
from .._function import Function
from .._program import Profile, Program, Stats, program_of
from .code import Place
from .errors import python_error, refusal_at
from .program import Translated, translate
from .syntax import source_of
from .translation import Refusal

MOST_SIZE_CLASSES = 4
MOST_VERSIONS = 64


@dataclass
class Version:
    translated: Translated
    name: str
    """What its source is called in Hone's messages."""
    functions: dict[str | None, Function]


def place_of(function: Any) -> Place:
    code = getattr(inspect.unwrap(function), "__code__", None)
    return Place(code.co_filename, code.co_firstlineno, code.co_name) if code else Place("<unknown>", 1, "function")


class Jit:
    """A Python function that runs as a Hone program. `py_func` is the original."""

    def __init__(self, function: Callable[..., Any], device: str | None, exact: bool, like: Any = None) -> None:
        """It has the name and signature of `like`, if that is given."""
        functools.update_wrapper(self, like or function, updated=())
        self.py_func = function
        self._device, self._exact = device, exact
        self._versions: dict[tuple[object, ...], list[Version]] = {}
        self._contexts: dict[str | None, Context] = {}
        self._history: dict[str, Any] = {}
        self._lock = threading.RLock()
        self._count, self._process = 0, os.getpid()
        self._latest: Version | None = None
        self._running: list[Any] = []
        if isinstance(function, types.FunctionType):
            source_of(function)  # while the file is as it was loaded

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __repr__(self) -> str:
        return f"<hone.jit of {self.py_func!r}>"

    def __reduce__(self) -> Any:
        import sys

        found: Any = sys.modules.get(self.__module__)
        for part in getattr(self, "__qualname__", "").split("."):
            found = getattr(found, part, None)
        return getattr(self, "__qualname__", "") if found is self else (Jit, (self.py_func, self._device, self._exact))

    def _translate(self, arguments: tuple[Any, ...], keywords: tuple[str, ...], is_general: bool) -> Version:
        place = place_of(self)
        self._count += 1
        entry = re.sub(r"\W|^\d", "_", place.function.strip("<>"), flags=re.ASCII) + f"_v{self._count}"
        try:
            translated = translate(self.py_func, entry, place, arguments, keywords, self._history, is_general)
        except Refusal as refusal:
            raise refusal_at(refusal.place, str(refusal)) from None
        return Version(translated, f"<{entry}>", {})

    def _find(
        self, arguments: tuple[Any, ...], named: dict[str, Any]
    ) -> tuple[Version, tuple[Any, ...], tuple[Any, ...]]:
        """The version for the call, the arguments of its Hone function, and the objects that its result may hold."""
        arguments += tuple(named.values())
        versions = self._versions.setdefault((len(arguments), *named), [])
        size_classes = 0
        for version in versions:
            if found := version.translated.guard.enter(*arguments):
                return version, *found
            size_classes += found is False
        with self._lock:
            version = self._translate(arguments, tuple(named), size_classes >= MOST_SIZE_CLASSES)
            found = version.translated.guard.enter(*arguments)
            if not found:
                raise refusal_at(place_of(self), "something that it reads is different each time that it is read")
            self._versions[(len(arguments), *named)] = [*versions[1 - MOST_VERSIONS :], version]
        return version, *found

    def _context(self, device: str | None) -> Context:
        with self._lock:
            if self._process != os.getpid():
                self._contexts, self._process = {}, os.getpid()
            if device not in self._contexts:
                self._contexts[device] = Context(Recipe(device, self._exact), self._print)
            return self._contexts[device]

    def _print(self, line: str) -> None:
        number, *words = line.split(" ")
        if number.isdigit():
            self._running[int(number)](words)
        else:
            print(line)

    def _function(self, version: Version, inputs: tuple[Any, ...]) -> Function:
        device = self._device or _arrays.device_of(inputs)
        context = self._context(device)
        function = version.functions.get(device)
        if function is None or function._context is not context:
            context.load(version.name, version.translated.listing.text)
            function = version.functions[device] = Function(context, version.translated.entry)
        return function

    def __call__(self, /, *arguments: Any, **named: Any) -> Any:
        version, inputs, kept = self._find(arguments, named)
        translated, self._latest = version.translated, version
        for place, _ in translated.written:
            _arrays.require_writable(inputs[place])
        try:
            function = self._function(version, inputs)
            with function._context.lock:
                self._running = translated.prints
                leaves = function(*inputs)
        except Error as error:
            raise python_error(error, translated.listing, version.name) from None
        leaves = leaves if len(translated.leaves) > 1 else (leaves,)
        for place, leaf in translated.written:
            _arrays.overwrite(inputs[place], leaves[leaf])
        return translated.build(leaves, kept)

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
            return self._function(version, inputs).explain(*inputs, device=device, format=format)
        except Error as error:
            raise python_error(error, version.translated.listing, version.name) from None

    @property
    def _program(self) -> Program:
        return program_of(self._context(next(reversed(self._contexts), self._device)))

    @property
    def profile(self) -> Profile:
        """That of the device of the latest calls."""
        return self._program.profile

    @property
    def stats(self) -> Stats:
        return self._program.stats
