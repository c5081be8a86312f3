"""No page is lost when a conversation is condensed, and an answer from part of a file says so."""

import base64
import io
import random
import re

import pytest
from pypdf import PdfWriter
from pypdf.generic import DecodedStreamObject

from cordbot.records import File
from cordbot.sandbox.model import server
from cordbot.sandbox.script import ask, call, wait_for
from cordbot.settings import PriceConfig
from cordbot.tree import controls
from cordbot.tree.final_record import record_of
from tests.documents import samples
from tests.documents.test_read_file import read
from tests.protocol.conftest import team as team
from tests.slack.conftest import office as office
from tests.slack.conftest import slack as slack


def scan(pages, page_bytes):
    writer = PdfWriter(clone_from=io.BytesIO(samples.pdf(pages)))
    for number, page in enumerate(writer.pages):
        drawing = DecodedStreamObject()
        drawing.set_data(b"%" + random.Random(number).randbytes(page_bytes).translate(None, b"\r\n"))
        page.replace_contents(drawing)
    return File("scan.pdf", "", samples.saved(writer.write))


def pages_in(request):
    shown = (base64.b64decode(block["source"]["data"]) for block in request.blocks("document"))
    return [number for data in shown for number in samples.page_numbers(data)]


@pytest.fixture
def request_limit(request, monkeypatch):
    """The fake's limit in bytes, lowered so that a light scan can pass it."""
    monkeypatch.setattr(server, "MAX_BODY_BYTES", request.param)


@pytest.mark.parametrize(
    ("request_limit", "window", "at_once"),
    [(350_000, 1_000_000, 1), (520_000, 1_000_000, 4), (10**7, 100_000, 1)],
    indirect=["request_limit"],
)
async def test_every_page_of_a_long_scan_reaches_the_answer(request_limit, team, window, at_once):
    def known(request):
        noted = re.search(r"Noted pages:([ \d]*)", request.text)
        return {*pages_in(request), *map(int, noted[1].split() if noted else ())}

    def root(request):
        seen = known(request)
        unread = [offset for offset in range(0, 40, 10) if offset + 1 not in seen][:at_once]
        asked.extend(unread)
        return tuple(read("scan.pdf", offset=offset) for offset in unread) or f"Read {len(seen)} pages."

    def summary(request):
        return "Noted pages: " + " ".join(map(str, known(request)))

    asked = []
    team.config.prices["claude-sonnet-5-6"] = PriceConfig(input=2, output=10, context_window=window)
    run = await team.run({"Root": [root] * 20, "": summary}, files=(scan(40, 10_000),), budget=20)
    tree = await run.finished()
    assert tree.root.result == "Read 40 pages." and team.requests("")
    assert len(asked) == 4 + (at_once > 1)
    assert not record_of(tree).notices
    assert all("maximum allowed number of bytes" in each for each in team.model.refusals)
    team.model.refusals.clear()


async def test_the_final_says_how_little_of_a_file_was_read(office, slack):
    reads = [read("scan.pdf"), read("scan.pdf", offset=5), read("x.log"), read("whole.pdf")]
    await office.open({"Check": reads})
    files = {"scan.pdf": samples.pdf(120), "x.log": b"word " * 10_000, "whole.pdf": samples.pdf(3)}
    final = await office.final(await slack.say(office.requester, office.eng, "@cord Check", files=files))
    assert "Only 15 of the 120 pages of scan.pdf were read." in str(final.blocks)
    assert "Only 20,000 of the 50,000 characters of x.log were read." in str(final.blocks)
    assert "whole.pdf" not in str(final.blocks)


async def test_a_file_that_code_was_given_counts_as_read(team):
    calls = [read("x.log"), call("send_to_code", name="x.log"), read("x.log", offset=9)]
    run = await team.run({"Root": calls}, files=(File("x.log", "", b"word " * 10_000),))
    assert not record_of(await run.finished()).notices


async def test_a_wrap_up_that_drops_pages_tells_the_agent_and_the_people(team):
    def root(request):
        if "wrap up" in request.last_text:
            return "The answer."
        return read("scan.pdf") if not request.turn else (ask("Go on?"), wait_for())

    run = await team.run({"Root": [root] * 5}, files=(scan(10, 10),))
    await run.question("Go on?")
    await run.do(lambda tree: tree.change_run(budget=tree.run.spent + 0.12))
    await run.do(controls.wrap_up, "Time is up.")
    tree = await run.finished()
    assert "A picture or PDF was shown here" in team.model.requests[-1].text
    assert "without the pictures and pages" in record_of(tree).notices[0]
