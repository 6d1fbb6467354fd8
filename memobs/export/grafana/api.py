"""Calling Grafana through grafana-client. Each failure becomes a message that holds no credential."""

from __future__ import annotations

import os
import re
from base64 import b64encode
from collections.abc import Callable
from importlib import import_module
from typing import Any
from urllib.parse import urlsplit

from memobs.core.errors import MemobsError
from memobs.export.address import Address
from memobs.export.grafana.panels import Json

_TOKEN_VARIABLE = "GRAFANA_TOKEN"

_NOT_GRAFANA = "the answer is not Grafana's; check the URL and its sub-path, and any login page or redirect"


class RefusedError(MemobsError):
    """Grafana answered with a status that the caller may have expected."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class Grafana:
    def __init__(self, address: Address, org: int | None, timeout: float) -> None:
        try:
            client = import_module("grafana_client")
            self._errors = import_module("grafana_client.client")
        except ImportError:
            raise MemobsError(
                "this needs grafana-client, which replaces urllib3: install memobs with its [grafana] extra "
                "in an environment of its own, or use `memobs grafana export`"
            ) from None
        token = os.environ.get(_TOKEN_VARIABLE, "").strip()
        if not re.fullmatch(r"[!-~]*", token):
            raise MemobsError(f"{_TOKEN_VARIABLE} must be the token alone, with no space or line break in it")
        # As bytes, since the library would encode a password as Latin-1 and Grafana reads UTF-8.
        login = tuple(part.encode() for part in address.login or ())
        self._secrets = [token, *(address.login or ())[1:], b64encode(b":".join(login)).decode()]
        self._signed_in = bool(token or login)
        self.url, self._timeout = address.url, timeout
        parts = urlsplit(address.url)
        # Not `from_url`, which joins a sub-path to "api" with no slash, and keeps the password for its log.
        self.client = client.GrafanaApi(
            token or login or None,
            host=parts.netloc,
            url_path_prefix=f"{parts.path}/".lstrip("/"),
            protocol=parts.scheme,
            verify=os.environ.get("SSL_CERT_FILE") or True,
            timeout=timeout,
            organization_id=org,
        )

    def call(self, doing: str, method: Callable[..., Any], *arguments: Any) -> Json:
        failed = f"cannot {doing} at {self.url}"
        try:
            answer = method(*arguments)
        except self._errors.GrafanaTimeoutError:
            raise MemobsError(f"{failed}: no answer within {self._timeout:g} s; see --timeout") from None
        except self._errors.GrafanaException as error:
            body = error.response if isinstance(error.response, dict) else {}
            message = f"{failed}: {self._explain(error.status_code, body.get('message'))}"
            raise RefusedError(message, error.status_code) from None
        except ValueError:
            answer = None
        except OSError as error:
            raise MemobsError(f"{failed}: {_unreachable(error)}") from None
        if not isinstance(answer, dict):
            raise MemobsError(f"{failed}: {_NOT_GRAFANA}")
        return answer

    def find(self, what: str, method: Callable[[str], Any], uid: str) -> Json | None:
        try:
            return self.call(f"read {what}", method, uid)
        except RefusedError as error:
            if error.status == 404:
                return None
            raise

    def _explain(self, status: int, said: object) -> str:
        text = " ".join(str(said or "").split())
        for secret in filter(None, self._secrets):
            text = text.replace(secret, "***")
        if status == 401 and self._signed_in:
            advice = f"the token or password is wrong or has expired; check {_TOKEN_VARIABLE}"
        elif status == 401:
            advice = f"Grafana wants a login; put a service account's token in {_TOKEN_VARIABLE}"
        elif status == 403:
            advice = "the account needs the Editor role, or Admin to add a data source"
        elif status >= 500:
            advice = "Grafana or a proxy before it failed; see its log, and push again"
        elif status == 404 or not text:
            advice = (
                "check the URL and its sub-path; if this Grafana has no /api, use `memobs grafana export`"
            )
        else:
            advice = "Grafana turned it down"
        return f"{advice} (HTTP {status}{': ' if text else ''}{text[:200]})"


def _unreachable(error: OSError) -> str:
    if "SSL" in type(error).__name__ or "certificate" in str(error).lower():
        return "TLS failed; check https or http, and name your own authority's certificate in SSL_CERT_FILE"
    return "there is no connection; check the host and port, and that Grafana is running"
