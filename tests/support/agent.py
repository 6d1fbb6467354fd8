"""An agent in this process, and requests to it."""

import json
from contextlib import contextmanager

import httpx

from memobs.core import settings
from tests.support.browser import serving

NDJSON = {"Content-Type": "application/x-ndjson"}


@contextmanager
def ingesting(location, token=None, host="127.0.0.1", **given):
    """Yields the URL. *token* is the page's, and *given* are the agent's own settings."""
    with serving(location, host, token=token, ingest=settings.load(db=location, **given)) as url:
        yield url


def body_of(*lines):
    return "\n".join(line if isinstance(line, str) else json.dumps(line) for line in lines).encode()


def post(url, body, path="/v1/events", **headers):
    headers = NDJSON | {name.replace("_", "-"): value for name, value in headers.items()}
    return httpx.post(url + path, content=body, headers=headers, trust_env=False, timeout=120)
