"""The buttons and the form of a sign-in. The pasted address holds a code, so it is never stored."""

import asyncio

from cordbot.errors import UserError
from cordbot.interfaces.slack import private_replies
from cordbot.interfaces.slack.listeners.interaction import BadField, Click, Form, Routes
from cordbot.interfaces.slack.requests import Addressed, receive
from cordbot.interfaces.slack.views import sign_ins as views
from cordbot.interfaces.slack.views.blocks import Block
from cordbot.interfaces.slack.views.details import message_window

# With the look-up of who they are, this fits into Slack's three seconds.
EXCHANGE_SECONDS = 1.5


async def _as_command(click: Click) -> None:
    """The inbox's worker does the rest, since a server may take longer than Slack waits."""
    verb, server, to = click.action["action_id"], click.action["value"], click.reply_target
    click.bot.services.sign_ins.check_may_change(click.who, server)
    request = Addressed(
        to.user,
        to.channel,
        f"{verb} {server}",
        thread=to.thread,
        response_url=to.response_url,
        clicked_at=to.at,
    )
    await receive(click.bot, f"{verb}:{click.body['trigger_id']}", request)


async def _open_form(click: Click) -> None:
    click.bot.services.sign_ins.check_may_change(click.who, click.action["value"])
    click.open(views.address_form(click.action["value"]))


async def _finish(form: Form) -> Block:
    server = form.about
    connected = f"{server} is connected. Any run that waited for it goes on."

    async def exchange() -> str:
        try:
            await form.bot.services.sign_ins.finish(form.who, server, form.text("address").strip("<>"))
        except UserError as refusal:
            return str(refusal)
        return ""

    async def report() -> None:
        await private_replies.tell(form.bot, form.reply_target, await exchanging or connected)

    exchanging = form.bot.later(exchange())
    await asyncio.wait([exchanging], timeout=EXCHANGE_SECONDS)
    if not exchanging.done():
        form.bot.later(report())
        return message_window(f"Cord is waiting for {server}, and will tell you in a DM how it went.")
    if why_not := exchanging.result():
        raise BadField("address", why_not)
    return message_window(connected)


ROUTES = Routes(
    clicks={"connect": _as_command, "disconnect": _as_command, "paste_address": _open_form},
    forms={"sign_in": _finish},
)
