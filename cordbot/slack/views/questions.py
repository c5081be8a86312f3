"""A question's message, from when it is asked until it has closed."""

import re
from collections.abc import Sequence

from cordbot.slack.views import options, words
from cordbot.slack.views.blocks import (
    Block,
    Message,
    Ref,
    actions,
    as_typed,
    button,
    context,
    plain,
    section,
    sections,
)
from cordbot.slack.views.results import result_block
from cordbot.slack.views.text import Links, excerpt, headline, line
from cordbot.tree.inputs import given_to
from cordbot.tree.model import Event, Node, Person, Question
from cordbot.tree.questions import spoken, visible_answers
from cordbot.tree.tree import Tree

MOST_INPUTS = 5
MOST_MENTIONS = 60
MOST_ANSWERS = 10
ROOM_FOR_INPUTS = 2_400
ROOM_FOR_ANSWERS = 1_200
_DECISION_ICONS = {"failure": "❌", "outage": "⚠️", "budget": "💰", "daily_budget": "💰", "action": "🔐"}


def question_message(tree: Tree, node: Node, revision: int, is_edit: bool) -> Message:
    question = node.question
    assert question
    links: Links = "inert" if is_edit else "live"
    if node.is_open:
        icon = _DECISION_ICONS.get(node.decision.purpose if node.decision else "", "🙋")
        lead = f"{'📝' if question.kind == 'task' else icon} {_addressed(tree, node, question)}"
    else:
        lead = words.icon(node)
    asked, cut = excerpt(node.goal, 1_800 if node.is_open else 600, links)
    blocks = sections([f"{lead} {asked}"])
    if node.is_open:
        shown, partly = _background(tree, node, links)
        blocks += [*shown, *options.ways_to_answer(tree, node)]
        cut |= partly
    else:
        blocks += [result_block(tree, each, 200, links) for each in shown_with(tree, node)]
        cut |= bool(node.prompt) or len(given_to(tree, node)) > MOST_INPUTS
    answers, abridged = _answers(node)
    blocks += answers
    if controls := _housekeeping(tree, node, question, cut or abridged):
        blocks.append(actions(*controls, block_id=Ref.to(tree, node, revision)))
    if any(terms := _terms(tree, node, question)):
        blocks.append(context(*terms))
    return Message(f"{lead} {headline(node.goal, 300)}", blocks)


def shown_with(tree: Tree, node: Node) -> list[Node]:
    """The results that a question's message carries, open or closed."""
    return given_to(tree, node)[:MOST_INPUTS]


def withdrawn(node: Node, answers: Sequence[Event]) -> Message:
    """A question whose work was redone. `answers` are those that it had."""
    said = [f"{words.name(each.by)}: {line(each.text, 150)}" for each in answers if each.by and each.text]
    note = context("The work behind this was redone, so it no longer applies.", words.series(said, 8, "; "))
    return Message("This question no longer applies.", [section(f"↩️ {line(node.goal, 300)}"), note])


def private_question(tree: Tree, node: Node, epoch: int, to: str, text: str) -> Message:
    """Only the text that the requester chose to send, and the reader's own answer."""
    assert node.question
    lead = f"🙋 *{words.name(tree.run.requester)} asks you:*"
    blocks = [section(lead), *as_typed(text)]
    own = [answer for answer in node.question.answers if answer.by.id == to]
    if node.epoch != epoch or node.superseded:
        blocks.append(context("This no longer applies."))
    elif own:
        change = None if node.decision else button("Change answer", "form:change", Ref.to(tree, node))
        blocks.append(section(f"✅ *You:* {line(spoken(own[0]), 1_000)}", change))
    elif node.is_open and node.question.may_answer(to):
        blocks += [*options.call_arguments(node), *options.ways_to_answer(tree, node)]
    else:
        blocks.append(context("This no longer needs your answer."))
    return Message(f"{lead} {line(text, 200)}", blocks)


def out_of_reach(tree: Tree, node: Node, person: Person, why: str, may_send: bool, revision: int) -> Message:
    """Asks the requester what to do about an assignee who has not been shown their question."""
    ref = Ref.to(tree, node, person.id)
    text = (
        f"👀 {words.mention(tree.run.requester)} {line(why, 200)} They have not been shown {_called(node)}."
    )
    controls = [reassign_menu()]
    if may_send:
        controls[:0] = [
            button("Send privately", "private", ref, "primary"),
            button("I've invited them", "invited", ref),
        ]
    how = "Invite them with `/invite`, reassign it, or send them a text of your choosing by DM."
    menu_ref = Ref.to(tree, node, f"{person.id}:{revision}")
    return Message(text, [section(text), *[context(how)] * may_send, actions(*controls, block_id=menu_ref)])


def reassigned(node: Node, what_happened: str, newcomers: Sequence[Person]) -> Message:
    called = " ".join(map(words.mention, newcomers[:MOST_MENTIONS]))
    text = f"🔁 {called} {_called(node).capitalize()}: {line(node.goal, 200)}"
    return Message(text, [section(text), context(line(what_happened, 500), "Answer it above.")])


def reassign_menu() -> Block:
    return {"type": "users_select", "action_id": "reassign", "placeholder": plain("Reassign")}


def _called(node: Node) -> str:
    if node.decision:
        return "a decision"
    return f"{'question' if node.kind == 'ask' else 'task'} {node.ref}"


def _addressed(tree: Tree, node: Node, question: Question) -> str:
    """Of several questions that became ready together, only the first mentions each person."""
    called = {
        person.id
        for other in tree.each(tree.alive)
        if other.question and other.awaits_people and other.started_at == node.started_at
        if (abs(other.id), other.id) < (abs(node.id), node.id)
        for person in other.question.missing
    }
    mentions = [words.mention(person) for person in question.missing if person.id not in called]
    named = [person for person in question.missing if person.id in called]
    parts = [words.series(mentions, MOST_MENTIONS, " "), f"*{words.names(named, 3)}:*" if named else ""]
    return " ".join(filter(None, parts)) or "*Anyone here:*"


def _background(tree: Tree, node: Node, links: Links) -> tuple[list[Block], bool]:
    """What they need in order to answer, and whether any of it is left for "Read all"."""
    if arguments := options.call_arguments(node):
        return arguments, len(node.prompt) > options.LONGEST_ARGUMENTS
    blocks, cut = [], False
    if node.prompt.strip():
        text, cut = excerpt(node.prompt, 2_400, links)
        blocks += sections([text])
    inputs = given_to(tree, node)
    # An approver reads the work itself; others need only its gist.
    room = (ROOM_FOR_INPUTS if node.is_approval else 900) // max(1, min(len(inputs), MOST_INPUTS))
    blocks += [result_block(tree, each, room, links) | {"expand": True} for each in shown_with(tree, node)]
    if len(inputs) > MOST_INPUTS:
        blocks.append(context(f"and {len(inputs) - MOST_INPUTS} more results"))
    return blocks, cut or len(inputs) > MOST_INPUTS


def _answers(node: Node) -> tuple[list[Block], bool]:
    answers = visible_answers(node)
    room = ROOM_FOR_ANSWERS // max(1, min(len(answers), MOST_ANSWERS))
    lines = [f"*{words.name(each.by)}:* {line(spoken(each), room)}" for each in answers[:MOST_ANSWERS]]
    abridged = len(answers) > MOST_ANSWERS or any(each.endswith("…") for each in lines)
    if len(answers) > MOST_ANSWERS:
        lines.append(f"and {len(answers) - MOST_ANSWERS} more")
    if len(answers) > 2 and node.question:
        counts = {text: sum(text in each.choices for each in answers) for text in node.question.options}
        ranked = sorted(filter(counts.__getitem__, counts), key=lambda text: -counts[text])
        lines[:0] = filter(
            None, [words.series([f"{line(text, 50)}: *{counts[text]}*" for text in ranked], 6, " · ")]
        )
    return sections(["\n".join(lines)] if lines else []), abridged


def _terms(tree: Tree, node: Node, question: Question) -> list[str]:
    terms = [] if node.decision else [_called(node).capitalize()]
    if not node.is_open:
        return [*terms, _ending(node, question)]
    useful = sum(answer.verdict in ("answer", "approve") for answer in question.answers)
    given = "approvals" if question.kind == "approval" else "answers"
    if question.quorum == "all":
        out_of = "" if question.anyone else f" of {len(question.assignees)}"
        terms.append(f"{len(question.answers)}{out_of} {given} so far")
    elif question.quorum > 1:
        terms.append(f"{useful} of {question.quorum} {given} needed")
    elif len(question.assignees) > 1:
        terms.append("one of you is enough")
    if question.hidden:
        terms.append("answers stay hidden until it closes")
    if node.due_at:
        terms.append("its deadline is paused" if node.holds else _deadline(node.due_at, question))
    if node.is_approval and (gated := [each for each in tree.dependents(node) if each.is_open]):
        terms.append(f"Approving lets this start: {words.steps(gated, 4)}")
    return terms


def _deadline(due_at: float, question: Question) -> str:
    due = f"due {words.moment(due_at)}"
    if question.backup:
        return f"{due}, then it goes to {words.names(question.backup, 3)}"
    return f"{due}, then Cord assumes “{line(question.default, 150)}”" if question.default else due


def _ending(node: Node, question: Question) -> str:
    if question.assumed:
        return f"Nobody answered in time, so Cord assumed “{line(question.default or '', 500)}”"
    if node.refusal and node.refusal.verdict == "expired":
        return "Not approved before the deadline"
    if node.status not in ("complete", "rejected"):
        unexplained = not node.reason or re.fullmatch(r"#\d+ stopped it\.", node.reason)
        return "No longer needed" if unexplained else line(node.reason, 300)
    if node.decision:
        return "" if question.answers else line(str(node.result), 300)
    awaited = question.missing if question.quorum != 1 or not question.answers else ()
    closer = f"Closed by {words.name(node.ended_by)}" if node.ended_by else "Closed"
    return closer + (f"; no answer from {words.names(awaited)}" if awaited else "")


def _housekeeping(tree: Tree, node: Node, question: Question, has_more: bool) -> list[Block]:
    ref = Ref.to(tree, node)
    controls = [button("Read all", "read", ref)] if has_more else []
    if question.answers and not node.decision and node.status in ("waiting", "complete", "rejected"):
        controls.append(button("Change answer", "form:change", ref))
    if not node.is_open:
        return controls
    several = question.anyone or len(question.assignees) > 1
    if question.kind in ("choice", "text") and several and not node.decision:
        controls.append(button("Close now", "close", ref))
    return [*controls, reassign_menu()]
