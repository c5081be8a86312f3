"""Files that are sent to Anthropic for code to read expire, and an agent that outwaits them goes on."""

from cordbot.records import File
from cordbot.sandbox.script import Script, ask, call, wait_for
from cordbot.tree.budget import DAY


async def test_an_upload_expires_in_a_week_and_its_agent_goes_on_from_a_summary(team, model, clock):
    script = {"Root": [call("send_to_code", name="a.csv"), (ask("Go?"), wait_for())]}
    run = await team.run(script, files=(File("a.csv", "text/csv", b"40,2"),))
    await model.until(lambda: len(model.requests) == 2)
    [upload] = model.files.values()
    assert upload.expires - upload.created == 7 * DAY
    clock.advance(8 * DAY)
    model.script = Script(default="Done.")
    await run.answer("Go?", text="Yes")
    assert (await run.finished()).root.result == "Done."
    assert "File not found" in model.refusals.pop()
    assert not model.requests[-1].blocks("container_upload")
