"""Kafka records as columns: what a source hands to a decoder."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streammetrics.events import ABSENT, SPAN
from streammetrics.jit import Array

MESSAGE = np.dtype(
    [
        ("offset", np.int64),
        ("received", np.float64),  # The record's timestamp in epoch seconds, and never after the clock.
        ("key", SPAN),  # ABSENT: null.
        ("value", SPAN),  # ABSENT: a tombstone.
        ("headers", SPAN),  # As on the wire: a varint count, then each key and value. ABSENT: none.
        ("reason", np.uint8),  # Set where the source itself could not read the record.
    ],
    align=True,
)


class Messages(NamedTuple):
    """MESSAGE rows of one topic, and the contiguous, read-only uint8 array that their spans point into.

    No two spans overlap: the decoder sizes its buffers by the array.
    """

    rows: Array
    data: Array

    @classmethod
    def of(cls, values: Sequence[bytes], received: float) -> "Messages":
        """Messages with no keys or headers, for a source that is not Kafka."""
        lengths = np.fromiter(map(len, values), np.int32, len(values))
        rows = np.zeros(len(values), MESSAGE)
        rows["offset"] = np.arange(len(values))
        rows["received"] = received
        rows["key"]["length"] = rows["headers"]["length"] = ABSENT
        rows["value"]["start"] = np.cumsum(lengths) - lengths
        rows["value"]["length"] = lengths
        return cls(rows, np.frombuffer(b"".join(values), np.uint8))
