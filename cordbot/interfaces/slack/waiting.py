"""The questions that wait on one person, as far as that person may see them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

from cordbot.engine.announcements import question_key
from cordbot.errors import NoSuchRun
from cordbot.interfaces.slack.asked import private_key
from cordbot.interfaces.slack.bot import Bot
from cordbot.interfaces.slack.views.waiting import Waiting
from cordbot.records import Asked, Owed
from cordbot.services.people import Member
from cordbot.store import outbox, reminders


@dataclass(frozen=True)
class PendingQuestions:
    """No run is loaded until one of its questions is shown."""

    bot: Bot
    member: Member
    owed: list[Owed]
    # The ids of runs.
    readable: set[str]
    private: dict[Asked, str]

    def may_see(self, owed: Owed) -> bool:
        return self._may_read_run(owed) or owed.asked in self.private

    async def show(self, owed: Owed) -> Waiting | None:
        """None if it has closed meanwhile."""
        try:
            tree = await self.bot.engine.view(owed.run_id)
        except NoSuchRun:
            return None
        node = tree[owed.node_id]
        if not (node.awaits_people and node.epoch == owed.epoch):
            return None
        private = None if self._may_read_run(owed) else self.private[owed.asked]
        return Waiting(tree, node, owed, await self.link(owed), private)

    async def link(self, owed: Owed) -> str:
        """To the message in which they can answer."""
        bot, person, private = self.bot, self.member.id, not self._may_read_run(owed)
        key = private_key(*owed.asked, person) if private else question_key(*owed.asked)
        row = await bot.database.read(lambda connection: outbox.with_key(connection, key))
        ts = row.message_ts if row else None
        if private:
            return bot.installation.link(await bot.people.dm(person), ts)
        url = bot.installation.link(owed.channel, ts or owed.thread)
        in_thread = f"?thread_ts={owed.thread}&amp;cid={owed.channel}" if ts and owed.thread else ""
        return url + in_thread

    async def threads(self, most: int) -> tuple[list[str], int]:
        """Links into the first runs that wait on them, and how many do."""
        first_in_each = {each.run_id: each for each in reversed(self.owed) if self.may_see(each)}
        return [await self.link(each) for each in islice(first_in_each.values(), most)], len(first_in_each)

    def _may_read_run(self, owed: Owed) -> bool:
        return owed.run_id in self.readable


async def pending_questions_of(bot: Bot, member: Member) -> PendingQuestions:
    owed, private = await bot.database.read(
        lambda connection: (
            reminders.owed_by(connection, member.id),
            reminders.sent_privately(connection, member.id),
        )
    )
    places = {(each.channel, each.requester) for each in owed}
    seen = {place for place in places if await bot.access.may_read_in(member, *place)}
    readable = {each.run_id for each in owed if (each.channel, each.requester) in seen}
    return PendingQuestions(bot, member, owed, readable, private)


def nearest_deadline_first(owed: Iterable[Owed]) -> list[Owed]:
    return sorted(owed, key=lambda each: each.due_at or math.inf)
