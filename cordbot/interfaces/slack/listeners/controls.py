"""The card's buttons, and the windows for reading."""

from collections.abc import Callable
from functools import partial

from cordbot.errors import Refused
from cordbot.interfaces.slack.listeners.interaction import Click, ClickListener, Form, Routes, picked
from cordbot.interfaces.slack.views import details, forms
from cordbot.interfaces.slack.views.blocks import Block, Ref
from cordbot.tree import controls
from cordbot.tree.model import Node, Person
from cordbot.tree.tree import Tree


def _steering(rule: Callable[[Tree, Person], None], done: str) -> ClickListener:
    async def listener(click: Click) -> None:
        run = (await click.tree(click.ref)).run
        if click.who.id != run.requester.id:  # They can stop spending even where they can no longer read.
            await click.readable(click.ref)
        await click.bot.engine.change(click.ref.run, rule, click.who.person)
        # The card shows it by itself, but a private list or a notice elsewhere is never redrawn.
        is_elsewhere = run.place and click.channel not in (None, run.place.channel)
        if is_elsewhere or click.body.get("container", {}).get("is_ephemeral"):
            await click.tell(done)

    return listener


def _reading(view: Callable[[Tree, Node, int], Block]) -> ClickListener:
    async def listener(click: Click) -> None:
        tree, node = await click.readable(click.ref)
        if node.epoch != click.ref.epoch:
            raise Refused(f"{node.ref} has been redone since. Details, on the card, shows it as it is now.")
        _open_page(click, partial(view, tree, node))

    return listener


async def review(click: Click) -> None:
    """Also for an approver to whom the call was sent privately."""
    tree, node, _ = await click.question(click.ref)
    if not (node.decision and node.decision.call_id):
        raise Refused("There is no call to review.")
    _open_page(click, partial(details.review, tree, node))


def _open_page(click: Click, page: Callable[[int], Block]) -> None:
    turning = click.variant.isdecimal()
    click.open(page(int(click.variant) if turning else 0), in_place=turning)


async def open_details(click: Click) -> None:
    click.open(details.details(*await click.readable(click.ref)))


async def pick_node(click: Click) -> None:
    ref = Ref.parse(f"{click.ref.run}:{picked(click.action)[0]}:0:")
    click.open(details.details(*await click.readable(ref)), in_place=True)


async def open_redo(click: Click) -> None:
    tree, node = await click.readable(click.ref)
    controls.redoable(tree, click.who.person, node.id, click.ref.epoch)
    click.open(forms.redo_form(tree, node))


async def redo_submitted(form: Form) -> Block:
    ref = Ref.parse(form.about)
    _, node = await form.readable(ref)
    said = await form.bot.engine.change(
        ref.run, controls.redo_node, form.who.person, ref.node, ref.epoch, form.text()
    )
    return details.message_window(said or f"{node.ref} is being redone.")


ROUTES = Routes(
    clicks={
        "stop": _steering(controls.stop, "Stopped."),
        "pause": _steering(controls.pause, "Paused."),
        "resume": _steering(controls.resume, "Resumed."),
        "details": open_details,
        "node": pick_node,
        "result": _reading(details.full_result),
        "read": _reading(details.everything),
        "review": review,
        "redo": open_redo,
    },
    forms={"redo": redo_submitted},
)
