"""The outbox rows that a released version wrote must open as typed payloads."""

from functools import partial

import pytest
from sqlalchemy import insert

from cordbot import outbox_payloads
from cordbot.store import outbox, tables
from cordbot.tree.model import Person

EVENT = {"text": "Words", "at": 12.5, "by": None}
DRAWN = {"text": "Hello", "blocks": [{"type": "divider"}]}
TARGET = {"user": "U1", "channel": "C1", "thread": None, "response_url": None, "at": 0}
PERSON = {"id": "U1", "name": "Sre", "admin": False}
RELEASED = [
    ("card", None, outbox_payloads.RunCard()),
    ("question", None, outbox_payloads.QuestionPost()),
    ("private", {"text": "Words"}, outbox_payloads.PrivateQuestion(text="Words")),
    ("reassigned", EVENT | {"by": "U1"}, outbox_payloads.Reassignment(text="Words", by="U1")),
    ("audience", EVENT, outbox_payloads.AudienceCheck(at=12.5)),
    ("audience", None, outbox_payloads.AudienceCheck()),
    (
        "out_of_reach",
        {"person": PERSON, "why": "Why", "may_send": True, "invited": True},
        outbox_payloads.OutOfReach(person=Person("U1", "Sre"), why="Why", may_send=True, invited=True),
    ),
    ("said", EVENT, outbox_payloads.AgentMessage(text="Words")),
    ("result", EVENT, outbox_payloads.StepResult()),
    ("result", None, outbox_payloads.StepResult()),
    ("file", {"name": "a.csv"}, outbox_payloads.MadeFile(name="a.csv")),
    ("report", EVENT, outbox_payloads.FullReport(at=12.5)),
    ("final", EVENT, outbox_payloads.FinalAnswer(at=12.5, text="Words")),
    ("final", {"text": "Old", "why": "Why", "at": None}, outbox_payloads.FinalAnswer(text="Old", why="Why")),
    (
        "home",
        {"part": "runs", "start": 20, "at": 1.5},
        outbox_payloads.HomePage(part="runs", start=20, at=1.5),
    ),
    ("reminder", None, outbox_payloads.DigestDue()),
    ("text", DRAWN, outbox_payloads.Prerendered(**DRAWN)),
    (
        "notice",
        {"to": TARGET, "message": DRAWN},
        outbox_payloads.PrivateReply(
            to=outbox_payloads.ReplyTarget("U1", "C1"), message=outbox_payloads.Prerendered(**DRAWN)
        ),
    ),
    # Delivery has erased this one's text.
    ("said", None, outbox_payloads.Payload(kind="said")),
]


@pytest.mark.stores
async def test_every_released_kind_of_row_opens(database):
    rows = [
        {"key": str(number), "channel": "C1", "kind": kind, "payload": stored}
        for number, (kind, stored, _) in enumerate(RELEASED)
    ]
    await database.write(lambda transaction: transaction.connection.execute(insert(tables.outbox), rows))
    found = await database.read(partial(outbox.pending, channel="C1"))
    assert [row.payload for row in found] == [payload for _, _, payload in RELEASED]


@pytest.mark.stores
async def test_a_payload_comes_back_as_it_was_queued(database):
    payloads = [payload for _, _, payload in RELEASED] + [outbox_payloads.AgentMessage(text="A\0 \ud83d cut")]
    queued = [
        outbox_payloads.OutgoingMessage(str(number), "C1", each) for number, each in enumerate(payloads)
    ]
    await database.write(lambda transaction: outbox.queue(transaction, *queued))
    assert [row.payload for row in await database.read(partial(outbox.pending, channel="C1"))] == payloads
