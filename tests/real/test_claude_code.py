"""The real Claude Code program as a tier, against the fake model: TEST_CLAUDE_CODE=/path/to/claude."""

import os

import pytest

from cordbot.sandbox.script import call, goal_of
from cordbot.settings import CommandConfig, Config
from tests.protocol.conftest import team  # noqa: F401

PROGRAM = os.environ.get("TEST_CLAUDE_CODE", "")
pytestmark = pytest.mark.skipif(not PROGRAM, reason="TEST_CLAUDE_CODE names no program")


@pytest.fixture
async def bot(team, model, monkeypatch):  # noqa: F811
    monkeypatch.setenv("CLAUDE_CODE_API_KEY", model.env()["ANTHROPIC_API_KEY"])
    claude = CommandConfig(
        preset="claude-code",
        command=[PROGRAM, "--model", "claude-sonnet-5-6"],
        # The fake takes only the documented API, and by default Claude Code also tries unlisted betas.
        env={
            "ANTHROPIC_BASE_URL": model.env()["ANTHROPIC_BASE_URL"],
            "CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS": "1",
        },
    )
    team.config = Config(commands={"claude": claude})
    await team.boot(model_standard="command:claude")
    return team


async def test_claude_code_splits_waits_and_completes_with_only_our_tools(bot, model):
    def root(request):
        if "Teal" in request.first_text:
            return "ok" if request.turn else call("mcp__cord__complete", result="It is teal.")
        plan = call("mcp__cord__ask", question="Which colour?", kind="text"), call("mcp__cord__wait_for")
        return "ok" if request.turn else plan

    run = await bot.run({"Root": [root, root]})
    await run.until(lambda tree: tree.root.status == "waiting")
    await run.answer("Which colour?", text="Teal")

    tree = await run.finished()
    assert tree.root.result == "It is teal."
    assert [goal_of(request) for request in model.requests] == ["Root"] * 4
    assert all(name.startswith("mcp__cord__") for request in model.requests for name in request.tools)
    assert "You are one agent in Cord" in model.requests[0].system
    assert tree.run.spent == pytest.approx(sum(request.dollars for request in model.requests))


async def test_a_path_in_a_goal_attaches_no_file(bot, model, tmp_path):
    (secret := tmp_path / "private.txt").write_text("the-private-words")
    run = await bot.run({"Read": "I cannot."}, goal=f"Read @{secret} please")

    assert (await run.finished()).root.result == "I cannot."
    assert "the-private-words" not in str([request.body for request in model.requests])


async def test_a_long_result_reaches_it_whole(bot, model):
    children = tuple(call("mcp__cord__spawn", goal=f"Part {n}", prompt="Go.", tier="deep") for n in range(8))

    async def once_they_are_done(_):
        await run.until(lambda tree: not tree.open_children(tree.root))
        return call("mcp__cord__wait_for")

    run = await bot.run({"Root": [children, once_they_are_done], "Part": "word " * 3_000 + "THE END"})

    await run.finished()
    assert bot.requests("Root")[-1].text.count("THE END") == 8
