"""What the outbox holds: messages to be sent, each with a payload that says what it is about.

A payload's `kind` is stored in its row, so a released kind, and the names of its fields, must stay.
"""

from dataclasses import dataclass
from typing import Annotated, Any, Generic, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError
from typing_extensions import TypeVar

from cordbot.records import Asked, Playbook, Schedule
from cordbot.tree.model import CapKind, Person, Place


class Payload(BaseModel):
    model_config = ConfigDict(frozen=True)

    kind: str


class RunCard(Payload):
    kind: Literal["card"] = "card"


class QuestionPost(Payload):
    kind: Literal["question"] = "question"


class PrivateQuestion(Payload):
    """The text is all that its reader may see of a run whose conversation they are not in."""

    kind: Literal["private"] = "private"
    text: str


class Reassignment(Payload):
    kind: Literal["reassigned"] = "reassigned"
    text: str
    # It is None when the question passed to its backup, or to the delegate that `to` names.
    by: str | None
    to: str | None = None


class AudienceCheck(Payload):
    """A question has new assignees or a new conversation, so some of them may be unable to see it."""

    kind: Literal["audience"] = "audience"
    at: float | None = None


class OutOfReach(Payload):
    """Asks the requester what to do about an assignee who cannot see their question."""

    kind: Literal["out_of_reach"] = "out_of_reach"
    person: Person
    why: str
    may_send: bool
    invited: bool = False


class AgentMessage(Payload):
    kind: Literal["said"] = "said"
    text: str


class StepResult(Payload):
    kind: Literal["result"] = "result"


class MadeFile(Payload):
    kind: Literal["file"] = "file"
    name: str


class FullReport(Payload):
    kind: Literal["report"] = "report"
    # This is when the run ended. A redo can make it end again.
    at: float


class DraftAnswer(Payload):
    """The root's answer while it is written. The text is the root's `draft`."""

    kind: Literal["draft"] = "draft"
    # Its call is over, so its message must be removed. A final is always a message of its own.
    withdrawn: bool = False


class FinalAnswer(Payload):
    kind: Literal["final"] = "final"
    # This is when the run ended. Once a redo replaces the answer, its text and the reason are set instead.
    at: float | None = None
    text: str = ""
    why: str = ""


class HomePage(Payload):
    """The page of their Home that a person is on. With no part, it is the overview."""

    kind: Literal["home"] = "home"
    part: str = ""
    start: int = 0
    # These are the times of their last visit and of their last click.
    at: float = 0
    clicked_at: float = 0


class DigestDue(Payload):
    """A reminder. What it shows is decided as it is sent, and it is edited as those questions close."""

    kind: Literal["reminder"] = "reminder"
    is_deadline: bool = False
    # These are the most urgent of the `total` that it is about.
    shown: list[Asked] = []
    total: int = 0
    # Those of `shown` whose closing has been given an edit.
    settled: list[Asked] = []


class AbsenceBegun(Payload):
    """Somebody has left, so what waits on them may pass to their delegate."""

    kind: Literal["absence"] = "absence"


class RemindersStopped(Payload):
    """Tells the requester that their run still waits on someone who will be reminded no more."""

    kind: Literal["reminders_stopped"] = "reminders_stopped"
    person: Person
    # These are the questions, unless the requester may no longer read the run.
    node_ids: list[int]
    why: str


class RequesterLeft(Payload):
    """Tells a run's channel, or its requester, that the requester can no longer see their questions."""

    kind: Literal["requester_left"] = "requester_left"


class PlainNotice(Payload):
    """A sentence or two of plain text for one person, and any text of theirs that they should get back."""

    kind: Literal["plain_notice"] = "plain_notice"
    text: str
    typed: str = ""


class ScheduleChanged(Payload):
    """Tells its owner that someone else has paused or resumed a schedule."""

    kind: Literal["schedule_changed"] = "schedule_changed"
    schedule: Schedule
    # This is their name, or None if Cord paused it because it cannot run.
    by: str | None


class ScheduleOrphaned(Payload):
    """Tells its channel that a schedule is paused because its owner is gone."""

    kind: Literal["schedule_orphaned"] = "schedule_orphaned"
    schedule: Schedule
    owner: Person | None


class SkippedMessages(Payload):
    """Lists for a trigger's owner the messages that have started no run. It is edited as more come."""

    kind: Literal["skipped"] = "skipped"
    trigger: str
    since: float


class PlaybookChanged(Payload):
    """Tells its owner that someone else has edited or deleted a playbook."""

    kind: Literal["playbook_changed"] = "playbook_changed"
    before: Playbook
    by: str
    deleted: bool


class CapAlert(Payload):
    """Tells every admin that a cap is nearly used up, or has stopped a run."""

    kind: Literal["cap_alert"] = "cap_alert"
    cap: CapKind
    # The person or channel whose cap it is, if it is not everyone's.
    subject: str
    limit: float
    spent: float
    resets_at: float
    stopped_in: Place | None


class SpendExport(Payload):
    kind: Literal["spend_export"] = "spend_export"
    month: str


class Prerendered(Payload):
    """A message that the interface which queued it has already laid out."""

    kind: Literal["text"] = "text"
    text: str
    blocks: list[dict[str, Any]] = []


@dataclass(frozen=True)
class ReplyTarget:
    """Where and when a person acted. If they cannot be reached there, or not soon, they get a DM."""

    user: str
    channel: str | None = None
    thread: str | None = None
    response_url: str | None = None
    at: float = 0


class PrivateReply(Payload):
    kind: Literal["notice"] = "notice"
    to: ReplyTarget
    message: Prerendered


_PAYLOAD: TypeAdapter[Payload] = TypeAdapter(
    Annotated[
        RunCard
        | QuestionPost
        | PrivateQuestion
        | Reassignment
        | AudienceCheck
        | OutOfReach
        | AgentMessage
        | StepResult
        | MadeFile
        | FullReport
        | DraftAnswer
        | FinalAnswer
        | HomePage
        | DigestDue
        | AbsenceBegun
        | RemindersStopped
        | RequesterLeft
        | PlainNotice
        | ScheduleChanged
        | ScheduleOrphaned
        | SkippedMessages
        | PlaybookChanged
        | CapAlert
        | SpendExport
        | Prerendered
        | PrivateReply,
        Field(discriminator="kind"),
    ]
)
# Messages of these kinds are kept up to date, so their payloads outlast delivery.
EDITABLE_KINDS = ("card", "question", "private", "out_of_reach", "home", "reminder", "draft", "skipped")


def parse_payload(kind: str, stored: dict[str, Any] | None) -> Payload:
    try:
        return _PAYLOAD.validate_python((stored or {}) | {"kind": kind})
    except ValidationError:
        if stored is not None:
            raise
        return Payload(kind=kind)  # Its text was erased when it was delivered.


@dataclass(frozen=True)
class OutgoingMessage:
    """Queuing a key again means that its message needs an edit. `channel` may be a person, for a DM."""

    key: str
    channel: str
    payload: Payload
    run_id: str | None = None
    node_id: int | None = None
    epoch: int | None = None
    # This message is edited whenever the question with this key is.
    follows: str | None = None

    @property
    def kind(self) -> str:
        return self.payload.kind


P_co = TypeVar("P_co", bound=Payload, default=Payload, covariant=True)


@dataclass(frozen=True, kw_only=True)
class OutboxRow(OutgoingMessage, Generic[P_co]):
    payload: P_co
    id: int
    revision: int
    sent_revision: int
    attempt: str | None
    attempted_at: float | None
    message_ts: str | None
    # These two describe its run, and decide how urgent it is.
    is_scheduled: bool = False
    run_has_ended: bool = False

    @property
    def editable(self) -> bool:
        return self.kind in EDITABLE_KINDS
