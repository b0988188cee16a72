"""Holds f16 and bf16 against NumPy and ml_dtypes: every value, conversions and primitives."""

import os
import unittest
from typing import Any

import hone
import ml_dtypes
import numpy as np

Array = Any
DEVICES = os.environ.get("HONE_TEST_DEVICES", "ref cpu").split()
TYPES: dict[str, Any] = {"f16": np.float16, "bf16": ml_dtypes.bfloat16}
SOURCE = """
fn convert(x: H[n], singles: f32[m], doubles: f64[k]) -> (f32[n], H[m], H[k]) {
  return (f32(x), H(singles), H(doubles));
}
fn operate(a: H[n], b: H[n]) -> (H[n], H[n], H[n], H[n], H[n], bool[n], i32[n]) {
  return (a + b, a * b - a, a / b, sqrt(abs(a)), max(a, b), a < b, i32(a));
}
fn primitives(x: H[n], a: H[h, d], b: H[d, w]) -> (H, H[n], H[n], i64, H[h, w], H[n], H) {
  return (sum(x), cumsum(x), sort(x), argmax(x), a @ b, log2(abs(x) + 1), stddev(x));
}
"""


def programs() -> list[tuple[Any, Any]]:
    return [
        (hone.loads(SOURCE.replace("H", name), device), dtype) for name, dtype in TYPES.items() for device in DEVICES
    ]


def every(dtype: Any) -> Array:
    return np.arange(2**16, dtype="u2").view(dtype)


def is_normal(*arrays: Array) -> Array:
    """A device may flush subnormal f32s, and so those of bf16."""
    return np.all([(x.astype("f8") == 0) | ~(abs(x.astype("f8")) < 2.0**-126) for x in arrays], axis=0)


class HalvesTest(unittest.TestCase):
    def setUp(self) -> None:
        self.addCleanup(np.seterr, **np.seterr(all="ignore"))

    def same(self, found: Array, expected: Array) -> None:
        self.assertEqual(found.dtype, expected.dtype)
        np.testing.assert_array_equal(found.astype("f8"), expected.astype("f8"))

    def test_conversions_round_once_to_the_nearest(self) -> None:
        for program, dtype in programs():
            ordered = every(dtype)[: np.argmax(np.isinf(every(dtype)))].astype("f8")
            below, above = ordered[:-1], ordered[1:]
            middles = ((below + above) / 2).astype("f4")
            singles = np.concatenate(
                [middles, -np.nextafter(middles, np.inf), np.nextafter(middles, 0), every(dtype).astype("f4")]
            )
            doubles = np.concatenate([(below + above) / 2 * (1 + step) for step in (-1e-12, 1e-12)])
            wide, from_singles, from_doubles = program.convert(every(dtype), singles, doubles)
            self.same(wide, every(dtype).astype("f4"))
            self.same(from_singles, singles.astype(dtype))
            kept = is_normal(doubles)
            self.same(from_doubles[kept], np.concatenate([below, above]).astype(dtype)[kept])

    def test_each_operation_rounds(self) -> None:
        for program, dtype in programs():
            a, b = every(dtype), np.random.default_rng(1).permutation(every(dtype))
            whole = np.clip(np.nan_to_num(a.astype("f8")), -(2**31), 2**31 - 1).astype("i4")
            larger = np.maximum(a.astype("f4"), b.astype("f4")).astype(dtype)
            expected = [a + b, a * b - a, a / b, np.sqrt(abs(a)), larger, a < b, whole]
            kept = is_normal(a, b, a * b, *expected[:3])
            for found, wanted in zip(program.operate(a, b), expected, strict=True):
                self.same(found[kept], wanted[kept])

    def test_totals_are_added_in_f32(self) -> None:
        random = np.random.default_rng(2)
        for program, dtype in programs():
            x, a, b = (random.integers(-3, 9, shape).astype(dtype) for shape in [(5000,), (33, 300), (300, 50)])
            wide = x.astype("f8")
            expected = [
                wide.sum(),
                wide.cumsum(),
                np.sort(wide),
                None,
                a.astype("f8") @ b.astype("f8"),
                np.log2(abs(wide) + 1),
                wide.std(),
            ]
            found = program.primitives(x, a, b)
            self.assertEqual(found[3], wide.argmax())
            for one, wanted in zip(found, expected, strict=True):
                if wanted is not None:
                    self.same(one, wanted.astype(dtype))

    def test_numbers_take_the_type_of_the_arrays(self) -> None:
        for dtype in TYPES.values():
            x = np.arange(6).astype(dtype).reshape(2, 3).T
            self.same(hone.loads("", "cpu")["(a, x) => a * x"](0.1, x), dtype(0.1) * x)


if __name__ == "__main__":
    unittest.main()
