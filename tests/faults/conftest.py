import pytest

from tests.faults.fleet import Fleet
from tests.slack.conftest import office, slack

__all__ = ["office", "slack"]


@pytest.fixture
def soak(request):
    return request.config.getoption("--soak")


@pytest.fixture
async def fleet(office, tmp_path):
    fleet = Fleet(office, tmp_path)
    yield fleet
    await fleet.close()
    assert fleet.crashes() == []
