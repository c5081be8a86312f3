"""The official MCP client against `cordbot mcp`."""

import re
from contextlib import asynccontextmanager
from types import SimpleNamespace

from anyio.lowlevel import checkpoint
from mcp import Client, types
from mcp.server.stdio import stdio_server

from cordbot.agent.tools.tree_definitions import tree_tools
from cordbot.sandbox.script import Script, approval, ask, call, complete, spawn, wait_for
from tests.outside.conftest import report, texts
from tests.processes import cordbot, started
from tests.protocol.team import states


@asynccontextmanager
async def over_pipes(*arguments, env):
    """The SDK's stdio client would start a fresh process, as it does for the puppet's relay."""
    async with started("mcp", *arguments, env=env, stderr=None) as process:

        async def write(text):
            process.stdin.write(text.encode())

        lines = (line.decode() async for line in process.stdout)
        # The server's end of stdio frames messages just as the client's does.
        async with stdio_server(lines, SimpleNamespace(write=write, flush=checkpoint)) as (reading, writing):
            async with writing:
                yield reading, writing
            process.stdin.close()
        assert await process.wait() == 0


def connect(model, *arguments, env=None, **options):
    return Client(over_pipes(*arguments, env=model.env() | (env or {})), **options)


async def use(client, tool):
    result = await client.call_tool(tool.name, tool.input)
    return "Error: " * result.is_error + result.content[0].text


async def test_the_official_client_works_a_node_and_is_refused_a_sibling(puppet):
    calls = [call("stop", node="#1"), call("answer", node="#1", result="Yes"), call("read_node", node="#1")]
    root = [ask("Sibling?"), spawn("Worker"), wait_for(), report()]
    run = await puppet.run(
        {"Root": [root], "Worker": [[("@stdio", [*calls, complete("Worked.")]), report()]]}
    )

    tree = await run.until(lambda tree: 2 in tree.nodes and not tree[2].is_open and tree)
    assert (tree[2].result, states(tree)["Sibling?"]) == ("Worked.", "waiting")
    [start] = puppet.starts("Worker")
    assert [reply["isError"] for reply in start["replies"]] == [True, True, False, False]
    assert "descendant" in texts(start)[0]
    served = [{key: tool[key] for key in ("name", "description", "input_schema")} for tool in start["tools"]]
    assert served[: len(tree_tools())] == list(tree_tools())
    assert "read_file" in [tool["name"] for tool in served]


async def test_a_client_works_the_root_and_its_user_answers_in_a_form(model):
    model.script, shown = Script({"Draft": "Dear all.", "Send": "Sent."}), []

    async def person(_, form):
        shown.append(form.message)
        return types.ElicitResult(action="accept", content={"answer": "Approve"})

    async with connect(model, "Write to everyone", elicitation_callback=person) as client:
        assert {"read_task", "spawn", "read_file"} <= {
            tool.name for tool in (await client.list_tools()).tools
        }
        assert "<goal>Write to everyone</goal>" in await use(client, call("read_task"))
        await use(client, spawn("Draft"))
        await use(client, approval("May it go?", blocked_by=["#1"]))
        await use(client, spawn("Send", blocked_by=["#2"]))
        assert (await use(client, call("answer", node="#2", result="Approve"))).startswith("Error")

        assert "Sent." in await use(client, wait_for())
        assert len(shown) == 1
        assert "Dear all." in shown[0] and "May it go?" in shown[0]
        assert re.match(r"The run is over: complete\.\s+All done\.", await use(client, complete("All done.")))
        assert "was not made" in await use(client, spawn("More"))


async def test_more_forms_than_a_client_allows_in_one_call_go_on_in_the_next(model, tmp_path):
    (sheet := tmp_path / "q.csv").write_text("ID,Done\n" + "".join(f"Q{n},\n" for n in range(70)))
    rows = {"file": "q.csv", "show": ["ID"], "key": "ID", "owners": {"*": "ada"}}

    async def person(_, form):
        return types.ElicitResult(
            action="accept", content=dict.fromkeys(form.requested_schema["properties"], "Yes")
        )

    async with connect(model, "Check", f"--file={sheet}", elicitation_callback=person) as client:
        await use(client, ask("Done?", kind="form", fields=[{"label": "Done"}], sheet=rows))
        assert "more forms to fill in" in await use(client, wait_for())
        assert "70 of 70" in await use(client, wait_for())


async def test_an_older_client_gets_forms_too_and_keeps_the_root_after_a_retry(model):
    answers = [
        types.ElicitResult(action="cancel"),
        types.ElicitResult(action="accept", content={"answer": "Retry"}),
    ]

    async def person(*_):
        return answers.pop(0)

    options = {"mode": "legacy", "elicitation_callback": person, "env": {"CORD_MAX_TURNS": "3"}}
    async with connect(model, "Chat", "--wait", "0", **options) as client:
        for _ in range(3):
            await use(client, call("find_people", query="Ada"))
        assert "used all of its 3 turns" in await use(client, complete("Late."))
        await use(client, wait_for())
        assert "The run is over: complete" in await use(client, complete("In time."))
    assert (answers, model.requests) == ([], [])


async def test_without_forms_a_question_is_answered_at_the_terminal_and_the_client_comes_back(model):
    async with connect(model, "Pick a colour", "--wait", "0.1") as client:
        run = re.search(r"run (\w+)", client.instructions)[1]
        await use(client, ask("Which colour?"))
        await use(client, ask("Needless?"))
        for _ in range(2):
            assert f"cordbot run --resume {run}" in await use(client, wait_for())
        assert "Error" not in await use(client, call("stop", node="#2"))
        assert "Still waiting" in await use(client, wait_for())

    answered = await cordbot("run", "--resume", run, env=model.env(), typed="Teal\n")
    assert "cordbot mcp --resume" in " ".join(answered.err.split())

    async with connect(model, "--resume", run) as client:
        assert "Which colour?" in await use(client, call("read_task"))
        unseen = await use(client, complete("Red."))
        assert "was not made" in unseen and "Teal" in unseen
        assert "The run is over: complete" in await use(client, complete("Teal."))
    assert model.requests == []
