"""Tests the places where a compiled function could most easily differ from Python: it agrees, or it refuses."""

import random
import unittest
from types import SimpleNamespace

import hone
import numpy as np
import scipy.linalg
from jit_support import DEVICE, AgainstNumPy, difference, floats
from numpy.testing import assert_allclose


def octets(*numbers):
    return np.array(numbers, np.uint8)


class Edges(AgainstNumPy):
    def refuses(self, reason, function, *arguments, kind=hone.RefusedError) -> None:
        with self.subTest(function.__code__.co_firstlineno), self.assertRaisesRegex(kind, reason):
            hone.jit(function, device=DEVICE)(*arguments)

    def test_an_integer_is_pythons_or_narrow_as_its_path_says(self) -> None:
        def greatest(x):
            best, last = 2, -1
            for v in x:
                if v > best:
                    best = v
                last = max(last, v)
            return best * 200, -best, best - 3, best * best, best, last + 1, sum(x) * 2

        def either(x, n):
            k = x[1] if x[0] else n
            return k, k + 1, abs(k)

        def listed(x):
            items = [100] * len(x)
            items[x[0]] = x[1]
            return int(items[0] * 3)

        self.agree(greatest, octets(1, 255), octets(0, 0), octets())
        self.agree(either, (octets(1, 255), 300), (octets(0, 0), 300), (octets(0, 0), -4))
        self.agree(listed, octets(0, 200), octets(1, 5))

    def test_integers_and_floats_compare_exactly(self) -> None:
        def compare(n, x):
            return n == x, n < x, x < n, x >= n, x == 2**53 + 1, n > 2.0**53

        pairs = [(2**53 + 1, 2.0**53), (2**53, 2.0**53), (-(2**53) - 1, -(2.0**53)), (2**63 - 1, 2.0**63), (3, np.nan)]
        self.agree(compare, *pairs)

    def test_iterators(self) -> None:
        def twice(items):
            return list(items), list(items)

        def lazily(x):
            for k, v in enumerate(map(abs, x)):
                x[(k + 1) % len(x)] += v

        def changed(x):
            for k in filter(lambda k: x[k] > 0, range(len(x) - 1)):
                x[k + 1] = 0

        def rebound(x):
            best = 0.0
            for v in filter(lambda v: v > best, x):
                best += v
            return best

        def late(x):
            items = [1.0]
            pairs = enumerate(items)
            items.append(x[0])
            return list(pairs)

        def cut_short(x):
            for v in map(np.random.normal, (1, 2)):
                return v

        def paired(x, y):
            rng = np.random.default_rng(0)
            return (
                list(zip(y, map(rng.normal, x), strict=False)),
                list(zip(map(rng.normal, x), y, strict=False)),
                rng.random(),
            )

        x = np.arange(4.0)
        self.agree(paired, (x, x), (x[1:], x))
        self.refuses("longer than another", paired, x, x[1:], kind=NotImplementedError)
        self.agree(lazily, x)
        self.refuses("only once", lambda x: twice(zip((1, 2), (3, 4), strict=True)), x)
        self.refuses("only once", lambda x: twice(map(abs, x)), x)
        self.refuses("only once", lambda x: twice(v for v in x), x)
        for function in (changed, rebound, late):
            self.refuses("changed before it has ended", function, x)
        self.refuses("changes something", cut_short, x)

    def test_arrays_without_axes(self) -> None:
        def in_a_loop(a):
            for _ in range(3):
                a += 1

        def by_another_name(v):
            a = b = np.array(0.0)
            a += v
            return b

        def through_a_view(a):
            a.reshape(1)[0] = 4

        def stale(a, z):
            a[0] = 7
            return z + 1

        def in_a_list(a):
            items = [a for _ in range(int(a))]
            items[0] += 1
            return a

        def chosen(a):
            [a, a][int(a)] += 1

        def listed(x):
            views = [x[k, ...] for k in range(len(x))]
            x[0] = 5
            return views[0]

        def in_a_fixed_list(x):
            [x[0, ...]][0] += 1

        for function in (in_a_loop, by_another_name, through_a_view, in_a_list, chosen):
            self.refuses("without axes", function, np.array(1.0))
        x = np.ones(1)
        self.refuses("without axes", listed, x)
        self.refuses("without axes", in_a_fixed_list, x)
        self.refuses("without axes", lambda a: stale(a, a.squeeze()), x)
        self.refuses("without axes", stale, x, x[0, ...])

    def test_an_exception_keeps_the_changes_before_it(self) -> None:
        def search(log, model, rng, x):
            assert x[0] < 9, "too large"
            for k in range(len(x)):
                if x[k] < 0:
                    raise ValueError(f"{x[k]} at {k}")
                log.append(rng.random())
                model.count += 1
                model.last = x[k]
            return x[int(x[0])]

        def fresh():
            return [], SimpleNamespace(count=0), np.random.default_rng(0)

        compiled = hone.jit(search, device=DEVICE)
        for x in ([1, 2, -1.5], [-1.0], [9.0], [1.0, 2]):
            found = []
            for run in (compiled, search):
                log, model, rng = fresh()
                try:
                    result = run(log, model, rng, np.array(x))
                except (ValueError, AssertionError) as error:
                    result = repr(error)
                found.append((result, log, model, rng.random()))
            self.assertIsNone(difference(*found))
        self.refuses("before this IndexError are lost", search, *fresh(), np.array([5.0]), kind=NotImplementedError)
        self.assertRaises(IndexError, compiled, *fresh(), np.ones(0))

    def test_an_array_of_one_row(self) -> None:
        def rows(a, b):
            return np.array([[a, b]]), np.stack([[a, b]], 1), np.concatenate([[a, b]]), np.vstack([[a, b]])

        self.agree(rows, (1.0, 2.0))

    def test_what_has_gone_wrong_only_in_compiled_kernels(self) -> None:
        def mirrored(a, b, c, d):
            lower = np.array([[a, 0, 0, 0], [b, c, 0, 0], [d, a, b, 0], [a, b, c, d]]) / 3
            return np.linalg.eigvalsh(lower)

        def chained(r, z, s):
            return r @ (np.diag(z) @ np.eye(int(s)))

        for function, arguments in (
            (mirrored, (1.0, 2.0, 3.0, 4.0)),
            (chained, (floats(3, 3), floats(3), 3.0)),
        ):
            self.assertIsNone(difference(hone.jit(function, device="cpu")(*arguments), function(*arguments)))

    def test_a_first_power_is_the_matrix(self) -> None:
        def changed(a, n):
            np.linalg.matrix_power(a, n)[0, 0] = 9

        self.agree(changed, (np.eye(2), 1), (np.eye(2), 2), (np.ones((2, 3)), 1))

    def test_a_dicts_views_follow_it(self) -> None:
        def table(x, more):
            counts, total = {}, 0
            for v in x:
                counts[int(v)] = 1
            keys = counts.keys()
            counts[77] = 1
            for key, count in counts.items():
                counts[77 + more * (key == 77)] = total = total + count
            return list(keys), total

        def fixed(x):
            named, total = {"a": 1.0, "b": 2.0}, 0.0
            values = named.values()
            for value in named.values():
                named["b"] = x
                total += value
            return total, sum(values)

        self.agree(table, (np.arange(3), 0), (np.arange(0), 0))
        self.refuses("changed size", table, np.arange(3), 1, kind=RuntimeError)
        self.agree(fixed, 5.0)

    def test_what_only_python_knows_of_a_set(self) -> None:
        def commonest(x):
            return max(set(x), key=x.count)

        self.agree(commonest, [8, 1, 1])
        self.refuses("equal keys", commonest, [8, 1], kind=NotImplementedError)
        self.refuses("NaN", lambda x: len({x}), np.nan, kind=NotImplementedError)

    def test_an_inner_list_with_a_name_of_its_own(self) -> None:
        def swap(rows, row):
            rows[0], rows[1] = rows[1], rows[0]
            row[0] = 9
            return rows[1][0]

        row = [1, 2]
        self.agree(swap, ([row, [3, 4]], row), ([row, [3, 4]], [1, 2]))

    def test_a_recursions_loop_reads_its_tuple_once(self) -> None:
        def walk(left, right, k):
            count = 0
            for child in (left[k], right[k]):
                right[k] = -1
                count += walk(left, right, child) if child >= 0 else 1
            return count

        self.agree(walk, (np.array([1, -1, -1]), np.array([2, -1, -1]), 0))

    def test_a_generator_is_left_in_the_very_state(self) -> None:
        def draw(legacy, standard, n):
            return legacy.randn(n), [standard.random() for _ in range(n)]

        compiled, own, real = (
            hone.jit(draw, device=DEVICE),
            *[(np.random.RandomState(1), random.Random(1)) for _ in "ab"],
        )
        for n in (2, 0, 310, 401):
            compiled(*own, n), draw(*real, n)
            self.assertIsNone(difference(own[0].get_state(), real[0].get_state()))
            self.assertEqual(own[1].getstate(), real[1].getstate())

    def test_odd_parameters_of_distributions(self) -> None:
        self.agree(lambda a: np.random.default_rng(0).gamma(a), np.nan, -0.0)
        self.agree(lambda a: np.random.default_rng(0).uniform(0, a), 1.0, np.inf, -1.0)
        self.agree(lambda a: np.random.default_rng(0).normal(a, 1, (3, 1)), np.ones(1), np.ones(2))
        self.agree(lambda n: np.random.default_rng(0).binomial(n, 0.5), 2.5)

    def test_interpolation_at_many_points(self) -> None:
        x = np.append(floats(1 << 14), [np.nan, np.inf, -np.inf, 0, 1])
        knots = [np.sort(floats(99) ** 5), np.array([0, 0, 0, 1, 1.0]), np.zeros(2), np.array([-1e308, 0, 1e308])]
        self.agree(lambda x, xp, fp: np.interp(x, xp, fp), *[(x, xp, floats(len(xp))) for xp in knots])

    def test_scipys_edges(self) -> None:
        def solved(a, b):
            return scipy.linalg.lu_solve(scipy.linalg.lu_factor(a), b)

        decay = np.array([[-60, 1.0], [2, -80]])
        assert_allclose(hone.jit(lambda a: scipy.linalg.expm(a), device=DEVICE)(decay), scipy.linalg.expm(decay), 1e-10)
        self.agree(solved, (decay, np.ones(2)), (np.array([[1, 2], [2, 4.0]]), np.ones(2)), (decay, np.ones(1)))


if __name__ == "__main__":
    unittest.main()
