"""Hold each partition's events until the other partitions have been read up to the same time."""

import math
from collections.abc import Collection, Iterator

import numpy as np

from streammetrics.events import EVENT
from streammetrics.jit import Array, kernel
from streammetrics_consumers.merging import merge
from streammetrics_consumers.wire.splitter import join_rows

ROOM = 16384  # Events that a lane holds before its partition is left out of fetches.
_SHORTEST_SLICE = 512
_BYTES = np.dtype((np.void, EVENT.itemsize))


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
    parts = [lane.take(horizon) for lane in holding]
    events, turns = parts[0]
    if len(parts) > 1:
        turns, order = merge([part[1] for part in parts])
        events = join_rows([part[0] for part in parts]).view(_BYTES).take(order).view(EVENT)
    start = 0
    while start < len(events):
        stop = max(start + _SHORTEST_SLICE, int(turns.searchsorted(turns[start] + span, "right")))
        yield events[start:stop], min(float(turns[start]), unheard)
        start = stop


def ceiling_after_release(lanes: Collection[Lane]) -> float:
    """How far expiry may go once all that was released is applied."""
    return -math.inf if any(lane.has_backlog for lane in lanes) else _unheard(lanes)


def _unheard(lanes: Collection[Lane]) -> float:
    return min((lane.reached for lane in lanes if lane.silent), default=math.inf)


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
