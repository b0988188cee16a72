"""Conversions, broadcasting and NumPy's universal functions."""

import functools
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .code import NAME, enclosed, is_atomic
from .integers import ONE, ZERO, Int, atom_of, combined, equal, holds, note_integer, proves
from .memory import layout_of, read
from .translation import Raises, Refusal, tr
from .typecodes import integer_text, is_among, wide_among
from .values import (
    BOOL,
    I64,
    PYTHON_TYPES,
    U64,
    Array,
    Axis,
    DType,
    Scalar,
    array,
    dtype_of,
    form_of,
    is_python,
    literal,
    scalar,
    shape_of,
    sizes_text,
    type_name,
)


def folded(function: Callable[..., Any], *arguments: Any, **named: Any) -> Any:
    """Python's own result, for constants."""
    try:
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            return function(*arguments, **named)
    except (ArithmeticError, ValueError, TypeError, LookupError) as error:
        kind = next(base for base in type(error).__mro__ if not base.__name__.startswith(("_", "UFunc")))
        raise Raises(kind, str(error)) from None


def require_fit(value: Scalar, dtype: DType) -> None:
    """Where it is Python's integer."""
    limits, form = np.iinfo(dtype), form_of(value)
    tests = [] if dtype == I64 or holds(form - int(limits.min)) else [f"{form.operand} >= {limits.min}"]
    if dtype.itemsize < 8 and not holds(-form + int(limits.max)):
        tests.append(f"{form.operand} <= {limits.max}")
    if tests:
        excuse = f" || !{is_among(value.mixed.code, [int])}" if value.mixed and not value.is_python else ""
        tr.require(" && ".join(tests) + excuse, OverflowError, f"Python integer {{}} out of bounds for {dtype}", form)


def converted(text: str, source: DType, target: DType) -> str:
    if source == target:
        return text
    if source.kind == "c" and target.kind != "c":
        return f"({text} != 0)" if target == BOOL else converted(f"{text}.re", np.finfo(source).dtype, target)
    if target.kind == "c" and source.kind != "c":
        text = converted(text, source, np.finfo(target).dtype)
    elif source.kind == "f" and target.kind in "iu" and target.itemsize < 8 and target != np.int32:
        text = f"i64({text})"  # which then wraps, as in NumPy
    return f"{type_name(target)}({text})"


def text_of(value: Any, dtype: DType | None = None, is_typed: bool = True) -> str:
    """An operand of that type. A constant that is not typed is a bare literal."""
    dtype = dtype_of(value) if dtype is None else dtype
    if isinstance(value, Array):
        return converted(read(value), value.dtype, dtype)
    if isinstance(value, Scalar):
        mixed = value.mixed if dtype.kind in "iu" else None
        if mixed and value.dtype.kind == "f" and wide_among(mixed.types):
            return converted(integer_text(value.text, mixed.code, mixed.types), I64, dtype)
        if value.is_python and value.dtype.kind in "if" and dtype.kind in "iu":
            require_fit(value if value.dtype == I64 else truncated(value), dtype)
        elif mixed and value.dtype == I64 and int in mixed.types and not mixed.is_zero:
            require_fit(value, dtype)
        return converted(value.text, value.dtype, dtype)
    type_name(dtype)
    if type(value) is int:
        note_integer(value)
    return literal(folded(dtype.type, value) if is_python(value) else folded(value.astype, dtype), dtype, is_typed)


def truncated(value: Scalar) -> Scalar:
    """Python's `int` of a float."""
    is_wide = value.mixed and wide_among(value.mixed.types)
    excuse = f" || {is_among(value.mixed.code, is_wide)}" if value.mixed and is_wide else ""
    tr.require(f"!isnan({value.text})", ValueError, "cannot convert float NaN to integer")
    wide = converted(value.text, value.dtype, np.dtype("f8"))
    tr.require(
        f"abs({wide}) < {2.0**63!r}{excuse}", OverflowError, "cannot convert this float to an integer of 64 bits"
    )
    return scalar(text_of(value, I64) if is_wide else f"i64({value.text})", I64, True)


def cast(value: Any, dtype: DType) -> Any:
    """The value itself, if it is NumPy's and of this type."""
    if not is_python(value) and dtype_of(value) == dtype:
        return replace(value, mixed=None) if isinstance(value, Scalar) and value.mixed else value
    if not isinstance(value, Scalar | Array):
        return folded(dtype.type, value) if is_python(value) else folded(value.astype, dtype)
    if isinstance(value, Scalar) and dtype == I64 and value.dtype.kind in "iu" and value.dtype != U64:
        return Scalar(form_of(value).operand, I64, form=form_of(value))
    return apply("{0}", [value], [dtype], dtype)


def stretched_size(a: Int, b: Int) -> Int:
    if b == ONE or equal(a, b):
        return a
    if equal(a, ONE) or equal(b, ONE):
        return b if equal(a, ONE) else a
    condition = f"{a.operand} == {b.operand} || {a.operand} == 1 || {b.operand} == 1"
    if a.terms or b.terms:
        tr.require(condition, ValueError, "operands could not be broadcast together: {} against {}", a, b)
    else:
        raise Raises(ValueError, f"operands could not be broadcast together: {a} against {b}")
    if not a.terms or not b.terms:
        return b if a.terms else a
    hint = combined("{1} if {0} == 1 else {0}", lambda x, y: y if x == 1 else x, a.hint, b.hint)
    reach = combined("max({}, {})", max, a.reach, b.reach)
    return atom_of(f"select({a.operand} == 1, {b}, {a})", hint=hint, lows=[ZERO], reach=reach)


def broadcast_shape(*shapes: tuple[Int, ...]) -> tuple[Int, ...]:
    result: list[Int] = []
    for shape in shapes:
        extra = len(shape) - len(result)
        result = [*shape[: max(extra, 0)], *result]
        for k in range(-1, -len(shape) - 1 + max(extra, 0), -1):
            result[k] = stretched_size(result[k], shape[k])
    return tuple(result)


def fitted(value: Any, shape: tuple[Int, ...], is_checked: bool = True) -> Any:
    """The value in a form that Hone broadcasts to the shape."""
    if not isinstance(value, Array):
        return value
    axes, unknown = list(value.axes), []
    for k in range(-1, -value.ndim - 1, -1):
        size = axes[k].size
        if equal(size, shape[k]):
            continue
        if equal(size, ONE):
            axes[k] = Axis(None, ONE)
            continue
        unknown.append(k)
        if not is_checked:
            condition = f"i64({size}) == {shape[k].operand} || {size.operand} == 1"
            tr.require(condition, ValueError, "could not broadcast an axis of size {} into one of {}", size, shape[k])
    value = replace(value, axes=tuple(axes))
    if not unknown:
        return value
    sizes = tuple(shape[k] if k in unknown else axes[k].size for k in range(-value.ndim, 0))
    names = [tr.name("i") for _ in sizes]
    at = [f"{axes[k].size.operand} == 1 ? 0 : {names[k]}" if k in unknown else names[k] for k in range(-value.ndim, 0)]
    source = tr.let(read(value))
    text = f"tabulate({sizes_text(sizes)}, ({', '.join(names)}) => {source}[{', '.join(at)}])"
    return array(text, value.dtype, sizes, layout_of(value))


def broadcast_text(value: Any, shape: tuple[Int, ...], dtype: DType | None = None) -> str:
    """An array of just this shape."""
    value = fitted(value, shape, is_checked=False)
    own, text = shape_of(value), text_of(value, dtype)
    if all(equal(a, b) for a, b in zip(own[::-1], shape[::-1], strict=False)):
        extra = shape[: len(shape) - len(own)]
        return f"fill({sizes_text(extra)}, {text})" if extra else text
    names = [tr.name("i") for _ in shape]
    at = [names[k] if equal(own[k], shape[k]) else "0" for k in range(-len(own), 0)]
    return f"tabulate({sizes_text(shape)}, ({', '.join(names)}) => {tr.let(text)}[{', '.join(at)}])"


def identity_of(text: str) -> int:
    """Equal for expressions of equal value, as far as that is plain."""
    key = NAME.sub(lambda name: f"#{tr.known.get(('identity', name[0]), name[0])}", text)
    if NAME.fullmatch(text) and ("identity", text) in tr.known:
        return int(tr.known["identity", text])
    return int(tr.known.setdefault(("expression", key), len(tr.known)))


@dataclass(frozen=True)
class Masked:
    """An array is `dense[mask]`. Work on it is also done on `dense`, which needs no compaction if that is enough."""

    mask: Array
    identity: int
    dense: Array


def masked(value: Any) -> Masked | None:
    return tr.known.get(("masked", value.buffer)) if isinstance(value, Array) and value.is_whole else None


def apply(template: str, operands: list[Any], types: list[DType], result: DType, can_fail: bool = False) -> Any:
    """The template's `{T}` is the name of the first operand's type."""
    shape = broadcast_shape(*map(shape_of, operands))
    varying = {dtype for x, dtype in zip(operands, types, strict=True) if isinstance(x, Scalar | Array)}
    texts = []
    for k, (operand, dtype) in enumerate(zip(operands, types, strict=True)):
        is_repeated = template.count(f"{{{k}}}") > 1
        text = text_of(fitted(operand, shape), dtype, dtype not in varying or is_repeated or "{T}" in template)
        texts.append(tr.let(text) if is_repeated and isinstance(operand, Array) and not text.isalnum() else text)
    text = template.format(*(x if is_atomic(x) else enclosed(x) for x in texts), T=type_name(types[0]))
    value = array(text, result, shape, layout_of(*operands))
    if not shape:
        return value
    tr.known["identity", value.buffer.name] = identity_of(text)
    parts = [masked(operand) for operand in operands if isinstance(operand, Array)]
    if parts[0] and not can_fail and all(part and part.identity == parts[0].identity for part in parts):
        dense = [part.dense if (part := masked(operand)) else operand for operand in operands]
        tr.known["masked", value.buffer] = replace(parts[0], dense=apply(template, dense, types, result))
    return value


def lexical(strict: str, last: str) -> str:
    return f"({{0}}.re {strict} {{1}}.re) | (({{0}}.re == {{1}}.re) & ({{0}}.im {last} {{1}}.im))"


DIVISOR = "select({1} == 0, {T}(1), {1})"
WIDE_SHIFT = "u64({1}) >= BITS"
# For each of NumPy's functions, the template for each kind of type; "*" is for the rest.
TEMPLATES: dict[str, str | dict[str, str]] = {
    "add": {"b": "{0} | {1}", "*": "{0} + {1}"},
    "subtract": "{0} - {1}",
    "multiply": {"b": "{0} & {1}", "*": "{0} * {1}"},
    "divide": "{0} / {1}",
    "floor_divide": {
        "i": f"select({{1}} == 0, 0, {{0}} / {DIVISOR} - "
        f"{{T}}(({{0}} % {DIVISOR} != 0) & (({{0}} < 0) != ({{1}} < 0))))",
        "u": f"select({{1}} == 0, 0, {{0}} / {DIVISOR})",
        "f": "select({1} == 0, {0} / {1}, "
        "round(({0} - {0} % {1}) / {1}) - {T}(({0} % {1} != 0) & (({1} < 0) != ({0} % {1} < 0))))",
    },
    "remainder": {"iu": f"mod({{0}}, {DIVISOR})", "f": "mod({0}, {1})"},
    "fmod": {"iu": f"{{0}} % {DIVISOR}", "f": "{0} % {1}"},
    "power": "{0} ** {1}",
    "float_power": "{0} ** {1}",
    "negative": {"u": "{T}(0) - {0}", "*": "-{0}"},
    "positive": "{0}",
    "absolute": {"bu": "{0}", "*": "abs({0})"},
    "fabs": "abs({0})",
    "square": "{0} * {0}",
    "reciprocal": {"fc": "1 / {0}"},
    "conjugate": {"c": "conj({0})", "*": "{0}"},
    "maximum": {
        "b": "{0} | {1}",
        "iuf": "max({0}, {1})",
        "c": f"select(({lexical('>', '>=')}) & !isnan({{1}}) | isnan({{0}}), {{0}}, {{1}})",
    },
    "minimum": {
        "b": "{0} & {1}",
        "iuf": "min({0}, {1})",
        "c": f"select(({lexical('<', '<=')}) & !isnan({{1}}) | isnan({{0}}), {{0}}, {{1}})",
    },
    "fmax": {"b": "{0} | {1}", "iu": "max({0}, {1})", "f": "select(({0} >= {1}) | isnan({1}), {0}, {1})"},
    "fmin": {"b": "{0} & {1}", "iu": "min({0}, {1})", "f": "select(({0} <= {1}) | isnan({1}), {0}, {1})"},
    "equal": "{0} == {1}",
    "not_equal": "{0} != {1}",
    "less": {"b": "!{0} & {1}", "c": lexical("<", "<"), "*": "{0} < {1}"},
    "less_equal": {"b": "!{0} | {1}", "c": lexical("<", "<="), "*": "{0} <= {1}"},
    "greater": {"b": "{0} & !{1}", "c": lexical(">", ">"), "*": "{0} > {1}"},
    "greater_equal": {"b": "{0} | !{1}", "c": lexical(">", ">="), "*": "{0} >= {1}"},
    "logical_and": "{0} & {1}",
    "logical_or": "{0} | {1}",
    "logical_xor": "{0} != {1}",
    "logical_not": "!{0}",
    "bitwise_and": "{0} & {1}",
    "bitwise_or": "{0} | {1}",
    "bitwise_xor": "{0} ^ {1}",
    "invert": {"b": "!{0}", "*": "~{0}"},
    "left_shift": f"select({WIDE_SHIFT}, {{T}}(0), {{0}} << {{1}})",
    "right_shift": {
        "u": f"select({WIDE_SHIFT}, {{T}}(0), {{0}} >> {{1}})",
        "i": "{0} >> {T}(min(u64({1}), BITS - 1))",
    },
    "bitwise_count": {"u": "u8(popcount({0}))", "i": "u8(popcount(abs({0})))"},
    "isnan": {"fc": "isnan({0})", "*": "{0} != {0}"},
    "isinf": {"fc": "isinf({0})", "*": "{0} != {0}"},
    "isfinite": {"fc": "isfinite({0})", "*": "{0} == {0}"},
    "signbit": "copysign({T}(1), {0}) < 0",
    "rint": {"f": "round({0})", "c": "complex(round({0}.re), round({0}.im))"},
    "deg2rad": "{0} * (pi / 180)",
    "rad2deg": "{0} * (180 / pi)",
    "radians": "{0} * (pi / 180)",
    "degrees": "{0} * (180 / pi)",
    "heaviside": "select({0} == 0, {1}, select(isnan({0}), {0}, {T}({0} > 0)))",
    "logaddexp": "select({0} == {1}, {0} + log({T}(2)), max({0}, {1}) + log1p(exp(-abs({0} - {1}))))",
    "logaddexp2": "select({0} == {1}, {0} + 1, max({0}, {1}) + log1p(exp2(-abs({0} - {1}))) / log({T}(2)))",
    "arctan2": "atan2({0}, {1})",
    "hypot": "hypot({0}, {1})",
    "copysign": "copysign({0}, {1})",
    **{name: {"f": f"{name}({{0}})", "biu": "{0}"} for name in ["floor", "ceil", "trunc"]},
    **{f"arc{name}": f"a{name}({{0}})" for name in ["sin", "cos", "tan", "sinh", "cosh", "tanh"]},
    **{name: f"{name}({{0}})" for name in ["sin", "cos", "tan", "sinh", "cosh", "tanh", "sqrt", "cbrt", "sign"]},
    **{name: f"{name}({{0}})" for name in ["exp", "exp2", "expm1", "log", "log2", "log10", "log1p"]},
    # SciPy's
    **{name: {"f": f"{name}({{0}})"} for name in ["erf", "erfc", "erfinv"]},
    "gammaln": {"f": "lgamma({0})"},
    "expit": {"f": "1 / (1 + exp(-{0}))"},
    "logit": {"f": "log({0} / (1 - {0}))"},
    "ndtr": {"f": "erfc(-{0} * sqrt({T}(0.5))) / 2"},
    "xlogy": {"f": "select(({0} == 0) & !isnan({1}), {T}(0), {0} * log({1}))"},
}
# For a second operand that is known to be positive, or less than the width.
SHORTER = {
    "floor_divide": {"i": "{0} / {1} - {T}({0} % {1} < 0)", "u": "{0} / {1}"},
    "remainder": {"i": "mod({0}, {1})", "u": "{0} % {1}"},
    "fmod": {"iu": "{0} % {1}"},
    "left_shift": {"iu": "{0} << {1}"},
    "right_shift": {"iu": "{0} >> {1}"},
}
# As NumPy divides by a real number, whose imaginary 0 makes NaN of an infinity.
BY_REAL = "complex(({0}.re + select({1} == 0, 0, {0}.im * 0)) / {1}, ({0}.im - select({1} == 0, 0, {0}.re * 0)) / {1})"
COMPARISONS = {"equal", "not_equal", "less", "less_equal", "greater", "greater_equal"}


def for_kind(templates: str | dict[str, str], dtype: DType) -> str | None:
    if isinstance(templates, str):
        return templates
    return next((text for kinds, text in templates.items() if dtype.kind in kinds or kinds == "*"), None)


def template_of(name: str, dtype: DType, last: Any = None) -> str:
    template = for_kind(TEMPLATES.get(name, {}), dtype)
    if template is None:
        raise Refusal(f"`{name}` of {dtype} is not supported")
    if name in SHORTER and dtype.kind in "iu" and last is not None and not isinstance(last, Array):
        form = form_of(last) if dtype_of(last) != U64 and (type(last) is not int or abs(last) < 1 << 63) else Int(-1)
        is_plain = proves(form) and proves(-form + 8 * dtype.itemsize - 1) if "shift" in name else holds(form - 1)
        template = str(for_kind(SHORTER[name], dtype)) if is_plain else template
    return template.replace("BITS", str(8 * dtype.itemsize))


def loop_types(function: np.ufunc, operands: list[Any], dtype: DType | None = None) -> list[DType]:
    """Of the operands, and then of the result."""
    given: list[Any] = [dtype_of(x) for x in operands]
    if not all(map(is_python, operands)):
        given = [
            PYTHON_TYPES[t.kind] if is_python(x) and t != BOOL else t for x, t in zip(operands, given, strict=True)
        ]
    return list(resolved(function, dtype, *given))


@functools.lru_cache(1024, typed=True)
def resolved(function: np.ufunc, dtype: DType | None, *given: Any) -> Any:
    named = {} if dtype is None else {"signature": (*[None] * len(given), dtype)}
    return folded(function.resolve_dtypes, (*given, None), **named)


def compare_integers(name: str, a: Any, b: Any) -> Any:
    """NumPy compares integers by value, whatever their types."""
    values = [np.uint64(x) if type(x) is int and 1 << 63 <= x < 1 << 64 else x for x in (a, b)]
    types = [U64 if dtype_of(x) == U64 else I64 for x in values]
    if types[0] == types[1]:
        return apply(template_of(name, I64), values, types, BOOL)
    signed = types.index(I64)
    if_negative = folded(getattr(np, name), *((-1, 0) if signed == 0 else (0, -1)))
    test = template_of(name, U64).replace(f"{{{signed}}}", f"u64({{{signed}}})")
    return apply(f"({{{signed}}} {'< 0) |' if if_negative else '>= 0) &'} ({test})", values, types, BOOL)


def universal(function: np.ufunc, operands: list[Any], dtype: DType | None = None) -> Any:
    if not any(isinstance(x, Scalar | Array) for x in operands):
        return folded(function, *operands, dtype=dtype)
    name = function.__name__
    *types, result = loop_types(function, operands, dtype)
    if name.startswith("logical"):
        types = [BOOL] * len(types)
    if name in COMPARISONS and types[0].kind in "iu":
        limits = np.iinfo(types[0])
        fits = [not is_python(x) or (type(x) in (int, bool) and limits.min <= x <= limits.max) for x in operands]
        if types[0] != types[1] or not all(fits):
            return compare_integers(name, *operands)
    if name == "divide" and result.kind == "c" and dtype_of(operands[1]).kind != "c":
        return apply(BY_REAL, operands, [result, np.finfo(result).dtype], result)
    can_fail = name == "power" and result.kind == "i"
    return apply(template_of(name, types[0], operands[-1]), operands, types, result, can_fail)
