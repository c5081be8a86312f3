from datetime import date

import openpyxl
import pytest
from openpyxl.chart import BarChart
from openpyxl.comments import Comment
from openpyxl.utils.datetime import MAC_EPOCH
from openpyxl.worksheet.datavalidation import DataValidation

from tests.documents import samples
from tests.documents.test_formats import text_of

SHEET = "xl/worksheets/sheet1.xml"


def rows_of(data):
    return text_of(data, ".xlsx").splitlines()[2:]


def with_cells(cells):
    return samples.replacing(samples.excel([[1]]), SHEET, rb"<row.*</row>", cells.encode())


def quotes():
    book = openpyxl.Workbook()
    sheet = book.active
    for row in [["Quotes"], ["Old", 9000, "cost"], ["New", 300], ["Terms"]]:
        sheet.append(row)
    sheet.merge_cells("A1:B1")
    sheet.row_dimensions[2].hidden = sheet.column_dimensions["C"].hidden = True
    sheet["B3"].comment = Comment("Expired", "Ann")
    sheet["A4"].hyperlink = "https://example.com/terms"
    sheet.add_data_validation(DataValidation("list", formula1='"Yes,No"', sqref="B4"))
    sheet.oddHeader.center.text = "Draft"
    book.create_chartsheet("Trend").add_chart(BarChart())
    return samples.saved(book.save)


@pytest.mark.parametrize("save", [bytes, samples.strict])
def test_a_sheet_reads_as_excel_shows_it(save):
    assert text_of(save(quotes()), ".xlsx").splitlines() == [
        "## Sheet: Sheet",
        '[drop-down in B4: "Yes,No"]',
        "[page header: Draft]",
        "Row,A,B,C (hidden)",
        "1,Quotes [merged A1:B1]",
        "2 (hidden),Old,9000,cost",
        "3,New,300 [comment by Ann: Expired]",
        "4,Terms [link: https://example.com/terms]",
        "",
        "## Sheet: Trend",
        "[chart or diagram, not shown: Chart 1]",
    ]


@pytest.mark.parametrize(
    ("value", "code", "shown"),
    [
        (250, '"R$" #,##0.00', "R$ 250.00"),
        (250, '#,##0 "CHF"', "250 CHF"),
        (250, r"#,##0\ \k\r", "250 kr"),
        (250, "[$CHF-807] 0", "CHF 250"),
        (-1.256, '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_)', "-$1.256"),
        (5_250_000, '0.0,,"M"', "5.25M"),
        (5, '0"%"', "5%"),
        (0.075, "0.00%", "7.50%"),
        (12, '0 "days"', "12 days"),
        (1234567, "000-00-0000", "001-23-4567"),
        (0, '"Yes";;"No"', "No (0)"),
        (1.5, "[h]:mm", "36:00:00"),
        (0.5, "h:mm", "12:00:00"),
        (1.5, "# ?/?", "1.5"),
        (1500, "0.00E+00", "1500.00"),
        (1e12, "yyyy-mm-dd", "1000000000000 (not a valid date)"),
    ],
)
def test_a_number_keeps_its_unit_and_every_digit(value, code, shown):
    assert rows_of(samples.excel([[value]], {"A1": code})) == [f"1,{shown}"]


def test_a_zero_stored_in_place_of_a_result_is_not_taken_for_one():
    data = with_cells(
        '<row r="1"><c r="B1"><f t="shared" si="0">A1*2</f><v>0</v></c></row>'
        '<row r="2"><c r="B2"><f t="shared" si="0"/><v>0</v></c></row>'
    )
    assert rows_of(data) == ["1,,=A1*2 (not calculated)", "2,,=A2*2 (not calculated)"]
    by_excel = samples.replacing(data, "xl/workbook.xml", b'fullCalcOnLoad="1"', b"")
    assert rows_of(by_excel) == ["1,,0", "2,,0"]


def test_cells_without_addresses_with_escapes_or_with_a_phonetic_guide_are_read():
    data = with_cells(
        '<row><c t="inlineStr"><is><t>東京</t><rPh><t>トウキョウ</t></rPh></is></c><c/>'
        '<c t="inlineStr"><is><t>a_x000D_b</t></is></c><c t="e"><v>#REF!</v></c></row>'
    )
    assert rows_of(data) == ["1,東京,,ab,#REF!"]


def test_a_style_that_only_excel_tolerates_does_no_harm():
    data = samples.replacing(samples.excel([[1]]), "xl/styles.xml", b"</fills>", b"<fill/></fills>")
    assert rows_of(data) == ["1,1"]


def test_dates_counted_from_1904_are_right():
    book = openpyxl.Workbook()
    book.epoch = MAC_EPOCH
    book.active.append([date(2027, 3, 31)])
    assert rows_of(samples.saved(book.save)) == ["1,2027-03-31"]


def test_a_thread_of_comments_is_given_once_with_its_authors():
    thread = '<a><threadedComment ref="B3" personId="p" done="1"><text>Renewed</text></threadedComment></a>'
    data = samples.relating(quotes(), SHEET, "threadedComment", "xl/thread.xml", thread)
    people = '<a><person id="p" displayName="Bo"/></a>'
    data = samples.relating(data, "xl/workbook.xml", "person", "xl/people.xml", people)
    assert "3,New,300 [resolved comment by Bo: Renewed]" in rows_of(data)
