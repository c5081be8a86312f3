"""Search means the same on both stores."""

from functools import partial

from cordbot.store import memories
from cordbot.store.search import MAX_MATCHES, Query, search
from cordbot.tree.model import Person
from cordbot.tree.recall import Memory

MARCH_2027 = 1_804_852_800


async def keep(database, *texts, conversation="C1", at=0):
    def add(transaction):
        for text in texts:
            memories.add_note(
                transaction.connection, conversation, Memory("note", Person("U1", "A"), at, "", text)
            )

    await database.write(add)


async def found(database, words, **scope):
    return [hit.memory.text for hit in await database.read(partial(search, query=Query(words, **scope)))]


async def test_words_are_found_in_other_forms_and_languages(database):
    queries = {
        "We decided on 48,000 seats": ["What did we decide?", "seat", "48000", "４８０００"],
        "Die Entscheidungen über unsere Häuser": ["Entscheidung", "HAUS"],
        "Die Datenbankmigration an der Straße": ["Datenbank", "Migration", "Strasse"],
        "東京の倉庫を閉鎖することに決めました": ["倉庫", "倉庫はどうなりましたか", "閉鎖"],
        "新しいデータベースはPostgresです": ["データベース", "ﾃﾞｰﾀﾍﾞｰｽ", "postgres"],
        "Un café": ["cafe", 'cafe" OR NEAR(* & !\0'],
    }
    await keep(database, *queries)
    for text, each in queries.items():
        for words in each:
            assert await found(database, words) == [text], words
    for words in ("", "the", "*", "京都", "x" * 100_000):
        assert await found(database, words) == []


async def test_a_date_tells_like_answers_apart(database):
    await keep(database, "Price is 5", at=MARCH_2027)
    await keep(database, "Price is 6", at=MARCH_2027 + 90 * 86_400)
    assert await found(database, "price") == ["Price is 6", "Price is 5"]
    assert await found(database, "price in March") == ["Price is 5", "Price is 6"]


async def test_an_old_hit_is_found_behind_many_newer_ones_of_each_word(database):
    await keep(database, "launch budget", conversation="C2")
    await keep(database, *(f"{word} {n}" for n in range(MAX_MATCHES + 1) for word in ("launch", "budget")))
    assert (await found(database, "launch budget"))[0] == "launch budget"
    assert await found(database, "launch", only_in="C2") == ["launch budget"]
    assert await found(database, "launch", not_in=frozenset({"C1"})) == ["launch budget"]


async def test_a_query_can_leave_out_goals(database):
    for kind in ("goal", "answer"):
        said = Memory(kind, Person("U1", "A"), 0, "", f"Seats: {kind}")
        await database.write(
            lambda transaction, said=said: memories.add_note(transaction.connection, "C1", said)
        )
    assert len(await found(database, "seats")) == 2
    assert await found(database, "seats", not_kinds=("goal",)) == ["Seats: answer"]
