"""Understands what an assignee types: an answer, a question back, a hand-off or chatter."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal
from zoneinfo import ZoneInfo

from pydantic import BaseModel, Field

from cordbot.engine.engine import Command
from cordbot.errors import InvalidAnswer
from cordbot.services.access import Actor
from cordbot.services.fast_model import FastModel
from cordbot.services.runs import Attachments, NodeRef, Runs
from cordbot.services.transactions import NO_RECEIPT, Receipt
from cordbot.store import files
from cordbot.tree import answering, forms, typed_replies
from cordbot.tree.model import Answer, AnswerPart, FormField, Person, QuestionNode, Remark, Verdict
from cordbot.tree.question_kinds import kind_of
from cordbot.tree.questions import spoken
from cordbot.tree.result_validation import as_text
from cordbot.tree.tree import Tree, given_to
from cordbot.tree.typed_replies import Standing

# The fast model is shown this many questions, and this many characters of each text.
MAX_CANDIDATES, MAX_TEXT, MAX_BACKGROUND = 10, 2_000, 12_000

_SORTING = """\
Cord, a bot, asked a person the listed questions in a team's chat thread. They then typed `reply` there. Say \
what the reply is:
- answer: it answers one of the questions, even briefly or in part, or adds to or corrects `their_answer`. \
On an approval, any verdict or comment on the work is an answer.
- dont_know: they say that they do not know, and name nobody who does.
- question: they ask what a question means, or for something that they need in order to answer it.
- hand_off: they say that somebody else should answer it or do it.
- other: talk with colleagues, thanks, a promise to answer or do it later, or an instruction to Cord.
- unclear: you cannot tell. A wrong `answer` is recorded in their name, so prefer this to a guess.
`before` has the thread's latest messages: a reply to a colleague's message there is `other`."""

_EXPLAINING = """\
Cord, a bot, asked a person `question` in a team's chat thread, and they asked `reply` in return. Answer \
them as Cord, in their language, in at most three sentences. Use the given material, and common knowledge \
for what a term means. Never invent a fact about this team or its work, never suggest what they should \
answer, and promise nothing."""


class ReplyMeaning(BaseModel):
    intent: Literal["answer", "dont_know", "question", "hand_off", "other", "unclear"]
    questions: list[int] = Field([], description="The number of each question that it could be about.")
    options: list[str] = Field([], description="The options that an answer clearly picks, copied exactly.")
    fields: dict[str, str | int | float | list[str] | None] = Field(
        {}, description="By label, each of a form's fields that an answer clearly gives. Dates: YYYY-MM-DD."
    )
    hand_to: str | None = Field(None, description="For a hand-off, that person's id in `mentioned`, if any.")


class Explanation(BaseModel):
    text: str | None = Field(description="Null if the material does not tell.")


@dataclass(frozen=True)
class Candidate:
    """A question that a reply could be about."""

    ref: NodeRef
    node: QuestionNode
    standing: Standing
    # The text that was sent to them privately, if that is all they may see of the run.
    private: str | None = None
    # The date where its run is, without which "next Friday" fills no field.
    today: str = ""

    def parts_by(self, person_id: str) -> tuple[AnswerPart, ...] | None:
        """Returns the typed messages in their answer, or None if they have not answered."""
        own = self.node.question.answer_of(person_id)
        return own.parts if own else None

    def remark_in(self, message: str) -> Remark | None:
        return next((each for each in self.node.question.remarks if each.message == message), None)

    def counts(self, person_id: str, message: str) -> bool:
        """Says whether that message is their answer, a part of it or a late one."""
        remark, parts = self.remark_in(message), self.parts_by(person_id) or ()
        return bool(remark and remark.late) or any(part.message == message for part in parts)


@dataclass(frozen=True)
class TypedReply:
    by: Person
    # The chat platform's id for the message.
    message: str
    text: str
    mentioned: tuple[Person, ...] = ()
    file_names: tuple[str, ...] = ()

    def as_answer(
        self, node: QuestionNode, picked: Sequence[str] = (), verdict: Verdict = "answer"
    ) -> Answer:
        """Their own words always stay, as a comment on what was picked, unless they are just the option."""
        options = node.question.options
        exact = tuple(each for each in options if each.casefold() == self.text.casefold())[:1]
        choices, text = exact or tuple(dict.fromkeys(picked)), "" if exact else self.text
        return Answer(self.by, verdict, choices, text, mentioned=self.mentioned)


@dataclass(frozen=True)
class Understood:
    """What to do with a reply. With "offer", only a press of its author's makes it count."""

    action: Literal["count", "explain", "hand_on", "offer", "leave"]
    about: Sequence[Candidate]
    answer: Answer | None = None
    hand_to: Person | None = None
    # The model said that it is an answer, though one that needs a press.
    is_answer: bool = False


@dataclass(frozen=True)
class Replies:
    runs: Runs
    fast_model: FastModel

    async def candidates(self, person_id: str, run_ids: Sequence[str], message: str = "") -> list[Candidate]:
        trees = [await self.runs.view(run_id) for run_id in run_ids]
        found = [
            Candidate(NodeRef(tree.run.id, node.id, node.epoch), node, stands, today=self._today(tree))
            for tree in trees
            for node, stands in typed_replies.candidates(tree, person_id, message)
        ]
        return sorted(found, key=lambda each: each.standing != "owed")

    def _today(self, tree: Tree) -> str:
        return f"{datetime.fromtimestamp(self.runs.engine.clock.now(), ZoneInfo(tree.run.timezone)):%A %F}"

    async def is_too_late(self, by: Actor, ref: NodeRef) -> bool:
        """Says whether the question has closed on them, so that `count` must pass their words on."""
        tree = await self.runs.view(ref.run)
        node = tree.nodes.get(ref.node)
        return bool(node and typed_replies.standing(tree, node, by.member.id) in ("late", "review"))

    async def understand(
        self, reply: TypedReply, candidates: Sequence[Candidate], before: Sequence[str] = ()
    ) -> Understood:
        """`before` has the conversation's latest messages, each with its author's name."""
        shown = dict(enumerate(candidates[:MAX_CANDIDATES], start=1))
        material = {
            "questions": [_described(number, each, reply.by) for number, each in shown.items()],
            "before": [text[:MAX_TEXT] for text in before],
            "author": reply.by.name,
            "reply": reply.text[:MAX_BACKGROUND],
            "files": reply.file_names,
            "mentioned": {each.id: each.name for each in reply.mentioned},
        }
        meaning = await self.fast_model.ask(ReplyMeaning, _SORTING, material, candidates[0].ref.run)
        if meaning is None or meaning.intent == "unclear":
            return Understood("offer", candidates)
        named = [each for number, each in shown.items() if number in meaning.questions]
        about = named or list(candidates)
        owed = [each for each in about if each.standing == "owed"]
        match meaning.intent:
            case "question" if owed:
                return Understood("explain", owed[:1])
            case "hand_off" if owed := [each for each in owed if not each.node.question.anonymous]:
                others = (each for each in reply.mentioned if each.id != reply.by.id)
                to = next((each for each in others if each.id == meaning.hand_to), None)
                return Understood("hand_on", owed, hand_to=to)
            case "answer" | "dont_know":
                is_certain = len(about) == 1 and len(candidates) <= MAX_CANDIDATES
                answer = _as_answer(reply, about[0], meaning) if is_certain else None
                return Understood("count" if answer else "offer", about, answer, is_answer=True)
        return Understood("leave", about)

    async def explain(self, by: Actor, asked: Candidate, reply: TypedReply) -> str | None:
        """Answers a question back from what they may read anyway. Returns None if that does not tell."""
        tree = await self.runs.view(asked.ref.run)
        material: dict[str, object] = {
            "question": _described(1, asked, reply.by),
            "reply": reply.text[:MAX_TEXT],
        }
        if rows := forms.rows_of(asked.node.question, by.member.id):
            room = max(200, 4 * MAX_BACKGROUND // len(rows))
            material["their_rows"] = {row.name: row.text[:room] for row in rows}
        if asked.private is None and await self.runs.access.may_read(by.member, tree.run, by.seen_in):
            material["material"] = _background(tree, asked.node)
        explanation = await self.fast_model.ask(Explanation, _EXPLAINING, material, asked.ref.run)
        return (explanation.text or "").strip()[:MAX_TEXT] or None if explanation else None

    async def count(
        self,
        ref: NodeRef,
        given: Answer,
        message: str = "",
        attached: Attachments | None = None,
        receipt: Receipt[Standing] = NO_RECEIPT,
    ) -> Standing:
        """Returns what the words became. The rules take them only from somebody who is asked by name."""

        def count(command: Command) -> Standing:
            whole = attached.joined_to(given, command) if attached else given
            return typed_replies.take(command.tree, ref.node, ref.epoch, whole, message)

        async with files.staged(self.runs.engine.database, attached.files if attached else ()):
            return await self.runs.change(ref.run, count, receipt)

    async def keep_unconfirmed(self, reply: TypedReply, understood: Understood) -> None:
        """Doing this twice for one message keeps it once."""
        attached = f"[attached, and not fetched: {', '.join(reply.file_names)}]" if reply.file_names else ""
        said = Remark(reply.by, f"{reply.text} {attached}".strip(), message=reply.message)
        said = replace(said, aside=understood.action not in ("count", "offer"))
        for ref in (each.ref for each in understood.about[:MAX_CANDIDATES] if each.standing == "owed"):
            await self.runs.engine.change(ref.run, typed_replies.remark, ref.node, ref.epoch, said)

    async def undo(self, by: Actor, ref: NodeRef, message: str) -> None:
        await self.runs.change(
            ref.run, lambda command: typed_replies.undo(command.tree, ref.node, ref.epoch, by.person, message)
        )


def _as_answer(reply: TypedReply, asked: Candidate, meaning: ReplyMeaning) -> Answer | None:
    """Returns None if it needs a press: on an approval, or where no option is clearly picked."""
    node = asked.node
    if asked.standing == "review":
        return reply.as_answer(node)
    if meaning.intent == "dont_know" and asked.standing != "owed":
        return None
    if asked.standing == "owed" and not node.question.takes_typed_answers:
        return None
    answer = reply.as_answer(node, meaning.options, "unknown" if meaning.intent == "dont_know" else "answer")
    if meaning.intent == "answer" and not node.question.rows:
        answer = replace(answer, values=forms.values_that_fit(node.question.fields, meaning.fields))
    try:
        answering.check_fits(node, replace(answer, files=reply.file_names))
    except InvalidAnswer:
        return None
    needs_pick = (
        kind_of(node.question).has_options and asked.standing == "owed" and answer.verdict == "answer"
    )
    return None if needs_pick and not answer.choices else answer


def _described(number: int, asked: Candidate, by: Person) -> dict[str, object]:
    node, own = asked.node, asked.node.question.answer_of(by.id)
    described: dict[str, object] = {
        "number": number,
        "kind": node.question.kind,
        "text": (asked.private or f"{node.goal}\n{node.prompt}").strip()[:MAX_TEXT],
        "options": node.question.options,
        "several_options_allowed": node.question.multiple,
        "fields": [_described_field(each) for each in node.question.fields],
        "today": any(each.type == "date" for each in node.question.fields) and asked.today,
        "anonymous": node.question.anonymous,
        "their_answer": own and spoken(own)[:MAX_TEXT],
        "closed": not node.awaits_people,
    }
    return {name: value for name, value in described.items() if value}


def _described_field(field: FormField) -> dict[str, object]:
    described = {
        "label": field.label,
        "type": field.type,
        "options": field.options,
        "several": field.multiple,
    }
    return {name: value for name, value in described.items() if value}


def _background(tree: Tree, node: QuestionNode) -> list[str]:
    """All of this is in the run's thread, or under Details."""
    above = (f"Goal: {each.goal}\n{each.prompt}" for each in reversed(tree.ancestors(node)))
    shown = (f"Result of “{each.goal}”: {as_text(each.result)}" for each in given_to(tree, node))
    notes = (f"{each.author.name} wrote: {each.text}" for each in tree.root.notes if each.author)
    texts = [*above, *shown, *notes]
    return [text.strip()[: max(200, 2 * MAX_BACKGROUND // len(texts))] for text in texts]
