"""All that scores and gauges are read from: each model's counts, and the pipeline's own. Ledgers merge by name."""

import copy
import functools
import logging
import math
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from streammetrics import codec
from streammetrics.baseline import EarlyHistory
from streammetrics.cells import Cells, Pairs
from streammetrics.classes import Classes
from streammetrics.config import Config
from streammetrics.health import Health
from streammetrics.jit import Array
from streammetrics.names import load_texts
from streammetrics.snapshot import ModelCells, Snapshot
from streammetrics.tally import Tally
from streammetrics.vocabulary import new_segments
from streammetrics.windows import Cumulative

_CONTEMPORARY = 3600.0  # Models that start within this many seconds of each other learn a baseline each.

log = logging.getLogger(__name__)


class Stream:
    """A model's pairs, or its predictions alone."""

    def __init__(self, config: Config) -> None:
        self.tally = Tally(config.windows.values())
        self.early = EarlyHistory()


class Model:
    def __init__(self, config: Config, began: float, heir_of: str | None) -> None:
        self.pairs, self.predictions = Stream(config), Stream(config)
        self.began = began
        self.heir_of = heir_of  # The model whose baseline it is judged by, if not its own.

    @property
    def streams(self) -> tuple[Stream, Stream]:
        return self.pairs, self.predictions

    @property
    def newest(self) -> float:
        return max(self.pairs.tally.newest, self.predictions.tally.newest)

    def add(self, stream: Stream, pairs: Pairs) -> None:
        summed = stream.tally.add(pairs)
        if self.heir_of is None:
            stream.early.add(pairs, summed)


class Ledger:
    """Not safe between threads: its shard holds a lock around it."""

    def __init__(self, config: Config, states: Iterable[dict[str, Any]] = ()) -> None:
        self._config = config
        self.classes, self.segments = Classes(), new_segments()
        self.models: dict[str, Model] = {}
        self.health = Health()
        for state in states:
            self._absorb(state)
        # Only now, so that a single saved state gets back the codes that its join's facts hold.
        self._abstain = self.classes.code_names(config.abstain)
        self._validation = None
        if config.baseline is not None:
            with codec.loading("matrix", config.baseline.to_bytes(), "the baseline") as saved:
                tally = Tally([Cumulative()])
                tally.absorb(saved["tally"], self.classes.code(load_texts(saved["classes"])), np.zeros(1, np.int64))
                self._validation = tally.read(Cumulative(), 0.0)

    @classmethod
    def merged(cls, dumps: Collection[bytes], config: Config) -> "Ledger":
        """The sum of what `Shard.dump_ledger` gave for several shards."""
        for name, window in config.windows.items():
            if len(dumps) > 1 and not window.merges:
                raise ValueError(f"the window {name!r} is {window}, which cannot merge: use a window in time")
        states = []
        for data in dumps:
            with codec.loading("ledger", data, "a shard's counts") as state:
                states.append(state)
        return cls(config, states)

    def model(self, name: str, now: float) -> Model:
        """The named model. One that is new inherits the baseline of whichever had the traffic before it."""
        if name not in self.models:
            elders = {key: model for key, model in self.models.items() if model.began < now - _CONTEMPORARY}
            heir_of = max(elders, key=lambda key: self._standing(elders[key], now), default=None)
            self.models[name] = Model(self._config, now, heir_of and (elders[heir_of].heir_of or heir_of))
        return self.models[name]

    def retire(self, name: str) -> None:
        if name in self.models:
            self._bequeath(name)
            del self.models[name]
            self.health.models_retired += 1

    def reset_baseline(self, name: str | None) -> None:
        if self._validation is not None:
            raise ValueError("the baseline comes from validation pairs: replace those, or leave them out to learn one")
        if name is not None and name not in self.models:
            raise ValueError(f"no model {name!r}")
        for key in list(self.models) if name is None else [name]:
            self._bequeath(key)
            self.models[key].heir_of = None
            for stream in self.models[key].streams:
                stream.early = EarlyHistory(stream.tally.count)

    def rewind(self, now: float) -> None:
        self.health.last_event = {kind: min(time, now) for kind, time in self.health.last_event.items()}
        for model in self.models.values():
            for stream in model.streams:
                stream.tally.rewind(now)

    def snapshot(self, now: float, only: tuple[str, str] | None = None) -> Snapshot:
        """Copy out the counts as of `now`: all of them, or the pairs of `only` one model and window."""
        models = {}
        for name, model in self.models.items():
            if only is None or only[0] == name:
                models[name] = self._read(model, now, only and only[1])
        catalogue = self.classes.catalogue(self._abstain, self._config.buckets)
        segments = self.segments.view().texts().tolist()
        return Snapshot(now, self._config, catalogue, segments, models, self.health + Health())

    def dump(self) -> dict[str, Any]:
        """Views of the live arrays: encode them before the next change."""
        models = {
            name: {
                "began": model.began,
                "heir_of": model.heir_of,
                "streams": [[stream.tally.dump(), stream.early.dump()] for stream in model.streams],
            }
            for name, model in self.models.items()
        }
        names = {"classes": self.classes.dump(), "segments": self.segments.view().dump()}
        return names | {"windows": sorted(self._counting()), "models": models, "health": self.health.dump()}

    def _absorb(self, state: dict[str, Any]) -> None:
        codes: tuple[Array, Array] = (
            self.classes.absorb(state["classes"]),
            self.segments.code(load_texts(state["segments"])),
        )
        for name, saved in state["models"].items():
            model = self.models.setdefault(name, Model(self._config, math.inf, None))
            model.began, model.heir_of = min(model.began, saved["began"]), model.heir_of or saved["heir_of"]
            for stream, (tally, early) in zip(model.streams, saved["streams"], strict=True):
                stream.tally.absorb(tally, *codes)
                stream.early.absorb(early, *codes)
        self._note_windows(set(state["windows"]))
        self.health += Health.load(state["health"])

    def _counting(self) -> set[str]:
        """The windows in the settings, and those that were left out of them lately."""
        kept = (window for model in self.models.values() for window in model.pairs.tally.windows)
        return set(map(repr, [*self._config.windows.values(), *kept]))

    def _note_windows(self, saved: set[str]) -> None:
        listed, counting = {repr(window): name for name, window in self._config.windows.items()}, self._counting()
        for window in sorted(listed.keys() - saved):
            _warn_once(f"the window {listed[window]!r} is new, and starts empty")
        for window in sorted(saved - listed.keys()):
            fate = "it goes on counting, unseen, for a week" if window in counting else "its counts are dropped"
            _warn_once(f"the saved window {window} is not in the settings: {fate}")

    def _read(self, model: Model, now: float, only_window: str | None) -> ModelCells:
        windows = {name: window for name, window in self._config.windows.items() if only_window in (None, name)}
        pairs = {name: model.pairs.tally.read(window, now) for name, window in windows.items()}
        if only_window is not None:
            return ModelCells(model.pairs.tally.count, model.newest, pairs)
        predictions = {name: model.predictions.tally.read(window, now) for name, window in windows.items()}
        source = model if model.heir_of is None else self.models[model.heir_of]
        usual: list[Cells] = [self._validation or stream.early.read() for stream in source.streams]
        frozen = self._validation is not None or source.pairs.early.frozen
        return ModelCells(model.pairs.tally.count, model.newest, pairs, predictions, usual[0], usual[1], frozen)

    def _bequeath(self, name: str) -> None:
        """Give the heirs of a model its baseline to keep, before it loses it."""
        for heir in self.models.values():
            if heir.heir_of == name:
                heir.heir_of = None
                for stream, source in zip(heir.streams, self.models[name].streams, strict=True):
                    stream.early = copy.copy(source.early)
                    stream.early.frozen = True

    @staticmethod
    def _standing(model: Model, now: float) -> tuple[bool, float]:
        serving = model.predictions.tally.newest > now - _CONTEMPORARY
        return serving, model.predictions.tally.count if serving else model.predictions.tally.newest


@functools.cache  # Replicas merge ledgers at each scrape.
def _warn_once(message: str) -> None:
    log.warning("%s", message)
