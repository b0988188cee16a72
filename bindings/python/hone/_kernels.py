"""What a SIMT kernel in Python is written with. These names mean something only to the translator."""

import functools
from collections.abc import Callable
from typing import Any, overload


def outside(name: str) -> RuntimeError:
    return RuntimeError(f"`hone.{name}` can be used only in a `hone.kernel`")


class Ids:
    """Three integers of the running thread."""

    x: int
    y: int
    z: int

    def __init__(self, name: str) -> None:
        self.name = name

    def __getattr__(self, axis: str) -> int:
        raise outside(self.name) if axis in ("x", "y", "z") else AttributeError(axis)


thread, block, global_id, block_size, grid_size = map(Ids, ["thread", "block", "global_id", "block_size", "grid_size"])


def shared(shape: int | tuple[int, ...], dtype: Any = float) -> Any:
    """One uninitialised array for each block."""
    raise outside("shared")


def barrier() -> None:
    """Waits for the block, all of whose threads must reach the same one."""
    raise outside("barrier")


def atomic_add(array: Any, index: Any, value: Any) -> Any:
    """Like the other atomic operations, it gives the element's old value."""
    raise outside("atomic_add")


def atomic_min(array: Any, index: Any, value: Any) -> Any:
    raise outside("atomic_min")


def atomic_max(array: Any, index: Any, value: Any) -> Any:
    raise outside("atomic_max")


def atomic_exchange(array: Any, index: Any, value: Any) -> Any:
    raise outside("atomic_exchange")


def atomic_cas(array: Any, index: Any, expected: Any, value: Any) -> Any:
    raise outside("atomic_cas")


class Kernel:
    """`kernel[grid, block](…)` launches it, and so does `kernel.over(threads)(…)` if it has no barrier."""

    def __init__(self, function: Callable[..., None], device: str | None) -> None:
        from ._jit.function import Jit
        from ._jit.kernels import launch

        functools.update_wrapper(self, function, updated=())  # type: ignore[arg-type]
        self.body = function
        self.compiled = Jit(functools.partial(launch, function), device, False, like=function)

    def __getitem__(self, sizes: tuple[Any, Any]) -> Callable[..., None]:
        if not isinstance(sizes, tuple) or len(sizes) != 2:
            raise TypeError("a kernel is launched as in `kernel[grid, block](…)` or `kernel.over(threads)(…)`")
        return functools.partial(self.compiled, *sizes)

    def over(self, *threads: int) -> Callable[..., None]:
        return functools.partial(self.compiled, threads, None)


@overload
def kernel(function: Callable[..., None], /, *, device: str | None = None) -> Kernel: ...
@overload
def kernel(*, device: str | None = None) -> Callable[[Callable[..., None]], Kernel]: ...
def kernel(function: Any = None, /, *, device: str | None = None) -> Any:
    """Makes a SIMT kernel. The device is for launches from outside a compiled function."""
    return (lambda later: Kernel(later, device)) if function is None else Kernel(function, device)
