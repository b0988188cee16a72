"""Holds a function's derivatives against finite differences, and one mode against the other."""

import os
from itertools import accumulate

import numpy as np

from .library import Array, LibraryTest, drawn

# Each case compiles many kernels. So `ref` gets them all, and other devices only a few, unless they are named.
NAMED = os.environ.get("HONE_TEST_DEVICES", "").split()

# `f` sees the matrix `x`, its rows `u` and `v`, its elements `a` and `b`, a constant `w`, and `keys` into a row.
HARNESS = """
fn weighed(y: f64[k]) -> f64 {{ return sum(tabulate(k, i => y[i] * cos(f64(i) + 0.3))); }}
fn f(x: f64[n, m], w: f64[n, m], keys: i64[m]) -> f64 {{
  let (u, v, a, b) = (x[0], x[1], x[2, 0], x[2, 1]);
{body}
}}
fn plain(x: f64[n, m], w: f64[n, m], keys: i64[m], d: f64[n, m]) -> f64[_] {{
  return tabulate(3, k => f(x + f64(k - 1) * 1e-6 * d, w, keys));
}}
fn first(x: f64[n, m], w: f64[n, m], keys: i64[m], d: f64[n, m]) -> (f64[_], f64[n, m]) {{
  let (y, g) = value_and_grad(p => f(p, w, keys))(x);
  let (z, t) = jvp(p => f(p, w, keys), x, d);
  return ([y, z, dot(g, d), t], g);
}}
fn second(x: f64[n, m], w: f64[n, m], keys: i64[m], d: f64[n, m]) -> f64[_] {{
  let g = p => f(p, w, keys);
  let along = p => dot(grad(g)(p), d);
  let forward = p => jvp(g, p, d).1;
  let difference = (along(x + 1e-6 * w) - along(x - 1e-6 * w)) / 2e-6;
  return [difference, jvp(along, x, w).1, dot(grad(along)(x), w), jvp(forward, x, w).1, dot(grad(forward)(x), w)];
}}
"""


def inputs(rows: int, columns: int, seed: int = 0) -> tuple[Array, ...]:
    x, w, d = (0.7 * drawn((rows, columns), seed=3 * seed + k) for k in range(3))
    return x, w, np.random.default_rng(seed).integers(0, columns, columns), d


class DerivativeTest(LibraryTest):
    imports = ""

    def define(self, body: str) -> None:
        """An expression at the end stands for the weighed sum of its elements."""
        if not body.endswith(";"):
            depths = accumulate((c in "({[") - (c in ")}]") for c in body)
            cut = max([0] + [at + 1 for at, depth in enumerate(depths) if not depth and body[at] in ";}"])
            body = f"{body[:cut]} return weighed(reshape([{body[cut:]}], -1));"
        self.source = self.imports + HARNESS.format(body=body)

    def agree(self, found: Array, wanted: Array, tolerance: float, scale: float = 0) -> None:
        bound = tolerance * (1 + scale + np.abs(wanted).max())
        self.assertTrue(np.isfinite(wanted).all(), f"{wanted} in {self.source}")
        np.testing.assert_allclose(found, np.broadcast_to(wanted, np.shape(found)), 0, bound, err_msg=self.source)

    def check_first(self, arguments: tuple[Array, ...], devices: list[str]) -> None:
        """Finite differences are taken on `ref`, and every device gives the gradient that it gives."""
        below, value, above = self.call("ref", "plain", *arguments)
        numbers, gradient = self.call("ref", "first", *arguments)
        self.agree(numbers[:2], value, 1e-11)
        self.agree(numbers[2], numbers[3], 1e-11, np.abs(gradient).sum())
        # At a kink the two sides differ, and the derivative lies between them.
        kink = abs(above + below - 2 * value) / 1e-6
        self.agree(numbers[2], (above - below) / 2e-6, 2e-7, abs(value) + (kink > 1e-3) * kink * 5e6)
        for device in devices:
            if device != "ref":
                self.check_device(device, arguments, numbers, gradient)

    def check_device(self, device: str, arguments: tuple[Array, ...], numbers: Array, gradient: Array) -> None:
        found = self.call(device, "first", *arguments)
        self.agree(found[0], numbers, 1e-9)
        self.agree(found[1], gradient, 1e-9)

    def check_second(self, arguments: tuple[Array, ...], device: str = "ref") -> None:
        numbers = self.call(device, "second", *arguments)
        self.agree(numbers[2:], numbers[1], 1e-9)
        self.agree(numbers[1], numbers[0], 1e-5)
