"""Who is away, who answers for them meanwhile, and when each person works."""

import asyncio
import contextlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from functools import partial
from zoneinfo import ZoneInfo

from cordbot.engine.engine import Command, Engine
from cordbot.errors import ChatFailure, NoSuchRun, Refused, Rejected
from cordbot.outbox_payloads import AbsenceBegun, OutgoingMessage, Reassignment
from cordbot.records import Asked, Away
from cordbot.services.access import Access
from cordbot.services.outbox import notify
from cordbot.services.transactions import NO_RECEIPT, Receipt, commit
from cordbot.services.workspace import Member
from cordbot.store import availability, outbox, reminders
from cordbot.store.database import Transaction
from cordbot.tree import delegation
from cordbot.tree.model import Absence, Person, Run
from cordbot.working_hours import WorkingHours

MAX_ABSENCE = timedelta(days=2 * 366)
MAX_DESCRIBED = 30
# A run does not need these look-ups, so it starts without them if they take longer.
DESCRIBING_SECONDS = 1


@dataclass(frozen=True)
class Availability:
    engine: Engine
    access: Access

    def today(self, member: Member) -> date:
        return datetime.fromtimestamp(self.engine.clock.now(), ZoneInfo(member.timezone)).date()

    async def hours(self, user_id: str) -> WorkingHours:
        return await self.engine.database.read(partial(availability.hours, person=user_id))

    async def set_hours(self, by: Member, hours: WorkingHours, receipt: Receipt[None] = NO_RECEIPT) -> None:
        def change(transaction: Transaction) -> None:
            availability.set_hours(transaction.connection, by.id, hours)
            reminders.review(transaction, by.id, self.engine.clock.now())

        await commit(self.engine.database, change, receipt)

    async def planned(self, people: Collection[str] | None = None) -> dict[str, Away]:
        """Returns their absences, or everybody's, that are not over."""
        stored = await self.engine.database.read(partial(availability.away, people=people))
        return {person: away for person, away in stored.items() if away.ends_at > self.engine.clock.now()}

    async def away_now(self, people: Collection[str]) -> dict[str, Away]:
        now = self.engine.clock.now()
        return {each: away for each, away in (await self.planned(people)).items() if away.starts_at <= now}

    async def check_away(self, by: Member, away: Away) -> Member | None:
        """Returns the delegate, if there is one."""
        if away.last_day < max(away.first_day, self.today(by)):
            raise Refused("That absence ends before it begins, or is already over.")
        if away.last_day - self.today(by) > MAX_ABSENCE:
            raise Refused("An absence must end within two years.")
        if away.delegate is None:
            return None
        if away.delegate == by.id:
            raise Refused("Name somebody else to be asked in your place.")
        delegate = await self.access.workspace.member(away.delegate, fresh=True)
        if not (delegate and delegate.is_full):
            raise Refused("Only a full member of this workspace can be asked in your place.")
        return delegate

    async def set_away(self, by: Member, away: Away | None, receipt: Receipt[None] = NO_RECEIPT) -> None:
        """None says that they are back. What a delegate has been asked stays with the delegate."""
        if away:
            await self.check_away(by, away)

        def change(transaction: Transaction) -> None:
            availability.set_away(transaction.connection, by.id, away)
            reminders.review(transaction, by.id, self.engine.clock.now())

        await commit(self.engine.database, change, receipt)

    async def remarks(self) -> dict[str, str]:
        """Returns a few words for agents about each person who is away, or is going to be."""
        now, remarks = self.engine.clock.now(), {}
        for person, away in (await self.planned()).items():
            since = f" from {away.first_day}" if away.starts_at > now else ""
            cover = "questions go to their delegate" if away.delegate else "no delegate"
            remarks[person] = f"away{since} through {away.last_day} ({cover})"
        return remarks

    async def of_mentioned(self, mentioned: Sequence[Person]) -> str:
        """Gives a new run's root the time zone and any absence of each person whom it mentions."""
        found: list[Member] = []
        distinct = list({each.id: each for each in mentioned}.values())
        with contextlib.suppress(ChatFailure, TimeoutError):
            async with asyncio.timeout(DESCRIBING_SECONDS):
                found = await self.access.workspace.people_among(distinct[:MAX_DESCRIBED])
        if not found:
            return ""
        away = await self.remarks()
        return "\n".join(["Mentioned:", *(described(each, away) for each in found)])

    async def queue_due(self, now: float) -> float | None:
        """Queues an `AbsenceBegun` for whoever has just left, and returns when to look again."""

        def claim(transaction: Transaction) -> None:
            for person in availability.claim_leaving(transaction.connection, now):
                notify(transaction, person, AbsenceBegun())

        due_at = await self.engine.database.read(availability.next_leaving)
        if due_at is not None and due_at <= now:
            await self.engine.database.write(claim)
        return due_at

    async def cover_all(self, user_id: str) -> None:
        """Does what `cover` does for every question that waits on this person."""
        for owed in await self.engine.database.read(partial(reminders.owed_by, person=user_id)):
            try:
                await self.cover(owed.asked, is_posted=True)
            except NoSuchRun:
                continue

    async def cover(self, asked: Asked, is_posted: bool) -> None:
        """Marks who is away on a question, and asks their delegates. A posted one must call them anew."""
        run_id, node_id, epoch = asked
        tree = await self.engine.view(run_id)
        node, run = tree.asked(node_id), replace(tree.run)
        absences = await self._absences(run, node.question.missing if node.awaits_people else ())
        if not any(delegation.as_allowed(tree, node, each) for each in absences):
            return

        def note(command: Command) -> None:
            place = command.tree.run.place
            for absence in delegation.note_absences(command.tree, node_id, epoch, absences):
                if is_posted and place and absence.delegate:
                    key = f"{run_id}:delegated:{node_id}:{epoch}:{absence.person.id}:{absence.delegate.id}"
                    call = Reassignment(text=delegation.described(absence), by=None, to=absence.delegate.id)
                    outbox.queue(command.transaction, OutgoingMessage(key, place.channel, call, *asked))

        await self.engine.command(run_id, note)

    async def _absences(self, run: Run, people: Sequence[Person]) -> list[Absence]:
        away = await self.away_now([person.id for person in people])
        return [
            Absence(person, each.ends_at, str(each.last_day), await self._delegate(run, each), each.approvals)
            for person in people
            if (each := away.get(person.id))
        ]

    async def _delegate(self, run: Run, away: Away) -> Person | None:
        """Returns the delegate, if they are at work and can see the run's conversation."""
        if not away.delegate or await self.away_now([away.delegate]):
            return None
        workspace = self.access.workspace
        try:
            member = await workspace.member(away.delegate, fresh=True)
        except Rejected:
            return None
        if member and member.is_full and run.place and await workspace.can_see(member, run.place.channel):
            return member.person
        return None


def described(member: Member, away: Mapping[str, str]) -> str:
    """`away` has a remark about each person who is away."""
    facts = f"@{member.handle}", member.title, "guest" if member.guest else "", member.timezone
    about = ", ".join(filter(None, (*facts, away.get(member.id))))
    return f"{member.name} (id {member.id}): {about}"
