"""bfloat16, which NumPy has only through ml_dtypes. That is slow to import, so it waits for a result that needs it."""

from typing import Any

import numpy as np

# Stands for it inside this package.
BFLOAT16 = np.dtype([("bfloat16", "u2")])


def own_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return BFLOAT16 if dtype.kind == "V" and dtype.name == "bfloat16" else dtype


def for_numpy(array: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    if array.dtype != BFLOAT16:
        return array
    import ml_dtypes  # noqa: PLC0415

    return array.view(ml_dtypes.bfloat16)


def rounded(singles: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    """The nearest to each float32, or the even one of two."""
    bits = singles.view("u4").astype("u8")
    nearest = np.where(np.isnan(singles), 0x7FFF, (bits + 0x7FFF + (bits >> 16 & 1)) >> 16)
    return np.array(nearest, "u2").view(BFLOAT16)
