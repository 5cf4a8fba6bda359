"""Briefs and notes as HTML. They are anyone's text: no HTML of their own, no images, and only links to the web."""

import re
from functools import lru_cache

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup

from workboard.core.text import inert

MAX_TEXT = 60_000
MAX_PAGE = 200_000
# The parser's time goes into these characters, and the size of its output comes from them.
MAX_MARKS = 12_000
MAX_BRACKETS = 1_500
MAX_NESTING = 20
CELL_SIZE = 5  # in characters
_MOST_GROWTH = 12  # of addresses, against the text that names them
_MARKS = re.compile(r"[*_~`|&<>\r\n]")
_SAFE_LINK = re.compile(r"https?://|mailto:", re.IGNORECASE)
_TASK_BOXES = {"[ ] ": "☐ ", "[x] ": "☑ ", "[X] ": "☑ "}


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:  # noqa: N802
        """Allow no relative link either: it would lead to this server, under words that its author chose."""
        return bool(_SAFE_LINK.match(url))


_PARSER = _Parser("commonmark", {"html": False, "breaks": True, "maxNesting": MAX_NESTING})
_PARSER.enable(["table", "strikethrough"])


class Prose:
    """Formats the texts of one page, until they have used up its limit. With `plain`, it formats none."""

    def __init__(self, *, plain: bool = False) -> None:
        self.plain = plain
        self._left = MAX_PAGE

    def html(self, text: str) -> Markup | None:
        """Give the text as HTML, or None if it is to be shown as written."""
        room = min(MAX_TEXT, self._left)
        if self.plain or len(text) > room or (size := len(text) + CELL_SIZE * _most_cells(text)) > room:
            return None
        self._left -= size
        return _html(text)


def _most_cells(text: str) -> int:
    """Bound the cells of a text's tables. The parser fills out short lines, so a few characters can make thousands."""
    paragraphs = (paragraph.split("\n") for paragraph in re.sub("\r\n?", "\n", text).split("\n\n") if "|" in paragraph)
    return sum(len(lines) * (1 + max(line.count("|") for line in lines)) for lines in paragraphs)


@lru_cache(maxsize=512)  # an open page asks again every few seconds
def _html(text: str) -> Markup | None:
    if text.count("[") > MAX_BRACKETS or len(_MARKS.findall(text)) > MAX_MARKS:
        return None
    blocks = _PARSER.parse(text.removeprefix("\ufeff"))
    # The parser drops what is nested deeper.
    if any(block.level >= MAX_NESTING - 1 for block in blocks):
        return None
    spans = [span for block in blocks for span in block.children or ()]
    if sum(len(str(value)) for span in spans for value in span.attrs.values()) > _MOST_GROWTH * len(text):
        return None  # one long address, linked by reference many times
    for place, block in enumerate(blocks):
        _fit(block)
        if block.type == "list_item_open":
            _draw_task_box(block, blocks[place + 1 : place + 3])
    # Last, because an entity can spell a character that reorders the text.
    return Markup(inert(_PARSER.renderer.render(blocks, _PARSER.options, {})))


def _fit(block: Token) -> None:
    """Make a block fit the page: headings under the page's own, no inline style, and a link for each image."""
    if block.type in ("heading_open", "heading_close"):
        block.tag = f"h{min(max(int(block.tag[1]) + 1, 3), 6)}"
    if style := block.attrs.pop("style", None):
        block.attrs["class"] = str(style).removeprefix("text-align:")
    if not block.children:
        return
    spans, in_link = [], False
    for span in block.children:
        spans += _instead_of_image(span, in_link) if span.type == "image" else [span]
        in_link = span.type == "link_open" or (in_link and span.type != "link_close")
    for span in spans:
        if span.type == "link_open":
            span.attrs = {"href": span.attrs["href"], "title": span.attrs["href"], "rel": "noopener noreferrer"}
    block.children = spans


def _draw_task_box(item: Token, inside: list[Token]) -> None:
    if inside[0].type == "paragraph_open" and inside[1].children:
        first = inside[1].children[0]
        if first.type == "text" and (box := _TASK_BOXES.get(first.content[:4])):
            first.content = box + first.content[4:]
            item.attrs["class"] = "task"


def _instead_of_image(image: Token, in_link: bool) -> list[Token]:
    words = Token("text", "", 0, content=f"[image: {image.content}]" if image.content else "[image]")
    if in_link or not image.attrs["src"]:
        return [words]
    return [Token("link_open", "a", 1, attrs={"href": image.attrs["src"]}), words, Token("link_close", "a", -1)]
