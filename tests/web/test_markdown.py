import re
from html import escape, unescape
from html.parser import HTMLParser

import pytest

from tests.support.hostile import ESCAPES, MARKUP
from workboard.web.markdown import MAX_PAGE, MAX_TEXT, Prose

BRIEF = """\
# Goal
Make `parse` **faster**,
as in [the issue](https://example.com/1?a=1&b=2).

- [x] measured
- [ ] fixed

| Case | ms |
|---|--:|
| small | 3 |

```html
<b>as is</b>
```
"""
UNSAFE = [
    "[a](javascript:alert(1)) [a](JaVaScRiPt:alert(1)) [a](&#106;avascript:alert(1)) [a](<java\tscript:x>)",
    "<javascript:alert(1)> <file:///etc/passwd> [a](vbscript:x) [a](data:text/html,x) ![a](data:image/png;base64,AA)",
    "[a](/rows/1) [a](//example.com) [a](\\\\\\\\example.com) [a](?plain) [a]\n\n[a]: javascript:alert(1)",
    '![a](https://example.com/a.png "x") [![b](https://example.com/b.png)](https://example.com) ![]()',
    '[a](https://example.com/"onclick="x "y\\" onclick=\\"x")',
    '```"><script>\n```',
    "&#x202e;gnp.exe &lt;script&gt;",
    ESCAPES,
    *MARKUP,
]


def elements(html):
    found, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append((tag, dict(attributes)))
    parser.feed(html)
    return found


@pytest.mark.parametrize("saved", [BRIEF, "\ufeff" + BRIEF.replace("\n", "\r\n")])
def test_a_brief_is_formatted_under_the_pages_own_headings_and_with_no_inline_style(saved):
    html = Prose().html(saved)
    for part in (
        "<h3>Goal</h3>",
        "<code>parse</code> <strong>faster</strong>,<br />",
        '<a href="https://example.com/1?a=1&amp;b=2"',
        '<li class="task">☑ measured</li>\n<li class="task">☐ fixed</li>',
        '<td class="right">3</td>',
        "&lt;b&gt;as is&lt;/b&gt;",
    ):
        assert part in html


def test_no_text_gives_its_own_html_an_image_or_a_link_that_is_not_to_the_web():
    for text in UNSAFE:
        html = Prose().html(text)
        assert not {"\x1b", "\u202e"} & set(html)
        for tag, attributes in elements(html):
            assert tag in ("p", "br", "a", "pre", "code"), html
            assert set(attributes) <= {"href", "title", "rel", "class"}, html
            assert re.match("https://example.com|$", attributes.get("href", "")), html


def test_an_image_becomes_a_link_to_it():
    html = Prose().html("![the chart](https://example.com/a.png)")
    assert re.fullmatch(r'<p><a href="https://example.com/a.png"[^>]*>\[image: the chart\]</a></p>\n', html)


@pytest.mark.parametrize(
    "text",
    [
        "x" * (MAX_TEXT + 1),
        "[" * 2000,
        "*a " * 13_000,
        ">" * 30 + " deep",
        "".join(" " * 2 * depth + "- deep\n" for depth in range(15)),
        "|a" * 150 + "\n" + "|-" * 150 + "\n" + "a\n" * 150,
        "[a] " * 1000 + "\n\n[a]: https://example.com/" + "x" * 1000,
    ],
    ids=["long", "brackets", "marks", "quotes", "lists", "cells", "references"],
)
def test_a_text_past_a_limit_is_not_formatted(text):
    assert Prose().html(text) is None


def test_a_page_formats_only_so_much():
    prose, fitting = Prose(), MAX_PAGE // MAX_TEXT
    assert [bool(prose.html("x" * MAX_TEXT)) for _ in range(fitting + 1)] == [True] * fitting + [False]


def test_a_rows_page_formats_its_texts_and_shows_whole_what_it_does_not_format(world, visit):
    row, deep = world.add(body=BRIEF), ">" * 30 + " the last word"
    world.ok("note", row, "A *short* note"), world.ok("note", row, deep)
    page = visit().get(f"/rows/{row}").text
    assert "<h3>Goal</h3>" in page
    assert "<em>short</em>" in page
    assert f'too intricate to format.</p><div class="text">{escape(deep)}<' in page
    assert BRIEF.strip() in unescape(visit().get(f"/rows/{row}?plain").text)
