"""Keeps the join's generations within their budgets: in memory, then on disk, and only then by shedding."""

import functools
import logging
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

from streammetrics.join.facts import MAX_FACTS, RATES
from streammetrics.join.generations import BYTES_PER_FACT, Found, Generation

_MIN_FACTS = 2048
_RESIZE_BELOW = 2**20
_USABLE = 0.9  # Of the memory budget. The rest is for batches in hand, and what the allocator keeps.
_RELAX_BELOW = 0.7  # Of the budget.

Write: TypeAlias = Callable[[], Path]  # Brings one file of facts up to a dump, on any thread.

log = logging.getLogger(__name__)


class Storage:
    def __init__(self, memory_budget: int, disk_budget: int, folder: Path | None) -> None:
        self._memory_budget, self._disk_budget, self._folder = _USABLE * memory_budget, disk_budget, folder
        # Every event tests every generation's filter, so they are as large as the budget allows. Without a folder
        # they are smaller, because room for the open one is set aside and cannot hold waiting ids.
        self._largest = min(int(memory_budget * (0.3 if folder else 0.125)) // BYTES_PER_FACT, MAX_FACTS)
        self._level = 0
        self._has_spilled = False
        self.sealed: list[Generation] = []  # Oldest first.
        self.open = Generation(_MIN_FACTS, 0, -math.inf)

    @property
    def memory(self) -> int:
        return sum(generation.memory for generation in (*self.sealed, self.open))

    @property
    def disk(self) -> int:
        return sum(generation.disk for generation in (*self.sealed, self.open)) if self._folder else 0

    def search(self, found: Found) -> None:
        for generation in reversed(self.sealed):
            generation.search(found)

    def drop_before(self, time: float) -> None:
        self.sealed = [generation for generation in self.sealed if generation.latest >= time]

    def turn_over(self, watermark: float, full: bool) -> None:
        """Seal the open generation and begin one that suits the rate of events."""
        count, capacity = self.open.count, len(self.open.facts)
        larger = min(4 * capacity, self._largest)
        if (
            full
            and capacity < min(larger, _RESIZE_BELOW)
            and self.memory + larger * BYTES_PER_FACT < self._memory_budget / 2
        ):
            self.open.resize(larger)  # Quick while it is small, and it leaves one filter fewer to test.
            return
        if count:
            self.sealed.append(self.open.seal())
            capacity = max(min(2 * count, self._largest), _MIN_FACTS)
        elif full:
            capacity *= 2  # One id has more facts than a whole generation.
        self.open = Generation(0, self._level, watermark)
        before = self._level
        if self._fit(capacity * BYTES_PER_FACT) < _RELAX_BELOW and before == self._level > 0:
            self._level = max(self._level - 2, 0)
        if self._level > before:
            log.warning("the join is at its budget and now keeps %.3g%% of ids, weighted", 100 * RATES[self._level])
        self.open = Generation(capacity, self._level, watermark)

    def dump(self) -> tuple[dict[str, Any], list[Write]]:
        """The description to save, and the writes that must come first."""
        assert self._folder is not None
        filled = [generation for generation in (*self.sealed, self.open) if generation.count]
        writes: list[Write] = [functools.partial(one.write, self._folder, one.count) for one in filled]
        return {"sealed": [generation.dump() for generation in self.sealed], "open": self.open.dump()}, writes

    def load(self, state: dict[str, Any]) -> None:
        assert self._folder is not None
        reserve = state["open"]["capacity"] * BYTES_PER_FACT
        for generation in state["sealed"]:
            self.sealed.append(Generation.load(generation, self._folder, sealed=True))
            self._spill(reserve)
        self.open = Generation.load(state["open"], self._folder, sealed=False)
        self._level = self.open.level

    def _fit(self, reserve: int) -> float:
        """Make room for `reserve` more bytes. Returns how full the tightest budget then is."""
        while True:
            on_disk = self._spill(reserve)
            used, budget = (self.disk, self._disk_budget) if on_disk else (self.memory, self._memory_budget)
            fullness = used / max(budget - reserve, budget / 2)
            if fullness <= 1 or self._level == len(RATES) - 1:
                return fullness
            self._level += 1
            for number, generation in enumerate(self.sealed):
                if generation.level < self._level:
                    self.sealed[number] = generation.thinned(self._level)
                    on_disk = on_disk and self._spill(reserve)
            self.sealed = [generation for generation in self.sealed if generation.count]

    def _spill(self, reserve: int) -> bool:
        """Move the oldest facts to disk until memory has room, then their filters. False if that cannot be done."""
        if self._folder is None:
            return False
        try:
            for generation in self.sealed:
                if not generation.spilled and self.memory + reserve > self._memory_budget:
                    generation.spill(self._folder)
                    if not self._has_spilled:
                        log.info("the join now moves its oldest ids from memory to %s; scores stay exact", self._folder)
                    self._has_spilled = True
            for generation in self.sealed:
                if self.memory + reserve > self._memory_budget:
                    generation.spill_filter(self._folder)
        except OSError as error:
            log.error("cannot spill the join to %s: %s", self._folder, error)
            return False
        return True
