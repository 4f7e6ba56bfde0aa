"""What a model's pairs, or its predictions, looked like when it was known to be well."""

import math
from typing import Any

import numpy as np

from streammetrics.cells import Cells, Pairs
from streammetrics.jit import Array
from streammetrics.tally import Tally
from streammetrics.windows import Cumulative

ENOUGH_PAIRS = 5000  # Gives a tail that holds 5% of them a support of over 200.
ENOUGH_SECONDS = 86400.0  # A whole daily cycle.


class EarlyHistory:
    """Counts a stream from its start until it has enough pairs and enough time, and then never changes."""

    def __init__(self, first: int = 0) -> None:
        self.frozen = False
        self._first = first  # The number of the first pair that belongs to it.
        self._began = math.inf
        self._tally = Tally([Cumulative()])

    def add(self, pairs: Pairs, summed: Pairs) -> None:
        """`summed` stands for `pairs` if all of them belong."""
        if self.frozen:
            return
        if pairs.sequence is not None and self._first:
            pairs = summed = pairs.take(pairs.sequence >= self._first)
        if not len(pairs.keys):
            return
        if self._began == math.inf:
            self._began = float(np.median(pairs.times[:31]))  # Not the first alone: its clock may be wrong.
        if pairs.times.max() >= self._began + ENOUGH_SECONDS:
            held = self._tally.count + np.cumsum(np.broadcast_to(pairs.counts, len(pairs.keys)))
            enough = (held >= ENOUGH_PAIRS) & (pairs.times >= self._began + ENOUGH_SECONDS) & (pairs.counts > 0)
            if enough.any():
                summed, self.frozen = pairs.take(slice(enough.argmax() + 1)), True
        self._tally.add(summed)

    def read(self) -> Cells:
        return self._tally.read(Cumulative(), 0.0)

    def dump(self) -> dict[str, Any]:
        return {"frozen": self.frozen, "first": self._first, "began": self._began, "tally": self._tally.dump()}

    def absorb(self, state: dict[str, Any], classes: Array, segments: Array) -> None:
        self.frozen = state["frozen"] and (self.frozen or not self._tally.count)
        self._first, self._began = self._first + state["first"], min(self._began, state["began"])
        self._tally.absorb(state["tally"], classes, segments)
