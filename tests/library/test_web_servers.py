"""Real gunicorn and uvicorn. FULL_SIZE=1 sends 100,000 predictions and as many labels to each."""

import http.client
import json
import os
import random
import signal
import sys
import urllib.request
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from sklearn.datasets import load_digits

from streammetrics.shard import warm_up
from tests import twin
from tests.library.scrapes import Scrape
from tests.library.streams import long_tailed
from tests.servers import ROOT, Process, free_port, wait_until
from tests.twin_scores import Expected, pairs_of

REQUESTS = 100_000 if os.environ.get("FULL_SIZE") == "1" else 1000
WORKERS = 4
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))
GUNICORN = (
    f"gunicorn --pythonpath {{root}} --bind 127.0.0.1:{{port}} --workers {WORKERS} --timeout 300 --no-control-socket "
    "tests.library.worker_apps:wsgi"
)
# If uvicorn pings a worker as it dies, it waits out this timeout before it starts another: keep it under our own waits.
UVICORN = "uvicorn --port {port} --no-access-log --timeout-worker-healthcheck 20"
SERVERS = {
    "gunicorn": f"{GUNICORN} --max-requests {REQUESTS * 2 // 5}",
    "gunicorn preloaded": f"{GUNICORN} --preload --max-requests {REQUESTS // 10} --max-requests-jitter 50",
    "uvicorn": f"{UVICORN} --app-dir {{root}} --workers {WORKERS} tests.library.worker_apps:asgi",
}


class WebServer(Process):
    def __init__(self, folder, line, **environment):
        super().__init__(folder)
        warm_up()  # Or every worker would compile the kernels at once.
        self.port = free_port()
        self._words = [word.format(root=ROOT, port=self.port) for word in line.split()]
        self._environment = [f"{name}={value}" for name, value in environment.items()]

    def command(self):
        return ["env", *self._environment, sys.executable, "-m", *self._words]

    def __exit__(self, *_):
        self.stop()  # Killing the parent would leave its workers running.

    def is_ready(self):
        return self.send("/metrics")

    def send(self, path, body=None):
        """One request on a connection of its own, so that any worker may take it."""
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(
            f"http://127.0.0.1:{self.port}{path}", data, {"Content-Type": "application/json"}
        )
        try:
            with OPENER.open(request, timeout=300) as response:
                return response.read().decode()
        except urllib.error.HTTPError as error:  # Not to be retried as if it were a broken connection.
            raise AssertionError(f"{path}: {error}\n{self.log.read_text()[-4000:]}") from None

    def ask(self, path):
        """(pid, text), retrying a request whose worker died."""
        cut_off = ConnectionError, http.client.HTTPException, urllib.error.URLError
        pid, _, text = wait_until(lambda: self.send(path), path, ignoring=cut_off).partition("\n")
        return int(pid), text

    def ask_every_worker(self, path):
        answers = {}
        with ThreadPoolExecutor(2 * WORKERS) as pool:

            def all_answered():
                answers.update(pool.map(self.ask, [path] * 2 * WORKERS))
                return len(answers) >= WORKERS

            wait_until(all_answered, "an answer from every worker", 120)
        return answers


@pytest.mark.parametrize("name", SERVERS)
def test_every_worker_exports_the_whole_through_recycling_and_a_kill(name, tmp_path):
    rng = random.Random(0)
    true = [long_tailed(rng, 100) for _ in range(REQUESTS)]
    predicted = [label if rng.random() < 0.8 else long_tailed(rng, 100) for label in true]
    paths = [f"/record_prediction/{n}/{guess}" for n, guess in enumerate(predicted)]
    paths += [f"/record_label/{n}/{label}" for n, label in enumerate(true)]
    rng.shuffle(paths)
    (state := tmp_path / "state").mkdir()
    variable = "PROMETHEUS_MULTIPROC_DIR" if name == "gunicorn" else "MONITOR_FOLDER"

    with WebServer(tmp_path, SERVERS[name], **{variable: state}) as server, ThreadPoolExecutor(WORKERS) as pool:
        server.ask_every_worker("/pid")
        pids = [pid for pid, _ in pool.map(server.ask, paths[: REQUESTS // 2])]
        victim, _ = server.ask(paths[REQUESTS // 2])
        os.kill(victim, signal.SIGKILL)
        pids += [pid for pid, _ in pool.map(server.ask, paths[REQUESTS // 2 + 1 :])]
        scrapes = [Scrape(text) for text in server.ask_every_worker("/metrics").values()]

    assert len(set(pids)) > (WORKERS if "gunicorn" in name else 1)
    expected = Expected(pairs_of(true, predicted), twin.by_share(Counter(true)))
    for scrape in scrapes:
        scrape.assert_scores(expected)
        scrape.assert_scores(expected, window="1h")
        if variable == "PROMETHEUS_MULTIPROC_DIR":
            assert [s.value for s in scrape.samples if s.name == "app_requests_total"] == [2 * REQUESTS]


def test_the_example_in_the_docs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    images, digits = (column[:200].tolist() for column in load_digits(return_X_y=True))
    with WebServer(tmp_path, f"{UVICORN} --app-dir {{root}}/docs --workers 2 fastapi_example:app") as server:
        answers = [json.loads(server.send("/predict", {"pixels": image})) for image in images]
        for answer, digit in zip(answers, digits, strict=True):
            server.send("/feedback", {"id": answer["id"], "digit": digit})
        scrape = Scrape(server.send("/metrics"))
    pairs = pairs_of(digits, [answer["digit"] for answer in answers])
    scrape.assert_scores(Expected(pairs, twin.by_share(Counter(digits))))


def test_the_docs_show_the_example_as_it_is():
    assert (ROOT / "docs/fastapi_example.py").read_text() in (ROOT / "docs/embedding.md").read_text()
