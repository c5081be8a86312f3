"""Draws the forms to start a run, to answer, and to send a question privately."""

import json
from collections.abc import Sequence

from cordbot.interfaces.slack.views import options, question_status, words
from cordbot.interfaces.slack.views.blocks import (
    TYPED,
    Block,
    Ref,
    as_typed,
    channel_entry,
    context,
    dollars,
    entry,
    modal,
    option,
    section,
    text_box,
)
from cordbot.interfaces.slack.views.excerpts import excerpt
from cordbot.interfaces.slack.views.rich_text import drawn
from cordbot.interfaces.slack.views.text import line
from cordbot.tree import redo
from cordbot.tree.budget import MAX_ADDED_BUDGET
from cordbot.tree.model import Answer, AnyQuestion, Node, Question
from cordbot.tree.question_kinds import kind_of
from cordbot.tree.questions import spoken
from cordbot.tree.text import one_line
from cordbot.tree.tree import Tree

# Each mode of the answer form has a title, a submit button and a label for its text box.
MODES = {
    "answer": ("Answer", "Send", "Your answer"),
    "other": ("Another answer", "Send", "Your answer"),
    "choose": ("Choose", "Send", "Comment"),
    "changes": ("Request changes", "Request changes", "What should change?"),
    "reject": ("Reject", "Reject", "Why?"),
    "decline": ("Decline", "Decline", "Why?"),
    "change": ("Change answer", "Change answer", "Your answer"),
    "comment": ("Comment", "Send", "What else should change?"),
    "decide": ("Your decision", "Send", "Comment"),
    "budget": ("Add budget", "Add budget", "Dollars to add"),
}
_VERDICTS = {"approve": "Approve", "changes": "Request changes", "reject": "Reject"}
_HINTS = {
    "reject": (
        "Nothing that waits on this approval will start. For another try, use Request changes. "
        "If it is not yours to decide, use Reassign."
    ),
    "comment": "Another reviewer has sent this back already. Your comment goes to the same revision.",
    "changes": "The revised work comes back to you for approval.",
}
_FILES = {"type": "file_input"}


def goal_box(goal: str = "") -> Block:
    hint = "Say what you want and who should be asked. Put anything long in a file."
    return entry("goal", "Goal", text_box(goal), hint=hint)


def start_form(
    about: dict[str, str | None],
    budget: float,
    what: Sequence[Block],
    suggested: str | None = None,
    offer_shared: bool = False,
) -> Block:
    """`about` says where the run is to be. Without a `channel`, the form asks for one."""
    blocks = [*what]
    if not about.get("channel"):
        blocks.append(channel_entry(suggested, offer_shared))
    hint = f"In dollars; {budget:g} if left empty."
    blocks += [
        entry("files", "Files", _FILES, optional=True),
        entry("budget", "Budget", dollars(None, MAX_ADDED_BUDGET), optional=True, hint=hint),
    ]
    if about.get("thread"):
        blocks.append(context("Cord reads this message's whole thread, and replies in it."))
    return modal("Run with Cord", blocks, "start", json.dumps(about), "Start")


def answer_form(
    tree: Tree, node: AnyQuestion, mode: str, earlier: Answer | None, typed: str, private: str | None
) -> Block:
    """With `private`, that text is all that this person may see of the run."""
    question = node.question
    title, submit, label = MODES[mode]
    blocks = as_typed(private) if private else drawn(excerpt(node.goal, 2_000)[0])
    kind = kind_of(question)
    takes_files = kind.takes_files and mode != "decline"
    if takes_files and node.prompt.strip() and not private:
        blocks += drawn(excerpt(node.prompt, 2_000)[0])
    picks = kind.has_options and mode in ("choose", "change")
    judges = "approve" in kind.verdicts and mode in ("decide", "change")
    if earlier and mode == "change":
        blocks.append(context(f"This replaces your answer: {line(spoken(earlier), 500)}"))
    if picks:
        *listing, control = options.menu(question)
        blocks += [*listing, entry("choices", "Your choice", control, optional=mode == "change")]
    if question.anonymous:  # It has no box for a comment, whose words could give the voter away.
        return modal(title, [*blocks, *options.privacy(question)], "answer", Ref.to(tree, node, mode), "Vote")
    if judges:
        verdicts = {
            "type": "radio_buttons",
            "options": [option(text, name) for name, text in _VERDICTS.items()],
        }
        blocks.append(entry("verdict", "Your decision", verdicts))
    if mode == "budget":
        offered = min(max(tree.run.budget, 1), MAX_ADDED_BUDGET)
        blocks.append(entry("text", label, dollars(offered, MAX_ADDED_BUDGET)))
    else:
        box = text_box(typed or (earlier.text if earlier and is_edited(question, earlier) else ""))
        optional = picks or judges or takes_files or mode == "decline"
        hint = _HINTS.get(mode, "") if node.is_approval else ""
        if picks and mode == "change":
            hint = "For an answer that is not listed, pick nothing and write it here."
        blocks.append(entry("text", "Comment" if picks or judges else label, box, optional, hint))
    if takes_files:
        has_files = earlier and earlier.files
        hint = (
            "Your earlier files stay, unless you attach others." if has_files else "Send text, files or both."
        )
        blocks.append(entry("files", "Files", _FILES, True, hint))
    if mode == "change" and not node.is_open:
        blocks.append(
            context("Work that used your answer will be redone." if private else consequences(tree, node))
        )
    return modal(title, blocks, "answer", Ref.to(tree, node, mode), submit)


def is_edited(question: Question, earlier: Answer) -> bool:
    """A written answer is changed by editing it. Any other is given afresh, so nothing of it lingers."""
    return earlier.verdict == "answer" and not question.options


def redo_form(tree: Tree, node: Node) -> Block:
    blocks = [
        section(f"*{words.titled(node, 300)}*"),
        entry("text", "What should be different?", text_box(), optional=True),
        context(consequences(tree, node)),
    ]
    if node.question and node.question.answers:
        blocks.append(context("It will be asked again, and its answers will be lost."))
    return modal("Redo", blocks, "redo", Ref.to(tree, node), "Redo")


def consequences(tree: Tree, node: Node) -> str:
    said = [question_status.redone_with(tree, node)]
    if tree.finished:
        said.append("The run opens again and gives a new final answer.")
    if redo.needs_confirming(tree, node):
        said.append(
            f"An approval or an action rests on it, so {words.name(tree.run.requester)} confirms first."
        )
    return "\n".join(said)


def private_form(tree: Tree, node: AnyQuestion, user_id: str, name: str) -> Block:
    draft = node.goal if len(node.goal) <= TYPED else one_line(node.goal, TYPED)
    if node.prompt and not node.decision and len(draft) + len(node.prompt) + 2 <= TYPED:
        draft += f"\n\n{node.prompt}"
    hint = (
        f"{one_line(name, 80)} gets this text and your name by DM, and nothing else from this conversation."
    )
    blocks = [entry("text", "Text to send", text_box(draft), hint=hint)]
    if node.question.options:
        blocks += [context("They also see the options:"), *options.numbered(node.question.options)]
    if node.question.fields:
        rows = ", and their own rows" if node.question.rows else ""
        blocks.append(context(f"They also see the form's fields{rows}."))
    if arguments := options.call_arguments(node):
        blocks += [context("They also see the exact call:"), *arguments]
    return modal("Send privately", blocks, "private", Ref.to(tree, node, user_id))
