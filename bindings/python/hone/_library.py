"""The declarations of hone.h for ctypes, which serves all but the plain calls. It releases the GIL around each."""

import ctypes
from ctypes import POINTER, c_bool, c_char, c_char_p, c_int, c_int64, c_size_t, c_uint32, c_uint64, c_void_p
from pathlib import Path
from typing import Any

from ._errors import Error, error_of

FOLDER = Path(__file__).parent
MAX_RANK = 8
SCALAR, ARRAY, TUPLE, STRUCT = range(4)
COUNTERS = ["launches", "compiles", "copies", "allocations", "uploads", "downloads"]


class Value(ctypes.Structure):
    _fields_ = [("context", c_uint32), ("slot", c_uint32), ("generation", c_uint64)]


class Type(ctypes.Structure):
    pass


Type._fields_ = [
    ("kind", c_int),
    ("dtype", c_int),
    ("rank", c_int),
    ("count", c_int),
    ("element", POINTER(Type)),
    ("members", POINTER(POINTER(Type))),
    ("member_names", POINTER(c_char_p)),
    ("name", c_char_p),
]


class Parameter(ctypes.Structure):
    _fields_ = [("name", c_char_p), ("type", POINTER(Type))]


class Signature(ctypes.Structure):
    _fields_ = [("count", c_int), ("parameters", POINTER(Parameter)), ("declaration", c_char_p), ("comment", c_char_p)]


class ExplainOptions(ctypes.Structure):
    _fields_ = [("device", c_char_p), ("sizes", c_char_p), ("format", c_int)]


class DeviceRecord(ctypes.Structure):
    _fields_ = [
        ("name", c_char * 32),
        ("description", c_char * 128),
        ("memory_bytes", c_uint64),
        ("is_gpu", c_bool),
        ("reserved", c_uint64 * 8),
    ]


class StatsRecord(ctypes.Structure):
    _fields_ = [*((name, c_uint64) for name in COUNTERS), ("reserved", c_uint64 * 10)]


Handler = ctypes.CFUNCTYPE(None, c_void_p, c_char_p)

# The result's type, then the parameters'.
PROTOTYPES: dict[str, list[Any]] = {
    "version": [c_char_p],
    "open": [c_void_p, c_char_p],
    "close": [None, c_void_p],
    "list_devices": [c_int, POINTER(DeviceRecord), c_int],
    "get_device": [c_int, c_void_p, POINTER(DeviceRecord)],
    "get_stats": [StatsRecord, c_void_p],
    "set_exact": [c_int, c_void_p, c_bool],
    "set_trap_nan": [c_int, c_void_p, c_bool],
    "set_const": [c_int, c_void_p, c_char_p, c_char_p],
    "struct_type": [POINTER(Type), c_void_p, c_char_p],
    "on_print": [c_int, c_void_p, Handler, c_void_p],
    "interrupt": [None, c_void_p],
    "error": [c_char_p, c_void_p],
    "error_status": [c_int],
    "load_named": [c_int, c_void_p, c_char_p, c_char_p],
    "load_file": [c_int, c_void_p, c_char_p],
    "has_function": [c_bool, c_void_p, c_char_p],
    "get_signature": [POINTER(Signature), c_void_p, c_char_p],
    "share": [Value, Value],
    "drop": [None, Value],
    "failed": [c_bool, Value],
    "type_of": [POINTER(Type), Value],
    "sizes": [c_int, Value, POINTER(c_int64), c_size_t],
    "from": [Value, c_void_p, c_int, c_int, POINTER(c_int64), c_void_p],
    "read": [c_int, Value, c_void_p, c_size_t],
    "wait": [Value, Value],
    "call": [Value, c_void_p, c_char_p, c_int, POINTER(Value)],
    "result_type": [POINTER(Type), c_void_p, c_char_p, c_int, POINTER(Value), c_void_p, c_size_t],
    "prepare": [c_void_p, c_void_p, c_char_p, Value, c_int, POINTER(Value)],
    "plan_run": [c_int, c_void_p, c_void_p, c_void_p],
    "plan_set": [c_int, c_void_p, c_int, c_void_p, c_size_t],
    "plan_state": [Value, c_void_p],
    "plan_reset": [c_int, c_void_p, Value],
    "plan_free": [None, c_void_p],
    "tuple": [Value, c_void_p, c_int, POINTER(Value)],
    "struct": [Value, c_void_p, POINTER(Type), c_int, POINTER(Value)],
    "zip": [Value, c_void_p, POINTER(Type), c_int, POINTER(Value)],
    "unpack": [c_int, Value, c_int, POINTER(Value)],
    "from_dlpack": [Value, c_void_p, c_void_p],
    "from_dlpack_versioned": [Value, c_void_p, c_void_p],
    "to_dlpack": [c_void_p, Value],
    "to_dlpack_versioned": [c_void_p, Value],
    "explain": [c_void_p, c_void_p, c_char_p, POINTER(ExplainOptions), c_int, POINTER(Value)],
    "free": [None, c_void_p],
    "profile_start": [c_int, c_void_p],
    "profile_stop": [c_int, c_void_p],
    "profile_clear": [c_int, c_void_p],
    "profile_mark": [c_int, c_void_p, c_char_p],
    "profile_text": [c_void_p, c_void_p, c_int],
    "profile_dump": [c_int, c_void_p, c_char_p],
}

library = ctypes.CDLL(str(FOLDER / "libhone.so"))
for name, (result, *parameters) in PROTOTYPES.items():
    function = getattr(library, f"hone_{name}")
    function.restype, function.argtypes = result, parameters


def failure() -> Error:
    """The exception for the call that has just failed on this thread."""
    message = library.hone_error(None)
    return error_of(library.hone_error_status(), message or b"the library failed without a message")


def succeed(status: int) -> None:
    if status != 0:
        raise failure()


def c_string(text: str | bytes) -> bytes:
    encoded = text.encode() if isinstance(text, str) else text
    if b"\0" in encoded:
        raise ValueError("the text holds a null character")
    return encoded


def taken_text(pointer: int | None) -> str:
    """The text that a call has given, which is then freed."""
    if not pointer:
        raise failure()
    try:
        return ctypes.string_at(pointer).decode(errors="replace")
    finally:
        library.hone_free(pointer)
