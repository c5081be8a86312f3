"""The graphs that every contender runs."""

from dataclasses import dataclass

CONCURRENCY = 32


@dataclass(frozen=True)
class Shape:
    name: str
    # For each node: its goal, and the earlier nodes whose results it needs.
    nodes: tuple[tuple[str, tuple[int, ...]], ...]
    runs: int = 1

    @property
    def size(self):
        return len(self.nodes) * self.runs


def chain(length, runs=1):
    name = f"chain of {length:,}" if runs == 1 else f"{runs} runs of {length}"
    return Shape(name, tuple((f"Step {n}", (n - 1,) if n else ()) for n in range(length)), runs)


def fan_out(width):
    return Shape(f"fan-out of {width:,}", tuple((f"Part {n}", ()) for n in range(width)))


STANDARD = (chain(200), fan_out(200), fan_out(2000), chain(10, runs=100))

# Three paths of 10 s each, whose slow steps fall in different rounds.
UNEVEN = Shape(
    "uneven graph",
    (
        *(("sleep 5", ()), ("sleep 1", (0,)), ("sleep 3", (1,))),
        *(("sleep 1", ()), ("sleep 5", (3,)), ("sleep 3", (4,))),
        *(("sleep 2", ()), ("sleep 2", (6,)), ("sleep 5", (7,))),
        ("sleep 1", (2, 5, 8)),
    ),
)
CRITICAL_PATH = 10
