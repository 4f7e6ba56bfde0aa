"""Where a monitor's calls go: to a shard of its own, or through a folder to a shard that all workers share."""

import contextlib
import os
import secrets
import time
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

import msgspec

from streammetrics import calls, disk, journal
from streammetrics.checkpoints import Checkpoints, FolderInUse, saved_progress
from streammetrics.config import Config
from streammetrics.events import Records
from streammetrics.ledger import Ledger
from streammetrics.shard import Shard

APPLY_SECONDS = 0.25
CHECKPOINT_SECONDS = 30.0
CHECKPOINT_EVENTS = 1_000_000  # Bounds the journals at a high rate.
_ANSWER_SECONDS = 120.0
_REQUEST = ".ledger-request"
_JOURNALS_LEFT = 16  # A process that never led loads the state on its way out only if more than these have piled up.


class Keeper(Protocol):
    """The monitor calls these under its lock. Only the function that `writer` returns is called without."""

    def writer(self) -> Callable[[bytes], None]: ...

    def tend(self) -> float:
        """Do the background work. Returns the seconds until more is due."""

    def current(self) -> Shard | Ledger:
        """State that reflects every call that has returned."""

    def reset_baseline(self, model: str | None) -> None: ...

    def forked(self) -> None:
        """Called in the child."""

    def close(self) -> None: ...


def _apply_calls(shard: Shard, records: Records) -> None:
    if len(records.rows):
        shard.check_clock(float(records.rows["received"].max()))
        shard.apply(shard.encode(records))


class Private:
    def __init__(self, config: Config) -> None:
        self._shard, self._pending = Shard(config), bytearray()

    def writer(self) -> Callable[[bytes], None]:
        return self._pending.extend

    def tend(self) -> float:
        if data := self._pending[:]:
            del self._pending[: len(data)]  # Not all of it: other threads may have appended since.
            _apply_calls(self._shard, calls.read(data))
        return APPLY_SECONDS

    def current(self) -> Shard:
        self.tend()
        return self._shard

    def reset_baseline(self, model: str | None) -> None:
        self.current().reset_baseline(model)

    def forked(self) -> None:
        pass

    def close(self) -> None:
        self.tend()


class Shared:
    """Every worker writes a journal. Whichever holds the folder's lock leads: it applies them all to one shard.

    To read, another worker leaves a request. The leader applies what is new, publishes its ledger, and removes the
    request. If the leader dies, the next to get the lock goes on from the last checkpoint and the journals.
    """

    def __init__(self, config: Config, folder: Path) -> None:
        self._config, self._folder = config, folder.absolute()
        self._journals, self._requests = self._folder / "journals", self._folder / "requests"
        for path in (self._folder, self._journals, self._requests):
            path.mkdir(0o700, parents=True, exist_ok=True)
        self._journal: journal.Journal | None = None
        self._leading: tuple[Checkpoints, Shard] | None = None
        self._applied_at = self._saved_at = 0.0
        self._saved_progress = 0
        self._published: tuple[bytes, Ledger] | None = None

    def writer(self) -> Callable[[bytes], None]:
        self._journal = self._journal or journal.Journal(self._journals)
        return self._journal.append

    def tend(self) -> float:
        if (shard := self._lead()) is None:
            return APPLY_SECONDS
        requests = [self._requests / name for name in os.listdir(self._requests) if name.endswith(_REQUEST)]
        if requests or time.monotonic() > self._applied_at + APPLY_SECONDS:
            self._apply(shard)
        if requests:
            self._answer(shard, requests)
        if (
            time.monotonic() > self._saved_at + CHECKPOINT_SECONDS
            or shard.progress > self._saved_progress + CHECKPOINT_EVENTS
        ):
            self._save()
        return 0.02

    def current(self) -> Shard | Ledger:
        if self._lead() is None:
            self._ask([])
        if self._leading:
            self._apply(self._leading[1])
            return self._leading[1]
        data = (self._folder / "ledger").read_bytes()
        if self._published is None or self._published[0] != data:
            self._published = data, Ledger.merged([data], self._config)
        return self._published[1]

    def reset_baseline(self, model: str | None) -> None:
        state = self.current()
        if isinstance(state, Ledger):
            self._published = None
            state.reset_baseline(model)  # On a copy, to raise here whatever the leader would.
            self._ask([model])
        else:
            state.reset_baseline(model)
            self._save(wait=True)

    def forked(self) -> None:
        if self._journal:
            self._journal.close()
        self._journal = None
        self._drop_shard()  # The parent's descriptor still holds the lock.

    def close(self) -> None:
        self._journal = None  # Unmapped when the last call that is using it returns.
        if not self._journals.exists():  # The folder was removed, as a temporary one is: there is nothing to save to.
            self._drop_shard()
        elif saved_progress(self._folder) is None or len(os.listdir(self._journals)) > _JOURNALS_LEFT:
            self._lead()
        if self._leading:
            self._apply(self._leading[1])
            self._save(wait=True)
        self._drop_shard()

    def _lead(self) -> Shard | None:
        if self._leading is None:
            try:
                store = Checkpoints(self._folder)
            except FolderInUse:
                return None
            try:
                self._leading = store, store.open(self._config)
            except BaseException:
                store.close()
                raise
            self._saved_at, self._saved_progress = time.monotonic(), self._leading[1].progress
        return self._leading[1]

    def _apply(self, shard: Shard) -> None:
        self._applied_at = time.monotonic()
        while new := journal.read_new(self._journals, shard.positions.get("journals", {})):
            records, positions = new
            try:
                _apply_calls(shard, records)
            except BaseException:
                self._drop_shard()  # It may hold part of the batch.
                raise
            shard.positions["journals"] = positions
            if len(records.text) < journal.MAX_READ:
                return

    def _drop_shard(self) -> None:
        """Give up the lead. Whoever takes it starts from the last checkpoint."""
        if self._leading:
            self._leading[0].close()
        self._leading = None

    def _save(self, wait: bool = False) -> None:
        assert self._leading is not None
        store, shard = self._leading
        self._saved_at, self._saved_progress = time.monotonic(), shard.progress
        store.save(shard, wait)
        journal.remove_applied(self._journals, store.oldest_positions.get("journals", {}))

    def _answer(self, shard: Shard, requests: list[Path]) -> None:
        for request in requests:
            with contextlib.suppress(FileNotFoundError, ValueError):  # Its worker gave up, or the model has retired.
                for model in msgspec.msgpack.decode(request.read_bytes()):
                    shard.reset_baseline(model)
                    self._save()
        disk.write_atomically(self._folder / "ledger", shard.dump_ledger(), durable=False)
        for request in requests:
            request.unlink(missing_ok=True)

    def _ask(self, resets: list[str | None]) -> None:
        request, deadline = self._requests / (secrets.token_hex(8) + _REQUEST), time.monotonic() + _ANSWER_SECONDS
        disk.write_atomically(request, msgspec.msgpack.encode(resets), durable=False)
        while request.exists():
            if time.monotonic() > deadline:
                request.unlink(missing_ok=True)
                raise TimeoutError(
                    f"the process that holds {self._folder} does not answer: is it a Monitor, and running?"
                )
            time.sleep(0.003)
            self.tend()  # In case the leader has gone.
