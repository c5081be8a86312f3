import pytest
import structlog


@pytest.fixture(autouse=True)
def env(model, database_url, monkeypatch):
    """`Cord()` finds the fake model and the test's database as it would find real ones."""
    variables = model.env() | {"CORD_DATABASE_URL": database_url}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    logging = structlog.get_config() if structlog.is_configured() else None
    yield variables
    structlog.configure(**logging) if logging else structlog.reset_defaults()
