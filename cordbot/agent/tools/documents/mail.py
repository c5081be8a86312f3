"""Reads e-mail, and the pages that Word and browsers save in the same format."""

import codecs
import email
import email.policy
import mimetypes
import re
from collections.abc import Iterator
from email.message import EmailMessage
from typing import cast

from cordbot.agent.tools.documents import web
from cordbot.agent.tools.documents.content import Unreadable
from cordbot.agent.tools.documents.decoding import decoded

SUFFIXES = (".eml", ".mht", ".mhtml")
HEADERS = ("From", "Reply-To", "To", "Cc", "Bcc", "Date", "Subject")
SIGNATURES = ("pkcs7-signature", "x-pkcs7-signature", "pgp-signature")
SEALED = ("encrypted", "pkcs7-mime", "x-pkcs7-mime")
# Mail programs give these names to text in the wider encoding.
SUPERSETS = {"gb2312": "gb18030", "iso8859-1": "cp1252", "shift_jis": "cp932", "euc_kr": "cp949"}


def is_mail(data: bytes, suffix: str) -> bool:
    """Looks at the content too, since Confluence exports a page in this format under the name .doc."""
    has_header = re.search(rb"(?im)^mime-version:", data[:2_000])
    return suffix in SUFFIXES or (suffix in (".doc", ".xls") and bool(has_header))


def parsed(data: bytes) -> EmailMessage:
    return email.message_from_bytes(data.removeprefix(codecs.BOM_UTF8).lstrip(), policy=email.policy.default)


def message(data: bytes) -> str:
    mail = parsed(data)
    if mail.get_content_subtype() in SEALED:
        raise Unreadable("is encrypted or sealed. Save it as a PDF from your mail program, and send that.")
    headers = "\n".join(f"{name}: {value}" for name in HEADERS for value in mail.get_all(name, ()))
    attached = "\n".join(
        f'[attachment: {name}. Open it as a file: the name of this one, then "/{name}".]'
        for name in _attachments(mail)
    )
    return "\n\n".join(filter(None, (headers, attached, body(mail))))


def attachment(data: bytes, name: str) -> bytes:
    attached = _attachments(parsed(data))
    if name not in attached:
        raise Unreadable(f"has no attachment {name[:300]!r}. It has: {', '.join(attached) or 'none'}.")
    return _bytes(attached[name])


def body(mail: EmailMessage) -> str:
    return "\n\n".join(_text(part) for part in _shown(mail) if _is_body(part)).strip()


def _shown(part: EmailMessage) -> Iterator[EmailMessage]:
    """Yields the parts that a mail program shows. Of alternatives, it shows the last that it can."""
    if part.get_content_maintype() != "multipart" or not part.is_multipart():
        if part.get_content_subtype() not in SIGNATURES:
            yield part
        return
    children = [list(_shown(cast(EmailMessage, child))) for child in part.iter_parts()]
    if part.get_content_subtype() == "alternative":
        bodies = [parts for parts in children if any(_is_body(p) and _bytes(p).strip() for p in parts)]
        children = [
            *bodies[-1:],
            *([p for p in parts if not _is_body(p)] for parts in children if parts not in bodies[-1:]),
        ]
    for parts in children:
        yield from parts


def _is_body(part: EmailMessage) -> bool:
    is_text = part.get_content_type() in ("text/plain", "text/html")
    return is_text and not part.is_attachment() and not part.get_filename()


def _attachments(mail: EmailMessage) -> dict[str, EmailMessage]:
    named: dict[str, EmailMessage] = {}
    for number, part in enumerate((part for part in _shown(mail) if not _is_body(part)), start=1):
        suffix = mimetypes.guess_extension(part.get_content_type()) or ""
        name = re.sub(r"[/\\\x00-\x1f]", "_", part.get_filename() or f"attachment{suffix}")[-200:]
        if part.get_content_type() == "message/rfc822" and not name.lower().endswith(".eml"):
            name += ".eml"
        named[f"{number}-{name}" if name in named else name] = part
    return named


def _bytes(part: EmailMessage) -> bytes:
    if part.is_multipart():
        return b"".join(each.as_bytes() for each in cast(list[EmailMessage], part.get_payload()))
    if transfer := part["Content-Transfer-Encoding"]:  # With a space after it, the part would stay encoded.
        part.replace_header("Content-Transfer-Encoding", transfer.strip())
    return cast(bytes, part.get_payload(decode=True) or b"")


def _text(part: EmailMessage) -> str:
    try:
        declared = codecs.lookup(part.get_content_charset("")).name
    except LookupError:
        declared = ""
    found = decoded(_bytes(part), "" if declared == "ascii" else SUPERSETS.get(declared, declared))
    if found is None:
        return "[a part that is not text, not shown]"
    text = web.markdown(web.visible(found.text)) if part.get_content_subtype() == "html" else found.text
    return f"[The encoding of this part is a guess: {found.guess}.]\n{text}" if found.guess else text
