import pytest

from cordbot.store.opening import opened
from tests.protocol.conftest import team  # noqa: F401


@pytest.fixture
async def database(database_url):
    async with opened(database_url) as database:
        yield database


@pytest.fixture
async def other(database_url):
    """The same database, as another process sees it."""
    async with opened(database_url) as database:
        yield database
