"""Listens to the schedule form, and to a schedule's buttons."""

import json
from datetime import time

from cordbot.cadence import Cadence, zone_named
from cordbot.errors import Refused
from cordbot.interfaces.slack.dependencies import Bot
from cordbot.interfaces.slack.listeners import playbooks
from cordbot.interfaces.slack.listeners.interaction import BadField, Click, Form, Routes, picked
from cordbot.interfaces.slack.requests import ScheduleButton, ScheduleForm, receive
from cordbot.interfaces.slack.views import playbooks as playbook_views
from cordbot.interfaces.slack.views import schedules as views
from cordbot.interfaces.slack.views.blocks import NOT_OURS, Block, entry, text_box
from cordbot.services import access
from cordbot.services.schedules import ScheduleAction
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
    )
    await receive(form.bot, form.key, request)


async def change(click: Click) -> None:
    if click.variant not in list(ScheduleAction):
        raise Refused(NOT_OURS)
    request = ScheduleButton(
        click.who.id,
        click.channel,
        "",
        response_url=click.body.get("response_url"),
        verb=ScheduleAction(click.variant),
        id=click.action["value"],
    )
    await receive(click.bot, f"click:{click.body['trigger_id']}", request)


def _own_zone(who: Member) -> str:
    """An unknown zone is left for them to fill in, rather than guessed."""
    return who.timezone if who.verified else ""


ROUTES = Routes(
    clicks={
        "new_schedule": open_form,
        "playbook_schedule": open_with_playbook,
        "schedule_pick": open_with_playbook,
        "schedule": change,
    },
    forms={"schedule": submitted},
)
