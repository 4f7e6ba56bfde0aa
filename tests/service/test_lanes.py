"""Partitions fetched at any pace are applied in step by time."""

import math
import random

import numpy as np
import pytest

from streammetrics.config import Config
from streammetrics.events import EVENT, Reason
from streammetrics.shard import Shard
from streammetrics_consumers.lanes import ROOM, Lane, ceiling_after_release, release
from streammetrics_consumers.merging import merge
from streammetrics_consumers.pipeline import Pipeline
from tests.library.streams import START, Event, as_records

pytestmark = pytest.mark.kernels


def events_at(times, partition=0, reason=0):
    events = np.zeros(len(times), EVENT)
    events["time"], events["model"], events["id"], events["reason"] = times, partition, np.arange(len(times)), reason
    return events


def catch_up(partitions, seed=0, fetches=(1, 7, 300), per_record=1):
    """The slices released while each partition is fetched by pieces, and the most that a lane held."""
    chance, slices, most = random.Random(seed), [], 0
    lanes = [Lane(0, len(events) // per_record) for events in partitions]
    while any(lane.has_backlog for lane in lanes):
        number = chance.choice([n for n, lane in enumerate(lanes) if lane.has_backlog and not lane.is_full])
        lane = lanes[number]
        stop = min(lane.fetched + chance.choice(fetches), lane.end)
        rows = np.arange(lane.fetched * per_record, stop * per_record)
        lane.add(partitions[number][rows], rows // per_record)
        lane.fetched = stop
        slices += release(lanes, 10.0)
        most = max(most, len(lane.events))
        for lane in lanes:
            assert lane.applied * per_record + len(lane.events) == lane.fetched * per_record
    return slices, most


@pytest.mark.parametrize("seed", range(20))
def test_events_come_in_order_of_time_whatever_single_timestamps_are_wrong(seed):
    generator, partitions = np.random.default_rng(seed), []
    for number, count in enumerate([3000, 800, 40, 0]):
        times = np.sort(generator.uniform(1000, 2000, count))
        times[5:-1:9] = generator.choice([0, 10**6], len(times[5:-1:9]))
        partitions.append(events_at(times, number))
    slices, _ = catch_up(partitions, seed)
    applied = np.concatenate([events for events, _ in slices])
    for number, events in enumerate(partitions):
        assert applied["id"][applied["model"] == number].tolist() == events["id"].tolist()
    # A wrong timestamp may bring its neighbour forward a little. It may never make an event late.
    times = np.where((applied["time"] >= 1000) & (applied["time"] <= 2000), applied["time"], math.inf)
    earliest_to_come = np.minimum.accumulate(times[::-1])[::-1]
    starts = np.cumsum([0] + [len(events) for events, _ in slices])
    assert all(ceiling <= earliest_to_come[start] for start, (_, ceiling) in zip(starts, slices, strict=False))
    dense = (applied["model"] == 0) & (times < math.inf)
    assert (times[dense] - earliest_to_come[dense]).max() < 5


@pytest.mark.parametrize("lanes", [1, 2, 3, 8, 37])
def test_a_backlog_is_in_exact_order_however_close_its_times(lanes):
    generator = np.random.default_rng(lanes)
    times, owners = START + np.sort(generator.integers(3000, size=5000)) / 1e5, generator.integers(lanes, size=5000)
    slices, _ = catch_up([events_at(times[owners == number], number) for number in range(lanes)])
    assert np.concatenate([events["time"] for events, _ in slices]).tolist() == times.tolist()


def test_merging_equals_a_stable_sort():
    chance = random.Random(0)
    values = [-math.inf, 0.0, 1.0, 2.0, 3.0]
    for _ in range(2000):
        runs = [np.sort(chance.choices(values, k=chance.randrange(6))) for _ in range(chance.randint(1, 9))]
        times, places = merge(runs)
        assert places.tolist() == np.concatenate(runs).argsort(kind="stable").tolist()
        assert times.tolist() == sorted(np.concatenate(runs))


def test_the_events_of_one_record_are_applied_together():
    reasons = np.tile([Reason.BAD_CLASS, 0, 0], 500)
    partitions = [events_at(np.repeat(np.arange(500.0), 3), number, reasons) for number in range(2)]
    assert sum(len(events) for events, _ in catch_up(partitions, per_record=3)[0]) == 3000


@pytest.mark.parametrize("reason", [0, Reason.MALFORMED])
def test_a_lane_stays_bounded_and_never_blocks_itself(reason):
    far_ahead = events_at(np.arange(6.0 * ROOM) + 10**6, 0, reason)
    far_ahead["reason"][:2] = 0
    slices, most = catch_up([far_ahead, events_at(np.arange(20.0 * ROOM), 1)], fetches=[5000])
    assert sum(len(events) for events, _ in slices) == 26 * ROOM
    assert most <= ROOM + 5000


def test_an_idle_partition_holds_nothing_back_and_a_silent_one_holds_only_expiry():
    busy, idle = Lane(), Lane()
    idle.add(events_at([1.0, 1.0]), np.arange(2))
    list(release([idle], 10.0))
    for silent, ceiling in [(False, math.inf), (True, 1.0)]:
        idle.silent = silent
        busy.add(events_at([50.0]), np.arange(1))
        [(events, found)] = release([busy, idle], 10.0)
        assert (events["time"][-1], found) == (50.0, min(ceiling, 50.0))
        assert ceiling_after_release([busy, idle]) == ceiling


@pytest.mark.parametrize("count", range(300, 331, 3))
def test_the_labels_of_a_partition_that_was_silent_are_matched_before_expiry_moves_on(count):
    shard, predictions, labels = Shard(Config(join_ttl="10m")), Lane(), Lane()

    def arrive(lane, events):
        lane.add(shard.encode(as_records(events)), np.arange(len(events)))
        Pipeline([]).apply(shard, [predictions, labels])
        return shard.snapshot(START).health.join

    arrive(predictions, [Event("prediction", START, f"r{n}", predicted="a") for n in range(count)])
    arrive(labels, [Event("label", START + 1, f"r{n}", true="a") for n in range(3)])
    labels.silent = True
    arrive(predictions, [Event("prediction", START + 10 * n, f"x{n}", predicted="a") for n in range(200)])
    labels.silent = False
    assert arrive(labels, [Event("label", START + 60, f"r{n}", true="a") for n in range(3, count)]).matched == count


@pytest.mark.parametrize("count", [513, 530, 1025, 1100])
def test_the_watermark_is_up_to_date_as_soon_as_a_backlog_ends(count):
    shard, lane, start = Shard(Config(join_ttl="10m")), Lane(), START - 10 * count
    events = [Event("prediction", start + 10 * n, f"r{n}", predicted="a") for n in range(count)]
    lane.add(shard.encode(as_records(events)), np.arange(count))
    Pipeline([]).apply(shard, [lane])
    assert shard.snapshot(START).health.join.watermark >= events[-50].time
