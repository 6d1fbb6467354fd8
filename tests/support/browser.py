"""The page, served from a thread, and headless Chromium to look at it. Both stay on loopback."""

import os
import tempfile
import threading
from contextlib import contextmanager
from unittest import mock

from memobs.files.config_file import Config
from memobs.server.web.server import Server
from tests.support import module, program

_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)


@contextmanager
def serving(location, host="127.0.0.1", config=None, **options):
    """Yields the URL. In this process, so that an error that the server swallows fails the test."""
    with Server(host, 0, str(location), config or Config(), **options) as server:
        thread = threading.Thread(target=server.serve_forever)
        thread.start()
        try:
            yield f"http://127.0.0.1:{server.url.rpartition(':')[2]}"
        finally:
            server.shutdown()
            thread.join()


@contextmanager
def chromium():
    quiet = {"SE_AVOID_STATS": "true", "SE_OFFLINE": "true", "no_proxy": "localhost,127.0.0.1"}
    with mock.patch.dict(os.environ, quiet), tempfile.TemporaryDirectory() as profile:
        webdriver = module("selenium.webdriver")
        options = webdriver.ChromeOptions()
        options.binary_location = program("chromium")
        for flag in [*_FLAGS.split(), f"--user-data-dir={profile}", *["--no-sandbox"] * (os.geteuid() == 0)]:
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        with webdriver.Chrome(options, webdriver.ChromeService(program("chromedriver"))) as driver:
            yield driver


def emulate(driver, width, height=900, scheme="light", scale=1):
    metrics = {"width": width, "height": height, "deviceScaleFactor": scale, "mobile": False}
    driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    features = [{"name": "prefers-color-scheme", "value": scheme}]
    driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
