import io
from datetime import date

import pytest
from PIL import Image

from cordbot.agent.tools.documents.pdfs_and_images import MAX_SHOWN_BYTES
from cordbot.agent.tools.documents.worker import convert
from tests.documents import samples

TABLE = 'sku,region,price\n007,NA,"1,50 €"\n0042,Zürich,£5\n'


def text_of(data, suffix):
    return convert(data, suffix, 0).text


def picture(content):
    opened = Image.open(io.BytesIO(content.media))
    assert opened.get_format_mimetype() == content.media_type
    return opened


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "saved",
    [
        TABLE,
        TABLE.replace("\n", "\r\n"),
        TABLE.replace("\n", "\r"),
        'sku, region, price\n007, NA, "1,50 €"\n0042, Zürich, £5\n',
        "sku;region;price\n007;NA;1,50 €\n;;\n\n0042;Zürich;£5\n;;\n",
        "sep=;\r\nsku;region;price\r\n007;NA;1,50 €\r\n0042;Zürich;£5",
        "sku\tregion\tprice\t\n007\tNA\t1,50 €\t\n0042\tZürich\t£5\t\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(saved, encoding):
    assert text_of(saved.encode(encoding), ".csv") == TABLE


def test_a_title_row_is_kept_and_does_not_hide_the_separator():
    assert text_of(b"Prices, 2026\n\na;b\n1,5;2\n", ".csv") == '"Prices, 2026"\na,b\n"1,5",2\n'


@pytest.mark.parametrize("text", ['a,b\n1,"2\n3,4\n', "tags\nred\nblue;green\nblack\n"])
def test_a_table_that_cannot_be_split_with_certainty_is_left_as_it_is(text):
    assert text_of(text.encode(), ".csv") == text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("\x1b[31mERROR\x1b[0m café\n" * 50, "utf-8"),
        ("\x1b[31mERROR\x1b[0m job failed\n" * 50, "ascii"),
        ("Le déploiement est prévu après la réunion de février.\n", "mac-roman"),
        ("BM is down\n", "utf-8"),
        ("ok\n" * 100_000 + "Søren", "utf-8"),
        ("Привет, это план запуска продукта", "cp1251"),
        ("製品の発売計画です。担当者は田中さんです。", "cp932"),
        ("miasto;cena\nŁódź;5 zł\nGdańsk;7 zł\n", "cp1250"),
        ("jméno,město\nJiří Dvořák,Plzeň\n", "cp1250"),
        ("Το σχέδιο κυκλοφορίας του προϊόντος", "cp1253"),
        ("İstanbul ürün çıkış planı, sorumlu Ayşe Yılmaz", "cp1254"),
        ("תוכנית השקת המוצר שלנו", "cp1255"),
        ("這是產品發布計劃，負責人是王先生", "big5"),
        ("A café in Łódź\n", "utf-16-be"),
    ],
    ids=lambda value: value[:9],
)
def test_text_is_untouched(text, encoding):
    assert text_of(text.encode(encoding), ".log") == text


@pytest.mark.parametrize("text", [TABLE, "item,price\nTea,£5\n", "name\nJosé\nFrançois\nSøren\nMüller\n"])
def test_a_code_page_is_said_to_be_a_guess_and_can_be_given(text):
    assert "is a guess" in convert(text.encode("cp1252"), ".csv", 0).caveat
    for given in (convert(text.encode("cp1252"), ".csv", 0, "cp1252"), convert(text.encode(), ".csv", 0)):
        assert (given.text, given.caveat) == (text, "")


def test_a_merged_cell_of_a_web_page_keeps_its_neighbours_in_their_columns():
    page = b"<table><tr><td rowspan=2>EMEA<td>1<td>10<sup>6</sup><tr><td>200<td>290</table>"
    assert text_of(page, ".html").endswith("10^6 |\n| --- | --- | --- |\n| [merged with above] | 200 | 290 |")


def test_excel_values_keep_their_meaning():
    rows = [["Title"], [], ["007", "NA", 42, 0.07, 0.1 + 0.2, 9.5, date(2026, 2, 1), True, "=C3*2"]]
    data = samples.excel(rows, {"C3": "00000", "D3": "0%", "F3": "#,##0.00 [$€-407]"})
    assert text_of(data, ".xlsx") == (
        "## Sheet: Prices\nRow,A,B,C,D,E,F,G,H,I\n1,Title\n"
        "3,007,NA,00042,7%,0.3,9.50 €,2026-02-01,TRUE,=C3*2 (not calculated)\n"
    )


def test_a_formulas_stored_result_is_given_in_its_own_row():
    data = samples.excel([["Tea", 2], [], ["Cake", 3], ["Sum", "=B1+B3"], ["End"]])
    calculated = samples.replacing(data, "xl/worksheets/sheet1.xml", rb"<v ?/>|<v></v>", b"<v>5</v>")
    assert text_of(calculated, ".xlsx") == "## Sheet: Prices\nRow,A,B\n1,Tea,2\n3,Cake,3\n4,Sum,5\n5,End\n"


def test_word_keeps_its_structure_and_says_where_pictures_were():
    text = text_of(samples.word(), ".docx")
    for part in ("# Launch plan", "* Legal reviews terms_v2", r"| 007 | A\|B |", "[picture, not shown"):
        assert part in text


def test_slides_give_groups_tables_charts_and_notes():
    text = text_of(samples.slides(), ".pptx")
    for part in ("Roadmap", "Inside a group", "In a table", "Q1,Q2\nSales,1.5,2", "Mention the delay"):
        assert part in text


@pytest.mark.parametrize("suffix", [".html", ".xls"])
def test_a_web_page_is_read_without_its_scripts(suffix):
    page = b"<html><script>x()</script><h1>How to sign in</h1><a href='/a'>Prices</a>"
    assert text_of(page, suffix) == "# How to sign in\n\n[Prices](/a)"


@pytest.mark.parametrize(
    ("kind", "mode"),
    [("JPEG", "CMYK"), ("PNG", "RGBA"), ("PNG", "I;16"), ("GIF", "P"), ("BMP", "RGB"), ("TIFF", "1")],
)
def test_any_image_under_any_name_becomes_one_that_the_api_takes(kind, mode):
    content = convert(samples.image((3000, 1500), kind, mode), ".png", 0)
    assert picture(content).size == (2000, 1000)
    assert content.media_type in ("image/png", "image/jpeg")
    assert "scaled down from 3000 by 1500" in content.text


def test_a_photo_is_turned_upright():
    exif = Image.Exif()
    exif[0x0112] = 6
    assert picture(convert(samples.image((40, 30), "JPEG", exif=exif), ".jpg", 0)).size == (30, 40)


def test_a_long_screenshot_is_paged_instead_of_shrunk():
    last = convert(samples.image((800, 9000)), ".png", 4)
    assert (last.end, last.pages, picture(last).size) == (5, 5, (800, 1000))


def test_a_pdf_that_only_forbids_editing_is_given_without_its_encryption():
    content = convert(samples.pdf(2, user_password="", owner_password="owner"), ".pdf", 0)
    assert b"/Encrypt" not in content.media
    assert samples.page_numbers(content.media) == [1, 2]


def test_heavy_pages_come_fewer_at_a_time_and_the_heaviest_as_a_picture():
    data = samples.scan(samples.noise(1200, 1200), samples.noise(1200, 1200, 1), samples.noise(2000, 2000))
    parts = [convert(data, ".pdf", first) for first in (0, 2)]
    assert [(part.end, part.media_type) for part in parts] == [(1, "application/pdf"), (3, "image/jpeg")]
    assert all(len(part.media) <= MAX_SHOWN_BYTES for part in parts)
