"""What admins do in chat: set up a channel, and see what is spent."""

import math
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

from sqlalchemy import Connection

from cordbot.engine.engine import Command, Engine
from cordbot.errors import Refused
from cordbot.services.access import NOT_ANSWERING, Access, Actor, check_full_member
from cordbot.services.workspace import Member
from cordbot.settings import ChannelConfig, ChannelOverrides, SettingsChange
from cordbot.spend_report import Period, SpendReport
from cordbot.store import channel_settings, runs, spending
from cordbot.store.database import Transaction
from cordbot.tree import budget

RECENT_CHANGES = 5
ONLY_ADMINS = "Only an admin can change a channel's settings."
_NOT_IN_DMS = "A direct message has the `[defaults]` of cord.toml. Pick a channel."
_OVERTAKEN = "Someone else has just changed these settings. Open them again to see how they now stand."


class OverLimit(Refused):
    def __init__(self, setting: str, limit: float) -> None:
        super().__init__(f"cord.toml allows at most ${limit:,.2f} here.")
        self.setting = setting


@dataclass(frozen=True)
class ChannelSettings:
    channel: str
    in_file: ChannelConfig
    # The latest changes, newest first, each with the settings that were in force before it.
    changes: list[tuple[SettingsChange, ChannelOverrides]]
    default_budget: float
    spent_this_month: float

    @property
    def version(self) -> int:
        return self.changes[0][0].version if self.changes else 0

    @property
    def overrides(self) -> ChannelOverrides:
        return self.changes[0][0].overrides if self.changes else ChannelOverrides()

    @property
    def effective(self) -> ChannelConfig:
        return self.overrides.applied_to(self.in_file)


def is_admin(member: Member) -> bool:
    return member.admin and member.is_full


def check_admin(member: Member) -> None:
    if not is_admin(member):
        raise Refused(ONLY_ADMINS if member.verified else NOT_ANSWERING)


@dataclass(frozen=True)
class Administration:
    engine: Engine
    access: Access
    owner: str

    @property
    def monthly_budget(self) -> float | None:
        limit = self.engine.policy.monthly_budget
        return limit if limit < math.inf else None

    async def settings(self, by: Actor, channel: str) -> ChannelSettings:
        """Any full member who can see the conversation may read its settings."""
        check_full_member(by.member)
        if by.seen_in != channel:
            can_see = await by.look_up(self.access.workspace.can_see(by.member, channel))
            if not can_see:
                why = "You and Cord must both be in a private channel. Type `/invite @Cord` there."
                raise Refused(NOT_ANSWERING if can_see is None else why)
        return await self.engine.database.read(partial(self._load, channel))

    async def settings_to_change(self, by: Actor, channel: str) -> ChannelSettings:
        check_admin(by.member)
        if self.access.workspace.is_dm(channel):
            raise Refused(_NOT_IN_DMS)
        if self.access.allowed_channels and channel not in self.access.allowed_channels:
            raise Refused(f"Cord is off in that channel. Add {channel} to `allowed_channels` in cord.toml.")
        return await self.settings(by, channel)

    async def change_settings(
        self, by: Actor, channel: str, version: int, wanted: ChannelOverrides
    ) -> ChannelSettings:
        """`version` is the one that they were looking at."""
        in_file = (await self.settings_to_change(by, channel)).in_file
        for name in ("budget", "monthly_budget"):
            if (getattr(wanted, name) or 0) > (limit := getattr(in_file, name) or math.inf):
                raise OverLimit(name, limit)

        def try_again(command: Command) -> None:
            budget.unblock(command.tree, "daily_budget")

        def save(transaction: Transaction) -> ChannelSettings:
            connection = transaction.connection
            self.engine.database.lock(transaction, f"settings:{channel}")
            before = self._load(channel, connection)
            if wanted == before.overrides:
                return before
            if version != before.version:
                raise Refused(_OVERTAKEN)
            change = SettingsChange(version + 1, by.member.id, self.engine.clock.now(), wanted)
            channel_settings.add(connection, channel, change)
            after = self._load(channel, connection)
            if (after.effective.monthly_budget or math.inf) > (before.effective.monthly_budget or math.inf):
                for run_id in sorted(
                    run.id for run in runs.live(connection, self.owner) if run.channel == channel
                ):
                    self.engine.command_within(transaction, run_id, try_again)
            return after

        return await self.engine.database.write(save)

    async def spend(self, by: Member, month: str) -> SpendReport:
        """An admin gets everyone's spending, and anyone else only their own."""
        check_full_member(by)
        period, person = Period.month(month, self.engine.clock.now()), None if is_admin(by) else by.id
        return await self.engine.database.read(lambda connection: spending.report(connection, period, person))

    async def spend_to_export(self, by: Member, month: str) -> SpendReport:
        """Even an admin is not told the name of a private channel that they are not in."""
        report, workspace = await self.spend(by, month), self.access.workspace
        channels = {row.channel for row in report.rows} & report.names.keys()
        hidden = {
            each for each in channels if not (workspace.is_dm(each) or await workspace.can_see(by, each))
        }
        return replace(report, names={id_: name for id_, name in report.names.items() if id_ not in hidden})

    def _load(self, channel: str, connection: Connection) -> ChannelSettings:
        policy, now = self.engine.policy, self.engine.clock.now()
        history = channel_settings.history(connection, channel, RECENT_CHANGES + 1)
        pairs = pairwise([*history, SettingsChange(0, "", 0, ChannelOverrides())])
        changes = [(change, earlier.overrides) for change, earlier in pairs][:RECENT_CHANGES]
        spent, _ = spending.in_period(connection, Period.month("this", now), channel, now)
        return ChannelSettings(channel, policy.config.channel(channel), changes, policy.run_budget, spent)
