"""Python's operators: with its own rules among its own numbers, and else as NumPy's universal functions."""

import ast
import functools
import math
import operator
from typing import Any

import numpy as np

from .boxes import UNCHANGEABLE, is_boxed
from .code import enclosed
from .containers import as_array, is_list, length, static_items, typed_array
from .elementwise import apply, folded, text_of, universal
from .indexing import assign, item
from .instances import method_of
from .integers import (
    LIMIT,
    ONE,
    ZERO,
    Hint,
    Int,
    atom_of,
    combined,
    equal,
    fixed,
    holds,
    is_below,
    proves,
    quotient,
    remainder,
)
from .lists import joined_lists, repeated
from .lookup import contains
from .memory import same_tags
from .mixed import by_type, is_undecided, mixed_binary, mixed_unary
from .translation import Raises, Refusal, tr
from .values import (
    BOOL,
    C128,
    F64,
    I64,
    Array,
    Closure,
    Dict,
    Either,
    Instance,
    List,
    Maybe,
    Native,
    Object,
    Scalar,
    Sequence,
    Stream,
    Text,
    Vector,
    described,
    dtype_of,
    form_of,
    integer,
    is_constant,
    is_mixed,
    is_number,
    is_python,
    not_none,
    present,
    scalar,
)

BINARY: dict[type, tuple[Any, np.ufunc]] = {
    ast.Add: (operator.add, np.add),
    ast.Sub: (operator.sub, np.subtract),
    ast.Mult: (operator.mul, np.multiply),
    ast.Div: (operator.truediv, np.divide),
    ast.FloorDiv: (operator.floordiv, np.floor_divide),
    ast.Mod: (operator.mod, np.remainder),
    ast.Pow: (operator.pow, np.power),
    ast.LShift: (operator.lshift, np.left_shift),
    ast.RShift: (operator.rshift, np.right_shift),
    ast.BitAnd: (operator.and_, np.bitwise_and),
    ast.BitOr: (operator.or_, np.bitwise_or),
    ast.BitXor: (operator.xor, np.bitwise_xor),
    ast.MatMult: (operator.matmul, np.matmul),
    ast.Eq: (operator.eq, np.equal),
    ast.NotEq: (operator.ne, np.not_equal),
    ast.Lt: (operator.lt, np.less),
    ast.LtE: (operator.le, np.less_equal),
    ast.Gt: (operator.gt, np.greater),
    ast.GtE: (operator.ge, np.greater_equal),
}
UNARY: dict[type, tuple[Any, np.ufunc]] = {
    ast.USub: (operator.neg, np.negative),
    ast.UAdd: (operator.pos, np.positive),
    ast.Invert: (operator.invert, np.invert),
}
SIGNS: dict[type, str] = {ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="}
BITWISE: dict[type, str] = {ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^"}
TOO_LARGE = "this Python integer needs more than 64 bits; NumPy's integers wrap round instead"
# As many turns as a `while` could take in some minutes.
MOST_TURNS = 1 << 36


def compared(kind: type, a: Int, b: Int) -> Any:
    ranges = {ast.Lt: b - a - 1, ast.LtE: b - a, ast.Gt: a - b - 1, ast.GtE: a - b}
    if_true: tuple[Int, ...]
    if_false: tuple[Int, ...]
    if_true, if_false = ((ranges[kind],), (-ranges[kind] - 1,)) if kind in ranges else ((a - b, b - a), ())
    if all(map(proves, if_true)) or any(proves(-fact - 1) for fact in if_true):
        return all(map(proves, if_true)) != (kind is ast.NotEq)
    if not if_false:
        if_false = tuple(difference - 1 for difference in if_true if proves(difference))
    if kind is ast.NotEq:
        if_true, if_false = if_false, if_true
    hint = combined(f"{{}} {SIGNS[kind]} {{}}", BINARY[kind][0], a.hint, b.hint)
    return Scalar(f"({a} {SIGNS[kind]} {b})", BOOL, True, if_true=if_true, if_false=if_false, hint=hint)


def truth(value: Any) -> Any:
    """A bool, or a Scalar that is one."""
    if isinstance(value, Maybe):
        inner = truth(not_none(value) if isinstance(value.value, Array | Either) else value.value)
        return scalar(f"{value.flag} & {text_of(inner)}", BOOL, True)
    if isinstance(value, Either):
        return truth(by_type(truth, value))
    if isinstance(value, Array):
        if not equal(value.size, ONE):
            message = "The truth value of an array with {} elements is ambiguous. Use a.any() or a.all()"
            tr.require(f"i64({value.size}) == 1", ValueError, message, value.size)
        while isinstance(value, Array):
            value = item(value, ZERO)
    if isinstance(value, Scalar):
        if value.dtype == I64:
            return compared(ast.NotEq, form_of(value), ZERO)
        return value if value.dtype == BOOL else scalar(f"{value.text} != 0", BOOL, True)
    if own := method_of(value, "__bool__") or method_of(value, "__len__"):
        return truth(own.call())
    if isinstance(value, Instance):
        return True
    if isinstance(value, List | Vector | Dict) or is_list(value) or (isinstance(value, Sequence) and value.bounds):
        return truth(length(value))
    if isinstance(value, Object) and (hasattr(value.actual, "__len__") or hasattr(value.actual, "__bool__")):
        return truth(length(value))
    if isinstance(value, Text):
        raise Refusal("a string that is made at run time can only be printed or raised")
    return True if isinstance(value, Closure | Native | Object | Sequence | Stream) else bool(value)


def negated(test: Any) -> Any:
    if not isinstance(test, Scalar):
        return not test
    hint = combined("not {}", operator.not_, test.hint)
    return Scalar(f"(!{test.text})", BOOL, True, if_true=test.if_false, if_false=test.if_true, hint=hint)


def all_turns() -> Hint | None:
    loops = [construct for construct in tr.constructs if construct.kind == "loop"]
    reaches = [loop.turns.reach if loop.turns else None for loop in loops]
    total: Hint | None = fixed(1)
    for reach in reaches:
        total = combined("{} * {}", int.__mul__, total, reach)
    return combined("min({}, {})", min, total, fixed(MOST_TURNS)) or fixed(MOST_TURNS)


def wraps() -> bool:
    """A kernel's integers are the machine's, and so are those that the checker sees."""
    return tr.is_for_checker or tr.within("kernel") is not None


def check_sum(a: Int, b: Int, total: Int) -> None:
    """A sum is left unchecked if it cannot overflow, or if all turns together add too little to a count."""
    if wraps() or is_below(total.reach, LIMIT):
        return
    is_count = "extremes" not in tr.lessons and not any(x.is_element and not x.reach for x, _ in total.terms)
    if is_count and any(is_below(combined("{} * {}", int.__mul__, x.reach, all_turns()), LIMIT >> 1) for x in (a, b)):
        return
    if (proves(a) and proves(-b)) or (proves(-a) and proves(b)):
        return
    # Unsigned, so that no analysis takes the sum for one that does not wrap.
    wrapped = f"i64(u64({a.operand}) + u64({b.operand}))" if a.terms and b.terms else f"({total})"
    tr.require(f"(({a.operand} ^ {wrapped}) & ({b.operand} ^ {wrapped})) >= 0", OverflowError, TOO_LARGE)


def check_estimate(result: Int, estimate: str) -> Int:
    if not wraps() and not is_below(result.reach, LIMIT):
        tr.require(f"abs({estimate}) < {2.0**63!r}", OverflowError, TOO_LARGE)
    return result


def bitwise(kind: type, a: Int, b: Int) -> Int:
    natural = [x for x in (a, b) if proves(x)]
    hint = combined(f"{{}} {BITWISE[kind]} {{}}", BINARY[kind][0], a.hint, b.hint)
    text = f"({a.operand} {BITWISE[kind]} {b.operand})"
    if kind is ast.BitAnd and natural:
        reach = next((x.reach for x in natural if x.reach), None)
        return atom_of(text, hint=hint, lows=[ZERO], highs=natural, reach=reach, parts=(a, b))
    reach = combined("2 * max({}, {})", lambda x, y: 2 * max(x, y), a.reach, b.reach)
    return atom_of(text, hint=hint, lows=[ZERO] * (len(natural) == 2), reach=reach, parts=(a, b))


def small_power(base: int, exponent: int) -> int:
    return int(base ** min(exponent, 64 + exponent % 2))


def integer_power(a: Int, b: Int) -> Int:
    if not b.terms and b.constant <= 4:
        result = ONE
        for _ in range(b.constant):
            result = result * a
    else:
        form = "{0} ** min({1}, 64 + {1} % 2)"
        hint, reach = combined(form, small_power, a.hint, b.hint), combined(form, small_power, a.reach, b.reach)
        lows = [ONE] if holds(a - 1) else []
        reach = combined("max({}, 1)", lambda x: max(x, 1), reach)
        result = atom_of(f"(i64({a}) ** {b.operand})", hint=hint, lows=lows, reach=reach, parts=(a, b))
    return check_estimate(result, f"f64({a}) ** f64({b})")


def goes_negative(exponent: Int) -> bool:
    """Whether it is so in the first or the last turn of its loops."""
    if exponent.hint or not all(atom.hint or atom.loop for atom, _ in exponent.terms):
        return False
    # Where a branch or a jump may skip those turns, an exponent that is ever positive is taken never to be negative.
    may_skip = any(x.kind == "branch" or x.latest_jump >= 0 for x in tr.constructs if x.kind != "scope")
    return not holds(exponent, insists=True) and (not may_skip or holds(-exponent, insists=True))


def require_nonzero(divisor: Any, message: str) -> None:
    if not isinstance(divisor, Scalar):
        if divisor == 0:
            raise Raises(ZeroDivisionError, message)
    elif divisor.dtype != I64 or not holds(form_of(divisor) - 1):
        tr.require(text_of(truth(divisor)), ZeroDivisionError, message)


def integer_binary(kind: type, x: Any, y: Any) -> Any:
    a, b = form_of(x), form_of(y)
    if kind in SIGNS:
        return compared(kind, a, b)
    if kind in (ast.Add, ast.Sub):
        b = b if kind is ast.Add else -b
        check_sum(a, b, a + b)
        return integer(a + b)
    if kind is ast.Mult:
        return integer(check_estimate(a * b, f"f64({a}) * f64({b})"))
    if kind in (ast.FloorDiv, ast.Mod):
        require_nonzero(integer(b), "integer division or modulo by zero")
        return integer(quotient(a, b) if kind is ast.FloorDiv else remainder(a, b))
    if kind in BITWISE:
        return integer(bitwise(kind, a, b))
    if kind is ast.Pow and holds(-b - 1, insists=True):
        return float_binary(kind, x, y)
    if kind is ast.Pow and goes_negative(b):
        from .expressions import choose

        return choose(compared(ast.Lt, b, ZERO), lambda: float_binary(kind, x, y), lambda: integer(integer_power(a, b)))
    if not holds(b):
        is_power = kind is ast.Pow
        message = "a negative power of an integer, which is a float, must be known when compiling"
        tr.require(
            f"{b.operand} >= 0", *((NotImplementedError, message) if is_power else (ValueError, "negative shift count"))
        )
    if kind is ast.Pow:
        return integer(integer_power(a, b))
    count = b if proves(-b + 63) else f"min({b}, 63)"
    hint = combined(
        f"{{}} {'<<' if kind is ast.LShift else '>>'} min({{}}, 64)",
        lambda p, q: BINARY[kind][0](p, min(q, 64)),
        a.hint,
        b.hint,
    )
    if kind is ast.RShift:
        bounds = {"lows": [ZERO], "highs": [a]} if holds(a) else {}
        return integer(
            atom_of(f"(i64({a}) >> {enclosed(str(count))})", hint=hint, reach=a.reach, parts=(a, b), **bounds)
        )
    reach = combined("{} << min({}, 64)", lambda p, q: p << min(q, 64), a.reach, b.reach)
    result = atom_of(
        f"(i64({a}) << {enclosed(str(count))})", hint=hint, reach=reach, lows=[a] * proves(a), parts=(a, b)
    )
    return integer(check_estimate(result, f"f64({a}) * exp2(f64(min({b}, 64)))"))


def float_binary(kind: type, a: Any, b: Any) -> Any:
    dtype = C128 if C128 in (dtype_of(a), dtype_of(b)) else F64
    folded(
        BINARY[kind][0],
        *(type(x)(1) if not isinstance(x, Scalar) else {"f": 1.0, "c": 1j}.get(x.dtype.kind, 1) for x in (a, b)),
    )
    if kind in (ast.Div, ast.FloorDiv, ast.Mod):
        require_nonzero(b, "division by zero")
    x, y = (Scalar(text_of(v, dtype), dtype) if isinstance(v, Scalar) else dtype.type(v) for v in (a, b))
    result = universal(BINARY[kind][1], [x, y])
    if kind is ast.Pow and dtype == F64:
        base, exponent = text_of(x), text_of(y)
        if isinstance(b, Scalar) or b < 0:
            tr.require(
                f"({base} != 0) | !({exponent} < 0)", ZeroDivisionError, "0.0 cannot be raised to a negative power"
            )
        if dtype_of(b) == F64 and (isinstance(b, Scalar) or b % 1) and (isinstance(a, Scalar) or a < 0):
            message = "this power of a negative number is complex; make the base complex"
            tr.require(f"!({base} < 0) | ({exponent} == floor({exponent}))", NotImplementedError, message)
        tr.require(
            f"!isinf({result.text}) | isinf({base}) | isinf({exponent})", OverflowError, "Numerical result out of range"
        )
    return Scalar(result.text, result.dtype, True)


def is_exact(number: Any) -> bool:
    """Whether rounding an integer to a float cannot change how it compares with, or as, this number."""
    if isinstance(number, Scalar):
        return number.dtype == I64 and is_below(form_of(number).reach, 1 << 53)
    return not 1 << 53 <= abs(number) < math.inf


def compared_exactly(kind: type, a: Any, b: Any) -> Any:
    """An integer with a float. Rounding keeps their order, unless it makes them equal."""
    rounded = float_binary(kind, a, b)
    whole, real = (a, b) if dtype_of(a) == I64 else (b, a)
    if isinstance(whole, Scalar):
        tied = f"i64(min({text_of(real)}, {math.nextafter(2.0**63, 0)!r}))"
        gap = scalar(f"select({text_of(real)} >= {2.0**63!r}, i64(-1), i64({whole.text}) - {tied})", I64, True)
    else:
        gap = whole - int(float(whole))
    if_tied = binary(kind, gap, 0) if whole is a else binary(kind, 0, gap)
    return scalar(f"select({float_binary(ast.Eq, a, b).text}, {text_of(if_tied)}, {rounded.text})", BOOL, True)


def python_binary(kind: type, a: Any, b: Any) -> Any:
    kinds = {dtype_of(a).kind, dtype_of(b).kind}
    if kinds == {"i", "f"} and kind in SIGNS and not (is_exact(a) or is_exact(b) or wraps()):
        return compared_exactly(kind, a, b)
    if kinds == {"b"} and (kind in BITWISE or kind in SIGNS):
        return Scalar(universal(BINARY[kind][1], [a, b]).text, BOOL, True)
    return integer_binary(kind, a, b) if kinds <= {"b", "i"} and kind is not ast.Div else float_binary(kind, a, b)


def index_binary(kind: type, a: Any, b: Any) -> Any:
    """Arithmetic on NumPy's int64 keeps what is known of indices. Else None."""
    if not all(is_number(x) and dtype_of(x) == I64 and (type(x) is not int or abs(x) < LIMIT) for x in (a, b)):
        return None
    x, y = form_of(a), form_of(b)
    if kind in SIGNS and (x - y).reach:
        test = compared(kind, x, y)
        return np.bool_(test) if isinstance(test, bool) else Scalar(**{**vars(test), "is_python": False})
    # Sums of unknown size may wrap, which no affine form does.
    if kind in (ast.Add, ast.Sub, ast.Mult):
        result = x + y if kind is ast.Add else x - y if kind is ast.Sub else x * y
        if is_below(result.reach, LIMIT) or (kind is not ast.Mult and any(is_below(z.reach, 1 << 32) for z in (x, y))):
            return integer(result, False)
    if kind in (ast.FloorDiv, ast.Mod) and holds(y - 1):
        return integer(quotient(x, y) if kind is ast.FloorDiv else remainder(x, y), False)
    return None


def sequence_binary(kind: type, a: Any, b: Any) -> Any:
    if kind is ast.Add and all(isinstance(x, str | Text) for x in (a, b)):
        return Text(operator.add, (a, b))
    if kind is ast.Add and (isinstance(a, tuple) and isinstance(b, tuple) or is_list(a) and is_list(b)):
        return a + b if isinstance(a, tuple) else joined_lists(a, b)
    if kind is ast.Mult and (is_number(a) or is_number(b)):
        return repeated(*((b, a) if is_number(a) else (a, b)))
    if kind in (ast.Eq, ast.NotEq) and any(
        isinstance(x, Text) and x.options and isinstance(y, str) for x, y in ((a, b), (b, a))
    ):
        text, word = (a, b) if isinstance(a, Text) else (b, a)
        return binary(kind, text.parts[0], text.options.index(word) if word in text.options else -1)
    if kind in SIGNS and kind not in (ast.Eq, ast.NotEq) and isinstance(a, tuple) and isinstance(b, tuple):
        if not a or not b:
            return BINARY[kind][0](len(a), len(b))
        is_tied = truth(binary(ast.Eq, a[0], b[0]))
        decides = both(negated(is_tied), truth(binary(kind, a[0], b[0])))
        return negated(both(negated(decides), negated(both(is_tied, truth(binary(kind, a[1:], b[1:]))))))
    if any(isinstance(x, Stream | Sequence) for x in (a, b)) and kind in (ast.Eq, ast.NotEq):
        raise Refusal(f"comparing {described(a)} with {described(b)} is not supported")
    if kind in (ast.Eq, ast.NotEq):
        if is_list(a) and is_list(b) and not (isinstance(a, List) and isinstance(b, List)):
            from .calls import call
            from .python_library import are_equal

            found = call(are_equal, [a, b], {})
            return found if kind is ast.Eq else negated(found)
        items = [static_items(x) if isinstance(x, tuple | List) else None for x in (a, b)]
        if any(isinstance(x, Vector | Dict | Text | Object) for x in (a, b)):
            raise Refusal(f"comparing {described(a)} with {described(b)} is not supported")
        same: Any = items[0] is not None and items[1] is not None and isinstance(a, tuple) == isinstance(b, tuple)
        same = same and len(items[0] or []) == len(items[1] or [])
        for x, y in zip(items[0] or [], items[1] or [], strict=True) if same else ():
            same = both(same, truth(binary(ast.Eq, x, y)))
        return same if kind is ast.Eq else negated(same)
    if any(isinstance(x, Object | tuple | List | Vector | Dict) for x in (a, b)):
        raise Refusal(f"this operator is not supported for {described(a)} and {described(b)}")
    raise Raises(TypeError, f"unsupported operand types: {described(a)} and {described(b)}")


def both(a: Any, b: Any) -> Any:
    if not isinstance(a, Scalar) or not isinstance(b, Scalar):
        return (b if a else False) if not isinstance(a, Scalar) else (a if b else False)
    hint = combined("{} and {}", lambda x, y: x and y, a.hint, b.hint)
    return Scalar(f"({a.text} & {b.text})", BOOL, True, if_true=a.if_true + b.if_true, hint=hint)


def binary(kind: type, a: Any, b: Any) -> Any:
    from .numpy.products import matmul

    if kind in (ast.Eq, ast.NotEq) and any(x is None for x in (a, b)) and not any(isinstance(x, Array) for x in (a, b)):
        return compare(ast.Is if kind is ast.Eq else ast.IsNot, a, b)
    if kind in (ast.Eq, ast.NotEq) and (isinstance(a, Maybe) or isinstance(b, Maybe)):
        from .expressions import either

        return (
            either(a, lambda x: binary(kind, x, b)) if isinstance(a, Maybe) else either(b, lambda x: binary(kind, a, x))
        )
    a, b = not_none(a), not_none(b)
    if any(isinstance(x, Array | Either) for x in (a, b)):
        a, b = typed_array(a), typed_array(b)
    are_numeric = kind is not ast.MatMult and all(isinstance(x, Array) or is_number(x) for x in (a, b))
    if any(isinstance(x, Either) or (is_mixed(x) and are_numeric) for x in (a, b)):
        return mixed_binary(functools.partial(binary, kind), kind, BINARY[kind], a, b)
    word = BINARY[kind][0].__name__.strip("_")
    if own := method_of(a, f"__{word}__"):
        return own.call(b)
    if own := method_of(b, f"__r{word}__"):
        return own.call(a)
    if is_constant(a) and is_constant(b):
        return folded(BINARY[kind][0], a, b)
    if isinstance(a, str | Text) and kind is ast.Mod:
        return Text(operator.mod, (a, b))
    has_numpy = any(
        isinstance(x, Array) or (is_number(x) and not is_python(x) and kind is not ast.Mult) for x in (a, b)
    )
    if not has_numpy and not (is_number(a) and is_number(b)):
        return sequence_binary(kind, a, b)
    a, b = as_array(a), as_array(b)
    if kind is ast.MatMult:
        return matmul(a, b)
    if is_python(a) and is_python(b):
        return python_binary(kind, a, b)
    if kind is ast.Pow and isinstance(a, Array) and type(b) is int and b == 2:
        return universal(np.square, [a])
    result = index_binary(kind, a, b)
    return universal(BINARY[kind][1], [a, b]) if result is None else result


def are_one(a: Array, b: Array) -> Any:
    """`a is b`."""
    names = [next((name for name, value in tr.inputs.arrays.items() if value is x), None) for x in (a, b)]
    if a is b or (names[0] and names[1]):
        answer = a is b or tr.inputs.actual[str(names[0])] is tr.inputs.actual[str(names[1])]
        if a is not b:
            tr.inputs.assume(f"({names[0]} is {names[1]}) == {answer}", is_about_sizes=False)
        return answer
    pair = frozenset((a.buffer.root, b.buffer.root))
    if len(pair) == 2 and pair not in tr.sharing.same | tr.sharing.overlapping:
        return False
    if pair in tr.sharing.overlapping or len(pair) == 1 or not (a.is_whole and b.is_whole):
        raise Refusal("whether these views are one object is not known when compiling")
    return scalar(same_tags(a.buffer, b.buffer), BOOL, True)


def compare(kind: type, a: Any, b: Any) -> Any:
    if kind in (ast.In, ast.NotIn):
        found = contains(present(b), a)
        return found if kind is ast.In else negated(found)
    if kind not in (ast.Is, ast.IsNot):
        return binary(kind, a, b)
    a, b = (b, a) if is_constant(a) else (a, b)
    same: Any
    if is_mixed(a) and isinstance(b, bool):
        same = truth(by_type(lambda x: compare(ast.Is, x, b), a))
    elif isinstance(a, Maybe) and b is None:
        same = negated(Scalar(a.flag, BOOL, True))
    elif isinstance(a, Scalar) and isinstance(b, bool):
        same = a.dtype == BOOL and a.is_python and (a if b else negated(a))
    elif is_constant(b) and (not isinstance(a, Scalar) or not is_number(b)):
        same = a is b
    elif isinstance(a, Array) and isinstance(b, Array):
        same = are_one(a, b)
    else:
        raise Refusal("`is` can only compare two arrays, or with None, True, False or another constant")
    return same if kind is ast.Is else negated(same)


def unary(kind: type, value: Any) -> Any:
    if kind is ast.Not:
        return negated(truth(value))
    value = not_none(value)
    if is_constant(value):
        return folded(UNARY[kind][0], value)
    if is_undecided(value):
        return mixed_unary(functools.partial(unary, kind), value)
    if own := method_of(value, f"__{UNARY[kind][0].__name__}__"):
        return own.call()
    if not isinstance(value, Scalar | Array):
        raise Raises(TypeError, f"bad operand type for a unary operator: {described(value)}")
    if is_python(value) and value.dtype.kind in "bi":
        form = form_of(value)
        return integer(form if kind is ast.UAdd else -form if kind is ast.USub else -form - 1)
    result = universal(UNARY[kind][1], [value])
    return Scalar(result.text, result.dtype, True) if is_python(value) else result


def store_result(target: Any, result: Any, name: str) -> None:
    """As for `out=`."""
    if isinstance(target, Either) or isinstance(result, Either):
        by_type(lambda x, y: store_result(x, y, name), target, result)
        return
    if is_boxed(target):
        raise Refusal(UNCHANGEABLE)
    if not isinstance(target, Array):
        raise Raises(TypeError, "return arrays must be of ArrayType")
    if not np.can_cast(dtype_of(result), target.dtype, "same_kind"):
        message = f"Cannot cast ufunc {name!r} output from {dtype_of(result)!r} to {target.dtype!r}"
        raise Raises(TypeError, message)
    if isinstance(result, Array) and result.ndim > target.ndim:
        raise Raises(ValueError, "non-broadcastable output operand doesn't match the broadcast shape")
    assign(target, result if isinstance(result, Array) else apply("{0}", [result], [target.dtype], target.dtype))


def in_place(kind: type, target: Any, operand: Any, is_copy: bool) -> Any:
    """The value of `target op= operand`. What nothing else can see need not be changed."""
    from .lists import extend

    target = not_none(target)
    if is_boxed(target):
        raise Refusal(UNCHANGEABLE)
    if isinstance(target, Either):
        if not all(isinstance(x, Array) for x in target.options):
            return by_type(lambda x: in_place(kind, x, operand, False), target)
        by_type(lambda x: in_place(kind, x, operand, False) and None, target)
        return target
    if own := method_of(target, f"__i{BINARY[kind][0].__name__.strip('_')}__"):
        return own.call(operand)
    if is_list(target):
        if kind is not ast.Add:
            raise Refusal("of the operators in place, a list takes only `+=`")
        extend(target, operand)
        return target
    result = binary(kind, target, operand)
    if not isinstance(target, Array):
        return result
    if is_copy and isinstance(result, Array) and (result.dtype, result.shape) == (target.dtype, target.shape):
        return result
    store_result(target, result, BINARY[kind][1].__name__)
    return target
