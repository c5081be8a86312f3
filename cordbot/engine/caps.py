"""The limits on what all runs together may spend, and telling admins when one is near or reached."""

import math
from dataclasses import dataclass, field

from sqlalchemy import Connection

from cordbot.outbox_payloads import CapAlert, OutgoingMessage
from cordbot.settings import TERMINAL, Config
from cordbot.spend_report import Period
from cordbot.store import channel_settings, outbox, spending
from cordbot.store.database import Transaction
from cordbot.tree.budget import DAY, KEPT_FOR_FINAL, CapRoom
from cordbot.tree.model import CapKind, Limits, Run

WARN_AT = 0.8


@dataclass(frozen=True)
class Policy:
    limits: Limits
    run_budget: float
    person_daily_budget: float
    daily_budget: float
    runs_per_minute: int
    monthly_budget: float = math.inf
    config: Config = field(default_factory=Config)


@dataclass(frozen=True)
class Cap:
    kind: CapKind
    # The person or channel that it is for, unless it is everyone's.
    subject: str
    period: Period
    limit: float
    # What only final answers may spend.
    kept: float
    spent: float
    reserved: float

    @property
    def resets_at(self) -> float:
        return (self.period.day_numbers[1] + 1) * DAY


def in_force(connection: Connection, policy: Policy, person: str, channel: str, now: float) -> list[Cap]:
    """Returns the caps that this person's spending in this channel counts against."""
    day, today = Period.days_until(now), spending.today(connection, person, now)

    def daily(kind: CapKind, subject: str, limit: float, spent: float, reserved: float) -> Cap:
        kept = KEPT_FOR_FINAL * limit if limit < math.inf else 0
        return Cap(kind, subject, day, limit, kept, spent, reserved)

    def monthly(kind: CapKind, subject: str | None, limit: float) -> Cap:
        kept, month = min(KEPT_FOR_FINAL * limit, policy.run_budget), Period.month_of(day.first)
        return Cap(
            kind, subject or "", month, limit, kept, *spending.in_period(connection, month, subject, now)
        )

    caps = [
        daily("daily", "", policy.daily_budget, today.spent, today.reserved),
        daily("person", person, policy.person_daily_budget, today.person_spent, today.person_reserved),
    ]
    if policy.monthly_budget < math.inf:
        caps.append(monthly("monthly", None, policy.monthly_budget))
    if limit := channel_settings.effective(connection, policy.config, channel or TERMINAL).monthly_budget:
        caps.append(monthly("channel", channel, limit))
    return caps


def room(caps: list[Cap], for_final: bool) -> CapRoom:
    def left(cap: Cap) -> float:
        return cap.limit - cap.spent - (0 if for_final else cap.kept)

    tightest = min(caps, key=left)
    return CapRoom(min(left(cap) - cap.reserved for cap in caps), left(tightest), tightest.kind)


def alert_admins(transaction: Transaction, caps: list[Cap], run: Run, has_stopped: bool) -> None:
    """Each thing is said once a period, and again if the limit changes."""
    assert run.place
    for cap in caps:
        stopped = has_stopped and cap.kind == run.stopped_by_cap
        if not (stopped or cap.spent >= WARN_AT * cap.limit):
            continue
        key = f"cap:{cap.kind}:{cap.subject}:{cap.period.first}:{cap.limit}"
        is_first_warning = spending.is_first_alert(transaction.connection, key)
        if spending.is_first_alert(transaction.connection, f"{key}:stopped") if stopped else is_first_warning:
            alert = CapAlert(
                cap=cap.kind,
                subject=cap.subject,
                limit=cap.limit,
                spent=cap.spent,
                resets_at=cap.resets_at,
                stopped_in=run.place if stopped else None,
            )
            outbox.queue(transaction, OutgoingMessage(f"{key}:{stopped}", run.requester.id, alert))
