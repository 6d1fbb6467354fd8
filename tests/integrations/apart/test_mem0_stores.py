"""Mem0's inventory on the other vector stores whose listings memobs takes as complete."""

import sys
from pathlib import Path

import pytest
from mem0 import Memory

import memobs
from tests.support import missing
from tests.support.mem0 import extracted, mem0_config
from tests.support.postgres import PostgresServer
from tests.support.systems import verdicts


class PgvectorServer(PostgresServer):
    def __init__(self):
        super().__init__()
        self._pg_ctl = Path(sys.prefix, "programs", "bin", "pg_ctl")
        if not self._pg_ctl.exists():
            missing("PostgreSQL with pgvector, as tools.integration_tests installs it")


@pytest.fixture
def options(provider, tmp_path):
    if provider == "pgvector":
        with PgvectorServer() as server:
            yield {"connection_string": server.new_database(), "embedding_model_dims": 256}
    else:
        yield {"path": str(tmp_path / provider)} | (
            {"embedding_model_dims": 256} if provider == "faiss" else {}
        )


@pytest.mark.parametrize("provider", ["chroma", "faiss", "pgvector"])
def test_writes_and_the_inventory(provider, options, llm, store, tmp_path):
    native = Memory.from_config(
        mem0_config(llm, tmp_path) | {"vector_store": {"provider": provider, "config": options}}
    )
    native.add(
        [{"role": "user", "content": f"fact {number}"} for number in range(130)], user_id="bo", infer=False
    )
    memobs.record_decision("ADD", "long gone", "a fact", owner="ana", at=1e9)
    memory = memobs.instrument(native)
    assert {owner for owner, _ in store.live} == {"bo"}
    assert len(store.live) == 130

    llm.say(extracted("Lives in Taipei"), extracted("Lives in Taipei"))
    [added], [] = (memory.add("Lives in Taipei", user_id="ana")["results"] for _ in range(2))
    memory.update(added["id"], "Lives in Tokyo")
    memory.delete_all(user_id="ana")

    assert verdicts(store, 1) == ["ADD", "NOOP duplicate", "UPDATE requested", "DELETE bulk"]
    assert len(store.live) == 130
