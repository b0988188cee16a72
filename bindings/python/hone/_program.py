"""Loaded programs, their functions and their profiles."""

import ctypes
import os
import weakref
from dataclasses import dataclass
from typing import Any, Literal

from ._call import Call
from ._library import COUNTERS, DeviceRecord, c_string, failure, library, succeed


@dataclass(frozen=True)
class Device:
    name: str
    description: str
    memory_bytes: int
    is_gpu: bool


@dataclass(frozen=True)
class Stats:
    """Counters since the program was loaded."""

    launches: int
    compiles: int
    copies: int
    allocations: int
    uploads: int
    downloads: int


def device_of(record: DeviceRecord) -> Device:
    return Device(record.name.decode(), record.description.decode(errors="replace"), record.memory_bytes, record.is_gpu)


def devices() -> list[Device]:
    """This machine's devices."""
    records = (DeviceRecord * library.hone_list_devices(None, 0))()
    return [device_of(record) for record in records[: library.hone_list_devices(records, len(records))]]


class Context:
    """An open hone_ctx, closed when its last user has gone."""

    def __init__(self, device: str | None) -> None:
        self._pointer: int = library.hone_open(None if device is None else c_string(device))
        self.close = weakref.finalize(self, library.hone_close, self._pointer)
        # Other threads may still be inside calls when the interpreter exits.
        self.close.atexit = False
        record = DeviceRecord()
        succeed(library.hone_get_device(self._pointer, record))
        self.device = device_of(record)

    @property
    def pointer(self) -> int:
        if not self.close.alive:
            raise ValueError("the program is closed")
        return self._pointer


class Function:
    """A function of a program. A call returns when the device has finished, and never changes its arguments."""

    def __init__(self, context: Context, source: str) -> None:
        self._context, self._source = context, c_string(source)
        signature = library.hone_get_signature(context.pointer, self._source)
        if not signature:
            raise failure()
        self._parameters = signature[0].parameters[: max(signature[0].count, 0)]
        self._names: list[str] = [(parameter.name or b"").decode() for parameter in self._parameters]

    def __repr__(self) -> str:
        return f"<hone function {self._source.decode()}>"

    def __call__(self, /, *arguments: object, **named: object) -> Any:
        call = Call(self._context.pointer, self._context.device.name)
        if named:
            rest = self._names[len(arguments) :]
            if set(named) != set(rest):
                raise TypeError(f"{self._source.decode()} still needs {rest}, but got {list(named)}")
            arguments += tuple(named[name] for name in rest)
        types = [parameter.type[0] if parameter.type else None for parameter in self._parameters]
        return call.run(self._source, arguments, types + [None] * len(arguments))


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
        succeed(library.hone_profile_start(self._context.pointer))

    def stop(self) -> None:
        succeed(library.hone_profile_stop(self._context.pointer))

    def clear(self) -> None:
        succeed(library.hone_profile_clear(self._context.pointer))

    def mark(self, name: str) -> None:
        succeed(library.hone_profile_mark(self._context.pointer, c_string(name)))

    def dump(self, path: str | os.PathLike[str]) -> None:
        """Writes a Chrome trace if `path` ends in .json, the viewer's page if in .html, else CSV."""
        succeed(library.hone_profile_dump(self._context.pointer, c_string(os.fsencode(path))))

    def text(self, format: Literal["csv", "trace", "page", "summary"] = "summary") -> str:
        formats = ["csv", "trace", "page", "summary"]
        if format not in formats:
            raise ValueError(f"the format is one of {formats}, not {format!r}")
        text = library.hone_profile_text(self._context.pointer, formats.index(format))
        if not text:
            raise failure()
        try:
            return ctypes.string_at(text).decode(errors="replace")
        finally:
            library.hone_free(text)


class Program:
    """Hone source on one device, from `load` or `loads`.

    `program.name` is a function of the source. `program["…"]` is that, a built-in function or a lambda.
    """

    def __init__(self, device: str | None = None, *, exact: bool = False) -> None:
        self._context = Context(device)
        succeed(library.hone_set_exact(self._context.pointer, exact))

    def __getitem__(self, source: str) -> Function:
        return Function(self._context, source)

    def __getattr__(self, name: str) -> Function:
        if name.startswith("_") or not library.hone_has_function(self._context.pointer, c_string(name)):
            raise AttributeError(f"the program has no function {name!r}")
        function = self.__dict__[name] = self[name]
        return function

    def __enter__(self) -> "Program":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Frees the device's memory, except that of results still in use."""
        self._context.close()

    @property
    def device(self) -> Device:
        return self._context.device

    @property
    def stats(self) -> Stats:
        record = library.hone_get_stats(self._context.pointer)
        return Stats(*(getattr(record, name) for name in COUNTERS))

    @property
    def profile(self) -> Profile:
        return Profile(self._context)


def load(path: str | os.PathLike[str], device: str | None = None, *, exact: bool = False) -> Program:
    """Loads a file. The default device is $HONE_DEVICE, else `auto`."""
    program = Program(device, exact=exact)
    succeed(library.hone_load_file(program._context.pointer, c_string(os.fsencode(path))))
    return program


def loads(source: str, device: str | None = None, *, exact: bool = False, name: str = "<string>") -> Program:
    """Loads source text, which messages call `name`."""
    program = Program(device, exact=exact)
    succeed(library.hone_load_named(program._context.pointer, c_string(name), c_string(source)))
    return program
