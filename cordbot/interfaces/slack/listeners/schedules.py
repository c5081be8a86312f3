"""Listens to the forms and buttons of schedules and triggers, and to reactions."""

import json
from dataclasses import replace
from datetime import time

from cordbot.cadence import Cadence, zone_named
from cordbot.errors import Refused
from cordbot.interfaces.slack.dependencies import Bot
from cordbot.interfaces.slack.intake import trigger_events
from cordbot.interfaces.slack.listeners import playbooks
from cordbot.interfaces.slack.listeners.interaction import BadField, Click, Form, Routes, picked
from cordbot.interfaces.slack.requests import (
    ScheduleButton,
    ScheduleEditForm,
    ScheduleForm,
    ScheduleProposal,
    StartSkipped,
    receive,
)
from cordbot.interfaces.slack.views import playbooks as playbook_views
from cordbot.interfaces.slack.views import schedules as views
from cordbot.interfaces.slack.views.blocks import NOT_OURS, Block, entry, text_box
from cordbot.services import access
from cordbot.services.schedules import ScheduleAction, ScheduleEdit
from cordbot.services.workspace import Member


async def blank_form(bot: Bot, who: Member, channel: str | None, goal: str = "") -> Block:
    what = [entry("goal", "Goal", text_box(goal)), *await playbooks.picker(bot, who, channel, "schedule")]
    return views.form({"opened_in": channel}, what, _own_zone(who), channel, bot.access.allows_shared)


async def open_form(click: Click) -> None:
    access.check_full_member(click.who)
    click.open(await blank_form(click.bot, click.who, click.channel))


async def open_with_playbook(click: Click) -> None:
    playbook = await playbooks.chosen(click)
    here = (
        json.loads(click.body["view"]["private_metadata"])["opened_in"] if click.in_window else click.channel
    )
    about, what = playbooks.reference(playbook) | {"opened_in": here}, playbook_views.to_fill(playbook)
    form = views.form(
        about, what, _own_zone(click.who), here or playbook.channel, click.bot.access.allows_shared
    )
    click.open(form, in_place=True)


async def submitted(form: Form) -> None:
    if form.who.verified:
        access.check_full_member(form.who)
    try:
        zone = zone_named(form.text("zone"), _own_zone(form.who))
    except Refused as refusal:
        raise BadField("zone", str(refusal)) from None
    days, at = (
        views.REPEATS[picked(form.entry("repeats"))[0]],
        time.fromisoformat(form.entry("time")["selected_time"]),
    )
    if days and form.text("day"):
        raise BadField("day", "Choose “Every month” above, or leave this empty.")
    cadence = Cadence(days, int(form.text("day") or 1), at.hour, at.minute, zone)
    wanted = await playbooks.wanted(form)
    channel = form.entry("channel").get("selected_conversation")
    await playbooks.check_place(form, channel, wanted.saved_in)
    opened_in = json.loads(form.about).get("opened_in")
    request = ScheduleForm(
        form.who.id,
        channel,
        wanted.goal,
        encoded=False,
        cadence=cadence,
        opened_in=opened_in,
        background=wanted.background,
        saved_in=wanted.saved_in,
        quiet=bool(picked(form.entry("quiet"))),
    )
    await receive(form.bot, form.key, request)


async def change(click: Click) -> None:
    if click.variant not in list(ScheduleAction):
        raise Refused(NOT_OURS)
    schedule_id, _, seen = click.action["value"].partition(" ")
    request = ScheduleButton(
        click.who.id,
        click.channel,
        "",
        response_url=click.body.get("response_url"),
        verb=ScheduleAction(click.variant),
        id=schedule_id,
        seen=seen,
    )
    await receive(click.bot, f"click:{click.body['trigger_id']}", request)


async def start_skipped(click: Click) -> None:
    trigger_id, _, ts = click.action["value"].partition(" ")
    request = StartSkipped(click.who.id, click.channel, "", trigger=trigger_id, message_ts=ts)
    await receive(click.bot, f"click:{click.body['trigger_id']}", request)


async def confirm(click: Click) -> None:
    """A second press is refused by the service, which notices the same schedule twice."""
    proposed_to, _, key = click.action["value"].partition(" ")
    kept = await click.bot.services.inbox.kept(ScheduleProposal, proposed_to, key)
    if not kept or not (
        proposed_to == click.who.id or (kept[0].is_public and kept[0].channel == click.channel)
    ):
        raise Refused("Cord no longer has that proposal. Please ask again.")
    to = click.reply_target
    request = replace(
        kept[0], user=to.user, channel=to.channel, thread=to.thread, response_url=to.response_url
    )
    await receive(click.bot, f"click:{click.body['trigger_id']}", request)


async def open_to_edit(click: Click) -> None:
    access.check_full_member(click.who)
    schedule = await click.bot.services.schedules.to_manage(click.actor, click.action["value"])
    click.open(views.edit_form(schedule, click.who, click.channel))


async def edited(form: Form) -> None:
    about, cap = json.loads(form.about), form.text("cap")
    edit = ScheduleEdit(
        quiet=bool(picked(form.entry("quiet"))) if "quiet" in form.inputs else None,
        contains=form.text("contains") if "contains" in form.inputs else None,
        max_per_hour=int(cap) if cap else None,
        owner=form.entry("owner").get("selected_user"),
    )
    request = ScheduleEditForm(
        form.who.id,
        None,
        form.text("goal"),
        encoded=False,
        opened_in=about["opened_in"],
        id=about["id"],
        when=form.text("when"),
        edit=edit,
    )
    await receive(form.bot, form.key, request)


def _own_zone(who: Member) -> str:
    """An unknown zone is left for them to fill in, rather than guessed."""
    return who.timezone if who.verified else ""


ROUTES = Routes(
    clicks={
        "new_schedule": open_form,
        "playbook_schedule": open_with_playbook,
        "schedule_pick": open_with_playbook,
        "schedule": change,
        "schedule_confirm": confirm,
        "start_skipped": start_skipped,
        "schedule_edit": open_to_edit,
    },
    forms={"schedule": submitted, "schedule_edit": edited},
    events={"reaction_added": trigger_events.hear_reaction},
)
