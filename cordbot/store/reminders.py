"""Who owes which answers, and when each of them is next reminded."""

import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, and_, bindparam, delete, exists, func, select, update

from cordbot.outbox_payloads import DigestDue, OutgoingMessage, PrivateQuestion
from cordbot.records import Asked, Owed, Reminder
from cordbot.store.database import Transaction
from cordbot.store.outbox import queue
from cordbot.store.statements import PreparedStatement, Upsert
from cordbot.store.tables import deadline_reminders as deadlines
from cordbot.store.tables import nodes, outbox, reminders, runs, waits

_KEY = ("run_id", "node_id", "epoch", "person")
# It keeps a question's place in a reminder, and is drawn as one that has closed.
_NO_QUESTION: Asked = ("", 0, 0)
_add = PreparedStatement(Upsert(reminders, _KEY))
_watch = PreparedStatement(Upsert(deadlines, _KEY, lambda new: {"due_at": new.due_at}))
_SAME_WAIT = [waits.c[name] == reminders.c[name] for name in _KEY]
_OWED = exists().where(*_SAME_WAIT)
_REMINDED = (
    select(reminders.c.person, func.max(reminders.c.due_at))
    .where(reminders.c.person.in_(bindparam("people", expanding=True)), reminders.c.sent > 0)
    .group_by(reminders.c.person)
)
_THIS = and_(*(reminders.c[name] == bindparam(f"its_{name}") for name in _KEY))


@dataclass(frozen=True)
class DeadlineReminder:
    due_at: float | None
    message: str | None
    reminded_of: float | None


def owed_by(connection: Connection, person: str) -> list[Owed]:
    """Returns what this person owes to runs in chat, oldest first."""
    wait, run = waits.c, runs.c
    columns = [wait.run_id, wait.node_id, wait.epoch, wait.since, run.requester, run.channel, run.thread]
    # Quotes in people's text are escaped in the stored JSON, so only the field itself matches.
    is_anonymous = nodes.c.state.contains('"anonymous":true').label("is_anonymous")
    paused = (run.status == "paused").label("paused")
    query = select(*columns, paused, nodes.c.due_at, is_anonymous).join_from(waits, runs)
    query = query.join(nodes, and_(nodes.c.run_id == wait.run_id, nodes.c.id == wait.node_id))
    query = query.where(wait.person == person, run.channel.is_not(None))
    rows = connection.execute(query.order_by(wait.since, wait.run_id, wait.node_id))
    return [Owed(**row) for row in rows.mappings()]


def sent_privately(connection: Connection, person: str) -> dict[Asked, str]:
    """The texts that this person was sent in place of questions which they owe."""
    row = outbox.c
    query = select(row.run_id, row.node_id, row.epoch, row.payload).where(
        row.run_id.in_(select(waits.c.run_id).where(waits.c.person == person)),
        row.kind == "private",
        row.channel == person,
    )
    return {
        (run, node, epoch): PrivateQuestion(**payload).text
        for run, node, epoch, payload in connection.execute(query)
    }


def add(transaction: Transaction, owed: Sequence[tuple[Asked, str]], due_at: float) -> None:
    """Whoever has just had a digest hears of these questions in their next one."""
    people = [*{person for _, person in owed}]
    next_digest = dict(transaction.connection.execute(_REMINDED, {"people": people}).all())
    rows = (
        dict(zip(_KEY, (*asked, person), strict=True))
        | {"due_at": max(due_at, next_digest.get(person) or 0), "sent": 0}
        for asked, person in owed
    )
    _add(transaction.connection, *rows)
    transaction.signal("timers")


def review(transaction: Transaction, person: str, now: float) -> None:
    """Has their deadlines' reminders timed again, now that their hours or their absence has changed."""
    transaction.connection.execute(update(deadlines).where(deadlines.c.person == person).values(due_at=now))
    transaction.signal("timers")


def missing(connection: Connection) -> list[tuple[Asked, str]]:
    """Returns who owes a question that has no reminder, and whose audience has yet to be checked."""
    same_question = (outbox.c[name] == waits.c[name] for name in _KEY[:-1])
    unchecked = exists().where(*same_question, outbox.c.kind == "audience", outbox.c.payload.is_not(None))
    query = select(*(waits.c[name] for name in _KEY)).where(unchecked, ~exists().where(*_SAME_WAIT))
    return [((run, node, epoch), person) for run, node, epoch, person in connection.execute(query)]


def next_due(connection: Connection) -> float | None:
    firsts = (select(func.min(at)).where(at.is_not(None)) for at in (reminders.c.due_at, deadlines.c.due_at))
    found = connection.execute(select(*(each.scalar_subquery() for each in firsts))).one()
    return min((at for at in found if at is not None), default=None)


def claim(connection: Connection, now: float, limit: int) -> list[str]:
    """The people who are due a digest. Reminders of what has been answered are dropped on the way."""
    due = reminders.c.due_at <= now
    first = select(reminders.c.person).where(due).order_by(reminders.c.due_at).limit(limit)
    theirs = reminders.c.person.in_(set(connection.scalars(first)))
    connection.execute(delete(reminders).where(theirs, due, ~_OWED))
    claimed = update(reminders).where(theirs, due).values(due_at=None).returning(reminders.c.person)
    return sorted(set(connection.scalars(claimed)))


def of(connection: Connection, person: str) -> dict[Asked, Reminder]:
    rows = connection.execute(select(reminders).where(reminders.c.person == person))
    return {(row.run_id, row.node_id, row.epoch): Reminder(row.due_at, row.sent, row.digest) for row in rows}


def save(connection: Connection, person: str, changes: dict[Asked, Reminder | None]) -> None:
    """None ends a reminder."""

    def key(asked: Asked) -> dict[str, object]:
        return {f"its_{name}": part for name, part in zip(_KEY, (*asked, person), strict=True)}

    if ended := [key(asked) for asked, reminder in changes.items() if reminder is None]:
        connection.execute(delete(reminders).where(_THIS), ended)
    if kept := [key(asked) | vars(reminder) for asked, reminder in changes.items() if reminder]:
        connection.execute(update(reminders).where(_THIS), kept)


def watch_deadlines(transaction: Transaction, owed: Sequence[tuple[Asked, str]], due_at: float) -> None:
    rows = (dict(zip(_KEY, (*asked, person), strict=True)) | {"due_at": due_at} for asked, person in owed)
    _watch(transaction.connection, *rows)
    transaction.signal("timers")


def claim_deadlines(connection: Connection, now: float, limit: int) -> dict[str, str]:
    """Returns, for each person who may be due a deadline's reminder, the key of the row that must decide."""
    due, owed = deadlines.c.due_at <= now, exists().where(*(waits.c[n] == deadlines.c[n] for n in _KEY))
    connection.execute(delete(deadlines).where(due, ~owed))
    people = connection.scalars(select(deadlines.c.person).where(due).distinct().limit(limit))
    keys = {person: f"deadline:{secrets.token_hex(8)}" for person in people}
    for person, key in keys.items():
        theirs = update(deadlines).where(due, deadlines.c.person == person)
        connection.execute(theirs.values(due_at=None, message=key))
    return keys


def deadlines_of(connection: Connection, person: str) -> dict[Asked, DeadlineReminder]:
    return {
        (row.run_id, row.node_id, row.epoch): DeadlineReminder(row.due_at, row.message, row.reminded_of)
        for row in connection.execute(select(deadlines).where(deadlines.c.person == person))
    }


def save_deadlines(transaction: Transaction, person: str, changes: dict[Asked, DeadlineReminder]) -> None:
    for asked, reminder in changes.items():
        this = (deadlines.c[name] == part for name, part in zip(_KEY, (*asked, person), strict=True))
        transaction.connection.execute(update(deadlines).where(*this).values(vars(reminder)))
    transaction.signal("timers")


def erase(transaction: Transaction, asked: Asked, people: Iterable[str]) -> None:
    """Leaves no sign of who was reminded of the question, which would tell who had not voted."""
    for table in (reminders, deadlines):
        this = (table.c[name] == part for name, part in zip(_KEY[:-1], asked, strict=True))
        transaction.connection.execute(delete(table).where(*this))
    for key, person, post in posts(transaction.connection, people):
        if asked in post.shown:
            shown = [_NO_QUESTION if each == asked else each for each in post.shown]
            queue(transaction, OutgoingMessage(key, person, post.model_copy(update={"shown": shown})))


def posts(connection: Connection, people: Iterable[str]) -> list[tuple[str, str, DigestDue]]:
    """Returns the key, the reader and the payload of each reminder that is still kept up to date."""
    following = [*map(_posts_of, people)]
    query = select(outbox.c.key, outbox.c.channel, outbox.c.payload).where(outbox.c.follows.in_(following))
    return [(key, person, DigestDue(**payload)) for key, person, payload in connection.execute(query)]


def fill_post(transaction: Transaction, key: str, post: DigestDue, person: str) -> None:
    """Records what the row is about to show, without asking for another delivery."""
    values = {"payload": post.model_dump(exclude={"kind"}), "follows": _posts_of(person)}
    transaction.connection.execute(update(outbox).where(outbox.c.key == key).values(values))


def forget_post(transaction: Transaction, key: str) -> None:
    transaction.connection.execute(delete(outbox).where(outbox.c.key == key))


def _posts_of(person: str) -> str:
    return f"reminders:{person}"
