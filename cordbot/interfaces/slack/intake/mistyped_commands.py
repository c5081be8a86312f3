"""Text that may not be a goal: a mistyped or half-remembered command, or a greeting.

Mistaking a goal for such text costs its author one press. The opposite mistake costs money, in public.
"""

import difflib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, Self

from cordbot.interfaces.slack.reading import as_written
from cordbot.interfaces.slack.requests import Task
from cordbot.interfaces.slack.views import replies
from cordbot.interfaces.slack.views.blocks import Block, Message

# Only the opening of a text is looked at, and a longer one is no bare command or greeting.
MAX_LENGTH = 300
MAX_PLAYBOOK_WORDS = 12
MIN_LONG_WORD = 9
# A word that says when, as a pattern.
PERIOD = (
    r"(?:\d[\w/.-]*|today|tomorrow|yesterday|weeks?|months?|quarter|year|(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri"
    r"|sat(?:ur)?|sun)(?:day)?|jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b"
)


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_POLITE = _set("cord cordbot please pls plz")
# Words that can stand around a command without making it a goal.
_FILLERS = _POLITE | _set(
    "a all an any are active can current currently do does everything for get here how i id is it its last "
    "latest me mine my now of open out right show that the them these this to up use view what whats "
    "which work working works you your again add create delete edit new remove save change update"
)
_IDS = re.compile(r"(?=.*\d)[0-9a-f]{6,12}")
_GREETINGS = _set(
    "hi hii hello hey heya hiya howdy yo sup greetings morning afternoon evening gm "
    "hallo hola bonjour salut ciao olá oi hej namaste привет こんにちは おはよう 你好 안녕하세요"
)
_THANKS = _set(
    "thanks thank thankyou thx tnx ty tysm cheers ta appreciate appreciated ok okay k kk great good nice "
    "cool perfect awesome excellent brilliant amazing wonderful lovely helpful noted got well lgtm bye "
    "goodbye lol nevermind nvm mind danke gracias merci grazie obrigado obrigada bedankt tack спасибо "
    "ありがとう ありがとうございます 谢谢 감사합니다"
)
_YES_OR_NO = _set("yes y yep yeah yup sure no n nope nah ja nein oui non sí si sim não да нет はい いいえ")
_SMALL_TALK = _POLITE | _set(
    "a again all and are bot doing everyone for help how i is it its job looks lot many me much never no "
    "really so sounds stuff super team that thats the this u up very was done there whats work you your "
    "beaucoup muchas mille schön vielen dank"
)
_HOW_OFTEN = _set("hourly daily everyday nightly weekly biweekly fortnightly monthly quarterly yearly")
_GOAL_COLON = re.compile(r":(?!(?<=\d:)\d|//)")
_PLAYBOOK_VERBS = _set(
    "run start use launch open show save add new edit update rename delete remove schedule"
)
_PREPOSITIONS = _set("for on to about of that which")


@dataclass(frozen=True)
class PossibleGoal(Task):
    """A request that may have been a goal after all. Whatever it is answered with has a button to run it."""

    controls: Sequence[Block] = ()

    @classmethod
    def of(cls, task: Task, *controls: Block, **kept: Any) -> Self:
        """`kept` joins the request, where the listeners of `controls` find it."""
        task = task.remembering(**kept)
        return cls(task.bot, task.item, task.request, controls)

    async def finish(self, *said: Message, keep: bool = False) -> None:
        is_note = any(not run.finished for run in await self.runs_in_thread())
        first = [replies.or_as_goal(each, self.item.key, self.controls, is_note) for each in said[:1]]
        await super().finish(*first, *said[1:], keep=True)

    async def say(self, mrkdwn: str) -> None:
        """A command's text exists nowhere else, so it is given back."""
        typed = "" if self.request.ts else as_written(self.request.text)
        await self.finish(*replies.with_text_back(mrkdwn, typed))


async def suggest(task: Task, mrkdwn: str, commands: Mapping[str, str]) -> None:
    """`commands` has the text to carry out for each button's label."""
    buttons = replies.command_buttons(list(commands), task.item.key)
    await PossibleGoal.of(task, *buttons, commands=tuple(commands.values())).say(mrkdwn)


async def suggest_schedule_form(task: Task, mrkdwn: str, text: str) -> None:
    goal = _GOAL_COLON.split(text, maxsplit=1)[-1].strip()
    await PossibleGoal.of(task, replies.schedule_form_button(task.item.key), goal=goal).say(mrkdwn)


def commands_meant(text: str, vocabulary: Mapping[str, Sequence[str]]) -> list[str]:
    """Returns the commands that `text` names, if it says nothing else. `vocabulary` has their synonyms."""
    if len(text) > MAX_LENGTH:
        return []
    names = {word: name for name, words in vocabulary.items() for word in (name, *words)}
    words = _words(re.sub(r"<https://[^>]*/archives/[^>]*>", "id", text))
    rest = [word for word in words if word in names or not (word in _FILLERS or _IDS.fullmatch(word))]
    # A typing error is believed only in the first word, or of a long one: "list states" stays a goal.
    long = [name for name in names if len(name) >= MIN_LONG_WORD]
    found = [
        _closest(word, list(names) if at == 0 or word in names else long) for at, word in enumerate(rest)
    ]
    if found and all(found):
        return list(dict.fromkeys(names[word] for word in found if word))
    if not rest and {"delete", "remove"} & set(words):
        return [name for name in ("schedules", "playbooks") if name in vocabulary]
    is_option = bool(re.fullmatch(r"(?:--?|[–—])[a-z][\w=-]*", text, re.IGNORECASE))
    asks_about_cord = (
        not rest and {"how", "what"} & set(words) and {"you", "use", "work", "cord"} & set(words)
    )
    is_lone_filler = not rest and len(words) == 1 and "help" in vocabulary
    return ["help"] if is_option or asks_about_cord or is_lone_filler else []


def with_name_corrected(text: str, names: Sequence[str]) -> str:
    """Corrects a typo in the first word. One that only adds to a name, as "connector" does, is no typo."""
    first, space, rest = text.partition(" ")
    typed = first.casefold().removesuffix(":")
    name = _closest(typed, names) if typed.isalpha() and len(typed) <= MAX_LENGTH else None
    return f"{name}{space}{rest}" if name and not typed.startswith(name) else text


def is_yes_or_no(text: str) -> bool:
    words = set(_words(text)) if len(text) <= MAX_LENGTH else set()
    return bool(words & _YES_OR_NO) and words <= _YES_OR_NO | _POLITE


def may_be_a_schedule(text: str) -> bool:
    """Says whether it is worth asking the fast tier. An agent can propose one from any other text."""
    first, second, *rest = *_command_words(text[:MAX_LENGTH]), "", ""
    if first in ("add", "create", "new", "set", "edit"):
        return "schedule" in (second, *rest[:2])
    if first in ("every", "each") or (first in _HOW_OFTEN and second in ("at", "on")):
        return True
    return first not in ("", "scheduled") and bool(_closest(first, ["schedule", "remind", "repeat", "cron"]))


def is_about_a_playbook(text: str) -> bool:
    """ "Write a playbook for outages" and "Playbook for outages" ask for a document."""
    words = _command_words(text[:MAX_LENGTH].partition(":")[0])
    at = next((at for at, word in enumerate(words) if _closest(word, ["playbook"])), None)
    if at is None or (words[at + 1 : at + 2] and words[at + 1] in _PREPOSITIONS):
        return False
    if at == 0:
        return len(words) <= MAX_PLAYBOOK_WORDS
    verb = words[0] in _PLAYBOOK_VERBS or (at == 1 and words[0] == "create")
    ends_a_name = at == len(words) - 1 and words[0] in ("run", "start") and len(words) <= MAX_PLAYBOOK_WORDS
    return verb and (ends_a_name or set(words[1:at]) <= {"a", "as", "my", "new", "the", "this"})


def pleasantry_reply(text: str) -> str | None:
    """Returns what to say to a greeting, a thanks or a bare emoji, or None if the text says more."""
    if not text or len(text) > MAX_LENGTH:
        return None
    in_order = _words(re.sub(r":[\w+'-]+:|<@\w+[^<>]*>", " ", text))
    words = set(in_order)
    if words in ({"ping"}, {"test"}, {"testing"}) or not text.strip("?"):
        return replies.GREETING
    if not words <= _GREETINGS | _THANKS | _SMALL_TALK:
        return None
    if words & _GREETINGS or {"how", "you"} <= words:
        return replies.GREETING
    # "Is it good" asks for something, even without its question mark.
    asks = "?" in text or in_order[:1] in (["is"], ["are"], ["was"])
    return replies.ACKNOWLEDGEMENT if not asks and (words & _THANKS or not words) else None


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", re.sub("['’]", "", text.casefold()))


def _command_words(text: str) -> list[str]:
    words = _words(text)
    return words[len(list(takewhile(_POLITE.__contains__, words))) :]


def _closest(word: str, known: Sequence[str]) -> str | None:
    """Returns the known word that this is, give or take a typo."""
    if word in known:
        return word
    alike = [each for each in known if each[0] == word[0]]
    swapped = (each for each in alike if sorted(each) == sorted(word))
    near = difflib.get_close_matches(word, alike, n=1, cutoff=0.8)
    return next(swapped, None) or next(iter(near), None)
