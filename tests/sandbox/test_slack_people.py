"""People in the fake Slack using a real Bolt app, over Socket Mode and over HTTP."""

import asyncio
import contextlib
from types import SimpleNamespace

import pytest
from aiohttp.test_utils import TestServer as Server
from slack_bolt.adapter.socket_mode.async_handler import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient

from cordbot.sandbox.slack import FakeSlack, NotPossible

socket_only = pytest.mark.parametrize("w", ["socket"], indirect=True)
http_only = pytest.mark.parametrize("w", ["http"], indirect=True)


@pytest.fixture(params=["socket", "http"])
async def w(request, monkeypatch):
    """A workspace with a connected app that has no listeners yet."""
    for name in ("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"):
        monkeypatch.delenv(name, raising=False)
    async with FakeSlack() as slack, contextlib.AsyncExitStack() as stack:
        env = slack.env(request.param)
        api = AsyncWebClient(env["SLACK_BOT_TOKEN"], base_url=env["SLACK_API_URL"], retry_handlers=[])
        app = AsyncApp(
            name="test", client=api, signing_secret=slack.signing_secret, process_before_response=True
        )
        if request.param == "socket":
            handler = AsyncSocketModeHandler(app, env["SLACK_APP_TOKEN"], ping_interval=0.2)
            stack.push_async_callback(handler.close_async)
            await handler.connect_async()
        else:
            server = await stack.enter_async_context(Server(app.web_app()))
            slack.deliver_to(str(server.make_url("/slack/events")))
        await slack.connected()
        requester, legal = slack.add_user("requester"), slack.add_user("legal")
        eng = slack.add_channel("eng", [requester, legal], private=True)
        yield SimpleNamespace(slack=slack, api=api, app=app, requester=requester, legal=legal, eng=eng)


def listen(register, **answer):
    """Register a listener that acks, and return the bodies it gets."""
    bodies = []

    @register
    async def listener(ack, body):
        bodies.append(body)
        await ack(**answer)

    return bodies


def label(text):
    return {"type": "plain_text", "text": text}


def field(name, element, **fields):
    return {"type": "input", "block_id": name, "label": label(name), "element": element, **fields}


async def post(w, *elements):
    blocks = [{"type": "actions", "block_id": "b", "elements": [e | {"action_id": "a"} for e in elements]}]
    await w.api.chat_postMessage(channel=w.eng.id, text="Question", blocks=blocks)
    return w.slack.messages(w.eng)[-1]


APPROVE = {"type": "button", "text": label("Approve"), "value": "yes"}
OPTIONS = [{"text": label(name), "value": name.lower()} for name in ("REST", "GraphQL")]
FORM = {
    "type": "modal",
    "callback_id": "form",
    "title": label("Reject"),
    "submit": label("Send"),
    "blocks": [
        field("Reason", {"type": "plain_text_input", "action_id": "a", "max_length": 10}),
        field("Files", {"type": "file_input", "action_id": "a"}, optional=True),
    ],
}


@pytest.fixture
def opens_form(w):
    @w.app.command("/cord")
    async def open_form(ack, body, client):
        await client.views_open(trigger_id=body["trigger_id"], view=FORM)
        await ack()


async def test_a_command_is_escaped_and_its_ack_is_shown_to_the_sender_alone(w):
    bodies = listen(w.app.command("/cord"), text="On it")
    assert (await w.slack.command(w.requester, w.eng, "ask @legal if a < b")).ok
    assert bodies[0]["text"] == f"ask <@{w.legal.id}|legal> if a &lt; b"
    assert [message.plain for message in w.slack.ephemerals(w.requester)] == ["On it"]
    assert w.slack.ephemerals(w.legal) == w.slack.messages(w.eng) == []


async def test_a_late_ack_is_reported(w):
    w.slack.settings.ack_timeout, release = 0.05, asyncio.Event()

    @w.app.command("/cord")
    async def slow(ack):
        await release.wait()
        await ack()

    assert (await w.slack.command(w.requester, w.eng)).error == "timeout"
    release.set()


async def test_a_response_url_works_five_times_and_for_half_an_hour(w):
    statuses = []

    @w.app.command("/cord")
    async def chatter(ack, respond, body):
        w.slack.clock.advance(int(body["text"]))
        statuses.append([(await respond("hi")).status_code for _ in range(6)])
        await ack()

    await w.slack.command(w.requester, w.eng, "0")
    await w.slack.command(w.requester, w.eng, "1801")
    assert statuses == [[200] * 5 + [404], [404] * 6]
    assert len(w.slack.ephemerals(w.requester)) == 5


async def test_a_mention_comes_as_two_events_and_again_when_edited(w):
    mentions, messages = listen(w.app.event("app_mention")), listen(w.app.event("message"))
    said = await w.slack.say(w.requester, w.eng, "@cord go", files={"log.txt": b"boom"})
    assert [ack.ok for ack in said.acks] == [True, True]
    await w.slack.edit(w.requester, said, "@cord go now")
    await w.slack.delete(w.requester, said)
    await w.slack.say(w.requester, w.slack.dm(w.requester), "@cord hello")
    assert [body["event"]["ts"] for body in mentions] == [said.ts] * 2
    assert mentions[0]["event_id"] != mentions[1]["event_id"]
    kinds = [(body["event"]["channel_type"], body["event"].get("subtype")) for body in messages]
    assert kinds == [("group", s) for s in ("file_share", "message_changed", "message_deleted")] + [
        ("im", None)
    ]
    w.slack.remove_bot(w.eng)
    assert (await w.slack.say(w.requester, w.eng, "@cord anyone?")).acks == []


async def test_an_event_without_an_ack_is_retried_at_once_and_after_one_and_five_minutes(w):
    w.slack.settings.ack_timeout, attempts = 0.2, []

    @w.app.event("message")
    async def crash(request):
        attempts.append(int(request.headers.get("x-slack-retry-num", [0])[0]))
        raise RuntimeError

    await w.slack.say(w.requester, w.eng, "hello")
    for seconds, expected in [(0, [0, 1]), (60, [0, 1, 2]), (300, [0, 1, 2, 3])]:
        w.slack.clock.advance(seconds)
        await w.slack.until(lambda expected=expected: attempts == expected)


async def test_an_event_can_be_repeated_or_come_from_another_team(w):
    bodies = listen(w.app.event("message"))
    w.slack.faults.repeat_events, w.slack.faults.team_id = 1, "T0OTHER"
    await w.slack.say(w.requester, w.eng, "hello")
    assert [(body["event_id"], body["team_id"]) for body in bodies] == [
        (bodies[0]["event_id"], "T0OTHER")
    ] * 2


async def test_a_click_needs_a_visible_button_unless_it_is_stale_or_forged(w):
    bodies, message = listen(w.app.action("a")), await post(w, APPROVE)
    stale = message.snapshot()
    with pytest.raises(NotPossible, match="cannot see"):
        await w.slack.click(w.slack.add_user("finance"), message, "Approve")
    await w.slack.click(w.legal, message, "Approve", value="forged")
    await w.api.chat_update(channel=w.eng.id, ts=message.ts, text="Closed")
    with pytest.raises(NotPossible, match="No button"):
        await w.slack.click(w.legal, message, "Approve")
    await w.slack.click(w.legal, stale, "Approve")
    assert [body["actions"][0]["value"] for body in bodies] == ["forged", "yes"]
    assert (bodies[1]["user"]["id"], bodies[1]["container"]["message_ts"]) == (w.legal.id, message.ts)


async def test_responding_to_a_click_replaces_the_message_unless_told_not_to(w):
    @w.app.action("a")
    async def answer(ack, respond):
        await respond("Only you", replace_original=False)
        await respond("Replaced")
        await ack()

    message = await post(w, APPROVE)
    await w.slack.click(w.legal, message, "Approve")
    assert (message.plain, w.slack.ephemerals(w.legal)[0].plain) == ("Replaced", "Only you")


async def test_picks_and_ticks_carry_each_persons_own_state(w):
    bodies = listen(w.app.action("a"))
    await w.slack.pick(w.legal, await post(w, {"type": "users_select"}), w.requester)
    await w.slack.pick(w.legal, await post(w, {"type": "overflow", "options": OPTIONS}), "REST")
    assert bodies[0]["actions"][0]["selected_user"] == w.requester.id
    assert bodies[1]["actions"][0]["selected_option"]["value"] == "rest"
    boxes = await post(w, {"type": "checkboxes", "options": OPTIONS})
    for user, name in [(w.legal, "REST"), (w.requester, "REST"), (w.legal, "GraphQL"), (w.legal, "REST")]:
        await w.slack.tick(user, boxes, name)
    states = [body["state"]["values"]["b"]["a"]["selected_options"] for body in bodies[2:]]
    assert [[o["value"] for o in s] for s in states] == [["rest"], ["rest"], ["rest", "graphql"], ["graphql"]]


async def test_a_form_is_checked_by_the_client_and_then_obeys_the_app(w, opens_form):
    answers = [
        {"response_action": "errors", "errors": {"Reason": "Say more"}},
        {"response_action": "push", "view": FORM | {"title": label("Sure?")}},
        {"response_action": "update", "view": FORM | {"title": label("Really?")}},
        {},
        {"response_action": "clear"},
    ]
    sent, titles = [], []

    @w.app.view("form")
    async def submitted(ack, view):
        sent.append(view["state"]["values"])
        await ack(**answers.pop(0))

    await w.slack.command(w.legal, w.eng)
    for values, problem in [({}, "required"), ({"Reason": "x" * 11}, "to 10"), ({"Why": "x"}, "No input")]:
        with pytest.raises(NotPossible, match=problem):
            await w.slack.submit(w.legal, values)
    await w.slack.submit(w.legal, {"Reason": "No", "Files": {"terms.pdf": b"%PDF"}})
    assert w.slack.modal(w.legal).errors == {"Reason": "Say more"}
    assert (await w.api.files_info(file=sent[0]["Files"]["a"]["files"][0]["id"]))["file"]["size"] == 4
    while answers:
        await w.slack.submit(w.legal, {"Reason": "Too risky"})
        titles.append(w.slack.modal(w.legal) and w.slack.modal(w.legal).title)
    assert titles == ["Sure?", "Really?", "Reject", None]
    assert w.slack.refusals == []


async def test_closing_a_form_sends_nothing_unless_the_app_asked(w, opens_form):
    bodies = listen(w.app.view_closed("form"))
    await w.slack.command(w.legal, w.eng)
    await w.slack.close_modal(w.legal)
    await w.slack.command(w.legal, w.eng)
    await w.api.views_update(view_id=w.slack.modal(w.legal).id, view=FORM | {"notify_on_close": True})
    await w.slack.close_modal(w.legal)
    assert (len(bodies), w.slack.modal(w.legal)) == (1, None)


async def test_a_trigger_works_once_and_expires(w):
    bodies = listen(w.app.shortcut("run_with_cord"))
    message = await post(w, APPROVE)
    await w.slack.shortcut(w.legal, message, "run_with_cord")
    await w.api.views_open(trigger_id=bodies[0]["trigger_id"], view=FORM)
    w.slack.settings.trigger_lifetime = 0
    await w.slack.shortcut(w.legal, message, "run_with_cord")
    for body, code in zip(bodies, ["exchanged_trigger_id", "expired_trigger_id"], strict=True):
        with pytest.raises(SlackApiError, match=code):
            await w.api.views_push(trigger_id=body["trigger_id"], view=FORM)


async def test_home_is_published_and_clicked_without_a_channel(w):
    @w.app.event("app_home_opened")
    async def publish(event, client):
        blocks = [{"type": "actions", "elements": [APPROVE | {"action_id": "a"}]}]
        await client.views_publish(user_id=event["user"], view={"type": "home", "blocks": blocks})

    bodies = listen(w.app.action("a"))
    await w.slack.open_home(w.legal)
    await w.slack.click(w.legal, w.slack.home(w.legal), "Approve")
    assert bodies[0]["view"]["type"] == "home"
    assert not {"channel", "response_url"} & bodies[0].keys()


@http_only
@pytest.mark.parametrize("signature", ["bad", "stale"])
async def test_bolt_refuses_a_spoilt_signature(w, signature):
    listen(w.app.command("/cord"))
    w.slack.faults.signature = signature
    assert (await w.slack.command(w.requester, w.eng)).error == "http_401"


@socket_only
@pytest.mark.parametrize("trouble", ["drop", "silence", "refresh"])
async def test_bolt_comes_back_on_a_new_socket(w, trouble):
    listen(w.app.command("/cord"))
    [old] = w.slack.delivery.connections
    if trouble == "drop":
        w.slack.drop_socket()
    elif trouble == "refresh":
        await w.slack.refresh_socket()
    else:
        w.slack.silence_socket()
        w.slack.settings.ack_timeout = 0.05
        assert (await w.slack.command(w.requester, w.eng)).error == "timeout"
        w.slack.settings.ack_timeout = 3
    await w.slack.connected()
    assert (await w.slack.command(w.requester, w.eng)).ok
    assert old not in w.slack.delivery.connections


@socket_only
async def test_a_modal_past_its_limits_is_refused(w, opens_form):
    await w.slack.command(w.legal, w.eng)
    view_id, divider = w.slack.modal(w.legal).id, {"type": "divider"}
    full = FORM | {"title": label("x" * 24), "private_metadata": "x" * 3000, "blocks": [divider] * 100}
    await w.api.views_update(view_id=view_id, view=full)
    for view in [
        full | {"title": label("x" * 25)},
        full | {"private_metadata": "x" * 3001},
        full | {"blocks": [divider] * 101},
        full | {"blocks": [{"type": "markdown", "text": "x"}]},
        {key: value for key, value in FORM.items() if key != "submit"},
    ]:
        with pytest.raises(SlackApiError, match="invalid_arguments"):
            await w.api.views_update(view_id=view_id, view=view)
