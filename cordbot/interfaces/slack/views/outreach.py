"""Draws the form in which a requester edits who will be asked what, before anyone is."""

from cordbot.interfaces.slack.views import words
from cordbot.interfaces.slack.views.blocks import TYPED, Block, Ref, context, entry, modal, text_box
from cordbot.tree import pings
from cordbot.tree.model import DecisionNode, QuestionNode
from cordbot.tree.tree import Tree

# Each takes two of a form's 100 blocks. Slack's picker holds 100 people.
MAX_QUESTIONS = 45
MAX_PEOPLE = 100
MAX_TEXT_IN_FORM = 30_000


def edit_form(tree: Tree, asked: DecisionNode) -> Block:
    planned = pings.covered(tree, asked)
    editable = [node for node in planned if _fits(node)][:MAX_QUESTIONS]
    while sum(len(node.goal) for node in editable) > MAX_TEXT_IN_FORM:
        editable.pop()
    blocks = [context("To drop a question, remove all of its people.")] if editable else []
    for node in editable:
        people = {
            "type": "multi_users_select",
            "initial_users": [each.id for each in node.question.assignees],
        }
        blocks += [
            entry(f"text-{node.id}", f"{node.ref} says", text_box(node.goal)),
            entry(f"people-{node.id}", f"{node.ref} goes to", people, optional=True),
        ]
    if others := [node for node in planned if node not in editable]:
        fixed = f"These go as they are: {words.steps(others)}. To change one, mention Cord in the thread."
        blocks.append(context(fixed))
    return modal("Who is asked what", blocks, "outreach" if editable else "", Ref.to(tree, asked), "Ask them")


def _fits(node: QuestionNode) -> bool:
    return pings.is_editable(node) and len(node.goal) <= TYPED and len(node.question.assignees) <= MAX_PEOPLE
