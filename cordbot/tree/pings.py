"""When people may be asked: not while a note may change the question, nor many of them unannounced."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from cordbot.errors import InvalidAnswer
from cordbot.tree import lifecycle, outside_calls
from cordbot.tree.model import ROOT, AgentNode, Decision, DecisionNode, Node, Person, QuestionNode
from cordbot.tree.names import plain_words
from cordbot.tree.refs import listed
from cordbot.tree.text import one_line
from cordbot.tree.tool_fields import MAX_GOAL
from cordbot.tree.tree import Tree

# A run may ask this many people whom its requester did not name before it checks with the requester.
MAX_UNNAMED = 5
MAX_LISTED_TEXT = 300


@dataclass(frozen=True)
class Edit:
    """What the requester makes of a question before it is asked. With nobody to ask, it is dropped."""

    text: str
    people: tuple[Person, ...]


def hold_until_weighed(tree: Tree, agent: AgentNode) -> None:
    """Nothing new is asked from the agent's subtree until it has read its news and waits again."""
    if agent.id not in tree.run.weighing:
        tree.change_run(weighing=(*tree.run.weighing, agent.id))


def is_held(tree: Tree, node: Node) -> bool:
    if not tree.run.weighing or node.question is None or node.question.to_parent:
        return False
    above = tree.ancestors(node)
    match node.decision and node.decision.purpose:
        case "action":
            above = above[1:]  # Its own agent made the call after reading the news, or it is withdrawn.
        case "release":
            # An agent that awaits a Release cannot read its news, so each would wait for the other.
            above = [agent for agent in above if all(hold.kind != "refusal" for hold in agent.holds)]
        case None:
            pass
        case _:
            return False
    return any(agent.id in tree.run.weighing for agent in above)


def withdraw_if_outdated(tree: Tree, asked: DecisionNode) -> None:
    """Drop a call that its agent made before it had read what may change it."""
    agent = tree.agent(asked.decision.subject)
    if agent.id in tree.run.weighing and any(news.wakes for news in agent.news):
        outside_calls.withdraw(tree, agent, asked)


def release_weighed(tree: Tree) -> None:
    weighing = tuple(agent.id for agent in tree.agents(tree.run.weighing) if _is_weighing(tree, agent))
    if weighing != tree.run.weighing:
        tree.change_run(weighing=weighing)
        look_again(tree)


def _is_weighing(tree: Tree, agent: AgentNode) -> bool:
    if agent.status == "waiting":
        return any(news.wakes for news in agent.news)
    # A failed root reads its notes when it is retried.
    return not tree.finished if agent.id == ROOT else agent.status == "running"


def look_again(tree: Tree) -> None:
    """Have the command look at every question that may have been held back."""
    tree.unsettled |= {
        node.id: None for node in tree.nodes.values() if node.question and node.status == "blocked"
    }


def count_as_named(tree: Tree, stood_for: Mapping[str, Sequence[Person]]) -> None:
    """The members of a group or a channel that the requester named count as named."""
    if not _is_checked(tree):
        return
    named = _Named(tree)
    _agree_to(tree, (each for ref, people in stood_for.items() if named.has_group(ref) for each in people))


def ask(tree: Tree, ready: Sequence[QuestionNode]) -> None:
    """Start these questions, or first show the requester those that would reach too many unnamed people."""
    if not _is_checked(tree):
        for node in ready:
            lifecycle.start(tree, node)
        return
    named, counted = _Named(tree), tree.run.asked_unnamed
    new = {node.id: [each.id for each in named.others(node) if each.id not in counted] for node in ready}
    reached = tuple(dict.fromkeys((*counted, *(each for ids in new.values() for each in ids))))
    is_checking = lifecycle.open_decision(tree, "outreach") is not None
    may_ask = len(reached) <= MAX_UNNAMED and not is_checking
    for node in ready:
        if may_ask or not new[node.id]:
            lifecycle.start(tree, node)
    if may_ask:
        tree.change_run(asked_unnamed=reached)
    elif not is_checking:
        _check_with_requester(tree, named)


def _check_with_requester(tree: Tree, named: "_Named") -> None:
    """Questions that come later in the plan are shown too, so that one check does for all of it."""
    planned = [
        node
        for node in tree.subtree(tree.root)
        if isinstance(node, QuestionNode) and node.status == "blocked" and named.others(node)
    ]
    count = len({each.id for node in planned for each in named.others(node)} | {*tree.run.asked_unnamed})
    text = f"This run would ask {count} people whom you did not name. Go ahead?"
    asked = lifecycle.ask_requester(tree, Decision("outreach", covers=tuple(n.id for n in planned)), text)
    tree.change(asked, prompt=_listing(planned))


def covered(tree: Tree, asked: DecisionNode) -> list[QuestionNode]:
    return [node for node in tree.questions(asked.decision.covers) if node.status == "blocked"]


def is_outdated(tree: Tree, asked: DecisionNode) -> bool:
    """Nobody agrees to a list that has changed since they saw it."""
    waiting = covered(tree, asked)
    named = _Named(tree)
    # One that reaches nobody new may have been asked meanwhile, which changes nothing that is left to decide.
    shown = [node for node in tree.questions(asked.decision.covers) if node.is_open or node.started_at]
    return _listing(shown) != asked.prompt or not any(map(named.others, waiting))


def agree(tree: Tree, asked: DecisionNode) -> None:
    _agree_to(tree, (each for node in covered(tree, asked) for each in _reached_by(node)))


def hold_back(tree: Tree, nodes: Iterable[QuestionNode], by: Person) -> None:
    for node in nodes:
        if node.is_open:
            stopped = lifecycle.stop(tree, node, f"{by.name} chose not to ask this.", by)
            news = f"{by.name} stopped {listed(stopped)} before anyone was asked. Do not ask another way."
            lifecycle.tell_parent(tree, node, news)


def is_editable(node: QuestionNode) -> bool:
    """The requester does not choose who approves or votes unseen, and rows name their own owners."""
    return not (node.is_approval or node.question.rows or node.question.anyone or node.question.anonymous)


def edit(tree: Tree, asked: DecisionNode, by: Person, edits: Mapping[int, Edit]) -> None:
    for node in covered(tree, asked):
        if not (node.is_open and is_editable(node) and (wish := edits.get(node.id))):
            continue
        question, text = node.question, wish.text.strip() or node.goal
        if len(text) > MAX_GOAL:
            raise InvalidAnswer(f"A question can have {MAX_GOAL:,} characters.")
        if not wish.people:
            hold_back(tree, [node], by)
        elif (text, {each.id for each in wish.people}) != (
            node.goal,
            {each.id for each in question.assignees},
        ):
            quorum = question.quorum if question.quorum == "all" else min(question.quorum, len(wish.people))
            title = question.title if text == node.goal else ""
            question = replace(question, assignees=wish.people, quorum=quorum, title=title)
            tree.change(node, goal=text, question=question)
            news = f"{by.name} edited {node.ref} before it was asked. It is now:\n{_listing([node])}"
            lifecycle.tell(tree, tree.ancestors(node)[0], news, wakes=False)
    tree.change(asked, prompt=_listing(covered(tree, asked)))


def _agree_to(tree: Tree, people: Iterable[Person]) -> None:
    named = dict.fromkeys((*tree.run.named, *(each.id for each in people)))
    others = tuple(each for each in tree.run.asked_unnamed if each not in named)
    tree.change_run(named=tuple(named), asked_unnamed=others)


def _is_checked(tree: Tree) -> bool:
    """A run with no conversation pings nobody."""
    return tree.run.place is not None and not (tree.run.recurring or tree.run.triggered)


def _reached_by(node: QuestionNode) -> tuple[Person, ...]:
    return (*node.question.assignees, *node.question.backup)


def _listing(nodes: Iterable[QuestionNode]) -> str:
    lines = []
    for node in nodes:
        who = ", ".join(each.name for each in node.question.assignees) or "Anyone here"
        if node.question.backup:
            who += f" (backup: {', '.join(each.name for each in node.question.backup)})"
        lines.append(f"- **{who}:** {one_line(f'{node.goal} {node.prompt}', MAX_LISTED_TEXT)}")
    return "\n".join(lines)


class _Named:
    """Whom the requester has named: by a mention, or in plain words in the goal, a note or an answer."""

    def __init__(self, tree: Tree) -> None:
        self._tree, run = tree, tree.run
        self._ids = {run.requester.id, *run.named, *(each.id for each in run.mentioned)}
        self._said: str | None = None

    def others(self, node: QuestionNode) -> list[Person]:
        unmentioned = (each for each in _reached_by(node) if each.id not in self._ids)
        return [each for each in unmentioned if not self._wrote(each.name.strip().partition(" ")[0])]

    def has_group(self, reference: str) -> bool:
        return reference in self._ids or self._wrote(reference)

    def _wrote(self, name: str) -> bool:
        if self._said is None:
            self._said = f" {' '.join(plain_words(' '.join(self._texts())))} "
        words = plain_words(name)
        return bool(words) and f" {' '.join(words)} " in self._said

    def _texts(self) -> Iterable[str]:
        tree = self._tree
        yield tree.root.goal
        yield from (note.text for note in tree.root.notes if note.role != "colleague")
        for node in tree.nodes.values():
            if node.question and (answer := node.question.answer_of(tree.run.requester.id)):
                yield from (answer.text, *answer.choices, *(each.id for each in answer.mentioned))
