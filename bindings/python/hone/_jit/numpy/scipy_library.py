"""SciPy's solvers, signals and normal distribution, in terms of NumPy's functions. They are translated, never run."""

import math
from typing import Any

import numpy as np

from ..known import handles
from ..python_builtins import refuse
from .algebra import solve_triangular
from .creation import one_of, static
from .library import inexact
from .statistics_library import convolve2d


def finite(a: Any, check_finite: Any) -> Any:
    if check_finite and not np.all(np.isfinite(a)):
        raise ValueError("array must not contain infs or NaNs")
    return np.asarray(a)


def require_matrix(a: Any) -> None:
    if np.ndim(a) != 2:
        refuse("this function is supported for one matrix, with two axes")


@handles("scipy.linalg.solve")
def solve(a: Any, b: Any, *, overwrite_a: Any = False, overwrite_b: Any = False, check_finite: Any = True) -> Any:
    return np.linalg.solve(finite(a, check_finite), finite(b, check_finite))


@handles("scipy.linalg.inv")
def inv(a: Any, overwrite_a: Any = False, check_finite: Any = True) -> Any:
    return np.linalg.inv(finite(a, check_finite))


@handles("scipy.linalg.det")
def det(a: Any, overwrite_a: Any = False, check_finite: Any = True) -> Any:
    return np.linalg.det(finite(a, check_finite))


@handles("scipy.linalg.cholesky")
def cholesky(a: Any, lower: Any = False, overwrite_a: Any = False, check_finite: Any = True) -> Any:
    return np.linalg.cholesky(finite(a, check_finite), upper=not static(lower))


@handles("scipy.linalg.solve_triangular")
def triangular(
    a: Any,
    b: Any,
    trans: Any = 0,
    lower: Any = False,
    unit_diagonal: Any = False,
    overwrite_b: Any = False,
    check_finite: Any = True,
) -> Any:
    return solve_triangular(finite(a, check_finite), finite(b, check_finite), trans, lower, unit_diagonal)


@handles("scipy.linalg.cho_factor")
def cho_factor(a: Any, lower: Any = False, overwrite_a: Any = False, check_finite: Any = True) -> Any:
    """SciPy says nothing of the other triangle."""
    return cholesky(a, lower, False, check_finite), lower


@handles("scipy.linalg.cho_solve")
def cho_solve(c_and_lower: Any, b: Any, overwrite_b: Any = False, check_finite: Any = True) -> Any:
    c, lower = c_and_lower
    half = triangular(c, b, "N" if static(lower) else "C", lower, False, False, check_finite)
    return solve_triangular(c, half, "C" if static(lower) else "N", lower)


@handles("scipy.linalg.eigh")
def eigh(a: Any, *, lower: Any = True, eigvals_only: Any = False, check_finite: Any = True) -> Any:
    values, vectors = np.linalg.eigh(finite(a, check_finite), "L" if static(lower) else "U")
    return values if static(eigvals_only) else (values, vectors)


@handles("scipy.linalg.eigvalsh")
def eigvalsh(a: Any, *, lower: Any = True, check_finite: Any = True) -> Any:
    return eigh(a, lower=lower, eigvals_only=True, check_finite=check_finite)


@handles("scipy.linalg.lu_factor")
def lu_factor(a: Any, overwrite_a: Any = False, check_finite: Any = True) -> Any:
    require_matrix(a)
    lu = finite(a, check_finite).astype(np.result_type(np.asarray(a), np.float32))
    pivots = np.empty(min(lu.shape), np.int32)
    for k in range(len(pivots)):
        pivots[k] = p = k + np.argmax(np.abs(lu[k:, k].real) + np.abs(lu[k:, k].imag))
        lu[k], lu[p] = lu[p].copy(), lu[k].copy()
        if lu[k, k] != 0:
            lu[k + 1 :, k] /= lu[k, k]
        lu[k + 1 :, k + 1 :] -= np.outer(lu[k + 1 :, k], lu[k, k + 1 :])
    return lu, pivots


@handles("scipy.linalg.lu_solve")
def lu_solve(lu_and_piv: Any, b: Any, *, overwrite_b: Any = False, check_finite: Any = True) -> Any:
    lu, pivots = lu_and_piv
    one_of(np.ndim(b), 1, 2)
    if len(b) != len(lu):
        raise ValueError("the shapes of lu and b do not fit")
    order = np.arange(len(b))
    for k, p in enumerate(pivots):
        order[k], order[p] = order[p], order[k]
    x = solve_triangular(lu, finite(b, check_finite)[order], 0, True, True)
    if np.all(np.diagonal(lu) != 0):
        return solve_triangular(lu, x)
    # LAPACK divides by the zero.
    for k in range(len(x) - 1, -1, -1):
        x[k] = (x[k] - lu[k, k + 1 :] @ x[k + 1 :]) / lu[k, k]
    return x


@handles("scipy.linalg.solve_banded")
def solve_banded(
    l_and_u: Any, ab: Any, b: Any, overwrite_ab: Any = False, overwrite_b: Any = False, check_finite: Any = True
) -> Any:
    """Element (i, j) is `band[j, reach + i - j]`, with room for what the exchanges of rows fill in."""
    below, above = l_and_u
    ab, b = inexact(finite(ab, check_finite)), inexact(finite(b, check_finite))
    n, reach = len(b), below + above
    if ab.shape != (reach + 1, n):
        raise ValueError("the shapes of ab and b do not fit the numbers of diagonals")
    x, band = b.astype(np.result_type(ab, b)), np.pad(ab.T, ((0, 0), (below, 0))).astype(np.result_type(ab, b))
    for k in range(n):
        p = k
        for i in range(k + 1, min(k + below + 1, n)):
            p = i if abs(band[k, reach + i - k]) > abs(band[k, reach + p - k]) else p
        if band[k, reach + p - k] == 0 and n > 1:
            raise np.linalg.LinAlgError("singular matrix")
        for j in range(k, min(k + reach + 1, n)):
            band[j, reach + k - j], band[j, reach + p - j] = band[j, reach + p - j], band[j, reach + k - j]
        x[k], x[p] = x[p].copy(), x[k].copy()
        for i in range(k + 1, min(k + below + 1, n)):
            factor = band[k, reach + i - k] / band[k, reach]
            for j in range(k + 1, min(k + reach + 1, n)):
                band[j, reach + i - j] -= factor * band[j, reach + k - j]
            x[i] -= factor * x[k]
    for k in range(n - 1, -1, -1):
        for j in range(k + 1, min(k + reach + 1, n)):
            x[k] -= band[j, reach + k - j] * x[j]
        x[k] /= band[k, reach]
    return x


@handles("scipy.linalg.expm")
def expm(A: Any) -> Any:
    """Taylor's series of the matrix halved until its norm is below 1, and then squared as often."""
    a = inexact(A)
    require_matrix(a)
    if a.shape[0] != a.shape[1]:
        raise np.linalg.LinAlgError("the last 2 dimensions of the array must be square")
    if not np.any((a != 0) & ~np.eye(len(a), dtype=bool)):
        return np.diag(np.exp(np.diagonal(a)))
    halvings = max(int(np.frexp(np.abs(a).sum(0).max(initial=0))[1]), 0)
    a = a * 0.5**halvings
    # Without the identity, which would round small elements away.
    rest = np.zeros_like(a)
    for k in range(18, 0, -1):
        rest = (a + a @ rest) / k
    ones = np.ones(len(a), a.dtype)
    for _ in range(halvings):
        # An element of the diagonal that has left 1 takes it in, since it may go on to be far smaller.
        moved = ones * (np.abs(np.diagonal(rest)) > 0.5)
        rest, ones = rest + np.diag(moved), ones - moved
        rest = (ones[:, None] + ones) * rest + rest @ rest
    return rest + np.diag(ones)


@handles("scipy.integrate.cumulative_trapezoid")
def cumulative_trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: Any = -1, initial: Any = None) -> Any:
    y = np.moveaxis(np.asarray(y), axis, -1)
    steps = dx if x is None else np.diff(x if np.ndim(x) == 1 else np.moveaxis(x, axis, -1))
    totals = np.cumsum(steps * (y[..., 1:] + y[..., :-1]) / 2.0, -1)
    return np.moveaxis(totals if one_of(initial, None, 0) is None else np.insert(totals, 0, 0, -1), -1, axis)


@handles("scipy.signal.correlate")
def correlate(in1: Any, in2: Any, mode: Any = "full", method: Any = "auto") -> Any:
    return convolve(in1, np.flip(np.asarray(in2).conj()), mode)


@handles("scipy.signal.convolve")
def convolve(in1: Any, in2: Any, mode: Any = "full", method: Any = "auto") -> Any:
    if one_of(np.ndim(in1), 1, 2) == 2:
        return convolve2d(in1, in2, mode)
    if mode != "same":
        return np.convolve(in1, in2, mode)
    return np.convolve(in1, in2)[(len(in2) - 1) // 2 :][: len(in1)].copy()


@handles("scipy.signal.lfilter")
def lfilter(b: Any, a: Any, x: Any, axis: Any = -1) -> Any:
    dtype = np.result_type(np.asarray(b), np.asarray(a), np.asarray(x))
    dtype = dtype if dtype.kind in "fc" else np.dtype(float)
    a, lines = np.array(a, dtype, ndmin=1), np.moveaxis(np.asarray(x, dtype), axis, 0)
    if a[0] == 0:
        raise ValueError("the filter's a[0] must not be 0")
    forward, back = np.array(b, dtype, ndmin=1) / a[0], a / a[0]
    y = np.zeros(lines.shape, dtype)
    for k in range(min(len(forward), len(y))):
        y[k:] += forward[k] * lines[: len(y) - k]
    for i in range(len(y)):
        for k in range(1, min(len(back), i + 1)):
            y[i] -= back[k] * y[i - k]
    return np.moveaxis(y, 0, axis)


def gaps(u: Any, v: Any) -> Any:
    if np.ndim(u) != 1 or np.ndim(v) != 1:
        raise ValueError("Input vector should be 1-D.")
    return np.asarray(u) - np.asarray(v)


@handles("scipy.spatial.distance.euclidean")
def euclidean(u: Any, v: Any) -> Any:
    return float(np.linalg.norm(finite(gaps(u, v), True)))


@handles("scipy.spatial.distance.cityblock")
def cityblock(u: Any, v: Any) -> Any:
    return np.abs(gaps(u, v)).sum()


@handles("scipy.stats.entropy")
def entropy(pk: Any, qk: Any = None, base: Any = None, axis: Any = 0) -> Any:
    p = inexact(pk)
    p, q = p / p.sum(axis, keepdims=True), 1 if qk is None else inexact(qk) / np.sum(qk, axis, keepdims=True)
    terms = np.where(p > 0, p * np.log(p / q), np.where(p == 0, 0, np.where(p < 0, np.inf, p)))
    total = -terms.sum(axis) if qk is None else terms.sum(axis)
    return total if base is None else total / math.log(base)


def standardised(x: Any, loc: Any, scale: Any) -> Any:
    return np.where(np.greater(scale, 0), (inexact(x).astype(float) - loc) / scale, np.nan)


def normal_logpdf(x: Any, loc: Any = 0, scale: Any = 1) -> Any:
    return -(standardised(x, loc, scale) ** 2) / 2 - np.log(np.sqrt(2 * np.pi) * scale)


def normal_pdf(x: Any, loc: Any = 0, scale: Any = 1) -> Any:
    return np.exp(-(standardised(x, loc, scale) ** 2) / 2) / (np.sqrt(2 * np.pi) * scale)


def normal_cdf(x: Any, loc: Any = 0, scale: Any = 1) -> Any:
    from scipy.special import ndtr

    return ndtr(standardised(x, loc, scale))


def normal_sf(x: Any, loc: Any = 0, scale: Any = 1) -> Any:
    from scipy.special import ndtr

    return ndtr(-standardised(x, loc, scale))


NORMAL = {"pdf": normal_pdf, "logpdf": normal_logpdf, "cdf": normal_cdf, "sf": normal_sf}
