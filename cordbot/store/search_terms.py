"""Turns text into the terms that are indexed and searched for, the same for both databases.

A term is a short hash of a word's stem. So no query has syntax, the databases' own tokenizers have nothing
to disagree on, and the pages of an index hold no readable word of what has been deleted.
"""

import re
import unicodedata
from collections.abc import Iterator
from datetime import date
from functools import lru_cache
from hashlib import blake2b

from Stemmer import Stemmer

PASSAGE_LENGTH, PASSAGE_STEP = 600, 400
MIN_COMPOUND, MIN_PART, MAX_WORD = 11, 4, 40
MAX_REMEMBERED = 30_000
# Thai, Hangul, kana and Han have no spaces between words, so they are indexed as pairs of characters.
_HAN = "\u3005\u3400-\u9fff"
_UNSPACED = f"\u0e00-\u0e7f\uac00-\ud7a3\u3041-\u30fa\u30fc{_HAN}"
_WORD = re.compile(rf"([{_UNSPACED}]+)|[^\W_{_UNSPACED}]+")
_ONE_HAN, _GRAMMAR = re.compile(f"[{_HAN}]"), re.compile("[\u3041-\u309f]")
_THOUSANDS = re.compile(r"(?<=\d)[,.](?=\d{3}\b)")
_ACCENTS = re.compile("[\u0300-\u036f]")
# German words that mean something in English, such as "war" and "bin", are left out.
_STOP_WORDS = frozenset(
    """a about after again all also am an and any are as at be because been before being both but by can
    could d did do does doing don during each for from had has have having he her here hers him his how i if
    in into is it its just ll m me more most my no nor not of off on once only or other our ours out over own
    re s same she should so some such t than that the their them then there these they this those through to
    too until up us ve very was we were what when where which while who whom whose why will with would you
    your aber als auch auf aus bei bis das dass dem den der des die diese dieser dieses doch du ein eine
    einem einen einer eines er es für habe haben hat hatte ich ihr im ist mit nach nicht noch oder sich sie
    sind über um und uns unser unsere vom von vor wann waren warum welche welcher wer werden wie wir wird wo
    wurde zu zum zur""".split()  # noqa: SIM905
)
_MONTHS = (
    *("january januar", "february februar", "march märz", "april", "may mai", "june juni", "july juli"),
    *("august", "september", "october oktober", "november", "december dezember"),
)
_ENGLISH, _GERMAN = Stemmer("english", 0), Stemmer("german", 0)


def tag(name: str, value: str) -> str:
    """Returns a term that no word has, which lets the index itself filter by conversation or kind."""
    return _hashed(f"{name}:{value}")


def of_text(text: str) -> str:
    """Returns the terms with spaces between them, as they are stored."""
    return " ".join(filter(None, map(_TERMS_OF_TOKEN.__getitem__, text.split())))


class _TermsOfToken(dict[str, str]):
    """Remembers the terms of what stands between spaces, since most of any text has been seen before."""

    def __missing__(self, token: str) -> str:
        terms: list[str] = []
        for word, is_unspaced in _words(token):
            terms += map(_hashed, (*_pairs(word), *_ONE_HAN.findall(word))) if is_unspaced else _indexed(word)
        joined = " ".join(terms)
        if len(self) >= MAX_REMEMBERED:
            self.clear()
        if len(token) <= MAX_WORD:
            self[token] = joined
        return joined


_TERMS_OF_TOKEN = _TermsOfToken()


def of_query(text: str) -> list[str]:
    terms: list[str] = []
    for word, is_unspaced in _words(text):
        if not is_unspaced:
            terms.append(_stem(word))
            continue
        # In Japanese, hiragana between other characters are particles and endings.
        for part in [*filter(None, _GRAMMAR.split(word))] or [word]:
            terms += map(_hashed, _pairs(part) or [part])
    return list(dict.fromkeys(terms))


@lru_cache(64)
def of_date(day: date) -> str:
    return " ".join(of_query(f"{day.day} {_MONTHS[day.month - 1]} {day.year}"))


def passages(text: str) -> Iterator[tuple[int, str]]:
    """Yields overlapping parts with their offsets, so that words count for more when they are close."""
    for start in range(0, max(1, len(text) - PASSAGE_LENGTH + PASSAGE_STEP), PASSAGE_STEP):
        begin = _word_start(text, start)
        yield begin, text[begin : _word_start(text, start + PASSAGE_LENGTH)]


def _word_start(text: str, near: int) -> int:
    if near >= len(text):
        return len(text)
    earliest = max(0, near - MAX_WORD)
    return max(text.rfind(" ", earliest, near), text.rfind("\n", earliest, near)) + 1 or near


def _words(text: str) -> Iterator[tuple[str, bool]]:
    for found in _WORD.finditer(_THOUSANDS.sub("", unicodedata.normalize("NFKC", text))):
        is_acronym = len(found[0]) > 1 and found[0].isupper()  # "IT" and "US" are no stop words.
        if (word := found[0].casefold()) not in _STOP_WORDS or is_acronym:
            yield word, bool(found[1])


def _pairs(word: str) -> list[str]:
    return [word[at : at + 2] for at in range(len(word) - 1)]


def _indexed(word: str) -> tuple[str, ...]:
    """A long word may be a compound, so "Datenbank" and "Migration" both find "Datenbankmigration"."""
    is_compound = MIN_COMPOUND <= len(word) <= MAX_WORD and word.isalpha()
    cuts = range(MIN_PART, len(word) - MIN_PART + 1) if is_compound else ()
    parts = (part for at in cuts for part in (word[:at], word[at:]) if len(part) > MIN_PART)
    return tuple(dict.fromkeys(map(_stem, (word, *parts))))


def _stem(word: str) -> str:
    """Both stemmers are applied to every word, which spares guessing the language of a few words."""
    plain = _ACCENTS.sub("", unicodedata.normalize("NFD", word))
    return _hashed(_GERMAN.stemWord(_ENGLISH.stemWord(plain)))


def _hashed(term: str) -> str:
    return blake2b(term.encode(errors="replace"), digest_size=5).hexdigest()
