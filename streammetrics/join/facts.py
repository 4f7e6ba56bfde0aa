"""The join's rows, and the hash index over them.

A fact is three int64s that never change: an id, a float, and packed fields. An id's state is its newest fact in each
role. Since facts are only ever appended, a checkpoint writes each one once.

    kind        one for each  float                 payload
    PREDICTION  model         its time              class and segment
    LABEL       id            its time              class
    WEIGHT      id, unless 1  the label's weight
    PAIR        model         the pair's time       the pair's number and shedding level

Most labels meet just one prediction. Such a label and its pair are folded into one fact, whose fields are negative and
hold only the class and the pair's number: the prediction tells the rest. If that id changes, it is written afresh.
"""

from typing import Any

import numpy as np
from numba.core import types

from streammetrics.jit import LOOKAHEAD, Array, helper, kernel, prefetch

ID, VALUE, FIELDS = range(3)
PREDICTION, LABEL, WEIGHT, PAIR = range(4)
FACT_BYTES = 24
MODEL_SLOTS = 2**12
PAYLOAD_MASK = 2**40 - 1
NUMBER_BITS = 34
NUMBER_MASK = 2**NUMBER_BITS - 1
FIRST = 1 << 54  # Marks the fact that starts an id afresh: earlier ones are void.
MAX_FACTS = 2**24 - 2  # Under one index.
MAX_PER_ID = 2 * MODEL_SLOTS + 2
INDEX_BLOCK = 128  # Entries in one read of an index on disk.
IN_MEMORY = -1  # In place of a file descriptor.

# While shedding, the share of ids kept at each level.
RATES = 2.0 ** (-np.arange(64) / 4)

_ROW_MASK = 2**24 - 1  # An index entry: a row plus one, under eight bits of the id.
_VOID = _ROW_MASK
_LEVEL_SHIFT = 55
_FOLDED = -(2**63)
_CLASS_OFFSET = 2**27  # Abstentions and junk have negative codes.

_pread: Any = types.ExternalFunction("pread", types.intp(types.intc, types.uintp, types.uintp, types.int64))


@helper
def pack(kind: int, model: Any, payload: Any, level: int) -> Any:
    return payload | (np.int64(model) << 40) | (kind << 52) | (level << _LEVEL_SHIFT)


@helper
def kind_of(fields: Any) -> Any:
    return (fields >> 52) & 3


@helper
def model_of(fields: Any) -> Any:
    return (fields >> 40) & (MODEL_SLOTS - 1)


@helper
def level_of(fields: Any) -> Any:
    return fields >> _LEVEL_SHIFT


@helper
def at_level(fields: Any, level: Any) -> Any:
    return (fields & (FIRST - 1)) | (level << _LEVEL_SHIFT)


@helper
def class_payload(code: Any, segment: Any) -> Any:
    return (np.int64(code) + _CLASS_OFFSET) | (np.int64(segment) << 28)


@helper
def class_of(fields: Any) -> Any:
    return (fields & (2 * _CLASS_OFFSET - 1)) - _CLASS_OFFSET


@helper
def segment_of(fields: Any) -> Any:
    return (fields & PAYLOAD_MASK) >> 28


@helper
def value_of(facts: Array, row: int) -> Any:
    return np.int64(facts[row, VALUE]).view(np.float64)


@helper
def fold(held: Array) -> None:
    """Rows 0 to 2 are a prediction, its label and their pair, all at level 0. Make row 1 stand for row 2 as well."""
    held[1, FIELDS] = _FOLDED | (class_of(held[1, FIELDS]) << NUMBER_BITS) | (held[2, FIELDS] & NUMBER_MASK)


@helper
def _unfold(rows: Array, label: int, prediction: int, pair: int) -> None:
    folded, fields = rows[label, FIELDS] ^ _FOLDED, rows[prediction, FIELDS]
    rows[label, FIELDS] = pack(LABEL, 0, class_payload(folded >> NUMBER_BITS, 0), level_of(fields))
    rows[pair, ID] = rows[label, ID]
    rows[pair, VALUE] = rows[label if value_of(rows, label) >= value_of(rows, prediction) else prediction, VALUE]
    rows[pair, FIELDS] = pack(PAIR, model_of(fields), folded & NUMBER_MASK, level_of(fields))


@helper
def _outdates(fields: Any, other: Any) -> Any:
    return fields >= 0 and (fields & FIRST != 0 or (other >= 0 and ((other ^ fields) >> 40) & (2**14 - 1) == 0))


@helper
def is_sampled(key: Any, level: int) -> Any:
    return ((np.uint64(key) * np.uint64(0xD1342543DE82EF95)) >> np.uint64(11)) < RATES[level] * 2.0**53


@helper
def home(key: Any, size: int) -> Any:
    return np.int64(((np.uint64(key) >> np.uint64(32)) * np.uint64(size)) >> np.uint64(32))


@helper
def _may_be(entry: Any, key: Any) -> Any:
    return entry >> 24 == key & 255 and entry != _VOID


@helper
def prefetch_fact(index: Array, facts: Array, key: Any) -> None:
    """Start loading an id's fact, if it is in one of the first few places that it may be."""
    slot = min(home(key, len(index)), len(index) - 4)
    row: Any = 0
    for step in range(4):
        entry = np.int64(index[np.uint64(slot + step)])
        row = entry & _ROW_MASK if entry >> 24 == key & 255 else row
    prefetch(facts, 3 * row - 3)


@helper
def enter(index: Array, facts: Array, row: int) -> None:
    """Index a fact in place of any that it outdates, so that an id never has more entries than roles."""
    key, fields = facts[row, ID], facts[row, FIELDS]
    slot, free = home(key, len(index)), -1
    while index[slot]:
        entry: Any = np.int64(index[slot])
        if _may_be(entry, key):
            other = (entry & _ROW_MASK) - 1
            if facts[other, ID] == key and _outdates(fields, facts[other, FIELDS]):
                index[slot] = entry = _VOID
        if entry == _VOID and free < 0:
            free = slot
        slot = slot + 1 if slot + 1 < len(index) else 0
    enter_from(index, slot if free < 0 else free, key, row)


@helper
def enter_from(index: Array, slot: int, key: Any, row: int) -> None:
    """Index a fact at the first free place from `slot` on."""
    while 0 < index[np.uint64(slot)] != _VOID:
        slot = slot + 1 if slot + 1 < len(index) else 0
    index[np.uint64(slot)] = ((key & 255) << 24) | (row + 1)


@helper
def gather(
    index: Array, facts: Array, size: int, index_file: int, facts_file: int, level: int, key: Any, into: Array, at: int
) -> tuple[int, int]:
    """Copy an id's facts to into[at:], at no less than `level`.

    Returns their end, or -1 if a read failed; and the empty slot that ended the search, or -1 if a fact was unfolded.
    On disk, `index` is only a buffer of INDEX_BLOCK entries.
    """
    slot, first, folded = home(key, size), at, -1
    loaded = 0 if index_file == IN_MEMORY else -INDEX_BLOCK
    while True:
        if index_file != IN_MEMORY and not loaded <= slot < loaded + INDEX_BLOCK:
            loaded = slot
            if _pread(index_file, index.ctypes.data, 4 * INDEX_BLOCK, 4 * slot) < 4 * min(INDEX_BLOCK, size - slot):
                return -1, slot
        entry = np.int64(index[np.uint64(slot - loaded)])
        if not entry:
            break
        if _may_be(entry, key):
            row = (entry & _ROW_MASK) - 1
            if facts_file == IN_MEMORY:
                for column in range(3):
                    into[at, column] = facts[row, column]
            elif (
                _pread(facts_file, into.ctypes.data + np.uintp(FACT_BYTES * at), FACT_BYTES, FACT_BYTES * row)
                < FACT_BYTES
            ):
                return -1, slot
            if into[at, ID] == key:
                fields = into[at, FIELDS]
                if fields < 0:
                    folded = at
                else:
                    into[at, FIELDS] = at_level(fields, max(level_of(fields), level))
                at += 1
        slot = slot + 1 if slot + 1 < size else 0
    if folded < 0:
        return at, slot
    _unfold(into, folded, first + (folded == first), at)
    return at + 1, -1


@helper
def _filter_bits(key: Any) -> Any:
    bits = np.int64(0)
    for shift in range(0, 30, 6):
        bits |= np.int64(1) << ((key >> shift) & 63)
    return bits


@kernel
def build_index(index: Array, facts: Array) -> None:
    for row in range(len(facts)):
        if row + LOOKAHEAD < len(facts):
            prefetch(index, home(facts[row + LOOKAHEAD, ID], len(index)))
        enter(index, facts, row)


@kernel
def build_filter(words: Array, facts: Array) -> None:
    """A Bloom filter that keeps each id's bits in one word, so that a test costs one cache miss."""
    for row in range(len(facts)):
        words[np.uint64(home(facts[row, ID], len(words)))] |= _filter_bits(facts[row, ID])


@kernel
def mark_sampled(facts: Array, level: int, kept: Array) -> None:
    for row in range(len(facts)):
        kept[row] = is_sampled(facts[row, ID], level)


@kernel
def search(
    words: Array,
    index: Array,
    facts: Array,
    size: int,
    index_file: int,
    facts_file: int,
    level: int,
    keys: Array,
    spans: Array,
    found: Array,
    used: int,
    candidates: Array,
) -> int:
    """Gather the facts of each key whose span is still empty. Returns how much of `found` is used, or -1.

    It stops early if `found` has no room for another id: the caller then makes room and calls again.
    """
    count = 0
    for row in range(len(keys)):
        if row + 2 * LOOKAHEAD < len(keys):
            prefetch(words, home(keys[row + 2 * LOOKAHEAD], len(words)))
        bits = _filter_bits(keys[row])
        if words[np.uint64(home(keys[row], len(words)))] & bits == bits:
            candidates[count] = row
            count += 1
    for number in range(count):
        if number + LOOKAHEAD < count:
            prefetch(index, home(keys[candidates[number + LOOKAHEAD]], size))
        if index_file == IN_MEMORY and number + LOOKAHEAD // 2 < count:
            prefetch_fact(index, facts, keys[candidates[number + LOOKAHEAD // 2]])
        row = candidates[number]
        if not spans[row, 1]:
            if used + MAX_PER_ID >= len(found):
                break
            end = gather(index, facts, size, index_file, facts_file, level, keys[row], found, used)[0]
            if end < 0:
                return -1
            spans[row, 0], spans[row, 1] = used, end - used
            used = end
    return used
