"""A made-up security questionnaire of 150 rows, and a scripted plan that has five owners confirm it."""

import io
import json
from collections.abc import Iterator, Mapping
from itertools import product

from cordbot.sandbox.model import Call
from cordbot.sandbox.script import ask, spawn

FILE = "questionnaire.xlsx"
GOAL = (
    "Get this questionnaire filled in. Infrastructure goes to @sre-lead, Privacy to @legal, Product to "
    "@designer, Workplace to @admin, and Suppliers to me."
)
DRAFTING = "Draft the questionnaire's answers"
OWNERS = {
    "Infrastructure": "sre-lead",
    "Privacy": "legal",
    "Product": "designer",
    "Workplace": "admin",
    "Suppliers": "requester",
}
_SUBJECTS = {
    "Infrastructure": ("backups", "encryption keys", "production access", "patching", "audit logs"),
    "Privacy": ("deletion requests", "data transfers", "consent", "breach notices", "retention"),
    "Product": ("sign-in", "session expiry", "data exports", "user roles", "usage analytics"),
    "Workplace": ("laptops", "office entry", "staff who leave", "security training", "passwords"),
    "Suppliers": ("new suppliers", "subprocessors", "contractors", "open source licences", "renewals"),
}
_QUESTIONS = (
    "Do you have a written policy on {}?",
    "Is one person accountable for {}?",
    "Was your handling of {} reviewed in the last year?",
    "Has an outside auditor tested your handling of {}?",
    "Are exceptions to your rules on {} recorded?",
    "Do you tell customers when your rules on {} change?",
)


def rows() -> Iterator[tuple[str, str, str]]:
    """Yields each row's id, area and question."""
    for area, subjects in _SUBJECTS.items():
        for number, (subject, question) in enumerate(product(subjects, _QUESTIONS), start=1):
            yield f"{area[:3].upper()}-{number}", area, question.format(subject)


def workbook() -> bytes:
    from openpyxl import Workbook
    from openpyxl.worksheet.datavalidation import DataValidation

    book, out = Workbook(), io.BytesIO()
    sheet = book.create_sheet("Questions", 0)
    book.remove(book["Sheet"])
    sheet.append(["Supplier security questionnaire", None, None, '=COUNTIF(D4:D153,"Yes")'])
    sheet.append([])
    for row in (("ID", "Area", "Question", "Answer", "Comment"), *rows()):
        sheet.append(row)
    sheet.column_dimensions["C"].width = 70
    sheet.add_data_validation(DataValidation(type="list", formula1='"Yes,No,N/A"', sqref="D4:D153"))
    book.save(out)
    return out.getvalue()


def drafts() -> str:
    return json.dumps({key: {"Answer": "No" if "auditor" in asked else "Yes"} for key, _, asked in rows()})


def plan(ids: Mapping[str, str], label: str) -> list[Call]:
    """`ids` has the owners' ids by name, and `label` is the form's."""
    owners = {area: ids[name] for area, name in OWNERS.items()}
    return [
        spawn(DRAFTING, label="drafts", prompt="Return JSON of the shape {ID: {Answer: Yes, No or N/A}}."),
        ask(
            "Please check the drafted answers to Globex's security questionnaire.",
            kind="form",
            fields=[
                {"label": "Answer", "options": ["Yes", "No", "N/A"]},
                {"label": "Comment", "optional": True},
            ],
            sheet={"file": FILE, "show": ["Question"], "key": "ID", "owner_column": "Area", "owners": owners},
            label=label,
            blocked_by=["drafts"],
        ),
    ]
