"""Prints a result as a Markdown table, ready for the docs."""


def show(title, columns, rows):
    lines = [columns, ["---"] * len(columns), *([_cell(value) for value in row] for row in rows)]
    print(f"\n### {title}\n", *(f"| {' | '.join(line)} |" for line in lines), sep="\n", flush=True)


def _cell(value):
    if isinstance(value, float):
        return f"{value:,.0f}" if value >= 40 else f"{value:.2f}"
    return str(value)
