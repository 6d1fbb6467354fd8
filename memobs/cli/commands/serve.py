"""``memobs serve``"""

from __future__ import annotations

import gc
import logging
import os
import signal
from contextlib import suppress
from typing import Annotated

import typer

import memobs
from memobs.cli.app import WATCH, ConfigFile, Db, app, connect, location
from memobs.cli.output import complain, say
from memobs.core import pacing, settings


@app.command(rich_help_panel=WATCH)
def serve(
    db: Db = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port; 0 takes any free one.")] = 9477,
    allow_host: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A host name by which the page is reached.")
    ] = None,
    config_path: ConfigFile = None,
    ingest: Annotated[bool, typer.Option("--ingest", help="Also take events, at POST /v1/events.")] = False,
) -> None:
    """Serve the page, /metrics and /healthz, and run the scheduled jobs.

    Beyond loopback, the page needs a token in MEMOBS_TOKEN, and --ingest one in MEMOBS_INGEST_TOKEN.

    Example: `memobs serve --db /var/lib/agent/memobs.db`
    """
    from memobs.files import config_file
    from memobs.server import movers
    from memobs.server.scheduler import Scheduler, configured_jobs
    from memobs.server.web.access import CLOSED
    from memobs.server.web.server import Server

    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("memobs").setLevel(logging.INFO)
    memobs.configure(db=db, endpoint="")
    loaded = config_file.load(config_path)
    scheduler = Scheduler(location(db), configured_jobs(loaded))
    token = os.environ.get("MEMOBS_TOKEN", "").strip() or None
    with Server(
        host, port, location(db), loaded, token, allow_host or (), settings.current() if ingest else None
    ) as server:
        with connect(db, create=True) as database:
            say(f"Serving {database.name} at {server.url}{', and taking events' * ingest}")
        if server.access.closed:
            complain(CLOSED)
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        pacing.switch_off()
        gc.freeze()  # Storing a batch makes many objects, and each collection would visit every module's too.
        gc.set_threshold(200_000)
        scheduler.start()
        shipper = movers.shipper(settings.current())
        if settings.current().events:
            shipper.start()
        with suppress(KeyboardInterrupt):
            server.serve_forever()
        scheduler.stop()
        shipper.stop()
