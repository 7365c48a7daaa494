"""An ONNX file: its graph, its opsets, and the tensors that it stores."""

import math
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from ... import _builder as b
from ..._errors import CompileError
from ..._tensors import Array
from .wire import IN_MODEL_FILE, parse_model

StoredTensor = onnx.TensorProto | onnx.SparseTensorProto


def normalize_domain(domain: str) -> str:
    return "" if domain == "ai.onnx" else domain


def read_opsets(imports: Iterable[onnx.OperatorSetIdProto]) -> dict[str, int]:
    return {normalize_domain(each.domain): each.version for each in imports}


def read_type(number: int) -> b.DType:
    """Return the element type for a value of `TensorProto.DataType`."""
    if number == onnx.TensorProto.STRING:
        raise b.RefusalError("strings are not supported")
    if number not in onnx.helper.get_all_tensor_dtypes():
        raise b.RefusalError(f"there is no element type {number}")
    return b.get_dtype(onnx.helper.tensor_dtype_to_np_dtype(number).name)


def get_values(tensor: StoredTensor) -> onnx.TensorProto:
    """Return the message that has the tensor's name and element type."""
    return tensor.values if isinstance(tensor, onnx.SparseTensorProto) else tensor


def list_initializers(graph: onnx.GraphProto) -> dict[str, StoredTensor]:
    tensors: list[StoredTensor] = [*graph.initializer, *graph.sparse_initializer]
    return {get_values(each).name: each for each in tensors}


class Model:
    """The shapes in `value_info` and of the outputs are ignored: they may be of another batch."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.data_files: set[Path] = set()
        try:
            self.proto = parse_model(path)
        except DecodeError:
            raise CompileError(f"{path} is not an ONNX model, or is damaged") from None
        self.graph = self.proto.graph
        if not self.graph.output:
            raise CompileError(f"{path} holds no ONNX graph with outputs")
        stored = list_initializers(self.graph)
        self.inputs = [info for info in self.graph.input if info.name not in stored]
        self.functions = {
            (normalize_domain(each.domain), each.name, each.overload): each
            for each in self.proto.functions
        }
        self.opsets = read_opsets(self.proto.opset_import)
        self._check_opset()
        self._scopes_by_name: dict[str, list[str]] = {}

    def name_weight(self, scope: str, name: str) -> str:
        """Subgraphs and functions may use one name for several tensors, but weights may not."""
        scopes = self._scopes_by_name.setdefault(name, [])
        if scope not in scopes:
            scopes.append(scope)
        # No name in the model ends as these do, since those that have the mark get one too.
        position = scopes.index(scope)
        return f"{name}#{position}" if position or "#" in name else name

    def read(self, tensor: StoredTensor, name: str) -> Array:
        try:
            if isinstance(tensor, onnx.SparseTensorProto):
                return self._densify(tensor)
            return self._read_dense(tensor)
        except (OSError, ValueError, TypeError, IndexError, MemoryError) as error:
            cause = f"cannot read tensor {name!r}: {error}"
            raise CompileError(f"{self.path}: error: {cause}") from None

    def read_external_bytes(self, tensor: onnx.TensorProto) -> bytes | None:
        """Return None if the message itself has the elements."""
        keys = {each.key: each.value for each in tensor.external_data}
        if IN_MODEL_FILE in keys:
            path = self.path
        elif tensor.data_location == onnx.TensorProto.EXTERNAL:
            path = self._find_data_file(keys.get("location", ""))
            self.data_files.add(path)
        else:
            return None
        size_bytes, start = path.stat().st_size, int(keys.get("offset", 0))
        length = int(keys.get("length", size_bytes - start))
        if not 0 <= start <= start + length <= size_bytes:
            raise ValueError(f"it ends at byte {start + length} of {path}, which has {size_bytes}")
        with path.open("rb") as file:
            file.seek(start)
            return file.read(length)

    def _check_opset(self) -> None:
        version, newest = self.opsets.get("", 0), onnx.defs.onnx_opset_version()
        if version > newest:
            advice = f"the installed onnx package knows only those up to {newest}"
            raise CompileError(f"{self.path} has opset {version}; {advice}")

    def _find_data_file(self, location: str) -> Path:
        """A stranger's model must not name any file of the machine, or its bytes would be weights.

        In the Hugging Face cache, both files are links into one other folder.
        """
        path = (self.path.parent / location).resolve()
        folders = self.path.parent.resolve(), self.path.resolve().parent
        if not any(path.is_relative_to(folder) for folder in folders):
            raise ValueError(f"its data file {location!r} lies outside the model's folder")
        if not path.is_file():
            raise ValueError(f"its data file {self.path.parent / location} does not exist")
        return path

    def _read_dense(self, tensor: onnx.TensorProto) -> Array:
        data = self.read_external_bytes(tensor)
        if data is None:
            return onnx.numpy_helper.to_array(tensor)
        if (element := read_type(tensor.data_type)).is_integer and element.bits < 8:
            packed = onnx.TensorProto(data_type=tensor.data_type, dims=tensor.dims, raw_data=data)
            return onnx.numpy_helper.to_array(packed)
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type)
        return np.frombuffer(data, dtype, math.prod(tensor.dims)).reshape(tensor.dims)

    def _densify(self, tensor: onnx.SparseTensorProto) -> Array:
        values, indices = self._read_dense(tensor.values), self._read_dense(tensor.indices)
        if indices.min(initial=0) < 0:
            raise ValueError("it has a negative index")
        dense = np.zeros(tensor.dims, values.dtype)
        if indices.ndim == 1:
            dense.reshape(-1)[indices] = values
        else:
            dense[tuple(indices.T)] = values
        return dense
