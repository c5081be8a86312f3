import asyncio
import json
import logging

import pytest
import structlog
from typer.testing import CliRunner

from cordbot.interfaces.cli import app


@pytest.fixture
def evaluate(model, monkeypatch):
    """`cordbot eval` in this process, since a new one spends seconds importing."""
    for name, value in model.env().items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(logging.root, "handlers", [])

    async def run(*arguments):
        result = await asyncio.to_thread(
            CliRunner().invoke, app, ["eval", *arguments], catch_exceptions=False
        )
        result.json = lambda: json.loads(result.stdout)
        return result

    yield run
    structlog.reset_defaults()
