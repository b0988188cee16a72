"""Holds each of NumPy's functions that `hone.jit` knows against NumPy."""

import cmath
import functools
import itertools
import math
import operator
import unittest

import numpy as np
import scipy.linalg
import scipy.special
from jit_support import AgainstNumPy, floats, whole
from numpy.lib.stride_tricks import as_strided, sliding_window_view
from scipy.signal import convolve2d
from scipy.spatial.distance import cdist

V, W, M, T = floats(7), floats(7, seed=1), floats(4, 5), floats(2, 3, 4)
K, J = whole(9), whole(4, 5, low=-5)
S = floats(4, 4) + 4 * np.eye(4)
Z = V + 1j * W
HOLES = np.where(J > 2, np.nan, M)
TYPES = ["?", "i1", "u1", "i4", "i8", "u8", "f4", "f8"]
SPECIAL = np.array([0.0, -0.0, 1, -1, 2.5, -2.5, 7, np.inf, -np.inf, np.nan])


class Elements(AgainstNumPy):
    def test_operators_promote_and_round_alike(self) -> None:
        def arithmetic(a, b):
            return a + b, a * b, a / b, a // b, a % b, a < b, a == b, a >= b, np.maximum(a, b), np.fmod(a, b)

        def with_python(a, k, x):
            return a + k, a * x, k // a, a % k, a > k, a > -300, a / k, a**2, np.where(a > 1, a, k), np.minimum(a, x)

        values = np.array([0, 1, 3, 100, -1, -7, -128])
        pairs = itertools.combinations_with_replacement(TYPES, 2)
        self.agree(arithmetic, *((values.astype(p)[:, None], values.astype(q)) for p, q in pairs))
        self.agree(arithmetic, (SPECIAL[:, None], SPECIAL))
        self.agree(with_python, *((values.astype(p), k, 0.5) for p in TYPES for k in (3, -2, 300)))

    def test_bits(self) -> None:
        def bits(a, b):
            return a & b, a | b, a ^ b, ~a, a << b, a >> b, a << 2, a >> 1, -a, abs(a), np.gcd(a, b), np.lcm(a, b)

        values = np.array([0, 1, 3, 9, 70, 100, -1, -7])
        self.agree(bits, *((values.astype(p)[:, None], values.astype(p)) for p in ["i1", "u2", "i8"]))
        self.agree(lambda x: (x.view(np.int64) >> 52, np.bitwise_count(x.view("u8"))), V)

    def test_functions_of_floats(self) -> None:
        def one(x):
            names = np.sin, np.tan, np.arcsin, np.arccosh, np.tanh, np.exp, np.expm1, np.log, np.log2, np.log1p, np.sqrt
            more = np.cbrt, np.sign, np.floor, np.rint, np.trunc, np.isnan, np.isinf, np.signbit, np.degrees, np.square
            return [f(x) for f in names + more], np.round(x, 1), np.nan_to_num(x), np.modf(x), np.sinc(x), x**0.5, x**-1

        def two(x, y):
            names = (
                np.arctan2,
                np.hypot,
                np.copysign,
                np.logaddexp,
                np.fmax,
                np.fmin,
                np.heaviside,
                np.power,
                np.isclose,
            )
            return [f(x, y) for f in names], np.logical_xor(x, y), np.clip(x, y, 2), np.divmod(x, y)

        self.agree(one, V, SPECIAL, V.astype("f4"), K + 0.0)
        self.agree(two, (SPECIAL[:, None], SPECIAL), (V.astype("f4"), 0.5))
        self.agree(lambda x: (scipy.special.erf(x), scipy.special.expit(x), scipy.special.logsumexp(x, 1)), M)
        self.agree(
            lambda x: (scipy.special.softmax(x, -1), scipy.special.gammaln(x), np.ldexp(x, 3), np.unwrap(3 * x)), M
        )

    def test_complex_numbers(self) -> None:
        def parts(z, x):
            z.real *= 2
            z.imag[1:] = x[:-1]
            return z * x, z / (x + 1j), abs(z), np.angle(z), z.conj(), np.exp(z), z**2, z.sum(), np.vdot(z, z), z.std()

        self.agree(parts, (Z, V), (Z.astype("c8"), V.astype("f4")))
        self.agree(lambda z, x: (z * x + 1, complex(x, 2), abs(z), z.real, z.conjugate(), cmath.exp(z)), (1 + 2j, 0.5))

    def test_out_and_where(self) -> None:
        def into(a, b):
            np.add(a, 1, out=b)
            np.multiply(a, a, a)
            np.divide(a, b, out=a, where=b > 1)
            np.clip(b, 0, 1, out=b)
            np.sum(a, axis=0, out=b[0])
            np.copyto(a, 5, where=a < 0.3)

        self.agree(into, (M, M + 1))
        self.agree(lambda k: np.add(k, 0.5, out=k), K, raises=True)

    def test_python_numbers(self) -> None:
        def of_integers(a, b):
            return (
                a // b,
                a % b,
                a / b,
                a**3,
                a >> 1,
                a << 3,
                a & b,
                a ^ b,
                -a,
                abs(a),
                min(a, b),
                divmod(a, b),
                math.gcd(a, b),
            )

        def of_floats(x, y):
            rounded = int(x), round(x), round(x, 2), math.floor(x), math.ceil(x), float(int(y))
            return (
                rounded,
                x // y,
                x % y,
                x**2,
                max(x, y),
                math.sqrt(y),
                math.log(y, 2),
                math.hypot(x, y),
                math.atan2(x, y),
            )

        self.agree(of_integers, (7, 2), (-7, 2), (7, -2), (0, 5), (3, 0))
        self.agree(of_floats, (2.5, 2.0), (-2.675, 0.5), (1.005, 3.0), (1.0, 0.0), (1.0, -1.0), (math.nan, 1.0))
        self.agree(
            lambda n: (math.factorial(n), math.comb(n, 3), math.isqrt(n), pow(n, 77, 101), n.bit_length()), 12, 0
        )
        self.agree(lambda x: (math.exp(x), math.gamma(x), math.isclose(x, 2.5), 2**-x), 2.5, -0.5, 1000.0)


class Arrays(AgainstNumPy):
    def test_creation(self) -> None:
        self.agree(
            lambda n: (np.zeros((n, 2)), np.ones(n, int), np.full((2, n), 1.5), np.eye(n, 4, 1), np.tri(n)), 3, 0, -1
        )
        self.agree(lambda n: (np.arange(n), np.arange(n, 1, -2), np.arange(0, 1, 0.1), np.arange(n, dtype="f4")), 6, 0)
        self.agree(
            lambda n: (np.linspace(0, 1, n), np.linspace(1, 2, n, False), np.logspace(0, 2, n), np.geomspace(1, 9, n)),
            5,
            1,
            0,
        )
        self.agree(
            lambda a: (np.zeros_like(a), np.full_like(a, 2.5), np.array([a, 2 * a]), np.array([[1, a[0]], [2, 3]])),
            V,
            K,
        )
        self.agree(
            lambda a, b: (np.meshgrid(a, b), np.meshgrid(a, b, indexing="ij"), np.r_[0, a, 1:3], np.c_[a, a]), (V, K)
        )
        self.agree(
            lambda n: (
                np.mgrid[:n, 1:4],
                np.ogrid[:n, 0:1:3j],
                np.indices((n, 2)),
                np.fromfunction(lambda i, j: i * j, (n, 2)),
            ),
            3,
        )
        self.agree(
            lambda v, m: (np.diag(v), np.diag(v, -1), np.diag(m, 1), np.triu(m, 1), np.tril(m), np.vander(v, 3)), (V, M)
        )
        self.agree(
            lambda n: (np.triu_indices(n, 1), np.hanning(n), np.hamming(n), np.blackman(n), np.bartlett(n)), 5, 1
        )

    def test_shapes(self) -> None:
        self.agree(
            lambda t: (t.reshape(-1, 4), t.reshape(4, 6, order="F"), t.T.ravel(), t.flatten(), t.transpose(1, 0, 2)), T
        )
        self.agree(
            lambda t: (np.moveaxis(t, 0, -1), t.swapaxes(0, 1), np.expand_dims(t, (0, 2)), t[:1].squeeze(), t.mT), T
        )
        self.agree(
            lambda m: (
                np.flip(m),
                np.fliplr(m),
                np.rot90(m),
                np.rot90(m, 3),
                np.roll(m, 2),
                np.roll(m, (1, -2), (0, 1)),
            ),
            M,
        )
        self.agree(
            lambda m: (
                np.tile(m, 2),
                np.tile(m[0], (2, 2)),
                np.repeat(m, 2, 1),
                m[0].repeat([1, 0, 2, 1, 3]),
                np.resize(m, (3, 9)),
            ),
            M,
        )
        self.agree(
            lambda m: (np.vstack([m, m[0]]), np.hstack((m, m)), np.dstack((m, m)), np.column_stack((m, m[:, 0]))), M
        )
        self.agree(
            lambda m, k: (np.stack((m, k), -1), np.concatenate([m, k], 1), np.append(m, 1), np.block([[m, k], [k, m]])),
            (M, J),
        )
        self.agree(
            lambda m: (np.split(m, 2), np.array_split(m, 3, 1), np.hsplit(m, [1, 3]), np.delete(m, [0, -1], 1)), M
        )
        self.agree(
            lambda v: (
                np.insert(v, 2, 9),
                np.insert(v, [1, 1, 5], [7, 8, 9]),
                np.broadcast_to(v, (2, 7)),
                np.atleast_2d(v),
            ),
            V,
        )
        self.agree(
            lambda m: [np.pad(m, (1, 2), mode) for mode in ("constant", "edge", "wrap", "reflect", "symmetric")], M
        )
        self.agree(
            lambda m: (np.pad(m, ((0, 1), (2, 0)), constant_values=(1, 2)), np.pad(m[0], 2, constant_values=7)), M
        )
        self.agree(
            lambda m: (sliding_window_view(m, (2, 3)).sum((2, 3)), sliding_window_view(m[0], 2), m.diagonal(-1)), M
        )
        self.agree(lambda m: m.reshape(3, -1), M, raises=True)

    def test_picking(self) -> None:
        self.agree(
            lambda t, k: (t[k, :, k], t[:, k, k], t[..., k], t[0, :, k], t[k[:, None], k], t[:, None, k]),
            (T, np.array([1, -2])),
        )
        self.agree(
            lambda m: (m[m > 0], m[m[:, 0] > 0], m[:, m[0] > 0], m[[0, 2]], m[np.ix_([0, 1], [2, 4])], m.flat[3]), M
        )
        self.agree(lambda m: (np.nonzero(m > 0), np.argwhere(m > 0), np.flatnonzero(m > 0), np.where(m[0] > 0)), M)
        self.agree(
            lambda m: (np.take(m, [1, 22], mode="wrap"), np.take_along_axis(m, m.argsort(1), 1), np.extract(m > 0, m)),
            M,
        )
        self.agree(
            lambda m, k: (
                np.select([m > 1, m < 0], [m, 2.0], -1),
                np.choose(k % 2, [m, k]),
                np.unravel_index(m.argmax(), m.shape),
            ),
            (M, J),
        )

        def putting(m, k):
            m[k % 4, k % 5] += 1
            m[m[:, 0] > 0] = m[0]
            m[1:, [0, -1]] = 7
            m.T[2, k[:2] % 4] = -1, -2
            np.fill_diagonal(m, 3)
            np.add.at(m, (k % 4, k % 3), 0.5)
            np.maximum.at(m[0], k % 5, k)
            np.put(m, [0, 7], [1, 2])
            m.flat[::6] = 9
            m[m < 0] *= -2
            m[1].sort()

        self.agree(putting, (M, K))

    def test_reductions(self) -> None:
        def totals(a):
            return [
                (f(a), f(a, 0), f(a, axis=-1, keepdims=True))
                for f in (np.sum, np.prod, np.max, np.mean, np.std, np.any, np.argmin)
            ]

        self.agree(totals, T, J.astype("i1"), J.astype("u1"), J > 0, V.astype("f4"), np.zeros((0, 2)))
        self.agree(
            lambda t: (t.sum((0, 2)), t.var(1, ddof=1), t.min(initial=-9), t.sum(where=t > 0), np.ptp(t, 0), t.all(1)),
            T,
        )
        self.agree(
            lambda m: (m.cumsum(), m.cumsum(0), m.cumprod(1), np.maximum.accumulate(m), np.add.reduceat(m, [0, 2])),
            M,
            J,
        )
        self.agree(
            lambda k: (
                np.bitwise_xor.reduce(k),
                np.subtract.outer(k, k),
                np.count_nonzero(k),
                np.average(k, weights=k),
            ),
            K,
        )
        self.agree(
            lambda m: (m[m > 0].sum(), m[m > 0].mean(), (m[m > 0] ** 2).max(), m[m > 0].std(), len(m[m > 0])),
            M,
            -abs(M),
        )
        self.agree(
            lambda m: [
                (f(m), f(m, 1)) for f in (np.nansum, np.nanmean, np.nanmax, np.nanstd, np.nanmedian, np.nanargmin)
            ],
            HOLES,
        )

    def test_statistics(self) -> None:
        self.agree(
            lambda m: (np.median(m), np.median(m, 1), np.percentile(m, 30), np.quantile(m, [0, 0.4, 1], 0)),
            M,
            J,
            HOLES,
            M.astype("f4"),
        )
        self.agree(lambda m, v: (np.cov(m), np.cov(m, rowvar=False), np.cov(v), np.corrcoef(v, v**2)), (M, V))
        self.agree(
            lambda v: (np.histogram(v), np.histogram(v, 4, (-1, 1), True), np.histogram(v, [-1, 0, 2], weights=v)),
            V,
            K,
            np.ones(3),
        )
        self.agree(
            lambda v, w: (np.histogram2d(v, w, 3), np.digitize(v, [-1, 0, 1]), np.digitize(v, [1, 0], True)), (V, W)
        )
        self.agree(
            lambda k: (np.bincount(k), np.bincount(k, k / 2, 12), np.unique(k, True, True, True), np.isin(k, [1, 2])),
            K,
            K[:1],
        )
        self.agree(
            lambda k, j: (np.union1d(k, j), np.intersect1d(k, j), np.setdiff1d(k, j), np.lexsort((k, k % 2))), (K, J)
        )
        self.agree(
            lambda m: (np.sort(m, 0), np.argsort(m, None), np.searchsorted(np.sort(m[0]), m), np.partition(m[0], 2)[2]),
            M,
        )

    def test_signals(self) -> None:
        self.agree(
            lambda m: (np.diff(m), np.diff(m, 2, 0), np.diff(m[0], prepend=0), np.gradient(m, 0.5), np.trapezoid(m)),
            M,
            J,
        )
        self.agree(
            lambda v, x: (np.gradient(v, x), np.interp(v, x, v), np.polyval([1, 2, 3], v), np.polyfit(x, v, 2)),
            (V, np.sort(W)),
        )

        def sliding(a, b):
            return [(np.convolve(a, b, mode), np.correlate(a, b, mode)) for mode in ("full", "same", "valid")]

        self.agree(sliding, (V, W[:3]), (V, W[:4]), (V[:4], W), (K[:3], K), (Z, Z[:2]))

    def test_transforms(self) -> None:
        fft = np.fft
        self.agree(
            lambda v: (fft.fft(v), fft.ifft(v, 4, norm="ortho"), fft.irfft(fft.rfft(v), 7), fft.fftfreq(len(v), 0.1)), V
        )
        self.agree(lambda m: (fft.fftshift(fft.fft2(m)), fft.irfft2(fft.rfft2(m)), fft.fft(m, axis=0)), M.astype("f4"))

    def test_products(self) -> None:
        self.agree(
            lambda m, v: (
                m @ v[:5],
                v[:4] @ m,
                v @ v,
                m.dot(m.T),
                np.outer(v, v),
                np.inner(m, m),
                np.kron(m, v),
                m.trace(),
            ),
            (M, V),
            (J, K),
        )
        self.agree(
            lambda t, m: (
                t @ m,
                t[:1] @ t.mT,
                np.dot(m.T[:, :3], t),
                np.tensordot(t, m, 1),
                np.cross(t, t[0], axis=-2),
            ),
            (T, M),
        )
        self.agree(
            lambda t, s: (np.einsum("ijk,kl", t, s), np.einsum("ii", s), np.einsum("...k,...k->...", t, t[:1])), (T, S)
        )
        self.agree(lambda m: m @ m, M, raises=True)

    def test_linear_algebra(self) -> None:
        la = np.linalg
        self.agree(
            lambda s, m: (
                la.solve(s, m),
                la.solve(s, m[:, 0]),
                la.inv(s),
                la.det(s),
                la.slogdet(s),
                la.cholesky(s @ s.T),
            ),
            (S, M),
            (S * 0, M),
        )
        self.agree(
            lambda s: (
                la.eigvalsh(s),
                abs(la.eigh(s).eigenvectors),
                abs(la.qr(s)[1]),
                la.matrix_power(s, 5),
                la.cond(s),
            ),
            S,
        )
        self.agree(
            lambda m, v: (la.lstsq(m.T, v[:5]), la.pinv(m), scipy.linalg.solve_triangular(m[:, :4], v[:4], lower=True)),
            (M, V),
        )
        self.agree(
            lambda m: (
                [la.norm(m, k) for k in (None, 1, 2, np.inf, "fro")],
                [la.norm(m, k, 1) for k in (0, 1, 3, np.inf)],
            ),
            M,
        )

    def test_singular_values(self) -> None:
        def rebuilt(a):
            u, s, vh = np.linalg.svd(a)
            k = len(s)
            return s, u[:, :k] * s @ vh[:k], u.T.conj() @ u, vh @ vh.T.conj(), np.linalg.matrix_rank(a)

        graded = np.linalg.qr(floats(7, 7))[0] * np.logspace(0, -10, 7) @ np.linalg.qr(floats(7, 7, seed=1))[0]
        self.agree(rebuilt, M.T, M, graded, np.outer(V, W[:5]), np.zeros((3, 2)), M.T + 1j * J.T)

    def test_rarer_functions(self) -> None:
        self.agree(
            lambda x: (np.nextafter(x, 1) - x, np.frexp(x), scipy.special.gamma(x), np.nanpercentile(x, 40)),
            V,
            SPECIAL[:7],
            V.astype("f4"),
        )
        self.agree(lambda k: (np.trim_zeros(k), np.polyder(k), np.matmul(k, k)), np.array([0, 0, 3, 0, 1, 0]), K * 0)
        self.agree(
            lambda m: (
                [convolve2d(m, m[:2, :3], mode, "wrap") for mode in ("full", "same", "valid")] + [cdist(m, m[:2])]
            ),
            M,
        )

    def test_strides_and_pieces(self) -> None:
        self.agree(lambda m: as_strided(m, (3, 4, 2, 2), m.strides * 2).sum((2, 3)), M)
        self.agree(lambda t: (np.rollaxis(t, 2), np.asfortranarray(t), np.gradient(t[0], 0.5, edge_order=2)), T)
        self.agree(lambda v: np.piecewise(v, [v < 0, v > 1], [lambda x: -x, 7, np.sqrt]), V)
        self.agree(lambda k: (np.unique(k, True, True, True, 0), np.unique(k, axis=1)), whole(9, 2, below=2))

    def test_mapping_functions(self) -> None:
        step = np.vectorize(lambda x, y: x if x > y else 2.0 * y)
        self.agree(
            lambda m: (step(m, m[0]), np.apply_along_axis(np.sort, 0, m), np.apply_along_axis(lambda r: r @ r, 1, m)), M
        )
        self.agree(
            lambda v: (sum(v), max(v), min(v, key=abs), sorted(v, reverse=True), any(v > 1), list(map(abs, v))), V
        )
        self.agree(
            lambda k: (functools.reduce(operator.xor, k), list(filter(None, k)), 3 in k, k.tolist(), k[0].item()), K
        )


if __name__ == "__main__":
    unittest.main()
