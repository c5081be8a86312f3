"""Real files, made by the libraries that people's programs use."""

import io
import random
import re
import zipfile

import docx
import openpyxl
import pptx
from PIL import Image
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE
from pypdf import PdfReader, PdfWriter

LOGIN = (
    b"<!DOCTYPE html><html><head><title>Acme</title></head>"
    b"<body><form><input name=user><input type=PASSWORD></form></body></html>"
)


def saved(save, *arguments, **options):
    out = io.BytesIO()
    save(out, *arguments, **options)
    return out.getvalue()


def noise(width, height, seed=0):
    return Image.frombytes("RGB", (width, height), random.Random(seed).randbytes(3 * width * height))


def image(size=(40, 30), kind="PNG", mode="RGB", **options):
    return saved(Image.new(mode, size).save, kind, **options)


def pdf(pages=1, **encryption):
    """Page n is 100 + n points wide."""
    writer = PdfWriter()
    for number in range(1, pages + 1):
        writer.add_blank_page(100 + number, 200)
    if encryption:
        writer.encrypt(algorithm="AES-256", **encryption)
    return saved(writer.write)


def page_numbers(data):
    return [int(page.mediabox.width) - 100 for page in PdfReader(io.BytesIO(data)).pages]


def scan(*pages):
    return saved(pages[0].save, "PDF", save_all=True, append_images=pages[1:], quality=95)


def word():
    document = docx.Document()
    document.add_heading("Launch plan", 1)
    document.add_paragraph("Legal reviews terms_v2", style="List Bullet")
    cells = (cell for row in document.add_table(2, 2).rows for cell in row.cells)
    for cell, text in zip(cells, ["Step", "Owner", "007", "A|B"], strict=True):
        cell.text = text
    document.add_picture(io.BytesIO(image()))
    return saved(document.save)


def excel(rows, formats=None):
    book = openpyxl.Workbook()
    book.active.title = "Prices"
    for row in rows:
        book.active.append(row)
    for cell, shape in (formats or {}).items():
        book.active[cell].number_format = shape
    return saved(book.save)


def slides():
    deck = pptx.Presentation()
    slide = deck.slides.add_slide(deck.slide_layouts[5])
    slide.shapes.title.text = "Roadmap"
    slide.shapes.add_group_shape().shapes.add_textbox(0, 0, 9, 9).text = "Inside a group"
    slide.shapes.add_table(1, 1, 0, 0, 99, 99).table.cell(0, 0).text = "In a table"
    data = CategoryChartData()
    data.categories = ["Q1", "Q2"]
    data.add_series("Sales", [1.5, 2])
    slide.shapes.add_chart(XL_CHART_TYPE.LINE, 0, 0, 99, 99, data)
    slide.notes_slide.notes_text_frame.text = "Mention the delay"
    return saved(deck.save)


def archive(name, *chunks):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as zipped:  # noqa: SIM117
        with zipped.open(name, "w") as part:
            part.writelines(chunks)
    return out.getvalue()


def replacing(zipped, name, pattern, new):
    out = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(zipped)) as source, zipfile.ZipFile(out, "w") as copy:
        for part in source.namelist():
            copy.writestr(
                part, re.sub(pattern, new, source.read(part)) if part == name else source.read(part)
            )
    return out.getvalue()


def relating(zipped, owner, kind, name, content):
    """Adds a part that `owner` knows as "extra-KIND"."""
    folder, _, file = owner.rpartition("/")
    listing = f"{folder}/_rels/{file}.rels"
    if listing not in zipfile.ZipFile(io.BytesIO(zipped)).namelist():
        zipped = adding(zipped, listing, "<Relationships></Relationships>")
    relation = f'<Relationship Id="extra-{kind}" Type="/{kind}" Target="/{name}"/></Relationships>'
    return adding(replacing(zipped, listing, b"</Relationships>", relation.encode()), name, content)


def strict(zipped):
    """As Office saves "Strict Open XML", which has other namespaces."""
    usual = rb"http://schemas.openxmlformats.org/(\w+ml|officeDocument)/2006/"
    for name in zipfile.ZipFile(io.BytesIO(zipped)).namelist():
        zipped = replacing(zipped, name, usual, rb"http://purl.oclc.org/ooxml/\1/")
    return zipped


def adding(zipped, name, content=""):
    out = io.BytesIO(zipped)
    with zipfile.ZipFile(out, "a") as extended:
        extended.writestr(name, content)
    return out.getvalue()
