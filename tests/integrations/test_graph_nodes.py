"""What ``@memobs.assemble`` makes of the nodes of a real LangGraph graph."""

from typing import Annotated, Any, TypedDict

import pytest

import memobs
from tests.support import module

graphs, messages = module("langgraph.graph"), module("langchain_core.messages")
Command, Document = module("langgraph.types").Command, module("langchain_core.documents").Document
TEMPLATE = module("langchain_core.prompts").ChatPromptTemplate([("system", "You know: {facts}")])
TEA = "Drinks green tea every morning"


class State(TypedDict, total=False):
    messages: Annotated[list, graphs.add_messages]
    context: Any
    memories: Any
    content: Any
    step: int


def injected_by(store, result):
    items = memobs.instrument(module("langgraph.store.memory").InMemoryStore())
    for key, text in (("a", TEA), ("b", "Keeps a tortoise called Marzipan")):
        items.put(("memories", "ana"), key, {"text": text})

    @memobs.assemble
    def node(state, *, store):
        return result(store.search(("memories", "ana"))[0])

    graph = graphs.StateGraph(State).add_node(node).set_entry_point("node").compile(store=items)
    graph.invoke({"messages": [("user", "Hello")]})
    (trace,) = store.traces
    return trace.status, trace.assumed, [hit.injected for hit in trace.hits]


@pytest.mark.parametrize(
    "result",
    [
        lambda item: {"context": f"You know: {TEA}", "step": 2},
        lambda item: {"content": f"You know: {TEA}"},
        lambda item: {"context": {"facts": [TEA]}},
        lambda item: {"memories": [TEA]},
        lambda item: {"memories": TEA},
        lambda item: {"memories": [item]},
        lambda item: {"context": [item]},
        lambda item: {"context": [Document(TEA)]},
        lambda item: {"context": TEMPLATE.invoke({"facts": TEA})},
        lambda item: {"messages": [messages.SystemMessage(TEA)]},
        lambda item: {"messages": messages.SystemMessage([{"type": "text", "text": TEA}])},
        lambda item: {"messages": [("system", TEA)]},
        lambda item: {"messages": [], "context": TEA},
        lambda item: Command(update={"context": TEA}, goto=graphs.END),
    ],
)
def test_a_nodes_update_shows_what_was_injected(store, result):
    assert injected_by(store, result) == ("ok", False, [True, False])


@pytest.mark.parametrize(
    "result",
    [
        lambda item: {"messages": [messages.AIMessage("Good morning!")], "context": "done"},
        lambda item: {"messages": messages.AIMessage("Good morning!")},
        lambda item: {"messages": [{"role": "assistant", "content": "Good morning!"}]},
        lambda item: Command(goto=graphs.END),
        lambda item: {"step": 2},
    ],
)
def test_a_node_that_returns_no_prompt_is_not_said_to_have_left_its_hits_out(store, result):
    assert injected_by(store, result) == ("ok", True, [True, True])
