"""Deleting runs with all their data: on request, or some days after they end."""

from functools import partial

from sqlalchemy import ColumnElement, delete, select

from cordbot.engine.engine import Engine
from cordbot.engine.timers import TimerSource
from cordbot.store.database import Transaction
from cordbot.store.tables import runs
from cordbot.tree import controls
from cordbot.tree.budget import DAY
from cordbot.tree.model import Person

OPERATOR = Person("operator", "An operator", admin=True)
SWEEP_SECONDS = 3600
RUNS_AT_ONCE = 20


async def delete_run(engine: Engine, run_id: str) -> None:
    """What the run spent stays in the daily totals."""

    def stop_and_delete(transaction: Transaction) -> None:
        if not engine.command_within(transaction, run_id, lambda command: command.tree.finished):
            engine.command_within(transaction, run_id, lambda command: controls.stop(command.tree, OPERATOR))
        _delete(runs.c.id == run_id, transaction)

    await engine.database.write(stop_and_delete)


def retention(engine: Engine, days: float) -> TimerSource:
    """Deletes each finished run once nothing has happened in it for `days`."""
    next_sweep = 0.0

    async def sweep(now: float) -> float:
        nonlocal next_sweep
        if now >= next_sweep:
            old = select(runs.c.id).where(runs.c.finished, runs.c.updated_at < now - days * DAY)
            # The lock spares a run that is being reopened at this moment.
            some = runs.c.id.in_(old.limit(RUNS_AT_ONCE).with_for_update(skip_locked=True))
            deleted = await engine.database.write(partial(_delete, some))
            next_sweep = now if deleted == RUNS_AT_ONCE else now + SWEEP_SECONDS
        return next_sweep

    return sweep


def _delete(which: ColumnElement[bool], transaction: Transaction) -> int:
    deleted = transaction.connection.scalars(delete(runs).where(which).returning(runs.c.id)).all()
    for run_id in deleted:
        transaction.signal("runs", run_id)
    return len(deleted)
