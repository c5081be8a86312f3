"""The fake Slack's Web API, through the real slack-sdk client."""

import json
from pathlib import Path

import aiohttp
import pytest
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient

from cordbot.sandbox.slack import FakeSlack

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # The SDK's advice on missing `text`.
NO_UNFURLS = {"unfurl_links": False, "unfurl_media": False}


@pytest.fixture
async def slack():
    async with FakeSlack() as slack:
        yield slack


@pytest.fixture
def api(slack):
    client = AsyncWebClient(slack.bot_token, base_url=slack.api_url, retry_handlers=[])
    client.proxy = None
    return client


@pytest.fixture
def legal(slack):
    return slack.add_user("legal")


@pytest.fixture
def eng(slack, legal):
    return slack.add_channel("eng", [legal])


@pytest.fixture
def post(api, eng):
    return lambda text="hello", **args: api.chat_postMessage(**{"channel": eng.id, "text": text, **args})


async def error(call):
    with pytest.raises(SlackApiError) as caught:
        await call
    return caught.value.response["error"]


def plain(text):
    return {"type": "plain_text", "text": text}


def section(text, **fields):
    return {"type": "section", "text": {"type": "mrkdwn", "text": text, **fields}}


def markdown(text):
    return {"type": "markdown", "text": text}


def actions(*elements):
    return {"type": "actions", "elements": list(elements)}


def button(label="Go", **fields):
    return {"type": "button", "text": plain(label), **fields}


def chooser(kind, values):
    return actions({"type": kind, "options": [{"text": plain("x"), "value": str(v)} for v in values]})


LIMITS = {
    "blocks": (50, lambda n: [{"type": "divider"}] * n),
    "section": (3000, lambda n: [section("語" * n)]),
    "fields": (10, lambda n: [{"type": "section", "fields": [plain("x")] * n}]),
    "field": (2000, lambda n: [{"type": "section", "fields": [plain("x" * n)]}]),
    "header": (150, lambda n: [{"type": "header", "text": plain("x" * n)}]),
    "context": (10, lambda n: [{"type": "context", "elements": [plain("x")] * n}]),
    "markdown in total": (12000, lambda n: [markdown("x" * 6000), markdown("x" * (n - 6000))]),
    "markdown tables": (50, lambda n: [markdown("|a|\n|-|\n|1|\n\n" * n)]),
    "markdown headings and prose": (25, lambda n: [markdown("# h\n\none\n\n- two\n\n" * n)]),
    "all text": (13200, lambda n: [markdown("x" * 12000), section("x" * (n - 12000))]),
    "button label": (75, lambda n: [actions(button("x" * n))]),
    "button value": (2000, lambda n: [actions(button(value="x" * n))]),
    "buttons": (25, lambda n: [actions(*[button()] * n)]),
    "action id": (255, lambda n: [actions(button(action_id="x" * n))]),
    "equal action ids": (1, lambda n: [actions(*[button(action_id="a")] * n)]),
    "equal block ids": (1, lambda n: [{"type": "divider", "block_id": "b"}] * n),
    "checkboxes": (10, lambda n: [chooser("checkboxes", range(n))]),
    "select": (100, lambda n: [chooser("static_select", range(n))]),
    "option value": (150, lambda n: [chooser("radio_buttons", ["x" * n])]),
}


@pytest.mark.parametrize("name", LIMITS)
async def test_blocks_pass_at_each_limit_and_are_refused_one_past_it(slack, post, name):
    most, build = LIMITS[name]
    await post(blocks=build(most))
    expected = "msg_blocks_too_long" if name == "all text" else "invalid_blocks"
    assert await error(post(blocks=build(most + 1))) == expected
    assert [call.outcome for call in slack.refusals] == [expected]


@pytest.mark.parametrize(
    "block",
    [section(""), section(7), section("x", emoji=True), {"type": "section"}, {"type": []}, actions(), "text"],
)
async def test_a_malformed_block_is_refused_with_a_pointer_to_it(slack, api, eng, block):
    call = api.api_call("chat.postMessage", json={"channel": eng.id, "blocks": [section("fine"), block]})
    assert await error(call) == "invalid_blocks"
    assert "/blocks/1" in slack.refusals[0].detail


async def test_tokens_and_scopes_are_checked(slack, api, post):
    assert "chat:write" in (await api.auth_test()).headers["x-oauth-scopes"]
    assert await error(post(token="xoxb-wrong")) == "invalid_auth"
    assert await error(post(token=slack.app_token)) == "not_allowed_token_type"
    assert await error(api.apps_connections_open(app_token=slack.bot_token)) == "not_allowed_token_type"
    slack.settings.scopes.remove("chat:write")
    assert await error(post()) == "missing_scope"
    slack.faults.token_revoked = True
    assert await error(api.auth_test()) == "token_revoked"


async def test_the_bot_posts_only_where_it_may(slack, api, post, eng, legal):
    hidden = slack.add_channel("hidden", [legal], private=True, bot_is_member=False)
    assert await error(post(channel=hidden.id)) == "channel_not_found"
    assert await error(post(channel=slack.dm(legal, slack.add_user("sre-lead")).id)) == "channel_not_found"
    slack.remove_bot(eng)
    assert await error(post()) == "not_in_channel"
    await api.conversations_join(channel=eng.id)
    await post()
    outsider = slack.add_user("finance")
    ephemeral = api.chat_postEphemeral(channel=eng.id, user=outsider.id, text="psst")
    assert await error(ephemeral) == "user_not_in_channel"
    assert (await api.conversations_open(users=legal.id))["channel"]["id"] == slack.dm(legal).id
    eng.archived = True
    assert await error(post()) == "is_archived"
    assert slack.refusals == []


async def test_an_ephemeral_message_is_shown_in_a_thread_only_if_that_has_a_reply(slack, api, eng):
    reader = slack.add_user("reader")
    eng.members.add(reader.id)
    root = (await api.chat_postMessage(channel=eng.id, text="A topic"))["ts"]
    await api.chat_postEphemeral(channel=eng.id, user=reader.id, text="Too early", thread_ts=root)
    await api.chat_postMessage(channel=eng.id, text="A reply", thread_ts=root)
    await api.chat_postEphemeral(channel=eng.id, user=reader.id, text="In time", thread_ts=root)
    assert [message.text for message in slack.ephemerals(reader)] == ["In time"]
    assert [call.outcome for call in slack.refusals] == ["never_shown"]


async def test_the_rate_limit_is_per_channel_and_refills_with_the_clock(slack, post):
    for _ in range(60):
        await post()
    with pytest.raises(SlackApiError) as caught:
        await post()
    assert caught.value.response.status_code == 429
    await post(channel=slack.add_channel("other").id)
    slack.clock.advance(int(caught.value.response.headers["Retry-After"]))
    await post()


async def test_an_edit_keeps_metadata_notifies_nobody_and_is_limited_in_bytes(slack, api, post, eng, legal):
    metadata = {"event_type": "cord_post", "event_payload": {"id": 1}}
    where = {"channel": eng.id, "ts": (await post(metadata=metadata))["ts"]}
    assert await error(api.chat_update(**where, text="語" * 1334)) == "msg_too_long"
    await api.chat_update(**where, text=f"{legal.mention} &lt;3 https://example.com/x")
    [message] = slack.messages(eng)
    assert (message.plain, message.edits) == ("@legal <3 https://example.com/x", 1)
    assert (message.pings, message.unfurled) == (set(), {"https://example.com/x"})
    assert "metadata" not in (await api.conversations_history(channel=eng.id))["messages"][0]
    history = await api.conversations_history(channel=eng.id, include_all_metadata=True)
    assert history["messages"][0]["metadata"] == metadata
    await api.chat_delete(**where)
    assert await error(api.chat_update(**where, text="again")) == "message_not_found"


async def test_a_dot_in_an_event_type_drops_the_metadata_with_only_a_warning(slack, post, eng):
    assert (await post(metadata={"event_type": "cord.post", "event_payload": {}}))["warning"]
    assert slack.messages(eng)[0].metadata is None
    assert len(slack.refusals) == 1


async def test_pings_come_from_every_parsed_text_and_not_from_escaped_text(slack, post, eng, legal):
    group = slack.add_group("oncall", [legal])
    await post("<!here>", blocks=[markdown(legal.mention), section("hi @oncall")])
    safe = [section("@channel &lt;!here&gt;", verbatim=True), {"type": "header", "text": plain("<!here>")}]
    await post("@here", blocks=safe)
    assert [message.pings for message in slack.messages(eng)] == [{"@here", legal.id, group.id}, set()]


async def test_links_are_fetched_unless_both_unfurl_flags_are_off(slack, post, eng):
    blocks = [markdown("See [this](https://example.com/a).")]
    await post(blocks=blocks, unfurl_links=False)
    await post(blocks=blocks, **NO_UNFURLS)
    assert [message.unfurled for message in slack.messages(eng)] == [{"https://example.com/a"}, set()]


async def test_a_thread_is_read_in_pages(slack, api, post, eng):
    root = (await post("0"))["ts"]
    for number in range(1, 20):
        await post(str(number), thread_ts=root)
    pages = await api.conversations_replies(channel=eng.id, ts=root, limit=7)
    assert [m["text"] async for page in pages for m in page["messages"]] == [str(n) for n in range(20)]
    slack.clock.advance(60)
    slack.settings.distributed_app = True
    assert len((await api.conversations_replies(channel=eng.id, ts=root))["messages"]) == 15
    assert await error(api.conversations_replies(channel=eng.id, ts=root)) == "ratelimited"


async def test_a_file_goes_up_and_comes_down_only_with_the_token(slack, api, eng):
    upload = await api.files_upload_v2(channel=eng.id, filename="a/b é.csv", content=b"1,2")
    assert (await slack.until(lambda: slack.messages(eng)))[0].files[0].content == b"1,2"
    url = (await api.files_info(file=upload["file"]["id"]))["file"]["url_private"]
    async with aiohttp.request("GET", url, headers={"Authorization": f"Bearer {slack.bot_token}"}) as reply:
        assert await reply.read() == b"1,2"
    async with aiohttp.request("GET", url) as reply:
        assert (reply.status, reply.content_type) == (200, "text/html")


async def test_people_are_described_as_slack_describes_them(slack, api):
    guest = slack.add_user("contractor", guest=True, tz="Asia/Tokyo", dnd=(100, 200))
    partner = slack.add_user("partner", external=True)
    user = (await api.users_info(user=guest.id))["user"]
    assert (user["is_restricted"], user["tz_offset"]) == (True, 9 * 3600)
    assert (await api.users_info(user=partner.id))["user"]["team_id"] != slack.team_id
    assert [member["name"] for member in (await api.users_list())["members"]] == ["cord", "contractor"]
    assert (await api.dnd_info(user=guest.id))["next_dnd_end_ts"] == 200
    assert (await api.dnd_info(user=partner.id))["next_dnd_end_ts"] == 1
    slack.add_group("oncall", [guest])
    assert (await api.usergroups_list(include_users=True))["usergroups"][0]["users"] == [guest.id]
    slack.settings.paid_plan = False
    assert await error(api.usergroups_list()) == "plan_upgrade_required"


async def test_home_takes_no_markdown_and_no_stale_hash(api, legal):
    def publish(block, **args):
        return api.views_publish(user_id=legal.id, view={"type": "home", "blocks": [block]}, **args)

    assert await error(publish(markdown("x"))) == "invalid_arguments"
    first = (await publish(section("one")))["view"]["hash"]
    await publish(section("two"), hash=first)
    assert await error(publish(section("three"), hash=first)) == "hash_conflict"


async def test_faults_spoil_the_next_calls_and_some_let_them_land(slack, api, post, eng):
    for answer in (429, 500, "restricted_action", "drop", "hang"):
        slack.faults.fail("chat.postMessage", answer)
    assert await error(post()) == "ratelimited"
    with pytest.raises(SlackApiError):
        await post()
    assert await error(post()) == "restricted_action"
    with pytest.raises(aiohttp.ClientError):
        await post("dropped")
    api.timeout = 0.3
    with pytest.raises(TimeoutError):
        await post("hung")
    slack.faults.outage = True
    with pytest.raises(SlackApiError):
        await post()
    assert [message.text for message in slack.messages(eng)] == ["dropped", "hung"]
    outcomes = ["ratelimited", "http_500", "restricted_action", "drop", "hang", "http_503"]
    assert [call.outcome for call in slack.calls] == outcomes
    assert slack.refusals == []


async def test_a_wait_that_times_out_shows_the_workspace(slack, post):
    await post("the only message")
    with pytest.raises(AssertionError, match="#eng\n    cord: the only message"):
        await slack.until(lambda: False, timeout=0)


@pytest.mark.parametrize("mode", ["socket", "http"])
async def test_the_fake_grants_exactly_what_each_manifest_asks_for(slack, mode):
    manifest = json.loads((Path(__file__).parents[2] / "manifests" / f"{mode}.json").read_text())
    assert set(manifest["oauth_config"]["scopes"]["bot"]) == slack.settings.scopes
    assert set(manifest["settings"]["event_subscriptions"]["bot_events"]) == slack.settings.events
    assert manifest["settings"]["socket_mode_enabled"] == (mode == "socket")
    assert len(manifest["display_information"]["name"]) <= 35
    assert all(len(shortcut["name"]) <= 24 for shortcut in manifest["features"]["shortcuts"])
