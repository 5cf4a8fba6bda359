"""Find the parts of a template that nobody filled in."""

import re

from workboard.core.brief.prose import LIST_MARK, own_words
from workboard.core.titles import word_set

_ASKS = r"""(?:(?:describe|insert|fill|paste|explain)\ [^<>\[\]{}\n]{1,80} | your\ [\w\ ]{1,40}
    | [\w\ '-]{1,60}[\ _-]here | placeholder | todo(?::[^<>\[\]{}\n]{0,80})? | tbd | fill[\ _-]?(?:in|me))"""

_ANYWHERE = re.compile(
    rf"""<{_ASKS}> | (?<![\w\]])\[{_ASKS}\](?![(\[]) | \{{{_ASKS}\}}
    | \blorem\ ipsum\ dolor\b | (?<!\S)\?{{3,}}+ | (?<=\w\ )_{{3,}}+(?!\w)
    | \bto\ be\ (?:determined|decided|defined|written|filled\ in)(?=\ ?[.)]|\ later|$)
    | (?<=\ )\[(?:file|module|feature|project|service|function)\ (?:name|path)\](?![(\[])
    | (?-i:(?<=[a-z]\ )XXX+(?=\ (?!markers?|comments?|and\b|or\b)[a-z]))
    | \bfill\ (?:(?:this|me|it)\ in|in\ later)\b | \b(?:description|details|criteria|text)\ goes?\ here\b
    | \b(?:details|description|criteria)\ to\ (?:follow|come)\b
    | (?-i:\b(?:TB[DAC]|FILL_?ME(?:_?IN)?|(?:INSERT|YOUR)_\w{{1,40}}_HERE)\b)
        (?!\ (?:markers?|comments?|entries|values?|labels?|placeholders?|strings?|text)\b)""",
    re.I | re.X | re.M,
)

# A task may be about TODO comments. The word is a placeholder where it stands in for a value or for a sentence.
_STANDS_IN = re.compile(
    rf"""(?:^[ \t]{{0,12}}(?:{LIST_MARK}\ )?(?:\[.\]\ )?|[:.]\ |\b(?:when|should|is|in)\ )[*(]{{0,2}}
    (?P<mark>(?:TODO|FIXME|XXX+|(?i:tbd))(?=[*)]{{0,2}}[ \t]{{0,4}}(?:\.(?!\w)|$))
      | TODO(?=:?\ (?i:fill|describe|(?:write|finish|complete)\ (?:this|the\ brief)
            |(?:add|write|define)\ (?:\w{{1,12}}\ )?(?:details|description|criteria|acceptance|steps)
            |(?:which|what|decide)\b)))""",
    re.X | re.M,
)

# A slot stands where the sentence needs a word. After a command, a flag or a slash, it shows usage instead.
_SLOT = re.compile(
    r"""(?:^(?:[-*]\ )?(?:\[.\]\ )?|\b(?:the|an?|to|in|of|for|when|that|and|so|should|from|on)[ ]
        |(?:when|criteria|repo|files?|owner|goal):[ ]
        |(?:^|\.\ )(?:add|fix|implement|update|change|edit|remove|create|make|replace|switch|move|rename)\ )
    (?P<mark><(?P<name>[a-z][\w\ -]{1,40})> | \{\{\ ?[\w\ ]{1,40}\}\} | (?-i:\[[A-Z]{3,20}(?:[\ _][A-Z]{2,20}){1,4}\])
        | \[(?:value|name|file|path|url|link|date|number)\](?!\[))
    (?![\w/:(<-]|\.\w)
    (?!\ (?:argument|parameter|element|tag|component|placeholder|variable|token|syntax|lookup|route|segment
        |is\ (?:the|an?))s?\b)""",
    re.I | re.X,
)
_SHOWS_USAGE = re.compile(r"\s--?[a-z]|\busage\b|\btemplates?\b|</|/>", re.I)
_COMPONENT = re.compile(r"[A-Z][a-z]+[A-Z]\w*")
_HTML = word_set("""
    a article aside audio body br button canvas code dialog details div em footer form h1 h2 h3 h4 h5 h6 head header hr
    html iframe img input kbd label li link main meta nav ol option p picture pre script section select span strong
    style summary svg table tbody td textarea th thead time title tr ul video
""")


def placeholder(text: str) -> str | None:
    """The first unfilled placeholder outside code and quotations."""
    prose = own_words(text)
    if found := _ANYWHERE.search(prose):
        return found[0]
    if found := _STANDS_IN.search(prose):
        return found["mark"]
    for line in prose.split("\n"):
        if not _SHOWS_USAGE.search(line):
            for slot in _SLOT.finditer(line):
                if not _is_markup(slot["name"] or ""):
                    return slot["mark"]
    return None


def _is_markup(name: str) -> bool:
    return name in _HTML or _COMPONENT.fullmatch(name) is not None
