"""Codes for the types of numbers, by which the running program tells which one a mixed number has.

A type is a class, such as `int` or `np.float32`. A Python integer that no float holds exactly is a type of its own.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .translation import Restart, tr

PYTHON = (bool, int, float, complex)
# The commonest promotions are then an `|` of the codes, of which a loop can make a reduction.
FIRST = (int, float, np.int64, np.float64, bool, complex, np.bool_, np.float32)
EXACT = 1 << 53
"""A float64 holds every integer up to here."""


@dataclass(frozen=True)
class Mixed:
    """Of a number whose type depends on the path. It is held exactly, in a type that is common to all of them."""

    types: tuple[Any, ...]
    code: str = ""
    """An expression for that of its type. There are codes once the translation has needed one."""
    is_zero: bool = False
    """Where it is Python's, as at the start of a sum."""


def code_of(own: Any) -> int:
    known = tr.lessons.setdefault("types", list(FIRST))
    if own not in known:
        known.append(own)
    return int(known.index(own))


def in_order(types: Iterable[Any]) -> tuple[Any, ...]:
    return tuple(sorted(dict.fromkeys(types), key=code_of))


def has_codes() -> bool:
    return "codes" in tr.lessons


def require_codes() -> None:
    if not has_codes():
        raise Restart("codes")


def is_among(code: str, types: Iterable[Any]) -> str:
    """The test, also for an array of codes."""
    require_codes()
    return f"({' | '.join(f'({code} == {code_of(own)})' for own in types)})"


def wide_among(types: Iterable[Any]) -> list[int]:
    return [own for own in types if isinstance(own, int)]


def class_of(own: Any) -> Any:
    return int if isinstance(own, int) else own


def dtype_for(own: Any) -> np.dtype[Any]:
    return np.dtype(np.int64 if class_of(own) is int else own)


def integer_text(text: str, code: str, types: Iterable[Any]) -> str:
    """The integers that these floats hold."""
    text = f"i64({text})"
    for number in wide_among(types):
        if -(1 << 63) <= number < 1 << 63:
            text = f"select({is_among(code, [number])}, i64({number}), {text})"
    return text
