"""The card's buttons, and the windows for reading."""

from collections.abc import Callable
from functools import partial

from cordbot.errors import Refused
from cordbot.interfaces.slack.listeners.interaction import Click, ClickListener, Form, Routes, picked
from cordbot.interfaces.slack.views import details, forms
from cordbot.interfaces.slack.views.blocks import Block, Ref
from cordbot.services.runs import Control
from cordbot.tree.model import ROOT, Node
from cordbot.tree.tree import Tree


def _steering(control: Control, done: str) -> ClickListener:
    async def listener(click: Click) -> None:
        runs = click.bot.services.runs
        await runs.steer(click.actor, click.ref.run, control)
        run = (await runs.view(click.ref.run)).run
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
        if node.id == ROOT:
            tree = await click.bot.services.recall.with_sources_checked(tree, click.actor)
        _open_page(click, partial(view, tree, node))

    return listener


async def review(click: Click) -> None:
    """An approver to whom the call was sent privately may review it too."""
    tree, node, _ = await click.bot.services.questions.read(click.actor, click.ref)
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
    click.open(forms.redo_form(*await click.bot.services.runs.redoable(click.actor, click.ref)))


async def redo_submitted(form: Form) -> Block:
    said = await form.bot.services.runs.redo(form.actor, Ref.parse(form.about), form.text())
    return details.message_window(said)


ROUTES = Routes(
    clicks={
        "stop": _steering("stop", "Stopped."),
        "pause": _steering("pause", "Paused."),
        "resume": _steering("resume", "Resumed."),
        "details": open_details,
        "node": pick_node,
        "result": _reading(details.full_result),
        "read": _reading(details.everything),
        "review": review,
        "redo": open_redo,
    },
    forms={"redo": redo_submitted},
)
