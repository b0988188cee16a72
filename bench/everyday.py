#!/usr/bin/env python3
"""Times the programs of everyday.hone beside jitted JAX, both called from Python on inputs already on the device."""

import argparse
import importlib
import itertools
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import hone
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

TOLERANCE = 1e-3  # of the greatest element of the result
RUNS = 11
SECONDS = 0.5  # after which no more calls of a program are timed
SEEDS = itertools.count()


@dataclass
class Program:
    peer: Callable[..., Array]  # its Python numbers are static arguments
    inputs: Callable[..., list[Any]]
    sizes: dict[str, tuple[int, ...]]  # the arguments of `inputs`, by device


PROGRAMS: dict[str, Program] = {}


def program(inputs: Callable[..., list[Any]], **sizes: tuple[int, ...]) -> Callable[[Callable[..., Array]], Program]:
    """Makes a JAX function the peer of the Hone function of its name."""
    return lambda peer: PROGRAMS.setdefault(peer.__name__, Program(peer, inputs, sizes))


def uniform(*shape: int) -> Array:
    return jax.random.uniform(jax.random.key(next(SEEDS)), shape)


def centred(*shape: int) -> Array:
    return 2 * uniform(*shape) - 1


@program(lambda n, d: [centred(n, d)], cpu=(2000, 300), cuda=(16000, 2000))
def gram(x: Array) -> Array:
    return x.T @ x


@program(lambda heads, n: [centred(heads, n, 64) for _ in "qkv"], cpu=(4, 500), cuda=(48, 2000))
def causal_attention(q: Array, k: Array, v: Array) -> Array:
    _, n, d = q.shape
    scores = jnp.einsum("hid,hjd->hij", q, k) / d**0.5
    return jax.nn.softmax(jnp.where(jnp.tri(n, dtype=bool), scores, -jnp.inf)) @ v


@program(lambda batch, n: [centred(batch, 48, n), centred(96, 48, 9)], cpu=(4, 1000), cuda=(128, 8000))
def conv1d(x: Array, w: Array) -> Array:
    return jax.nn.relu(lax.conv(x, w, (1,), "VALID"))


# Whole coordinates make the distances exact, so that rounding cannot change which centre is nearest.
@program(lambda n, m: [jnp.floor(100 * uniform(k, 12)) for k in (n, m)], cpu=(20_000, 100), cuda=(1_000_000, 1000))
def nearest(points: Array, centres: Array) -> Array:
    return ((points[:, None] - centres) ** 2).sum(2).argmin(1)


@program(lambda n, d: [uniform(n, d)], cpu=(20_000, 200), cuda=(1_000_000, 200))
def standardise(x: Array) -> Array:
    return (x - x.mean(0)) / x.std(0)


@program(lambda n: [uniform(n), uniform(n), uniform(n), 256], cpu=(2_000_000,), cuda=(100_000_000,))
def histogram2d(x: Array, y: Array, weight: Array, bins: int) -> Array:
    return jnp.zeros((bins, bins)).at[(x * bins).astype(int), (y * bins).astype(int)].add(weight)


@program(lambda n: [uniform(n, 32), (5000 * uniform(n)).astype(int), 5000], cpu=(200_000,), cuda=(8_000_000,))
def segment_sums(x: Array, group: Array, groups: int) -> Array:
    return jax.ops.segment_sum(x, group, groups)


def web(n: int) -> list[Any]:
    """Most pages have a few links into them, and a few have thousands."""
    rng = np.random.default_rng(0)
    lengths = np.minimum(4 * (1 + rng.pareto(1.5, n)), n).astype(np.int32)
    starts = np.concatenate([[0], np.cumsum(lengths)])
    sources = rng.integers(0, n, starts[-1], np.int32)
    degree = np.maximum(np.bincount(sources, minlength=n), 1)
    return [jnp.asarray(starts, jnp.int32), jnp.asarray(sources), jnp.asarray(degree, jnp.float32), 10]


@program(web, cpu=(50_000,), cuda=(2_000_000,))
def pagerank(starts: Array, sources: Array, degree: Array, steps: int) -> Array:
    n = len(degree)
    pages = jnp.repeat(jnp.arange(n), jnp.diff(starts), total_repeat_length=len(sources))

    def step(_: Array, score: Array) -> Array:
        return 0.15 / n + 0.85 * jax.ops.segment_sum((score / degree)[sources], pages, n, indices_are_sorted=True)

    return lax.fori_loop(0, steps, step, jnp.full(n, 1 / n, jnp.float32))


@program(lambda n: [uniform(n, 100, 100, 48)], cpu=(10,), cuda=(800,))
def channels_first(images: Array) -> Array:
    return images.transpose(0, 3, 1, 2)


@program(lambda h, w: [uniform(h, w), uniform(h, w), 8.0], cpu=(500, 500), cuda=(4000, 4000))
def diffusion(start: Array, source: Array, duration: float) -> Array:
    dt = 0.125

    def step(state: tuple[Array, Array]) -> tuple[Array, Array]:
        u, clock = state
        laplacian = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * u[1:-1, 1:-1]
        return u + jnp.pad(dt * (laplacian + jnp.sin(clock) * source[1:-1, 1:-1]), 1), clock + dt

    return lax.while_loop(lambda state: state[1] < duration, step, (start, jnp.float32(0)))[0]


def samples(n: int, d: int) -> list[Any]:
    x = centred(n, d)
    return [x, (x[:, 0] + centred(n) > 0).astype(jnp.float32), 20]


@program(samples, cpu=(10_000, 100), cuda=(1_000_000, 100))
def logistic(x: Array, y: Array, steps: int) -> Array:
    def step(_: Array, w: Array) -> Array:
        return w - 0.5 * ((jax.nn.sigmoid(x @ w) - y) @ x) / len(x)

    return lax.fori_loop(0, steps, step, jnp.zeros(x.shape[1]))


@program(lambda n, d: [uniform(n, d)], cpu=(2000, 2000), cuda=(10_000, 20_000))
def running_totals(x: Array) -> Array:
    return x.cumsum(0)


def measure(call: Callable[[], Any]) -> tuple[Any, float, float]:
    """The result, and the milliseconds of the median call and of the first."""
    start = time.perf_counter()
    result = call()
    first = time.perf_counter() - start
    times: list[float] = []
    while len(times) < RUNS and sum(times) < SECONDS:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return result, 1e3 * statistics.median(times), 1e3 * first


def compare(name: str, compiled: hone.Program, device: str, scale: float) -> float | None:
    """Prints a program's row, and gives Hone's time over JAX's, or None if Hone fails or disagrees."""
    xp = importlib.import_module("cupy" if device == "cuda" else "numpy")
    first, *others = PROGRAMS[name].sizes[device]
    inputs = jax.block_until_ready(PROGRAMS[name].inputs(max(3, round(first * scale)), *others))
    static = [i for i, value in enumerate(inputs) if not isinstance(value, Array)]
    peer = jax.jit(PROGRAMS[name].peer, static_argnums=static)
    theirs, their_time, their_first = measure(lambda: peer(*inputs).block_until_ready())
    arguments = [xp.from_dlpack(value).copy() if isinstance(value, Array) else value for value in inputs]
    function = compiled[name]
    try:
        ours, our_time, our_first = measure(lambda: function(*arguments))
    except hone.Error as error:
        print(f"{name}: {error}", file=sys.stderr)
        print(f"| {name} | failed | {their_time:.2f} | | | {their_first:.0f} |", flush=True)
        return None
    expected = xp.from_dlpack(theirs)
    agree = ours.shape == expected.shape and abs(ours - expected).max() <= TOLERANCE * abs(expected).max()
    ratio = f"{our_time / their_time:.2f}" if agree else "results differ"
    print(f"| {name} | {our_time:.2f} | {their_time:.2f} | {ratio} | {our_first:.0f} | {their_first:.0f} |", flush=True)
    return our_time / their_time if agree else None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=["cpu", "cuda"])
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(PROGRAMS)}; all by default")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the first size of each program")
    options = parser.parse_intermixed_args()
    if unknown := [name for name in options.names if name not in PROGRAMS]:
        parser.error(f"no program named {', '.join(unknown)}")
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # or JAX takes most of the card
    jax.config.update("jax_platforms", options.device)
    jax.config.update("jax_default_matmul_precision", "highest")

    print("| program | Hone, ms | JAX, ms | ratio | Hone's first call, ms | JAX's first call, ms |")
    print("|---|---|---|---|---|---|", flush=True)
    with tempfile.TemporaryDirectory() as cache:
        os.environ["HONE_CACHE"] = cache
        with hone.load(Path(__file__).with_suffix(".hone"), options.device) as compiled:
            ratios = [compare(name, compiled, options.device, options.scale) for name in options.names or PROGRAMS]
    if None in ratios:
        return 1
    print(f"| geometric mean | | | {statistics.geometric_mean(filter(None, ratios)):.2f} | | |")
    return 0


if __name__ == "__main__":
    sys.exit(main())
