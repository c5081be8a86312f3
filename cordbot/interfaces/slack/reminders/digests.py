"""One digest a working day for each person. It is decided when it is sent, so it is never late or stale."""

import secrets
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from cordbot.interfaces.slack import private_replies
from cordbot.interfaces.slack.bot import Bot
from cordbot.interfaces.slack.reminders import hours
from cordbot.interfaces.slack.views import waiting as views
from cordbot.interfaces.slack.views.blocks import Message
from cordbot.interfaces.slack.waiting import PendingQuestions, nearest_deadline_first, pending_questions_of
from cordbot.messages import DigestDue, OutboxRow, OutgoingMessage
from cordbot.records import Asked, Owed, Reminder
from cordbot.services.people import Member
from cordbot.store import outbox, reminders
from cordbot.store.database import Transaction

FIRST_AFTER = 4 * 3_600
MAX_REMINDERS = 3
PEOPLE_AT_ONCE = 100


async def expect_answers(bot: Bot, asked: Asked, people: Sequence[str]) -> None:
    due_at = bot.clock.now() + FIRST_AFTER

    def record(transaction: Transaction) -> None:
        reminders.add(transaction.connection, asked, people, due_at)
        transaction.signal("timers")

    if people:
        await bot.database.write(record)


async def queue_due(bot: Bot, now: float) -> float | None:
    def claim(transaction: Transaction) -> None:
        bot.database.lock(transaction, "reminders")
        for person in reminders.claim(transaction.connection, now, PEOPLE_AT_ONCE):
            outbox.queue(
                transaction, OutgoingMessage(f"reminder:{secrets.token_hex(8)}", person, DigestDue())
            )

    due_at = await bot.database.read(reminders.next_due)
    if due_at is not None and due_at <= now:
        await bot.database.write(claim)
    return due_at


async def compose(bot: Bot, rows: Sequence[OutboxRow]) -> Message | list[OutgoingMessage]:
    digest, person = rows[0].key, rows[0].channel
    stored = await bot.database.read(lambda connection: reminders.of(connection, person))
    # An earlier try at this digest is taken back.
    own = {
        asked: Reminder(None, each.sent - 1) if each.digest == digest else each
        for asked, each in stored.items()
    }
    due = {asked: each for asked, each in own.items() if each.due_at is None}
    if not due:
        return []
    member = await bot.people.member(person, fresh=True) or Member(person, person, deleted=True)
    pending, now = await pending_questions_of(bot, member), bot.clock.now()
    owed = {each.asked: each for each in pending.owed if each.asked in own}
    if not member.deleted and (later := await hours.free_from(bot, member, now)) > now:
        await _save(bot, person, {asked: replace(each, due_at=later) for asked, each in due.items()})
        return []
    live = [each for each in owed.values() if not each.paused]
    if not any(each.asked in due for each in live):
        live = []
    spent = [each for each in live if member.deleted or own[each.asked].sent >= MAX_REMINDERS]
    going = [each for each in live if not member.deleted and own[each.asked].sent < MAX_REMINDERS]
    tomorrow = hours.next_morning(now, member.timezone)
    changes = {
        asked: replace(each, due_at=tomorrow) if asked in owed else None for asked, each in due.items()
    }
    changes |= {each.asked: Reminder(tomorrow, own[each.asked].sent + 1, digest) for each in going}
    changes |= {each.asked: None for each in spent}
    visible = nearest_deadline_first(filter(pending.may_see, going))
    shown = [found for each in visible[: views.MAX_IN_A_DIGEST] if (found := await pending.show(each))]
    await _save(
        bot, person, changes, [*await _left_behind(pending, going), *await _giving_up(pending, spent)]
    )
    return views.digest(shown, len(visible), person) if shown else []


async def _left_behind(pending: PendingQuestions, owed: Sequence[Owed]) -> list[OutgoingMessage]:
    """Slack does not say when a requester is put out of their run's channel, so this is when it shows."""
    lost = {each.run_id for each in owed if each.requester == pending.member.id and not pending.may_see(each)}
    runs = [(await pending.bot.engine.view(run_id)).run for run_id in sorted(lost)]
    return [message for run in runs for message in private_replies.requester_left(run)]


async def _giving_up(pending: PendingQuestions, spent: Sequence[Owed]) -> list[OutgoingMessage]:
    """One message to the requester of each run."""
    bot, member, messages = pending.bot, pending.member, []
    by_run = defaultdict(list)
    for each in spent:
        by_run[each.run_id].append(each)
    for run_id, owed in by_run.items():
        tree, first = await bot.engine.view(run_id), owed[0]
        nodes = tree.each(each.node_id for each in owed)
        if member.deleted:
            why = "Their account is deactivated."
        elif pending.may_see(first):
            why = f"{MAX_REMINDERS} reminders went unanswered."
        else:
            why = "They cannot see that conversation."
        url = bot.installation.link(first.channel, first.thread)
        shown = nodes if await bot.access.requester_may_read(tree.run) else []
        message = views.unanswered(tree, shown, member.person, why, url)
        # The same for all of a question's assignees, until it is handed to someone new.
        assert nodes[0].question
        key = f"{run_id}:unanswered:{first.node_id}:{first.epoch}:{nodes[0].question.assignees[-1].id}"
        messages.append(OutgoingMessage(key, first.requester, private_replies.prerendered(message), run_id))
    return messages


async def _save(
    bot: Bot, person: str, changes: dict[Asked, Reminder | None], messages: Sequence[OutgoingMessage] = ()
) -> None:
    def record(transaction: Transaction) -> None:
        reminders.save(transaction.connection, person, changes)
        transaction.signal("timers")
        if messages:
            outbox.queue(transaction, *messages)

    await bot.database.write(record)
