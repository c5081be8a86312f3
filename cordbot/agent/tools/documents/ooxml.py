"""Opens the zip of XML parts that Word and Excel both save, in its usual form or as Strict Open XML."""

import io
import posixpath
import zipfile
from collections.abc import Iterator
from typing import IO, Any, NamedTuple
from urllib.parse import unquote

from lxml import etree  # type: ignore[import-untyped]

# lxml has no type annotations.
Element = Any


class Relation(NamedTuple):
    kind: str
    # This is a part's name, or an address outside the file.
    target: str


class Package:
    def __init__(self, data: bytes) -> None:
        self._archive = zipfile.ZipFile(io.BytesIO(data))
        # Office ignores case in names, and some programs write them with backslashes.
        self._names = {name.replace("\\", "/").lower(): name for name in self._archive.namelist()}

    @property
    def main(self) -> str:
        return next(each.target for each in self.relations("").values() if each.kind == "officeDocument")

    def open(self, part: str) -> IO[bytes]:
        return self._archive.open(self._names[part.lower()])

    def xml(self, part: str) -> Element:
        parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
        return etree.parse(self.open(part), parser).getroot()

    def stream(self, part: str, *names: str) -> Iterator[Element]:
        """Yields the elements of these names. Each is freed once the next is asked for."""
        tags = [f"{{*}}{name}" for name in names]
        for _, element in etree.iterparse(self.open(part), tag=tags, resolve_entities=False):
            yield element
            element.clear()
            while element.getprevious() is not None:
                del element.getparent()[0]

    def relations(self, part: str) -> dict[str, Relation]:
        folder, name = posixpath.split(part)
        listing, found = posixpath.join(folder, "_rels", f"{name}.rels"), {}
        for each in self.xml(listing) if listing.lower() in self._names else ():
            target = each.get("Target", "")
            if each.get("TargetMode") != "External":
                target = posixpath.normpath(posixpath.join("/", folder, unquote(target))).lstrip("/")
            found[each.get("Id")] = Relation(each.get("Type", "").rpartition("/")[2], target)
        return found

    def related(self, part: str, kind: str) -> list[str]:
        targets = (each.target for each in self.relations(part).values() if each.kind == kind)
        return [target for target in targets if target.lower() in self._names]

    def elements(self, part: str, kind: str, name: str) -> list[Element]:
        """Returns the elements of this name in the related parts of this kind."""
        roots = map(self.xml, self.related(part, kind))
        return [element for root in roots for element in root.iter(f"{{*}}{name}")]


def name_of(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def attribute(element: Element, name: str, default: str = "") -> str:
    """Returns an attribute from any namespace. The element may be None."""
    for key, value in () if element is None else element.items():
        if key.rpartition("}")[2] == name:
            return str(value)
    return default


def setting(element: Element, name: str, default: str = "") -> str:
    """Returns the `val` attribute of a child. The element may be None."""
    return attribute(None if element is None else element.find(f"{{*}}{name}"), "val", default)


def is_true(value: str | None) -> bool:
    return value in ("1", "true", "on")
