"""Tests eigenvalues of general matrices, and what follows from them. HONE_JIT_MATRICES adds so many random ones."""

import os
import unittest

import hone
import numpy as np
import scipy.linalg
from jit_support import DEVICE, AgainstNumPy, floats, whole
from numpy.testing import assert_allclose

PLAIN = [floats(1, 1), floats(2, 2), floats(5, 5), np.tril(floats(4, 4)), np.triu(floats(3, 3)), np.cov(floats(4, 9))]
PLAIN += [floats(4, 4) * 10.0 ** np.subtract.outer(range(0, 16, 4), range(0, 16, 4)), 1e200 * floats(3, 3)]
AWKWARD = [np.roll(np.eye(4), 1, 0), np.eye(5, k=1), np.zeros((2, 2)), np.ones((3, 3)), floats(0, 0)]
for seed in range(int(os.environ.get("HONE_JIT_MATRICES", "0"))):
    size = seed % 12 + 1
    AWKWARD += [floats(size, size, seed=seed), 1.0 * whole(size, size, low=-1, below=2, seed=seed)]


class Eigen(AgainstNumPy):
    def test_values_come_in_numpys_order_and_type(self) -> None:
        self.agree(lambda a: np.linalg.eigvals(a), *PLAIN, np.full((2, 2), np.nan), floats(2, 3))

    def test_vectors(self) -> None:
        compiled = hone.jit(lambda a: np.linalg.eig(a), device=DEVICE)
        for a in [*PLAIN[:6], *AWKWARD, *[x + 1j * x.T**2 for x in [PLAIN[2], *AWKWARD]]]:
            with self.subTest(a):
                values, vectors = compiled(a)
                assert_allclose(a @ vectors, vectors * values, atol=1e-11)
                assert_allclose(np.linalg.norm(vectors, axis=0), 1)
                assert_allclose(np.poly(values), np.poly(np.linalg.eigvals(a)), 1e-8, 1e-8)

    def test_code_that_expects_real_values(self) -> None:
        def leading(a):
            values = np.linalg.eigvals(a)
            return np.argmax(values), [abs(v) for v in values]

        self.agree(leading, PLAIN[5])
        self.assertRaisesRegex(NotImplementedError, "complex", hone.jit(leading, device=DEVICE), AWKWARD[0])

    def test_their_kin(self) -> None:
        self.agree(lambda a: scipy.linalg.sqrtm(a), PLAIN[5], PLAIN[2], floats(3, 3) + 4 * np.eye(3))
        self.agree(lambda a: scipy.linalg.hessenberg(a, calc_q=True), PLAIN[2])
        self.agree(lambda p: np.poly(np.roots(p)), floats(5), np.array([0, 1, -3, 2, 0.0]))


if __name__ == "__main__":
    unittest.main()
