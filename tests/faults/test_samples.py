"""Every later version must open the committed databases and finish their runs."""

import json
import shutil
from pathlib import Path

import pytest

from cordbot.clock import Clock
from cordbot.sandbox.slack.model import Message
from cordbot.store import migrations
from tests.faults.crowd import Crowd
from tests.faults.sample import GOALS, MADE_AT

VERSIONS = sorted(path.name[:4] for path in Path(migrations.__file__).parent.glob("versions/[0-9]*.py"))
SAMPLES = Path(__file__).parent / "samples"


@pytest.fixture
def clock():
    return Clock(MADE_AT + 3_600)


@pytest.mark.stores("sqlite")
@pytest.mark.parametrize("version", VERSIONS)
async def test_a_sample_is_finished_through_its_old_buttons(office, slack, tmp_path, version):
    shutil.copy(SAMPLES / f"{version}.sqlite", tmp_path / "cord.db")
    crowd = Crowd(office, channels=1)
    for fields in json.loads((SAMPLES / f"{version}.json").read_text()):
        message = Message(**fields | {"pings": set(fields["pings"])}, name_of=slack.name_of)
        slack.channels[message.channel].history[message.ts] = message
    crowd.acknowledged.update(GOALS)
    await office.open()
    async with crowd.answering():
        assert await crowd.check(hurry=0.5) == len(GOALS)
