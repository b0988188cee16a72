"""`numpy.linalg`, `numpy.fft` and their kin in SciPy, from Hone's library."""

import collections
from typing import Any

import numpy as np

from ..containers import as_array, static_items
from ..elementwise import broadcast_shape, fitted, text_of
from ..integers import ONE, Int, holds, least, quotient
from ..known import handles, primitive
from ..translation import Raises, Refusal, tr
from ..values import F32, F64, Array, DType, array, constant, form_of, is_constant
from .arguments import axes_from, axis_from, require_same

Eigh = collections.namedtuple("Eigh", "eigenvalues eigenvectors")
Eig = collections.namedtuple("Eig", "eigenvalues eigenvectors")
Slogdet = collections.namedtuple("Slogdet", "sign logabsdet")
Svd = collections.namedtuple("Svd", "U S Vh")
QR = collections.namedtuple("QR", "Q R")


def floats_for(*values: Array) -> DType:
    return np.result_type(F32, *(x.dtype if x.dtype.kind in "fc" else F64 for x in values))


def matrix_from(a: Any, is_square: bool = True) -> Array:
    view = as_array(a)
    if not isinstance(view, Array) or view.ndim < 2:
        raise Raises(np.linalg.LinAlgError, "Array must be at least two-dimensional")
    if (
        is_square
        and not holds(view.shape[-1] - view.shape[-2])
        or is_square
        and not holds(view.shape[-2] - view.shape[-1])
    ):
        condition = f"i64({view.shape[-1]}) == {view.shape[-2].operand}"
        tr.require(condition, np.linalg.LinAlgError, "Last 2 dimensions of the array must be square")
    elif is_square:
        require_same(view.shape[-1], view.shape[-2], "a square matrix")
    tr.imports.add("std:linalg")
    return view


def option(value: Any, name: str, choices: tuple[Any, ...]) -> str:
    value = constant(value, f"`{name}`")
    if value not in choices:
        raise Refusal(f"{name}={value!r} is not supported")
    return f'{name}="{value}"' if isinstance(value, str) else f"{name}={str(bool(value)).lower()}"


def results(text: str, *forms: tuple[DType, tuple[Int, ...]]) -> list[Any]:
    name = tr.let(text)
    return [array(f"{name}.{k}", dtype, shape, None) for k, (dtype, shape) in enumerate(forms)]


def kept(result: Any) -> Any:
    """A factorisation may be a test that the matrix has one."""
    result.buffer.line.is_kept = True
    return result


@handles("numpy.linalg.cholesky")
def cholesky(a: Any, *, upper: Any = False) -> Any:
    view = matrix_from(a)
    text = f"cholesky({text_of(view, floats_for(view))}, {option(upper, 'upper', (0, 1))})"
    return kept(array(text, floats_for(view), view.shape))


@handles("numpy.linalg.inv")
def inverse(a: Any) -> Any:
    view = matrix_from(a)
    return kept(array(f"inverse({text_of(view, floats_for(view))})", floats_for(view), view.shape))


@handles("numpy.linalg.det")
def determinant(a: Any) -> Any:
    view = matrix_from(a)
    return array(f"det({text_of(view, floats_for(view))})", floats_for(view), view.shape[:-2])


@handles("numpy.linalg.slogdet")
def slogdet(a: Any) -> Any:
    view = matrix_from(a)
    dtype, batch = floats_for(view), view.shape[:-2]
    return Slogdet(*results(f"slogdet({text_of(view, dtype)})", (dtype, batch), (np.finfo(dtype).dtype, batch)))


def solved(name: str, a: Any, b: Any, *options: str) -> Any:
    view, right = matrix_from(a), as_array(b)
    if not isinstance(right, Array):
        raise Raises(ValueError, "the right side must have at least one dimension")
    dtype, batch = floats_for(view, right), broadcast_shape(view.shape[:-2], right.shape[:-2])
    require_same(view.shape[-1], right.shape[-min(right.ndim, 2)], name)
    texts = [text_of(fitted(x, (*batch, *x.shape[-2:])), dtype) for x in (view, right)]
    return kept(array(f"{name}({', '.join([*texts, *options])})", dtype, (*batch, *right.shape[-2:])))


handles("numpy.linalg.solve")(lambda a, b: solved("solve", a, b))


@primitive
def solve_triangular(a: Any, b: Any, trans: Any = 0, lower: Any = False, unit_diagonal: Any = False) -> Any:
    trans = {0: "N", 1: "T", 2: "C"}.get(constant(trans, "`trans`"), trans)
    flags = option(lower, "lower", (0, 1)), option(unit_diagonal, "unit_diagonal", (0, 1))
    return solved("solve_triangular", a, b, option(trans, "trans", tuple("NTC")), *flags)


@handles("numpy.linalg.eigh")
def eigh(a: Any, UPLO: Any = "L") -> Any:
    view = matrix_from(a)
    dtype = floats_for(view)
    text = f"eigh({text_of(view, dtype)}, {option(UPLO, 'UPLO', tuple('LU'))})"
    return Eigh(*results(text, (np.finfo(dtype).dtype, view.shape[:-1]), (dtype, view.shape)))


handles("numpy.linalg.eigvalsh")(lambda a, UPLO="L": eigh(a, UPLO)[0])


@handles("numpy.linalg.qr")
def qr(a: Any, mode: Any = "reduced") -> Any:
    view = matrix_from(a, is_square=False)
    *batch, m, n = view.shape
    dtype, k = floats_for(view), m if mode == "complete" else n if holds(m - n) else least(m, n)
    text = f"qr({text_of(view, dtype)}, {option(mode, 'mode', ('reduced', 'complete', 'r'))})"
    if mode == "r":
        return array(text, dtype, (*batch, k, n))
    return QR(*results(text, (dtype, (*batch, m, k)), (dtype, (*batch, k, n))))


@primitive
def least_squares(a: Any, b: Any, rcond: Any) -> Any:
    view, right = matrix_from(a, is_square=False), as_array(b)
    dtype = floats_for(view, right)
    texts = [text_of(view, dtype), text_of(right, dtype)] + [
        text_of(x, np.finfo(dtype).dtype) for x in [rcond] if x is not None
    ]
    return array(f"lstsq({', '.join(texts)})", dtype, (view.shape[-1], *right.shape[1:]))


@primitive
def largest_singular_value(a: Any) -> Any:
    view = matrix_from(a, is_square=False)
    text = f"norm({text_of(view, floats_for(view))}, ord=2, axis=(-2, -1))"
    return array(text, np.finfo(floats_for(view)).dtype, view.shape[:-2])


def transformed(name: str, a: Any, sizes: list[Any], axes: tuple[int, ...], norm: Any) -> Any:
    """`name` is that of one axis. A real transform halves the last of the axes."""
    view = as_array(a)
    tr.imports.add("std:fft")
    real = np.finfo(floats_for(view)).dtype
    full, shape = np.result_type(real, np.complex64), list(view.shape)
    if name == "rfft" and view.dtype.kind == "c":
        raise Raises(TypeError, "a real transform needs a real array")
    for k, size in zip(axes, sizes, strict=True):
        is_halved = name == "irfft" and k == axes[-1]
        shape[k] = form_of(size) if size is not None else (shape[k] - 1) * 2 if is_halved else shape[k]
        if not holds(shape[k] - 1):
            tr.require(
                f"i64({shape[k]}) > 0", ValueError, "Invalid number of FFT data points ({}) specified.", shape[k]
            )
    lengths = [f"i64({shape[k]})" for k in axes]
    options = [text_of(view, real if name == "rfft" or (view.dtype.kind != "c" and name != "irfft") else full)]
    if any(size is not None for size in sizes):
        options.append(f"n={lengths[0]}" if len(axes) == 1 else f"s=({', '.join(lengths)})")
    options.append(f"axis={axes[0]}" if len(axes) == 1 else f"axes={axes}")
    options.append(option(norm or "backward", "norm", ("backward", "ortho", "forward")))
    if name == "rfft":
        shape[axes[-1]] = quotient(shape[axes[-1]], Int(2)) + ONE
    text = f"{name}{'n' * (len(axes) > 1)}({', '.join(options)})"
    return array(text, real if name == "irfft" else full, tuple(shape), None)


def add_transforms(name: str) -> None:
    def along_one(a: Any, n: Any = None, axis: Any = -1, norm: Any = None) -> Any:
        return transformed(name, a, [n], (axis_from(axis, getattr(as_array(a), "ndim", 0)),), norm)

    def along_several(a: Any, s: Any = None, axes: Any = None, norm: Any = None) -> Any:
        sizes = None if s is None else static_items(s)
        chosen = axes_from(tuple(range(-len(sizes), 0)) if sizes and axes is None else axes, as_array(a).ndim)
        sizes = [None if is_constant(x) and x == -1 else x for x in sizes or [None] * len(chosen)]
        if len(sizes) != len(chosen):
            raise Raises(ValueError, "Shape and axes have different lengths.")
        return transformed(name, a, sizes, chosen, norm)

    for module in ("numpy.fft", "scipy.fft"):
        handles(f"{module}.{name}")(along_one)
        handles(f"{module}.{name}n")(along_several)
        handles(f"{module}.{name}2")(lambda a, s=None, axes=(-2, -1), norm=None: along_several(a, s, axes, norm))
    # Its real transforms have another layout.
    if name in ("fft", "ifft"):
        handles(f"scipy.fftpack.{name}")(lambda x, n=None, axis=-1: along_one(x, n, axis))
        handles(f"scipy.fftpack.{name}n")(lambda x, shape=None, axes=None: along_several(x, shape, axes))
        handles(f"scipy.fftpack.{name}2")(lambda x, shape=None, axes=(-2, -1): along_several(x, shape, axes))


for transform in ("fft", "ifft", "rfft", "irfft"):
    add_transforms(transform)
