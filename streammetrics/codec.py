"""The saved form of all state: a header, MessagePack, then the bytes of its arrays in order. Loading runs no code."""

import contextlib
import functools
import io
import math
import struct
from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np
from crc32c import crc32c

from streammetrics.disk import aligned_bytes

FORMAT_VERSION = 1
_MAGIC = b"streammetrics\n"
_HEADER = struct.Struct("<14s10sII")  # The magic, what the file holds, the format version, the body's CRC-32C.
_OUTLINE_SIZE = struct.Struct("<Q")
_DTYPES = {np.dtype(name).str for name in ("u1", "i4", "i8", "f8", "bool")}


class DamagedState(ValueError):
    """Saved state that is cut short, altered or not ours."""


class NewerState(ValueError):
    """State that a later release saved."""


def dumps(kind: str, state: Any) -> bytes:
    return b"".join(_pieces(kind, state))


def dumps_for_disk(kind: str, state: Any) -> memoryview:
    pieces = [np.frombuffer(piece, np.uint8) for piece in _pieces(kind, state)]
    return np.concatenate(pieces, out=aligned_bytes(sum(map(len, pieces)))).data


def _pieces(kind: str, state: Any) -> list[bytes | memoryview]:
    arrays: list[memoryview] = []
    outline = msgspec.msgpack.encode(state, enc_hook=functools.partial(_pack_array, arrays))
    body: list[bytes | memoryview] = [_OUTLINE_SIZE.pack(len(outline)), outline, *arrays]
    checksum = 0
    for piece in body:
        checksum = crc32c(piece, checksum)
    return [_HEADER.pack(_MAGIC, kind.encode(), FORMAT_VERSION, checksum), *body]


@contextlib.contextmanager
def loading(kind: str, data: bytes, source: object) -> Iterator[Any]:
    """Give the state in `data`. If the block finds it ill-formed, that is damage too."""
    if len(data) < _HEADER.size or not data.startswith(_MAGIC + kind.encode().ljust(10, b"\0")):
        raise DamagedState(f"{source} is not a streammetrics {kind} file")
    version, checksum = _HEADER.unpack_from(data)[2:]
    if crc32c(memoryview(data)[_HEADER.size :]) != checksum or not version:
        raise DamagedState(f"{source} is damaged: its checksum does not match")
    if version > FORMAT_VERSION:
        raise NewerState(f"{source} has format {version} and this release reads up to {FORMAT_VERSION}: upgrade")
    body = io.BytesIO(data)
    body.seek(_HEADER.size)
    try:
        outline = body.read(*_OUTLINE_SIZE.unpack(body.read(_OUTLINE_SIZE.size)))
        yield msgspec.msgpack.decode(outline, ext_hook=functools.partial(_unpack_array, body, len(data)))
    except DamagedState:
        raise
    except (msgspec.DecodeError, struct.error, LookupError, OverflowError, TypeError, ValueError) as error:
        raise DamagedState(f"{source} is damaged: {error!r}") from error


def _pack_array(arrays: list[memoryview], value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    arrays.append(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data)
    return msgspec.msgpack.Ext(1, msgspec.msgpack.encode([value.dtype.str, value.shape]))


def _unpack_array(body: io.BytesIO, end: int, _code: int, description: memoryview) -> Any:
    dtype, shape = msgspec.msgpack.decode(description, type=tuple[str, list[int]])
    if dtype not in _DTYPES or math.prod(shape) * np.dtype(dtype).itemsize > end - body.tell():
        raise ValueError(f"an array of {dtype!r} with the shape {shape}")
    array = np.empty(shape, dtype)
    body.readinto(array.reshape(-1).view(np.uint8).data)
    return array
