"""Calls that work in the caller's own memory, and for PyTorch and CuPy on a GPU on the caller's stream."""

import functools
import sys
import threading
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from . import _native
from ._call import CODES, DTYPES, element_dtype, member_names
from ._library import ARRAY, SCALAR, STRUCT, Type, failure

if TYPE_CHECKING:
    from ._function import Function

NAMES = [*(dtype.name for dtype in DTYPES[:-1]), "bfloat16"]
ALIGNMENT = 64
PLAIN = {np.ndarray, int, float, bool}
# A smaller array on the host is copied before it is changed, which spares its call the listening for Ctrl-C.
LEAST_ADOPTED_BYTES = 1 << 16


class Memory(NamedTuple):
    """A row-major array, as the extension module takes it."""

    address: int
    code: int
    shape: tuple[int, ...]
    is_on_device: bool


memory = functools.partial(tuple.__new__, Memory)
_native.configure(
    np.ndarray,
    np.generic,
    np.empty,
    tuple(DTYPES),
    tuple(x.type for x in DTYPES),
    Memory,
    failure,
    threading.main_thread().ident,
)


class Torch:
    def __init__(self) -> None:
        self.torch = torch = sys.modules["torch"]
        self.dtypes = [getattr(torch, name, None) for name in NAMES]
        self.codes = {dtype: code for code, dtype in enumerate(self.dtypes)}
        self.plain = torch.Tensor, torch.nn.Parameter
        self.gpu_of = torch.Tensor.get_device
        self.is_wrapped = torch._C._functorch.is_functorch_wrapped_tensor

    def is_traced(self, tensor: Any) -> bool:
        return tensor.requires_grad or self.has_no_memory(tensor)

    def has_no_memory(self, tensor: Any) -> bool:
        if (
            type(tensor) not in self.plain
            and type(tensor).__torch_dispatch__ is not self.torch.Tensor.__torch_dispatch__
        ):
            return True
        return bool(tensor.is_meta or self.is_wrapped(tensor))

    def describe(self, tensor: Any) -> Any:
        code, address, is_cuda = self.codes.get(tensor.dtype), tensor.data_ptr(), tensor.is_cuda
        if code is None or not tensor.is_contiguous() or tensor.is_neg() or (is_cuda and address % ALIGNMENT):
            return None
        return memory((address, code, tensor.shape, is_cuda)) if is_cuda or tensor.is_cpu else None

    def packed(self, tensor: Any) -> Any:
        return tensor.resolve_neg().clone(memory_format=self.torch.contiguous_format)

    def empty(self, like: Any, code: int, shape: tuple[int, ...]) -> tuple[Any, Memory]:
        dtype = self.dtypes[code]
        # The first is much the quicker.
        if like.dtype is dtype and like.shape == shape and like.is_contiguous():
            tensor = self.torch.empty_like(like)
        else:
            tensor = like.new_empty(shape, dtype=dtype)
        return tensor, memory((tensor.data_ptr(), code, shape, tensor.is_cuda))

    def stream(self, gpu: int) -> int | None:
        return self.torch._C._cuda_getCurrentRawStream(gpu)  # type: ignore[no-any-return]

    def note_change(self, tensor: Any) -> None:
        if not tensor.is_inference():
            self.torch.autograd.graph.increment_version(tensor)


class CuPy:
    def __init__(self) -> None:
        self.cupy = sys.modules["cupy"]
        self.codes = {dtype: code for code, dtype in enumerate(DTYPES)}

    def gpu_of(self, array: Any) -> int:
        return array.data.device_id  # type: ignore[no-any-return]

    def is_traced(self, array: Any) -> bool:
        return False

    def describe(self, array: Any) -> Any:
        code, address = self.codes.get(array.dtype), array.data.ptr
        is_plain = code is not None and array.flags.c_contiguous and not address % ALIGNMENT
        return memory((address, code, array.shape, True)) if is_plain else None

    def packed(self, array: Any) -> Any:
        return array.copy()

    def empty(self, like: Any, code: int, shape: tuple[int, ...]) -> tuple[Any, Memory]:
        array = self.cupy.empty(shape, DTYPES[code])
        return array, memory((array.data.ptr, code, shape, True))

    def stream(self, gpu: int) -> int | None:
        """None unless that is the current GPU."""
        return self.cupy.cuda.get_current_stream().ptr if self.cupy.cuda.runtime.getDevice() == gpu else None

    def note_change(self, array: Any) -> None:
        pass


JAX_TRACER = "jax"


@functools.cache
def adapter_named(package: str) -> Any:
    return Torch() if package == "torch" else CuPy()


def find_library(kind: type) -> Any:
    """A Torch, a CuPy, JAX_TRACER or None, for the class of an argument."""
    for package, name in [("torch", "Tensor"), ("cupy", "ndarray")]:
        if issubclass(kind, getattr(sys.modules.get(package), name, ())):
            return adapter_named(package)
    return JAX_TRACER if issubclass(kind, getattr(sys.modules.get("jax.core"), "Tracer", ())) else None


library_of: Callable[[type], Any] = functools.lru_cache(1024)(find_library)


def framework_of(arguments: Any) -> str | None:
    """The framework that is tracing or differentiating some of the arguments."""
    for given in arguments:
        if isinstance(given, tuple | dict):
            if found := framework_of(given.values() if isinstance(given, dict) else given):
                return found
        elif (library := library_of(type(given))) and (library is JAX_TRACER or library.is_traced(given)):
            return "jax" if library is JAX_TRACER else "torch"
    return None


@functools.lru_cache(1024)
def layout_at(address: int, context: int) -> tuple[Callable[[Iterator[Any]], Any], list[str]] | None:
    """For a type of the context with that number: what makes its object from leaves, and how Hone reaches each leaf."""
    return layout_of(Type.from_address(address))


def layout_of(of: Type) -> tuple[Callable[[Iterator[Any]], Any], list[str]] | None:
    """None if it holds complex numbers, whose leaves no other library takes."""
    record = of.element[0] if of.kind == ARRAY else of
    if record.kind == SCALAR or element_dtype(record):
        return (next, [""]) if record.kind == SCALAR else None
    names = member_names(record) if record.kind == STRUCT else None
    found = [layout_of(record.members[k][0]) for k in range(record.count)]
    parts = [part for part in found if part]
    paths = [f".{names[k] if names else k}{path}" for k, (_, own) in enumerate(parts) for path in own]

    def build(leaves: Iterator[Any]) -> Any:
        members = [make(leaves) for make, _ in parts]
        return tuple(members) if names is None else dict(zip(names, members, strict=True))

    return (build, paths) if len(parts) == len(found) else None


def check_target(array: Any, target: Any, code: int, shape: tuple[int, ...]) -> None:
    if (target[1] if type(target) is Memory else CODES.get(array.dtype)) != code or array.shape != shape:
        raise ValueError(f"`out` has {array.dtype}{list(array.shape)} where the result has {NAMES[code]}{list(shape)}")


def call(
    function: "Function",
    arguments: tuple[Any, ...],
    outs: dict[int, Any],
    changes: dict[int, int],
    is_operator: bool = False,
) -> Any:
    """The result, with `outs` for the leaves of those numbers; or NotImplemented, if it needs the general way.

    `changes` gives the arguments that are their own outs. An operator gets its scalars as arrays too.
    """
    library, like, gpu, items, kept = None, None, -1, [], []
    for given in (*arguments, *outs.values()) if outs else arguments:
        if type(given) in PLAIN or isinstance(given, np.generic):
            items.append(given)
            continue
        own = library_of(type(given))
        if not own or own is JAX_TRACER or library not in (None, own) or (not is_operator and own.is_traced(given)):
            return NotImplemented
        if not (found := own.describe(given)) and len(items) < len(arguments):
            kept.append(own.packed(given))
            found = own.describe(kept[-1])
        if not found or (gpu >= 0 and found[3] and own.gpu_of(given) != gpu):
            return NotImplemented
        if gpu < 0:
            library, like, gpu = own, given, own.gpu_of(given)
        items.append(found)
    context, stream = function._context, library.stream(gpu) if library and gpu >= 0 else None
    if (gpu < 0 and not outs and not is_operator) or (gpu >= 0 and (context.gpu != gpu or stream is None)):
        return NotImplemented
    given = tuple(items[: len(arguments)])
    targets = dict(zip(outs, items[len(arguments) :], strict=True)) if outs else outs
    with context.lock:
        forms = function._caller.forms(given)
    if forms is NotImplemented or not (layout := layout_at(forms[0], context.number)):
        return NotImplemented
    if outs and max(outs) >= len(forms[1]):
        raise ValueError(f"`out` has {len(outs)} arrays, but the result has {len(forms[1])}")
    leaves, places = [], []
    for k, (code, shape) in enumerate(forms[1]):
        array, target = outs.get(k), targets.get(k)
        if k not in changes and (array is not None or (library and (shape or is_operator))):
            if -1 in shape:
                return NotImplemented
            if library and array is None:
                array, target = library.empty(like, code, shape)
            else:
                check_target(array, target, code, shape)
        leaves.append(array)
        places.append(target)
    rest = function._run_natively(given, tuple(places), stream, adopted(arguments, changes, gpu) if changes else 0)
    if rest is NotImplemented:
        return NotImplemented
    for k, array in outs.items():
        if library and targets[k] is not array:
            library.note_change(array)
    if rest:
        others = iter(rest)
        leaves = [next(others) if leaf is None else leaf for leaf in leaves]
    return layout[0](iter(leaves))


def adopted(arguments: tuple[Any, ...], changes: dict[int, int], gpu: int) -> int:
    """A bit for each argument that the function may change where it lies."""
    return sum(1 << k for k in changes.values() if k < 64 and (gpu >= 0 or arguments[k].nbytes >= LEAST_ADOPTED_BYTES))
