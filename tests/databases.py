"""Which store a test gets. `TEST_POSTGRES_URL=$(.ci/postgres)` turns the Postgres cases on."""

import asyncio
import functools
import os
import secrets
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from cordbot.store.opening import open_database

SERVER = os.environ.get("TEST_POSTGRES_URL")
STORES = ("sqlite", "postgres")
ON_BOTH = {"store", "protocol"}
NO_SERVER = "needs Postgres: export TEST_POSTGRES_URL=$(.ci/postgres)"


def pytest_addoption(parser):
    parser.addoption(
        "--store", choices=STORES, help="Use only this store, in every test that has a database."
    )


def pytest_configure(config):
    config.addinivalue_line("markers", "stores(*names): run on these stores; with no names, on both")
    if config.getoption("--store") == "postgres" and not SERVER:
        raise pytest.UsageError(f"--store postgres {NO_SERVER}")


def pytest_generate_tests(metafunc):
    if "store" not in metafunc.fixturenames:
        return
    marker, chosen = metafunc.definition.get_closest_marker("stores"), metafunc.config.getoption("--store")
    if marker and marker.args:
        metafunc.parametrize("store", marker.args)
    elif chosen:
        metafunc.parametrize("store", [chosen])
    elif marker or metafunc.definition.path.parent.name in ON_BOTH:
        metafunc.parametrize("store", STORES)


def pytest_terminal_summary(terminalreporter):
    skipped = sum(NO_SERVER in str(report.longrepr) for report in terminalreporter.stats.get("skipped", ()))
    if skipped:
        terminalreporter.write_line(f"Skipped {skipped} cases, each of which {NO_SERVER}", yellow=True)


def run_apart(coroutine):
    """Fixtures may be set up while a test's event loop is running."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, coroutine).result()


@functools.cache
def _empty_sqlite():
    async def install(path):
        await (await open_database(f"sqlite:///{path}")).close()

    with tempfile.TemporaryDirectory() as folder:
        run_apart(install(path := Path(folder, "cord.db")))
        return path.read_bytes()


def skip_migrations(url):
    """Puts an empty, up-to-date SQLite database at `url` if there is none, which saves most of a start."""
    path = Path(url.removeprefix("sqlite:///"))
    if url.startswith("sqlite:///") and path.parent.is_dir() and not path.exists():
        path.touch(mode=0o600)
        path.write_bytes(_empty_sqlite())


async def sql(url, statement):
    import asyncpg

    connection = await asyncpg.connect(url)
    try:
        return await connection.fetch(statement)
    finally:
        await connection.close()


@contextmanager
def postgres_database(template="template0", server=SERVER):
    name = f"cord_test_{secrets.token_hex(6)}"
    run_apart(sql(server, f"CREATE DATABASE {name} TEMPLATE {template}"))
    try:
        yield urlsplit(server)._replace(path=f"/{name}").geturl()
    finally:
        run_apart(sql(server, f"DROP DATABASE {name} WITH (FORCE)"))


@pytest.fixture(scope="session")
def postgres_template():
    async def install(url):
        await (await open_database(url)).close()

    if not SERVER:
        pytest.skip(NO_SERVER)
    with postgres_database() as url:
        run_apart(install(url))
        yield urlsplit(url).path[1:]


@pytest.fixture
def postgres_url(postgres_template):
    with postgres_database(postgres_template) as url:
        yield url


@pytest.fixture
def store():
    return "sqlite"


@pytest.fixture
def database_url(store, tmp_path, request):
    return (
        request.getfixturevalue("postgres_url")
        if store == "postgres"
        else f"sqlite:///{tmp_path / 'cord.db'}"
    )
