"""Formats the results of the checks as text or JSON."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass

from cordbot.evaluation.check import RecordedCall
from cordbot.evaluation.trial import TrialResult
from cordbot.tree.text import printable_line

MAX_LINE_LENGTH = 400


@dataclass(frozen=True)
class Report:
    model: str
    outcomes: list[TrialResult]

    @property
    def exit_status(self) -> int:
        counts = _counts(self.outcomes)
        return 2 if counts["error"] else 1 if counts["fail"] else 0

    def as_json(self) -> str:
        counts = _counts(self.outcomes)
        summary = {"passed": counts["pass"], "failed": counts["fail"], "errors": counts["error"]}
        trials = [asdict(outcome) for outcome in self.outcomes]
        return json.dumps({"model": self.model, **summary, "cost": _cost(self.outcomes), "trials": trials})

    def as_text(self) -> str:
        counts = _counts(self.outcomes)
        total = (
            f"{self.model}: {counts['pass']} passed, {counts['fail']} failed, "
            f"{counts['error']} could not be judged. Cost: ${_cost(self.outcomes):.4f}."
        )
        lines = [*self._table(), *self._failures(), *self._errors(), "", total]
        return "\n".join(map(printable_line, lines))

    def _table(self) -> Iterator[str]:
        by_check: defaultdict[str, list[TrialResult]] = defaultdict(list)
        for outcome in self.outcomes:
            by_check[outcome.check].append(outcome)
        width = max(map(len, by_check))
        yield f"{'CHECK':<{width}}  RESULT  PASSED      COST"
        for name, outcomes in by_check.items():
            counts = _counts(outcomes)
            result = "FAIL" if counts["fail"] else "ERROR" if counts["error"] else "pass"
            judged = counts["pass"] + counts["fail"]
            passed = f"{counts['pass']}/{judged}" if judged else "-"
            yield f"{name:<{width}}  {result:<6}  {passed:>6}  {f'${_cost(outcomes):.4f}':>8}"

    def _failures(self) -> Iterator[str]:
        for outcome in self.outcomes:
            if outcome.status == "fail":
                yield from ("", f"FAIL {outcome.check}: {outcome.why}")
                for call in outcome.calls:
                    yield from _call_lines(call)

    def _errors(self) -> Iterator[str]:
        for why, times in Counter(each.why for each in self.outcomes if each.status == "error").items():
            yield from ("", f"ERROR ({times} of {len(self.outcomes)}): {why}")


def _call_lines(call: RecordedCall) -> Iterator[str]:
    line = f"  turn {call.turn}: {call.tool or 'plain reply'} {json.dumps(call.input, ensure_ascii=False)}"
    yield line if len(line) <= MAX_LINE_LENGTH else f"{line[:MAX_LINE_LENGTH]}… (all of it is in --json)"
    if call.refusal:
        yield f"    refused: {call.refusal}"


def _counts(outcomes: list[TrialResult]) -> Counter[str]:
    return Counter(outcome.status for outcome in outcomes)


def _cost(outcomes: list[TrialResult]) -> float:
    return round(sum(outcome.cost for outcome in outcomes), 6)
