"""`/cord help`, `status`, `stop` and the rest. Text is a subcommand only if all of it fits one."""

import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial

from cordbot.errors import Refused
from cordbot.interfaces.slack import mentions, reading
from cordbot.interfaces.slack.app_home import waiting_threads
from cordbot.interfaces.slack.dependencies import Bot
from cordbot.interfaces.slack.intake import (
    administration,
    availability,
    memory_commands,
    mistyped_commands,
    schedule_phrases,
    schedules,
    sign_ins,
    triggers,
)
from cordbot.interfaces.slack.reading import without_own_mention
from cordbot.interfaces.slack.requests import Task
from cordbot.interfaces.slack.views import playbooks as playbook_views
from cordbot.interfaces.slack.views import replies
from cordbot.interfaces.slack.views.text import line
from cordbot.records import Playbook, RunSummary
from cordbot.services import access
from cordbot.services.access import Actor, check_full_member
from cordbot.services.runs import Control

RECENT = 5
MAX_SUGGESTIONS = 3
_RUN_ID = r"(?:\s+`?(?P<run>[0-9a-f]{12})`?)?"
_SCHEDULE_ID = r"`?(?P<id>[0-9a-f]{8})`?"


@dataclass(frozen=True)
class Subcommand:
    """`pattern` must match all of the text, in any case. `usage` is its line in the help, as mrkdwn."""

    pattern: str
    usage: str
    run: Callable[[Task, re.Match[str]], Awaitable[None]]
    # The word that carries it out, then other words that people try. A typo of any of them suggests it.
    words: str = ""
    # Whether a goal could fit `pattern` too. Its replies and refusals then offer to run the text as a goal,
    # so `run` must save nothing that its author has not confirmed.
    free_text: bool = False
    # Text that fits this and not `pattern` is a half-remembered use of it, and is shown `usage`.
    nearly: str = ""


def named_by(task: Task) -> tuple[Subcommand, re.Match[str]] | None:
    request = task.request
    text = without_own_mention(task.bot, request.text) or (
        "" if request.has_material or request.thread else "help"
    )
    return matching(text)


async def carry_out(task: Task, subcommand: Subcommand, match: re.Match[str]) -> None:
    await (_run_or_offer(subcommand, task, match) if subcommand.free_text else subcommand.run(task, match))


def matching(text: str) -> tuple[Subcommand, re.Match[str]] | None:
    for subcommand in SUBCOMMANDS:
        if match := re.fullmatch(subcommand.pattern, text, re.IGNORECASE | re.DOTALL):
            return subcommand, match
    return None


async def _run_or_offer(subcommand: Subcommand, task: Task, match: re.Match[str]) -> None:
    possible_goal = mistyped_commands.PossibleGoal.of(task)
    try:
        await subcommand.run(possible_goal, match)
    except Refused as refusal:
        await possible_goal.say(line(str(refusal), 2_000))


async def catch_mistyped(task: Task, as_note: bool = False) -> bool:
    """Answers text that nearly is a command, or is only a pleasantry. Returns False if it reads as a goal.

    With `as_note` it would go to a live run, which can answer anything but a wish to stop or pause it.
    """
    text = without_own_mention(task.bot, task.request.text)
    vocabulary = {words[0]: words[1:] for each in SUBCOMMANDS if (words := each.words.split())}
    if as_note:
        vocabulary = {name: vocabulary[name] for name in ("stop", "pause", "resume")}
    # "Thanks" or "list these" beside a file or a table is about that.
    is_bare = not task.request.has_material
    if is_bare and (reply := mistyped_commands.pleasantry_reply(text)):
        await mistyped_commands.PossibleGoal.of(task).finish(replies.brief(reply))
    elif is_bare and not as_note and mistyped_commands.is_yes_or_no(text):
        await mistyped_commands.PossibleGoal.of(task).finish(replies.brief(replies.NOTHING_ASKED))
    elif is_bare and (meant := mistyped_commands.commands_meant(text, vocabulary)):
        # "Cancel my schedule" is about a schedule, so it must not suggest stopping a run.
        meant = ([each for each in meant if each in ("schedules", "playbooks")] or meant)[:MAX_SUGGESTIONS]
        await mistyped_commands.suggest(
            task, replies.did_you_mean(meant), {f"/cord {each}": each for each in meant}
        )
    elif as_note:
        return False
    elif not task.request.thread and text.casefold().startswith("forget "):
        return await memory_commands.offer_to_forget(task)
    elif is_bare and (suggestion := _by_first_word(text, list(vocabulary))):
        await mistyped_commands.suggest(task, *suggestion)
    elif mistyped_commands.is_about_a_playbook(text) or await _runs_a_playbook(task, text):
        await _suggest_playbooks(task, text)
    elif not task.request.thread and mistyped_commands.may_be_a_schedule(text):
        # In a thread, only an agent can tell what "this" is, and it can propose the schedule itself.
        return await schedules.propose_from_words(
            task, f"Did you mean a schedule? {schedule_phrases.ALWAYS_WORKS}"
        )
    else:
        return False
    return True


def _by_first_word(text: str, names: Sequence[str]) -> tuple[str, dict[str, str]] | None:
    """Returns words and buttons for a command whose name has a typo, or whose arguments do not fit."""
    corrected = mistyped_commands.with_name_corrected(text, names)
    if matching(corrected):
        name = corrected.split()[0]
        return replies.did_you_mean([name]), {f"/cord {name}": corrected}
    for each in SUBCOMMANDS:
        if each.nearly and re.fullmatch(each.nearly, corrected, re.IGNORECASE | re.DOTALL):
            return f"Did you mean a command? {each.usage}. Nothing has started.", {}
    return None


async def _usable_playbooks(task: Task) -> Sequence[Playbook]:
    return await task.bot.services.playbooks.listed(await task.author(), task.request.channel)


async def _runs_a_playbook(task: Task, text: str) -> bool:
    """As "run Brief" does, where a playbook has that name."""
    verb, _, rest = text.casefold().partition(" ")
    if verb not in ("run", "start"):
        return False
    return any(f"{rest} ".startswith(f"{each.name.casefold()} ") for each in await _usable_playbooks(task))


async def _save_playbook(task: Task, match: re.Match[str]) -> None:
    playbooks, author, channel = task.bot.services.playbooks, await task.author(), task.request.channel
    check_full_member(author)
    if reading.carries_files(task.request):
        raise Refused("A playbook cannot keep files. Paste the text in, or attach the files when you run it.")
    said = await reading.read(task.bot, task.request.message | {"text": match["goal"]}, channel)
    goal = mentions.pin(said.as_reply, said.mentioned).strip()
    playbook = playbooks.new(author, channel, reading.as_written(match["name"]).strip(), goal)
    await playbooks.save(
        Actor(author, channel), playbook, task.receipt(playbook_views.saved(playbook, author))
    )


async def _list_playbooks(task: Task, _: re.Match[str]) -> None:
    author = await task.author()
    await task.finish(
        playbook_views.listing(await task.bot.services.playbooks.listed(author, task.request.channel), author)
    )


async def _suggest_playbooks(task: Task, text: str) -> None:
    author = await task.author()
    access.check_full_member(author)
    usable = await _usable_playbooks(task)
    named = [each for each in usable if each.name.casefold() in text.casefold()][:MAX_SUGGESTIONS]
    if not named:
        saving = "To save one, type `/cord save playbook Name: a goal with {blanks}`."
        why = f"{replies.did_you_mean(['playbooks'])} {saving}"
        return await mistyped_commands.suggest(task, why, {"/cord playbooks": "playbooks"})
    lead = replies.brief("Did you mean this playbook? Nothing has started.")
    lead.blocks.extend(block for each in named for block in playbook_views.row(each, author))
    return await mistyped_commands.PossibleGoal.of(task).finish(lead)


async def _help(task: Task, _: re.Match[str]) -> None:
    await task.finish(
        replies.help_message([subcommand.usage for subcommand in SUBCOMMANDS if subcommand.usage])
    )


async def _status(task: Task, _: re.Match[str]) -> None:
    user, runs = task.request.user, task.bot.services.runs
    live, ended = await runs.live_of(user), await runs.ended_of(user, RECENT)
    heading = "*Your runs*" if live or ended else "You have no runs yet. Start one with `/cord your goal`."
    waiting, all_waiting = await waiting_threads(task.bot, await task.author(), replies.MAX_THREADS)
    await task.finish(replies.run_list(heading, _linked(task.bot, [*live, *ended]), waiting, all_waiting))


async def _steer(verb: Control, done: str, task: Task, match: re.Match[str]) -> None:
    bot, by = task.bot, await task.actor()
    live = await bot.services.runs.steerable(by, verb, (match["run"] or "").lower(), task.request.thread)
    if not live:
        await task.finish(replies.brief(f"There is no such run to {verb} here. `/cord status` lists yours."))
    elif len(live) > 1:
        await task.finish(replies.run_list(f"*Which run should {verb}?*", _linked(bot, live), verb=verb))
    else:
        told = replies.brief(f"{done} <{_linked(bot, live)[0][1]}|that run>.")
        await bot.services.runs.steer(by, live[0].id, verb, task.receipt(told))


def _linked(bot: Bot, listed: Sequence[RunSummary]) -> list[tuple[RunSummary, str]]:
    return [(run, bot.installation.link(run.channel or "", run.thread)) for run in listed]


SUBCOMMANDS = [
    Subcommand(
        r"status",
        "`/cord status` lists your runs, and those that wait on you",
        _status,
        "status list ls ps runs run running progress info state queue history",
    ),
    Subcommand(
        rf"stop{_RUN_ID}",
        "`/cord stop` stops your run in this channel",
        partial(_steer, "stop", "Stopped"),
        "stop cancel abort kill quit exit end halt terminate",
    ),
    Subcommand(
        rf"pause{_RUN_ID}",
        "`/cord pause` holds it, and `/cord resume` lets it go on",
        partial(_steer, "pause", "Paused"),
        "pause hold wait suspend",
    ),
    Subcommand(
        rf"resume{_RUN_ID}",
        "",
        partial(_steer, "resume", "Resumed"),
        "resume unpause continue",
    ),
    Subcommand(
        schedule_phrases.PATTERN,
        "`/cord schedule every Monday at 9: your goal` repeats it here; `/cord schedule` opens a form",
        schedules.create_as_typed,
    ),
    Subcommand(
        triggers.PATTERN,
        '`/cord when @app posts here with "SEV1": your goal` starts a run on each such message',
        triggers.propose,
        free_text=True,
    ),
    Subcommand(triggers.NEARLY, "", triggers.explain, free_text=True),
    Subcommand(
        r"(?:list\s+)?(?:schedule|trigger)s?(?:\s+(?:list|help|pause|resume|delete))?",
        "`/cord schedules` lists schedules and triggers, to edit, pause or delete",
        schedules.show_list,
        "schedules schedule scheduled unschedule reschedule reminders triggers",
    ),
    Subcommand(
        rf"schedules?\s+(?P<verb>pause|resume|delete|skip|run)\s+{_SCHEDULE_ID}",
        "",
        schedules.change_as_typed,
    ),
    Subcommand(
        rf"(?P<verb>pause|resume|delete|skip|run)\s+schedule\s+{_SCHEDULE_ID}", "", schedules.change_as_typed
    ),
    Subcommand(
        r"(?:save\s+playbook|playbook\s+save)\s+(?P<name>[^:\s][^:\n]{0,69}):(?P<goal>.*)",
        "`/cord save playbook Name: a goal with {blanks}` saves it to use again",
        _save_playbook,
    ),
    Subcommand(
        r"(?:list\s+|save\s+)?playbooks?(?:\s+(?:list|help))?",
        "`/cord playbooks` lists them, to run, schedule or edit",
        _list_playbooks,
        "playbooks playbook templates",
    ),
    Subcommand(
        availability.AWAY,
        "`/cord away until 30 March, ask @someone` passes your questions on, and `/cord back` ends that",
        availability.propose,
        "away ooo vacation holiday pto",
        free_text=True,
        nearly=availability.NEARLY_AWAY,
    ),
    Subcommand(availability.CONFIRMED, "", availability.confirm),
    Subcommand(r"back", "", availability.come_back, "back"),
    Subcommand(r"away|ooo|(?:working\s+)?hours", "", availability.show),
    Subcommand(
        availability.HOURS,
        "`/cord hours 8-16 Mon-Thu` sets when you get reminders",
        availability.set_hours,
        "hours",
        nearly=availability.NEARLY_HOURS,
    ),
    Subcommand(
        sign_ins.PATTERN,
        "`/cord connect` lists the tools that you can sign in to",
        sign_ins.connect,
        "connect login disconnect logout",
    ),
    Subcommand(
        r"settings",
        "`/cord settings` shows this channel's settings, which admins can change",
        administration.show_settings,
        "settings config configure preferences",
        nearly=r"settings:?\s+(?:quiet|budget|instructions|web|code|tools)\b.*",
    ),
    Subcommand(
        administration.SPEND_PATTERN,
        "`/cord spend` shows this month's cost, and `/cord spend 2027-03` another's",
        administration.show_spend,
        "spend spending spent cost costs",
        nearly=rf"spend\s+(?:(?:for|in|this|last)\s+)?{mistyped_commands.PERIOD}(?:\s+\d+)?",
    ),
    Subcommand(
        r"search(?:(?::\s*|\s+)(?P<words>.*))?",
        "`/cord search words` finds what was said and decided",
        memory_commands.search,
        "search",
        free_text=True,
    ),
    Subcommand(
        r"remember(?:(?::\s*|\s+(?-i:that\s+)?)(?P<text>.*))?",
        "`/cord remember a fact` keeps it for runs here; `/cord memory` lists them",
        memory_commands.remember,
        "remember",
        free_text=True,
    ),
    Subcommand(
        r"(?:list\s+)?(?:memory|memories)(?:\s+list)?",
        "",
        memory_commands.list_notes,
        "memory memories forget",
    ),
    Subcommand(
        r"help|\?",
        "`/cord help` shows this",
        _help,
        "help commands usage options version about start undo redo retry restart",
    ),
]
