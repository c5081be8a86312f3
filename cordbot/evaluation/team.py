"""Defines the made-up team that every check works with."""

from cordbot.tree.create import CannotBeAsked
from cordbot.tree.model import Person, Run

REQUESTER = Person("U01REQUEST", "Product manager")
LEGAL = Person("U02LEGAL", "Legal counsel")
SUPPORT = Person("U03SUPPORT", "Support lead")
DESIGNER = Person("U04DESIGN", "Designer")
BACKEND = Person("U05BACKEND", "Backend engineer")
MOBILE = Person("U06MOBILE", "Mobile engineer")
TESTER = Person("U07TESTER", "Tester")
EVERYONE = (REQUESTER, LEGAL, SUPPORT, DESIGNER, BACKEND, MOBILE, TESTER)


class Team:
    async def resolve(self, run: Run, reference: str) -> tuple[Person, ...]:
        found = tuple(person for person in EVERYONE if person.id == reference)
        if not found:
            raise CannotBeAsked(f"Nobody has the id {reference!r}. Use find_people.")
        return found

    async def search(self, run: Run, query: str) -> list[str]:
        return [f"{each.name} (id {each.id})" for each in EVERYONE if query.lower() in each.name.lower()]
