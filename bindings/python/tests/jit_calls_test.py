"""Tests what a compiled Python function does around its call: versions, guards, errors and reports."""

import contextlib
import inspect
import io
import json
import linecache
import pickle
import traceback
import unittest
from typing import Any

import hone
import numpy as np
from jit_support import DEVICE, floats
from numpy.testing import assert_allclose, assert_array_equal

SCALE: Any = 2
TABLE = np.arange(3.0)


def scaled(x, shift=1):
    return x * SCALE + TABLE[1] + shift


@hone.jit(device=DEVICE)
def outer(x, *, times=1):
    """Says something."""
    return times * scaled(x)


def pick(x, k):
    return x[k]


def smooth(u, steps):
    for _ in range(steps):
        u[1:-1] = (u[:-2] + u[2:]) / 2
    return u


def compiled(function: Any, device: str = DEVICE) -> Any:
    return hone.jit(function, device=device)


def last_lines(error: Any) -> list[str]:
    return [str(frame.line) for frame in traceback.extract_tb(error.__traceback__)][-2:]


class Versions(unittest.TestCase):
    def test_nothing_is_stale(self) -> None:
        global SCALE, TABLE, scaled
        x, before = np.ones(2), (SCALE, TABLE, scaled)
        try:
            for scale in (2, 3, 4, 0.5, np.ones(2)):
                SCALE = scale
                TABLE[1] += 1
                assert_array_equal(outer(x), outer.py_func(x))
            TABLE, scaled.__defaults__ = np.zeros(5, int), (7,)
            assert_array_equal(outer(x, times=2), [16, 16])
            scaled = np.negative
            assert_array_equal(outer(x), [-1, -1])
        finally:
            SCALE, TABLE, scaled = before
        k: float = 1
        add = compiled(lambda x: x + k)
        for k in (1, 2, 2.5):  # noqa: B007
            self.assertEqual(add(1), 1 + k)

    def test_shapes_and_numbers_share_a_translation(self) -> None:
        f, apply = compiled(smooth), compiled(lambda g, x: g(x))
        sources = {f.source(np.ones(n), n) for n in range(3, 40)}
        sources |= {apply.source(lambda x, c=c: x * c, 1.0) for c in (1.5, 2.5, 3.5, 4.5)}
        self.assertEqual(len(sources), 3)
        window = compiled(lambda x, a, b: x[a:b].sum())
        bounds = [(a, b) for a in range(-7, 8) for b in range(-7, 8)]
        self.assertLessEqual(len({window.source(np.ones(5), a, b) for a, b in bounds}), 5)

    def test_arguments_are_changed_and_come_back_as_themselves(self) -> None:
        f = compiled(smooth, "cpu")
        for u in (floats(9), floats(20000), floats(9, 4)[:, 1], floats(3, 20000).T):
            wanted = smooth(u.copy(), 2)
            self.assertIs(f(u, 2), u)
            assert_allclose(u, wanted)
        m = floats(4, 4)
        compiled(lambda m: m.T[1, ::-1])(m)[0] = 7
        self.assertEqual(m[3, 1], 7)
        m.flags.writeable = False
        self.assertRaisesRegex(ValueError, "read-only", f, m, 1)

    def test_large_arrays_that_swap_or_give_their_memory(self) -> None:
        def exchange(a, b):
            total = a + b
            a[:], b[:] = b.copy(), a * 2
            return total

        a, b = floats(20000), floats(20000, seed=1)
        x, y = a.copy(), b.copy()
        assert_array_equal([compiled(exchange, "cpu")(x, y), x, y], [a + b, b, 2 * a])

    def test_one_array_given_twice(self) -> None:
        def both(a, b):
            a[0] = 5
            return b[0]

        f, x = compiled(both), np.zeros(4)
        self.assertEqual([f(x, np.zeros(4)), f(x, x), f(np.zeros(4), np.zeros(4))], [0, 5, 0])
        self.assertRaisesRegex(hone.RefusedError, "overlap", f, x[1:], x[:-1])
        self.assertEqual(f(x[1::2], x[::2]), 5)

    def test_out(self) -> None:
        x, out = floats(4), np.zeros(4)
        self.assertIs(compiled(lambda x: x[::-1] * 2)(x, out=out), out)
        assert_array_equal(out, x[::-1] * 2)

    def test_it_is_still_a_function(self) -> None:
        self.assertEqual((outer.__doc__, str(inspect.signature(outer))), ("Says something.", "(x, *, times=1)"))
        self.assertIs(pickle.loads(pickle.dumps(outer)), outer)
        self.assertEqual(pickle.loads(pickle.dumps(compiled(pick)))(np.arange(3), -1), 2)

        class Model:
            weight = 3.0

            @compiled
            def apply(self, x):
                return self.weight * x

        self.assertEqual(Model().apply(2), 6)


class Reports(unittest.TestCase):
    def test_errors_are_pythons_at_pythons_lines(self) -> None:
        def caller(x, k):
            return pick(x, k) + 1

        for device in ("ref", "cpu"):
            try:
                compiled(caller, device)(np.ones(3), np.array([0, 5]))
            except IndexError as error:
                self.assertEqual(last_lines(error), ["return pick(x, k) + 1", "return x[k]"])
                self.assertIn(f"{__file__}:{pick.__code__.co_firstlineno + 1}: index 5", str(error))
                self.assertIsInstance(pickle.loads(pickle.dumps(error)), hone.RunError)
            else:
                self.fail("no error")

    def test_the_users_own_exceptions(self) -> None:
        def strict(x, n):
            assert n > 0, "too few"
            if x[0] < 0:
                raise KeyError(f"{x[0]:.2f} of {n}")

        f = compiled(strict)
        self.assertIsNone(f(np.ones(1), 1))
        self.assertRaisesRegex(AssertionError, "^too few$", f, np.ones(1), 0)
        self.assertRaisesRegex(KeyError, "^'-0.25 of 3'$", f, np.array([-0.25]), 3)

    def test_python_integers_never_wrap(self) -> None:
        def fibonacci(n):
            a, b = 0, 1
            for _ in range(n):
                a, b = b, a + b
            return a

        for device in ("ref", "cpu"):
            self.assertEqual(compiled(fibonacci, device)(90), fibonacci(90))
            self.assertRaises(OverflowError, compiled(fibonacci, device), 100)
        for f in (lambda a: a * a, lambda a: a**5, lambda a: a << 40, lambda a: sum(a * (1 << 28) for _ in range(99))):
            self.assertEqual(compiled(f)(3), f(3))
            self.assertRaises(OverflowError, compiled(f), 1 << 32)

    def test_refusals_name_the_line_and_the_reason(self) -> None:
        def catches(x):
            try:
                return x[9]
            except IndexError:
                return 0

        def recurses(x):
            return x if x[0] > 9 else x * recurses(x + 1)

        def varies(x):
            y = x if x[0] > 0 else (x, x)
            return y

        def remembers(x):
            seen = []
            while x[0] < 9:
                seen.append(x)
                x += 1
            return np.array(seen)

        reasons = {
            catches: ("may raise IndexError at run time", "except IndexError"),
            recurses: ("calls itself", "recurses(x + 1)"),
            varies: ("an array with 1 axis on one path and a tuple of 2", "y = x if"),
            remembers: ("argument|share its memory", "seen"),
            lambda x: x + np.random.zipf(2): ("`.zipf` of an object of type RandomState", "np.random"),
            lambda x: np.linalg.tensorinv(x): ("`numpy.linalg.tensorinv` is not supported", "tensorinv"),
            lambda x: np.unique(x, equal_nan=False): ("this form of `numpy.unique`", "unique"),
            lambda x: x.sum(axis=int(x[0])): ("an axis must be known when compiling", "axis="),
        }
        for function, (reason, source) in reasons.items():
            with self.subTest(reason), self.assertRaisesRegex(hone.RefusedError, reason) as caught:
                compiled(function)(np.ones(3))
            self.assertIn(source, linecache.getline(str(caught.exception.file), caught.exception.line or 0))
        self.assertRaisesRegex(hone.RefusedError, "source of", compiled(eval("lambda x: x")), 1)

    def test_print_is_pythons(self) -> None:
        def talk(x, n):
            for k in range(n):
                print(f"turn {k}: {x[k]:.3f}", x[k:] > 0, "%d%%" % k, (k / 4, None), 1j * x[k], sep=" | ")  # noqa: UP031
            print(x.astype(np.float32), end="!")

        said = []
        for function in (talk, compiled(talk), compiled(talk, "cpu")):
            with contextlib.redirect_stdout(io.StringIO()) as text:
                function(np.array([0.1, -2, np.nan]), 2)
            said.append(text.getvalue())
        self.assertEqual(said[1:], said[:1] * 2)

    def test_source_explanation_and_profile(self) -> None:
        f, u, line = compiled(smooth, "cpu"), floats(100), smooth.__code__.co_firstlineno + 2
        assert_array_equal(hone.loads(f.source(u, 2), "ref").main(u, 2), smooth(u.copy(), 2))
        self.assertIn(f"jit_calls_test.py:{line}: u[1:-1] = (u[:-2] + u[2:]) / 2", f.explain(u, 2, device="cuda"))
        self.assertEqual({step["file"] for step in json.loads(f.explain(u, 2, format="json"))["steps"]}, {__file__})
        with f.profile as profile:
            f(u, 2)
        self.assertIn(f"{__file__}:{line}", profile.text("csv"))
        self.assertIn("u[1:-1]", profile._repr_html_())


if __name__ == "__main__":
    unittest.main()
