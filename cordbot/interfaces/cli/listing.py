"""The lists of runs and of what was spent."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from cordbot.records import RunSummary
from cordbot.tree.text import printable_line


def as_json(runs: Sequence[RunSummary]) -> str:
    return json.dumps(
        [
            {
                "id": run.id,
                "goal": run.title,
                "status": run.status,
                "requester": run.requester,
                "channel": run.channel,
                "cost": round(run.spent, 6),
                "costIsEstimate": run.cost_is_estimate,
                "createdAt": datetime.fromtimestamp(run.created_at, UTC).isoformat(timespec="seconds"),
            }
            for run in runs
        ]
    )


def _cost(amount: float, is_estimate: bool) -> str:
    return f"{'~' if is_estimate else ''}${amount:,.2f}"


def as_table(runs: Sequence[RunSummary]) -> str:
    if not runs:
        return "No runs yet."
    lines = [f"{'RUN':<13} {'STARTED':<17} {'STATUS':<9} {'COST':>7}  GOAL"]
    for run in runs:
        started = datetime.fromtimestamp(run.created_at, UTC).astimezone()
        title, cost = printable_line(run.title[:70]), _cost(run.spent, run.cost_is_estimate)
        lines.append(f"{run.id:<13} {started:%Y-%m-%d %H:%M}  {run.status:<9} {cost:>7}  {title}")
    return "\n".join(lines)


def spend_table(report: dict[str, Any]) -> str:
    lines = [f"{_cost(report['total'], 'costIsEstimate' in report)} since {report['since']} (UTC)"]
    for heading, key in (("person", "people"), ("channel", "channels")):
        if report[key]:
            lines.append(f"\n{'COST':>10}  {heading.upper()}")
        for row in report[key]:
            cost = _cost(row["cost"], "costIsEstimate" in row)
            lines.append(f"{cost:>10}  {printable_line(row[heading] or '(terminal)')}")
    return "\n".join(lines)
