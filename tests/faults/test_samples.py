"""Every later version must open the committed databases and finish their runs."""

import json
import shutil
from pathlib import Path

import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import MetaData, Table, create_engine
from sqlalchemy.ext.asyncio import create_async_engine

from cordbot.clock import Clock
from cordbot.sandbox.slack.model import Message
from cordbot.store import migrations
from tests.databases import sql
from tests.faults.crowd import Crowd
from tests.faults.sample import GOALS, MADE_AT
from tests.slack.times import go_to

VERSIONS = sorted(path.name[:4] for path in Path(migrations.__file__).parent.glob("versions/[0-9]*.py"))
SAMPLES = Path(__file__).parent / "samples"


@pytest.fixture
def clock():
    return Clock(MADE_AT + 3_600)


async def install(sample, url):
    """Makes the database at `url` what the sample's release would have left there."""
    if url.startswith("sqlite:///"):
        shutil.copy(SAMPLES / f"{sample}.sqlite", url.removeprefix("sqlite:///"))
        return

    def copy(target):
        config = Config(attributes={"connection": target})
        config.set_main_option("script_location", migrations.__path__[0])
        command.upgrade(config, sample[:4])
        tables = MetaData()
        tables.reflect(target, only=lambda name, _: name != "alembic_version")
        source = create_engine(f"sqlite:///file:{SAMPLES / sample}.sqlite?immutable=1&uri=true")
        with source.connect() as old:
            for table in tables.sorted_tables:
                stored = Table(table.name, MetaData(), autoload_with=old)
                for row in old.execute(stored.select()).mappings():
                    target.execute(table.insert(), {k: v for k, v in row.items() if v is not None})
        source.dispose()
        for name in ("inbox", "outbox"):
            target.exec_driver_sql(f"SELECT setval('{name}_id_seq', 1000)")

    await sql(url, "DROP SCHEMA public CASCADE")
    await sql(url, "CREATE SCHEMA public")
    engine = create_async_engine(url.replace("postgresql:", "postgresql+asyncpg:"))
    async with engine.begin() as connection:
        await connection.run_sync(copy)
    await engine.dispose()


@pytest.mark.stores()
async def test_the_first_formats_schedule_runs_on_time_and_its_playbook_can_be_used(
    office, slack, database_url
):
    await install("0001-recurring", database_url)
    await office.open()
    await slack.command(office.sre, office.eng, "playbooks")
    await office.fill(office.sre, await office.told(office.sre, "Vendor check"), "Run", {"Vendor": "Acme"})
    await office.until(lambda: slack.messages(office.eng))
    assert "Compare Acme with ours" in (await office.final(slack.messages(office.eng)[0])).plain
    for minute, runs in (("01-30 08:59", 1), ("01-30 09:00", 2), ("02-28 08:59", 2), ("02-28 09:00", 3)):
        await go_to(office, f"2027-{minute}")
        assert len(slack.messages(office.eng)) == runs
        await office.final(slack.messages(office.eng)[-1], hurry=0.05)
    assert f"legal (id {office.legal.id})" in office.model.requests[-1].first_text


@pytest.mark.stores()
@pytest.mark.parametrize("version", VERSIONS)
async def test_a_sample_is_finished_through_its_old_buttons(office, slack, store, database_url, version):
    if store == "postgres" and version == VERSIONS[-1]:
        pytest.skip("Every other Postgres test uses the newest format.")
    await install(version, database_url)
    crowd = Crowd(office, channels=1)
    for fields in json.loads((SAMPLES / f"{version}.json").read_text()):
        message = Message(**fields | {"pings": set(fields["pings"])}, name_of=slack.name_of)
        slack.channels[message.channel].history[message.ts] = message
    crowd.acknowledged.update(GOALS)
    await office.open()
    async with crowd.answering():
        assert await crowd.check(hurry=0.5) == len(GOALS)
