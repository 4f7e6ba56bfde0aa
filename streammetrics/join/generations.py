"""A generation is a run of facts with its own index: filled once, sealed, perhaps moved to disk, and dropped whole."""

import contextlib
import math
import mmap
import os
import resource
import secrets
import tempfile
import threading
from pathlib import Path
from typing import IO, Any

import numpy as np
from crc32c import crc32c

from streammetrics import disk
from streammetrics.codec import DamagedState
from streammetrics.jit import Array
from streammetrics.join import facts as layout
from streammetrics.join.facts import FACT_BYTES, IN_MEMORY, INDEX_BLOCK, MAX_PER_ID
from streammetrics.keys import grown

SUFFIX = ".facts"
_OPEN_FILES = 65536
BYTES_PER_FACT = FACT_BYTES + 5 + 2  # With its share of the index and the filter.


def _new_facts(capacity: int) -> Array:
    return disk.aligned_bytes(FACT_BYTES * capacity).view(np.int64).reshape(-1, 3)


def _as_bytes(facts: Array) -> Array:
    return facts.reshape(-1).view(np.uint8)


def _new_index(facts: int) -> Array:
    return np.zeros(facts * 5 // 4 + 4, np.uint32)


class Found:
    """The facts that sealed generations hold for a batch of ids."""

    def __init__(self, keys: Array) -> None:
        self.keys = np.ascontiguousarray(keys)
        self.spans = np.zeros((len(keys), 2), np.int32)
        self.facts, self.used = np.empty((len(keys) + 2 * MAX_PER_ID, 3), np.int64), 0
        self.candidates = np.empty(len(keys), np.int64)


class Generation:
    """Only `write` may be called from another thread."""

    def __init__(self, capacity: int, level: int, opened: float) -> None:
        self.name = secrets.token_hex(8) + SUFFIX
        self.level = level  # Of shedding: the highest that its ids have been through.
        self.opened = opened  # The watermark when it began.
        self.latest = -math.inf  # No id in it has a later timestamp.
        self.count = 0
        self.facts = _new_facts(capacity)
        self.index = _new_index(capacity)
        self._slots = len(self.index)
        self._filter = np.zeros(0, np.int64)
        self._filter_on_disk = False
        self._summed = self._checksum = 0  # How many facts the checksum covers, and what it is.
        self._written, self._writing = 0, threading.Lock()
        self._files: tuple[IO[bytes], IO[bytes]] | None = None

    @classmethod
    def of(cls, facts: Array, level: int, opened: float, latest: float, capacity: int = 0) -> "Generation":
        generation = cls(capacity or len(facts), level, opened)
        generation.count, generation.latest = len(facts), latest
        if capacity:
            generation.facts[: len(facts)] = facts
        else:
            generation.facts = facts
        layout.build_index(generation.index, facts)
        return generation

    @property
    def spilled(self) -> bool:
        return self._files is not None

    @property
    def memory(self) -> int:
        held = 0 if self.spilled else FACT_BYTES * self.count + self.index.nbytes
        return held + (0 if self._filter_on_disk else self._filter.nbytes)

    @property
    def disk(self) -> int:
        """Its size on disk once a checkpoint has caught up with it."""
        return FACT_BYTES * self.count + 4 * self._slots * self.spilled + self._filter.nbytes * self._filter_on_disk

    def resize(self, capacity: int) -> None:
        facts = _new_facts(capacity)
        facts[: self.count] = self.facts[: self.count]
        self.facts, self.index = facts, _new_index(capacity)
        self._slots = len(self.index)
        layout.build_index(self.index, self.facts[: self.count])

    def seal(self) -> "Generation":
        if self.count < 0.9 * len(self.facts):
            self.resize(self.count)
        self._filter = np.zeros(self.count // 4 + 1, np.int64)
        layout.build_filter(self._filter, self.facts[: self.count])
        return self

    def search(self, found: Found) -> None:
        files = (self._files[0].fileno(), self._files[1].fileno()) if self._files else (IN_MEMORY, IN_MEMORY)
        table = self._filter, self.index, self.facts, self._slots, *files, self.level
        while True:
            found.used = layout.search(*table, found.keys, found.spans, found.facts, found.used, found.candidates)
            if found.used < 0:
                raise OSError(f"cannot read the join's file {self.name} in the state folder")
            if found.used + MAX_PER_ID < len(found.facts):
                return
            found.facts = grown(found.facts, 2 * len(found.facts))

    def thinned(self, level: int) -> "Generation":
        """A sealed copy with only the ids that `level` keeps."""
        facts = self.facts[: self.count]
        if self._files:
            self._files[1].seek(0)
            facts = np.fromfile(self._files[1], np.int64, 3 * self.count).reshape(-1, 3)
        kept = np.empty(len(facts), np.bool_)
        layout.mark_sampled(facts, level, kept)
        return Generation.of(facts[kept], level, self.opened, self.latest).seal()

    def write(self, folder: Path, count: int, cached: bool = False) -> Path:
        """Append to its file until that has the first `count` facts. Returns the file."""
        with self._writing:
            if self._written < count:
                flags = os.O_WRONLY if self._written else os.O_WRONLY | os.O_CREAT
                with open(os.open(folder / self.name, flags, 0o600), "wb") as file:
                    disk.write_from(file.fileno(), _as_bytes(self.facts[:count]), FACT_BYTES * self._written, cached)
                self._written = count
        return folder / self.name

    def spill(self, folder: Path) -> None:
        """Leave only the filter in memory. The index is scratch: a restart builds it again."""
        _allow_open_files()
        self._update_checksum()
        self.write(folder, self.count, cached=True)
        self._files = _scratch_file(folder, self.index), open(folder / self.name, "rb", buffering=0)  # noqa: SIM115
        with contextlib.suppress(OSError):
            disk.read_ahead(self._files[1].fileno(), FACT_BYTES * self.count)
        self.facts, self.index = np.empty((0, 3), np.int64), np.empty(INDEX_BLOCK, np.uint32)

    def spill_filter(self, folder: Path) -> None:
        """Leave the filter to the page cache, which keeps it in memory only while there is room."""
        if not self._filter_on_disk:
            with _scratch_file(folder, self._filter) as file:
                self._filter = np.frombuffer(mmap.mmap(file.fileno(), 0), np.int64)
            self._filter_on_disk = True

    def __del__(self) -> None:
        for file in self._files or ():
            file.close()

    def dump(self) -> dict[str, Any]:
        """Describes its file as it will be once `write` has been given this count."""
        self._update_checksum()
        sizes = {"count": self.count, "checksum": self._checksum, "capacity": len(self.facts)}
        return {"name": self.name, "level": self.level, "opened": self.opened, "latest": self.latest, **sizes}

    def _update_checksum(self) -> None:
        self._checksum = crc32c(_as_bytes(self.facts[self._summed : self.count]).data, self._checksum)
        self._summed = self.count

    @classmethod
    def load(cls, state: dict[str, Any], folder: Path, sealed: bool) -> "Generation":
        """An unsealed one goes on under a new name, since a copy of the checkpoint may share its old file."""
        path, facts = folder / Path(state["name"]).name, np.empty(0, np.int64)
        try:
            if state["count"]:
                facts = np.fromfile(path, np.int64, 3 * state["count"])
        except FileNotFoundError:
            raise DamagedState(f"{path} is missing") from None
        if facts.size != 3 * state["count"] or crc32c(_as_bytes(facts).data) != state["checksum"]:
            raise DamagedState(f"{path} is damaged: its checksum does not match")
        capacity = 0 if sealed else state["capacity"]
        generation = cls.of(facts.reshape(-1, 3), state["level"], state["opened"], state["latest"], capacity)
        if sealed:
            generation.name, generation._checksum = path.name, state["checksum"]
            generation._written = generation._summed = state["count"]
            generation.seal()
        return generation


def _allow_open_files() -> None:
    """A spilled generation keeps up to three open, and the usual soft limit of 1,024 is shared with the host."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < _OPEN_FILES:
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, _OPEN_FILES) if hard > 0 else _OPEN_FILES, hard))


def _scratch_file(folder: Path, content: Array) -> IO[bytes]:
    """A file with no name, which the system removes however the process ends."""
    with tempfile.TemporaryFile(dir=folder) as file:
        file.write(content.data)
        return open(os.dup(file.fileno()), "r+b", buffering=0)
