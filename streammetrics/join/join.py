"""Runs batches of events through the matching rules, and keeps the join's books."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from streammetrics.cells import Pairs
from streammetrics.config import Config
from streammetrics.events import GRACE
from streammetrics.health import JoinHealth
from streammetrics.jit import Array
from streammetrics.join import matching
from streammetrics.join.facts import MAX_PER_ID, MODEL_SLOTS, RATES
from streammetrics.join.generations import Found
from streammetrics.join.storage import Storage, Write
from streammetrics.join.waiting import Waiting

MAX_BATCH = 32768
_GENERATIONS_PER_TTL = 8  # Expired ids hold memory until their generation goes: an eighth more, at a steady rate.
_TICKS_PER_TTL = 1024


class Join:
    def __init__(self, config: Config, folder: Path | None) -> None:
        self._hold = config.ttl + GRACE
        self._storage = Storage(config.memory_budget, config.disk_budget, folder)
        self._waiting = Waiting()
        self._states = np.zeros(1, matching.STATE)
        self._state = self._states[0]
        self._state["ttl"], self._state["watermark"], self._state["median"] = config.ttl, -math.inf, -math.inf
        self._state["tick"] = max(1.0, self._hold / _TICKS_PER_TTL)
        self.numbers = np.zeros(MODEL_SLOTS, np.int64)  # The next pair's number, for each model's slot.
        # The watermark at each slot's last event: a model that is being fed old pairs is not idle.
        self.fed_at = np.full(MODEL_SLOTS, -math.inf)
        self._held = np.empty((MAX_PER_ID + 1, 3), np.int64)
        self._out = np.empty((7, MAX_BATCH + 2 * MAX_PER_ID))
        self._waits = np.empty((2 * MAX_BATCH, 3))

    @property
    def watermark(self) -> float:
        return float(self._state["watermark"])

    def match(self, events: Array, outcomes: Array, ceiling: float, hashes: Array) -> list[tuple[Array, Pairs]]:
        """Apply up to MAX_BATCH events and fill in their outcomes.

        Returns changes to cells with each one's model slot, in arrays that the next call writes over.
        """
        state, storage, out = self._state, self._storage, self._out
        changes = []
        done, found = 0, self._search(events)
        while done < len(events):
            generation = storage.open
            state["level"], state["facts"], state["latest"] = generation.level, generation.count, generation.latest
            state["pairs"] = state["waits"] = 0
            done = matching.match(
                self._states, generation.index, generation.facts, events, done, found.spans, found.facts,
                float(ceiling), hashes, self.numbers, self.fed_at, self._held, outcomes, out, self._waits,
            )  # fmt: skip
            generation.count, generation.latest = int(state["facts"]), float(state["latest"])
            self._waiting.add(self._waits[: state["waits"]])
            if state["pairs"]:
                keys, counts, weights, times, predicted_at, sequence, models = out[:, : state["pairs"]]
                changes.append((models, Pairs(keys.view(np.int64), counts, weights, times, predicted_at, sequence)))
                out = np.empty_like(out) if done < len(events) else out
            if done < len(events) and state["pairs"] < MAX_BATCH:
                storage.drop_before(self.watermark - self._hold)
                storage.turn_over(self.watermark, full=True)
                events, outcomes, done = events[done:], outcomes[done:], 0
                found = self._search(events)
        self._expire()
        return changes

    def lift_ceiling(self, ceiling: float) -> bool:
        """Returns whether the watermark moved."""
        reached = min(float(self._state["median"]), ceiling)
        if moves := reached > self.watermark:
            self._state["watermark"] = reached
            self._expire()
        return moves

    def rewind(self, now: float) -> None:
        """It loses nothing: ids are only held for longer."""
        self._state["watermark"], self._state["recent_count"] = min(self.watermark, now), 0
        self._state["median"] = -math.inf
        self._storage.open.opened = min(self._storage.open.opened, now)
        np.minimum(self.fed_at, now, out=self.fed_at)

    def health(self) -> JoinHealth:
        return JoinHealth(
            pending=self._waiting.pending.tolist(),
            expired=self._waiting.expired.tolist(),
            matched=int(self._state["matched"]),
            delays=self._state["delays"].tolist(),
            delay_sum=float(self._state["delay_sum"]),
            memory_bytes=self._storage.memory,
            disk_bytes=self._storage.disk,
            sampling_rate=float(RATES[self._storage.open.level]),
            watermark=self.watermark,
        )

    def dump(self) -> tuple[dict[str, Any], list[Write]]:
        storage, writes = self._storage.dump()
        saved = ("tick", "watermark", "recent", "recent_count", "median", "matched", "delays", "delay_sum")
        state = {field: self._state[field] for field in saved}
        slots = {"numbers": self.numbers, "fed_at": self.fed_at}
        return {"state": state, **slots, "waiting": self._waiting.dump(), "storage": storage}, writes

    def load(self, state: dict[str, Any]) -> None:
        for field, value in state["state"].items():
            self._state[field] = value
        self.numbers[:], self.fed_at[:] = state["numbers"], state["fed_at"]
        self._waiting.load(state["waiting"])
        self._storage.load(state["storage"])

    def _search(self, events: Array) -> Found:
        found = Found(events["id"])
        self._storage.search(found)
        return found

    def _expire(self) -> None:
        storage, watermark = self._storage, self.watermark
        if watermark == -math.inf:
            return
        if storage.open.opened == -math.inf:
            storage.open.opened = watermark
        storage.drop_before(watermark - self._hold)
        if watermark - storage.open.opened > self._hold / _GENERATIONS_PER_TTL:
            storage.turn_over(watermark, full=False)
            storage.drop_before(watermark - self._hold)
        self._waiting.expire(np.floor((watermark - self._hold) / self._state["tick"]))
