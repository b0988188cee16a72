"""Holds `hone.grad` of NumPy functions against differences of NumPy's own results."""

import copy
import pickle
import unittest

import hone
import numpy as np
from jit_support import DEVICE, floats
from numpy.testing import assert_allclose


def heat(u, k, steps):
    for _ in range(steps):
        u[1:-1] += k * (u[:-2] - 2 * u[1:-1] + u[2:])
        u[u < 0] *= 0.5
    return np.sum(np.sqrt(u[u > 0]))


def network(parameters, x):
    for w, b in parameters["layers"]:
        x = np.tanh(x @ w + b)
    scores = x * parameters["scale"]
    return -np.mean(scores[:, 0] - np.log(np.exp(scores).sum(axis=1)))


def newton(a):
    x = a.copy()
    while abs(x * x - a).max() > 1e-13:
        x = (x + a / x) / 2
    return np.linalg.solve(np.diag(x) + 0.1, a) @ np.sort(x)


def slope_of(function, arguments, place):
    """By central differences, for the array that `place` finds among the arguments."""
    slope = np.zeros_like(place(arguments))
    for at in np.ndindex(slope.shape):
        for sign in (1, -1):
            moved = copy.deepcopy(arguments)
            place(moved)[at] += sign * 1e-6
            slope[at] += sign * function(*moved) / 2e-6
    return slope


class Derivatives(unittest.TestCase):
    def test_loops_and_mutation(self) -> None:
        u = floats(9)
        value, (du, dk) = hone.value_and_grad(hone.jit(heat, device=DEVICE), (0, 1))(u, 0.2, 3)
        assert_allclose(u, floats(9))
        assert_allclose(value, heat(u.copy(), 0.2, 3))
        assert_allclose(du, slope_of(heat, [u, 0.2, 3], lambda given: given[0]), 1e-5)
        assert_allclose(dk, slope_of(heat, [u, np.array(0.2), 3], lambda given: given[1]), 1e-5)
        a = abs(u) + 1
        assert_allclose(
            hone.grad(hone.jit(newton, device=DEVICE))(a), slope_of(newton, [a], lambda given: given[0]), 1e-5
        )

    def test_the_gradient_has_the_form_of_the_argument(self) -> None:
        given = [{"layers": [(floats(3, 4), floats(4)), (floats(4, 2), floats(2))], "scale": 2.0}, floats(5, 3)]
        found = pickle.loads(pickle.dumps(hone.grad(hone.jit(network, device=DEVICE))))(*given)
        self.assertEqual((list(found), type(found["layers"][1])), (["layers", "scale"], tuple))
        assert_allclose(found["layers"][0][0], slope_of(network, given, lambda moved: moved[0]["layers"][0][0]), 1e-5)

    def test_inside_a_compiled_function(self) -> None:
        @hone.jit(device=DEVICE)
        def descend(x, target):
            for _ in range(50):
                slope, size = hone.grad(lambda y: (((y - target) ** 2).sum(), len(y)), has_aux=True)(x)
                x = x - slope / size
            return x, hone.grad(hone.grad(lambda t: t**3 * hone.stop_gradient(t)))(2.0)

        x, curvature = descend(np.zeros(4), floats(4))
        assert_allclose(x, floats(4))
        self.assertEqual(curvature, 24)

    def test_of_hone_source(self) -> None:
        f = hone.loads("fn f(a: f64, x: f64[n]) -> f64 { return a * dot(x, x); }", DEVICE).f
        assert_allclose(hone.grad(f, 1)(2, [1, 2]), [4, 8])
        self.assertEqual(hone.value_and_grad(f)(2, x=[1, 2]), (10, 5))

    def test_refusals(self) -> None:
        self.assertRaisesRegex(hone.RefusedError, "one float", hone.grad(lambda x: x), floats(3))
        self.assertRaisesRegex(hone.RefusedError, "respect to floats", hone.grad(lambda n: n * 1.0), 3)


if __name__ == "__main__":
    unittest.main()
