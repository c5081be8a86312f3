"""Listens to App Home's search, to a note's buttons, and to "Still right" on a question."""

import asyncio

from cordbot.errors import ChatFailure, UserError
from cordbot.interfaces.slack import private_replies
from cordbot.interfaces.slack.listeners.interaction import Click, Form, Routes, show
from cordbot.interfaces.slack.views import memory as views
from cordbot.interfaces.slack.views.blocks import Block, context, section
from cordbot.interfaces.slack.views.details import message_window
from cordbot.interfaces.slack.views.text import line
from cordbot.outbox_payloads import OutgoingMessage
from cordbot.records import Hit
from cordbot.services.access import NOT_ANSWERING
from cordbot.services.transactions import Receipt

# Slack gives a form three seconds, some of which went on learning who sent it.
SEARCH_SECONDS = 1.2


async def open_search(click: Click) -> None:
    click.open(views.search_window())


async def search(form: Form) -> Block:
    bot, words = form.bot, form.text("words")

    async def window() -> Block:
        try:
            hits = await bot.services.memories.search(form.who, words, views.MAX_HITS)
        except (UserError, ChatFailure) as error:
            why = str(error) if isinstance(error, UserError) else NOT_ANSWERING
            return views.search_window([section(line(why, 500))])
        return views.search_window(views.results(words, hits, bot.installation.link).blocks)

    async def redraw() -> None:
        view = await searching
        await asyncio.sleep(SEARCH_SECONDS / 2)  # The ack must arrive first, or it would replace the results.
        show(bot, form.reply_target, "views.update", view_id=form.body["view"]["id"], view=view)

    searching = bot.later(window())
    await asyncio.wait([searching], timeout=SEARCH_SECONDS)
    if searching.done():
        return searching.result()
    bot.later(redraw())
    return views.search_window([context("Searching…")])


async def remember(click: Click) -> None:
    await click.bot.services.memories.remember(click.actor, click.variant, click.action["value"])
    await click.tell("Remembered. `/cord memory` lists this conversation's notes.")


async def open_editor(click: Click) -> None:
    click.open(views.note_editor(await click.bot.services.memories.note(click.actor, click.action["value"])))


async def correct(form: Form) -> Block:
    memories = form.bot.services.memories
    note = await memories.note(form.actor, form.about)
    await memories.remember(form.actor, note.conversation, form.text(), replacing=note.key)
    return message_window("Corrected.")


async def forget(click: Click) -> None:
    def confirmation(note: Hit) -> list[OutgoingMessage]:
        return [private_replies.notice(click.reply_target, views.forgotten(note))]

    await click.bot.services.memories.forget(click.actor, click.action["value"], Receipt(None, confirmation))


async def still_right(click: Click) -> None:
    await click.tell(await click.bot.services.questions.confirm_remembered(click.actor, click.ref))


ROUTES = Routes(
    clicks={
        "search": open_search,
        "remember": remember,
        "note_correct": open_editor,
        "note_forget": forget,
        "still_right": still_right,
    },
    forms={"search": search, "note": correct},
)
