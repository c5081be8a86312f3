"""Draws search results, a conversation's notes, and an earlier answer that a question offers."""

from collections.abc import Callable, Sequence

from cordbot.interfaces.slack.people import is_dm
from cordbot.interfaces.slack.views import words
from cordbot.interfaces.slack.views.blocks import (
    Block,
    Message,
    Ref,
    actions,
    as_typed,
    button,
    confirmed,
    context,
    entry,
    literal,
    modal,
    section,
    text_box,
)
from cordbot.interfaces.slack.views.markdown import unmarked
from cordbot.interfaces.slack.views.text import line
from cordbot.records import Hit
from cordbot.tree.model import AnyQuestion, Run
from cordbot.tree.recall import MAX_NOTE, described, relied_on, said_when
from cordbot.tree.tree import Tree

MAX_HITS = 8
NOTES_PER_MESSAGE = 12
EXCERPT_LENGTH = 280
_KINDS = {"goal": "Goal", "final": "Final answer", "result": "Result", "approval": "Approval", "note": "Note"}
# It gives the address of a channel, or of a thread in it.
Link = Callable[[str, str | None], str]


def results(query: str, hits: Sequence[Hit], link: Link) -> Message:
    asked = f"“{line(query, 100, 'hidden')}”"
    if not hits:
        lead = f"Nothing that you can read matches {asked}."
        return Message(lead, [section(lead), context("Search finds whole words, so try other ones.")])
    lead = f"*Best matches for {asked}*"
    return Message(lead, [section(lead), *(block for hit in hits for block in _hit(hit, link))])


def _hit(hit: Hit, link: Link) -> list[Block]:
    said, excerpt = hit.memory, hit.excerpt(EXCERPT_LENGTH)
    title = line(unmarked(said.subject), 150, "hidden") or _KINDS.get(said.kind, "Answer")
    text = line(excerpt if said.by.id else unmarked(excerpt), 2 * EXCERPT_LENGTH, "hidden")
    return [
        section(f"<{link(hit.conversation, hit.thread)}|{title}>\n{text}"),
        context(
            "↩️ *Later changed*" if said.changed else "",
            words.name(said.by) if said.by.id else _KINDS[said.kind],
            words.moment(said.at, with_time=False),
            words.place(hit.conversation),
        ),
    ]


def search_window(found: Sequence[Block] = ()) -> Block:
    hint = "Goals, results, answers, approvals and notes, from the conversations that you can read."
    box = entry("words", "Words", {"type": "plain_text_input", "max_length": 200}, hint=hint)
    return modal("Search", [box, *found], "search", submit="Search")


def offer(text: str, channel: str, lead: str) -> list[Block]:
    """Shows a note whole, since whoever presses the button keeps it in their own name."""
    return [context(lead), *as_typed(text), actions(button("Remember", f"remember:{channel}", text))]


def to_confirm(text: str, channel: str) -> Message:
    lead = f"Keep this note {words.place(channel)}? Whoever can read that conversation can find it."
    if is_dm(channel):
        lead = "Keep this note for the runs in your DM with Cord?"
    return Message("Keep this note?", offer(text, channel, lead))


def proposed(run: Run) -> list[Block]:
    if run.place is None:
        return []
    lead = "Worth keeping for later runs here?"
    return [block for text in run.proposed_notes for block in offer(text, run.place.channel, lead)]


def notes(kept: Sequence[Hit], may_change: bool) -> list[Message]:
    if not kept:
        lead = "There are no notes here. Keep one with `/cord remember Our quarter ends on 31 March`."
        return [Message(lead, [section(lead)])]
    lead = f"*{words.counted(len(kept), 'note')} for runs in this conversation*"
    rows = [_note(note, may_change) for note in kept]
    rows[0].insert(0, section(lead))
    return [
        Message(lead, [block for row in rows[at : at + NOTES_PER_MESSAGE] for block in row])
        for at in range(0, len(rows), NOTES_PER_MESSAGE)
    ]


def _note(note: Hit, may_change: bool) -> list[Block]:
    said = note.memory
    blocks = [*as_typed(said.text), context(words.name(said.by), words.moment(said.at, with_time=False))]
    forget = button("Forget", "note_forget", note.key)
    forget = confirmed(forget, "Forget this note?", "Later runs will not be told it.", "Forget")
    return [*blocks, actions(button("Correct", "note_correct", note.key), forget)] if may_change else blocks


def forgotten(note: Hit) -> Message:
    """Gives the text back, so that a slip can be put right."""
    return Message("Forgotten.", [section("Forgotten. The note said:"), *literal(note.memory.text)])


def note_editor(note: Hit) -> Block:
    box = text_box(note.memory.text) | {"max_length": MAX_NOTE}
    field = entry("text", "Note", box, hint="The corrected note is kept in your name.")
    return modal("Correct a note", [field], "note", note.key, "Save")


def citations(tree: Tree) -> dict[str, str]:
    """Returns each line under a final's "Relied on" with its subject as the link, by its plain text."""
    return {
        described(tree, each): f"{line(said_when(tree, each), 150, 'hidden')}: "
        f"<{each.link}|{line(unmarked(each.subject), 100, 'hidden') or 'thread'}>"
        for each in relied_on(tree)
        if each.link
    }


def remembered_answer(tree: Tree, node: AnyQuestion, privately_to: str | None) -> list[Block]:
    """Somebody who is asked privately may not read the conversation, so they see only their own words."""
    earlier = node.question.remembered
    if earlier is None or privately_to not in (None, earlier.by.id):
        return []
    is_theirs = not node.question.anyone and [each.id for each in node.question.assignees] == [earlier.by.id]
    said = f"<{earlier.link}|said>" if earlier.link else "said"
    who = "You" if is_theirs else words.name(earlier.by)
    asked = line(unmarked(earlier.subject), 150, "hidden")
    lead = "You said this before" if privately_to else f"{who} {said} this when asked “{asked}”"
    return [
        context(lead, words.moment(earlier.at, with_time=False)),
        *as_typed(earlier.answer),
        actions(button("Still right", "still_right", Ref.to(tree, node), "primary")),
    ]
