"""Each feature through the interfaces that people and programs use, on a small and a large input.

A case prepares its input and yields the act to time. The fakes share this process, so their work counts too.
"""

import asyncio
import gc
import json
import time
from contextlib import asynccontextmanager, suppress
from email.message import EmailMessage
from functools import partial
from pathlib import Path

import aiohttp
import docx
import openpyxl
import psutil
from mcp import types

from bench.intake import drained, saying, warm_office
from bench.table import show
from bench.view_inputs import TEXTS, sentence, words
from cordbot import Cord
from cordbot.sandbox.model import Reply
from cordbot.sandbox.script import approval, ask, call, goal_of, spawn, wait_for
from cordbot.settings import Config, Settings
from cordbot.store import outbox, runs
from cordbot.tasks import in_background
from tests.documents.samples import image, saved
from tests.outside.test_mcp import connect, use
from tests.processes import cordbot
from tests.slack.test_http_api import Program

TICK_SECONDS = 0.002
PATIENCE_SECONDS = 120
FINAL = "run `"
KEEPS_WAITING = (wait_for(),) * 3
FIELDS = [{"label": "Answer", "options": ["Yes", "No"], "value": "Yes"}, {"label": "Why", "optional": True}]


def markdown(characters):
    return "\n\n".join(
        TEXTS[kind](characters // 4) for kind in ("prose", "a wide table", "deep lists", "links")
    )


def contract(clauses):
    document = docx.Document()
    last, style = document.add_paragraph(), document.styles["List Number"].style_id
    for _ in range(clauses):
        clause = last.insert_paragraph_before(words(20))
        clause._p.style, clause.add_run(words(3)).bold = style, True
    for row in document.add_table(clauses // 10, 4).rows:
        row.cells[0].text = words(5)
    return saved(document.save)


def workbook(rows, other_rows=0):
    book = openpyxl.Workbook()
    book.active.append(["ID", "Question", "Price", "Answer"])
    for n in range(2, rows + 2):
        book.active.append([f"Q{n}", words(25), n / 8])
        book.active.cell(n, 3).number_format = '#,##0.00 "€"'
        book.active.cell(n, 1).hyperlink = f"https://example.com/{n}"
    data = book.create_sheet("Data")
    for n in range(other_rows):
        data.append([n * column for column in range(10)])
    return saved(book.save)


def mail(rows):
    message = EmailMessage()
    cells = (f"<tr><td>{words(3)}</td><td><b>{words(8)}</b></td></tr>\n" for _ in range(rows))
    message.set_content(f"<table><tr><td rowspan=2>Offer</td></tr>{''.join(cells)}</table>", subtype="html")
    message.add_attachment(bytes(rows * 1_000), "application", "pdf", filename="offer.pdf")
    return message.as_bytes()


def people(office, number):
    added = [office.slack.add_user(f"person-{n}") for n in range(number)]
    office.eng.members.update(each.id for each in added)
    office.slack.add_group("crew", added)
    return added


def questions(number, **fields):
    return [ask(f"Is {words(12)} right?", "Yes", "No", **fields) for _ in range(number)]


def poll(voters, **fields):
    return questions(1, assignees=voters, quorum="all", **fields)


def rows_of(file, owner):
    sheet = {"file": file, "show": ["Question"], "key": "ID", "owners": {"*": owner}}
    return ask("Please check these.", kind="form", fields=FIELDS, sheet=sheet)


def plan(office, *calls, then=()):
    """Scripts the goal "Plan". The fast tier takes a reply for a question back if it ends like one."""

    def others(request):
        if goal_of(request):
            return Reply(sentence(2_000), thinking=False)
        if request.tools == ["Explanation"]:
            return call("Explanation", text="It means per month.")
        intent = "question" if json.loads(request.first_text)["reply"].endswith("?") else "answer"
        return call("ReplyMeaning", intent=intent, questions=[1], options=["Yes"])

    office.model.script.default = others
    office.model.script.by_goal["Plan"] = [(*calls, wait_for()), *then]


async def started(office, *calls, then=(), files=None, button="Yes"):
    """Returns the run's first message and its first question, once all is delivered."""
    plan(office, *calls, then=then)
    root = await office.slack.say(office.requester, office.eng, "@cord Plan with @crew", files=files)
    await office.model.until(lambda: sent(office, button, 0) or office.clock.advance(1), PATIENCE_SECONDS)
    await drained(office, outbox.pending_channels)
    return root, office.replies(root, button=button)[0]


def sent(office, text, since):
    return any(text in json.dumps(each.args, ensure_ascii=False) for each in office.slack.calls[since:])


def shows(office, text, act, *arguments, **options):
    """Returns an act that lasts until Cord sends that text to Slack."""

    async def timed():
        seen = len(office.slack.calls)
        await act(*arguments, **options)
        while not sent(office, text, seen):
            seen = len(office.slack.calls)
            await office.slack.until(lambda seen=seen: office.slack.calls[seen:], PATIENCE_SECONDS)

    return timed


def reaches(office, goal, act, *arguments):
    """Returns an act that lasts until that agent is next called."""

    async def timed():
        seen, requests = len(office.model.requests), office.model.requests
        await act(*arguments)
        await office.model.until(lambda: any(goal_of(each).startswith(goal) for each in requests[seen:]))

    return timed


async def pasted_table(office, rows):
    table = [[words(2) for _ in range(20)] for _ in range(rows)]
    say = partial(office.slack.say, table=table)
    yield reaches(office, "Hold", say, office.requester, office.eng, "@cord Hold on")


async def alerts_and_forwards(office, number):
    slack, app = office.slack, office.slack.add_user("pager", bot=True)
    root = slack.store(office.eng, office.sre.id, text="The site is down")
    for n in range(number // 2):
        fields = [{"type": "mrkdwn", "text": f"*{words(1)}* <https://example.com/{n}|{words(3)}>"}] * 10
        blocks = [{"type": "section", "fields": fields}] * 5
        alert = await slack.alert(app, office.eng, blocks=blocks, thread_ts=root.ts)
        await slack.forward(office.legal, alert, office.eng, words(9), root.ts)
    yield await saying(office, "Hold on", root.ts)


async def long_answer(office, characters):
    office.model.script.by_goal["Write"] = Reply(markdown(characters), thinking=False)
    yield shows(office, FINAL, office.slack.command, office.requester, office.eng, "Write")


async def attached(name, make, office, size):
    office.model.script.by_goal["Read"] = call("read_file", name=name)
    say = office.slack.say
    yield shows(office, FINAL, say, office.requester, office.eng, "@cord Read", files={name: make(size)})
    assert not office.model.requests[-1].tool_results[0].is_error


async def screenshots_and_logs(office, number):
    files = {f"{n}.txt": sentence(9_000).encode() for n in range(number // 2)}
    files |= {f"{n}.png": image((1_200, 800 + n)) for n in range(number // 2)}
    yield reaches(
        office, "Hold", partial(office.slack.say, files=files), office.requester, office.eng, "@cord Hold on"
    )


async def reply_among_questions(office, number):
    mine = questions(1, assignees=[office.sre.id])
    root, _ = await started(office, *mine, *questions(number - 1, assignees=[office.legal.id]))
    yield shows(office, "counts as your", office.slack.say, office.sre, office.eng, "Sure", root.ts)


async def reply_among_assignees(office, number):
    *others, second_last, _ = people(office, number)
    root, question = await started(office, *poll([*office.slack.groups]))
    await voted(office, question, others)
    yield shows(office, "counts as your", office.slack.say, second_last, office.eng, "Sure", root.ts)


async def voted(office, question, voters):
    for voter in voters:
        office.clock.advance(0.1)
        assert (await office.slack.click(voter, question, "Yes")).ok


async def last_vote(visibility, office, number):
    *others, last = people(office, number)
    _, question = await started(office, *poll([*office.slack.groups], visibility=visibility))
    await voted(office, question, others)
    yield shows(office, FINAL, office.slack.click, last, question, "Yes")


async def question_back(office, inputs):
    work = [spawn(f"Part {n}", label=f"p{n}") for n in range(inputs)]
    asked = questions(1, assignees=[office.sre.id], blocked_by=[f"p{n}" for n in range(inputs)])
    root, _ = await started(office, *work, *asked)
    yield shows(office, "per month", office.slack.say, office.sre, office.eng, "Per what?", root.ts)


async def form(office, number):
    fields = [{"label": f"{n} {words(20)}", "value": words(30)} for n in range(number)]
    _, question = await started(office, ask("Well?", kind="form", fields=fields), button="Fill in")
    yield shows(office, FINAL, office.fill, office.requester, question, "Fill in", {})


async def split_sheet(office, rows):
    plan(office, rows_of("q.xlsx", office.sre.id))
    say, files = office.slack.say, {"q.xlsx": workbook(rows, other_rows=25 * rows)}
    yield shows(office, "Review my rows", say, office.requester, office.eng, "@cord Plan", files=files)


async def sheet_under_review(office, file):
    asked = rows_of("q.xlsx", office.sre.id)
    _, question = await started(office, asked, files={"q.xlsx": file}, button="Review my rows")
    return question


async def page_of_rows(office, rows):
    question = await sheet_under_review(office, workbook(rows))
    yield partial(office.fill, office.sre, question, "Review my rows", {})


async def filled_sheet(office, rows):
    question = await sheet_under_review(office, workbook(rows, other_rows=25 * rows))
    await office.fill(office.sre, question, "Review my rows", {})
    for _ in range(rows // 10 - 2):
        await office.slack.submit(office.sre)
    yield shows(office, "(filled in)", office.slack.submit, office.sre)


async def revised_draft(office, characters):
    first, second = (TEXTS["prose"](characters)[:characters] for _ in range(2))
    revise = call("modify", node="#1", draft=first[: characters // 2] + second[characters // 2 :]), wait_for()
    _, question = await started(office, approval("Send?", draft=first), then=[revise], button="Approve")
    change = "Request changes", {"What should change?": "The end."}
    yield shows(office, "Changed since", office.fill, office.requester, question, *change)


async def tree(office, nodes, then=KEEPS_WAITING, is_worked=True):
    """A question, the steps that rest on its answer, and a last question that rests on them."""
    steps = [spawn(f"Part {n}", blocked_by=["#1"]) for n in range(nodes - 3)]
    last = ask(
        "Anything else?", assignees=[office.sre.id], blocked_by=[f"#{n + 2}" for n in range(len(steps))]
    )
    root, first = await started(office, *questions(1), *steps, last, then=then)
    if is_worked:
        await office.slack.click(office.requester, first, "Yes")
        await office.reply(root, "Anything else?", "Answer", hurry=5)
    return root, first


async def newest_run(office):
    return (await office.database.read(runs.newest))[0].id


async def note_and_modify(office, nodes):
    root, _ = await tree(office, nodes, then=[(call("modify", node="#2", prompt="In euros."), wait_for())])
    yield reaches(office, "Part", office.slack.say, office.requester, office.eng, "@cord In euros", root.ts)


async def change_answer(office, nodes):
    _, first = await tree(office, nodes)
    yield reaches(
        office, "Part", office.fill, office.requester, first, "Change answer", {"Your choice": "No"}
    )


async def wrap_up(office, nodes):
    root, first = await tree(office, nodes, then=(), is_worked=False)
    await office.engine.change(await newest_run(office), lambda tree: tree.change_run(budget=0.004 * nodes))
    await office.slack.click(office.requester, first, "Yes")
    asked = await office.reply(root, button="Wrap up", hurry=5)
    yield shows(office, FINAL, office.slack.click, office.requester, asked, "Wrap up")


async def delete(office, nodes):
    await tree(office, nodes)
    yield partial(command, office, "delete", await newest_run(office))


async def away(office, number):
    await started(office, *questions(number, assignees=[office.sre.id]))
    await office.slack.command(office.sre, office.eng, f"away until 30 March, ask {office.legal.mention}")
    offer = await office.told(office.sre, "30 March")
    yield shows(office, office.legal.mention, office.slack.click, office.sre, offer, "Questions only")


async def hand_over_rows(office, rows):
    question = await sheet_under_review(office, workbook(rows))
    yield shows(office, office.legal.mention, office.slack.pick, office.sre, question, office.legal)


async def command(office, *arguments, typed=""):
    done = await cordbot(*arguments, env=local_settings(office), typed=typed)
    assert done.status == 0, done.err


def local_settings(office):
    given = {name.upper(): str(value) for name, value in office.settings.items() if name != "_env_file"}
    return office.model.env() | given


def owed(kind, office, number):
    """Returns the root's calls and the files of a local run that needs this many answers."""
    if kind == "questions":
        return questions(number), []
    if kind == "votes":
        return poll([f"person-{n}" for n in range(number)]), []
    path = Path(office.settings["CORD_DATABASE_URL"].removeprefix("sqlite:///")).with_name("q.xlsx")
    path.write_bytes(workbook(number))
    return [rows_of(path.name, "ada")], [path]


async def at_the_terminal(kind, office, number):
    calls, files = owed(kind, office, number)
    plan(office, *calls)
    typed = ("\n\n" if files else "Yes\n") * number
    yield partial(command, office, "run", "Plan", *(f"--file={each}" for each in files), typed=typed)


async def from_python(kind, office, number):
    calls, files = owed(kind, office, number)
    plan(office, *calls)
    settings = Settings(
        _env_file=None, **{name.lower(): each for name, each in local_settings(office).items()}
    )

    async def act():
        run = await cord.start("Plan", files=files)
        async for question in run.questions():
            await (
                question.confirm({row.name: {} for row in question.rows}) if files else question.answer("1")
            )
        await run.result()

    async with Cord(settings=settings, config=Config()) as cord:
        yield act


async def over_mcp(kind, office, number):
    calls, files = owed(kind, office, number)

    async def person(_, form):
        fields = form.requested_schema["properties"]
        content = {name: each.get("default", "Yes") for name, each in fields.items()}
        return types.ElicitResult(action="accept", content=content)

    async def act():
        for each in calls:
            await use(client, each)
        while "Call wait_for again" in await use(client, wait_for()):
            pass
        assert "over: complete" in await use(client, call("complete", result="Done."))

    arguments = "Plan", *(f"--file={each}" for each in files)
    async with connect(
        office.model, *arguments, env=local_settings(office), elicitation_callback=person
    ) as client:
        yield act


async def over_http(office, size):
    plan(office, *(spawn(f"Part {n}") for n in range(size - 1)))
    files = [{"name": "notes.txt", "text": sentence(10_000 * size)}]

    async def act():
        assert (await program.state(await program.start(goal="Plan", files=files), wait=60))["finished"]

    async with aiohttp.ClientSession() as session:
        await (program := Program(office, session)).sign_in()
        yield act


# What is timed and what is counted, the case, and its small and large size.
CASES = {
    "Slack: a pasted table, to the agent (rows)": (pasted_table, 2, 100),
    "Slack: a thread of Block Kit and forwards, to the agent (messages)": (alerts_and_forwards, 4, 400),
    "Slack: a Markdown answer, to the final (characters)": (long_answer, 2_000, 200_000),
    "Slack: a Word file, to the final (clauses)": (partial(attached, "a.docx", contract), 50, 5_000),
    "Slack: an Excel file, to the final (rows)": (partial(attached, "a.xlsx", workbook), 50, 5_000),
    "Slack: an e-mail, to the final (rows of HTML)": (partial(attached, "a.eml", mail), 50, 5_000),
    "Slack: screenshots and logs, to the agent (files)": (screenshots_and_logs, 2, 20),
    "Slack: a typed reply, until it counts (open questions)": (reply_among_questions, 2, 199),
    "Slack: a typed reply, until it counts (assignees)": (reply_among_assignees, 5, 500),
    "Slack: a question back, to its answer (results behind it)": (question_back, 2, 198),
    "Slack: a poll's last vote, to the final (voters)": (partial(last_vote, "open"), 5, 500),
    "Slack: an anonymous poll's last vote, to the final (voters)": (partial(last_vote, "anonymous"), 5, 500),
    "Slack: a form opened and sent, to the final (fields)": (form, 2, 80),
    "Slack: a workbook, to its question (rows)": (split_sheet, 20, 1_000),
    "Slack: ten rows opened and confirmed (rows)": (page_of_rows, 20, 1_000),
    "Slack: rows handed over, to the mention (rows)": (hand_over_rows, 20, 1_000),
    "Slack: the last rows, to the filled-in workbook (rows)": (filled_sheet, 20, 1_000),
    "Slack: Request changes, to the revised draft (characters)": (revised_draft, 400, 40_000),
    "Slack: a note and `modify`, to the redone step (nodes)": (note_and_modify, 5, 200),
    "Slack: Change answer, to the first redone step (nodes)": (change_answer, 5, 200),
    "Slack: Wrap up, to the final (nodes)": (wrap_up, 10, 200),
    "Slack: away, to the delegate's first mention (open questions)": (away, 2, 199),
    "`cordbot delete` (nodes)": (delete, 5, 200),
    **{
        f"{name}: a whole run and all its answers ({kind})": (partial(case, kind), *sizes)
        for name, case in (("`cordbot run`", at_the_terminal), ("Python", from_python), ("MCP", over_mcp))
        for kind, *sizes in (("questions", 2, 199), ("votes", 5, 500), ("rows", 10, 1_000))
    },
    "HTTP: a whole run with a file, and its state (nodes)": (over_http, 2, 200),
}


def cpu_seconds():
    """Includes the processes that this one has started: converters, and `cordbot` as a command."""
    me = psutil.Process()
    seconds = time.process_time() + sum(me.cpu_times()[2:4])
    for child in me.children(recursive=True):
        with suppress(psutil.Error):
            seconds += sum(child.cpu_times()[:4])
    return seconds


async def watch_the_loop(stalls):
    """A stall is in CPU time, so that other work on the machine does not count."""
    while True:
        began = time.thread_time()
        await asyncio.sleep(TICK_SECONDS)
        stalls.append(time.thread_time() - began)


async def measure(case, size):
    """Returns milliseconds of waiting and of CPU, the longest stall, and the number of calls to Slack."""
    async with warm_office() as office, asynccontextmanager(case)(office, size) as act:
        await drained(office)
        await drained(office, outbox.pending_channels)
        office.clock.advance(61)  # Preparing has used some of Slack's allowances.
        gc.collect()
        stalls, calls, cpu = [0.0], len(office.slack.calls), cpu_seconds()
        async with in_background(watch_the_loop(stalls)):
            await asyncio.sleep(0)
            began = time.perf_counter()
            await act()
            waited, calls = time.perf_counter() - began, len(office.slack.calls) - calls
            await asyncio.sleep(2 * TICK_SECONDS)
        return 1_000 * waited, 1_000 * (cpu_seconds() - cpu), 1_000 * max(stalls), calls


async def features():
    await cordbot("--version", env={})  # This starts the server that commands are forked from.
    rows = []
    for name, (case, small, large) in CASES.items():
        (waited, cpu, _, calls), at_large = await measure(case, small), await measure(case, large)
        growth = at_large[1] / cpu, large // small
        rows.append(
            [
                name,
                f"{small:,} / {large:,}",
                waited,
                at_large[0],
                *growth,
                at_large[2],
                f"{calls} / {at_large[3]}",
            ]
        )
    columns = (
        "ms, small",
        "ms, large",
        "CPU grew ×",
        "size grew ×",
        "longest stall, ms (≤ 250)",
        "Slack calls",
    )
    show("Features, through each interface", ("feature", "sizes", *columns), rows)
