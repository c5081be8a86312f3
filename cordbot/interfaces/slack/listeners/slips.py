"""The buttons with which people say what they meant by something that they typed."""

from dataclasses import replace

from cordbot.errors import Refused
from cordbot.interfaces.slack.listeners import schedules
from cordbot.interfaces.slack.listeners.interaction import Click, Routes, promptly
from cordbot.interfaces.slack.reading import read, read_unnamed
from cordbot.interfaces.slack.requests import Addressed, Request, receive
from cordbot.interfaces.slack.views.blocks import NOT_OURS
from cordbot.services import access


async def run_as_goal(click: Click) -> None:
    await _take_again(click, await kept_request(click, click.action["value"]), "goal", no_command=True)


async def run_as_command(click: Click) -> None:
    """Only the first of a request's suggestions to be pressed counts, so it cannot make two schedules."""
    request = await kept_request(click, click.action["value"])
    commands = {str(at): text for at, text in enumerate(request.commands)}
    if click.variant not in commands:
        raise Refused(NOT_OURS)
    await _take_again(click, replace(request, text=commands[click.variant]), "command")


async def open_as_schedule(click: Click) -> None:
    access.check_full_member(click.who)
    typed = {"text": (await kept_request(click, click.action["value"])).goal}
    goal = (await promptly(click.bot, read(click.bot, typed, click.channel)) or read_unnamed(typed)).words
    click.open(await schedules.blank_form(click.bot, click.who, click.channel, goal))


async def note_to_run(click: Click) -> None:
    ref = click.ref
    await _take_again(
        click, await kept_request(click, ref.extra), f"note:{ref.run}", no_command=True, run=ref.run
    )


async def _take_again(
    click: Click, request: Request, meaning: str, no_command: bool = False, run: str | None = None
) -> None:
    """However often its button is pressed, a request is taken once in each meaning."""
    again = request.again_as(Addressed, click.bot.clock.now())
    again = replace(again, response_url=click.body.get("response_url"), no_command=no_command, run=run)
    await receive(click.bot, f"{meaning}:{click.action['value']}", again)


async def kept_request(click: Click, key: str) -> Addressed:
    if not (kept := await click.bot.services.inbox.kept(Addressed, click.who.id, key)):
        raise Refused("Cord no longer has that reply. Please write it again.")
    return kept[0]


ROUTES = Routes(
    clicks={
        "as_goal": run_as_goal,
        "meant": run_as_command,
        "as_schedule": open_as_schedule,
        "note_to": note_to_run,
    }
)
