"""Hone programs, called with NumPy, PyTorch, CuPy and JAX arrays."""

from ._check import Filling, Finding, check, synth
from ._context import Device, devices
from ._decorators import grad, jit, stop_gradient, value_and_grad
from ._errors import DeviceError, Error, NoSolutionError, OutOfMemoryError, RefusedError, RunError, UndecidedError
from ._function import Function
from ._kernels import (
    Kernel,
    atomic_add,
    atomic_cas,
    atomic_exchange,
    atomic_max,
    atomic_min,
    barrier,
    block,
    block_size,
    global_id,
    grid_size,
    kernel,
    shared,
    thread,
)
from ._library import library as _c
from ._program import Profile, Program, Stats, load, loads

__version__: str = _c.hone_version().decode()

__all__ = [
    "Device",
    "DeviceError",
    "Error",
    "Filling",
    "Finding",
    "Function",
    "Kernel",
    "NoSolutionError",
    "OutOfMemoryError",
    "Profile",
    "Program",
    "RefusedError",
    "RunError",
    "Stats",
    "UndecidedError",
    "atomic_add",
    "atomic_cas",
    "atomic_exchange",
    "atomic_max",
    "atomic_min",
    "barrier",
    "block",
    "block_size",
    "check",
    "devices",
    "global_id",
    "grad",
    "grid_size",
    "jit",
    "kernel",
    "load",
    "loads",
    "shared",
    "stop_gradient",
    "synth",
    "thread",
    "value_and_grad",
]
