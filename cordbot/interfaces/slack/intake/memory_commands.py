"""`/cord search`, `/cord remember` and `/cord memory`."""

import re

from cordbot.errors import Refused
from cordbot.interfaces.slack import reading
from cordbot.interfaces.slack.requests import Task
from cordbot.interfaces.slack.views import memory as views
from cordbot.services.access import Actor
from cordbot.tree.recall import check_note


async def search(task: Task, match: re.Match[str]) -> None:
    if not (words := await _as_read(task, match["words"])):
        raise Refused("Say what to look for, as in /cord search Postgres decision.")
    hits = await task.bot.services.memories.search(await task.author(), words, views.MAX_HITS)
    await task.finish(views.results(words, hits, task.bot.installation.link))


async def remember(task: Task, match: re.Match[str]) -> None:
    channel = await task.conversation()
    await task.bot.access.check_may_start(await task.author(), channel)
    if reading.carries_files(task.request):
        raise Refused("A note cannot keep files. Write down what matters in them.")
    check_note(text := await _as_read(task, match["text"]))
    await task.finish(views.to_confirm(text, channel))


async def list_notes(task: Task, _: re.Match[str]) -> None:
    author, channel = await task.author(), await task.conversation()
    kept = await task.bot.services.memories.notes(Actor(author, channel), channel)
    await task.finish(*views.notes(kept, author.is_full))


async def _as_read(task: Task, text: str | None) -> str:
    """Mentions become names."""
    message = {"user": task.request.user, "text": text or ""}
    return (await reading.read(task.bot, message, task.request.channel)).as_reply.strip()
