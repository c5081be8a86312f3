"""Playbooks: saved goals and plans, with {blanks} to fill.

A playbook belongs to the conversation in which it was saved. Whoever can read that can use it, and one from a
private channel runs nowhere else. One that was saved in a DM, or in no conversation, is its owner's alone.
"""

import re
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, replace

from cordbot.engine.engine import Engine
from cordbot.engine.starting import check_goal
from cordbot.errors import Refused, Rejected
from cordbot.outbox_payloads import PlaybookChanged
from cordbot.records import Playbook
from cordbot.services.access import NOT_ANSWERING, Actor, check_full_member
from cordbot.services.outbox import notify, refresh_home
from cordbot.services.transactions import NO_RECEIPT, Receipt, commit
from cordbot.services.workspace import Member, Workspace
from cordbot.store import playbooks
from cordbot.store.database import Transaction
from cordbot.tree.model import Node
from cordbot.tree.text import one_line
from cordbot.tree.tree import Tree

MAX_PER_PERSON = 100
MAX_BLANKS = 20
MAX_DRAFT_STEPS = 40
CHANGED = "That playbook was changed or deleted while this form was open. Please open it again."
# A blank is a name with a letter in it, in single braces. JSON, `a{2,3}`, `${shell}` and `{{this}}` are not.
_BLANK = re.compile(r"(?<![${])\{ ?(?=[^{}]{0,79}?[^\W\d])([\w#@$€£%][^{}\"\\:=;|<>\n]{0,79})\}(?!\})")


class Outdated(Refused):
    """The playbook was changed or deleted after it was read, so the same request will never be accepted."""


@dataclass(frozen=True)
class Playbooks:
    engine: Engine
    workspace: Workspace

    def new(
        self, member: Member, saved_in: str | None, name: str = "", goal: str = "", plan: str = ""
    ) -> Playbook:
        """Returns a playbook of theirs that is not saved yet."""
        check_full_member(member)
        channel = None if saved_in is None or self.workspace.is_dm(saved_in) else saved_in
        return Playbook(secrets.token_hex(6), member.id, channel, name, goal, plan)

    def draft_from(self, member: Member, tree: Tree) -> Playbook:
        """Drafts a playbook from a run's goal and steps. No result or answer goes into it."""
        goal, place = tree.root.goal, tree.run.place
        return self.new(member, place.channel if place else None, one_line(goal, 60), goal, _outline(tree))

    async def listed(self, member: Member, seen_in: str | None = None) -> list[Playbook]:
        """Returns their playbooks and that conversation's, by name."""
        check_full_member(member)
        return await self.engine.database.read(
            lambda connection: playbooks.listed(connection, member.id, seen_in)
        )

    async def to_use(self, by: Actor, playbook_id: str) -> Playbook:
        check_full_member(by.member)
        found = await self.engine.database.read(lambda connection: playbooks.with_id(connection, playbook_id))
        if found is None or not await self._may_use(by, found):
            raise Outdated("There is no such playbook. It may have been deleted.")
        return found

    async def to_change(self, by: Actor, playbook_id: str) -> Playbook:
        playbook = await self.to_use(by, playbook_id)
        if not by.member.may_manage(playbook.owner):
            raise Refused("Only its owner or an admin can change a playbook.")
        return playbook

    async def save(self, by: Actor, playbook: Playbook, receipt: Receipt[Playbook] = NO_RECEIPT) -> Playbook:
        """Saves a new playbook, or an edit of the version that `playbook` names."""
        check_full_member(by.member)
        before = await self.to_change(by, playbook.id) if playbook.version else None
        owner, channel = (before.owner, before.channel) if before else (by.member.id, playbook.channel)
        playbook = replace(playbook, owner=owner, channel=channel)
        check_goal(playbook.goal)
        check_goal(playbook.goal + playbook.plan)
        if (blanks := len(blanks_in(playbook))) > MAX_BLANKS:
            raise Refused(f"A playbook can have {MAX_BLANKS} blanks; this one has {blanks}.")

        def record(transaction: Transaction) -> Playbook:
            connection = transaction.connection
            if not before and playbooks.with_id(connection, playbook.id):
                return playbook  # Its form was sent twice.
            others = [each for each in playbooks.listed(connection, owner) if each.id != playbook.id]
            if len(others) >= MAX_PER_PERSON:
                raise Refused(f"You have {MAX_PER_PERSON} playbooks, which is the limit. Delete one first.")
            if playbook.name.casefold() in (
                each.name.casefold() for each in others if each.channel == channel
            ):
                raise Refused("There is already a playbook of that name. Choose another, or edit that one.")
            if not playbooks.save(connection, playbook):
                raise Outdated(CHANGED)
            self._tell_owner(transaction, by.member, before or playbook, deleted=False)
            return playbook

        return await commit(self.engine.database, record, receipt)

    async def delete(self, by: Actor, playbook_id: str, receipt: Receipt[Playbook] = NO_RECEIPT) -> Playbook:
        playbook = await self.to_change(by, playbook_id)

        def record(transaction: Transaction) -> Playbook:
            playbooks.remove(transaction.connection, playbook.id)
            self._tell_owner(transaction, by.member, playbook, deleted=True)
            return playbook

        return await commit(self.engine.database, record, receipt)

    async def check_may_run_in(self, saved_in: str | None, channel_id: str) -> None:
        """The platform is asked each time, since a channel can be made private."""
        if saved_in is None or saved_in == channel_id:
            return
        try:
            is_public = (await self.workspace.channel(saved_in, fresh=True)).is_public
        except Rejected:
            is_public = False
        if not is_public:
            raise Refused("That playbook was saved in a private conversation, so it runs only there.")

    async def _may_use(self, by: Actor, playbook: Playbook) -> bool:
        if by.member.id == playbook.owner or playbook.channel is None:
            return by.member.id == playbook.owner
        if by.seen_in == playbook.channel:
            return True
        can_see = await by.look_up(self.workspace.can_see(by.member, playbook.channel))
        if can_see is None:
            raise Refused(NOT_ANSWERING)
        return can_see

    def _tell_owner(self, transaction: Transaction, by: Member, before: Playbook, deleted: bool) -> None:
        """If someone else changed it, its owner gets the old text, so that they can put it back."""
        if by.id != before.owner:
            notify(transaction, before.owner, PlaybookChanged(before=before, by=by.name, deleted=deleted))
        refresh_home(transaction, self.engine.clock.now(), before.owner)


def blanks_in(playbook: Playbook) -> list[str]:
    """Names each blank once, however it is capitalised."""
    return list(dict.fromkeys(map(_blank_name, _BLANK.finditer(f"{playbook.goal}\n{playbook.plan}"))))


def filled(playbook: Playbook, values: Mapping[str, str]) -> tuple[str, str]:
    """Returns a run's goal and background, given a value for each of `blanks_in(playbook)`."""

    def fill(text: str) -> str:
        return _BLANK.sub(lambda blank: values[_blank_name(blank)], text)

    return fill(playbook.goal), playbook.plan and f"The plan to follow:\n{fill(playbook.plan)}"


def _blank_name(blank: re.Match[str]) -> str:
    return " ".join(blank[1].lower().split())


def _outline(tree: Tree) -> str:
    """Lists a run's steps, to as many levels as fit."""
    work = [node for node in tree.subtree(tree.root)[1:] if node.status != "stopped"]
    depths = (n for n in range(1, 6) if sum(node.depth <= n for node in work) <= MAX_DRAFT_STEPS)
    deepest = max(depths, default=1)
    steps = [node for node in work if node.depth <= deepest]
    numbers = {node.id: number for number, node in enumerate(steps, start=1)}
    return "\n".join(_step(node, numbers) for node in steps)


def _step(node: Node, numbers: Mapping[int, int]) -> str:
    # Agents may fetch the links in a playbook, so none that a model wrote goes into one.
    text = one_line(re.sub(r"(?i)https?://\S*", "[link]", node.goal), 200)
    if question := node.question:
        who = ", ".join(person.name for person in question.assignees[:5]) or "anyone"
        lead = {"approval": f"Get approval from {who}", "task": f"Task for {who}"}
        text = text if question.to_parent else f"{lead.get(question.kind, f'Ask {who}')}: {text}"
    after = ", ".join(str(numbers[each]) for each in node.blocked_by if each in numbers)
    step = f"{'  ' * (node.depth - 1)}{numbers[node.id]}. {text}"
    return f"{step} (after {after})" if after else step
