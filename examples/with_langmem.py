"""A LangGraph agent with LangMem, under memobs.

Needs langgraph, langmem and OPENAI_API_KEY; afterwards, run `memobs status`.
"""

from langchain_openai import ChatOpenAI, OpenAIEmbeddings
from langgraph.config import get_config, get_store
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.store.memory import InMemoryStore
from langmem import create_memory_store_manager

import memobs

model = ChatOpenAI(model="gpt-4.1-mini")
embeddings = OpenAIEmbeddings(model="text-embedding-3-small", check_embedding_ctx_length=False)

store = memobs.instrument(InMemoryStore(index={"dims": 1536, "embed": embeddings}), system="agent")
# The manager too: only then are its own searches left out of the recalls, and its NOOPs seen.
manager = memobs.instrument(
    create_memory_store_manager(model, namespace=("memories", "{user_id}"), enable_deletes=True)
)


@memobs.assemble
def build_prompt(query: str, user_id: str) -> str:
    found = get_store().search(("memories", user_id), query=query, limit=3)
    return "What you know of the user:\n" + "\n".join(
        f"- {item.value['content']['content']}" for item in found
    )


def answer(state: MessagesState) -> MessagesState:
    prompt = build_prompt(state["messages"][-1].text, get_config()["configurable"]["user_id"])
    return {"messages": [model.invoke([("system", prompt), *state["messages"]])]}


def remember(state: MessagesState) -> None:
    manager.invoke({"messages": state["messages"]})


graph = StateGraph(MessagesState).add_sequence([answer, remember]).add_edge(START, "answer")
agent = graph.compile(store=store)

for message in ("I live in Taipei.", "I have just moved to Tokyo.", "Where do I live?"):
    with memobs.turn(owner="ana", conversation="example") as turn:
        state = agent.invoke({"messages": [("user", message)]}, {"configurable": {"user_id": "ana"}})
        turn.outcome(answer=state["messages"][-1].text)
    print(f"{message}\n  {state['messages'][-1].text}")
