"""Before parsing: refuse the values that are past a limit, and hand the others to Python as bytes."""

from typing import Any

import msgspec
import numpy as np

from streammetrics.events import ABSENT, Reason
from streammetrics.jit import BYTES_AHEAD, Array, helper, kernel, move_bytes, prefetch

MAX_DEPTH = 128
FRAME_BYTES = 5  # A schema registry's frame: a zero, then the schema's id.
_ONE = np.uint64(1)

_read_byte_strings = msgspec.msgpack.Decoder(list[bytes]).decode


def slices(data: Array, spans: Array) -> list[bytes]:
    """The bytes of each span; several times quicker than slicing in Python."""
    return _read_byte_strings(_pack_slices(data, spans).data)


@kernel
def as_lines(data: Array, spans: Array, lines: Array) -> int:
    """Copy the spans, a line each. Returns where they end, or 0 unless each starts with { and ends with }.

    A "}", a line break and a "{" are valid JSON only between two documents, so no record can splice into the next.
    """
    at: Any = np.int64(0)
    for span in spans:
        start, end = np.uint32(span["start"]), np.uint32(span["start"] + span["length"])
        last = end - _ONE - np.uint64(data[end - _ONE] == ord("\n"))
        if data[start] != ord("{") or data[last] != ord("}"):
            return 0
        prefetch(data, end + BYTES_AHEAD)
        prefetch(data, end + BYTES_AHEAD + 64)
        lines[np.uint64(at + span["length"])] = ord("\n")
        move_bytes(lines, at, data, span["start"], span["length"])
        at += span["length"] + 1
    return int(at)


@kernel
def screen(messages: Array, data: Array, max_bytes: int, json: bool, frame: int, reasons: Array, spans: Array) -> int:
    """Give each message a reason, and list the values, less their frame, of those with none. Returns how many."""
    count = 0
    for index in range(len(messages)):
        message = messages[index]
        start, length = message["value"]["start"], message["value"]["length"]
        reason = Reason.NONE.value
        if message["reason"]:
            reason = message["reason"]
        elif length <= 0:
            reason = Reason.TOMBSTONE.value if length == ABSENT else Reason.EMPTY.value
        elif length > max_bytes:
            reason = Reason.TOO_LARGE.value
        elif frame and (length <= frame or data[start] != 0):
            reason = Reason.MALFORMED.value
        elif json and length > MAX_DEPTH and _too_deep(data, start + frame, start + length):
            reason = Reason.TOO_DEEP.value
        else:
            spans[count]["start"], spans[count]["length"] = start + frame, length - frame
            count += 1
        reasons[index] = reason
    return count


@helper
def _too_deep(data: Array, start: int, end: int) -> bool:
    # The parser's own limit varies with the Python version and the call stack. Few records pass this quick count.
    openers = np.int32(0)
    for at in range(np.uint64(start), np.uint64(end)):
        openers = np.int32(openers + np.int32(np.uint8(data[at] | 0x20) == np.uint8(0x7B)))  # Both [ and {.
    if openers <= MAX_DEPTH:
        return False
    depth, quoted, escaped = 0, False, False
    for at in range(np.uint64(start), np.uint64(end)):
        byte = data[at]
        if quoted:
            quoted = escaped or byte != ord('"')
            escaped = not escaped and byte == ord("\\")
        else:
            quoted = byte == ord('"')
            depth += int(byte | 0x20 == ord("{")) - int(byte | 0x20 == ord("}"))
            if depth > MAX_DEPTH:
                return True
    return False


@helper
def copy_bytes(target: Array, at: int, source: Array, start: int, length: int) -> int:
    """Returns where the copy ends."""
    if length > 0:
        target[at + length - 1] = source[start + length - 1]  # All that a run with bounds checks can see.
        move_bytes(target, at, source, start, length)
    return at + length


@helper
def _write_head(target: Array, at: int, tag: int, size: int) -> int:
    target[at] = tag
    for index in range(4):
        target[at + 1 + index] = (size >> (24 - 8 * index)) & 0xFF
    return at + 5


@helper
def pack_bytes(target: Array, at: int, source: Array, start: int, length: int) -> int:
    """Write source[start:start + length] as a MessagePack BIN, five bytes longer. Returns where it ends."""
    return copy_bytes(target, _write_head(target, at, 0xC6, length), source, start, length)


@kernel
def _pack_slices(data: Array, spans: Array) -> Array:
    size = 5
    for span in spans:
        size += 5 + span["length"]
    packed = np.empty(size, np.uint8)
    at = _write_head(packed, 0, 0xDD, len(spans))
    for span in spans:
        at = pack_bytes(packed, at, data, span["start"], span["length"])
    return packed
