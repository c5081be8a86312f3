"""Jobs that are issued while their command's fate is still open."""

import asyncio

import pytest
from sqlalchemy import text

from cordbot.engine.embedded_runner import EmbeddedRunner
from cordbot.tree.model import Job
from tests.store.counter import eventually, increment, value

JOB = Job("run", 0, 1)


async def test_a_job_whose_commit_is_under_way_when_work_begins_is_not_lost(database):
    runner, issued, worked = EmbeddedRunner(database), asyncio.Event(), []

    async def work(job):
        worked.append(job)

    def issue(transaction):
        increment(transaction)
        runner.dispatch(transaction, [JOB], [])
        issued.set()

    writing = asyncio.create_task(database.write(issue))
    await issued.wait()
    async with runner.working("owner", work):
        await writing
        await eventually(lambda: worked == [JOB], 5)


@pytest.mark.stores("postgres")
async def test_a_command_that_is_tried_again_has_its_job_begun_once(database):
    runner, tries, worked = EmbeddedRunner(database), [], []

    async def work(job):
        worked.append(await database.write(increment))

    def issue(transaction):
        runner.dispatch(transaction, [JOB], [])
        tries.append(transaction.connection.execute(text("SELECT")))
        if len(tries) == 1:
            transaction.connection.execute(text("DO $$ BEGIN RAISE deadlock_detected; END $$"))

    async with runner.working("owner", work):
        await database.write(issue)
        await eventually(lambda: worked)
    assert (len(tries), await database.read(value)) == (2, 1)
