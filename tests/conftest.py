import asyncio
import os

import pytest
from hypothesis import HealthCheck, settings
from typer.testing import CliRunner

from cordbot.clock import Clock
from cordbot.interfaces.cli import app
from cordbot.sandbox.model import FakeModel
from cordbot.sandbox.script import Script

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

pytest_plugins = ["tests.databases"]
SOAK_RULES_RUNS = 1_000
SOAK_SECONDS = 3_600


def pytest_addoption(parser):
    parser.addoption("--soak", action="store_true", help="The long runs of tests/faults and tests/rules.")


def pytest_configure(config):
    if config.getoption("--soak"):
        os.environ.setdefault("RULES_RUNS", str(SOAK_RULES_RUNS))


def pytest_collection_modifyitems(config, items):
    if config.getoption("--soak"):
        for item in items:
            item.add_marker(pytest.mark.timeout(SOAK_SECONDS))
        # The long runs mostly wait out rate limits, so they begin first, each on a worker of its own.
        items.sort(key=lambda item: "record_property" not in item.fixturenames)


@pytest.fixture(autouse=True)
def nothing_from_this_machine(monkeypatch, tmp_path):
    """No test may find a real token, a proxy, a `.env` or the user's own database."""
    for name in list(os.environ):
        if name.startswith(("CORD_", "SLACK_", "ANTHROPIC_", "OPENAI_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    # Nothing here speaks TLS, and every client would load the machine's certificates.
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
async def model(clock):
    async with FakeModel(Script(), clock=clock) as model:
        yield model


def pytest_terminal_summary(terminalreporter):
    """What the long runs did, for those that record their `numbers`."""
    if terminalreporter.config.getoption("--soak"):
        for report in terminalreporter.stats.get("passed", ()):
            if numbers := dict(report.user_properties).get("numbers"):
                terminalreporter.write_line(f"{report.nodeid}: {numbers}")


@pytest.fixture
def cordbot(database_url):
    async def invoke(*arguments, status=0):
        env = {"CORD_DATABASE_URL": database_url}
        result = await asyncio.to_thread(CliRunner().invoke, app, arguments, env=env, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return invoke
