"""Kafka to gauges: the real `serve` process on a real broker, beside hand-built consumers of the same topics.

Throughput is in events for each CPU-second of the consuming process, all threads counted, with start-up left
out for all alike, and the best of three turns. Ours has the default windows, and includes a checkpoint each second
and a scrape. The Python peers keep one cumulative score, expire nothing and save nothing.

Produce to scrape includes the broker, the sender and the scraper, which share the machine with the service. On two
cores it varies about tenfold between runs, and is worst on a newly started broker, when no core is idle.
"""

import contextlib
import ctypes
import json
import math
import re
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.results import Result
from benchmarks.traffic import backlog, live
from benchmarks.traffic.backlog import KINDS, Backlog
from tests.decoding.support import schema_registry
from tests.servers import JARS, ROOT, Broker, http_get
from tests.service.running import Serve

UNIT = "events per CPU-second"
CONFLUENT = "confluent-kafka + msgspec + dict join + river"
WARM_UP_IDS = 2000
PATIENCE = 600
ROUNDS = 3


def run(scale: float) -> list[Result]:
    def ids(full_size):
        return max(int(full_size * scale), 5 * WARM_UP_IDS)

    with tempfile.TemporaryDirectory() as folder, Broker(Path(folder, "kafka"), jvm=("-Xmx1g",)) as broker:
        path = "Kafka to gauges"
        peers = {
            CONFLUENT: (python_peer("msgspec"), 4),
            "kafka-python + json + dict join + river": (python_peer("kafka-python"), 25),
            "Kafka Streams": (streams_peer, 2),
        }
        default, *rates = race(broker, Backlog(broker, ids(1_000_000)), [peer for peer, _ in peers.values()])
        results = [
            Result(path, UNIT, default, name, rate, peers[name][1]) for name, rate in zip(peers, rates, strict=True)
        ]
        (nested,) = race(broker, Backlog(broker, ids(1_000_000), backlog.nested), [], **backlog.NESTED_MAPPING)
        results.append(Result(f"{path}, nested JSON", UNIT, nested, "our default events", default, 0.7))

        variants = {"one record per producer batch": (150_000, backlog.flat, {"batch.num.messages": 1}, 2)}
        variants |= {
            codec: (500_000, backlog.flat, {"compression.type": codec}, 4)
            for codec in ("gzip", "snappy", "lz4", "zstd")
        }
        variants |= {"2 KB events": (75_000, backlog.padded, {}, None)}
        for name, (size, write, settings, target) in variants.items():
            rate, theirs = race(broker, Backlog(broker, ids(size), write, settings), [python_peer("msgspec")])
            results.append(Result(f"{path}, {name}", UNIT, rate, CONFLUENT, theirs, target))

        with schema_registry() as registry:
            topics = Backlog(broker, ids(100_000), backlog.avro(registry))
            peer = python_peer("avro", "--registry", registry.url)
            rate, theirs = race(broker, topics, [peer], format="avro", registry=registry.url)
        results.append(
            Result(f"{path}, Avro", UNIT, rate, "confluent-kafka's deserializer + dict join + river", theirs, 1.5)
        )
        return results + idle_and_latency(broker, default / 2, max(10 * scale, 1))


@contextlib.contextmanager
def serving(broker, topics, checkpoint_interval=None, **mapping):
    settings = "".join(f"{key} = {json.dumps(value)}\n" for key, value in mapping.items())
    tables = (
        f'[[inputs]]\ntopic = "{topic}"\nkind = "{kind}"\n{settings}' for topic, kind in zip(topics, KINDS, strict=True)
    )
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "config.toml")
        config.write_text("".join(tables))
        service = Serve(Path(folder), brokers=broker.address, config=config, checkpoint_interval=checkpoint_interval)
        try:
            yield service.ready()
        finally:
            service.kill()


def cpu_seconds(service):
    clock = ctypes.c_int()
    assert ctypes.CDLL(None).clock_getcpuclockid(service.process.pid, ctypes.byref(clock)) == 0
    return time.clock_gettime(clock.value)


def race(broker, topics, peers, **mapping):
    """Our best rate, then each peer's. They take turns, so that a busy spell of the machine is not one side's alone."""
    topics.publish(range(WARM_UP_IDS))
    with contextlib.ExitStack() as stack:
        services = [stack.enter_context(serving(broker, topics.topics, "1s", **mapping)) for _ in range(ROUNDS)]
        for service in services:
            scrape_when_done(service, 2 * WARM_UP_IDS)
            service.process.send_signal(signal.SIGSTOP)  # So that it meets a backlog, as the peers do.
        topics.publish(range(WARM_UP_IDS, topics.ids))
        rounds = [[ours(service, topics), *(peer(broker, topics) for peer in peers)] for service in services]
    return np.max(rounds, axis=0).tolist()


def ours(service, topics):
    start = cpu_seconds(service)
    service.process.send_signal(signal.SIGCONT)
    scrape = scrape_when_done(service, topics.events)
    spent = cpu_seconds(service) - start
    service.kill()
    assert scrape.total("pairs_total") == topics.ids
    assert math.isclose(scrape.total("f1", window="1h", bucket="all", average="macro"), topics.f1, abs_tol=1e-9)
    return (topics.events - 2 * WARM_UP_IDS) / spent


def scrape_when_done(service, events):
    """Scrapes cost CPU, so first wait for the service to rest, and for long enough that it has saved its state."""

    def finished():
        before = cpu_seconds(service)
        time.sleep(1.1)
        resting = cpu_seconds(service) - before < 0.1
        return resting and (scrape := service.scrape()).total("events_total") == events and scrape

    return service.until(finished, f"{events} events", PATIENCE)


def timed_peer(command, topics):
    done = subprocess.run(list(map(str, command)), cwd=ROOT, capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode == 0, done.stderr
    seconds_per_event, f1 = map(float, done.stdout.split())
    assert math.isclose(f1, topics.f1, abs_tol=1e-9), (command, f1, topics.f1)
    return 1 / seconds_per_event


def python_peer(stack, *flags):
    command = [sys.executable, "-m", "benchmarks.peers.consumers", *flags, stack]
    return lambda broker, topics: timed_peer([*command, broker.address, *topics.topics, topics.events], topics)


def streams_peer(broker, topics):
    """Half of the events go to warming up the JVM."""
    java = ["java", "-Xmx1g", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error", "-cp", f"{JARS}/*"]
    with tempfile.TemporaryDirectory() as folder:
        arguments = [broker.address, *topics.topics, topics.events // 2, topics.events, folder]
        return timed_peer([*java, ROOT / "benchmarks" / "peers" / "StreamsJoin.java", *arguments], topics)


def idle_and_latency(broker, rate, seconds):
    topics = [broker.create_topic(kind) for kind in KINDS]
    with serving(broker, topics) as service, ThreadPoolExecutor(1) as pool:
        warm = len(live.stream(broker.address, topics, 10_000, 1))
        scrape_when_done(service, warm * 2 * live.RECORDS_PER_BATCH)
        start = cpu_seconds(service)
        time.sleep(seconds)
        idle = (cpu_seconds(service) - start) / seconds

        sending = pool.submit(live.stream, broker.address, topics, rate, seconds, first=warm)
        url, scraped_at, batches_seen = f"{service.url}/metrics", [], []

        def all_seen():
            counted = re.search(r"^streammetrics_pairs_total.* (.+)$", http_get(url), re.MULTILINE)
            scraped_at.append(time.monotonic())
            batches_seen.append(float(counted[1]) // live.RECORDS_PER_BATCH - warm)
            return sending.done() and batches_seen[-1] == len(sending.result())

        service.until(all_seen, "the stream's last pair", PATIENCE)
    sent_at = np.array(sending.result())
    waits = np.array(scraped_at)[np.searchsorted(batches_seen, np.arange(len(sent_at)) + 1)] - sent_at
    path = f"Produce to scrape at half of full load ({rate:,.0f} events a second), 99th percentile"
    return [
        Result(path, "ms", 1000 * float(np.quantile(waits, 0.99)), "bound", 250, 1, lower_is_better=True),
        Result("An idle service", "% of a core", 100 * idle, "bound", 1, 1, lower_is_better=True),
    ]
