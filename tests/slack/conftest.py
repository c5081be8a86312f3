import pytest

from cordbot.sandbox.slack import FakeSlack
from tests.slack.office import Office


@pytest.fixture
async def slack(clock):
    async with FakeSlack(clock) as slack:
        yield slack


@pytest.fixture
async def office(slack, model, database_url):
    """Whatever a test does, Slack must accept every call, and fetch no link."""
    office = Office(slack, model, database_url)
    try:
        yield office
    finally:
        await office.close()
    assert slack.refusals == []
    assert model.refusals == []
    assert not [
        m.unfurled for channel in slack.channels.values() for m in channel.history.values() if m.unfurled
    ]
