"""Loops compiled by Numba for all cores. Outputs are allocated once, so that no call pays for page faults."""

import math

import numba
import numpy as np
from array_peers import market
from libraries import Array, Call, Library, alternate

parallel = numba.njit(parallel=True, fastmath=True, error_model="numpy")
f32 = np.float32


@parallel
def price(spot: Array, strike: Array, years: Array, call: Array, put: Array) -> None:
    half, one, root = f32(0.5), f32(1), f32(0.70710678)
    for i in numba.prange(len(spot)):
        spread = f32(0.3) * math.sqrt(years[i])
        d = (math.log(spot[i] / strike[i]) + f32(0.065) * years[i]) / spread
        discounted = strike[i] * math.exp(f32(-0.02) * years[i])
        call[i] = half * (spot[i] * (one + math.erf(d * root)) - discounted * (one + math.erf((d - spread) * root)))
        put[i] = call[i] - spot[i] + discounted


@parallel
def attract(x: Array, y: Array, z: Array, mass: Array, force: Array) -> None:
    for i in numba.prange(len(x)):
        fx, fy, fz = f32(0), f32(0), f32(0)
        for j in range(len(x)):
            dx, dy, dz = x[j] - x[i], y[j] - y[i], z[j] - z[i]
            r = f32(1) / math.sqrt(dx * dx + dy * dy + dz * dz + f32(0.01))
            w = mass[j] * r * r * r
            fx, fy, fz = fx + w * dx, fy + w * dy, fz + w * dz
        force[0, i], force[1, i], force[2, i] = fx, fy, fz


# Columns count from zero, which spares Numba the test for a negative index and lets it vectorise.
@parallel
def jacobi_step(u: Array, out: Array) -> None:
    for i in numba.prange(1, len(u) - 1):
        above, row, below, new = u[i - 1], u[i], u[i + 1], out[i]
        for j in range(len(row) - 2):
            new[j + 1] = f32(0.2) * (row[j + 1] + (above[j + 1] + below[j + 1] + row[j] + row[j + 2]))


@parallel
def heat_step(u: Array, out: Array) -> None:
    for k in numba.prange(1, len(u) - 1):
        for i in range(1, u.shape[1] - 1):
            back, front, above, row, below, new = u[k - 1, i], u[k + 1, i], u[k, i - 1], u[k, i], u[k, i + 1], out[k, i]
            for j in range(len(row) - 2):
                around = back[j + 1] + front[j + 1] + above[j + 1] + below[j + 1] + row[j] + row[j + 2]
                new[j + 1] = f32(0.4) * row[j + 1] + f32(0.1) * around


@numba.njit(fastmath=True)
def recur(a: Array, b: Array, y: Array) -> None:
    latest = f32(0)
    for i in range(len(a)):
        latest = a[i] * latest + b[i]
        y[i] = latest


def blackscholes(lib: Library, n: int) -> Call:
    return lib.bind(price, *market(lib, n), lib.floats(n), lib.floats(n))


def nbody(lib: Library, n: int) -> Call:
    return lib.bind(attract, *(lib.floats(n) for _ in range(4)), lib.floats(3, n))


def jacobi2d(lib: Library, n: int) -> Call:
    return alternate(jacobi_step, min(64, n), lib.floats(n, n))


def heat3d(lib: Library, n: int) -> Call:
    return alternate(heat_step, min(32, n), lib.floats(n, n, n))


def recurrence(lib: Library, n: int) -> Call:
    return lib.bind(recur, 1 - lib.floats(n) / 128, lib.floats(n), lib.floats(n))
