"""The tests' office for a benchmark: the bot and both fakes in this process, with no budget in the way."""

from contextlib import asynccontextmanager
from tempfile import TemporaryDirectory

from bench.with_cord import UNLIMITED
from cordbot.sandbox.model import FakeModel
from cordbot.sandbox.slack import FakeSlack
from tests.slack.office import Office


@asynccontextmanager
async def unopened_office(clock, **model_options):
    with TemporaryDirectory() as folder:
        async with FakeSlack(clock) as slack, FakeModel(clock=clock, **model_options) as model:
            office = Office(slack, model, f"sqlite:///{folder}/cord.db")
            office.settings |= UNLIMITED | {"_env_file": None}
            try:
                yield office
            finally:
                await office.close()
