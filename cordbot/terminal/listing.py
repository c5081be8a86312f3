"""The lists of runs and of what was spent."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from cordbot.store.runs import Summary
from cordbot.terminal.text import printable_line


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


def as_table(runs: Sequence[Summary]) -> str:
    if not runs:
        return "No runs yet."
    lines = [f"{'RUN':<13} {'STARTED':<17} {'STATUS':<9} {'COST':>7}  GOAL"]
    for run in runs:
        started = datetime.fromtimestamp(run.created_at, UTC).astimezone()
        title = printable_line(run.title[:70])
        lines.append(
            f"{run.id:<13} {started:%Y-%m-%d %H:%M}  {run.status:<9} {f'${run.spent:.2f}':>7}  {title}"
        )
    return "\n".join(lines)


def spend_table(report: dict[str, Any]) -> str:
    lines = [f"${report['total']:,.2f} since {report['since']} (UTC)"]
    for heading, key in (("person", "people"), ("channel", "channels")):
        if report[key]:
            lines.append(f"\n{'COST':>10}  {heading.upper()}")
        for row in report[key]:
            cost = f"${row['cost']:,.2f}"
            lines.append(f"{cost:>10}  {printable_line(row[heading] or '(terminal)')}")
    return "\n".join(lines)
