"""Draws a question's message, from when it is asked until it has closed."""

import re
from collections import Counter
from collections.abc import Sequence

from cordbot.interfaces.slack.views import options, question_status, typed_replies, words
from cordbot.interfaces.slack.views.blocks import (
    Block,
    Message,
    Ref,
    actions,
    as_typed,
    button,
    confirmed,
    context,
    plain,
    section,
    sections,
)
from cordbot.interfaces.slack.views.excerpts import excerpt, headline
from cordbot.interfaces.slack.views.results import replaced_result, result_blocks
from cordbot.interfaces.slack.views.rich_text import (
    Paragraph,
    Part,
    Span,
    drawn,
    is_prose,
    mention,
    notification,
    size,
    styled,
    text,
)
from cordbot.interfaces.slack.views.text import (
    MAX_BOLD,
    Links,
    bold,
    is_linked,
    line,
    only_those_in,
    unescape,
)
from cordbot.tree import accounts, forms
from cordbot.tree.anonymous_polls import MIN_VOTES
from cordbot.tree.answering import can_be_reassigned, takes_changes
from cordbot.tree.model import Answer, AnyQuestion, Decision, Event, Node, Question
from cordbot.tree.question_kinds import kind_of
from cordbot.tree.questions import spoken, under_review, visible_answers
from cordbot.tree.redo import is_inside_stopped_work
from cordbot.tree.tree import Tree, given_to
from cordbot.tree.typed_replies import is_being_revised

MAX_INPUTS = 5
MAX_MENTIONS = 60
MAX_ANSWERS = 10
MAX_LATE_ANSWERS = 3
ROOM_FOR_INPUTS = 2_400
ROOM_FOR_DETAIL = 2_400
ROOM_FOR_ANSWERS = 1_200
_DECISION_ICONS = {
    "failure": "❌",
    "outage": "⚠️",
    "budget": "💰",
    "daily_budget": "💰",
    "action": "🔐",
    "consent": "🔐",
    "sign_in": "🔐",
    "repeat": "⚠️",
    "redo": "↩️",
}


def question_message(tree: Tree, node: AnyQuestion, revision: int, is_edit: bool) -> Message:
    question = node.question
    links: Links = words.peoples_links(tree, node, *shown_with(tree, node)) if is_edit else "live"
    lead = _lead(tree, node, question)
    body, cut = _asking(tree, node, lead, links) if node.is_open else _asked(node, lead, links)
    answers, abridged = _answers(node, links)
    # Slack runs consecutive messages together, so each question begins with its label.
    blocks = [
        context(*question_status.standing(node, question)),
        *_inputs(tree, node, links),
        *_changes(tree, node),
        *body,
        *answers,
    ]
    if not node.is_open and (ending := question_status.ending(node, question)):
        blocks.append(context(ending))
    # Once a message has been edited, a model's links can be clicked only under "Read all".
    has_dead_links = any(not is_linked(url, links) for url in only_those_in(node.goal, node.prompt))
    has_more = cut or abridged or has_dead_links or len(given_to(tree, node)) > MAX_INPUTS
    if controls := _housekeeping(tree, node, question, has_more):
        blocks.append(actions(*controls, block_id=Ref.to(tree, node, revision)))
    return Message(f"{notification(lead)} {headline(words.title(node, 300), 300)}", blocks)


def shown_with(tree: Tree, node: Node) -> list[Node]:
    """Returns the results that a question's message carries, open or closed."""
    return given_to(tree, node)[:MAX_INPUTS]


def withdrawn(node: Node, answers: Sequence[Event], ref: Ref | None = None) -> Message:
    """Draws a question whose work was redone. `answers` are those that it had."""
    # An answer that was picked repeats a model's words.
    is_typed = node.question and not kind_of(node.question).has_options
    links = only_those_in(*(each.text for each in answers if is_typed))
    said = [
        f"*{words.name(each.by)}:* {line(each.text, 150, links)}" for each in answers if each.by and each.text
    ]
    blocks = [
        context(question_status.label(node)),
        section("\n".join([f"↩️ {line(words.title(node, 300), 300)}", words.series(said, 8, "\n")]).strip()),
        context("The work behind this was redone, so it no longer applies."),
    ]
    if ref and (comment := _comment_button(node, ref)):
        blocks.append(actions(*comment))
    return Message("This question no longer applies.", blocks)


def _comment_button(node: Node, ref: Ref) -> list[Block]:
    """One reviewer's Request changes closes the round, while the others may still have something to say."""
    has_others = node.question and len(node.question.assignees) > 1
    return [button("Add a comment", "form:comment", ref)] if has_others and is_being_revised(node) else []


def _changes(tree: Tree, node: Node) -> list[Block]:
    if not (node.awaits_people and node.refusal and node.refusal.reviewed):
        return []
    return typed_replies.changes(node.refusal.reviewed.split("\n"), under_review(tree, node))


def reassign_menu() -> Block:
    return {"type": "users_select", "action_id": "reassign", "placeholder": plain("Reassign")}


def _lead(tree: Tree, node: Node, question: Question) -> list[Span]:
    if not node.is_open:
        # A tick would call a failure, or a refused call, a success.
        return [text("▪️" if node.decision else words.icon(node))]
    if node.decision:
        icon = _DECISION_ICONS.get(node.decision.purpose, "🙋")
    else:
        icon = "📝" if question.kind == "task" else "🙋"
    missing = question.awaited
    new = _not_yet_called(tree, node, {person.id for person in missing})
    called = [person for person in missing if person.id in new]
    lead = [text(icon), *(span for each in called[:MAX_MENTIONS] for span in (text(" "), mention(each.id)))]
    if len(called) > MAX_MENTIONS:
        lead.append(text(f" and {len(called) - MAX_MENTIONS} more"))
    others = " or anyone here" if question.anyone else ""
    if named := [person for person in missing if person.id not in new]:
        names = f"{unescape(words.names(named, 3))}{others}:"
        return [*lead, text(" and " if called else " "), text(names, "bold")]
    if not called:
        return [*lead, text(" "), text("Anyone here:", "bold")]
    return [*lead, text(f"{others}:")] if others else lead


def _not_yet_called(tree: Tree, node: Node, people: set[str]) -> set[str]:
    """Of several questions that became ready together, only the first mentions each person."""
    for other in map(tree.__getitem__, tree.alive):
        if not people:
            break
        is_earlier = (abs(other.id), other.id) < (abs(node.id), node.id)
        if is_earlier and other.started_at == node.started_at and other.question and other.awaits_people:
            people = people - {person.id for person in other.question.missing}
    return people


def _asking(tree: Tree, node: AnyQuestion, lead: list[Span], links: Links) -> tuple[list[Block], bool]:
    """Returns an open question with its ways to answer, and whether any of it is left for "Read all"."""
    asked, cut = excerpt(node.goal, 1_800, links)
    question_line = drawn(asked if node.decision else _in_bold(asked), lead)
    detail, detail_cut = _detail(node, links)
    # Instructions follow their task, and arguments their call. Anything else leads up to the question.
    follows = node.question.kind == "task" or node.decision
    blocks = [*question_line, *detail] if follows else [*detail, *question_line]
    return [*blocks, *_at_stake(tree, node), *options.ways_to_answer(tree, node)], cut or detail_cut


def _in_bold(parts: list[Part]) -> list[Part]:
    """Makes the question bold, unless it is long or has emphasis of its own."""
    if len(parts) > 1 or not is_prose(only := parts[0]) or size(only) > MAX_BOLD:
        return parts
    has_emphasis = any("bold" in span.get("style", ()) for span in only.spans)
    return parts if has_emphasis else [Paragraph([styled(span, "bold") for span in only.spans])]


def _asked(node: Node, lead: list[Span], links: Links) -> tuple[list[Block], bool]:
    """Returns what remains of a closed question, and whether any of it is left for "Read all"."""
    asked, cut = excerpt(node.goal, 600, links)
    return drawn(asked, lead), cut or bool(node.prompt)


def _inputs(tree: Tree, node: Node, links: Links) -> list[Block]:
    shown = shown_with(tree, node)
    if node.question and node.question.rows:  # Drafts are shown in the rows that they fill.
        shown = [each for each in shown if not forms.drafts_in(each, node.question)]
    if not shown:
        return []
    # An approver reads the work itself; others need only its gist.
    room = (ROOM_FOR_INPUTS if node.is_approval else 900) // len(shown) if node.is_open else 200
    # A stopped question is not asked again when what it showed is redone.
    replaced = {each for each, epoch in node.inputs if tree[each].epoch != epoch or tree[each].is_open}
    blocks = []
    for each in shown:
        blocks += [replaced_result(each)] if each.id in replaced else result_blocks(tree, each, room, links)
    if more := len(given_to(tree, node)) - len(shown):
        blocks.append(context(f"and {more} more, under *Read all*"))
    return blocks


def _detail(node: Node, links: Links) -> tuple[list[Block], bool]:
    """Returns the prompt, the draft or the call's arguments, and whether any is left for "Read all"."""
    if arguments := options.call_arguments(node):
        return arguments, False
    if not node.prompt.strip():
        return [], False
    shown, cut = excerpt(node.prompt, ROOM_FOR_DETAIL + (0 if node.inputs else ROOM_FOR_INPUTS), links)
    return drawn(shown), cut


def _at_stake(tree: Tree, node: Node) -> list[Block]:
    """Shows what a person must know to approve, or to make one of the engine's decisions."""
    if node.is_approval and (gated := [each for each in tree.dependents(node) if each.is_open]):
        return [context(f"Approving lets this start: {words.steps(gated, 4)}")]
    match node.decision:
        case Decision(purpose="redo", subject=subject, answer=answer, reason=reason):
            change = f"New answer: {spoken(answer)}" if answer else reason
            lines = [bold(words.titled(tree[subject])), f"> {line(change, 1_000)}"]
            return [*sections(["\n".join(lines)]), context(question_status.redone_with(tree, tree[subject]))]
        case Decision(purpose="repeat"):
            return [context("Check whether it did first: running it again could do it twice.")]
        case Decision(purpose="daily_budget") if node.wake_at:
            return [context(f"If nobody does anything, it goes on {words.moment(node.wake_at)}.")]
    return []


def _answers(node: AnyQuestion, links: Links) -> tuple[list[Block], bool]:
    if node.question.anonymous:
        totals = str(node.result) if node.status == "complete" else ""
        shown = "\n".join(totals.splitlines()[: MAX_ANSWERS + 1])
        return as_typed(shown), shown != totals
    if node.question.rows:
        return sections([_rows_by_owner(node.question)]), False
    answers = visible_answers(node)
    room = ROOM_FOR_ANSWERS // max(1, min(len(answers), MAX_ANSWERS))
    lines = [
        f"*{words.name(each.by)}:* {line(_in_brief(each), room, links)}" for each in answers[:MAX_ANSWERS]
    ]
    abridged = len(answers) > MAX_ANSWERS or any(each.endswith("…") for each in lines)
    if len(answers) > MAX_ANSWERS:
        lines.append(f"and {len(answers) - MAX_ANSWERS} more")
    is_hidden = node.question.hidden and node.is_open
    late = [each for each in node.question.remarks if each.late and not is_hidden][-MAX_LATE_ANSWERS:]
    lines += (f"*{words.name(each.by)}, late:* {line(each.text, 150, links)}" for each in late)
    if len(answers) > 2 and (tally := _tally(node.question)):
        lines.insert(0, tally)
    return sections(["\n".join(lines)] if lines else []), abridged


def _in_brief(answer: Answer) -> str:
    """A form's fields would run together on one line. A value's own later lines are indented."""
    return re.sub(r"\n(?! )", " · ", spoken(answer)) if answer.values else spoken(answer)


def _rows_by_owner(question: Question) -> str:
    owners = dict.fromkeys((*question.assignees, *(row.owner for row in question.rows)))
    stood_in_for = {each.person.id for each in question.absences if each.delegate}
    shares = {
        each.id: (each, forms.rows_of(question, each.id)) for each in owners if each.id not in stood_in_for
    }
    lines = [f"*{words.name(person)}:* {forms.progress(rows)}" for person, rows in shares.values() if rows]
    return words.series(lines, 2 * MAX_ANSWERS, "\n")


def _tally(question: Question) -> str:
    votes = Counter(choice for answer in question.answers for choice in answer.choices)
    ranked = sorted((each for each in question.options if votes[each]), key=lambda each: -votes[each])
    return words.series([f"{line(each, 50)}: *{votes[each]}*" for each in ranked], 6, " · ")


def _housekeeping(tree: Tree, node: Node, question: Question, has_more: bool) -> list[Block]:
    ref = Ref.to(tree, node)
    controls = [button("Read all", "read", ref)] if has_more else []
    if question.answers and takes_changes(node) and not is_inside_stopped_work(tree, node):
        controls.append(button("Change answer", "form:change", ref))
    controls += _comment_button(node, ref)
    if not node.is_open or (node.decision and node.decision.purpose in accounts.PURPOSES):
        return controls
    if kind_of(question).closes_early and not node.decision:
        count = len(question.answers)
        has = f"with the {words.counted(count, 'answer')} so far" if count else "without an answer"
        if question.anonymous:
            has = f"with the totals, if at least {MIN_VOTES} people have voted"
        elif question.rows:
            has = f"with {forms.progress(question.rows)}"
        close = button("Close now", "close", ref)
        controls.append(confirmed(close, "Close this question?", f"The work goes on {has}.", "Close now"))
    # Under a list of who will be asked, Reassign would seem to change that list.
    is_fixed = node.decision and node.decision.purpose in ("sign_off", "outreach")
    return [*controls, reassign_menu()] if can_be_reassigned(question) and not is_fixed else controls
