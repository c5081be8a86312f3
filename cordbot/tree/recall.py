"""What a run leaves to be remembered, and what it does with the memories that it is shown."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal
from zoneinfo import ZoneInfo

from cordbot.errors import Refused
from cordbot.tree.model import ROOT, Answer, Event, Node, Person, Question, Recalled, Run
from cordbot.tree.questions import spoken, visible_answers
from cordbot.tree.result_validation import as_text
from cordbot.tree.text import duration, one_line
from cordbot.tree.tree import Tree

# "unknown" is an answer whose author did not know or declined. A "referral" is of the person pointed to.
MemoryKind = Literal["goal", "final", "result", "answer", "unknown", "approval", "referral", "note"]
CORD = Person("", "Cord")
MAX_SUBJECT = 300
MAX_TEXT = 40_000
# A question shows a remembered answer whole, so a longer one cannot be offered.
MAX_OFFERED = 2_000
MAX_NOTE = 500
MAX_PROPOSED = 3
_CITATION = re.compile(r" ?\[(m\d+(?:, ?m\d+)*)\]")


@dataclass(frozen=True)
class Memory:
    """One thing that was said. Its `subject` is the question or goal that it answers."""

    kind: MemoryKind
    by: Person
    at: float
    subject: str
    text: str
    node: int | None = None
    changed: bool = False


def memories_of(tree: Tree, node: Node) -> list[Memory]:
    """Returns what the node now says, of that which everyone in its conversation can see."""
    question, found = node.question, []
    if node.decision or node.superseded or (question and question.to_parent):
        return []

    def add(kind: MemoryKind, by: Person, at: float | None, text: str) -> None:
        subject = "" if kind == "goal" else one_line(node.goal, MAX_SUBJECT)
        text = without_citations(text[:MAX_TEXT]) if by == CORD else text[:MAX_TEXT]
        found.append(Memory(kind, Person(by.id, by.name), at or tree.now, subject, text, node.id))

    if node.id == ROOT:
        add("goal", tree.run.requester, tree.run.created_at, node.goal)
    for answer in visible_answers(node):
        kind: MemoryKind = "answer" if answer.verdict == "answer" else "unknown"
        add("approval" if node.is_approval else kind, answer.by, answer.at, spoken(answer))
        for person in answer.mentioned:
            add("referral", person, answer.at, answer.by.name)
    has_own_result = question is None or question.anonymous
    if has_own_result and node.status in ("complete", "rejected") and (result := as_text(node.result)):
        add("final" if node.id == ROOT else "result", CORD, node.ended_at, result)
    return found


def referral(tree: Tree, reassigned: Event) -> list[Memory]:
    """Somebody who hands a question on says who knows about it."""
    node = tree[reassigned.node]
    if not (reassigned.by and node.question and node.question.assignees) or node.decision:
        return []
    to, subject = node.question.assignees[-1], one_line(node.goal, MAX_SUBJECT)
    return [Memory("referral", Person(to.id, to.name), reassigned.at, subject, reassigned.by.name, node.id)]


def show(tree: Tree, recalled: Recalled) -> Recalled:
    """Records that an agent is shown this, and returns it with the number by which agents cite it."""
    known = tree.run.recalled
    number = next((each.number for each in known if each.key == recalled.key), None)
    recalled = replace(recalled, number=number or 1 + max((each.number for each in known), default=0))
    tree.change_run(recalled=(*(each for each in known if each.key != recalled.key), recalled))
    return recalled


def shown(run: Run, ref: str) -> Recalled:
    if found := next((each for each in run.recalled if each.key and each.ref == ref.strip("[] ")), None):
        return found
    raise Refused(f"You have been shown no memory {ref[:40]!r}. Give an id such as m1, from recall.")


def offered(run: Run, ref: str, question: Question) -> Recalled:
    """Returns the earlier answer that this question may offer for a person to confirm."""
    recalled = shown(run, ref)
    is_plain = question.kind in ("text", "choice") and not question.anonymous
    if not is_plain or question.to_parent or question.hidden:
        raise Refused("Only an open text or choice question to people can offer a remembered answer.")
    if not recalled.answer:
        raise Refused(f"{recalled.ref} is not a person's short answer that still stands. Ask without it.")
    return recalled


def confirmation(question: Question, by: Person) -> Answer:
    """Returns the answer of somebody who says that the remembered one is still right."""
    if question.remembered is None:
        raise Refused("This question no longer offers an earlier answer.")
    said = question.remembered.answer
    return Answer(by, choices=(said,)) if said in question.options else Answer(by, text=said)


def relied_on(tree: Tree) -> list[Recalled]:
    """Returns the memories that the run's results cite."""
    if not tree.run.recalled:
        return []
    results = (as_text(node.result) for node in tree.subtree(tree.root) if node.is_agent)
    cited = {ref.strip() for text in results for refs in _CITATION.findall(text) for ref in refs.split(",")}
    standing = (each for each in tree.run.recalled if each.key and each.ref in cited)
    return sorted(standing, key=lambda each: each.number)


def described(tree: Tree, recalled: Recalled) -> str:
    return f"{said_when(tree, recalled)}: {recalled.subject} {recalled.link}".strip()


def said_when(tree: Tree, recalled: Recalled) -> str:
    age = duration((tree.root.ended_at or tree.now) - recalled.at)
    return f"[{recalled.ref}] {recalled.by.name}, {day(recalled.at, tree.run.timezone)} ({age} old)"


def without_citations(text: str) -> str:
    """A citation means something only in its own run. In another, it would name a different memory."""
    return _CITATION.sub("", text) if "[m" in text else text


def day(at: float, timezone: str) -> str:
    moment = datetime.fromtimestamp(at, ZoneInfo(timezone))
    return f"{moment.day} {moment:%B %Y}"


def check_note(text: str) -> None:
    if not 0 < len(text) <= MAX_NOTE:
        raise Refused(f"A note must have 1 to {MAX_NOTE} characters; this one has {len(text):,}.")


def propose(tree: Tree, text: str) -> None:
    """The final answer offers it with a button. Nothing is kept until a person presses that."""
    check_note(text)
    proposed = tuple(dict.fromkeys((*tree.run.proposed_notes, text)))
    if len(proposed) > MAX_PROPOSED:
        raise Refused(f"A run may propose {MAX_PROPOSED} notes.")
    tree.change_run(proposed_notes=proposed)


def withdraw(tree: Tree, is_closed: Callable[[Recalled], bool]) -> None:
    """No question offers these answers any longer. What agents have read of them stands."""
    kept = (replace(each, answer="") if is_closed(each) else each for each in tree.run.recalled)
    tree.change_run(recalled=tuple(kept))
    for node in list(tree.nodes.values()):
        if node.question and node.question.remembered and is_closed(node.question.remembered):
            tree.change(node, question=replace(node.question, remembered=None))
            tree.changes.offers_withdrawn.append(node.id)


def erase(tree: Tree, is_gone: Callable[[Recalled], bool]) -> None:
    """Drops the run's copies of these memories. Each leaves its number, which must never mean another."""
    blanked = (
        Recalled("", None, CORD, 0, number=each.number) if is_gone(each) else each
        for each in tree.run.recalled
    )
    tree.change_run(recalled=tuple(blanked))
    tree.change(tree.root, memories="")
    withdraw(tree, is_gone)
