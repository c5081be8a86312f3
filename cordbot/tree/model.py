"""What a run is made of. Records are read-only to everyone but `Tree.change`.

They are stored as JSON without their defaults, so a field's name and default are part of the stored format.
"""

from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Literal, final

from pydantic import Field

ROOT = 0
ANYONE = "anyone"
# What a person is called once they have been forgotten.
FORMER_MEMBER = "a former member"

Kind = Literal["goal", "spawn", "fork", "ask"]
Status = Literal["blocked", "running", "waiting", "complete", "skipped", "rejected", "failed", "stopped"]
Tier = Literal["fast", "standard", "deep"]
Returns = Literal["text", "boolean", "list", "structured", "file"]
Verdict = Literal["answer", "unknown", "approve", "changes", "reject", "decline"]
Purpose = Literal[
    "consent",
    "sign_in",
    "release",
    "failure",
    "budget",
    "daily_budget",
    "outage",
    "redo",
    "rerun",
    "action",
    "repeat",
    "outreach",
    "sign_off",
]
OptionId = Literal[
    "allow",
    "connect",
    "go_without",
    "release",
    "keep_stopped",
    "retry",
    "stop",
    "add_budget",
    "wrap_up",
    "redo",
    "keep",
    "run_again",
    "leave",
    "send",
    "hold_back",
]
# Stored decisions and posted buttons know an option by its position here, so add new ones at the end.
OPTION_IDS: dict[Purpose, tuple[OptionId, ...]] = {
    "release": ("release", "keep_stopped"),
    "rerun": ("release", "keep_stopped"),
    "failure": ("retry", "stop"),
    "outage": ("retry", "stop"),
    "budget": ("add_budget", "wrap_up", "stop"),
    "daily_budget": ("add_budget", "wrap_up", "stop"),
    "redo": ("redo", "keep"),
    "repeat": ("run_again", "leave"),
    "consent": ("allow", "go_without"),
    "sign_in": ("connect", "go_without"),
    "action": (),
    "sign_off": (),
    "outreach": ("send", "hold_back"),
}
# "not_needed": an agent stopped the node and gave no reason.
ReasonCode = Literal["not_needed"]
BlockedReason = Literal["budget", "daily_budget", "outage"]
# The limits that span runs. Any of them blocks an agent with "daily_budget".
CapKind = Literal["daily", "person", "monthly", "channel"]
Activity = Literal["searching", "reading", "running_code"]
EventKind = Literal[
    "asked",
    "answered",
    "reassigned",
    "away",
    "withdrawn",
    "ended",
    "redone",
    "paused",
    "resumed",
    "noted",
    "said",
    "funded",
]
OPEN: frozenset[Status] = frozenset({"blocked", "running", "waiting"})


@dataclass(frozen=True)
class Person:
    id: str
    name: str
    admin: bool = False


@dataclass(frozen=True)
class FormField:
    label: str
    type: Literal["text", "number", "date", "choice"] = "text"
    options: tuple[str, ...] = ()
    multiple: bool = False
    optional: bool = False
    # The form begins with this filled in.
    value: str = ""
    # The spreadsheet column that it fills, counted from 0.
    column: int = 0


@dataclass(frozen=True)
class Row:
    """A spreadsheet's row, which its owner fills in. `cells` and `values` have a string for each field."""

    number: int
    name: str
    text: str
    owner: Person
    # These are what the file had, and `values` are what a person confirmed.
    cells: tuple[str, ...]
    values: tuple[str, ...] = ()
    edited: bool = False
    confirmed_by: Person | None = None
    confirmed_at: float = 0


@dataclass(frozen=True)
class Sheet:
    """Says where a question's rows came from, so that the file can be handed back filled in."""

    file: str
    header: int
    # This counts the columns that are added for fields.
    width: int
    # A workbook's tab is this part of its archive. A CSV file has an encoding and a separator instead.
    part: str = ""
    encoding: str = ""
    separator: str = ""
    # The labels of the fields that had no column, and the names of the rows that have no owner.
    added: tuple[str, ...] = ()
    unassigned: tuple[str, ...] = ()


@final
@dataclass(frozen=True)
class AnswerPart:
    """What one typed message brought to an answer. `message` is the chat platform's id for it."""

    message: str
    verdict: Verdict = "answer"
    choices: tuple[str, ...] = ()
    text: str = ""
    files: tuple[str, ...] = ()
    # On a form, a string for each field, which is empty if the message does not give it.
    values: tuple[str, ...] = ()


@final
@dataclass(frozen=True)
class Remark:
    """An assignee's words that are no answer: nobody has confirmed them, or they came after the close."""

    by: Person
    text: str
    late: bool = False
    # It did not read as an answer, so it matters only if its author never gives one.
    aside: bool = False
    message: str = ""


@final
@dataclass(frozen=True)
class Handover:
    by: Person
    to: Person


@dataclass(frozen=True)
class Answer:
    by: Person
    verdict: Verdict = "answer"
    choices: tuple[str, ...] = ()
    text: str = ""
    files: tuple[str, ...] = ()
    at: float = 0
    # A form is answered with a value for each field. Rows are confirmed a few at a time, by number.
    values: tuple[str, ...] = field(default=(), kw_only=True)
    rows: tuple[tuple[int, tuple[str, ...]], ...] = field(default=(), kw_only=True)
    # Those whom the text names. Only agents are shown their ids.
    mentioned: tuple[Person, ...] = ()
    # The messages that a typed answer is made of, each of which can be undone or edited.
    parts: tuple[AnswerPart, ...] = ()


@dataclass(frozen=True)
class Absence:
    """Somebody who was asked is away until a time, which is the end of `last_day` where they are."""

    person: Person
    until: float
    last_day: str
    # Who is asked in their place, and whether that goes for approvals too.
    delegate: Person | None = None
    approvals: bool = False


@dataclass(frozen=True)
class Recalled:
    """A memory that the run's agents were shown. They cite it by its `ref`."""

    key: str
    # A conversation's note comes from no run.
    source_run: str | None
    by: Person
    at: float
    number: int = 0
    subject: str = ""
    # The whole of a person's answer, if a question may offer it for confirming.
    answer: str = ""
    link: str = ""

    @property
    def ref(self) -> str:
        return f"m{self.number}"


@final
@dataclass(frozen=True)
class Question:
    """What people are asked. Its `kind` is a name in `question_kinds.KINDS`."""

    kind: str
    assignees: tuple[Person, ...] = ()
    anyone: bool = False
    to_parent: bool = False
    options: tuple[str, ...] = ()
    multiple: bool = False
    quorum: int | Literal["all"] = 1
    backup: tuple[Person, ...] = ()
    default: str | None = None
    hidden: bool = False
    answers: tuple[Answer, ...] = ()
    assumed: bool = False
    # An earlier answer, which one press confirms.
    remembered: Recalled | None = None
    # A few words that name it in lists. Its draft, if it has one, is its node's prompt.
    title: str = ""
    remarks: tuple[Remark, ...] = ()
    handovers: tuple[Handover, ...] = ()
    # Those who were asked until the deadline moved it to its backup.
    passed_over: tuple[Person, ...] = ()
    fields: tuple[FormField, ...] = ()
    rows: tuple[Row, ...] = ()
    sheet: Sheet | None = None
    # An anonymous poll has no `answers`. Its `tally` has a count for each option, and its `voters` are
    # erased when it ends. While it is open, only commands are given its tally.
    anonymous: bool = False
    tally: tuple[int, ...] = ()
    voters: tuple[str, ...] = ()
    absences: tuple[Absence, ...] = ()

    @property
    def takes_typed_answers(self) -> bool:
        """A vote that is typed is not anonymous, and a row is confirmed only by somebody who sees it."""
        return not (self.anonymous or self.rows)

    @property
    def has_findings(self) -> bool:
        """Whether people have said anything that the work can use."""
        return bool(self.useful_answers or self.tally or any(row.confirmed_by for row in self.rows))

    @property
    def missing(self) -> tuple[Person, ...]:
        """An anonymous poll names nobody, since that would tell who voted and when."""
        if self.anonymous:
            return ()
        answered = {answer.by.id for answer in self.answers}
        return tuple(person for person in self.assignees if person.id not in answered)

    @property
    def awaited(self) -> tuple[Person, ...]:
        """Whom it waits for, as far as anyone may know. For an anonymous poll, that is everyone."""
        return self.assignees if self.anonymous else self.missing

    @property
    def silent(self) -> tuple[Person, ...]:
        """Those who have neither answered nor replied."""
        replied = {remark.by.id for remark in self.remarks}
        replied |= {row.confirmed_by.id for row in self.rows if row.confirmed_by}
        return tuple(person for person in self.missing if person.id not in replied)

    @property
    def is_open_poll(self) -> bool:
        """No answer closes it: only its deadline or Close now does."""
        return self.anyone and self.quorum == "all"

    @property
    def useful_answers(self) -> list[Answer]:
        return [answer for answer in self.answers if answer.verdict in ("answer", "approve")]

    def answer_of(self, person_id: str) -> Answer | None:
        return next((answer for answer in self.answers if answer.by.id == person_id), None)

    def stood_for(self, person_id: str) -> Person | None:
        """Returns the absent person in whose place this one was asked."""
        covered = (each for each in self.absences if each.delegate and each.delegate.id == person_id)
        return next((each.person for each in covered), None)

    def may_answer(self, person_id: str) -> bool:
        return self.anyone or any(person.id == person_id for person in self.assignees)


@final
@dataclass(frozen=True)
class Decision:
    """Why the engine itself is asking, and what the answer applies to."""

    purpose: Purpose
    subject: int = ROOT
    call_id: str = ""
    reason: str = ""
    by: Person | None = None
    answer: Answer | None = None
    # For "outreach", the questions that the requester is shown.
    covers: tuple[int, ...] = ()


@final
@dataclass(frozen=True)
class Refusal:
    """A "no" on an approval. It stands until that approval is approved."""

    verdict: Literal["changes", "reject", "expired", "stopped"]
    people: tuple[Person, ...]
    quorum: int | Literal["all"]
    binds: tuple[int, ...]
    # After "changes", the text that was reviewed, so that the next round can show what is different.
    reviewed: str = ""


@dataclass(frozen=True)
class Hold:
    """Keeps a subtree from starting anything. `source` is the paused node, or the decision that frees it."""

    kind: Literal["person", "agent", "refusal"]
    source: int


@final
@dataclass(frozen=True)
class Deadline:
    at: float | None = None
    after: float = 0

    def due(self, start: float) -> float:
        return start + self.after if self.at is None else self.at


@dataclass(frozen=True)
class News:
    text: str
    wakes: bool = True
    author: Person | None = None
    role: Literal["requester", "admin", "colleague"] | None = None
    # What people wrote in the thread before a note, which it may refer to.
    thread: str = ""


@dataclass(frozen=True)
class Wait:
    nodes: tuple[int, ...] | None = None
    until: Literal["all", "any"] = "all"
    result_from: int | None = None
    timer_only: bool = False
    call_id: str | None = None


@dataclass(frozen=True)
class Call:
    """A tool call of an agent's latest response, kept until its output has been sent back."""

    id: str
    status: Literal["unapproved", "pending", "started", "done"] = "done"
    name: str = ""
    input: dict[str, Any] | None = None
    approvers: tuple[Person, ...] = ()
    output: str = ""
    is_error: bool = False
    files: tuple[str, ...] = ()
    shown_tokens: int = 0
    # The provider's ids of files to place in the code container.
    uploads: tuple[str, ...] = ()
    # The server whose account an "unapproved" call waits for, if it does not wait for its approvers.
    awaits_account: str = ""


@dataclass(frozen=True)
class Source:
    url: str
    title: str


@dataclass(frozen=True)
class Reading:
    """The parts of a file that agents were given. With no size, none of it is missing."""

    file: str
    size: int = 0
    unit: Literal["pages", "characters"] = "pages"
    spans: tuple[tuple[int, int], ...] = ()

    @property
    def count(self) -> int:
        return sum(end - start for start, end in self.spans)

    @property
    def is_whole(self) -> bool:
        return self.count >= self.size


@dataclass(frozen=True)
class Previous:
    """What a redone node is shown of its last attempt."""

    result: Any
    reason: str


@dataclass(frozen=True)
class Revision:
    """A person's Redo or changed answer, as the run's record tells it."""

    by: Person
    text: str


@dataclass(frozen=True)
class Conversation:
    """Where an agent's stored messages are, and what they were begun with."""

    model: str
    prefix: str
    first: int = 0
    length: int = 0
    tokens: int = 0
    max_tokens: int = 0
    container: str | None = None
    unfinished: bool = False
    text_so_far: str = ""  # Of a reply that was paused, or cut by `max_tokens`.
    cut_in: str = ""  # Where that text belongs if a call was cut, as `tool.field`.
    overflowed: bool = False
    # The beginning of a summary that `max_tokens` cut.
    summary_so_far: str = ""
    # What the agent has written along the way, for a run that is wrapped up before it finishes.
    findings: str = ""
    # For an outside agent: which start of its program has the node.
    start: str = ""


@dataclass(frozen=True)
class BaseNode:
    """What every kind of node has: a place in the tree, a status, and in the end a result."""

    id: int
    kind: Kind
    goal: str
    parent: int | None = None
    depth: int = 0
    prompt: str = ""
    label: str | None = None
    blocked_by: tuple[int, ...] = ()
    returns: Returns = "text"
    deadline: Deadline | None = None

    status: Status = "blocked"
    epoch: int = 0
    inputs: tuple[tuple[int, int], ...] = ()
    redone_inputs: tuple[int, ...] = ()
    previous: Previous | None = None
    revisions: tuple[Revision, ...] = ()
    # It had ended, and goes on in the same conversation because a descendant is being redone.
    reopened: bool = False
    superseded: bool = False
    result: Any = None
    reason: str = ""
    reason_code: ReasonCode | None = None
    ended_by: Person | None = None
    # Its parent has been told how it ended.
    reported: bool = False
    sources: tuple[Source, ...] = ()
    files: tuple[str, ...] = ()
    cost: float = 0
    # A call was cut, so its provider never said what it cost.
    cost_is_estimate: bool = False

    holds: tuple[Hold, ...] = ()
    held_at: float | None = None
    started_at: float | None = None
    ended_at: float | None = None
    due_at: float | None = None
    wake_at: float | None = None

    @property
    def ref(self) -> str:
        return f"#{self.id}"

    @property
    def title(self) -> str:
        """What names it in a list."""
        return self.goal

    @property
    def is_open(self) -> bool:
        return self.status in OPEN

    @property
    def is_approval(self) -> bool:
        return False

    @property
    def is_unanswered(self) -> bool:
        """It closed with no answer that the work could use, and none was assumed."""
        return False

    @property
    def is_declined(self) -> bool:
        return False

    @property
    def awaits_people(self) -> bool:
        return False

    @property
    def blockers(self) -> tuple[int, ...]:
        return self.blocked_by + self.redone_inputs

    @property
    def state(self) -> str:
        """The status as people and agents see it."""
        is_paused = self.is_open and any(hold.kind != "refusal" for hold in self.holds)
        return "paused" if is_paused else self.status

    @property
    def timer(self) -> float | None:
        if self.holds or not self.is_open:
            return None
        if self.due_at is None or self.wake_at is None:
            return self.wake_at if self.due_at is None else self.due_at
        return min(self.due_at, self.wake_at)


@final
@dataclass(frozen=True, kw_only=True)
class AgentNode(BaseNode):
    """Work that a model does. Only an agent has children."""

    is_agent: ClassVar[Literal[True]] = True
    question: ClassVar[None] = None
    decision: ClassVar[None] = None
    refusal: ClassVar[None] = None

    schema: dict[str, Any] | None = None
    tier: Tier = "standard"
    context_query: str | None = None

    # The nodes that people stopped inside its earlier attempts.
    stopped_parts: tuple[int, ...] = ()
    # It ended rejected only because an approval inside it was stopped before anyone was asked.
    cut_short: bool = False
    acted_outside: bool = False

    ticket: int | None = None
    conversation: Conversation | None = None
    briefing: str | None = None
    # What the root's first message recalls of earlier runs.
    memories: str = ""
    turns: int = 0
    calls: tuple[Call, ...] = ()
    wait: Wait | None = None
    news: tuple[News, ...] = ()
    # Every note that people have sent it, for a conversation that starts afresh.
    notes: tuple[News, ...] = ()
    strikes: int = 0
    resumable: bool = False
    # Why it cannot call its model just now. The alias is the field's name in the stored format.
    blocked_reason: Annotated[BlockedReason | None, Field(alias="lacks")] = None
    # The dollars that its next call must reserve, while it waits for them.
    budget_needed: Annotated[float, Field(alias="needs")] = 0
    reserved: float = 0
    # What the call in flight has cost so far, going by its stream.
    streamed: float = 0
    # What that call is doing with a hosted tool, and what it has written of the root's answer.
    activity: Activity | None = None
    draft: str = ""

    @property
    def state(self) -> str:
        state = super().state
        if state == "rejected" and self.cut_short:
            return "stopped"
        return "waiting" if self.blocked_reason and state != "paused" else state


@final
@dataclass(frozen=True, kw_only=True)
class QuestionNode(BaseNode):
    """What an agent asks of people or of its parent: an answer, an approval or a task."""

    is_agent: ClassVar[Literal[False]] = False
    decision: ClassVar[None] = None

    question: Question
    refusal: Refusal | None = None

    @property
    def title(self) -> str:
        return self.question.title or self.goal

    @property
    def is_approval(self) -> bool:
        return self.question.kind == "approval"

    @property
    def is_unanswered(self) -> bool:
        return self.status == "complete" and not (self.question.has_findings or self.question.assumed)

    @property
    def is_declined(self) -> bool:
        return self.status == "failed" and any(each.verdict == "decline" for each in self.question.answers)

    @property
    def awaits_people(self) -> bool:
        return self.status == "waiting" and not self.question.to_parent


@final
@dataclass(frozen=True, kw_only=True)
class DecisionNode(BaseNode):
    """What the engine itself asks of people. Its id is negative, and agents never see it."""

    is_agent: ClassVar[Literal[False]] = False
    refusal: ClassVar[None] = None

    question: Question
    decision: Decision

    @property
    def awaits_people(self) -> bool:
        return self.status == "waiting"

    def label_of(self, option: OptionId) -> str | None:
        return next((label for label, each in self.option_ids.items() if each == option), None)

    @property
    def option_ids(self) -> dict[str, OptionId]:
        """The id behind each label. They pair by position, so a label may be reworded while it is open."""
        return dict(zip(self.question.options, OPTION_IDS[self.decision.purpose], strict=False))


# Testing `is_agent`, `question`, `decision` or `refusal` tells mypy which of these a node is.
Node = AgentNode | QuestionNode | DecisionNode
AnyQuestion = QuestionNode | DecisionNode


@dataclass(frozen=True)
class Limits:
    nodes: int = 200
    depth: int = 5
    turns: int = 50


@dataclass(frozen=True)
class Place:
    """The conversation a run reports to, by its chat platform's own ids. No thread: the card starts one."""

    channel: str
    thread: str | None = None


@dataclass(frozen=True)
class ApiRequest:
    """The call to the HTTP API that started a run."""

    token_id: str
    token_name: str
    # A digest of what was asked, to tell a repeat from another request with the same idempotency key.
    fingerprint: str = ""
    # The engine asks these people to approve the result, and the run ends with their verdict.
    approvers: tuple[Person, ...] = ()
    quorum: int = 1
    # The token's channels.
    channels: tuple[str, ...] = ()


@dataclass(frozen=True)
class AllowedTools:
    """What the settings of a run's conversation allowed at its latest step."""

    web: bool = True
    code: bool = True
    memory: bool = True
    servers: tuple[str, ...] = ()


@dataclass(frozen=True)
class Run:
    id: str
    owner: str
    requester: Person
    budget: float
    created_at: float
    limits: Limits
    place: Place | None = None
    # Where it reported before it had to move.
    moved_from: tuple[Place, ...] = ()
    timezone: str = "UTC"
    instructions: str = ""
    mentioned: tuple[Person, ...] = ()
    files: tuple[str, ...] = ()
    # The URLs that people wrote in the request.
    links: tuple[str, ...] = ()
    # The server tools that the organisation has turned off.
    tools_off: tuple[str, ...] = ()
    # The servers on which it may act as its requester, and those that people told it to go without.
    accounts_allowed: tuple[str, ...] = ()
    accounts_refused: tuple[str, ...] = ()
    allowed: AllowedTools = AllowedTools()
    api: ApiRequest | None = None
    notices: tuple[str, ...] = ()
    readings: tuple[Reading, ...] = ()
    # Whether an agent has read a conversation other than the run's own.
    read_elsewhere: bool = False
    recalled: tuple[Recalled, ...] = ()
    # What agents think the conversation should remember. Only a person's press keeps one.
    proposed_notes: tuple[str, ...] = ()
    # Whether a message or a reaction began it. Its requester owns the trigger, and did not just ask.
    triggered: bool = False
    # Whether it posts nothing unless it has a question or something to report.
    quiet: bool = False
    spent: float = 0
    cost_is_estimate: bool = False
    reserved: float = 0
    beyond_daily_until: float = 0
    # The cap that last had no room for one of its calls.
    stopped_by_cap: CapKind = "daily"
    wrapping_up: bool = False
    # The agents that have yet to act on a note or a changed task, so nothing new is asked below them.
    weighing: tuple[int, ...] = ()
    # A schedule or a trigger started it, so its requester is not there to check who is asked.
    recurring: bool = False
    # The ids of the people, groups and channels that the requester named or agreed to ask.
    named: tuple[str, ...] = ()
    # The ids of the other people who have been asked.
    asked_unnamed: tuple[str, ...] = ()
    tickets: int = 0

    @property
    def places(self) -> tuple[Place, ...]:
        return (*self.moved_from, self.place) if self.place else ()

    def may_reach(self, channel: str) -> bool:
        """A token's run reads only the token's channels, even after it has had to move to a DM."""
        return self.api is None or channel in self.api.channels


@dataclass(frozen=True)
class Job:
    """One step of one agent. Its ticket is void once the node is stopped, redone or past that step."""

    run: str
    node: int
    ticket: int


@dataclass(frozen=True)
class Event:
    kind: EventKind
    node: int
    epoch: int
    at: float
    text: str = ""
    by: Person | None = None
