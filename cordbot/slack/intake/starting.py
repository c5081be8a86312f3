"""Starts a run from a request, with its files, its thread and that thread's earlier runs."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from sqlalchemy import Connection

from cordbot.documents.background import background
from cordbot.engine.engine import Command
from cordbot.engine.links import links_in
from cordbot.engine.starting import NewRun, check_goal, start_within
from cordbot.slack import access, reading
from cordbot.slack.api import Json, Rejected
from cordbot.slack.bot import OWNER, Bot
from cordbot.slack.intake.downloads import download, download_all
from cordbot.slack.playbooks import library
from cordbot.slack.requests import Task
from cordbot.slack.views import replies
from cordbot.store import files
from cordbot.store.files import File
from cordbot.store.runs import Summary
from cordbot.tree.model import Person, Place, Refused
from cordbot.tree.results import as_text

LONGEST_BACKGROUND = 120_000
MOST_THREAD_FILES = 20
EARLIER_RUNS = 5


@dataclass
class _Material:
    files: list[File]
    background: list[str] = field(default_factory=list)
    # What could not be had. The agent, the requester and the final are all told.
    gaps: list[str] = field(default_factory=list)
    # Those that people wrote, and so agents may fetch.
    links: list[str] = field(default_factory=list)
    # Whether any of it comes from another channel.
    read_elsewhere: bool = False

    def keep(self, file: File) -> File:
        """The file under the name that it will have in the run. Nothing may mention it before this."""
        if file not in self.files:
            [file] = files.named_apart([file], [each.name for each in self.files])
            self.files.append(file)
        return file

    def add(self, heading: str, text: str, file_name: str) -> None:
        if len(text) > LONGEST_BACKGROUND:
            whole = self.keep(File(file_name, "text/plain", text.encode()))
            text = f"[This is only the end. All of it is in {whole.name}.]\n{text[-LONGEST_BACKGROUND:]}"
        self.background.append(f"{heading}\n{text}")


async def start(task: Task) -> None:
    """A request's `fields` may hold a `budget`, and a playbook's `background` and `saved_in`."""
    bot, request, channel = task.bot, task.request, await task.conversation()
    goal = request.text
    mentioned: tuple[Person, ...] = ()
    author = await task.author()
    access.check_full_member(author)
    if request.encoded:
        goal, mentioned = await reading.readable(bot, reading.without_own_mention(bot, goal))
    if not goal.strip() and (request.files or request.thread):
        raise Refused("Mention Cord again, and say what you want done with this.")
    check_goal(goal)
    await library.check_may_leave(bot, request.fields.get("saved_in"), channel)
    await access.check_may_start(bot, author, channel)
    earlier = await task.runs_in_thread() if request.thread else []
    # The newest run holds the files of those before it. They keep their names, which its results mention.
    material = _Material(await _files_of(bot, earlier[0].id) if earlier else [])
    attached = [material.keep(file) for file in await download_all(bot.api, request.files)]
    told = await background(attached)
    material.background += [request.fields.get("background", ""), told.text]
    material.links += links_in(request.fields.get("background", ""))
    material.gaps += told.problems
    if request.thread:
        await _add_earlier_runs(bot, material, earlier)
        await _add_thread(task, material, author.timezone, earlier[0].created_at if earlier else 0)
    new = NewRun(
        goal=goal,
        owner=OWNER,
        requester=author.person,
        origin=task.item.key,
        place=Place(channel, request.thread or request.ts),
        background="\n\n".join(filter(None, [*material.background, *material.gaps])),
        files=tuple(material.files),
        mentioned=mentioned,
        links=tuple(dict.fromkeys(material.links)),
        timezone=author.timezone,
        instructions=bot.config.channel(channel).instructions,
        budget=request.fields.get("budget"),
    )

    def note_origins(command: Command) -> None:
        command.tree.change_run(notices=tuple(material.gaps), read_elsewhere=material.read_elsewhere)

    await task.finish(
        *(replies.told(" ".join(material.gaps)) if material.gaps else ()),
        change=lambda transaction: start_within(bot.engine, transaction, new, note_origins),
    )


async def _add_earlier_runs(bot: Bot, material: _Material, earlier: Sequence[Summary]) -> None:
    if not earlier:
        return
    accounts = []
    for summary in reversed(earlier[:EARLIER_RUNS]):
        tree = await bot.engine.view(summary.id)
        steps = (node for node in tree.subtree(tree.root)[1:] if not node.is_open)
        accounts += [
            f"{tree.run.requester.name} asked: {tree.root.goal}",
            *(f"Step: {node.goal} ({node.status})\n{as_text(node.result) or node.reason}" for node in steps),
            f"Final answer ({tree.root.state}):\n{as_text(tree.root.result) or tree.root.reason}",
        ]
        material.read_elsewhere |= tree.run.read_elsewhere
        material.links += (*tree.run.links, *links_in(tree.root.goal))
    material.add(
        "This follows up on Cord's earlier work in the thread:", "\n\n".join(accounts), "earlier-work.txt"
    )


async def _files_of(bot: Bot, run_id: str) -> list[File]:
    names = (await bot.engine.view(run_id)).run.files

    def load(connection: Connection) -> list[File]:
        return [file for name in names if (file := files.load(connection, run_id, name))]

    return await bot.database.read(load)


async def _add_thread(task: Task, material: _Material, timezone: str, files_since: float) -> None:
    bot, request = task.bot, task.request
    assert request.channel and request.thread
    try:
        messages = await reading.thread_messages(bot, request.channel, request.thread)
    except Rejected:
        material.gaps.append("Slack did not let Cord read this thread, so it has only the request itself.")
        return
    if not (messages := [message for message in messages if message["ts"] != request.ts]):
        return
    by_people = (message.get("text", "") for message in messages if not message.get("bot_id"))
    material.links += reading.links_in("\n".join(by_people))
    transcript = await reading.transcript(bot, messages, timezone)
    material.add(
        f"The Slack thread that the request was made in (times in {timezone}):", transcript, "thread.txt"
    )
    attached: list[Json] = [
        file
        for message in messages
        if float(message["ts"]) > files_since
        for file in message.get("files", [])
    ]
    if len(attached) > MOST_THREAD_FILES:
        material.gaps.append(
            f"Only the last {MOST_THREAD_FILES} of the thread's {len(attached)} files were taken."
        )
    for each in attached[-MOST_THREAD_FILES:]:
        try:
            material.keep(await download(bot.api, each, material.files))
        except Refused as refusal:
            material.gaps.append(f"Left out: {refusal}")
