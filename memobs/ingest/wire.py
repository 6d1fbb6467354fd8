"""The shape of a line, which is also published as a JSON Schema."""

from __future__ import annotations

from typing import Annotated, Any, Literal, Self

from pydantic import (
    AliasChoices,
    AliasGenerator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    model_validator,
)

from memobs import clock
from memobs.capture.shapes import with_replaced
from memobs.errors import MemobsError
from memobs.events import (
    CAUSES,
    HIT_KEYS,
    OPS,
    STATUSES,
    Decision,
    Hit,
    Inventory,
    Origin,
    Outcome,
    Recall,
    Write,
    date_of,
)
from memobs.tags import Tags, read_tags


def _time(value: Any) -> int:
    try:
        return clock.parse_time(value)
    except MemobsError as error:
        raise ValueError(str(error)) from None


def _one_of(words: tuple[str, ...], **aliases: str) -> BeforeValidator:
    known = {word.lower(): word for word in words} | aliases

    def read(value: Any) -> str:
        if not isinstance(value, str) or value.strip().lower() not in known:
            raise ValueError(f"{value!r:.40} is not one of {', '.join(words)}")
        return known[value.strip().lower()]

    return BeforeValidator(read, json_schema_input_type=Literal[words])


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str | int) else value


Time = Annotated[int, BeforeValidator(_time, json_schema_input_type=str | float)]
Op = Annotated[str, _one_of(OPS, none="NOOP")]
Status = Annotated[str, _one_of(STATUSES)]
Cause = Annotated[str, _one_of(CAUSES)]
StoreDate = Annotated[Any, BeforeValidator(date_of, json_schema_input_type=str | float | None)]
"""Unlike `Time`, it refuses no line. A date that cannot be read is unknown."""
Ids = Annotated[list[str], BeforeValidator(_listed)]
LineTags = Annotated[
    Tags, BeforeValidator(read_tags, json_schema_input_type=dict[str, str | float | bool | None])
]


class WireModel(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, extra="allow")

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, value: Any) -> Any:
        if isinstance(value, str):
            return {"text": value}
        return {k: v for k, v in value.items() if v is not None} if isinstance(value, dict) else value

    def fields_for(self, part: type[Any], **converted: Any) -> dict[str, Any]:
        """Its values for the fields of an event, or of a part of one, that have the same names."""
        return {name: value for name, value in vars(self).items() if name in part._fields} | converted


class MemoryShape(WireModel):
    model_config = ConfigDict(
        alias_generator=AliasGenerator(validation_alias=lambda field: AliasChoices(*HIT_KEYS[field]))
    )

    id: str | None = None
    text: str | None = None
    owner: str | None = None
    scope: str | None = None
    kind: str | None = None
    score: float | None = None
    created_at: StoreDate = None
    updated_at: StoreDate = None

    @model_validator(mode="after")
    def _is_identified(self) -> Self:
        if not self.id and self.text is None:
            raise ValueError("a memory needs an id or a text")
        return self

    def hit(self) -> Hit:
        return Hit(**self.fields_for(Hit))


class EventLine(WireModel):
    at: Time
    system: str | None = None
    owner: str | None = None
    turn: str | None = None
    conversation: str | None = None
    event_id: str | None = None
    tags: LineTags = Field(default_factory=tuple)

    def origin(self) -> Origin:
        return Origin(**self.fields_for(Origin))


class RecallLine(EventLine):
    type: Literal["recall"]
    query: str | None = None
    hits: list[MemoryShape]
    injected: Ids | None = None
    tokens: int | None = Field(None, ge=0, lt=10**12)
    latency: float | None = Field(None, ge=0, lt=10**9)
    status: Status = "ok"

    def event(self) -> Recall:
        hits = tuple(memory.hit() for memory in self.hits)
        injected = None if self.injected is None else frozenset(self.injected)
        return Recall(self.origin(), **self.fields_for(Recall, hits=hits, injected=injected))


class DecisionLine(EventLine):
    type: Literal["decision"]
    op: Op | None = None
    id: str | None = None
    text: str | None = None
    before: str | None = None
    reason: str | None = None
    cause: Cause | None = None
    status: Status = "ok"
    replaces: Ids = []
    scope: str | None = None
    kind: str | None = None

    @model_validator(mode="after")
    def _has_op(self) -> Self:
        if self.op is None and self.status == "ok":
            raise ValueError(f"a decision whose status is ok needs an op: one of {', '.join(OPS)}")
        return self

    def event(self) -> Write:
        decision = Decision(**self.fields_for(Decision, replaces=()))
        return Write(self.origin(), (with_replaced(decision, self.replaces),))


class InventoryLine(EventLine):
    type: Literal["inventory"]
    entries: list[MemoryShape]
    complete: bool = True

    def event(self) -> Inventory:
        return Inventory(self.origin(), tuple(memory.hit() for memory in self.entries), self.complete)


class OutcomeLine(EventLine):
    type: Literal["outcome"]
    success: bool | None = None
    answer: str | None = None

    def event(self) -> Outcome:
        return Outcome(self.origin(), **self.fields_for(Outcome))


AnyLine = RecallLine | DecisionLine | InventoryLine | OutcomeLine
TYPES: dict[str, type[AnyLine]] = {
    "recall": RecallLine,
    "decision": DecisionLine,
    "inventory": InventoryLine,
    "outcome": OutcomeLine,
}


def json_schema() -> dict[str, Any]:
    return TypeAdapter(AnyLine).json_schema()
