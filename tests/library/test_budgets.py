"""The join past its memory budget: exact with a folder, and fair without one."""

import math
import threading

import numpy as np
import pytest
from sklearn.metrics import f1_score

from streammetrics import Cumulative
from streammetrics.checkpoints import Checkpoints
from streammetrics.config import MIN_BUDGET, Config
from streammetrics.events import ABSENT, RECORD, Kind, Records
from streammetrics.shard import Shard, warm_up
from tests import twin
from tests.library.compare import LIBRARY_WINDOWS, assert_matches_twin, pending_ids
from tests.library.faults import full_disk
from tests.library.streams import DAY, START, feed_shard, feed_twin, pieces, unruly_stream

LETTERS = np.frombuffer(b"abcdefghij", np.uint8)


def letter_records(kinds, ids, times, letters):
    """Predictions and labels whose classes are indexes into LETTERS."""
    rows = np.zeros(len(ids), RECORD)
    rows["kind"], rows["id"], rows["time"], rows["received"], rows["weight"] = kinds, ids, times, times, 1.0
    rows["model"]["length"] = rows["segment"]["length"] = ABSENT
    for field, kind in (("prediction", Kind.PREDICTION), ("label", Kind.LABEL)):
        rows[field]["start"], rows[field]["length"] = letters, np.where(rows["kind"] == kind, 1, ABSENT)
    return Records(rows, LETTERS)


def random_ids(rng, count):
    return rng.integers(-(2**63), 2**63, count)


@pytest.mark.kernels
def test_a_spilled_join_stays_exact_through_restarts(tmp_path):
    events = unruly_stream(0, requests=50_000, weights=(0.5, 1.0), gap=0.04)
    windows = {name: LIBRARY_WINDOWS[name] for name in ("all", "last", "sliding_dated")}
    config, most_on_disk = Config(windows=windows, join_ttl="10m", memory_budget=MIN_BUDGET), 0
    for piece in pieces(events, 0, 6):
        with Checkpoints(tmp_path) as store:
            shard = feed_shard(store.open(config), piece)
            store.save(shard)
        join = shard.snapshot(START).health.join
        assert (join.memory_bytes <= MIN_BUDGET, join.sampling_rate) == (True, 1)
        most_on_disk = max(most_on_disk, join.disk_bytes)
    assert most_on_disk > 2 * MIN_BUDGET
    assert_matches_twin(shard.snapshot(START), feed_twin(twin.Twin(ttl=600), events))


def pending(shard, count, seed=0):
    ids = random_ids(np.random.default_rng(seed), count)
    shard.apply(shard.encode(letter_records(Kind.PREDICTION, ids, START, 0)))
    return ids


def test_the_first_spill_is_logged_once(tmp_path, caplog):
    caplog.set_level("INFO", "streammetrics.join")
    with Checkpoints(tmp_path) as store:
        shard = store.open(Config(memory_budget=MIN_BUDGET))
        pending(shard, 1000)
        assert not caplog.messages
        pending(shard, 300_000, seed=1)
    assert caplog.messages == [f"the join now moves its oldest ids from memory to {tmp_path}; scores stay exact"]


def test_spilled_ids_take_32_bytes_and_checkpoints_write_only_what_is_new(tmp_path):
    def files():
        return {path.name: path.stat() for path in tmp_path.iterdir() if path.suffix != ".checkpoint"}

    with Checkpoints(tmp_path) as store:
        shard = store.open(Config(windows={"all": Cumulative()}, memory_budget=4 * MIN_BUDGET))
        ids = pending(shard, 10**6)
        store.save(shard, wait=True)
        before, join = files(), shard.snapshot(START).health.join
        shard.apply(shard.encode(letter_records(Kind.LABEL, ids[::1000], START + DAY, 0)))
        store.save(shard, wait=True)
    assert max(join.disk_bytes, sum(stat.st_size for stat in before.values())) <= 32 * 10**6
    assert join.memory_bytes <= 4 * MIN_BUDGET
    touched = [s for name, s in files().items() if name not in before or s.st_mtime_ns != before[name].st_mtime_ns]
    assert 0 < sum(stat.st_size for stat in touched) < 2 * MIN_BUDGET
    assert shard.snapshot(START).scores("all", "default").support() == 1000


def test_facts_may_grow_and_spill_while_their_checkpoint_is_being_written(tmp_path, monkeypatch):
    config, moved_on, finish = Config(memory_budget=4 * MIN_BUDGET), threading.Event(), Checkpoints._finish
    monkeypatch.setattr(Checkpoints, "_finish", lambda *arguments: moved_on.wait(60) and finish(*arguments))
    with Checkpoints(tmp_path) as store:
        shard = store.open(config)
        saved = pending(shard, 100_000)
        store.save(shard)
        unsaved = pending(shard, 500_000, seed=1)
        moved_on.set()
    with Checkpoints(tmp_path) as store:
        shard = store.open(config)
        shard.apply(shard.encode(letter_records(Kind.LABEL, np.concatenate([saved, unsaved]), START, 0)))
    assert shard.snapshot(START).scores("all", "default").support() == len(saved)


def test_a_disk_too_full_to_spill_to_makes_it_shed_fairly(tmp_path):
    warm_up()
    with Checkpoints(tmp_path) as store:
        shard = store.open(Config(memory_budget=MIN_BUDGET))
        spilled = pending(shard, 100_000)
        with full_disk(10_000):
            ids = np.concatenate([spilled, pending(shard, 100_000, seed=1)])
        assert shard.snapshot(START).health.join.sampling_rate < 1
        shard.apply(shard.encode(letter_records(Kind.LABEL, ids, START, 0)))
    assert shard.snapshot(START).scores("all", "default").support() == pytest.approx(len(ids), rel=0.03)


def test_a_pending_prediction_costs_at_most_64_bytes():
    shard = Shard(Config())
    pending(shard, 10**6)
    assert pending_ids(shard.snapshot(START)) == 10**6
    assert 8 * 10**6 < shard.snapshot(START).health.join.memory_bytes <= 64 * 10**6


def bursty_traffic(seed, count):
    """Hits are labelled an hour later and errors ten hours later. Bursts come with more errors."""
    rng = np.random.default_rng(seed)
    burst = np.arange(count) // (count // 12) % 3 == 1
    times = START + np.cumsum(rng.exponential(np.where(burst, 0.1, 1.0))) * 2 * DAY / count
    true = np.minimum(rng.geometric(0.4, count) - 1, 9)
    predicted = np.where(rng.random(count) < np.where(burst, 0.6, 0.85), true, rng.integers(10, size=count))
    all_times = np.concatenate([times, times + np.where(true == predicted, 3600, 36_000)])
    columns = np.repeat([Kind.PREDICTION, Kind.LABEL], count), np.tile(random_ids(rng, count), 2), all_times
    order = np.argsort(all_times, kind="stable")
    return letter_records(*(column[order] for column in (*columns, np.concatenate([predicted, true])))), true, predicted


def run_through(shard, records):
    """The join's health after each part of the stream."""
    healths = []
    for rows in np.array_split(records.rows, 100):
        shard.apply(shard.encode(Records(rows, records.text)))
        healths.append(shard.snapshot(START).health.join)
    return healths


@pytest.mark.parametrize(("seed", "folder"), [pytest.param(0, False, marks=pytest.mark.kernels), (1, False), (2, True)])
def test_shedding_is_fair(seed, folder, tmp_path):
    records, true, predicted = bursty_traffic(seed, 600_000)
    settings = {"windows": {"all": Cumulative()}, "join_ttl": "11h"}
    room = max(join.memory_bytes for join in run_through(Shard(Config(**settings)), records)) // 4
    with Checkpoints(tmp_path) as store:
        if folder:
            shard = store.open(Config(**settings, memory_budget=MIN_BUDGET, disk_budget=room))
        else:
            shard = Shard(Config(**settings, memory_budget=room))
        healths = run_through(shard, records)
    assert max(join.disk_bytes if folder else join.memory_bytes for join in healths) <= room
    assert 0.05 < min(join.sampling_rate for join in healths) < 0.5

    snapshot = shard.snapshot(START)
    scores = snapshot.scores("all", "default")
    assert snapshot.health.events() == len(records.rows)
    assert scores.support() == pytest.approx(len(true), rel=0.02)
    accuracy = f1_score(true, predicted, average="micro")
    assert abs(scores.f1("micro") - accuracy) < 3 * math.sqrt(accuracy * (1 - accuracy) / scores.effective_support())
    low, high = scores.f1_interval("macro", level=0.9973)
    assert low < f1_score(true, predicted, average="macro") < high


@pytest.mark.kernels
def test_sampling_ends_when_the_burst_has_expired():
    shard = Shard(Config(join_ttl="1h", memory_budget=MIN_BUDGET))
    pending(shard, 200_000)
    assert shard.snapshot(START).health.join.sampling_rate < 1
    ids = random_ids(np.random.default_rng(1), 20_000)
    run_through(shard, letter_records(Kind.PREDICTION, ids, START + np.linspace(0, 2 * DAY, len(ids)), 0))
    assert shard.snapshot(START).health.join.sampling_rate == 1
