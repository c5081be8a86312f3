"""Listens to the playbook editor and a playbook's buttons, and reads a playbook out of another form."""

import json
from dataclasses import dataclass, replace

from cordbot.errors import Refused, StoreError
from cordbot.interfaces.slack import mentions, private_replies
from cordbot.interfaces.slack.dependencies import Bot
from cordbot.interfaces.slack.listeners.interaction import (
    BadField,
    Click,
    Form,
    Routes,
    picked,
)
from cordbot.interfaces.slack.people import is_dm
from cordbot.interfaces.slack.views import playbooks as views
from cordbot.interfaces.slack.views.blocks import Block
from cordbot.outbox_payloads import OutgoingMessage
from cordbot.records import Playbook
from cordbot.services.playbooks import CHANGED, Outdated, blanks_in, filled
from cordbot.services.transactions import Receipt
from cordbot.services.workspace import Member


@dataclass(frozen=True)
class FormGoal:
    goal: str
    # If it comes from a playbook, these are its plan and its conversation.
    background: str = ""
    saved_in: str | None = None


async def chosen(click: Click) -> Playbook:
    """Returns the playbook whose button was pressed, or that was picked from a menu."""
    playbook_id = click.action.get("value") or picked(click.action)[0]
    return await click.bot.services.playbooks.to_use(click.actor, playbook_id)


async def picker(bot: Bot, who: Member, channel: str | None, form: str) -> list[Block]:
    """`channel` is where Slack says they are. Someone who may be a guest is shown no playbook's name."""
    if not who.is_full:
        return []
    try:
        found = await bot.services.playbooks.listed(who, channel)
    except StoreError:
        found = []
    return views.picker(found, form)


def reference(playbook: Playbook) -> dict[str, str | None]:
    """Names the playbook and its version, for the `about` of a form that shows it."""
    return {"playbook": playbook.id, "version": str(playbook.version)}


async def wanted(form: Form) -> FormGoal:
    """Returns the goal in a form, whether typed or from a playbook."""
    about, typed = json.loads(form.about), form.text("goal")
    if not about.get("playbook"):
        if not typed:
            raise BadField("goal", "Say what you want done.")
        return FormGoal(typed)
    playbook = await form.bot.services.playbooks.to_use(form.actor, about["playbook"])
    if str(playbook.version) != about["version"]:
        raise Outdated(CHANGED)
    values = {name: form.text(f"blank{at}") for at, name in enumerate(blanks_in(playbook))}
    goal, plan = filled(playbook, values)
    return FormGoal(f"{goal}\n\n{typed}".strip(), plan, playbook.channel)


async def check_place(form: Form, channel: str | None, saved_in: str | None) -> None:
    """Checks where the work is wanted while the form is still open, so that all of its entries stay."""

    async def check() -> None:
        await form.bot.services.playbooks.check_may_run_in(
            saved_in, channel or await form.bot.people.dm(form.who.id)
        )
        if channel and not is_dm(channel):
            await form.bot.access.check_may_start(form.who, channel)

    if form.who.verified:
        await form.check_now("channel", check())


async def open_blank(click: Click) -> None:
    click.open(views.editor(click.bot.services.playbooks.new(click.who, click.channel)))


async def open_from_run(click: Click) -> None:
    tree, _ = await click.readable(click.ref)
    draft = click.bot.services.playbooks.draft_from(click.who, tree)
    click.open(views.editor(replace(draft, goal=mentions.pin(draft.goal, tree.run.mentioned))))


async def open_editor(click: Click) -> None:
    click.open(views.editor(await click.bot.services.playbooks.to_change(click.actor, click.action["value"])))


async def submitted(form: Form) -> Block:
    about = json.loads(form.about)
    goal, plan = _joined(form, "goal"), _joined(form, "plan")
    known = mentions.pinned_in(about.get("pinned", ""))
    edited = Playbook(
        about["id"],
        form.who.id,
        about["channel"],
        form.text("name"),
        mentions.pin(goal, known),
        mentions.pin(plan, known),
        about["version"],
    )
    try:
        saved = await form.bot.services.playbooks.save(form.actor, edited)
    except Refused as refusal:
        if isinstance(refusal, Outdated):
            await private_replies.tell(form.bot, form.reply_target, str(refusal), f"{goal}\n\n{plan}")
        raise BadField("name", str(refusal)) from None
    return views.saved_window(saved, form.who)


def _joined(form: Form, name: str) -> str:
    """Joins a text that was spread over several boxes, with a new line wherever the break is gone."""
    parts = (form.entry(box).get("value") or "" for box in form.inputs if box.startswith(name))
    return "".join(f"{part}\n" if part[-1:].strip() else part for part in parts).strip()


async def delete(click: Click) -> None:
    def confirmation(playbook: Playbook) -> list[OutgoingMessage]:
        said = views.given_back(f"The playbook “{playbook.name}” is deleted.", playbook)
        return [private_replies.notice(click.reply_target, message) for message in said]

    await click.bot.services.playbooks.delete(click.actor, click.action["value"], Receipt(None, confirmation))


ROUTES = Routes(
    clicks={
        "new_playbook": open_blank,
        "save_playbook": open_from_run,
        "playbook_edit": open_editor,
        "playbook_delete": delete,
    },
    forms={"playbook": submitted},
)
