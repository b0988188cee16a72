"""Tests sorts, partitions and singular values on data that their ways of cutting it up find awkward.

HONE_JIT_TYPES, such as "f8 f4 f2 i8 u4 i1", chooses the types of the keys. With several, more is tried for each.
"""

import itertools
import os
import unittest

import hone
import numpy as np
from jit_support import DEVICE, AgainstNumPy, floats, whole
from numpy.testing import assert_array_equal

TYPES = os.environ.get("HONE_JIT_TYPES", "f8").split()


def lines(n, dtype):
    x, k = floats(n), whole(n, below=1 << 62)
    special = np.array([np.nan, np.inf, -np.inf, 0.0, -0.0, 5e-324, 1e308, -1e308])[k % 8]
    nested = (1 << k % 62) + k % 3
    found = [100 * x, np.exp(9 * x), np.sort(x)[::-1], k, k % 5, k % 3000, 0 * k, nested, np.where(k % 9, 7, k)]
    with np.errstate(all="ignore"):
        return [line.astype(dtype) for line in [*found, special, np.where(k % 50, x, special), 1e-320 * (k % 99)]]


class Order(AgainstNumPy):
    def test_sorts_are_stable(self) -> None:
        compiled = hone.jit(lambda x: (np.argsort(x), np.sort(x) if len(TYPES) > 1 else None), device="cpu")
        for dtype in TYPES:
            for shape in [(20000,), (70000,), (3, 700)]:
                for k, line in enumerate(lines(int(np.prod(shape)), dtype)):
                    with self.subTest(dtype=dtype, shape=shape, line=k):
                        x = line.reshape(shape)
                        order, values = compiled(x)
                        assert_array_equal(order, np.argsort(x, kind="stable"))
                        if values is not None:
                            self.assertEqual(values.tobytes(), np.take_along_axis(x, order, -1).tobytes())

    def test_partitions(self) -> None:
        compiled = hone.jit(lambda x, kth: np.argpartition(x, kth), device=DEVICE)
        for dtype, shape in itertools.product(TYPES, [(17000,), (17, 1000)]):
            ranks = itertools.cycle([[shape[-1] // 2], [3, 700], [-1]])
            for k, line in list(enumerate(lines(17000, dtype)))[:: 1 if len(TYPES) > 1 else 5]:
                x, kth = line.reshape(shape), next(ranks)
                with self.subTest(dtype=dtype, shape=shape, line=k):
                    order = compiled(x, np.array(kth))
                    parts = np.split(np.take_along_axis(x, order, -1), [kth[0], kth[0] + 1 or shape[-1]], -1)
                    joined = np.concatenate([np.sort(part, stable=True) for part in parts], -1)
                    assert_array_equal(joined, np.sort(x, stable=True))
                    assert_array_equal(np.sort(order), np.argsort(0 * order, kind="stable"))

    def test_singular_values(self) -> None:
        low = floats(7, 2) @ floats(2, 5)
        awkward = [
            low,
            low.T,
            np.eye(4, k=1),
            np.diag([1.0, 0, 2]) + np.eye(3, k=1),
            0 * low,
            1e-200 * low,
            floats(0, 2),
        ]
        graded = floats(6, 6) * 10.0 ** -np.arange(0, 60, 10)
        many = [1.0 * whole(n, 6, low=-1, below=2) for n in range(1, 9)]
        self.agree(lambda a: np.linalg.svdvals(a), floats(9, 9), *awkward, graded, *many, np.nan * low, tolerance=1e-3)
        self.agree(lambda a: np.linalg.svdvals(a), (floats(2, 3, 4) + 1j * floats(2, 3, 4, seed=1)).astype("c8"))

    def test_repeats(self) -> None:
        self.agree(lambda a, k: (np.repeat(a, k), a.repeat(k, 0)), *[(floats(2, 3), k) for k in (3, 0, 1, 20, -1)])


if __name__ == "__main__":
    unittest.main()
