"""Draws rows of the outbox as messages, each from its run as that stands now."""

from collections.abc import Sequence
from dataclasses import replace

from cordbot.engine.announcements import question_key
from cordbot.interfaces.slack import app_home
from cordbot.interfaces.slack.delivery.parcels import (
    EphemeralMessage,
    RenderedMessage,
    Upload,
    as_rows,
    asked_in,
)
from cordbot.interfaces.slack.dependencies import Bot
from cordbot.interfaces.slack.views import (
    card,
    finals,
    handing_over,
    pending_questions,
    questions,
    replies,
    results,
)
from cordbot.interfaces.slack.views import playbooks as playbook_views
from cordbot.interfaces.slack.views import schedules as schedule_views
from cordbot.interfaces.slack.views.blocks import Message, Ref
from cordbot.interfaces.slack.views.text import line
from cordbot.outbox_payloads import (
    AgentMessage,
    DigestDue,
    FinalAnswer,
    FullReport,
    MadeFile,
    OutboxRow,
    PlainNotice,
    PlaybookChanged,
    Prerendered,
    PrivateQuestion,
    PrivateReply,
    RemindersStopped,
    ScheduleChanged,
    ScheduleOrphaned,
    SkippedMessages,
)
from cordbot.records import File
from cordbot.tree.model import Node
from cordbot.tree.tree import Tree


async def run_card(bot: Bot, rows: Sequence[OutboxRow]) -> RenderedMessage:
    row = rows[0]
    tree, _ = await bot.services.outbox.subject(row)
    assert tree.run.place
    await bot.services.outbox.refresh_homes(tree.run.requester.id)
    thread = tree.run.place.thread
    if tree.finished and thread and row.sent_revision and not row.message_ts:
        return []  # Someone has tidied it away.
    scheduled = await bot.services.scheduler.started(tree.run.id)
    return card.card(tree, thread in (None, row.message_ts), scheduled)


async def question(bot: Bot, rows: Sequence[OutboxRow]) -> RenderedMessage:
    row = rows[0]
    if row.message_ts is None:  # So that it calls the delegates, and not those who are away.
        await bot.services.availability.cover(asked_in(row), is_posted=False)
    tree, node = await _with_offer_checked(bot, row)
    assert node.question
    if row.message_ts:
        await bot.services.reminders.refresh(asked_in(row), node)
    await bot.services.outbox.refresh_homes(*(each.id for each in node.question.assignees))
    current = node.epoch == row.epoch and not node.superseded
    if row.message_ts is None and not (current and node.awaits_people):
        return []
    if current:
        return questions.question_message(tree, node, row.revision, is_edit=row.message_ts is not None)
    own = await bot.services.outbox.events(row)
    answers = {each.by and each.by.id: each for each in own if each.kind == "answered"}
    # A retry may have reworded the question since. The answers belong under what their authors saw.
    asked = next((each.text for each in own if each.kind == "withdrawn"), "") or node.goal
    return questions.withdrawn(
        replace(node, goal=asked), list(answers.values()), Ref(tree.run.id, node.id, row.epoch or 0)
    )


async def _with_offer_checked(bot: Bot, row: OutboxRow) -> tuple[Tree, Node]:
    run_id, node_id, _ = asked_in(row)
    tree = await bot.services.recall.with_offer_checked(run_id, node_id)
    return tree, tree[node_id]


async def private(bot: Bot, rows: Sequence[OutboxRow[PrivateQuestion]]) -> RenderedMessage:
    row = rows[0]
    await bot.services.outbox.refresh_homes(row.channel)
    tree, node = await _with_offer_checked(bot, row)
    return handing_over.private_question(
        tree, tree.asked(node.id), row.epoch or 0, row.channel, row.payload.text
    )


async def step_results(bot: Bot, rows: Sequence[OutboxRow]) -> RenderedMessage:
    tree, _ = await bot.services.outbox.subject(rows[0])
    # Results would bury an open question. The card's Details has them.
    is_quiet = any(node.awaits_people for node in tree.each(tree.alive)) or await _is_quiet(bot, rows[0])
    ended = {
        node.id: node
        for row in rows
        if _still_stands(row, node := tree[row.node_id or 0])
        if node.status == "failed" or not is_quiet
    }
    unseen = [node for node in ended.values() if not await _shown_by_a_question(bot, tree, node)]
    return results.results(tree, unseen) if unseen else []


async def amended_results(bot: Bot, row: OutboxRow) -> Message:
    tree, _ = await bot.services.outbox.subject(row)
    rows = await bot.services.outbox.in_one_message(row)
    nodes = {node.id: node for node in tree.each(each.node_id or 0 for each in rows)}
    standing = {each.node_id for each in rows if _still_stands(each, nodes[each.node_id or 0])}
    is_quiet = await _is_quiet(bot, row)
    shown = [
        node for node in nodes.values() if node.id not in standing or node.status == "failed" or not is_quiet
    ]
    return results.results(tree, shown, replaced=nodes.keys() - standing)


def _still_stands(row: OutboxRow, node: Node) -> bool:
    return node.epoch == row.epoch and not (node.is_open or node.superseded)


async def _shown_by_a_question(bot: Bot, tree: Tree, node: Node) -> bool:
    keys = [
        question_key(tree.run.id, asked.id, asked.epoch)
        for asked in tree.dependents(node)
        if asked.question and any(each.id == node.id for each in questions.shown_with(tree, asked))
    ]
    return any([await bot.services.outbox.is_posted(key) for key in keys])


async def said(bot: Bot, rows: Sequence[OutboxRow[AgentMessage]]) -> RenderedMessage:
    parts = results.in_parts(rows[0].payload.text)
    return parts[0] if len(parts) == 1 else as_rows(rows[0], parts)


async def made_file(bot: Bot, rows: Sequence[OutboxRow[MadeFile]]) -> RenderedMessage:
    row, name = rows[0], rows[0].payload.name
    tree, node = await bot.services.outbox.subject(row)
    if await _is_quiet(bot, row) and not tree.finished and not _awaits_a_reader(tree, node.id):
        return []
    file = await bot.services.outbox.file(row)
    if file is None or not file.data:
        return []
    sorry = f"📎 {node.ref} made {line(name, 200)}, but this workspace does not let Cord upload files."
    return Upload(file, f"📎 From {node.ref}", lambda: [replies.brief(sorry)])


async def report(bot: Bot, rows: Sequence[OutboxRow[FullReport]]) -> RenderedMessage:
    tree, _ = await bot.services.outbox.subject(rows[0])
    if not finals.needs_report(tree):
        return []
    tree = await bot.services.recall.with_sources_checked(tree)
    if not _is_the_ending(tree, rows[0]):
        return []
    text = finals.report(tree)
    file = File(finals.REPORT_NAME, "text/markdown", text.encode())
    return Upload(file, "📎 The full report", lambda: results.in_parts(text))


async def draft(bot: Bot, rows: Sequence[OutboxRow]) -> RenderedMessage:
    row = rows[0]
    if await _is_quiet(bot, row):
        return []
    tree, _ = await bot.services.outbox.subject(row)
    is_here = tree.run.place and tree.run.place.channel == row.channel
    return finals.draft(tree.root.draft) if tree.root.draft and is_here else []


async def final(bot: Bot, rows: Sequence[OutboxRow[FinalAnswer]]) -> RenderedMessage:
    tree, _ = await bot.services.outbox.subject(rows[0])
    tree = await bot.services.recall.with_sources_checked(tree)
    return finals.message(tree) if _is_the_ending(tree, rows[0]) else []


async def replaced_final(_: Bot, row: OutboxRow[FinalAnswer]) -> Message:
    return finals.replaced(row.payload.text, row.payload.why)


async def prerendered(bot: Bot, rows: Sequence[OutboxRow[Prerendered]]) -> RenderedMessage:
    return Message(rows[0].payload.text, rows[0].payload.blocks)


async def notice(bot: Bot, rows: Sequence[OutboxRow[PrivateReply]]) -> RenderedMessage:
    reply = rows[0].payload
    return EphemeralMessage(reply.to, Message(reply.message.text, reply.message.blocks))


async def plain_notice(bot: Bot, rows: Sequence[OutboxRow[PlainNotice]]) -> RenderedMessage:
    parts = replies.told(rows[0].payload.text, rows[0].payload.typed)
    return parts[0] if len(parts) == 1 else as_rows(rows[0], parts)


async def reminder(bot: Bot, rows: Sequence[OutboxRow[DigestDue]]) -> RenderedMessage:
    row = rows[0]
    if not (due := await bot.services.reminders.digest(row)):
        return []
    shown = [await app_home.linked(bot, due.pending, each) if each else None for each in due.shown]
    return pending_questions.reminder(shown, due.post, row.channel)


async def reminders_stopped(bot: Bot, rows: Sequence[OutboxRow[RemindersStopped]]) -> RenderedMessage:
    tree, _ = await bot.services.outbox.subject(rows[0])
    stopped, place = rows[0].payload, tree.run.place
    assert place
    url = bot.installation.link(place.channel, place.thread)
    return pending_questions.unanswered(tree, tree.each(stopped.node_ids), stopped.person, stopped.why, url)


async def requester_left(bot: Bot, rows: Sequence[OutboxRow]) -> RenderedMessage:
    tree, _ = await bot.services.outbox.subject(rows[0])
    for_the_thread, for_them = replies.requester_left(tree.run.requester)
    return for_them if rows[0].channel == tree.run.requester.id else for_the_thread


async def schedule_changed(bot: Bot, rows: Sequence[OutboxRow[ScheduleChanged]]) -> RenderedMessage:
    return schedule_views.changed_for_owner(rows[0].payload.schedule, rows[0].payload.by)


async def schedule_orphaned(bot: Bot, rows: Sequence[OutboxRow[ScheduleOrphaned]]) -> RenderedMessage:
    return schedule_views.orphaned(rows[0].payload.schedule, rows[0].payload.owner)


async def skipped(bot: Bot, rows: Sequence[OutboxRow[SkippedMessages]]) -> RenderedMessage:
    row = rows[0]
    if not (trigger := await bot.services.triggers.to_list_skipped(row.channel, row.payload.trigger)):
        return []
    recent = (each for each in reversed(trigger.skipped) if each.at >= row.payload.since)
    listed = [(each, bot.installation.link(trigger.channel, each.thread)) for each in recent]
    return schedule_views.skipped(trigger, listed) if listed or row.message_ts else []


async def playbook_changed(bot: Bot, rows: Sequence[OutboxRow[PlaybookChanged]]) -> RenderedMessage:
    change = rows[0].payload
    lead = f"{change.by} {'deleted' if change.deleted else 'edited'} your playbook “{change.before.name}”."
    return as_rows(rows[0], playbook_views.given_back(lead, change.before))


async def _is_quiet(bot: Bot, row: OutboxRow) -> bool:
    return await bot.services.runs.is_quiet_in(row.channel)


def _awaits_a_reader(tree: Tree, node_id: int) -> bool:
    return any(each.question for each in tree.dependents(tree[node_id]))


def _is_the_ending(tree: Tree, row: OutboxRow[FullReport | FinalAnswer]) -> bool:
    """A redo may have opened the run again since."""
    return tree.finished and row.epoch is not None and tree.root.ended_at == row.payload.at
