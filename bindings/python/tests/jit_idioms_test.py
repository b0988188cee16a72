"""Tests what libraries' code does around its arithmetic: `try`, warnings, logs, optional bounds and SciPy's filters."""

import bisect
import collections
import itertools
import logging
import random
import types
import unittest
import warnings

import hone
import numpy as np
import scipy.fftpack
import scipy.integrate
import scipy.linalg
import scipy.signal
import scipy.stats
from jit_support import DEVICE, AgainstNumPy, floats, whole
from scipy import ndimage, special, stats
from scipy.spatial import distance

LOGGER = logging.getLogger("idioms")


class Try(AgainstNumPy):
    def test_a_certain_exception_reaches_its_handler(self) -> None:
        def columns(x, scale):
            fallback = 7
            try:
                if scale > 1:
                    scale = 1.0
                count = x.shape[1]
            except KeyError:
                count = -1
            except (AttributeError, IndexError):
                count = fallback
            else:
                count += 100
            return count * scale

        def imports(x):
            try:
                from numpy import no_such_thing as root
            except ImportError:
                root = np.sqrt
            return root(x)

        self.agree(columns, (floats(2, 3), 2.0), (floats(3), 0.5), (1.5, 3.0))
        self.agree(imports, 4.0)

    def test_a_handler_that_raises_changes_the_class(self) -> None:
        def inverse(a, k):
            try:
                try:
                    return np.linalg.inv(a)[k] / (1 / k)
                except np.linalg.LinAlgError as error:
                    raise KeyError("singular") from error
                except ZeroDivisionError:
                    raise
            except IndexError:
                raise TypeError("no such row") from None

        self.agree(inverse, (np.eye(2), 1), (np.zeros((2, 2)), 1), (np.eye(2), 2), (np.eye(2), 0))

    def test_an_exception_that_would_be_swallowed_is_refused(self) -> None:
        def is_definite(a):
            try:
                np.linalg.cholesky(a)
            except np.linalg.LinAlgError:
                return False
            return True

        def has_row(a):
            k = int(a[0, 0])
            try:
                a[k]
            except IndexError:
                return False
            return True

        def ratio(a):
            try:
                return 1 / float(a[0, 0])
            except ArithmeticError:
                return 0.0

        self.assertRaisesRegex(hone.RefusedError, "cannot be caught", hone.jit(has_row, device=DEVICE), np.eye(2))
        for function in (is_definite, ratio):
            self.agree(function, np.eye(2))
            self.assertRaisesRegex(
                NotImplementedError, "cannot be run", hone.jit(function, device=DEVICE), 0 * np.eye(2)
            )


class Reports(unittest.TestCase):
    def test_warnings_and_records_are_made_when_their_line_runs(self) -> None:
        @hone.jit(device=DEVICE)
        def total(x):
            LOGGER.info("%d values", len(x))
            if x.min() < 0:
                warnings.warn(f"{x.min()} is negative", RuntimeWarning, stacklevel=2)
            return x.sum()

        with self.assertLogs(LOGGER) as logs, warnings.catch_warnings():
            warnings.simplefilter("error")
            self.assertEqual(total(np.ones(3)), 3)
            self.assertRaisesRegex(RuntimeWarning, "-1.0 is negative", total, -np.ones(2))
        self.assertEqual(logs.output, ["INFO:idioms:3 values", "INFO:idioms:2 values"])
        with self.assertWarns(RuntimeWarning):
            self.assertEqual(total(-np.ones(2)), -2)


class DUFunc:
    """What Hone reads of a function under `numba.vectorize`."""

    def __init__(self, function, loops):
        self._dispatcher, self._frozen, self.types = types.SimpleNamespace(py_func=function), bool(loops), loops


class Scaled:
    def __init__(self, scale):
        super().__init__()
        self.scale = scale

    def apply(self, x):
        return self.scale * x


class Shifted(Scaled):
    def __init__(self, scale):
        super().__init__(scale + 1)

    def apply(self, x):
        return super().apply(x) + 1


class Idioms(AgainstNumPy):
    def test_what_may_be_none(self) -> None:
        def cropped(x, margin):
            edge = None if margin[0] == 0 else -margin[0]
            return (
                x[:edge],
                x[edge:],
                x[edge::-1],
                x[:edge:-1],
                x[slice(1, edge)],
                np.fft.ifft(x, None if edge is None else 2),
            )

        self.agree(cropped, *((floats(5), np.array([k])) for k in (0, 2, -1, 9)))
        self.agree(lambda x: np.sum(x, None if x[0] > 0 else 0), np.ones(2), -np.ones(2))

    def test_questions_about_what_may_be_none(self) -> None:
        def asks(x):
            n = None if x[0] > 0 else 3
            return n == 3, len(x) != n, n in (None, 1), isinstance(n, int), bool(n), str(n), np.fft.fft(x, n=n)

        self.agree(asks, np.ones(2), -np.ones(2))

    def test_super(self) -> None:
        self.agree(lambda x, layer: (Shifted(2.0).apply(x), layer.apply(x)), (floats(3), Shifted(0.5)))

    def test_changes_to_containers(self) -> None:
        def changes(x):
            options, items = {"a": 1}, list(itertools.chain(x, x * 2))
            options.update({"b": x}, a=2)
            items.remove(x[1])
            del items[-2]
            return options.setdefault("a", 5), options.setdefault("c", 6), options, items

        self.agree(changes, floats(3))

    def test_scipys_solvers_and_signals(self) -> None:
        def solvers(a, lower):
            factor = scipy.linalg.cho_factor(a, lower)
            return scipy.linalg.cho_solve(factor, a[0]), scipy.linalg.eigvalsh(a), scipy.linalg.inv(a, False, False)

        def signals(x, taps):
            normal = scipy.stats.norm
            densities = normal.pdf(x, 1, 2), normal.logpdf(x), normal.cdf(x[0], scale=taps[0]), normal.sf(x, 1)
            return densities, scipy.signal.lfilter(taps, [2, 0.5, 0.1], x), scipy.signal.convolve(x, taps, "same")

        a = np.array([[3, 1j], [-1j, 2]])
        self.agree(solvers, (a, True), (a, False), (a * np.nan, False))
        self.agree(signals, (floats(7), np.arange(1.0, 5)), (floats(2), -np.arange(1.0, 6)))

    def test_generators_that_are_unpacked(self) -> None:
        def centre(x):
            row, column = (n // 2 for n in x.shape)
            return x[row, column], max(*(n + 1 for n in x.shape))

        self.agree(centre, floats(3, 4))

    def test_insertion_into_a_growing_list(self) -> None:
        def inserts(x):
            anywhere, ordered, queue = [], [], collections.deque()
            for k in x:
                anywhere.insert(k, k)
                bisect.insort(ordered, k)
                queue.appendleft(k)
            return anywhere, ordered, list(queue)

        self.agree(inserts, whole(12, low=-6, below=7))

    def test_uneven_inner_lists_are_not_the_users_error(self) -> None:
        def pairs(x, y):
            return [[x * k, y] for k in x if k > 0]

        compiled = hone.jit(pairs, device=DEVICE)
        self.assertRaisesRegex(hone.RefusedError, "one shape", compiled, np.ones(3), 1.0)
        self.assertRaisesRegex(NotImplementedError, "one shape", compiled, np.ones(3), np.ones(2))

    def test_a_recursion_that_is_too_wide_is_refused(self) -> None:
        def total(x, depth):
            return total(x, depth - 1) + total(x, depth - 1) if depth else x

        self.agree(lambda x: total(x, 3), 1.5)
        wide = hone.jit(lambda x: total(x, 20), device=DEVICE)
        self.assertRaisesRegex(hone.RefusedError, "more than 512.*only numbers", wide, np.ones(2))

    def test_combinations(self) -> None:
        def terms(x):
            powers = [x[list(ks)].prod() for ks in itertools.combinations_with_replacement(range(len(x)), 2)]
            return powers, list(itertools.combinations(x, 4)), list(itertools.combinations(x, 1))

        self.agree(terms, floats(4))

    def test_numbas_universal_functions(self) -> None:
        for loops, dtype in (([], np.int32), (["ff->f", "dd->d"], np.float64)):
            larger = DUFunc(lambda a, b: a if a > b else b, loops)
            x = whole(4).astype(np.int32)
            found = hone.jit(lambda f, x: f(x[:, None], x), device=DEVICE)(larger, x)
            np.testing.assert_array_equal(found, np.maximum.outer(x, x).astype(dtype), strict=True)

    def test_further_forms(self) -> None:
        def forms(x, z):
            np.nan_to_num(z, copy=False, nan=np.inf)
            return (
                np.atleast_2d(1.5, x[0]),
                np.unwrap(x[0] * 9, 7.0),
                np.ediff1d(x[0], to_begin=0),
                np.array_equal(x, x, equal_nan=True),
                np.nancumprod(x),
                np.interp(x, [0.0], [1.0]),
                x.std(1, None, None, 1),
                sum(itertools.repeat(x[0], len(x))),
                np.linalg.cond(np.stack((x[:, :2], np.ones((2, 2)))), np.inf),
                np.nanmedian(x[:0]),
                np.cross(x[0, :2], x[0, 1:]),
                np.clip(z, -1, 1),
                np.minimum(z, x[1, 2]),
                np.asarray(x.T, order="C").ravel(),
                (np.iterable(x), np.iterable(x[0, 0]), x[0, 0].is_integer()),
                np.nanpercentile(x, [10, 50, 75], axis=1),
                np.partition(x[0, :0], 0),
                scipy.linalg.block_diag(x, 2, x[0]),
                scipy.linalg.toeplitz(x[0], x[0, :2] + 1),
                scipy.fftpack.fft(x[0]),
            )

        x = floats(2, 4)
        x[1, 2] = np.nan
        self.agree(forms, (x, np.array([complex(1, np.nan), complex(-np.inf, 2)])))

    def test_ranks_of_a_long_line(self) -> None:
        def ranks(x):
            places = np.argpartition(x, -7)
            return np.median(x), np.percentile(x, [30, 31]), x[places[-7]], np.sort(x[places[-7:]])

        x = floats(1 << 14)
        self.agree(ranks, x, np.append(x, np.nan), np.append(x, -np.inf), x * 0)

    def test_more_of_scipy(self) -> None:
        def solvers(a, b):
            factors = scipy.linalg.lu_factor(a)
            banded = scipy.linalg.solve_banded((2, 1), a[:4], b)
            return factors, scipy.linalg.lu_solve(factors, b), banded, scipy.linalg.expm(a)

        def smoothings(x):
            return (
                (ndimage.uniform_filter(x, (2, 3)), ndimage.laplace(x, mode="wrap"), ndimage.sobel(x, 0)),
                (scipy.integrate.cumulative_trapezoid(x, axis=0, initial=0), np.average(x, 1, returned=True)),
                [scipy.signal.correlate(x[0], x[1, :4], mode) for mode in ("full", "same", "valid")],
                [np.quantile(x, (0.2, 0.5), 0, method=way) for way in ("midpoint", "lower", "higher", "nearest")],
                np.polynomial.polynomial.polyval(x, x[0]),
            )

        self.agree(solvers, (floats(6, 6), floats(6)), (floats(5, 5) * 9, floats(5, 2)))
        self.agree(smoothings, floats(4, 5), whole(4, 5))

    def test_filters(self) -> None:
        def filters(x, taps, mode):
            return ndimage.convolve(x, taps, mode=mode, cval=2), ndimage.correlate1d(x, taps[0], 0, float, mode)

        modes = ["reflect", "mirror", "nearest", "wrap", "constant"]
        self.agree(filters, *((floats(4, 5), floats(3, 4), mode) for mode in modes), (whole(4, 5), whole(2, 3), "wrap"))
        self.agree(lambda x, s: ndimage.gaussian_filter(x, s), (floats(4, 5), 1.2), (floats(4, 5), 0.0))

    def test_private_names_and_lists_of_objects(self) -> None:
        class Layer:
            def __init__(self, scale):
                self.__scale = scale

            @property
            def scale(self):
                return self.__scale

            @scale.setter
            def scale(self, value):
                self.__scale = 2 * value

            def __scaled(self, x):
                return self.__scale * x

            def forward(self, x):
                return self.__scaled(x)

        def network(x, weights, depth):
            layers = []
            for k in range(depth):
                layers.append(Layer(weights["w" + str(k)]))
            layers[0].scale += 1
            outputs = (layer.forward(x) for layer in layers)
            return list(outputs)

        self.agree(network, *[(floats(3), {"w0": 2.0, "w1": 3.0}, depth) for depth in (2, 1, 3)])

    def test_a_rank_that_depends_on_the_data(self) -> None:
        def trajectory(x):
            path, total = x, 0
            while x[0] < 3:
                x = x + 1
                path, total = np.vstack((path, x)), total + x
            return path, total, path.sum(0), [row * 2 for row in path][-1]

        self.agree(trajectory, np.zeros(2), np.full(2, 5.0))
        self.agree(lambda x: np.ones((int(x), 1)).squeeze(), 3.0)

    def test_a_cursor_over_an_array(self) -> None:
        def numbered(x):
            cursor = np.nditer(x, flags=["multi_index"], op_flags=["readwrite"])
            while not cursor.finished:
                x[cursor.multi_index] += sum(cursor.multi_index)
                cursor.iternext()

        self.agree(numbered, floats(2, 3), floats(0, 3))

    def test_odd_functions(self) -> None:
        def drawn(x):
            source = random.Random(1)
            return source.choices([-1, 1], k=5), source.choices(x, x * x, k=9)

        self.agree(drawn, floats(4), np.zeros(2))
        self.agree(lambda u: (distance.euclidean(u, 1 - u), distance.cityblock(u, 1 - u)), floats(3), floats(2, 2))
        self.agree(lambda p: (stats.entropy(p), stats.entropy(p, p + 1, 2)), whole(5, below=3), floats(4), np.zeros(2))
        self.agree(lambda a, m: pow(a, -2, m), (3, 17), (-3, -17), (4, 6))
        self.agree(lambda x: ("%.2f" % x[0, 0], np.add.reduceat(x, [0, 2], axis=1)), floats(2, 5))  # noqa: UP031
        self.agree(lambda n, x: (np.kaiser(n, 8), np.i0(x)), (7, 9 * floats(3)), (1, floats(0)))
        self.agree(lambda n, k: (special.comb(n, k), special.factorial(k)), (9, np.arange(-1, 11)), (4.5, 2))


if __name__ == "__main__":
    unittest.main()
