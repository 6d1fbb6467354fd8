"""Who may see the page. It shows private text, and any website can make a browser request it."""

from __future__ import annotations

import base64
import hmac
import ipaddress
import socket
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from http import HTTPStatus
from urllib.parse import urlsplit

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

Endpoint = Callable[[Request], Awaitable[Response]]

CLOSED = "the page is off, because the server listens beyond loopback and MEMOBS_TOKEN is not set"
_UNKNOWN_HOST = "this host name is not known; add it with --allow-host\n"
_NO_TOKEN = "give MEMOBS_TOKEN as the password, with any user name, or as a bearer token\n"


class Access:
    def __init__(self, bound_to: str, token: str | None, allowed_hosts: Iterable[str] = ()) -> None:
        """*bound_to* is the IP address that the server listens on."""
        local = ipaddress.ip_address(bound_to).is_loopback
        self.closed = not (local or token)
        """Whether nobody may see the page, because it is on a network and has no token."""
        self._token = token
        own = ["localhost"] if local else ["localhost", socket.gethostname()]
        self._hosts = {_name_in(host) for host in (*own, *allowed_hosts)} - {""}

    def guard(self, endpoint: Endpoint) -> Endpoint:
        """Wrap *endpoint* so that it gets only the requests that may see the page."""

        async def guarded(request: Request) -> Response:
            if self.closed:
                return PlainTextResponse(f"{CLOSED}\n", HTTPStatus.FORBIDDEN)
            if not self._knows_host(_name_in(request.headers.get("Host", ""))):
                return PlainTextResponse(_UNKNOWN_HOST, HTTPStatus.FORBIDDEN)
            offered = token_in(request.headers.get("Authorization", ""))
            if self._token and not hmac.compare_digest(offered, self._token.encode(errors="surrogateescape")):
                challenge = {"WWW-Authenticate": 'Basic realm="memobs", charset="UTF-8"'}
                return PlainTextResponse(_NO_TOKEN, HTTPStatus.UNAUTHORIZED, challenge)
            return await endpoint(request)

        return guarded

    def _knows_host(self, name: str) -> bool:
        """Accept the allowed names, and any IP address.

        This stops DNS rebinding: a site can point its own name at this server, but cannot be an IP address.
        """
        with suppress(ValueError):
            return bool(ipaddress.ip_address(name))
        return name in self._hosts


def token_in(authorization: str) -> bytes:
    """Read the token, which a script sends as a bearer token and a browser as the password."""
    scheme, _, credentials = authorization.partition(" ")
    with suppress(ValueError):
        if scheme.lower() == "bearer":
            return credentials.strip().encode("latin-1")
        if scheme.lower() == "basic":
            return base64.b64decode(credentials).partition(b":")[2]
    return b""


def _name_in(host: str) -> str:
    try:
        return (urlsplit(f"//{host}").hostname or "").rstrip(".")
    except ValueError:
        return ""
