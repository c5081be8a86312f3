"""`/cord help`, `status`, `stop` and the rest. Text is a subcommand only if all of it fits one."""

import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection

from cordbot.slack import access
from cordbot.slack.bot import OWNER, Bot
from cordbot.slack.playbooks import library
from cordbot.slack.reading import without_own_mention
from cordbot.slack.requests import Task
from cordbot.slack.schedules import managing, phrases
from cordbot.slack.views import replies
from cordbot.slack.waiting import debts_of
from cordbot.store import runs
from cordbot.store.runs import Summary
from cordbot.tree import controls

RECENT = 5


@dataclass(frozen=True)
class Subcommand:
    """`pattern` must match all of the text, in any case. `usage` is its line in the help, as mrkdwn."""

    pattern: str
    usage: str
    run: Callable[[Task, re.Match[str]], Awaitable[None]]


async def carry_out(task: Task) -> bool:
    """False if the text is no subcommand."""
    request = task.request
    text = without_own_mention(task.bot, request.text) or ("" if request.files or request.thread else "help")
    for subcommand in SUBCOMMANDS:
        if match := re.fullmatch(subcommand.pattern, text, re.IGNORECASE | re.DOTALL):
            await subcommand.run(task, match)
            return True
    return False


async def _help(task: Task, _: re.Match[str]) -> None:
    await task.finish(
        replies.help_message([subcommand.usage for subcommand in SUBCOMMANDS if subcommand.usage])
    )


async def _status(task: Task, _: re.Match[str]) -> None:
    user = task.request.user
    debts = await debts_of(task.bot, await task.author())

    def load(connection: Connection) -> tuple[list[Summary], ...]:
        return runs.live_of(connection, OWNER, user), runs.ended_of(connection, OWNER, user, RECENT)

    live, ended = await task.bot.database.read(load)
    heading = "*Your runs*" if live or ended else "You have no runs yet. Start one with `/cord your goal`."
    waiting, all_waiting = await debts.threads(replies.MOST_THREADS)
    await task.finish(replies.run_list(heading, _linked(task.bot, [*live, *ended]), waiting, all_waiting))


async def _stop(task: Task, match: re.Match[str]) -> None:
    bot, request, author = task.bot, task.request, await task.author()

    def meant(connection: Connection) -> list[Summary]:
        if match["run"]:
            return runs.with_id(connection, OWNER, match["run"].lower())
        if request.channel and request.thread:
            return runs.in_thread(connection, request.channel, request.thread)
        return [run for run in runs.live_of(connection, OWNER, author.id) if run.channel == request.channel]

    live = [
        run
        for run in await bot.database.read(meant)
        if not run.finished
        if await access.may_read(bot, author, (await bot.engine.view(run.id)).run, request.channel)
    ]
    if not live:
        await task.finish(replies.brief("There is no such run to stop here. `/cord status` lists yours."))
    elif len(live) > 1:
        await task.finish(replies.run_list("*Which run should stop?*", _linked(bot, live)))
    else:
        await task.finish(
            replies.brief(f"Stopped <{_linked(bot, live)[0][1]}|that run>."),
            change=lambda transaction: bot.engine.command_within(
                transaction, live[0].id, lambda command: controls.stop(command.tree, author.person)
            ),
        )


def _linked(bot: Bot, listed: Sequence[Summary]) -> list[tuple[Summary, str]]:
    return [(run, bot.installation.link(run.channel or "", run.thread)) for run in listed]


SUBCOMMANDS = [
    Subcommand(r"status", "`/cord status` lists your runs, and those that wait on you", _status),
    Subcommand(r"stop(?:\s+(?P<run>[0-9a-f]{12}))?", "`/cord stop` stops your run in this channel", _stop),
    Subcommand(
        phrases.PATTERN,
        "`/cord schedule every Monday at 9: your goal` repeats it here; `/cord schedule` opens a form",
        managing.create_as_typed,
    ),
    Subcommand(
        r"(?:list\s+)?schedules?(?:\s+(?:list|help|pause|resume|delete))?",
        "`/cord schedules` lists them, to pause, resume or delete",
        managing.show_list,
    ),
    Subcommand(
        r"schedules?\s+(?P<verb>pause|resume|delete)\s+`?(?P<id>[0-9a-f]{8})`?", "", managing.steer_as_typed
    ),
    Subcommand(
        r"(?:save\s+playbook|playbook\s+save)\s+(?P<name>[^:\s][^:\n]{0,69}):(?P<goal>.*)",
        "`/cord save playbook Name: a goal with {blanks}` saves it to use again",
        library.save_as_typed,
    ),
    Subcommand(
        r"(?:list\s+|save\s+)?playbooks?(?:\s+(?:list|help))?",
        "`/cord playbooks` lists them, to run, schedule or edit",
        library.show_list,
    ),
    Subcommand(r"help|\?", "`/cord help` shows this", _help),
]
