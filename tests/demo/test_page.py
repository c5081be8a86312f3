"""The page alone, with a small Bolt app in place of Cord that records what it is sent."""

import aiohttp
import pytest
from playwright.async_api import expect
from slack_bolt.adapter.socket_mode.async_handler import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp
from slack_sdk.web.async_client import AsyncWebClient

from cordbot.sandbox.page import Page, markup
from cordbot.sandbox.slack import FakeSlack
from tests.demo.browser import PHONE, browsing

HOSTILE = '<img src=x onerror="window.owned=1"><script>window.owned=1</script>'


def plain(text):
    return {"type": "plain_text", "text": text}


def section(text):
    return {"type": "section", "text": {"type": "mrkdwn", "text": text}}


def field(label, kind, **element):
    element |= {"type": kind, "action_id": "it"}
    return {"type": "input", "block_id": label, "label": plain(label), "element": element}


OPTIONS = [{"text": plain(name), "value": name.lower()} for name in ("Red", "Green")]
FORM = {
    "type": "modal",
    "callback_id": "form",
    "title": plain("Everything"),
    "submit": plain("Save"),
    "blocks": [
        field("Words", "plain_text_input", multiline=True),
        field("Amount", "number_input", is_decimal_allowed=True, initial_value="5"),
        field("One", "static_select", options=OPTIONS),
        field("Some", "checkboxes", options=OPTIONS),
        field("Either", "radio_buttons", options=OPTIONS, initial_option=OPTIONS[0]),
        field("People", "multi_users_select"),
        field("Where", "conversations_select"),
        field("Day", "datepicker"),
        field("Time", "timepicker"),
        field("Files", "file_input"),
    ],
}


@pytest.fixture
async def slack():
    slack = FakeSlack()
    people = [slack.add_user(name) for name in ("requester", "legal")]
    slack.eng, slack.secret = slack.add_channel("eng", people), slack.add_channel("secret", private=True)
    slack.submitted = []
    Page(slack, {"notice": "A test.", "scripted": True, "examples": []})
    async with slack:
        slack.client = AsyncWebClient(slack.bot_token, base_url=slack.api_url)
        app = AsyncApp(name="test", client=slack.client)

        @app.command("/cord")
        async def open_form(ack, body):
            await ack()
            await slack.client.views_open(trigger_id=body["trigger_id"], view=FORM)

        @app.view("form")
        async def check_form(ack, view):
            values = {label: entry["it"] for label, entry in view["state"]["values"].items()}
            if values["Words"]["value"] == "no":
                return await ack(response_action="errors", errors={"Words": "Say more."})
            slack.submitted.append(values)
            return await ack()

        @app.action("go")
        @app.event("message")
        async def accept(ack):
            await ack()

        handler = AsyncSocketModeHandler(app, slack.app_token, web_client=slack.client)
        await handler.connect_async()
        await slack.connected()
        yield slack
        await handler.close_async()


async def post(slack, *blocks):
    return await slack.client.chat_postMessage(channel=slack.eng.id, text="A message", blocks=list(blocks))


async def test_a_form_shows_the_apps_errors_keeps_its_entries_and_sends_every_kind(slack, tmp_path):
    (tmp_path / "notes.txt").write_text("café")
    async with browsing(slack.url) as page:
        await page.send("/cord")
        form = page.dialog
        await form.get_by_label("One").select_option("Green")
        await form.get_by_role("checkbox", name="Green").check()
        await form.get_by_label("People").select_option("legal")
        await form.get_by_label("Where").select_option("#eng")
        await form.get_by_label("Day").fill("2030-01-02")
        await form.get_by_label("Time").fill("09:30")
        await form.get_by_label("Files").set_input_files(tmp_path / "notes.txt")
        await page.submit({"Words": "no"})
        await page.sees("Say more.", form)
        await page.submit({"Words": "yes, at length"})
        await expect(form).to_be_hidden()
    [sent] = slack.submitted
    assert {label: next(v for k, v in entry.items() if k != "type") for label, entry in sent.items()} == {
        "Words": "yes, at length",
        "Amount": "5",
        "One": OPTIONS[1],
        "Some": [OPTIONS[1]],
        "Either": OPTIONS[0],
        "People": [user.id for user in slack.users.values() if user.name == "legal"],
        "Where": slack.eng.id,
        "Day": "2030-01-02",
        "Time": "09:30",
        "Files": sent["Files"]["files"],
    }
    assert slack.files[sent["Files"]["files"][0]["id"]].content == "café".encode()


async def test_hostile_text_is_shown_as_text_and_a_file_only_downloads(slack, tmp_path):
    (tmp_path / "page.html").write_text(HOSTILE)
    button = {"type": "button", "action_id": "go", "text": plain(HOSTILE)}
    markdown = {
        "type": "markdown",
        "text": f"{HOSTILE} [a](javascript:window.owned=1) ![b](data:image/png,x)",
    }
    await post(slack, section(HOSTILE), markdown, {"type": "actions", "elements": [button]})
    async with browsing(slack.url, PHONE) as page:
        await page.send(HOSTILE, files=[tmp_path / "page.html"])
        await expect(page.channel.get_by_role("log").get_by_text(HOSTILE)).to_have_count(4)
        await expect(page.channel.locator(".body :is(img, script, a)")).to_have_count(0)
        async with page.tab.expect_download() as download:
            await page.channel.get_by_role("link", name="page.html").click()
        assert (await (await download.value).path()).read_text() == HOSTILE
        assert await page.tab.evaluate("window.owned") is None
        assert await page.tab.evaluate("document.documentElement.scrollWidth") == PHONE[0]


async def test_an_update_keeps_focus_typing_and_scroll_and_a_mention_is_badged_until_seen(slack):
    legal = next(user for user in slack.users.values() if user.name == "legal")
    await post(slack, section("line\n" * 100))
    async with browsing(slack.url) as page:
        log, box = page.channel.get_by_role("log"), page.channel.get_by_role("textbox")
        await box.press_sequentially("half a thought for @le")
        await box.press("Tab")
        await log.evaluate(
            "log => new Promise(done => { log.addEventListener('scroll', done); log.scrollTop = 70 })"
        )
        await post(slack, section(f"{legal.mention} by <!date^0^{{date_num}}|never>"))
        await page.sees("@legal by 1970-01-01", log)
        await expect(box).to_be_focused()
        await expect(box).to_have_value("half a thought for @legal ")
        assert await log.evaluate("log => log.scrollTop") == 70
        await expect(page.person("legal").get_by_label("1 unread")).to_be_visible()
        await page.become("legal")
        await expect(page.person("legal").get_by_label("1 unread")).to_be_hidden()


async def test_a_refused_message_stays_in_the_composer(slack):
    async with browsing(slack.url) as page:
        await page.send("/crod a long goal")
        await page.sees("/crod is not a command", page.channel.get_by_role("alert"))
        await expect(page.channel.get_by_role("textbox")).to_have_value("/crod a long goal")


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://elsewhere.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Host": "rebound.example"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
async def test_requests_from_other_sites_are_refused(slack, headers):
    say = {"act": "send", "channel": slack.eng.id, "text": "hello"}
    as_bot = {"token": slack.bot_token, "channel": slack.eng.id, "text": "hello"}
    async with aiohttp.ClientSession(slack.url) as http:
        assert (await http.get("/page/requester/screen", headers=headers)).status == 403
        assert (await http.post("/page/requester/act", json=say, headers=headers)).status == 403
        assert (await http.post("/api/chat.postMessage", data=as_bot, headers=headers)).status == 403
        assert not slack.messages(slack.eng)
        assert (await http.post("/page/requester/act", json=say, headers={"Origin": slack.url})).status == 200
    assert [message.text for message in slack.messages(slack.eng)] == ["hello"]


async def test_a_person_is_sent_no_private_channel_and_nobody_elses_ephemeral(slack):
    legal = next(user for user in slack.users.values() if user.name == "legal")
    await slack.client.chat_postMessage(channel=slack.secret.id, text="the merger")
    await slack.client.chat_postEphemeral(channel=slack.eng.id, user=legal.id, text="a whisper")
    async with aiohttp.ClientSession(slack.url) as http:
        mine, theirs = [
            await (await http.get(f"/page/{who}/screen")).text() for who in ("requester", "legal")
        ]
    assert ("a whisper" in mine, "a whisper" in theirs, "the merger" in mine + theirs) == (False, True, False)


def written(nodes):
    return "".join(
        node if isinstance(node, str) else f"[{' '.join([node[0], *node[1].values()])}:{written(node[2])}]"
        for node in nodes
    )


@pytest.mark.parametrize(
    ("render", "text", "expected"),
    [
        (markup.mrkdwn, "*a _b_* snake_case_name 2*3*4", "[strong:a [em:b]] snake_case_name 2*3*4"),
        (markup.mrkdwn, "`*a*` &lt;@U1&gt; <@U1> :tada: :nope:", "[code:*a*] <@U1> [mention U1:] 🎉 :nope:"),
        (markup.mrkdwn, "&gt; a\n> b\nc\n```\n*d*\n```", "[blockquote:a\nb]c[pre:*d*]"),
        (markup.mrkdwn, "<https://a.example?b&amp;c|here>", "[a https://a.example?b&c:here]"),
        (markup.markdown, "*a* **b** &lt;@U1&gt; <!here>", "[p:[em:a] [strong:b] <@U1> [mention here:]]"),
        (markup.markdown, "|a|\n|-:|\n|1|", "[table:[thead:[tr:[th right:a]]][tbody:[tr:[td right:1]]]]"),
    ],
)
def test_text_is_formatted_by_its_own_dialect(render, text, expected):
    assert written(render(text)) == expected
