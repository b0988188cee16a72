"""Python's numbers and lists as arrays of one type, without any change but the rounding of a float."""

from typing import Any

import numpy as np

from . import _halves

FLOATS = (float, np.floating)
INTEGERS = (int, np.integer)
BOOLS = (bool, np.bool_)


def refuse_masks(given: object) -> None:
    if isinstance(given, list | tuple):
        for item in given:
            if not isinstance(item, int | float):
                refuse_masks(item)
    elif type(given) is not np.ndarray and isinstance(given, np.ndarray) and np.ma.is_masked(given):
        raise TypeError("Hone's arrays have no mask: pass `array.filled(value)` or `array.compressed()`")


def natural_kind(given: object) -> str:
    """NumPy's letter for what the numbers are: b, i, f or c."""
    if isinstance(given, complex):
        return "c"
    if not isinstance(given, list):
        return "b" if isinstance(given, bool) else "f" if isinstance(given, float) else "i"
    objects = np.array(given, dtype=object).ravel()
    if any(isinstance(number, complex | np.complexfloating) for number in objects):
        return "c"
    if len(objects) == 0 or any(isinstance(number, FLOATS) for number in objects):
        return "f"
    return "b" if all(isinstance(number, BOOLS) for number in objects) else "i"


def is_plain(number: Any, dtype: np.dtype[Any]) -> bool:
    """Whether it is so far within the type that nothing more need be checked, as most numbers are."""
    if dtype.kind == "f":
        return bool(number == 0 or (dtype.itemsize > 2 and 1e-30 < abs(number) < 1e30))
    return dtype.kind != "b" and type(number) is int and 0 <= number < 1 << 8 * dtype.itemsize - 1


def as_array(given: object, dtype: np.dtype[Any]) -> np.ndarray[Any, Any]:
    if dtype == _halves.BFLOAT16:
        return _halves.rounded(as_array(given, np.dtype("f4")))
    if dtype.kind == "c":
        refuse_masks(given)
        whole, real = np.array(given, np.complex128), np.finfo(dtype).dtype
        return np.stack([as_array(part.tolist(), real) for part in (whole.real, whole.imag)], -1).view(dtype)[..., 0]
    if type(given) in (int, float) and is_plain(given, dtype):
        return np.array(given, dtype)
    refuse_masks(given)
    objects = np.array(given, dtype=object)
    accepted = {"b": BOOLS, "f": FLOATS + INTEGERS}.get(dtype.kind, INTEGERS)
    for number in objects.flat:
        if not isinstance(number, accepted):
            raise TypeError(f"{number!r} is no {dtype}")
        if dtype.kind in "iu" and not np.iinfo(dtype).min <= int(number) <= np.iinfo(dtype).max:
            raise OverflowError(f"{number} does not fit in {dtype}")
    if dtype not in (np.float32, np.float16):
        return objects.astype(dtype)
    wide = objects.astype(np.float64)
    with np.errstate(all="ignore"):
        rounded = wide.astype(dtype)
    lost = (np.isinf(rounded) | (rounded == 0)) & (rounded != wide)
    if lost.any():
        raise OverflowError(f"{wide[lost][0]} does not fit in {dtype}, where it would be {rounded[lost][0]}")
    return rounded
