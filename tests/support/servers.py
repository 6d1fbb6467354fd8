"""Real servers, started on loopback and ended by id."""

import json
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import httpx

from tests.support import program


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def get(url, **options):
    return httpx.get(url, trust_env=False, timeout=60, **options)


def eventually(check, timeout=120):
    """Poll until *check* gives something true, and return that."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            if result := check():
                return result
        except httpx.TransportError as error:
            result = error
        assert time.monotonic() < deadline, f"still {result!r} after {timeout} s"
        time.sleep(0.1)


@contextmanager
def running(command, ready_url, **options):
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log, **options)
        try:
            eventually(lambda: process.poll() is not None or get(ready_url).is_success)
            assert process.poll() is None, "the server ended at once"
            yield process
        finally:
            process.terminate()
            try:
                process.wait(20)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
            log.seek(0)
            output = log.read()
            print(output[-5000:])
    assert "internal error while" not in output


@contextmanager
def memobs_serve(*arguments, **options):
    """Yields the address, as host:port."""
    port = free_port()
    command = [sys.executable, "-m", "memobs", "serve", "--port", port, *arguments]
    with running(command, f"http://127.0.0.1:{port}/healthz", **options):
        yield f"127.0.0.1:{port}"


class Prometheus:
    def __init__(self, url):
        self.url = url

    def query(self, expression, **parameters):
        """The result of an instant query, as (labels, value) pairs."""
        body = get(f"{self.url}/api/v1/query", params={"query": expression, **parameters}).json()
        assert body["status"] == "success", body
        return [(row["metric"], float(row["value"][1])) for row in body["data"]["result"]]


@contextmanager
def prometheus(folder, targets=(), **more_config):
    """Scrapes *targets* every second as the job memobs, and keeps its data in ``folder/data``."""
    folder = Path(folder)
    folder.mkdir(exist_ok=True)
    scrape = {"job_name": "memobs", "static_configs": [{"targets": list(targets)}]}
    settings = {"global": {"scrape_interval": "1s", "evaluation_interval": "1s"}, "scrape_configs": [scrape]}
    (folder / "prometheus.yml").write_text(json.dumps(settings | more_config))
    address = f"127.0.0.1:{free_port()}"
    command = [
        program("prometheus"),
        f"--config.file={folder}/prometheus.yml",
        f"--storage.tsdb.path={folder}/data",
        "--storage.tsdb.retention.time=10y",
        f"--web.listen-address={address}",
    ]
    with running(command, f"http://{address}/-/ready"):
        yield Prometheus(f"http://{address}")
