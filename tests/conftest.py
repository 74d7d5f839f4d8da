import gc
import io
import os
import threading
import zipfile
from contextlib import suppress
from functools import cache
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from hypothesis import settings

from baserate.datasets.catalogue.cicids2017 import DAYS
from baserate.datasets.catalogue.entries import CICIDS2017, Download
from baserate.datasets.load import load
from baserate.datasets.simulator.week import simulate_day
from baserate.datasets.source import Source

# The same look, whatever terminal the tests are run from.
os.environ["COLORTERM"] = "truecolor"
for name in ("NO_COLOR", "BASERATE_ASCII", "BASERATE_THEME", "BASERATE_SHARED"):
    os.environ.pop(name, None)

gc.set_threshold(50_000)  # by default, a tenth of the time of the app's tests goes to looking for garbage

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


KERNEL_TESTS = (
    "tests/datasets/flows/test_meter",
    "core/test_kernels",
    "features/test_gadgets",
    "features/test_time_windows",
    "features/test_traffic",
    "metrics/test_metrics",
    "models/test_detectors",
    "models/test_models",
    "models/test_network",
    "models/test_sparse_tables",
    "pipeline/test_known_truth",
    "pipeline/test_splits",
    "studies/test_authorship.py::test_ratio",
)
# These mostly wait for processes, screens and many fits. CI runs them, and so does `pytest -m slow`.
SLOW_SUITES = (
    *(f"audit/test_{name}" for name in ("inflation", "interfaces", "planted", "verdict")),
    *(f"models/test_{name}" for name in ("detectors", "known_truth", "network")),
    *(f"pipeline/test_{name}" for name in ("external_models", "tuning")),
    *(f"reports/test_{name}" for name in ("export", "paper")),
    "studies/",
    "workers/",
    "tests/cli/test_commands.py::test_run_prints_every_combination",
    "tests/cli/test_servers",
    "tests/datasets/simulator/",
    *(
        f"tests/tui/test_{name}"
        for name in (
            *("alert_screens", "answers", "comparison", "history", "journeys"),
            *("monkey", "snapshots", "study_screen", "terminal", "tour"),
        )
    ),
)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        for marker, prefixes in (("kernels", KERNEL_TESTS), ("slow", SLOW_SUITES)):
            if item.nodeid.removeprefix("tests/engine/").startswith(prefixes):
                item.add_marker(marker)


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """No test sees the user's cache, results or data, nor another test's."""
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("BASERATE_HOME", str(folder))
    monkeypatch.delenv("BASERATE_DATA", raising=False)
    # A port on which nothing listens, so that no test can start a real download.
    monkeypatch.setenv("BASERATE_MIRROR", "http://127.0.0.1:1")
    # The app's automatic repeats would start a worker in most of its tests.
    monkeypatch.setattr("baserate.engine.workers.extra_fits.AUTOMATIC_SECONDS", 0)
    return folder


simulate_once = cache(simulate_day)


@pytest.fixture(autouse=True)
def simulated_days(monkeypatch):
    """Every test has an empty cache, and would otherwise simulate the same demo again."""
    monkeypatch.setattr("baserate.datasets.simulator.week.simulate_day", lambda day: simulate_once(day).clone())


@pytest.fixture(scope="session")
def data():
    folder = os.environ.get("BASERATE_TEST_DATA", "")
    if not (folder and Path(folder, "cicids2017-pooled.csv").exists()):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("BASERATE_TEST_DATA does not name the real samples")
    return Path(folder).resolve()


@pytest.fixture
def pooled(data):
    return load(data / "cicids2017-pooled.csv")


@pytest.fixture
def apigraph(data):
    return load(Source("apigraph", str(data / "android")))


class Mirror(BaseHTTPRequestHandler):
    def do_GET(self):
        server, content = self.server, self.server.content
        server.requests.append(self.path)
        if server.behaviour == "forbid":
            return self.send_error(403)
        if server.behaviour == "redirect" and not self.path.startswith("/moved"):
            self.send_response(302)
            self.send_header("Location", f"/moved{self.path}")
            return self.end_headers()
        if server.behaviour == "small chunks":
            pieces = (content[start : start + 1_000] for start in range(0, len(content) + 1_000, 1_000))
            body = b"".join(b"%x\r\n%s\r\n" % (len(piece), piece) for piece in pieces)
            self.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n" + body)
            return None
        wrong = {"corrupt": content[::-1], "flood": content * 20, "web page": b"<!DOCTYPE html>", "not ready": b""}
        content = wrong.get(server.behaviour, content)
        self.send_response(202 if server.behaviour == "not ready" else 200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        with suppress(ConnectionError):
            self.wfile.write(content[: len(content) // 2] if server.behaviour == "truncate" else content)
        return None

    def log_message(self, *arguments):
        pass


@pytest.fixture
def mirror(monkeypatch):
    """A loopback server whose CICIDS2017 archive holds a simulated Wednesday."""
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as files:
        files.writestr(f"TrafficLabelling /{DAYS['wednesday'].file}", simulate_day("wednesday")[::10].write_csv())
    with ThreadingHTTPServer(("127.0.0.1", 0), Mirror) as server:
        server.content, server.behaviour, server.requests = archive.getvalue(), "serve", []
        download = Download("http://127.0.0.1:1/week.zip", len(server.content), sha256(server.content).hexdigest())
        monkeypatch.setitem(vars(CICIDS2017), "downloads", (download,))
        monkeypatch.setenv("BASERATE_MIRROR", f"http://127.0.0.1:{server.server_port}")
        server.release = CICIDS2017
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
