"""SciPy's and CuPy's sparse matrices as the structs of std:sparse."""

from typing import Any

import numpy as np

FIELDS = ["data", "indices", "indptr", "columns"]
STRUCTS = {"float32": b"CsrF32", "float64": b"Csr", "complex64": b"CsrC64", "complex128": b"CsrC128"}


def is_sparse(given: object) -> bool:
    return hasattr(given, "tocsr")


def fields_of(matrix: Any) -> dict[str, Any]:
    """Compressed rows with 32-bit indices are not copied. Integers and bools become f64."""
    if len(matrix.shape) != 2:
        raise TypeError(f"a sparse matrix has two axes, not {len(matrix.shape)}")
    if max(*matrix.shape, matrix.nnz) >= 2**31:
        raise OverflowError("a sparse matrix has fewer than 2**31 rows, columns and elements")
    rows = matrix.tocsr()
    data = rows.data[: rows.nnz]
    values = data if data.dtype.kind in "fc" else data.astype(np.float64)
    indices, indptr = narrowed(rows.indices[: rows.nnz]), narrowed(rows.indptr)
    return dict(zip(FIELDS, [values, indices, indptr, int(rows.shape[1])], strict=True))


def narrowed(indices: Any) -> Any:
    """A bad index stays a bad one."""
    return indices if indices.dtype == np.int32 else indices.clip(-1, 2**31 - 1).astype(np.int32)
