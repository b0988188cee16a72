"""Loaded programs."""

import copy
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._call import Call
from ._context import Context, Device, Recipe, read_regular_file, revive, shared_context
from ._function import Function
from ._library import COUNTERS, c_string, library
from ._profile import Profile
from ._resident import Array


@dataclass(frozen=True)
class Stats:
    """Counters since the program was loaded."""

    launches: int
    compiles: int
    copies: int
    allocations: int
    uploads: int
    downloads: int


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

    def put(self, array: Any) -> Array:
        """A copy on the device. A call that is given one leaves its arrays there too."""
        with self._context.lock:
            call = Call(self._context)
            call.stays_on_device = True
            # An array that merely passes through would stay the caller's memory.
            own = array.clone() if hasattr(array, "clone") else copy.copy(array)
            made = call.run(b"x => x", [own], [None], frozenset())
        return made  # type: ignore[no-any-return]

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


def put(array: Any, device: str | None = None) -> Array:
    """A copy on the device, which compiled Python functions take where it is."""
    return program_of(shared_context(device)).put(array)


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
