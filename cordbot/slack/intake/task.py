"""One request from the inbox, as its handler sees it."""

from collections.abc import Callable
from dataclasses import dataclass

from cordbot.slack import notices
from cordbot.slack.bot import Bot
from cordbot.slack.intake.requests import Request
from cordbot.slack.notices import Whereabouts
from cordbot.slack.people import Member
from cordbot.slack.views.blocks import Message
from cordbot.store import inbox
from cordbot.store.database import Transaction
from cordbot.store.inbox import Item
from cordbot.tree.model import Refused


@dataclass(frozen=True)
class Task:
    """A handler may be run again after a crash, so all that it changes goes through `finish`."""

    bot: Bot
    item: Item
    request: Request

    @property
    def whereabouts(self) -> Whereabouts:
        return self.request.whereabouts(self.item.received_at)

    async def author(self) -> Member:
        member = await self.bot.people.member(self.request.user)
        if member is None:
            raise Refused("Slack does not say who you are, so Cord cannot act for you.")
        return member

    async def finish(
        self, *replies: Message, change: Callable[[Transaction], object] | None = None, keep: bool = False
    ) -> None:
        """Make the change, reply privately and strike the request off: all in one transaction, and once."""

        def commit(transaction: Transaction) -> None:
            if inbox.finish(transaction, self.item, keep):
                if change:
                    change(transaction)
                notices.tell_within(transaction, self.whereabouts, *replies)

        await self.bot.database.write(commit)
