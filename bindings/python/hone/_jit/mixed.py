"""Operations on numbers and arrays whose type depends on the path that was taken.

In general the operation is translated for each type, in a branch. Where all types lead to the same arithmetic, that is
done once, and only the code of the result's type is computed beside it. Hone drops the codes that nothing reads.
"""

import ast
import functools
import itertools
import operator
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from .code import Line, flattened
from .elementwise import cast, loop_types
from .flow import attempt
from .holding import as_type
from .integers import is_below
from .kinds import is_held
from .translation import Construct, Raises, Refusal, tr
from .typecodes import EXACT, PYTHON, Mixed, class_of, code_of, dtype_for, has_codes, in_order, is_among, wide_among
from .values import (
    BOOL,
    C128,
    F64,
    I64,
    Array,
    DType,
    Either,
    Scalar,
    code_text,
    dtype_of,
    form_of,
    is_mixed,
    is_number,
    types_of,
)

Case = tuple[Any, ...]
"""A type for each operand."""


def is_undecided(value: Any) -> bool:
    return is_mixed(value) or isinstance(value, Either)


def by_type(run: Callable[..., Any], *operands: Any, only: Callable[[int], bool] = lambda _: True) -> Any:
    """`run` of the operands, each with the type that it has on the path that was taken."""
    from .expressions import choose

    k = next((k for k, x in enumerate(operands) if is_undecided(x) and only(k)), None)
    if k is None:
        return run(*operands)
    value, refusals = operands[k], []
    options = value.options if isinstance(value, Either) else value.mixed.types

    def given(place: int) -> Any:
        own = options[place] if isinstance(value, Either) else as_type(value, options[place])
        try:
            return by_type(run, *(own if x is value else x for x in operands), only=only)
        except Refusal as refusal:
            # The data may never take this path, as where eigenvalues could be complex.
            refusals.append(refusal)
            if len(refusals) == len(options):
                raise refusals[0] from None
            raise Raises(NotImplementedError, str(refusal)) from None

    def from_on(place: int) -> Any:
        if place == len(options) - 1:
            return given(place)
        test = (
            f"({value.index} == {place})" if isinstance(value, Either) else is_among(code_text(value), [options[place]])
        )
        return choose(Scalar(test, BOOL, True), lambda: given(place), lambda: from_on(place + 1))

    tr.dispatched.add(getattr(value, "text", ""))
    return from_on(0)


def cases_of(*operands: Any) -> list[Case]:
    return list(itertools.product(*map(types_of, operands)))


def examples(case: Case) -> list[Any]:
    return [class_of(own)(1) for own in case]


def is_pythons(case: Case) -> bool:
    return all(class_of(own) in PYTHON for own in case)


def loop_for(function: np.ufunc, case: Case) -> tuple[DType, ...] | None:
    try:
        return tuple(loop_types(function, examples(case)))
    except Raises:
        return None


def in_loop(operands: Any, loop: tuple[DType, ...]) -> list[Any]:
    return [cast(x, dtype) if is_mixed(x) else x for x, dtype in zip(operands, loop, strict=False)]


def alike_operands(function: Any, operands: list[Any]) -> list[Any] | None:
    """For a universal function or `where` that converts them in one way, whatever their types."""
    if not all(isinstance(x, Array) or is_number(x) for x in operands):
        return None
    if function is np.where:
        found = {np.result_type(*examples(case)) for case in cases_of(*operands[1:])} if len(operands) == 3 else set()
        return in_loop(operands, (BOOL, *found, *found)) if len(found) == 1 and min(found).kind not in "iu" else None
    loops = {loop_for(function, case) for case in cases_of(*operands[: function.nin])}
    loop = loops.pop() if len(loops) == 1 else None
    return None if loop is None else in_loop(operands[: function.nin], loop) + operands[function.nin :]


def is_case(operands: Any, case: Case) -> str:
    return " & ".join(is_among(code_text(x), [own]) for x, own in zip(operands, case, strict=True) if is_mixed(x))


def typed(result: Any, operands: Any, outcomes: dict[Case, Any], is_zero: bool = False) -> Any:
    """The result, which has that type in each case."""
    types = in_order(outcomes.values())
    are_python = all(class_of(own) in PYTHON for own in types)
    if isinstance(result, Array):
        return result
    if not isinstance(result, Scalar):
        # Only a test is so decided, and its type hardly outlives it.
        return types[0](result)
    if len(types) == 1 or not has_codes():
        return replace(result, is_python=are_python, mixed=Mixed(types, "", is_zero) if len(types) > 1 else None)
    if all(code_of(own) == functools.reduce(operator.or_, map(code_of, case)) for case, own in outcomes.items()):
        code = " | ".join(map(code_text, operands))
    else:
        code = f"i64({code_of(types[-1])})"
        for case, own in outcomes.items():
            code = code if own == types[-1] else f"select({is_case(operands, case)}, {code_of(own)}, {code})"
    return replace(result, is_python=are_python, mixed=Mixed(types, tr.let(code, "i64"), is_zero))


def arithmetic_of(kind: type, function: Any, ufunc: np.ufunc, case: Case) -> tuple[Any, Any]:
    """The types to which the operands are converted, and the result's. None if it fails, or the values have a say."""
    if not is_pythons(case):
        loop = loop_for(ufunc, case)
        return (loop[:2], np.dtype(loop[2].str).type) if loop else (None, None)
    dtype = np.result_type(*map(dtype_for, case), F64 if kind is ast.Div else I64)
    try:
        result = type(function(*examples(case)))
    except TypeError:
        return None, None
    if result is bool and set(case) == {bool}:
        return (BOOL, BOOL), bool
    return (None, None) if kind is ast.Pow and dtype == I64 else ((dtype, dtype), result)


def check_as_python(run: Callable[..., Any], operands: Any, cases: list[Case]) -> None:
    """Python raises exceptions where NumPy wraps round or gives an infinity."""
    for case in filter(is_pythons, cases):
        body: list[Line] = []
        with tr.inside(body, Construct("branch")):
            attempt(lambda case=case: run(*map(as_type, operands, case)))  # type: ignore[misc]
        if any(line.failure for line in flattened(body)):
            tr.emit(f"if {is_case(operands, case)} {{", body=body)


def compares_as_held(a: Any, b: Any, loops: set[Any]) -> bool:
    """Whether no type would round an operand before it is compared."""
    dtypes = {dtype for loop in loops for dtype in loop}
    if any(wide_among(types_of(x)) for x in (a, b)) or C128 in dtypes:
        return False
    if all(dtype_of(x).kind in "biu" for x in (a, b)):
        return True

    def is_exact(x: Any) -> bool:
        if not isinstance(x, Scalar | Array):
            return all(is_held(np.asarray(x).item(), dtype) for dtype in dtypes | {F64} if dtype.kind == "f")
        if x.dtype.kind in "iu" and x.dtype.itemsize == 8:
            return isinstance(x, Scalar) and is_below(form_of(x).reach, EXACT) and is_wide
        return is_wide or not is_mixed(x) and not x.is_python if isinstance(x, Scalar) else True

    def is_plain(x: Any) -> bool:
        return is_exact(x) or (is_mixed(x) and x.mixed.is_zero)

    is_wide = all(dtype == F64 or dtype.kind in "biu" for dtype in dtypes)
    return is_plain(a) and is_plain(b)


def adds_zero(kind: type, a: Any, b: Any, loops: dict[Case, Any]) -> DType | None:
    """The type of a sum in which Python's numbers meet only where one of them is 0, so that it is exact."""
    own = {loop for case, loop in loops.items() if not is_pythons(case)}
    if kind not in (ast.Add, ast.Sub) or len(own) != 1 or not (is_mixed(a) and is_mixed(b)):
        return None
    dtype: DType = own.pop()[0]
    is_exact = b.mixed.is_zero or (a.mixed.is_zero and (kind is ast.Add or dtype.kind == "f"))
    return dtype if is_exact and a.dtype == b.dtype == dtype != BOOL else None


def mixed_binary(run: Callable[[Any, Any], Any], kind: type, functions: tuple[Any, np.ufunc], a: Any, b: Any) -> Any:
    """An operator, for which `run` translates the plain cases."""
    if any(isinstance(x, Either) for x in (a, b)):
        return by_type(run, a, b, only=lambda k: isinstance((a, b)[k], Either))
    found = {case: arithmetic_of(kind, *functions, case) for case in cases_of(a, b)}
    loops, outcomes = ({case: pair[k] for case, pair in found.items()} for k in (0, 1))
    distinct = set(loops.values())
    if None in distinct:
        return by_type(run, a, b)
    if set(outcomes.values()) <= {bool, np.bool_} and issubclass(kind, ast.cmpop):
        if compares_as_held(a, b, distinct):
            return typed(run(*(replace(x, mixed=None) if is_mixed(x) else x for x in (a, b))), (a, b), outcomes)
        is_exact = {np.dtype(x).kind for case in filter(is_pythons, loops) for x in map(class_of, case)} == {"i", "f"}
        if len(distinct) > 1 or is_exact:
            return by_type(run, a, b)
    if len(distinct) == 1:
        check_as_python(run, (a, b), list(loops))
        return typed(run(*in_loop((a, b), distinct.pop())), (a, b), outcomes)
    if (dtype := adds_zero(kind, a, b, loops)) is not None and not wide_among((*types_of(a), *types_of(b))):
        return typed(run(cast(a, dtype), cast(b, dtype)), (a, b), outcomes, a.mixed.is_zero and b.mixed.is_zero)
    return by_type(run, a, b)


def mixed_unary(run: Callable[[Any], Any], value: Any, is_magnitude: bool = False) -> Any:
    """A negation or a magnitude, which mostly keeps the type."""
    types = set(types_of(value)) if is_mixed(value) else {None}
    floats = {float, np.float64, np.float32, np.float16}
    if types <= {int, np.int64} or types <= floats | ({int} if is_magnitude else set()):
        result = run(replace(value, mixed=None))
        if isinstance(result, Scalar):
            return replace(result, mixed=replace(value.mixed, is_zero=value.mixed.is_zero and is_magnitude))
    return by_type(run, value)
