"""The fields that may change, for each kind of node and for a run. mypy checks every change against them.

A field that is not listed, such as a node's parent, is fixed when its record is created.
"""

from typing import Any, TypedDict

from cordbot.tree import model


class NodeChange(TypedDict, total=False):
    goal: str
    prompt: str
    blocked_by: tuple[int, ...]
    deadline: model.Deadline | None
    status: model.Status
    epoch: int
    inputs: tuple[tuple[int, int], ...]
    redone_inputs: tuple[int, ...]
    previous: model.Previous | None
    revisions: tuple[model.Revision, ...]
    superseded: bool
    result: Any
    reason: str
    reason_code: model.ReasonCode | None
    ended_by: model.Person | None
    reported: bool
    files: tuple[str, ...]
    holds: tuple[model.Hold, ...]
    held_at: float | None
    started_at: float | None
    ended_at: float | None
    due_at: float | None
    wake_at: float | None


class AgentChange(NodeChange, total=False):
    reopened: bool
    sources: tuple[model.Source, ...]
    cost: float
    cost_is_estimate: bool
    stopped_parts: tuple[int, ...]
    cut_short: bool
    acted_outside: bool
    ticket: int | None
    conversation: model.Conversation | None
    briefing: str | None
    memories: str
    turns: int
    calls: tuple[model.Call, ...]
    wait: model.Wait | None
    news: tuple[model.News, ...]
    notes: tuple[model.News, ...]
    strikes: int
    resumable: bool
    blocked_reason: model.BlockedReason | None
    budget_needed: float
    reserved: float
    streamed: float
    activity: model.Activity | None
    draft: str


class AnyQuestionChange(NodeChange, total=False):
    question: model.Question


class QuestionChange(AnyQuestionChange, total=False):
    refusal: model.Refusal | None


class RunChange(TypedDict, total=False):
    owner: str
    budget: float
    place: model.Place | None
    mentioned: tuple[model.Person, ...]
    moved_from: tuple[model.Place, ...]
    files: tuple[str, ...]
    links: tuple[str, ...]
    tools_off: tuple[str, ...]
    accounts_allowed: tuple[str, ...]
    accounts_refused: tuple[str, ...]
    allowed: model.AllowedTools
    notices: tuple[str, ...]
    readings: tuple[model.Reading, ...]
    read_elsewhere: bool
    recalled: tuple[model.Recalled, ...]
    proposed_notes: tuple[str, ...]
    spent: float
    cost_is_estimate: bool
    reserved: float
    beyond_daily_until: float
    stopped_by_cap: model.CapKind
    wrapping_up: bool
    weighing: tuple[int, ...]
    recurring: bool
    triggered: bool
    quiet: bool
    named: tuple[str, ...]
    asked_unnamed: tuple[str, ...]
    tickets: int
