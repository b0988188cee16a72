"""One call: Python's objects become values, and the result becomes Python's objects."""

import ctypes
import sys
from collections.abc import Callable, Mapping, Sequence, Set
from contextlib import ExitStack
from typing import Any

import numpy as np

from . import _dlpack, _halves, _numbers, _sparse
from ._context import Context
from ._library import (
    ARRAY,
    MAX_RANK,
    SCALAR,
    STRUCT,
    TUPLE,
    ExplainOptions,
    Type,
    Value,
    failure,
    library,
    succeed,
    taken_text,
)
from ._resident import Array

# In the order of hone_dtype.
DTYPES: list[np.dtype[Any]] = [
    np.dtype(code) for code in ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8", "f2"]
] + [_halves.BFLOAT16]
CODES = {dtype: code for code, dtype in enumerate(DTYPES)}
COMPLEX: dict[bytes, np.dtype[Any]] = {b"c64": np.dtype("c8"), b"c128": np.dtype("c16")}
NUMPY_TAKES_WRITABLE = np.from_dlpack(np.zeros(1)).flags.writeable


def member_names(struct: Type) -> list[str]:
    return [struct.member_names[i].decode() for i in range(struct.count)]


def element_dtype(of: Type) -> np.dtype[Any] | None:
    """None unless it is a number or a bool, or an array of those."""
    element = of.element[0] if of.kind == ARRAY else of
    return DTYPES[element.dtype] if element.kind == SCALAR else COMPLEX.get(element.name)


class Call:
    """It remembers each handle that it makes, and drops them all at the end, also those that have been consumed."""

    def __init__(self, owner: Context) -> None:
        self.owner, self.context = owner, owner.pointer()
        self.kind, self.number = owner.device.name.partition(":")[0], owner.gpu
        self.stays_on_device = False
        """Arrays come back as Hone's own."""
        self.handles: list[Value] = []
        self.array_types: list[np.dtype[Any]] = []
        self.importer: Callable[[Any], Any] | None = None
        self.package = ""
        self.stays_on_cuda = False
        self.selections: ExitStack | None = None

    def run(self, source: bytes, arguments: Sequence[object], types: Sequence[Type | None], adapted: Set[int]) -> Any:
        """`adapted` has the places of the integers that take the type of the arrays."""
        try:
            values = self.values_of(arguments, types, adapted)
            if self.selections and self.kind == "cuda":
                _dlpack.wait_for_all_streams(self.number)
            result = library.hone_call(self.context, source, len(values), values)
            self.handles = [result]  # the call has consumed the others
            found = library.hone_type_of(result)
            # The export of a complex array waits too, and has the kernel write the parts side by side.
            if found and found[0].kind == ARRAY and found[0].element[0].name in COMPLEX:
                return self.object_of(result)
            return self.object_of(self.own(library.hone_wait(result)))
        finally:
            self.finish()

    def explain(
        self, source: bytes, options: ExplainOptions, arguments: Sequence[object], types: Sequence[Type | None]
    ) -> str:
        try:
            values = self.values_of(arguments, types, frozenset())
            return taken_text(library.hone_explain(self.context, source, options, len(values), values))
        finally:
            self.finish()

    def values_of(self, arguments: Sequence[object], types: Sequence[Type | None], adapted: Set[int]) -> Any:
        # Arrays go first, since Python's numbers may take their type from them.
        order = sorted(range(len(arguments)), key=lambda i: type(arguments[i]) in (int, float, complex, list))
        values = (Value * len(arguments))()
        for i in order:
            values[i] = self.adapt(arguments[i]) if i in adapted else self.value_of(arguments[i], types[i])
        return values

    def finish(self) -> None:
        for handle in self.handles:
            library.hone_drop(handle)
        # That of a consumed handle, or of a call that an exception has overtaken.
        library.hone_error(None)
        if self.selections:
            self.selections.close()

    def first_type(self, kinds: str) -> np.dtype[Any] | None:
        return next((dtype for dtype in self.array_types if dtype.kind in kinds), None)

    def float_type(self) -> np.dtype[Any] | None:
        """That of the first array of floats, or of the parts of complex numbers."""
        found = self.first_type("fcV")
        return np.finfo(found).dtype if found is not None and found.kind == "c" else found

    def adapt(self, integers: object) -> Value:
        dtype = self.float_type() or self.first_type("iu") or np.dtype("f8")
        return self.from_numpy(_numbers.as_array(integers, dtype))

    def own(self, value: Value) -> Value:
        if library.hone_failed(value):
            error = failure()
            library.hone_drop(value)
            raise error
        self.handles.append(value)
        return value

    def value_of(self, given: Any, wanted: Type | None) -> Value:
        if isinstance(given, np.ndarray | np.generic):
            if type(given) is not np.ndarray:
                _numbers.refuse_masks(given)
            return self.from_numpy(np.asarray(given))
        if isinstance(given, Array):
            self.stays_on_device = True
            self.array_types.append(_halves.own_dtype(given.dtype))
            is_own = given._context is self.owner
            return self.own(
                library.hone_share(given._held[0]) if is_own else _dlpack.take(self.context, self.reachable(given))
            )
        if type(given) in (int, float):
            return self.from_numbers(given, wanted)
        if _sparse.is_sparse(given):
            return self.from_sparse(_sparse.fields_of(given), wanted)
        if isinstance(given, tuple | Mapping):
            return self.join(given, wanted)
        if hasattr(given, "__dlpack__"):
            return self.from_other_library(given)
        if hasattr(given, "__array__"):
            return self.from_columns(given, wanted)
        if not isinstance(given, int | float | complex | list):
            raise TypeError(f"Hone takes numbers, arrays, lists, tuples and dicts, not {type(given).__name__}")
        return self.from_numbers(given, wanted)

    def reachable(self, array: Array) -> Any:
        return array if array._context.gpu in (-1, self.number) else np.asarray(array)

    def from_numbers(self, given: object, wanted: Type | None) -> Value:
        dtype = element_dtype(wanted) if wanted else None
        if dtype is None and wanted and wanted.kind == ARRAY:
            dtype = DTYPES[wanted.dtype]
        if dtype is None:
            # Floats and complex numbers take the precision of the arrays.
            real = self.float_type() or np.dtype("f8")
            natural: dict[str, Any] = {"b": "?", "f": real, "c": "c16" if real.itemsize == 8 else "c8"}
            dtype = np.dtype(natural.get(_numbers.natural_kind(given), "i8"))
        return self.from_numpy(_numbers.as_array(given, dtype))

    def from_sparse(self, fields: Mapping[str, Any], wanted: Type | None) -> Value:
        if wanted is None:
            found = library.hone_struct_type(self.context, _sparse.STRUCTS.get(fields["data"].dtype.name, b"Csr"))
            if not found:
                raise TypeError('a sparse matrix needs a program with `import "std:sparse";`')
            wanted = found[0]
        if wanted.kind != STRUCT:
            raise TypeError(f"a sparse matrix is no {wanted.name.decode()}; `.toarray()` makes it dense")
        return self.join(fields, wanted)

    def from_columns(self, given: Any, wanted: Type | None) -> Value:
        """A pandas Series or DataFrame, or anything else that NumPy can view."""
        if hasattr(given, "columns") and wanted and wanted.kind == ARRAY and wanted.element[0].kind == STRUCT:
            return self.join({name: given[name] for name in given.columns}, wanted)
        array = np.asarray(given)
        # NumPy makes floats of integers that have gaps, or that stand beside floats.
        for column in (given[name] for name in given.columns) if hasattr(given, "columns") else [given]:
            if getattr(getattr(column, "dtype", None), "kind", "") in ("i", "u") and array.dtype.kind == "f":
                raise TypeError("integers with missing values, or beside floats, need `.astype(float)` or `.fillna(…)`")
        return self.from_numpy(array)

    def join(self, given: tuple[Any, ...] | Mapping[str, Any], wanted: Type | None) -> Value:
        """A tuple or struct; or an array of them, from an array for each member."""
        is_array = wanted is not None and wanted.kind == ARRAY
        record = wanted.element[0] if wanted and is_array else wanted
        if record and record.kind not in (TUPLE, STRUCT):
            raise TypeError(f"a {type(given).__name__} is no {wanted and wanted.name.decode()}")
        if isinstance(given, Mapping):
            if not record or record.kind != STRUCT:
                raise TypeError("a dict needs a parameter whose type is a struct")
            names = member_names(record)
            if set(given) != set(names):
                raise TypeError(f"{record.name.decode()} has the members {names}, not {list(given)}")
            given = tuple(given[name] for name in names)
        if record and record.count != len(given):
            raise TypeError(f"{record.name.decode()} has {record.count} members, not {len(given)}")
        members = (Value * len(given))()
        for i, member in enumerate(given):
            member_type = record.members[i][0] if record else None
            if is_array and member_type and member_type.kind in (TUPLE, STRUCT):
                member_type = Type(kind=ARRAY, element=ctypes.pointer(member_type), name=member_type.name)
            members[i] = self.value_of(member, member_type)
        if is_array:
            return self.own(library.hone_zip(self.context, record, len(members), members))
        if record and record.kind == STRUCT:
            return self.own(library.hone_struct(self.context, record, len(members), members))
        return self.own(library.hone_tuple(self.context, len(members), members))

    def from_numpy(self, array: np.ndarray[Any, Any]) -> Value:
        dtype = _halves.own_dtype(array.dtype).newbyteorder("=")
        if dtype not in CODES and dtype not in COMPLEX.values():
            raise TypeError(f"Hone has no type for {array.dtype}")
        if array.ndim == 0 and dtype.kind == "c":
            record = library.hone_struct_type(self.context, b"c64" if dtype == "c8" else b"c128")
            return self.join((array.real, array.imag), record[0])
        if dtype == _halves.BFLOAT16:
            # NumPy's DLPack does not know it.
            bits, shape = np.array(array.view("u2"), order="C"), (ctypes.c_int64 * array.ndim)(*array.shape)
            self.array_types += [dtype] if array.ndim else []
            return self.own(library.hone_from(self.context, CODES[dtype], array.ndim, shape, bits.ctypes.data))
        if array.ndim == 0:
            number = array.astype(dtype)
            return self.own(library.hone_from(self.context, CODES[dtype], 0, None, number.ctypes.data))
        try:
            value = _dlpack.take(self.context, array)
        except (BufferError, TypeError):
            # DLPack cannot describe another byte order, nor strides that are no whole elements.
            value = _dlpack.take(self.context, np.array(array, dtype=dtype, order="C"))
        self.array_types.append(dtype)
        return self.own(value)

    def from_other_library(self, array: Any) -> Value:
        on_cuda = _dlpack.is_on_cuda(array)
        if self.importer is None or (on_cuda and not self.stays_on_cuda):
            self.importer = _dlpack.importer_of(array)
            self.package = _dlpack.package_of(array)
            self.stays_on_cuda = on_cuda and self.importer is not None
        if on_cuda:
            self.selections = self.selections or ExitStack()
            self.selections.enter_context(_dlpack.on_its_device(array))
        # PyTorch may keep a sign apart from the elements, where DLPack has no place for it.
        if hasattr(array, "resolve_neg"):
            array = array.resolve_neg()
        value = self.own(_dlpack.take(self.context, array))
        self.array_types.append(np.dtype(element_dtype(library.hone_type_of(value)[0])))
        return value

    def object_of(self, value: Value) -> Any:
        found = library.hone_type_of(value)[0]
        record = found.element[0] if found.kind == ARRAY else found
        dtype = element_dtype(found)
        if dtype is None:
            members = (Value * record.count)()
            succeed(library.hone_unpack(value, len(members), members))
            objects = [self.object_of(member) for member in [self.own(member) for member in members]]
            return dict(zip(member_names(record), objects, strict=True)) if record.kind == STRUCT else tuple(objects)
        if found.kind != ARRAY:
            return self.read(value, found)[()]
        if self.stays_on_device:
            return Array(self.owner, value, dtype, found.rank)
        is_brain = dtype == _halves.BFLOAT16
        if self.package and not is_brain and _dlpack.would_narrow(self.package, dtype):
            return self.read(value, found)
        if self.stays_on_cuda and self.importer:
            return _dlpack.Export(self.context, value, (_dlpack.CUDA, self.number)).give_to(self.importer)
        # An older NumPy makes whatever comes through DLPack read-only.
        if self.kind in ("cpu", "ref") and (self.importer or (NUMPY_TAKES_WRITABLE and not is_brain)):
            return _dlpack.Export(self.context, value, (_dlpack.HOST, 0)).give_to(self.importer or np.from_dlpack)
        array = self.read(value, found)
        if self.importer and is_brain:
            theirs = sys.modules["jax.numpy" if self.package.startswith("jax") else self.package].bfloat16
            return self.importer(array.view("i2")).view(theirs)
        return self.importer(array) if self.importer else array

    def read(self, value: Value, found: Type) -> np.ndarray[Any, Any]:
        dtype = np.dtype(element_dtype(found))
        if dtype.kind == "c":
            parts = (Value * 2)()
            succeed(library.hone_unpack(value, 2, parts))
            re, im = [self.read(part, library.hone_type_of(part)[0]) for part in [self.own(part) for part in parts]]
            return np.stack([re, im], -1).view(dtype)[..., 0]
        shape = (ctypes.c_int64 * MAX_RANK)()
        if found.rank:
            succeed(library.hone_sizes(value, shape, MAX_RANK))
        array = np.empty(shape[: found.rank], dtype)
        succeed(library.hone_read(value, array.ctypes.data, array.nbytes))
        return _halves.for_numpy(array)


def object_at(owner: Context, handle: bytes) -> Any:
    """For the extension module, which hands over a result that is not plain."""
    call = Call(owner)
    try:
        return call.object_of(call.own(Value.from_buffer_copy(handle)))
    finally:
        call.finish()
