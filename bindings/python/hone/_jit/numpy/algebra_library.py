"""NumPy's products, norms and frequencies, in terms of simpler functions. They are translated, never run."""

from typing import Any

import numpy as np

from ..known import handles
from .algebra import Svd, largest_singular_value, least_squares
from .creation import one_of, static
from .library import atleast_1d, axes_of, inexact
from .math_library import iscomplexobj
from .shapes import flattened as flat
from .singular_library import singular_values


@handles("outer", "numpy.linalg.outer")
def outer(a: Any, b: Any) -> Any:
    return flat(a)[:, None] * flat(b)


@handles("inner")
def inner(a: Any, b: Any) -> Any:
    return np.tensordot(a, b, (-1, -1)) if np.ndim(a) and np.ndim(b) else np.multiply(a, b)


@handles("vdot")
def vdot(a: Any, b: Any) -> Any:
    return np.dot(np.conj(flat(a)) if iscomplexobj(a) else flat(a), flat(b))


@handles("vecdot", "numpy.linalg.vecdot")
def vecdot(a: Any, b: Any) -> Any:
    if a.shape[-1] != b.shape[-1]:
        raise ValueError("the vectors have different sizes")
    return np.einsum("...i,...i", np.conj(a), b)


@handles("kron")
def kron(a: Any, b: Any) -> Any:
    rank = max(np.ndim(a), np.ndim(b))
    a, b = np.array(a, copy=False, ndmin=rank), np.array(b, copy=False, ndmin=rank)
    products = a[(slice(None), None) * rank] * b[(None, slice(None)) * rank]
    return products.reshape([m * n for m, n in zip(a.shape, b.shape, strict=True)])


@handles("cross", "numpy.linalg.cross")
def cross(a: Any, b: Any, *, axis: Any = -1) -> Any:
    a, b = np.moveaxis(np.asarray(a), axis, 0), np.moveaxis(np.asarray(b), axis, 0)
    if static(len(a)) == 2 and static(len(b)) == 2:
        return a[0] * b[1] - a[1] * b[0]
    (x, y, z), (u, v, w) = [(*c, np.zeros_like(c[0])) if static(len(c)) == 2 else c for c in (a, b)]
    return np.stack((y * w - z * v, z * u - x * w, x * v - y * u), axis)


@handles("numpy.linalg.multi_dot")
def multi_dot(arrays: Any) -> Any:
    result = arrays[0]
    for factor in tuple(arrays)[1:]:
        result = result @ factor
    return result


@handles("numpy.linalg.matrix_power")
def matrix_power(a: Any, n: Any) -> Any:
    if np.ndim(a) < 2 or np.shape(a)[-1] != np.shape(a)[-2]:
        raise np.linalg.LinAlgError("the last 2 dimensions of the array must be square")
    if not static(n < 0) and n == 1:
        return np.asarray(a)
    base = np.linalg.inv(a) if static(n < 0) else np.array(a)
    result, rest = np.broadcast_to(np.eye(base.shape[-1], dtype=base.dtype), base.shape).copy(), abs(n)
    while rest:
        if rest % 2:
            result = result @ base
        rest //= 2
        if rest:
            base = base @ base
    return result


@handles("numpy.linalg.norm", "scipy.linalg.norm")
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: Any = False) -> Any:  # noqa: A002
    x, order = inexact(x), static(ord)
    axes = axes_of(x, axis)
    if order is None or (order == "fro" and len(axes) == 2) or (order == 2 and len(axes) == 1):
        return np.sqrt(np.sum(x.real**2 + x.imag**2 if x.dtype.kind == "c" else x * x, axes, keepdims=keepdims))
    sizes = np.abs(x)
    if len(axes) == 1:
        if abs(order) == np.inf:
            return sizes.max(axes, keepdims=keepdims, initial=0) if order > 0 else sizes.min(axes, keepdims=keepdims)
        if order in (0, 1):
            return np.sum(sizes if order else sizes != 0, axes, sizes.dtype, keepdims=keepdims)
        return np.sum(sizes**order, axes, keepdims=keepdims) ** (1 / order)
    matrices = np.moveaxis(x, axes, (-2, -1))
    if order == 2:
        result = largest_singular_value(matrices)
    elif order in ("nuc", -2):
        result = singular_values(matrices).sum(-1) if order == "nuc" else singular_values(matrices)[..., -1]
    elif abs(order) in (1, np.inf):
        sums = np.abs(matrices).sum(-2 if abs(order) == 1 else -1)
        result = sums.max(-1) if order > 0 else sums.min(-1)
    else:
        raise ValueError("Invalid norm order for matrices.")
    return np.expand_dims(result, axes) if keepdims else result


def orthogonalised(both: Any, m: Any) -> Any:
    """Rotates pairs of rows, of which there is an even number, until their first `m` columns are orthogonal."""
    half, eps = len(both) // 2, np.finfo(both.dtype).eps
    for _ in range(30):
        products = np.abs(both[:, :m] @ both[:, :m].T.conj())
        lengths = np.sqrt(np.diagonal(products))
        noise = 8 * eps * lengths.max(initial=0)
        if not np.any(np.tril(products, -1) > noise * np.maximum(np.maximum.outer(lengths, lengths), noise)):
            break
        for _ in range(2 * half - 1):
            x, y = both[:half], both[half:]
            shared = np.sum(x[:, :m].conj() * y[:, :m], 1, keepdims=True)
            gap = np.sum(np.abs(y[:, :m]) ** 2 - np.abs(x[:, :m]) ** 2, 1, keepdims=True)
            angle = np.arctan2(np.where(gap < 0, -2, 2).astype(gap.dtype) * np.abs(shared), np.abs(gap)) / 2
            y = y * np.where(shared == 0, 1, np.sign(shared)).conj()
            x, y = np.cos(angle) * x - np.sin(angle) * y, np.sin(angle) * x + np.cos(angle) * y
            # As in a tournament, each row meets each other once.
            ring = np.roll(np.concatenate((x[1:], y[::-1])), 1, 0)
            both[:1], both[1:half], both[half:] = x[:1], ring[: half - 1], ring[half - 1 :][::-1]
    return both


def tall_svd(a: Any, is_full: Any) -> Any:
    """The eigenvectors of aᴴa nearly make the columns orthogonal, and Jacobi's rotations make up for the squaring."""
    m, n = a.shape
    scale = np.abs(a).max(initial=np.finfo(a.dtype).tiny)
    a = a / scale
    v = np.linalg.eigh(a.T.conj() @ a)[1]
    both = orthogonalised(np.pad(np.concatenate((a @ v, v)).T, ((0, n % 2), (0, 0))), m)
    # The row that was added is all zeros, and so comes last.
    both = both[np.argsort(np.where(np.any(both[:, m:] != 0, 1), -norm(both[:, :m], axis=1), 1))[:n]]
    u, r = np.linalg.qr(both[:, :m].T, "complete" if is_full else "reduced")
    u[:, :n] *= np.where(np.diagonal(r) == 0, 1, np.sign(np.diagonal(r)))
    return u, norm(both[:, :m], axis=1) * scale, both[:, m:].conj()


@handles("numpy.linalg.svd", "scipy.linalg.svd")
def svd(a: Any, full_matrices: Any = True, compute_uv: Any = True) -> Any:
    a = inexact(a)
    if not compute_uv:
        return singular_values(a)
    one_of(a.ndim, 2)
    if static(a.shape[0] >= a.shape[1]):
        return Svd(*tall_svd(a, full_matrices))
    v, values, uh = tall_svd(a.T, full_matrices)
    return Svd(uh.T, values, v.T)


@handles("numpy.linalg.matrix_rank")
def matrix_rank(A: Any, tol: Any = None) -> Any:
    values = singular_values(A)
    usual = values.max(-1, keepdims=True, initial=0) * max(A.shape[-2:]) * np.finfo(values.dtype).eps
    return np.count_nonzero(values > (usual if tol is None else tol), -1)


@handles("numpy.linalg.lstsq")
def lstsq(a: Any, b: Any, rcond: Any = None) -> Any:
    x, values = least_squares(a, b, rcond), singular_values(a)
    cutoff = np.finfo(values.dtype).eps * max(a.shape) if rcond is None else rcond
    rank = np.int32(np.count_nonzero(values > cutoff * values.max(initial=0)))
    squares = atleast_1d(np.sum(np.abs(b - a @ x) ** 2, 0))
    return x, squares[: len(squares) if rank == a.shape[1] and a.shape[0] > a.shape[1] else 0].copy(), rank, values


@handles("numpy.linalg.pinv")
def pinv(a: Any, rcond: Any = 1e-15) -> Any:
    return least_squares(a, np.eye(a.shape[-2], dtype=inexact(a).dtype), rcond)


@handles("numpy.linalg.cond")
def cond(x: Any, p: Any = None) -> Any:
    if static(p) not in (None, 2, -2):
        is_singular = np.linalg.slogdet(x)[0] == 0
        inverse = np.linalg.inv(np.where(is_singular[..., None, None], np.eye(x.shape[-1], dtype=x.dtype), x))
        return np.where(is_singular, np.inf, norm(x, p, (-2, -1)) * norm(inverse, p, (-2, -1)))
    values = singular_values(x)
    return values[..., -1] / values[..., 0] if static(p) == -2 else values[..., 0] / values[..., -1]


@handles("numpy.fft.fftfreq", "scipy.fft.fftfreq")
def fftfreq(n: Any, d: Any = 1.0) -> Any:
    k = np.arange(n)
    return np.where(k < (n + 1) // 2, k, k - n) * (1.0 / (n * d))


@handles("numpy.fft.rfftfreq", "scipy.fft.rfftfreq")
def rfftfreq(n: Any, d: Any = 1.0) -> Any:
    return np.arange(n // 2 + 1) * (1.0 / (n * d))


def centred(x: Any, axes: Any, sign: int) -> Any:
    x = np.asarray(x)
    axes = axes_of(x, axes)
    return np.roll(x, [sign * (x.shape[k] // 2) for k in axes], axes)


@handles("numpy.fft.fftshift", "scipy.fft.fftshift")
def fftshift(x: Any, axes: Any = None) -> Any:
    return centred(x, axes, 1)


@handles("numpy.fft.ifftshift", "scipy.fft.ifftshift")
def ifftshift(x: Any, axes: Any = None) -> Any:
    return centred(x, axes, -1)
