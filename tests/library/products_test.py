"""Holds the CPU's products against NumPy's, at sizes around their bands, panels, blocks and steps."""

import os
import unittest
from typing import Any
from unittest import mock

import numpy as np
from support.library import LibraryTest, drawn

# (rows, depth, columns). HONE_PRODUCT_SHAPES adds so many random ones.
SHAPES = [(67, 45, 29), (9, 1100, 850), (150, 530, 203), (1100, 520, 130), (130, 4500, 9), (300, 40, 2)]
EXTRA = np.exp(np.random.default_rng(0).uniform(0, 6.8, (int(os.environ.get("HONE_PRODUCT_SHAPES", "0")), 3)))


def whole(shape: tuple[int, ...], dtype: Any, seed: int) -> Any:
    """Small integers, whose sums are exact in any order."""
    return np.round(drawn(shape, np.complex128 if np.dtype(dtype).kind == "c" else np.float64, seed) * 3).astype(dtype)


class ProductsTest(LibraryTest):
    def each_shape(self, dtype: Any, function: str, wanted: Any, turned: bool = False, count: int = 3) -> None:
        """The shapes after the first three are slower, or take other schedules too."""
        for place, (n, depth, m) in enumerate(SHAPES[:count] + EXTRA.astype(int).tolist()):
            a, b = whole((n, depth), dtype, 1), whole((depth, m), dtype, 2)
            threads = {"HONE_THREADS": "3" if place < count else str((1, 16)[place % 2])}
            with self.subTest(shape=(n, depth, m)), mock.patch.dict(os.environ, threads):
                arguments = (a.T.copy(), b.T.copy()) if turned else (a, b)
                np.testing.assert_array_equal(self.call("cpu", function, *arguments), wanted(a, b))

    def test_plain(self) -> None:
        self.each_shape(np.float64, "(a, b) => a @ b", np.matmul, count=len(SHAPES))

    def test_transposed(self) -> None:
        self.each_shape(np.float32, "(a, b) => transpose(a) @ transpose(b)", np.matmul, turned=True)

    def test_complex(self) -> None:
        self.each_shape(np.complex64, "(a, b) => a @ b", np.matmul)

    def test_a_triangle_of_computed_factors(self) -> None:
        function = """(a, b) => tabulate(len(a), len(b, axis=1), (i, j) =>
            j <= i ? sum(tabulate(len(b), k => k >= j / 2 ? abs(a[i, k]) * b[k, j] : 0)) + 1 : -1)"""

        def wanted(a: Any, b: Any) -> Any:
            k, j = np.indices(b.shape)
            return np.where(np.tri(len(a), b.shape[1], dtype=bool), abs(a) @ np.where(k >= j // 2, b, 0) + 1, -1)

        self.each_shape(np.float64, function, wanted)


if __name__ == "__main__":
    unittest.main()
