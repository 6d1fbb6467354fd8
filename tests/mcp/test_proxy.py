"""``memobs mcp`` around the official memory server from npm, and around servers that misbehave."""

import itertools
import json
import os
import random
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support import cli, missing
from tests.support.servers import eventually
from tests.support.systems import firing, verdicts

ECHO = "import os\nwhile chunk := os.read(0, 999): os.write(1, chunk)"
ANA = {"name": "Ana", "entityType": "person", "observations": ["lives in Taipei"]}
KNOWS = {"from": "Ana", "to": "Bob", "relationType": "works_with"}


@pytest.fixture
def official(monkeypatch, tmp_path):
    monkeypatch.setenv("MEMORY_FILE_PATH", str(tmp_path / "memory.jsonl"))
    script = os.environ.get("MCP_MEMORY_SERVER") or missing("@modelcontextprotocol/server-memory")
    return [os.environ["NODE"], script]


def proxy(*server, options=(), **pipes):
    command = [sys.executable, "-m", "memobs", "mcp", *options, "--", *server]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **pipes)


class Session:
    def __init__(self, process):
        self._process, self._ids = process, itertools.count()

    def send(self, *messages):
        self._process.stdin.write(
            b"".join(json.dumps({"jsonrpc": "2.0", **m}).encode() + b"\n" for m in messages)
        )
        self._process.stdin.flush()

    def ask(self, *calls):
        """Send the calls together, and give their results."""
        self.send(*({"id": next(self._ids), "method": method, "params": params} for method, params in calls))
        return [json.loads(self._process.stdout.readline())["result"] for _ in calls]

    def __getattr__(self, tool):
        return lambda **arguments: self.ask(("tools/call", {"name": tool, "arguments": arguments}))[0]


@contextmanager
def session(*server, options=()):
    with proxy(*server, options=options, stderr=subprocess.PIPE) as process:
        client = Session(process)
        hello = {
            "protocolVersion": "2025-06-18",
            "capabilities": {},
            "clientInfo": {"name": "t", "version": "1"},
        }
        client.ask(("initialize", hello))
        client.send({"method": "notifications/initialized"})
        yield client
        client.errors = process.communicate()[1].decode()
    assert (process.returncode, "internal error" in client.errors) == (0, False)


def test_its_tools_are_recalls_and_decisions(official, store):
    with session(*official) as server:
        server.create_entities(entities=[ANA, ANA | {"name": "Bob", "observations": ["likes jam"]}])
        server.add_observations(
            observations=[{"entityName": "Ana", "contents": ["lives in Taipei", "has a cat"]}]
        )
        server.create_entities(entities=[ANA | {"observations": ["has a cat", "has a dog"]}])
        for _ in range(2):
            server.create_relations(relations=[KNOWS])
        assert server.add_observations(observations=[{"entityName": "Eve", "contents": ["x"]}])["isError"]
        assert server.search_nodes(query="taipei")["structuredContent"]["entities"][0]["name"] == "Ana"
        server.search_nodes(query="Ana Taipei")
        server.delete_observations(deletions=[{"entityName": "Ana", "observations": ["has a cat", "flies"]}])
        server.delete_entities(entityNames=["Bob"])
    assert verdicts(store) == [
        *("ADD", "ADD", "NOOP duplicate", "ADD", "NOOP duplicate", "error lost", "ADD", "NOOP duplicate"),
        *("error", "DELETE requested", "NOOP missing", "DELETE bulk", "DELETE bulk"),
    ]
    assert [[hit.text for hit in trace.hits] for trace in store.traces] == [
        ["lives in Taipei", "has a cat", "Ana works with Bob"],
        [],
    ]
    assert [(e.owner, e.text, e.recall_count) for e in store.entries if e.live] == [
        ("Ana", "lives in Taipei", 1)
    ]
    assert (store.metric("memobs_vanished_entries_total") or 0, firing(store)) == (0, set())


@pytest.mark.parametrize("by", ["its file", "read_graph"])
def test_overlapping_writes_that_are_acknowledged_and_lost_page(official, store, by):
    file = Path(os.environ["MEMORY_FILE_PATH"])
    if by == "read_graph":
        official = ["env", f"MEMORY_FILE_PATH={os.environ.pop('MEMORY_FILE_PATH')}", *official]
    with session(*official) as server:
        server.create_entities(entities=[ANA])
        facts = [{"observations": [{"entityName": "Ana", "contents": [f"fact {n}"]}]} for n in range(20)]
        replies = server.ask(
            *(("tools/call", {"name": "add_observations", "arguments": each}) for each in facts)
        )
        assert not any(reply.get("isError") for reply in replies)
        if by == "read_graph":
            server.read_graph()
    kept = json.loads(file.read_text())["observations"]
    assert len(kept) < 15
    assert sorted(entry.text for entry in store.entries if entry.live) == sorted(kept)
    assert "lost_writes" in firing(store)


def test_it_is_a_golden_target_and_its_file_is_a_source(official):
    Path("memory.jsonl").write_text(json.dumps({"type": "entity", **ANA}))
    cases = [{"query": query, "expected_text": ["lives in Taipei"]} for query in ("taipei", "Ana Taipei")]
    Path("set.jsonl").write_text("\n".join(map(json.dumps, cases)))
    target = f"mcp -- {' '.join(official)}"
    done = cli("golden", "run", "set.jsonl", "--target", target, "--no-store", "--json")
    assert json.loads(done.stdout)["metrics"]["hit_rate"] == 0.5
    assert json.loads(cli("scan", "memory.jsonl", "--json").stdout)["entries"] == 1


NOTES = """
import json, sys
for line in sys.stdin:
    call = json.loads(line)
    tool = call.get("params", {}).get("name")
    found = {"found": [{"id": 7, "content": "Likes tea"}]}
    text = {"find": json.dumps(found), "save": '{"key": 7}', "odd": "Fine."}.get(tool, "")
    if "id" in call:
        result = {"content": [{"type": "text", "text": text}]}
        print(json.dumps({"jsonrpc": "2.0", "id": call["id"], "result": result}), flush=True)
"""


def test_another_servers_tools_are_mapped_in_the_config(store):
    Path("memobs.toml").write_text(
        '[mcp]\nsystem = "notes"\n[mcp.tools]\n'
        'find = {type = "recall", query = "q", owner = "who.name", result = "found"}\n'
        'save = {type = "write", op = "ADD", text = "note", owner = "who.name", id = "key"}\n'
        'odd = {type = "listing", result = "found"}\n'
    )
    with session(sys.executable, "-c", NOTES) as server:
        server.save(note="Likes tea", who={"name": "ana"})
        server.find(q="drink?", who={"name": "ana"})
        server.odd()
        server.weather(city="Oslo")
    assert [(t.system, t.owner, t.query) for t in store.traces] == [("notes", "ana", "drink?")]
    assert (verdicts(store), store.live) == (["ADD"], {("ana", "7"): 1})
    assert "cannot read a call of the tool odd" in server.errors


@pytest.mark.parametrize("broken", ["nothing", "database", "config", "setting"])
def test_every_byte_passes_unchanged_whatever_becomes_of_the_recording(broken, monkeypatch):
    call = (
        b'{"id":1,"method":"tools/call","params":{"name":"read_graph"}}\r\n{"id":1,"result":{"content":7}}\n'
    )
    sent = call + random.Random(1).randbytes(2**20) + b"\n" + b"[" * 200_000 + b"tools\n\xff no end of line"
    if broken == "config":
        Path("memobs.toml").write_text("[mcp")
    monkeypatch.setenv("MEMOBS_DB", "missing/memobs.db" if broken == "database" else "memobs.db")
    monkeypatch.setenv("MEMOBS_MAX_TEXT", "many" if broken == "setting" else "100")
    with proxy(sys.executable, "-c", ECHO, stderr=subprocess.PIPE) as process:
        received, errors = process.communicate(sent)
    assert (received == sent, process.returncode, b"internal error" in errors) == (True, 0, False)


def test_it_ends_when_its_server_does_and_ends_its_server_when_told_to():
    with proxy(sys.executable, "-c", "print('bye'); raise SystemExit(3)") as process:
        assert (process.wait(60), process.stdout.read()) == (3, b"bye\n")
    with proxy(sys.executable, "-c", f"import os; print(os.getpid(), flush=True)\n{ECHO}") as process:
        server = int(process.stdout.readline())
        process.terminate()
        assert process.wait(60) == 143
    eventually(lambda: not Path(f"/proc/{server}").exists())
    assert "cannot run no-such-server" in cli("mcp", "--", "no-such-server", expect=2).stderr
