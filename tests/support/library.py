"""Calls the numerical library through the command, with NumPy's arrays."""

import os
from typing import Any

import numpy as np

from .command import CommandTest

Array = Any
# Each size and type costs a compilation, so only `ref` gets every case, unless HONE_LIBRARY_DEVICES names others.
NAMED = os.environ.get("HONE_LIBRARY_DEVICES", "").split()
EVERY_CASE = NAMED or ["ref"]
CHOSEN_CASES = NAMED or ["cpu"]


def drawn(shape: int | tuple[int, ...], dtype: Any = np.float64, seed: int = 0) -> Array:
    """Normal variates, real or complex."""
    draw = np.random.default_rng(seed)
    x = draw.standard_normal(shape)
    return (x + 1j * draw.standard_normal(shape) if np.dtype(dtype).kind == "c" else x).astype(dtype)


def wide(x: Array) -> Array:
    return x.astype(np.complex128 if x.dtype.kind == "c" else np.float64)


class LibraryTest(CommandTest):
    """`source` is the file that the functions see."""

    source = ""

    def words(self, device: str, function: str, arguments: tuple[Any, ...]) -> list[str]:
        words = ["run", "-e", function, self.write("program.hone", self.source), "--device", device]
        for place, argument in enumerate(arguments):
            if isinstance(argument, np.ndarray):
                np.save(self.folder / f"{place}.npy", argument)
            words.append(f"{place}.npy" if isinstance(argument, np.ndarray) else str(argument))
        return words

    def call(self, device: str, function: str, *arguments: Any) -> Any:
        """The result, or a list of a tuple's members."""
        self.hone(*self.words(device, function, arguments), "-o", "out.npz")
        with np.load(self.folder / "out.npz") as archive:
            results: list[Array] = []
            for name in archive.files:
                is_imaginary = name.split(".")[-1] == "im"
                results.append(results.pop() + 1j * archive[name] if is_imaginary else archive[name])
        return results if len(results) > 1 else results[0]

    def fails(self, cause: str, device: str, function: str, *arguments: Any, status: int = 1) -> None:
        self.refused(cause, *self.words(device, function, arguments), status=status)

    def assert_near(self, found: Array, wanted: Array, roundings: float) -> None:
        """In the norm of the whole array, and in units of the rounding error of the type that was found."""
        self.assertEqual(found.shape, np.shape(wanted))
        error, size = np.linalg.norm((found - wanted).ravel()), np.linalg.norm(np.ravel(wanted))
        self.assertLessEqual(error, roundings * np.finfo(found.dtype).eps * size)
