"""The slash command, the message shortcut and the start form."""

import json

from cordbot.slack import access
from cordbot.slack.api import Json
from cordbot.slack.bot import Bot
from cordbot.slack.intake.reading import as_written
from cordbot.slack.intake.requests import Request, attachments, receive
from cordbot.slack.listeners.interaction import BadField, Form, Routes, show
from cordbot.slack.notices import Whereabouts
from cordbot.slack.views import forms, replies
from cordbot.slack.views.blocks import Block
from cordbot.store.database import StoreError
from cordbot.tree.answering import MAX_ADDED_BUDGET


def start_form(bot: Bot, channel: str | None, thread: str | None = None, goal: str = "") -> Block:
    return forms.start_form({"channel": channel, "thread": thread}, bot.engine.policy.run_budget, goal)


async def command(bot: Bot, body: Json) -> Json:
    """Returns what the ack is to say."""
    user, channel, text, response_url = (
        body["user_id"],
        body["channel_id"],
        body.get("text", ""),
        body["response_url"],
    )
    if not text.strip():
        to = Whereabouts(user, channel, None, response_url, bot.clock.now())
        show(bot, to, "views.open", trigger_id=body["trigger_id"], view=start_form(bot, channel))
        return {}
    try:
        request = Request(user, channel, text, response_url=response_url)
        await receive(bot, "addressed", f"command:{body['trigger_id']}", request)
    except StoreError:
        return vars(
            replies.told("Cord cannot save anything just now. Please try again.", as_written(text))[0]
        )
    return {}


def shortcut(bot: Bot, body: Json) -> None:
    message, channel, response_url = body["message"], body["channel"]["id"], body["response_url"]
    thread = message.get("thread_ts") or message["ts"]
    view = start_form(bot, channel, thread, as_written(message.get("text", "")))
    to = Whereabouts(body["user"]["id"], channel, None, response_url, bot.clock.now())
    show(bot, to, "views.open", trigger_id=body["trigger_id"], view=view)


async def submitted(form: Form) -> None:
    if form.who.verified:
        access.check_full_member(form.who)
    if not form.text("goal"):
        raise BadField("goal", "Say what you want done.")
    about = json.loads(form.about)
    request = Request(
        form.who.id,
        about["channel"] or form.entry("channel").get("selected_conversation"),
        form.text("goal"),
        encoded=False,
        thread=about["thread"],
        files=attachments(form.entry("files").get("files")),
        fields={"budget": _budget(form.text("budget"))},
    )
    await receive(form.bot, "start", form.key, request)


def _budget(typed: str) -> float | None:
    if typed and not 0 < float(typed) <= MAX_ADDED_BUDGET:
        raise BadField("budget", f"Give a number of dollars up to {MAX_ADDED_BUDGET:,}.")
    return float(typed) if typed else None


ROUTES = Routes(forms={"start": submitted})
