"""Devices, and the contexts that programs open on them."""

import functools
import itertools
import os
import sys
import threading
import weakref
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ._interrupts import Watcher, in_background
from ._library import DeviceRecord, Handler, c_string, library, succeed


@dataclass(frozen=True)
class Device:
    name: str
    description: str
    memory_bytes: int
    is_gpu: bool


def device_of(record: DeviceRecord) -> Device:
    return Device(record.name.decode(), record.description.decode(errors="replace"), record.memory_bytes, record.is_gpu)


def devices() -> list[Device]:
    """This machine's devices."""
    records = (DeviceRecord * library.hone_list_devices(None, 0))()
    return [device_of(record) for record in records[: library.hone_list_devices(records, len(records))]]


@dataclass(frozen=True)
class Recipe:
    """All that makes a program. It is what a pickle holds."""

    device: str | None
    exact: bool
    name: str | None = None
    text: bytes | None = None
    is_file: bool = False
    consts: tuple[tuple[str, str], ...] = ()
    trap_nan: bool = False


def read_regular_file(path: str) -> bytes | None:
    """None for what may be readable only once, such as a pipe, and where the library will say what is wrong."""
    try:
        return Path(path).read_bytes() if os.path.isfile(path) else None
    except OSError:
        return None


def print_line(line: str) -> None:
    if sys.stdout:
        sys.stdout.write(line + "\n")


def handler_for(show: Callable[[str], None]) -> object:
    def handle(_: object, line: bytes) -> None:
        Watcher.has_callbacks = True
        show(line.decode(errors="replace"))

    return Handler(handle)


numbers = itertools.count()
contexts: "weakref.WeakSet[Context]" = weakref.WeakSet()


def close_unless_captured(pointer: int, state: list[bool]) -> None:
    """A graph needs the kernels and the memory of its calls, and does not say when it is gone."""
    if not any(state):
        library.hone_close(pointer)


class Context:
    """An open hone_ctx, closed when its last user has gone."""

    def __init__(self, recipe: Recipe, show: Callable[[str], None] = print_line) -> None:
        self.recipe = recipe
        self._path = os.path.abspath(recipe.name) if recipe.is_file and recipe.name else recipe.name
        # Unlike the library's own lock, this one spans a whole call, and Ctrl-C ends a wait for it.
        self.lock = threading.RLock()
        self.state = [False]
        """Shared with the extension module: whether a graph has captured a call. It is emptied at the close."""
        contexts.add(self)
        self._pointer: int = library.hone_open(None if recipe.device is None else c_string(recipe.device))
        self._finalize = weakref.finalize(self, close_unless_captured, self._pointer, self.state)
        # Other threads may still be inside calls when the interpreter exits.
        self._finalize.atexit = False
        record = DeviceRecord()
        succeed(library.hone_get_device(self._pointer, record))
        self.device = device_of(record)
        self.gpu = int(self.device.name.partition(":")[2] or 0) if self.device.name.startswith("cuda") else -1
        self.number = next(numbers)
        self.may_print = recipe.is_file and recipe.text is None or b"print" in (recipe.text or b"")
        succeed(library.hone_set_exact(self._pointer, recipe.exact))
        succeed(library.hone_set_trap_nan(self._pointer, recipe.trap_nan))
        for name, value in recipe.consts:
            succeed(library.hone_set_const(self._pointer, c_string(name), c_string(value)))
        if recipe.name is not None:
            in_background(lambda: self._load(c_string(os.fsencode(recipe.name or ""))))
        # Notes about the load have gone to standard error.
        self._handler = handler_for(show)
        succeed(library.hone_on_print(self._pointer, self._handler, None))

    def load(self, name: str, text: str) -> None:
        """Adds declarations that have no holes."""
        self.do(library.hone_load_named, c_string(name), c_string(text))

    def _load(self, name: bytes) -> None:
        if self.recipe.is_file:
            succeed(library.hone_load_file(self._pointer, name))
        else:
            succeed(library.hone_load_named(self._pointer, name, c_string(self.recipe.text or b"")))

    def pointer(self) -> int:
        """The address, for one who holds the lock."""
        if not self._finalize.alive:
            raise ValueError("the program is closed")
        return self._pointer

    def do(self, function: Callable[..., int], *arguments: object) -> None:
        """Calls a function of the library that takes the context and gives a status."""
        with self.lock:
            succeed(function(self.pointer(), *arguments))

    def pickled(self) -> Recipe:
        if self.recipe.is_file and self.recipe.text is None:
            raise TypeError(f"cannot pickle a program from {self.recipe.name}, which is no regular file")
        return replace(self.recipe, name=self._path)

    def close(self) -> None:
        with self.lock:
            self.state.clear()
            self._finalize()


class Shared(Context):
    """The context of a device for all compiled Python functions, so that they have one pool and one set of threads."""

    def __init__(self, device: str | None, exact: bool) -> None:
        self.prints: list[Callable[[list[str]], None]] = []
        """Those of the running function, which prints the number of one and then its values."""
        self.raised: list[Exception] = []
        """What they have raised, such as a warning that is an error. It cannot pass through the library."""
        self.functions: dict[str, Any] = {}
        super().__init__(Recipe(device, exact), self.show)

    def show(self, line: str) -> None:
        number, *words = line.split(" ")
        try:
            self.prints[int(number)](words) if number.isdigit() else print_line(line)
        except Exception as error:
            self.raised.append(error)


shared_contexts: dict[tuple[str | None, bool], Shared] = {}


def shared_context(device: str | None, exact: bool = False) -> Shared:
    device = device or os.environ.get("HONE_DEVICE") or "auto"
    if (device, exact) not in shared_contexts:
        made = Shared(device, exact)
        shared_contexts[device, exact] = shared_contexts.setdefault((made.device.name, exact), made)
    return shared_contexts[device, exact]


def revive(recipe: Recipe) -> Context:
    """The pickled program, also where its file is missing or has changed."""
    is_there = recipe.is_file and read_regular_file(recipe.name or "") == recipe.text
    return Context(replace(recipe, is_file=is_there))


# A pool of processes sends its function again with each task.
revive_shared = functools.lru_cache(8)(revive)


def after_fork() -> None:
    revive_shared.cache_clear()
    shared_contexts.clear()
    # A thread that held a lock does not exist here, and the library gives an error for the parent's contexts.
    for context in contexts:
        context.lock = threading.RLock()
        context.state.clear()


os.register_at_fork(after_in_child=after_fork)
