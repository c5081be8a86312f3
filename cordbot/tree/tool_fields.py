"""The fields of the tree tools."""

from datetime import timedelta
from typing import Annotated, Any, Literal

from pydantic import (
    AwareDatetime,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    WithJsonSchema,
)

from cordbot.errors import Refused
from cordbot.tree.model import Deadline, Returns, Tier
from cordbot.tree.question_kinds import OFFERED

MAX_GOAL = 40_000
MAX_OPTIONS = 100
MAX_OPTION = 500
# A Slack window holds 100 blocks, and a menu's option 75 characters.
MAX_FIELDS = 80
MAX_FIELD_LABEL = 500
MAX_FIELD_OPTION = 75
MAX_YEARS = 100
LAST_YEAR = 2200

Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_GOAL)]
Option = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_OPTION)]
FieldOption = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_FIELD_OPTION)
]
Label = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=80)]
Ref = Annotated[str, BeforeValidator(lambda value: f"#{value}" if type(value) is int else value)]
When = Annotated[timedelta | AwareDatetime, WithJsonSchema({"type": "string"})]


def deadline_of(when: When | None) -> Deadline | None:
    if when is None:
        return None
    if abs(when.days) > 366 * MAX_YEARS if isinstance(when, timedelta) else when.year > LAST_YEAR:
        raise Refused("That deadline is too far off. To wait for good, give none.")
    return (
        Deadline(after=when.total_seconds()) if isinstance(when, timedelta) else Deadline(at=when.timestamp())
    )


class Fields(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class Child(Fields):
    label: Label | None = None
    blocked_by: tuple[Ref, ...] = ()


class Work(Child):
    goal: Words
    prompt: Annotated[str, StringConstraints(max_length=5 * MAX_GOAL)]
    returns: Returns = "text"
    result_schema: dict[str, Any] | None = Field(None, alias="schema")
    context_query: Words | None = None
    tier: Tier = "standard"
    assignee: str | None = None
    deadline: When | None = None


class FieldSpec(Fields):
    label: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_FIELD_LABEL)]
    type: Literal["text", "number", "date", "choice"] = "text"
    options: Annotated[tuple[FieldOption, ...], Field(max_length=MAX_OPTIONS)] = ()
    multiple: bool = False
    optional: bool = False
    value: Annotated[str, Field(coerce_numbers_to_str=True)] = ""


class SheetRows(Fields):
    file: str
    show: Annotated[tuple[Words, ...], Field(min_length=1)]
    owners: Annotated[dict[str, str], Field(min_length=1)]
    owner_column: Words | None = None
    key: Words | None = None
    tab: Words | None = None


class Ask(Child):
    question: Words
    # A model that overshoots is not refused: the title is cut where it is shown.
    title: Words | None = None
    draft: Words | None = None
    kind: Literal[*OFFERED]  # type: ignore[valid-type]
    options: Annotated[tuple[Option, ...], Field(max_length=MAX_OPTIONS)] = ()
    multiple: bool = False
    assignees: tuple[str, ...] = ()
    quorum: Annotated[int, Field(ge=1)] | Literal["all"] = 1
    backup: Annotated[
        tuple[str, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
    ] = ()
    deadline: When | None = None
    default: Words | None = None
    remembered: str | None = None
    visibility: Literal["open", "after_close", "anonymous"] = "open"
    fields: Annotated[tuple[FieldSpec, ...], Field(max_length=MAX_FIELDS)] = ()
    sheet: SheetRows | None = None
    to: Literal["people", "parent"] = "people"


class WorkStep(Work):
    type: Literal["spawn", "fork"]


class AskStep(Ask):
    type: Literal["ask"]


class Serial(Child):
    steps: Annotated[
        tuple[Annotated[WorkStep | AskStep, Field(discriminator="type")], ...], Field(min_length=1)
    ]


class WaitFor(Fields):
    nodes: tuple[Ref, ...] = ()
    until: Literal["all", "any"] = "all"
    result_from: Ref | None = None
    deadline: When | None = None


class Complete(Fields):
    result: Any
    files: tuple[str, ...] = ()


class Say(Fields):
    text: Words


class ReadTree(Fields):
    offset: Annotated[int, Field(ge=0)] = 0


class ReadNode(ReadTree):
    node: Ref


class Control(Fields):
    node: Ref
    reason: str = ""


class Retry(Fields):
    node: Ref
    prompt: Words | None = None
    blocked_by: tuple[Ref, ...] | None = None


class Modify(Retry):
    goal: Words | None = None
    draft: Words | None = None


class AnswerChild(Fields):
    node: Ref
    result: Any
