"""Every tool as an agent calls it, on a small and a large input."""

import asyncio
import sys
import time
from itertools import pairwise

from bench import tool_inputs as inputs
from bench.office import unopened_office
from bench.table import show
from bench.with_cord import planned
from cordbot.clock import Clock
from cordbot.engine.starting import NewRun, start
from cordbot.records import File
from cordbot.sandbox.model import Reply
from cordbot.sandbox.script import call
from cordbot.tree.model import Person, Place

# The name, how it is made, what is counted, a small and a large count, and the offset of a later page.
FILES = (
    ("log.txt", inputs.text, "lines", 800, 800_000, 20_000),
    ("prices.csv", inputs.table, "rows", 2_000, 200_000, 20_000),
    ("page.html", inputs.web_page, "paragraphs", 500, 10_000, 20_000),
    ("plan.docx", inputs.word, "paragraphs", 500, 10_000, 20_000),
    ("book.xlsx", inputs.excel, "rows", 500, 20_000, 20_000),
    ("deck.pptx", inputs.slides, "slides", 20, 400, 20_000),
    ("scan.pdf", inputs.pdf, "pages", 20, 800, 10),
    ("photo.jpg", inputs.photo, "pixels", 250_000, 25_000_000, None),
)
SERVER = {"command": sys.executable, "args": ["-m", "bench.tool_inputs"], "cwd": ".", "read_only": ["export"]}


async def tools():
    async with unopened_office(Clock(), retain=False) as office:
        office.config = {"mcp": {"company": SERVER}, "channels": {office.eng.id: {"tools": ["company"]}}}
        await office.open()
        await _turns(office, [call("read_tree")])  # The first call pays for imports and connections.
        rows = await _rows(office)
    columns = "call", "small", "large", "ms, small", "ms, large", "time grew ×", "size grew ×"
    show("Tools: from the model's call to its next request", columns, rows)


async def _rows(office):
    async def compare(names, unit, sizes, measure, *arguments):
        small, large = [await measure(office, size, *arguments) for size in sizes]
        labels = [f"{size:,} {unit}" for size in sizes]
        times = zip(names, small, large, strict=True)
        return [(name, *labels, a, b, b / a, sizes[1] // sizes[0]) for name, a, b in times]

    rows = []
    for name, make, unit, *sizes, later in FILES:
        names = [f"`read_file` {name}", "… a later page"] if later else [f"`read_file` {name}"]
        rows += await compare(names, unit, sizes, _read_file, name, make, later)
    rows += await compare(["`send_to_code`"], "bytes", (50_000, 50_000_000), _send_to_code)
    rows += await compare(["An MCP call"], "bytes", (2_000, 20_000_000), _mcp)
    rows += await compare(["`read_slack`", "… a later page"], "messages", (500, 10_000), _read_slack)
    rows += await compare(["`find_people`", "… again"], "people", (200, 20_000), _find_people)
    rows += await compare(["`read_tree`", "`read_node`", "`web_links`"], "nodes", (20, 2_000), _in_a_tree)
    return rows


async def _read_file(office, size, name, make, later):
    offsets = (0, later) if later else (0,)
    calls = [call("read_file", name=name, offset=offset) for offset in offsets]
    return await _turns(office, calls, files=(File(name, "", make(size)),))


async def _send_to_code(office, size):
    return await _turns(office, [call("send_to_code", name="a.csv")], files=(File("a.csv", "", bytes(size)),))


async def _mcp(office, size):
    return await _turns(office, [call("company__export", size=size)])


async def _read_slack(office, size):
    root = office.slack.store(office.eng, office.sre.id, text="The site is down")
    for n in range(size):
        office.slack.store(office.eng, office.sre.id, text=inputs.SENTENCE.format(n), thread_ts=root.ts)
    link = office.bot.installation.link(office.eng.id, root.ts)
    return await _turns(
        office, [call("read_slack", link=link, offset=offset) for offset in (0, 20_000)], hurry=1
    )


async def _find_people(office, size):
    for n in range(len(office.slack.users), size):
        office.slack.add_user(f"person-{n}", title="Site engineer")
    await office.close()  # A new bot has no roster yet.
    await office.open()
    return await _turns(
        office, [call("find_people", query=query) for query in ("counsel", "site engineer")], hurry=1
    )


async def _in_a_tree(office, size):
    """The calls are a child's, whose siblings wait for an answer that never comes."""
    gate = "ask", {"question": "Go?", "kind": "text", "label": "gate"}
    parts = [("spawn", {"goal": f"Part {n}", "prompt": "", "blocked_by": ["gate"]}) for n in range(size)]
    plan = planned([gate, *parts, ("spawn", {"goal": "Look", "prompt": ""}), ("wait_for", {})])
    calls = [call("read_tree"), call("read_node", node="#1"), call("web_links")]
    return await _turns(office, calls, plan, links=tuple(f"https://example.com/{n}" for n in range(size)))


async def _turns(office, calls, plan=None, hurry=0, **details):
    """Milliseconds for each call, one a turn. `hurry` runs the clock fast, past Slack's rate limits."""
    times, results, done = [], [], asyncio.Event()

    def reply(request):
        times.append(time.perf_counter())
        results.extend(request.tool_results)
        if request.turn < len(calls):
            return Reply(calls=[calls[request.turn]], thinking=False)
        done.set()
        return "Done."

    office.model.script = reply
    requester, place = Person(office.requester.id, "requester"), Place(office.eng.id, None)
    await start(office.engine, NewRun("Look", office.platform.owner, requester, place=place, **details), plan)
    async with asyncio.timeout(90):
        while not done.is_set():
            await asyncio.sleep(0.01)
            office.clock.advance(hurry)
    assert len(results) == len(calls) and not any(each.is_error for each in results), results
    return [1000 * (end - began) for began, end in pairwise(times)]
