"""ConfusionMatrix: one window over pairs that are already matched."""

import os
import re
import struct
import threading
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np

from streammetrics import codec, disk
from streammetrics.buckets import Buckets
from streammetrics.cells import MAX_CLASSES, ONE, Cells, Pairs, cell_key
from streammetrics.classes import Classes
from streammetrics.columns import Column, class_name, class_names, is_constant, label_name, read_pairs
from streammetrics.events import ABSENT, GRACE
from streammetrics.integers import LARGE_BATCH, IntegerCounts
from streammetrics.jit import Array, kernel
from streammetrics.keys import grown
from streammetrics.scores import Scores
from streammetrics.tally import Tally
from streammetrics.times import Clock, Timestamp, epoch_column, epoch_of, weight_column, weight_of
from streammetrics.windows import Cumulative, Sliding, Window, checked, dump_window, load_window

_BUFFERED_PAIRS = 16384
_NUMBER_BITS = 26
_AS_LABEL = 2.0**_NUMBER_BITS
_STAMPED = np.dtype([("key", np.float64), ("time", np.float64), ("weight", np.float64)])
_PACKED_FLOAT = np.dtype([("tag", "u1"), ("value", ">f8")])
_stamp = struct.Struct("=ddd").pack
_NO_SEGMENTS = np.zeros(1, np.int64)
_warming = threading.Lock()  # Taken once, and never released.


class ConfusionMatrix:
    """An incremental confusion matrix over an open set of classes. Safe to share between threads.

    >>> matrix = ConfusionMatrix(window=Sliding(events=2))
    >>> for y_true, y_pred in [("cat", "dog"), ("cat", "cat"), ("dog", "dog")]:
    ...     matrix.update(y_true, y_pred)
    >>> matrix.scores().f1("macro")
    1.0
    """

    def __init__(
        self,
        window: Window | None = None,
        buckets: Buckets | None = None,
        abstain: Iterable[Any] = (),
        clock: Clock = time.time,
    ) -> None:
        self.window = checked(window or Cumulative())
        self.buckets = Buckets.or_default(buckets)
        self.abstain = frozenset(class_names(abstain))
        self.future_timestamps = 0  # How many ran ahead of the clock, and were replaced by it.
        self._clock = clock
        self._lock = threading.RLock()
        self._classes = Classes()
        self._tally = Tally([self.window])
        self._abstain_codes = self._classes.code_names(self.abstain)

        # Single calls number the values that they meet, so that a pair is one number until its batch is counted.
        # Floats, because Python adds and packs them faster than large integers. Guess 0 is a hit, and 1 is None.
        self._labels: dict[Any, float] = {}
        self._guesses: dict[Any, float] = {None: 1.0}
        self._uncoded: list[str] = []
        self._codes, self._coded = np.full(2, ABSENT, np.int32), 2
        self._bare_pairs: list[float] = []
        self._bare = None if self.window.timed else self._bare_pairs  # While pairs need neither time nor weight.
        self._stamped_pairs = bytearray()

        # Batches of integers: small ones are gathered, large ones are counted before they are coded.
        self._abstain_integers = {name: int(name) for name in self.abstain if re.fullmatch("0|-?[1-9][0-9]*", name)}
        self._integers, self._integers_at = IntegerCounts(self._classes), 0.0
        self._holds_batches = self.window.merges and not self._abstain_integers
        self._batches: list[tuple[bytes, bytes, float]] = []
        self._was_read = False
        _warm_up()

    def update(
        self, y_true: Any, y_pred: Any, sample_weight: float | None = None, timestamp: Timestamp | None = None
    ) -> None:
        """Count one pair."""
        try:
            key = self._labels[y_true]
            if y_pred is not y_true and (type(y_pred) is not type(y_true) or y_pred != y_true):
                key += self._guesses[y_pred]
        except (KeyError, TypeError):
            key = self._meet(y_true, y_pred)
        pairs = self._bare
        if pairs is not None and sample_weight is None and timestamp is None:
            pairs.append(key)
            if len(pairs) > _BUFFERED_PAIRS:
                self._flush()
            return
        weight = 1.0 if sample_weight is None else weight_of(sample_weight)
        now = self._clock()
        if timestamp is not None and (moment := epoch_of(timestamp)) != now:
            if moment <= now + GRACE:
                now = moment
            else:
                self.future_timestamps += 1
        self._bare = None  # One buffer from here on, to keep the pairs in order.
        self._stamped_pairs.extend(_stamp(key, now, weight))
        if len(self._stamped_pairs) > 24 * _BUFFERED_PAIRS:
            self._flush()

    def update_many(self, y_true: Any, y_pred: Any, sample_weight: Any = None, timestamp: Any = None) -> None:
        """Count a batch, given as lists, arrays, pandas, polars or Arrow columns, or CPU tensors.

        The weight and the timestamp are each one value, or one for each pair. A refused batch changes nothing.
        """
        true, predicted, length = read_pairs(y_true, y_pred)
        plain = sample_weight is None and timestamp is None
        if plain and 0 < length < LARGE_BATCH and self._holds_batches and type(true) is np.ndarray is type(predicted):
            self._batches.append((true.tobytes(), predicted.tobytes(), self._clock()))
            if len(self._batches) * (length + 64) > 8 * _BUFFERED_PAIRS:
                self._flush()
            return
        weights = ONE if sample_weight is None else weight_column(sample_weight, length)
        now = self._clock()
        times = np.full(1, now, np.float64) if timestamp is None else epoch_column(timestamp, length)
        ahead = times > now + GRACE
        times[ahead] = now
        if length:
            with self._lock:
                self._flush()
                self._add_columns(true, predicted, weights, times)
                self.future_timestamps += int(ahead.sum()) * (length // len(ahead))

    def scores(self, now: Timestamp | None = None) -> Scores:
        """An immutable snapshot, as of `now` or of the newest pair, whichever is later."""
        moment = self._clock() if now is None else epoch_of(now)
        with self._lock:
            self._flush()
            # An evaluation is read just once, and need never hash its cells.
            is_evaluation = self.window == Cumulative() and not self._tally.count and not self._was_read
            uncounted = self._integers.cells() if is_evaluation else None
            if uncounted:
                cells = Cells(uncounted[0], uncounted[1][:, None])
            else:
                self._settle()
                cells = self._tally.read(self.window, moment)
            catalogue = self._classes.catalogue(self._abstain_codes, self.buckets, uncounted)
            self._was_read = True
        return Scores(cells, catalogue)

    def merge(self, other: "ConfusionMatrix") -> Self:
        """Add another matrix's pairs to this one, and return this one."""
        if not self.window.merges:
            raise ValueError(f"{self.window} cannot merge: two streams have no common order. Use a window in time")
        for setting in ("window", "abstain"):
            if (ours := getattr(self, setting)) != (theirs := getattr(other, setting)):
                raise ValueError(f"cannot merge a matrix with {setting} {theirs} into one with {ours}")
        with codec.loading("matrix", other.to_bytes(), "the other matrix") as state:
            return self._absorb(state)

    def save(self, path: str | os.PathLike[str]) -> None:
        disk.write_atomically(Path(path), self.to_bytes())

    @classmethod
    def load(cls, path: str | os.PathLike[str], clock: Clock = time.time) -> Self:
        """Read what `save` wrote. Runs no code from the file, and raises ValueError if it is damaged."""
        return cls.from_bytes(Path(path).read_bytes(), clock, path)

    def to_bytes(self) -> bytes:
        with self._lock:
            self._settle()
            settings = {"window": dump_window(self.window), "buckets": self.buckets.dump(), "abstain": self.abstain}
            counts = {"classes": self._classes.dump(), "tally": self._tally.dump(), "future": self.future_timestamps}
            return codec.dumps("matrix", settings | counts)

    @classmethod
    def from_bytes(cls, data: bytes, clock: Clock = time.time, source: object = "the data") -> Self:
        with codec.loading("matrix", data, source) as state:
            return cls(load_window(state["window"]), Buckets.load(state["buckets"]), state["abstain"], clock)._absorb(
                state
            )

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_bytes, (self.to_bytes(), self._clock)

    def __repr__(self) -> str:
        with self._lock:
            self._settle()
        return f"<ConfusionMatrix {self.window}, {self._tally.count:,} pairs seen>"

    def _absorb(self, state: dict[str, Any]) -> Self:
        with self._lock:
            self._tally.absorb(state["tally"], self._classes.absorb(state["classes"]), _NO_SEGMENTS)
            self.future_timestamps += state["future"]
        return self

    def _meet(self, y_true: Any, y_pred: Any) -> float:
        """The key of a pair with a value that is new, or that cannot be remembered."""
        key = self._number(y_true)
        if self.abstain or key == self._guesses[None]:  # Nothing else can be refused as a label.
            label_name(y_true, self.abstain)
        return key * _AS_LABEL + self._number(y_pred)

    def _number(self, value: Any) -> float:
        """A value's number. It is listed under the value itself, or else under its name."""
        if type(value) is not int and not is_constant(value):
            value = class_name(value)
        if (number := self._guesses.get(value)) is None:
            if (name := class_name(value)) is None:
                return self._guesses[None]
            with self._lock:
                number = float(self._coded + len(self._uncoded))
                self._uncoded.append(name)
                if name not in self.abstain:
                    self._labels[value] = number * _AS_LABEL
                self._guesses[value] = number
        return number

    def _flush(self) -> None:
        """Count what was buffered. Other threads may append meanwhile, so only what was taken is removed."""
        with self._lock:
            bare, stamped, batches = _floats(self._bare_pairs), self._stamped_pairs[:], self._batches[:]
            if self._uncoded:
                codes = self._classes.code_names(self._uncoded)
                self._codes = grown(self._codes, self._coded + len(codes))
                self._codes[self._coded : self._coded + len(codes)] = codes
                self._coded, self._uncoded = self._coded + len(codes), []
            del self._bare_pairs[: len(bare)], self._stamped_pairs[: len(stamped)], self._batches[: len(batches)]
            if len(bare):
                self._add_numbered(bare, ONE, ONE)
            if stamped:
                rows = np.frombuffer(stamped, _STAMPED)
                self._add_numbered(rows["key"], rows["weight"].copy(), rows["time"].copy())
            if batches:
                labels, guesses, moments = zip(*batches, strict=True)
                newest = np.full(1, max(moments), np.float64)
                stepwise = self.window.moment(min(moments)) != self.window.moment(newest[0])
                times = np.repeat(np.array(moments, float), [len(part) // 8 for part in labels]) if stepwise else newest
                true, predicted = (np.frombuffer(bytearray().join(parts), np.int64) for parts in (labels, guesses))
                self._add_columns(true, predicted, ONE, times)

    def _add_numbered(self, keys: Array, weights: Array, times: Array) -> None:
        cells = keys.astype(np.int64)
        _to_cells(cells, self._codes)
        self._add(Pairs(cells, ONE, weights, times, times))

    def _add_columns(self, true: Column, predicted: Column, weights: Array, times: Array) -> None:
        if isinstance(true, np.ndarray) and isinstance(predicted, np.ndarray) and weights is ONE and len(times) == 1:
            self._refuse_abstentions(true, self._abstain_integers)
            taken = self._count_integers(true, predicted, float(times[0]))
            if taken == len(true):
                return
            true, predicted = true[taken:], predicted[taken:]
        labels = self._classes.code(true)
        if labels.min() == ABSENT:
            raise ValueError(f"y_true[{labels.argmin()}] is missing (None or NaN): only a prediction may abstain")
        self._refuse_abstentions(labels, dict(zip(self.abstain, self._abstain_codes, strict=True)))
        self._add(Pairs(cell_key(0, labels, self._classes.code(predicted)), ONE, weights, times, times))

    def _refuse_abstentions(self, labels: Array, abstentions: dict[str, Any]) -> None:
        for name, value in abstentions.items():
            if (labels == value).any():
                label_name(name, self.abstain)

    def _count_integers(self, true: Array, predicted: Array, time: float) -> int:
        """Take the leading pairs whose order does not matter, if they are many. Returns how many it took."""
        rows = len(true) - self.window.in_order
        if rows < LARGE_BATCH or len(self._classes.names) > MAX_CLASSES // 2:
            return 0
        if self.window.moment(time) != self.window.moment(self._integers_at):
            self._integers.drain(self._add_counted)
            self._integers_at = time
        self._integers_at = max(self._integers_at, time)
        taken = self._integers.add(true[:rows], predicted[:rows], self._add_counted)
        self._tally.count += taken if self.window.in_order else 0
        return taken

    def _add_counted(self, keys: Array, counts: Array) -> None:
        times = np.full(1, self._integers_at)
        pairs = Pairs(keys, counts, ONE, times, times)
        # A window by events has room only for the pairs that came after these.
        (self._classes.count if self.window.in_order else self._add)(pairs)

    def _settle(self) -> None:
        self._flush()
        self._integers.drain(self._add_counted)

    def _add(self, pairs: Pairs) -> None:
        if pairs.weights is not ONE and not pairs.weights.all():
            pairs = pairs.take(np.broadcast_to(pairs.weights > 0, len(pairs.keys)))
        self._classes.count(pairs)
        if 0 < self.window.in_order < len(pairs.keys):  # The others have left the window already.
            self._tally.count += len(pairs.keys) - self.window.in_order
            pairs = pairs.take(slice(-self.window.in_order, None))
        self._tally.add(pairs)


@kernel
def _to_cells(keys: Array, codes: Array) -> None:
    for row in range(len(keys)):
        label, guess = keys[row] >> _NUMBER_BITS, keys[row] & (2**_NUMBER_BITS - 1)
        keys[row] = cell_key(0, codes[label], codes[guess or label])


def _floats(values: list[float]) -> Array:
    """MessagePack is the quickest way out of a list: a head, shorter than a float, and then the floats."""
    packed = msgspec.msgpack.encode(values)
    return np.frombuffer(packed, _PACKED_FLOAT, offset=len(packed) % _PACKED_FLOAT.itemsize)["value"]


def _warm_up() -> None:
    """Compile, or load from the cache, every kernel that a matrix may come to need, so that no update waits for it."""
    if not _warming.acquire(blocking=False):
        return
    for window in (Cumulative(), Sliding(events=8)):
        matrix = ConfusionMatrix(window)
        for classes in (np.arange(4096), np.zeros(4096, np.int64), ["a"]):
            matrix.update_many(classes, classes)
        matrix.update("a", "a")
        matrix.scores().f1_interval()
