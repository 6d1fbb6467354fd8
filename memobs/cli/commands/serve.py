"""``memobs serve``"""

from __future__ import annotations

import logging
import signal
from contextlib import suppress
from typing import Annotated

import typer

import memobs
from memobs.cli.app import WATCH, ConfigFile, Db, app, connect, location
from memobs.cli.output import say


@app.command(rich_help_panel=WATCH)
def serve(
    db: Db = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port; 0 takes any free one.")] = 9477,
    config_file: ConfigFile = None,
) -> None:
    """Serve /metrics and /healthz, and run the scheduled jobs.

    Example: `memobs serve --db /var/lib/agent/memobs.db`
    """
    from memobs import config
    from memobs.agent.scheduler import Scheduler, configured_jobs
    from memobs.web.server import Server

    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("memobs").setLevel(logging.INFO)
    memobs.configure(db=db)
    loaded = config.load(config_file)
    scheduler = Scheduler(location(db), configured_jobs(loaded))
    with Server(host, port, location(db), loaded) as server:
        with connect(db, create=True) as database:
            say(f"Serving {database.name} at {server.url}")
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        scheduler.start()
        with suppress(KeyboardInterrupt):
            server.serve_forever()
        scheduler.stop()
