"""Calls that work in the caller's own memory, and for PyTorch and CuPy on a GPU on the caller's stream."""

import functools
import sys
import threading
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from . import _native
from ._call import DTYPES, element_dtype, member_names
from ._library import ARRAY, SCALAR, STRUCT, Type, failure

if TYPE_CHECKING:
    from ._function import Function

NAMES = [*(dtype.name for dtype in DTYPES[:-1]), "bfloat16"]
ALIGNMENT = 64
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

    def is_traced(self, tensor: Any) -> bool:
        return tensor.requires_grad or self.has_no_memory(tensor)

    def has_no_memory(self, tensor: Any) -> bool:
        if (
            type(tensor) not in self.plain
            and type(tensor).__torch_dispatch__ is not self.torch.Tensor.__torch_dispatch__
        ):
            return True
        return bool(tensor.is_meta or self.torch._C._functorch.is_functorch_wrapped_tensor(tensor))

    def describe(self, tensor: Any) -> Any:
        code, address = self.codes.get(tensor.dtype), tensor.data_ptr()
        if code is None or not tensor.is_contiguous() or tensor.is_neg() or (address % ALIGNMENT and tensor.is_cuda):
            return None
        return memory((address, code, tensor.shape, tensor.is_cuda)) if tensor.is_cuda or tensor.is_cpu else None

    def packed(self, tensor: Any) -> Any:
        return tensor.resolve_neg().clone(memory_format=self.torch.contiguous_format)

    def empty(self, like: Any, code: int, shape: tuple[int, ...]) -> tuple[Any, Memory]:
        tensor = like.new_empty(shape, dtype=self.dtypes[code])
        return tensor, memory((tensor.data_ptr(), code, shape, tensor.is_cuda))

    def stream(self, gpu: int) -> int | None:
        return self.torch._C._cuda_getCurrentRawStream(gpu)  # type: ignore[no-any-return]

    def is_capturing(self) -> bool:
        return bool(self.torch.cuda.is_current_stream_capturing())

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

    def is_capturing(self) -> bool:
        return bool(self.cupy.cuda.get_current_stream().is_capturing())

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


def described(arguments: tuple[Any, ...], kept: list[Any]) -> tuple[Any, Any, tuple[Any, ...] | None]:
    """Their library, an array of it (on a GPU if any is), and the arguments as the extension module takes them."""
    library, like, items = None, None, []
    for given in arguments:
        if own := library_of(type(given)):
            if library not in (None, own):
                return None, None, None
            found = own.describe(given)
            if found is None:
                kept.append(own.packed(given))
                found = own.describe(kept[-1])
            library, like, given = own, given if like is None or (found and found[3]) else like, found
        items.append(given)
    return library, like, tuple(items)


def check_target(array: Any, code: int, shape: tuple[int, ...]) -> None:
    name = str(getattr(array, "dtype", type(array).__name__)).rpartition(".")[2]
    sizes = tuple(getattr(array, "shape", ()))
    if (
        name != NAMES[code]
        or len(sizes) != len(shape)
        or any(a != b and b >= 0 for a, b in zip(sizes, shape, strict=True))
    ):
        raise ValueError(f"`out` has {name}{list(sizes)} where the result has {NAMES[code]}{list(shape)}")


def call(
    function: "Function",
    arguments: tuple[Any, ...],
    outs: dict[int, Any],
    changes: dict[int, int],
    allocates_all: bool = False,
) -> Any:
    """The result, with `outs` for the leaves of those numbers; or NotImplemented, if it must be called the general way.

    `changes` gives the arguments that are their own outs. With `allocates_all`, scalars too come back as arrays.
    """
    kept: list[Any] = []
    library, like, items = described(arguments + tuple(outs.values()) if outs else arguments, kept)
    gpu = library.gpu_of(like) if library else -1
    if items is None or (gpu < 0 and not outs and not allocates_all) or (gpu >= 0 and function._context.gpu != gpu):
        return NotImplemented
    stream = library.stream(gpu) if gpu >= 0 else None
    given = items[: len(arguments)]
    with function._context.lock:
        forms = function._caller.forms(given)
    layout = forms is not NotImplemented and layout_at(forms[0], function._context.number)
    if not layout or (gpu >= 0 and stream is None):
        return NotImplemented
    leaves, targets = [], []
    for k, (code, shape) in enumerate(forms[1]):
        array, target = outs.get(k), None
        if array is not None:
            if k not in changes:
                check_target(array, code, shape)
            target = library.describe(array) if library_of(type(array)) else array
            if target is None or (-1 in shape and k not in changes):
                return NotImplemented
        elif library and (shape or allocates_all):
            if -1 in shape:
                return NotImplemented
            array, target = library.empty(like, code, shape)
        leaves.append(array)
        targets.append(target)
    if len(outs) > sum(k in outs for k in range(len(leaves))):
        raise ValueError(f"`out` has {len(outs)} arrays, but the result has {len(leaves)}")
    adopted = sum(
        1 << k for k in changes.values() if k < 64 and (gpu >= 0 or arguments[k].nbytes >= LEAST_ADOPTED_BYTES)
    )
    rest = function._run_natively(given, tuple(targets), stream, adopted)
    if rest is NotImplemented:
        return NotImplemented
    for array in outs.values():
        if library_of(type(array)):
            library.note_change(array)
    if stream and library.is_capturing():
        function._context.keep_for_good()
    if rest:
        others = iter(rest)
        leaves = [next(others) if leaf is None else leaf for leaf in leaves]
    return layout[0](iter(leaves))
