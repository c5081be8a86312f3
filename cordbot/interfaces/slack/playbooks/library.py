"""Who may do what with a playbook.

It belongs to the conversation in which it was saved: whoever can read that can use it, and one from a private
channel runs nowhere else. Saved in a DM or in App Home, it is its owner's alone.
"""

import re
import secrets

from cordbot.engine.starting import check_goal
from cordbot.errors import Refused, Rejected
from cordbot.interfaces.slack import home_refresh, mentions, reading
from cordbot.interfaces.slack.blanks import blanks_in
from cordbot.interfaces.slack.bot import Bot
from cordbot.interfaces.slack.people import is_dm
from cordbot.interfaces.slack.requests import Task
from cordbot.interfaces.slack.views import playbooks as views
from cordbot.records import Playbook
from cordbot.services import access
from cordbot.services.people import Member
from cordbot.store import playbooks
from cordbot.store.database import Transaction

MAX_PER_PERSON = 100
MAX_BLANKS = 20
GONE = "There is no such playbook. It may have been deleted."
CHANGED = "That playbook was changed or deleted while this form was open. Please open it again."


class Outdated(Refused):
    """A form that shows this playbook will never be accepted."""


def new(owner: str, saved_in: str | None, name: str = "", goal: str = "", plan: str = "") -> Playbook:
    channel = None if saved_in is None or is_dm(saved_in) else saved_in
    return Playbook(secrets.token_hex(6), owner, channel, name, goal, plan)


async def may_use(bot: Bot, member: Member, playbook: Playbook, seen_in: str | None) -> bool:
    """`seen_in` is the conversation that Slack says they acted in."""
    if member.id == playbook.owner or playbook.channel is None:
        return member.id == playbook.owner
    return seen_in == playbook.channel or await bot.people.can_see(member, playbook.channel)


def check_may_change(member: Member, playbook: Playbook) -> None:
    if not (member.id == playbook.owner or member.admin):
        raise Refused("Only its owner or an admin can change a playbook.")


async def check_may_leave(bot: Bot, saved_in: str | None, to: str) -> None:
    """Slack is asked each time, since a channel can be made private."""
    if saved_in is None or saved_in == to:
        return
    try:
        may_leave = (await bot.people.channel(saved_in, fresh=True)).is_public
    except Rejected:
        may_leave = False
    if not may_leave:
        raise Refused("That playbook was saved in a private conversation, so it runs only there.")


def save(bot: Bot, transaction: Transaction, playbook: Playbook) -> None:
    check_goal(playbook.goal)
    check_goal(playbook.goal + playbook.plan)
    if (blanks := len(blanks_in(playbook))) > MAX_BLANKS:
        raise Refused(f"A playbook can have {MAX_BLANKS} blanks; this one has {blanks}.")
    connection = transaction.connection
    if not playbook.version and playbooks.with_id(connection, playbook.id):
        return  # Its form was sent twice.
    others = [each for each in playbooks.listed(connection, playbook.owner) if each.id != playbook.id]
    if len(others) >= MAX_PER_PERSON:
        raise Refused(f"You have {MAX_PER_PERSON} playbooks, which is the limit. Delete one first.")
    if any(
        (each.name.casefold(), each.channel) == (playbook.name.casefold(), playbook.channel)
        for each in others
    ):
        raise Refused("There is already a playbook of that name. Choose another, or edit that one.")
    if not playbooks.save(connection, playbook):
        raise Outdated(CHANGED)
    home_refresh.refresh_within(bot, transaction, playbook.owner)


async def save_as_typed(task: Task, match: re.Match[str]) -> None:
    bot, author = task.bot, await task.author()
    access.check_full_member(author)
    if reading.carries_files(task.request):
        raise Refused("A playbook cannot keep files. Paste the text in, or attach the files when you run it.")
    said = await reading.read(bot, task.request.message | {"text": match["goal"]}, task.request.channel)
    goal = mentions.pin(said.as_reply, said.mentioned)
    playbook = new(author.id, task.request.channel, reading.as_written(match["name"]).strip(), goal.strip())
    await task.finish(
        views.saved(playbook, author), change=lambda transaction: save(bot, transaction, playbook)
    )


async def show_list(task: Task, _: re.Match[str]) -> None:
    author, channel = await task.author(), task.request.channel
    access.check_full_member(author)
    found = await task.bot.database.read(lambda connection: playbooks.listed(connection, author.id, channel))
    await task.finish(views.listing(found, author))
