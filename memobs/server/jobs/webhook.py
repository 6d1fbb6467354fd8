"""Posting each finding once, and once more when it ends, in a form that Slack accepts."""

from __future__ import annotations

import html
import os
import time
from dataclasses import dataclass
from typing import Annotated, Any

import httpx
from pydantic import Field

from memobs import clock, store
from memobs.clock import MINUTE, SECOND, SKEW
from memobs.config_file import Config, Duration, Section
from memobs.errors import MemobsError
from memobs.health import findings
from memobs.health.check import Severity
from memobs.health.findings import Finding
from memobs.server.scheduler import Job
from memobs.store import Database, Posted
from memobs.text.display import printable
from memobs.text.times import minute, retry_after

_TIMEOUT = 10.0
_LONGEST_PAUSE = 900.0


class WebhookSettings(Section):
    url: str | None = None
    url_env: str | None = None
    min_severity: Severity = "warning"
    every: Annotated[Duration, Field(ge=SECOND)] = MINUTE
    resolve_after: Duration = 15 * MINUTE


@dataclass
class Webhook:
    url: str
    settings: WebhookSettings
    config: Config
    paused_until: float = 0

    def announce(self, db: Database, now: int) -> None:
        """Post the findings that have opened or ended since the last run.

        A message counts as sent only once it is accepted, so a failed one is tried again next time.
        """
        if time.monotonic() < self.paused_until:
            raise MemobsError("the webhook has asked for a pause")
        report = findings.current(db, self.config, now)
        findings.note_changes(db, report, now)
        found = {
            (finding.system, finding.check): finding
            for finding in report.findings
            if self.settings.min_severity in ("warning", finding.severity)
        }
        for posted in store.findings.posted(db):
            finding, misdated = found.get(posted[:2]), posted.seen_at > now + SKEW
            if finding is not None and (finding.since <= posted.seen_at and posted.start <= now + SKEW):
                del found[posted[:2]]
                store.findings.save_posted(db, posted._replace(seen_at=now))
            elif finding is not None or misdated or now - posted.seen_at >= self.settings.resolve_after:
                self._post(_resolved(posted))
                store.findings.forget_posted(db, posted)
        for finding in found.values():
            self._post(_firing(finding))
            store.findings.save_posted(db, Posted(finding.system, finding.check, finding.start, now))

    def _post(self, message: dict[str, Any]) -> None:
        # The URL is a credential, and httpx quotes it in its errors.
        try:
            response = httpx.post(self.url, json=message, timeout=_TIMEOUT)
        except httpx.HTTPError as error:
            raise MemobsError(f"cannot reach the webhook ({type(error).__name__})") from None
        if not response.is_success:
            self.paused_until = time.monotonic() + min(retry_after(response.headers) or 0, _LONGEST_PAUSE)
            temporary = response.status_code in (408, 429) or response.is_server_error
            advice = "the message will be sent again" if temporary else "check its URL"
            raise MemobsError(f"the webhook answered {response.status_code}; {advice}")


def jobs(config: Config) -> list[Job]:
    webhook = configured(config)
    if webhook is None:
        return []
    return [Job("webhook", webhook.settings.every, lambda db: webhook.announce(db, clock.now()))]


def configured(config: Config) -> Webhook | None:
    settings = config.section("webhook", WebhookSettings)
    if settings is None:
        return None
    place = f"{config.path}: webhook"
    if (settings.url is None) == (settings.url_env is None):
        raise MemobsError(f"{place}: give either url, or url_env to name a variable that holds it")
    url = (settings.url or os.environ.get(settings.url_env or "", "")).strip()
    if not url and settings.url_env:
        raise MemobsError(f"{place}.url_env: the variable {settings.url_env} is not set")
    try:
        parsed = httpx.URL(url)
    except httpx.InvalidURL:
        parsed = httpx.URL()
    if parsed.scheme not in ("http", "https") or not parsed.host:
        raise MemobsError(f"{place}: the URL must begin with https:// or http:// and name a host")
    return Webhook(url, settings, config)


def _firing(finding: Finding) -> dict[str, Any]:
    lines = [
        f"{finding.severity.upper()} {finding.check} on {finding.system or 'memobs'}",
        finding.summary,
        *(f"Deployed {minute(deploy.at)} UTC: {deploy.name}" for deploy in finding.deploys),
        *([f"For example: {'; '.join(map(str, finding.examples))}"] if finding.examples else []),
        f"Next: {finding.action}",
    ]
    return {"text": _text(lines), "status": "firing", "finding": finding.as_json()}


def _resolved(posted: Posted) -> dict[str, Any]:
    start, end = clock.to_iso(posted.start), clock.to_iso(posted.seen_at)
    return {
        "text": _text(
            [f"RESOLVED {posted.check} on {posted.system or 'memobs'}, open from {start} to {end}"]
        ),
        "status": "resolved",
        "finding": {"check": posted.check, "system": posted.system, "start": start, "end": end},
    }


def _text(lines: list[str]) -> str:
    """Join and escape lines as Slack asks, so that an id cannot ping a channel or pass for a link."""
    return html.escape("\n".join(map(printable, lines)), quote=False)
