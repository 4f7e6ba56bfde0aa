"""Hold each partition's events until the other partitions have been read up to the same time."""

import math
from collections.abc import Collection, Iterator

import numpy as np

from streammetrics.events import EVENT
from streammetrics.jit import Array, kernel
from streammetrics_consumers.decoding.payloads import copy_bytes
from streammetrics_consumers.wire.splitter import join_rows

ROOM = 16384  # Events that a lane holds before its partition is left out of fetches.
_SHORTEST_SLICE = 512
_EVENT_BYTES = EVENT.itemsize
_TICK = 1 / 16  # Seconds. Partitions take turns by the tick: live rounds order them no more finely.


class Lane:
    """One partition's events that are read but not applied, each with its turn: a time that never falls."""

    def __init__(self, offset: int = 0, end: int = 0) -> None:
        self.fetched = offset
        self.end = end
        self.silent = False  # Its leader has not answered lately, so it may have a backlog that nobody knows of.
        self.events: Array = np.empty(0, EVENT)
        self.offsets: Array = np.empty(0, np.int64)
        self.turns: Array = np.empty(0)
        self._recent = np.full(4, -math.inf)  # The times of the last two readable records, then their turns.

    @property
    def applied(self) -> int:
        """The offset to start from after a restart."""
        return int(self.offsets[0]) if len(self.offsets) else self.fetched

    @property
    def has_backlog(self) -> bool:
        return self.fetched < self.end

    @property
    def is_full(self) -> bool:
        return len(self.turns) > ROOM

    @property
    def reached(self) -> float:
        """The time that the partition has been read up to. The last record alone cannot move it."""
        return float(max(min(self._recent[2], self._recent[3]), self.turns[-ROOM] if self.is_full else -math.inf))

    def add(self, events: Array, offsets: Array) -> None:
        turns = np.empty(len(self.turns) + len(events))
        turns[: len(self.turns)] = self.turns
        _assign_turns(events, offsets, self._recent, turns)
        if len(self.turns):
            events, offsets = join_rows([self.events, events]), np.concatenate([self.offsets, offsets])
        self.events, self.offsets, self.turns = events, offsets, turns

    def take(self, horizon: float) -> tuple[Array, Array]:
        count = self.turns.searchsorted(horizon, "right")
        taken = self.events[:count], self.turns[:count]
        self.events, self.offsets, self.turns = self.events[count:], self.offsets[count:], self.turns[count:]
        if not len(self.turns):  # An empty view would keep a whole fetch alive.
            self.events, self.offsets, self.turns = self.events.copy(), self.offsets.copy(), self.turns.copy()
        return taken


def release(lanes: Collection[Lane], span: float) -> Iterator[tuple[Array, float]]:
    """The events whose turn has come, in order, as slices of about `span` seconds.

    With each slice comes a time that no event still to be applied precedes, and so that expiry must not pass.
    """
    holding = [lane for lane in lanes if len(lane.turns)]
    if not holding:
        return
    horizon = min((lane.reached for lane in lanes if lane.has_backlog), default=math.inf)
    unheard = _unheard(lanes)
    events, bounds, ticks = _interleave([lane.take(horizon) for lane in holding])
    run = 0
    while run < len(ticks):
        stop = max(bounds.searchsorted(bounds[run] + _SHORTEST_SLICE), ticks.searchsorted(ticks[run] + span, "right"))
        yield events[bounds[run] : bounds[min(stop, len(ticks))]], min(float(ticks[run]), unheard)
        run = stop


def ceiling_after_release(lanes: Collection[Lane]) -> float:
    """How far expiry may go once all that was released is applied."""
    return -math.inf if any(lane.has_backlog for lane in lanes) else _unheard(lanes)


def _interleave(parts: list[tuple[Array, Array]]) -> tuple[Array, Array, Array]:
    """Merge lanes' events by their turns. Returns the events, the bounds of their runs, and each run's tick."""
    runs = [_runs(turns) for _, turns in parts]
    ticks, lengths = np.concatenate(runs).T
    order = ticks.argsort(kind="stable")
    bounds, places = np.zeros(len(order) + 1, np.int64), np.empty(len(order), np.int64)
    np.cumsum(lengths[order], out=bounds[1:], dtype=np.int64)
    places[order] = bounds[:-1]
    merged = np.empty(bounds[-1], EVENT)
    for (events, _), own in zip(parts, runs, strict=True):
        _copy_runs(events.view(np.uint8), own, places, merged.view(np.uint8))
        places = places[len(own) :]
    return merged, bounds, ticks[order]


def _unheard(lanes: Collection[Lane]) -> float:
    return min((lane.reached for lane in lanes if lane.silent), default=math.inf)


@kernel
def _runs(turns: Array) -> Array:
    """A row for each tick that has turns: when it begins, and how many."""
    runs, count, start = np.empty((len(turns), 2)), 0, 0
    while start < len(turns):
        tick, stop = np.floor(turns[start] / _TICK) * _TICK, start + 1
        while stop < len(turns) and turns[np.uint64(stop)] < tick + _TICK:
            stop += 1
        runs[count, 0], runs[count, 1] = tick, stop - start
        count, start = count + 1, stop
    return runs[:count]


@kernel
def _copy_runs(events: Array, runs: Array, places: Array, merged: Array) -> None:
    start = 0
    for run in range(len(runs)):
        size = int(runs[run, 1]) * _EVENT_BYTES
        copy_bytes(merged, places[run] * _EVENT_BYTES, events, start, size)
        start += size


@kernel
def _assign_turns(events: Array, offsets: Array, recent: Array, turns: Array) -> None:
    """Fill the end of `turns` for new events, and bring forward any earlier turn that would keep them waiting.

    A record dated before both of its predecessors takes their time, and one dated after a successor takes that one's,
    so a wrong timestamp moves only itself. The events of one record share a turn, and so are applied together.
    """
    held = len(turns) - len(events)
    before, last, turn_before, turn = recent[0], recent[1], recent[2], recent[3]
    first, time = 0, np.nan
    for index in range(len(events)):
        if not events[index]["reason"]:
            time = events[index]["time"]
        if index + 1 < len(events) and offsets[index + 1] == offsets[index]:
            continue
        if not np.isnan(time):
            turn_before, turn = turn, max(time, min(before, last))
            before, last = last, time
        for row in range(first, index + 1):
            turns[held + row] = turn
        first, time = index + 1, np.nan
    recent[0], recent[1], recent[2], recent[3] = before, last, turn_before, turn
    for index in range(len(turns) - 2, -1, -1):
        if turns[index] > turns[index + 1]:
            turns[index] = turns[index + 1]
        elif index < held:
            break
