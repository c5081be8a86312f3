"""Saving, editing and deleting playbooks, and filling one in within another form."""

import json
from dataclasses import replace
from typing import Any

from cordbot.errors import Refused, StoreError
from cordbot.interfaces.slack import blanks, home_refresh, mentions, private_replies
from cordbot.interfaces.slack.bot import Bot
from cordbot.interfaces.slack.listeners.interaction import (
    BadField,
    Click,
    Form,
    Interaction,
    Routes,
    promptly,
)
from cordbot.interfaces.slack.people import is_dm
from cordbot.interfaces.slack.playbooks import drafts, library
from cordbot.interfaces.slack.private_replies import ReplyTarget
from cordbot.interfaces.slack.views import playbooks as views
from cordbot.interfaces.slack.views import replies
from cordbot.interfaces.slack.views.blocks import Block
from cordbot.records import Playbook
from cordbot.services import access
from cordbot.services.people import Member
from cordbot.store import playbooks
from cordbot.store.database import Transaction


async def usable(by: Interaction, playbook_id: str) -> Playbook:
    access.check_full_member(by.who)
    playbook = await by.bot.database.read(lambda connection: playbooks.with_id(connection, playbook_id))
    allowed = (
        await promptly(by.bot, library.may_use(by.bot, by.who, playbook, by.channel)) if playbook else False
    )
    if allowed is None:
        raise Refused(access.NOT_ANSWERING)
    if not (playbook and allowed):
        raise library.Outdated(library.GONE)
    return playbook


async def picker(bot: Bot, who: Member, channel: str | None, form: str) -> list[Block]:
    """`channel` is where Slack says they are. Someone who may be a guest is shown no playbook's name."""
    if not who.is_full:
        return []
    try:
        found = await bot.database.read(lambda connection: playbooks.listed(connection, who.id, channel))
    except StoreError:
        found = []
    return views.picker(found, form)


def reference(playbook: Playbook) -> dict[str, str | None]:
    """For the `about` of a form that shows it."""
    return {"playbook": playbook.id, "version": str(playbook.version)}


async def wanted(form: Form) -> tuple[str, dict[str, Any]]:
    """The goal in a form, typed or from a playbook, and the fields that its request needs."""
    about, typed = json.loads(form.about), form.text("goal")
    if not about.get("playbook"):
        if not typed:
            raise BadField("goal", "Say what you want done.")
        return typed, {}
    playbook = await usable(form, about["playbook"])
    if str(playbook.version) != about["version"]:
        raise library.Outdated(library.CHANGED)
    values = {name: form.text(f"blank{at}") for at, name in enumerate(blanks.blanks_in(playbook))}
    plan = playbook.plan and f"The plan to follow:\n{blanks.filled(playbook.plan, values)}"
    goal = f"{blanks.filled(playbook.goal, values)}\n\n{typed}".strip()
    return goal, {"background": plan, "saved_in": playbook.channel}


async def check_place(form: Form, channel: str | None, saved_in: str | None) -> None:
    """Refuse where the work is wanted while the form is still open, so that all of its entries stay."""

    async def check() -> None:
        await library.check_may_leave(form.bot, saved_in, channel or await form.bot.people.dm(form.who.id))
        if channel and not is_dm(channel):
            await form.bot.access.check_may_start(form.who, channel)

    if form.who.verified:
        await form.check_now("channel", check())


async def open_blank(click: Click) -> None:
    access.check_full_member(click.who)
    click.open(views.editor(library.new(click.who.id, click.channel)))


async def open_from_run(click: Click) -> None:
    access.check_full_member(click.who)
    tree, _ = await click.readable(click.ref)
    assert tree.run.place
    name, goal, plan = drafts.draft(tree)
    goal = mentions.pin(goal, tree.run.mentioned)
    click.open(views.editor(library.new(click.who.id, tree.run.place.channel, name, goal, plan)))


async def open_editor(click: Click) -> None:
    playbook = await usable(click, click.action["value"])
    library.check_may_change(click.who, playbook)
    click.open(views.editor(playbook))


async def submitted(form: Form) -> Block:
    about = json.loads(form.about)
    goal, plan = _joined(form, "goal"), _joined(form, "plan")
    access.check_full_member(form.who)
    known = mentions.pinned_in(about.get("pinned", ""))
    playbook = Playbook(
        about["id"],
        form.who.id,
        about["channel"],
        form.text("name"),
        mentions.pin(goal, known),
        mentions.pin(plan, known),
    )
    try:
        if about["version"]:
            stored = await usable(form, about["id"])
            library.check_may_change(form.who, stored)
            playbook = replace(playbook, owner=stored.owner, channel=stored.channel, version=about["version"])

        def record(transaction: Transaction) -> None:
            library.save(form.bot, transaction, playbook)
            if about["version"]:
                _tell_owner(form, transaction, stored, "edited")

        await form.bot.database.write(record)
    except Refused as refusal:
        if isinstance(refusal, library.Outdated):
            await private_replies.tell(form.bot, form.reply_target, str(refusal), f"{goal}\n\n{plan}")
        raise BadField("name", str(refusal)) from None
    return views.saved_window(playbook, form.who)


def _joined(form: Form, name: str) -> str:
    """A text that was spread over several boxes. Where a break between two is gone, a new line stands in."""
    parts = (form.entry(box).get("value") or "" for box in form.inputs if box.startswith(name))
    return "".join(f"{part}\n" if part[-1:].strip() else part for part in parts).strip()


async def delete(click: Click) -> None:
    playbook = await usable(click, click.action["value"])
    library.check_may_change(click.who, playbook)
    said = replies.told(
        f"The playbook “{playbook.name}” is deleted.",
        mentions.shown(f"{playbook.goal}\n\n{playbook.plan}".strip()),
    )

    def record(transaction: Transaction) -> None:
        playbooks.remove(transaction.connection, playbook.id)
        private_replies.tell_within(transaction, click.reply_target, *said)
        _tell_owner(click, transaction, playbook, "deleted")
        home_refresh.refresh_within(click.bot, transaction, playbook.owner)

    await click.bot.database.write(record)


def _tell_owner(by: Interaction, transaction: Transaction, before: Playbook, done: str) -> None:
    """They get its text as it was, so that they can put it back."""
    if by.who.id != before.owner:
        text = mentions.shown(f"{before.goal}\n\n{before.plan}".strip())
        news = replies.told(f"{by.who.name} {done} your playbook “{before.name}”.", text)
        private_replies.tell_within(transaction, ReplyTarget(before.owner), *news)


ROUTES = Routes(
    clicks={
        "new_playbook": open_blank,
        "save_playbook": open_from_run,
        "playbook_edit": open_editor,
        "playbook_delete": delete,
    },
    forms={"playbook": submitted},
)
