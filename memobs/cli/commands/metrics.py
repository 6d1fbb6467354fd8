"""``memobs metrics``"""

from __future__ import annotations

import sys

from memobs.cli.app import EXPORT, ConfigFile, Db, app, connect


@app.command(rich_help_panel=EXPORT)
def metrics(db: Db = None, config_file: ConfigFile = None) -> None:
    """Print the Prometheus exposition once.

    Example: `memobs metrics | grep memobs_entries`
    """
    from memobs import config
    from memobs.export.prometheus import exposition, read_families

    with connect(db) as database:
        sys.stdout.buffer.write(exposition(read_families(database, config.load(config_file))))
