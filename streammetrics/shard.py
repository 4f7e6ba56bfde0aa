"""The unit of state: a join, a ledger, and the source positions that they reflect."""

import functools
import logging
import math
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from streammetrics import calls, codec
from streammetrics.cells import ONE, Pairs, cell_key
from streammetrics.config import Config
from streammetrics.events import ABSENT, Adjustment, Kind, Outcome, Reason, Records
from streammetrics.jit import Array, kernel
from streammetrics.join.generations import Found, Generation
from streammetrics.join.join import MAX_BATCH, Join
from streammetrics.join.storage import Write
from streammetrics.ledger import Ledger
from streammetrics.snapshot import Snapshot
from streammetrics.vocabulary import Vocabulary
from streammetrics.windows import Cumulative, Sliding

_KINDS, _OUTCOMES, _REASONS, _ADJUSTMENTS = (
    [member.name.lower() for member in names] for names in (Kind, Outcome, Reason, Adjustment)
)
_CLOCK_JUMP = 3600.0

log = logging.getLogger(__name__)


class Shard:
    """One thread encodes, applies and dumps. Any thread may take a snapshot, and waits only while counts change."""

    def __init__(self, config: Config, folder: Path | None = None, state: dict[str, Any] | None = None) -> None:
        self.config = config
        self.positions: dict[Any, Any] = state["positions"] if state else {}
        self._lock = threading.Lock()
        self._ledger = Ledger(config, [state["ledger"]] if state else [])
        self._vocabulary = Vocabulary(
            config, self._ledger.classes, self._ledger.segments, state and state["vocabulary"]
        )
        self._join = Join(config, folder)
        if state:
            self._join.load(state["join"])
        self._ledger.health.join = self._join.health()
        self.progress = self._ledger.health.events()  # Events applied, ever.

    def encode(self, records: Records) -> Array:
        """EVENT rows for `apply`. It counts nothing, so it may run ahead of what is applied."""
        return self._vocabulary.encode(records, self._lock)

    def apply(self, events: Array, ceiling: float = math.inf) -> None:
        """Count each event once. The watermark stays at or below `ceiling`."""
        for start in range(0, len(events), MAX_BATCH):
            self._apply(np.ascontiguousarray(events[start : start + MAX_BATCH]), ceiling)

    def lift_ceiling(self, ceiling: float) -> None:
        """Let the watermark go on towards where the events already applied would have taken it."""
        if self._join.lift_ceiling(ceiling):
            with self._lock:
                self._ledger.health.join = self._join.health()
                self._retire_idle_models()

    def check_clock(self, now: float) -> None:
        """Called by the writer. State from well after `now` means that the machine's clock was wrong, or is."""
        ahead = max(self._ledger.health.last_event.values(), default=now) - now
        if ahead > _CLOCK_JUMP:
            log.error("the clock is %.0f seconds behind events already counted: going by the clock from here on", ahead)
            self._join.rewind(now)
            with self._lock:
                self._ledger.rewind(now)

    def snapshot(self, now: float, only: tuple[str, str] | None = None) -> Snapshot:
        with self._lock:
            return self._ledger.snapshot(now, only)

    def reset_baseline(self, model: str | None = None) -> None:
        """Learn one model's baseline, or every model's, afresh from now on."""
        with self._lock:
            self._ledger.reset_baseline(model)

    def note_checkpoint(self, time: float | None) -> None:
        """Record that a checkpoint was completed, or with no time, that one failed."""
        with self._lock:
            if time is None:
                self._ledger.health.checkpoint_failures += 1
            else:
                self._ledger.health.checkpointed_at = time

    def dump_ledger(self) -> bytes:
        """The counts without the join, for `Ledger.merged` in another process."""
        with self._lock:
            return codec.dumps("ledger", self._ledger.dump())

    def dump(self) -> tuple[memoryview, list[Write]]:
        """All state but the join's facts, and the writes of the facts that it rests on."""
        join, writes = self._join.dump()
        state = {"positions": self.positions, "vocabulary": self._vocabulary.dump(), "join": join}
        with self._lock:
            return codec.dumps_for_disk("shard", state | {"ledger": self._ledger.dump()}), writes

    def _apply(self, events: Array, ceiling: float) -> None:
        ledger, outcomes = self._ledger, np.empty(len(events), np.uint8)
        batches = self._join.match(events, outcomes, ceiling, ledger.classes.names.table.keys)
        tallies = np.zeros((len(Kind), len(Outcome) + len(Reason) + len(Adjustment)), np.int64)
        newest, predicted = np.full(len(Kind), -math.inf), np.empty((3, len(events)))
        listed = _review(events, outcomes, tallies, newest, predicted, self._vocabulary.unapplied)
        keys, times, models = predicted[:, :listed]
        with self._lock:
            for name, pairs in self._by_model(models, Pairs(keys.view(np.int64), ONE, ONE, times, times)):
                model = ledger.model(name, float(pairs.times[0]))
                model.add(model.predictions, pairs)
            for batch in batches:
                for name, pairs in self._by_model(*batch):
                    model = ledger.model(name, float(pairs.times[0]))
                    model.add(model.pairs, pairs)
                    ledger.classes.count(pairs)
            self._account(tallies, newest)
            self._retire_idle_models()
        self.progress += len(events)

    def _by_model(self, slots: Array, pairs: Pairs) -> Iterator[tuple[str, Pairs]]:
        """Each model's rows, in the order in which the models first appear. A retired model's are left out."""
        names = self._vocabulary.names_by_slot
        if not len(slots):
            return
        parts: list[tuple[Any, Any]] = [(slots[0], None)]
        if slots.min() < slots.max():
            order = np.argsort(slots.astype(np.int16), kind="stable")
            runs = np.split(order, np.flatnonzero(np.diff(slots[order])) + 1)
            parts = [(slots[rows[0]], rows) for rows in sorted(runs, key=lambda rows: rows[0])]
        for slot, rows in parts:
            if slot in names:
                yield names[slot], pairs if rows is None else pairs.take(rows)

    def _account(self, tallies: Array, newest: Array) -> None:
        health = self._ledger.health
        for kind, column in np.argwhere(tallies).tolist():
            count, name = int(tallies[kind, column]), _KINDS[kind]
            if column < len(Outcome):
                health.outcomes[name, _OUTCOMES[column]] += count
            elif column < len(Outcome) + len(Reason):
                health.rejected[name, _REASONS[column - len(Outcome)]] += count
            else:
                health.adjusted[_ADJUSTMENTS[column - len(Outcome) - len(Reason)]] += count
        for name, time in zip(_KINDS, newest.tolist(), strict=True):
            if time > health.last_event.get(name, -math.inf):
                health.last_event[name] = time
        health.join = self._join.health()

    def _retire_idle_models(self) -> None:
        vocabulary, ledger = self._vocabulary, self._ledger
        cutoff = self._join.watermark - self.config.retire_after
        for name, model in list(ledger.models.items()):
            slot = vocabulary.slots[name]
            if max(model.newest, self._join.fed_at[slot]) < cutoff:
                ledger.retire(name)
                self._join.numbers[slot] = 0
        slots = vocabulary.slots.items()
        if unused := [name for name, slot in slots if name not in ledger.models and vocabulary.unapplied[slot] <= 0]:
            vocabulary.retire(unused)


_REASON_COLUMN, _ADJUSTMENT_COLUMN, _ADJUSTMENT_BITS = len(Outcome), len(Outcome) + len(Reason), len(Adjustment)


@kernel
def _review(events: Array, outcomes: Array, tallies: Array, newest: Array, predicted: Array, unapplied: Array) -> int:
    """Count outcomes, reasons and adjustments by kind, and list the new predictions as cell, time and model."""
    listed = 0
    for row in range(len(events)):
        event, outcome = events[row], outcomes[row]
        tallies[event.kind, outcome] += 1
        if outcome == Outcome.REJECTED:
            tallies[event.kind, _REASON_COLUMN + event.reason] += 1
        if event.reason:
            continue
        unapplied[event.model] -= event.kind != Kind.LABEL
        newest[event.kind] = max(newest[event.kind], event.time)
        if event.adjusted:
            for bit in range(_ADJUSTMENT_BITS):
                tallies[event.kind, _ADJUSTMENT_COLUMN + bit] += (event.adjusted >> bit) & 1
        predicted[0, listed] = np.int64(cell_key(0, 0, max(event.prediction, ABSENT))).view(np.float64)
        predicted[1, listed], predicted[2, listed] = event.time, event.model
        listed += (event.kind != Kind.LABEL) & ((outcome == Outcome.ACCEPTED) | (outcome == Outcome.SHED))
    return listed


@functools.cache
def warm_up() -> None:
    """Compile, or load from the cache, every kernel that a shard may come to need."""
    shard = Shard(Config(windows={"all": Cumulative(), "last": Sliding(events=100), "1h": Sliding("1h")}))
    rows = [(kind, 0.0, str(number), "a", "m") for number in range(1500) for kind in (calls.PREDICTION, calls.LABEL)]
    shard.apply(shard.encode(calls.read(b"".join(map(calls.pack, rows)))))
    shard.snapshot(0.0).scores("last", "m").f1_interval()
    Generation(0, 0, 0.0).thinned(1).search(Found(np.zeros(1, np.int64)))
