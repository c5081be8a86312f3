"""The examples in the README and docs/python.md, run as they are printed."""

import asyncio
import re
import sys
import tomllib
from pathlib import Path

import cordbot
from cordbot.sandbox.script import Script, ask, call, complete, wait_for
from tests import processes

REPOSITORY = Path(__file__).parents[2]


def example(page):
    return re.search(r"```python\n(.*?)```", (REPOSITORY / page).read_text(), re.S)[1]


async def python(*arguments, typed=""):
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        sys.executable, *arguments, stdin=pipe, stdout=pipe, stderr=pipe
    )
    out, err = await process.communicate(typed.encode())
    return processes.Finished(process.returncode, out.decode(), err.decode())


async def test_the_readmes_program_dies_at_its_question_and_finishes_when_run_again(model):
    turns = [call("in_stock", product="tea"), (ask("How many weeks?"), wait_for()), complete({"tea": 17})]
    model.script = Script({"": turns})
    crashed = await python("-c", example("README.md"))
    assert crashed.status == 1 and "EOFError" in crashed.err
    done = await python("-c", example("README.md"), typed="Four weeks\n")
    assert (done.status, done.out, done.err) == (0, "How many weeks?\n> {'tea': 17}\n", "")
    assert len(model.requests) == 3 and "Four weeks" in model.requests[2].last_text


async def test_the_guides_program_orders_only_once_it_is_approved(model):
    model.script = Script(
        {"": [call("order", product="tea", units=20), complete({"units": 20, "why": "Low"})]}
    )
    done = await python("-c", example("docs/python.md"), typed="approve\n")
    assert (done.status, done.err) == (0, "")
    assert done.out.index('"units": 20') < done.out.index("Ordered 20 tea") < done.out.index("20 Low")


def test_the_guide_names_everything_that_is_exported():
    guide = (REPOSITORY / "docs/python.md").read_text()
    for name in cordbot.__all__:
        assert getattr(cordbot, name).__name__ == name and f"`{name}" in guide


async def test_importing_and_the_version_flag_load_nothing_slow():
    program = (
        "import atexit, sys, cordbot.interfaces.cli as cli;"
        "atexit.register(lambda: print({'anthropic', 'sqlalchemy', 'pydantic'} & set(sys.modules)));"
        "cli.app(['--version'])"
    )
    version = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]["version"]
    assert (await python("-c", program)).out == f"cordbot {version}\nset()\n"
