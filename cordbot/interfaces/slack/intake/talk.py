"""What a message means: a subcommand, a note to a live run, a new run, or perhaps an answer."""

from cordbot.errors import Refused
from cordbot.interfaces.slack import private_replies
from cordbot.interfaces.slack.intake import notes, offers, starting, subcommands
from cordbot.interfaces.slack.requests import Addressed, Overheard, Task
from cordbot.interfaces.slack.views import replies
from cordbot.messages import OutgoingMessage
from cordbot.records import RunSummary


async def addressed(task: Task[Addressed]) -> None:
    request = task.request
    may_be_command = not request.no_command
    if offered := await offers.under_private_question(task):
        return await _finish_with(task, offered)
    if may_be_command and await subcommands.carry_out(task):
        return None
    here = await task.runs_in_thread()
    if live := _live_runs(request.user, [run for run in here if request.run in (None, run.id)]):
        tree = await task.bot.services.runs.view(live[0].id)
        # In a DM every reply is a note, so one that was meant as an answer gets its offer too.
        offered = offers.in_thread(task, tree) if request.direct else []
        if may_be_command and not offered and await subcommands.catch_slip(task, as_note=True):
            return None
        return await notes.note(task, offered, live)
    if request.run:
        raise Refused("That run has ended, so it was not told.")
    if not here and (offered := await offers.answer_or_goal(task)):
        return await _finish_with(task, offered)
    if may_be_command and await subcommands.catch_slip(task):
        return None
    return await starting.start(task)


async def overheard(task: Task[Overheard]) -> None:
    trees = [
        await task.bot.services.runs.view(run.id)
        for run in _live_runs(task.request.user, await task.runs_in_thread())
    ]
    offered = [offer for tree in trees for offer in offers.in_thread(task, tree)]
    if trees and not offered and task.request.user == (tree := trees[0]).run.requester.id:
        offer = replies.note_offer(tree, task.item.key)
        offered = [private_replies.notice(task.reply_target, offer, f"{tree.run.id}:note-offer", tree.run.id)]
    await _finish_with(task, offered)


def _live_runs(author: str, here: list[RunSummary]) -> list[RunSummary]:
    """Returns the author's own first, and then the newest."""
    return sorted((run for run in here if not run.finished), key=lambda run: run.requester != author)


async def _finish_with(task: Task, offered: list[OutgoingMessage]) -> None:
    """An offer's button needs the reply's text later."""
    await task.bot.services.inbox.finish(task.receipt(offers=offered, keep=bool(offered)))
