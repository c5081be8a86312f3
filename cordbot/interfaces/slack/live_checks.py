"""What `cordbot doctor --live` has real Slack do: validate every view, and carry one small run."""

import asyncio
import json
import secrets
from collections.abc import Callable
from contextlib import suppress

import aiohttp
from slack_sdk.errors import SlackApiError
from slack_sdk.http_retry.builtin_async_handlers import AsyncRateLimitErrorRetryHandler
from slack_sdk.web.async_client import AsyncWebClient

from cordbot.errors import ChatFailure, Refused, UserError
from cordbot.findings import Finding, finding
from cordbot.interfaces.slack.api import Json
from cordbot.interfaces.slack.dependencies import Bot
from cordbot.interfaces.slack.intake.downloads import download_all
from cordbot.interfaces.slack.samples import Sample, samples
from cordbot.records import File
from cordbot.services.access import Actor
from cordbot.services.workspace import Member
from cordbot.tree.model import Place
from cordbot.tree.tree import Tree

MAX_DOLLARS = 0.5
LOOK_SECONDS = 0.1
DELIVERY_SECONDS = 20
VALIDATIONS_AT_ONCE = 4
FILE = "cord-check.txt"
GOAL = "Check that Cord works"
_SEARCH = (
    "Search the web once for Slack's Block Kit documentation, and reply with one sentence that cites it."
)
_NO_PRESS = (
    "No press of Approve arrived. If you pressed it, check Interactivity in the app's settings, and that no "
    "other Cord uses this app."
)


async def check_views(bot: Bot, admin: Member) -> list[Finding]:
    api, turns = bot.api, asyncio.Semaphore(VALIDATIONS_AT_ONCE)
    # Slack publishes no rate for this method, so it is paced by Slack's own refusals.
    patient = [AsyncRateLimitErrorRetryHandler(max_retry_count=5)]
    client = AsyncWebClient(api.token, api.url, session=api.session, retry_handlers=[*patient])
    client.proxy = api.client.proxy

    async def fault_in(sample: Sample) -> str:
        try:
            async with turns:
                # The SDK's own method puts the payload in the URL, where a long form does not fit.
                await client.api_call("blocks.validate", data={sample.surface: json.dumps(sample.payload)})
        except SlackApiError as error:
            said = error.response.data if isinstance(error.response.data, dict) else {}
            faults = (f"{each.get('pointer')} {each.get('message')}" for each in said.get("errors", [])[:3])
            return "; ".join([said.get("error", "no answer"), *faults])
        except (aiohttp.ClientError, TimeoutError):
            return "no answer"
        return ""

    drawn = await asyncio.to_thread(samples, admin.id, await bot.people.dm(admin.id))
    refused: dict[str, dict[str, None]] = {}
    for sample, fault in zip(drawn, await asyncio.gather(*map(fault_in, drawn)), strict=True):
        if fault:
            refused.setdefault(fault, {})[sample.name] = None
    kinds = len({sample.name for sample in drawn})
    return [
        Finding(
            "live.views",
            False,
            f"Slack did not pass {', '.join([*names][:5])} ({len(names)} in all): {fault}",
        )
        for fault, names in refused.items()
    ] or [Finding("live.views", True, f"Slack passed {len(drawn)} drawings of {kinds} messages and forms.")]


async def check_run(bot: Bot, admin: Member, has_search: bool, seconds: float) -> list[Finding]:
    runs, dm = bot.services.runs, await bot.people.dm(admin.id)
    has_search &= (await runs.engine.read_channel_settings(dm)).web
    content = f"Cord made this file to check uploads and downloads: {secrets.token_hex(4)}\n".encode()
    draft = await runs.draft(admin, GOAL, Place(dm))
    draft.budget = MAX_DOLLARS
    draft.files.append(File(FILE, "text/plain", content))
    draft.background.append(
        "This tests an installation, so do exactly this and no more. In one response: "
        f"spawn a child on the fast tier, with the prompt {_SEARCH if has_search else 'Reply OK.'!r}; "
        "ask the requester for an approval, with the text 'Press Approve, to test a button.'; and wait for "
        f"both. Then complete with one short sentence, handing over the file {FILE}."
    )
    run_id = await runs.start(draft)
    tree = await _when(bot, run_id, _has_ended_or_is_stuck, seconds)
    if not tree.finished:
        with suppress(Refused):
            await runs.steer(Actor(admin, dm), run_id, "stop")
    asked = [node.question for node in tree.nodes.values() if node.question and node.is_approval]
    is_pressed, sources = (
        any(each.answers for each in asked),
        sum(len(n.sources) for n in tree.nodes.values()),
    )
    findings = [
        await finding("live.run", _outcome(tree, seconds)),
        Finding("live.button", is_pressed, "Your press arrived." if is_pressed else _NO_PRESS)
        if asked
        else Finding("live.button", False, "The model asked for no approval."),
        await finding("live.file", _file_comes_back(bot, run_id, content, seconds))
        if tree.root.status == "complete"
        else Finding("live.file", None, "It needs the run to complete."),
    ]
    if not has_search:
        return [*findings, Finding("live.search", None, "Web search is off in DMs, or the model has none.")]
    no_source = " ".join(["No agent cited a page.", *tree.run.notices])
    return [
        *findings,
        Finding("live.search", sources > 0, "An agent cited a page." if sources else no_source),
    ]


def _has_ended_or_is_stuck(tree: Tree) -> bool:
    return not tree.root.is_open or bool(tree.deciding())


async def _when(bot: Bot, run_id: str, is_ready: Callable[[Tree], bool], seconds: float) -> Tree:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            while not is_ready(await bot.services.runs.view(run_id)):  # noqa: ASYNC110
                await asyncio.sleep(LOOK_SECONDS)
    return await bot.services.runs.view(run_id)


async def _outcome(tree: Tree, seconds: float) -> str:
    if tree.root.status != "complete":
        why = next(
            (each.goal for each in tree.deciding()), tree.root.reason or f"It took over {seconds:g} s."
        )
        raise UserError(f"Run {tree.run.id} did not complete. {why}")
    if not any(node.is_agent and node.status == "complete" for node in tree.children(tree.root)):
        raise UserError(f"Run {tree.run.id} ended with no child agent's result.")
    return f"Run {tree.run.id} completed, for ${tree.run.spent:.3f}."


async def _file_comes_back(bot: Bot, run_id: str, content: bytes, seconds: float) -> str:
    try:
        async with asyncio.timeout(min(seconds, DELIVERY_SECONDS)):
            while not (posted := await _files_in_thread(bot, run_id)):  # noqa: ASYNC110
                await asyncio.sleep(5 * LOOK_SECONDS)
        fetched = await download_all(bot, posted[1], posted[0])
    except TimeoutError:
        raise UserError(
            "No file reached the thread. Check that this workspace lets apps upload files."
        ) from None
    except ChatFailure as failure:
        raise UserError(f"Slack did not give the file back ({failure}).") from None
    if content not in (file.read(0, file.size) for file in fetched.files):
        raise UserError(" ".join(["The file did not come back as it was sent.", *fetched.gaps]))
    return "A file was uploaded, and came back whole."


async def _files_in_thread(bot: Bot, run_id: str) -> tuple[str, list[Json]] | None:
    place = (await bot.services.runs.view(run_id)).run.place
    if not (place and place.thread):
        return None
    thread = await bot.api.call("conversations.replies", channel=place.channel, ts=place.thread)
    files = [file for message in thread["messages"] for file in message.get("files", ())]
    return (place.channel, files) if files else None
