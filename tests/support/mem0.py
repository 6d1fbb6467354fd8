"""Real Mem0, on embedded Qdrant and a scripted LLM."""

from tests.support import module


def mem0_config(llm, folder, dimensions=256):
    openai = {"api_key": "unused", "openai_base_url": llm.url}
    return {
        "llm": {"provider": "openai", "config": {"model": "scripted", **openai}},
        "embedder": {"provider": "openai", "config": {"embedding_dims": dimensions, **openai}},
        "vector_store": {
            "provider": "qdrant",
            "config": {"path": f"{folder}/qdrant", "on_disk": True, "embedding_model_dims": dimensions},
        },
        "history_db_path": ":memory:",
    }


def new_mem0(llm, folder, dimensions=256):
    return module("mem0").Memory.from_config(mem0_config(llm, folder, dimensions))


def extracted(*facts):
    """The reply in which the LLM gives Mem0 2.x these facts."""
    return {"memory": [{"id": str(number), "text": fact} for number, fact in enumerate(facts)]}
