"""One .snug file and its instance on a device. Tensors are named by position here."""

import contextlib
import ctypes
import os
import shutil
import threading
import uuid
import weakref
from concurrent import futures
from pathlib import Path
from typing import Any

from . import _capi as capi
from . import _complex
from ._errors import Error
from ._tensors import Array, TensorSpec, allocate, decode

# Programs share constants only if they are loaded through one handle of the device.
_devices: weakref.WeakValueDictionary[str | None, capi.Handle] = weakref.WeakValueDictionary()
_devices_lock = threading.Lock()


def _open_device(selector: str | None) -> capi.Handle:
    with _devices_lock:
        device = _devices.get(selector)
        if device is None:
            name = None if selector is None else selector.encode()
            options = capi.DeviceOptions(ctypes.sizeof(capi.DeviceOptions), name)
            device = _devices[selector] = capi.Handle("device", "create", ctypes.byref(options))
        return device


def _sync_folder(folder: Path) -> None:
    """Make a rename last. It cannot be undone, so a folder that may not be read is no failure."""
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


class Launcher:
    """Holds the file open, so its name may go. Takes no device memory until that is needed."""

    def __init__(
        self,
        path: Path,
        selector: str | None = None,
        budget_bytes: int | None = None,
        spill_folder: bytes | None = None,
    ) -> None:
        self._load_options = capi.LoadOptions(
            ctypes.sizeof(capi.LoadOptions), budget_bytes or 0, budget_bytes is not None
        )
        self._instance_options = capi.InstanceOptions(
            ctypes.sizeof(capi.InstanceOptions), spill_folder=spill_folder
        )
        # Writing inputs, calling and reading results must not interleave with another thread's.
        self.lock = threading.RLock()
        self._stream = path.open("rb")
        self._close_stream = weakref.finalize(self, self._stream.close)
        self._file: capi.Handle | None = capi.Handle("file", "open", os.fsencode(path))
        self._selector = selector
        self._device: capi.Handle | None = None
        self._instance: capi.Handle | None = None
        self.info = capi.query(capi.FileInfo, "file_get_info", self._file)
        self.last_entry: int | None = None
        items = (
            capi.query(capi.Metadata, "file_get_metadata", self._file, ctypes.c_uint64(index))
            for index in range(self.info.metadata_count)
        )
        self.metadata = {
            i.key.decode(errors="replace"): i.value.decode(errors="replace") for i in items
        }
        self._stamp = self._read_stamp()

    def describe_entry(self, entry: int) -> capi.EntryInfo:
        return capi.query(capi.EntryInfo, "file_get_entry", self._get_file(), entry)

    def describe_sizes(self, entry: int) -> list[dict[str, Any]]:
        """Return the entry point's run-time sizes, as the report lists them."""
        sizes = (
            capi.query(capi.SizeInfo, "file_get_size", self._get_file(), entry, ctypes.c_uint64(i))
            for i in range(self.describe_entry(entry).size_count)
        )
        return [
            {
                "name": size.name.decode(errors="replace"),
                "lower": size.lower,
                "upper": size.upper,
                "from_data": bool(size.is_from_data),
            }
            for size in sizes
        ]

    def describe_tensor(self, tensor: capi.Tensor) -> TensorSpec:
        info = capi.query(capi.TensorInfo, "file_get_tensor", self._get_file(), tensor)
        shape = tuple(info.shape[axis] for axis in range(info.rank))
        dtype = "u" * bool(info.is_unsigned) + capi.TYPE_NAMES[info.type]
        sizes = tuple(
            s.decode(errors="replace") for s in info.sizes[: info.rank * bool(info.sizes)]
        )
        spec = TensorSpec(info.name.decode(errors="replace"), shape, dtype, sizes)
        if _complex.METADATA_KEY not in self.metadata:
            return spec
        entry = self.describe_entry(tensor.entry).name.decode(errors="replace")
        # `until` makes an exposed value the result.
        roles = [tensor.role, *[capi.EXPOSED] * (tensor.role == capi.RESULT)]
        names = (
            _complex.identify(entry, capi.ROLE_NAMES[r], spec.name, tensor.index) for r in roles
        )
        return _complex.view_as_marked(spec, self.metadata, *names)

    def count_device_bytes(self) -> int:
        """Return what loading the file would add to the device now."""
        size = ctypes.c_uint64()
        capi.call("device_check_file", self._get_device(), self._get_file(), ctypes.byref(size))
        return size.value

    def count_allocated_bytes(self) -> int:
        """Return what all programs hold on the device now."""
        return int(
            capi.query(capi.DeviceInfo, "device_get_info", self._get_device()).allocated_bytes
        )

    def get_instance(self) -> capi.Handle:
        with self.lock:
            if self._instance is None:
                file = self._get_file()
                program = capi.Handle(
                    "program", "load", self._get_device(), file, ctypes.byref(self._load_options)
                )
                self._instance = capi.Handle(
                    "instance", "create", program, ctypes.byref(self._instance_options)
                )
            return self._instance

    def use(self, verb: str, *arguments: object) -> None:
        """Call snug_instance_`verb`."""
        with self.lock:
            capi.call(f"instance_{verb}", self.get_instance(), *arguments)

    def call(self, entry: int, until: bytes | None) -> None:
        """Run an entry point. The main thread only waits for it, so that it can take Ctrl-C."""
        main = threading.main_thread()
        # It counts as dead in an exit handler, where no thread may start.
        if threading.current_thread() is not main or not main.is_alive():
            return self.use("call", entry, until)
        with self.lock, futures.ThreadPoolExecutor(1) as pool:
            instance = self.get_instance()
            running = pool.submit(capi.call, "instance_call", instance, entry, until)
            try:
                return running.result()
            finally:
                # Again and again, since the call may not have begun.
                while not running.done():
                    capi.cancel(instance)
                    futures.wait([running], timeout=0.01)

    def set_shape(self, tensor: capi.Tensor, encoded: Array) -> None:
        shape = (*encoded.shape, *[2] * (encoded.dtype.kind == "c"))
        extents = (ctypes.c_uint64 * len(shape))(*shape)
        self.use("set_shape", tensor, extents, ctypes.c_size_t(len(shape)))

    def write(self, tensor: capi.Tensor, encoded: Array) -> None:
        self.use("write", tensor, encoded.ctypes, ctypes.c_size_t(encoded.nbytes))

    def read(self, tensor: capi.Tensor) -> Array:
        spec = self.describe_tensor(tensor)
        if spec.sizes:
            rank = len(spec.shape) + spec.dtype.startswith("complex")
            extents = (ctypes.c_uint64 * rank)()
            self.use("get_shape", tensor, extents, ctypes.c_size_t(rank))
            spec = TensorSpec(spec.name, tuple(extents[: len(spec.shape)]), spec.dtype)
        array = allocate(spec)
        self.use("read", tensor, array.ctypes, ctypes.c_size_t(array.nbytes))
        return decode(array, spec)

    def save(self, path: Path) -> None:
        """Copy the file. Renaming keeps it whole, also for a program that runs from the old one."""
        target = Path(os.path.realpath(path))
        partial = target.with_name(f".{uuid.uuid4().hex}.partial")
        with self.lock:
            self._get_file()
            try:
                with partial.open("xb") as copy:
                    if target.exists():
                        shutil.copymode(target, partial)
                    self._stream.seek(0)
                    shutil.copyfileobj(self._stream, copy)
                    copy.flush()
                    os.fsync(copy.fileno())
                if self._read_stamp() != self._stamp:
                    raise Error(
                        f"cannot save {path}: {self._stream.name} has changed since it was loaded"
                    )
                partial.replace(target)
                _sync_folder(target.parent)
            except OSError as error:
                raise OSError(error.errno, error.strerror, str(path)) from None
            finally:
                partial.unlink(missing_ok=True)

    def close(self) -> None:
        with self.lock:
            self._instance = self._device = self._file = None
            self._close_stream()

    def _read_stamp(self) -> tuple[int, int]:
        status = os.fstat(self._stream.fileno())
        return status.st_size, status.st_mtime_ns

    def _get_file(self) -> capi.Handle:
        if self._file is None:
            raise Error("the program is closed")
        return self._file

    def _get_device(self) -> capi.Handle:
        if self._device is None:
            self._device = _open_device(self._selector)
        return self._device
