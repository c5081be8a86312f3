"""Finds and ranks memories. The database's full-text index names candidates, and BM25 orders them.

Postgres ranks without regard to how rare a word is, and both databases would rank every match of a common
word. So each term gives only its newest matches, which makes a search's cost independent of the history.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

from sqlalchemy import Connection, func, select, text

from cordbot.records import Hit
from cordbot.store import memories, search_terms
from cordbot.store.statements import PreparedStatement
from cordbot.store.tables import passages
from cordbot.tree.recall import MemoryKind

MAX_QUERY_LENGTH = 2_000
MAX_TERMS = 24
MAX_MATCHES = 200
MAX_RANKED = 100
MAX_HITS = 30
FOCUS_LENGTH = 200
# These are BM25's constants, the usual number of terms in a passage, and what a second passage adds.
K1, B, USUAL_LENGTH, SECOND_PASSAGE = 1.2, 0.5, 60, 0.2
_GOAL = search_terms.tag("kind", "goal")
_WEIGHTS = {_GOAL: 0.7} | {search_terms.tag("kind", kind): 1.2 for kind in ("answer", "approval", "note")}
CHANGED_WEIGHT = 0.6
_NEWEST = {
    "sqlite": "SELECT rowid AS id FROM passage_index WHERE passage_index MATCH :q{n} ORDER BY rowid DESC",
    "postgresql": "SELECT id FROM passages WHERE array_to_tsvector(string_to_array(terms, ' ')) "
    "@@ CAST(:q{n} AS tsquery) ORDER BY id DESC",
}
_ID_RANGE = PreparedStatement(
    select(*(select(end(passages.c.id)).scalar_subquery() for end in (func.min, func.max)))
)
_PASSAGES = PreparedStatement(
    {
        dialect: text(f"SELECT memory, start, terms FROM passages WHERE id {is_listed} ORDER BY id DESC")
        for dialect, is_listed in (
            ("sqlite", "IN (SELECT value FROM json_each('[' || :ids || ']'))"),
            ("postgresql", "= ANY(CAST(string_to_array(:ids, ',') AS bigint[]))"),
        )
    }
)


@dataclass(frozen=True)
class Query:
    words: str
    # The one conversation to look in. Without it, all but those in `not_in`.
    only_in: str | None = None
    not_in: frozenset[str] = frozenset()
    not_kinds: tuple[MemoryKind, ...] = ("referral",)


class _Match(NamedTuple):
    score: float
    key: str
    # Where its best passage begins, and that passage's terms.
    start: int
    terms: str


def search(connection: Connection, query: Query) -> list[Hit]:
    """Returns the best hits first. The caller must check who may see each."""
    return list(ranked(connection, query, MAX_HITS))


def for_reading(hits: Sequence[Hit], words: str) -> list[Hit]:
    """Leaves out a goal whose final is listed under it, and moves each excerpt to where the words are."""
    terms = _terms(words)
    titles = {(hit.run.id, hit.memory.subject) for hit in hits if hit.run and hit.memory.kind == "final"}

    def is_a_title(hit: Hit) -> bool:
        return bool(hit.run and hit.memory.kind == "goal" and (hit.run.id, hit.memory.text) in titles)

    def best_start(hit: Hit) -> int:
        def terms_at(start: int) -> int:
            there = search_terms.of_text(hit.memory.text[start : start + FOCUS_LENGTH])
            return sum(term in there for term in terms)

        return max(range(hit.start, hit.start + search_terms.PASSAGE_LENGTH, FOCUS_LENGTH // 4), key=terms_at)

    return [replace(hit, start=best_start(hit)) for hit in hits if not is_a_title(hit)]


def _terms(words: str) -> list[str]:
    return search_terms.of_query(words[:MAX_QUERY_LENGTH])[:MAX_TERMS]


def ranked(connection: Connection, query: Query, page_size: int) -> Iterator[Hit]:
    """Yields the best hits first, and reads only as many pages of hits as the caller gets to."""
    terms = _terms(query.words)
    unread, read = _matches(connection, query, terms)[:MAX_HITS], list[tuple[float, Hit]]()
    while unread:
        page, unread = {each.key: each for each in unread[:page_size]}, unread[page_size:]
        for hit in memories.with_keys(connection, page):
            match, weight = page[hit.key], CHANGED_WEIGHT if hit.memory.changed else 1
            found = _found_beside_date(terms, match.terms, memories.date_terms(hit.memory))
            if found and not any(found):
                continue
            is_close = any(found) and sum(found) >= min(2, len(found) / 3)
            read.append((match.score * weight, replace(hit, start=match.start, is_close=is_close)))
        read.sort(key=lambda each: (-each[0], -each[1].memory.at))
        # A changed memory may fall behind some that are not read yet.
        while read and not (unread and read[0][0] < unread[0].score):
            yield read.pop(0)[1]


def _found_beside_date(terms: Sequence[str], passage: str, date: str) -> list[bool]:
    """Says which terms it has. Those that only name its date are left out, as a whole month shares them."""
    counts = [passage.count(term) - date.count(term) for term in terms]
    return [bool(count) for term, count in zip(terms, counts, strict=True) if count or term not in date]


def _matches(connection: Connection, query: Query, terms: Sequence[str]) -> list[_Match]:
    """Scores each memory by its kind and its best two passages. Of equals, the newest comes first."""
    rarity, ids = _candidates(connection, query, terms) if terms else ({}, [])
    if not ids:
        return []
    by_memory, weights = defaultdict(list), {}
    for key, start, words in _PASSAGES(connection, {"ids": ",".join(map(str, ids))}):
        # All terms are of one length, so none is found inside another.
        if "goal" in query.not_kinds and _GOAL in words:
            continue
        damping = K1 * (1 - B + B * (words.count(" ") + 1) / USUAL_LENGTH)
        present = [rarity[term] / (1 + damping / count) for term in rarity if (count := words.count(term))]
        by_memory[key].append((sum(present), start, words))
        weights[key] = next((weight for tag, weight in _WEIGHTS.items() if tag in words), 1)
    found = []
    for key, scored in by_memory.items():
        (score, start, words), *rest = sorted(scored, reverse=True)
        score += SECOND_PASSAGE * rest[0][0] if rest else 0
        found.append(_Match(score * weights[key], key, start, words))
    return sorted(found, key=lambda match: -match.score)


def _candidates(
    connection: Connection, query: Query, terms: Sequence[str]
) -> tuple[dict[str, float], list[int]]:
    """Returns each term's weight, and the passages that are worth ranking."""
    *matches, in_scope = _newest(connection, query, [*([term] for term in terms), []])
    if not any(matches):
        return {}, []
    [(first, last)] = _ID_RANGE(connection, {})

    def total(ids: Sequence[int]) -> float:
        """How far back a full list reaches tells how many matches there are in all."""
        return len(ids) * ((last - first + 1) / (last - min(ids) + 1) if len(ids) == MAX_MATCHES else 1)

    size = total(in_scope) if query.only_in is not None else last - first + 1
    by_term = {term: ids for term, ids in zip(terms, matches, strict=True) if ids}
    rarity = {
        term: math.log(1 + (max(size - total(ids), 0) + 0.5) / (total(ids) + 0.5))
        for term, ids in by_term.items()
    }
    found = {term: set(ids) for term, ids in by_term.items()}
    # An old passage is in no common term's newest matches, but few passages have several of those terms.
    common = sorted(
        (term for term in found if len(found[term]) == MAX_MATCHES), key=lambda term: -rarity[term]
    )
    if groups := [common[:count] for count in (2, 3) if count <= len(common)]:
        for group, ids in zip(groups, _newest(connection, query, groups), strict=True):
            for term in group:
                found[term].update(ids)
    weights: defaultdict[int, float] = defaultdict(float)
    for term, passage_ids in found.items():
        for each in passage_ids:
            weights[each] += rarity[term]
    return rarity, sorted(sorted(weights, reverse=True), key=weights.__getitem__, reverse=True)[:MAX_RANKED]


def _newest(connection: Connection, query: Query, groups: Sequence[Sequence[str]]) -> list[list[int]]:
    """Returns, for each group of terms, the newest passages in the query's scope that have all of them."""
    dialect = connection.dialect.name
    scope = [] if query.only_in is None else [search_terms.tag("in", query.only_in)]
    banned = [search_terms.tag("in", each) for each in query.not_in]
    # Every run has a goal, so the index would take longer to skip them than the ranking does.
    banned += [search_terms.tag("kind", each) for each in query.not_kinds if each != "goal"]
    both, but_not = (" AND ", " NOT ") if dialect == "sqlite" else (" & ", " & !")
    either = " OR " if dialect == "sqlite" else " | "
    exclusion = f"{but_not}({either.join(banned)})" if banned else ""
    wanted = [[*group, *scope] for group in groups if group or scope]
    if dialect == "postgresql":
        # The best plan for a rare word is the worst for a common one.
        connection.exec_driver_sql("SET LOCAL plan_cache_mode = force_custom_plan")
    found: list[list[int]] = [[] for _ in groups]
    expressions = {f"q{n}": f"({both.join(group)}){exclusion}" for n, group in enumerate(wanted)}
    for n, ids in _statement(dialect, len(wanted))(connection, expressions):
        found[n] = [*map(int, ids.split(","))] if ids else []
    return found


@cache
def _statement(dialect: str, count: int) -> PreparedStatement:
    joined = "group_concat(id)" if dialect == "sqlite" else "string_agg(CAST(id AS text), ',')"
    parts = (
        f"SELECT {n}, {joined} FROM ({_NEWEST[dialect].format(n=n)} LIMIT {MAX_MATCHES}) AS newest"
        for n in range(count)
    )
    return PreparedStatement(text(" UNION ALL ".join(parts)))
