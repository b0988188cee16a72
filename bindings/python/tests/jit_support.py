"""Holds a compiled function against the same function under NumPy."""

import copy
import os
import unittest
import warnings
from collections.abc import Callable
from typing import Any

import hone
import numpy as np

DEVICE = os.environ.get("HONE_JIT_DEVICE", "ref")
Function = Callable[..., Any]


def difference(got: Any, wanted: Any, tolerance: float = 1) -> str | None:
    """In types too, except that an array without axes counts as a scalar."""
    if isinstance(wanted, np.ndarray) and not wanted.ndim:
        wanted = wanted[()]
    if isinstance(wanted, tuple | list | dict):
        kind = next(kind for kind in (tuple, list, dict) if isinstance(wanted, kind))
        if not isinstance(got, kind) or len(got) != len(wanted):  # type: ignore[arg-type]
            return f"{got!r} for {wanted!r}"
        keys = wanted if isinstance(wanted, dict) else range(len(wanted))
        return next((f"[{k!r}]: {found}" for k in keys if (found := difference(got[k], wanted[k], tolerance))), None)  # type: ignore[index]
    if type(got) is not type(wanted) and not (isinstance(got, np.integer) and got.dtype == getattr(wanted, "dtype", 0)):
        return f"{type(got).__name__} {got!r} for {type(wanted).__name__} {wanted!r}"
    if hasattr(wanted, "__dict__"):
        return difference(vars(got), vars(wanted), tolerance)
    if not isinstance(wanted, np.ndarray | np.generic | float | complex):
        return None if got == wanted else f"{got!r} for {wanted!r}"
    a, b = np.asarray(got), np.asarray(wanted)
    if (a.dtype, a.shape) != (b.dtype, b.shape):
        return f"{a.dtype}{a.shape} for {b.dtype}{b.shape}"
    if b.dtype.kind in "fc":
        error = tolerance * {2: 4e-3, 4: 2e-5, 8: 1e-11}[np.finfo(b.dtype).dtype.itemsize]
        with np.errstate(all="ignore"):
            is_same = np.allclose(a, b, error, error * float(abs(b[np.isfinite(b)]).max(initial=1)), equal_nan=True)
    else:
        is_same = np.array_equal(a, b)
    return None if is_same else f"\n{a!r} for\n{b!r}"


def outcome(function: Function, arguments: tuple[Any, ...]) -> tuple[Any, Any]:
    """The result or the exception, and the arguments afterwards."""
    arguments = copy.deepcopy(arguments)
    try:
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            return function(*arguments), arguments
    except hone.RefusedError:
        raise
    except (ArithmeticError, LookupError, ValueError, TypeError, NameError, AssertionError, StopIteration) as error:
        return error, None


def disagreement(
    function: Function, compiled: Function, arguments: tuple[Any, ...], tolerance: float = 1
) -> str | None:
    wanted, got = outcome(function, arguments), outcome(compiled, arguments)
    if isinstance(wanted[0], Exception) or isinstance(got[0], Exception):
        kind = next(base for base in type(wanted[0]).__mro__ if not base.__name__.startswith(("_", "UFunc")))
        is_same = isinstance(wanted[0], Exception) and isinstance(got[0], kind)
        return None if is_same else f"{got[0]!r} for {wanted[0]!r}"
    return difference(got, wanted, tolerance)


class AgainstNumPy(unittest.TestCase):
    def agree(self, function: Function, *calls: Any, raises: bool = False, tolerance: float = 1) -> None:
        """Each call is a tuple of arguments, or one argument. Unless it `raises`, the first must succeed."""
        compiled = hone.jit(function, device=DEVICE)
        for k, arguments in enumerate(call if isinstance(call, tuple) else (call,) for call in calls):
            with self.subTest(f"{function.__name__}, line {function.__code__.co_firstlineno}, call {k}"):
                if not k:
                    result = outcome(function, arguments)[0]
                    self.assertEqual(isinstance(result, Exception), raises, result)
                if found := disagreement(function, compiled, arguments, tolerance):
                    self.fail(found)


def floats(*shape: int, seed: int = 0) -> Any:
    return np.random.default_rng([seed, *shape]).normal(size=shape)


def whole(*shape: int, below: int = 10, low: int = 0, seed: int = 0) -> Any:
    return np.random.default_rng([seed, *shape]).integers(low, below, shape)
