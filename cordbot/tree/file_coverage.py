"""How much of each long file a run's agents were given, so that an answer from a part of one says so."""

from dataclasses import replace

from cordbot.tree.model import Reading, Run
from cordbot.tree.tree import Tree


def add(tree: Tree, new: Reading) -> None:
    readings = {each.file: each for each in tree.run.readings}
    earlier = readings.get(new.file, new)
    if earlier.is_whole and earlier is not new:
        return
    # A file that is read again in another encoding has another length.
    spans: list[tuple[int, int]] = []
    for start, end in sorted({*new.spans, *(earlier.spans if earlier.size == new.size else ())}):
        if spans and start <= spans[-1][1]:
            start, last_end = spans.pop()
            end = max(end, last_end)
        spans.append((start, end))
    readings[new.file] = replace(new, spans=tuple(spans))
    tree.change_run(readings=tuple(readings.values()))


def gaps(run: Run) -> list[str]:
    return [
        f"Only {each.count:,} of the {each.size:,} {each.unit} of {each.file} were read."
        for each in run.readings
        if not each.is_whole
    ]
