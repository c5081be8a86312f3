"""Finds one person's name and words in stored JSON, and writes it again without them.

It goes by shape and not by type, so that a new field is covered: a person is an object with an `id` and a
`name`, and an object is theirs if it has them under one of `_AUTHOR_KEYS`.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from cordbot.tree.model import FORMER_MEMBER

ERASED = "[erased]"
# Anybody may have written fewer characters than this, so such words are erased only beside the name.
MIN_DISTINCT = 12
_AUTHOR_KEYS = ("by", "author", "confirmed_by")
# These hold what an object's author wrote.
_WORD_KEYS = frozenset({"text", "values", "answer", "reason", "parts", "rows"})
# Code acts on these, and a name such as "legal" or "complete" must not change them.
_CODE_KEYS = frozenset(
    {"kind", "status", "verdict", "purpose", "role", "type", "returns", "tier", "unit", "until", "lacks"}
    | {"reason_code", "model", "prefix", "container", "channel", "timezone", "zone", "schema", "message"}
    | {"servers", "files", "file", "call_id", "action_id", "stopped_by_cap", "cap", "encoding", "part"}
)
# An event's text is its author's own only for these kinds. Cord writes that of the others.
_SPOKEN_EVENTS = ("answered", "noted")
_TRANSCRIPT_LINE = r"\[\d{4}-\d\d-\d\d \d\d:\d\d\] "
_TRANSCRIPT_MESSAGE = re.compile(
    rf"^{_TRANSCRIPT_LINE}(.*?): ((?s:.*?))(?=\n{_TRANSCRIPT_LINE}|\Z)", re.MULTILINE
)
_NAMED = re.compile(r"^Named in it: (.*)", re.MULTILINE)
_NAME_AND_ID = re.compile(r"(.{1,80}?) \(id (\w+)\)(?:, |$)")


def objects_in(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict):
        yield value
    for each in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from objects_in(each)


def strings_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    for each in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from strings_in(each)


def author_of(record: dict[str, Any]) -> str | None:
    is_cords = "epoch" in record and "node" in record and record.get("kind") not in _SPOKEN_EVENTS
    authors = (record[key].get("id") for key in _AUTHOR_KEYS if isinstance(record.get(key), dict))
    return None if is_cords else next(authors, None)


def _word_keys(record: dict[str, Any]) -> set[str]:
    """A spreadsheet row's `text` comes from the file, and not from the person who confirmed it."""
    return record.keys() & ({"values"} if "confirmed_by" in record else _WORD_KEYS)


def words_of(record: dict[str, Any]) -> Iterator[str]:
    for key in _word_keys(record):
        inner = [*objects_in(record[key])]
        yield from (each.get("text", "") for each in inner) if inner else strings_in(record[key])


def attachments_in(transcript: str) -> Iterator[tuple[str, str]]:
    """Yields the name of each file that its messages list, after that of its sender."""
    for sender, text in _TRANSCRIPT_MESSAGE.findall(transcript):
        yield from (
            (sender, name)
            for name in re.findall(r"\[attached: (.*?)\](?= \[attached: |$)", text, re.MULTILINE)
        )


def _whole(*phrases: str) -> str:
    """A pattern for any of them, but not inside a longer word of a script that has spaces."""
    longest_first = "|".join(map(re.escape, sorted(phrases, key=len, reverse=True))) or "(?!)"
    return rf"(?<![A-Za-z0-9À-ԯ])(?:{longest_first})(?![A-Za-z0-9À-ԯ])"


@dataclass(frozen=True)
class Subject:
    """The person, and the id that stands for them afterwards so that quorums and totals still add up."""

    id: str
    names: frozenset[str]
    stand_in: str

    @cached_property
    def id_pattern(self) -> re.Pattern[str]:
        """At the terminal an id is a plain word, which counts only where it is stored as an id."""
        return re.compile(_whole(*[self.id] * any(map(str.isdigit, self.id))))

    @cached_property
    def name_pattern(self) -> re.Pattern[str]:
        return re.compile(_whole(*self.names))

    @cached_property
    def _full_names(self) -> re.Pattern[str]:
        return re.compile(_whole(*(name for name in self.names if " " in name)))

    @cached_property
    def quoting_patterns(self) -> list[re.Pattern[str]]:
        """These match a message of theirs in a transcript and in a forward, and their profile in a list."""
        name = self.name_pattern.pattern
        leads_and_words = (
            (rf"^{_TRANSCRIPT_LINE}{name}: ", rf"(?s:.*?)(?=\n{_TRANSCRIPT_LINE}|\Z)"),
            (rf"\[Forwarded from @?{name}[^\]\n]*\]\n+", r">.*(?:\n>.*)*"),
            (rf"^{name} \(id {re.escape(self.id)}\): ", r"@.*"),
        )
        return [re.compile(f"({lead})({words})", re.MULTILINE) for lead, words in leads_and_words]

    def is_in(self, value: Any) -> bool:
        """A name of one word may be an ordinary word or somebody else's, so alone it does not count."""
        return any(each.get("id") == self.id for each in objects_in(value)) or any(
            self.id_pattern.search(text) or self._full_names.search(text) for text in strings_in(value)
        )

    def names_in(self, value: Any) -> set[str]:
        named = {each.get("name") for each in objects_in(value) if each.get("id") == self.id}
        # Somebody who only wrote in a thread is in no record, but its transcript begins with a list of names.
        lists = (each for text in strings_in(value) if self.id in text for each in _NAMED.findall(text))
        named |= {name for each in lists for name, id_ in _NAME_AND_ID.findall(each) if id_ == self.id}
        return {name for name in named if isinstance(name, str) and name.strip()}

    def messages_in(self, value: Any) -> list[str]:
        texts, patterns = [*strings_in(value)], self.quoting_patterns[:2]
        found = (words for each in patterns for text in texts for _, words in each.findall(text))
        return list(dict.fromkeys(re.sub(r"(?m)^> ?", "", words) for words in found))


@dataclass(frozen=True)
class Redactor:
    subject: Subject
    # Their words that are erased wherever they stand, and those that are erased only beside their name.
    distinct: tuple[str, ...] = ()
    common: frozenset[str] = field(default_factory=frozenset)

    @classmethod
    def for_document(
        cls, subject: Subject, value: Any, said_anywhere: frozenset[str], by_others: Iterable[str] = ()
    ) -> "Redactor":
        """Words that somebody else has written here too, or that are an option, are not theirs alone."""
        records, text = [*objects_in(value)], "\n".join(strings_in(value))
        others = (each for each in records if author_of(each) not in (None, subject.id))
        shared = {*by_others, *(words for each in others for words in words_of(each))}
        shared |= {option for each in records for option in strings_in(each.get("options"))}
        pieces = {piece.strip() for words in said_anywhere for piece in (words, *words.splitlines())}
        present = {piece for piece in pieces if piece and piece != ERASED and piece in text}
        distinct = {piece for piece in present if len(piece.encode()) >= MIN_DISTINCT} - shared
        own = {words.strip() for each in records if author_of(each) == subject.id for words in words_of(each)}
        choices = {choice for each in records for choice in strings_in(each.get("choices"))}
        common = (present & own) - distinct - choices
        return cls(subject, tuple(sorted(distinct, key=len, reverse=True)), frozenset(common))

    def __call__(self, value: Any) -> Any:
        if isinstance(value, str):
            return self._text(value)
        if isinstance(value, list):
            return [self(each) for each in value]
        if not isinstance(value, dict):
            return value
        if "id" in value and "name" in value and value.keys() <= {"id", "name", "admin"}:
            is_subject = value["id"] == self.subject.id
            return {"id": self.subject.stand_in, "name": FORMER_MEMBER} if is_subject else value
        theirs = _word_keys(value) if author_of(value) == self.subject.id else set()
        return {key: self._field(key, each, key in theirs) for key, each in value.items()}

    def _field(self, key: str, value: Any, is_theirs: bool) -> Any:
        if key in _CODE_KEYS:
            return value
        # A decision's `answer` is a record with an author of its own.
        if is_theirs and not isinstance(value, dict):
            return [] if key == "parts" else _blanked(value)
        return self(value)

    def _text(self, text: str) -> str:
        subject = self.subject
        if text == subject.id:
            return subject.stand_in
        for words in self.distinct:
            text = text.replace(words, ERASED)
        if subject.name_pattern.search(text):
            for pattern in subject.quoting_patterns:
                text = pattern.sub(rf"\g<1>{ERASED}", text)
            text = "\n".join(map(self._line, text.split("\n")))
        text = re.sub(rf"<@{re.escape(subject.id)}(\|[^<>]*)?>", FORMER_MEMBER, text)
        return subject.id_pattern.sub(subject.stand_in, text)

    def _line(self, line: str) -> str:
        if not (name := self.subject.name_pattern.search(line)):
            return line
        rest = re.sub(_whole(*self.common), ERASED, self.subject.name_pattern.sub("\0", line[name.end() :]))
        return line[: name.start()] + FORMER_MEMBER + rest.replace("\0", FORMER_MEMBER)


def _blanked(value: Any) -> Any:
    if isinstance(value, list):
        return [_blanked(each) for each in value]
    return ERASED if isinstance(value, str) and value else value
