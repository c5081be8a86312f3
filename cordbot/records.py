"""What the store keeps besides trees, as services and interfaces see it."""

import hashlib
import mimetypes
import re
import weakref
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime, time, timedelta
from difflib import get_close_matches
from itertools import count
from pathlib import PurePath
from tempfile import SpooledTemporaryFile
from typing import Any, Literal, TypeVar
from zoneinfo import ZoneInfo

from cordbot.cadence import Cadence
from cordbot.errors import Refused
from cordbot.tree.model import Person, Run
from cordbot.tree.recall import Memory

MAX_FILE_BYTES = 50 * 2**20
MAX_RUNS_PER_HOUR = 60


@dataclass(frozen=True)
class File:
    name: str
    media_type: str
    data: bytes = field(repr=False)

    @classmethod
    def typed_by_name(cls, name: str, data: bytes) -> "File":
        return cls(name, mimetypes.guess_type(name)[0] or "application/octet-stream", data)

    @property
    def size(self) -> int:
        return len(self.data)

    def read(self, start: int, length: int) -> bytes:
        return self.data[start : start + length]


class Spool:
    """Holds bytes as they arrive. Past 1 MB they are in a temporary file, which goes when the spool does."""

    def __init__(self) -> None:
        self._file, self._hash = SpooledTemporaryFile(2**20), hashlib.sha256()  # noqa: SIM115
        self.size = 0
        weakref.finalize(self, self._file.close)

    def write(self, data: bytes) -> None:
        self.size += self._file.write(data)
        self._file.flush()
        self._hash.update(data)

    def read(self, start: int, length: int) -> bytes:
        self._file.seek(start)
        return self._file.read(length)

    def as_file(self, name: str, media_type: str) -> "FileRef":
        return FileRef(name, media_type, self._hash.hexdigest(), self.size, self)


@dataclass(frozen=True)
class FileRef:
    """A file whose bytes are not held in memory. Without a spool, it stands for one that is stored."""

    name: str
    media_type: str
    digest: str
    size: int
    spool: Spool | None = field(default=None, compare=False, repr=False)

    def read(self, start: int, length: int) -> bytes:
        """The bytes of a stored file are only asked for if the store no longer has them."""
        if self.spool is None:
            raise Refused(f"{self.name} has just been deleted with its run. Send your request again.")
        return self.spool.read(start, length)


AnyFile = File | FileRef
F = TypeVar("F", bound=AnyFile)


def check_size(name: str, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise Refused(f"{name} is larger than the limit of {MAX_FILE_BYTES // 2**20} MB. Send a part of it.")


def check_listed(name: str, names: Sequence[str]) -> None:
    if name not in names:
        nearest = ", ".join(map(repr, get_close_matches(name[:300], names, n=30, cutoff=0))) or "none"
        raise Refused(f"The run has no file {name[:300]!r}. Its nearest: {nearest}.")


def named_apart(new: Iterable[F], taken: Collection[str] = ()) -> list[F]:
    """The files under the names that they will be stored by. Doing it again changes nothing."""
    used, named = set(taken), []
    for file in new:
        given = PurePath(file.name.replace("\0", ""))
        choices = (given.name if n == 1 else f"{given.stem} ({n}){given.suffix}" for n in count(1))
        name = next(name for name in choices if name and name not in used)
        used.add(name)
        named.append(replace(file, name=name))
    return named


@dataclass(frozen=True)
class RunSummary:
    id: str
    title: str
    status: str
    finished: bool
    owner: str
    requester: str
    channel: str | None
    thread: str | None
    spent: float
    created_at: float
    cost_is_estimate: bool = False


@dataclass(frozen=True)
class Condition:
    """What sets a trigger off: an app's post, an app's mention of Cord, or a full member's reaction."""

    kind: Literal["post", "mention", "reaction"]
    # This is the app's name, for people to read, or the emoji's.
    name: str
    # An app is known by its ids, since any app can post under any name.
    ids: tuple[str, ...] = ()
    contains: str = ""
    max_per_hour: int = 10

    def __post_init__(self) -> None:
        if not 1 <= self.max_per_hour <= MAX_RUNS_PER_HOUR:
            raise Refused(f"A trigger's cap must be from 1 to {MAX_RUNS_PER_HOUR} runs an hour.")

    def is_met_by(self, text: str) -> bool:
        """Case and spacing do not count, and a number is not matched by a longer one: SEV1 is not SEV10."""
        wanted = r"\s+".join(map(re.escape, self.contains.casefold().split()))
        return bool(re.search(wanted + (r"(?!\d)" if wanted[-1:].isdigit() else ""), text.casefold()))

    def is_same(self, other: "Condition") -> bool:
        same_source = set(self.ids) & set(other.ids) if self.ids else self.name == other.name
        return bool(same_source) and (self.kind, self.contains.casefold()) == (
            other.kind,
            other.contains.casefold(),
        )

    def __str__(self) -> str:
        if self.kind == "reaction":
            return f"When a member reacts with :{self.name}:"
        verb = "posts" if self.kind == "post" else "mentions Cord"
        return f"When {self.name} {verb}" + (f" with “{self.contains}”" if self.contains else "")


@dataclass(frozen=True)
class Firing:
    """A message that set a trigger off. It is kept for the cap, to recognise repeats, or to start later."""

    at: float
    # It is empty if the message was skipped.
    run: str
    thread: str
    fingerprint: str
    repeats: int = 0
    # The app's other messages in its thread.
    replies: int = 0
    message: str = ""
    # Why it started no run. Only then is the beginning of an app's message kept.
    skipped: Literal["cap", "loop"] | None = None
    excerpt: str = ""


@dataclass(frozen=True)
class Schedule:
    """A goal that starts by itself. It has a cadence or, as a trigger, a condition."""

    id: str
    owner: str
    channel: str
    goal: str
    plan: str
    mentioned: tuple[Person, ...]
    cadence: Cadence | None
    created_at: float
    # The due time that has not been run yet, if there is one. It may have passed.
    next_at: float | None
    # When it must next be looked at. None while it is paused.
    wake_at: float | None
    # Why it is paused, in a sentence. Empty while it is not.
    paused: str = ""
    # When its last run was first told to wrap up, because the next one was due.
    wrapping_since: float | None = None
    last_run: str | None = None
    # The latest run before that one to have a result.
    result_run: str | None = None
    last_ran_at: float | None = None
    # Whether a run with nothing to report stays silent.
    quiet: bool = False
    # Who has been asked to take it over.
    offered_to: str | None = None
    condition: Condition | None = None
    firings: tuple[Firing, ...] = ()
    # When its owner was last sent a list of skipped messages.
    capped_at: float | None = None

    @property
    def noun(self) -> str:
        return "trigger" if self.condition else "schedule"

    @property
    def started(self) -> list[Firing]:
        return [each for each in self.firings if not each.skipped]

    @property
    def skipped(self) -> list[Firing]:
        return [each for each in self.firings if each.skipped]

    @property
    def rule(self) -> str:
        return str(self.cadence or self.condition)

    @property
    def text(self) -> str:
        return f"{self.goal}\n\n{self.plan}".strip()

    @property
    def digest(self) -> str:
        """It changes with whatever an offer shows, so that an old offer cannot accept a new text."""
        return hashlib.sha256(f"{self.rule}\n{self.text}".encode(errors="replace")).hexdigest()[:16]


@dataclass(frozen=True)
class Playbook:
    id: str
    owner: str
    # The conversation that it belongs to. Without one, it is its owner's alone.
    channel: str | None
    name: str
    goal: str
    plan: str = ""
    # Zero until it is saved.
    version: int = 0

    @property
    def text(self) -> str:
        return f"{self.goal}\n\n{self.plan}".strip()


# A run, a node and its epoch.
Asked = tuple[str, int, int]


@dataclass(frozen=True)
class Owed:
    run_id: str
    node_id: int
    epoch: int
    since: float
    requester: str
    channel: str
    thread: str | None
    paused: bool
    due_at: float | None
    # Such a poll is listed for everyone who was asked, so that the list does not say who has voted.
    is_anonymous: bool

    @property
    def asked(self) -> Asked:
        return self.run_id, self.node_id, self.epoch


@dataclass(frozen=True)
class Reminder:
    due_at: float | None
    sent: int
    digest: str | None = None


@dataclass(frozen=True)
class Away:
    """Whole days in `zone` on which somebody is not to be waited for."""

    first_day: date
    last_day: date
    zone: str
    # The id of whoever is asked in their place, and whether that goes for approvals too.
    delegate: str | None = None
    approvals: bool = False

    @property
    def starts_at(self) -> float:
        return datetime.combine(self.first_day, time(), ZoneInfo(self.zone)).timestamp()

    @property
    def ends_at(self) -> float:
        return datetime.combine(self.last_day + timedelta(days=1), time(), ZoneInfo(self.zone)).timestamp()


@dataclass(frozen=True)
class ApiToken:
    """Lets a program act as `person` in these channels. An id is never used again, whereas a name may be."""

    id: str
    name: str
    person: str
    channels: tuple[str, ...]
    created_at: float


@dataclass(frozen=True)
class InboxItem:
    """Items with the same key count once. Those in one lane are carried out in order."""

    key: str
    lane: str
    kind: str
    payload: dict[str, Any]
    received_at: float


@dataclass(frozen=True)
class Hit:
    """A memory that was found, with the run that it is from. A note has no run."""

    key: str
    conversation: str
    memory: Memory
    run: Run | None
    # Where in its text the best passage begins.
    start: int = 0
    # Whether it has more of a long query than one word.
    is_close: bool = True

    @property
    def thread(self) -> str | None:
        return self.run.place.thread if self.run and self.run.place else None

    def excerpt(self, length: int) -> str:
        """Returns at most `length` characters, without the part of a word at either end."""
        text = self.memory.text
        start = max(0, min(self.start, len(text) - length))
        shown = text[start : start + length]
        if start:
            shown = "…" + (shown if text[start - 1].isspace() else re.sub(r"^\S{0,20}\s+", "", shown))
        if after := text[start + length : start + length + 1]:
            shown = (shown if after.isspace() else re.sub(r"\s\S{0,20}\Z", "", shown)) + "…"
        return shown
