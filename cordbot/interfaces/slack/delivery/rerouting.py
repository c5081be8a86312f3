"""When a run's conversation is lost or no longer safe to post in, it goes on in its requester's DM."""

from collections.abc import Sequence

from cordbot.errors import Rejected
from cordbot.interfaces.slack import private_replies
from cordbot.interfaces.slack.delivery.kinds import KINDS
from cordbot.interfaces.slack.dependencies import Bot
from cordbot.interfaces.slack.people import CANNOT_POST, is_dm, is_user_id
from cordbot.interfaces.slack.views import replies
from cordbot.interfaces.slack.views.blocks import Ref
from cordbot.outbox_payloads import OutboxRow, OutgoingMessage, ReplyTarget
from cordbot.services.access import GUEST_JOINED, MUST_NOT_POST
from cordbot.tree.model import Place
from cordbot.tree.tree import Tree

THREAD_GONE = "thread_not_found"
REASONS = CANNOT_POST | MUST_NOT_POST | {THREAD_GONE: "The message that began its thread was deleted."}


async def reroute(bot: Bot, rows: Sequence[OutboxRow], code: str, lost: Place | None) -> bool:
    """`lost` is where the rows were refused. Returns False if they can neither move nor wait."""
    row, outbox = rows[0], bot.services.outbox
    if code not in REASONS or row.run_id is None or is_user_id(row.channel):
        return False
    tree, _ = await outbox.subject(row)
    # Nobody needs to hear of an edit to a run that is over.
    is_late_edit = tree.finished and row.message_ts
    # Who was there a minute ago is no proof of who may read the run now.
    bot.people.forget(row.channel)
    if not (is_dm(row.channel) or await _cord_can_see(bot, row.channel)):
        await outbox.park(rows, [] if is_late_edit else _shut_out(row, tree))
        return True
    dm = await outbox.refuge(tree.run)
    if dm is None or is_late_edit or (dm == row.channel and code != THREAD_GONE):
        return False
    told = replies.moved(row.channel, REASONS[code], _unseen_goal(row, tree))
    notices = [private_replies.notice(ReplyTarget(tree.run.requester.id), message) for message in told]
    # Neither a deleted thread nor a guest hinders the next run in that channel.
    await outbox.move_run(
        row, lost, dm, notices, None if code in (THREAD_GONE, GUEST_JOINED) else REASONS[code]
    )
    return True


async def _cord_can_see(bot: Bot, channel: str) -> bool:
    try:
        return bool(await bot.people.channel(channel, fresh=True))
    except Rejected:
        return False


def _shut_out(row: OutboxRow, tree: Tree) -> list[OutgoingMessage]:
    """Cord cannot tell whether the requester is still there, so they get nothing but their own words."""
    run = tree.run
    told = replies.shut_out(row.channel, None if tree.finished else Ref(run.id), _unseen_goal(row, tree))
    return [
        OutgoingMessage(f"{run.id}:shut-out:{number}", run.requester.id, payload, run.id)
        for number, payload in enumerate(map(private_replies.prerendered, told))
    ]


def _unseen_goal(row: OutboxRow, tree: Tree) -> str:
    """The card shortens a long goal, and its author may have no other copy."""
    return tree.root.goal if row.kind == "card" and not row.sent_revision else ""


async def delivery_failure_notice(bot: Bot, row: OutboxRow, code: str) -> list[OutgoingMessage]:
    """Tells the requester of a message that they are counting on, and that Slack will never take."""
    if not (KINDS[row.kind].vital and row.run_id and row.message_ts is None):
        return []
    run = (await bot.services.runs.view(row.run_id)).run
    what = KINDS[row.kind].vital.format(node=row.node_id)
    text = f"Slack refused to deliver {what} of run {run.id} ({code}). Details, on the run's card, has it."
    return [private_replies.notice(ReplyTarget(run.requester.id), replies.told(text)[0])]
