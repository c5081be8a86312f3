"""Numbers Word's clauses and lists, since the file holds only the rules for counting them."""

import re
from collections import defaultdict

from cordbot.agent.tools.documents.ooxml import Element, Package, attribute, setting

LEVELS = 9
MAX_SPELLED = 3_999
ROMAN = (
    *((1000, "m"), (900, "cm"), (500, "d"), (400, "cd"), (100, "c"), (90, "xc")),
    *((50, "l"), (40, "xl"), (10, "x"), (9, "ix"), (5, "v"), (4, "iv"), (1, "i")),
)


class Numbering:
    def __init__(self, package: Package, document: str) -> None:
        schemes = package.elements(document, "numbering", "abstractNum")
        by_id = {attribute(each, "abstractNumId"): each for each in schemes}
        by_style = {setting(each, "styleLink"): each for each in schemes if setting(each, "styleLink")}
        self._levels: dict[str, dict[int, Element]] = {}
        self._restarts: dict[str, dict[int, int]] = defaultdict(dict)
        # Lists that have one scheme share their counts.
        self._counts: dict[str, dict[int, int]] = {}
        counts: dict[str, dict[int, int]] = defaultdict(dict)
        for each in package.elements(document, "numbering", "num"):
            if (scheme := by_id.get(setting(each, "abstractNumId"))) is None:
                continue
            key, scheme = attribute(each, "numId"), by_style.get(setting(scheme, "numStyleLink"), scheme)
            levels = (*scheme.iter("{*}lvl"), *each.iter("{*}lvl"))
            self._levels[key] = {int(attribute(level, "ilvl", "0")): level for level in levels}
            self._counts[key] = counts[attribute(scheme, "abstractNumId")]
            for override in each.iter("{*}lvlOverride"):
                if start := setting(override, "startOverride"):
                    self._restarts[key][int(attribute(override, "ilvl", "0"))] = int(start)

    def next_label(self, key: str, depth: int) -> str:
        """Counts a paragraph of the list, and returns what stands before its text."""
        levels = self._levels.get(key, {})
        if (level := levels.get(depth)) is None:
            return ""
        counts = self._counts[key]
        for above in range(min(depth, LEVELS)):
            counts.setdefault(above, _start(levels.get(above)))
        following = counts[depth] + 1 if depth in counts else _start(level)
        counts[depth] = self._restarts[key].pop(depth, following)
        for below in range(depth + 1, LEVELS):
            if depth < int(setting(levels.get(below), "lvlRestart", str(below))):
                counts.pop(below, None)
        if setting(level, "numFmt") == "bullet":
            return "  " * min(depth, LEVELS) + "* "
        is_legal = level.find("{*}isLgl") is not None

        def number(match: re.Match[str]) -> str:
            at = int(match[1]) - 1
            return _spelled(counts.get(at, 1), "decimal" if is_legal else setting(levels.get(at), "numFmt"))

        label = re.sub(r"%(\d)", number, setting(level, "lvlText"))
        return label and f"{label} "


def _start(level: Element) -> int:
    return int(setting(level, "start", "0"))


def _spelled(number: int, style: str) -> str:
    if style == "none":
        return ""
    if not (0 < number <= MAX_SPELLED and style.endswith(("Letter", "Roman"))):
        return str(number).zfill(2 if style == "decimalZero" else 1)
    text = ""
    if style.endswith("Letter"):
        laps, at = divmod(number - 1, 26)
        text = chr(ord("a") + at) * (laps + 1)
    else:
        for value, letters in ROMAN:
            times, number = divmod(number, value)
            text += letters * times
    return text.upper() if style.startswith("upper") else text
