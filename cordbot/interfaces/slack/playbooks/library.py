"""Carries out the typed commands that save and list playbooks."""

import re

from cordbot.errors import Refused
from cordbot.interfaces.slack import mentions, reading
from cordbot.interfaces.slack.bot import Bot
from cordbot.interfaces.slack.requests import Task
from cordbot.interfaces.slack.views import playbooks as views
from cordbot.services.access import Actor, check_full_member


async def check_may_leave(bot: Bot, saved_in: str | None, to: str) -> None:
    await bot.services.playbooks.check_may_run_in(saved_in, to)


async def save_as_typed(task: Task, match: re.Match[str]) -> None:
    playbooks, author, channel = task.bot.services.playbooks, await task.author(), task.request.channel
    check_full_member(author)
    if reading.carries_files(task.request):
        raise Refused("A playbook cannot keep files. Paste the text in, or attach the files when you run it.")
    said = await reading.read(task.bot, task.request.message | {"text": match["goal"]}, channel)
    goal = mentions.pin(said.as_reply, said.mentioned).strip()
    playbook = playbooks.new(author, channel, reading.as_written(match["name"]).strip(), goal)
    await playbooks.save(Actor(author, channel), playbook, task.receipt(views.saved(playbook, author)))


async def show_list(task: Task, _: re.Match[str]) -> None:
    author = await task.author()
    await task.finish(
        views.listing(await task.bot.services.playbooks.listed(author, task.request.channel), author)
    )
