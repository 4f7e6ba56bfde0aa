"""One stream of pairs, counted in several windows."""

import math
import time
from collections.abc import Iterable
from typing import Any

import numpy as np

from streammetrics.cells import Cells, Pairs, cell_key, predicted_of, segment_of, true_of
from streammetrics.events import ABSENT
from streammetrics.jit import Array, kernel
from streammetrics.keys import KeyTable, grown
from streammetrics.stores import store_for
from streammetrics.windows import Window, dump_window, load_window

_WORTH_SUMMING = 1024
_KEEP_UNLISTED = 7 * 86400  # A saved window that the settings leave out goes on counting, in case that was a mistake.


class Tally:
    def __init__(self, windows: Iterable[Window]) -> None:
        self.count = 0
        self.newest = -math.inf
        self._cells = KeyTable()
        self._unlisted: dict[Window, float] = {}  # Since when, by the wall clock.
        self._places = np.zeros(0, np.int32)
        self._stores = {window: store_for(window) for window in windows}
        self._first = dict.fromkeys(self._stores, 0)  # The number of the first pair that each window saw.

    @property
    def windows(self) -> Iterable[Window]:
        return self._stores.keys()

    def add(self, pairs: Pairs) -> Pairs:
        """Returns the same changes for a count that ignores time and order: a row for each cell, if it made those."""
        rows = len(pairs.keys)
        if not rows:
            return pairs
        if pairs.sequence is None and not all(window.merges for window in self._stores):
            pairs = pairs._replace(sequence=np.arange(self.count, self.count + rows, dtype=np.float64))
        self.count += round(pairs.counts.sum() * (rows // len(pairs.counts)))
        # With several windows, it pays to add up each cell's rows once for all that do not tell their times apart.
        can_sum = len(self._stores) > 1 and rows >= _WORTH_SUMMING and pairs.weights.min() == pairs.weights.max()
        spans = {"pair": _span(pairs.times), "prediction": _span(pairs.predicted_at)} if can_sum else {}
        self.newest = max(self.newest, spans["pair"][1] if can_sum else float(pairs.times.max()))
        numbered = pairs._replace(keys=self._cells.number(pairs.keys))
        summed = None
        for window, store in self._stores.items():
            seen = numbered
            if self._first[window] and pairs.sequence is not None and pairs.sequence.min() < self._first[window]:
                seen = numbered.take(pairs.sequence >= self._first[window])  # It cannot correct what it never held.
            positions = {"pair": seen.times, "prediction": seen.predicted_at, "events": seen.sequence}[window.by]
            if len(seen.keys) and positions is not None:
                if seen is numbered and can_sum and window.merges and _one_moment(window, spans[window.by]):
                    seen = summed = summed or self._summed(numbered)
                    positions = positions[:1]
                store.add(len(self._cells), seen.keys, seen.counts, seen.weights, positions)
        return summed._replace(keys=self._cells.keys.take(summed.keys)) if summed else pairs

    def read(self, window: Window, now: float) -> Cells:
        position = self.count - 1 if window.by == "events" else max(now, self.newest)
        values = self._stores[window].read(len(self._cells), position)
        return Cells(self._cells.keys[: len(values)], values)

    def rewind(self, now: float) -> None:
        """Make room in the windows in time for pairs from `now` on, though later ones were counted."""
        self.newest = min(self.newest, now)
        for window, store in self._stores.items():
            if window.timed:
                store.rewind(now)

    def dump(self) -> dict[str, Any]:
        """Views of the live arrays: encode them before the next change."""
        windows = [
            [dump_window(window), self._first[window], store.dump(len(self._cells))]
            for window, store in self._stores.items()
        ]
        unlisted = [[dump_window(window), since] for window, since in self._unlisted.items()]
        totals = {"count": self.count, "newest": self.newest}
        return totals | {"keys": self._cells.keys, "windows": windows, "unlisted": unlisted}

    def absorb(self, state: dict[str, Any], classes: Array, segments: Array) -> None:
        """Add a dumped tally whose class i is our classes[i]. A window that it lacks gets nothing."""
        keys, classes = state["keys"], np.append(classes, ABSENT)
        true = np.maximum(classes[true_of(keys)], 0)  # A tally of predictions has no true classes.
        cells = self._cells.number(cell_key(segments[segment_of(keys)], true, classes[predicted_of(keys)]))
        saved = {load_window(window): (first, store) for window, first, store in state["windows"]}
        since, now = {load_window(window): when for window, when in state["unlisted"]}, time.time()
        for window in saved.keys() - self._stores.keys():
            if now - since.setdefault(window, now) < _KEEP_UNLISTED:
                self._stores[window], self._first[window] = store_for(window), 0
                self._unlisted[window] = since[window]
        for window, store in self._stores.items():
            self._first[window] += saved[window][0] if window in saved else state["count"]
            if window in saved:
                store.absorb(len(self._cells), saved[window][1], cells)
        self.count += state["count"]
        self.newest = max(self.newest, state["newest"])

    def _summed(self, pairs: Pairs) -> Pairs:
        self._places = grown(self._places, len(self._cells))
        cells, counts = np.empty(len(pairs.keys) + 1, np.int32), np.zeros(len(pairs.keys) + 1)
        used = _sum_by_cell(pairs.keys, pairs.counts, self._places, cells, counts)
        return Pairs(cells[1:used], counts[1:used], pairs.weights[:1], pairs.times[:1], pairs.predicted_at[:1])


def _span(times: Array) -> tuple[float, float]:
    return float(times.min()), float(times.max())


def _one_moment(window: Window, span: tuple[float, float]) -> bool:
    return window.moment(span[0]) == window.moment(span[1])


@kernel
def _sum_by_cell(rows: Array, row_counts: Array, places: Array, cells: Array, counts: Array) -> int:
    """Lists each cell once, from place 1 on. `places` is all zeros before and after. Returns the list's end."""
    used = 1
    for row in range(len(rows)):
        cell = np.uint64(rows[row])
        known = np.int64(places[cell])
        place = np.uint64(known + (known == 0) * used)
        places[cell], cells[place] = place, cell
        counts[place] += row_counts[min(row, len(row_counts) - 1)]
        used += known == 0
    for listed in range(1, used):
        places[cells[listed]] = 0
    return used
