"""What a message means: a subcommand, a note to a live run, a new run, or perhaps an answer."""

from cordbot.engine.engine import Command
from cordbot.engine.starting import add_file
from cordbot.slack import access, notices, reading
from cordbot.slack.intake import offers, starting, subcommands
from cordbot.slack.intake.downloads import download_all
from cordbot.slack.requests import Task
from cordbot.slack.views import replies
from cordbot.store import outbox
from cordbot.store.outbox import Outgoing
from cordbot.store.runs import Summary
from cordbot.tree import controls
from cordbot.tree.tree import Tree


async def addressed(task: Task) -> None:
    """A slash command, a mention or a DM."""
    if offered := await offers.under_private_question(task):
        return await _finish_with(task, offered)
    if await subcommands.carry_out(task):
        return None
    here = await task.runs_in_thread()
    if tree := await _live_run(task, here):
        # In a DM every reply is a note, so one that was meant as an answer gets its offer too.
        return await _note(
            task, tree, offers.in_thread(task, tree) if task.request.fields.get("direct") else []
        )
    if not here and (offered := await offers.answer_or_goal(task)):
        return await _finish_with(task, offered)
    return await starting.start(task)


async def overheard(task: Task) -> None:
    """A reply in a run's thread that does not mention Cord."""
    tree = await _live_run(task, await task.runs_in_thread())
    offered = offers.in_thread(task, tree) if tree else []
    if tree and not offered and task.request.user == tree.run.requester.id:
        offer = replies.note_offer(tree, task.item.key)
        offered = [notices.notice(task.whereabouts, offer, f"{tree.run.id}:note-offer", tree.run.id)]
    await _finish_with(task, offered)


async def _live_run(task: Task, here: list[Summary]) -> Tree | None:
    live = next((run for run in here if not run.finished), None)
    return await task.bot.engine.view(live.id) if live else None


async def _note(task: Task, tree: Tree, offered: list[Outgoing]) -> None:
    bot, author = task.bot, await task.author()
    access.check_full_member(author)
    text, mentioned = await reading.readable(bot, reading.without_own_mention(bot, task.request.text))
    attached = await download_all(bot.api, task.request.files)
    if not (text or attached):
        return await task.finish(*replies.told("Say what Cord should know, and mention it again."))

    def pass_on(command: Command) -> None:
        names = [add_file(command, file) for file in attached]
        people = ", ".join(f"{person.name} (id {person.id})" for person in mentioned)
        lines = (
            text,
            f"Mentioned: {people}" if people else "",
            f"Attached: {', '.join(names)}" if names else "",
        )
        controls.note(command.tree, author.person, "\n".join(filter(None, lines)))
        if offered:
            outbox.queue(command.transaction, *offered)

    if (await bot.engine.view(tree.run.id)).finished:
        return await starting.start(task)
    return await task.finish(
        *([] if offered else replies.told("Passed on to the run.")),
        change=lambda transaction: bot.engine.command_within(transaction, tree.run.id, pass_on),
        keep=bool(offered),
    )


async def _finish_with(task: Task, offered: list[Outgoing]) -> None:
    """An offer's button needs the reply's text later."""
    await task.finish(
        change=(lambda transaction: outbox.queue(transaction, *offered)) if offered else None,
        keep=bool(offered),
    )
