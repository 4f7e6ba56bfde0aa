"""The folder that a group's replicas share: a folder for each shard, and in it one for each owner it has had.

An owner writes only to its own folder, and all that it writes is a true count of some prefix of the shard's
partitions. So the furthest state is always a right one, whoever wrote it, and no writer needs to be fenced.
"""

import contextlib
import logging
import os
import shutil
import threading
import time
import uuid
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from streammetrics.checkpoints import saved_progress
from streammetrics.codec import DamagedState, dumps, loading
from streammetrics.disk import write_atomically
from streammetrics_consumers.progress import Progress

log = logging.getLogger(__name__)

_PUBLISHED = "published"
_ABANDONED = 60.0  # Seconds without a publication, before a shard counts as having no owner.
_ADOPTION_ATTEMPTS = 20


@dataclass(frozen=True)
class Publication:
    """What the other replicas need of a shard."""

    applied: int
    written_at: float
    progress: Progress
    ledger: bytes

    def current_progress(self) -> Progress:
        return replace(self.progress, catching_up=True) if time.time() > self.written_at + _ABANDONED else self.progress


class Volume:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._resets = folder / "baseline-resets"
        folder.mkdir(0o700, parents=True, exist_ok=True)
        self._resets.mkdir(exist_ok=True)
        self._lock = threading.Lock()
        self._versions: dict[Path, tuple[int, int]] = {}
        self._furthest: dict[str, Publication] = {}

    def adopt(self, number: int) -> Path:
        """Make a new owner's folder for a shard, holding hard links to the furthest checkpoint."""
        home = self._folder / f"shard-{number}"
        home.mkdir(exist_ok=True)
        for attempts_left in reversed(range(_ADOPTION_ATTEMPTS)):
            owners = _owners(home)
            turn = int(owners[-1].name.split("-")[1]) + 1 if owners else 0
            folder = home / f"owner-{turn:09d}-{uuid.uuid4().hex}"
            draft = home / f"draft-{folder.name}"
            try:
                _link_furthest(owners, draft)
                return draft.rename(folder)
            except (OSError, DamagedState):  # Its owner may be replacing files, or another may be sweeping them.
                shutil.rmtree(draft, ignore_errors=True)
                if not attempts_left:
                    raise
        raise AssertionError("unreachable")

    def is_latest(self, folder: Path) -> bool:
        """Whether nobody has adopted a shard since the owner of `folder` did."""
        return _owners(folder.parent)[-1:] == [folder]

    def sweep(self, folder: Path) -> None:
        """Delete the folders of a shard's earlier owners, once `folder` has saved and published as much as they did."""
        with contextlib.suppress(OSError, DamagedState):
            for earlier in _owners(folder.parent):
                if earlier < folder and all(map(int.__le__, _extent(earlier), _extent(folder))):
                    earlier.rename(folder.parent / f"draft-{earlier.name}")
            for draft in folder.parent.glob("draft-*"):
                if draft.name.removeprefix("draft-") < folder.name:
                    shutil.rmtree(draft)

    def publish(self, folder: Path, publication: Publication) -> None:
        write_atomically(folder / _PUBLISHED, dumps(_PUBLISHED, publication), durable=False)

    def publications(self) -> list[Publication]:
        """The furthest of each shard that this process has ever seen, so that counters never go back."""
        with self._lock:
            versions = {}
            for path in self._folder.glob(f"shard-*/owner-*/{_PUBLISHED}"):
                with contextlib.suppress(OSError, DamagedState), path.open("rb") as file:
                    status = os.fstat(file.fileno())
                    versions[path] = status.st_ino, status.st_mtime_ns
                    if versions[path] != self._versions.get(path):
                        shard, new = path.parent.parent.name, _parse(file.read(), path)
                        known = self._furthest.get(shard, new)
                        self._furthest[shard] = max(new, known, key=lambda one: (one.applied, one.written_at))
            self._versions = versions
            return [self._furthest[shard] for shard in sorted(self._furthest)]

    def ask_for_reset(self, model: str | None) -> None:
        write_atomically(self._resets / f"{time.time_ns()}.json", msgspec.json.encode(model))

    def resets(self) -> set[str]:
        return {path.name for path in self._resets.glob("*.json")}

    def model_to_reset(self, name: str) -> str | None:
        model: str | None = msgspec.json.decode((self._resets / name).read_bytes())
        return model


def _owners(home: Path) -> list[Path]:
    return sorted(home.glob("owner-*"))


def _parse(data: bytes, path: Path) -> Publication:
    with loading(_PUBLISHED, data, path) as state:
        return msgspec.convert(state, Publication)


def _extent(folder: Path) -> tuple[int, int]:
    """How many events an owner has saved, and how many it has published."""
    published = 0
    with contextlib.suppress(FileNotFoundError, DamagedState):
        published = _parse((folder / _PUBLISHED).read_bytes(), folder).applied
    return saved_progress(folder) or 0, published


def _link_furthest(owners: list[Path], draft: Path) -> None:
    saved = [(progress, owner) for owner in owners if (progress := saved_progress(owner)) is not None]
    if not saved:
        draft.mkdir(0o700)
        return
    progress, source = max(saved)
    shutil.copytree(source, draft, copy_function=os.link, ignore=shutil.ignore_patterns("lock", ".*", _PUBLISHED))
    if (linked := saved_progress(draft)) is None or linked < progress:
        raise DamagedState(f"{source} changed while it was being linked")
