"""The list of runs."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime

from cordbot.store.runs import Summary

SCREENFUL = 50


def as_json(runs: Sequence[Summary]) -> str:
    return json.dumps(
        [
            {
                "id": run.id,
                "goal": run.title,
                "status": run.status,
                "requester": run.requester,
                "channel": run.channel,
                "cost": round(run.spent, 6),
                "createdAt": datetime.fromtimestamp(run.created_at, UTC).isoformat(timespec="seconds"),
            }
            for run in runs
        ]
    )


def as_table(runs: Sequence[Summary], cut: bool) -> str:
    if not runs:
        return "No runs yet."
    lines = [f"{'RUN':<13} {'STARTED':<17} {'STATUS':<9} {'COST':>7}  GOAL"]
    for run in runs:
        started = datetime.fromtimestamp(run.created_at, UTC).astimezone()
        title = "".join(filter(str.isprintable, run.title))[:70]
        lines.append(
            f"{run.id:<13} {started:%Y-%m-%d %H:%M}  {run.status:<9} {f'${run.spent:.2f}':>7}  {title}"
        )
    return "\n".join(lines) + "\nFor older runs, raise --limit." * cut
