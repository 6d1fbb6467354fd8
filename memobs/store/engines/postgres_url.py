"""Reading a ``postgresql://`` URL, so that its password reaches the driver and nothing else."""

from __future__ import annotations

import re
from typing import Any

from psycopg import ProgrammingError
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import Conninfo

from memobs.core.errors import StoreError

# Without these, a connection to a host that has vanished blocks for a quarter of an hour or more.
_DEFAULTS = {
    "connect_timeout": 5,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 30_000,
    "fallback_application_name": "memobs",
}


class PostgresUrl:
    def __init__(self, url: str) -> None:
        given = _parse(url)
        if given is None and (option := _unknown_option(url)):
            raise StoreError(
                f"the database URL has the option {option}, which libpq does not know; remove it"
            )
        if given is None:
            # Neither the URL nor the driver's complaint is quoted: any part may be the password.
            raise StoreError(
                "the database URL cannot be read; write it like postgresql://user:password@host:5432/name, "
                "check its options, and percent-encode any @ / ? & % or space in the password"
            )
        self.parameters: dict[str, Any] = _DEFAULTS | given | {"client_encoding": "UTF8"}
        user = f"{given['user']}@" if "user" in given else ""
        port = f":{given['port']}" if "port" in given else ""
        self.name = f"postgresql://{user}{given.get('host', '')}{port}/{given.get('dbname', '')}"
        self._secrets = [value for key, value in given.items() if re.search("password|secret", key) and value]

    def hide(self, message: str) -> str:
        for secret in self._secrets:
            message = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", message)
        return message


def _unknown_option(url: str) -> str | None:
    """The option that libpq refuses. It is named only if it cannot be a part of the password."""
    address, _, query = url.partition("?")
    known = {option.keyword.decode() for option in Conninfo.get_defaults()}
    pairs = query.split("&")
    unknown = [pair for pair in pairs if pair.partition("=")[0] not in known]
    rest = "&".join(pair for pair in pairs if pair not in unknown)
    after_password = "@" in query or "password" in rest
    match = re.match(r"([a-zA-Z_]{1,30})=", unknown[0]) if unknown and not after_password else None
    return match[1] if match and _parse(f"{address}?{rest}".rstrip("?")) is not None else None


def _parse(url: str) -> dict[str, Any] | None:
    """The URL's parts, or None if it is unreadable or a part that gets shown may hold the password."""
    try:
        given: dict[str, Any] = conninfo_to_dict(url)
    except (ProgrammingError, UnicodeError):
        return None
    spilt = (
        "@" in given.get("host", "") + given.get("dbname", "")
        or not re.fullmatch(r"[\d,]*", given.get("port", ""))
        or not given.get("connect_timeout", "0").isdecimal()
        or re.match(r"\w+://[^/@]*\?\w+=[^/@]*@", url)
    )
    return None if spilt else given
