"""Lays out the ways to answer a question, so that every option can be read whole."""

from itertools import accumulate

from cordbot.interfaces.slack.views import words
from cordbot.interfaces.slack.views.blocks import (
    LABEL,
    Block,
    Ref,
    actions,
    as_typed,
    button,
    button_rows,
    confirmed,
    context,
    literal,
    option,
)
from cordbot.interfaces.slack.views.memory import remembered_answer
from cordbot.interfaces.slack.views.text import line
from cordbot.tree.anonymous_polls import MIN_VOTES
from cordbot.tree.model import AnyQuestion, DecisionNode, Node, Question
from cordbot.tree.question_kinds import kind_of
from cordbot.tree.text import one_line
from cordbot.tree.tree import Tree

MAX_BUTTONS = 20
MAX_CHECKBOXES = 10
MAX_PREVIEWED = 5
# Slack's clients cut a button's label at about this length.
READABLE_LABEL = 30
ROOM_FOR_OPTIONS = 3_000
MAX_LABELS, ROOM_FOR_LABELS = 10, 2_000
MAX_ARGUMENTS_LENGTH = 8_000
_WAYS_OUT = {"unknown": ("Don't know", "unknown"), "decline": ("Decline", "form:decline")}
_STYLES = {"stop": "danger", "retry": "primary", "send": "primary"}


def ways_to_answer(tree: Tree, node: AnyQuestion, privately_to: str | None = None) -> list[Block]:
    return [*remembered_answer(tree, node, privately_to), *privacy(node.question), *_controls(tree, node)]


def privacy(question: Question) -> list[Block]:
    """Says who will see an answer that is hidden now, wherever one can be given."""
    if question.anonymous:
        shown = f"Only totals are shown, after it closes and from {MIN_VOTES} votes up."
        return [context(f"🔒 *Anonymous.* {shown} Your vote is final, and typed replies do not count.")]
    warning = "👀 *Not anonymous.* When this closes, each answer is shown with its author's name."
    return [context(warning)] if question.hidden else []


def _controls(tree: Tree, node: AnyQuestion) -> list[Block]:
    question, ref = node.question, Ref.to(tree, node)
    kind = kind_of(question)
    if "approve" in kind.verdicts:
        return [actions(*_verdicts(node, ref))]
    if node.decision:
        buttons = [_decision(tree, node, at) for at in range(len(question.options))]
        if node.decision.covers:
            buttons.insert(1, button("Edit…", "outreach", ref))
        return [actions(*buttons)]
    ways_out = [button(*_WAYS_OUT[verdict], ref) for verdict in kind.verdicts if verdict in _WAYS_OUT]
    if question.rows:
        return [actions(button("Review my rows", "form:answer", ref, "primary"))]
    if question.fields:
        return [*_labels(question), actions(button("Fill in", "form:answer", ref, "primary"), *ways_out)]
    if question.anonymous:
        return _choices(tree, node, question, [])
    if kind.has_options:
        comment = button("With a comment…", "form:choose", ref)
        return _choices(tree, node, question, [comment, button("Other…", "form:other", ref), *ways_out])
    return [
        actions(button("Answer", "form:answer", ref, None if question.remembered else "primary"), *ways_out)
    ]


def _labels(question: Question) -> list[Block]:
    """People may answer by typing, so each label that is listed is whole."""
    labels = [f"• {one_line(each.label, ROOM_FOR_LABELS)}" for each in question.fields]
    count = sum(length <= ROOM_FOR_LABELS for length in accumulate(map(len, labels[:MAX_LABELS]))) or 1
    more = [f"and {words.counted(len(labels) - count, 'more field')}"] if labels[count:] else []
    return as_typed("\n".join([*labels[:count], *more]))


def call_arguments(node: Node) -> list[Block]:
    """Shows an outside call's arguments whole, or else leaves them for Review."""
    if not (node.decision and node.decision.call_id):
        return []
    if _needs_review(node):
        return [context("The arguments are too long for a message. *Review* shows all of them.")]
    return literal(node.prompt)


def numbered(options: tuple[str, ...]) -> list[Block]:
    lines = [f"{number}. {text}" for number, text in enumerate(options, start=1)]
    return as_typed("\n".join(lines))


def menu(question: Question) -> list[Block]:
    """Returns a form's control to pick with, after the options in full if a menu would cut them."""
    few = len(question.options) <= MAX_CHECKBOXES
    small = _fit_labels(question) and (few or _are_short(question))
    entries = [option(text if small else f"{at + 1}. {text}", at) for at, text in enumerate(question.options)]
    one, several = ("radio_buttons", "checkboxes") if few else ("static_select", "multi_static_select")
    control: Block = {"type": several if question.multiple else one, "options": entries}
    return [control] if small else [*numbered(question.options), control]


def _fit_labels(question: Question) -> bool:
    return all(len(text) <= LABEL and text == " ".join(text.split()) for text in question.options)


def _are_short(question: Question) -> bool:
    return max(map(len, question.options)) <= READABLE_LABEL


def _choices(tree: Tree, node: Node, question: Question, others: list[Block]) -> list[Block]:
    options, ref = question.options, Ref.to(tree, node)
    fit = sum(map(len, options)) <= ROOM_FOR_OPTIONS
    if question.multiple and len(options) <= MAX_CHECKBOXES and fit:
        *listing, control = menu(question)
        # The block's id stays the same, so that someone else's answer does not clear one's ticks.
        boxes = actions(control | {"action_id": "ticks"}, block_id=Ref.to(tree, node, "ticks"))
        return [*listing, boxes, actions(button("Submit", "submit", ref, "primary"), *others)]
    if not question.multiple and len(options) <= MAX_BUTTONS:
        if _fit_labels(question):
            buttons = [
                button(text, f"choose:{at}", Ref.to(tree, node, at)) for at, text in enumerate(options)
            ]
            listing = [] if _are_short(question) else numbered(options)
            return [*listing, *button_rows(buttons, others)]
        if fit:
            rows = [
                as_typed(text)[0] | {"accessory": button("Choose", "choose", Ref.to(tree, node, at))}
                for at, text in enumerate(options)
            ]
            return [*rows, *button_rows([], others)]
    # The form lists them all. Here they would push the question off the screen.
    listing = [context(words.series([line(text, 60) for text in options], MAX_PREVIEWED, " · "))]
    choose = button(f"Choose from {len(options)}…", "form:choose", ref, "primary")
    return [*listing, actions(choose, *(each for each in others if each["action_id"] != "form:choose"))]


def _needs_review(node: Node) -> bool:
    """Nobody approves arguments that they were not shown to the end."""
    return node.decision is not None and len(node.prompt) > MAX_ARGUMENTS_LENGTH


def _verdicts(node: Node, ref: Ref) -> list[Block]:
    label, action = ("Review", "review") if _needs_review(node) else ("Approve", "approve")
    return [
        button(label, action, ref, "primary"),
        button("Request changes", "form:changes", ref),
        button("Reject", "form:reject", ref, "danger"),
    ]


def _decision(tree: Tree, node: DecisionNode, at: int) -> Block:
    label = node.question.options[at]
    option = node.option_ids[label]
    if option == "connect":
        return button(label, "connect", node.decision.reason, "primary")
    if option == "add_budget":
        return button(label, "form:budget", Ref.to(tree, node), "primary")
    drawn = button(label, f"choose:{at}", Ref.to(tree, node, at), _STYLES.get(option))
    return confirmed(drawn, "Stop this run?", "All its work ends.", "Stop") if option == "stop" else drawn
