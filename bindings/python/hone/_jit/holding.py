"""Puts numbers and arrays into the common type of a variable or a list, and takes mixed numbers out as they were."""

from dataclasses import replace
from typing import Any

import numpy as np

from .elementwise import cast, converted, text_of
from .integers import is_below
from .kinds import Number
from .translation import tr
from .typecodes import EXACT, PYTHON, Mixed, class_of, code_of, dtype_for, is_among, wide_among
from .values import I64, U64, Array, Scalar, dtype_of, form_of, integer, is_mixed, scalar, type_name, types_of

INEXACT = "this integer shares a variable or a list with numbers of {}, which cannot hold it; give them all one type"


def held(value: Any, kind: Number) -> str:
    """The text of a number or an array, in a type that must hold it exactly."""
    source, target = dtype_of(value), kind.dtype
    is_at_risk = source != target and (source in (I64, U64) or (source.kind == "i" and target == U64))
    if type(value) is int or not is_at_risk:
        return text_of(value, target)
    if source == I64 and target != U64 and not isinstance(value, Array) and is_below(form_of(value).reach, EXACT):
        return text_of(value, target)
    own = tr.let(text_of(value))
    stored = converted(own, source, target)
    if target.kind in "iu":
        test = f"i64({own}) >= 0"
    else:
        # A float saturates on its way back.
        test = f"({converted(stored, target, source)} == {own}) & ({own} != {np.iinfo(source).max})"
        test = " | ".join([f"({test})", *(f"({own} == {x})" for x in wide_for(value, kind))])
    tr.require(f"all({test})" if isinstance(value, Array) else test, NotImplementedError, INEXACT.format(target))
    return stored


def wide_for(value: Any, kind: Number) -> list[int]:
    """The integers that are types of their own in that kind, and that the value may be."""
    return [x for x in wide_among(kind.types) if dtype_of(value) == I64 and -(1 << 63) <= x < 1 << 63]


def held_code(value: Any, code: str, kind: Number) -> str:
    """The code of the value, or those of its elements, once it is held."""
    if type(value) is int and value in kind.types:
        return f"i64({code_of(value)})"
    for number in wide_for(value, kind):
        code = f"select(({text_of(value)} == {number}) & {is_among(code, [int])}, {code_of(number)}, {code})"
    return code


def with_types(value: Any, kind: Number, code: str) -> Any:
    """A number that comes out of a variable or a list of that kind."""
    if not kind.types and not kind.is_boxed:
        return value
    if not isinstance(value, Scalar):
        value = Scalar(text_of(value), kind.dtype, kind.is_python)
    return replace(value, is_boxed=kind.is_boxed, mixed=Mixed(kind.types, code, kind.is_zero) if kind.types else None)


def as_type(value: Any, own: Any) -> Any:
    """A number, on a path where it has that one of its types."""
    if not is_mixed(value):
        return value
    dtype, is_python = dtype_for(own), class_of(own) in PYTHON
    if isinstance(own, int):
        # What is computed from a constant would be another, in each turn of a loop.
        return scalar(f"i64({own})", I64, True) if -(1 << 63) <= own < 1 << 63 else own
    if is_python and value.mixed.is_zero:
        return own(0)
    plain = replace(value, mixed=None, is_python=False)
    if dtype == I64 and plain.dtype.kind in "iu" and plain.dtype != U64:
        return replace_box(integer(form_of(plain), is_python), value)
    if own is int and plain.dtype == U64:
        tr.require(f"i64({plain.text}) >= 0", OverflowError, "this Python integer needs more than 63 bits")
    if plain.dtype.kind == "f" and dtype.kind in "iu":
        return replace_box(scalar(f"{type_name(dtype)}({plain.text})", dtype, is_python), value)
    return replace_box(replace(cast(plain, dtype), is_python=is_python), value)


def replace_box(number: Any, like: Scalar) -> Any:
    return replace(number, is_boxed=like.is_boxed and not number.is_python) if isinstance(number, Scalar) else number


def narrowed(value: Any, kind: Number) -> Any:
    """A mixed number that is known to be of that kind, which has fewer types."""
    if not kind.types:
        return as_type(value, kind.all_types[0])
    is_kept = set(kind.types) <= set(types_of(value)) and kind.is_python == value.is_python
    return replace(value, mixed=replace(value.mixed, types=kind.types)) if is_kept else value
