"""Every kind of row in the outbox: how it becomes a message, and how that is sent."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any

from cordbot.interfaces.slack import app_home
from cordbot.interfaces.slack.bot import Bot
from cordbot.interfaces.slack.delivery import audience, composing
from cordbot.interfaces.slack.delivery.parcels import RenderedMessage
from cordbot.interfaces.slack.pacing import Limit
from cordbot.interfaces.slack.reminders import digests
from cordbot.interfaces.slack.views.blocks import Message
from cordbot.interfaces.slack.views.results import RESULTS_PER_MESSAGE
from cordbot.messages import OutboxRow


@dataclass(frozen=True)
class Kind:
    """`compose` gets the rows that share one message: just one, unless `together` allows more."""

    compose: Callable[[Bot, Sequence[OutboxRow[Any]]], Awaitable[RenderedMessage]]
    # Lower goes first.
    urgency: int
    editable: bool = False
    # For a message that is edited only when what it shows is replaced: what it then becomes.
    amend: Callable[[Bot, OutboxRow[Any]], Awaitable[Message]] | None = None
    together: int = 1
    # If the requester must hear that it can never be delivered: what to call it.
    vital: str = ""
    # The methods that it waits for, if it is not sent with chat.postMessage.
    calls: tuple[str, ...] = ()
    # What slows its edits, beside Slack's own limit.
    edit_limits: Callable[[OutboxRow], list[Limit]] = lambda _: []
    # Whether a run that has no thread yet gets one under this message.
    starts_thread: bool = False


def _card_limits(row: OutboxRow) -> list[Limit]:
    return [("cards", ""), ("card", row.key)]


KINDS = {
    "notice": Kind(composing.notice, 0, calls=("chat.postEphemeral",)),
    "plain_notice": Kind(composing.plain_notice, 0),
    "schedule_changed": Kind(composing.schedule_changed, 0),
    "playbook_changed": Kind(composing.playbook_changed, 0),
    "question": Kind(composing.question, 1, editable=True, vital="question #{node}"),
    "private": Kind(composing.private, 1, editable=True, vital="question #{node}"),
    "reassigned": Kind(audience.reassigned, 2),
    "audience": Kind(audience.check, 2, calls=("users.info", "conversations.members")),
    "out_of_reach": Kind(audience.out_of_reach, 2, editable=True),
    "home": Kind(app_home.compose, 2, editable=True),
    "reminder": Kind(digests.compose, 3),
    "said": Kind(composing.said, 3),
    "schedule_orphaned": Kind(composing.schedule_orphaned, 3),
    "text": Kind(composing.ready_made, 3),
    "card": Kind(composing.run_card, 4, editable=True, edit_limits=_card_limits, starts_thread=True),
    "result": Kind(composing.step_results, 5, amend=composing.amended_results, together=RESULTS_PER_MESSAGE),
    "file": Kind(composing.made_file, 6),
    "report": Kind(composing.report, 6),
    "final": Kind(composing.final, 7, amend=composing.replaced_final, vital="the final answer"),
}
