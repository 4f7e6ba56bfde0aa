"""A shard's state folder.

A checkpoint is one file, put in place by a rename, that names the files of facts which it rests on and how much of
each. The newest two are kept. If a save fails at any step, both stand as they were.
"""

import fcntl
import logging
import os
import re
import threading
import time
from pathlib import Path
from typing import Any

from streammetrics import codec, disk
from streammetrics.codec import DamagedState
from streammetrics.config import Config
from streammetrics.join.generations import SUFFIX
from streammetrics.join.storage import Write
from streammetrics.shard import Shard

_CHECKPOINT = r"(\d{10})-(\d+)\.checkpoint"
_OURS = re.compile(rf"{_CHECKPOINT}|\.{_CHECKPOINT}\.\w+\.draft|[0-9a-f]{{16}}\{SUFFIX}")  # Nothing else is deleted.

log = logging.getLogger(__name__)


class FolderInUse(RuntimeError):
    pass


def try_lock(path: Path) -> int | None:
    """A descriptor that holds the file's lock until it is closed or its process ends; None if another holds it."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return None
    return descriptor


def _saved(folder: Path) -> list[tuple[int, int, Path]]:
    """Each checkpoint's serial number, progress and path, newest first."""
    names = (re.fullmatch(_CHECKPOINT, path.name) for path in folder.glob("*.checkpoint"))
    return sorted(((int(name[1]), int(name[2]), folder / name[0]) for name in names if name), reverse=True)


def saved_progress(folder: Path) -> int | None:
    """How many events the folder's newest checkpoint has applied. It takes no lock."""
    return next((progress for _, progress, _ in _saved(folder)), None)


class Checkpoints:
    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder).absolute()
        self.folder.mkdir(0o700, parents=True, exist_ok=True)
        self._lock = try_lock(self.folder / "lock")
        if self._lock is None:
            raise FolderInUse(f"another process is using the state folder {self.folder}")
        self._serial = next((serial for serial, _, _ in _saved(self.folder)), 0)
        self._kept: list[tuple[list[Path], dict[Any, Any]]] = []  # The files and positions of each good checkpoint.
        self._finishing: threading.Thread | None = None

    @property
    def oldest_positions(self) -> dict[Any, Any]:
        """The positions that a restart would go back to at worst. A source must keep what comes after them."""
        return self._kept[0][1] if len(self._kept) > 1 else {}

    def open(self, config: Config) -> Shard:
        """The newest checkpoint that is whole, fitted to `config`; in an unused folder, a new shard."""
        damage = []
        for _, _, path in _saved(self.folder):
            try:
                with codec.loading("shard", path.read_bytes(), path) as state:
                    shard = Shard(config, self.folder, state)
                    storage = state["join"]["storage"]
                    facts = [self.folder / saved["name"] for saved in (*storage["sealed"], storage["open"])]
                self._kept = [([path, *facts], dict(shard.positions))]
                break
            except DamagedState as error:
                damage.append(str(error))
        else:
            if damage:
                raise DamagedState(f"{'; '.join(damage)}. Restore {self.folder}, or move it aside to start afresh")
            shard = Shard(config, self.folder)
        if damage:
            log.warning("%s. Going on from the checkpoint before", "; ".join(damage))
        shard.note_checkpoint(time.time())
        return shard

    def save(self, shard: Shard, wait: bool = False) -> None:
        """Called by the writer, between batches. Only `wait` makes it wait for the disk."""
        self._wait()
        data, writes = shard.dump()
        self._serial += 1
        path = self.folder / f"{self._serial:010}-{shard.progress}.checkpoint"
        # Listed now, since the writer may spill new files while the checkpoint is being finished.
        present = [file for file in self.folder.glob("*") if _OURS.fullmatch(file.name)]
        arguments = shard, path, data, writes, dict(shard.positions), present
        if wait:
            self._finish(*arguments)
        else:
            self._finishing = threading.Thread(target=self._finish, args=arguments, name="streammetrics-checkpoint")
            self._finishing.start()

    def close(self) -> None:
        self._wait()
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None

    def __enter__(self) -> "Checkpoints":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _wait(self) -> None:
        if self._finishing is not None:
            self._finishing.join()
            self._finishing = None

    def _finish(
        self,
        shard: Shard,
        path: Path,
        data: memoryview,
        writes: list[Write],
        positions: dict[Any, Any],
        present: list[Path],
    ) -> None:
        try:
            facts = [write() for write in writes]
            for file in facts:
                disk.sync(file)
            disk.write_atomically(path, data)
            self._kept = [*self._kept[-1:], ([path, *facts], positions)]
            shard.note_checkpoint(time.time())
            for file in set(present).difference(*(files for files, _ in self._kept)):
                file.unlink(missing_ok=True)
        except OSError as error:
            log.error("cannot save a checkpoint in %s, so the last good one stands: %s", self.folder, error)
            shard.note_checkpoint(None)
