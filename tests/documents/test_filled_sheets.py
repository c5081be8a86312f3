"""Spreadsheets as people save them, split into rows and handed back filled in."""

import io
import re
import zipfile

import pytest
from openpyxl import Workbook, load_workbook
from openpyxl.chart import BarChart, Reference

from cordbot import Cord, InvalidAnswer
from cordbot.sandbox.script import Script, ask, wait_for
from tests.python_api.conftest import env as env

SHEET = {"show": ["User"], "key": "User", "owner_column": "team", "owners": {"ops": "ada", "Sales": "bo"}}


def review(name, fields=({"label": "Note"},), **changes):
    sheet = {key: value for key, value in ({"file": name} | SHEET | changes).items() if value}
    return ask("Still needed?", kind="form", fields=list(fields), sheet=sheet)


async def filled_in(model, path, question, edits):
    """Returns each owner's rows, the result and the file. `edits` has the changes to each row, by name."""
    model.script, asked = Script({"Root": [(question, wait_for(result_from="#1"))]}), {}
    async with Cord() as cord:
        run = await cord.start("Root", files=[path])
        async for each in run.questions():
            asked[each.assignee] = [row.name for row in each.rows]
            with pytest.raises(InvalidAnswer, match="has no row"):
                await each.confirm({name: {} for name in edits if name not in asked[each.assignee]})
            await each.confirm({row.name: edits[row.name] for row in each.rows})
        return asked, await run.result(), await run.file(f"{path.stem} (filled in){path.suffix}")


@pytest.mark.parametrize(
    ("encoding", "separator", "newline", "top"),
    [
        ("utf-8", ",", "\n", ""),
        ("utf-8-sig", ";", "\r\n", "sep=;\r\n"),
        ("utf-16", "\t", "\r\n", "Review\r\n\r\n"),
    ],
)
async def test_a_csv_file_comes_back_as_it_was_saved(model, tmp_path, encoding, separator, newline, top):
    def saved(*lines):
        return top + "".join(line.replace("|", separator) + newline for line in lines)

    path = tmp_path / "access.csv"
    path.write_bytes(
        saved("User|Team |Note", 'Zoë|Ops|"two\nlines"', "", "007|sales", "Total||").encode(encoding)
    )
    asked, result, data = await filled_in(
        model, path, review(path.name), {"Zoë": {}, "007": {"Note": "=1+1"}}
    )
    assert asked == {"ada": ["Zoë"], "bo": ["007"]}
    assert "Given to nobody, so left as they were: Total." in result
    assert "Note has text in: Zoë, 007." in result and "is already delivered" in result
    lines = 'Zoë|Ops|"two\nlines"|ada|DAY', "", "007|sales|'=1+1|bo|DAY", "Total||||"
    expected = saved("User|Team |Note|Confirmed by|Confirmed on", *lines)
    assert re.sub(r"\d{4}-\d\d-\d\d", "DAY", data.decode(encoding)) == expected
    assert data[:3] == path.read_bytes()[:3]


def workbook(path):
    book = Workbook()
    book.active.append(["Read the next tab."])
    sheet = book.create_sheet("Access")
    for row in (
        ["Team", "User", "Seats", "Cost"],
        ["Staff"],
        ["Ops", "ann", 2, "=C3*5"],
        [None, "ben"],
        ["Sales", "cy"],
    ):
        sheet.append(row)
    sheet.merge_cells("A2:D2")
    sheet.merge_cells("A3:A4")
    chart = BarChart()
    chart.add_data(Reference(sheet, min_col=3, min_row=3, max_row=5))
    sheet.add_chart(chart, "J1")
    book.save(path)
    return path


async def test_a_workbook_keeps_all_but_the_cells_that_were_filled_in(model, tmp_path):
    path = workbook(tmp_path / "access.xlsx")
    fields = [{"label": "Seats", "type": "number", "value": "1"}, {"label": "Why", "optional": True}]
    edits = {"ann": {}, "ben": {"Seats": 3.5, "Why": "a < b _x0041_"}, "cy": {}}
    asked, _, data = await filled_in(model, path, review(path.name, fields), edits)
    assert asked == {"ada": ["ann", "ben"], "bo": ["cy"]}
    rows = [row[1:6] for row in load_workbook(io.BytesIO(data))["Access"].iter_rows(values_only=True)]
    assert rows == [
        ("User", "Seats", "Cost", "Why", "Confirmed by"),
        (None,) * 5,
        ("ann", 2, "=C3*5", None, "ada"),
        ("ben", 3.5, None, "a < b _x005F_x0041_", "ada"),
        ("cy", 1, None, None, "bo"),
    ]
    old, new = zipfile.ZipFile(path), zipfile.ZipFile(io.BytesIO(data))
    changed = {name for name in old.namelist() if old.read(name) != new.read(name)}
    assert changed == {"xl/worksheets/sheet2.xml", "xl/workbook.xml"}


async def test_tabs_that_are_asked_about_apart_end_up_in_one_workbook(model, tmp_path):
    book, path = Workbook(), tmp_path / "tabs.xlsx"
    for tab in ("EU", "US"):
        book.create_sheet(tab).append(["User", "Team", "Note"])
        book[tab].append(["ann", "Ops"])
    book["US"].merge_cells("C2:D2")
    book.save(path)
    model.script = Script({"Root": [(*(review(path.name, tab=tab) for tab in ("EU", "US")), wait_for())]})
    async with Cord() as cord:
        run = await cord.start("Root", files=[path])
        async for question in run.questions():
            await question.confirm({"ann": {"Note": f"From {question.node_id}"}})
        filled = load_workbook(io.BytesIO(await run.file("tabs (filled in) (2).xlsx")))
    assert (filled["EU"]["C2"].value, filled["US"]["C2"].value) == ("From 1", "From 2")
    assert (filled["EU"]["D2"].value, filled["US"]["E2"].value) == ("ada", "ada")


async def test_a_split_that_would_go_wrong_is_refused_with_its_cause(model, tmp_path):
    name = workbook(tmp_path / "access.xlsx").name
    faults = {
        "The nearest has: 'Team', 'User'": review(name, show=["Login"]),
        "has nobody for 'Sales'": review(name, owners={"Ops": "ada"}),
        "'Cost' in row 3 is a formula": review(name, [{"label": "Cost"}]),
        "Several rows have the key 'ops'": review(name, key="Team"),
        "Row ben has two owners": review(name, owner_column=None, owners={"ann..ben": "a", "ben..cy": "b"}),
        "They run 3..5": review(name, key=None, owner_column=None, owners={"1..9": "a"}),
        "has no tab 'Users'": review(name, tab="Users"),
        "has no file 'acess.xlsx'": review("acess.xlsx"),
    }
    model.script = Script({"Root": [tuple(faults.values()), "Done."]})
    async with Cord() as cord:
        run = await cord.start("Root", files=[tmp_path / name])
        await run.result()
        assert len((await run.tree()).nodes) == 1
    assert [cause for cause in faults if cause not in model.requests[-1].text] == []
