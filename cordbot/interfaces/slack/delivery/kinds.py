"""Says how each kind of row in the outbox is drawn and sent."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any

from cordbot.interfaces.slack import app_home
from cordbot.interfaces.slack.delivery import audience, composing, spend_messages
from cordbot.interfaces.slack.delivery.parcels import RenderedMessage
from cordbot.interfaces.slack.dependencies import Bot
from cordbot.interfaces.slack.pacing import Limit
from cordbot.interfaces.slack.views.blocks import Message
from cordbot.interfaces.slack.views.results import RESULTS_PER_MESSAGE
from cordbot.outbox_payloads import OutboxRow


@dataclass(frozen=True)
class Kind:
    """`compose` gets the rows that share one message: just one, unless `together` allows more."""

    compose: Callable[[Bot, Sequence[OutboxRow[Any]]], Awaitable[RenderedMessage]]
    # A lower number goes first.
    urgency: int
    # Some messages are edited only when a redo replaces what they show. This draws what they become.
    amend: Callable[[Bot, OutboxRow[Any]], Awaitable[Message]] | None = None
    together: int = 1
    # If this is set, the requester is told under this name of a message that can never be delivered.
    vital: str = ""
    # It waits for the rate limits of these methods, in place of those of chat.postMessage.
    calls: tuple[str, ...] = ()
    # Whether many can be due at once with nobody watching, so that they must leave room for other calls.
    is_routine: bool = False
    # These slow its edits, beside Slack's own limit.
    edit_limits: Callable[[OutboxRow], list[Limit]] = lambda _: []


def _card_limits(row: OutboxRow) -> list[Limit]:
    """A card's last edit takes Stop away, so it does not queue behind other cards' progress."""
    return [] if row.run_has_ended else [("cards", ""), ("card", row.key)]


def _draft_limits(_: OutboxRow) -> list[Limit]:
    """All drafts together get the edits of one card."""
    return [("card", "drafts")]


def _question_limits(row: OutboxRow) -> list[Limit]:
    return [("question", row.key)]


KINDS = {
    "notice": Kind(composing.notice, 0, calls=("chat.postEphemeral",)),
    "plain_notice": Kind(composing.plain_notice, 0),
    "schedule_changed": Kind(composing.schedule_changed, 0),
    "playbook_changed": Kind(composing.playbook_changed, 0),
    "question": Kind(composing.question, 1, vital="question #{node}", edit_limits=_question_limits),
    "private": Kind(composing.private, 1, vital="question #{node}"),
    "reassigned": Kind(audience.reassigned, 2),
    "audience": Kind(audience.check, 2, calls=("users.info", "conversations.members")),
    "out_of_reach": Kind(audience.out_of_reach, 2),
    "home": Kind(app_home.compose, 2),
    "absence": Kind(audience.absence_begun, 2, calls=("users.info",)),
    "reminder": Kind(composing.reminder, 3, is_routine=True),
    "reminders_stopped": Kind(composing.reminders_stopped, 3, is_routine=True),
    "requester_left": Kind(composing.requester_left, 3),
    "cap_alert": Kind(spend_messages.cap_alert, 3),
    # In a storm its edits share the cards' limit, and so leave room for those of questions.
    "skipped": Kind(composing.skipped, 3, edit_limits=_card_limits),
    "spend_export": Kind(spend_messages.spend_export, 3),
    "said": Kind(composing.said, 3),
    "schedule_orphaned": Kind(composing.schedule_orphaned, 3),
    "text": Kind(composing.prerendered, 3, is_routine=True),
    "card": Kind(composing.run_card, 4, edit_limits=_card_limits),
    "result": Kind(composing.step_results, 5, amend=composing.amended_results, together=RESULTS_PER_MESSAGE),
    "file": Kind(composing.made_file, 6),
    "report": Kind(composing.report, 6),
    "final": Kind(composing.final, 7, amend=composing.replaced_final, vital="the final answer"),
    "draft": Kind(composing.draft, 8, edit_limits=_draft_limits),
}
