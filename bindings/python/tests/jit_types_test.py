"""Tests numbers and arrays whose type depends on the path, on examples and on random functions.

HONE_JIT_SEEDS, such as 100..2000, chooses the functions.
"""

import linecache
import math
import os
import random
import sys
import unittest
from typing import Any

import hone
import numpy as np
from jit_support import DEVICE, AgainstNumPy, disagreement, floats, outcome

STARTS = ["0", "0", "0.0", "1", "-3", "0.1", "False", "k", "math.inf", "x[0]", "y[0]"]
NUMBERS = ["{} + {}", "{} - {}", "{} * {}", "max({}, {})", "min({}, {})", "({} if {} > 1 else 2)", "{} / 2", "{} // 2"]
NUMBERS += ["{} % 3", "-{}", "abs({})", "({} < {})", "{} ** 2", "np.maximum({}, {})", "({} or {})", "{} + 1", "{}"]
RESULTS = ["np.array([{}, {}])", "y * {}", "np.full(2, {})", "np.sum([{}, {}])", "np.where(x > 1, {}, {})", "int({})"]
RESULTS += ["np.array(items)[-1] + {}", "isinstance({}, float)", "np.clip({}, 0, 2)", "sum(items) + {}", "round({})"]
RESULTS += ["[v + {} for v in items]", "(np.array(items) * 2).sum() - {}", "sorted(items)[0] * {}", "1 / {}"]


def random_function(seed: int) -> Any:
    pick = random.Random(seed).choice

    def number(inside: bool, depth: int = 2) -> str:
        if not depth:
            return pick(["s", "t", "s", "t", "1", "0", "items[-1]", *["x[i]", "y[i]", "x[i]", "i"] * inside])
        return pick(NUMBERS).format(*(f"({number(inside, pick(range(depth)))})" for _ in "ab"))

    def statement() -> str:
        own = pick(["s = {}", "t = {}", "s += {}", "items.append({})", "items[0] = {}"]).format(number(True))
        return pick(["", "", "if x[i] > 1: ", "if y[i] < s: "]) + own

    lines = [f"s, t, items = {pick(STARTS)}, {pick(STARTS)}, [{pick(STARTS)}]", "for i in range(1, len(x)):"]
    lines += [f"    {statement()}" for _ in range(3)]
    lines += [f"return s, t, items, {pick(RESULTS).format(number(False, 1), number(False, 0))}"]
    text, name = "\n    ".join(["def f(x, y, k):", *lines]) + "\n", f"<types {seed}>"
    linecache.cache[name] = len(text), None, text.splitlines(True), name
    scope = {"np": np, "math": math}
    exec(compile(text, name, "exec"), scope)
    return scope["f"], text


class Types(AgainstNumPy):
    def test_random_functions(self) -> None:
        for seed in range(*map(int, os.environ.get("HONE_JIT_SEEDS", "0..4").split(".."))):
            (function, text), numbers = random_function(seed), np.random.default_rng(seed)
            compiled, types = hone.jit(function, device=DEVICE), numbers.choice(["f8", "f8", "i8", "f4", "i4", "u1"], 2)
            for size in (4, 1, 2, 3):
                arguments = *(numbers.integers(0, 5, size).astype(own) for own in types), size - 2
                # An operation whose result is not used need not raise.
                if not isinstance(outcome(function, arguments)[0], Exception):
                    with self.subTest(seed=seed, size=size):
                        self.assertIsNone(disagreement(function, compiled, arguments), f"\n{text}{arguments}")

    def test_a_sum_that_starts_at_an_integer(self) -> None:
        def sums(x):
            s = hinge = 0
            for v in x:
                s += v
                hinge += max(0, v)
            return s, hinge, np.array([s, 1]), np.zeros_like(hinge), s / len(x)

        self.agree(sums, floats(5), -np.ones(2), floats(0), floats(5).astype("f4"))

    def test_integers_among_floats(self) -> None:
        def fewest(coins, amount):
            counts = [0] + [math.inf] * amount
            for coin in coins:
                for k in range(coin, amount + 1):
                    counts[k] = min(counts[k], counts[k - coin] + 1)
            return counts, coins[counts[-1]]

        def nearest(x):
            best = sys.maxsize
            for v in x:
                if 0 < v < best:
                    best = v
            return best, best == sys.maxsize, int(best)

        def large(x, n):
            return (n if x else 0.5) + 1

        self.agree(fewest, ([2, 5, 7], 4), ([2, 5, 7], 3))
        self.agree(nearest, floats(5), -np.ones(2))
        self.agree(lambda n: [2**k for k in range(-2, n)], 3)
        self.agree(large, (1.0, 2**52), (0.0, 2**53 + 1))
        self.assertRaisesRegex(NotImplementedError, "cannot hold it", hone.jit(large, device=DEVICE), 1.0, 2**53 + 1)

    def test_only_numpys_integers_wrap(self) -> None:
        def scaled(x, n):
            return (x[0] if len(x) > 1 and x[1] else n) * 2**40

        def hashed(x):
            h = 7
            for v in x:
                h = h * 1000003 + v
            return h

        self.agree(scaled, (np.array([2**40, 1]), 1), (np.array([0, 0]), 3))
        self.assertRaisesRegex(OverflowError, "64 bits", hone.jit(scaled, device=DEVICE), np.array([0, 0]), 2**40)
        self.agree(hashed, np.arange(9), np.arange(0))

    def test_arrays_of_several_types(self) -> None:
        def halved(x):
            history = [x]
            while x.max() > 4:
                x = x / 2
                history.append(x)
            y = x.copy()
            y[0] = 1.5
            y[1] += 0.5
            return x, y, history, np.array(history), x // 2, x.sum(), len(x), history[0][:1] * 2

        def joined(x):
            k = x[0] if x[1] else 300
            return np.array([k]) + x, np.full(2, k), np.asarray(k) * x

        def stacked(x):
            return np.concatenate((x, x * 2 if x[0] else x / 2))

        self.agree(halved, np.array([9, 3]), np.array([1, 3]))
        self.agree(joined, np.array([200, 1], "u1"), np.array([200, 0], "u1"))
        self.agree(lambda x: np.vectorize(lambda v: max(v, 0))(x), np.array([1.5, -1]), np.array([-1, 1.5]))
        self.agree(stacked, np.array([0, 1]))
        self.assertRaisesRegex(
            NotImplementedError, "depends on the data", hone.jit(stacked, device=DEVICE), np.ones(2, int)
        )


if __name__ == "__main__":
    unittest.main()
