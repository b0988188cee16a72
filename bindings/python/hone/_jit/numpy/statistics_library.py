"""NumPy's statistics, sets, differences and signals, in terms of simpler functions. They are translated, never run."""

import math
from typing import Any

import numpy as np

from ..known import handles
from .creation import is_long, one_of, static, tabulate
from .library import along, axes_of, inexact
from .reductions import counts_of
from .shapes import flattened as flat

SAMPLES = 8192
MARGIN = 192
"""Over four standard deviations of a rank among those."""


def spread(a: Any, axes: Any, count: Any, ddof: Any, keepdims: Any) -> Any:
    deviations = a - (a.mean() if a.ndim == len(axes) else a.mean(axes, keepdims=True))
    total = np.sum(np.abs(deviations) ** 2 if a.dtype.kind == "c" else deviations**2, axes, keepdims=keepdims)
    return total / total.dtype.type(max(count - ddof, 0))


@handles("count_nonzero")
def count_nonzero(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    return np.asarray(a, bool).sum(axis, keepdims=keepdims)


@handles("ptp")
def ptp(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    return np.max(a, axis, keepdims=keepdims) - np.min(a, axis, keepdims=keepdims)


@handles("average")
def average(a: Any, axis: Any = None, weights: Any = None, returned: Any = False, *, keepdims: Any = False) -> Any:
    if weights is None and not returned:
        return np.mean(a, axis, keepdims=keepdims)
    a = inexact(a)
    w = np.ones_like(a) if weights is None else np.asarray(weights)
    if w.ndim < a.ndim:
        w = np.moveaxis(np.array(w, copy=False, ndmin=a.ndim), -1, axis)
    elif w.shape != a.shape:
        raise TypeError("Axis must be specified when shapes of a and weights differ.")
    total = w.sum(axis, np.result_type(a, w), keepdims=keepdims)
    if np.any(total == 0):
        raise ZeroDivisionError("Weights sum to zero, can't be normalized")
    mean = (a * w).sum(axis, keepdims=keepdims) / total
    return (mean, total + np.zeros_like(mean)) if returned else mean


def without_nan(a: Any, instead: Any) -> Any:
    a = np.asarray(a)
    return np.where(np.isnan(a), instead, a) if a.dtype.kind in "fc" else a


@handles("nansum")
def nansum(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: Any = False) -> Any:
    return without_nan(a, 0).sum(axis, dtype, keepdims=keepdims)


@handles("nanprod")
def nanprod(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: Any = False) -> Any:
    return without_nan(a, 1).prod(axis, dtype, keepdims=keepdims)


@handles("nancumsum")
def nancumsum(a: Any, axis: Any = None) -> Any:
    return without_nan(a, 0).cumsum(axis)


@handles("nancumprod")
def nancumprod(a: Any, axis: Any = None) -> Any:
    return without_nan(a, 1).cumprod(axis)


@handles("nanmax")
def nanmax(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    return np.fmax.reduce(a, axis, keepdims=keepdims)


@handles("nanmin")
def nanmin(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    return np.fmin.reduce(a, axis, keepdims=keepdims)


def numbers_along(a: Any, axis: Any, instead: Any) -> Any:
    if np.any(np.all(np.isnan(a), axis)):
        raise ValueError("All-NaN slice encountered")
    return without_nan(a, instead)


@handles("nanargmax")
def nanargmax(a: Any, axis: Any = None) -> Any:
    return numbers_along(a, axis, -np.inf).argmax(axis)


@handles("nanargmin")
def nanargmin(a: Any, axis: Any = None) -> Any:
    return numbers_along(a, axis, np.inf).argmin(axis)


@handles("nanmean")
def nanmean(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    return np.mean(a, axis, keepdims=keepdims, where=~np.isnan(a))


@handles("nanvar")
def nanvar(a: Any, axis: Any = None, *, ddof: Any = 0, keepdims: Any = False) -> Any:
    known = ~np.isnan(a)
    total = np.sum(np.abs(a - nanmean(a, axis, keepdims=True)) ** 2, axis, keepdims=keepdims, where=known)
    freedom = known.sum(axis, keepdims=keepdims) - ddof
    return np.where(freedom > 0, total / freedom.astype(total.dtype), np.nan)


@handles("nanstd")
def nanstd(a: Any, axis: Any = None, *, ddof: Any = 0, keepdims: Any = False) -> Any:
    return np.sqrt(nanvar(a, axis, ddof=ddof, keepdims=keepdims))


def sorted_lines(a: Any, axis: Any) -> tuple[Any, Any]:
    """The axes are made one, which is sorted and comes last."""
    axes = axes_of(a, axis)
    moved = np.moveaxis(a, axes, tuple(range(-len(axes), 0)))
    kept = moved.shape[: a.ndim - len(axes)]
    return np.sort(moved.reshape(kept + (math.prod(moved.shape[len(kept) :]),))), axes


def is_one_long_line(a: Any, axis: Any) -> Any:
    return (axis is None or np.ndim(a) == 1) and is_long(a) and a.dtype.kind in "iuf"


def sides_of(line: Any, first: Any, last: Any) -> Any:
    """Elements that are sure to be below those two ranks, and above, and how many are below. A NaN is neither."""
    n = len(line)
    scattered = (np.arange(SAMPLES, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15) >> 16) % np.uint64(n)
    sample = np.sort(line[scattered])
    low = sample[max(first * SAMPLES // n - MARGIN, 0)]
    high = sample[min(last * SAMPLES // n + MARGIN, SAMPLES - 1)]
    under, over = np.sum(line < low), np.sum(line > high)
    return (line < low) & (under <= first), (line > high) & (over < n - last), under * (under <= first)


def around(line: Any, first: Any, last: Any) -> Any:
    """A part of the sorted line that has those two ranks and any NaN, and the rank at which it starts."""
    below, above, start = sides_of(line, first, last)
    return np.sort(line[~(below | above)]), start


@handles("median")
def median(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    if is_one_long_line(a, axis) and not keepdims:
        first, last = (a.size - 1) // 2, a.size // 2
        part, start = around(inexact(flat(a)), first, last)
        return np.where(np.isnan(part[-1]), part[-1], part[first - start : last + 1 - start].mean())
    lines, axes = sorted_lines(inexact(a), axis)
    n = lines.shape[-1]
    result = np.where(np.isnan(lines[..., -1:]).any(-1), np.nan, lines[..., (n - 1) // 2 : n // 2 + 1].mean(-1))
    return np.expand_dims(result, axes) if keepdims else result


@handles("nanmedian")
def nanmedian(a: Any, axis: Any = None) -> Any:
    lines = sorted_lines(inexact(a), axis)[0]
    if lines.shape[-1] == 0:
        return lines.mean(-1)
    n = np.sum(~np.isnan(lines), -1, keepdims=True)
    return np.take_along_axis(lines, np.concatenate(((n - 1) // 2, n // 2), -1), -1).mean(-1)


@handles("quantile")
def quantile(a: Any, q: Any, axis: Any = None, *, method: Any = "linear", keepdims: Any = False) -> Any:
    picks = one_of(method, "linear", "midpoint", "lower", "higher", "nearest") not in ("linear", "midpoint")
    a = np.asarray(a) if picks else inexact(a)
    if not np.all((np.asarray(q) >= 0) & (np.asarray(q) <= 1)):
        raise ValueError("Quantiles must be in the range [0, 1]")
    axes = axes_of(a, axis)
    count = math.prod([a.shape[k] for k in axes])
    place = (count - 1) * np.asarray(q, inexact(a).dtype if isinstance(q, int | float) else None)
    if method != "linear":
        ends = np.floor(place), np.ceil(place)
        place = {"midpoint": (ends[0] + ends[1]) / 2, "lower": ends[0], "higher": ends[1]}.get(method, np.rint(place))
    low = np.minimum(np.floor(place).astype(np.int64), count - 1)
    high = np.minimum(low + 1, count - 1)
    if is_one_long_line(a, axis):
        lines, start = around(flat(a), np.min(low, initial=count - 1), np.max(high, initial=0))
    else:
        lines, start = np.moveaxis(sorted_lines(a, axis)[0], -1, 0), 0
    part = (place - low.astype(place.dtype))[(...,) + (None,) * (lines.ndim - 1)]
    below, above = lines[low - start], lines[high - start]
    result = np.where(part < 0.5, below + (above - below) * part, above - (above - below) * (1 - part))
    result = np.where(np.isnan(lines[-1]), lines[-1], below if picks else result)
    return np.expand_dims(result, [np.ndim(q) + k % np.ndim(a) for k in axes]) if keepdims else result


@handles("percentile")
def percentile(a: Any, q: Any, axis: Any = None, *, method: Any = "linear", keepdims: Any = False) -> Any:
    return quantile(
        a, q / 100 if isinstance(q, int | float) else np.asarray(q) / 100, axis, method=method, keepdims=keepdims
    )


@handles("cov")
def cov(m: Any, y: Any = None, rowvar: Any = True, bias: Any = False, ddof: Any = None) -> Any:
    parts = [np.atleast_2d(x if rowvar or np.ndim(x) < 2 else np.transpose(x)) for x in ((m,) if y is None else (m, y))]
    rows = np.asarray(parts[0] if y is None else np.concatenate(parts), np.result_type(*parts, np.float64))
    centred = rows - rows.mean(1, keepdims=True)
    freedom = rows.shape[1] - (ddof if ddof is not None else 0 if bias else 1)
    return np.squeeze(centred @ centred.T.conj() * np.divide(1, max(freedom, 0)))


@handles("corrcoef")
def corrcoef(x: Any, y: Any = None, rowvar: Any = True) -> Any:
    c = cov(x, y, rowvar)
    if c.ndim == 0:
        return c / c
    deviations = np.sqrt(np.diagonal(c).real)
    return np.clip(c / deviations[:, None] / deviations, -1, 1)


@handles("bincount")
def bincount(x: Any, weights: Any = None, minlength: Any = 0) -> Any:
    x = np.asarray(x)
    if x.dtype.kind not in "biu" or x.ndim != 1:
        raise TypeError("bincount needs integers, in one dimension")
    keys = x.astype(np.int64)
    if np.any(keys < 0):
        raise ValueError("'list' argument must have no negative elements")
    count = max(int(keys.max(initial=-1)) + 1, minlength)
    return totals(keys, count, None if weights is None else np.asarray(weights, np.float64))


def totals(keys: Any, count: Any, weights: Any) -> Any:
    """A key of -1 is left out."""
    if weights is None:
        return counts_of(keys, count)
    if weights.shape != keys.shape:
        raise ValueError("the weights must have the shape of the values")
    sums = np.zeros(count, weights.dtype)
    np.add.at(sums, np.maximum(keys, 0), np.where(keys < 0, 0, weights))
    return sums


@handles("histogram_bin_edges")
def edges_of(a: Any, bins: Any = 10, range: Any = None) -> Any:  # noqa: A002
    if np.ndim(bins) > 0:
        edges = np.asarray(bins)
        if np.any(edges[:-1] > edges[1:]):
            raise ValueError("`bins` must increase monotonically, when an array")
        return edges
    a = inexact(a)
    low, high = range if range is not None else (a.min(), a.max()) if a.size else (0, 1)
    if bins < 1 or not (np.isfinite(low) and np.isfinite(high) and low <= high):
        raise ValueError("a histogram needs a bin, and a finite range")
    margin = 0.5 if low == high else 0.0
    return np.linspace(low - margin, high + margin, bins + 1, dtype=np.result_type(low, high, a))


def bins_of(a: Any, edges: Any, are_even: bool) -> Any:
    last = len(edges) - 2
    if are_even:
        guess = np.clip(((a - edges[0]) / (edges[-1] - edges[0]) * (last + 1)).astype(np.int64), 0, last)
        step = (edges[-1] - edges[0]) / (last + 1)
        # Computing an edge again, as `linspace` did, is faster than looking it up.
        low, high = [k * step + edges[0] if edges.dtype == np.float64 else edges[k] for k in (guess, guess + 1)]
        keys = guess - (a < low) + (a >= high)
    else:
        keys = np.searchsorted(edges, a, "right") - 1
    return np.where((a >= edges[0]) & (a <= edges[-1]), np.minimum(keys, last), -1)


@handles("histogram")
def histogram(a: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None) -> Any:  # noqa: A002
    edges = edges_of(a, bins, range)
    keys = bins_of(flat(a), edges, np.ndim(bins) == 0)
    counts = totals(keys, len(edges) - 1, None if weights is None else flat(weights))
    return counts / np.diff(edges).astype(float) / counts.sum() if density else counts, edges


@handles("histogram2d")
def histogram2d(x: Any, y: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None) -> Any:  # noqa: A002
    across, down = (bins, bins) if np.isscalar(bins) or static(len(bins)) != 2 else bins
    rows, columns = (
        edges_of(x, across, None if range is None else range[0]),
        edges_of(y, down, None if range is None else range[1]),
    )
    i, j = bins_of(x, rows, False), bins_of(y, columns, False)
    shape = len(rows) - 1, len(columns) - 1
    keys = np.where((i < 0) | (j < 0), -1, i * shape[1] + j)
    counts = totals(keys, shape[0] * shape[1], weights).reshape(shape).astype(float)
    return counts / np.outer(np.diff(rows), np.diff(columns)) / counts.sum() if density else counts, rows, columns


@handles("digitize")
def digitize(x: Any, bins: Any, right: Any = False) -> Any:
    bins = np.asarray(bins)
    side: Any = "left" if right else "right"
    if np.all(bins[:-1] <= bins[1:]):
        return np.searchsorted(bins, x, side)
    if not np.all(bins[:-1] >= bins[1:]):
        raise ValueError("bins must be monotonically increasing or decreasing")
    return len(bins) - np.searchsorted(bins[::-1], x, side)


@handles("unique")
def unique(
    ar: Any, return_index: Any = False, return_inverse: Any = False, return_counts: Any = False, axis: Any = None
) -> Any:
    if axis is None:
        line, shape = flat(ar), np.shape(ar)
        order = np.argsort(line)
        values = line[order] if return_index or return_inverse else np.sort(line)
        starts = tabulate(len(line), lambda i: i == 0 or (values[i] != values[i - 1] and not np.isnan(values[i - 1])))
    else:
        line, shape = np.moveaxis(np.asarray(ar), axis, 0), (np.shape(ar)[axis],)
        order = lexsort(line.reshape(len(line), math.prod(line.shape[1:])).T[::-1])
        values = line[order]
        starts = tabulate(len(line), lambda i: i == 0 or np.any(values[i] != values[i - 1]))
    results: Any = (np.moveaxis(values[starts], 0, axis or 0),)
    if return_index:
        results += (order[starts],)
    if return_inverse:
        inverse = np.empty(len(line), np.int64)
        inverse[order] = np.cumsum(starts) - 1
        results += (inverse.reshape(shape),)
    if return_counts:
        results += (np.diff(np.append(np.flatnonzero(starts), len(line))),)
    return results if len(results) > 1 else results[0]


@handles("isin")
def isin(element: Any, test_elements: Any, *, invert: Any = False) -> Any:
    pool = np.sort(flat(test_elements))
    places = np.searchsorted(pool, element)
    found = (places < len(pool)) & (np.pad(pool, (0, 1))[places] == np.asarray(element))
    return ~found if invert else found


@handles("union1d")
def union1d(ar1: Any, ar2: Any) -> Any:
    return unique(np.concatenate((ar1, ar2), None))


@handles("intersect1d")
def intersect1d(ar1: Any, ar2: Any) -> Any:
    values = unique(ar1).astype(np.result_type(np.asarray(ar1), np.asarray(ar2)))
    return values[isin(values, ar2)]


@handles("setdiff1d")
def setdiff1d(ar1: Any, ar2: Any) -> Any:
    values = unique(ar1)
    return values[~isin(values, ar2)]


@handles("lexsort")
def lexsort(keys: Any) -> Any:
    order = np.arange(len(keys[0]))
    for key in keys:
        order = order[np.argsort(np.asarray(key)[order])]
    return order


def by_sides(line: Any, items: Any, first: Any, last: Any) -> Any:
    """The items, in an order that partitions a long line at those ranks and between them."""
    below, above, _ = sides_of(line, first, last)
    # NaN comes last of all.
    above &= ~np.any(np.isnan(line))
    between = np.flatnonzero(~(below | above))
    return np.concatenate((items[below], items[between[np.argsort(line[between])]], items[above])).reshape(len(line))


def by_pivots(line: Any, first: Any, last: Any) -> Any:
    """Likewise for the places in one row, by a quickselect without branches. What that leaves is sorted."""
    keys, order, low, high = line.copy(), np.arange(len(line)), 0, len(line)
    for turn in range(24):
        if high - low <= 24:
            break
        a, b, c = keys[low + turn], keys[(low + high) // 2], keys[high - 1]
        least, most = min(a, b, c), max(a, b, c)
        pivot = (
            least
            if 8 * (last - low) < high - low
            else most
            if 8 * (high - first) < high - low
            else max(min(a, b), min(max(a, b), c))
        )
        end = low
        for k in range(low, high):
            key, place = keys[k], order[k]
            keys[k], order[k] = keys[end], order[end]
            keys[end], order[end] = key, place
            end += int(key < pivot)
        if first < end <= last:
            break
        low, high = (end, high) if end <= first else (low, end)
    order[low:high] = order[low:high][np.argsort(keys[low:high])]
    return order


def ranks_of(a: Any, kth: Any, axis: Any) -> Any:
    """The least and the greatest."""
    size, ranks = np.size(a, axis), np.asarray(kth)
    if np.size(a) and np.any((ranks < -size) | (ranks >= size)):
        raise ValueError("kth is out of bounds")
    ranks = ranks % max(size, 1)
    return int(ranks.min(initial=size)), int(ranks.max(initial=0))


@handles("partition")
def partition(a: Any, kth: Any, axis: Any = -1) -> Any:
    ranks = ranks_of(a, kth, axis)
    return by_sides(flat(a), flat(a), *ranks) if is_one_long_line(a, axis) else np.sort(a, axis)


@handles("argpartition")
def argpartition(a: Any, kth: Any, axis: Any = -1) -> Any:
    ranks = ranks_of(a, kth, axis)
    if is_one_long_line(a, axis):
        return by_sides(flat(a), np.arange(a.size), *ranks)
    if not is_long(a) or a.dtype.kind not in "iuf":
        return np.argsort(a, axis)
    rows = np.moveaxis(a, axis, -1)
    return np.moveaxis(tabulate(rows.shape[:-1], lambda *at: by_pivots(rows[at], *ranks)), -1, axis)


@handles("diff")
def diff(a: Any, n: Any = 1, axis: Any = -1, prepend: Any = None, append: Any = None) -> Any:
    a = np.asarray(a)
    if prepend is not None or append is not None:
        edge = a[along(axis, a.ndim, slice(1))].shape
        parts = [x if np.ndim(x) else np.full(edge, x) for x in (prepend, a, append) if x is not None]
        a = np.concatenate(parts, axis)
    for _ in tuple(range(static(n))):
        later, earlier = a[along(axis, a.ndim, slice(1, None))], a[along(axis, a.ndim, slice(-1))]
        a = later != earlier if a.dtype == bool else later - earlier
    return a


@handles("ediff1d")
def ediff1d(ary: Any, to_end: Any = None, to_begin: Any = None) -> Any:
    steps = diff(flat(ary))
    parts = [flat(x) for x in (to_begin, steps, to_end) if x is not None]
    if not np.can_cast(np.result_type(*parts), steps.dtype, "same_kind"):
        raise TypeError("`to_begin` and `to_end` must be compatible with the array under the `same_kind` rule")
    return np.concatenate(parts).astype(steps.dtype)


def slopes(f: Any, spacing: Any, axis: Any, order: Any) -> Any:
    f = np.moveaxis(f, axis, 0)
    if len(f) <= order:
        raise ValueError("Shape of array too small to calculate a numerical gradient")
    result = np.empty_like(f)
    if np.ndim(spacing) == 0:
        first = last = spacing
        result[1:-1] = (f[2:] - f[:-2]) / (2.0 * spacing)
    else:
        steps = diff(inexact(spacing))[(slice(None),) + (None,) * (f.ndim - 1)]
        first, last, left, right = steps[0], steps[-1], steps[:-1], steps[1:]
        result[1:-1] = ((f[2:] - f[1:-1]) * (left / right) + (f[1:-1] - f[:-2]) * (right / left)) / (left + right)
    result[0], result[-1] = (f[1] - f[0]) / first, (f[-1] - f[-2]) / last
    if order == 2:
        second, before_last = (spacing, spacing) if np.ndim(spacing) == 0 else (steps[1], steps[-2])
        result[0] -= ((f[2] - f[1]) / second - result[0]) * first / (first + second)
        result[-1] += (result[-1] - (f[-2] - f[-3]) / before_last) * last / (last + before_last)
    return np.moveaxis(result, 0, axis)


@handles("gradient")
def gradient(f: Any, *spacings: Any, axis: Any = None, edge_order: Any = 1) -> Any:
    f = inexact(f)
    axes = axes_of(f, axis)
    steps = spacings if len(spacings) > 1 else (spacings or (1.0,)) * len(axes)
    results = tuple([slopes(f, step, k, one_of(edge_order, 1, 2)) for step, k in zip(steps, axes, strict=True)])
    return results if len(results) > 1 else results[0]


@handles("trapezoid", "trapz", "scipy.integrate.trapezoid")
def trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: Any = -1) -> Any:
    y = np.moveaxis(np.asarray(y), axis, -1)
    steps = dx if x is None else diff(x if np.ndim(x) == 1 else np.moveaxis(x, axis, -1))
    return (steps * (y[..., 1:] + y[..., :-1]) / 2.0).sum(-1)


def places_among(knots: Any, x: Any) -> Any:
    """As `searchsorted` on the right. A grid over the knots leaves each of many points only a few to search."""
    cells = 2 * len(knots)
    low, scale = knots[0], cells / (knots[-1] - knots[0])

    def cell(value: Any) -> Any:
        return np.fmin(np.fmax((value - low) * scale, 0), cells).astype(np.int64)

    starts = np.cumsum(counts_of(cell(knots) + 1, cells + 2))

    def place(*at: Any) -> Any:
        value = x[at]
        first, end = starts[cell(value)], starts[cell(value) + 1]
        while end - first > 1:
            middle = (first + end) >> 1
            first, end = (middle, end) if knots[middle] <= value else (first, middle)
        return first + ((first < end) & (knots[min(first, len(knots) - 1)] <= value))

    return tabulate(x.shape, place)


@handles("interp")
def interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Any:
    x, xp, fp = np.asarray(x, float), np.asarray(xp, float), np.asarray(fp, np.result_type(np.asarray(fp), float))
    if len(xp) != len(fp) or len(xp) == 0:
        raise ValueError("fp and xp must have the same length, which is not 0")

    def slope(k: Any) -> Any:
        after = np.minimum(k + 1, len(xp) - 1)
        return (fp[after] - fp[k]) / np.where(xp[after] == xp[k], 1, xp[after] - xp[k])

    def on_line(k: Any, slopes: Any) -> Any:
        return np.where((x == xp[k]) | (len(xp) == 1), fp[k], slopes * (x - xp[k]) + fp[k])

    if is_long(x) and x.size >= len(xp):
        k = np.maximum(places_among(xp, x) - 1, 0)
        between = on_line(k, slope(np.arange(len(xp)))[k])
    else:
        k = np.maximum(np.searchsorted(xp, x, "right") - 1, 0)
        between = on_line(k, slope(k))
    above = np.where(x > xp[-1], fp[-1] if right is None else right, between)
    return np.where(x < xp[0], fp[0] if left is None else left, above)


def sliding_sums(a: Any, taps: Any, mode: Any, lead: Any) -> Any:
    """`taps` is no longer than `a`. With mode "same", `lead` zeros go before `a`."""
    if len(taps) == 0:
        raise ValueError("an array cannot be empty")
    if mode not in ("full", "same", "valid"):
        raise ValueError("mode must be one of 'valid', 'same', or 'full'")
    n = len(taps)
    padded = a if mode == "valid" else np.pad(a, n - 1 if mode == "full" else (lead, n - 1 - lead))
    return tabulate(len(padded) - n + 1, lambda i: np.dot(padded[i : i + n], taps))


@handles("convolve")
def convolve(a: Any, v: Any, mode: Any = "full") -> Any:
    dtype = np.result_type(np.asarray(a), np.asarray(v))
    a, v = np.array(a, dtype, ndmin=1), np.array(v, dtype, ndmin=1)
    if len(v) > len(a):
        return sliding_sums(v, a[::-1], mode, len(a) // 2)
    return sliding_sums(a, v[::-1], mode, len(v) // 2)


@handles("correlate")
def correlate(a: Any, v: Any, mode: Any = "valid") -> Any:
    dtype = np.result_type(np.asarray(a), np.asarray(v))
    a, v = np.asarray(a, dtype), np.conj(np.asarray(v, dtype)).astype(dtype)
    if len(v) > len(a):
        return sliding_sums(v, a, mode, len(a) // 2)[::-1].copy()
    return sliding_sums(a, v, mode, len(v) // 2)


@handles("polyval")
def polyval(p: Any, x: Any) -> Any:
    p, x = np.asarray(p), np.asarray(x)

    def horner(*at: Any) -> Any:
        y = np.result_type(p, x).type(0)
        for coefficient in p:
            y = y * x[at] + coefficient
        return y

    return tabulate(x.shape, horner) if x.ndim else horner()


@handles("numpy.polynomial.polynomial.polyval")
def rising_polyval(x: Any, c: Any) -> Any:
    one_of(np.ndim(c), 1)
    return polyval(inexact(c)[::-1], x)


@handles("polyfit")
def polyfit(x: Any, y: Any, deg: Any) -> Any:
    powers = np.vander(inexact(x), deg + 1)
    scale = np.sqrt((powers * powers).sum(0))
    return (np.linalg.lstsq(powers / scale, inexact(y), len(x) * np.finfo(powers.dtype).eps)[0].T / scale).T


def cosine_window(M: Any, *weights: Any) -> Any:
    angles = np.pi * np.arange(1 - M, M, 2) / max(M - 1, 1)
    return sum([weight * np.cos(k * angles) for k, weight in enumerate(weights)])


@handles("hanning")
def hanning(M: Any) -> Any:
    return cosine_window(M, 0.5, 0.5)


@handles("hamming")
def hamming(M: Any) -> Any:
    return cosine_window(M, 0.54, 0.46)


@handles("blackman")
def blackman(M: Any) -> Any:
    return cosine_window(M, 0.42, 0.5, 0.08)


@handles("bartlett")
def bartlett(M: Any) -> Any:
    return 1 - np.abs(np.arange(1 - M, M, 2)) / max(M - 1, 1)


@handles("scipy.special.logsumexp")
def logsumexp(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    top = inexact(a).max(axis, keepdims=True)
    top = np.where(np.isfinite(top), top, 0)
    total = np.log(np.exp(a - top).sum(axis, keepdims=True)) + top
    return total if keepdims else total.sum(axis)


@handles("scipy.special.softmax")
def softmax(x: Any, axis: Any = None) -> Any:
    weights = np.exp(x - np.max(x, axis, keepdims=True))
    return weights / weights.sum(axis, keepdims=True)


@handles("scipy.special.log_softmax")
def log_softmax(x: Any, axis: Any = None) -> Any:
    return x - logsumexp(x, axis, keepdims=True)


@handles("trim_zeros")
def trim_zeros(filt: Any, trim: Any = "fb") -> Any:
    places = np.flatnonzero(filt)
    first = places.min(initial=len(filt)) if "f" in trim else 0
    return filt[first : places.max(initial=-1) + 1 if "b" in trim else len(filt)]


@handles("cumulative_sum")
def cumulative_sum(x: Any, *, axis: Any = 0, include_initial: Any = False) -> Any:
    totals = np.cumsum(x, axis)
    return np.insert(totals, 0, 0, axis) if include_initial else totals


@handles("nanquantile")
def nanquantile(a: Any, q: Any, axis: Any = None) -> Any:
    if axis is not None and np.ndim(a) > 1:
        lines = np.moveaxis(np.asarray(a), axis, -1)
        result = tabulate(lines.shape[:-1], lambda *at: nanquantile(lines[at], q))
        return np.moveaxis(result, tuple(range(-np.ndim(q), 0)), tuple(range(np.ndim(q))))
    known = flat(a)[~np.isnan(flat(a))]
    return quantile(known if len(known) else np.full(1, np.nan, inexact(known).dtype), q)


@handles("nanpercentile")
def nanpercentile(a: Any, q: Any, axis: Any = None) -> Any:
    return nanquantile(a, q / 100 if isinstance(q, int | float) else np.asarray(q) / 100, axis)


@handles("polyder")
def polyder(p: Any) -> Any:
    return np.asarray(p)[:-1] * np.arange(len(p) - 1, 0, -1)


@handles("scipy.spatial.distance.cdist")
def cdist(XA: Any, XB: Any, metric: Any = "euclidean") -> Any:
    if XA.shape[1] != XB.shape[1]:
        raise ValueError("XA and XB must have the same number of columns")
    gaps = np.asarray(XA, float)[:, None] - np.asarray(XB, float)
    if metric in ("cityblock", "chebyshev"):
        return np.abs(gaps).sum(-1) if metric == "cityblock" else np.abs(gaps).max(-1)
    return {"euclidean": np.sqrt, "sqeuclidean": np.positive}[one_of(metric, "euclidean", "sqeuclidean")](
        (gaps**2).sum(-1)
    )


@handles("scipy.signal.convolve2d")
def convolve2d(in1: Any, in2: Any, mode: Any = "full", boundary: Any = "fill") -> Any:
    dtype = np.result_type(np.asarray(in1), np.asarray(in2))
    a, taps = np.asarray(in1, dtype), np.asarray(in2, dtype)[::-1, ::-1]
    h, w = taps.shape
    if one_of(mode, "full", "same", "valid") != "valid":
        widths = ((h - 1,), (w - 1,)) if mode == "full" else ((h // 2, (h - 1) // 2), (w // 2, (w - 1) // 2))
        edges: Any = {"fill": "constant", "wrap": "wrap", "symm": "symmetric"}[boundary]
        a = np.pad(a, widths, edges)
    if h > a.shape[0] or w > a.shape[1]:
        raise NotImplementedError("with mode 'valid', the larger array must come first")
    return tabulate(
        (a.shape[0] - h + 1, a.shape[1] - w + 1), lambda i, j: np.sum(a[i : i + h, j : j + w] * taps, dtype=dtype)
    )
