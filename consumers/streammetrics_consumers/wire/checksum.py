"""CRC-32C inside kernels, where a batch of one record cannot afford a call to Python."""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from streammetrics.jit import BYTES_AHEAD, Array, helper, load_word, prefetch

_POLYNOMIAL = 0x82F63B78
_LANE = 256  # Bytes. Three are summed side by side, since each step must wait for the one before.


def _tables() -> Array:
    """Row k: what a byte adds to the checksum when k more bytes follow it."""
    tables = np.empty((8, 256), np.int64)
    state = np.arange(256)
    for row in tables:
        for _ in range(8):
            state = (state >> 1) ^ (state & 1) * _POLYNOMIAL
        row[:] = state
    return tables


_TABLES = _tables()


def _skip_tables() -> Array:
    """Row k: what byte k of a checksum turns into over a lane of zeros."""
    states = np.arange(256) << 8 * np.arange(4)[:, None]
    for _ in range(_LANE):
        states = _TABLES[0, states & 255] ^ (states >> 8)
    return states


_SKIP_TABLES = _skip_tables()


@helper
def add_word_by_table(state: Any, word: Any) -> Any:
    word ^= state
    state = 0
    for byte in range(8):
        state ^= _TABLES[7 - byte, (word >> (8 * byte)) & 255]
    return state


def _add_word_by_instruction(_typing: Any, _state: Any, _word: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(ir.IntType(64), [ir.IntType(64)] * 2)
        return builder.call(
            cgutils.get_or_insert_function(builder.module, kind, "llvm.x86.sse42.crc32.64.64"), arguments
        )

    return types.int64(types.int64, types.int64), emit


_HAS_INSTRUCTION = not numba.config.DISABLE_JIT and "+sse4.2" in cpu_target.target_context.codegen().magic_tuple()[2]
_add_word = intrinsic(_add_word_by_instruction) if _HAS_INSTRUCTION else add_word_by_table


@helper
def _skip_lane(state: Any) -> Any:
    skipped = 0
    for byte in range(4):
        skipped ^= _SKIP_TABLES[byte, (state >> (8 * byte)) & 255]
    return skipped


@helper
def crc32c(data: Array, at: int, end: int) -> Any:
    state = np.int64(0xFFFFFFFF)
    while at + 3 * _LANE <= end:
        for line in range(0, 3 * _LANE, 64):  # The processor does not foresee three lanes.
            prefetch(data, at + BYTES_AHEAD + line)
        second = third = np.int64(0)
        for word in range(at, at + _LANE, 8):
            state = _add_word(state, np.int64(load_word(data, word)))
            second = _add_word(second, np.int64(load_word(data, word + _LANE)))
            third = _add_word(third, np.int64(load_word(data, word + 2 * _LANE)))
        state = _skip_lane(_skip_lane(state) ^ second) ^ third
        at += 3 * _LANE
    while at + 8 <= end:
        state = _add_word(state, np.int64(load_word(data, at)))
        at += 8
    for index in range(at, end):
        state = _TABLES[0, (state ^ data[index]) & 255] ^ (state >> 8)
    return state ^ 0xFFFFFFFF
