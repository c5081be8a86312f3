"""Files of any size for the tools to read. As a program, an MCP server with a result of any size."""

import docx
import pptx

from tests.documents import samples
from tests.documents.samples import noise, saved, scan

SENTENCE = "The café in Zürich ships order {} on time, for £5."


def text(lines):
    return "\n".join(map(SENTENCE.format, range(lines))).encode()


def table(rows):
    return "".join(f"{n};Zürich;{n % 97},50 €;on time;2026-02-01\n" for n in range(rows)).encode()


def web_page(paragraphs):
    return "".join(f"<p><b>{n}</b> {SENTENCE.format(n)}</p>" for n in range(paragraphs)).encode()


def word(paragraphs):
    document = docx.Document()
    last = document.add_paragraph()
    for n in range(paragraphs):
        last.insert_paragraph_before(SENTENCE.format(n))
    return saved(document.save)


def excel(rows):
    return samples.excel([n, "Zürich", n / 8, SENTENCE.format(n)] for n in range(rows))


def slides(count):
    deck = pptx.Presentation()
    for _ in range(count):
        deck.slides.add_slide(deck.slide_layouts[1]).placeholders[1].text = text(25).decode()
    return saved(deck.save)


def pdf(pages):
    return scan(*[noise(200, 200)] * pages)


def photo(pixels):
    side = int(pixels**0.5)
    return saved(noise(side // 8, side // 8).resize((side, side)).save, "JPEG")


if __name__ == "__main__":
    from mcp.server.mcpserver import MCPServer

    server = MCPServer("company", log_level="ERROR")

    @server.tool(structured_output=False)
    def export(size: int) -> str:
        return "a row of an export\n".ljust(100) * (size // 100)

    server.run()
