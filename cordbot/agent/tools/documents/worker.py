"""The converting process. It reads a file, and writes a line of JSON and then a body.

The line is a problem, or the fields of a `Content` but for its media or its text, which is the body.
"""

import json
import sys
from contextlib import suppress

from cordbot.agent.tools.documents.content import MAX_MEMORY, MAX_SECONDS, Unreadable
from cordbot.agent.tools.documents.formats import convert

TOO_LARGE = "is too large or too deeply nested to read. Send a part of it."


def main(suffix: str, wanted: str) -> None:
    _limit_self()
    out, sys.stdout = sys.stdout.buffer, sys.stderr
    body = b""
    reply: object
    try:
        content = convert(sys.stdin.buffer.read(), suffix, *json.loads(wanted))
        body = content.media if content.media_type else content.text.encode(errors="replace")
        left_out = ("media",) if content.media_type else ("media", "text")
        reply = {name: value for name, value in vars(content).items() if name not in left_out}
    except Unreadable as problem:
        reply = str(problem)
    except (MemoryError, RecursionError):
        reply = TOO_LARGE
    except ImportError as error:
        reply = f"cannot be read, because {error.name} is missing where Cord is installed."
    except Exception:  # Parsers raise all sorts on a corrupt file, and some the same when out of memory.
        reply = TOO_LARGE if _memory_ran_out() else "is damaged or incomplete. Save or download it again."
    out.writelines([json.dumps(reply).encode(), b"\n", body])
    out.flush()


def _limit_self() -> None:
    # Windows has no such limits, and macOS refuses the one on memory.
    with suppress(ImportError, ValueError, OSError):
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_CPU, (2 * MAX_SECONDS, 2 * MAX_SECONDS))
        resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY, MAX_MEMORY))


def _memory_ran_out() -> bool:
    if sys.platform != "linux":
        return False
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 > 0.8 * MAX_MEMORY


if __name__ == "__main__":
    main(*sys.argv[1:])
