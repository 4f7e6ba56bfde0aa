"""Files equal their bytes whether or not those went past the page cache."""

import errno
import fcntl
import os

import numpy as np
import pytest

from streammetrics import disk
from tests.library.faults import full_disk

LARGE = 2**20 + 1000


@pytest.fixture
def content():
    content = disk.aligned_bytes(3 * LARGE)
    content[:] = np.random.default_rng(0).integers(0, 256, len(content))
    return content


@pytest.mark.parametrize("skipped", [0, 1], ids=["aligned", "unaligned"])
@pytest.mark.parametrize("ends", [(24, 48, LARGE, LARGE + 24, 3 * LARGE - 1), (2**20, 2**21), (0,)])
def test_a_file_grows_by_pieces_of_any_size(tmp_path, content, skipped, ends):
    content, path = content[skipped:], tmp_path / "file"
    with path.open("wb") as file:
        for start, end in zip((0, *ends), ends, strict=False):
            disk.write_from(file.fileno(), content[:end], start)
            assert path.read_bytes() == content[:end].tobytes()


@pytest.mark.skipif(not hasattr(os, "O_DIRECT"), reason="no direct writes on this system")
def test_a_file_system_that_refuses_direct_writes_gets_plain_ones(tmp_path, content, monkeypatch):
    refused, write = [], os.pwrite

    def write_unless_direct(descriptor, data, offset):
        if fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_DIRECT:
            refused.append(offset)
            raise OSError(errno.EINVAL, "Invalid argument")
        return write(descriptor, data, offset)

    monkeypatch.setattr(os, "pwrite", write_unless_direct)
    disk.write_atomically(tmp_path / "file", content.data)
    assert refused == [0]
    assert (tmp_path / "file").read_bytes() == content.tobytes()


@pytest.mark.parametrize("room", [2**20, LARGE])
def test_a_disk_that_fills_during_a_large_write_leaves_the_old_file(tmp_path, content, room):
    path = tmp_path / "file"
    disk.write_atomically(path, b"old")
    with full_disk(room), pytest.raises(OSError, match="too large"):
        disk.write_atomically(path, content.data)
    assert [(file, file.read_bytes()) for file in tmp_path.iterdir()] == [(path, b"old")]
