"""Pipelines scheduled by hand in Halide. Outputs are allocated once, so that no call pays for page faults."""

import functools
import math
import operator
import os
import warnings
from collections.abc import Callable
from typing import Any

import halide as hl
from array_peers import market, prices
from libraries import Array, Call, Library, alternate

LANES = hl.get_host_target().natural_vector_size(hl.Float(32))
CORES = len(os.sched_getaffinity(0))
os.environ.setdefault("HL_NUM_THREADS", str(CORES))
warnings.filterwarnings("ignore", ".*will be interpreted as a float32")


def image(rank: int) -> Any:
    return hl.ImageParam(hl.Float(32), rank)


def compiled(output: Any, inputs: list[Any]) -> Callable[..., None]:
    """Takes the input and output arrays, and compiles at the first call."""
    function = functools.cache(lambda: output.compile_to_callable(inputs))
    return lambda *arrays: function()(*arrays)


def blackscholes(lib: Library, n: int) -> Call:
    i, outer = hl.Var(), hl.Var()
    inputs, result = [image(1) for _ in range(3)], hl.Func()
    result[i] = prices(hl, hl.erf, *(values[i] for values in inputs))
    result.split(i, outer, i, 16384, hl.TailStrategy.GuardWithIf).parallel(outer).vectorize(i, 2 * LANES)
    return lib.bind(compiled(result, inputs), *market(lib, n), lib.floats(n), lib.floats(n))


def nbody(lib: Library, n: int) -> Call:
    i, j = hl.Var(), hl.RDom([hl.Range(0, n)])
    inputs, force, result = [image(1) for _ in range(4)], hl.Func(), hl.Func()
    gaps = [values[j.x] - values[i] for values in inputs[:3]]
    r = 1.0 / hl.sqrt(gaps[0] * gaps[0] + gaps[1] * gaps[1] + gaps[2] * gaps[2] + 0.01)
    force[i] = (hl.f32(0),) * 3
    force[i] = tuple(force[i][axis] + inputs[3][j.x] * r * r * r * gaps[axis] for axis in range(3))
    result[i] = tuple(force[i][axis] for axis in range(3))
    result.vectorize(i, 2 * LANES).parallel(i)
    force.compute_at(result, i).vectorize(i).update().vectorize(i)
    return lib.bind(compiled(result, inputs), *(lib.floats(n) for _ in range(7)))


def stencil(start: Array, steps: int, own: float, other: float, strip: int) -> Call:
    """Takes up to four steps a pass. Each core slides a window down the outermost axis of a strip of the second."""
    n, rank, depth = len(start), start.ndim, math.gcd(steps, 4)
    axes, outer, source = [hl.Var() for _ in range(rank)], hl.Var(), image(rank)
    stages = [hl.Func()]
    stages[0][tuple(axes)] = hl.BoundaryConditions.repeat_edge(source)[tuple(axes)]
    for _ in range(depth):
        u, stage = stages[-1], hl.Func()
        shifted = [u[tuple(v + d * (v is axis) for v in axes)] for axis in axes for d in (-1, 1)]
        value = own * u[tuple(axes)] + other * sum(shifted[1:], shifted[0])
        border = functools.reduce(operator.or_, [(axis <= 0) | (axis >= n - 1) for axis in axes])
        stage[tuple(axes)] = hl.select(border, u[tuple(axes)], hl.likely(value))
        stages.append(stage)
    result = stages[-1]
    # Known bounds let Halide split the borders off its loops; the clamped input is read once, into the window.
    for number, axis in enumerate(axes):
        source.dim(number).set_bounds(0, n)
        result.bound(axis, 0, n)
    result.split(axes[1], outer, axes[1], min(strip, n)).reorder(*axes, outer).parallel(outer).vectorize(axes[0], LANES)
    for stage in stages[:-1]:
        stage.store_at(result, outer).compute_at(result, axes[-1]).vectorize(axes[0], LANES)
        stage.never_partition([axes[1]])
    result.never_partition([axes[1], outer])
    return alternate(compiled(result, [source]), steps // depth, start)


def jacobi2d(lib: Library, n: int) -> Call:
    return stencil(lib.floats(n, n), min(64, n), 0.2, 0.2, max(32, n // (2 * CORES)))


def heat3d(lib: Library, n: int) -> Call:
    return stencil(lib.floats(n, n, n), min(32, n), 0.4, 0.1, min(32, max(8, n // CORES)))
