"""Find each event's fields among the packed documents: a row of positions for each event."""

from typing import Any

import numpy as np

from streammetrics.events import Kind, Reason
from streammetrics.jit import Array, helper, kernel, load_word
from streammetrics.packed import ARRAY, MAP, NIL, STR, read_head, skip_value
from streammetrics_consumers.decoding.envelope import pack_from_envelope
from streammetrics_consumers.decoding.inputs import Field
from streammetrics_consumers.decoding.names import compare, look_up, read_name
from streammetrics_consumers.decoding.plan import EVERY, IGNORE, KEY_BYTES, MEMBER, MISSING, UNSEEN

MAX_ROWS = 100_000  # In one record.
SINGLE = -1  # As an event's row: its record is not a batch.
_FIELDS = len(Field)
_ONE = np.uint64(1)

LOCATED = np.dtype(
    [
        ("positions", np.int32, (_FIELDS,)),
        ("message", np.int32),
        ("row", np.int32),
        ("kind", np.uint8),
        ("reason", np.uint8),
    ],
    align=True,
)


@kernel
def locate(
    messages: Array,
    data: Array,
    reasons: Array,
    text: Array,
    at: int,
    free: int,
    nodes: Array,
    picks: Array,
    kinds: Array,
    rules: Array,
    where: Array,
    located: Array,
) -> tuple[int, int]:
    """Walk text[at:free], which has a document for each message with no reason yet.

    Returns the number of events, which may be more than `located` could take, and where the text in use now ends.
    """
    rule = rules[0]
    count = 0
    for index in range(len(messages)):
        message = messages[index]
        reason: Any = np.int64(reasons[index])
        for node in range(len(nodes)):
            where[node] = nodes[node]["position"]
        if reason == Reason.NONE.value:
            if text[at] == 0xC0:
                reason = Reason.MALFORMED.value
            where[0] = at
            at = _descend(text, nodes, where, rule["parents"], False)
        kind = rule["kind"]
        if kind == Kind.UNKNOWN.value and message["reason"] == Reason.NONE.value:
            positions = located[min(count, len(located) - 1)]["positions"]  # Past the end, all is done again.
            free = _choose(message, data, text, free, nodes, where, picks, positions)
            kind = _read_kind(text, positions[Field.KIND_FROM.value], free, kinds, rule["unlisted_kind"])
            if kind == IGNORE:
                kind, reason = Kind.UNKNOWN.value, Reason.IGNORED.value
            elif kind == Kind.UNKNOWN.value and reason == Reason.NONE.value:
                reason = Reason.UNKNOWN_KIND.value

        rows = SINGLE
        batched = rule["batched_labels"] if kind == Kind.LABEL.value else rule["batched_predictions"]
        if reason == Reason.NONE.value and batched:
            rows, reason = _count_rows(text, nodes, where, picks, kind, rule["flat_width"])
        if count + max(rows, 1) > len(located):
            count += max(rows, 1)
            continue
        for row in range(max(rows, 1)):
            if rows != SINGLE:
                _enter_row(text, nodes, where, picks, row, rule["flat_width"])
                _descend(text, nodes, where, rule["parents"], True)
            event = located[count]
            event["message"], event["row"] = index, SINGLE if rows == SINGLE else row
            event["kind"], event["reason"] = kind, reason
            free = _choose(message, data, text, free, nodes, where, picks, event["positions"])
            count += 1
    return count, free


@helper
def _descend(text: Array, nodes: Array, where: Array, parents: int, per_row: bool) -> int:
    """Place the children of every node that is placed, for a record or one of its rows. Returns the document's end."""
    document_end = 0 if per_row else _place_children(text, nodes, where, 0)
    for node in range(1, parents):
        if nodes[node]["end_child"] and nodes[node]["per_row"] == per_row and where[node] >= 0:
            _place_children(text, nodes, where, node)
    return document_end


@helper
def _place_children(text: Array, nodes: Array, where: Array, node: int) -> int:
    kind, entries, at = read_head(text, where[node])
    if kind < ARRAY:
        return at + entries if kind >= STR else at
    first, end = np.uint64(nodes[node]["first_child"]), np.uint64(nodes[node]["end_child"])
    child = first  # Members tend to come in the order of the children, so each search goes on from the last.
    for entry in range(entries):
        found = False
        for _ in range(first, end):
            tried, child = child, child + _ONE if child + _ONE < end else first
            if found := _is_key(text, at, nodes[tried]) if kind == MAP else nodes[tried]["index"] == entry:
                at += nodes[tried]["key_size"]
                where[tried] = at
                break
        if kind == MAP and not found:
            at = skip_value(text, at)
        at = skip_value(text, at)
    return at


@helper
def _is_key(text: Array, at: int, node: Any) -> bool:
    """It reads KEY_BYTES, which the room at the end of every text covers."""
    differing = (load_word(text, at) ^ node["key"][0]) & node["key_mask"][0]
    differing |= (load_word(text, at + 8) ^ node["key"][1]) & node["key_mask"][1]
    if differing or node["index"] != MEMBER:
        return False
    length = node["name"]["length"]
    return (
        node["key_size"] <= KEY_BYTES or compare(text, at + node["key_size"] - length, length, text, node["name"]) == 0
    )


@helper
def _choose(
    message: Array, data: Array, text: Array, free: int, nodes: Array, where: Array, picks: Array, positions: Array
) -> int:
    """Set each field's position to its first value that is not null, else to a null, else MISSING. Returns `free`."""
    for field in range(_FIELDS):
        positions[field] = MISSING
    for pick in picks:
        chosen, node = positions[pick["field"]], pick["node"]
        if chosen == MISSING or text[np.uint64(chosen)] == 0xC0:
            if where[node] == UNSEEN:
                end = pack_from_envelope(message, data, nodes[node], text, free)
                where[node], free = (free if end > free else MISSING), end
            if where[node] >= 0:
                positions[pick["field"]] = where[node]
    return free


@helper
def _read_kind(text: Array, position: int, free: int, kinds: Array, unlisted: int) -> int:
    if position == MISSING or read_head(text, position)[0] == NIL:
        return Kind.UNKNOWN.value
    start, length, _ = read_name(text, position, free)
    entry = look_up(text, start, length, kinds)
    return unlisted if entry < 0 else int(kinds[entry]["kind"])


@helper
def _elements(text: Array, position: int) -> tuple[int, int]:
    """How many elements the array at a position has, or -1 if there is none, and where they begin."""
    if position < 0:
        return -1, MISSING
    kind, entries, at = read_head(text, position)
    return (entries, at) if kind == ARRAY else (-1, MISSING)


@helper
def _batch_size(text: Array, nodes: Array, where: Array, picks: Array, field: int) -> int:
    for pick in picks:
        if pick["field"] != field:
            continue
        node = np.int64(pick["node"])
        while nodes[node]["per_row"]:
            node = nodes[node]["parent"]
        size = _elements(text, where[node])[0]
        if size >= 0:
            return size
    return -1


@helper
def _count_rows(text: Array, nodes: Array, where: Array, picks: Array, kind: int, width: int) -> tuple[int, int]:
    labels = _batch_size(text, nodes, where, picks, Field.LABEL.value)
    rows = labels if kind == Kind.LABEL.value else _batch_size(text, nodes, where, picks, Field.PREDICTION.value)
    if rows > 0 and width and kind != Kind.LABEL.value:
        if rows % width:
            return SINGLE, Reason.BAD_CLASS.value
        rows //= width
    if rows < 0 or (kind == Kind.PAIR.value and labels != rows):
        return SINGLE, Reason.MISSING_FIELD.value
    if not 0 < rows <= MAX_ROWS:
        return SINGLE, Reason.TOO_LARGE.value if rows else Reason.EMPTY.value
    return rows, Reason.NONE.value


@helper
def _enter_row(text: Array, nodes: Array, where: Array, picks: Array, row: int, width: int) -> None:
    """Move each [*] to its next element, and forget what lay under the last one."""
    for node in range(len(nodes)):
        if nodes[node]["index"] == EVERY:
            stride = 1
            for pick in picks:
                if width and pick["field"] == Field.PREDICTION.value and pick["node"] == node:
                    stride = width
            size, first = _elements(text, where[nodes[node]["parent"]])
            if (row + 1) * stride > size:
                where[node] = MISSING
            elif row == 0:
                where[node] = first
            else:
                for _ in range(stride):
                    where[node] = skip_value(text, where[node])
        elif nodes[node]["per_row"]:
            where[node] = MISSING
