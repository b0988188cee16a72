#!/usr/bin/env python3
"""Times the gradients of gradients.hone beside `jax.value_and_grad` under `jit`, and beside their own forward runs."""

import importlib
import sys
from typing import Any

import hone
import jax
import jax.numpy as jnp
from beside_jax import Programs, centred, main, measure, uniform
from jax import Array, lax

TOLERANCE = 2e-3  # of the norm of each array of the gradient
PROGRAMS = Programs()  # the first argument of each is the variable


def network(n: int, width: int) -> list[Any]:
    layers = [(784, width), (width, width), (width, 10)]
    weights = tuple(array for h, w in layers for array in (centred(h, w) / h**0.5, centred(w)))
    return [weights, centred(n, 784), (10 * uniform(n)).astype(jnp.int32)]


@PROGRAMS.add(network, cpu=(512, 512), cuda=(8192, 2048))
def mlp(p: tuple[Array, ...], x: Array, labels: Array) -> Array:
    w1, b1, w2, b2, w3, b3 = p
    logits = jax.nn.relu(jax.nn.relu(x @ w1 + b1) @ w2 + b2) @ w3 + b3
    return (jax.nn.logsumexp(logits, 1) - jnp.take_along_axis(logits, labels[:, None], 1)[:, 0]).mean()


@PROGRAMS.add(lambda n, h: [tuple(centred(h, n, 64) for _ in "qkv"), centred(h, n, 64)], cpu=(512, 8), cuda=(2048, 32))
def attention(p: tuple[Array, ...], target: Array) -> Array:
    q, k, v = p
    return ((jax.nn.softmax(jnp.einsum("hid,hjd->hij", q, k) / q.shape[2] ** 0.5) @ v - target) ** 2).sum()


@PROGRAMS.add(lambda n: [centred(n, 3), uniform(n) / n, centred(n, 3), 4], cpu=(2048,), cuda=(16384,))
def nbody(start: Array, mass: Array, target: Array, steps: int) -> Array:
    @jax.checkpoint
    def step(state: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], None]:
        at, speed = state
        gap = at[None] - at[:, None]
        inverse = lax.rsqrt((gap * gap).sum(2) + 0.01)
        speed += 0.01 * (gap * (mass * inverse**3)[..., None]).sum(1)
        return (at + 0.01 * speed, speed), None

    (at, _), _ = lax.scan(step, (start, jnp.zeros_like(start)), length=steps)
    return ((at - target) ** 2).sum()


def survey(n: int, steps: int) -> list[Any]:
    return [0.2 + 0.05 * uniform(n, n), jnp.exp(-(((jnp.arange(steps) - 30) / 10) ** 2)), 0.01 * centred(steps, n)]


@PROGRAMS.add(survey, cpu=(256, 1000), cuda=(2048, 1000))
def wave(medium: Array, pulse: Array, recorded: Array) -> Array:
    h, w = medium.shape

    def step(state: tuple[Array, Array], push: Array) -> tuple[tuple[Array, Array], Array]:
        now, old = state
        middle, around = now[1:-1, 1:-1], now[:-2, 1:-1] + now[2:, 1:-1] + now[1:-1, :-2] + now[1:-1, 2:]
        after = jnp.pad(2 * middle - old[1:-1, 1:-1] + medium[1:-1, 1:-1] * (around - 4 * middle), 1)
        after = after.at[h // 2, w // 2].add(push)
        return (after, now), after[h // 2 - h // 16]

    _, heard = lax.scan(step, (jnp.zeros((h, w)), jnp.zeros((h, w))), pulse)
    return ((heard - recorded) ** 2).sum()


def recordings(n: int, channels: int) -> list[Any]:
    return [jnp.array([0.2, 0.3, 0.1, -0.8, 0.3]), centred(channels, n), centred(channels, n)]


@PROGRAMS.add(recordings, cpu=(48_000, 32), cuda=(16_000, 1024))
def filter(c: Array, x: Array, target: Array) -> Array:
    def step(state: tuple[Array, Array], sample: Array) -> tuple[tuple[Array, Array], Array]:
        y = c[0] * sample + state[0]
        return (c[1] * sample - c[3] * y + state[1], c[2] * sample - c[4] * y), y

    _, y = lax.scan(step, (jnp.zeros(len(x)), jnp.zeros(len(x))), x.T)
    return ((y.T - target) ** 2).sum()


def compare(name: str, compiled: hone.Program, device: str, scale: float) -> float | None:
    """Prints a program's row, and gives Hone's time over JAX's, or None if they disagree."""
    xp = importlib.import_module("cupy" if device == "cuda" else "numpy")
    first, *others = PROGRAMS[name].sizes[device]
    inputs = jax.block_until_ready(PROGRAMS[name].inputs(max(16, round(first * scale)), *others))
    static = [i for i, value in enumerate(inputs) if isinstance(value, int)]
    peer = jax.jit(jax.value_and_grad(PROGRAMS[name].peer), static_argnums=static)
    theirs, their_time, _ = measure(lambda: jax.block_until_ready(peer(*inputs)))
    arguments = jax.tree.map(lambda value: xp.from_dlpack(value).copy() if isinstance(value, Array) else value, inputs)
    loss, gradient = compiled[name], compiled[f"{name}_gradient"]
    _, forward_time, _ = measure(lambda: loss(*arguments), device)
    (value, found), our_time, our_first = measure(lambda: gradient(*arguments), device)
    ours = [xp.asarray(value), *jax.tree.leaves(list(found.values()) if isinstance(found, dict) else found)]
    pairs = zip(ours, map(xp.from_dlpack, jax.tree.leaves(theirs)), strict=True)
    agree = all(xp.linalg.norm((a - b).ravel()) <= TOLERANCE * xp.linalg.norm(b.ravel()) for a, b in pairs)
    ratio = f"{our_time / their_time:.2f}" if agree else "results differ"
    figures = f"{our_time:.2f} | {their_time:.2f} | {ratio} | {our_time / forward_time:.1f} | {our_first:.0f}"
    print(f"| {name} | {figures} |", flush=True)
    return our_time / their_time if agree else None


if __name__ == "__main__":
    sys.exit(main(__file__, __doc__, PROGRAMS, compare, "times the forward run | Hone's first call, ms"))
