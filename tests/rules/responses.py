"""What a model might reply: mostly sensible, so that trees grow deep, and often not."""

from datetime import UTC, datetime

LABELS = ("a", "b", "c", "d", "e", "f")
ASSIGNEES = (
    *[{}, {"assignees": ["legal"]}] * 3,
    {"assignees": ["board"]},
    {"assignees": ["board"], "quorum": 2},
    {"assignees": ["board"], "quorum": "all"},
    {"assignees": ["anyone"], "quorum": 2},
    {"assignees": ["anyone"], "quorum": "all"},
    {"assignees": ["gone"]},
    {"assignees": ["crowd"]},
    {"assignees": ["crew"]},
)


class Responses:
    def __init__(self, random, tree, agent):
        self.random, self.tree, self.agent = random, tree, agent
        self.children = tree.children(agent)
        self.below = tree.subtree(agent)[1:]

    def any(self):
        chance = self.random.random()
        if self.agent.news and not self.tree.open_children(self.agent) and chance < 0.6:
            return [("complete", {"result": True})]
        held = [node for node in self.below if any(hold.kind == "refusal" for hold in node.holds)]
        if held and self.sometimes(0.15):
            return [self.change("modify", self.random.choice(held).ref), *self.ending()]
        distant = [node for node in self.below if node.is_open and node.parent != self.agent.id]
        if self.below and self.agent.news and self.sometimes(0.15):
            return [self.change("modify", self.ref("modify")), *self.ending()]
        if distant and self.sometimes(0.15):  # Its parent is not told, which can lead to a dead end.
            return [self.change("pause", self.random.choice(distant).ref), ("wait_for", {})]
        if not self.children and self.agent.turns < 3:
            if chance < 0.85 / (1 + self.agent.depth**2):
                return self.plan()
            if chance < 0.85:
                return [] if chance < 0.7 else [self.question_for_parent(), ("wait_for", {})]
        elif any(node.refusal for node in self.below) and chance < 0.6:
            return [*(self.way_around() for _ in range(self.random.randint(1, 3))), *self.ending()]
        return [*(self.call() for _ in range(self.random.choice((0, 0, 1, 1, 1, 2, 4)))), *self.ending()]

    def plan(self):
        middle = self.question("approval") if self.sometimes(0.8) else self.question()
        chain = [self.work(), *[self.work()] * self.sometimes(0.2), middle, self.work()]
        chain += [self.question("approval")] * self.sometimes(0.2)
        steps = [{"type": name, **fields} for name, fields in chain]
        extra = [self.call() for _ in range(self.random.randint(0, 2))]
        return [("serial", {"steps": steps, "label": "a"}), *extra, ("wait_for", {})]

    def way_around(self):
        gate = self.random.choice([node for node in self.below if node.refusal])
        near = [gate, *self.tree.upstream(gate) * 3, *self.tree.downstream([gate]), self.tree[gate.parent]]
        if self.sometimes(0.25):
            return self.work()
        awaited = [node for node in self.below if node.status != "complete" and self.tree.dependents(node)]
        if awaited and self.sometimes(0.25):
            return self.change("skip", self.random.choice(awaited).ref)
        tool = self.random.choice(("retry", "retry", "retry", "retry", "modify", "skip", "stop"))
        return self.change(tool, self.random.choice(near).ref if self.sometimes(0.8) else self.ref())

    def call(self):
        match self.random.choice("wwwqqccccccccoorsx"):
            case "w":
                return self.linked(self.work())
            case "q":
                return self.linked(self.question())
            case "c":
                tool = self.random.choice(("stop", "pause", "resume", "skip", "modify", "retry", "answer"))
                return self.change(tool, self.ref(tool))
            case "o":
                return self.random.choice(("search", "publish", "publish", "no_such_tool")), {}
            case "r":
                return self.random.choice((("read_tree", {}), ("say", {"text": "On it."})))
            case "s":
                steps = (self.linked(self.random.choice((self.work, self.question))()) for _ in range(2))
                return "serial", {"steps": [{"type": name, **fields} for name, fields in steps]}
        return self.random.choice(("spawn", "ask", "retry")), {"label": self.random.choice(LABELS)}

    def ending(self):
        wait = self.maybe(
            0.15,
            nodes=self.siblings(),
            until="any",
            result_from=self.ref(),
            deadline=self.deadline(),
        )
        result = self.random.choice(("Found.", "Found.", True, [1], ""))
        return self.random.choice(([], *[[("wait_for", wait)]] * 4, [("complete", {"result": result})]))

    def change(self, tool, ref):
        fields = {"node": ref}
        if tool in ("modify", "retry"):
            fields |= self.maybe(0.5, prompt=self.words()) | self.maybe(0.3, blocked_by=self.siblings())
        if tool == "modify":
            fields |= self.maybe(0.3, goal=self.words()) | self.maybe(0.1, draft=self.words())
        return tool, fields | ({"result": "Yes."} if tool == "answer" else {})

    def work(self):
        extras = self.maybe(0.07, assignee="finance", deadline=self.deadline(), returns="boolean")
        return self.random.choice(("spawn", "fork")), {"goal": "Work", "prompt": self.words(), **extras}

    def question_for_parent(self):
        return "ask", {"question": "Which?", "kind": "text", "to": "parent"}

    def question(self, kind=None):
        kind = kind or self.random.choice(("approval", "choice", "text"))
        fields = {"question": "Well?", "kind": kind, **self.random.choice(ASSIGNEES)}
        fields |= {"options": ["x", "y"]} if kind == "choice" else {}
        if self.sometimes(0.3):
            fields |= {"deadline": self.deadline()} | self.maybe(0.4, backup="legal")
            fields |= self.maybe(0.05 if kind == "approval" else 0.5, default="x")
        return "ask", fields | self.maybe(0.05, to="parent", visibility="after_close")

    def linked(self, call):
        return call[0], call[1] | self.maybe(
            0.5, label=self.random.choice(LABELS), blocked_by=self.siblings()
        )

    def ref(self, tool=None):
        fitting = {
            "resume": lambda node: node.state == "paused",
            "modify": lambda node: node.status != "blocked" or self.sometimes(0.5),
            "retry": lambda node: not node.is_open,
            "answer": lambda node: node.question and node.question.to_parent,
        }.get(tool)
        nodes = list(filter(fitting, self.below)) or self.below
        if nodes and self.sometimes(0.8):
            return self.random.choice(nodes).ref
        return self.random.choice((*LABELS, "#-1", *(f"#{each}" for each in range(self.tree.next_id + 2))))

    def siblings(self):
        chosen = self.random.sample(self.children, min(len(self.children), self.random.randint(0, 2)))
        return [node.ref for node in chosen] + [self.ref()] * self.sometimes(0.15)

    def deadline(self):
        fixed = datetime.fromtimestamp(self.tree.now + 600, UTC).isoformat()
        return self.random.choice(("PT10M", "PT10M", "PT4H", fixed, fixed, "2001-01-01T00:00:00Z"))

    def words(self):
        return f"Do {self.random.randrange(10**6)}."

    def maybe(self, chance, **fields):
        return {name: value for name, value in fields.items() if self.sometimes(chance)}

    def sometimes(self, chance):
        return self.random.random() < chance


def cooperative(tree, agent):
    """Answer what is asked, drop what cannot go on, and finish."""
    if tree.run.wrapping_up or not tree.open_children(agent):
        return [("complete", {"result": True})]
    calls = []
    for child in tree.each(tree.open_children(agent)):
        if any(hold.kind == "agent" and hold.source == child.id for hold in child.holds):
            calls.append(("resume", {"node": child.ref}))
        if any(each.status in ("failed", "stopped", "rejected") for each in _awaited_by(tree, child)):
            calls.append(("stop", {"node": child.ref}))
        for asked in tree.each(tree.open_children(child)):
            if asked.status == "waiting" and asked.question and asked.question.to_parent:
                calls.append(("answer", {"node": asked.ref, "result": "Yes."}))
    return [*calls, ("wait_for", {})]


def _awaited_by(tree, node):
    def blockers(of):
        return tree.each(of.blockers) if of.status in ("blocked", "skipped") else ()

    return tree.reach([node], blockers)[1:]
