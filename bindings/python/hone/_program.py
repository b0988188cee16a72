"""Loaded programs and their profiles."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from ._context import Context, Device, Recipe, read_regular_file, revive
from ._function import Function
from ._library import COUNTERS, c_string, library, taken_text


@dataclass(frozen=True)
class Stats:
    """Counters since the program was loaded."""

    launches: int
    compiles: int
    copies: int
    allocations: int
    uploads: int
    downloads: int


class Profile:
    """A program's capture. As a context manager, it starts afresh and stops at the end."""

    def __init__(self, context: Context) -> None:
        self._context = context

    def __enter__(self) -> "Profile":
        self.clear()
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        self._context.do(library.hone_profile_start)

    def stop(self) -> None:
        self._context.do(library.hone_profile_stop)

    def clear(self) -> None:
        self._context.do(library.hone_profile_clear)

    def mark(self, name: str) -> None:
        self._context.do(library.hone_profile_mark, c_string(name))

    def dump(self, path: str | os.PathLike[str]) -> None:
        """Writes a Chrome trace if `path` ends in .json, the viewer's page if in .html, else CSV."""
        self._context.do(library.hone_profile_dump, c_string(os.fsencode(path)))

    def text(self, format: Literal["csv", "trace", "page", "summary"] = "summary") -> str:
        formats = ["csv", "trace", "page", "summary"]
        if format not in formats:
            raise ValueError(f"the format is one of {formats}, not {format!r}")
        with self._context.lock:
            return taken_text(library.hone_profile_text(self._context.pointer(), formats.index(format)))


class Program:
    """Hone source on one device, from `load` or `loads`.

    `program.name` is a function of the source. `program["…"]` is that, a built-in function or a lambda.
    """

    def __init__(self, device: str | None = None, *, exact: bool = False, trap_nan: bool = False) -> None:
        self._context = Context(Recipe(device, exact, trap_nan=trap_nan))

    def __reduce__(self) -> tuple[Any, ...]:
        return revive_program, (self._context.pickled(),)

    def __getitem__(self, source: str) -> Function:
        return Function(self._context, source)

    def _has(self, name: str) -> bool:
        with self._context.lock:
            return bool(library.hone_has_function(self._context.pointer(), c_string(name)))

    def __getattr__(self, name: str) -> Function:
        if name.startswith("_") or not self._has(name):
            raise AttributeError(f"the program has no function {name!r}")
        function = self.__dict__[name] = self[name]
        return function

    def __enter__(self) -> "Program":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Waits for other threads' calls, and frees the device's memory, except that of results still in use."""
        self._context.close()

    @property
    def device(self) -> Device:
        return self._context.device

    @property
    def stats(self) -> Stats:
        with self._context.lock:
            record = library.hone_get_stats(self._context.pointer())
        return Stats(*(getattr(record, name) for name in COUNTERS))

    @property
    def profile(self) -> Profile:
        return Profile(self._context)


def program_of(context: Context) -> Program:
    program = Program.__new__(Program)
    program._context = context
    return program


def revive_program(recipe: Recipe) -> Program:
    return program_of(revive(recipe))


def literal_of(value: object) -> str:
    """A number, or a list or tuple of such, as Hone source."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple):
        items = ", ".join(literal_of(item) for item in value)
        return f"[{items}]" if isinstance(value, list) else f"({items})"
    if isinstance(value, complex):
        return f"complex({value.real!r}, {value.imag!r})"
    if not isinstance(value, int | float):
        raise TypeError(f"a const is a number, or a list or tuple of numbers, not {type(value).__name__}")
    return repr(value).lower()


def settings_of(consts: Mapping[str, object] | None) -> tuple[tuple[str, str], ...]:
    return tuple((name, literal_of(value)) for name, value in (consts or {}).items())


def load(
    path: str | os.PathLike[str],
    device: str | None = None,
    *,
    exact: bool = False,
    consts: Mapping[str, object] | None = None,
    trap_nan: bool = False,
) -> Program:
    """Loads a file, with other values for some of its consts. The default device is $HONE_DEVICE, else `auto`."""
    name = os.fsdecode(path)
    return program_of(
        Context(Recipe(device, exact, name, read_regular_file(name), True, settings_of(consts), trap_nan))
    )


def loads(
    source: str,
    device: str | None = None,
    *,
    exact: bool = False,
    name: str = "<string>",
    consts: Mapping[str, object] | None = None,
    trap_nan: bool = False,
) -> Program:
    """Loads source text, which messages call `name`."""
    return program_of(Context(Recipe(device, exact, name, c_string(source), False, settings_of(consts), trap_nan)))
