"""Eigenvalues of general matrices, and what follows from them. They are translated, never run.

The steps are those of LAPACK's `geev` for small matrices, so that a real matrix's eigenvalues mostly come in NumPy's
order: balancing, Hessenberg's form, Francis's QR iteration, and back substitution.
"""

from typing import Any

import numpy as np

from ..known import handles
from .algebra import Eig
from .creation import one_of, static, tabulate
from .library import inexact
from .scipy_library import finite, require_matrix

EPS, TINY = 2.0**-52, 1e-292
DIVERGED = "Eigenvalues did not converge"


def working_copy(a: Any) -> Any:
    require_matrix(a)
    a = np.asarray(a)
    if a.shape[0] != a.shape[1] or not np.all(np.isfinite(a)):
        raise np.linalg.LinAlgError("Array must be square, and not contain infs or NaNs")
    return a.astype(np.result_type(a, np.float64))


def isolated(a: Any, order: Any, low: Any, high: Any, is_row: Any) -> Any:
    """Moves to one end the rows, or columns, that have nothing off the diagonal. It gives the new end."""
    has_moved = True
    while has_moved and high - low > 1:
        has_moved = False
        for k in range(high - 1, low - 1, -1) if is_row else range(low, high):
            others = 0
            for j in range(low, high):
                others += int(j != k and (a[order[k], order[j]] if is_row else a[order[j], order[k]]) != 0)
            if not others and low <= k < high:
                end = high - 1 if is_row else low
                order[k], order[end] = order[end], order[k]
                low, high, has_moved = low + int(not is_row), high - int(is_row), True
    return high if is_row else low


def balanced(a: Any) -> Any:
    """A similar matrix whose rows and columns have like norms, with its order and the powers of two that scale it."""
    order, scales = np.arange(len(a)), np.ones(len(a))
    high = isolated(a, order, 0, len(a), True)
    low = isolated(a, order, 0, high, False)
    a, is_busy = a[order][:, order], True
    while is_busy:
        is_busy = False
        for i in range(low, high):
            column = row = np.float64(0)
            for j in range(low, high):
                column, row = np.hypot(column, abs(a[j, i])), np.hypot(row, abs(a[i, j]))
            factor, before = 1.0, column + row
            while 0 < column < row / 2 or 0 < row <= column / 2:
                step = 2.0 if column < row else 0.5
                factor, column, row = factor * step, column * step, row / step
            if column + row < 0.95 * before:
                scales[i], is_busy = scales[i] * factor, True
                for j in range(len(a)):
                    a[i, j] /= factor
                    a[j, i] *= factor
    return a, order, scales


def reflection(first: Any, rest: Any) -> Any:
    """For a vector's first element and the norm of the others: what is left of it, tau, and the others' factor."""
    if rest == 0 and first.imag == 0:
        return first, first * 0, first * 0
    left = first * 0 - np.copysign(np.hypot(abs(first), rest), first.real)
    return left, (left - first) / left, 1 / (first - left)


def to_hessenberg(h: Any, is_whole: Any) -> Any:
    """In place. The transformation's columns are the rows of the result, which has none unless it `is_whole`."""
    n = len(h)
    z = np.eye(n, n if is_whole else 0, dtype=h.dtype)
    for k in range(1, n - 1):
        v = h[k:, k - 1].copy()
        size = max(np.abs(v).max(), np.float64(TINY))
        h[k, k - 1], tau, factor = reflection(v[0], size * np.linalg.norm(v[1:] / size))
        v *= factor
        v[0], h[k + 1 :, k - 1] = 1, 0
        h[:, k:] -= np.outer(tau * (h[:, k:] @ v), v.conj())
        h[k:, k:] -= np.outer(v, np.conj(tau) * (v.conj() @ h[k:, k:]))
        z[k:] -= np.outer(v.conj(), tau * (v @ z[k:]))
    return z


def block_start(h: Any, last: Any) -> Any:
    """After the last negligible element below the diagonal, by Ahues and Tisseur's test, which is then made 0."""
    k = last
    while k > 0:
        below, above, gap, own = abs(h[k, k - 1]), abs(h[k - 1, k]), abs(h[k - 1, k - 1] - h[k, k]), abs(h[k, k])
        near = abs(h[k - 1, k - 1]) + own
        if near == 0:
            near = abs(h[k - 1, max(k - 2, 0)]) + abs(h[min(k + 1, last), k]) * (k < last)
        total = max(below, above) + max(own, gap)
        is_small = below * (above / total) <= max(np.float64(TINY), EPS * own * (gap / total))
        if below <= TINY or (below <= EPS * near and is_small):
            h[k, k - 1] = 0
            break
        k -= 1
    return k


def rotate(h: Any, z: Any, k: Any, last: Any, cosine: Any, sine: Any) -> None:
    """Rows and columns k and k + 1, of which the columns are 0 below row `last`."""
    for j in range(max(k - 1, 0), len(h)):
        h[k, j], h[k + 1, j] = (
            np.conj(cosine) * h[k, j] + np.conj(sine) * h[k + 1, j],
            cosine * h[k + 1, j] - sine * h[k, j],
        )
    for j in range(last + 1):
        h[j, k], h[j, k + 1] = (
            cosine * h[j, k] + sine * h[j, k + 1],
            np.conj(cosine) * h[j, k + 1] - np.conj(sine) * h[j, k],
        )
    for j in range(z.shape[1]):
        z[k, j], z[k + 1, j] = (
            cosine * z[k, j] + sine * z[k + 1, j],
            np.conj(cosine) * z[k + 1, j] - np.conj(sine) * z[k, j],
        )


def split_pair(h: Any, z: Any, k: Any) -> None:
    """Makes a real block of two rows triangular, if its eigenvalues are real."""
    size = max(abs(h[k, k]), abs(h[k, k + 1]), abs(h[k + 1, k]), abs(h[k + 1, k + 1]))
    half, above, below = (h[k, k] - h[k + 1, k + 1]) / size / 2, h[k, k + 1] / size, h[k + 1, k] / size
    if half * half + above * below >= 0:
        along = half + np.copysign(np.sqrt(half * half + above * below), half)
        rotate(h, z, k, k + 1, along / np.hypot(along, below), below / np.hypot(along, below))
        h[k + 1, k] = 0


def shifts(h: Any, first: Any, last: Any, turns: Any) -> Any:
    """The real and imaginary parts of a conjugate pair. Each tenth is another, to break a cycle."""
    a, b, c, d = h[last - 1, last - 1], h[last - 1, last], h[last, last - 1], h[last, last]
    if turns % 10 == 0:
        k = first + 2 if turns % 20 else last
        c = abs(h[k, k - 1]) + abs(h[k - 1, k - 2])
        a = d = 0.75 * c + (h[first, first] if turns % 20 else d)
        b = -0.4375 * c
    size = abs(a) + abs(b) + abs(c) + abs(d)
    square = ((a - d) / size / 2) ** 2 + b / size * (c / size)
    middle, root = (a + d) / 2, np.sqrt(abs(square)) * size
    return (middle, root) if square <= 0 else (middle + np.copysign(root, d - middle), root * 0)


def bulge(h: Any, first: Any, last: Any, real: Any, imaginary: Any) -> Any:
    """The last row at which a step can start, and its first column."""
    m = last - 2
    while True:
        size = abs(h[m, m] - real) + imaginary + abs(h[m + 1, m])
        below = h[m + 1, m] / size
        x = below * h[m, m + 1] + (h[m, m] - real) * ((h[m, m] - real) / size) + imaginary * (imaginary / size)
        y, w = below * (h[m, m] + h[m + 1, m + 1] - 2 * real), below * h[m + 2, m + 1]
        near = abs(h[m - 1, m - 1]) + abs(h[m, m]) + abs(h[m + 1, m + 1])
        if m == first or abs(h[m, m - 1]) * (abs(y) + abs(w)) <= EPS * abs(x) * near:
            return m, x, y, w
        m -= 1


def reflect_rows(a: Any, k: Any, third: Any, start: Any, stop: Any, tau: Any, u: Any, v: Any) -> None:
    """Rows k, k + 1 and `third`. Where there are only two, that is the second again, and `v` is 0."""
    for j in range(max(start, 0), min(stop, a.shape[1])):
        x, y, w = a[k, j], a[k + 1, j], a[third, j]
        total = tau * (x + u * y + v * w)
        a[third, j], a[k + 1, j], a[k, j] = w - total * v, y - total * u, x - total


def double_step(h: Any, z: Any, first: Any, last: Any, turns: Any) -> None:
    start, x, y, w = bulge(h, first, last, *shifts(h, first, last, turns))
    top, end = (0, len(h)) if z.shape[1] else (first, last + 1)
    for k in range(max(start, 0), last):
        third = min(k + 2, last)
        if k > start:
            x, y, w = h[k, k - 1], h[k + 1, k - 1], h[third, k - 1] * (third > k + 1)
        left, tau, factor = reflection(x, np.hypot(y, w))
        if k > start:
            h[k, k - 1], h[k + 1, k - 1], h[third, k - 1] = left, 0, 0
        elif start > first:
            h[k, k - 1] *= 1 - tau
        reflect_rows(h, k, third, k, end, tau, y * factor, w * factor)
        reflect_rows(h.T, k, third, top, min(k + 3, last) + 1, tau, y * factor, w * factor)
        reflect_rows(z, k, third, 0, len(h), tau, y * factor, w * factor)


def single_step(h: Any, z: Any, first: Any, last: Any, turns: Any) -> None:
    """With Wilkinson's shift."""
    half, product = (h[last - 1, last - 1] - h[last, last]) / 2, h[last - 1, last] * h[last, last - 1]
    root = np.sqrt(half * half + product)
    far = half + root if abs(half + root) > abs(half - root) else half - root
    shift = h[last, last] - (product / far if far != 0 else far) + abs(h[last, last - 1]) * (turns % 10 == 0)
    x, y = h[first, first] - shift, h[first + 1, first]
    for k in range(first, last):
        if k > first:
            x, y = h[k, k - 1], h[k + 1, k - 1]
        if size := np.hypot(abs(x), abs(y)):
            rotate(h, z, k, min(k + 2, last), x / size, y / size)
        if k > first:
            h[k + 1, k - 1] = 0


def to_schur(h: Any, is_whole: Any) -> Any:
    """Makes it triangular, but for a real matrix's blocks of two rows. It gives what `to_hessenberg` does."""
    z, last, turns, is_real = to_hessenberg(h, is_whole), len(h) - 1, 0, h.dtype.kind == "f"
    while last > 0:
        first, turns = block_start(h, last), turns + 1
        if turns > 30 * max(len(h), 10):
            raise np.linalg.LinAlgError(DIVERGED)
        if first < last - int(is_real):
            (double_step if is_real else single_step)(h, z, first, last, turns)
            continue
        if is_real and first < last:
            split_pair(h, z, first)
        last, turns = first - 1, 0
    return z


def diagonal_values(h: Any) -> Any:
    def at(k: Any) -> Any:
        top = k - int(k > 0 and h[k, k - 1] != 0)
        if top + 1 == len(h) or h[top + 1, top] == 0:
            return h[k, k] + 0j
        size = abs(h[top, top + 1]) + abs(h[top + 1, top])
        square = ((h[top, top] - h[top + 1, top + 1]) / size / 2) ** 2 + h[top, top + 1] / size * (
            h[top + 1, top] / size
        )
        return (h[top, top] + h[top + 1, top + 1]) / 2 + (1j if k == top else -1j) * np.sqrt(abs(square)) * size

    return tabulate(len(h), at) if h.dtype.kind == "f" else np.diagonal(h).copy()


def complex_schur(h: Any) -> Any:
    """The eigenvalues, the triangular form, and the transformation's columns as rows."""
    z = to_schur(h, True).astype(complex)
    values, t = diagonal_values(h), h.astype(complex)
    for k in range(len(t) - 1 if h.dtype.kind == "f" else 0):
        if h[k + 1, k] != 0:
            x, y = values[k] - t[k + 1, k + 1], t[k + 1, k]
            rotate(t, z, k, k + 1, x / np.hypot(abs(x), abs(y)), y / np.hypot(abs(x), abs(y)))
            t[k + 1, k] = 0
    return values, t, z


def triangular_vector(t: Any, k: Any) -> Any:
    x, least = np.zeros(len(t), complex), max(EPS * abs(t[k, k]), np.float64(1e-150))
    x[k] = 1
    for i in range(k - 1, -1, -1):
        gap = t[i, i] - t[k, k]
        x[i] = -np.dot(t[i, i + 1 : k + 1], x[i + 1 : k + 1]) / (gap if abs(gap) >= least else least + 0j)
        if abs(x[i]) > 1e50:
            x /= abs(x[i])
    return x


def values_and_vectors(a: Any) -> Any:
    """Each vector has length 1, and its greatest element is real."""
    h, order, scales = balanced(working_copy(a))
    values, t, z = complex_schur(h)
    rows = np.empty_like(t)
    rows[:, order] = tabulate(len(t), lambda k: triangular_vector(t, k)) @ z * scales
    rows /= np.abs(rows).max(1, keepdims=True, initial=0)
    peaks = tabulate(len(t), lambda k: rows[k, np.argmax(np.abs(rows[k]))])
    turned = rows * peaks.conj()[:, None]
    if h.dtype.kind == "f":
        parts = values.imag[:, None]
        turned = np.where(parts == 0, rows.real, np.where(parts > 0, turned, np.roll(turned, 1, 0).conj()))
    return values, (turned / np.linalg.norm(turned, axis=1, keepdims=True)).T


def values_of(a: Any) -> Any:
    h = balanced(working_copy(a))[0]
    to_schur(h, False)
    return diagonal_values(h)


def like(found: Any, a: Any, is_real: Any) -> Any:
    """In the precision of the matrix."""
    dtype = inexact(a).dtype
    return (
        found.real.astype(dtype) if dtype.kind == "f" and is_real else found.astype(np.result_type(dtype, np.complex64))
    )


@handles("numpy.linalg.eigvals")
def eigvals(a: Any) -> Any:
    values = values_of(a)
    return like(values, a, np.all(values.imag == 0))


@handles("numpy.linalg.eig")
def eig(a: Any) -> Any:
    values, vectors = values_and_vectors(a)
    is_real = np.all(values.imag == 0)
    return Eig(like(values, a, is_real), like(vectors, a, is_real))


@handles("scipy.linalg.eigvals")
def complex_eigvals(a: Any, *, check_finite: Any = True) -> Any:
    return like(values_of(finite(a, check_finite)), a, False)


@handles("scipy.linalg.eig")
def complex_eig(a: Any, *, check_finite: Any = True) -> Any:
    values, vectors = values_and_vectors(finite(a, check_finite))
    return like(values, a, False), like(vectors, a, np.all(values.imag == 0))


@handles("scipy.linalg.hessenberg")
def hessenberg(a: Any, calc_q: Any = False) -> Any:
    h, dtype = working_copy(a), inexact(a).dtype
    z = to_hessenberg(h, static(calc_q))
    return (h.astype(dtype), z.T.astype(dtype)) if static(calc_q) else h.astype(dtype)


@handles("scipy.linalg.sqrtm")
def sqrtm(A: Any) -> Any:
    """By Björck and Hammarling's recurrence on the triangular form."""
    values, t, z = complex_schur(working_copy(A))
    root = np.diag(np.sqrt(values))
    for j in range(len(t)):
        for i in range(j - 1, -1, -1):
            rest = t[i, j] - np.dot(root[i, i + 1 : j], root[i + 1 : j, j])
            root[i, j] = rest / (root[i, i] + root[j, j]) if rest != 0 else rest
    return like(z.T @ root @ z.conj(), A, not np.any((values.imag == 0) & (values.real < 0)))


@handles("roots")
def roots(p: Any) -> Any:
    p = inexact(p)
    one_of(p.ndim, 1)
    used = np.flatnonzero(p)
    first, last = (used[0], used[-1]) if len(used) else (np.int64(len(p) - 1), np.int64(len(p) - 1))
    companion = np.eye(int(last - first), k=-1, dtype=p.dtype)
    companion[:1] = -p[first + 1 : last + 1] / p[first]
    values = np.concatenate((values_of(companion), np.zeros(len(p) - 1 - last, complex)))
    return like(values, p, np.all(values.imag == 0))


@handles("poly")
def poly(seq_of_zeros: Any) -> Any:
    given = inexact(seq_of_zeros)
    zeros = values_of(given) if one_of(given.ndim, 1, 2) == 2 else given
    if len(zeros) == 0:
        raise NotImplementedError("`poly` needs at least one zero")
    found = np.zeros(len(zeros) + 1, zeros.dtype)
    found[0] = 1
    for zero in zeros:
        found[1:] -= zero * found[:-1]
    if given.dtype.kind == "f" or np.all(np.sort(zeros) == np.sort(zeros.conj())):
        return found.real.astype(given.real.dtype)
    return found.astype(given.dtype)
