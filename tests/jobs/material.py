"""The files and the thread that the jobs begin with. The companies and their figures are made up."""

from PIL import Image, ImageDraw
from pypdf import PdfWriter
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

from tests.documents.samples import saved
from tests.jobs.acting import filled

THREAD_MESSAGES, MESSAGE, LOG, PLAN = 300, 120, 30_000, 3_000
SCREEN = 1280, 720
PDF_PAGES = 6


def chatter(number):
    return filled(f"Update {number}.", MESSAGE).replace("\n\n", " ")


def log(last_line):
    routine = "".join(f"14:02:{n % 60:02} INFO GET /orders/{n} 200\n" for n in range(LOG // 30))
    return f"{routine[:LOG].rpartition(chr(10))[0]}\n{last_line}\n".encode()


def screenshot():
    picture = Image.new("RGB", SCREEN, "white")
    ImageDraw.Draw(picture).line([(0, 650), (600, 650), (640, 80), (900, 80), (940, 650)], "red", 4)
    return saved(picture.save, "PNG")


def proposal(last_page):
    writer = PdfWriter()
    font = _names(Type=NameObject("/Font"), Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    for text in [*(f"Section {n}" for n in range(1, PDF_PAGES)), last_page]:
        page, words = writer.add_blank_page(595, 842), DecodedStreamObject()
        words.set_data(f"BT /F1 12 Tf 72 770 Td ({text}) Tj ET".encode())
        page[NameObject("/Resources")] = _names(Font=_names(F1=font))
        page.replace_contents(words)
    return saved(writer.write)


def _names(**entries):
    return DictionaryObject({NameObject(f"/{name}"): value for name, value in entries.items()})
