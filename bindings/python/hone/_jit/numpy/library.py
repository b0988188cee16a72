"""NumPy's functions for making and rearranging arrays, in terms of simpler ones. They are translated, never run."""

import math
from typing import Any

import numpy as np

from ..known import handles
from ..values import MOST_AXES
from .creation import is_few, one_of, static, tabulate, tabulate_as_first
from .reductions import counts_of
from .shapes import flattened as flat
from .shapes import require_in_order


def inexact(a: Any) -> Any:
    a = np.asarray(a)
    return a if a.dtype.kind in "fc" else a.astype(np.float64)


def along(axis: Any, rank: int, part: Any) -> Any:
    """The subscript that takes `part` of one axis."""
    return (slice(None),) * (static(axis) % rank) + (part,)


def axes_of(a: Any, axis: Any) -> Any:
    return tuple(range(a.ndim)) if axis is None else (axis,) if np.ndim(axis) == 0 else tuple(axis)


def float_range(start: Any, stop: Any, step: Any, dtype: Any) -> Any:
    count = max(math.ceil((float(stop) - float(start)) / float(step)), 0)
    first = dtype.type(start)
    return first + np.arange(count).astype(dtype) * (dtype.type(start + step) - first)


@handles("linspace")
def linspace(
    start: Any, stop: Any, num: Any = 50, endpoint: Any = True, retstep: Any = False, dtype: Any = None
) -> Any:
    kind = np.result_type(start, stop, 1.0)
    first, last = np.asarray(start, kind), np.asarray(stop, kind)
    parts = num - 1 if endpoint else num
    step = (last - first) / max(parts, 1)
    points = tabulate(num, lambda i: np.where(i == parts and i > 0, last, i * step + first))
    if dtype is not None:
        points = (np.floor(points) if np.dtype(dtype).kind in "iu" else points).astype(dtype)
    return (points, np.where(parts > 0, step, np.nan)) if retstep else points


@handles("logspace")
def logspace(start: Any, stop: Any, num: Any = 50, endpoint: Any = True, base: Any = 10.0, dtype: Any = None) -> Any:
    return np.asarray(np.power(base, np.linspace(start, stop, num, endpoint)), dtype)


@handles("geomspace")
def geomspace(start: Any, stop: Any, num: Any = 50, endpoint: Any = True) -> Any:
    if start == 0 or stop == 0:
        raise ValueError("Geometric sequence cannot include zero")
    sign = np.sign(start)
    points = sign * np.logspace(np.log10(start / sign), np.log10(stop / sign), num, endpoint)
    if endpoint:
        points[-1:] = stop
    points[:1] = start
    return points


@handles("eye")
def eye(N: Any, M: Any = None, k: Any = 0, dtype: Any = float) -> Any:
    return tabulate((N, N if M is None else M), lambda i, j: j - i == k).astype(dtype)


@handles("identity")
def identity(n: Any, dtype: Any = float) -> Any:
    return eye(n, dtype=dtype)


@handles("tri")
def tri(N: Any, M: Any = None, k: Any = 0, dtype: Any = float) -> Any:
    return tabulate((N, N if M is None else M), lambda i, j: j - i <= k).astype(dtype)


@handles("tril")
def tril(m: Any, k: Any = 0) -> Any:
    m = np.asarray(m)
    return np.where(tri(m.shape[-min(m.ndim, 2)], m.shape[-1], k, bool), m, m.dtype.type(0))


@handles("triu")
def triu(m: Any, k: Any = 0) -> Any:
    m = np.asarray(m)
    return np.where(tri(m.shape[-min(m.ndim, 2)], m.shape[-1], k - 1, bool), m.dtype.type(0), m)


@handles("tril_indices")
def tril_indices(n: Any, k: Any = 0, m: Any = None) -> Any:
    return np.nonzero(tri(n, m, k, bool))


@handles("triu_indices")
def triu_indices(n: Any, k: Any = 0, m: Any = None) -> Any:
    return np.nonzero(~tri(n, m, k - 1, bool))


@handles("triu_indices_from")
def triu_indices_from(arr: Any, k: Any = 0) -> Any:
    return triu_indices(arr.shape[0], k, arr.shape[1])


@handles("tril_indices_from")
def tril_indices_from(arr: Any, k: Any = 0) -> Any:
    return tril_indices(arr.shape[0], k, arr.shape[1])


@handles("diag_indices")
def diag_indices(n: Any, ndim: Any = 2) -> Any:
    return (np.arange(n),) * ndim


@handles("diag_indices_from")
def diag_indices_from(arr: Any) -> Any:
    return diag_indices(len(arr), arr.ndim)


@handles("diag")
def diag(v: Any, k: Any = 0) -> Any:
    v = np.asarray(v)
    if v.ndim == 2:
        return np.diagonal(v, k)
    if v.ndim != 1:
        raise ValueError("Input must be 1- or 2-d.")
    n = len(v) + abs(k)
    return tabulate((n, n), lambda i, j: v[min(i, j)] if j - i == k else v.dtype.type(0))


@handles("diagflat")
def diagflat(v: Any, k: Any = 0) -> Any:
    return diag(flat(v), k)


@handles("fill_diagonal")
def fill_diagonal(a: Any, val: Any) -> None:
    places = np.arange(min(a.shape))
    a[(places,) * a.ndim] = val if np.ndim(val) == 0 else np.resize(val, len(places))


@handles("trace")
def trace(a: Any, offset: Any = 0, axis1: Any = 0, axis2: Any = 1, dtype: Any = None) -> Any:
    return np.diagonal(a, offset, axis1, axis2).sum(-1, dtype)


@handles("vander")
def vander(x: Any, N: Any = None, increasing: Any = False) -> Any:
    x = np.asarray(x)
    powers = np.arange(len(x) if N is None else N)
    return x[:, None] ** (powers if increasing else powers[::-1])


@handles("meshgrid")
def meshgrid(*xi: Any, copy: Any = True, sparse: Any = False, indexing: Any = "xy") -> Any:
    count = len(xi)
    order = (1, 0, *range(2, count)) if indexing == "xy" and count > 1 else tuple(range(count))
    lines = [flat(x)[(None,) * k + (slice(None),) + (None,) * (count - 1 - k)] for x, k in zip(xi, order, strict=True)]
    return tuple([line.copy() for line in (lines if sparse else np.broadcast_arrays(*lines))])


@handles("ix_")
def ix(*args: Any) -> Any:
    lines = [np.flatnonzero(x) if np.asarray(x).dtype == bool else x for x in args]
    return meshgrid(*lines, sparse=True, indexing="ij")


@handles("indices")
def indices(dimensions: Any, dtype: Any = int, sparse: Any = False) -> Any:
    grids = meshgrid(*[np.arange(n, dtype=dtype) for n in dimensions], sparse=sparse, indexing="ij")
    return grids if sparse else np.stack(grids)


@handles("fromfunction")
def fromfunction(function: Any, shape: Any, *, dtype: Any = float, **named: Any) -> Any:
    return function(*meshgrid(*[np.arange(n, dtype=dtype) for n in shape], indexing="ij"), **named)


@handles("fromiter")
def fromiter(iter: Any, dtype: Any, count: Any = -1) -> Any:  # noqa: A002
    values = np.array(list(iter), dtype)
    if count > len(values):
        raise ValueError("iterator too short")
    return values if count < 0 else values[:count]


@handles("broadcast_arrays")
def broadcast_arrays(*args: Any) -> Any:
    shape = np.broadcast_shapes(*[np.shape(x) for x in args])
    return tuple([np.broadcast_to(x, shape) for x in args])


def vectorized(function: Any, types: Any, *args: Any) -> Any:
    views = broadcast_arrays(*args)
    if views[0].ndim == 0:
        return np.asarray(function(*args), None if types is None else types[0])
    make = tabulate_as_first if types is None else tabulate
    result = make(views[0].shape, lambda *at: function(*[x[at].item() for x in views]))
    return result if types is None else result.astype(types[0])


def by_loops(function: Any, loops: Any, *args: Any) -> Any:
    """As a universal function, which takes the first of its loops, such as "dd->d", that loses nothing."""
    kinds = [np.result_type(x, *args) if type(x) in (int, float) else np.asarray(x).dtype for x in args]
    fits = [loop for loop in loops if all(np.can_cast(kind, loop[k]) for k, kind in enumerate(kinds))]
    if loops and not fits:
        raise TypeError("the function has no loop for these types")
    views = broadcast_arrays(*[np.asarray(x, fits[0][k] if fits else None) for k, x in enumerate(args)])
    result = (
        tabulate(views[0].shape, lambda *at: function(*[x[at] for x in views])) if views[0].ndim else function(*views)
    )
    return np.asarray(result, fits[0][-1] if fits else None)


@handles("vectorize")
def vectorize(pyfunc: Any, otypes: Any = None) -> Any:
    return lambda *args: vectorized(pyfunc, otypes, *args)


@handles("apply_along_axis")
def apply_along_axis(func1d: Any, axis: Any, arr: Any, *args: Any, **named: Any) -> Any:
    lines = np.moveaxis(np.asarray(arr), axis, -1)
    if lines.ndim == 1:
        return np.asarray(func1d(lines, *args, **named))
    result = tabulate_as_first(lines.shape[:-1], lambda *at: func1d(lines[at], *args, **named))
    first, outer = static(axis) % lines.ndim, lines.ndim - 1
    return np.moveaxis(result, tuple(range(outer, result.ndim)), tuple(range(first, first + result.ndim - outer)))


@handles("atleast_1d")
def atleast_1d(a: Any, *more: Any) -> Any:
    return tuple([atleast_1d(x) for x in (a, *more)]) if more else np.array(a, copy=False, ndmin=1)


@handles("atleast_2d")
def atleast_2d(a: Any, *more: Any) -> Any:
    return tuple([atleast_2d(x) for x in (a, *more)]) if more else np.array(a, copy=False, ndmin=2)


@handles("atleast_3d")
def atleast_3d(a: Any, *more: Any) -> Any:
    if more:
        return tuple([atleast_3d(x) for x in (a, *more)])
    a = atleast_2d(a)
    return a[:, :, None] if a.ndim == 2 else a


@handles("scipy.linalg.block_diag")
def block_diag(*arrs: Any) -> Any:
    blocks = tuple([atleast_2d(x) for x in arrs])
    result = np.zeros((sum([len(x) for x in blocks]), sum([x.shape[1] for x in blocks])), np.result_type(*blocks))
    top = left = 0
    for part in blocks:
        height, width = part.shape
        result[top : top + height, left : left + width] = part
        top, left = top + height, left + width
    return result


@handles("scipy.linalg.toeplitz")
def toeplitz(c: Any, r: Any = None) -> Any:
    column, row = atleast_1d(c), atleast_1d(np.asarray(c).conj() if r is None else r)
    one_of(max(column.ndim, row.ndim), 1)
    line = np.concatenate((column[::-1], row[1:]))
    return tabulate((len(column), len(row)), lambda i, j: line[len(column) - 1 - i + j])


def joined_rows(rows: Any, axis: Any) -> Any:
    if axis is None:
        return rows.flatten()
    k = static(axis) % (rows.ndim - 1)
    moved = np.moveaxis(rows, 0, k)
    return moved.reshape(moved.shape[:k] + (moved.shape[k] * moved.shape[k + 1],) + moved.shape[k + 2 :]).copy()


@handles("vstack")
def vstack(tup: Any, *, dtype: Any = None) -> Any:
    return np.asarray(np.concatenate([atleast_2d(x) for x in tup]), dtype)


@handles("hstack")
def hstack(tup: Any, *, dtype: Any = None) -> Any:
    parts = [atleast_1d(x) for x in tup]
    return np.asarray(np.concatenate(parts, 0 if parts[0].ndim == 1 else 1), dtype)


@handles("dstack")
def dstack(tup: Any) -> Any:
    return np.concatenate([atleast_3d(x) for x in tup], 2)


@handles("column_stack")
def column_stack(tup: Any) -> Any:
    return np.concatenate([x if np.ndim(x) > 1 else atleast_1d(x)[:, None] for x in tup], 1)


@handles("block")
def block(arrays: Any) -> Any:
    if isinstance(arrays[0], list):
        return np.concatenate([np.concatenate([atleast_2d(x) for x in row], -1) for row in arrays], -2)
    return np.concatenate([atleast_1d(x) for x in arrays], -1)


@handles("append")
def append(arr: Any, values: Any, axis: Any = None) -> Any:
    return np.concatenate((arr, values), axis)


@handles("insert")
def insert(arr: Any, obj: Any, values: Any, axis: Any = None) -> Any:
    a = flat(arr) if axis is None else np.moveaxis(np.asarray(arr), axis, 0)
    places = atleast_1d(obj)
    if np.any((places < -len(a)) | (places > len(a))):
        raise IndexError("an index is out of bounds")
    new = np.array(values, a.dtype, ndmin=a.ndim)
    if np.ndim(obj) == 0:
        result = np.concatenate((a[:obj], np.broadcast_to(new, new.shape[:1] + a.shape[1:]), a[obj:]))
    else:
        new = new if axis is None else np.moveaxis(new, axis, 0)
        places = np.where(places < 0, places + len(a), places)
        keys = np.concatenate((np.broadcast_to(places, np.broadcast_shapes(len(places), len(new))), np.arange(len(a))))
        result = np.concatenate((np.broadcast_to(new, (len(keys) - len(a),) + a.shape[1:]), a))[np.argsort(keys)]
    return result if axis is None else np.moveaxis(result, 0, axis)


@handles("delete")
def delete(arr: Any, obj: Any, axis: Any = None) -> Any:
    a, k = (flat(arr), 0) if axis is None else (np.asarray(arr), axis)
    keep = np.ones(a.shape[k], bool)
    keep[obj] = False
    return a[along(k, a.ndim, keep)]


@handles("array_split")
def array_split(ary: Any, indices_or_sections: Any, axis: Any = 0) -> Any:
    n = ary.shape[axis]
    if np.ndim(indices_or_sections) == 0:
        count = static(indices_or_sections)
        cuts = [k * (n // count) + min(k, n % count) for k in tuple(range(1, count))]
    else:
        cuts = [indices_or_sections[k] for k in tuple(range(static(len(indices_or_sections))))]
    return [ary[along(axis, ary.ndim, slice(a, b))] for a, b in zip([0, *cuts], [*cuts, None], strict=True)]


@handles("split")
def split(ary: Any, indices_or_sections: Any, axis: Any = 0) -> Any:
    if np.ndim(indices_or_sections) > 0:
        return array_split(ary, indices_or_sections, axis)
    count = static(indices_or_sections)
    if ary.shape[axis] % count:
        raise ValueError("array split does not result in an equal division")
    size = ary.shape[axis] // count
    return [ary[along(axis, ary.ndim, slice(k * size, k * size + size))] for k in tuple(range(count))]


@handles("hsplit")
def hsplit(ary: Any, indices_or_sections: Any) -> Any:
    return split(ary, indices_or_sections, min(ary.ndim - 1, 1))


@handles("vsplit")
def vsplit(ary: Any, indices_or_sections: Any) -> Any:
    return split(ary, indices_or_sections)


@handles("flipud")
def flipud(m: Any) -> Any:
    return np.flip(m, 0)


@handles("fliplr")
def fliplr(m: Any) -> Any:
    return np.flip(m, 1)


@handles("rot90")
def rot90(m: Any, k: Any = 1, axes: Any = (0, 1)) -> Any:
    turns = static(k % 4)
    if turns % 2 == 0:
        return np.flip(m, axes if turns else ())
    return np.flip(np.swapaxes(m, *axes), axes[0] if turns == 1 else axes[1])


@handles("matrix_transpose", "numpy.linalg.matrix_transpose")
def matrix_transpose(x: Any) -> Any:
    return np.swapaxes(x, -1, -2)


@handles("tile")
def tile(A: Any, reps: Any) -> Any:
    counts = (reps,) if np.ndim(reps) == 0 else tuple(reps)
    a = np.array(A, copy=False, ndmin=len(counts))
    counts = (1,) * (a.ndim - len(counts)) + counts
    shape = [n * k for n, k in zip(a.shape, counts, strict=True)]
    return tabulate(shape, lambda *at: a[tuple([i % max(n, 1) for i, n in zip(at, a.shape, strict=True)])])


@handles("repeat")
def repeat(a: Any, repeats: Any, axis: Any = None) -> Any:
    a, k = (flat(a), 0) if axis is None else (atleast_1d(a), static(axis) % max(np.ndim(a), 1))
    if np.ndim(repeats) == 0:
        shape = a.shape[:k] + (a.shape[k] * repeats,) + a.shape[k + 1 :]
        if a.ndim == MOST_AXES or not is_few(repeats):
            return tabulate(shape, lambda *at: a[at[:k] + (at[k] // max(repeats, 1),) + at[k + 1 :]])
        copies = a.shape[: k + 1] + (static(repeats),) + a.shape[k + 1 :]
        return tabulate(copies, lambda *at: a[at[: k + 1] + at[k + 2 :]]).reshape(shape)
    counts = np.broadcast_to(repeats, a.shape[k])
    if np.any(counts < 0):
        raise ValueError("repeats may not contain negative values.")
    return a[along(k, a.ndim, np.cumsum(counts_of(np.cumsum(counts), counts.sum())))]


@handles("resize")
def resize(a: Any, new_shape: Any) -> Any:
    line = flat(a)
    count = new_shape if np.ndim(new_shape) == 0 else math.prod(new_shape)
    return tabulate(count, lambda i: line[i % len(line)] if len(line) else line.dtype.type(0)).reshape(new_shape)


@handles("take")
def take(a: Any, indices: Any, axis: Any = None, *, mode: Any = "raise") -> Any:
    a, k = (flat(a), 0) if axis is None else (np.asarray(a), axis)
    places = np.asarray(indices, np.int64)
    if mode != "raise":
        places = places % a.shape[k] if mode == "wrap" else np.clip(places, 0, a.shape[k] - 1)
    return np.copy(a[along(k, a.ndim, places)])


def places_along(shape: Any, indices: Any, axis: Any) -> Any:
    grids = meshgrid(*[np.arange(n) for n in shape], sparse=True, indexing="ij")
    k = static(axis) % len(shape)
    return grids[:k] + (indices,) + grids[k + 1 :]


@handles("take_along_axis")
def take_along_axis(arr: Any, indices: Any, axis: Any = -1) -> Any:
    return flat(arr)[indices] if axis is None else arr[places_along(arr.shape, indices, axis)]


@handles("put_along_axis")
def put_along_axis(arr: Any, indices: Any, values: Any, axis: Any) -> None:
    arr[places_along(arr.shape, indices, axis)] = values


def put_flat(a: Any, key: Any, values: Any) -> None:
    line = a.flatten()
    line[key] = values if np.ndim(values) == 0 else resize(values, np.shape(line[key]))
    a[...] = line.reshape(a.shape)


@handles("put")
def put(a: Any, ind: Any, v: Any) -> None:
    put_flat(a, flat(ind), v)


@handles("copyto")
def copyto(dst: Any, src: Any, casting: Any = "same_kind", where: Any = True) -> None:
    if not np.can_cast(np.result_type(src, dst), dst.dtype, casting):
        raise TypeError("Cannot cast array data according to the rule")
    dst[...] = src if where is True else np.where(where, src, dst)


@handles("putmask")
def putmask(a: Any, mask: Any, values: Any) -> None:
    a[...] = np.where(mask, resize(values, a.shape).astype(a.dtype), a)


@handles("place")
def place(arr: Any, mask: Any, vals: Any) -> None:
    arr[mask] = resize(vals, np.count_nonzero(mask))


@handles("compress")
def compress(condition: Any, a: Any, axis: Any = None) -> Any:
    return take(a, np.flatnonzero(condition), axis)


@handles("extract")
def extract(condition: Any, arr: Any) -> Any:
    return compress(condition, arr)


@handles("flatnonzero")
def flatnonzero(a: Any) -> Any:
    return np.nonzero(flat(a))[0]


@handles("argwhere")
def argwhere(a: Any) -> Any:
    return np.stack(np.nonzero(a), 1)


@handles("select")
def select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    result = np.asarray(default, np.result_type(*choicelist, default))
    for condition, choice in zip(tuple(condlist)[::-1], tuple(choicelist)[::-1], strict=True):
        result = np.where(condition, choice, result)
    return result


@handles("choose")
def choose(a: Any, choices: Any) -> Any:
    if np.any((a < 0) | (a >= len(choices))):
        raise ValueError("invalid entry in choice array")
    options = tuple(choices)
    return select([a == k for k in tuple(range(len(options)))], options, False)


@handles("unravel_index")
def unravel_index(indices: Any, shape: Any) -> Any:
    rest, sizes = np.asarray(indices, np.int64), tuple(shape)
    if np.any((rest < 0) | (rest >= math.prod(sizes))):
        raise ValueError("an index is out of bounds for the shape")
    return tuple([rest // math.prod(sizes[k + 1 :]) % sizes[k] for k in tuple(range(len(sizes)))])


@handles("ravel_multi_index")
def ravel_multi_index(multi_index: Any, dims: Any) -> Any:
    place = np.int64(0)
    for index, size in zip(tuple(multi_index), tuple(dims), strict=True):
        if np.any((np.asarray(index) < 0) | (np.asarray(index) >= size)):
            raise ValueError("invalid entry in coordinates array")
        place = place * size + np.asarray(index, np.int64)
    return place


def reduce_at(function: Any, a: Any, indices: Any) -> Any:
    starts = np.asarray(indices)
    if np.any((starts < 0) | (starts >= len(a))):
        raise IndexError("an index is out of bounds in reduceat")
    ends = np.maximum(np.append(starts[1:], len(a)), starts + 1)
    return tabulate(len(starts), lambda k: function.reduce(a[starts[k] : ends[k]]))


@handles("rollaxis")
def rollaxis(a: Any, axis: Any, start: Any = 0) -> Any:
    k, before = static(axis) % a.ndim, static(start) + (a.ndim if static(start) < 0 else 0)
    return np.moveaxis(a, k, before - (k < before))


@handles("asfortranarray")
def asfortranarray(a: Any, dtype: Any = None) -> Any:
    return np.ascontiguousarray(np.transpose(a), dtype).T


@handles("piecewise")
def piecewise(x: Any, condlist: Any, funclist: Any) -> Any:
    x = np.asarray(x)
    result, conditions = np.zeros_like(x), tuple(condlist) if isinstance(condlist, list | tuple) else (condlist,)
    if len(funclist) == len(conditions) + 1:
        conditions += (~np.any(np.stack(conditions), 0),)
    for condition, function in zip(conditions, tuple(funclist), strict=True):
        result[condition] = function(x[condition]) if callable(function) else function
    return result


class Cursor:
    """Goes through an array's indices, in the order of its memory."""

    STANDS_FOR = np.nditer

    def __init__(self, array: Any) -> None:
        self.array, self.iterindex = array, 0

    @property
    def finished(self) -> Any:
        return self.iterindex >= self.array.size

    @property
    def multi_index(self) -> Any:
        if self.finished:
            raise ValueError("Iterator is past the end")
        return tuple([int(k) for k in unravel_index(self.iterindex, self.array.shape)])

    def iternext(self) -> Any:
        self.iterindex += int(not self.finished)
        return not self.finished


@handles("nditer")
def nditer(op: Any, flags: Any = None, op_flags: Any = None) -> Any:
    one_of(None if flags is None else tuple(flags), ("multi_index",))
    require_in_order(op)
    if op.size == 0:
        raise ValueError("Iteration of zero-sized operands is not enabled")
    return Cursor(op)
