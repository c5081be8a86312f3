"""One person's data, for an operator: finding it, handing it over and erasing it."""

import contextlib
import re
import secrets
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from sqlalchemy import Connection

from cordbot.engine.engine import Command, Engine
from cordbot.errors import NoSuchRun, Refused
from cordbot.redaction import Redactor, Subject, attachments_in, author_of, objects_in, strings_in, words_of
from cordbot.services.deletion import OPERATOR
from cordbot.store import conversations, files, personal_data, trees
from cordbot.store.database import Database, Transaction
from cordbot.store.personal_data import Json, StoredRun
from cordbot.tree import answering, controls, erase_deleted_run, recall
from cordbot.tree.model import Recalled
from cordbot.tree.tree import Tree

# Cord writes these files from what people said in chat, when that is too long for a message.
_TRANSCRIPT_FILE = re.compile(r"(earlier-work|thread|request|read_slack|recall)( \(\d+\))*\.txt")
# A run numbers a file whose name is taken.
_NUMBER = re.compile(r" \(\d+\)(?=(\.[^.]*)?$)")
_GONE = "The person who was asked has left."


@dataclass(frozen=True)
class Involvement:
    """What one run holds of them."""

    run: str
    created_at: float
    # It is None unless they started the run.
    goal: str | None
    # The stored records that they are the author of, such as answers and notes.
    records: list[Json]
    # Their chat messages that the run was given or has read.
    messages: list[str]
    # The digests of the files that they gave it, by name.
    files: dict[str, str]

    @property
    def words(self) -> set[str]:
        return {
            self.goal or "",
            *self.messages,
            *(words for each in self.records for words in words_of(each)),
        }


@dataclass(frozen=True)
class PersonalData:
    subject: Subject
    # Those that only draw on the others come first, and then the newest.
    runs: list[Involvement]
    rows: dict[str, list[Json]]

    def as_json(self) -> dict[str, Any]:
        runs = [
            {"id": each.run, "created_at": each.created_at, "goal": each.goal}
            | {"said": each.records, "chat_messages": each.messages, "files": sorted(each.files)}
            for each in self.runs
        ]
        return {"person": self.subject.id, **self.rows, "names": sorted(self.subject.names), "runs": runs}


@dataclass
class Erased:
    """The runs that were changed in other ways than by losing text."""

    stopped: list[str] = field(default_factory=list)
    restarted: list[str] = field(default_factory=list)
    # A question in each of these still waits on them, among others or as a decision.
    to_reassign: list[str] = field(default_factory=list)


async def find(database: Database, person: str, other_names: Iterable[str] = ()) -> PersonalData:
    """Reads every run, one at a time, since no index leads from a person to all that quotes them."""
    names = await database.read(partial(personal_data.known_names, person=person))
    # It begins as a user's id does, so that the chat platform is asked and says that there is no such user.
    subject = Subject(person, frozenset(), f"Unknown-{secrets.token_hex(4)}")
    run_ids = await database.read(personal_data.run_ids)
    for run_id in run_ids:
        if stored := await database.read(partial(personal_data.load_run, run_id=run_id)):
            names |= subject.names_in([stored.state, stored.messages])
    rows = await database.read(partial(personal_data.rows_of, person=person))
    subject = replace(subject, names=frozenset(filter(None, map(str.strip, (*names, *other_names)))))
    runs = []
    for run_id in run_ids:
        stored = await database.read(partial(personal_data.load_run, run_id=run_id))
        if stored and subject.is_in([stored.state, stored.messages]):
            runs.append(await database.read(partial(_involvement, subject, stored)))
    if not (runs or rows):
        raise Refused(
            f"Cord holds nothing about {person!r}. Give their id: Copy member ID, in their profile."
        )
    return PersonalData(subject, [*await _quoting(database, subject, runs), *runs], rows)


async def _quoting(database: Database, subject: Subject, naming: list[Involvement]) -> list[Involvement]:
    """Finds the runs that got their words or files from these, at any remove, without their name.

    The same words in an unrelated run are somebody else's.
    """
    words = frozenset(words for each in naming for words in each.words)
    digests = {digest for each in naming for digest in each.files.values()}
    own = {each.run for each in naming if each.goal is not None}

    def if_quoting(run_id: str, connection: Connection) -> Involvement | None:
        stored = personal_data.load_run(connection, run_id)
        if stored and (
            _redactor(subject, stored, words).distinct
            or any(each.get("source_run") in own for each in stored.run.get("recalled", ()))
            or digests.intersection(personal_data.file_digests(connection, run_id).values())
        ):
            return _involvement(subject, stored, connection)
        return None

    sources, found = [each.run for each in naming], []
    seen = set(sources)
    while sources:
        for run_id in await database.read(partial(personal_data.drawing_on, run_id=sources.pop())):
            if run_id not in seen:
                seen.add(run_id)
                if involvement := await database.read(partial(if_quoting, run_id)):
                    found.append(involvement)
                    sources.append(run_id)
    return found[::-1]


async def forget(engine: Engine, data: PersonalData) -> Erased:
    """Each run is one transaction. A run goes before those it quotes, so a second try finishes the job."""
    words = frozenset(words for each in data.runs for words in each.words)
    # A run that had the same file before theirs did has it from somebody else.
    given_at = {digest: each.created_at for each in data.runs for digest in each.files.values()}
    erased, own = Erased(), {each.run for each in data.runs if each.goal is not None}
    for each in data.runs:
        digests = {digest for digest, at in given_at.items() if at <= each.created_at}
        with contextlib.suppress(NoSuchRun):
            done = await engine.database.write(
                partial(_erase, engine, data.subject, words, digests, own, each.run)
            )
            for name, run_ids in vars(done).items():
                getattr(erased, name).extend(run_ids)
    await engine.database.write(partial(personal_data.erase_rows, subject=data.subject))
    await files.sweep(engine.database)
    return erased


def _redactor(subject: Subject, stored: StoredRun, words: frozenset[str]) -> Redactor:
    """A colleague who set the same goal keeps it."""
    others = set() if stored.run["requester"]["id"] == subject.id else {stored.root["goal"]}
    return Redactor.for_document(subject, [stored.state, stored.messages], words, others)


def _involvement(subject: Subject, stored: StoredRun, connection: Connection) -> Involvement:
    is_theirs = stored.run["requester"]["id"] == subject.id
    records = [each for each in objects_in(stored.state) if author_of(each) == subject.id]
    messages = subject.messages_in([stored.state, stored.messages])
    digests = personal_data.file_digests(connection, stored.id)
    known = _whose_files(subject, stored)
    given = {name for name, they_gave in known.items() if they_gave}
    if is_theirs:
        inherited = personal_data.inherited_digests(connection, stored)
        given |= {name for name, digest in digests.items() if digest not in inherited} & (
            {*stored.run.get("files", ())} - known.keys()
        )
    # A transcript that is not the run's own thread gives only the names that its files were sent under.
    listed = re.findall(r"\[attached: (.*?)\]", "\n".join(messages))
    given |= {*listed} - known.keys() - {name for _, name in attachments_in(stored.root.get("prompt", ""))}
    return Involvement(
        stored.id,
        stored.run["created_at"],
        stored.root["goal"] if is_theirs else None,
        # Other people's messages that came with a note are not this person's data.
        [{key: value for key, value in each.items() if key != "thread"} for each in records],
        messages,
        {name: digests[name] for name in given & digests.keys()},
    )


def _whose_files(subject: Subject, stored: StoredRun) -> dict[str, bool]:
    """Says whether they gave it, for each file that came from an agent, an answer, a note or the thread."""
    names = stored.run.get("files", ())
    known = {name: False for node in stored.nodes for name in node.get("files", ())}
    for record in filter(author_of, objects_in(stored.state)):
        # A note, and an answer that has since been changed, list their files in their text.
        lists = re.findall(r"^Attached: (.*)|\(files: (.*)\)", "\n".join(words_of(record)), re.MULTILINE)
        listed = ", " + ", ".join(map("".join, lists)) + ", "
        for name in (*strings_in(record.get("files")), *(each for each in names if f", {each}, " in listed)):
            known[name] = known.get(name) or author_of(record) == subject.id
    senders: dict[str, list[bool]] = {}
    for sender, name in attachments_in(stored.root.get("prompt", "")):
        senders.setdefault(_NUMBER.sub("", name), []).append(sender in subject.names)
    for sent_as, are_theirs in senders.items():
        # The thread's files come after the request's, in the order in which they were sent.
        copies = [name for name in names if _NUMBER.sub("", name) == sent_as and name not in known]
        if len(copies) < len(are_theirs):
            known |= dict.fromkeys(copies, any(are_theirs))
        else:
            known |= zip(copies[-len(are_theirs) :], are_theirs, strict=True)
    return known


def _erase(
    engine: Engine,
    subject: Subject,
    words: frozenset[str],
    digests: Collection[str],
    their_runs: Collection[str],
    run_id: str,
    transaction: Transaction,
) -> Erased:
    connection, erased = transaction.connection, Erased()
    trees.lock(connection, run_id)
    if (stored := personal_data.load_run(connection, run_id)) is None:
        raise NoSuchRun(run_id)
    in_run = personal_data.file_digests(connection, run_id)
    # They may have said more since the run was first read.
    involvement = _involvement(subject, stored, connection)
    redact = _redactor(subject, stored, words | involvement.words)

    def holds_their_words(recalled: Recalled) -> bool:
        """What is recalled of their run begins with its goal, cut too short to be found as a quotation."""
        return recalled.by.id == subject.id or recalled.source_run in their_runs

    def leave(command: Command) -> None:
        tree = command.tree
        if involvement.goal is not None and not tree.finished:
            controls.stop(tree, OPERATOR)
            erased.stopped.append(run_id)
        elif not _give_up_questions(tree, subject.id):
            erased.to_reassign.append(run_id)

    def start_afresh(command: Command) -> None:
        tree = command.tree
        gone = {name for name, digest in in_run.items() if digest in digests} | {*involvement.files}
        gone |= {*filter(_TRANSCRIPT_FILE.fullmatch, tree.run.files), *_filled_sheets(tree, subject.id)}
        if has_recalled := any(map(holds_their_words, tree.run.recalled)):
            recall.erase(tree, holds_their_words)
        if gone or has_recalled or redact(stored.messages) != stored.messages:
            erase_deleted_run.start_afresh(tree, gone)
            files.keep_only(connection, run_id, tree.run.files)
            conversations.erase(connection, run_id)
            erased.restarted += [] if tree.finished else [run_id]

    engine.command_within(transaction, run_id, leave)
    engine.command_within(transaction, run_id, start_afresh)
    personal_data.rewrite_run(transaction, stored, redact)
    return erased


def _give_up_questions(tree: Tree, person: str) -> bool:
    """Questions that wait on them alone go on as at their deadline. Returns False if any others are left."""
    is_clear = True
    for node in tree.each([*tree.alive]):
        missing = (
            {each.id for each in node.question.missing} if node.question and node.awaits_people else set()
        )
        if (
            missing == {person}
            and node.question
            and not (node.decision or node.question.answers or node.question.anyone)
        ):
            answering.undeliverable(tree, node.id, node.epoch, _GONE)
        elif person in missing:
            is_clear = False
    return is_clear


def _filled_sheets(tree: Tree, person: str) -> set[str]:
    return {
        name
        for node in tree.nodes.values()
        if node.question
        and any(row.confirmed_by and row.confirmed_by.id == person for row in node.question.rows)
        for name in node.files
    }
