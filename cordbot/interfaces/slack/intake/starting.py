"""Starts a run from a request, with its files, its thread and that thread's earlier runs."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from sqlalchemy import Connection

from cordbot.agent.tools.documents.background import background
from cordbot.engine.engine import Command
from cordbot.engine.starting import NewRun, check_goal, links_in, start_within
from cordbot.errors import Refused, Rejected
from cordbot.interfaces.slack import reading
from cordbot.interfaces.slack.api import Json
from cordbot.interfaces.slack.bot import OWNER, Bot
from cordbot.interfaces.slack.intake.downloads import download_all
from cordbot.interfaces.slack.playbooks import library
from cordbot.interfaces.slack.requests import Task
from cordbot.interfaces.slack.views import replies
from cordbot.records import File, RunSummary, named_apart
from cordbot.services import access
from cordbot.store import files
from cordbot.tree.model import Place
from cordbot.tree.results import as_text

MAX_BACKGROUND_LENGTH = 120_000
MAX_THREAD_FILES = 20
EARLIER_RUNS = 5
_MOVED = "Cord cannot join this conversation, so your run is in your DM with Cord."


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
            [file] = named_apart([file], [each.name for each in self.files])
            self.files.append(file)
        return file

    async def download(self, bot: Bot, listed: Sequence[Json], channel: str) -> list[File]:
        got = await download_all(bot, listed, channel, self.files)
        self.gaps += got.gaps
        self.read_elsewhere |= got.read_elsewhere
        return [self.keep(file) for file in got.files]

    def add(self, heading: str, text: str, file_name: str) -> None:
        if len(text) > MAX_BACKGROUND_LENGTH:
            whole = self.keep(File(file_name, "text/plain", text.encode()))
            text = f"[This is only the end. All of it is in {whole.name}.]\n{text[-MAX_BACKGROUND_LENGTH:]}"
        self.background.append(f"{heading}\n{text}")


async def start(task: Task) -> None:
    """A request's `fields` may hold a `budget`, and a playbook's `background` and `saved_in`."""
    bot, request, channel = task.bot, task.request, await task.conversation()
    author = await task.author()
    access.check_full_member(author)
    asked = await reading.read_request(bot, request, channel)
    plan = await reading.read_typed(bot, request.fields.get("background", ""), channel)
    if not asked.words.strip() and (request.has_material or request.thread):
        raise Refused("Mention Cord again, and say what you want done with this.")
    check_goal(asked.words)
    await library.check_may_leave(bot, request.fields.get("saved_in"), channel)
    await bot.access.check_may_start(author, channel)
    is_moved = request.channel not in (None, channel)
    thread = None if is_moved else request.thread
    earlier = await task.runs_in_thread() if thread else []
    # The newest run holds the files of those before it. They keep their names, which its results mention.
    material = _Material(await _files_of(bot, earlier[0].id) if earlier else [])
    if asked.extras:
        named = reading.with_ids(asked.mentioned_in_extras)
        extras = f"{asked.extras}\nNamed in it: {named}" if named else asked.extras
        material.add("This came with the request:", extras, "request.txt")
    told = await background(await material.download(bot, [*asked.files, *plan.files], channel))
    material.background += [plan.words, told.text]
    material.links += (*asked.links, *links_in(plan.words))
    material.gaps += told.problems
    if is_moved and request.thread:
        material.gaps.append("Cord cannot read a DM between people, so it has only that one message.")
    if thread:
        await _add_earlier_runs(bot, material, earlier)
        await _add_thread(task, material, author.timezone, earlier[0].created_at if earlier else 0)
    new = NewRun(
        goal=asked.words,
        owner=OWNER,
        requester=author.person,
        origin=task.item.key,
        place=Place(channel, thread or request.ts),
        background="\n\n".join(filter(None, [*material.background, *material.gaps])),
        files=tuple(material.files),
        mentioned=tuple(dict.fromkeys((*asked.mentioned, *plan.mentioned))),
        links=tuple(dict.fromkeys(material.links)),
        timezone=author.timezone,
        instructions=bot.config.channel(channel).instructions,
        budget=request.fields.get("budget"),
    )

    def note_origins(command: Command) -> None:
        command.tree.change_run(notices=tuple(material.gaps), read_elsewhere=material.read_elsewhere)

    said = " ".join([*([_MOVED] if is_moved else []), *material.gaps])
    await task.finish(
        *(replies.told(said) if said else ()),
        change=lambda transaction: start_within(bot.engine, transaction, new, note_origins),
    )


async def _add_earlier_runs(bot: Bot, material: _Material, earlier: Sequence[RunSummary]) -> None:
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
    readings = await reading.read_all(bot, messages, request.channel)
    material.links += (link for each in readings for link in each.links)
    material.add(
        f"The Slack thread that the request was made in (times in {timezone}):",
        reading.transcript(messages, readings, timezone),
        "thread.txt",
    )
    new = (
        each for message, each in zip(messages, readings, strict=True) if float(message["ts"]) > files_since
    )
    attached = list({file["id"]: file for each in new for file in each.files}.values())
    if len(attached) > MAX_THREAD_FILES:
        material.gaps.append(
            f"Only the last {MAX_THREAD_FILES} of the thread's {len(attached)} files were taken."
        )
    await material.download(bot, attached[-MAX_THREAD_FILES:], request.channel)
