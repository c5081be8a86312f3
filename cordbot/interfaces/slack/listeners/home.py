"""Opening App Home, turning its pages, and ignoring the second half of a double click there."""

from cordbot.interfaces.slack.api import Json
from cordbot.interfaces.slack.dependencies import Bot
from cordbot.interfaces.slack.listeners.interaction import Click, Interaction, Routes

# This is longer than the slowest double click that desktops allow, and too short to read a question.
DOUBLE_CLICK_SECONDS = 1


async def opened(bot: Bot, event: Json) -> None:
    if event.get("tab") == "home":
        await bot.services.outbox.visit_home(event["user"])


async def turn(click: Click) -> None:
    part, _, start = click.action["value"].partition(":")
    await click.bot.services.outbox.visit_home(click.who.id, part, int(start) if start.isdecimal() else 0)


async def is_double(click: Click) -> bool:
    """A click redraws App Home or closes a window over it, so a second one lands on a control unread."""
    if click.body.get("view", {}).get("type") != "home":
        return False
    last = await click.bot.services.outbox.last_home_click(click.who.id)
    return abs(_clicked_at(click) - last) < DOUBLE_CLICK_SECONDS


def redraw_after(done: Interaction) -> None:
    """A form does not say where it was opened, so any form may have changed what App Home shows."""
    bot, view = done.bot, done.body.get("view", {}).get("type")
    if view == "home":
        bot.later(bot.services.outbox.visit_home(done.who.id, None, clicked_at=_clicked_at(done)))
    elif view:
        bot.later(bot.services.outbox.click_over_home(done.who.id))


def _clicked_at(click: Interaction) -> float:
    """By Slack's clock, since a click can be held up on its way here."""
    return float(click.body["actions"][0].get("action_ts") or click.bot.clock.now())


ROUTES = Routes(clicks={"home": turn}, events={"app_home_opened": opened})
