"""Parses an ONNX file without its large tensors' bytes, which stay on the disk until written.

Protobuf can only parse a message whole. So this walks the wire format down to each large tensor,
and replaces its `raw_data` with external data that points into the file itself.
"""

import mmap
from collections.abc import Iterator
from pathlib import Path

import onnx
from google.protobuf.descriptor import Descriptor
from google.protobuf.message import DecodeError

# The key of external data that says that it lies in the model's own file.
IN_MODEL_FILE = "snug.in_model_file"
MAX_PARSED_BYTES = 4096
MAX_DEPTH = 100
VARINT, FIXED_64, LENGTH_DELIMITED, FIXED_32 = 0, 1, 2, 5


def parse_model(path: Path) -> onnx.ModelProto:
    """Raises DecodeError if the file is no model."""
    model = onnx.ModelProto()
    if path.stat().st_size:  # An empty file cannot be mapped.
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            model.ParseFromString(_strip(data, 0, len(data), model.DESCRIPTOR, 0))
    return model


def _strip(data: mmap.mmap, start: int, end: int, message: Descriptor, depth: int) -> bytes:
    if depth > MAX_DEPTH:
        raise DecodeError("messages are nested too deeply")
    parts = []
    for number, first, payload, last in _list_fields(data, start, end):
        field = message.fields_by_number.get(number)
        if field is None or last - payload <= MAX_PARSED_BYTES:
            parts.append(data[first:last])
        elif field.message_type is not None:
            inner = _strip(data, payload, last, field.message_type, depth + 1)
            parts += [_encode(number << 3 | LENGTH_DELIMITED), _encode(len(inner)), inner]
        elif field.full_name == "onnx.TensorProto.raw_data":
            reference = onnx.TensorProto()
            for key, value in (IN_MODEL_FILE, ""), ("offset", payload), ("length", last - payload):
                reference.external_data.add(key=key, value=str(value))
            parts.append(reference.SerializeToString())
        else:
            parts.append(data[first:last])
    return b"".join(parts)


def _list_fields(data: mmap.mmap, start: int, end: int) -> Iterator[tuple[int, int, int, int]]:
    """Yield each field's number, its start, its payload's start and its end."""
    while start < end:
        tag, payload = _decode(data, start, end)
        kind = tag & 7
        if kind == LENGTH_DELIMITED:
            length, payload = _decode(data, payload, end)
            last = payload + length
        elif kind == VARINT:
            last = _decode(data, payload, end)[1]
        elif kind in (FIXED_32, FIXED_64):
            last = payload + (4 if kind == FIXED_32 else 8)
        else:
            raise DecodeError("unknown wire type")
        if last > end:
            raise DecodeError("a field ends outside its message")
        yield tag >> 3, start, payload, last
        start = last


def _decode(data: mmap.mmap, start: int, end: int) -> tuple[int, int]:
    """Return a varint and the position after it."""
    value = 0
    for count, byte in enumerate(data[start : min(start + 10, end)]):
        value |= (byte & 127) << 7 * count
        if byte < 128:
            return value, start + count + 1
    raise DecodeError("a varint does not end")


def _encode(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _encode(value >> 7)
