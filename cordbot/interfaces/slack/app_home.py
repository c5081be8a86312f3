"""Gathers one person's App Home and sends it to Slack."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial

from cordbot.errors import Rejected
from cordbot.interfaces.slack.dependencies import Bot
from cordbot.interfaces.slack.views import administration, home, pending_questions
from cordbot.interfaces.slack.views import playbooks as playbook_views
from cordbot.interfaces.slack.views import schedules as schedule_views
from cordbot.interfaces.slack.views.blocks import Block
from cordbot.interfaces.slack.views.rich_text import without_tables
from cordbot.outbox_payloads import HomePage, OutboxRow, OutgoingMessage
from cordbot.records import Owed
from cordbot.services.administration import is_admin
from cordbot.services.reminders import PendingQuestion, PendingQuestions
from cordbot.services.workspace import Member

# The overview shows this many of each list.
FIRST_FEW = 5
PAGE = 20


async def compose(bot: Bot, rows: Sequence[OutboxRow[HomePage]]) -> list[OutgoingMessage]:
    row = rows[0]
    if (member := await bot.people.member(row.channel)) and not member.deleted:
        layout = bot.home_layouts.get(member.id)
        if layout is None or not layout.is_same_visit(row.payload):
            layout = pending_questions.Layout(row.payload)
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
    layout: pending_questions.Layout

    async def page(self, part: str, start: int) -> list[Block]:
        parts: dict[str, Callable[[int, int], Awaitable[home.Listing]]] = {"waiting": self._waiting}
        if self.member.is_full:
            parts |= {"runs": self._runs, "schedules": self._schedules, "playbooks": self._playbooks}
        if part not in parts:
            listings = {name: await load(0, FIRST_FEW) for name, load in parts.items()}
            for_admins = administration.home_section() if is_admin(self.member) else []
            return home.overview(listings, self.member.is_full, for_admins)
        listing = await parts[part](start, PAGE)
        if start and not listing.items:
            return await self.page(part, 0)
        return home.part_in_full(part, listing, start)

    async def _waiting(self, start: int, limit: int) -> home.Listing:
        pending = await self.bot.services.reminders.pending_for(self.member)
        owed: list[Owed] = sorted(filter(pending.may_see, pending.owed), key=lambda each: each.paused)
        items = {
            each.asked: pending_questions.answerable(
                await linked(self.bot, pending, shown), self.member.id, self.revision
            )
            for each in owed[start : start + limit]
            if (shown := await pending.show(each))
        }
        return home.Listing(self.layout.arrange(items, {each.asked for each in owed}), len(owed))

    async def _runs(self, start: int, limit: int) -> home.Listing:
        runs, person = self.bot.services.runs, self.member.id
        listed, total = await runs.page_of(person, start, limit), await runs.count_of(person)
        link = self.bot.installation.link
        return home.Listing([home.run_row(run, link(run.channel or "", run.thread)) for run in listed], total)

    async def _schedules(self, start: int, limit: int) -> home.Listing:
        own = await self.bot.services.schedules.listed(self.member)
        return home.Listing([schedule_views.row(each, self.member) for each in own[start:][:limit]], len(own))

    async def _playbooks(self, start: int, limit: int) -> home.Listing:
        own = await self.bot.services.playbooks.listed(self.member)
        return home.Listing([playbook_views.row(each, self.member) for each in own[start:][:limit]], len(own))


async def linked(
    bot: Bot, pending: PendingQuestions, question: PendingQuestion
) -> pending_questions.LinkedQuestion:
    return pending_questions.LinkedQuestion(**vars(question), url=await _link(bot, pending, question.owed))


async def _link(bot: Bot, pending: PendingQuestions, owed: Owed) -> str:
    """Returns a link to the message in which they can answer."""
    ts = await pending.message_id(owed)
    if not pending.may_read_run(owed):
        return bot.installation.link(await bot.people.dm(pending.member.id), ts)
    in_thread = f"?thread_ts={owed.thread}&amp;cid={owed.channel}" if ts and owed.thread else ""
    return bot.installation.link(owed.channel, ts or owed.thread) + in_thread


async def waiting_threads(bot: Bot, member: Member, limit: int) -> tuple[list[str], int]:
    """Returns links into the first runs that wait on them, and how many do."""
    pending = await bot.services.reminders.pending_for(member)
    firsts = [*{each.run_id: each for each in reversed(pending.owed) if pending.may_see(each)}.values()]
    return [await _link(bot, pending, each) for each in firsts[:limit]], len(firsts)
