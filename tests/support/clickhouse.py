"""An empty ClickHouse: its embedded engine, or a new database on the server that CLICKHOUSE_URL names."""

import os
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

from tests.support import module


@contextmanager
def new_clickhouse(folder):
    """Yields its address."""
    module("clickhouse_connect")
    from memobs.store.events.clickhouse_client import close_idle

    if not (server := os.environ.get("CLICKHOUSE_URL")):
        module("chdb")
        yield f"chdb://{folder}/events"
        close_idle()
        return
    name = f"memobs_test_{os.urandom(6).hex()}"
    with closing(module("clickhouse_connect").get_client(dsn=server)) as client:
        client.command(f"CREATE DATABASE {name}")
        yield urlsplit(server)._replace(path=f"/{name}").geturl()
        close_idle()
        client.command(f"DROP DATABASE {name}")


def rows_in(address, query):
    """Ask ClickHouse itself, with no help from memobs's readers."""
    from memobs.store.events.clickhouse_client import Location, connected

    with connected(Location(address), patient=False) as connection:
        return [tuple(row) for row in connection.client.query(query).result_rows]
