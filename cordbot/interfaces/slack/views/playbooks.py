"""Draws playbooks in lists, the form that edits one, and the parts that one adds to other forms."""

import json
from collections.abc import Sequence

from cordbot.interfaces.slack import mentions
from cordbot.interfaces.slack.views import replies, words
from cordbot.interfaces.slack.views.blocks import (
    Block,
    Message,
    actions,
    as_typed,
    button,
    confirmed,
    context,
    entry,
    modal,
    option,
    plain,
    section,
    text_box,
)
from cordbot.interfaces.slack.views.splitting import chunks
from cordbot.interfaces.slack.views.text import line
from cordbot.records import Playbook
from cordbot.services.playbooks import blanks_in
from cordbot.services.workspace import Member

MAX_NAME_LENGTH = 70
MAX_LISTED = 15
MAX_OFFERED = 100
# A box holds 3,000 characters. This leaves room to add some.
MAX_BOX_LENGTH = 2_600


def row(playbook: Playbook, reader: Member) -> list[Block]:
    controls = [
        button("Run", "playbook_run", playbook.id),
        button("Schedule", "playbook_schedule", playbook.id),
    ]
    if reader.may_manage(playbook.owner):
        warning = "Runs and schedules that were made from it stay."
        delete = confirmed(
            button("Delete", "playbook_delete", playbook.id), "Delete this playbook?", warning, "Delete"
        )
        controls += [button("Edit", "playbook_edit", playbook.id), delete]
    blanks = words.series([line(name, 60) for name in blanks_in(playbook)], 5)
    shared = f"for people in <#{playbook.channel}>" if playbook.channel else "only for you"
    return [
        section(f"{_title(playbook)}\n{line(mentions.shown(playbook.goal), 150, 'hidden')}"),
        context(shared, blanks and f"asks for {blanks}"),
        actions(*controls),
    ]


def saved(playbook: Playbook, reader: Member) -> Message:
    where = context("It is in Cord's *Home* tab, in `/cord playbooks`, and in the form that `/cord` opens.")
    return Message(f"Saved. {_title(playbook)}", [section("Saved."), *row(playbook, reader), where])


def saved_window(playbook: Playbook, reader: Member) -> Block:
    return modal(
        "Playbook", [block for block in saved(playbook, reader).blocks if block["type"] != "actions"]
    )


def listing(found: Sequence[Playbook], reader: Member) -> Message:
    lead = (
        "*Your playbooks, and this conversation's*"
        if found
        else "There are no playbooks here, and none of yours."
    )
    blocks = [section(lead, button("New playbook", "new_playbook", "list"))]
    blocks += [block for playbook in found[:MAX_LISTED] for block in row(playbook, reader)]
    if (more := len(found) - MAX_LISTED) > 0:
        blocks.append(
            context(f"And {more} more. Type `/cord` to pick one, or see yours in Cord's *Home* tab.")
        )
    if not found:
        blocks.append(
            context("Try `/cord save playbook Vendor check: Compare {vendor} with what we use now`.")
        )
    return Message(lead, blocks)


def given_back(lead: str, playbook: Playbook) -> list[Message]:
    """Follows the sentence with the playbook's text, so that its reader can save it again."""
    return replies.told(lead, mentions.shown(playbook.text))


def editor(playbook: Playbook) -> Block:
    name = {"type": "plain_text_input", "max_length": MAX_NAME_LENGTH}
    blanks = "Put {braces} around whatever changes from run to run, such as {vendor}. Cord asks for each."
    if playbook.channel:
        who = f"People who can read <#{playbook.channel}> can use it. If that is private, it runs only there."
    else:
        who = "Only you can see it. To share one with a channel, type `/cord playbooks` there."
    if playbook.version:
        who += " Schedules made from it keep the text they have."
    blocks = [
        entry("name", "Name", name | ({"initial_value": playbook.name} if playbook.name else {})),
        *_boxes("goal", "Goal", playbook.goal, False, blanks),
        *_boxes(
            "plan", "Plan", playbook.plan, True, "The steps to follow, and whom to ask. Blanks work here too."
        ),
        context(who),
    ]
    pinned = mentions.for_metadata(mentions.pinned_in(playbook.text))
    about = json.dumps(
        {"id": playbook.id, "version": playbook.version, "channel": playbook.channel, "pinned": pinned}
    )
    return modal("Edit playbook" if playbook.version else "New playbook", blocks, "playbook", about, "Save")


def picker(found: Sequence[Playbook], form: str) -> list[Block]:
    """Picking a playbook redraws the form with its blanks."""
    menu = {
        "type": "static_select",
        "action_id": f"{form}_pick",
        "placeholder": plain("Pick a playbook"),
        "options": [option(each.name, each.id) for each in found[:MAX_OFFERED]],
    }
    return [section("Or start from a playbook", menu)] if found else []


def to_fill(playbook: Playbook) -> list[Block]:
    """Shows all of a playbook's text, since it runs in the reader's name, and a box for each blank."""
    blanks = (
        entry(f"blank{at}", name.replace("_", " ").capitalize(), {"type": "plain_text_input"})
        for at, name in enumerate(blanks_in(playbook))
    )
    return [
        section(_title(playbook)),
        *as_typed(mentions.shown(playbook.text)),
        *blanks,
        # It has the goal's name, so that Slack keeps what was typed there before a playbook was picked.
        entry("goal", "Anything to add", text_box(), optional=True),
    ]


def _title(playbook: Playbook) -> str:
    return f"📘 *{line(playbook.name, 150, 'hidden')}*"


def _boxes(name: str, label: str, text: str, optional: bool, hint: str) -> list[Block]:
    first, *rest = chunks(mentions.shown(text), MAX_BOX_LENGTH) or [""]
    return [
        entry(name, label, text_box(first), optional, hint),
        *(
            entry(f"{name}{at}", f"{label}, part {at}", text_box(part), True)
            for at, part in enumerate(rest, 2)
        ),
    ]
