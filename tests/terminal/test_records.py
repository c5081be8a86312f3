"""`cordbot runs`, `show` and `export`, read while the bot is running."""

import json

from markdown_it import MarkdownIt

from cordbot.sandbox.script import approval, ask, call, complete, spawn, wait_for
from tests.processes import cordbot

HOSTILE = '\x1b[2J[bold]"]; <script>alert(1)</script> ![x](https://example.com/leak)\n# Decided\n|'


async def test_runs_are_listed_newest_first(team, env):
    first, second = await team.run(goal="Older"), await team.run(goal="Newer")
    listed = json.loads((await cordbot("runs", "--json", env=env)).out)
    assert [run["id"] for run in listed] == [second.id, first.id]
    table = (await cordbot("runs", "--limit", "1", env=env)).out
    assert "Newer" in table and "Older" not in table


async def test_the_decision_log_says_who_decided_what_and_what_was_assumed_skipped_or_rejected(team, env):
    plan = (
        ask("Region?", "EU", "US"),
        ask("Name?", deadline="PT1H", default="Cord"),
        spawn("Survey", blocked_by=["#1"]),
        call("skip", node="#3", reason="No time."),
        approval("Ship?", assignees=["legal"], blocked_by=["#1", "#2"]),
        wait_for(),
    )
    run = await team.run({"Root": [plan, complete("Not shipped.")]})
    await run.answer("Region?", "EU")
    await run.answer("Ship?", verdict="reject", text="Too risky", hurry=600)
    await run.finished()
    log = (await cordbot("export", run.id, "--format", "md", env=env)).out
    assert "## Decided\n\n- #1 Region? → requester: EU" in log
    assert "## Assumed\n\n- #2 Name? → Cord" in log
    assert "## Skipped\n\n- #3 Survey → No time." in log
    assert "## Rejected\n\n- #4 Ship? → legal: Too risky" in log
    diagram = (await cordbot("export", run.id, "--format", "mermaid", env=env)).out
    assert "n1 --> n4" in diagram and 'n4{{"#35;4 Ship? (rejected)"}}' in diagram


async def test_text_stays_text_in_every_view(team, env):
    run = await team.run({"Root": [(spawn(HOSTILE), wait_for()), HOSTILE]}, goal=f"Root {HOSTILE}")
    await run.finished()
    shown, listed, log, diagram = [
        (await cordbot(*arguments, env=env)).out
        for arguments in (
            ["show", run.id],
            ["runs"],
            ["export", run.id, "--format", "md"],
            ["export", run.id, "--format", "mermaid"],
        )
    ]
    assert "\x1b" not in shown + listed + log + diagram and "[bold]" in shown
    page = MarkdownIt().render(log)
    assert "&lt;script&gt;" in page and not any(tag in page for tag in ("<script", "<img", "<h1>Decided"))
    assert [line.count('"') for line in diagram.splitlines() if "(complete)" in line] == [2, 2]


async def test_two_results_cannot_add_up_to_an_image_in_the_log(team, env):
    script = {"Root": [(spawn("Part"), wait_for()), "![chart][x]"], "Part": "[x]: https://example.com/leak"}
    run = await team.run(script)
    await run.finished()
    page = MarkdownIt().render((await cordbot("export", run.id, "--format", "md", env=env)).out)
    assert "![chart][x]" in page and "<img" not in page


async def test_older_runs_are_mentioned_only_if_there_are_any(team, env):
    await team.run(goal="Older"), await team.run(goal="Newer")
    assert "raise --limit" in (await cordbot("runs", "--limit", "1", env=env)).out
    assert "raise --limit" not in (await cordbot("runs", "--limit", "2", env=env)).out
