"""Singular values without their vectors, by Golub and Kahan's method. They are translated, never run."""

from typing import Any

import numpy as np

from ..known import handles
from .creation import may_be_differentiated, tabulate
from .library import inexact


def reflector(x: Any) -> Any:
    """The vector's length, and a v for which 1 - v vᴴ leaves only its first element. Squares cannot overflow here."""
    length, size = np.linalg.norm(x), abs(x[0])
    v = x.copy()
    v[0] += (x[0] / size if size > 0 else x.dtype.type(1)) * length
    return length, v * (1 / np.sqrt(length * (length + size)) if length > np.finfo(x.dtype).eps ** 2 else length * 0)


def bidiagonal(a: Any) -> Any:
    """The sizes of the diagonal's elements, and of those above it. It spoils the matrix."""
    n = a.shape[1]
    diagonal, above = np.zeros(n), np.zeros(n)
    for k in range(n - 1):
        diagonal[k], v = reflector(a[k:, k])
        w = v.conj() @ a[k:, k + 1 :]
        above[k], u = reflector((a[k, k + 1 :] - v[0] * w).conj())
        rest = a[k + 1 :, k + 1 :]
        rest -= np.outer(v[1:], w) + np.outer(rest @ u - v[1:] * (w @ u), u.conj())
    diagonal[n - 1 :] = np.linalg.norm(a[n - 1 :, n - 1 :])
    return diagonal, above


def rotation(x: Any, y: Any) -> Any:
    length = np.sqrt(x * x + y * y)
    return (x / length, y / length, length) if length > 1e-150 else (np.float64(1), np.float64(0), x)


def unshifted_sweep(d: Any, e: Any, first: Any, last: Any) -> None:
    """Demmel and Kahan's, which moves a zero of the diagonal to the end."""
    c, before, sine = np.float64(1), np.float64(1), np.float64(0)
    for i in range(first, last):
        c, s, r = rotation(d[i] * c, e[i])
        if i > first:
            e[i - 1] = sine * r
        before, sine, d[i] = rotation(before * r, d[i + 1] * s)
    d[last], e[last - 1] = d[last] * c * before, d[last] * c * sine


def shifted_sweep(d: Any, e: Any, first: Any, last: Any) -> None:
    """The shift is the lesser singular value of the last two rows."""
    p, q, r = abs(d[last - 1]), e[last - 1], abs(d[last])
    shift = 2 * p * r / (np.sqrt((p + r) ** 2 + q * q) + np.sqrt((p - r) ** 2 + q * q))
    f, g = (d[first] - shift) * (d[first] + shift) / d[first], e[first]
    for i in range(first, last):
        c, s, r = rotation(f, g)
        if i > first:
            e[i - 1] = r
        beside, below = c * e[i] - s * d[i], c * d[i + 1]
        c, s, d[i] = rotation(c * d[i] + s * e[i], s * d[i + 1])
        f, d[i + 1] = c * beside + s * below, c * below - s * beside
        g, e[i + 1] = s * e[i + 1], c * e[i + 1]
    e[last - 1] = f


def values_of(given: Any) -> Any:
    """Of a matrix that is at least as tall as wide."""
    scale = np.abs(given).max(initial=np.finfo(given.dtype).tiny)
    d, e = bidiagonal(given / scale)
    last, sweeps, noise = len(d) - 1, 0, 1e-16 * max(d.max(initial=0), e.max(initial=0))
    while last > 0 and np.isfinite(scale):
        first, has_zero = last, False
        while first > 0 and abs(e[first - 1]) > noise:
            first -= 1
        for i in range(first, last + 1):
            if first < last and abs(d[i]) <= noise:
                d[i], has_zero = 0, True
        sweeps += 1
        if sweeps > 40 * len(d):
            raise np.linalg.LinAlgError("SVD did not converge")
        if first == last:
            last -= 1
        elif has_zero:
            unshifted_sweep(d, e, first, last)
        else:
            shifted_sweep(d, e, first, last)
    return (np.sort(np.abs(d))[::-1] * scale).astype(scale.dtype)


@handles("numpy.linalg.svdvals", "scipy.linalg.svdvals")
def singular_values(x: Any) -> Any:
    x = inexact(x)
    if x.ndim < 2 or np.any(np.isnan(x)):
        raise np.linalg.LinAlgError("SVD needs a matrix without NaN")
    tall = x if x.shape[-2] >= x.shape[-1] else np.swapaxes(x, -1, -2)
    m, n = tall.shape[-2:]
    if may_be_differentiated():
        # They are the positive eigenvalues of [[0, xᴴ], [x, 0]], for which there is a rule.
        both = np.zeros(x.shape[:-2] + (m + n, m + n), x.dtype)
        both[..., n:, :n] = tall
        return np.abs(np.linalg.eigvalsh(both)[..., ::-1][..., :n])
    return values_of(tall) if x.ndim == 2 else tabulate(x.shape[:-2], lambda *at: values_of(tall[at]))
