"""Pushing the exposition, for a batch job or a host that Prometheus cannot reach."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

import httpx
from prometheus_client import push_to_gateway

from memobs.core.errors import MemobsError
from memobs.export.address import Address
from memobs.export.catalogue import DATABASE_LABEL
from memobs.export.prometheus import read_families, registry_of
from memobs.files.config_file import Config
from memobs.store import Database

_TIMEOUT = 30.0


def push(db: Database, config: Config, gateway: Address, labels: Mapping[str, str]) -> None:
    """Replace this database's group of metrics. The group's key holds its id, so others are untouched."""

    def handler(
        url: str, method: str, timeout: float | None, headers: Sequence[tuple[str, str]], data: bytes
    ) -> Callable[[], None]:
        # The library's own handler cannot take a password from the URL, and takes a login page for success.
        return lambda: _check(
            httpx.request(method, url, headers=headers, content=data, auth=gateway.login, timeout=timeout),
            gateway,
        )

    key = {DATABASE_LABEL: db.id, **labels}
    job, registry = key.pop("job", "memobs"), registry_of(read_families(db, config))
    try:
        push_to_gateway(gateway.url, job, registry, key, _TIMEOUT, handler)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise MemobsError(f"cannot reach the Pushgateway at {gateway.url}: {error}") from None


def _check(response: httpx.Response, gateway: Address) -> None:
    status, is_page = response.status_code, "html" in response.headers.get("content-type", "")
    if response.is_success and not is_page:
        return
    if status in (401, 403):
        problem = "it wants a login; put user:password@ in the URL"
    elif status == 400 and not is_page:
        problem = " ".join(response.text.split())[:300]
    elif status >= 500:
        problem = "see its log"
    else:
        problem = "give the address of a Pushgateway itself, with no /metrics and no redirect or login page"
    raise MemobsError(f"{gateway.url} did not take the metrics (HTTP {status}): {problem}")
