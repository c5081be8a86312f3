"""What people ask for in Slack, as it is kept in the inbox and then handed to its handler."""

from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, asdict, dataclass, field, fields, replace
from typing import Any, Generic, Self

from typing_extensions import TypeVar

from cordbot.cadence import Cadence
from cordbot.errors import Refused, Rejected
from cordbot.interfaces.slack import private_replies
from cordbot.interfaces.slack.api import Json
from cordbot.interfaces.slack.dependencies import Bot
from cordbot.interfaces.slack.people import is_dm
from cordbot.interfaces.slack.views.blocks import Message
from cordbot.outbox_payloads import OutgoingMessage, ReplyTarget
from cordbot.records import InboxItem, RunSummary
from cordbot.services.access import Actor
from cordbot.services.inbox import Authored
from cordbot.services.schedules import NewSchedule, ScheduleAction, ScheduleEdit
from cordbot.services.transactions import Receipt
from cordbot.services.workspace import Member
from cordbot.tree.model import Person

T = TypeVar("T")
R = TypeVar("R", bound="Request")
R_co = TypeVar("R_co", bound="Request", default="Request", covariant=True)
_FILE_FIELDS = (
    *("id", "name", "title", "mimetype", "size", "url_private", "file_access", "mode", "is_external"),
    *("list_csv_download_url", "transcription", "vtt", "borrowed", "forwarded_from"),
    *("plain_text", "subject", "from", "to", "cc", "attachments"),  # An e-mail.
)


@dataclass(frozen=True)
class Request(Authored):
    """Each subclass is one kind of inbox row, so a released `kind` and its fields' names must stay."""

    channel: str | None
    text: str
    # Whether `text` is in Slack's encoding, as a message is and a form's field is not.
    encoded: bool = True
    # The thread it was written in, and the message itself, if there is one.
    thread: str | None = None
    ts: str | None = None
    files: list[Json] = field(default_factory=list)
    response_url: str | None = None
    # Slack's `attachments`: pasted tables, forwards and previews.
    attachments: list[Json] = field(default_factory=list)

    _: KW_ONLY
    group_dm: bool = False
    # Whether an app sent the message, which it may have done for a person.
    through_app: bool = False
    # The conversation in which its form was opened.
    opened_in: str | None = None
    # When a button asked for it again.
    clicked_at: float | None = None

    def again_as(self, kind: type[R], clicked_at: float) -> R:
        """Returns the same content as a new request, for a button that says what was meant by it."""
        content = {each.name: getattr(self, each.name) for each in fields(Request) if not each.kw_only}
        return kind(**content, group_dm=self.group_dm, clicked_at=clicked_at)

    @property
    def message(self) -> Json:
        """Returns it in the shape that Slack sent it in."""
        return {"user": self.user, "text": self.text, "attachments": self.attachments, "files": self.files}

    @property
    def has_material(self) -> bool:
        return bool(self.files or self.attachments)

    def reply_target(self, at: float) -> ReplyTarget:
        if not self.encoded:
            # The channel that a form names may not be on their screen, but the one it was opened in is.
            return ReplyTarget(self.user, self.opened_in, self.thread, at=at)
        # A message may have been read back long after it was written.
        acted_at = float(self.clicked_at or self.ts or at)
        return ReplyTarget(self.user, self.channel, self.thread, self.response_url, acted_at)


@dataclass(frozen=True, kw_only=True)
class Addressed(Request):
    """A slash command, a mention or a DM."""

    kind = "addressed"
    # Its author has said that it is no subcommand, or that it is a note to this run.
    no_command: bool = False
    run: str | None = None
    # These are kept for what follows: suggested commands, a schedule form's goal, and the run that was told.
    commands: tuple[str, ...] = ()
    goal: str = ""
    noted_to: str | None = None


class Overheard(Request):
    """A reply in a live run's thread that does not mention Cord."""

    kind = "overheard"


class Edited(Request):
    kind = "edited"


@dataclass(frozen=True, kw_only=True)
class Start(Request):
    kind = "start"
    budget: float | None = None
    # A playbook's plan, and the conversation that the playbook was saved in.
    background: str = ""
    saved_in: str | None = None


@dataclass(frozen=True, kw_only=True)
class AnswerWithFiles(Request):
    kind = "answer"
    ref: str
    changing: bool
    # The typed message that it is, if it came from no form.
    reply_ts: str = ""
    choices: tuple[str, ...] = ()
    mentioned: tuple[Person, ...] = ()


@dataclass(frozen=True, kw_only=True)
class ScheduleForm(Request):
    kind = "schedule"
    cadence: Cadence
    quiet: bool = False
    background: str = ""
    saved_in: str | None = None


@dataclass(frozen=True, kw_only=True)
class ScheduleButton(Request):
    kind = "schedule_button"
    verb: ScheduleAction
    id: str
    # What the button's message showed: the next run's time for a skip, and the digest for an offer.
    seen: str = ""


@dataclass(frozen=True, kw_only=True)
class StartSkipped(Request):
    """A trigger's owner wants a run for a message that it skipped."""

    kind = "start_skipped"
    trigger: str
    message_ts: str


@dataclass(frozen=True, kw_only=True)
class ScheduleEditForm(Request):
    kind = "schedule_edit"
    id: str
    when: str
    edit: ScheduleEdit


@dataclass(frozen=True, kw_only=True)
class ScheduleProposal(Request):
    """A schedule or a trigger that is kept until somebody confirms it."""

    kind = "schedule_proposal"
    new: NewSchedule
    # The id of the schedule that is to get its cadence, if it is an edit.
    replaces: str | None = None
    # Whether it is shown in a thread, where any full member may confirm it.
    is_public: bool = False


def attachments(files: list[Json] | None) -> list[Json]:
    return [{name: file[name] for name in _FILE_FIELDS if name in file} for file in files or []]


async def receive(bot: Bot, key: str, request: Request) -> None:
    """Saves it for the inbox's worker. A second request with this key is ignored."""
    thread = (request.channel, request.thread or request.ts) if request.channel and request.ts else None
    await bot.services.inbox.add(key, request, thread)


@dataclass(frozen=True)
class Task(Generic[R_co]):
    """A request in its handler's hands. A handler may run again after a crash, so it commits only once."""

    bot: Bot
    item: InboxItem
    request: R_co

    def remembering(self, **changes: Any) -> Self:
        """Returns the task with more in its request, for the buttons and edits that later find it kept."""
        request = replace(self.request, **changes)
        return replace(self, item=replace(self.item, payload=asdict(request)), request=request)

    @property
    def reply_target(self) -> ReplyTarget:
        return self.request.reply_target(self.item.received_at)

    async def author(self) -> Member:
        member = await self.bot.people.member(self.request.user)
        if member is None:
            raise Refused("Slack does not say who you are, so Cord cannot act for you.")
        return member

    async def actor(self) -> Actor:
        return Actor(await self.author(), self.request.channel)

    async def conversation(self) -> str:
        """Returns where the work is wanted. A form that names no channel means its author's DM.

        So does a DM between people, since Cord cannot be invited to one.
        """
        channel = self.request.channel
        if channel and not self.request.ts and (is_dm(channel) or self.request.group_dm):
            try:
                await self.bot.people.channel(channel)
            except Rejected:
                channel = None
        return channel or await self.bot.people.dm(self.request.user)

    async def runs_in_thread(self) -> list[RunSummary]:
        return await self.bot.services.runs.in_thread(self.request.channel, self.request.thread)

    def receipt(
        self,
        *replies: Message,
        about: Callable[[T], Iterable[Message]] | None = None,
        offers: Iterable[OutgoingMessage] = (),
        keep: bool = False,
    ) -> Receipt[T]:
        """A service commits this with its change. `about` makes more private replies from the result."""

        def notices(result: T) -> list[OutgoingMessage]:
            messages = [*replies, *(about(result) if about else ())]
            return [*offers, *(private_replies.notice(self.reply_target, each) for each in messages)]

        return Receipt(self.item, notices, keep)

    async def finish(self, *replies: Message, keep: bool = False) -> None:
        """Replies privately and strikes the request off, in one transaction."""
        await self.bot.services.inbox.finish(self.receipt(*replies, keep=keep))
