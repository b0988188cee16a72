"""Hone programs, called with NumPy, PyTorch, CuPy and JAX arrays."""

from ._check import Filling, Finding, check, synth
from ._errors import DeviceError, Error, NoSolutionError, OutOfMemoryError, RefusedError, RunError, UndecidedError
from ._library import library as _c
from ._program import Device, Function, Profile, Program, Stats, devices, load, loads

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
