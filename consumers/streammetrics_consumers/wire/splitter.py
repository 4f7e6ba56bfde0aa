"""Split record batches into messages, many partitions' worth to a call."""

from collections.abc import Iterator, Sequence

import numpy as np

from streammetrics.events import ABSENT, Reason
from streammetrics.jit import BYTES_AHEAD, Array, kernel, prefetch
from streammetrics.names import read_only
from streammetrics_consumers.messages import MESSAGE, Messages
from streammetrics_consumers.wire.batches import PLAIN, ZSTD, Batches
from streammetrics_consumers.wire.compression import TooLarge, Unreadable, inflate
from streammetrics_consumers.wire.varints import read_bytes, read_varint

_BYTES_PER_CALL = 2**20  # Small fetches are joined up to this size.
_SMALLEST_RECORD = 7


def join_rows(parts: Sequence[Array]) -> Array:
    """np.concatenate for contiguous structured arrays, which NumPy would copy field by field."""
    return np.concatenate([part.view(np.uint8) for part in parts]).view(parts[0].dtype)


def split(fetches: Sequence[Batches], now: float) -> Iterator[tuple[Messages, list[int]]]:
    """The messages of all fetches, in order, in pieces. With each piece comes how many it holds of each fetch."""
    first = size = 0
    for stop, fetch in enumerate(fetches, 1):
        size += len(fetch.data)
        if size < _BYTES_PER_CALL and stop < len(fetches):
            continue
        group = fetches[first:stop]
        batches = join_rows([part.rows for part in group])
        counts = [len(part.rows) for part in group]
        if len(group) > 1:
            shifts = np.repeat(np.cumsum([0] + [len(part.data) for part in group[:-1]], dtype=np.int32), counts)
            batches["start"] += shifts
            batches["end"] += shifts
        bounds = np.cumsum([0, *counts])
        for messages, starts in _read(_join_bytes([part.data for part in group]), batches, now):
            held = np.diff(starts[np.clip(bounds, 0, len(starts) - 1)]).tolist()
            yield messages, [0] * first + held + [0] * (len(fetches) - stop)
            bounds -= len(starts) - 1
        first, size = stop, 0


def _join_bytes(pieces: Sequence[Array]) -> Array:
    return pieces[0] if len(pieces) == 1 else read_only(np.concatenate(pieces))


def _read(data: Array, batches: Array, now: float) -> Iterator[tuple[Messages, Array]]:
    """Halve the batches until each part can be read, so that a bad one is refused alone."""
    if not len(batches):
        return
    try:
        whole = read_together(data, batches, now)
    except (TooLarge, Unreadable) as error:
        whole = None
        reason = Reason.TOO_LARGE if isinstance(error, TooLarge) else Reason.CORRUPT
    if whole:
        yield whole
    elif len(batches) == 1:
        batches["reason"], batches["codec"] = reason, PLAIN
        yield read_together(data, batches, now)
    else:
        for half in np.array_split(batches, 2):
            start, end = int(half["start"][0]), int(half["end"][-1])
            half["start"] -= start
            half["end"] -= start
            yield from _read(data[start:end], half, now)


def read_together(data: Array, batches: Array, now: float) -> tuple[Messages, Array]:
    pieces, size = [data], len(data)
    extents = np.zeros((ZSTD + 1, 2), np.int64)
    if batches["codec"].any():
        for codec in np.flatnonzero(np.bincount(batches["codec"])[1:]).tolist():
            inflated = inflate(data, batches, codec + 1)
            extents[codec + 1] = size, (size := size + sum(map(len, inflated)))
            pieces += inflated
        data = _join_bytes(pieces)
    counts = batches["count"]
    if batches["reason"].any():
        # A refused batch gives a row for each record that it claims, within reason.
        believable = np.clip(counts, 1, np.maximum(batches["end"] - batches["start"], 1))
        np.copyto(counts, believable, where=batches["reason"] != 0)
    if counts.sum(where=batches["reason"] == 0) * _SMALLEST_RECORD > size:
        raise Unreadable
    rows = np.empty(counts.sum(), MESSAGE)
    starts = np.empty(len(batches) + 1, np.int64)
    if not _walk(data, batches, extents, now, rows, starts):
        raise Unreadable
    return Messages(rows[: starts[-1]], data), starts


@kernel
def _walk(data: Array, batches: Array, extents: Array, now: float, rows: Array, starts: Array) -> bool:
    """Fill a row per record. The inflated records of each codec lie end to end, in its extent of `data`."""
    found = 0
    for index in range(len(batches)):
        batch = batches[index]
        starts[index] = found
        codec = batch["codec"]
        at, limit = batch["start"], batch["end"]
        if codec != PLAIN:
            at, limit = extents[codec, 0], extents[codec, 1]
        for _ in range(batch["count"]):
            prefetch(data, at + BYTES_AHEAD)
            prefetch(data, at + BYTES_AHEAD + 64)
            row = rows[np.uint64(found)]
            key, value, headers = row["key"], row["value"], row["headers"]
            row["reason"] = batch["reason"]
            later = further = 0
            if batch["reason"]:
                key["start"] = value["start"] = headers["start"] = 0
                key["length"] = value["length"] = headers["length"] = ABSENT
            else:
                at, _length, end = read_bytes(data, at, limit)
                if end > limit:
                    return False
                later, at = read_varint(data, at + 1, end)
                further, at = read_varint(data, at, end)
                key["start"], key["length"], at = read_bytes(data, at, end)
                value["start"], value["length"], at = read_bytes(data, at, end)
                headers["start"], headers["length"] = at, end - at
                count, at = read_varint(data, at, end)
                if count == 0:
                    headers["length"] = ABSENT
                if not (0 <= count <= end - at and 0 <= further < 2**31):
                    return False
                for _field in range(2 * count):
                    at = read_bytes(data, at, end)[2]
                if at != end:
                    return False
            seconds = (float(batch["time"]) + (0 if batch["time_is_shared"] else later)) / 1000
            row["received"] = seconds if 0 < seconds < now else now
            row["offset"] = batch["offset"] + further
            if row["offset"] >= batch["wanted"]:
                found += 1
        if codec != PLAIN:
            extents[codec, 0] = at
        elif at != limit and not batch["reason"]:
            return False
    starts[len(batches)] = found
    unread = 0
    for extent in range(len(extents)):
        unread += extents[extent, 1] - extents[extent, 0]
    return unread == 0
