import pytest

from tests.protocol.team import Team


@pytest.fixture
async def team(model, clock, database_url):
    async with Team(model, clock, database_url) as team:
        yield team
    assert model.refusals == []
