"""Holds the math functions that are written in Hone, real and complex, against the C library's long doubles."""

import ctypes
import ctypes.util
import os
import unittest
from collections.abc import Callable
from typing import Any

import numpy as np
from support.command import SLOW, CommandTest

Array = Any
DEVICES = os.environ.get("HONE_TEST_DEVICES", "ref cpu opencl vulkan" if SLOW else "ref cpu").split()
LIBM = ctypes.CDLL(ctypes.util.find_library("m"))
TRIGONOMETRIC = ["sin", "cos", "tan", "sinh", "cosh", "tanh"]
TYPES: dict[str, Any] = {"f32": np.float32, "f64": np.float64}


class LongDouble(ctypes.c_longdouble):
    """As a result, a subclass is not rounded to a Python float."""


def of_libm(name: str) -> Callable[[Array], Array]:
    function = getattr(LIBM, name)
    function.argtypes, function.restype = [ctypes.c_longdouble], LongDouble
    return lambda x: np.frombuffer(b"".join(bytes(function(float(v))) for v in x), np.longdouble)


def erfinv(x: Array) -> Array:
    """By bisection on the logarithm, and then Newton's method."""
    size = np.minimum(abs(x), 1)
    is_small = size < 0.5

    def excess(y: Array) -> Array:
        return np.where(is_small, of_libm("erfl")(y) - size, 1 - size - of_libm("erfcl")(y))

    y = np.where(is_small, size, np.sqrt(-np.log((1 - size) * (1 + size))) * 0.9)
    for _ in range(14):
        y = y.astype(np.float64).astype(np.longdouble)
        y -= excess(y) * np.sqrt(np.pi) / 2 * np.exp(y * y)
    return np.where(abs(x) < 1, np.copysign(y, x), np.where(abs(x) == 1, x * np.inf, np.nan))


REAL: dict[str, Callable[[Array], Array]] = {
    **{f"a{name}(v)": getattr(np, f"arc{name}") for name in TRIGONOMETRIC},
    **{
        f"{name}(v)": getattr(np, name)
        for name in ["sinh", "cosh", "exp2", "expm1", "log2", "log10", "log1p", "cbrt", "trunc", "sign"]
    },
    "erfc(v)": of_libm("erfcl"),
    "erfinv(v)": erfinv,
    "lgamma(v)": of_libm("lgammal"),
    "hypot(v, v * 0.75)": lambda x: np.hypot(x, x * 0.75),
    "hypot(v, 3)": lambda x: np.hypot(x, 3),
    "copysign(2, v)": lambda x: np.where(np.isnan(x), 2, np.copysign(2, x)),
    "select(isinf(v), 1, select(isfinite(v), 2, v))": lambda x: np.where(
        np.isinf(x), 1, np.where(np.isfinite(x), 2, x)
    ),
}


def of_first(name: str) -> Callable[[Array, Array], Array]:
    return lambda z, _: getattr(np, name)(z)


COMPLEX: dict[str, Callable[[Array, Array], Array]] = {
    **{f"a{name}(z)": of_first(f"arc{name}") for name in TRIGONOMETRIC},
    **{
        f"{name}(z)": of_first(name) for name in [*TRIGONOMETRIC, "exp", "exp2", "log", "log2", "log10", "sqrt", "conj"]
    },
    "z * w - (z + 2) / w + 3 / z": lambda z, w: z * w - (z + 2) / w + 3 / z,
    "z ** 3 * w ** -2": lambda z, w: z**3 * w**-2,
    "z ** (w / 8)": lambda z, w: z ** (w / 8),
    "complex(abs(z), angle(z))": lambda z, _: abs(z) + 1j * np.angle(z),
    # Their squares would overflow and underflow.
    "z * 1e37 / (w * 1e37)": lambda z, w: z / w,
    "complex(abs(z * 1e-30) * 1e30, abs(w * 1e30) * 1e-30)": lambda z, w: abs(z) + 1j * abs(w),
}


def arguments(dtype: Any) -> Array:
    draw, limits = np.random.default_rng(1), np.finfo(dtype)
    count = int(os.environ.get("HONE_CASES", 400))
    spread = np.exp2(draw.uniform(limits.minexp + 2, limits.maxexp - 1, count))
    near_one = 1 + np.exp2(draw.uniform(-limits.nmant, 0, count)) * draw.choice([-1, 1], count)
    usual = [draw.uniform(0, top, count) for top in (1, 3, 12, 30, limits.maxexp * 0.72)]
    edges = [0, 0.5, 1, 2, 3, 8, 27, 1000, limits.max, np.inf, np.nan]
    sizes = np.concatenate([spread, near_one, *usual, edges]).astype(dtype)
    return np.concatenate([sizes, -sizes[:-1]])


class Accuracy(CommandTest):
    def results(self, device: str, function: str, x: Array) -> Array:
        np.save(self.folder / "x.npy", x)
        self.hone("run", "-e", function, "x.npy", "-o", "y.npy", "--device", device)
        return np.load(self.folder / "y.npy")

    def test_real_functions_are_within_4_ulp(self) -> None:
        for name, dtype in TYPES.items():
            x, limits = arguments(dtype), np.finfo(dtype)
            with np.errstate(all="ignore"):
                exact = [function(x.astype(np.longdouble)) for function in REAL.values()]
            for device in DEVICES:
                found = self.results(device, f"x => map(x, v => [{', '.join(REAL)}])", x)
                for call, got, wanted in zip(REAL, found.T, exact, strict=True):
                    with self.subTest(f"{call} of {name} on {device}"), np.errstate(all="ignore"):
                        rounded = wanted.astype(dtype)
                        scale = abs(rounded)
                        if call == "lgamma(v)":
                            scale = np.where(
                                x < 0, np.maximum(scale, 4 * abs(of_libm("lgammal")(abs(x)).astype(dtype)) + 4), scale
                            )
                        errors = abs(got - wanted) / np.spacing(np.minimum(scale, limits.max / 2))
                        is_same = (got == rounded) & (np.signbit(got) == np.signbit(rounded)) | np.isnan(
                            got
                        ) & np.isnan(rounded)
                        # Some devices flush subnormals.
                        errors[is_same | (abs(rounded) < limits.tiny) & (rounded != 0) & (got == 0)] = 0
                        errors[~is_same & (rounded == 0) & (got == 0)] = np.inf
                        worst = np.argmax(errors)
                        self.assertLessEqual(
                            errors[worst],
                            4,
                            f"{got[worst]!r} at {x[worst]!r}, not {wanted[worst]}",
                        )

    def test_whole_results_are_exact(self) -> None:
        for dtype, most in [(np.float32, 10), (np.float64, 22)]:
            k = np.arange(most + 1).astype(dtype)
            x = np.stack([(10.0 ** k.astype(float)).astype(dtype), k])
            for device in DEVICES:
                found = self.results(device, "x => [log10(x[0]), log2(exp2(x[1])), cbrt(x[1] ** 3)]", x)
                np.testing.assert_array_equal(found, [k, k, k])

    def test_complex_functions(self) -> None:
        draw = np.random.default_rng(2)
        for name, dtype in TYPES.items():
            parts = (draw.uniform(-3, 3, (4, 500)) * draw.choice([1, 1, 1e-3, 4], (4, 500))).astype(dtype)
            # The sign of a zero chooses the side of a branch cut.
            parts[1, :40] *= 0
            parts[0, 40:80] *= 0
            z, w = np.zeros((2, 500), np.clongdouble)
            z.real, z.imag, w.real, w.imag = parts
            body = f"{{ let r = [{', '.join(COMPLEX)}]; return [r.re, r.im]; }}"
            function = f"x => map(complex(x[0], x[1]), complex(x[2], x[3]), (z, w) => {body})"
            for device in DEVICES:
                found = self.results(device, function, parts)
                for call, (re, im) in zip(COMPLEX, found.transpose(2, 1, 0), strict=True):
                    with self.subTest(f"{call} of {name} on {device}"):
                        np.testing.assert_allclose(re + 1j * im, COMPLEX[call](z, w), rtol=40 * np.finfo(dtype).eps)

    def test_inverse_functions_far_from_zero(self) -> None:
        calls = [f"a{name}(z)" for name in TRIGONOMETRIC]
        body = f"{{ let r = [{', '.join(calls)}]; return [r.re, r.im]; }}"
        for name, dtype in TYPES.items():
            limits = np.finfo(dtype)
            sizes = np.array([0, 0.5, 3, 9e8, 2e9, 1e20, limits.max**0.75, limits.max / 1.5, limits.max, np.inf], dtype)
            sizes = np.concatenate([sizes, -sizes, [dtype(np.nan)]])
            parts = np.stack(np.meshgrid(sizes, sizes)).reshape(2, -1)
            parts = parts[:, (abs(parts) > 3).any(axis=0)]
            z = np.zeros(parts.shape[1], np.clongdouble)
            z.real, z.imag = parts
            for device in DEVICES:
                found = self.results(device, f"x => map(complex(x[0], x[1]), z => {body})", parts)
                for call, got in zip(calls, found.transpose(2, 1, 0), strict=True):
                    with self.subTest(f"{call} of {name} on {device}"), np.errstate(all="ignore"):
                        exact = COMPLEX[call](z, z)
                        wanted = np.stack([exact.real, exact.imag])
                        # Beside a NaN, C leaves the sign of an infinity open.
                        is_open = np.isnan(wanted).any(axis=0)
                        got, wanted = (np.where(is_open, abs(v), v) for v in (got, wanted))
                        np.testing.assert_allclose(got, wanted, rtol=8 * limits.eps, atol=limits.tiny)

    def test_copysign_takes_only_the_sign_of_a_nan(self) -> None:
        for dtype in TYPES.values():
            x = np.array([np.nan, -np.nan], dtype)
            x.view(f"u{x.itemsize}")[:] |= 5
            for device in DEVICES:
                np.testing.assert_array_equal(self.results(device, "x => copysign(2, x)", x), [2, -2])


if __name__ == "__main__":
    unittest.main()
