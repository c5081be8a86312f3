"""Getting a question to the right person: reassigning it, inviting them, or sending it privately."""

from cordbot.interfaces.slack.listeners.interaction import (
    BadField,
    Click,
    Form,
    Routes,
)
from cordbot.interfaces.slack.private_replies import prerendered
from cordbot.interfaces.slack.views import forms, handing_over
from cordbot.interfaces.slack.views.blocks import Ref
from cordbot.messages import OutgoingMessage
from cordbot.services.receipts import Receipt
from cordbot.tree.model import Node, Person
from cordbot.tree.tree import Tree


async def reassign(click: Click) -> None:
    await click.bot.services.questions.reassign(click.actor, click.ref, click.action["selected_user"])


async def invited(click: Click) -> None:
    ref = click.ref

    def call(confirmed: tuple[Tree, Node, Person]) -> list[OutgoingMessage]:
        tree, node, person = confirmed
        assert tree.run.place
        message = prerendered(handing_over.reassigned(node, f"{click.who.name} invited them.", [person]))
        key = f"{ref.run}:invited:{ref.node}:{ref.epoch}:{person.id}"
        return [OutgoingMessage(key, tree.run.place.channel, message, ref.run)]

    await click.bot.services.questions.confirm_invited(click.actor, ref, ref.extra, Receipt(replies=call))


async def open_private_form(click: Click) -> None:
    tree, node, person = await click.bot.services.questions.out_of_reach(
        click.actor, click.ref, click.ref.extra
    )
    click.open(forms.private_form(tree, node, person.id, person.name))


async def send_privately(form: Form) -> None:
    if not form.text():
        raise BadField("text", "Write what they should be asked.")
    ref = Ref.parse(form.about)
    await form.bot.services.questions.send_privately(form.actor, ref, ref.extra, form.text())


ROUTES = Routes(
    clicks={"reassign": reassign, "invited": invited, "private": open_private_form},
    forms={"private": send_privately},
)
