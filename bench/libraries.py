"""The array libraries that Hone is compared with, behind one small interface."""

import itertools
import os
from collections.abc import Callable
from typing import Any

Array = Any
Call = Callable[[], Any]


def compose(f: tuple[Array, Array], g: tuple[Array, Array]) -> tuple[Array, Array]:
    """The map y -> a y + b that does `f` and then `g`."""
    return g[0] * f[0], g[0] * f[1] + g[1]


def alternate(step: Callable[[Array, Array], object], steps: int, start: Array) -> Call:
    """Steps between two grids that already have the border."""
    grids = start.copy(), start.copy()

    def run() -> Array:
        latest = start
        for turn in range(steps):
            step(latest, grids[turn % 2])
            latest = grids[turn % 2]
        return latest

    return run


class Library:
    """NumPy, and what the others share with it."""

    def __init__(self) -> None:
        import numpy
        import scipy.special

        self.xp: Any = numpy
        self.erf: Any = scipy.special.erf
        self.random: Any = numpy.random.default_rng()

    def floats(self, *shape: int) -> Array:
        return self.random.random(shape, dtype=self.xp.float32)

    def keys(self, top: int, n: int) -> Array:
        return self.random.integers(0, top, n, dtype=self.xp.int32)

    def iota(self, n: int) -> Array:
        return self.xp.arange(n, dtype=self.xp.int32)

    def f32(self, a: Array) -> Array:
        return a.astype(self.xp.float32)

    def rsqrt(self, a: Array) -> Array:
        return 1.0 / self.xp.sqrt(a)

    def pad(self, a: Array, mode: str = "constant") -> Array:
        """One more cell on every side; the modes are NumPy's."""
        return self.xp.pad(a, 1, mode)

    def count(self, keys: Array, bins: int) -> Array:
        return self.xp.bincount(keys, minlength=bins)

    def softmax(self, x: Array) -> Array:
        e = self.xp.exp(x - x.max(axis=1, keepdims=True))
        return e / e.sum(axis=1, keepdims=True)

    def layernorm(self, x: Array, gain: Array, bias: Array) -> Array:
        centred = x - x.mean(axis=1, keepdims=True)
        return centred * self.rsqrt((centred * centred).mean(axis=1, keepdims=True) + 1e-5) * gain + bias

    def recurrence(self, a: Array, b: Array) -> Array:
        """Without a scan over pairs: solve for every second element, then fill in the others."""
        if len(a) == 1:
            return b
        pairs = len(a) // 2 * 2
        odd = self.recurrence(a[1::2] * a[:pairs:2], a[1::2] * b[:pairs:2] + b[1::2])
        y = self.xp.empty_like(b)
        y[:1], y[1::2], y[2::2] = b[:1], odd, a[2::2] * odd[: (len(a) - 1) // 2] + b[2::2]
        return y

    def jit(self, f: Callable[..., Any]) -> Callable[..., Any]:
        return f

    def bind(self, f: Callable[..., Any], *args: Array) -> Call:
        compiled = self.jit(f)
        self.wait(args)
        return lambda: compiled(*args)

    def repeat(self, step: Callable[..., Any], steps: int, state: Any, *constants: Array) -> Call:
        """`steps` applications of `step`, in the library's own best looping form."""
        compiled = self.jit(step)

        def run() -> Any:
            latest = state
            for _ in range(steps):
                latest = compiled(latest, *constants)
            return latest

        return run

    def wait(self, result: Any) -> None:
        """Returns when the device is idle."""

    def free(self) -> None:
        """Gives back the memory that the library keeps for reuse."""


class CuPy(Library):
    def __init__(self) -> None:
        import cupy
        import cupyx.scipy.special

        self.xp, self.erf = cupy, cupyx.scipy.special.erf

    def wait(self, result: Any) -> None:
        self.xp.cuda.Device().synchronize()

    def free(self) -> None:
        self.xp.get_default_memory_pool().free_all_blocks()

    def floats(self, *shape: int) -> Array:
        return self.xp.random.rand(*shape, dtype=self.xp.float32)

    def keys(self, top: int, n: int) -> Array:
        return self.xp.random.randint(0, top, n, dtype=self.xp.int32)


class Torch(Library):
    def __init__(self, compiled: bool) -> None:
        import torch

        torch.backends.cuda.matmul.allow_tf32 = False
        self.xp, self.erf, self.compiled = torch, torch.erf, compiled

    def floats(self, *shape: int) -> Array:
        return self.xp.rand(*shape, device="cuda")

    def keys(self, top: int, n: int) -> Array:
        return self.xp.randint(top, (n,), device="cuda", dtype=self.xp.int32)

    def iota(self, n: int) -> Array:
        return self.xp.arange(n, device="cuda", dtype=self.xp.int32)

    def f32(self, a: Array) -> Array:
        return a.float()

    def rsqrt(self, a: Array) -> Array:
        return self.xp.rsqrt(a)

    def pad(self, a: Array, mode: str = "constant") -> Array:
        if mode == "constant":
            return self.xp.nn.functional.pad(a, (1, 1) * a.ndim)
        return self.xp.nn.functional.pad(a[None], (1, 1) * a.ndim, "replicate" if mode == "edge" else "circular")[0]

    def softmax(self, x: Array) -> Array:
        return self.xp.softmax(x, 1)

    def layernorm(self, x: Array, gain: Array, bias: Array) -> Array:
        return self.xp.nn.functional.layer_norm(x, gain.shape, gain, bias, 1e-5)

    def recurrence(self, a: Array, b: Array) -> Array:
        if not self.compiled:
            return super().recurrence(a, b)
        return self.xp._higher_order_ops.associative_scan(compose, (a, b), 0)[1]

    def jit(self, f: Callable[..., Any]) -> Callable[..., Any]:
        return self.xp.compile(f, dynamic=False) if self.compiled else f

    def wait(self, result: Any) -> None:
        self.xp.cuda.synchronize()

    def free(self) -> None:
        self.xp.cuda.empty_cache()


class Jax(Library):
    def __init__(self, platform: str) -> None:
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
        os.environ["JAX_PLATFORMS"] = platform
        import jax
        import jax.scipy.special

        jax.config.update("jax_default_matmul_precision", "highest")
        jax.devices()
        self.jax: Any = jax
        self.xp, self.erf, self.random = jax.numpy, jax.scipy.special.erf, map(jax.random.key, itertools.count())

    def floats(self, *shape: int) -> Array:
        return self.jax.random.uniform(next(self.random), shape).block_until_ready()

    def keys(self, top: int, n: int) -> Array:
        return self.jax.random.randint(next(self.random), (n,), 0, top)

    def rsqrt(self, a: Array) -> Array:
        return self.jax.lax.rsqrt(a)

    def count(self, keys: Array, bins: int) -> Array:
        return self.xp.bincount(keys, length=bins)

    def recurrence(self, a: Array, b: Array) -> Array:
        return self.jax.lax.associative_scan(compose, (a, b))[1]

    def jit(self, f: Callable[..., Any]) -> Callable[..., Any]:
        return self.jax.jit(f)

    def repeat(self, step: Callable[..., Any], steps: int, state: Any, *constants: Array) -> Call:
        def loop(start: Any, *fixed: Array) -> Any:
            return self.jax.lax.fori_loop(0, steps, lambda _, latest: step(latest, *fixed), start, unroll=2)

        return self.bind(loop, state, *constants)

    def wait(self, result: Any) -> None:
        self.jax.block_until_ready(result)
