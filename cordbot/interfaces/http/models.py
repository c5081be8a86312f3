"""The API's requests and responses. They check what comes in, and make the OpenAPI document."""

import hashlib
import json
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, model_validator
from pydantic.alias_generators import to_camel

from cordbot.errors import InvalidField
from cordbot.interfaces.exports import state_of
from cordbot.records import File
from cordbot.services.api_runs import RunOrder
from cordbot.tree import sign_off
from cordbot.tree.budget import MAX_ADDED_BUDGET
from cordbot.tree.model import ROOT
from cordbot.tree.questions import visible_answers
from cordbot.tree.tool_fields import MAX_GOAL
from cordbot.tree.tree import Tree

MAX_FILES = 20
MAX_APPROVERS = 20
MAX_WAIT_SECONDS = 300
Id = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_-]{1,64}$")]
# Postgres cannot store a NUL.
Text = Annotated[str, StringConstraints(strip_whitespace=True, max_length=MAX_GOAL, pattern=r"^[^\x00]*$")]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, val_json_bytes="base64", ser_json_bytes="base64")


class Upload(Body):
    """A file. Give either `text` or `base64`."""

    name: Annotated[str, StringConstraints(max_length=255, pattern=r"^[^\x00-\x1f/\\]+$")]
    text: str | None = None
    base64: bytes | None = None

    @model_validator(mode="after")
    def _has_one_content(self) -> Self:
        if (self.text is None) == (self.base64 is None):
            raise ValueError("give either text or base64")
        return self

    def as_file(self) -> File:
        return File.typed_by_name(self.name, self.base64 or (self.text or "").encode())


class StartRun(Body):
    channel: Id = Field(description="The id of one of the token's channels.")
    goal: Text = Field("", description="What to do. With a playbook, it is added to the playbook's goal.")
    playbook: Text | None = Field(None, description="A playbook's name or id.")
    values: dict[str, Text] = Field({}, max_length=100, description="A value for each of its blanks.")
    files: list[Upload] = Field([], max_length=MAX_FILES)
    budget: float | None = Field(None, gt=0, le=MAX_ADDED_BUDGET, description="In dollars.")
    result_schema: dict[str, Any] | None = Field(None, description="A JSON Schema for the result.")
    approvers: list[Id] = Field([], max_length=MAX_APPROVERS, description="Who must approve the result.")
    quorum: int | None = Field(None, ge=1, description="How many of them. By default, all.")

    def as_order(self) -> RunOrder:
        if not (self.goal or self.playbook):
            raise InvalidField("goal", "Give a goal or a playbook.")
        if self.values and not self.playbook:
            raise InvalidField("values", "Only a playbook has blanks to fill.")
        if len(set(self.approvers)) < len(self.approvers):
            raise InvalidField("approvers", "Name each approver once.")
        if (self.quorum or 0) > len(self.approvers):
            raise InvalidField("quorum", f"It is larger than the {len(self.approvers)} approvers named.")
        asked = json.dumps(self.model_dump(mode="json", exclude_defaults=True), sort_keys=True)
        return RunOrder(
            channel=self.channel,
            goal=self.goal,
            playbook=self.playbook or None,
            values=self.values,
            files=[each.as_file() for each in self.files],
            budget=self.budget,
            result_schema=self.result_schema,
            approvers=self.approvers,
            quorum=self.quorum,
            fingerprint=hashlib.sha256(asked.encode()).hexdigest(),
        )


class SendNote(Body):
    text: Annotated[Text, StringConstraints(min_length=1)]
    files: list[Upload] = Field([], max_length=MAX_FILES)


class Waiting(BaseModel):
    model_config = ConfigDict(extra="forbid")

    wait: float = Field(0, ge=0, le=MAX_WAIT_SECONDS, description="Seconds to wait for the run to end.")


class Started(BaseModel):
    id: str


class Press(BaseModel):
    by: str
    name: str
    verdict: str
    comment: str


class RunState(BaseModel):
    """The state file of `cordbot export`, with `finished`, `verdict` and `approvals`."""

    model_config = ConfigDict(alias_generator=to_camel, extra="allow")

    id: str
    goal: str
    status: str
    finished: bool = Field(description="A failed run is not finished while its person may still retry it.")
    verdict: sign_off.Outcome | None = Field(description="What the approvers pressed; null without any.")
    approvals: list[Press]
    result: Any
    cost: float
    cost_is_estimate: bool
    budget: float
    nodes: dict[str, dict[str, Any]]
    decisions: list[dict[str, Any]]
    next_id: int

    @classmethod
    def of(cls, tree: Tree) -> Self:
        """Leaves out what Details does not show: replaced attempts, and what only the root was told."""
        state, asked = state_of(tree), sign_off.latest(tree)
        nodes = {node.ref: state["nodes"][node.ref] for node in tree.subtree(tree.root)}
        nodes[tree[ROOT].ref]["prompt"] = ""
        presses = [
            Press(by=each.by.id, name=each.by.name, verdict=each.verdict, comment=each.text)
            for each in (visible_answers(asked) if asked and asked.status != "stopped" else ())
        ]
        added = {"finished": tree.finished, "verdict": sign_off.outcome(tree), "approvals": presses}
        return cls.model_validate(state | added | {"nodes": nodes})


class Problem(BaseModel):
    error: str
    field: str | None = Field(None, description="With 422, the path of the field that is wrong.")
