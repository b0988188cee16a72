"""Holds products and attention, in each type and spelling, against NumPy's f64. $HONE_TEST_DEVICES may name a GPU."""

import os
import unittest
from typing import Any

import hone
import ml_dtypes
import numpy as np

Array = Any
DEVICES = os.environ.get("HONE_TEST_DEVICES", "cpu").split()
TYPES: dict[str, Any] = {"f64": np.float64, "f32": np.float32, "f16": np.float16, "bf16": ml_dtypes.bfloat16}
EPSILON = {"f64": 2.0**-45, "f32": 2.0**-17, "f16": 2.0**-10, "bf16": 2.0**-7}

ATTENTION = """
fn softmax(x: T[n]) -> T[n] { let e = exp(x - maximum(x)); return e / sum(e); }
fn by_arrays(q: T[h, n, d], k: T[h, m, d], v: T[h, m, c]) -> T[h, n, c] {
  let s = einsum("hid,hjd->hij", q, k) / sqrt(T(d));
  let e = exp(s - maximum(s, axis=-1, keepdims=true));
  return (e / sum(e, axis=-1, keepdims=true)) @ v;
}
fn by_rows(q: T[h, n, d], k: T[h, m, d], v: T[h, m, c]) -> T[h, n, c] {
  return tabulate(h, n, (z, i) => softmax(k[z] @ q[z, i] * rsqrt(T(d))) @ v[z]);
}
fn causal(q: T[h, n, d], k: T[h, m, d], v: T[h, m, c]) -> T[h, n, c] {
  return tabulate(h, z => {
    let s = tabulate(n, m, (i, j) => j > i ? -inf : dot(q[z, i], k[z, j]) / sqrt(T(d)));
    let e = exp(s - maximum(s, axis=1, keepdims=true));
    return e @ v[z] / sum(e, axis=1, keepdims=true);
  });
}
fn biased(q: T[h, n, d], k: T[h, m, d], v: T[h, m, c], keep: bool[n, m], near: T[w]) -> T[h, n, c] {
  let s = tabulate(h, n, m, (z, i, j) => dot(q[z, i], k[z / 2, j]) / sqrt(T(d))
    + (abs(i - j) < w ? near[abs(i - j)] : 0));
  let masked = select(keep, s, -inf);
  return tabulate(h, n, (z, i) => softmax(masked[z, i])) @ v;
}
"""


def attention(q: Array, k: Array, v: Array, bias: Array = 0) -> Array:
    q, k, v = (x.astype("f8") for x in (q, k, v))
    s = q @ k.transpose(0, 2, 1) / np.sqrt(q.shape[-1]) + bias
    with np.errstate(invalid="ignore"):
        e = np.exp(s - s.max(-1, keepdims=True))
        return e / e.sum(-1, keepdims=True) @ v


class ProductsTest(unittest.TestCase):
    def setUp(self) -> None:
        self.random = np.random.default_rng(3)

    def normal(self, name: str, *shapes: tuple[int, ...]) -> list[Array]:
        return [self.random.standard_normal(shape).astype(TYPES[name]) for shape in shapes]

    def near(self, found: Array, expected: Array, name: str) -> None:
        tolerance = EPSILON[name] * np.nanmax(abs(expected))
        np.testing.assert_allclose(found.astype("f8"), expected, rtol=0, atol=tolerance)

    def test_attention_is_one_kernel_in_any_spelling(self) -> None:
        for device in DEVICES:
            trials = [("f32", 150, 131, 20, 13), ("bf16", 70, 260, 32, 64)]
            if device != "cpu":
                trials += [
                    ("bf16", 700, 650, 128, 128),
                    ("f16", 300, 515, 100, 72),
                    ("f32", 300, 333, 64, 64),
                    ("f64", 130, 200, 40, 64),
                ]
            for name, n, m, d, c in trials:
                program = hone.loads(ATTENTION.replace("T", name), device)
                h = 40 if device != "cpu" else 2 * (os.cpu_count() or 1)
                q, k, v, near = self.normal(name, (h, n, d), (h, m, d), (h, m, c), (5,))
                keep, gap = self.random.random((n, m)) < 0.7, abs(np.arange(n)[:, None] - np.arange(m))
                keep[3], keep[5, :100] = False, False
                bias = np.where(keep, np.where(gap < 5, near.astype("f8")[gap % 5], 0), -np.inf)
                for function, more, expected in [
                    (program.by_arrays, [], attention(q, k, v)),
                    (program.by_rows, [], attention(q, k, v)),
                    (program.causal, [], attention(q, k, v, np.where(np.tri(n, m), 0, -np.inf))),
                    (program.biased, [keep, near], attention(q, k[np.arange(h) // 2], v, bias)),
                ]:
                    with self.subTest(device=device, name=name, n=n, function=function):
                        self.assertIn("chain", function.explain(q, k, v, *more))
                        self.near(function(q, k, v, *more), expected, name)

    def test_scores_that_are_wanted_too_are_kept(self) -> None:
        source = "(q, k, v) => { let p = exp(q @ k - maximum(q @ k, axis=1, keepdims=true)); return (p, p @ v); }"
        q, k, v = self.normal("f64", (300, 8), (8, 200), (200, 8))
        weights = np.exp(q @ k - (q @ k).max(1, keepdims=True))
        for device in DEVICES:
            for found, expected in zip(hone.loads("", device)[source](q, k, v), [weights, weights @ v], strict=True):
                self.near(found, expected, "f64")

    def test_products_of_any_size_and_order(self) -> None:
        for device in set(DEVICES) - {"cpu"}:
            program = hone.loads("", device)
            for name in TYPES:
                for n, k, m in [(1500, 2104, 2816), (1027, 515, 1033), (70, 33, 90), (3000, 100, 9)]:
                    a, b = self.normal(name, (n, k), (k, m))
                    expected = a.astype("f8") @ b.astype("f8")
                    with self.subTest(device=device, name=name, n=n):
                        self.near(program["(a, b) => a @ b"](a, b), expected, name)
                        turned = program["(a, b) => transpose(a) @ transpose(b)"](a.T.copy(), b.T.copy())
                        self.near(turned, expected, name)

    def test_a_cpu_keeps_its_totals_between_steps(self) -> None:
        masked = "(a, b) => tabulate(len(a), len(b[0]), (i, j) => j <= i ? dot(a[i], b[.., j]) : -1)"
        program = hone.loads("", "cpu")
        for n, k, m in [(9, 700, 2100), (300, 385, 200), (300, 3100, 3)]:
            a, b = (self.random.integers(-9, 9, shape).astype("f8") for shape in [(n, k), (k, m)])
            np.testing.assert_array_equal(program["(a, b) => a @ b"](a, b), a @ b)
            np.testing.assert_array_equal(program["(a, b) => transpose(a) @ b"](a.T.copy(), b), a @ b)
            np.testing.assert_array_equal(program[masked](a, b), np.where(np.tri(n, m), a @ b, -1))

    def test_products_of_bytes_and_of_tf32_are_exact(self) -> None:
        for device in DEVICES:
            program = hone.loads("", device)
            for n, k, m in [(70, 33, 90)] + [(1100, 1040, 1300)] * (device != "cpu"):
                a, b = (self.random.integers(-128, 128, shape).astype("i1") for shape in [(n, k), (k, m)])
                expected = a.astype("f8") @ b.astype("f8")
                np.testing.assert_array_equal(program["(a, b) => a @ b"](a, b), expected)
                nudged = a.astype("f4") * np.float32(1 + 2.0**-13)
                np.testing.assert_array_equal(program["(a, b) => tf32(a) @ tf32(b)"](nudged, b.astype("f4")), expected)


if __name__ == "__main__":
    unittest.main()
