"""Rich text, tables and attachments, as the page draws them."""

from playwright.async_api import expect

from tests.demo.browser import PHONE, browsing
from tests.demo.test_page import post, slack

__all__ = ["slack"]


def words(text, *styles):
    return {"type": "text", "text": text, "style": dict.fromkeys(styles, True)}


def part(kind, *elements, **traits):
    return {"type": f"rich_text_{kind}", "elements": list(elements), **traits}


def items(style, *texts, **traits):
    return part("list", *(part("section", words(text)) for text in texts), style=style, **traits)


def person(slack, name):
    return next(user for user in slack.users.values() if user.name == name)


async def test_rich_text_keeps_its_styles_depths_numbers_and_borders(slack):
    opening = part(
        "section",
        words("結論は"),
        words("現状維持", "bold", "italic"),
        words(" *as typed* &amp; "),
        {"type": "link", "url": "https://a.example/b", "text": "source"},
        {"type": "user", "user_id": person(slack, "legal").id},
        {"type": "channel", "channel_id": slack.eng.id},
        {"type": "emoji", "name": "tada"},
    )
    elements = [
        opening,
        items("ordered", "first"),
        items("bullet", "inner", indent=1),
        items("ordered", "second", offset=1),
        part("quote", words("said")),
        items("bullet", "quoted", border=1),
        part("preformatted", words("a  b\nc")),
    ]
    await post(slack, {"type": "rich_text", "elements": elements})
    async with browsing(slack.url) as page:
        log = page.channel.get_by_role("log")
        await page.sees("結論は現状維持 *as typed* &amp; source@legal#eng🎉", log)
        await expect(log.locator("em strong")).to_have_text("現状維持")
        await expect(log.get_by_role("link", name="source")).to_have_attribute("href", "https://a.example/b")
        await expect(log.locator("ol[start='2']")).to_have_text("second")
        await expect(log.locator("blockquote")).to_have_text(["said", "quoted"])
        assert await log.locator("pre").inner_text() == "a  b\nc"
        first, inner = [await log.get_by_text(text).bounding_box() for text in ("first", "inner")]
        assert inner["x"] > first["x"]


async def test_a_wide_table_is_aligned_and_scrolls_inside_a_phone(slack):
    cells = [{"type": "raw_text", "text": f"Column number {at}"} for at in range(8)]
    bold = {"type": "rich_text", "elements": [part("section", words("Total", "bold"))]}
    settings = [{"align": "left"}, {"align": "right"}]
    await post(slack, {"type": "table", "rows": [cells, [bold, *cells[1:]]], "column_settings": settings})
    async with browsing(slack.url, PHONE) as page:
        await expect(page.channel.locator("td strong")).to_have_text("Total")
        await expect(page.channel.get_by_role("cell").nth(-7)).to_have_css("text-align", "right")
        assert await page.channel.get_by_role("log").evaluate("log => log.scrollWidth") == PHONE[0]


async def test_a_pasted_table_a_forward_and_an_alert_show_all_that_they_hold(slack):
    legal = person(slack, "legal")
    await slack.say(legal, slack.eng, "Quotes", table=[["Vendor", "Seats"], ["Acme", "1,200"]])
    original = await slack.say(legal, slack.eng, "Due on *Friday*", files={"terms.txt": b"30 days"})
    await slack.forward(person(slack, "requester"), original, slack.eng, "Look")
    alert = {"color": "danger", "title": "Errors 14%", "fields": [{"title": "Host", "value": "web-7"}]}
    await slack.alert(slack.add_user("alerts", bot=True), slack.eng, attachments=[alert])
    async with browsing(slack.url) as page:
        await expect(page.channel.get_by_role("row")).to_have_text(["VendorSeats", "Acme1,200"])
        forward, card = page.channel.locator(".attachment").first, page.channel.locator(".attachment").last
        await page.sees("legalDue on Fridayterms.txt", forward)
        async with page.tab.expect_download() as download:
            await forward.get_by_role("link", name="terms.txt").click()
        assert (await (await download.value).path()).read_text() == "30 days"
        await expect(card).to_have_text("Errors 14%Hostweb-7")
        await expect(card).to_have_css("border-left-color", "rgb(163, 2, 0)")
