"""Compares names as people type them: in any case, with or without accents, and often only in part."""

import re
import unicodedata
from collections.abc import Callable, Mapping
from difflib import SequenceMatcher
from functools import cache, partial

import Stemmer

MIN_PART = 3
MIN_SIMILARITY = 0.8
MAX_QUERY_WORDS = 30


def plain_words(text: str) -> list[str]:
    letters = (each for each in unicodedata.normalize("NFKD", text) if not unicodedata.combining(each))
    return re.findall(r"[^\W_]+", "".join(letters).casefold())


def best_matches(query: str, texts: Mapping[str, str]) -> list[str]:
    """Returns the keys whose text matches any word of the query, best first. An empty query matches all."""
    wanted = plain_words(query)[:MAX_QUERY_WORDS]
    # Names and titles repeat, so each pair of words is compared once. Threads cannot share a stemmer.
    likeness = cache(partial(_likeness, Stemmer.Stemmer("english").stemWord))

    def score(text: str) -> float:
        known = plain_words(text)
        return sum(max((likeness(word, each) for each in known), default=0) for word in wanted)

    scores = {key: score(text) for key, text in texts.items()}
    return sorted((key for key in texts if scores[key] or not wanted), key=lambda key: -scores[key])


def _likeness(stem: Callable[[str], str], wanted: str, word: str) -> float:
    if wanted == word:
        return 1
    if stem(wanted) == stem(word):
        return 0.9
    # Scripts that are written without spaces have names of one or two characters.
    if wanted in word and (len(wanted) >= MIN_PART or not wanted.isascii()):
        return 0.8 if word.startswith(wanted) else 0.6
    if word.startswith(wanted):
        return 0.6
    # This catches typos, and letters such as ø that are no accented form of another.
    alike = SequenceMatcher(None, wanted, word)
    return 0.55 if alike.quick_ratio() >= MIN_SIMILARITY and alike.ratio() >= MIN_SIMILARITY else 0
