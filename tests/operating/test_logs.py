import json
import os
import subprocess
import sys
from pathlib import Path

CARELESS = """
import logging, os, threading, warnings
import structlog
from cordbot.ops import logs

logs.configure()
secrets = os.environ["LEAKS"].split("|")
structlog.contextvars.bind_contextvars(run="abc123", node=4)
structlog.get_logger("cordbot.part").info("ours", nested={"all": secrets}, count=3)
logging.getLogger("library").warning("theirs %s", " ".join(secrets))
logging.getLogger("library").warning("a faulty format %d", secrets)
warnings.warn(" ".join(secrets))

def fail():
    raise RuntimeError(secrets)

thread = threading.Thread(target=fail)
thread.start()
thread.join()
fail()
"""


def test_no_line_shows_a_secret_whoever_writes_it():
    Path(".env").write_text("SLACK_SIGNING_SECRET=S3CRET-signing\nTRACKER='S3CRET\"quoted'\n")
    Path("cord.toml").write_text("""
        [mcp.tracker]
        url = "https://tracker.example.org/${TRACKER}"
        headers = { Authorization = "Bearer S3CRET-written" }
        read_only = ["search"]
    """)
    known = ["S3CRET-signing", 'S3CRET"quoted', "S3CRET-written", "S3CRET@db", "S3CRET%40db"]
    shaped = ["xoxb-1-S3CRET", "postgresql://a:S3CRET@b/c", "https://hooks.slack.com/commands/T1/S3CRET"]
    env = {"LEAKS": "|".join(known + shaped), "CORD_DATABASE_URL": "postgresql://cord:S3CRET%40db@db/cord"}

    done = subprocess.run(
        [sys.executable, "-c", CARELESS], env=os.environ | env, capture_output=True, text=True
    )

    assert done.returncode == 1 and "S3CRET" not in done.stderr
    ours, theirs, _, _, _, crash = lines = [json.loads(line) for line in done.stderr.splitlines()]
    assert all(json.dumps(line).count("[redacted]") >= len(known + shaped) for line in lines)
    assert (
        (ours["run"], ours["node"], ours["count"]) == (theirs["run"], theirs["node"], 3) == ("abc123", 4, 3)
    )
    assert "RuntimeError" in crash["exception"]
