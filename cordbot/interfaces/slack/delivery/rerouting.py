"""When a run's conversation is lost or no longer safe to post in, it goes on in its requester's DM."""

from collections.abc import Sequence
from functools import partial

from cordbot.engine.engine import Command
from cordbot.errors import Rejected
from cordbot.interfaces.slack import private_replies
from cordbot.interfaces.slack.bot import Bot
from cordbot.interfaces.slack.delivery.kinds import KINDS
from cordbot.interfaces.slack.people import CANNOT_POST, is_dm, is_user_id
from cordbot.interfaces.slack.private_replies import ReplyTarget
from cordbot.interfaces.slack.views import replies
from cordbot.interfaces.slack.views.blocks import Ref
from cordbot.messages import AudienceCheck, OutboxRow, OutgoingMessage
from cordbot.services.access import GUEST_JOINED, MUST_NOT_POST
from cordbot.store import outbox
from cordbot.store.database import Transaction
from cordbot.tree.model import Place
from cordbot.tree.tree import Tree

THREAD_GONE = "thread_not_found"
REASONS = CANNOT_POST | MUST_NOT_POST | {THREAD_GONE: "The message that began its thread was deleted."}


async def reroute(bot: Bot, rows: Sequence[OutboxRow], code: str, lost: Place | None) -> bool:
    """`lost` is where the rows were refused. False if they can neither move nor wait."""
    row = rows[0]
    if code not in REASONS or row.run_id is None or is_user_id(row.channel):
        return False
    tree = await bot.engine.view(row.run_id)
    # Who was there a minute ago is no proof of who may read the run now.
    bot.people.forget(row.channel)
    if is_dm(row.channel) or await _cord_can_see(bot, row.channel):
        return await _move(bot, row, tree, code, lost)
    await bot.database.write(partial(_wait_for_invitation, rows, tree))
    return True


async def _cord_can_see(bot: Bot, channel: str) -> bool:
    try:
        return bool(await bot.people.channel(channel, fresh=True))
    except Rejected:
        return False


def _wait_for_invitation(rows: Sequence[OutboxRow], tree: Tree, transaction: Transaction) -> None:
    """Cord cannot tell whether the requester is still there, so they get nothing but their own words."""
    row, run = rows[0], tree.run
    outbox.park(transaction, rows)
    if tree.finished and row.message_ts:
        return  # Nobody needs to hear of an edit to what is over.
    told = replies.shut_out(row.channel, None if tree.finished else Ref(run.id), _unseen_goal(row, tree))
    for number, message in enumerate(told):
        key = f"{run.id}:shut-out:{number}"
        outbox.queue(
            transaction, OutgoingMessage(key, run.requester.id, private_replies.prerendered(message), run.id)
        )


def _unseen_goal(row: OutboxRow, tree: Tree) -> str:
    """The card shortens a long goal, and its author may have no other copy."""
    return tree.root.goal if row.kind == "card" and not row.sent_revision else ""


async def _move(bot: Bot, row: OutboxRow, tree: Tree, code: str, lost: Place | None) -> bool:
    requester = tree.run.requester.id
    try:
        if not await bot.access.requester_may_read(tree.run):
            return False
        dm = await bot.people.dm(requester)
    except Rejected:
        return False
    if (tree.finished and row.message_ts) or (dm == row.channel and code != THREAD_GONE):
        return False

    def move(command: Command) -> None:
        tree, transaction = command.tree, command.transaction
        if tree.run.place != lost:
            return  # Another of its messages has moved it meanwhile.
        tree.change_run(place=Place(dm), moved_from=tree.run.places)
        editable = [name for name, kind in KINDS.items() if kind.editable]
        outbox.move(transaction, tree.run.id, row.channel, dm, editable)
        told = replies.moved(row.channel, REASONS[code], _unseen_goal(row, tree))
        private_replies.tell_within(transaction, ReplyTarget(requester), *told)
        if code not in (THREAD_GONE, GUEST_JOINED):  # Those do not hinder its next run.
            bot.services.schedules.pause_after_lost_run(transaction, row.channel, tree.run.id, REASONS[code])
        for node in tree.each(tree.alive):
            if node.awaits_people:
                key = f"{tree.run.id}:audience:{dm}:{node.id}:{node.epoch}"
                outbox.queue(
                    transaction, OutgoingMessage(key, dm, AudienceCheck(), tree.run.id, node.id, node.epoch)
                )

    await bot.engine.command(tree.run.id, move)
    return True


async def delivery_failure_notice(bot: Bot, row: OutboxRow, code: str) -> list[OutgoingMessage]:
    """Tells the requester of a message that they are counting on, and that Slack will never take."""
    if not (KINDS[row.kind].vital and row.run_id and row.message_ts is None):
        return []
    run = (await bot.engine.view(row.run_id)).run
    what = KINDS[row.kind].vital.format(node=row.node_id)
    text = f"Slack refused to deliver {what} of run {run.id} ({code}). Details, on the run's card, has it."
    return [private_replies.notice(ReplyTarget(run.requester.id), replies.told(text)[0])]
