"""The real bot, wired to the sandbox and a database of its own."""

import os
import tempfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

from pydantic import SecretStr
from tzlocal import get_localzone_name

from cordbot.agent.providers.tiers import CLAUDE, split_name
from cordbot.clock import Clock
from cordbot.errors import UserError
from cordbot.interfaces.slack.platform import Slack
from cordbot.ops.serve import serving
from cordbot.sandbox import questionnaire_demo, teamwork_demo, tours
from cordbot.sandbox.model import FakeModel
from cordbot.sandbox.page import Page
from cordbot.sandbox.slack import FakeSlack, User
from cordbot.settings import Config, Settings

SCRIPTED = "Scripted model: replies and costs are made up. Set ANTHROPIC_API_KEY to use Claude."
LIVE = "Claude is answering, on your ANTHROPIC_API_KEY: up to ${:g} a run."


@asynccontextmanager
async def running_demo(own: Settings, port: int, seconds_per_reply: float = 1.5) -> AsyncIterator[Page]:
    """Of the user's `own` settings, only the key, Claude's models and the limits on spending are used."""
    clock = Clock()
    slack = FakeSlack(clock, port)
    ids = populate(slack)
    notice = LIVE.format(own.cord_run_budget_usd) if own.anthropic_api_key else SCRIPTED
    page = Page(
        slack, {"notice": notice, "scripted": not own.anthropic_api_key, "examples": tours.examples()}
    )
    async with AsyncExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="cordbot-demo-"))
        try:
            await stack.enter_async_context(slack)
        except OSError as error:
            raise UserError(f"Cannot listen on port {port}: {error.strerror}. Try another --port.") from None
        if own.anthropic_api_key:
            model_settings = _for_claude(own)
        else:
            # Nothing leaves loopback, and Slack's SDK would send even that to a proxy.
            for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
                del os.environ[name]
            model = FakeModel(tours.script(ids, seconds_per_reply), clock=clock, retain=False)
            await stack.enter_async_context(model)
            model_settings = {"anthropic_api_key": SecretStr(model.api_key), "anthropic_base_url": model.url}
        # Unlike `Settings()`, this reads neither the environment nor `.env`.
        settings = Settings.model_construct(
            slack_api_url=slack.api_url,
            slack_bot_token=SecretStr(slack.bot_token),
            slack_app_token=SecretStr(slack.app_token),
            cord_database_url=SecretStr(f"sqlite:///{folder}/cord.db"),
            cord_port=0,
            **model_settings,
        )
        await stack.enter_async_context(serving(settings, Config(), clock, Slack))
        await slack.connected()
        await _post_material(slack, slack.users[ids["legal"]])
        yield page


def populate(slack: FakeSlack) -> dict[str, str]:
    """Fills the workspace. Returns the ids of its people and its group, by name."""
    zone = get_localzone_name() or "UTC"
    requester = slack.add_user("requester", title="Product manager", tz=zone)
    sre_lead = slack.add_user("sre-lead", title="Site reliability lead", tz=zone)
    legal = slack.add_user("legal", title="Legal counsel", tz=zone)
    designer = slack.add_user("designer", title="Product designer", tz=zone)
    admin = slack.add_user("admin", title="Workspace admin", tz=zone, admin=True)
    guest = slack.add_user("guest", title="Contractor, a guest", tz=zone, guest=True)
    staff = [requester, sre_lead, legal, designer, admin]
    reviewers = slack.add_group("reviewers", [sre_lead, legal, designer])
    slack.add_channel("eng", staff)
    slack.add_channel("contractors", [*staff, guest])
    slack.add_channel("leadership", [requester, admin], private=True)
    for person in (*staff, guest):
        slack.dm(person)
    return {person.name: person.id for person in (*staff, guest)} | {reviewers.handle: reviewers.id}


async def _post_material(slack: FakeSlack, legal: User) -> None:
    """Posts what the examples forward or ask under, each in a channel of its own."""
    staff = [user for user in slack.users.values() if not (user.guest or user.bot)]
    terms = b"The contract renews on 1 March for $48,000.\nCancelling needs 30 days' written notice.\n"
    text = "Acme sent its renewal terms. We owe them a reply by Friday."
    await slack.say(legal, slack.add_channel("vendors", staff), text, files={"terms.txt": terms})
    text = "Globex needs this questionnaire back before they sign."
    questionnaire = {questionnaire_demo.FILE: questionnaire_demo.workbook()}
    await slack.say(legal, slack.add_channel("security", staff), text, files=questionnaire)
    incident, by_name, thread = (
        slack.add_channel("incident", staff),
        {each.name: each for each in staff},
        None,
    )
    for name, text in teamwork_demo.THREAD:
        message = await slack.say(by_name[name], incident, text, thread)
        thread = thread or message.ts
    fields = {"Host": "web-7", "Last deploy": "12 minutes before"}
    alert = {
        "color": "danger",
        "title": "Checkout error rate 14%",
        "text": "Firing for 5 minutes. The threshold is 2%.",
        "fields": [{"title": title, "value": value, "short": True} for title, value in fields.items()],
    }
    await slack.alert(
        slack.add_user("monitor", bot=True), slack.add_channel("alerts", staff), attachments=[alert]
    )


def _for_claude(own: Settings) -> dict[str, Any]:
    return {
        name: value
        for name, value in own
        if name.startswith(("anthropic_", "cord_max_"))
        or name.endswith("_budget_usd")
        or (name.startswith("cord_model_") and split_name(value)[0] == CLAUDE)  # Others need `cord.toml`.
    }
