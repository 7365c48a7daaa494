"""snug.h through ctypes."""

import ctypes
import functools
import weakref
from ctypes import POINTER, byref, c_char_p, c_int64, c_size_t, c_uint32, c_uint64, c_void_p
from typing import TypeVar

from ._errors import Error
from ._installation import find

# snug_role
INPUT, RESULT, EXPOSED, STATE = range(4)
ROLE_NAMES = ("input", "result", "exposed", "state")
# snug_type, in order.
TYPE_NAMES = (
    "bool",
    "int8",
    "int16",
    "int32",
    "int64",
    "float16",
    "bfloat16",
    "float32",
    "float64",
)


class Tensor(ctypes.Structure):
    _fields_ = (("role", c_uint32), ("entry", c_uint32), ("index", c_uint32))


class FileInfo(ctypes.Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("entry_count", c_uint32),
        ("state_count", c_uint32),
        ("needs_int64", c_uint32),
        ("needs_float64", c_uint32),
        ("constant_bytes", c_uint64),
        ("state_bytes", c_uint64),
        ("arena_bytes", c_uint64),
        ("streamed_bytes", c_uint64),
        ("needs_float16", c_uint64),
        ("metadata_count", c_uint64),
        ("needs_integer_dot", c_uint64),
        ("compiler_version", c_char_p),
        ("compiler_options", c_void_p),
        ("spilled_bytes", c_uint64),
        ("needs_storage16", c_uint64),
        ("needs_storage8", c_uint64),
        ("needs_addresses", c_uint64),
    )


class EntryInfo(ctypes.Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("name", c_char_p),
        ("input_count", c_uint32),
        ("result_count", c_uint32),
        ("exposed_count", c_uint64),
        ("timing_count", c_uint64),
        ("size_count", c_uint64),
    )


class SizeInfo(ctypes.Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("name", c_char_p),
        ("lower", c_int64),
        ("upper", c_int64),
        ("is_from_data", c_uint64),
    )


class TensorInfo(ctypes.Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("name", c_char_p),
        ("shape", POINTER(c_uint64)),
        ("size_bytes", c_uint64),
        ("rank", c_uint32),
        ("type", c_uint32),
        ("is_donated", c_uint64),
        ("is_unsigned", c_uint64),
        ("sizes", POINTER(c_char_p)),
    )


class Metadata(ctypes.Structure):
    _fields_ = (("struct_size", c_size_t), ("key", c_char_p), ("value", c_char_p))


class LoadOptions(ctypes.Structure):
    _fields_ = (("struct_size", c_size_t), ("budget_bytes", c_uint64), ("fill_budget", c_uint64))


class InstanceOptions(ctypes.Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("arena", c_void_p),
        ("poison", c_uint64),
        ("profile", c_uint64),
        ("spill_folder", c_char_p),
    )


class DeviceInfo(ctypes.Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("name", c_char_p),
        ("description", c_char_p),
        ("allocated_bytes", c_uint64),
    )


class DeviceOptions(ctypes.Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("selector", c_char_p),
        ("pipeline_cache_path", c_char_p),
        ("max_submission_work", c_uint64),
        ("on_validation_message", c_void_p),
        ("user_data", c_void_p),
        ("get_instance_proc_addr", c_void_p),
        ("vulkan", c_void_p),
        ("check_bounds", c_uint64),
    )


Info = TypeVar("Info", DeviceInfo, FileInfo, EntryInfo, SizeInfo, TensorInfo, Metadata)


@functools.cache
def _load_library() -> ctypes.CDLL:
    try:
        library = ctypes.CDLL(str(find("lib/libsnug.so.0")))
    except OSError as error:
        raise Error(f"cannot load the launcher: {error}") from None
    library.snug_last_error.restype = c_char_p
    return library


def call(function: str, *arguments: object) -> None:
    """Call snug_`function`, and raise its error if it has one."""
    library = _load_library()
    if getattr(library, f"snug_{function}")(*arguments) != 0:
        raise Error(library.snug_last_error().decode(errors="replace"))


def cancel(instance: "Handle") -> None:
    _load_library().snug_instance_cancel(instance)


def query(kind: type[Info], function: str, *arguments: object) -> Info:
    """Call a function whose last argument is a struct to fill."""
    info = kind(ctypes.sizeof(kind))
    call(function, *arguments, byref(info))
    return info


class Handle:
    """Owns what snug_`kind`_`verb` makes. ctypes takes it as the pointer."""

    def __init__(self, kind: str, verb: str, *arguments: object) -> None:
        self._as_parameter_ = c_void_p()
        call(f"{kind}_{verb}", *arguments, byref(self._as_parameter_))
        destroy = getattr(_load_library(), f"snug_{kind}_destroy")
        # At exit a daemon thread may still be in a call, and the system frees everything anyway.
        weakref.finalize(self, destroy, self._as_parameter_).atexit = False
