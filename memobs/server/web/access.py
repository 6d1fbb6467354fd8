"""Who may see the page. Memory text is private, and a browser will fetch any address for any site."""

from __future__ import annotations

import base64
import hmac
import ipaddress
import socket
from collections.abc import Iterable
from contextlib import suppress
from urllib.parse import urlsplit


class Access:
    def __init__(self, bound_to: str, token: str | None, allowed_hosts: Iterable[str] = ()) -> None:
        """*bound_to* is the IP address that the server listens on."""
        local = ipaddress.ip_address(bound_to).is_loopback
        self.closed = not (local or token)
        """Whether nobody may see the page, because it is on a network and has no token."""
        self._token = token
        own = ["localhost"] if local else ["localhost", socket.gethostname()]
        self._hosts = {_name_in(host) for host in (*own, *allowed_hosts)} - {""}

    def knows_host(self, header: str | None) -> bool:
        """A site can point a name of its own at this server, but cannot pass as an IP address."""
        name = _name_in(header or "")
        with suppress(ValueError):
            return bool(ipaddress.ip_address(name))
        return name in self._hosts

    def admits(self, authorization: str | None) -> bool:
        """The token comes as a bearer token from a script, or as the password from a browser."""
        if not self._token:
            return not self.closed
        scheme, _, credentials = (authorization or "").partition(" ")
        offered = b""
        with suppress(ValueError):
            if scheme.lower() == "bearer":
                offered = credentials.strip().encode("latin-1")
            elif scheme.lower() == "basic":
                offered = base64.b64decode(credentials).partition(b":")[2]
        return hmac.compare_digest(offered, self._token.encode(errors="surrogateescape"))


def _name_in(host: str) -> str:
    try:
        return (urlsplit(f"//{host}").hostname or "").rstrip(".")
    except ValueError:
        return ""
