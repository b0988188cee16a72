"""Hone programs, called with NumPy, PyTorch, CuPy and JAX arrays."""

from ._check import Finding, check
from ._errors import DeviceError, Error, OutOfMemoryError, RefusedError, RunError
from ._library import library as _c
from ._program import Device, Function, Profile, Program, Stats, devices, load, loads

__version__: str = _c.hone_version().decode()

__all__ = [
    "Device",
    "DeviceError",
    "Error",
    "Finding",
    "Function",
    "OutOfMemoryError",
    "Profile",
    "Program",
    "RefusedError",
    "RunError",
    "Stats",
    "check",
    "devices",
    "load",
    "loads",
]
