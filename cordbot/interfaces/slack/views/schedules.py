"""Draws schedules in lists and messages, and the form that makes one."""

import json
from collections.abc import Sequence

from cordbot.cadence import DAYS, EVERY_DAY, LAST_DAY, WEEKDAYS
from cordbot.interfaces.slack.views import words
from cordbot.interfaces.slack.views.blocks import (
    Block,
    Message,
    actions,
    button,
    channel_entry,
    confirmed,
    context,
    entry,
    literal,
    modal,
    option,
    section,
)
from cordbot.interfaces.slack.views.text import escape, line
from cordbot.records import Schedule
from cordbot.services.schedules import ScheduleAction
from cordbot.services.workspace import Member
from cordbot.tree.model import Person

MAX_LISTED = 15
MAX_GOAL_LENGTH = 8_000
# Each of the form's choices has its days of the week.
REPEATS = {
    "Every day": EVERY_DAY,
    "Every weekday": WEEKDAYS,
    **{f"Every {name}": (number,) for number, name in enumerate(DAYS)},
    "Every month": (),
}


def row(schedule: Schedule, reader: Member) -> list[Block]:
    state = (
        f"*Paused.* {line(schedule.paused, 300)}"
        if schedule.paused
        else f"next {words.moment(schedule.next_at)}"
    )
    # Only its reader is shown a row, so naming the owner notifies nobody.
    whose = "" if schedule.owner == reader.id else f"by <@{schedule.owner}>"
    blocks = _described(schedule, "⏸️" if schedule.paused else "🔁", state, whose)
    if reader.may_manage(schedule.owner):
        toggle = ScheduleAction.RESUME if schedule.paused else ScheduleAction.PAUSE
        blocks.append(actions(_button(toggle, schedule), _delete(schedule)))
    return blocks


def changed(outcome: str, schedule: Schedule, reader: Member) -> Message:
    typed = context(
        f"Later: `/cord schedules`, or `/cord schedule pause {schedule.id}` (or resume, or delete)."
    )
    return Message(f"{outcome} {_title(schedule)}", [section(outcome), *row(schedule, reader), typed])


def listing(found: Sequence[Schedule], reader: Member, channel: str | None) -> Message:
    here_first = sorted(found, key=lambda schedule: schedule.channel != channel)
    lead = (
        "*Your schedules, and this conversation's*"
        if found
        else "There are no schedules here, and none of yours."
    )
    blocks = [section(lead, button("New schedule", "new_schedule", "list"))]
    blocks += [block for schedule in here_first[:MAX_LISTED] for block in row(schedule, reader)]
    if rest := here_first[MAX_LISTED:]:
        others = [f"`{each.id}` {line(each.goal, 30, 'hidden')}" for each in rest if each.owner != reader.id]
        named = f" Other people's, by id: {words.series(others, 50)}." if others else ""
        blocks.append(context(f"And {len(rest)} more. Cord's *Home* tab has all of yours.{named}"))
    if not found:
        blocks.append(context("Try `/cord schedule every Monday at 9: Sum up last week`."))
    return Message(lead, blocks)


def changed_for_owner(schedule: Schedule, by: str | None) -> Message:
    """`by` names whoever paused or resumed it. Without a name, Cord paused it."""
    if by is not None:
        lead = f"{line(by, 60, 'hidden')} {'paused' if schedule.paused else 'resumed'} a schedule of yours."
        return changed(lead, schedule, Member(schedule.owner, ""))
    lead = f"⏸️ Cord paused a schedule of yours. {escape(schedule.paused)}"
    controls = actions(_button(ScheduleAction.RESUME, schedule), _delete(schedule))
    return Message(lead, [section(lead), *_described(schedule, "🔁"), controls])


def orphaned(schedule: Schedule, owner: Person | None) -> Message:
    whose = words.name(owner) if owner else "its owner"
    lead = f"⏸️ Cord paused a schedule in this channel, because {whose}'s account is deactivated."
    advice = context(
        "To carry it on, schedule it as your own with `/cord schedule`. An admin can delete this one."
    )
    # Whoever carries it on needs more of the goal than a title holds.
    goal = schedule.goal if len(schedule.goal) <= MAX_GOAL_LENGTH else f"{schedule.goal[:MAX_GOAL_LENGTH]}…"
    about = [*literal(goal), context(escape(str(schedule.cadence)))]
    return Message(lead, [section(lead), *about, advice, actions(_delete(schedule))])


def form(
    about: dict[str, str | None],
    what: Sequence[Block],
    zone: str,
    channel: str | None,
    offer_shared: bool = False,
) -> Block:
    """`what` asks for the goal, or for a playbook's blanks."""
    repeats = {name: option(name, name) for name in REPEATS}
    menu = {
        "type": "static_select",
        "options": [*repeats.values()],
        "initial_option": repeats["Every Monday"],
    }
    day = {"type": "number_input", "is_decimal_allowed": False, "min_value": "1", "max_value": str(LAST_DAY)}
    monthly = "Only for every month; the 1st if left empty. A shorter month uses its last day."
    zone_box = {"type": "plain_text_input"} | ({"initial_value": zone} if zone else {})
    blocks = [
        *what,
        channel_entry(channel, offer_shared),
        entry("repeats", "Repeats", menu),
        entry("time", "Time", {"type": "timepicker", "initial_time": "09:00"}),
        entry("zone", "Time zone", zone_box, hint="A name or a city, such as Europe/Berlin or New York."),
        entry("day", "Day of the month", day, optional=True, hint=monthly),
        context("Each run is given the last result. A run still open when the next is due is wrapped up."),
    ]
    return modal("New schedule", blocks, "schedule", json.dumps(about), "Schedule")


def _described(schedule: Schedule, icon: str, *more: str) -> list[Block]:
    when = escape(str(schedule.cadence))
    return [
        section(f"{icon} *{_title(schedule)}*"),
        context(when, words.place(schedule.channel), *more),
    ]


def _title(schedule: Schedule) -> str:
    return line(schedule.goal, 150, "hidden")


def _button(action: ScheduleAction, schedule: Schedule) -> Block:
    return button(action.capitalize(), f"schedule:{action}", schedule.id)


def _delete(schedule: Schedule) -> Block:
    warning = "It will not run again. Its earlier runs stay, and one under way goes on."
    return confirmed(_button(ScheduleAction.DELETE, schedule), "Delete this schedule?", warning, "Delete")
