"""HTML, and the sign-in pages that get saved in place of the file that was wanted."""

import re
from typing import TYPE_CHECKING

from cordbot.documents.content import Unreadable

if TYPE_CHECKING:
    from bs4 import BeautifulSoup

PAGE_START = re.compile(r"\s*(<\?xml[^>]*>\s*)?(<!--.*?-->\s*)?<(!doctype html|html|head)\b", re.I | re.S)
SIGN_IN = re.compile(r"\b((sign|log)[ -]?(in|on)|single sign)\b", re.I)
# A page with more to say than this is a document, even if it has a sign-in box.
MOST_LOGIN_TEXT = 2_000


def is_page(text: str) -> bool:
    return PAGE_START.match(text[:2_000]) is not None


def refuse_login(page: "BeautifulSoup") -> None:
    length = len(page.get_text(" ", strip=True))
    titled = page.title and SIGN_IN.search(page.title.get_text()) and (page.form or length < 100)
    if length < MOST_LOGIN_TEXT and (titled or page.select_one('input[type="password" i]')):
        raise Unreadable("is really a login page. Sign in, download the file itself, and send that.")


def markdown(page: "BeautifulSoup") -> str:
    from markdownify import MarkdownConverter

    for image in page.find_all("img"):
        image.replace_with(f"[picture, not shown: {image.get('alt') or 'no description'}]")
    for cell in page.find_all(["td", "th"]):
        for string in cell.find_all(string=re.compile(r"(?<!\\)\|")):
            string.replace_with(str(string).replace("|", r"\|"))
    converter = MarkdownConverter(
        heading_style="ATX", escape_asterisks=False, escape_underscores=False, table_infer_header=True
    )
    return str(converter.convert_soup(page)).strip()


def visible(html: str) -> "BeautifulSoup":
    from bs4 import BeautifulSoup

    page = BeautifulSoup(html, "lxml")
    for hidden in page.find_all(["script", "style", "template"]):
        hidden.decompose()
    return page
