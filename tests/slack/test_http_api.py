"""The HTTP API, used by a program while people press buttons in Slack."""

import asyncio
import base64
import os
import re
import shutil
from pathlib import Path

import aiohttp
import jsonschema
import pytest

from cordbot.sandbox.script import ask, call, complete, spawn, wait_for
from cordbot.services.access import Actor
from cordbot.services.api_tokens import ApiTokens
from cordbot.services.runs import NodeRef
from tests.processes import cordbot
from tests.slack.times import settle

DOCS = Path(__file__).parents[2] / "docs" / "http.md"


class Program:
    def __init__(self, office, session):
        self.office, self.session, self.token = office, session, None

    async def sign_in(self, name="ci", channel=None):
        office = self.office
        await office.open()
        channels = [(channel or office.eng).id]
        self.token = await ApiTokens(office.database).create(name, office.requester.id, channels, 0)

    async def send(self, method, path, headers=None, **more):
        headers = ({"Authorization": f"Bearer {self.token}"} if self.token else {}) | (headers or {})
        url = f"http://127.0.0.1:{self.office.port}{path}"
        async with self.session.request(method, url, headers=headers, **more) as response:
            is_json = response.content_type == "application/json"
            return response.status, await (response.json() if is_json else response.read())

    async def post(self, headers=None, **body):
        return await self.send("POST", "/api/runs", headers, json={"channel": self.office.eng.id} | body)

    async def start(self, **body):
        status, started = await self.post(**body)
        assert status == 201, started
        return f"/api/runs/{started['id']}"

    async def state(self, run, wait=0):
        status, state = await self.send("GET", f"{run}?wait={wait}")
        assert status == 200, state
        return state


@pytest.fixture
async def program(office):
    async with aiohttp.ClientSession() as session:
        yield Program(office, session)


async def approval_in(office, text="asks for your approval"):
    card = await office.until(lambda: office.slack.messages(office.eng)[-1:], first=True, hurry=0.1)
    return await office.reply(card, text, "Approve", hurry=0.1)


@pytest.mark.skipif(not (shutil.which("curl") and shutil.which("jq")), reason="curl and jq")
@pytest.mark.parametrize("second_press", ["Approve", "Reject"])
async def test_the_documented_script_deploys_only_after_two_approvals(
    office, slack, program, tmp_path, second_press
):
    await office.open({"Release 1.2": [complete('Low risk. {"verdict": "approved"}')]})
    await program.sign_in()
    (tmp_path / "gate.sh").write_text(re.search(r"```sh\n(#!/bin/sh.*?)```", DOCS.read_text(), re.DOTALL)[1])
    (tmp_path / "CHANGES.txt").write_text('Faster "search".\n')
    (tmp_path / "deploy").write_text('#!/bin/sh\necho "deployed $1"\n')
    (tmp_path / "deploy").chmod(0o755)
    env = {
        "PATH": os.environ["PATH"],
        "API_URL": f"http://127.0.0.1:{office.port}",
        "API_TOKEN": program.token,
        "VERSION": "1.2",
        "CHANNEL": office.eng.id,
        "APPROVERS": f"{office.sre.id} {office.legal.id} {office.admin.id}",
    }
    pipe = asyncio.subprocess.PIPE
    script = await asyncio.create_subprocess_exec(
        "sh", "gate.sh", cwd=tmp_path, env=env, stdout=pipe, stderr=pipe
    )
    try:
        asked = await approval_in(office)
        assert "Release 1.2" in asked.plain and "Low risk" in asked.plain
        for person in (office.requester, office.sre, office.sre):
            await slack.click(person, asked, "Approve")
        await office.shows(asked, "1 of 2 approvals", hurry=0.1)
        assert script.returncode is None
        if second_press == "Approve":
            await slack.click(office.legal, asked, "Approve")
        else:
            await office.fill(office.legal, asked, "Reject", {"Why?": "Freeze"})
        printed = await script.communicate()
    finally:
        if script.returncode is None:
            script.kill()
    went_on = (0, b"deployed 1.2\n", b"")
    assert (script.returncode, *printed) == (
        went_on if second_press == "Approve" else (1, b"", b"Not deploying: rejected\n")
    )
    assert "CHANGES.txt" in office.model.requests[0].text


async def test_a_note_voids_the_approvals_so_far_and_a_stopped_run_is_never_approved(office, slack, program):
    await office.open({"Check": [complete("First look."), complete("Second look.")]})
    await program.sign_in()
    run = await program.start(goal="Check it", approvers=[office.sre.id, office.legal.id])
    first = (await approval_in(office)).snapshot()
    await slack.click(office.sre, first, "Approve")
    await office.close()
    await office.open()
    assert [each["name"] for each in (await program.state(run))["approvals"]] == ["sre-lead"]

    assert (await program.send("POST", f"{run}/notes", json={"text": "One more commit"}))[0] == 204
    second = await approval_in(office, "Second look.")
    await slack.click(office.legal, first, "Approve")
    await slack.click(office.legal, second, "Approve")
    state = await program.state(run)
    assert (state["verdict"], [each["name"] for each in state["approvals"]]) == ("pending", ["legal"])

    for _ in range(2):
        assert (await program.send("POST", f"{run}/stop"))[0] == 204
    await slack.click(office.sre, second, "Approve")
    state = await program.state(run)
    assert (state["status"], state["verdict"]) == ("stopped", "undecided")
    assert (await program.send("POST", f"{run}/notes", json={"text": "Late"}))[0] == 409


async def test_a_playbook_runs_once_for_a_key_and_its_typed_result_fits_the_openapi_document(
    office, slack, program
):
    await office.open({"Count tickets": [call("complete", result={"count": 3}, files=["a.txt"])]})
    await program.sign_in()
    await slack.command(office.requester, office.eng, "save playbook Tally: Count {what} for @legal")
    await settle(office)
    body = {
        "playbook": "tally",
        "values": {"What": "tickets"},
        "budget": 2,
        "files": [{"name": "a.txt", "base64": base64.b64encode(b"one?>>two").decode()}],
        "result_schema": {"$ref": "#/$defs/a", "$defs": {"a": {"required": ["count"], "items": True}}},
    }
    key = {"Idempotency-Key": "one"}
    (run,) = set(await asyncio.gather(*(program.start(headers=key, **body) for _ in range(3))))
    assert (await program.post(key, **body | {"budget": 3}))[0] == 409
    assert (await program.post(**body | {"values": {}}))[1]["field"] == "values"

    state = await program.state(run, wait=30)
    assert (state["finished"], state["result"], state["budget"], state["verdict"]) == (
        True,
        {"count": 3},
        2,
        None,
    )
    assert f"legal (id {office.legal.id})" in office.model.requests[0].text
    assert await program.send("GET", f"{run}/files/a.txt") == (200, b"one?>>two")
    _, document = await program.send("GET", "/api/openapi.json")
    assert set(document["paths"]) == {
        "/api/runs",
        *(f"/api/runs/{{id}}{rest}" for rest in ("", "/files/{name}", "/stop", "/notes")),
    }
    for name, value in {"RunState": state, "StartRun": body | {"channel": "C1"}}.items():
        jsonschema.validate(value, document | {"$ref": f"#/components/schemas/{name}"})


async def test_a_token_reaches_only_its_own_runs_while_its_person_may(office, slack, program):
    board = slack.add_channel("board", [office.requester, office.sre, slack.bot], private=True)
    poll = ask(
        "Merge?", assignees=[office.sre.id, office.requester.id], quorum="all", visibility="after_close"
    )
    await office.open({"Poll": [(poll, wait_for())]})
    assert (await program.send("GET", "/api/openapi.json"))[0] == 401
    await program.sign_in(channel=board)
    assert (await program.post(goal="Poll"))[0] == 403
    run, own = await program.start(goal="Poll", channel=board.id), program.token
    card = await office.until(lambda: slack.messages(board), first=True)
    await office.fill(
        office.sre, await office.reply(card, "Merge?", "Answer"), "Answer", {"Your answer": "Never"}
    )
    assert "Never" not in str(await program.state(run, wait=0.01))
    assert (await program.send("GET", "/metrics", {"X-Forwarded-For": "203.0.113.7"}))[0] == 403

    await program.sign_in("other", board)
    for method, path in (("GET", run), ("POST", f"{run}/stop"), ("GET", f"{run}/files/a"), ("GET", "/api/x")):
        assert (await program.send(method, path))[0] == 404
    program.token = own
    for _ in range(10):
        await program.state(run)
    for change in ("guest", "deleted"):
        setattr(office.requester, change, True)
        assert (await program.send("GET", run))[0] == 403
        setattr(office.requester, change, False)
        assert (await program.send("GET", run))[0] == 200
    board.members.remove(office.requester.id)
    office.clock.advance(5)
    for method, path in (("GET", run), ("POST", f"{run}/stop"), ("GET", f"{run}/files/a")):
        assert (await program.send(method, path))[0] == 403
    assert (await program.post(goal="Poll", channel=board.id))[0] == 403


async def test_a_bad_large_or_hasty_request_is_refused_and_starts_nothing(office, slack, program):
    office.settings["CORD_MAX_RUNS_PER_MINUTE"] = "1"
    guest = slack.add_user("guest", guest=True)
    await program.sign_in()
    for token in ("", "Bearer", "Bearer cord_wrong", f"Basic {program.token}"):
        assert (await program.post({"Authorization": token}, goal="Go"))[0] == 401
    nested = {}
    for _ in range(190):
        nested = {"not": nested}
    for field, body in [
        ("result_schema", {"result_schema": nested}),
        ("result_schema", {"result_schema": {"items": {"$ref": "#/$defs/none"}}}),
        ("result_schema", {"result_schema": {"properties": {"a": {"pattern": "(?=a)"}}}}),
        ("body", dict.fromkeys(map(str, range(20_000)), 0)),
        ("k" * 255, {"k" * 10_000: 0}),
        ("goal", {"goal": " "}),
        ("goal", {"goal": "a\0b"}),
        ("gaol", {"gaol": "Go"}),
        ("budget", {"budget": "5"}),
        ("playbook", {"playbook": "None such"}),
        ("files.0", {"files": [{"name": "a"}]}),
        ("files.0.base64", {"files": [{"name": "a", "base64": "!"}]}),
        ("result_schema", {"result_schema": {"type": "thing"}}),
        ("approvers", {"approvers": [office.sre.id] * 2}),
        ("approvers", {"approvers": [guest.id]}),
        ("quorum", {"approvers": [office.sre.id], "quorum": 2}),
    ]:
        status, problem = await program.post(**{"goal": "Go"} | body)
        assert (status, problem["field"]) == (422, field)
    for data in (b"{", b"\xff", b"[" * 100_000):
        status, problem = await program.send("POST", "/api/runs", data=data)
        assert (status, problem["field"]) == (422, "body")
    status, problem = await program.send("POST", "/api/runs", {"Content-Encoding": "gzip"}, data=b"{} " * 9)
    assert (status, problem["field"]) == (422, "body")

    async def endless():
        for _ in range(17):
            yield b" " * 2**20

    assert (await program.send("POST", "/api/runs", data=endless()))[0] == 413
    assert await office.bot.services.runs.count_of(office.requester.id) == 0
    office.clock.advance(61)
    assert [(await program.post(goal="Go"))[0] for _ in range(2)] == [201, 429]
    assert [(await program.send("GET", "/api/x"))[0] for _ in range(29)] == [404] * 28 + [429]
    office.clock.advance(61)
    assert (await program.post(goal="Go"))[0] == 201


async def test_a_token_is_printed_once_stored_hashed_and_revoked_at_once(office, program, tmp_path):
    await office.open()
    where = "--user", office.requester.id, "--channel", office.eng.id
    made = await cordbot("token", "create", "ci", *where, env=office.env)
    (program.token,) = made.out.splitlines()
    run = await program.start(goal="Go")
    assert (await cordbot("token", "list", env=office.env)).out.split()[:3] == ["ci", where[1], where[3]]
    assert not any(
        program.token.encode() in each.read_bytes() for each in tmp_path.rglob("*") if each.is_file()
    )
    await cordbot("token", "revoke", "ci", env=office.env)
    assert (await program.send("GET", run))[0] == 401
    await program.sign_in("ci")
    assert (await program.send("GET", run))[0] == 404


async def test_a_run_that_has_moved_to_its_persons_dm_is_closed_to_the_token(office, slack, program):
    await program.sign_in()
    await office.open({"Check": [(ask("Which?"), wait_for()), complete("Private.")]})
    run = await program.start(goal="Check it")
    await office.reply(await office.until(lambda: slack.messages(office.eng), first=True), "Which?")
    office.eng.archived = True
    await program.send("POST", f"{run}/notes", json={"text": "Go on"})
    await office.told(office.requester, "Check it", hurry=0.5)
    assert (await program.send("GET", run))[0] == 403
    assert (await program.send("POST", f"{run}/notes", json={"text": "Read this DM"}))[0] == 403
    await office.close()
    slack.refusals.clear()


async def test_a_redo_takes_an_approved_verdict_back_until_the_approvers_press_again(office, slack, program):
    await office.open(
        {"Check": [(spawn("Read the diff"), wait_for()), complete("Fine."), complete("Still fine.")]}
    )
    await program.sign_in()
    run = await program.start(goal="Check it", approvers=[office.sre.id])
    await slack.click(office.sre, await approval_in(office), "Approve")
    assert (await program.state(run))["verdict"] == "approved"

    runs, requester = office.bot.services.runs, Actor(await office.bot.people.member(office.requester.id))
    await runs.redo(requester, NodeRef(run.rpartition("/")[2], 1))
    assert (await program.state(run))["verdict"] == "pending"
    again = await approval_in(office, "Still fine.")
    assert "Reassign" not in again.plain
    await office.fill(office.sre, again, "Request changes", {"What should change?": "Split it"})
    state = await program.state(run)
    assert (state["verdict"], state["approvals"][0]["comment"]) == ("changes_requested", "Split it")
