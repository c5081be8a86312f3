import base64

import pytest

from cordbot.agent.tools.documents.describe_files import background
from cordbot.records import File
from cordbot.sandbox.script import Script, call
from tests.documents import samples
from tests.documents.test_mail import mail, offer
from tests.processes import cordbot
from tests.protocol.conftest import team as team
from tests.slack.conftest import office as office
from tests.slack.conftest import slack as slack


def read(name, **fields):
    return call("read_file", name=name, **fields)


async def results_of(team, files, *reads):
    run = await team.run(
        {"Root": list(reads)}, files=tuple(File(name, "", data) for name, data in files.items())
    )
    tree = await run.finished()
    assert (tree.root.state, tree.run.files) == ("complete", tuple(files))
    return [request.tool_results[0] for request in team.model.requests[-len(reads) :]]


async def test_long_text_comes_in_pages_and_only_on_demand(team):
    log = b"a" * 20_000 + b"the end"
    first, second = await results_of(team, {"x.log": log}, read("x.log"), read("x.log", offset=20_000))
    assert "aaaa" not in team.model.requests[0].text
    assert "continue with offset=20000" in first.text
    assert second.text.startswith("the end")


async def test_a_pdf_beyond_the_apis_page_limit_is_shown_a_range_at_a_time(team):
    reads = read("a.pdf"), read("a.pdf", offset=695), read("a.pdf", offset=700)
    first, last, beyond = await results_of(team, {"a.pdf": samples.pdf(700)}, *reads)
    shown = [
        base64.b64decode(block["source"]["data"]) for block in team.model.requests[-1].blocks("document")
    ]
    assert list(map(samples.page_numbers, shown)) == [list(range(1, 11)), list(range(696, 701))]
    assert "continue with offset=10" in first.text
    assert "pages 696 to 700 of 700" in last.text
    assert beyond.is_error


async def test_an_image_that_the_api_would_refuse_is_made_fit_or_kept_from_it(team):
    files = {"wide.jpg": samples.image((9000, 900)), "cut.png": samples.image()[:45]}
    wide, cut = await results_of(team, files, read("wide.jpg"), read("cut.png"))
    assert not wide.is_error
    assert cut.is_error
    assert "cut.png is damaged" in cut.text
    assert len(team.model.requests[-1].blocks("image")) == 1


async def test_a_guessed_encoding_is_said_and_another_can_be_chosen(team):
    log = "café served to Zoë\n".encode() * 40 + b"\xff\n"
    reads = read("x.log"), read("x.log", encoding="utf-8"), read("x.log", encoding="base64")
    guessed, chosen, unknown = await results_of(team, {"x.log": log}, *reads)
    assert "is a guess" in guessed.text
    assert "is a guess" in (await background([File("x.log", "", log)])).text
    assert chosen.text.startswith("café served to Zoë")
    assert unknown.is_error and "no encoding" in unknown.text


async def test_an_emails_attachments_open_as_files_at_any_depth(team):
    forward = mail("See below")
    forward.add_attachment(offer())
    forward.add_attachment(samples.pdf(2), "application", "pdf", filename="terms.pdf")
    names = "a.eml/attachment.eml/prices.csv", "a.eml/terms.pdf", "a.eml/other.pdf"
    prices, terms, other = await results_of(team, {"a.eml": forward.as_bytes()}, *map(read, names))
    assert prices.text.strip() == "seats,price\n120,10"
    assert "pages 1 to 2 of 2" in terms.text
    assert other.is_error and "It has: attachment.eml, terms.pdf" in other.text


async def test_another_runs_file_cannot_be_read(team):
    other = await team.run(files=(File("pay.txt", "", b"salaries"),))
    await other.finished()
    results = await results_of(team, {"own.txt": b"ours"}, read("pay.txt"), read(f"../{other.id}/pay.txt"))
    assert all(result.is_error and "own.txt" in result.text for result in results)
    assert "salaries" not in team.model.requests[-1].text


@pytest.fixture
def env(model, database_url):
    return model.env() | {"CORD_DATABASE_URL": database_url}


async def test_at_the_terminal_a_short_plan_is_given_whole_and_other_files_are_named(model, env, tmp_path):
    files = {"PLAN.DOCX": samples.word(), "long.txt": b"word " * 9_000, "quote.pdf": samples.pdf(3)}
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    model.script = Script({"Carry out": read("quote.pdf")})
    done = await cordbot("run", *(f"--file={name}" for name in files), env=env)
    assert done.status == 0, done.err
    for part in ("Legal reviews terms_v2", "long.txt has 45,000 characters", "quote.pdf has 3 page"):
        assert part in model.requests[0].text
    assert len(model.requests[-1].blocks("document")) == 1


async def test_at_the_terminal_every_bad_file_is_refused_before_anything_is_spent(model, env, tmp_path):
    (tmp_path / "a.pdf").write_bytes(samples.LOGIN)
    (tmp_path / "b.csv").write_bytes(b"")
    done = await cordbot("run", "Compare", "--file=a.pdf", "--file=b.csv", env=env)
    assert (done.status, model.request_count) == (2, 0)
    assert "a.pdf is really a login page" in done.err
    assert "b.csv is empty" in done.err


async def test_at_the_terminal_two_files_of_one_name_are_told_apart_from_the_start(model, env, tmp_path):
    for folder, text in (("old", "Ship in May."), ("new", "Ship in June.")):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "plan.md").write_text(text)
    model.script = Script({"Carry out": read("plan (2).md")})
    done = await cordbot("run", "--file=old/plan.md", "--file=new/plan.md", env=env)
    assert done.status == 0, done.err
    for part in ("plan in plan.md, plan (2).md.", "plan (2).md, in full:\nShip in June."):
        assert part in model.requests[0].text
    assert model.requests[-1].tool_results[0].text == "Ship in June."


async def test_in_slack_a_new_file_is_not_mistaken_for_an_earlier_runs_of_that_name(office, slack):
    await office.open({"Redo": read("plan (2).md")})
    first = await slack.say(office.requester, office.eng, "@cord Check", files={"plan.md": b"Ship in May."})
    await office.final(first)
    newer = {"plan.md": b"Ship in June. " * 5_000}
    await slack.say(office.requester, office.eng, "@cord Redo", thread_ts=first.ts, files=newer)
    await office.reply(first, "Result of Redo.")
    assert "plan (2).md has 70,000 characters" in office.model.requests[-1].first_text
    assert office.model.requests[-1].tool_results[0].text.startswith("Ship in June.")
