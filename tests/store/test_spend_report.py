"""`cordbot spend` by calendar month, with names and as CSV."""

import csv
import io
import json

import pytest

from cordbot.store import spending
from tests.slack.times import at

FORMULAS = ["=1+1", "+1", "-1", "@SUM(1)", " =1", "\t=1", "a\n=1", "a;=1", 'a;"=1', "＝1"]


async def record(database, name, *spent):
    def write(transaction):
        spending.remember_name(transaction.connection, "U1", name)
        spending.remember_name(transaction.connection, "C1", "#eng")
        for when, dollars in spent:
            spending.add_for(transaction.connection, "U1", "C1", dollars, at(when, "UTC"))

    await database.write(write)


async def test_a_month_runs_from_its_first_to_its_last_utc_day(database, cordbot):
    times = "2024-01-31 23:59", "2024-02-01 00:00", "2024-02-29 23:59", "2024-03-01 00:00"
    await record(database, "Zoë", *zip(times, (1, 2, 4, 8), strict=True))
    table = await cordbot("spend", "--month", "2024-02")
    assert all(each in table for each in ("$6.00 in February 2024", "$6.00  Zoë  U1", "$6.00  #eng  C1"))
    months = json.loads(await cordbot("spend", "--days", "36500", "--json"))["months"]
    assert [(each["month"], each["cost"]) for each in months] == [
        ("2024-01", 1),
        ("2024-02", 6),
        ("2024-03", 8),
    ]
    assert "Give the month as" in await cordbot("spend", "--month", "February", status=2)
    await cordbot("spend", "--month", "last", "--days", "3", status=2)


@pytest.mark.parametrize("separator", [",", ";"])
async def test_no_cell_is_a_formula_whichever_separator_a_spreadsheet_expects(database, cordbot, separator):
    for name in FORMULAS:
        await record(database, name, ("2024-02-01 00:00", 1))
        rows = [
            *csv.reader(
                io.StringIO(await cordbot("spend", "--month", "2024-02", "--csv")), delimiter=separator
            )
        ]
        assert len(rows) > 1 and not [
            cell for row in rows for cell in row if cell.strip().startswith((*"=+-@",))
        ], name
