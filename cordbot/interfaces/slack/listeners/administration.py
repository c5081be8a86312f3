"""Listens to the form for a channel's settings, and to the spending report's buttons."""

from cordbot.interfaces.slack.intake import administration
from cordbot.interfaces.slack.listeners.interaction import BadField, Click, Form, Routes, picked
from cordbot.interfaces.slack.views import administration as views
from cordbot.interfaces.slack.views.blocks import Block, modal
from cordbot.services.administration import OverLimit, check_admin
from cordbot.settings import ChannelOverrides


async def pick_channel(click: Click) -> None:
    check_admin(click.who)
    click.open(views.channel_picker())


async def channel_picked(form: Form) -> Block:
    channel = form.entry("channel")["selected_conversation"]
    return views.settings_form(await form.bot.services.administration.settings_to_change(form.actor, channel))


async def open_settings(click: Click) -> None:
    settings = await click.bot.services.administration.settings_to_change(click.actor, click.action["value"])
    click.open(views.settings_form(settings))


async def submitted(form: Form) -> Block:
    service, (channel, _, version) = form.bot.services.administration, form.about.partition(":")
    settings = await service.settings_to_change(form.actor, channel)
    in_file, before = settings.in_file, settings.overrides
    ticked, servers = picked(form.entry("switches")), picked(form.entry("tools"))
    # Only what differs from the file is stored, so that the rest follows the file when that changes.
    wanted = ChannelOverrides(
        instructions=form.text().replace("\0", ""),
        quiet=None if ("quiet" in ticked) == in_file.quiet else "quiet" in ticked,
        web="web" in ticked if in_file.web else before.web,
        code="code" in ticked if in_file.code else before.code,
        tools={
            name: name in servers
            for name in views.offered_servers(in_file)
            if (name in servers) != (name in in_file.tools)
        },
        budget=_dollars(form, "budget"),
        monthly_budget=_dollars(form, "monthly_budget"),
    )
    try:
        return views.saved_window(await service.change_settings(form.actor, channel, int(version), wanted))
    except OverLimit as refusal:
        raise BadField(refusal.setting, str(refusal)) from None


def _dollars(form: Form, name: str) -> float | None:
    """Slack has checked that it is a number within the box's bounds."""
    return round(float(typed), 2) if (typed := form.text(name)) else None


async def open_spend(click: Click) -> None:
    blocks = await administration.spend_blocks(click.bot, click.who, click.action["value"])
    click.open(modal("Spend", blocks), in_place=True)


async def send_csv(click: Click) -> None:
    key = click.body["trigger_id"]
    request = await administration.csv_request(click.bot, click.who, click.action["value"], key)
    await click.bot.services.outbox.queue(request)
    await click.tell(administration.CSV_IS_COMING)


ROUTES = Routes(
    clicks={
        "settings_pick": pick_channel,
        "settings_edit": open_settings,
        "spend": open_spend,
        "spend_csv": send_csv,
    },
    forms={"settings_pick": channel_picked, "settings": submitted},
)
