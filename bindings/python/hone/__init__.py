"""Hone programs, called with NumPy, PyTorch, CuPy and JAX arrays."""

from ._check import Filling, Finding, check, synth
from ._context import Device, devices
from ._errors import DeviceError, Error, NoSolutionError, OutOfMemoryError, RefusedError, RunError, UndecidedError
from ._function import Function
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
    "NoSolutionError",
    "OutOfMemoryError",
    "Profile",
    "Program",
    "RefusedError",
    "RunError",
    "Stats",
    "UndecidedError",
    "check",
    "devices",
    "load",
    "loads",
    "synth",
]
