"""Tests Hone's functions under JAX's transformations, on JAX's default device."""

import os
import unittest
from typing import Any

import hone
import numpy as np
from numpy.testing import assert_allclose

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
try:
    import jax
    import jax.numpy as jnp
except ImportError:
    raise unittest.SkipTest("needs JAX") from None

DEVICE = "cuda" if jax.default_backend() == "gpu" else "cpu"
SOURCE = """fn decay(var u: f32[n], k: f32, steps: i64) -> (f32, f32[n], i32) {
  for t in 0..steps { u = u - k * sin(u); }
  return (sum(u * u), u, i32(argmax(u)));
}"""


def decay(u: Any, k: Any, steps: int, xp: Any = np) -> Any:
    for _ in range(steps):
        u = u - k * xp.sin(u)
    return (u * u).sum(), u, u.argmax().astype(np.int32)


class Transformations(unittest.TestCase):
    def test_they_give_what_jax_gives(self) -> None:
        u, rows = jnp.linspace(0, 1, 5), jnp.arange(15.0).reshape(5, 3) / 9
        uses = {
            "jit": lambda f: jax.jit(lambda u, k: f(2 * u, k, 3))(u, 0.1),
            "grad": lambda f: jax.grad(lambda u, k: f(u, k, 3)[0] + f(u, 0.5, 1)[1][2], (0, 1))(u, 0.1),
            "jvp": lambda f: jax.jvp(lambda u: f(u, 0.1, 3)[1], (u,), (u,)),
            "vmap": lambda f: jax.vmap(lambda u: f(u, 0.1, 3), 1)(rows),
            "vmap of grad": lambda f: jax.jit(jax.vmap(jax.grad(lambda k: f(u, k, 3)[0])))(u),
            "grad of vmap": lambda f: jax.grad(lambda u: jax.vmap(lambda k: f(u, k, 3)[0])(rows[0]).sum())(u),
            "hessian": lambda f: jax.hessian(lambda u: f(u, 0.1, 3)[0])(u),
            "scan": lambda f: jax.lax.scan(lambda u, k: f(u, k, 2)[1::-1], u, rows[1]),
        }
        functions = {"source": hone.loads(SOURCE, DEVICE).decay, "jit": hone.jit(decay)}
        for use, run in uses.items():
            wanted = jax.tree.leaves(run(lambda u, k, steps: decay(u, k, steps, jnp)))
            # Both kinds become the same primitive, so the Python function needs only the first uses.
            for name, function in list(functions.items())[: 2 if use in ("jit", "grad", "vmap") else 1]:
                with self.subTest(use=use, function=name):
                    for found, other in zip(jax.tree.leaves(run(function)), wanted, strict=True):
                        self.assertEqual(found.dtype, other.dtype)
                        assert_allclose(found, other, 1e-4, 1e-5)

    def test_errors(self) -> None:
        program, x = hone.Program(DEVICE), jnp.ones(3)
        with self.assertRaisesRegex(Exception, "index 7 is out of bounds"):
            jax.jit(program["(x, k) => x[k]"])(x, jnp.array([7])).block_until_ready()
        self.assertRaisesRegex(hone.RefusedError, "depends on the data", jax.jit(program["x => x[x > 0]"]), x)
        self.assertRaisesRegex(TypeError, "in place", jax.jit(hone.jit(lambda x: x.fill(0))), x)

    def test_integers_of_64_bits(self) -> None:
        self.assertEqual(jax.jit(hone.Program(DEVICE)["x => argmax(x)"])(jnp.arange(4.0)), 3)


if __name__ == "__main__":
    unittest.main()
