"""Getting a question to the right person: reassigning it, inviting them, or sending it privately."""

from cordbot.engine.announcements import question_key
from cordbot.errors import Refused
from cordbot.interfaces.slack.asked import private_key, sent_privately, still_owing
from cordbot.interfaces.slack.delivery.audience import reach_key
from cordbot.interfaces.slack.listeners.interaction import (
    BadField,
    Click,
    Form,
    Interaction,
    Routes,
    promptly,
)
from cordbot.interfaces.slack.private_replies import prerendered
from cordbot.interfaces.slack.views import forms, handing_over
from cordbot.interfaces.slack.views.blocks import Ref
from cordbot.messages import OutgoingMessage, PrivateQuestion
from cordbot.store import outbox
from cordbot.store.database import Transaction
from cordbot.tree import answering, controls
from cordbot.tree.model import Node, Person
from cordbot.tree.tree import Tree


async def reassign(click: Click) -> None:
    bot, ref = click.bot, click.ref
    # Slack's picker offers everyone, bots too. Three look-ups in a row would not fit into the ack.
    lookup = bot.later(promptly(bot, bot.people.member(click.action["selected_user"], fresh=True)))
    if not await sent_privately(bot, click.who.id, ref.run, ref.node, ref.epoch):
        await click.readable(ref)
    if (chosen := await lookup) is None:
        raise Refused("Slack does not say who that is just now, so nothing changed. Try again in a moment.")
    if chosen.cannot_answer:
        raise Refused(f"{chosen.cannot_answer} Pick someone else.")
    await bot.engine.change(ref.run, answering.reassign, ref.node, ref.epoch, click.who.person, chosen.person)


async def invited(click: Click) -> None:
    bot, ref = click.bot, click.ref
    tree, node, person = await _out_of_reach(click, ref)
    assert tree.run.place
    channel = tree.run.place.channel
    if not await promptly(bot, bot.people.is_in(person.id, channel)):
        raise Refused(f"{person.name} is not in this conversation yet. A DM cannot take more people.")
    call = prerendered(handing_over.reassigned(node, f"{click.who.name} invited them.", [person]))
    key = f"{ref.run}:invited:{ref.node}:{ref.epoch}:{person.id}"

    def record(transaction: Transaction) -> None:
        outbox.queue(transaction, OutgoingMessage(key, channel, call, ref.run))
        _redraw_prompt(transaction, ref, invited=True)

    await bot.database.write(record)


async def open_private_form(click: Click) -> None:
    tree, node, person = await _out_of_reach(click, click.ref)
    click.open(forms.private_form(tree, node, person.id, person.name))


async def send_privately(form: Form) -> None:
    ref = Ref.parse(form.about)
    _, _, person = await _out_of_reach(form, ref)
    if not form.text():
        raise BadField("text", "Write what they should be asked.")
    about = ref.run, ref.node, ref.epoch
    key, payload = private_key(*about, person.id), PrivateQuestion(text=form.text())

    def record(transaction: Transaction) -> None:
        outbox.queue(transaction, OutgoingMessage(key, person.id, payload, *about, question_key(*about)))
        _redraw_prompt(transaction, ref)

    await form.bot.database.write(record)


async def _out_of_reach(by: Interaction, ref: Ref) -> tuple[Tree, Node, Person]:
    tree, node = await by.readable(ref)
    controls.check_in_charge(tree, by.who.person, "decide who is shown it")
    owing = still_owing(node, ref.epoch)
    if not (person := next((each for each in owing if each.id == ref.extra), None)):
        raise Refused("That question no longer waits for them.")
    return tree, node, person


def _redraw_prompt(transaction: Transaction, ref: Ref, **news: bool) -> None:
    row = outbox.with_key(transaction.connection, reach_key(ref.run, ref.node, ref.epoch, ref.extra))
    if row:
        outbox.queue(transaction, OutgoingMessage(row.key, row.channel, row.payload.model_copy(update=news)))


ROUTES = Routes(
    clicks={"reassign": reassign, "invited": invited, "private": open_private_form},
    forms={"private": send_privately},
)
