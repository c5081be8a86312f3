"""Passes a note, or an edit of the message that started a run, to that run's root."""

from collections.abc import Sequence

from cordbot.engine.engine import Command
from cordbot.engine.starting import add_file
from cordbot.interfaces.slack import reading
from cordbot.interfaces.slack.intake import starting
from cordbot.interfaces.slack.intake.downloads import download_all
from cordbot.interfaces.slack.requests import Task
from cordbot.interfaces.slack.views import replies
from cordbot.records import File, OutgoingMessage, RunSummary
from cordbot.services import access
from cordbot.store import inbox, outbox, runs
from cordbot.store.database import Transaction
from cordbot.tree import controls
from cordbot.tree.tool_fields import MAX_GOAL
from cordbot.tree.tree import Tree

# The kinds of request that one message can have been, each under its own key.
_MESSAGE_KINDS = ("addressed", "overheard", "start", "goal:addressed")


async def note(
    task: Task, tree: Tree, offered: Sequence[OutgoingMessage], live: Sequence[RunSummary]
) -> None:
    """`live` are the runs that it could be for, of which `tree` is the first."""
    bot, author, channel = task.bot, await task.author(), await task.conversation()
    access.check_full_member(author)
    said = await reading.read_request(bot, task.request, channel)
    if not (said.text or said.files):
        return await task.finish(*replies.told("Say what Cord should know, and mention it again."))
    got, text = await download_all(bot, said.files, channel), said.as_reply
    if said.extras and len(text) > MAX_GOAL // 2:
        got.files.append(File("note.txt", "text/plain", said.extras.encode()))
        text = said.words

    def pass_on(command: Command) -> None:
        names = ", ".join(add_file(command, file) for file in got.files)
        if got.read_elsewhere:
            command.tree.change_run(read_elsewhere=True)
        lines = (text, said.ids, names and f"Attached: {names}", *got.gaps)
        controls.note(command.tree, author.person, "\n".join(filter(None, lines)))
        if offered:
            outbox.queue(command.transaction, *offered)

    if (await bot.engine.view(tree.run.id)).finished:
        return await starting.start(task)
    has_choice = len(live) > 1
    return await task.finish(
        *([replies.passed_on(live[0], live[1:], task.item.key)] if has_choice or not offered else []),
        *(replies.told(" ".join(got.gaps)) if got.gaps else ()),
        change=lambda transaction: bot.engine.command_within(transaction, tree.run.id, pass_on),
        keep=has_choice or bool(offered),
    )


async def edited(task: Task) -> None:
    """Corrects the run that the message started, or the copy that an offer's button would use."""
    bot, request = task.bot, task.request
    keys = [f"{kind}:{request.channel}:{request.ts}" for kind in _MESSAGE_KINDS]

    def update_copies(transaction: Transaction) -> None:
        for key in keys:
            inbox.update_kept(
                transaction, key, text=request.text, files=request.files, attachments=request.attachments
            )

    started = await bot.database.read(lambda connection: [runs.with_origin(connection, key) for key in keys])
    run_id = next(filter(None, started), None)
    tree = await bot.engine.view(run_id) if run_id else None
    if tree is None or tree.finished:
        return await task.finish(change=update_copies)
    author, said = await task.author(), await reading.read_request(bot, request, request.channel)
    # The run may have started from the edited text. After an earlier correction, that text is news again.
    is_known = said.words.strip() == tree.root.goal and said.extras in tree.root.prompt
    if not said.words or (is_known and not tree.root.notes):
        return await task.finish()
    access.check_full_member(author)
    lines = ("Correction: I edited my request. It now reads:", said.as_reply, said.ids)

    def correct(command: Command) -> None:
        controls.note(command.tree, author.person, "\n".join(filter(None, lines)))

    return await task.finish(
        *replies.told("Your edit was passed on to the run."),
        change=lambda transaction: bot.engine.command_within(transaction, tree.run.id, correct),
    )
