"""`/cord search`, `/cord remember` and `/cord memory`."""

import re

from cordbot.errors import Refused
from cordbot.interfaces.slack import reading
from cordbot.interfaces.slack.intake.mistyped_commands import PossibleGoal
from cordbot.interfaces.slack.requests import Task
from cordbot.interfaces.slack.views import memory as views
from cordbot.records import Hit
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
    if not (text := await _as_read(task, match["text"])):
        raise Refused("Say what to keep, as in /cord remember Our quarter ends on 31 March.")
    check_note(text)
    await task.finish(views.to_confirm(text, channel))


async def list_notes(task: Task, _: re.Match[str]) -> None:
    await task.finish(*views.notes(await _notes(task), (await task.author()).is_full))


async def offer_to_forget(task: Task) -> bool:
    """Lists the notes, each with its Forget button. Where there is none, "forget …" is a goal."""
    if kept := await _notes(task):
        await PossibleGoal.of(task).finish(*views.notes(kept, (await task.author()).is_full))
    return bool(kept)


async def _notes(task: Task) -> list[Hit]:
    channel = await task.conversation()
    return await task.bot.services.memories.notes(Actor(await task.author(), channel), channel)


async def _as_read(task: Task, text: str | None) -> str:
    """Mentions become names."""
    message = {"user": task.request.user, "text": text or ""}
    return (await reading.read(task.bot, message, task.request.channel)).as_reply.strip()
