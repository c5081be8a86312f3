import pytest

from cordbot.clock import Clock
from tests.connectors.conftest import tracker as tracker
from tests.jobs.acting import A_FRIDAY
from tests.slack.conftest import office as office
from tests.slack.conftest import slack as slack


@pytest.fixture
def clock():
    return Clock(A_FRIDAY)
