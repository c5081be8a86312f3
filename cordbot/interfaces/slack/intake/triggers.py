"""Reads `when @PagerDuty posts here with "SEV1": goal`, and proposes that trigger."""

import re
from dataclasses import replace

from cordbot.errors import Refused, Rejected
from cordbot.interfaces.slack import checks, reading
from cordbot.interfaces.slack.dependencies import Bot
from cordbot.interfaces.slack.intake import schedules
from cordbot.interfaces.slack.intake.trigger_events import app_name, is_from_an_app
from cordbot.interfaces.slack.requests import Task
from cordbot.records import Condition, Playbook
from cordbot.services.playbooks import blanks_in
from cordbot.services.schedules import NewSchedule

RECENT_MESSAGES = 200
_HERE = r"(?: here| in this channel)?"
_CONTAINS = r"""(?:["“„](?P<quoted>[^"“”\n]{1,200})["“”]|['‘]?(?P<bare>[^:"“„\n]{1,200}?)['’]?)"""
_APP = (
    rf"(?P<app>[^\n]{{1,100}}?) (?P<verb>posts|mentions(?: @?cord)?){_HERE}(?: with {_CONTAINS})?{_HERE} ?:"
)
_REACTION = rf"(?:someone|somebody|anyone|a member) reacts{_HERE} with :(?P<emoji>[\w+'-]{{1,100}}):"
PATTERN = rf"when(?:ever)? (?:{_REACTION}(?::skin-tone-\d:)?{_HERE} ?:?|{_APP})\s*(?P<goal>.*)"
NEARLY = r"when(?:ever)? [^\n]{1,100}? (?:posts?|mentions|reacts?) (?:@?cord )?(?:here|with)\b.*"
USAGE = (
    'A trigger is written like /cord when @PagerDuty posts here with "SEV1": your goal, or '
    "when Some workflow mentions Cord here: …, or when someone reacts with :ticket: here: …"
)
_CANNOT_SEE_REACTIONS = (
    "Cord cannot see reactions yet. An admin must add the reactions:read scope and the reaction_added event "
    "to its Slack app, and reinstall it."
)
_MENTION = re.compile(r"<@(\w+)(?:\|[^>]*)?>")


async def explain(_: Task, __: re.Match[str]) -> None:
    raise Refused(USAGE)


async def propose(task: Task, match: re.Match[str]) -> None:
    bot, author, channel = task.bot, await task.author(), await task.conversation()
    schedules.check_has_no_files(task)
    await bot.access.check_may_start(author, channel)
    if match["emoji"]:
        if "reactions:read" not in await checks.granted_scopes(bot.api):
            raise Refused(_CANNOT_SEE_REACTIONS)
        condition = Condition("reaction", match["emoji"].lower())
    else:
        name, ids = await _app(bot, channel, match["app"])
        contains = reading.as_written(match["quoted"] or match["bare"] or "").strip()
        condition = Condition("post" if match["verb"].lower() == "posts" else "mention", name, ids, contains)
    new = await schedules.drafted(task, None, match["goal"])
    wanted = new.goal.strip().casefold().removeprefix("playbook ")
    usable = await bot.services.playbooks.listed(author, channel)
    if named := [each for each in usable if each.name.casefold() == wanted]:
        new = await _from_playbook(task, channel, min(named, key=lambda each: each.channel != channel))
    await task.finish(await schedules.proposal(bot, author, replace(new, condition=condition)))


async def _from_playbook(task: Task, channel: str, playbook: Playbook) -> NewSchedule:
    """Blanks stay blank, since a message's words must not become part of a goal."""
    blanks = "Work out what each {blank} stands for from the message." if blanks_in(playbook) else ""
    steps = playbook.plan and f"The plan to follow:\n{playbook.plan}"
    goal = await reading.read_typed(task.bot, playbook.goal, channel)
    plan = await reading.read_typed(task.bot, f"{steps}\n{blanks}", channel)
    mentioned = (*goal.mentioned, *plan.mentioned)
    return NewSchedule(channel, None, goal.words, plan.words, mentioned, playbook.channel)


async def _app(bot: Bot, channel: str, typed: str) -> tuple[str, tuple[str, ...]]:
    """Returns its name and ids. A workflow or a webhook cannot be mentioned, so it is found by its posts."""
    if mentioned := _MENTION.fullmatch(typed):
        member = await bot.people.member(mentioned[1])
        if not (member and member.bot):
            raise Refused("Only an app's posts can set off a trigger. For people, use a reaction.")
        profile = (await bot.api.call("users.info", user=member.id))["user"].get("profile", {})
        return member.name, tuple(filter(None, (member.id, profile.get("bot_id"))))
    name = reading.as_written(typed).strip('@"“”„ ')
    try:
        recent = (await bot.api.call("conversations.history", channel=channel, limit=RECENT_MESSAGES))[
            "messages"
        ]
    except Rejected:
        recent = []
    by_apps = [each for each in recent if is_from_an_app(bot, each)]
    if not (named := [each for each in by_apps if app_name(each).casefold() == name.casefold()]):
        seen = ", ".join(list(dict.fromkeys(map(app_name, by_apps)))[:10])
        raise Refused(
            f"No app or workflow called “{name}” has posted here lately. Mention it with @, or let it post "
            f"once and try again.{seen and f' These have: {seen}.'}"
        )
    if len({each["bot_id"] for each in named}) > 1:
        raise Refused(
            f"Several apps post here as “{name}”. Mention the one that you mean with @, or rename it."
        )
    return app_name(named[0]), (named[0]["bot_id"],)
