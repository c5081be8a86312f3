import asyncio
import sys

import pytest

from cordbot.agent.tools.documents.content import MAX_MEMORY
from cordbot.agent.tools.documents.describe_files import background
from cordbot.agent.tools.documents.isolated_conversion import Converter, content_of
from cordbot.agent.tools.documents.worker import OLD_OFFICE
from cordbot.errors import Refused
from cordbot.records import File
from tests.documents import samples

BAD = {
    "empty.txt": (lambda: b"", "is empty"),
    "mark.csv": (lambda: b"\xef\xbb\xbf\r\n", "is empty"),
    "blank.xlsx": (lambda: samples.excel([]), "is empty"),
    "large.txt": (lambda: b"x" * (50 * 2**20 + 1), "larger than the limit of 50 MB"),
    "locked.pdf": (lambda: samples.pdf(user_password="secret"), "is encrypted"),
    "locked.docx": (lambda: OLD_OFFICE + "EncryptedPackage".encode("utf-16-le"), "is encrypted"),
    "cut.pdf": (lambda: samples.pdf(3)[:200], "is damaged"),
    "cut.docx": (lambda: samples.word()[:5000], "is damaged"),
    "cut.png": (lambda: samples.saved(samples.noise(99, 99).save, "PNG")[:9000], "is damaged"),
    "REPORT.PDF": (lambda: samples.LOGIN, "really a login page"),
    "plan.md": (lambda: samples.LOGIN, "really a login page"),
    "prices.csv": (lambda: b"<html><h1>Not found</h1></html>", "really a web page"),
    "old.doc": (lambda: OLD_OFFICE + bytes(999), "Save it as .docx"),
    "offer.msg": (lambda: OLD_OFFICE + bytes(999), "Save it as .eml"),
    "large.xlsb": (lambda: samples.archive("xl/workbook.bin", b"a"), "Save it as .xlsx"),
    "sealed.eml": (lambda: b"Content-Type: application/pkcs7-mime\n\nMIAG", "is encrypted"),
    "all.zip": (lambda: samples.archive("a.txt", b"a"), "Cord cannot read"),
    "clip.mp4": (lambda: b"\0\0\0\x18ftypmp42" + bytes(range(256)) * 9, "Cord cannot read"),
    "bomb.docx": (lambda: samples.archive("word/document.xml", *[bytes(2**20)] * 251), "unpacks to more"),
    "bomb.png": (lambda: samples.image((11_000, 11_000), mode="1"), "million pixels"),
}


async def problem_with(file):
    return " ".join((await background([file])).problems) or None


@pytest.mark.parametrize("name", BAD)
async def test_a_bad_file_is_named_with_its_cause(name):
    make, cause = BAD[name]
    problem = await problem_with(File(name, "", make()))
    assert problem.startswith(f"{name} ")
    assert cause in problem


async def test_a_file_is_converted_once_however_many_ask():
    file = File("PRICES.CSV", "", b"a;b\n1;2\n")
    contents = [*await asyncio.gather(*(content_of(file) for _ in range(5))), await content_of(file)]
    assert contents[0].text == "a,b\n1,2\n"
    assert all(content is contents[0] for content in contents)
    assert await problem_with(file) is None


async def test_a_conversion_is_stopped_at_its_time_limit():
    with pytest.raises(Refused, match=r"took more than 0\.01 s"):
        await Converter(seconds=0.01).content(File("plan.docx", "", samples.word()))


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces the cap.")
async def test_a_small_file_that_needs_gigabytes_is_stopped_at_the_memory_limit():
    types = samples.archive("[Content_Types].xml", b"<a>", *[b"<a/>" * 2**18] * 60, b"</a>")
    problem = await problem_with(File("deck.pptx", "", samples.adding(types, "ppt/presentation.xml")))
    assert "send a part of it" in problem.lower()


async def test_a_damaged_file_is_not_called_too_large_because_the_server_is_large():
    make, cause = BAD["cut.png"]
    held = b"x" * int(0.85 * MAX_MEMORY)
    problem = await problem_with(File("beside-a-large-server.png", "", make() + b"\0"))
    del held
    assert cause in problem
