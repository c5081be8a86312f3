"""Reading a reply while it streams, from either provider."""

import pytest

from cordbot.agent.providers import StreamProgress
from cordbot.agent.providers.live_reply import LiveReply
from cordbot.sandbox.model import Call, Reply

TEXT = 'A "naïve" answer 😀\nin two lines. ' * 5


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        (Reply(TEXT, thinking="Private thoughts."), TEXT),
        (Reply(calls=[Call("complete", {"result": TEXT})]), TEXT),
        (Reply("Let me look.", [Call("lookup", {"result": TEXT})]), ""),
    ],
    ids=["text", "complete", "narration"],
)
async def test_only_the_answer_is_read_and_at_every_event_it_is_a_beginning(model, chat, reply, answer):
    model.script, progress, live = lambda _: reply, StreamProgress(), LiveReply()
    tools = [{"name": name, "input_schema": {"type": "object"}} for name in ("complete", "lookup")]
    await chat.say("Hello", progress=progress, tools=tools)
    seen = set()
    for event in progress.new_events():
        live.add([event])
        seen.add(live.answer)
    assert live.answer == answer and len(seen) > 2
    assert all((answer or reply.text).startswith(each) for each in seen)
    assert progress.new_events() == []
