"""Draws the ways to get a question to someone else: privately, by invitation, or by reassigning it."""

from collections.abc import Sequence

from cordbot.interfaces.slack.people import is_dm
from cordbot.interfaces.slack.views import options, question_status, words
from cordbot.interfaces.slack.views.blocks import Message, Ref, actions, as_typed, button, context, section
from cordbot.interfaces.slack.views.questions import reassign_menu
from cordbot.interfaces.slack.views.text import line, only_those_in
from cordbot.tree.answering import takes_changes
from cordbot.tree.model import AnyQuestion, Node, Person
from cordbot.tree.questions import spoken
from cordbot.tree.tree import Tree


def private_question(tree: Tree, node: AnyQuestion, epoch: int, to: str, text: str) -> Message:
    """Shows only the text that the requester chose to send, and the reader's own answer."""
    lead = f"🙋 *{words.name(tree.run.requester)} asks you:*"
    blocks = [section(lead), *as_typed(text)]
    if node.epoch != epoch or node.superseded:
        blocks.append(context("This no longer applies."))
    elif own := node.question.answer_of(to):
        change = button("Change answer", "form:change", Ref.to(tree, node)) if takes_changes(node) else None
        blocks.append(section(f"✅ *You:* {line(spoken(own), 1_000, only_those_in(own.text))}", change))
    elif node.is_open and node.question.may_answer(to):
        blocks += [*options.call_arguments(node), *options.ways_to_answer(tree, node, privately_to=to)]
        blocks.append(actions(reassign_menu(), block_id=Ref.to(tree, node, "private")))
    else:
        blocks.append(context("This no longer needs your answer."))
    return Message(f"{lead} {line(text, 200, 'hidden')}", blocks)


def out_of_reach(tree: Tree, node: Node, person: Person, why: str, may_send: bool, revision: int) -> Message:
    """Asks the requester what to do about an assignee who has not been shown their question."""
    ref = Ref.to(tree, node, person.id)
    unseen = f"They have not been shown {question_status.called(node)}."
    text = f"👀 {words.mention(tree.run.requester)} {line(why, 200)} {unseen}"
    blocks, controls = [section(text)], []
    if may_send:
        controls.append(button("Send privately", "private", ref, "primary"))
        how = "Send them a text of your choosing by DM"
        if not (tree.run.place and is_dm(tree.run.place.channel)):
            controls.append(button("I've invited them", "invited", ref))
            how += ", or `/invite` them"
        if node.is_approval or node.decision:
            how += ". Only they or an admin can reassign it"
        blocks.append(context(f"{how}."))
    menu_ref = Ref.to(tree, node, f"{person.id}:{revision}")
    return Message(text, [*blocks, actions(*controls, reassign_menu(), block_id=menu_ref)])


def reassigned(node: Node, what_happened: str, newcomers: Sequence[Person]) -> Message:
    return _calling("🔁", newcomers, node, line(what_happened, 500), "Answer it above.")


def also_asked(node: Node, people: Sequence[Person]) -> Message:
    """Mentions those whom the question's own message had no room to mention."""
    return _calling("🙋", people, node, "You are asked too. Answer it above.")


def _calling(icon: str, people: Sequence[Person], node: Node, *notes: str) -> Message:
    called = " ".join(map(words.mention, people))
    text = f"{icon} {called} {question_status.called(node).capitalize()}: {line(words.title(node, 200), 200)}"
    return Message(text, [section(text), context(*notes)])
