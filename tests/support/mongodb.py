"""A real MongoDB server in a temporary folder."""

import os
import subprocess
from contextlib import contextmanager

from tests.support import module, program
from tests.support.servers import free_port


@contextmanager
def mongodb(folder):
    """Yields a connected client and the server's URL."""
    pymongo, port = module("pymongo"), free_port()
    command = [os.environ.get("MONGOD") or program("mongod"), f"--dbpath={folder}", f"--port={port}"]
    url = f"mongodb://127.0.0.1:{port}"
    with subprocess.Popen(
        [*command, "--bind_ip=127.0.0.1", "--nounixsocket"], stdout=subprocess.DEVNULL
    ) as server:
        try:
            with pymongo.MongoClient(url, serverSelectionTimeoutMS=120_000) as client:
                client.admin.command("ping")
                yield client, url
        finally:
            server.kill()
