import os

import pytest
from hypothesis import HealthCheck, settings

from cordbot.clock import Clock
from cordbot.sandbox.model import FakeModel
from cordbot.sandbox.script import Script

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

pytest_plugins = ["tests.databases"]


@pytest.fixture(autouse=True)
def nothing_from_this_machine(monkeypatch, tmp_path):
    """No test may find a real token, a proxy, a `.env` or the user's own database."""
    for name in list(os.environ):
        if name.startswith(("CORD_", "SLACK_", "ANTHROPIC_", "OPENAI_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
async def model(clock):
    async with FakeModel(Script(), clock=clock) as model:
        yield model
