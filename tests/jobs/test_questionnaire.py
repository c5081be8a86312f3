"""A customer's 150-row questionnaire, split among five owners and handed back filled in."""

import io
import json

from openpyxl import load_workbook

from cordbot.sandbox import questionnaire_demo as demo
from cordbot.sandbox.script import wait_for

FORMULA = '=HYPERLINK("https://example.com","Open")'


async def confirm_page(office, user, values=None):
    """Sends the page that is open, and returns the window that takes its place."""
    assert (await office.slack.submit(user, values)).payload["response_action"] == "update"
    return office.slack.modal(user)


async def test_five_owners_confirm_150_rows_and_the_same_workbook_comes_back(office):
    slack = office.slack
    designer = slack.add_user("designer")
    office.eng.members.add(designer.id)
    plan = (
        *demo.plan({user.name: user.id for user in slack.users.values()}, "form"),
        wait_for(result_from="form"),
    )
    await office.open({"Get this questionnaire": [plan], demo.DRAFTING: demo.drafts()})
    root = await slack.say(
        office.requester, office.eng, f"@cord {demo.GOAL}", files={demo.FILE: demo.workbook()}
    )
    message = await office.reply(root, button="Review my rows")
    assert len(message.pings) == 5 and "0 of 150 rows confirmed" in message.plain

    async def review(user):
        await slack.click(user, message, "Review my rows")
        return await office.window(user, "Row ")

    # One owner edits the first row, skips the second, and stops after a page.
    page = await review(office.sre)
    assert "written policy on backups" in page.plain and "consent" not in page.plain
    await slack.tick(office.sre, page, "Skip for now", nth=1)
    await confirm_page(office, office.sre, {"Answer": "N/A", "Comment": FORMULA})
    await slack.close_modal(office.sre)
    await office.shows(message, "9 of 30 rows confirmed")

    # They come back after a restart, to the row that they skipped.
    await office.close()
    await office.open()
    page = await review(office.sre)
    assert "Row INF-2" in page.plain and "written policy on backups" not in page.plain
    for _ in range(3):
        page = await confirm_page(office, office.sre)
    assert "30 of 30 rows confirmed" in page.plain

    # Another hands the rest of their rows to somebody who has rows too, and a third leaves one out.
    await review(designer)
    await confirm_page(office, designer)
    await slack.pick(designer, message, office.legal)
    for owner, pages in ((office.legal, 5), (office.admin, 3), (office.requester, 3)):
        page = await review(owner)
        if owner is office.requester:
            await slack.tick(owner, page, "Skip for now")
        for _ in range(pages):
            page = await confirm_page(office, owner)
    await slack.click(office.requester, page, "Leave the rest")

    final = await office.final(root)
    assert "149 of 150 rows confirmed" in final.plain and "as they were: SUP-1" in final.plain
    await office.settled()
    [file] = [file for each in office.replies(root) for file in each.files]
    assert file.name == "questionnaire (filled in).xlsx"
    sheet = load_workbook(io.BytesIO(file.content))["Questions"]
    rows = {row[0]: row[3:] for row in sheet.iter_rows(min_row=3, values_only=True)}
    assert rows["ID"] == ("Answer", "Comment", "Confirmed by", "Confirmed on")
    assert rows["INF-1"] == ("N/A", FORMULA, "sre-lead", "2027-03-19")
    assert sheet["E4"].data_type == "s"
    assert rows["INF-4"][:3] == ("No", None, "sre-lead")
    assert (rows["PRO-10"][2], rows["PRO-11"][2]) == ("designer", "legal")
    assert rows["SUP-1"] == (None,) * 4
    assert [row[:3] for row in sheet.iter_rows(min_row=4, values_only=True)] == list(demo.rows())
    assert sheet["D1"].value == '=COUNTIF(D4:D153,"Yes")' and len(sheet.data_validations) == 1

    # The model retyped no row, and its drafts never landed in the thread.
    assert len(office.model.requests) == 2
    assert len(json.dumps([each.input for each in plan])) < 1_000
    assert not office.replies(root, '"Answer"')
