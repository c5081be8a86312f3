import docx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

from tests.documents import samples
from tests.documents.test_formats import text_of

SPACES = nsdecls("w", "r", "m") + ' xmlns:mc="mc" xmlns:v="v" xmlns:dgm="dgm"'
MAIN = "word/document.xml"


def run(text, looks=""):
    return f'<w:r>{looks and f"<w:rPr>{looks}</w:rPr>"}<w:t xml:space="preserve">{text}</w:t></w:r>'


def written(body):
    document = docx.Document()
    document.element.body[:0] = list(parse_xml(f"<w:body {SPACES}>{body}</w:body>"))
    return samples.saved(document.save)


RAISED = '<w:vertAlign w:val="superscript"/>'
BOX = f"<w:txbxContent><w:p>{run('Sign here')}</w:p></w:txbxContent>"
INLINE = {
    "Cap: [deleted by Vendor: $5,000,000][inserted by Vendor: $50,000]": run("Cap: ")
    + '<w:del w:author="Vendor"><w:r><w:delText>$5,000,000</w:delText></w:r></w:del>'
    + f'<w:ins w:author="Vendor">{run("$50,000")}</w:ins>',
    "[moved away by Ann: Fees]": f'<w:moveFrom w:author="Ann">{run("Fees")}</w:moveFrom>',
    "Due on 31 March": f'{run("Due on ")}<w:fldSimple w:instr="DATE">{run("31 March")}</w:fldSimple>',
    "Clause 4": f"{run('Clause ')}<w:r><w:instrText>REF _Ref1</w:instrText></w:r>{run('4')}",
    "10^(-12)": run("10") + run("-", RAISED) + run("12", RAISED),
    "~~$90~~ $70": run("$90 ", "<w:strike/>") + run("$70", '<w:strike w:val="0"/>'),
    "[hidden text: Floor is $40]": run("Floor is $40", "<w:vanish/>"),
    "5μg": f'{run("5")}<w:r><w:sym w:font="Symbol" w:char="F06D"/></w:r>{run("g")}',
    "in France": f"{run('in ')}<w:smartTag>{run('France')}</w:smartTag>",
    "☒☐": "<w:r><w:fldChar><w:ffData><w:checkBox><w:checked/></w:checkBox></w:ffData></w:fldChar></w:r>"
    '<w:r><w:fldChar><w:ffData><w:checkBox><w:default w:val="0"/></w:checkBox></w:ffData></w:fldChar></w:r>',
    "[not filled in: Pick a date]": "<w:sdt><w:sdtPr><w:showingPlcHdr/></w:sdtPr>"
    f"<w:sdtContent>{run('Pick a date')}</w:sdtContent></w:sdt>",
    "[text box: Sign here]": f"<w:r><mc:AlternateContent><mc:Choice>{BOX}</mc:Choice>"
    f"<mc:Fallback>{BOX}</mc:Fallback></mc:AlternateContent></w:r>",
    "[watermark or WordArt: DRAFT]": '<w:r><w:pict><v:textpath string="DRAFT"/></w:pict></w:r>',
    "[equation: (a+b)/2]": "<m:oMath><m:f><m:num><m:r><m:t>a+b</m:t></m:r></m:num>"
    "<m:den><m:r><m:t>2</m:t></m:r></m:den></m:f></m:oMath>",
}


@pytest.mark.parametrize("shown", INLINE)
def test_a_paragraph_reads_as_word_shows_it(shown):
    assert text_of(written(f"<w:p>{INLINE[shown]}</w:p>"), ".docx") == shown


def test_clauses_keep_counting_across_other_paragraphs():
    document = docx.Document()
    for title in ("Term", "Fees", "Exit"):
        document.add_paragraph(title, style="List Number")
        document.add_paragraph("Body.")
    assert text_of(samples.saved(document.save), ".docx").split("\n\n")[::2] == [
        "1. Term",
        "2. Fees",
        "3. Exit",
    ]


def test_levels_restart_and_have_their_own_numerals():
    shapes = [("decimal", "%1."), ("lowerLetter", "%1(%2)"), ("lowerRoman", "(%3)")]
    levels = "".join(
        f'<w:lvl w:ilvl="{at}"><w:start w:val="{4 if at == 2 else 1}"/><w:numFmt w:val="{kind}"/>'
        f'<w:lvlText w:val="{label}"/></w:lvl>'
        for at, (kind, label) in enumerate(shapes)
    )
    rules = (
        f'<w:abstractNum w:abstractNumId="90">{levels}</w:abstractNum>'
        '<w:num w:numId="90"><w:abstractNumId w:val="90"/></w:num>'
        '<w:num w:numId="91"><w:abstractNumId w:val="90"/>'
        '<w:lvlOverride w:ilvl="0"><w:startOverride w:val="7"/></w:lvlOverride></w:num></w:numbering>'
    )
    body = "".join(
        f'<w:p><w:pPr><w:numPr><w:ilvl w:val="{at}"/><w:numId w:val="{key}"/></w:numPr></w:pPr>'
        f"{run('x')}</w:p>"
        for key, at in [(90, 0), (90, 1), (90, 1), (90, 2), (90, 0), (90, 1), (91, 0), (91, 0)]
    )
    data = samples.replacing(written(body), "word/numbering.xml", b"</w:numbering>", rules.encode())
    assert text_of(data, ".docx").split()[::2] == ["1.", "1(a)", "1(b)", "(iv)", "2.", "2(a)", "7.", "8."]


def test_merged_and_nested_cells_keep_their_columns():
    document = docx.Document()
    table = document.add_table(3, 3)
    table.cell(0, 1).merge(table.cell(0, 2)).text = "2027"
    table.cell(1, 0).merge(table.cell(2, 0)).text = "EMEA"
    table.cell(1, 1).add_table(1, 1).cell(0, 0).text = "Inner"
    table.cell(2, 2).text = "290"
    head, _, first, second = text_of(samples.saved(document.save), ".docx").splitlines()
    assert head == "|  | 2027 | [merged with left] |"
    assert first.startswith(r"| EMEA | \| Inner \|")
    assert second == "| [merged with above] |  | 290 |"


def test_a_row_that_starts_late_or_was_deleted_says_so():
    shape = '<w:trPr><w:gridBefore w:val="1"/><w:del w:author="Ann"/></w:trPr>'
    data = written(f"<w:tbl><w:tr>{shape}<w:tc><w:p>{run('9')}</w:p></w:tc></w:tr></w:tbl>")
    assert text_of(data, ".docx").startswith("| [row deleted by Ann]  | 9 |")


@pytest.mark.parametrize("save", [bytes, samples.strict])
def test_headers_footers_comments_and_footnotes_are_read(save):
    document = docx.Document()
    document.sections[0].header.paragraphs[0].text = "Draft"
    document.sections[0].footer.paragraphs[0].text = "Confidential"
    paragraph = document.add_paragraph("Net 30")
    document.add_comment(paragraph.runs, "Too short", author="Ann")
    paragraph._p.append(parse_xml(f'<w:r {SPACES}><w:footnoteReference w:id="5"/></w:r>'))
    notes = f'<w:footnotes {SPACES}><w:footnote w:id="5"><w:p>{run("Days")}</w:p></w:footnote></w:footnotes>'
    data = samples.relating(samples.saved(document.save), MAIN, "footnotes", "word/footnotes.xml", notes)
    assert text_of(save(data), ".docx").split("\n\n") == [
        "[page header: Draft]",
        "Net 30[comment 1][footnote 1]",
        "[page footer: Confidential]",
        "[footnote 1]: Days",
        "[comment 1, by Ann]: Too short",
    ]


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.html", "<h1>Offer</h1>"), ("a.mht", "MIME-Version: 1.0\nContent-Type: text/html\n\n<h1>Offer</h1>")],
)
def test_a_page_that_a_web_app_wrapped_as_a_document_is_read(name, content):
    data = samples.relating(written('<w:altChunk r:id="extra-aFChunk"/>'), MAIN, "aFChunk", name, content)
    assert text_of(data, ".docx") == "# Offer"


def test_a_diagram_gives_its_words():
    data = written('<w:p><w:r><w:drawing><dgm:relIds r:dm="extra-diagramData"/></w:drawing></w:r></w:p>')
    data = samples.relating(data, MAIN, "diagramData", "word/data.xml", "<a><t>Plan</t><t>Ship</t></a>")
    assert text_of(data, ".docx") == "[diagram, with only its words shown: Plan; Ship]"
