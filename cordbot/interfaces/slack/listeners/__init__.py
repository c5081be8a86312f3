"""The Bolt app. Each listener commits through a service and returns, and only then is Slack acked."""

import logging
import re
from collections.abc import Awaitable, Callable

import structlog
from slack_bolt import BoltResponse
from slack_bolt.async_app import AsyncAck, AsyncApp, AsyncBoltContext
from slack_bolt.authorization import AuthorizeResult
from slack_bolt.logger.messages import warning_client_prioritized_and_token_skipped
from slack_sdk.web.async_client import AsyncWebClient

from cordbot.errors import InvalidAnswer, StoreError, UserError
from cordbot.interfaces.slack import private_replies
from cordbot.interfaces.slack.api import Json
from cordbot.interfaces.slack.dependencies import Bot
from cordbot.interfaces.slack.listeners import (
    administration,
    controls,
    filling_in,
    memory,
    messages,
    new_run,
    outreach,
    playbooks,
    questions,
    schedules,
    sign_ins,
)
from cordbot.interfaces.slack.listeners import home as app_home
from cordbot.interfaces.slack.listeners.interaction import BadField, Click, Form, who
from cordbot.interfaces.slack.views.details import message_window

ROUTES = [
    new_run.ROUTES,
    messages.ROUTES,
    questions.ROUTES,
    outreach.ROUTES,
    filling_in.ROUTES,
    controls.ROUTES,
    app_home.ROUTES,
    schedules.ROUTES,
    playbooks.ROUTES,
    memory.ROUTES,
    administration.ROUTES,
    sign_ins.ROUTES,
]
_ANY = re.compile(".*")
_CANNOT_SAVE = "Cord cannot save anything just now, so nothing changed. Please try again."
log = structlog.get_logger()
# Bolt reads SLACK_BOT_TOKEN by itself, cannot be told not to, and then warns that it has no use for it.
logging.getLogger("slack_bolt.AsyncApp").addFilter(
    lambda record: record.msg != warning_client_prioritized_and_token_skipped()
)


def bolt_app(bot: Bot, signing_secret: str | None) -> AsyncApp:
    home = bot.installation
    clicks = {name: listener for routes in ROUTES for name, listener in routes.clicks.items()}
    forms = {name: listener for routes in ROUTES for name, listener in routes.forms.items()}

    async def authorize() -> AuthorizeResult:
        # Bolt's own would call Slack before the first ack.
        return AuthorizeResult(
            enterprise_id=home.enterprise,
            team_id=home.team,
            bot_user_id=home.user,
            bot_id=home.bot,
            bot_token=bot.api.token,
        )

    app = AsyncApp(
        name="cordbot",  # Without a name, Bolt reads the source of every frame on the stack to find one.
        client=AsyncWebClient(base_url=bot.api.url, retry_handlers=[]),
        authorize=authorize,
        signing_secret=signing_secret,
        request_verification_enabled=signing_secret is not None,
        process_before_response=True,
        # Bolt would also drop the news that one of Cord's messages was deleted.
        ignoring_self_events_enabled=False,
    )

    @app.middleware
    async def only_our_workspace(
        context: AsyncBoltContext, body: Json, next: Callable[[], Awaitable[None]]
    ) -> BoltResponse | None:
        team = _installed_team(body) or context.team_id
        if team == home.team or (home.enterprise and context.enterprise_id == home.enterprise):
            await next()
            return None
        log.warning("ignored a payload from another workspace", team=team)
        return BoltResponse(status=200)

    @app.action(_ANY)
    async def clicked(ack: AsyncAck, body: Json) -> None:
        # Ticking a box is a click too, and needs nothing.
        if listener := clicks.get(body["actions"][0]["action_id"].partition(":")[0]):
            click = Click(bot, body, await who(bot, body["user"]))
            try:
                if not await app_home.is_double(click):
                    await listener(click)
            except StoreError:
                click.open(message_window(_CANNOT_SAVE))
            except UserError as refusal:
                await click.refuse(str(refusal))
            app_home.redraw_after(click)
        await ack()

    @app.view(_ANY)
    async def submitted(ack: AsyncAck, body: Json) -> None:
        form = Form(bot, body, await who(bot, body["user"]))
        try:
            view = await forms[body["view"]["callback_id"]](form)
        except UserError as refusal:
            await ack(response_action="errors", errors=await _explain(form, refusal))
        else:
            await (ack(response_action="update", view=view) if view else ack())
            app_home.redraw_after(form)

    @app.command(_ANY)
    async def commanded(ack: AsyncAck, body: Json) -> None:
        await new_run.command(bot, body)
        await ack()

    @app.shortcut(_ANY)
    async def shortcut(ack: AsyncAck, body: Json) -> None:
        await new_run.shortcut(bot, body)
        await ack()

    # Slack sends an event again and again until some listener takes it.
    @app.event(_ANY)
    async def happened(event: Json, body: Json) -> None:
        if body.get("is_ext_shared_channel") and "channel" in event:
            bot.people.note_shared(event["channel"])
        for routes in ROUTES:
            if listener := routes.events.get(event["type"]):
                await listener(bot, event)

    return app


def _installed_team(body: Json) -> str | None:
    """In a shared channel, an event's own team is its author's."""
    return next((each.get("team_id") for each in body.get("authorizations", [])), None)


async def _explain(form: Form, refusal: UserError) -> dict[str, str]:
    """The form stays open with the reason. If it may never be accepted, its text is sent back too."""
    if isinstance(refusal, BadField):
        return {refusal.name: str(refusal)}
    name = "text" if "text" in form.inputs else form.inputs[0]
    if isinstance(refusal, StoreError):
        return {name: _CANNOT_SAVE}
    if (typed := form.text(name)) and not isinstance(refusal, InvalidAnswer):
        await private_replies.tell(form.bot, form.reply_target, str(refusal), typed)
    return {name: str(refusal)}
