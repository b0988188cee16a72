"""SciPy's filters of images, in terms of NumPy's functions. They are translated, never run."""

from typing import Any

import numpy as np

from ..known import handles
from .creation import static, tabulate

EDGES = (
    ("reflect", "symmetric"),
    ("mirror", "reflect"),
    ("nearest", "edge"),
    ("wrap", "wrap"),
    ("constant", "constant"),
)


def stored(result: Any, a: Any, output: Any) -> Any:
    if not isinstance(output, np.ndarray):
        return result.astype(a.dtype if output is None else output)
    output[...] = result
    return output


def weighted(a: Any, taps: Any, mode: Any, cval: Any, is_reversed: bool) -> Any:
    """As in SciPy, the sums have double precision."""
    if a.ndim != taps.ndim or taps.size == 0:
        raise RuntimeError("filter weights array has incorrect shape.")
    dtype = np.result_type(a, taps, np.float64)
    weights = (np.flip(taps) if is_reversed else taps.conj()).astype(dtype)
    widths = [((n - 1) // 2, n // 2) if is_reversed else (n // 2, (n - 1) // 2) for n in taps.shape]
    if a.size == 0:
        return a.astype(dtype)
    edges: Any = dict(EDGES)[mode]
    padded = np.pad(a.astype(dtype), widths, edges, constant_values=cval)

    def at(*place: Any) -> Any:
        return np.sum(padded[tuple([slice(i, i + n) for i, n in zip(place, taps.shape, strict=True)])] * weights)

    return tabulate(a.shape, at)


@handles("scipy.ndimage.correlate")
def correlate(input: Any, weights: Any, output: Any = None, mode: Any = "reflect", cval: Any = 0.0) -> Any:  # noqa: A002
    a, taps = operands(input, weights)
    return stored(weighted(a, taps, mode, cval, False), a, output)


@handles("scipy.ndimage.convolve")
def convolve(input: Any, weights: Any, output: Any = None, mode: Any = "reflect", cval: Any = 0.0) -> Any:  # noqa: A002
    a, taps = operands(input, weights)
    return stored(weighted(a, taps, mode, cval, True), a, output)


def operands(image: Any, weights: Any) -> Any:
    a, taps = np.asarray(image), np.asarray(weights)
    return np.asarray(a, np.result_type(a, np.complex64)) if taps.dtype.kind == "c" else a, taps


def along_axis(weights: Any, axis: Any, rank: int) -> Any:
    k = tuple(range(rank))[static(axis)]
    return np.asarray(weights)[(None,) * k + (slice(None),) + (None,) * (rank - 1 - k)]


@handles("scipy.ndimage.correlate1d")
def correlate1d(
    input: Any, weights: Any, axis: Any = -1, output: Any = None, mode: Any = "reflect", cval: Any = 0.0
) -> Any:  # noqa: A002
    return correlate(input, along_axis(weights, axis, np.ndim(input)), output, mode, cval)


@handles("scipy.ndimage.convolve1d")
def convolve1d(
    input: Any, weights: Any, axis: Any = -1, output: Any = None, mode: Any = "reflect", cval: Any = 0.0
) -> Any:  # noqa: A002
    return convolve(input, along_axis(weights, axis, np.ndim(input)), output, mode, cval)


@handles("scipy.ndimage.gaussian_filter1d")
def gaussian_filter1d(
    input: Any,
    sigma: Any,
    axis: Any = -1,
    *,
    mode: Any = "reflect",
    cval: Any = 0.0,
    truncate: Any = 4.0,  # noqa: A002
) -> Any:
    radius = int(truncate * float(sigma) + 0.5)
    weights = np.exp(-0.5 / (sigma * sigma) * np.arange(-radius, radius + 1) ** 2)
    return correlate1d(input, weights / weights.sum(), axis, None, mode, cval)


@handles("scipy.ndimage.gaussian_filter")
def gaussian_filter(input: Any, sigma: Any, *, mode: Any = "reflect", cval: Any = 0.0, truncate: Any = 4.0) -> Any:  # noqa: A002
    a = np.array(input)
    for k in tuple(range(a.ndim)):
        width = sigma[k] if np.ndim(sigma) else sigma
        if width > 1e-15:
            a = gaussian_filter1d(a, width, k, mode=mode, cval=cval, truncate=truncate)
    return a


@handles("scipy.ndimage.uniform_filter1d")
def uniform_filter1d(input: Any, size: Any, axis: Any = -1, *, mode: Any = "reflect", cval: Any = 0.0) -> Any:  # noqa: A002
    return (correlate1d(input, np.ones(size), axis, np.result_type(input, float), mode, cval) / size).astype(
        input.dtype
    )


@handles("scipy.ndimage.uniform_filter")
def uniform_filter(input: Any, size: Any = 3, *, mode: Any = "reflect", cval: Any = 0.0) -> Any:  # noqa: A002
    a = np.asarray(input)
    for k in tuple(range(a.ndim)):
        a = uniform_filter1d(a, size[k] if np.ndim(size) else size, k, mode=mode, cval=cval)
    return a


@handles("scipy.ndimage.laplace")
def laplace(input: Any, *, mode: Any = "reflect", cval: Any = 0.0) -> Any:  # noqa: A002
    return sum([correlate1d(input, (1, -2, 1), k, None, mode, cval) for k in tuple(range(np.ndim(input)))])


@handles("scipy.ndimage.sobel")
def sobel(input: Any, axis: Any = -1, *, mode: Any = "reflect", cval: Any = 0.0) -> Any:  # noqa: A002
    a = correlate1d(input, (-1, 0, 1), axis, None, mode, cval)
    for k in tuple(range(a.ndim)):
        a = a if k == static(axis) % a.ndim else correlate1d(a, (1, 2, 1), k, None, mode, cval)
    return a
