"""Draws what Cord says to a typed reply: that it counts, what it could be, or what the question meant."""

import difflib
from collections.abc import Sequence
from dataclasses import replace

from cordbot.interfaces.slack.views import question_status, words
from cordbot.interfaces.slack.views.blocks import (
    Block,
    Message,
    Ref,
    actions,
    button,
    context,
    plain,
    section,
)
from cordbot.interfaces.slack.views.excerpts import excerpt
from cordbot.interfaces.slack.views.rich_text import drawn, mention, notification, text
from cordbot.interfaces.slack.views.text import line
from cordbot.services.replies import MAX_TEXT, Candidate
from cordbot.tree import forms
from cordbot.tree.model import Answer, Node, Person
from cordbot.tree.typed_replies import Standing

MAX_OFFERS, MAX_FIELDS = 5, 5
MAX_CHANGES, MAX_CHANGE_LENGTH = 8, 300
# Comparing takes time that can grow with the square of the length.
MAX_COMPARED = 1_000
_BECAME: dict[Standing, str] = {
    "owed": "That counts as your answer to {}.",
    "addition": "That is now part of your answer to {}.",
    "late": "Thank you. {} was no longer waiting for you, so Cord has passed that on as a late answer.",
    "review": "Cord has passed that on to the revision. You will be asked about {} again.",
}


def became(node: Node, standing: Standing) -> str:
    called = question_status.called(node)
    return _BECAME[standing].format(called.capitalize() if standing == "late" else called)


def counted(asked: Candidate, standing: Standing, given: Answer, message: str) -> Message:
    said = f"✅ {became(asked.node, standing)}"
    can_undo = standing in ("owed", "addition")
    undo = button("Undo", "undo_reply", _ref(asked, message)) if can_undo else None
    picked = "Don't know" if given.verdict == "unknown" else "; ".join(given.choices)
    detail = context(_title(asked), picked and f"*{line(picked, 300)}*")
    return Message(said, [section(said, undo), detail, *(_fields(asked, given) if can_undo else [])])


def _fields(asked: Candidate, given: Answer) -> list[Block]:
    """Shows what was read out of a reply to a form, and offers the form for what is still open."""
    question = asked.node.question
    if not question.fields or given.verdict != "answer":
        return []
    own, nothing = question.answer_of(given.by.id), [""] * len(question.fields)
    rows = list(zip(question.fields, given.values or nothing, (own and own.values) or nothing, strict=True))
    read = [f"{line(field.label, 80)}: *{line(new, 100)}*" for field, new, _ in rows if new]
    blocks = [context(words.series(read, MAX_FIELDS, " · "))] if read else []
    whole = replace(given, values=tuple(new or old for _, new, old in rows))
    if missing := [line(label, 80) for label in forms.not_given(question, whole)]:
        said = f"Not filled in: {words.series(missing, MAX_FIELDS, ' · ')}"
        blocks.append(section(said, button("Fill in the rest", "form:change", _ref(asked, ""))))
    return blocks


def answer_offer(asked: Sequence[Candidate], reply_key: str) -> Message:
    said = "Was that your answer? It counts once you say so."
    if all(map(_needs_its_buttons, asked)):
        said = "If that was your answer, it does not count yet."
    return Message(said, [context(said), *(_offer(each, reply_key) for each in asked[:MAX_OFFERS])])


def _needs_its_buttons(asked: Candidate) -> bool:
    return asked.standing == "owed" and not asked.node.question.takes_typed_answers


def _offer(asked: Candidate, reply_key: str) -> Block:
    if not _needs_its_buttons(asked):
        return section(_title(asked), button("Use as my answer", "use", _ref(asked, reply_key), "primary"))
    if asked.node.question.anonymous:
        return section(f"{_title(asked)}\nThis poll is anonymous, so only its buttons count.")
    review = button("Review my rows", "form:answer", _ref(asked, ""), "primary")
    return section(
        f"{_title(asked)}\nCord will pass your words on, but a row counts once you confirm it.", review
    )


def hand_off_offer(asked: Sequence[Candidate], to: Person | None, reply_key: str) -> Message:
    said = "Should someone else take this? It stays yours until you hand it on."
    blocks = [context(said)]
    for each in asked[:MAX_OFFERS]:
        named = [button(f"Hand to {to.name}", "hand_on", _ref(each, to.id), "primary")] if to else []
        menu = {"type": "users_select", "action_id": "reassign", "placeholder": plain("Hand to…")}
        use = [] if _needs_its_buttons(each) else [button("Use as my answer", "use", _ref(each, reply_key))]
        blocks += [section(_title(each)), actions(*named, menu, *use, block_id=_ref(each, "hand-off"))]
    return Message(said, blocks)


def explanation(node: Node, to: Person, explained: str) -> Message:
    lead = [text("💬 "), mention(to.id)]
    still_open = context(f"{question_status.called(node).capitalize()} is still open.")
    shown, _ = excerpt(explained, MAX_TEXT)
    return Message(
        f"{notification(lead)} {line(explained, 200, 'hidden')}", [*drawn(shown, lead), still_open]
    )


def cannot_explain(node: Node, to: Person, requester: Person, asked_back: str) -> Message:
    """Hands a question back on to the requester, who is the one most likely to know."""
    called = question_status.called(node)
    said = (
        f"💬 {words.mention(to)} Cord cannot tell from what it has. {words.mention(requester)}, can you say?"
    )
    quoted = f"> {line(asked_back, 500)}"
    return Message(said, [section(f"{said}\n{quoted}"), context(f"{called.capitalize()} is still open.")])


def asked_privately(node: Node, by: Person, requester: Person, asked_back: str) -> Message:
    said = f"💬 {words.mention(requester)} {words.name(by)} asks about {question_status.called(node)}:"
    how = "They cannot see this conversation, so answer them by DM."
    return Message(said, [section(f"{said}\n> {line(asked_back, 500)}"), context(how)])


def changes(before: Sequence[str], after: Sequence[str]) -> list[Block]:
    """Shows reviewers which sentences differ from the round that they sent back."""
    old, new = before[:MAX_COMPARED], after[:MAX_COMPARED]
    lines: list[str] = []
    for change, old_from, old_to, new_from, new_to in difflib.SequenceMatcher(None, old, new).get_opcodes():
        if change != "equal":
            lines += (f"➖ {line(each, MAX_CHANGE_LENGTH, 'hidden')}" for each in old[old_from:old_to])
            lines += (f"➕ {line(each, MAX_CHANGE_LENGTH, 'hidden')}" for each in new[new_from:new_to])
    rest = ["Its end has changed too."] if before[MAX_COMPARED:] != after[MAX_COMPARED:] else []
    if lines[MAX_CHANGES:]:
        rest.insert(0, f"and {words.counted(len(lines) - MAX_CHANGES, 'more change')}")
    if not (lines or rest):
        return [context("*Nothing has changed since the last round.*")]
    heading = context("*Changed since the last round*")
    return [heading, *(context(each) for each in (*lines[:MAX_CHANGES], *rest))]


def _title(asked: Candidate) -> str:
    return "The question above" if asked.private else line(words.title(asked.node, 200), 200)


def _ref(asked: Candidate, extra: str) -> Ref:
    return Ref(asked.ref.run, asked.ref.node, asked.ref.epoch, extra)
