import pytest

from tests.protocol.conftest import team  # noqa: F401


@pytest.fixture
def env(model, database_url):
    return model.env() | {"CORD_DATABASE_URL": database_url}
