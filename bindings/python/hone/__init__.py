"""Compiles NumPy functions, and calls Hone programs, with NumPy, PyTorch, CuPy and JAX arrays."""

import sys as _sys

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
from ._notebook import load_ipython_extension
from ._plan import Plan
from ._profile import Profile
from ._program import Program, Stats, load, loads, put
from ._resident import Array

__version__: str = _c.hone_version().decode()

if shell := "IPython" in _sys.modules and _sys.modules["IPython"].get_ipython():
    load_ipython_extension(shell)
del shell

__all__ = [
    "Array",
    "Device",
    "DeviceError",
    "Error",
    "Filling",
    "Finding",
    "Function",
    "Kernel",
    "NoSolutionError",
    "OutOfMemoryError",
    "Plan",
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
    "load_ipython_extension",
    "loads",
    "put",
    "shared",
    "stop_gradient",
    "synth",
    "thread",
    "value_and_grad",
]
