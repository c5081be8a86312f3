"""Large attachments pass through without being held in memory."""

import tracemalloc

from cordbot.services.operator_reads import Archive
from cordbot.store import runs
from tests.store.test_files import stored_bytes


async def test_follow_ups_share_a_file_without_loading_it(office, slack):
    data = b"".join(b"%099d\n" % line for line in range(100_000))
    await office.open()
    asked = await slack.say(office.requester, office.eng, "@cord Read", files={"a.log": data})
    await office.final(asked)
    assert "a.log has 10,000,000 characters" in office.model.requests[0].text
    tracemalloc.start()
    try:
        await slack.say(office.requester, office.eng, "@cord Read it closely", asked.ts)
        await office.model.until(lambda: len(office.model.requests) == 2, 30)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < len(data) / 2
    assert await stored_bytes(office.database) == len(data)
    both = await office.database.read(runs.newest)
    assert [(await Archive(office.database).file(run.id, "a.log")).data == data for run in both] == [True] * 2
