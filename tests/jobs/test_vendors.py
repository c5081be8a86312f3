"""Job 3: a vendor choice, from three PDFs and a price spreadsheet."""

import base64
import io
import json
import re

import openpyxl
from pypdf import PdfReader

from cordbot.sandbox.model import Code, Fault, Reply
from cordbot.sandbox.script import Script, approval, call, complete, fork, goal_of, spawn, wait_for
from tests.documents.samples import excel
from tests.jobs import material
from tests.jobs.acting import AtLength, an_hour_passes, ids_in, requests_of, results_in

GOAL = "Choose our log vendor. Two of @sre-lead, @legal and @admin must approve."
UPTIME = {"Alder": "99.9%", "Birch": "99.5%", "Cedar": "99.99%"}
PRICES = [
    ["Vendor", "Item", "Quantity", "Unit price"],
    *(["Alder", "Seats", 40, 310], ["Alder", "Storage", 12, 455]),
    *(["Birch", "Seats", 40, 190], ["Birch", "Storage", 12, 505]),
    *(["Cedar", "Seats", 40, 280], ["Cedar", "Storage", 12, 390]),
]
SUM = """python -c "import pandas; rows = pandas.read_excel('prices.xlsx').query('Vendor == @name'); \
print((rows['Quantity'] * rows['Unit price']).sum())" """


def list_vendors(request):
    return complete([*dict.fromkeys(re.findall(r"^\d+,(\w+),(?:Seats|Storage)", request.last_text, re.M))])


def one_for_each(request):
    vendors, ids = json.loads(results_in(request.last_text)["List the vendors"]), ids_in(request.text)
    approvers = [ids[name] for name in re.findall(r"@([\w-]+)", goal_of(request))]
    return (
        *(spawn(f"Assess {vendor}", label=vendor) for vendor in vendors),
        fork("Recommend one", label="choice", blocked_by=vendors),
        approval("Sign with this vendor?", blocked_by=["choice"], assignees=approvers, quorum=2),
        wait_for(result_from="choice"),
    )


def go_on_without_it(request):
    failed = re.search(r'<result node="(#\d+)" status="failed">', request.last_text)[1]
    return call("skip", node=failed, reason="Its proposal could not be read."), wait_for(result_from="choice")


def open_files(request):
    return call("read_file", name=f"{_vendor(request)}.pdf"), call("send_to_code", name="prices.xlsx")


def recommend(request):
    costs = {
        said: int(cost[1])
        for said in results_in(request.text).values()
        if (cost := re.search(r"\$(\d+)", said))
    }
    return f"Choose this: {min(costs, key=costs.get)}"


def script(uploads):
    def assess(request):
        if (vendor := _vendor(request)) == "Birch":
            return Fault(400, message="Could not process the PDF.")
        # The fake runs no code, so what the command would print is worked out here, from the uploaded file.
        [upload], [document] = request.blocks("container_upload"), request.blocks("document")
        rows = openpyxl.load_workbook(io.BytesIO(uploads[upload["file_id"]].data)).active.values
        total = sum(quantity * price for name, _, quantity, price in rows if name == vendor)
        terms = PdfReader(io.BytesIO(base64.b64decode(document["source"]["data"]))).pages[-1].extract_text()
        code = Code(SUM.replace("@name", repr(vendor)), f"{total}\n", {f"{vendor}.csv": b"%d\n" % total})
        return Reply(f"{vendor} costs ${total} a year. {terms}", server=[code])

    return Script(
        {
            "Choose our log vendor": [
                (spawn("List the vendors", returns="list", tier="fast"), wait_for()),
                one_for_each,
                go_on_without_it,
                lambda request: results_in(request.text)["Recommend one"],
            ],
            "List the vendors": [call("read_file", name="prices.xlsx"), list_vendors],
            "Assess": [open_files, assess],
            "Recommend one": recommend,
        }
    )


def _vendor(request):
    return goal_of(request).split()[-1]


async def play(office):
    slack, files = office.slack, {"prices.xlsx": excel(PRICES)}
    files |= {f"{name}.pdf": material.proposal(f"Uptime is {uptime}.") for name, uptime in UPTIME.items()}
    await office.open(AtLength(script(office.model.files), answer_from="Recommend"))
    thread = await slack.say(office.requester, office.eng, f"@cord {GOAL}", files=files)

    question = await office.reply(thread, "Sign with this vendor?", "Approve")
    assert "Cedar costs $15880" in question.plain
    await an_hour_passes(office)
    await slack.click(office.legal, question, "Approve")
    await office.shows(question, "1 of 2 approvals")
    assert not office.finals(thread)
    await slack.click(office.admin, question, "Approve")

    final = await office.final(thread)
    assert "Choose this: Cedar costs $15880 a year. Uptime is 99.99%." in final.plain
    assert "legal: Approved; admin: Approved" in final.plain
    assert re.search(r"Assess Birch → It failed: .*Could not process the PDF", final.plain)
    assert sorted(office.pings(thread)) == ["admin", "legal", "requester", "sre-lead"]
    made = {file.name: file.content for message in office.replies(thread) for file in message.files}
    assert made == {"Alder.csv": b"17860\n", "Cedar.csv": b"15880\n"}

    goals = [goal_of(request) for request in office.model.requests if request.turn == 0]
    assert [goals[1], *sorted(goals[2:5])] == ["List the vendors", *(f"Assess {name}" for name in UPTIME)]
    assert {request.model for request in requests_of(office, "List")} == {"claude-haiku-5-5"}
    readers = [goal_of(request) for request in office.model.requests if request.blocks("document")]
    assert sorted(readers) == [f"Assess {name}" for name in UPTIME]
    assert "It was skipped" in requests_of(office, "Recommend")[0].text


async def test_a_vendor_is_chosen_by_two_of_three_and_the_final_names_the_one_that_failed(office):
    await play(office)
