"""What people have asked for, as it is kept in the inbox."""

from dataclasses import asdict, dataclass, field
from typing import Any, Self

from cordbot.slack.api import Json
from cordbot.slack.bot import Bot
from cordbot.slack.notices import Whereabouts
from cordbot.store import inbox
from cordbot.store.inbox import Item

_FILE_FIELDS = ("id", "name", "mimetype", "size", "url_private", "file_access")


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

    @classmethod
    def of(cls, item: Item) -> Self:
        return cls(**item.payload)

    def whereabouts(self, at: float) -> Whereabouts:
        if not self.encoded:
            # A form's channel may not be on their screen, and Slack hides a whisper in an empty thread.
            return Whereabouts(self.user)
        return Whereabouts(self.user, self.channel, self.thread, self.response_url, at)


def attachments(files: list[Json] | None) -> list[Json]:
    return [{name: file[name] for name in _FILE_FIELDS if name in file} for file in files or []]


async def receive(bot: Bot, kind: str, key: str, request: Request) -> None:
    """Commit it. `kind` names its handler in `worker.HANDLERS`; a second one with this `key` is ignored."""
    lane = f"{request.channel}:{request.thread or request.ts}" if request.ts else key
    item = Item(key, lane, kind, asdict(request), bot.clock.now())
    await bot.database.write(lambda transaction: inbox.add(transaction, item))
