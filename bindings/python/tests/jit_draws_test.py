"""Tests that compiled functions draw the numbers that NumPy's and Python's generators would, and leave them so."""

import copy
import random
import types
import unittest

import hone
import numpy as np
from jit_support import DEVICE, AgainstNumPy, difference, floats


def shared_draws(source, x):
    n, order = len(x), [1, 2, 3, 4]
    source.shuffle(x)
    source.shuffle(order)
    return (
        (
            source.random(),
            source.random((2, n)),
            source.uniform(-9, x),
            source.normal(2, 3),
            source.normal(x, 2, (2, n)),
        ),
        (source.standard_normal(40 * n), source.exponential(2, 40 * n), source.lognormal(size=2), order),
        (source.binomial([0, 1, 9, 50, 3], [0.5, 0.3, 0.9, 0.2, 0], (n, 5)), source.binomial(1, 0.5)),
        (source.permutation(n), source.permutation(np.outer(x, x)), source.choice(n), source.choice(x, (2, 2))),
        (source.choice(x, 3, False), source.choice([5, 6, 7], n, p=[0.2, 0.5, 0.3]), source.choice(2, p=(0.5, 0.5))),
    )


def rejections(source, n):
    return source.gamma([0.3, 1, 0, 4.5], 2, (n, 4)), source.poisson([0, 0.5, 7, 10, 300], (n, 5))


def legacy_draws(n):
    draw = np.random.randint
    return (
        draw(n),
        draw(-3, n, 9),
        draw(1 << 40, size=3),
        draw([1, 5], 6, dtype="i4"),
        np.random.randn(),
        np.random.ranf(2),
    )


def modern_draws(rng, n):
    draw = rng.integers
    return (
        draw(n),
        draw(-3, n, 9, endpoint=True),
        draw(3 << 61, size=9),
        draw(1 << 32, size=3),
        rng.random(3, np.float32),
    )


def standard_draws(n):
    order = list(range(n))
    random.shuffle(order)
    return (
        (random.random(), random.uniform(1, n), random.randint(1, n), random.randrange(n, 1 << 40, 3), order),
        (random.choice((-1, 1)), random.gauss(1, 2), random.normalvariate(0, 1), random.expovariate(2)),
        (random.sample(order, 6), random.sample(range(30), n - 2)),
    )


class Draws(AgainstNumPy):
    def same_streams(self, function, arguments, device=DEVICE) -> None:
        """Over three calls, with plain draws between them."""
        found = []
        for run in (function, hone.jit(function, device=device)):
            np.random.seed(1)
            random.seed(2)
            rng = np.random.default_rng(3)
            plain = (np.random.randn, random.random, rng.random, lambda: random.gauss(0, 1))
            found.append([(run(*arguments(rng)), [draw() for draw in plain], np.random.rand(300)) for _ in range(3)])
        self.assertIsNone(difference(found[1], found[0]))

    def test_distributions(self) -> None:
        self.same_streams(lambda x: shared_draws(np.random, x), lambda rng: [floats(7)])
        self.same_streams(shared_draws, lambda rng: [rng, floats(7)])
        self.same_streams(rejections, lambda rng: [rng, 7])
        self.same_streams(legacy_draws, lambda rng: [7])
        self.same_streams(modern_draws, lambda rng: [rng, 7])
        self.same_streams(standard_draws, lambda rng: [7])

    def test_a_simulation(self) -> None:
        def walk(steps):
            place, path = 0, []
            for _ in range(steps):
                if np.random.rand() < 0.5:
                    place += np.random.randint(-2, 3)
                path.append(place)
            return path, np.array([random.random() for _ in range(steps)])

        self.same_streams(walk, lambda rng: [700], "cpu")

    def test_seeds(self) -> None:
        def seeded(seed, n):
            total = np.random.default_rng(seed).random(n) + np.random.RandomState([seed, 1]).rand()
            for k in range(n):
                np.random.seed(seed + k)
                total[k] += np.random.rand() + np.random.default_rng(seed).random()
            random.seed(seed)
            return total, random.random(), random.Random(4).random()

        self.agree(seeded, (1, 3), (2, 3), (-1, 3), (5, 2))
        fresh = hone.jit(lambda n: [np.random.default_rng().random() for _ in range(n)], device=DEVICE)
        self.assertEqual(len({*fresh(3), *fresh(3)}), 6)

    def test_one_generator_by_two_ways(self) -> None:
        def both(model, rng):
            return model.rng.random(), rng.random(), isinstance(rng, np.random.Generator)

        a, b = np.random.default_rng(1), np.random.default_rng(2)
        for first in (a, b):
            compiled = hone.jit(both, device=DEVICE)
            for other in (first, a, b):
                given = [(types.SimpleNamespace(rng=x), y) for x, y in (copy.deepcopy((a, other)) for _ in "ab")]
                self.assertEqual(compiled(*given[0]), both(*given[1]))

    def test_refusals(self) -> None:
        for function in (
            lambda: np.random.zipf(2),
            lambda: np.random.default_rng(1),
            lambda: np.random.randint(3, dtype="u1"),
            lambda: hone.grad(lambda x: x * np.random.rand())(1.0),
        ):
            self.assertRaises(hone.RefusedError, hone.jit(function, device=DEVICE))
        other = np.random.Generator(np.random.MT19937(1))
        self.assertRaises(hone.RefusedError, hone.jit(lambda: other.random(), device=DEVICE))


if __name__ == "__main__":
    unittest.main()
