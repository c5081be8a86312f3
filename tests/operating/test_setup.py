import json
import stat
from urllib.parse import parse_qs, urlsplit

import pytest
from dotenv import dotenv_values

from cordbot.errors import UserError
from cordbot.interfaces.slack.manifests import creation_link
from tests.operating.test_manifests import manifest
from tests.processes import cordbot


async def setup(slack, model, *pasted, arguments=()):
    addresses = {"SLACK_API_URL": slack.api_url, "ANTHROPIC_BASE_URL": model.url}
    return await cordbot("setup", *arguments, env=addresses, typed="".join(f"{each}\n" for each in pasted))


def manifest_in(text):
    [link] = (word for word in text.split() if word.startswith("https://api.slack.com/apps?new_app=1&"))
    return json.loads(parse_qs(urlsplit(link).query)["manifest_json"][0])


async def test_wrong_and_swapped_tokens_are_asked_for_again_and_the_right_ones_saved(slack, model, tmp_path):
    saved = tmp_path / ".env"
    saved.write_bytes(b"\xef\xbb\xbfSLACK_BOT_TOKEN=xoxb-old\r\n# Ours\r\n\r\nCORD_MAX_AGENTS=4")
    saved.chmod(0o644)
    pasted = (
        *(slack.app_token, model.api_key, "xoxb-mistyped", f' SLACK_BOT_TOKEN="{slack.bot_token}" '),
        *("xapp-mistyped", slack.app_token),
        *(slack.bot_token, "sk-ant-mistyped", model.api_key),
    )

    done = await setup(slack, model, *pasted)

    assert (done.status, done.err) == (0, "")
    assert manifest_in(done.out) == manifest("socket")
    for fix in (
        "That is the app-level token, not the bot token",
        "That is the Anthropic API key, not the bot token",
        "Slack refuses SLACK_BOT_TOKEN",
        "generate a token with the scope connections:write",
        "That is the bot token, not the Anthropic API key",
        "did not accept the API key",
        "4. Run `cordbot serve`",
    ):
        assert fix in done.out
    assert not [each for each in pasted if each in done.out]
    assert len(model.refusals) == 1, "Slack's token must not be sent to the model."
    assert saved.read_text() == (
        f"# Ours\n\nCORD_MAX_AGENTS=4\nSLACK_BOT_TOKEN={slack.bot_token}\n"
        f"SLACK_APP_TOKEN={slack.app_token}\nANTHROPIC_API_KEY={model.api_key}\n"
    )
    assert stat.S_IMODE(saved.stat().st_mode) == 0o600


async def test_http_mode_turns_the_socket_off_and_stopping_halfway_keeps_what_was_accepted(
    slack, model, tmp_path
):
    (tmp_path / ".env").write_text(
        f"SLACK_BOT_TOKEN={slack.bot_token}\n\nSLACK_APP_TOKEN={slack.app_token}\n"
    )

    done = await setup(
        slack, model, "", slack.signing_secret, arguments=["--http", "https://bot.example.org/"]
    )

    assert done.status == 2 and "ended without a working Anthropic API key" in done.err
    expected = json.dumps(manifest("http")).replace("cord.example.com", "bot.example.org")
    assert manifest_in(done.out) == json.loads(expected)
    assert dotenv_values(".env") == {
        "SLACK_BOT_TOKEN": slack.bot_token,
        "SLACK_SIGNING_SECRET": slack.signing_secret,
    }
    assert f"# SLACK_APP_TOKEN={slack.app_token}" in (tmp_path / ".env").read_text()


@pytest.mark.parametrize(
    "url", ["", "example.org", "http://example.org", "https://example.org?a", "https://["]
)
def test_an_address_that_slack_would_refuse_is_refused(url):
    with pytest.raises(UserError, match="https://"):
        creation_link(url)
