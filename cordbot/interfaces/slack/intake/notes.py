"""Passes a note, or an edit of a note or a request, to its run's root."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace

from sqlalchemy import Connection

from cordbot.engine.engine import Command
from cordbot.engine.starting import add_file
from cordbot.interfaces.slack import reading
from cordbot.interfaces.slack.intake import starting
from cordbot.interfaces.slack.intake.downloads import Downloads, download_all
from cordbot.interfaces.slack.reading import Reading
from cordbot.interfaces.slack.requests import Task
from cordbot.interfaces.slack.views import replies
from cordbot.messages import OutgoingMessage
from cordbot.records import File, RunSummary
from cordbot.services import access
from cordbot.store import inbox, outbox, runs
from cordbot.store.database import Transaction
from cordbot.tree import controls
from cordbot.tree.model import Person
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
    got = await download_all(bot, said.files, channel)

    def pass_on(command: Command) -> None:
        _tell_root(command, author.person, said, got)
        if offered:
            outbox.queue(command.transaction, *offered)

    if (await bot.engine.view(tree.run.id)).finished:
        return await starting.start(task)
    # The note is kept with its run's id, so that an edit can follow it there.
    noted = replace(task.request, fields=task.request.fields | {"noted_to": tree.run.id})
    return await replace(task, item=replace(task.item, payload=asdict(noted))).finish(
        *([replies.passed_on(live[0], live[1:], task.item.key)] if len(live) > 1 or not offered else []),
        *(replies.told(" ".join(got.gaps)) if got.gaps else ()),
        change=lambda transaction: bot.engine.command_within(transaction, tree.run.id, pass_on),
        keep=True,
    )


def _tell_root(command: Command, author: Person, said: Reading, got: Downloads, lead: str = "") -> None:
    text, files = said.as_reply, got.files
    if said.extras and len(text) > MAX_GOAL // 2:
        text, files = said.words, [*files, File("note.txt", "text/plain", said.extras.encode())]
    names = ", ".join(add_file(command, file) for file in files)
    if got.read_elsewhere:
        command.tree.change_run(read_elsewhere=True)
    lines = (lead, text, said.ids, names and f"Attached: {names}", *got.gaps)
    controls.note(command.tree, author, "\n".join(filter(None, lines)))


async def edited(task: Task) -> None:
    """Corrects the runs that the message started or was a note to, and the copy that a button would use."""
    bot, request = task.bot, task.request
    own = [f"{kind}:{request.channel}:{request.ts}" for kind in _MESSAGE_KINDS]
    keys = [*own, *(f"note:{run.id}:{key}" for run in await task.runs_in_thread() for key in own)]
    content = {"text": request.text, "files": request.files, "attachments": request.attachments}

    def find_runs(connection: Connection) -> dict[str, bool]:
        """For each, whether the message started it."""
        copies = filter(None, (inbox.kept(connection, key) for key in keys))
        outdated = (each for each in copies if any(each.get(name) != content[name] for name in content))
        noted = {each["fields"]["noted_to"]: False for each in outdated if "noted_to" in each["fields"]}
        return noted | {run_id: True for key in own if (run_id := runs.with_origin(connection, key))}

    corrections: dict[str, Callable[[Command], None]] = {}
    for run_id, is_request in (await bot.database.read(find_runs)).items():
        if correct := await _correction(task, await bot.engine.view(run_id), is_request):
            corrections[run_id] = correct

    def apply(transaction: Transaction) -> None:
        for key in keys:
            inbox.update_kept(transaction, key, **content)
        for run_id, correct in corrections.items():
            bot.engine.command_within(transaction, run_id, correct)

    await task.finish(
        *(replies.told("Your edit was passed on to the run.") if corrections else ()), change=apply
    )


async def _correction(task: Task, tree: Tree, is_request: bool) -> Callable[[Command], None] | None:
    if tree.finished:
        return None
    author, said = (
        await task.author(),
        await reading.read_request(task.bot, task.request, task.request.channel),
    )
    goal = said.words.strip()
    # The run may have started from the edited text. After an earlier correction, that text is news again.
    is_known = goal == tree.root.goal and said.extras in tree.root.prompt and not tree.root.notes
    if not said.text or (is_request and (is_known or not goal)):
        return None
    access.check_full_member(author)
    lead = f"Correction: I edited my {'request' if is_request else 'earlier note'}. It now reads:"

    def correct(command: Command) -> None:
        _tell_root(command, author.person, said, Downloads(), lead)
        if is_request:
            controls.restate_goal(command.tree, goal, said.mentioned)

    return correct
