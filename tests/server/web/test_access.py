"""Who may see the page. Every server here is this test's own, and is reached over loopback."""

import httpx
import pytest

from tests.support.browser import serving
from tests.support.explaining import write
from tests.support.servers import get, memobs_serve

TOKEN = "correct-horse-battery"


@pytest.fixture
def location(store):
    write(1, "ADD", "m1", "Likes oolong")
    return store.db.name


def statuses(url, **options):
    """Of a page, of /metrics and of /healthz. Only a page that is let through holds text."""
    responses = [get(f"{url}{path}", **options) for path in ("/memories", "/metrics", "/healthz")]
    assert ["oolong" in r.text for r in responses] == [responses[0].is_success, False, False]
    return [response.status_code for response in responses]


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:9477", 200),
        ("LOCALHOST.", 200),
        ("[::1]:9477", 200),
        ("memobs.example", 200),
        ("other.example", 403),
        ("localhost.other.example", 403),
        ("127.0.0.1.other.example", 403),
        ("[", 403),
        ("", 403),
    ],
)
def test_the_page_checks_the_host_header_and_the_probes_do_not(location, host, status):
    with serving(location, allowed_hosts=["memobs.example:443"]) as url:
        assert statuses(url, headers={"Host": host}) == [status, 200, 200]


def test_beyond_loopback_the_page_is_off_without_a_token(location):
    with serving(location, "0.0.0.0") as url:
        assert statuses(url) == statuses(url, auth=("", "")) == [403, 200, 200]
        assert "MEMOBS_TOKEN" in get(url).text


def test_serve_takes_its_token_from_the_environment(location, monkeypatch):
    monkeypatch.setenv("MEMOBS_TOKEN", TOKEN)
    with memobs_serve("--db", location, "--host", "0.0.0.0", "--allow-host", "memobs.example") as address:
        url, bearer = f"http://{address}", {"Authorization": f"Bearer {TOKEN}"}
        assert get(url).headers["WWW-Authenticate"].startswith("Basic ")
        for wrong in ("", "Bearer", f"Bearer {TOKEN}x", "Basic !", "Basic é".encode(), TOKEN):
            assert statuses(url, headers={"Authorization": wrong}) == [401, 200, 200]
        assert statuses(url, auth=(TOKEN, "")) == [401, 200, 200]
        assert statuses(url, auth=("anyone", TOKEN)) == [200, 200, 200]
        assert statuses(url, headers=bearer | {"Host": "memobs.example"}) == [200, 200, 200]
        assert statuses(url, headers=bearer | {"Host": "other.example"}) == [403, 200, 200]


def test_a_token_also_guards_loopback(location):
    with serving(location, token=TOKEN) as url:
        assert statuses(url) == [401, 200, 200]


def test_the_page_is_read_only_and_sends_a_strict_policy(location):
    with serving(location) as url:
        assert httpx.post(url, trust_env=False).status_code == 405
        for path in ("/", "/nope"):
            headers = get(url + path).headers
            policy = dict(part.split(maxsplit=1) for part in headers["Content-Security-Policy"].split("; "))
            assert policy["default-src"] == policy["frame-ancestors"] == "'none'"
            assert policy["style-src"].startswith("'sha256-")
            assert "script-src" not in policy
            assert (headers["Cache-Control"], headers["Referrer-Policy"]) == ("no-store", "no-referrer")
