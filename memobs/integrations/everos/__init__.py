"""The integration for EverOS, through the httpx client that talks to its server."""

from __future__ import annotations

from typing import Any

from memobs.integrations.everos.client_adapter import EverOSAdapter
from memobs.integrations.everos.client_calls import EverOSCalls
from memobs.integrations.hooks.observing import Observer

adapter = EverOSAdapter


def attach(client: Any, system: str) -> Any:
    driver = EverOSAdapter(client)
    observer = Observer(client, system, "EverOS's ", driver.list, driver.is_async)
    observer.tracked.remote = True
    start = EverOSCalls(driver, observer.tracked)
    observer.observe("post", start.post, reads=True)
    observer.observe("request", start.request, reads=True)
    return observer.proxy()
