"""Converts HTML to Markdown, and refuses the sign-in pages that get saved in place of a file."""

import re
from typing import TYPE_CHECKING

from cordbot.agent.tools.documents.content import Unreadable

if TYPE_CHECKING:
    from bs4 import BeautifulSoup, Tag

PAGE_START = re.compile(r"\s*(<\?xml[^>]*>\s*)?(<!--.*?-->\s*)?<(!doctype html|html|head)\b", re.I | re.S)
SIGN_IN = re.compile(r"\b((sign|log)[ -]?(in|on)|single sign)\b", re.I)
# A page with more to say than this is a document, even if it has a sign-in box.
MAX_LOGIN_TEXT = 2_000
# Markdown has no merged cells, so each place that one covers says so.
MERGED_UP, MERGED_LEFT = "[merged with above]", "[merged with left]"
MAX_SPAN = 1_000


def is_page(text: str) -> bool:
    return PAGE_START.match(text[:2_000]) is not None


def refuse_login(page: "BeautifulSoup") -> None:
    length = len(page.get_text(" ", strip=True))
    titled = page.title and SIGN_IN.search(page.title.get_text()) and (page.form or length < 100)
    if length < MAX_LOGIN_TEXT and (titled or page.select_one('input[type="password" i]')):
        raise Unreadable("is really a login page. Sign in, download the file itself, and send that.")


def markdown(page: "BeautifulSoup") -> str:
    from markdownify import MarkdownConverter

    for image in page.find_all("img"):
        image.replace_with(f"[picture, not shown: {image.get('alt') or 'no description'}]")
    for cell in page.find_all(["td", "th"]):
        for string in cell.find_all(string=re.compile(r"(?<!\\)\|")):
            string.replace_with(str(string).replace("|", r"\|"))
    for table in page.find_all("table"):
        _fill_merged_rows(page, table)
    for raised in page.find_all("sup"):
        raised.insert(0, "^")
    converter = MarkdownConverter(
        heading_style="ATX", escape_asterisks=False, escape_underscores=False, table_infer_header=True
    )
    return str(converter.convert_soup(page)).strip()


def span(written: object, least: int = 1) -> int:
    """Returns how many rows or columns a cell covers."""
    text = str(written)
    return max(least, min(int(text[:9]), MAX_SPAN)) if text.isdecimal() else least


def _fill_merged_rows(page: "BeautifulSoup", table: "Tag") -> None:
    """Fills the rows that a merged cell covers, or the cells beside it would move a column to the left."""
    if not table.find(rowspan=True):
        return
    covered_until: dict[int, int] = {}
    for number, row in enumerate(row for row in table.find_all("tr") if row.find_parent("table") is table):
        column = 0
        for cell in row.find_all(["td", "th"], recursive=False):
            while covered_until.get(column, 0) > number:
                cell.insert_before(page.new_tag("td", string=MERGED_UP))
                column += 1
            for _ in range(span(cell.get("colspan"))):
                covered_until[column] = number + span(cell.get("rowspan"))
                column += 1


def visible(html: str) -> "BeautifulSoup":
    from bs4 import BeautifulSoup

    page = BeautifulSoup(html, "lxml")
    for hidden in page.find_all(["script", "style", "template"]):
        hidden.decompose()
    return page
