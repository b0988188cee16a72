"""Holds std:sparse against SciPy's matrices and solvers."""

import unittest
from typing import Any

import numpy as np
import scipy.io
import scipy.sparse
import scipy.sparse.linalg
from support.library import CHOSEN_CASES, EVERY_CASE, Array, LibraryTest, drawn

STRUCTS = {"float64": "Csr", "float32": "CsrF32", "complex64": "CsrC64", "complex128": "CsrC128"}


def skewed(dtype: Any) -> Any:
    """Rows that are empty, short, and longer than several tiles."""
    draw = np.random.default_rng(0)
    lengths = np.concatenate([[0, 0, 7000], draw.zipf(1.7, 300) % 200, np.zeros(4500, int), [2048, 16, 2500, 0]])
    indptr = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)
    indices = draw.integers(0, 900, indptr[-1], np.int32)
    return scipy.sparse.csr_array((drawn(indptr[-1], dtype), indices, indptr), (len(lengths), 900))


def laplacian(side: int) -> Any:
    line = scipy.sparse.diags([-1.0, 2.0, -1.0], [-1, 0, 1], (side, side))
    return scipy.sparse.csr_array(scipy.sparse.kronsum(line, line))


def on_matrix(a: Any, body: str, *more: Array) -> tuple[Any, ...]:
    """The function and the arguments that give the body `a`, and `x` if there is one more."""
    matrix = f"{STRUCTS[a.dtype.name]}(data, indices, indptr, width)"
    function = f"(data, indices, indptr, width{', x' * len(more)}) => {{ let a = {matrix}; return {body}; }}"
    return function, a.data, a.indices, a.indptr, a.shape[1], *more


class SparseTest(LibraryTest):
    source = """import "std:sparse";
        fn dense(a: Csr) -> f64[_, _] { return csr_to_dense(a); }
        fn dense_complex(a: CsrC64) -> c64[_, _] { return csr_to_dense(a); }
        fn same(a: Csr) -> Csr { return a; }"""

    def test_products(self) -> None:
        for device in {*EVERY_CASE, *CHOSEN_CASES}:
            for dtype, shape in [(np.float64, 900), (np.complex64, 900), (np.float32, (900, 19))]:
                with self.subTest(f"{dtype.__name__} {shape} on {device}"):
                    a, x = skewed(dtype), drawn(shape, dtype, 1)
                    self.assert_near(
                        self.call(device, *on_matrix(a, "a @ x", x)),
                        a @ x.astype(np.result_type(dtype, np.longdouble)),
                        16,
                    )
            for shape in [(0, 3), (3, 0), (3, 3)]:
                found = self.call(device, *on_matrix(scipy.sparse.csr_array(shape), "a @ x", np.ones(shape[1])))
                np.testing.assert_array_equal(found, np.zeros(shape[0]))
        a, x = laplacian(4), drawn((3, 16))
        for device in EVERY_CASE:
            self.assert_near(self.call(device, *on_matrix(a, "tabulate(3, i => a @ x[i])", x)), (a @ x.T).T, 4)

    def test_bad_matrices_are_errors(self) -> None:
        for device in {*EVERY_CASE, *CHOSEN_CASES}:
            for field, place, value, cause in [
                ("indices", 5000, 900, "column 900"),
                ("indices", -1, -1, "column -1"),
                ("indptr", 0, 1, "indptr"),
                ("indptr", 200, 2**31 - 1, "indptr"),
                ("indptr", 3000, -7, "indptr"),
                ("indptr", -1, 2**30, "indptr"),
            ]:
                a = skewed(np.float64)
                getattr(a, field)[place] = value
                self.fails(cause, device, *on_matrix(a, "a @ x", np.ones(900)))
        self.fails("size mismatch", "ref", *on_matrix(laplacian(2), "a @ x", np.ones(5)))
        for row, column, cause in [(2, 0, "row 2"), (-1, 0, "row -1"), (0, 3, "column 3")]:
            self.fails(cause, "ref", f"x => csr([{row}], [{column}], x, 2, 3)", np.ones(1))

    def test_building_adds_duplicates(self) -> None:
        rows, columns = np.random.default_rng(1).integers(0, 9, (2, 60), np.int32)
        values = drawn(60)
        wanted = scipy.sparse.coo_array((values, (rows, columns)), (11, 9)).tocsr()
        for device in EVERY_CASE:
            data, indices, indptr, width = self.call(device, "(r, c, v) => csr(r, c, v, 11, 9)", rows, columns, values)
            self.assert_near(data, wanted.data, 2)
            self.assertEqual([list(indices), list(indptr), width], [list(wanted.indices), list(wanted.indptr), 9])
            body = "(csr_to_dense(csr_transpose(a)), csr_diagonal(a), csr_from_dense(csr_to_dense(a)).indptr)"
            found = self.call(device, *on_matrix(wanted, body))
            for ours, theirs in zip(found, [wanted.T.toarray(), wanted.diagonal(), wanted.indptr], strict=True):
                np.testing.assert_array_equal(ours, theirs)

    def test_solvers(self) -> None:
        even = laplacian(12)
        uneven = scipy.sparse.csr_array(even + 0.4 * scipy.sparse.eye(144, k=1) + 0.1j * scipy.sparse.eye(144))
        calls = ["cg(a, x, rtol=1e-10)", "cg(v => a @ v, x, x, 1e-10, M=r => r / csr_diagonal(a))"]
        cases = [(even, call) for call in calls] + [(uneven, "bicgstab(a, x, rtol=1e-10)")]
        for device, (a, call) in [(device, case) for device in EVERY_CASE for case in cases] + [("cpu", cases[0])]:
            for scale in [1, 1e-200]:
                with self.subTest(f"{call} on {device}"):
                    b = drawn(144, a.dtype)
                    x, info = self.call(device, *on_matrix(a, call, b * scale))
                    self.assertEqual(info, 0)
                    self.assertLess(np.linalg.norm(a @ (x / scale) - b), 2e-10 * np.linalg.norm(b))
        b = drawn(144)
        for name in ["cg", "bicgstab"]:
            x, info = self.call("ref", *on_matrix(even, f"{name}(a, x, maxiter=5)", b))
            wanted = getattr(scipy.sparse.linalg, name)(even, b, maxiter=5)
            self.assert_near(x, wanted[0], 100)
            self.assertEqual(info, wanted[1])
            for a, b2, outcome in [
                (np.eye(2), np.zeros(2), 0),
                (np.eye(2), np.ones(2), 0),
                (np.zeros((2, 2)), np.ones(2), -1),
            ]:
                x, info = self.call("ref", f"(a, b) => {name}(a, b)", a, b2)
                self.assertEqual(info, outcome)
                np.testing.assert_allclose(x, a @ b2)

    def test_matrix_market_files(self) -> None:
        a = np.round(drawn((6, 6)) * 2) * (drawn((6, 6), seed=1) > 0)
        z = (a + 1j * a.T).astype(np.complex64)
        for matrix, function, options in [
            (a[:4], "dense", {}),
            (a + a.T, "dense", {"symmetry": "symmetric"}),
            ((a - a.T).astype(int), "dense", {"symmetry": "skew-symmetric"}),
            (1.0 * (a != 0), "dense", {"field": "pattern"}),
            (z + z.conj().T, "dense_complex", {"symmetry": "hermitian"}),
        ]:
            for form in [scipy.sparse.coo_array, np.asarray][: 1 if "field" in options else 2]:
                with self.subTest(f"{options} as {form.__name__}"):
                    scipy.io.mmwrite(self.folder / "a.mtx", form(matrix), comment="a comment", **options)
                    np.testing.assert_array_equal(self.call("ref", function, "a.mtx"), matrix)
        scipy.io.mmwrite(self.folder / "a.mtx", a[:4])
        np.testing.assert_array_equal(self.call("ref", "x => x", "a.mtx"), a[:4])
        for function, output in [("same", "b.mtx"), ("same", "b.mtx.gz"), ("dense", "b.mtx")]:
            self.hone(*self.words("ref", function, ("a.mtx",)), "-o", output)
            np.testing.assert_array_equal(
                scipy.sparse.coo_array(scipy.io.mmread(self.folder / output)).toarray(), a[:4]
            )

    def test_bad_files_are_refused(self) -> None:
        head = "%%MatrixMarket matrix coordinate real general\n"
        self.write("a.mtx", head + "2 2 3\n1 2 1.5\n2 1 1\n1 2 1\n")
        self.assertEqual([list(v) for v in self.call("ref", "same", "a.mtx")[:3]], [[2.5, 1], [1, 0], [0, 1, 2]])
        for content, cause in [
            ("1 1 1\n", "%%MatrixMarket"),
            (head + "2 2 1\n3 1 1.0\n", "a.mtx:3"),
            (head + "2 2 1\n1 0 1.0\n", "a.mtx:3"),
            (head + "2 2 1\n1 1 x\n", "a.mtx:3"),
            (head + "2 2 2\n1 1 1.0\n", "2 entries"),
            (head + "2 2 1\n1 1 1.0\n2 2 1.0\n", "a.mtx:4"),
            (head + "2 2 1000000000000\n", "entries"),
            (head + "3000000000 2 0\n", "2^31"),
            (head.replace("real", "complex") + "1 1 1\n1 1 1 1\n", "complex"),
            (head.replace("general", "symmetric") + "2 3 0\n", "square"),
        ]:
            self.fails(cause, "ref", "dense", self.write("a.mtx", content), status=2)


if __name__ == "__main__":
    unittest.main()
