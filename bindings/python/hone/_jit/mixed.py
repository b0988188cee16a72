"""Integers that are Python's on some paths and of a narrow type of NumPy's, which wraps round, on others."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from .containers import as_python
from .elementwise import cast, text_of
from .kinds import Number
from .translation import tr
from .values import BOOL, I64, U64, Array, Mixed, Scalar, dtype_of, example_of, flag_of, is_number, is_python


def is_mixed(value: Any) -> bool:
    return isinstance(value, Scalar) and value.mixed is not None


def marked(value: Any, kind: Number) -> Any:
    if not kind.narrow or not isinstance(value, Scalar):
        return value
    return replace(value, mixed=Mixed(kind.narrow, None if kind.is_untold else ""))


def is_alike(value: Any, other: Any) -> bool:
    """Whether an operation of the two has one type, the one that it gets as the value is stored."""
    if is_mixed(other) or not (isinstance(other, Array) or is_number(other)):
        return not is_mixed(other)
    if is_python(other):
        return dtype_of(other).kind in "fc"
    return len({np.result_type(x, example_of(other)) for x in (1, value.dtype, value.mixed.dtype)}) == 1


def agreed(if_python: Any, result: Any) -> Any:
    """Where nothing tells which type the operand had, it must not matter."""
    if not (isinstance(result, Scalar) and result.dtype.kind in "iu"):
        return result
    reason = f"this result wraps round for {result.dtype} but not for Python's integers, and a list has held both"
    same = f"i64({text_of(if_python)}) == i64({result.text})"
    tr.require(same, NotImplementedError, f"{reason}; use `int(…)` or an array")
    return replace(result, mixed=Mixed(result.dtype, None)) if is_python(if_python) or is_mixed(if_python) else result


def by_type(run: Callable[..., Any], *operands: Any) -> Any:
    """`run` of the operands, each with the type that it has on the path that was taken."""
    from .expressions import choose

    k = next((k for k, x in enumerate(operands) if is_mixed(x)), None)
    if k is None:
        return run(*operands)
    value, own = replace(operands[k], mixed=None), operands[k].mixed.dtype

    def given(operand: Any) -> Any:
        return by_type(run, *operands[:k], operand, *operands[k + 1 :])

    def if_python() -> Any:
        result = given(as_python(value))
        if isinstance(result, Scalar) and result.is_python and result.dtype == I64 and own != U64:
            # It may have outgrown the narrow type.
            return replace(result, is_python=False, mixed=Mixed(own, "true"))
        return result

    if operands[k].mixed.flag is None:
        return agreed(given(as_python(value)), given(cast(value, own)))
    return choose(Scalar(flag_of(operands[k]), BOOL, True), if_python, lambda: given(cast(value, own)))
