"""``memobs mcp``"""

from __future__ import annotations

import os
from pathlib import Path
from typing import Annotated

import typer

import memobs
from memobs.cli.app import WATCH, ConfigFile, Db, app
from memobs.cli.output import complain
from memobs.core.errors import MemobsError


@app.command(rich_help_panel=WATCH, context_settings={"allow_interspersed_args": False})
def mcp(
    command: Annotated[
        list[str], typer.Argument(metavar="-- COMMAND...", help="The server, with its arguments.")
    ],
    system: Annotated[str | None, typer.Option(metavar="NAME", help="Its name in the curves.")] = None,
    db: Db = None,
    config_path: ConfigFile = None,
) -> None:
    """Run an MCP memory server over stdio, and record its calls.

    Every byte passes through unchanged, even if recording fails. The exit status is the server's.

    Example: `memobs mcp --db ~/memobs.db -- npx -y @modelcontextprotocol/server-memory`
    """
    from memobs.core import settings
    from memobs.files import config_file
    from memobs.mcp import proxy
    from memobs.mcp.recorder import Recorder
    from memobs.mcp.tools import McpOptions

    recorder = None
    try:
        memobs.configure(db=db)
        config = config_file.load(config_path)
        options = config.section("mcp", McpOptions) or McpOptions()
        # The server takes a relative path to be inside its own package, wherever that is.
        named = Path(os.environ.get("MEMORY_FILE_PATH", ""))
        file = config.resolve(options.file) if options.file else named if named.is_absolute() else None
        if not settings.disabled():
            recorder = Recorder(system or options.system, options.tools, file)
            recorder.start()
    except MemobsError as error:
        complain(f"{error}. The server runs, and nothing is recorded.")
    status = proxy.run(command, recorder.listen if recorder else lambda message: None)
    if recorder:
        recorder.close()
        memobs.flush(2)  # For the listing after the last write.
    raise typer.Exit(status)
