"""Draws questions away from their threads: in App Home, in a reminder, and when reminders have failed."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field

from cordbot.interfaces.slack.views import handing_over, questions, words
from cordbot.interfaces.slack.views.blocks import (
    Block,
    Message,
    Ref,
    actions,
    button,
    context,
    divider,
    fits_a_view,
    section,
)
from cordbot.interfaces.slack.views.excerpts import headline
from cordbot.interfaces.slack.views.rich_text import without_tables
from cordbot.interfaces.slack.views.text import line
from cordbot.outbox_payloads import DigestDue, HomePage
from cordbot.records import Asked
from cordbot.services.reminders import PendingQuestion
from cordbot.tree.model import Node, Person
from cordbot.tree.tree import Tree

MAX_REMINDER_BLOCKS = 50
MAX_REMINDER_BYTES = 12_000


@dataclass(frozen=True)
class LinkedQuestion(PendingQuestion):
    # This leads to the message in which they can answer.
    url: str


@dataclass
class Layout:
    """The questions that one visit to App Home has shown, in order.

    One that closes keeps its room, or the next one's buttons would slide under the pointer.
    """

    page: HomePage
    shown: dict[Asked, list[Block]] = field(default_factory=dict)

    def is_same_visit(self, page: HomePage) -> bool:
        was = self.page
        is_opened_again = page.at != was.at and page.clicked_at == was.clicked_at
        return (page.part, page.start) == (was.part, was.start) and not is_opened_again

    def arrange(self, waiting: dict[Asked, list[Block]], owed: set[Asked]) -> list[list[Block]]:
        """Returns each waiting question's blocks, after those of the closed ones just above it."""
        for elsewhere in (self.shown.keys() & owed) - waiting.keys():
            del self.shown[elsewhere]  # It has moved to another page.
        closed = [block for asked, blocks in self.shown.items() if asked not in waiting for block in blocks]
        # Closed questions may take half of the page.
        self.shown = (self.shown if fits_a_view(closed * 2) else {}) | waiting
        items: list[list[Block]] = []
        above: list[Block] = []
        for asked, blocks in self.shown.items():
            if asked in waiting:
                items.append([*above, *blocks])
                above = []
            else:
                above += [*_without_controls(blocks), divider()]
        while self.shown and next(reversed(self.shown)) not in waiting:
            self.shown.popitem()  # No question is below it.
        return items


def _without_controls(blocks: Sequence[Block]) -> list[Block]:
    """Each row of buttons leaves a row behind. The one button that remains has no listener."""
    fillers = iter([actions(button("No longer waiting on you", "closed", "closed"))])
    return [
        next(fillers, context("\u2003"))
        if block["type"] == "actions"
        else {name: value for name, value in block.items() if name != "accessory"}
        for block in blocks
    ]


def answerable(waiting: LinkedQuestion, reader: str, revision: int) -> list[Block]:
    tree, node = waiting.tree, waiting.node
    if waiting.private:
        asked = handing_over.private_question(tree, node, node.epoch, reader, waiting.private)
        return [*asked.blocks, context(f"<{waiting.url}|Sent to you privately>", _since(waiting))]
    paused = "⏸️ paused" if waiting.owed.paused else ""
    origin = context(_run(waiting), _from(waiting, reader), _since(waiting), paused)
    # Slack previews no link in App Home, so all of them work.
    return [origin, *questions.question_message(tree, node, revision, is_edit=False).blocks]


def reminder(shown: Sequence[LinkedQuestion | None], post: DigestDue, reader: str) -> Message:
    """Shows as many questions as fit with their controls, and links to the rest. None is one that closed."""
    lead = "A question is" if post.total == 1 else f"{post.total:,} questions are"
    lead += " due soon" if post.is_deadline else " waiting for you"
    waiting = [each for each in shown if each]
    blocks = [section(f"⏰ *{lead}*")]
    if closed := len(shown) - len(waiting):
        which = "It no longer needs" if post.total == 1 else f"{closed} of them no longer need"
        blocks.append(context(f"✅ {which}{'s' if closed == 1 < post.total else ''} your answer."))
    for at, each in enumerate(waiting, start=1):
        whole = [*blocks, *([divider()] if at > 1 else []), *_in_a_reminder(each, reader)]
        # Each later question must keep room for its link.
        fits = len(whole) + 2 * (len(waiting) - at) < MAX_REMINDER_BLOCKS
        blocks = (
            whole if fits and len(json.dumps(whole)) < MAX_REMINDER_BYTES else blocks + _link(each, reader)
        )
    if more := post.total - len(shown):
        blocks.append(context(f"And {more:,} more, in Cord's *Home* tab."))
    return Message(lead, without_tables(blocks))


def _in_a_reminder(waiting: LinkedQuestion, reader: str) -> list[Block]:
    if waiting.private:
        return answerable(waiting, reader, 0)
    tree, node = waiting.tree, waiting.node
    blocks = questions.question_message(tree, node, 0, is_edit=True).blocks
    # Of the controls that are no answer, only "Read all" belongs here.
    if blocks[-1].get("block_id") == str(Ref.to(tree, node, 0)):
        reading = [each for each in blocks.pop()["elements"] if each["action_id"] == "read"]
        blocks += [actions(*reading)] if reading else []
    return [context(_run(waiting), _from(waiting, reader), _since(waiting)), *blocks]


def _link(waiting: LinkedQuestion, reader: str) -> list[Block]:
    asked = line(waiting.private, 150, "hidden") if waiting.private else headline(waiting.node.goal, 150)
    due = f"*due {words.moment(waiting.node.due_at)}*" if waiting.node.due_at else ""
    run = "" if waiting.private else _run(waiting)
    return [context(run, _from(waiting, reader), _since(waiting), due), section(f"<{waiting.url}|{asked}>")]


def _run(waiting: LinkedQuestion) -> str:
    return f"<{waiting.url}|{line(waiting.tree.root.goal, 80, 'hidden')}>"


def unanswered(tree: Tree, nodes: Sequence[Node], person: Person, why: str, url: str) -> Message:
    """Tells the requester that reminders have not helped."""
    who = "you" if person.id == tree.run.requester.id else words.name(person)
    lead = f"🔕 Your run still waits on {who}: <{url}|{line(tree.root.goal, 100, 'hidden')}>"
    asked = words.series([f"• {headline(node.goal, 150)}" for node in nodes], 5, "\n")
    advice = "Reminders have stopped, but the run keeps waiting."
    return Message(lead, [section(f"{lead}\n{asked}".strip()), context(f"{why} {advice}")])


def _from(waiting: LinkedQuestion, reader: str) -> str:
    requester, channel = waiting.tree.run.requester, waiting.owed.channel
    who = "your run" if requester.id == reader else f"{words.name(requester)}'s run"
    return who if waiting.private else f"{who} {words.place(channel)}"


def _since(waiting: LinkedQuestion) -> str:
    return f"asked {words.moment(waiting.owed.since, with_time=False)}"
