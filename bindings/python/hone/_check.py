"""The checker and the synthesiser, which are a library of its own because they need Z3."""

import ctypes
import functools
import json
import os
from collections.abc import Callable
from ctypes import POINTER, c_char_p, c_double, c_int, c_size_t, c_uint64, c_void_p
from dataclasses import dataclass
from typing import Any, Literal

from ._errors import Error, NoSolutionError, UndecidedError, error_of
from ._interrupts import in_background
from ._library import FOLDER, c_string


@dataclass(frozen=True)
class Finding:
    entry: str
    property: str
    verdict: Literal["proved", "bounded", "refuted", "unknown"]
    text: str
    """The sizes covered, the counterexample or the reason, for people."""
    details: dict[str, Any]
    """All that `hone check --json` prints."""
    counterexample: dict[str, Any] | None = None
    """The arguments by name, if a Python function is refuted."""


class FindingRecord(ctypes.Structure):
    _fields_ = [("entry", c_char_p), ("property", c_char_p), ("verdict", c_int), ("text", c_char_p), ("json", c_char_p)]


Found = ctypes.CFUNCTYPE(None, c_void_p, POINTER(FindingRecord))


class Request(ctypes.Structure):
    _fields_ = [
        ("path", c_char_p),
        ("source", c_char_p),
        ("entry", c_char_p),
        ("property", c_char_p),
        ("seconds", c_double),
        ("found", Found),
        ("data", c_void_p),
        ("reserved", c_uint64 * 8),
    ]


@dataclass(frozen=True)
class Filling:
    source: str
    """The whole file, without holes."""
    choices: str
    """One line: each hole's line and column, and what fills it."""
    report: str
    """What `hone synth` prints: the choices, and the checker's verdicts."""
    verdict: Literal["proved", "bounded"]


class FillingRecord(ctypes.Structure):
    _fields_ = [("source", c_char_p), ("choices", c_char_p), ("report", c_char_p), ("verdict", c_int)]


Filled = ctypes.CFUNCTYPE(None, c_void_p, POINTER(FillingRecord))
PROVED, BOUNDED, REFUTED, UNKNOWN = range(4)


class SynthRequest(ctypes.Structure):
    _fields_ = [
        ("path", c_char_p),
        ("source", c_char_p),
        ("most", c_int),
        ("seconds", c_double),
        ("found", Filled),
        ("progress", c_void_p),
        ("data", c_void_p),
        ("reserved", c_uint64 * 8),
    ]


@functools.cache
def checker() -> ctypes.CDLL:
    path = FOLDER / "libhone_check.so"
    if not path.exists():
        raise Error("this build has no checker: install Z3 (libz3-dev), then install the package again")
    library = ctypes.CDLL(str(path))
    library.hone_check.argtypes = [POINTER(Request), c_char_p, c_size_t]
    library.hone_synth.argtypes = [POINTER(SynthRequest), POINTER(c_int), c_char_p, c_size_t]
    return library


def check(
    path: str | os.PathLike[str] | Callable[..., Any] | None = None,
    entry: str | Callable[..., Any] | None = None,
    *example: Any,
    requires: Callable[..., Any] | None = None,
    source: str | None = None,
    property: str | None = None,
    seconds: float = 30,
) -> list[Finding]:
    """Checks the functions of a file, or of `source`. A refuted claim is a finding, not an exception.

    `check(launcher, reference, *example)` holds one Python function against another, or with None checks its safety
    alone, for all arguments of the example's types and ranks for which `requires` holds.
    """
    if callable(path):
        from ._jit.checking import check_functions

        return check_functions(
            {"condition": requires, "reference": entry, "launcher": path}, example, property, seconds
        )
    if callable(entry) or example or requires:
        raise TypeError("a reference, an example and `requires` go with a Python function")
    if path is None and source is None:
        raise TypeError("check needs a path or a source")
    # ctypes swallows an exception in a callback, so this one only collects.
    found: list[tuple[bytes, bytes]] = []
    request = Request(
        c_string(os.fsencode("<string>" if path is None else path)),
        *(None if text is None else c_string(text) for text in (source, entry, property)),
        seconds,
        Found(lambda _, finding: found.append((finding[0].text, finding[0].json))),
    )
    message = ctypes.create_string_buffer(4096)
    if status := in_background(lambda: checker().hone_check(request, message, len(message))):
        raise error_of(status, message.value)
    findings = []
    for text, line in found:
        details = json.loads(line.decode(errors="replace"))
        findings.append(
            Finding(details["entry"], details["property"], details["verdict"], text.decode(errors="replace"), details)
        )
    return findings


def synth(path: str | os.PathLike[str] | None = None, *, source: str | None = None, seconds: float = 60) -> Filling:
    """Fills the holes of a file, or of `source`. Raises NoSolutionError or UndecidedError where it cannot."""
    if path is None and source is None:
        raise TypeError("synth needs a path or a source")
    found: list[tuple[bytes, bytes, bytes]] = []
    request = SynthRequest(
        c_string(os.fsencode("<string>" if path is None else path)),
        None if source is None else c_string(source),
        1,
        seconds,
        Filled(lambda _, filling: found.append((filling[0].source, filling[0].choices, filling[0].report))),
    )
    verdict, message = c_int(), ctypes.create_string_buffer(4096)
    if status := in_background(lambda: checker().hone_synth(request, verdict, message, len(message))):
        raise error_of(status, message.value)
    if verdict.value in (REFUTED, UNKNOWN):
        raise (NoSolutionError if verdict.value == REFUTED else UndecidedError)(message.value.decode(errors="replace"))
    text, choices, report = (part.decode(errors="replace") for part in found[0])
    return Filling(text, choices, report, "proved" if verdict.value == PROVED else "bounded")
