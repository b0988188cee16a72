"""Holds the library's derivatives, in both modes, against differences."""

import unittest

import numpy as np
from support.library import EVERY_CASE, LibraryTest, drawn

# Of a real matrix `a` and a complex one `z`, both 5 by 4; `s` and `h` are square.
FUNCTIONS = [
    "fft(z, axis=0)",
    "irfft(rfft(a) ** 2, 4)",
    "ifft2(z) * rfft(a, 7)",
    "solve(h, z[1])",
    "inverse(s)",
    'solve_triangular(h, z[1..], "C", unit_diagonal=true)',
    "solve_triangular(s, a[0], lower=true)",
    "solve_tridiagonal(z[0, 1..], z[1], z[2], a[3])",
    "cholesky(h + 20 * eye)",
    "[det(h), slogdet(h).0 * slogdet(s).1]",
    "[det(s - s0 + singular)]",
    "lu(z).1 @ (lu(z).2 ** 2)",
    "lu(transpose(a)).2",
    "qr(z).0 @ (qr(z).1 ** 2)",
    "qr(transpose(a)).1",
    "lstsq(z, a[.., 0])",
    "lstsq(transpose(a), a[0])",
    "abs(eigh(h).1) * eigvalsh(s)",
    "[norm(z), norm(a, 2), norm(a[0], 3), norm(s - s0) ** 2]",
    "csr([0, 2, 2, 0], [1, 3, 0, 1], a[0], 3, 4) @ a[1]",
    'convolve(a, a[0], method="fft")',
    "sosfilt(butter(3, 0.3 + a[0, 0] / 100), a)",
    "segment_sum(a, [1, 0, 1, 1, 2], 3)",
    "segment_max(a[0], [1, 0, 1, 1], 2) * segment_cumsum(a[1], [0, 0, 1, 1])[1..3]",
    "cg(csr_from_dense(s @ transpose(s) + eye), a[4], rtol=1e-14).0",
    "cg(s @ transpose(s) + eye, a[4], solve(s @ transpose(s) + eye, a[4]), rtol=1e-12).0",
    "bicgstab(p => (9 + z[0]) * p + roll(p, 1) * z[1], z[2], rtol=1e-14, M=r => r / (9 + z[0])).0",
    "stft(reshape(a, -1), hann(8) + a[0, 0], 4)",
    "resample_poly(a, 3, 2) + resample(a, 6)",
    "normal(7, iota(4), a[0, 0], a[0, 1])",
]


class RulesTest(LibraryTest):
    source = "".join(f'import "std:{name}";' for name in ["fft", "linalg", "sparse", "signal", "segments", "random"])

    def test_derivatives_match_differences(self) -> None:
        x, direction = drawn((2, 5, 4)), drawn((2, 5, 4), seed=1)
        for device, body in [(device, body) for device in EVERY_CASE for body in FUNCTIONS]:
            function = f"""(x, d) => {{
                let f = v => {{
                  let (a, z, s0) = (v[0], complex(v[0], v[1]), x[0, ..4]);
                  let (s, h, eye) = (a[..4], z[..4], tabulate(4, 4, (i, j) => f64(i == j)));
                  let singular = eye * f64(iota(4) < 3);
                  let y = complex({body});
                  return sum(sin(y.re / 3) + 0.7 * y.im);
                }};
                return ((f(x + 1e-6 * d) - f(x - 1e-6 * d)) / 2e-6, jvp(f, x, d).1, sum(grad(f)(x) * d));
            }}"""
            with self.subTest(f"{body} on {device}"):
                difference, forward, reverse = self.call(device, function, x, direction)
                np.testing.assert_allclose([forward, reverse], difference, rtol=1e-6)

    def test_an_iterative_solver_has_derivatives_of_any_order_without_iterating(self) -> None:
        third = "b => grad(grad(grad(k => sum(cg(p => k * k * p, b, b / 4).0))))(f64(2))"
        np.testing.assert_allclose(self.call("ref", third, np.array([1.0, 2.0])), -2.25)
        at_zero = "b => grad(v => sum(bicgstab(p => 2 * p, v).0))(b)"
        np.testing.assert_allclose(self.call("ref", at_zero, np.zeros(2)), [0.5, 0.5])

    def test_rules_serve_the_kernels_too(self) -> None:
        x = drawn((3, 64), np.float32)
        self.assert_near(self.call("cpu", "x => grad(v => sum(abs(fft(v)) ** 2))(x)", x), 128 * x, 8)
        a, b = drawn((6, 6)), drawn(6, seed=1)
        found = self.call("cpu", "(a, b) => grad(v => sum(solve(v, b)))(a)", a, b)
        self.assert_near(found, -np.outer(np.linalg.solve(a.T, np.ones(6)), np.linalg.solve(a, b)), 200)


if __name__ == "__main__":
    unittest.main()
