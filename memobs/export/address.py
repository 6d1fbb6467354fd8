"""The URL of a server, held apart from any password in it so that no message can show one."""

from __future__ import annotations

from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

from memobs.core.errors import MemobsError


@dataclass(frozen=True)
class Address:
    url: str
    """It has no password, and no slash at its end."""
    login: tuple[str, str] | None = field(default=None, repr=False)

    @classmethod
    def parse(cls, text: str, place: str) -> Address:
        """*place* is the option or variable that *text* came from."""
        text = text.strip()
        try:
            parts = urlsplit(text)
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
            (parts.hostname or "").encode("idna")
        except ValueError:
            valid = False
        # An @ beyond the host means that a / ? or # in a password was read as the end of the host.
        if not valid or parts.query or parts.fragment or "@" in parts.path or not _is_one_word(text):
            raise MemobsError(
                f"{place} must look like http://host:port or https://host/path; "
                "percent-encode any / ? # or @ in a password"
            )
        login = None if parts.username is None else (unquote(parts.username), unquote(parts.password or ""))
        return cls(f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}", login)


def _is_one_word(text: str) -> bool:
    return text.isprintable() and " " not in text
