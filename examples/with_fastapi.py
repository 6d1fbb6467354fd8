"""A FastAPI agent on Mem0, with one turn for each request.

It needs fastapi, uvicorn, mem0ai 2.x and OPENAI_API_KEY. Run `uvicorn with_fastapi:app` in this folder, and
post {"user": "ana", "message": "I live in Taipei."} to /chat.
"""

import uuid

from fastapi import FastAPI
from mem0 import Memory
from openai import OpenAI
from pydantic import BaseModel

import memobs

# Embedded Qdrant admits one process: run one worker, and stop it before `memobs golden run` opens this store.
config = {
    "vector_store": {"provider": "qdrant", "config": {"path": "qdrant", "on_disk": True}},
    "history_db_path": "history.db",
}
memory = memobs.instrument(Memory.from_config(config))
llm = OpenAI()
app = FastAPI()


class Chat(BaseModel):
    user: str
    message: str


class Feedback(BaseModel):
    user: str
    turn: str
    helpful: bool


@memobs.assemble
def build_prompt(query: str, user_id: str) -> str:
    found = memory.search(query, filters={"user_id": user_id}, top_k=5)["results"]
    known = "\n".join(f"- {hit['memory']}" for hit in found)
    return f"What you know of the user:\n{known}\n\nUser: {query}"


@app.post("/chat")
def chat(body: Chat) -> dict[str, str | None]:
    turn_id = uuid.uuid4().hex
    with memobs.turn(id=turn_id, owner=body.user) as turn:
        messages = [{"role": "user", "content": build_prompt(body.message, body.user)}]
        answer = (
            llm.chat.completions.create(model="gpt-4o-mini", messages=messages).choices[0].message.content
        )
        turn.outcome(answer=answer)
        memory.add(body.message, user_id=body.user)
    # With this id, a complaint leads straight to `memobs why turn ID`.
    return {"answer": answer, "turn": turn_id}


@app.post("/feedback", status_code=204)
def feedback(body: Feedback) -> None:
    memobs.record_outcome(success=body.helpful, turn=body.turn, owner=body.user)
