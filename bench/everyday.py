#!/usr/bin/env python3
"""Times the programs of everyday.hone beside jitted JAX, both called from Python on inputs already on the device."""

import importlib
import sys
from typing import Any

import hone
import jax
import jax.numpy as jnp
import numpy as np
from beside_jax import Programs, centred, main, measure, uniform
from jax import Array, lax

TOLERANCE = 1e-3  # of the greatest element of the result
PROGRAMS = Programs()


@PROGRAMS.add(lambda n, d: [centred(n, d)], cpu=(2000, 300), cuda=(16000, 2000))
def gram(x: Array) -> Array:
    return x.T @ x


@PROGRAMS.add(lambda heads, n: [centred(heads, n, 64) for _ in "qkv"], cpu=(4, 500), cuda=(48, 2000))
def causal_attention(q: Array, k: Array, v: Array) -> Array:
    _, n, d = q.shape
    scores = jnp.einsum("hid,hjd->hij", q, k) / d**0.5
    return jax.nn.softmax(jnp.where(jnp.tri(n, dtype=bool), scores, -jnp.inf)) @ v


@PROGRAMS.add(lambda batch, n: [centred(batch, 48, n), centred(96, 48, 9)], cpu=(4, 1000), cuda=(128, 8000))
def conv1d(x: Array, w: Array) -> Array:
    return jax.nn.relu(lax.conv(x, w, (1,), "VALID"))


# Whole coordinates make the distances exact, so that rounding cannot change which centre is nearest.
@PROGRAMS.add(lambda n, m: [jnp.floor(100 * uniform(k, 12)) for k in (n, m)], cpu=(20_000, 100), cuda=(1_000_000, 1000))
def nearest(points: Array, centres: Array) -> Array:
    return ((points[:, None] - centres) ** 2).sum(2).argmin(1)


@PROGRAMS.add(lambda n, d: [uniform(n, d)], cpu=(20_000, 200), cuda=(1_000_000, 200))
def standardise(x: Array) -> Array:
    return (x - x.mean(0)) / x.std(0)


@PROGRAMS.add(lambda n: [uniform(n), uniform(n), uniform(n), 256], cpu=(2_000_000,), cuda=(100_000_000,))
def histogram2d(x: Array, y: Array, weight: Array, bins: int) -> Array:
    return jnp.zeros((bins, bins)).at[(x * bins).astype(int), (y * bins).astype(int)].add(weight)


@PROGRAMS.add(lambda n: [uniform(n, 32), (5000 * uniform(n)).astype(int), 5000], cpu=(200_000,), cuda=(8_000_000,))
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


@PROGRAMS.add(web, cpu=(50_000,), cuda=(2_000_000,))
def pagerank(starts: Array, sources: Array, degree: Array, steps: int) -> Array:
    n = len(degree)
    pages = jnp.repeat(jnp.arange(n), jnp.diff(starts), total_repeat_length=len(sources))

    def step(_: Array, score: Array) -> Array:
        return 0.15 / n + 0.85 * jax.ops.segment_sum((score / degree)[sources], pages, n, indices_are_sorted=True)

    return lax.fori_loop(0, steps, step, jnp.full(n, 1 / n, jnp.float32))


@PROGRAMS.add(lambda n: [uniform(n, 100, 100, 48)], cpu=(10,), cuda=(800,))
def channels_first(images: Array) -> Array:
    return images.transpose(0, 3, 1, 2)


@PROGRAMS.add(lambda h, w: [uniform(h, w), uniform(h, w), 8.0], cpu=(500, 500), cuda=(4000, 4000))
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


@PROGRAMS.add(samples, cpu=(10_000, 100), cuda=(1_000_000, 100))
def logistic(x: Array, y: Array, steps: int) -> Array:
    def step(_: Array, w: Array) -> Array:
        return w - 0.5 * ((jax.nn.sigmoid(x @ w) - y) @ x) / len(x)

    return lax.fori_loop(0, steps, step, jnp.zeros(x.shape[1]))


@PROGRAMS.add(lambda n, d: [uniform(n, d)], cpu=(2000, 2000), cuda=(10_000, 20_000))
def running_totals(x: Array) -> Array:
    return x.cumsum(0)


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
        ours, our_time, our_first = measure(lambda: function(*arguments), device)
    except hone.Error as error:
        print(f"{name}: {error}", file=sys.stderr)
        print(f"| {name} | failed | {their_time:.2f} | | | {their_first:.0f} |", flush=True)
        return None
    expected = xp.from_dlpack(theirs)
    agree = ours.shape == expected.shape and abs(ours - expected).max() <= TOLERANCE * abs(expected).max()
    ratio = f"{our_time / their_time:.2f}" if agree else "results differ"
    print(f"| {name} | {our_time:.2f} | {their_time:.2f} | {ratio} | {our_first:.0f} | {their_first:.0f} |", flush=True)
    return our_time / their_time if agree else None


if __name__ == "__main__":
    sys.exit(main(__file__, __doc__, PROGRAMS, compare, "Hone's first call, ms | JAX's first call, ms"))
