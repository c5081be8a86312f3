"""What a program may do with a token: start runs as its person, and follow and steer only those runs."""

import asyncio
import contextlib
import hashlib
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from cordbot.engine.starting import check_goal
from cordbot.errors import InvalidField, KeyConflict, NoSuchRun, Refused
from cordbot.records import ApiToken, File, check_listed
from cordbot.services.access import Actor
from cordbot.services.api_tokens import ApiTokens
from cordbot.services.availability import Availability
from cordbot.services.playbooks import Playbooks, blanks_in, filled
from cordbot.services.runs import Attachments, NodeRef, Note, Runs
from cordbot.services.workspace import Member
from cordbot.store.database import ANYTHING
from cordbot.tree.model import ApiRequest, Person, Place
from cordbot.tree.result_validation import check_schema, check_usable
from cordbot.tree.text import links_in
from cordbot.tree.tree import Tree

# It is given typed text and its channel, and returns the text as agents read it, with those it mentions.
TextReader = Callable[[str, str], Awaitable[tuple[str, Sequence[Person]]]]


class UnknownToken(Refused):
    def __init__(self) -> None:
        super().__init__("Send a token from `cordbot token create`, as `Authorization: Bearer TOKEN`.")


class RunEnded(Refused):
    def __init__(self) -> None:
        super().__init__("This run has ended.")


@dataclass(frozen=True)
class Caller:
    token: ApiToken
    member: Member

    @property
    def actor(self) -> Actor:
        return Actor(self.member)


@dataclass(frozen=True, kw_only=True)
class RunOrder:
    """With a playbook, which is a name or an id, the goal is added to the playbook's own."""

    channel: str
    goal: str
    playbook: str | None
    values: Mapping[str, str]
    files: Sequence[File]
    budget: float | None
    result_schema: dict[str, Any] | None
    approvers: Sequence[str]
    quorum: int | None
    # It is the same for two requests only if they ask for the same.
    fingerprint: str


@dataclass(frozen=True)
class ApiRuns:
    tokens: ApiTokens
    runs: Runs
    playbooks: Playbooks
    availability: Availability
    read_text: TextReader

    async def recognise(self, secret: str) -> ApiToken:
        if token := await self.tokens.find(secret):
            return token
        raise UnknownToken

    async def caller(self, token: ApiToken) -> Caller:
        member = await self.runs.access.workspace.member(token.person, fresh=True)
        if member is None or not member.is_full:
            raise Refused(f"This token acts as {token.person}, who is not a full member of the workspace.")
        return Caller(token, replace(member, admin=False))

    async def start(self, by: Caller, order: RunOrder, key: str | None = None) -> str:
        """Returns the run's id. One token's requests with the same `key` start one run."""
        digest = key and hashlib.sha256(key.encode(errors="backslashreplace")).hexdigest()
        origin = f"api:{by.token.id}:{digest}" if digest else None
        # This comes first, since an error about a playbook would tell what the channel holds.
        await self._check_can_see(by, order.channel)
        earlier = await self.runs.started_by([origin]) if origin else []
        run_id = earlier[0] if earlier else await self._start(by, order, origin)
        request = (await self._own(by, run_id)).run.api
        if request and request.fingerprint != order.fingerprint:
            raise KeyConflict(f"That Idempotency-Key started run {run_id}, which asked for something else.")
        return run_id

    async def read(self, by: Caller, run_id: str) -> Tree:
        if place := (await self._own(by, run_id)).run.place:
            await self._check_can_see(by, place.channel)
        return (await self.runs.read(by.actor, NodeRef(run_id)))[0]

    async def wait_for_end(self, by: Caller, run_id: str, seconds: float) -> None:
        changed = asyncio.Event()

        def on_change(changed_id: str) -> None:
            if changed_id in (run_id, ANYTHING):
                changed.set()

        with self.runs.watching(on_change), contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not (await self._own(by, run_id)).finished:
                    await changed.wait()
                    changed.clear()

    async def file(self, by: Caller, run_id: str, name: str) -> File:
        """Only the files of results are given out, so those of a hidden answer stay hidden."""
        tree = await self.read(by, run_id)
        with _about("name"):
            check_listed(name, [each for node in tree.subtree(tree.root) for each in node.files])
        return await self.runs.file(by.actor, run_id, name)

    async def stop(self, by: Caller, run_id: str) -> None:
        """A run that has ended is left as it is, so that the request can be repeated."""
        if not (await self.read(by, run_id)).finished:
            await self.runs.steer(by.actor, run_id, "stop")

    async def note(self, by: Caller, run_id: str, text: str, files: Sequence[File]) -> None:
        if (await self.read(by, run_id)).finished:
            raise RunEnded
        await self.runs.note(by.actor, run_id, Note(text, Attachments([*files])))

    async def _own(self, by: Caller, run_id: str) -> Tree:
        tree = await self.runs.view(run_id)
        if not (tree.run.api and tree.run.api.token_id == by.token.id):
            raise NoSuchRun(run_id)
        return tree

    async def _check_can_see(self, by: Caller, channel: str) -> None:
        """It never goes by memory, so that leaving a channel ends a token's access at once."""
        # A run that had to move to its person's DM could read that DM.
        if channel not in by.token.channels:
            raise Refused(f"This token works only in {', '.join(by.token.channels)}.")
        workspace = self.runs.access.workspace
        workspace.forget(channel)
        if not await workspace.can_see(by.member, channel):
            raise Refused(f"{by.member.name} cannot see {channel}, or Cord has not been invited there.")

    async def _start(self, by: Caller, order: RunOrder, origin: str | None) -> str:
        typed_goal, typed_plan = await self._goal_and_plan(by, order)
        goal, in_goal = await self.read_text(typed_goal, order.channel)
        plan, in_plan = await self.read_text(typed_plan, order.channel)
        with _about("goal"):
            check_goal(goal)
        if order.result_schema is not None:
            with _about("result_schema"):
                check_schema(order.result_schema)
                check_usable(order.result_schema)
        approvers = tuple([await self._approver(each, order.channel) for each in order.approvers])
        draft = await self.runs.draft(by.member, goal, Place(order.channel))
        draft.budget, draft.result_schema = order.budget, order.result_schema
        quorum = order.quorum or len(approvers)
        token = by.token
        draft.api = ApiRequest(token.id, token.name, order.fingerprint, approvers, quorum, (*token.channels,))
        draft.mentioned += (*in_goal, *in_plan)
        draft.links += links_in(f"{goal}\n{plan}")
        draft.background.append(plan)
        draft.context.append(await self.availability.of_mentioned(draft.mentioned))
        if approvers:
            names = ", ".join(person.name for person in approvers)
            draft.background.append(
                f"Cord itself will ask {names} to approve your result. Do not ask them to."
            )
        await draft.attach(Attachments([*order.files]))
        return await self.runs.start(draft, origin)

    async def _goal_and_plan(self, by: Caller, order: RunOrder) -> tuple[str, str]:
        if order.playbook is None:
            return order.goal, ""
        usable, wanted = await self.playbooks.listed(by.member, order.channel), order.playbook.casefold()
        found = [each for each in usable if wanted in (each.id, each.name.casefold())]
        if len(found) != 1:
            ids = ", ".join(each.id for each in found)
            why = (
                f"Several have that name. Give an id: {ids}." if found else "There is no such playbook here."
            )
            raise InvalidField("playbook", why)
        with _about("playbook"):
            await self.playbooks.check_may_run_in(found[0].channel, order.channel)
        values = {" ".join(name.lower().split()): value for name, value in order.values.items()}
        if values.keys() != set(blanks := blanks_in(found[0])):
            raise InvalidField(
                "values", f"Fill exactly the playbook's blanks: {', '.join(blanks) or 'none'}."
            )
        goal, plan = filled(found[0], values)
        return f"{goal}\n\n{order.goal}".strip(), plan

    async def _approver(self, user_id: str, channel: str) -> Person:
        workspace = self.runs.access.workspace
        member = await workspace.member(user_id)
        if not (member and member.is_full and await workspace.can_see(member, channel)):
            raise InvalidField("approvers", f"{user_id} is not a full member who can see {channel}.")
        return member.person


@contextlib.contextmanager
def _about(field: str) -> Iterator[None]:
    try:
        yield
    except Refused as refusal:
        raise InvalidField(field, str(refusal)) from None
