"""What people have asked for, as it is kept in the inbox."""

from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field
from typing import Any, Self, TypeVar

from cordbot.errors import Refused, Rejected
from cordbot.interfaces.slack import private_replies
from cordbot.interfaces.slack.api import Json
from cordbot.interfaces.slack.bot import Bot
from cordbot.interfaces.slack.people import is_dm
from cordbot.interfaces.slack.private_replies import ReplyTarget
from cordbot.interfaces.slack.views.blocks import Message
from cordbot.messages import OutgoingMessage
from cordbot.records import InboxItem, RunSummary
from cordbot.services.people import Member
from cordbot.services.receipts import Receipt
from cordbot.store import inbox, runs
from cordbot.store.database import Transaction

T = TypeVar("T")
_FILE_FIELDS = (
    *("id", "name", "title", "mimetype", "size", "url_private", "file_access", "mode", "is_external"),
    *("list_csv_download_url", "transcription", "vtt", "borrowed", "forwarded_from"),
    *("plain_text", "subject", "from", "to", "cc", "attachments"),  # An e-mail.
)


@dataclass(frozen=True)
class Request:
    user: str
    channel: str | None
    text: str
    # Whether `text` is in Slack's encoding, as a message is and a form's field is not.
    encoded: bool = True
    # The thread it was written in, and the message itself, if there is one.
    thread: str | None = None
    ts: str | None = None
    files: list[Json] = field(default_factory=list)
    response_url: str | None = None
    # Whatever else its kind needs, such as a budget or the question that it answers.
    fields: dict[str, Any] = field(default_factory=dict)
    # Slack's `attachments`: pasted tables, forwards and previews.
    attachments: list[Json] = field(default_factory=list)

    @classmethod
    def of(cls, item: InboxItem) -> Self:
        return cls(**item.payload)

    @property
    def message(self) -> Json:
        """In the shape that Slack sent it in."""
        return {"user": self.user, "text": self.text, "attachments": self.attachments, "files": self.files}

    @property
    def has_material(self) -> bool:
        return bool(self.files or self.attachments)

    def reply_target(self, at: float) -> ReplyTarget:
        if not self.encoded:
            # The channel that a form names may not be on their screen, but the one it was opened in is.
            return ReplyTarget(self.user, self.fields.get("opened_in"), self.thread, at=at)
        # A message may have been read back long after it was written.
        acted_at = float(self.fields.get("clicked_at") or self.ts or at)
        return ReplyTarget(self.user, self.channel, self.thread, self.response_url, acted_at)


def attachments(files: list[Json] | None) -> list[Json]:
    return [{name: file[name] for name in _FILE_FIELDS if name in file} for file in files or []]


async def receive(bot: Bot, kind: str, key: str, request: Request) -> None:
    """Commit it. `kind` names its handler in `worker.HANDLERS`; a second one with this `key` is ignored."""
    lane = inbox.thread_lane(request.channel, request.thread or request.ts) if request.ts else key
    item = InboxItem(key, lane, kind, asdict(request), bot.clock.now())
    await bot.database.write(lambda transaction: inbox.add(transaction, item))


@dataclass(frozen=True)
class Task:
    """A request in its handler's hands. That may run again after a crash, so it changes all in `finish`."""

    bot: Bot
    item: InboxItem
    request: Request

    @property
    def reply_target(self) -> ReplyTarget:
        return self.request.reply_target(self.item.received_at)

    async def author(self) -> Member:
        member = await self.bot.people.member(self.request.user)
        if member is None:
            raise Refused("Slack does not say who you are, so Cord cannot act for you.")
        return member

    async def conversation(self) -> str:
        """Where the work is wanted. A form that names no channel means its author's DM.

        So does a DM between people, since Cord cannot be invited to one.
        """
        channel = self.request.channel
        if channel and not self.request.ts and (is_dm(channel) or self.request.fields.get("group_dm")):
            try:
                await self.bot.people.channel(channel)
            except Rejected:
                channel = None
        return channel or await self.bot.people.dm(self.request.user)

    async def runs_in_thread(self) -> list[RunSummary]:
        """Newest first."""
        channel, thread = self.request.channel, self.request.thread
        if not (channel and thread):
            return []
        return await self.bot.database.read(lambda connection: runs.in_thread(connection, channel, thread))

    def receipt(
        self, *replies: Message, about: Callable[[T], Iterable[Message]] | None = None, keep: bool = False
    ) -> Receipt[T]:
        """For a service to commit with its change. `about` makes more private replies from its result."""

        def notices(result: T) -> list[OutgoingMessage]:
            messages = [*replies, *(about(result) if about else ())]
            return [private_replies.notice(self.reply_target, message) for message in messages]

        return Receipt(self.item, notices, keep)

    async def finish(
        self, *replies: Message, change: Callable[[Transaction], object] | None = None, keep: bool = False
    ) -> None:
        """Make the change, reply privately and strike the request off: all in one transaction, and once."""

        def commit(transaction: Transaction) -> None:
            if inbox.finish(transaction, self.item, keep):
                if change:
                    change(transaction)
                private_replies.tell_within(transaction, self.reply_target, *replies)

        await self.bot.database.write(commit)
