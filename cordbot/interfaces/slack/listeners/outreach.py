"""Editing who will be asked what, before a run pings many people whom its requester did not name."""

from cordbot.errors import Refused
from cordbot.interfaces.slack.listeners.interaction import Click, Form, Routes
from cordbot.interfaces.slack.views import outreach
from cordbot.interfaces.slack.views.blocks import NOT_OURS, Ref


async def open_form(click: Click) -> None:
    tree, node, _ = await click.bot.services.questions.answerable(click.actor, click.ref)
    if not (node.decision and node.decision.covers):
        raise Refused(NOT_OURS)
    click.open(outreach.edit_form(tree, node))


async def submitted(form: Form) -> None:
    ids = [name.removeprefix("text-") for name in form.inputs if name.startswith("text-")]
    edits = {
        int(each): (form.text(f"text-{each}"), form.entry(f"people-{each}").get("selected_users") or [])
        for each in ids
    }
    await form.bot.services.questions.edit_and_ask(form.actor, Ref.parse(form.about), edits)


ROUTES = Routes(clicks={"outreach": open_form}, forms={"outreach": submitted})
