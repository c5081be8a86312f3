"""Answering questions, and getting them to the right person."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from cordbot.engine.announcements import question_key
from cordbot.engine.engine import Command
from cordbot.errors import InvalidAnswer, Refused
from cordbot.outbox_payloads import OutgoingMessage, PrivateQuestion
from cordbot.services.access import Actor, check_guest_is_named
from cordbot.services.memory import Recall
from cordbot.services.runs import Attachments, NodeRef, Runs, node_of
from cordbot.services.transactions import NO_RECEIPT, Receipt, commit
from cordbot.services.workspace import Workspace
from cordbot.store import files, outbox
from cordbot.store.database import Database, Transaction
from cordbot.tree import answering, controls, engine_questions, pings, recall
from cordbot.tree.model import Answer, AnyQuestion, Node, Person
from cordbot.tree.tree import Tree


def private_key(run_id: str, node_id: int, epoch: int, user_id: str) -> str:
    """Returns the outbox key of a question that was sent to this person privately."""
    return f"{run_id}:private:{node_id}:{epoch}:{user_id}"


def reach_key(run_id: str, node_id: int, epoch: int, user_id: str) -> str:
    """Returns the outbox key of the prompt which says that this person cannot see their question."""
    return f"{run_id}:out_of_reach:{node_id}:{epoch}:{user_id}"


def still_owing(node: Node, epoch: int | None) -> tuple[Person, ...]:
    """Returns who has yet to answer the question as it was asked at that epoch."""
    if not (node.question and node.awaits_people and node.epoch == epoch):
        return ()
    return node.question.awaited


class _NotAskedByName(Refused):
    """Rolls back an answer whose author's access must be looked up first."""


@dataclass(frozen=True)
class Questions:
    runs: Runs
    workspace: Workspace
    database: Database
    recall: Recall

    async def read(self, by: Actor, ref: NodeRef) -> tuple[Tree, Node, str | None]:
        """Also returns the text that was sent to them privately, if that is all they may see of the run."""
        private = await self._sent_privately(by, ref)
        tree = await self.runs.view(ref.run) if private else (await self.runs.read(by, ref))[0]
        node = node_of(tree, ref)
        check_guest_is_named(by.member, node)
        return tree, node, private

    async def being_answered(self, by: Actor, ref: NodeRef) -> Node:
        """Someone who is asked by name needs no look-up, so a slow chat platform cannot lose their answer."""
        tree = await self.runs.view(ref.run)
        return tree[ref.node] if _is_asked_by_name(by, tree, ref) else (await self.read(by, ref))[1]

    async def answerable(
        self, by: Actor, ref: NodeRef, changing: bool = False, adding_budget: bool = False
    ) -> tuple[Tree, AnyQuestion, str | None]:
        """Returns what `read` does, if they may answer now. It spares them writing an answer in vain."""
        tree, _, private = await self.read(by, ref)
        node = answering.answerable(tree, ref.node, ref.epoch, by.person, changing)
        if adding_budget and node.decision:
            engine_questions.check_may_add_budget(node.decision, by.person)
        return tree, node, private

    async def check_answer(self, by: Actor, ref: NodeRef, given: Answer, changing: bool = False) -> None:
        """Refuses an answer that would not be taken now, before its files are fetched."""
        await self.being_answered(by, ref)
        tree = await self.runs.view(ref.run)
        answering.check_fits(answering.answerable(tree, ref.node, ref.epoch, by.person, changing), given)

    async def answer(
        self,
        by: Actor,
        ref: NodeRef,
        given: Answer | Callable[[AnyQuestion], Answer],
        changing: bool = False,
        attached: Attachments | None = None,
        receipt: Receipt[str] = NO_RECEIPT,
    ) -> str:
        """Returns what, if anything, its author must be told. `given` may be a function of the question."""

        def answer(command: Command, may_see: bool = False) -> str:
            if not (may_see or _is_asked_by_name(by, command.tree, ref)):
                raise _NotAskedByName
            node = answering.answerable(command.tree, ref.node, ref.epoch, by.person, changing)
            written = given(node) if callable(given) else given
            if attached:
                written = attached.joined_to(written, command)
            return answering.answer(
                command.tree, ref.node, ref.epoch, replace(written, by=by.person), changing
            )

        async with files.staged(self.database, attached.files if attached else ()):
            try:
                # The usual answer is one transaction, with no read before it.
                return await self.runs.change(ref.run, answer, receipt)
            except _NotAskedByName:
                await self.read(by, ref)
            return await self.runs.change(ref.run, lambda command: answer(command, may_see=True), receipt)

    async def confirm_remembered(self, by: Actor, ref: NodeRef) -> str:
        """It becomes their answer, which they are shown. So another's words need access to the run."""
        question = (await self.being_answered(by, ref)).question
        if question and question.remembered and question.remembered.by.id != by.member.id:
            await self.runs.read(by, ref)
        if not await by.look_up(self.recall.with_offer_checked(ref.run, ref.node)):
            raise Refused("Slack is slow to say if that answer may still be shown. Try again in a moment.")
        return await self.answer(by, ref, lambda node: recall.confirmation(node.question, by.person))

    async def edit_and_ask(
        self, by: Actor, ref: NodeRef, edits: Mapping[int, tuple[str, Sequence[str]]]
    ) -> None:
        """Gives each question under an "outreach" decision its text and its people's ids, and lets it go."""
        tree, node, _ = await self.answerable(by, ref)
        if not (node.decision and (send := node.label_of("send"))):
            raise Refused("That is no list of questions to be asked.")
        known = {each.id: each for asked in pings.covered(tree, node) for each in asked.question.assignees}
        added = list({each for _, ids in edits.values() for each in ids} - known.keys())
        found = await asyncio.gather(*(by.look_up(self.workspace.member(each)) for each in added))
        for member in found:
            if member is None:
                raise InvalidAnswer("Slack does not say who one of those people is just now. Try again.")
            if member.cannot_answer:
                raise InvalidAnswer(f"{member.cannot_answer} Pick someone else.")
            known[member.id] = member.person
        wishes = {
            at: pings.Edit(text, tuple(known[each] for each in ids)) for at, (text, ids) in edits.items()
        }

        def edit(command: Command) -> None:
            asked = answering.answerable(command.tree, ref.node, ref.epoch, by.person)
            assert asked.decision
            pings.edit(command.tree, asked, by.person, wishes)
            answering.answer(command.tree, ref.node, ref.epoch, Answer(by.person, choices=(send,)))

        await self.runs.change(ref.run, edit)

    async def close(self, by: Actor, ref: NodeRef) -> None:
        await self.runs.read(by, ref)
        await self.runs.change(
            ref.run, lambda command: answering.close_now(command.tree, ref.node, ref.epoch, by.person)
        )

    async def reassign(self, by: Actor, ref: NodeRef, user_id: str) -> None:
        async def check_may_see() -> None:
            if not await self._sent_privately(by, ref):
                await self.runs.read(by, ref)

        # The look-ups run side by side, since an interface may have little time for both.
        to, _ = await asyncio.gather(by.look_up(self.workspace.member(user_id, fresh=True)), check_may_see())
        if to is None:
            raise Refused(
                "Slack does not say who that is just now, so nothing changed. Try again in a moment."
            )
        if to.cannot_answer:
            raise Refused(f"{to.cannot_answer} Pick someone else.")
        await self.runs.change(
            ref.run,
            lambda command: answering.reassign(command.tree, ref.node, ref.epoch, by.person, to.person),
        )

    async def out_of_reach(self, by: Actor, ref: NodeRef, user_id: str) -> tuple[Tree, AnyQuestion, Person]:
        """Checks that the question still waits for that person, and that `by` may decide to show it them."""
        tree, node = await self.runs.read(by, ref)
        controls.check_in_charge(tree, by.person, "decide who is shown it")
        if not (person := next((each for each in still_owing(node, ref.epoch) if each.id == user_id), None)):
            raise Refused("That question no longer waits for them.")
        return tree, tree.asked(node.id), person

    async def send_privately(self, by: Actor, ref: NodeRef, user_id: str, text: str) -> None:
        """Sends them this text by DM in place of the question. They are shown nothing else of the run."""
        await self.out_of_reach(by, ref, user_id)
        about = ref.run, ref.node, ref.epoch
        message = OutgoingMessage(
            private_key(*about, user_id), user_id, PrivateQuestion(text=text), *about, question_key(*about)
        )

        def send(transaction: Transaction) -> None:
            outbox.queue(transaction, message)
            _redraw_prompt(transaction, ref, user_id)

        await self.database.write(send)

    async def confirm_invited(
        self, by: Actor, ref: NodeRef, user_id: str, receipt: Receipt[tuple[Tree, Node, Person]] = NO_RECEIPT
    ) -> None:
        """Records that somebody who could not see their question has been invited to its conversation."""
        tree, node, person = await self.out_of_reach(by, ref, user_id)
        place = tree.run.place
        is_in = await by.look_up(self.workspace.is_in(user_id, place.channel)) if place else False
        if not is_in:
            raise Refused(f"{person.name} is not in this conversation yet. A DM cannot take more people.")

        def confirm(transaction: Transaction) -> tuple[Tree, Node, Person]:
            _redraw_prompt(transaction, ref, user_id, invited=True)
            return tree, node, person

        await commit(self.database, confirm, receipt)

    async def private_question_at(self, user_id: str, message_id: str) -> NodeRef | None:
        """Returns the question that this message in their DM asked them privately, if there is one."""
        row = await self.database.read(lambda connection: outbox.posted_as(connection, user_id, message_id))
        if not (row and isinstance(row.payload, PrivateQuestion)):
            return None
        assert row.run_id and row.node_id is not None and row.epoch is not None
        return NodeRef(row.run_id, row.node_id, row.epoch)

    async def _sent_privately(self, by: Actor, ref: NodeRef) -> str | None:
        key = private_key(ref.run, ref.node, ref.epoch, by.member.id)
        row = await self.database.read(lambda connection: outbox.with_key(connection, key))
        return row.payload.text if row and isinstance(row.payload, PrivateQuestion) else None


def _is_asked_by_name(by: Actor, tree: Tree, ref: NodeRef) -> bool:
    node = tree.nodes.get(ref.node)
    return any(
        each.id == by.member.id for each in (node.question.assignees if node and node.question else ())
    )


def _redraw_prompt(transaction: Transaction, ref: NodeRef, user_id: str, **news: bool) -> None:
    if row := outbox.with_key(transaction.connection, reach_key(ref.run, ref.node, ref.epoch, user_id)):
        outbox.queue(transaction, OutgoingMessage(row.key, row.channel, row.payload.model_copy(update=news)))
