from email.message import EmailMessage

import pytest

from cordbot.agent.tools.documents.worker import convert
from tests.documents.test_formats import text_of


def mail(text, **options):
    message = EmailMessage()
    message["From"], message["Subject"] = "sales@example.com", "Angebot für 2027"
    message.set_content(text, **options)
    return message


def offer(name="prices.csv"):
    message = mail("Preis: 1.200 €", cte="base64")
    message.add_attachment("seats,price\n120,10\n", subtype="csv", filename=name)
    return message


@pytest.mark.parametrize("start", [b"", b"\xef\xbb\xbf", b"From sales@example.com Fri Jan  1 2027\n"])
def test_an_email_gives_its_sender_subject_text_and_attachments(start):
    data = start + offer("Preise für 2027.csv").as_bytes()
    text = text_of(data, ".eml")
    assert text.startswith("From: sales@example.com\nSubject: Angebot für 2027\n\n[attachment: Preise für")
    assert text.endswith("Preis: 1.200 €")
    assert convert(data, ".eml", 0, attachment="Preise für 2027.csv").media == b"seats,price\n120,10\n"


def test_spaces_at_the_ends_of_lines_change_nothing():
    assert text_of(offer().as_bytes().replace(b"base64", b"base64 "), ".eml").endswith("Preis: 1.200 €")


def test_of_two_alternatives_the_one_that_people_see_is_read():
    message = mail("Open this in a browser.")
    message.add_alternative("<p>Pay <b>$9</b></p>", subtype="html")
    assert text_of(message.as_bytes(), ".eml").endswith("2027\n\nPay **$9**")


def test_text_after_an_inline_picture_is_kept_and_a_signature_is_not_listed():
    message = mail("Before")
    message.add_attachment(b"1", "image", "png", disposition="inline", filename="a.png")
    message.add_attachment("After", disposition="inline")
    message.add_attachment(b"2", "image", "png", filename="a.png")
    message.add_attachment(b"3", "application", "pkcs7-signature", filename="smime.p7s")
    text = text_of(message.as_bytes(), ".eml")
    assert text.split()[-2:] == ["Before", "After"] and "smime" not in text
    assert "[attachment: a.png" in text and "[attachment: 2-a.png" in text


@pytest.mark.parametrize(
    ("declared", "real"), [("iso-8859-1", "cp1252"), ("unknown-8bit", "utf-8"), ("us-ascii", "utf-8")]
)
def test_a_charset_that_is_too_narrow_or_unknown_loses_nothing(declared, real):
    data = f"Content-Type: text/plain; charset={declared}\n\nCafé für 5 €".encode(real)
    assert text_of(data, ".eml") == "Café für 5 €"


def test_a_wikis_export_to_word_is_read():
    data = mail("<h1>Plan für 2027</h1>", subtype="html", cte="quoted-printable").as_bytes()
    assert text_of(data, ".doc").endswith("# Plan für 2027")
