"""Kernel helpers that read MessagePack, the form in which Python objects reach kernels.

msgspec writes a list of objects in one call, far faster than Python can sort them into arrays. These helpers trust
their input to be whole values that msgspec wrote.
"""

from typing import Any

import numpy as np

from streammetrics.jit import Array, helper, load_word, swap_bytes
from streammetrics.text import write_digits, write_integer

NIL, BOOL, INT, BIG_INT, FLOAT, STR, BIN, EXT, ARRAY, MAP = range(10)


@helper
def _big_endian(data: Array, at: int, size: int) -> Any:
    if at + 8 <= len(data):
        return np.int64(swap_bytes(load_word(data, at)) >> np.uint64(64 - 8 * size))
    value = np.int64(0)
    for index in range(at, min(at + size, len(data))):
        value = (value << 8) | np.int64(data[index])
    return value


@helper
def read_head(data: Array, at: int) -> tuple[int, Any, int]:
    """The value at data[at] as (type, number, where its head ends).

    The number is the value of a BOOL or INT, the bits of a BIG_INT (2**63 and up) or FLOAT, the bytes that follow the
    head of a STR, BIN or EXT, and the entries of an ARRAY or MAP.
    """
    tag: Any = np.int64(data[np.uint64(at)])
    if tag < 0xC0:
        if tag >= 0xA0:
            return STR, tag & 31, at + 1
        if tag < 0x80:
            return INT, tag, at + 1
        return (ARRAY if tag >= 0x90 else MAP), tag & 15, at + 1
    if tag >= 0xE0:
        return INT, tag - 256, at + 1
    if 0xCA <= tag <= 0xCB:  # msgspec writes no 32-bit floats.
        return FLOAT, _big_endian(data, at + 1, 8), at + 9
    if tag <= 0xC3:
        return (NIL if tag == 0xC0 else BOOL), tag & 1, at + 1
    if 0xD4 <= tag <= 0xD8:
        return EXT, 1 + (1 << (tag - 0xD4)), at + 1
    if tag == 0xD9:  # A UUID is just too long for a short string.
        return STR, _big_endian(data, at + 1, 1), at + 2
    if tag >= 0xDC:
        kind, size = (ARRAY if tag < 0xDE else MAP), 2 << (tag & 1)
    elif tag >= 0xD9:
        kind, size = STR, 1 << (tag - 0xD9)
    elif tag >= 0xCC:
        kind, size = INT, 1 << (tag & 3)
    elif tag >= 0xC7:
        kind, size = EXT, 1 << (tag - 0xC7)
    else:
        kind, size = BIN, 1 << (tag - 0xC4)
    number = _big_endian(data, at + 1, int(size))
    if kind == EXT:
        number += 1
    elif kind == INT and tag >= 0xD0:
        number = (number << (64 - 8 * size)) >> (64 - 8 * size)
    elif kind == INT and number < 0:
        kind = BIG_INT
    return kind, number, at + 1 + int(size)


@helper
def as_float(kind: int, number: Any) -> Any:
    """The value of a FLOAT, INT or BIG_INT head; NaN for any other."""
    if kind == FLOAT:
        return np.int64(number).view(np.float64)
    if kind == BIG_INT:
        return np.float64(np.uint64(number))
    return np.float64(number) if kind == INT else np.nan


@helper
def skip_value(data: Array, at: int) -> int:
    """Where the value at data[at] ends, with all that it holds."""
    tag = data[np.uint64(at)]
    if tag & 0xE0 == 0xA0:  # A short string, which most values are.
        return at + 1 + int(np.int64(tag & 31))
    values = 1
    while values:
        kind, number, at = read_head(data, at)
        values -= 1
        if kind >= ARRAY:
            values += number * (2 if kind == MAP else 1)
        elif kind >= STR:
            at += number
    return at


@helper
def write_whole_number(text: Array, at: int, kind: int, number: Any) -> int:
    """Write the name of a head that is a whole number, so that 7, 7.0 and "7" agree. Returns its end, or -1."""
    if kind == BIG_INT:
        return write_digits(text, at, np.uint64(number), False)
    if kind == FLOAT:
        value = as_float(kind, number)
        if not (abs(value) < 2.0**63 and value == np.floor(value)):
            return -1
        number = np.int64(value)
    elif kind not in (INT, BOOL):
        return -1
    return write_integer(text, at, number)
