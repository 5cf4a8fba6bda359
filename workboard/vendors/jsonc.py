"""Change a JSON file, which may have comments, and leave every part that didn't change as it was typed."""

import json
import re
from dataclasses import dataclass, field, replace
from typing import Any

from workboard.core.text import newline_of

_STRING = r'"(?:[^"\\]|\\.)*+"'
_COMMENT = r"//[^\n]*|/\*[\s\S]*?\*/"
_SPACE = rf"(?:\s|{_COMMENT})*+"
_GAP = re.compile(_SPACE)
_KEY = re.compile(rf"({_STRING}){_SPACE}:{_SPACE}")
_SCALAR = re.compile(rf"{_STRING}|[\w.+-]+")


def load(text: str, *, comments: bool) -> dict[str, Any]:
    """Parse a file that holds one object. A ValueError says what is wrong with it."""
    value = json.loads(_blank_comments(text) if comments else text, object_pairs_hook=_without_repeats)
    if not isinstance(value, dict):
        raise ValueError("it must hold one JSON object")
    return value


def rewrite(text: str, value: dict[str, Any]) -> str:
    """Make text that `load` accepted hold this value."""
    start = _gap_end(text, 0)
    root = _parse(text, start)
    indent = re.search(r'^([ \t]+)"', text, re.MULTILINE)
    style = _Style(indent[1] if indent else "  ", newline_of(text))
    return text[:start] + style.patch(root, value, depth=0) + text[start + len(root.source) :]


def member(table: dict[str, Any], key: str, kind: type) -> Any:
    """Get a list or an object from settings, adding an empty one if there is none."""
    if table.get(key) is None:
        table[key] = kind()
    if not isinstance(table[key], kind):
        raise ValueError(f"{key!r} must be {'a list' if kind is list else 'an object'}")
    return table[key]


def _blank_comments(text: str) -> str:
    """Replace comments with spaces, so that error messages keep their lines and columns."""
    return re.sub(f"({_STRING})|{_COMMENT}", lambda found: found[1] or re.sub(r"[^\n]", " ", found[0]), text)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    table = {}
    for key, value in pairs:
        if key in table:
            raise ValueError(f"the key {key!r} stands twice in one object")
        table[key] = value
    return table


@dataclass(frozen=True)
class _Node:
    source: str
    value: Any
    items: list["_Item"] = field(default_factory=list)
    tail: str = ""  # space and comments before the closing bracket


@dataclass(frozen=True)
class _Item:
    lead: str  # space and comments before it
    key: str | None
    label: str  # the key and colon as typed
    node: _Node
    trail: str = ""  # space and comments before its comma


def _gap_end(text: str, at: int) -> int:
    gap = _GAP.match(text, at)
    return gap.end() if gap else at


def _parse(text: str, start: int) -> _Node:
    if scalar := _SCALAR.match(text, start):
        return _Node(scalar[0], json.loads(scalar[0]))
    is_object = text[start] == "{"
    items: list[_Item] = []
    at = start + 1
    while text[end := _gap_end(text, at)] not in "]}":
        if text[end] == ",":
            items[-1] = replace(items[-1], trail=text[at:end])
            at = end + 1
            continue
        key = _KEY.match(text, end) if is_object else None
        label = key[0] if key else ""
        node = _parse(text, end + len(label))
        items.append(_Item(text[at:end], json.loads(key[1]) if key else None, label, node))
        at = end + len(label) + len(node.source)
    value = {item.key: item.node.value for item in items} if is_object else [item.node.value for item in items]
    return _Node(text[start : end + 1], value, items, text[at:end])


@dataclass(frozen=True)
class _Style:
    indent: str
    newline: str

    def patch(self, node: _Node, value: Any, depth: int) -> str:
        if node.value == value:
            return node.source
        if type(node.value) is not type(value) or not isinstance(value, dict | list):
            return self._fresh(value, depth)
        kept, added = _pair_keys(node.items, value) if isinstance(value, dict) else _pair_elements(node.items, value)
        parts, comments = [], ""
        for index, item in enumerate(node.items):
            if index in kept:
                source = self.patch(item.node, kept[index], depth + 1)
                parts.append((self._join(comments, item.lead) + item.label + source, item.trail))
                comments = ""
            else:
                comments = self._join(comments, item.lead.rstrip())
        tail = self._join(comments, node.tail)
        for label, new in added:
            # A comment that ends the last line stays on that line.
            lead = tail.rstrip() + self._margin(depth + 1)
            parts.append((lead + label + self._fresh(new, depth + 1), ""))
            tail = tail[len(tail.rstrip()) :] if node.items else self._margin(depth)
        if not parts:
            return node.source[0] + (tail if tail.strip() else "") + node.source[-1]
        return node.source[0] + ",".join(map("".join, parts)) + tail + node.source[-1]

    def _join(self, comments: str, gap: str) -> str:
        """Keep the comments that stood before a removed item, without letting one swallow what follows."""
        ends_line = gap.lstrip(" \t").startswith(("\r", "\n"))
        return comments + ("" if ends_line or not comments else self.newline) + gap

    def _fresh(self, value: Any, depth: int) -> str:
        return json.dumps(value, indent=self.indent).replace("\n", self._margin(depth))

    def _margin(self, depth: int) -> str:
        return self.newline + self.indent * depth


_Pairing = tuple[dict[int, Any], list[tuple[str, Any]]]  # new values by the index of their item; labelled additions


def _pair_keys(items: list[_Item], table: dict[Any, Any]) -> _Pairing:
    kept = {index: table[item.key] for index, item in enumerate(items) if item.key in table}
    known = {item.key for item in items}
    return kept, [(f"{json.dumps(key)}: ", value) for key, value in table.items() if key not in known]


def _pair_elements(items: list[_Item], elements: list[Any]) -> _Pairing:
    kept, waiting = {}, list(elements)
    for index, item in enumerate(items):
        is_surplus = len(items) - index > len(waiting)
        if waiting and (item.node.value == waiting[0] or not is_surplus):
            kept[index] = waiting.pop(0)
    return kept, [("", value) for value in waiting]
