"""A question's message, from when it is asked until it has closed."""

from collections.abc import Sequence

from cordbot.slack.views import options, terms, words
from cordbot.slack.views.blocks import (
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
from cordbot.slack.views.results import result_blocks
from cordbot.slack.views.text import Links, bold, excerpt, headline, line
from cordbot.tree.inputs import given_to
from cordbot.tree.model import Decision, Event, Node, Person, Question
from cordbot.tree.question_kinds import kind_of
from cordbot.tree.questions import spoken, visible_answers
from cordbot.tree.tree import Tree

MOST_INPUTS = 5
MOST_MENTIONS = 60
MOST_ANSWERS = 10
ROOM_FOR_INPUTS = 2_400
ROOM_FOR_ANSWERS = 1_200
_DECISION_ICONS = {
    "failure": "❌",
    "outage": "⚠️",
    "budget": "💰",
    "daily_budget": "💰",
    "action": "🔐",
    "repeat": "⚠️",
    "redo": "↩️",
}


def question_message(tree: Tree, node: Node, revision: int, is_edit: bool) -> Message:
    question = node.question
    assert question
    links: Links = "inert" if is_edit else "live"
    if node.is_open:
        icon = _DECISION_ICONS.get(node.decision.purpose if node.decision else "", "🙋")
        lead = f"{'📝' if question.kind == 'task' else icon} {_addressed(tree, node, question)}"
    else:
        # A tick would call a failure, or a refused call, a success.
        lead = "▪️" if node.decision else words.icon(node)
    asked, cut = excerpt(node.goal, 1_800 if node.is_open else 600, links)
    # Slack runs consecutive messages together, so each question begins with its label.
    blocks = [context(*terms.standing(node, question)), *_inputs(tree, node, links)]
    question_line = sections([f"{lead} {bold(asked) if node.is_open and not node.decision else asked}"])
    if node.is_open:
        detail, partly = _detail(node, links)
        # Instructions follow their task, and arguments their call. Anything else leads up to the question.
        follows = question.kind == "task" or node.decision
        blocks += [*question_line, *detail] if follows else [*detail, *question_line]
        if node.is_approval and (gated := [each for each in tree.dependents(node) if each.is_open]):
            blocks.append(context(f"Approving lets this start: {words.steps(gated, 4)}"))
        blocks += [*_at_stake(tree, node), *options.ways_to_answer(tree, node)]
    else:
        blocks, partly = [*blocks, *question_line], bool(node.prompt)
    cut |= partly or len(given_to(tree, node)) > MOST_INPUTS
    # Only "Read all" has links that work, once a message has been edited.
    cut |= is_edit and "://" in node.goal + node.prompt
    answers, abridged = _answers(node)
    blocks += answers
    if controls := _housekeeping(tree, node, question, cut or abridged):
        blocks.append(actions(*controls, block_id=Ref.to(tree, node, revision)))
    if not node.is_open and (ending := terms.ending(node, question)):
        blocks.insert(len(blocks) - bool(controls), context(ending))
    return Message(f"{lead} {headline(node.goal, 300)}", blocks)


def shown_with(tree: Tree, node: Node) -> list[Node]:
    """The results that a question's message carries, open or closed."""
    return given_to(tree, node)[:MOST_INPUTS]


def withdrawn(node: Node, answers: Sequence[Event]) -> Message:
    """A question whose work was redone. `answers` are those that it had."""
    said = [f"*{words.name(each.by)}:* {line(each.text, 150)}" for each in answers if each.by and each.text]
    blocks = [
        context(terms.label(node)),
        section("\n".join([f"↩️ {line(node.goal, 300)}", words.series(said, 8, "\n")]).strip()),
        context("The work behind this was redone, so it no longer applies."),
    ]
    return Message("This question no longer applies.", blocks)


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
        blocks.append(actions(reassign_menu(), block_id=Ref.to(tree, node, "private")))
    else:
        blocks.append(context("This no longer needs your answer."))
    return Message(f"{lead} {line(text, 200)}", blocks)


def out_of_reach(tree: Tree, node: Node, person: Person, why: str, may_send: bool, revision: int) -> Message:
    """Asks the requester what to do about an assignee who has not been shown their question."""
    ref = Ref.to(tree, node, person.id)
    unseen = f"They have not been shown {terms.called(node)}."
    text = f"👀 {words.mention(tree.run.requester)} {line(why, 200)} {unseen}"
    can_invite = may_send and not (tree.run.place and tree.run.place.channel.startswith("D"))
    controls = [
        *[button("Send privately", "private", ref, "primary")] * may_send,
        *[button("I've invited them", "invited", ref)] * can_invite,
        reassign_menu(),
    ]
    how = "Send them a text of your choosing by DM" + ", or `/invite` them" * can_invite + "."
    how += " Only they or an admin can reassign it." * bool(node.is_approval or node.decision)
    menu_ref = Ref.to(tree, node, f"{person.id}:{revision}")
    return Message(text, [section(text), *[context(how)] * may_send, actions(*controls, block_id=menu_ref)])


def reassigned(node: Node, what_happened: str, newcomers: Sequence[Person]) -> Message:
    called = " ".join(map(words.mention, newcomers[:MOST_MENTIONS]))
    text = f"🔁 {called} {terms.called(node).capitalize()}: {line(node.goal, 200)}"
    return Message(text, [section(text), context(line(what_happened, 500), "Answer it above.")])


def reassign_menu() -> Block:
    return {"type": "users_select", "action_id": "reassign", "placeholder": plain("Reassign")}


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
    return " and ".join(filter(None, parts)) or "*Anyone here:*"


def _inputs(tree: Tree, node: Node, links: Links) -> list[Block]:
    shown = shown_with(tree, node)
    if not shown:
        return []
    links = links if node.is_open else "hidden"
    # An approver reads the work itself; others need only its gist.
    room = (ROOM_FOR_INPUTS if node.is_approval else 900) // len(shown) if node.is_open else 200
    blocks = [block for each in shown for block in result_blocks(tree, each, room, links)]
    more = len(given_to(tree, node)) - len(shown)
    return [*blocks, *[context(f"and {more} more, under *Read all*")] * (more > 0)]


def _detail(node: Node, links: Links) -> tuple[list[Block], bool]:
    """Its prompt or its call's arguments, and whether any of that is left for "Read all"."""
    if arguments := options.call_arguments(node):
        return arguments, False
    if not node.prompt.strip():
        return [], False
    text, cut = excerpt(node.prompt, 2_400, links)
    return sections([text]), cut


def _at_stake(tree: Tree, node: Node) -> list[Block]:
    """What a person must know to make one of the engine's decisions, beyond its sentence."""
    match node.decision:
        case Decision(purpose="redo", subject=subject, answer=answer, reason=reason):
            change = f"New answer: {spoken(answer)}" if answer else reason
            lines = [bold(words.titled(tree[subject])), f"> {line(change, 1_000)}"]
            return [*sections(["\n".join(lines)]), context(terms.redone_with(tree, tree[subject]))]
        case Decision(purpose="repeat"):
            return [context("Check whether it did first: running it again could do it twice.")]
        case Decision(purpose="daily_budget") if node.wake_at:
            return [context(f"If nobody does anything, it goes on {words.moment(node.wake_at)}.")]
    return []


def _answers(node: Node) -> tuple[list[Block], bool]:
    answers = visible_answers(node)
    room = ROOM_FOR_ANSWERS // max(1, min(len(answers), MOST_ANSWERS))
    lines = [f"*{words.name(each.by)}:* {line(spoken(each), room)}" for each in answers[:MOST_ANSWERS]]
    abridged = len(answers) > MOST_ANSWERS or any(each.endswith("…") or "[:]//" in each for each in lines)
    if len(answers) > MOST_ANSWERS:
        lines.append(f"and {len(answers) - MOST_ANSWERS} more")
    if len(answers) > 2 and node.question:
        counts = {text: sum(text in each.choices for each in answers) for text in node.question.options}
        ranked = sorted(filter(counts.__getitem__, counts), key=lambda text: -counts[text])
        lines[:0] = filter(
            None, [words.series([f"{line(text, 50)}: *{counts[text]}*" for text in ranked], 6, " · ")]
        )
    return sections(["\n".join(lines)] if lines else []), abridged


def _housekeeping(tree: Tree, node: Node, question: Question, has_more: bool) -> list[Block]:
    ref = Ref.to(tree, node)
    controls = [button("Read all", "read", ref)] if has_more else []
    if question.answers and not node.decision and node.status in ("waiting", "complete", "rejected"):
        controls.append(button("Change answer", "form:change", ref))
    if not node.is_open:
        return controls
    if kind_of(question).closes_early and not node.decision:
        count = len(question.answers)
        has = f"with the {count} answer{'s' * (count > 1)} so far" if count else "without an answer"
        close = button("Close now", "close", ref)
        controls.append(confirmed(close, "Close this question?", f"The work goes on {has}.", "Close now"))
    return [*controls, reassign_menu()]
