"""Checks that the people who are asked can see their question, and finds a way to those who cannot."""

import hashlib
from collections.abc import Sequence

from cordbot.engine.announcements import question_key
from cordbot.interfaces.slack.delivery.parcels import RenderedMessage, as_rows, asked_in
from cordbot.interfaces.slack.dependencies import Bot
from cordbot.interfaces.slack.private_replies import prerendered
from cordbot.interfaces.slack.views import handing_over, replies, words
from cordbot.interfaces.slack.views.blocks import Message, context
from cordbot.interfaces.slack.views.questions import MAX_MENTIONS
from cordbot.outbox_payloads import AudienceCheck, OutboxRow, OutgoingMessage, OutOfReach, Reassignment
from cordbot.services.questions import reach_key, still_owing
from cordbot.services.reminders import requester_left
from cordbot.tree.model import Node, Person
from cordbot.tree.tree import Tree

MAX_PROMPTS = 10


async def check(bot: Bot, rows: Sequence[OutboxRow[AudienceCheck]]) -> RenderedMessage:
    """There is such a row whenever a question gets new assignees."""
    row = rows[0]
    await bot.services.availability.cover(asked_in(row), is_posted=True)
    tree, node = await bot.services.outbox.subject(row)
    run, owing = tree.run, [person.id for person in still_owing(node, row.epoch)]
    has_left = run.requester.id in owing and not await bot.services.access.requester_may_read(run)
    return [
        *(requester_left(run) if has_left else []),
        *await _for_the_others(bot, row, tree, node),
    ]


async def absence_begun(bot: Bot, rows: Sequence[OutboxRow]) -> RenderedMessage:
    await bot.services.availability.cover_all(rows[0].channel)
    return []


async def _for_the_others(
    bot: Bot, row: OutboxRow[AudienceCheck], tree: Tree, node: Node
) -> list[OutgoingMessage]:
    run, owing = tree.run, still_owing(node, row.epoch)
    others = [person for person in owing if person.id != run.requester.id]
    if not (others and run.place and node.question):
        return []
    members = {each.id: each for each in await bot.people.several([each.id for each in others], fresh=True)}
    gone = {person.id: f"{person.name} is not known here." for person in others if person.id not in members}
    gone |= {member.id: member.cannot_answer for member in members.values() if member.cannot_answer}
    is_hopeless = len(gone) == len(owing) and not node.question.anyone
    if is_hopeless and await bot.services.outbox.mark_undeliverable(row, " ".join(gone.values())):
        return []
    outside = await bot.people.outside(run.place.channel, set(members))
    pointers, prompts = [], []
    for person in others:
        if person.id in gone:
            prompts.append(_prompt(row, person, gone[person.id], may_send=False))
        elif person.id not in outside:
            continue
        elif await bot.people.may_browse(members[person.id], run.place.channel):
            pointers.append(_pointer(bot, tree, row, person))
        else:
            prompts.append(
                _prompt(row, person, f"{person.name} cannot see this conversation.", may_send=True)
            )
    if (more := len(prompts) - MAX_PROMPTS) > 0:
        rest = replies.brief(f"👀 {more} more of those asked in {node.ref} cannot see it either.")
        prompts[MAX_PROMPTS:] = as_rows(row, [rest])
    present = {person.id for person in owing} - outside - gone.keys()
    return [*_beyond_the_mentions(row, node, present), *pointers, *prompts]


def _beyond_the_mentions(
    row: OutboxRow[AudienceCheck], node: Node, present: set[str]
) -> list[OutgoingMessage]:
    """When a question starts, or starts again with its backup, calls those whom one message leaves out."""
    if not node.question or row.payload.at != node.started_at:
        return []
    calls = []
    # Counted among all who were asked, since each early answer moves the rest of `missing` up.
    for start in range(MAX_MENTIONS, len(node.question.assignees), MAX_MENTIONS):
        lot = node.question.assignees[start : start + MAX_MENTIONS]
        if called := [person for person in lot if person.id in present]:
            # Questions that become ready together call the same people once.
            whom = hashlib.sha256(" ".join(person.id for person in lot).encode()).hexdigest()[:16]
            key, message = (
                f"{row.run_id}:called:{node.started_at}:{whom}",
                handing_over.also_asked(node, called),
            )
            calls.append(OutgoingMessage(key, row.channel, prerendered(message), row.run_id))
    return calls


async def out_of_reach(bot: Bot, rows: Sequence[OutboxRow[OutOfReach]]) -> RenderedMessage:
    row, person = rows[0], rows[0].payload.person
    tree, node = await bot.services.outbox.subject(row)
    if await bot.services.outbox.private_text(row, person.id):
        outcome = f"✉️ Sent to {words.name(person)} privately."
    elif row.payload.invited:
        outcome = f"👋 {words.name(person)} can see this conversation now."
    elif all(each.id != person.id for each in still_owing(node, row.epoch)):
        outcome = f"{words.name(person)} could not see this conversation, and is no longer awaited."
    else:
        return handing_over.out_of_reach(
            tree, node, person, row.payload.why, row.payload.may_send, row.revision
        )
    return Message(outcome, [context(outcome)]) if row.message_ts else []


async def reassigned(bot: Bot, rows: Sequence[OutboxRow[Reassignment]]) -> RenderedMessage:
    row = rows[0]
    _, node = await bot.services.outbox.subject(row)
    if not (owing := still_owing(node, row.epoch)):
        return []
    # The first release's rows name nobody, and mean whoever is listed last. A backup replaces all who owe.
    to = row.payload.to or (owing[-1].id if row.payload.by else None)
    if not (newcomers := [each for each in owing if to in (None, each.id)]):
        return []
    return handing_over.reassigned(node, row.payload.text, newcomers[:MAX_MENTIONS])


def _prompt(row: OutboxRow, person: Person, why: str, may_send: bool) -> OutgoingMessage:
    assert row.run_id and row.node_id is not None and row.epoch is not None
    about = row.run_id, row.node_id, row.epoch
    payload = OutOfReach(person=person, why=why, may_send=may_send)
    return OutgoingMessage(reach_key(*about, person.id), row.channel, payload, *about, question_key(*about))


def _pointer(bot: Bot, tree: Tree, row: OutboxRow, person: Person) -> OutgoingMessage:
    assert tree.run.place
    channel, thread = tree.run.place.channel, tree.run.place.thread
    message = replies.pointer(tree, channel, bot.installation.link(channel, thread))
    key = f"{row.run_id}:pointer:{row.node_id}:{row.epoch}:{person.id}"
    return OutgoingMessage(key, person.id, prerendered(message), row.run_id)
