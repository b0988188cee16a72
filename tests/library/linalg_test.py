"""Holds std:linalg's residuals to a small multiple of LAPACK's, also for nearly or wholly singular matrices."""

import unittest
from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.linalg
from support.library import CHOSEN_CASES, EVERY_CASE, NAMED, Array, LibraryTest, drawn, wide

MULTIPLE = 4


def adjoint(a: Array) -> Array:
    return a.conj().swapaxes(-1, -2)


def by_lapack(a: Array, b: Array) -> Array:
    """In the arrays' own precision, where NumPy's solver always takes doubles."""
    return scipy.linalg.lu_solve(scipy.linalg.lu_factor(a), b)


def conditioned(rows: int, columns: int, dtype: Any, definite: bool = False) -> Array:
    """With singular values from 1 down to near the type's rounding error."""
    inner = min(rows, columns)
    u, v = (np.linalg.qr(wide(drawn((size, inner), dtype, seed)))[0] for seed, size in enumerate([rows, columns]))
    values = np.geomspace(1, 1000 * np.finfo(dtype).eps, inner)
    return (u * values @ adjoint(u if definite else v)).astype(dtype)


def cases(compiled: list[tuple[int, Any]]) -> Iterator[tuple[str, int, Any]]:
    """A device, a size and a type. The sizes lie on both sides of those at which the method changes."""
    every = [(1, np.float64), (3, np.complex64), (8, np.float32), (9, np.complex128), (70, np.float64)]
    yield from ((device, n, dtype) for device in EVERY_CASE for n, dtype in every)
    larger = [(64, np.float32), (200, np.complex64), (517, np.float64)] if NAMED else compiled
    yield from ((device, n, dtype) for device in CHOSEN_CASES for n, dtype in larger if device != "ref")


class LinalgTest(LibraryTest):
    source = 'import "std:linalg";'

    def assert_as_small(self, residual: Array, of_lapack: Array, size: float, dtype: Any) -> None:
        bound = MULTIPLE * max(np.linalg.norm(of_lapack.ravel()), np.finfo(dtype).eps * size)
        self.assertLessEqual(np.linalg.norm(residual.ravel()), bound)

    def assert_solves(self, a: Array, x: Array, b: Array, of_lapack: Array) -> None:
        self.assertEqual((x.shape, x.dtype), (of_lapack.shape, a.dtype))
        size = np.linalg.norm(a, 2) * np.linalg.norm(wide(of_lapack))
        self.assert_as_small(wide(a) @ x - b, wide(a) @ of_lapack - b, size / 2, a.dtype)

    def test_solve(self) -> None:
        for device, n, dtype in cases([(150, np.float64)]):
            for a in [drawn((n, n), dtype), conditioned(n, n, dtype), np.eye(n, dtype=dtype)[::-1].copy()]:
                with self.subTest(f"{a.dtype}{a.shape} on {device}"):
                    b = drawn((n, 3), dtype, 1)
                    self.assert_solves(a, self.call(device, "(a, b) => solve(a, b)", a, b), b, by_lapack(a, b))

    def test_cholesky(self) -> None:
        for device, n, dtype in cases([(150, np.float32)]):
            with self.subTest(f"{n} of {dtype.__name__} on {device}"):
                a = conditioned(n, n, dtype, definite=True)
                # The upper triangle is not read.
                found = self.call(device, "a => cholesky(a)", a + np.triu(np.full_like(a, np.nan), 1))
                np.testing.assert_array_equal(np.triu(found, 1), 0)
                ours, theirs = (
                    np.tril(wide(f) @ adjoint(f) - a) for f in [found, scipy.linalg.cholesky(a, lower=True)]
                )
                self.assert_as_small(ours, theirs, np.linalg.norm(a), dtype)

    def test_lu_pivots_as_lapack_does(self) -> None:
        shapes = [(5, 5), (7, 3), (3, 7), (70, 70), (140, 66), (66, 140)]
        for device, shape in [(device, shape) for device in EVERY_CASE for shape in shapes]:
            with self.subTest(f"{shape} on {device}"):
                a = drawn(shape)
                a[:, 1] = 0
                for found, wanted in zip(self.call(device, "a => lu(a)", a), scipy.linalg.lu(a), strict=True):
                    self.assert_near(found, wanted, 200)
        a, b = drawn((2, 9, 9)), drawn((2, 9), seed=1)
        order, lower, upper = self.call("ref", "a => lu(a, p_indices=true)", a[0])
        self.assert_near(lower[order] @ upper, a[0], 4)
        wanted = np.linalg.solve(a, b[..., None])[..., 0]
        self.assert_near(self.call("ref", "(a, b) => lu_solve(lu_factor(a), b)", a, b), wanted, 200)

    def test_triangular_systems(self) -> None:
        options = [("N", False, False), ("N", True, True), ("T", True, False), ("C", False, False)]
        for device, n, dtype in cases([]):
            for (trans, lower, unit), shape in list(zip(options, [n, (n, 5), n, (n, 2)], strict=True))[
                : 2 if n > 99 else 4
            ]:
                with self.subTest(f"{n} of {dtype.__name__}, {trans} {lower} on {device}"):
                    a, b = drawn((n, n), dtype) / n**0.5 + np.eye(n, dtype=dtype), drawn(shape, dtype, 1)
                    call = f'(a, b) => solve_triangular(a, b, "{trans}", lower={lower}, unit_diagonal={unit})'
                    x = self.call(device, call.replace("True", "true").replace("False", "false"), a, b)
                    wanted = scipy.linalg.solve_triangular(a, b, trans, lower, unit)
                    t = np.tril(a) if lower else np.triu(a)
                    if unit:
                        np.fill_diagonal(t, 1)
                    self.assert_solves({"N": t, "T": t.T, "C": adjoint(t)}[trans], x, b, wanted)

    def test_tridiagonal_systems(self) -> None:
        function = "(l, d, u, b) => solve_tridiagonal(l, d, u, b)"
        for device, n, dtype in cases([]):
            with self.subTest(f"{n} of {dtype.__name__} on {device}"):
                (below, diagonal, above), b = drawn((3, n), dtype), drawn((n, 2), dtype, 1)
                diagonal[1::3] = 0
                a = np.diag(below[1:], -1) + np.diag(diagonal) + np.diag(above[:-1], 1)
                self.assert_solves(a, self.call(device, function, below, diagonal, above, b), b, by_lapack(a, b))
        for device in EVERY_CASE:
            diagonals, b, ones = drawn((4, 6)) + 5, drawn((4, 6), seed=1), np.ones(5)
            a = diagonals[..., None] * np.eye(6) + np.diag(ones, 1) + np.diag(2 * ones, -1)
            wanted = np.linalg.solve(a, b[..., None])[..., 0]
            self.assert_near(self.call(device, function, 2 * ones, diagonals, ones, b), wanted, 8)
            self.fails("singular", device, function, np.ones(1), np.ones(2), np.ones(1), np.ones(2))
            self.fails("size mismatch", device, function, np.ones(1), np.ones(3), np.ones(2), np.ones(3))

    def test_inverse_and_determinant(self) -> None:
        for device, n, dtype in cases([]):
            with self.subTest(f"{n} of {dtype.__name__} on {device}"):
                a = drawn((2, n, n), dtype) / n**0.5 * 1.6
                inverse, det, sign, size = self.call(device, "a => (inverse(a), det(a), slogdet(a).0, slogdet(a).1)", a)
                self.assert_solves(a[1], inverse[1], np.eye(n), scipy.linalg.inv(a[1]))
                for found in [det, sign * np.exp(size)]:
                    self.assert_near(found, np.linalg.det(wide(a)), 8 * np.linalg.cond(a).max())
        for device in EVERY_CASE:
            self.assertEqual(self.call(device, "a => det(a)", np.array([[1, 2], [2, 4]])), 0)
            self.assert_near(self.call(device, "a => det(a)", np.diag([1e60] * 8 + [1e-60] * 8)), np.float64(1), 16)
            self.assert_near(self.call(device, "a => det(a)", np.diag([1e300] * 8 + [1e-300] * 8)), np.float64(1), 16)

    def test_qr(self) -> None:
        for device, n, dtype in cases([]):
            deficient = np.repeat(drawn((n + 4, n), dtype)[:, ::2], 2, axis=1)
            for a, mode in [
                (conditioned(n + 4, n, dtype), "reduced"),
                (deficient, "complete"),
                (deficient.T, "reduced"),
            ]:
                with self.subTest(f"{a.dtype}{a.shape} on {device}"):
                    q, r = self.call(device, f'a => qr(a, mode="{mode}")', a)
                    u, t = scipy.linalg.qr(a, mode="economic" if mode == "reduced" else "full")
                    np.testing.assert_array_equal(np.tril(r, -1), np.zeros_like(t))
                    self.assert_as_small(wide(q) @ r - a, wide(u) @ t - a, np.linalg.norm(a), dtype)
                    one = np.eye(u.shape[1])
                    self.assert_as_small(adjoint(wide(q)) @ q - one, adjoint(wide(u)) @ u - one, 1, dtype)
        for scale in [1, 1e200, 1e-200]:
            a = drawn((2, 5, 3))
            self.assert_near(self.call("ref", 'a => qr(a, mode="r")', a * scale) / scale, np.linalg.qr(a, "r"), 8)

    def test_least_squares(self) -> None:
        for device, n, dtype in cases([]):
            full = drawn((n + 5, n), dtype)
            for a in [full, full.T, np.repeat(full[:, ::2], 2, axis=1), 0 * full]:
                with self.subTest(f"{a.dtype}{a.shape} on {device}"):
                    b = drawn(len(a), dtype, 1)
                    wanted = np.linalg.lstsq(wide(a), wide(b), rcond=1e-6)[0]
                    self.assert_near(self.call(device, "(a, b) => lstsq(a, b)", a, b), wanted, 20 * n)
        a = np.vander(np.linspace(0, 1, 40), 12)
        b = a @ np.ones(12)
        self.assert_solves(a, self.call("ref", "(a, b) => lstsq(a, b)", a, b), b, np.linalg.lstsq(a, b, rcond=None)[0])

    def test_eigenvalues(self) -> None:
        for device, n, dtype in cases([]):
            x, beside = drawn((n, n), dtype), np.eye(n, k=1)
            wilkinson = np.diag(abs(np.arange(n) - n // 2)) + beside + beside.T
            graded = conditioned(n, n, dtype, definite=True)
            batch = np.stack([x + adjoint(x), graded + adjoint(graded), wilkinson, np.ones((n, n)), 0 * x]).astype(
                dtype
            )
            for a, w, v in zip(batch, *self.call(device, "a => eigh(a)", batch), strict=True):
                with self.subTest(f"{n} of {dtype.__name__} on {device}"):
                    values, vectors = scipy.linalg.eigh(a, driver="ev")
                    self.assert_near(w, np.linalg.eigvalsh(wide(a)), 4 + n / 2)
                    ours, theirs = wide(a) @ v - wide(v) * w, wide(a) @ vectors - wide(vectors) * values
                    self.assert_as_small(ours, theirs, np.linalg.norm(a), dtype)
                    ours, theirs = (adjoint(wide(u)) @ u - np.eye(n) for u in [v, vectors])
                    self.assert_as_small(ours, theirs, n, dtype)
        for device in EVERY_CASE:
            a = drawn((6, 6))
            found = self.call(device, 'a => eigvalsh(a, UPLO="U")', a * 1e300)
            self.assert_near(found / 1e300, np.linalg.eigvalsh(a, "U"), 8)
            a[3, 2] = np.nan
            self.assertTrue(np.isnan(self.call(device, "a => eigvalsh(a)", a)).all())

    def test_norms(self) -> None:
        x = drawn((3, 4, 5), np.complex128)
        calls = ["norm(x)", "norm(x, axis=1)", "norm(x[0], 2)", "norm(x[0, 0], 3)", 'norm(x, "fro", (0, 2), True)']
        calls += [f"norm(x, {order}, axis={axis})" for order in ["1", "2", "inf", "-inf"] for axis in [-1, (2, 0)]]
        calls += ['norm(x, "nuc", (2, 0))', "norm(x, -2, (0, 1))"]
        for device in EVERY_CASE:
            found = self.call(device, f"x => ({', '.join(calls).replace('True', 'true')})", x)
            for call, value in zip(calls, found, strict=True):
                with self.subTest(f"{call} on {device}"):
                    self.assert_near(value, eval(call, {"norm": np.linalg.norm, "inf": np.inf, "x": x}), 8)
            for dtype, far in [(np.float32, 1e37), (np.float64, 1e307)]:
                rows = (np.array([[3, 4]]) * [[far], [1 / far], [1], [0]]).astype(dtype)
                found = self.call(device, "x => norm(x, axis=1)", rows)
                np.testing.assert_allclose(found, [5 * far, 5 / far, 5, 0], rtol=4 * np.finfo(dtype).eps)

    def test_batches_and_lambdas(self) -> None:
        a, b = drawn((3, 11, 4, 4)) + 3 * np.eye(4), drawn((3, 11, 4), seed=1)
        each = np.linalg.solve(a, b[..., None])[..., 0]
        for device in {*EVERY_CASE, *CHOSEN_CASES}:
            found = self.call(device, "(a, b) => tabulate(len(a), i => 2 * solve(a[i], b[i]))", a[0], b[0])
            self.assert_near(found, 2 * each[0], 50)
        for device in EVERY_CASE:
            function = "(a, b) => solve(a, b)"
            self.assert_near(self.call(device, function, a, b), each, 50)
            self.assert_near(self.call(device, function, a, b[0, 0]), np.linalg.inv(a) @ b[0, 0], 50)
            self.assert_near(self.call(device, function, a[0, 0], a[1] * 1j), np.linalg.solve(a[0, 0], a[1] * 1j), 50)
            self.assertEqual(self.call(device, function, a[0, :0], b[0, :0]).shape, (0, 4))
            for call in ["inverse(a)", "cholesky(a)", "qr(a).0", "eigh(a).1", "lu(a).1"]:
                self.assertEqual(self.call(device, f"a => {call}", np.zeros((0, 0))).shape, (0, 0))

    def test_errors_say_what_is_wrong(self) -> None:
        for device, n in [(device, n) for device in EVERY_CASE for n in [3, 20, 70]]:
            a = np.eye(n)
            a[n - 2, n - 2] = 0
            self.fails(f"the matrix is singular: pivot {n - 2} is zero", device, "a => inverse(a)", a)
            self.fails("singular", device, "a => solve_triangular(a, a[0])", a)
            self.fails("matrix 1 of the batch is singular", device, "a => solve(a, a)", np.stack([a + np.eye(n), a]))
            for a[n - 2, n - 2] in [0, -1, np.nan]:
                self.fails(f"not positive definite: pivot {n - 2}", device, "a => cholesky(a)", a)
        self.fails("square matrix, but is given one of 2 by 3", "ref", "a => det(a)", np.ones((2, 3)))
        self.fails("size mismatch in `solve`", "ref", "(a, b) => solve(a, b)", np.eye(2), np.ones(3))
        self.fails("`cholesky` takes a matrix", "ref", "a => cholesky(a)", np.ones(3), status=2)


if __name__ == "__main__":
    unittest.main()
