"""Compile every kernel of the service, or load it from Numba's cache. Run as a module, it fills that cache."""

import numpy as np

from streammetrics import shard
from streammetrics.events import EVENT
from streammetrics_consumers.decoding import Decoder, Input
from streammetrics_consumers.lanes import Lane
from streammetrics_consumers.merging import merge
from streammetrics_consumers.messages import Messages
from streammetrics_consumers.wire.batches import GZIP, find_batches
from streammetrics_consumers.wire.compression import gather
from streammetrics_consumers.wire.splitter import read_together


def warm_up() -> None:
    """Otherwise some would compile on the thread that keeps the connections alive, or in the middle of a stream."""
    shard.warm_up()
    nothing = find_batches(b"", 0)
    read_together(nothing.data, nothing.rows, 0.0)
    gather(nothing.data, nothing.rows, GZIP, np.empty(0, np.uint8))
    values = [b'{"id": true}', b'{"id": 1, "label": 1, "timestamp": "1"}', b"?"]
    Decoder(Input(topic="labels", kind="label")).decode(Messages.of(values, 0.0)).explain(0)
    Lane().add(np.empty(0, EVENT), np.empty(0, np.int64))
    merge([np.empty(0), np.empty(0)])


if __name__ == "__main__":
    warm_up()
