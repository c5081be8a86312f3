"""Wrong arguments and odd surroundings get a message, never a traceback."""

import asyncio
import os
import signal

import pytest

from cordbot.sandbox.script import Script
from cordbot.services.local import local_user
from tests.forks import fork
from tests.processes import cordbot, started

pytestmark = pytest.mark.stores("sqlite")
PING = b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n'
LATIN_1 = os.fsdecode(b"caf\xe9")


@pytest.mark.parametrize(
    "line", ["show X", "export a --file X", "delete X", "run X", "mcp --resume X", "eval --only X"]
)
async def test_an_argument_that_is_not_utf8_is_refused(env, line):
    done = await cordbot(*line.replace("X", LATIN_1).split(), env=env)
    assert done.status == 2 and "not UTF-8 text" in done.err


async def test_a_path_need_not_be_utf8(env, tmp_path):
    (tmp_path / LATIN_1).mkdir()
    for line in ("runs", f"backup {LATIN_1}/saved.db", f"restore {LATIN_1}/saved.db"):
        done = await cordbot(*line.split(), env=env)
        assert (done.status, done.err) == (0, "")


@pytest.mark.parametrize("line", ["runs", "run Root", "delete a", "backup new.db", "restore old.db"])
async def test_a_database_path_that_is_a_folder_is_named(env, tmp_path, line):
    (tmp_path / "old.db").touch()
    done = await cordbot(*line.split(), env=env | {"CORD_DATABASE_URL": f"sqlite:///{tmp_path}"})
    assert done.status == 2 and done.err.startswith(f"cordbot: {tmp_path} is a folder.")


@pytest.mark.parametrize(
    ("path", "cause"),
    [("old.db/cord.db", "old.db is not a folder"), ("~nobody-at-all/cord.db", "home directory")],
)
async def test_a_database_path_that_leads_nowhere_is_named(env, tmp_path, path, cause):
    (tmp_path / "old.db").touch()
    done = await cordbot("restore", "old.db", env=env | {"CORD_DATABASE_URL": f"sqlite:///{path}"})
    assert done.status == 2 and cause in done.err


async def test_a_file_given_as_the_goal_costs_nothing(model, env, tmp_path):
    (tmp_path / "plan.md").write_text("# Launch")
    done = await cordbot("run", "plan.md", env=env)
    assert (done.status, model.requests) == (2, []) and "Put --file before" in done.err


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs Linux")  # noqa: PTH110
async def test_output_to_a_full_disk_is_named(env, tmp_path):
    with open("/dev/full", "w") as full, (tmp_path / "err").open("w") as err:  # noqa: ASYNC230, PTH123
        process = fork("cordbot", ["runs"], os.environ | env, (0, full.fileno(), err.fileno()))
    await asyncio.to_thread(process.join)
    assert process.exitcode == 2
    assert (tmp_path / "err").read_text() == "cordbot: Cannot write everything: No space left on device.\n"


async def test_a_result_survives_an_output_that_cannot_hold_all_its_characters(model, env):
    model.script = Script({"Root": "5 €"})
    done = await cordbot("run", "Root", env=env | {"PYTHONIOENCODING": "ascii"}, fresh=True)
    assert (done.status, done.out) == (0, "5 \\u20ac\n")


async def test_ctrl_c_ends_the_mcp_server_while_its_input_is_still_open(env):
    async with started("mcp", "Root", env=env) as process:
        process.stdin.write(PING)
        await process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert await process.wait() == 130
        assert b"cordbot mcp --resume" in await process.stderr.read()


async def test_the_mcp_server_ends_quietly_when_its_client_stops_reading(env, tmp_path):
    (requests, to_server), (from_server, replies) = os.pipe(), os.pipe()
    os.close(from_server)
    os.write(to_server, PING)
    with (tmp_path / "err").open("w") as err:
        process = fork("cordbot", ["mcp", "Root"], os.environ | env, (requests, replies, err.fileno()))
    await asyncio.to_thread(process.join)
    for end in (requests, to_server, replies):
        os.close(end)
    assert process.exitcode == 0 and "Traceback" not in (tmp_path / "err").read_text()


async def test_a_user_with_no_name_can_start_a_run(monkeypatch):
    for name in ("LOGNAME", "USER", "LNAME", "USERNAME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(os, "getuid", lambda: 54_321)
    assert local_user().name == "terminal"
