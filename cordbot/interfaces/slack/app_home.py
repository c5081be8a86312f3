"""Gathers one person's App Home and sends it to Slack."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from sqlalchemy import Connection

from cordbot.errors import Rejected
from cordbot.interfaces.slack.bot import OWNER, Bot
from cordbot.interfaces.slack.views import home, waiting
from cordbot.interfaces.slack.views import playbooks as playbook_views
from cordbot.interfaces.slack.views import schedules as schedule_views
from cordbot.interfaces.slack.views.blocks import Block
from cordbot.interfaces.slack.views.rich_text import without_tables
from cordbot.interfaces.slack.waiting import pending_questions_of
from cordbot.messages import HomePage, OutboxRow, OutgoingMessage
from cordbot.records import Owed, RunSummary
from cordbot.services.people import Member
from cordbot.store import playbooks, runs, schedules

# In the overview, of each list but the questions. They get the room that is left.
FIRST_FEW = 5
PAGE = 20


async def compose(bot: Bot, rows: Sequence[OutboxRow[HomePage]]) -> list[OutgoingMessage]:
    row = rows[0]
    if (member := await bot.people.member(row.channel)) and not member.deleted:
        layout = bot.home_layouts.get(member.id)
        if layout is None or not layout.is_same_visit(row.payload):
            layout = waiting.Layout(row.payload)
        layout.page, bot.home_layouts[member.id] = row.payload, layout
        blocks = await _Home(bot, member, row.revision, layout).page(row.payload.part, row.payload.start)
        publish = partial(bot.api.call, "views.publish", user_id=member.id)
        try:
            await publish(view={"type": "home", "blocks": blocks})
        except Rejected:
            # One question's table must not cost its reader the whole page.
            if (plainer := without_tables(blocks)) == blocks:
                raise
            await publish(view={"type": "home", "blocks": plainer})
    return []


@dataclass(frozen=True)
class _Home:
    bot: Bot
    member: Member
    revision: int
    layout: waiting.Layout

    async def page(self, part: str, start: int) -> list[Block]:
        parts: dict[str, Callable[[int, int], Awaitable[home.Listing]]] = {"waiting": self._waiting}
        if self.member.is_full:
            parts |= {"runs": self._runs, "schedules": self._schedules, "playbooks": self._playbooks}
        if part not in parts:
            listings = {name: await load(0, FIRST_FEW) for name, load in parts.items()}
            return home.overview(listings, self.member.is_full)
        listing = await parts[part](start, PAGE)
        if start and not listing.items:
            return await self.page(part, 0)
        return home.part_in_full(part, listing, start)

    async def _waiting(self, start: int, most: int) -> home.Listing:
        pending = await pending_questions_of(self.bot, self.member)
        owed: list[Owed] = sorted(filter(pending.may_see, pending.owed), key=lambda each: each.paused)
        items = {
            each.asked: waiting.answerable(shown, self.member.id, self.revision)
            for each in owed[start : start + most]
            if (shown := await pending.show(each))
        }
        return home.Listing(self.layout.arrange(items, {each.asked for each in owed}), len(owed))

    async def _runs(self, start: int, most: int) -> home.Listing:
        def load(connection: Connection) -> tuple[list[RunSummary], int]:
            whose = connection, OWNER, self.member.id
            return runs.of_person(*whose, start, most), runs.count_of_person(*whose)

        listed, total = await self.bot.database.read(load)
        link = self.bot.installation.link
        return home.Listing([home.run_row(run, link(run.channel or "", run.thread)) for run in listed], total)

    async def _schedules(self, start: int, most: int) -> home.Listing:
        return await self._own(schedules.listed, schedule_views.row, start, most)

    async def _playbooks(self, start: int, most: int) -> home.Listing:
        return await self._own(playbooks.listed, playbook_views.row, start, most)

    async def _own(
        self,
        listed: Callable[[Connection, str], Sequence[Any]],
        row: Callable[[Any, Member], list[Block]],
        start: int,
        most: int,
    ) -> home.Listing:
        own = await self.bot.database.read(lambda connection: listed(connection, self.member.id))
        return home.Listing([row(each, self.member) for each in own[start : start + most]], len(own))
