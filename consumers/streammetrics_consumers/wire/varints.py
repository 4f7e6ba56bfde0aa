"""Kernel helpers for variable-length fields. Each returns where its field ends: past `end` if it does not fit."""

from typing import Any

import numpy as np

from streammetrics.events import ABSENT
from streammetrics.jit import Array, helper


@helper
def read_unsigned(data: Array, at: int, end: int) -> tuple[Any, int]:
    if at < end and data[np.uint64(at)] < 128:
        return np.int64(data[np.uint64(at)]), at + 1
    value, shift = np.int64(0), 0
    while at < end and shift < 64:
        byte = np.int64(data[np.uint64(at)])
        value |= (byte & 127) << shift
        at += 1
        if byte < 128:
            return value, at
        shift += 7
    return 0, end + 1


@helper
def read_varint(data: Array, at: int, end: int) -> tuple[int, int]:
    value, at = read_unsigned(data, at, end)
    return ((value >> 1) & (2**63 - 1)) ^ -(value & 1), at


@helper
def read_bytes(data: Array, at: int, end: int) -> tuple[int, int, int]:
    """The start, length and end of a sized field. A null one has the length ABSENT."""
    length, at = read_varint(data, at, end)
    if not ABSENT <= length <= end - at:
        return at, 0, end + 1
    return at, length, at + max(length, 0)
