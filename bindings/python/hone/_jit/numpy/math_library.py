"""NumPy's functions of single elements, in terms of simpler ones. They are translated, never run."""

import math
from typing import Any

import numpy as np

from ..known import handles
from .creation import static
from .library import inexact, vectorized


@handles("clip")
def clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:  # noqa: A002
    low, high, a = min if a_min is None else a_min, max if a_max is None else a_max, np.asarray(a)
    if a.dtype.kind in "iu":
        limits = np.iinfo(a.dtype)
        low = limits.min if isinstance(low, int) and low < limits.min else low
        high = None if isinstance(high, int) and a.dtype.itemsize < 8 and static(high > limits.max) else high
    raised = np.copy(a) if low is None else np.maximum(a, low)
    return raised if high is None else np.minimum(raised, high)


@handles("round", "around")
def rounded(a: Any, decimals: Any = 0) -> Any:
    a, places = np.asarray(a), static(decimals)
    if a.dtype.kind in "iu":
        return np.copy(a) if places >= 0 else (np.rint(a / 10.0**-places) * 10.0**-places).astype(a.dtype)
    if places == 0:
        return np.rint(a)
    return np.rint(a * 10.0**places) / 10.0**places if places > 0 else np.rint(a / 10.0**-places) * 10.0**-places


@handles("fix")
def fix(x: Any) -> Any:
    return np.trunc(x)


@handles("divmod")
def quotient_and_remainder(a: Any, b: Any) -> Any:
    return np.floor_divide(a, b), np.remainder(a, b)


@handles("modf")
def modf(x: Any) -> Any:
    whole = np.trunc(inexact(x))
    return np.copysign(np.where(np.isinf(x), 0, x - whole), x), whole


@handles("ldexp")
def ldexp(x: Any, exponent: Any) -> Any:
    x = inexact(x)
    half = np.clip(np.asarray(exponent, np.float64), -2046, 2046) // 2
    return (x * np.exp2(half) * np.exp2(np.clip(exponent - half, -1074, 1023))).astype(x.dtype)


def euclid(a: Any, b: Any) -> Any:
    while b != 0:
        a, b = b, a % b
    return abs(a)


@handles("gcd")
def gcd(a: Any, b: Any) -> Any:
    return vectorized(euclid, (np.result_type(a, b),), a, b)


@handles("lcm")
def lcm(a: Any, b: Any) -> Any:
    return np.abs(a) // gcd(a, b) * np.abs(b)


@handles("sinc")
def sinc(x: Any) -> Any:
    angle = np.pi * inexact(x)
    return np.where(angle == 0, 1, np.sin(angle) / np.where(angle == 0, 1, angle))


@handles("angle")
def angle(z: Any, deg: Any = False) -> Any:
    radians = np.arctan2(np.imag(z), np.real(z))
    return np.degrees(radians) if deg else radians


@handles("unwrap")
def unwrap(p: Any, discont: Any = None, axis: Any = -1, *, period: Any = 2 * np.pi) -> Any:
    result = np.moveaxis(inexact(p).copy(), axis, 0)
    steps = result[1:] - result[:-1]
    short = np.mod(steps + period / 2, period) - period / 2
    short = np.where((short == -period / 2) & (steps > 0), period / 2, short)
    result[1:] += np.cumsum(np.where(abs(steps) < (period / 2 if discont is None else discont), 0, short - steps), 0)
    return np.moveaxis(result, 0, axis)


@handles("nan_to_num")
def nan_to_num(x: Any, copy: Any = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    x = np.asarray(x)
    if x.ndim and not copy:
        x[...] = nan_to_num(x, True, nan, posinf, neginf)
        return x
    if x.dtype.kind == "c":
        result = np.array(x, ndmin=1)
        result.real, result.imag = [nan_to_num(part, True, nan, posinf, neginf) for part in (x.real, x.imag)]
        return result if x.ndim else result[0]
    if x.dtype.kind != "f":
        return np.copy(x)
    high, low = np.finfo(x.dtype).max if posinf is None else posinf, np.finfo(x.dtype).min if neginf is None else neginf
    return np.where(np.isnan(x), nan, np.where(x == np.inf, high, np.where(x == -np.inf, low, x))).astype(x.dtype)


@handles("isposinf")
def isposinf(x: Any) -> Any:
    return np.equal(x, np.inf)


@handles("isneginf")
def isneginf(x: Any) -> Any:
    return np.equal(x, -np.inf)


@handles("isreal")
def isreal(x: Any) -> Any:
    return np.equal(np.imag(x), 0)


@handles("iscomplex")
def iscomplex(x: Any) -> Any:
    return np.not_equal(np.imag(x), 0)


@handles("iscomplexobj")
def iscomplexobj(x: Any) -> Any:
    return np.asarray(x).dtype.kind == "c"


@handles("isrealobj")
def isrealobj(x: Any) -> Any:
    return not iscomplexobj(x)


@handles("isclose")
def isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: Any = False) -> Any:
    b = b if isinstance(b, int | float) else inexact(b)
    close = (np.abs(np.subtract(a, b)) <= atol + rtol * abs(b)) & np.isfinite(b) | np.equal(a, b)
    return close | (np.isnan(a) & np.isnan(b)) if equal_nan else close


@handles("allclose")
def allclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: Any = False) -> Any:
    return bool(np.all(isclose(a, b, rtol, atol, equal_nan)))


@handles("array_equal")
def array_equal(a1: Any, a2: Any, equal_nan: Any = False) -> Any:
    if np.shape(a1) != np.shape(a2):
        return False
    return bool(np.all(np.equal(a1, a2) | (np.isnan(a1) & np.isnan(a2)) if equal_nan else np.equal(a1, a2)))


@handles("nextafter")
def nextafter(x: Any, y: Any) -> Any:
    dtype = np.result_type(x, y, 1.0)
    x, y = np.asarray(x, dtype), np.asarray(y, dtype)
    bits = x.view(np.int64 if dtype.itemsize == 8 else np.int32)
    moved = np.where((y > x) == (x > 0), bits + 1, bits - 1).view(dtype)
    moved = np.where(x == 0, np.copysign(np.finfo(dtype).smallest_subnormal, y), moved)
    return np.where(np.isnan(x) | np.isnan(y), np.nan, np.where(x == y, y, moved))


@handles("spacing")
def spacing(x: Any) -> Any:
    return nextafter(x, np.where(x < 0, -np.inf, np.inf).astype(np.result_type(x, 1.0))) - x


@handles("frexp")
def frexp(x: Any) -> Any:
    x = inexact(x)
    is_tiny = np.abs(x.astype(np.float64)) < 1e-300
    bits = np.where(is_tiny, x * np.float64(2.0**100), x.astype(np.float64)).view(np.int64)
    exponent = np.where((x == 0) | ~np.isfinite(x), 0, (bits >> 52 & 2047) - np.where(is_tiny, 1122, 1022))
    return ldexp(x, -exponent), exponent.astype(np.int32)


@handles("scipy.special.gamma")
def gamma(x: Any) -> Any:
    x = inexact(x)
    size = vectorized(lambda v: math.lgamma(v) if v > 0 or v != np.floor(v) else np.nan, (np.float64,), x)
    value = np.exp(size) * np.where((x < 0) & (np.floor(x) % 2 == 1), -1, 1)
    return np.where(
        x == 0, np.copysign(np.inf, x), np.where((x == np.floor(x)) & (x < 15), np.rint(value), value)
    ).astype(x.dtype)


@handles("scipy.special.comb")
def comb(N: Any, k: Any, *, exact: Any = False) -> Any:
    if static(exact):
        return math.comb(N, k) if N >= 0 and k >= 0 else 0
    return vectorized(choices, (np.float64,), N, k)[()]


def choices(n: Any, k: Any) -> Any:
    if not 0 <= k <= n:
        return 0.0
    if k != math.floor(k) or n != math.floor(n):
        return math.exp(math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1))
    ways = 1.0
    for i in range(int(min(k, n - k))):
        ways = ways * (n - i) / (i + 1) if ways < 1e290 else ways / (i + 1) * (n - i)
    return ways


@handles("scipy.special.factorial")
def factorial(n: Any, exact: Any = False) -> Any:
    if static(exact):
        return math.factorial(n) if n >= 0 else 0
    return np.where(np.less(n, 0), 0, gamma(np.add(n, 1, dtype=float)))[()]


def bessel_series(x: Any) -> Any:
    """Its terms are positive, so nothing cancels."""
    total = term = np.float64(1)
    k = 0
    while term > 1e-17 * total:
        k += 1
        term *= (np.float64(x) / (2 * k)) ** 2
        total += term
    return total


@handles("i0", "scipy.special.i0")
def i0(x: Any) -> Any:
    return vectorized(bessel_series, (inexact(x).dtype,), x)


@handles("kaiser")
def kaiser(M: Any, beta: Any) -> Any:
    places = np.arange(1 - M, M, 2) / max(M - 1, 1)
    return i0(beta * np.sqrt(1 - places**2)) / i0(float(beta))
