"""Draws schedules and triggers in lists and messages, and the forms that make and edit them."""

import json
from collections.abc import Sequence
from datetime import datetime
from zoneinfo import ZoneInfo

from cordbot.cadence import DAYS, EVERY_DAY, LAST_DAY, WEEKDAYS
from cordbot.interfaces.slack.views import words
from cordbot.interfaces.slack.views.blocks import (
    TYPED,
    Block,
    Message,
    actions,
    button,
    channel_entry,
    confirmed,
    context,
    entry,
    link_button,
    literal,
    modal,
    option,
    section,
    text_box,
)
from cordbot.interfaces.slack.views.text import escape, line
from cordbot.records import MAX_RUNS_PER_HOUR, Firing, Schedule
from cordbot.services.schedules import NewSchedule, ScheduleAction
from cordbot.services.triggers import MAX_EXCERPT_LENGTH, MAX_RUNS_PER_THREAD, MAX_SKIPPED_KEPT
from cordbot.services.workspace import Member
from cordbot.tree.model import Person

MAX_LISTED = 15
TIMES_SHOWN = 3
MAX_GOAL_LENGTH = 8_000
_QUIET = "silent with nothing to report"
# Each of the form's choices has its days of the week.
REPEATS = {
    "Every day": EVERY_DAY,
    "Every weekday": WEEKDAYS,
    **{f"Every {name}": (number,) for number, name in enumerate(DAYS)},
    "Every month": (),
}


def row(schedule: Schedule, reader: Member) -> list[Block]:
    # Only its reader is shown a row, so naming anyone notifies nobody.
    whose = "" if schedule.owner == reader.id else f"by <@{schedule.owner}>"
    offered = f"offered to <@{schedule.offered_to}>" if schedule.offered_to else ""
    last = f"last ran {words.moment(schedule.last_ran_at)}" if schedule.last_ran_at else ""
    blocks = _described(schedule, _state(schedule), last, whose, offered)
    return [*blocks, actions(*_controls(schedule, reader))] if reader.may_manage(schedule.owner) else blocks


def _state(schedule: Schedule) -> str:
    if schedule.paused:
        return f"*Paused.* {line(schedule.paused, 300)}"
    if schedule.condition:
        return _cap(schedule.condition.max_per_hour)
    return f"next {words.moment(schedule.next_at)}" if schedule.next_at else "ended"


def _controls(schedule: Schedule, reader: Member) -> list[Block]:
    controls = []
    if schedule.paused or schedule.next_at or schedule.condition:
        controls.append(_button(ScheduleAction.RESUME if schedule.paused else ScheduleAction.PAUSE, schedule))
    if schedule.cadence and reader.id == schedule.owner:
        controls.append(button("Run now", f"schedule:{ScheduleAction.RUN}", schedule.id))
    if schedule.next_at and not schedule.paused:
        # With the time in it, a second press cannot skip a second run.
        seen = f"{schedule.id} {schedule.next_at:.0f}"
        controls.append(button("Skip next", f"schedule:{ScheduleAction.SKIP}", seen))
    return [*controls, _edit(schedule), _delete(schedule)]


def proposal(new: NewSchedule, reference: str, now: float, is_edit: bool = False) -> Message:
    """Its times are in the schedule's zone, so that they can be checked against its rule."""
    lead = "Change it to this?" if is_edit else "Schedule this?" if new.cadence else "Turn on this trigger?"
    rule, about = line(str(new.cadence or new.condition), 1_000, "hidden"), []
    if new.cadence:
        zone, upcoming = ZoneInfo(new.cadence.zone), new.cadence.upcoming(now, TIMES_SHOWN)
        times = (datetime.fromtimestamp(each, zone) for each in upcoming)
        rule += "".join(f"\n• {each:%a} {each.day} {each:%b %Y, %H:%M}" for each in times)
        about = [_QUIET if new.quiet else ""]
    elif new.condition:
        about = [_cap(new.condition.max_per_hour)]
    terms = "" if is_edit else "whoever confirms owns it, and it spends their budget"
    blocks = [section(f"*{lead}*\n{rule}"), *_in_full(f"{new.goal}\n\n{new.plan}".strip())]
    confirm = button("Confirm", "schedule_confirm", reference, "primary")
    return Message(
        lead, [*blocks, context(f"Runs {words.place(new.channel)}", *about, terms), actions(confirm)]
    )


def offer(schedule: Schedule, by: Person) -> Message:
    lead = f"{words.name(by)} asks you to take over a {schedule.noun}."
    terms = context(
        _rule(schedule), words.place(schedule.channel), "it would run in your name, on your budget"
    )
    seen = f"{schedule.id} {schedule.digest}"
    accept = button("Take it over", f"schedule:{ScheduleAction.ACCEPT}", seen, "primary")
    return Message(lead, [section(lead), *_in_full(schedule.text), terms, actions(accept)])


def app_ignored(name: str, mention: str | None, channel: str) -> Message:
    app = mention or line(name, 80, "hidden")
    lead = f"{app} mentioned Cord in <#{channel}>. Cord ignores an app until a member makes a trigger for it."
    how = f"To let it start runs, type this there:\n/cord when {app} mentions Cord here: your goal"
    return Message(lead, [section(lead), section(how), context("Cord says this once for each app.")])


def skipped(trigger: Schedule, listed: Sequence[tuple[Firing, str]]) -> Message:
    """Each message comes with its link, newest first."""
    whose = f"Your trigger “{line(trigger.goal, 100, 'hidden')}”"
    if not (listed and trigger.condition):
        done = f"{whose} has since started runs for the messages that it skipped."
        return Message(done, [section(done)])
    reasons = {
        "cap": f"It has reached its cap of {words.counted(trigger.condition.max_per_hour, 'run')} an hour.",
        "loop": f"It starts at most {MAX_RUNS_PER_THREAD} runs in one thread, to prevent a loop.",
    }
    why = " ".join(
        text for reason, text in reasons.items() if any(each.skipped == reason for each, _ in listed)
    )
    lead = f"⚠️ {whose} started no run for these messages {words.place(trigger.channel)}. {why}"
    rows = (block for each, url in listed for block in _skipped_row(trigger, each, url))
    is_full = len(listed) >= MAX_SKIPPED_KEPT
    older = "These are the latest. For an earlier one, mention Cord in its thread." if is_full else ""
    about = context(f"For an hour, any more are added here without a notification. {older}".strip())
    return Message(lead, [section(lead), *rows, about, actions(_edit(trigger))])


def _skipped_row(trigger: Schedule, firing: Firing, url: str) -> list[Block]:
    """The link is a button, since Slack may preview one that an edit adds to the text."""
    start = button("Start", "start_skipped", f"{trigger.id} {firing.message}")
    shown = f"{words.moment(firing.at)}\n{line(firing.excerpt, MAX_EXCERPT_LENGTH, 'hidden')}"
    return [section(shown.strip()), actions(start, link_button("Open", url, firing.message))]


def changed(outcome: str, schedule: Schedule, reader: Member) -> Message:
    typed = context(
        f"Later: `/cord schedules`, or `/cord schedule pause {schedule.id}` (or resume, or delete)."
    )
    return Message(f"{outcome} {_title(schedule)}", [section(outcome), *row(schedule, reader), typed])


def listing(found: Sequence[Schedule], reader: Member, channel: str | None) -> Message:
    here_first = sorted(found, key=lambda schedule: schedule.channel != channel)
    lead = (
        "*Your schedules and triggers, and this conversation's*"
        if found
        else "There are no schedules or triggers here, and none of yours."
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
        verb = "paused" if schedule.paused else "resumed"
        lead = f"{line(by, 60, 'hidden')} {verb} a {schedule.noun} of yours."
        return changed(lead, schedule, Member(schedule.owner, ""))
    lead = f"⏸️ Cord paused a {schedule.noun} of yours. {escape(schedule.paused)}"
    controls = actions(_button(ScheduleAction.RESUME, schedule), _delete(schedule))
    return Message(lead, [section(lead), *_described(schedule), controls])


def orphaned(schedule: Schedule, owner: Person | None) -> Message:
    whose = words.name(owner) if owner else "its owner"
    lead = f"⏸️ Cord paused a {schedule.noun} here, because {whose}'s account is deactivated."
    advice = context("To carry it on, make it again as your own. An admin can take it over with *Edit*.")
    # Whoever carries it on needs more of the goal than a title holds.
    about = [*_in_full(schedule.goal), context(_rule(schedule))]
    return Message(lead, [section(lead), *about, advice, actions(_edit(schedule), _delete(schedule))])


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
        _quiet_entry(False),
        context("Each run is given the last result. A run still open when the next is due is wrapped up."),
    ]
    return modal("New schedule", blocks, "schedule", json.dumps(about), "Schedule")


def edit_form(schedule: Schedule, reader: Member, opened_in: str | None) -> Block:
    """An admin may only hand over what is not theirs."""
    heir = {"type": "users_select", "initial_user": schedule.owner}
    owner = entry(
        "owner", "Owner", heir, hint="Someone else must accept first, since it spends their budget."
    )
    fields = _own_entries(schedule) if reader.id == schedule.owner else _described(schedule)
    about = json.dumps({"id": schedule.id, "opened_in": opened_in})
    return modal(f"Edit {schedule.noun}", [*fields, owner], "schedule_edit", about, "Save")


def _own_entries(schedule: Schedule) -> list[Block]:
    is_long = len(schedule.goal) > TYPED
    hint = "It is too long to show here. Leave this empty to keep it." if is_long else ""
    goal = entry("goal", "Goal", text_box(schedule.goal), optional=is_long, hint=hint)
    short = {"type": "plain_text_input", "max_length": 200}
    if not (condition := schedule.condition):
        hint = f"In your own words. Leave it empty to keep: {schedule.rule}"[:1_000]
        return [goal, entry("when", "When", short, optional=True, hint=hint), _quiet_entry(schedule.quiet)]
    cap = {"type": "number_input", "is_decimal_allowed": False, "initial_value": str(condition.max_per_hour)}
    cap |= {"min_value": "1", "max_value": str(MAX_RUNS_PER_HOUR)}
    short |= {"initial_value": condition.contains} if condition.contains else {}
    text = (
        []
        if condition.kind == "reaction"
        else [entry("contains", "Only with this text", short, optional=True)]
    )
    return [context(_rule(schedule)), goal, *text, entry("cap", "Runs an hour, at most", cap)]


def _quiet_entry(is_on: bool) -> Block:
    quiet = [option("Stay silent when there is nothing to report", "quiet")]
    box = {"type": "checkboxes", "options": quiet} | ({"initial_options": quiet} if is_on else {})
    return entry("quiet", "Posting", box, optional=True)


def _described(schedule: Schedule, *more: str) -> list[Block]:
    icon = "⏸️" if schedule.paused else "⚡" if schedule.condition else "🔁"
    return [
        section(f"{icon} *{_title(schedule)}*"),
        context(_rule(schedule), words.place(schedule.channel), _QUIET if schedule.quiet else "", *more),
    ]


def _rule(schedule: Schedule) -> str:
    return line(schedule.rule, 1_000, "hidden")


def _cap(max_per_hour: int) -> str:
    return f"at most {words.counted(max_per_hour, 'run')} an hour"


def _in_full(text: str) -> list[Block]:
    return literal(text if len(text) <= MAX_GOAL_LENGTH else f"{text[:MAX_GOAL_LENGTH]}…")


def _edit(schedule: Schedule) -> Block:
    return button("Edit", "schedule_edit", schedule.id)


def _title(schedule: Schedule) -> str:
    return line(schedule.goal, 150, "hidden")


def _button(action: ScheduleAction, schedule: Schedule) -> Block:
    return button(action.capitalize(), f"schedule:{action}", schedule.id)


def _delete(schedule: Schedule) -> Block:
    warning = "It will not run again. Its earlier runs stay, and one under way goes on."
    return confirmed(
        _button(ScheduleAction.DELETE, schedule), f"Delete this {schedule.noun}?", warning, "Delete"
    )
