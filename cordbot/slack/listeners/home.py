"""Opening App Home, and turning its pages."""

from cordbot.slack.api import Json
from cordbot.slack.bot import Bot
from cordbot.slack.home import visits
from cordbot.slack.listeners.interaction import Click, Interaction, Routes


async def opened(bot: Bot, event: Json) -> None:
    if event.get("tab") == "home":
        await visits.visit(bot, event["user"])


async def turn(click: Click) -> None:
    part, _, start = click.action["value"].partition(":")
    await visits.visit(click.bot, click.who.id, part, int(start) if start.isdecimal() else 0)


def redraw_after(done: Interaction) -> None:
    """A form does not say where it was opened, so any form may have changed what App Home shows."""
    bot, view = done.bot, done.body.get("view", {}).get("type")
    if view == "home":
        bot.later(visits.visit(bot, done.who.id, None))
    elif view:
        bot.later(visits.refresh(bot, [done.who.id]))


ROUTES = Routes(clicks={"home": turn}, events={"app_home_opened": opened})
