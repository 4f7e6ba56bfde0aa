"""Writing state to files. Large arrays go straight to the disk, or the page cache would hold a second copy of each."""

import contextlib
import fcntl
import os
import tempfile
from pathlib import Path

import numpy as np

from streammetrics.jit import Array

_BLOCK = 4096
_DIRECT = getattr(os, "O_DIRECT", 0)
_WORTH_DIRECT = 2**18
_READ_AHEAD = 2**17  # What Linux is sure to honour in one request.


def aligned_bytes(size: int) -> Array:
    """Uninitialised memory that can go straight to the same place in a file."""
    room = np.empty(size + _BLOCK, np.uint8)
    return room[-room.ctypes.data % _BLOCK :][:size]


def write_from(descriptor: int, content: Array, start: int, cached: bool = False) -> None:
    """Make a file equal to these bytes from `start` to their end. `cached` is for bytes that will soon be read."""
    if _DIRECT and not cached and len(content) - start >= _WORTH_DIRECT and content.ctypes.data % _BLOCK == 0:
        start = _write(descriptor, content, start, start + -start % _BLOCK)
        flags = fcntl.fcntl(descriptor, fcntl.F_GETFL)
        with contextlib.suppress(OSError):  # Some file systems refuse. A real fault shows again in the plain write.
            fcntl.fcntl(descriptor, fcntl.F_SETFL, flags | _DIRECT)
            start = _write(descriptor, content, start, len(content) - len(content) % _BLOCK)
        fcntl.fcntl(descriptor, fcntl.F_SETFL, flags)
    _write(descriptor, content, start, len(content))


def read_ahead(descriptor: int, size: int) -> None:
    """Have the page cache fetch what went past it, which is far quicker than a read for each row."""
    for start in range(0, size if _DIRECT else 0, _READ_AHEAD):
        os.posix_fadvise(descriptor, start, _READ_AHEAD, os.POSIX_FADV_WILLNEED)


def write_atomically(path: Path, data: bytes | memoryview, durable: bool = True) -> None:
    """Replace a file so that readers, and with `durable` a power cut, see all of the old or all of the new."""
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.", suffix=".draft")
    try:
        with open(descriptor, "wb"):
            write_from(descriptor, np.frombuffer(data, np.uint8), 0, cached=not durable)
        if durable:
            sync(Path(draft))
        os.replace(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)
    if durable:
        sync(path.parent)


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _write(descriptor: int, content: Array, start: int, end: int) -> int:
    while start < end:
        start += os.pwrite(descriptor, content[start:end].data, start)
    return end
