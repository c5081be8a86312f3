"""Text made short enough to show: a line of it, a page of it, a length of time, a cost."""

PAGE = 20_000


def one_line(text: str, most: int) -> str:
    line = " ".join(text[: 4 * most].split())
    return line if len(line) <= most and len(text) <= 4 * most else line[: most - 1].rstrip() + "…"


def duration(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("h", 3_600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds // size:.0f} {unit}"
    return f"{max(seconds, 0):.0f} s"


def dollars(amount: float, is_estimate: bool = False, places: int = 2) -> str:
    return f"{'about ' if is_estimate else ''}${amount:.{places}f}"


def page(text: str, offset: int) -> str:
    if offset and offset >= len(text):
        return f"There is nothing at offset {offset}: the text has {len(text)} characters."
    end = offset + PAGE
    if end >= len(text):
        return text[offset:]
    return f"{text[offset:end]}\n[{len(text) - end} more characters: continue with offset={end}]"
