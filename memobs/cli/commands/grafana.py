"""``memobs grafana``"""

from __future__ import annotations

import re
from pathlib import Path
from typing import Annotated

import typer

from memobs.cli.app import EXPORT, app
from memobs.cli.output import say
from memobs.core.errors import MemobsError

group = typer.Typer(
    help="Install the dashboards: push them to Grafana, or write files.", no_args_is_help=True
)
app.add_typer(group, name="grafana", rich_help_panel=EXPORT)


def _uid(value: str | None) -> str | None:
    if value is not None and not re.fullmatch(r"[A-Za-z0-9_-]{1,40}", value):
        raise typer.BadParameter("a uid is up to 40 letters, digits, - and _")
    return value


PrometheusUrl = Annotated[
    str | None,
    typer.Option(metavar="URL", help="Add a data source for this Prometheus, as Grafana reaches it."),
]
Datasource = Annotated[
    str | None,
    typer.Option(
        metavar="UID", callback=_uid, help="The data source to show. Default: Grafana's own choice."
    ),
]
Folder = Annotated[
    str, typer.Option(metavar="UID", callback=_uid, help="The dashboards' folder, which is made if need be.")
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace what someone has changed.")]


@group.command()
def push(
    url: Annotated[
        str, typer.Option("--url", metavar="URL", envvar="GRAFANA_URL", help="Grafana, with any sub-path.")
    ],
    prometheus_url: PrometheusUrl = None,
    datasource: Datasource = None,
    folder: Folder = "memobs",
    overwrite: Overwrite = False,
    org: Annotated[int | None, typer.Option(metavar="ID", min=1, help="The organisation.")] = None,
    timeout: Annotated[int, typer.Option(metavar="SECONDS", min=1, max=3600, help="For each request.")] = 30,
) -> None:
    """Create or update the folder, data source and dashboards. Exit 1 if an edited one is left alone.

    The token is read from GRAFANA_TOKEN.

    Example: `memobs grafana push --url http://localhost:3000 --prometheus-url http://prometheus:9090`
    """
    from memobs.export.address import Address
    from memobs.export.grafana import api

    source = _source(prometheus_url, datasource)
    grafana, kept = api.Grafana(Address.parse(url, "--url"), org, timeout), False
    for step in api.push(grafana, folder, *source, overwrite):
        say(f"{step.result.title():<10} {step.what}  {step.link}".rstrip())
        kept |= step.result is api.PushResult.KEPT
    if kept:
        say("What was kept was changed in Grafana, or is not memobs's. --overwrite replaces it.")
        raise typer.Exit(1)


@group.command()
def export(
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="Grafana's provisioning folder, or a copy.")],
    prometheus_url: PrometheusUrl = None,
    datasource: Datasource = None,
    folder: Folder = "memobs",
    mounted_at: Annotated[
        str | None, typer.Option(metavar="PATH", help="Where Grafana will see the folder, if not at --out.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write the dashboards as JSON, with the files that make Grafana load them.

    Example: `memobs grafana export --out /etc/grafana/provisioning --prometheus-url http://localhost:9090`
    """
    from memobs.export.grafana import provisioning

    root = mounted_at or out.resolve().as_posix()
    files = provisioning.files(root, folder, *_source(prometheus_url, datasource))
    for path in provisioning.write(out, files, overwrite):
        say(f"Wrote {path}")
    say(f"Restart Grafana with {root} as its provisioning folder, or import the JSON files by hand.")


def _source(url: str | None, uid: str | None) -> tuple[str | None, str | None]:
    from memobs.export.address import Address
    from memobs.export.grafana.provisioning import DATASOURCE_UID

    if url is None:
        return None, uid
    address = Address.parse(url, "--prometheus-url")
    if address.login:
        raise MemobsError(
            "--prometheus-url would show its password to everyone in Grafana; "
            "add the data source there, and give its uid to --datasource"
        )
    return address.url, uid or DATASOURCE_UID
