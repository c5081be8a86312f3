"""Starts a run from a request, with its files, its thread and that thread's earlier runs."""

import asyncio
import contextlib
from collections.abc import Sequence

from cordbot.errors import ChatFailure, Refused, Rejected
from cordbot.interfaces.slack import reading
from cordbot.interfaces.slack.dependencies import Bot
from cordbot.interfaces.slack.intake.downloads import download_all
from cordbot.interfaces.slack.requests import Start, Task
from cordbot.interfaces.slack.views import replies
from cordbot.services import access
from cordbot.services.availability import DESCRIBING_SECONDS, described
from cordbot.services.runs import Draft
from cordbot.services.workspace import Member
from cordbot.tree.model import Person, Place
from cordbot.tree.text import links_in

MAX_THREAD_FILES = 20
_MOVED = "Cord cannot join this conversation, so your run is in your DM with Cord."


def recall_ahead(bot: Bot, key: str, author: Member, place: Place, goal: str) -> None:
    """Memory's search, and its questions to Slack, go on beside those that starting the run takes."""
    if bot.people.has_calls_to_spare:
        bot.services.recall.look_ahead(key, author.person, place, goal.strip(), bot.later)


async def start(task: Task) -> None:
    bot, request, channel = task.bot, task.request, await task.conversation()
    form = request if isinstance(request, Start) else Start(request.user, channel, request.text)
    author = await task.author()
    access.check_full_member(author)
    asked = await reading.read_request(bot, request, channel)
    plan = await reading.read_typed(bot, form.background, channel)
    if not asked.words.strip() and (request.has_material or request.thread):
        raise Refused("Mention Cord again, and say what you want done with this.")
    await bot.services.playbooks.check_may_run_in(form.saved_in, channel)
    is_moved = request.channel not in (None, channel)
    thread = None if is_moved else request.thread
    place = Place(channel, thread or request.ts)
    if not asked.files:  # Fetching them could outlast what Slack has said.
        recall_ahead(bot, task.item.key, author, place, asked.words)
    draft = await bot.services.runs.draft(author, asked.words, place, follow_up=bool(thread))
    draft.budget = form.budget
    draft.mentioned += (*asked.mentioned, *plan.mentioned)
    draft.links += (*asked.links, *links_in(plan.words))
    if asked.extras:
        named = reading.with_ids(asked.mentioned_in_extras)
        extras = f"{asked.extras}\nNamed in it: {named}" if named else asked.extras
        draft.background.append(draft.section("This came with the request:", extras, "request.txt"))
    draft.background.append(plan.words)
    await draft.attach(await download_all(bot, [*asked.files, *plan.files], channel, draft.files))
    if is_moved and request.thread:
        draft.gaps.append("Cord cannot read a DM between people, so it has only that one message.")
    if thread:
        await _add_thread(task, draft)
    draft.context.append(await _members(task, channel, draft.mentioned))
    said = " ".join([*([_MOVED] if is_moved else []), *draft.gaps])
    await bot.services.runs.start(draft, task.item.key, task.receipt(*(replies.told(said) if said else ())))


async def _members(task: Task, channel: str, mentioned: Sequence[Person]) -> str:
    """Lists a small channel's people and those mentioned, which spares the root its look-ups."""
    people, availability = task.bot.people, task.bot.services.availability
    away, inside = await availability.remarks(), {}
    # The run does not need this, so it starts with however much Slack has said.
    with contextlib.suppress(ChatFailure, TimeoutError):
        async with asyncio.timeout(DESCRIBING_SECONDS):
            members = [] if people.is_dm(channel) else await people.of_small_channel(channel)
            inside = {each.id: described(each, away) for each in members if not each.cannot_answer}
    listed = ["In this channel:", *inside.values()] if len(inside) > 1 else []
    others = await availability.of_mentioned([each for each in mentioned if each.id not in inside])
    return "\n".join(filter(None, [*listed, others]))


async def _add_thread(task: Task, draft: Draft) -> None:
    bot, request = task.bot, task.request
    assert request.channel and request.thread
    try:
        messages = await reading.thread_messages(bot, request.channel, request.thread)
    except Rejected:
        draft.gaps.append("Slack did not let Cord read this thread, so it has only the request itself.")
        return
    if not (messages := [message for message in messages if message["ts"] != request.ts]):
        return
    readings = await reading.read_all(bot, messages, request.channel)
    draft.links += (link for each in readings for link in each.links)
    timezone = draft.requester.timezone
    heading = f"The Slack thread that the request was made in (times in {timezone}):"
    draft.context.append(
        draft.section(heading, reading.transcript(messages, readings, timezone), "thread.txt")
    )
    new = (
        each
        for message, each in zip(messages, readings, strict=True)
        if float(message["ts"]) > draft.inherits_until
    )
    attached = list({file["id"]: file for each in new for file in each.files}.values())
    if len(attached) > MAX_THREAD_FILES:
        draft.gaps.append(
            f"Only the last {MAX_THREAD_FILES} of the thread's {len(attached)} files were taken."
        )
    draft.take(await download_all(bot, attached[-MAX_THREAD_FILES:], request.channel, draft.files))
