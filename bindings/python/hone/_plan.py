"""Real-time plans: calls that are prepared once and run many times."""

import ctypes
import threading
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _numbers
from ._call import DTYPES, Call
from ._context import Context
from ._library import MAX_RANK, SCALAR, Type, Value, failure, library, succeed

MOST_LEAVES = 8192
Form = tuple[np.dtype[Any], tuple[int, ...]]


def leaf_count(of: Type) -> int:
    record = of.element[0] if of.element else of
    return 1 if record.kind == SCALAR else sum(leaf_count(record.members[k][0]) for k in range(record.count))


def form_of(value: Value) -> Form:
    found, sizes = library.hone_type_of(value)[0], (ctypes.c_int64 * MAX_RANK)()
    succeed(library.hone_sizes(value, sizes, MAX_RANK))
    return DTYPES[found.dtype], tuple(sizes[: found.rank])


def fitted(given: Any, form: Form) -> np.ndarray[Any, Any]:
    array = np.asarray(given, order="C") if hasattr(given, "dtype") else _numbers.as_array(given, form[0])
    if (array.dtype, array.shape) != form:
        raise TypeError(f"the plan takes {form[0]}{list(form[1])}, not {array.dtype}{list(array.shape)}")
    return array


class Plan:
    """From `function.prepare`. A call runs the function once, keeps its new state, and gives its other results."""

    def __init__(self, context: Context, source: bytes, arguments: Sequence[Any], types: Sequence[Type | None]) -> None:
        self._context, self._state_type, self._lock = context, types[0], threading.Lock()
        with context.lock:
            call = Call(context)
            try:
                values = call.values_of(arguments, types, frozenset())
                self._inputs = [form_of(value) for value in values[1:]]
                state_type = ctypes.addressof(library.hone_type_of(values[0])[0])
                shares = (Value * len(values))(*map(library.hone_share, values))
                sizes = (ctypes.c_int64 * MAX_RANK * MOST_LEAVES)()
                found = library.hone_result_type(call.context, source, len(shares), shares, sizes, MOST_LEAVES)
                inputs = (Value * len(self._inputs))(*values[1:])
                self._pointer = found and library.hone_prepare(call.context, source, values[0], len(inputs), inputs)
                if not self._pointer:
                    raise failure()
            finally:
                call.finish()
        weakref.finalize(self, library.hone_plan_free, self._pointer).atexit = False
        self._outputs: list[Form] = []
        for k in range(0 if ctypes.addressof(found[0]) == state_type else found[0].count - 1):
            member = found[0].members[k + 1][0]
            self._outputs.append(
                (DTYPES[member.dtype], tuple(sizes[leaf_count(found[0].members[0][0]) + k][: member.rank]))
            )

    def __call__(self, *inputs: Any, out: Any = None) -> Any:
        """An input that is None or missing has its latest setting. With `out`, no array is allocated."""
        if len(inputs) > len(self._inputs):
            raise TypeError(f"the plan takes {len(self._inputs)} inputs, not {len(inputs)}")
        given = [None if x is None else fitted(x, form) for x, form in zip(inputs, self._inputs, strict=False)]
        outs = [np.empty(shape, dtype) for dtype, shape in self._outputs] if out is None else out
        outs = outs if isinstance(outs, list | tuple) else [outs]
        for array, form in zip(outs, self._outputs, strict=True):
            if fitted(array, form) is not array or not array.flags.writeable:
                raise ValueError("`out` must be a contiguous NumPy array that can be written")
        sources = (ctypes.c_void_p * len(self._inputs))(*(None if x is None else x.ctypes.data for x in given))
        with self._lock:
            succeed(
                library.hone_plan_run(
                    self._pointer, sources, (ctypes.c_void_p * len(outs))(*(x.ctypes.data for x in outs))
                )
            )
        results = tuple(array if array.ndim or out is not None else array[()] for array in outs)
        return results[0] if len(results) == 1 else results or None

    def set(self, number: int, value: Any) -> None:
        """Changes the setting of an input, counted from 0, without waiting for a run in another thread."""
        array = fitted(value, self._inputs[number])
        succeed(library.hone_plan_set(self._pointer, number % len(self._inputs), array.ctypes.data, array.nbytes))

    @property
    def state(self) -> Any:
        """A copy. Assigning one of the same form also revives a plan that has failed."""
        with self._lock, self._context.lock:
            call = Call(self._context)
            try:
                return call.object_of(call.own(library.hone_plan_state(self._pointer)))
            finally:
                call.finish()

    @state.setter
    def state(self, value: Any) -> None:
        with self._lock, self._context.lock:
            call = Call(self._context)
            try:
                succeed(library.hone_plan_reset(self._pointer, call.value_of(value, self._state_type)))
            finally:
                call.finish()
