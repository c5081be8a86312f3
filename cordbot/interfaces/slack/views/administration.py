"""Draws a channel's settings and their form, the spending report, and what admins hear about caps."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from cordbot.interfaces.slack.people import is_dm, is_user_id
from cordbot.interfaces.slack.views import words
from cordbot.interfaces.slack.views.blocks import (
    TYPED,
    Block,
    Message,
    actions,
    button,
    context,
    divider,
    dollars,
    entry,
    literal,
    modal,
    option,
    plain,
    section,
    text_box,
)
from cordbot.interfaces.slack.views.text import line
from cordbot.outbox_payloads import CapAlert
from cordbot.services.administration import ONLY_ADMINS, ChannelSettings
from cordbot.settings import ChannelConfig
from cordbot.spend_report import SpendReport, Total
from cordbot.tree.model import FORMER_MEMBER
from cordbot.tree.text import one_line

SWITCHES = {"web": "Search and read the web", "code": "Run code", "quiet": "Quiet mode"}
_QUIET = "Post only questions, failures and the final."
MAX_BUDGET, MAX_MONTHLY_BUDGET = 10_000, 999_999
# Slack takes this many options in a menu.
MAX_SERVERS = 100
MAX_LISTED = 10
_DMS = "D"


def home_section() -> list[Block]:
    controls = button("Channel settings", "settings_pick", "home"), button("Spend", "spend", "this")
    return [divider(), {"type": "header", "text": plain("Admin")}, actions(*controls)]


def settings_message(settings: ChannelSettings, may_change: bool) -> Message:
    if not may_change:
        footer = context(ONLY_ADMINS)
    elif is_dm(settings.channel):
        footer = actions(button("Set up a channel", "settings_pick", "dm"))
    else:
        footer = actions(button("Change", "settings_edit", settings.channel, "primary"))
    return Message("Cord's settings here", [*_summary(settings), footer])


def saved_window(settings: ChannelSettings) -> Block:
    note = "*Saved.* Runs under way keep their instructions and budget. The rest holds from their next step."
    return modal("Channel settings", [section(note), *_summary(settings)])


def channel_picker() -> Block:
    picker = {"type": "conversations_select", "filter": {"include": ["public", "private"]}}
    return modal("Channel settings", [entry("channel", "Channel", picker)], "settings_pick", submit="Next")


def settings_form(settings: ChannelSettings) -> Block:
    in_file, now, own = settings.in_file, settings.effective, settings.overrides
    hint = "Told to every agent here."
    if in_file.instructions:
        hint += f" They come after cord.toml's: {one_line(in_file.instructions, 150)}"
    blocks = [
        section(f"For <#{settings.channel}>"),
        entry("text", "Instructions", text_box(own.instructions) | {"max_length": TYPED}, True, hint),
    ]
    offered = {name: label for name, label in SWITCHES.items() if name == "quiet" or getattr(in_file, name)}
    switches = [
        option(label, name) | ({"description": plain(_QUIET)} if name == "quiet" else {})
        for name, label in offered.items()
    ]
    banned = " and ".join(name for name in SWITCHES if name not in offered)
    ticked = [name for name in offered if getattr(now, name)]
    hint = f"cord.toml has switched off {banned} here." if banned else ""
    blocks.append(entry("switches", "Options", _several("checkboxes", switches, ticked), True, hint))
    if servers := [option(name, name) for name in offered_servers(in_file)]:
        blocks.append(entry("tools", "Tools", _several("multi_static_select", servers, now.tools), True))
    each_run = (
        f"In dollars, unless its requester sets one; {in_file.budget or settings.default_budget:g} if empty."
    )
    cap = f"{in_file.monthly_budget:g}" if in_file.monthly_budget else "no cap"
    monthly = f"In dollars; {cap} if empty. So far this month: {words.money(settings.spent_this_month)}."
    blocks += [
        entry("budget", "Budget for a run", dollars(own.budget, MAX_BUDGET), True, each_run),
        entry(
            "monthly_budget", "Monthly cap", dollars(own.monthly_budget, MAX_MONTHLY_BUDGET), True, monthly
        ),
    ]
    return modal("Channel settings", blocks, "settings", f"{settings.channel}:{settings.version}", "Save")


def offered_servers(in_file: ChannelConfig) -> list[str]:
    return sorted({*in_file.tools, *in_file.optional_tools})[:MAX_SERVERS]


def _several(kind: str, options: list[Block], chosen: Sequence[str]) -> Block:
    initial = [each for each in options if each["value"] in chosen]
    return {"type": kind, "options": options} | ({"initial_options": initial} if initial else {})


def _values(settings: ChannelSettings, config: ChannelConfig) -> dict[str, str]:
    def on(value: bool) -> str:
        return "on" if value else "off"

    return {
        "Web": on(config.web),
        "Code": on(config.code),
        "Quiet mode": on(config.quiet),
        "Tools": words.series([f"`{name}`" for name in config.tools]) or "none",
        "Budget for a run": words.money(config.budget or settings.default_budget),
        "Monthly cap": words.money(config.monthly_budget) if config.monthly_budget else "none",
    }


def _summary(settings: ChannelSettings) -> list[Block]:
    now = settings.effective
    where = "direct messages" if is_dm(settings.channel) else f"<#{settings.channel}>"
    lines = [
        f"*Settings for* {where}",
        *(f"{name}: *{value}*" for name, value in _values(settings, now).items()),
    ]
    if now.monthly_budget:
        lines[-1] += f" ({words.money(settings.spent_this_month)} spent)"
    blocks = [section("\n".join(lines))]
    if now.instructions:
        blocks += [context("Instructions"), *literal(now.instructions[: 2 * TYPED])]
    return [*blocks, *map(context, _changes(settings))]


def _changes(settings: ChannelSettings) -> Iterator[str]:
    for change, earlier in settings.changes:
        before, after = (
            _values(settings, each.applied_to(settings.in_file)) for each in (earlier, change.overrides)
        )
        what = [f"{name.lower()} {value}" for name, value in after.items() if value != before[name]]
        if change.overrides.instructions != earlier.instructions:
            what.append("new instructions" if change.overrides.instructions else "no instructions")
        who = _person(change.author)
        yield f"{words.moment(change.at)}, {who}: {', '.join(what) or 'nothing that now applies'}"


def spend_blocks(report: SpendReport, everyone: bool, cap: float | None, is_latest: bool) -> list[Block]:
    month, total = report.period, report.total
    heading = f"*{'Spend' if everyone else 'Your spend'} in {month.first:%B %Y}: {_money(total)}*"
    if everyone and cap and is_latest:
        heading += f" of {words.money(cap)}"
    blocks = [section(heading)]
    if everyone:
        blocks += _ranking("People", [(_spender(report, each.key), each) for each in report.by("person")])
    rows = [replace(row, channel=_DMS) if is_dm(row.channel) else row for row in report.rows]
    special = {"": "The terminal", _DMS: "Direct messages"}
    channels = replace(report, rows=rows).by("channel")
    blocks += _ranking("Channels", [(special.get(each.key, f"<#{each.key}>"), each) for each in channels])
    turns = {"earlier": month.month_before} | ({} if is_latest else {"later": month.month_after})
    controls = [button(f"{to.first:%B}", f"spend:{way}", f"{to.first:%Y-%m}") for way, to in turns.items()]
    if report.rows:
        controls.append(button("Send me the CSV", "spend_csv", f"{month.first:%Y-%m}"))
    note = context("Months are in UTC.", "" if everyone else "Only admins see everyone's spend.")
    return [*blocks, note, actions(*controls)]


def _spender(report: SpendReport, person: str) -> str:
    """Cord learns a name when its bearer starts a run. Slack supplies any other."""
    if person not in report.names and is_user_id(person):
        return _person(person)
    return line(report.names.get(person, person), 60, "hidden")


def _ranking(heading: str, totals: Sequence[tuple[str, Total]]) -> list[Block]:
    lines = [f"{name}: {_money(total)}" for name, total in totals[:MAX_LISTED]]
    if rest := totals[MAX_LISTED:]:
        lines.append(f"{len(rest):,} more: {words.money(sum(total.dollars for _, total in rest))}")
    return [section("\n".join([f"*{heading}*", *lines]))] if lines else []


def _money(total: Total) -> str:
    return words.money(total.dollars, total.is_estimate)


def cap_alert(alert: CapAlert, run_url: str | None) -> Message:
    name, setting = {
        "daily": ("Cord's daily cap", "`CORD_DAILY_BUDGET_USD`"),
        "monthly": ("Cord's monthly cap", "`CORD_MONTHLY_BUDGET_USD`"),
        "person": (f"The daily cap of {_person(alert.subject)}", "`CORD_PERSON_DAILY_BUDGET_USD`"),
        "channel": (f"The monthly cap {words.place(alert.subject)}", "`monthly_budget` in cord.toml"),
    }[alert.cap]
    used = f"{words.money(alert.spent)} of {words.money(alert.limit)} is spent"
    news = "has stopped work" if alert.stopped_in else f"is {alert.spent / alert.limit:.0%} used"
    lines = [f"💰 {name} {news}: {used}. It starts afresh {words.moment(alert.resets_at)}."]
    if run_url:
        lines.append(f"*Add budget* in <{run_url}|the run that waits> lets that one go on.")
    controls = [button("Spend", "spend", "this")]
    if alert.cap == "channel" and not is_dm(alert.subject):
        controls.insert(0, button("Change the cap", "settings_edit", alert.subject))
    else:
        lines.append(f"The setting is {setting}.")
    return Message(f"A spending cap {news}", [section("\n".join(lines)), actions(*controls)])


def _person(user_id: str) -> str:
    """Each of these messages has one reader, so the mention notifies nobody."""
    return f"<@{user_id}>" if is_user_id(user_id) else FORMER_MEMBER
