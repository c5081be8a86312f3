"""A click or a sent form, as its listener sees it. Nothing here waits long for Slack."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass, field
from typing import Any, TypeVar

import structlog

from cordbot.errors import ChatFailure, Refused
from cordbot.interfaces.slack import private_replies
from cordbot.interfaces.slack.api import Json
from cordbot.interfaces.slack.dependencies import Bot
from cordbot.interfaces.slack.pacing import Priority, at_priority, limits_of
from cordbot.interfaces.slack.views.blocks import Block, Ref
from cordbot.interfaces.slack.views.details import message_window
from cordbot.outbox_payloads import ReplyTarget
from cordbot.services.access import Actor
from cordbot.services.workspace import Member
from cordbot.tree.model import Node
from cordbot.tree.tree import Tree

T = TypeVar("T")
# Two look-ups and a commit must fit into Slack's three seconds.
LOOKUP_SECONDS = 0.9
_NO_WINDOW = "Slack did not open the window. Please try again in a minute."
_REPLY_INSTEAD = "Slack did not open the form. Reply in this thread instead, and that counts as your answer."
log = structlog.get_logger()


class BadField(Refused):
    """Shown under one input of a form, which stays open."""

    def __init__(self, name: str, why: str) -> None:
        super().__init__(why)
        self.name = name


async def promptly(bot: Bot, lookup: Coroutine[Any, Any, T]) -> T | None:
    """Returns None if Slack is slow or down. The look-up goes on, so the next click finds it cached."""

    async def patiently() -> T | None:
        try:
            with at_priority(Priority.INTERACTIVE):
                return await lookup
        except (ChatFailure, Refused):
            return None

    done, _ = await asyncio.wait([bot.later(patiently())], timeout=LOOKUP_SECONDS)
    return done.pop().result() if done else None


def _would_be_late(bot: Bot, method: str) -> bool:
    return bot.api.pacer.delay(*limits_of(method), priority=Priority.INTERACTIVE) > LOOKUP_SECONDS


async def who(bot: Bot, user: Json) -> Member:
    guess = bot.people.best_guess(user)
    if guess.verified and _would_be_late(bot, "users.info"):
        return guess  # The answer would come too late, and use up a look-up that somebody else needs.
    return await promptly(bot, bot.people.member(user["id"])) or bot.people.best_guess(user)


def show(bot: Bot, to: ReplyTarget, method: str, otherwise: str = _NO_WINDOW, **arguments: Any) -> None:
    """Open or redraw a window, without holding up the ack. They are told `otherwise` if Slack will not."""

    async def draw() -> None:
        # A trigger lasts three seconds, so a call that waited for its turn would only waste that turn.
        if "trigger_id" in arguments and _would_be_late(bot, method):
            return await private_replies.tell(bot, to, otherwise)
        try:
            with at_priority(Priority.INTERACTIVE):
                await bot.api.call(method, **arguments)
        except ChatFailure as error:
            log.warning("window did not open", error=str(error))
            await private_replies.tell(bot, to, otherwise)

    bot.later(draw())


@dataclass(frozen=True, kw_only=True)
class _WaitingForAck(Actor):
    """A service's look-ups for this person must not outlast the time that Slack allows for an ack."""

    bot: Bot

    async def look_up(self, lookup: Coroutine[Any, Any, T]) -> T | None:
        return await promptly(self.bot, lookup)


@dataclass(frozen=True)
class Interaction:
    bot: Bot
    body: Json
    who: Member

    @property
    def channel(self) -> str | None:
        """A window and App Home have no channel."""
        return str(self.body["channel"]["id"]) if self.body.get("channel") else None

    @property
    def reply_target(self) -> ReplyTarget:
        container = self.body.get("container", {})
        thread = (
            container.get("thread_ts") if container.get("thread_ts") != container.get("message_ts") else None
        )
        return ReplyTarget(
            self.who.id, self.channel, thread, self.body.get("response_url"), self.bot.clock.now()
        )

    @property
    def actor(self) -> Actor:
        return _WaitingForAck(self.who, self.channel, bot=self.bot)

    async def readable(self, ref: Ref) -> tuple[Tree, Node]:
        """Returns the run and the node, if this person may read the whole run."""
        return await self.bot.services.runs.read(self.actor, ref)


@dataclass(frozen=True)
class Click(Interaction):
    @property
    def action(self) -> Json:
        return dict(self.body["actions"][0])

    @property
    def variant(self) -> str:
        """What follows the colon in the action's id."""
        return str(self.action["action_id"].partition(":")[2])

    @property
    def ref(self) -> Ref:
        return Ref.parse(self.action.get("value") or self.action["block_id"])

    @property
    def in_window(self) -> bool:
        return bool(self.body.get("view", {}).get("type") == "modal")

    def open(self, view: Block, in_place: bool = False) -> None:
        if self.in_window and in_place:
            show(self.bot, self.reply_target, "views.update", view_id=self.body["view"]["id"], view=view)
        else:
            method = "views.push" if self.in_window else "views.open"
            show(self.bot, self.reply_target, method, trigger_id=self.body["trigger_id"], view=view)

    async def open_or_ask_for_a_reply(self, form: Block) -> None:
        """For a form that a reply in this thread can replace. It leaves the last few windows to others."""
        to = self.reply_target
        if self.bot.api.pacer.can_spare("views.open"):
            show(self.bot, to, "views.open", _REPLY_INSTEAD, trigger_id=self.body["trigger_id"], view=form)
        else:
            await self.tell(_REPLY_INSTEAD)

    async def tell(self, words: str) -> None:
        if words and self.channel:
            await private_replies.tell(self.bot, self.reply_target, words)
        elif words:
            self.open(message_window(words))

    async def refuse(self, why: str) -> None:
        """A message that can head a thread shows in the channel and in that thread.

        Slack does not say in which it was pressed, and only a window is in sight from both.
        """
        if self.channel and not (self.reply_target.thread or self.body["container"].get("is_ephemeral")):
            view = message_window(why)
            show(
                self.bot, self.reply_target, "views.open", why, trigger_id=self.body["trigger_id"], view=view
            )
        else:
            await self.tell(why)


@dataclass(frozen=True)
class Form(Interaction):
    @property
    def about(self) -> str:
        return str(self.body["view"]["private_metadata"])

    @property
    def key(self) -> str:
        """This key is the same each time that the form is sent."""
        return f"form:{self.body['view']['id']}"

    @property
    def inputs(self) -> list[str]:
        return [block["block_id"] for block in self.body["view"]["blocks"] if block["type"] == "input"]

    def entry(self, name: str) -> Json:
        return dict(self.body["view"]["state"]["values"].get(name, {}).get(name, {}))

    def text(self, name: str = "text") -> str:
        return str(self.entry(name).get("value") or "").strip()

    async def check_now(self, name: str, check: Coroutine[Any, Any, None]) -> None:
        """Show a refusal under that input while the form is still open.

        A form without that input cannot be put right, so its text is sent back as well.
        The request's handler must check again, since this lets it pass when Slack is slow.
        """

        async def refusal() -> str:
            try:
                await check
            except Refused as refused:
                return str(refused)
            return ""

        if why := await promptly(self.bot, refusal()):
            raise BadField(name, why) if name in self.inputs else Refused(why)


def picked(entry: Json) -> list[str]:
    """The values of the options chosen in a menu, or in radio buttons or checkboxes."""
    options = entry.get("selected_options") or [entry.get("selected_option")]
    return [option["value"] for option in options if option]


ClickListener = Callable[[Click], Awaitable[None]]
# What it returns replaces the form. With None, the form closes.
FormListener = Callable[[Form], Awaitable[Block | None]]
EventListener = Callable[[Bot, Json], Awaitable[None]]


@dataclass(frozen=True)
class Routes:
    """One module's listeners, by action id, callback id and event type. A `Refused` is told to the person."""

    clicks: dict[str, ClickListener] = field(default_factory=dict)
    forms: dict[str, FormListener] = field(default_factory=dict)
    events: dict[str, EventListener] = field(default_factory=dict)
