"""The converting process. In: a file. Out: a line of JSON, which is a `Content` or a problem, then media."""

import json
import sys
from contextlib import suppress
from dataclasses import asdict

from cordbot.documents.content import MAX_MEMORY, MAX_SECONDS, Unreadable
from cordbot.documents.formats import convert

TOO_LARGE = "is too large or too deeply nested to read. Send a part of it."


def main(suffix: str, first_page: str) -> None:
    _limit_self()
    out, sys.stdout = sys.stdout.buffer, sys.stderr
    media = b""
    reply: object
    try:
        reply = fields = asdict(convert(sys.stdin.buffer.read(), suffix, int(first_page)))
        media = fields.pop("media")
    except Unreadable as problem:
        reply = str(problem)
    except (MemoryError, RecursionError):
        reply = TOO_LARGE
    except ImportError as error:
        reply = f"cannot be read, because {error.name} is missing where Cord is installed."
    except Exception:  # Parsers raise all sorts on a corrupt file, and some the same when out of memory.
        reply = TOO_LARGE if _memory_ran_out() else "is damaged or incomplete. Save or download it again."
    out.writelines([json.dumps(reply, ensure_ascii=False).encode(errors="replace"), b"\n", media])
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
